"""Finds the few terms that the training bars give evidence for, and their coefficients.

The model is a sum of single effects (Wang, Sarkar, Carbonetto and Stephens, 2020). Each effect
spreads its weight over all the terms and over "none" by their Bayes factors. So a term counts only
as far as its evidence outweighs the number of terms tried, and noise gives a forecast of 0.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from neurotrade._core import effects as core
from neurotrade.market.validation import Floats
from neurotrade.strategies.forecaster.effects import Bins, Effects, Terms
from neurotrade.strategies.forecaster.problem import Problem
from neurotrade.strategies.forecaster.screening import Grid, Screening, Shortlist, Term, as_terms

_NONE = (0.5, 0.8, 0.8, 0.8, 0.9, 0.9)  # for each effect, the prior chance that it is absent
_SIZE_PRIORS = np.array([0.7, 0.27, 0.03])  # of the problem's `SHARPE_RATIOS`
_NEGLIGIBLE = 0.01  # as a share of the strongest term
_SWEEPS = 5


class Shared(NamedTuple):
    """What pooling has found out about a symbol, before the symbol's own search."""

    coefficients: Mapping[Term, float]
    chance: float
    others: frozenset[int]  # the places in the pool of the symbols with the same effects
    screening: Screening | None = None  # of the symbol's moves less these effects, if it is known


ALONE = Shared({}, 0.0, frozenset())


class Found(NamedTuple):
    effects: Effects
    chance: float  # that there is any effect
    forecasts: Floats  # for the training rows


def search(problem: Problem, shared: Shared = ALONE) -> Found:
    """Finds the symbol's own effects in what the `shared` effects leave unexplained."""
    targets, bins, screening = problem.targets, problem.bins, shared.screening
    shortlist: Shortlist = dict.fromkeys(shared.coefficients, (1e-300, 0.0))
    given, terms = np.array(list(shared.coefficients.values())), as_terms(bins, list(shortlist))
    forecasts = problem.forecasts(terms._replace(steps=terms.steps * given.astype("f4")[:, None]))
    effects, chance = Effects(bins, terms, np.zeros(0, np.float32)), 0.0
    # Variants of one strong effect can fill the first shortlist, so a second round may follow.
    for _ in range(2):
        score, weight = scores = targets.scores(forecasts)
        screening = screening or Screening.of(problem, scores, Grid.of(problem.priors))
        shortlist |= screening.shortlist(bins.levels, problem.priors)
        if not shortlist:
            break
        terms, whole = as_terms(bins, list(shortlist)), score + weight * forecasts
        products, fits = problem.products(terms, whole, weight)
        total, sizes = weight.sum(dtype=np.float64), np.zeros(len(fits))
        sizes[: len(given)] = given
        chances, mixed = np.array(list(shortlist.values())).T
        noises = np.maximum(2 * mixed / np.maximum(np.diag(products), 1e-9) - 1, 1)
        left = fits - (products * sizes).sum(axis=1)
        own, chance = single_effects(products, left, noises, chances, problem.variances * total)
        effects = _merged(bins, terms, sizes + own, products / total)
        forecasts, screening = problem.forecasts(effects.terms), None
        if chance < 0.8:
            break
    chance = max(chance, shared.chance)
    slope = np.float32(targets.slope(forecasts))
    terms = effects.terms._replace(steps=slope * effects.terms.steps)
    return Found(Effects(bins, terms, slope * effects.sizes), chance, slope * forecasts)


def single_effects(
    products: Floats,
    fits: Floats,
    noises: Floats,
    priors: Floats,
    variances: Floats,
    nones: Sequence[float] = _NONE,
) -> tuple[Floats, float]:
    """The expected coefficient of each term, and the chance that there is any effect.

    noises: by what factor each term's fit varies more than its weights say.
    variances: the prior variances of an effect, over the variance of its estimate.
    nones: for each effect, the prior chance that it is absent.
    """
    log_priors = np.log(priors) + (np.log(_SIZE_PRIORS) - np.log1p(variances) / 2)[:, None]
    shrinks = variances / (1 + variances)
    return core.single_effects(products, fits, noises, log_priors, shrinks, nones, _SWEEPS)


def _merged(bins: Bins, terms: Terms, coefficients: Floats, products: Floats) -> Effects:
    """Joins the terms that have the same signal and condition, and drops the negligible ones."""
    keys = terms.signals.astype(np.int64) * (len(bins.levels) + 1) + terms.conditions
    _, firsts, groups = np.unique(keys, return_index=True, return_inverse=True)
    within = products * (groups == groups[:, None]) * np.outer(coefficients, coefficients)
    sizes = np.sqrt(np.maximum(np.bincount(groups, within.sum(axis=1)), 0))
    kept = np.argsort(-sizes, kind="stable")[: np.sum(sizes > _NEGLIGIBLE * sizes.max())]
    shares = (groups == kept[:, None]) * coefficients  # (kept, terms)
    steps = np.einsum("ki,ib->kb", shares, terms.steps).astype(np.float32)
    merged = Terms(terms.signals[firsts[kept]], terms.conditions[firsts[kept]], steps)
    return Effects(bins, merged, sizes[kept].astype(np.float32))
