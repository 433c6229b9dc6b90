"""How likely luck is to explain a series of gains, one gain for each bar.

Without an edge, a position chosen on earlier bars expects to gain nothing, however it was chosen.
A sum of such gains over the root of their squares is close to a standard normal, whatever the
volatility was in the bars that were held. Both tests of the verdict have that form.
"""

import math
from dataclasses import dataclass
from statistics import NormalDist
from typing import Self

import numpy as np

from neurotrade.market.validation import Floats
from neurotrade.runtime import checks

LEVEL = 0.05  # of the doubled tail, which is what a 95% interval leaves out
RESAMPLES = 2_000
POWER = 0.8  # with which a Sharpe ratio counts as detectable

_NORMAL = NormalDist()
_MOST_BLOCKS = 1_000
_DRAWS_AT_ONCE = 2**16  # stay in the cache


def checked_tries(trials: object) -> int | None:
    return None if trials is None else checks.whole_number("trials", trials, 1, 10**12)


def checked_resamples(resamples: object) -> int:
    return checks.whole_number("resamples", resamples, 100, 1_000_000)


def p_value(gains: Floats, risks: Floats) -> float:
    """Twice the chance of so large a sum. `risks` is the least size that each gain counts with.

    The doubling is needed: for a rule that holds its losers until they recover, the ratio is not
    normal but the absolute value of a normal.
    """
    variance = float(np.maximum(np.square(gains), np.square(risks)).sum())
    return min(1.0, math.erfc(gains.sum() / math.sqrt(2 * variance))) if variance else 1.0


def resampled_sums(gains: Floats, resamples: int, seed: int) -> Floats:
    """The sums of circular block-bootstrap resamples, each as long as `gains`."""
    count = len(gains)
    length = max(round(count ** (1 / 3)), -(-count // _MOST_BLOCKS))
    blocks, rest = divmod(count, length)
    totals = np.concatenate(([0], gains, gains[:length])).cumsum()
    block_sums = totals[length : length + count] - totals[:count]  # by their first bar
    random = np.random.default_rng(seed)
    starts = random.integers(count, size=resamples)
    sums = totals[starts + rest] - totals[starts]
    rows = _DRAWS_AT_ONCE // blocks
    for part in np.split(sums, range(rows, resamples, rows)):
        part += block_sums.take(random.integers(count, size=(len(part), blocks))).sum(axis=1)
    return sums


def timing_gains(positions: Floats, moves: Floats) -> Floats:
    """What each bar adds to the gain of the positions over their average when shifted in time.

    The sum is that of (position - mean position so far) x (move - mean move from here on), so a
    constant drift cancels exactly. Shifts go forward only: a position that is shifted back meets
    the moves that it was chosen on, which makes buying dips look like skill.
    """
    ranks = np.arange(1.0, len(moves) + 1)
    unusual = positions - positions.cumsum() / ranks
    weights = unusual - (unusual / ranks[::-1]).cumsum()  # known before each move; they sum to 0
    return weights * (moves - moves.mean())


@dataclass(frozen=True)
class Moments:
    """Of a series of gains. The Sharpe ratio is per bar."""

    count: int
    sharpe_ratio: float
    skew: float
    kurtosis: float

    @classmethod
    def of(cls, gains: Floats) -> Self:
        if not (deviation := float(gains.std())):
            return cls(len(gains), 0.0, 0.0, 3.0)
        scores = (gains - gains.mean()) / deviation
        squares = np.square(scores)
        skew, kurtosis = float((squares * scores).mean()), float(np.square(squares).mean())
        return cls(len(gains), float(gains.mean()) / deviation, skew, kurtosis)


def deflated_sharpe(moments: Moments, trials: int) -> float:
    """The confidence that a Sharpe ratio is above that of the luckiest of `trials` without skill.

    After Bailey and López de Prado (2014). The trials are taken as independent, which asks more
    of correlated ones than they need.
    """
    ratio = moments.sharpe_ratio
    variance = 1 - moments.skew * ratio + (moments.kurtosis - 1) / 4 * ratio**2
    lead = ratio * math.sqrt(moments.count - 1) - luckiest(trials)
    return _NORMAL.cdf(lead / math.sqrt(max(variance, 1e-12)))


def luckiest(trials: int) -> float:
    """The expected maximum of this many standard normals."""
    if trials == 1:
        return 0.0
    low, high = (-_NORMAL.inv_cdf(1 / (trials * factor)) for factor in (1, math.e))
    return (1 - np.euler_gamma) * low + np.euler_gamma * high


def detectable_sharpe(years: float, trials: int) -> float:
    """The yearly Sharpe ratio that the verdict would find with the chance `POWER`."""
    needed = _NORMAL.inv_cdf(POWER) - _NORMAL.inv_cdf(LEVEL / 2 / trials)
    return needed / math.sqrt(years) if years else math.inf
