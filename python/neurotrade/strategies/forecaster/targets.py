"""`Targets`: the moves that a learner is to forecast, and how much each can tell."""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade.features.broad import USUAL_MOVE
from neurotrade.features.pipeline import pipeline_of
from neurotrade.market import indicators, times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats
from neurotrade.trading.broker import Broker

SETTLING_BARS = 30  # before so many bars, the usual move is too uncertain to serve as a unit
_LARGEST_MOVE = 12  # in usual moves; a larger move counts as this size
_SLOPE_DEVIATION = 0.5  # the prior deviation, around 1, of the moves' slope on the forecasts
_TAILS = 8  # the degrees of freedom of the noise's t distribution


class RowScores(NamedTuple):
    """An input x's coefficient is about sum(x * score) / sum(x^2 * weight).

    The numerator's variance is the denominator or, where the noise is larger than expected,
    sum(x^2 * score^2).
    """

    score: NDArray[np.float32]
    weight: NDArray[np.float32]


@dataclass(frozen=True, eq=False)
class Targets:
    """Row t describes the move from the close of bar t to the next. The last bar has no row."""

    unit: Floats  # the usual move at the close of bar t, as a share of the price
    moves: Floats  # in that unit
    noise: Floats  # the size that the move was expected to have; infinite if it is not to count
    per_year: float  # bars

    @classmethod
    def of(cls, bars: Bars, broker: Broker, warmup: int = 0) -> Self:
        """The first `warmup` rows do not count, because they lack an input."""
        unit = np.nan_to_num(pipeline_of((USUAL_MOVE,)).table(bars, np.float64).rows[:-1, 0])
        usable = (np.arange(len(unit)) >= max(warmup, SETTLING_BARS)) & (unit > 0)
        per_unit = np.divide(1, unit, np.zeros_like(unit), where=usable)
        moves = np.diff(np.log(bars.close)) * per_unit
        ranges = np.log(bars.high / bars.low)[1:] * per_unit
        noise = _expected_sizes(np.abs(moves), ranges, usable, bars.seconds[1:] // times.HOUR % 24)
        # The bid dips at the rollover while the spread is wide, and nobody can trade that move.
        usable &= ~_at_rollover(bars, broker)[1:]
        if broker.rolls_over and 4 * times.HOUR < bars.timeframe <= times.DAY:
            # Any close may be near a rollover. But Friday's close dips further, every week alike.
            weekend = np.diff(bars.seconds) > 1.5 * times.DAY
            for rows in (weekend & usable, np.append(weekend[1:], False) & usable):
                moves[rows] -= moves[rows].sum() / max(rows.sum(), 1)
        years = (bars.seconds[-1] - bars.seconds[0]) / (365.25 * times.DAY)
        return cls(unit, moves, np.where(usable, noise, np.inf), len(unit) / max(years, 1e-9))

    @property
    def usable(self) -> NDArray[np.bool_]:
        return np.isfinite(self.noise)

    def slope(self, forecasts: Floats) -> float:
        """The share of the forecasts that the unweighted moves confirm, up to 1.

        `scores` damp the large moves. But profit depends on the mean of all the moves, and the rare
        large moves may go the other way.
        """
        shown = forecasts * self.usable * self.unit**2
        if not (total := np.sum(shown * forecasts)):
            return 1.0
        variance = np.sum((shown * self.moves) ** 2) / total**2
        doubt = _SLOPE_DEVIATION**2 / (_SLOPE_DEVIATION**2 + variance)
        return float(np.clip(1 + doubt * (np.sum(shown * self.moves) / total - 1), 0, 1))

    def scores(self, forecasts: Floats | float = 0.0) -> "RowScores":
        """The scores of the errors of `forecasts`. A large error counts less than its square."""
        errors = (self.moves - forecasts) / self.noise
        damping = 1 / (1 + errors**2 / _TAILS)
        scores, expected = errors * damping / self.noise, self.noise**-2
        slope = np.sum(damping * (2 * damping - 1) * expected)
        scores *= slope / max(np.sum(scores**2), 1e-300)
        weights = expected * (np.sum(scores**2) / max(expected.sum(), 1e-300))
        return RowScores(scores.astype(np.float32), weights.astype(np.float32))


def _at_rollover(bars: Bars, broker: Broker) -> NDArray[np.bool_]:
    if not (broker.rolls_over and 0 < bars.timeframe <= times.DAY):
        return np.zeros(len(bars), bool)
    if bars.timeframe > 4 * times.HOUR:  # only Sunday's few hours are all rollover
        return (bars.seconds - times.FIRST_SUNDAY) % times.WEEK + bars.timeframe <= times.DAY
    first, stop = bars.rollovers.wide_bars(bars.seconds, bars.timeframe)
    begun, ended = (np.bincount(rows, minlength=len(bars) + 1).cumsum() for rows in (first, stop))
    return (begun > ended)[:-1]


def _expected_sizes(
    sizes: Floats, ranges: Floats, usable: NDArray[np.bool_], hours: NDArray[np.int64]
) -> Floats:
    """Estimates each move's size from its hour and from the ranges of the earlier bars."""
    counts = np.bincount(hours, usable, 24)

    def by_hour(values: Floats) -> tuple[Floats, Floats]:
        values = np.minimum(values, _LARGEST_MOVE)
        overall = values.sum() / max(counts.sum(), 1) + 1e-9
        usual = ((np.bincount(hours, values, 24) + 10 * overall) / (counts + 10))[hours]
        return usual, np.where(usable, values / usual, 1)

    usual, surprise = by_hour(sizes)
    width = np.r_[1, (by_hour(ranges)[1] if ranges.any() else surprise)[:-1]]
    recent = sum(share * indicators.ema(width, n) for share, n in ((0.25, 3), (0.45, 24)))
    return usual * (0.3 + recent)
