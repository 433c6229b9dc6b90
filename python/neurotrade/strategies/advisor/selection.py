"""Forward selection: the few of many features that say most about the next move."""

import numpy as np
from numpy.typing import NDArray

from neurotrade.features.library import TIME
from neurotrade.features.listing import Features
from neurotrade.features.pipeline import Window, pipeline_of
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats
from neurotrade.strategies.forecaster.inputs import inputs_of
from neurotrade.strategies.forecaster.targets import Targets
from neurotrade.trading.broker import Broker

_SAMPLE_ROWS = 4_000  # about so many settle the correlations
_LEAST_NEW = 0.1  # the share of a feature's variance that the chosen ones must leave


def select(
    features: Features, bars: Bars, broker: Broker, traded: NDArray[np.bool_], most: int
) -> list[int]:
    """The places of the chosen features, the best first.

    The best feature is always chosen. A further feature is chosen only if its evidence outweighs
    the odds against it. `traded` tells for each bar whether a position may be held in it.
    """
    evidence, sample = _evidence(features, bars, broker, traded)
    odds_before = np.log(_priors(features))
    left, chosen = np.einsum("ij,ij->j", sample, sample), list[int]()
    while len(chosen) < most:
        odds = evidence**2 / (2 * np.maximum(left, _LEAST_NEW)) + odds_before
        odds[left < _LEAST_NEW] = -np.inf
        if odds[best := int(odds.argmax())] <= 0 and chosen:
            break
        chosen.append(best)
        # The other features count only for what they do not share with the chosen one.
        shared = np.einsum("ij,i->j", sample, sample[:, best]) / max(left[best], _LEAST_NEW)
        evidence = evidence - shared * evidence[best]
        sample = sample - shared * sample[:, best, None]
        left = np.einsum("ij,ij->j", sample, sample)
    return chosen


def _priors(features: Features) -> Floats:
    """Each feature's prior chance, as the forecaster sets it.

    All features of the clock get the same chance here. The forecaster divides the day by itself,
    but an advisor needs features that mark some hours.
    """
    priors = inputs_of(features, False, 0).priors[: len(features), 0].copy()
    if any(clock := [one.sources == TIME.sources for one in pipeline_of(features).features]):
        priors[clock] = priors[clock].mean()
    return priors


def _evidence(
    features: Features, bars: Bars, broker: Broker, traded: NDArray[np.bool_]
) -> tuple[Floats, Floats]:
    """Each feature's t-statistic, and a sample of rows whose products are their correlations."""
    score, weight = (traded[1:] * one.astype(float) for one in Targets.of(bars, broker).scores())
    sampled = np.random.default_rng(0).random(len(score)) * np.count_nonzero(weight) < _SAMPLE_ROWS
    sums, samples, origin = np.zeros((3, len(features))), [np.zeros((0, len(features)))], None
    for rows, table in Window(pipeline_of(features), 1, bars.timeframe).tables(bars[:-1], float):
        first = rows.start + table.warmup
        score[rows.start : first] = weight[rows.start : first] = 0
        if len(x := table.rows[table.warmup :]):
            origin = x[0].copy() if origin is None else origin
            x -= origin  # so that a constant gives exactly 0, and a high level loses no digits
            s = score[first : rows.stop]
            sums[:2] += np.einsum("ki,ij->kj", [s, s**2], x)
            sums[2] += np.einsum("i,ij,ij->j", s**2, x, x)
            samples.append(x[(sampled & (weight > 0))[first : rows.stop]])
    sample, weight = np.concatenate(samples), weight[sampled & (weight > 0)]
    mean = _ratio(sums[1], np.sum(score**2))
    deviation = np.sqrt(np.maximum(sums[2] - mean * sums[1], 0))
    sample -= _ratio(np.einsum("i,ij->j", weight, sample), weight.sum())
    sample *= np.sqrt(weight)[:, None]
    sample = _ratio(sample, np.sqrt(np.einsum("ij,ij->j", sample, sample)))
    return _ratio(sums[0] - mean * score.sum(), deviation), sample


def _ratio(values: Floats, by: Floats | float) -> Floats:
    return np.divide(values, by, np.zeros_like(values), where=np.greater(by, 0))
