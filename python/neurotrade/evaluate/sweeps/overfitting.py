"""The probability of back-test overfitting, by combinatorially symmetric cross-validation.

After Bailey, Borwein, López de Prado and Zhu (2017): cut the dates into slices, pick the best
candidate on every possible half of them, and see how it ranks on the other half.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from neurotrade.market.validation import Floats, Seconds

SLICES = 16


def slice_sums(gains: Floats, seconds: Seconds, start: int, stop: int) -> Floats:
    """(3, SLICES): the bars, the gains and their squares in equal spans from start to stop."""
    slices = (seconds - start) * SLICES // (stop - start)
    weights = (np.ones(len(gains)), gains, np.square(gains))
    return np.stack([np.bincount(slices, weight, SLICES) for weight in weights])


def cross_validate(candidates: Sequence[Floats]) -> tuple[float, Floats]:
    """Each candidate is (seeds, 3, SLICES), and scores the median of its seeds' Sharpe ratios.

    Returns how often the best is in the worse half afterwards, and for the first, second, ...
    candidate its mean rank afterwards, where 1 is the best.
    """
    count = len(candidates)
    if count < 2:
        return math.nan, np.ones(count)
    chosen = np.array(list(itertools.combinations(range(SLICES), SLICES // 2)))
    halves = np.zeros((SLICES, len(chosen)))
    halves[chosen.T, np.arange(len(chosen))] = 1
    # In this order, the n-th half from the end is the complement of the n-th.
    pairs = np.stack([halves, halves[:, ::-1]])[:, :, : len(chosen) // 2]
    overfitted, ranks = 0.0, np.zeros(count)
    trials = sum(map(len, candidates))
    for part in np.array_split(pairs, min(pairs.shape[2], 1 + trials // 100), axis=2):
        part = np.concatenate(part, axis=1)
        scores = np.column_stack([_median_sharpe(sums @ part) for sums in candidates])
        later = np.take_along_axis(
            np.roll(scores, len(scores) // 2, axis=0), (-scores).argsort(kind="stable"), axis=1
        )
        # Ties count as half, so that equal candidates give 50% and not a perfect record.
        lead = np.sign(later[:, :1] - later).sum(axis=1)
        overfitted += float((1 - np.sign(lead)).sum()) / 2
        ranks += (-later).argsort(kind="stable").argsort().sum(axis=0)
    return overfitted / len(chosen), 1 + ranks / len(chosen)


def _median_sharpe(sums: Floats) -> Floats:
    """From (seeds, 3, halves). Scaled by the root of the bar count, to compare timeframes."""
    bars, total, squares = sums.swapaxes(0, 1)
    deviation = np.sqrt(np.maximum(squares - total**2 / np.maximum(bars, 1), 0))
    ratios = np.divide(total, deviation, out=np.zeros_like(total), where=deviation > 0)
    return np.median(ratios, axis=0) if len(ratios) > 1 else ratios[0]
