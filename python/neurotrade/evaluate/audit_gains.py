"""A replayed MetaTrader report as the series that its verdict tests."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurotrade.evaluate import screening, significance
from neurotrade.evaluate.track import Track, charged_cents, sums_by_time
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import DAY, WEEK
from neurotrade.market.validation import Floats, Seconds
from neurotrade.trading.reports.positions import signed_lots
from neurotrade.trading.reports.replay import Replay, ReplayedPart, held_along

_SQUARE_AT_90 = 2.706  # nine in ten squares of a standard normal are smaller

# Times; then the gain, the timing gain and the risk in cents, and the variance that no bars show.
_Table = tuple[NDArray[Any], ...]


@dataclass(frozen=True, eq=False)
class AuditGains:
    """Each series has a value for each of `seconds`, as a share of the capital.

    risks: The least size that a gain counts with.
    least_variance: A lower limit for the variance of the sum. It comes from the size and the
        duration of the positions without bars.
    span: The seconds over which gains without bars may depend on each other; at least a day.
    """

    seconds: Seconds
    capital: Floats  # cents
    profit: Floats
    timing: Floats
    risks: Floats
    least_variance: float
    span: int

    @classmethod
    def of(cls, replay: Replay, track: Track, since: int, left_out: Any = None) -> Self:
        """From the time `since` on.

        left_out: For the stricter test, whether to leave out each fill. That test also charges the
            broker's real costs.
        """
        moments, charged = charged_cents(replay.history)
        tables = [(moments, charged, *np.zeros((3, len(charged))))]
        for part in replay.parts:
            if left_out is not None and (dropped := left_out[part.fills.index]).any():
                if dropped.all():
                    continue
                part = replay.part_of(part.symbol, part.fills[~dropped])
            if not part.on_bars:
                tables.append(_off_bars(part, replay.paths[part.symbol]))
                continue
            if left_out is not None:
                extra = np.bincount(part.fills["bar"], 100 * part.fills["extra"], len(part.gains))
                part = part._replace(gains=part.gains - extra)
            tables.append(_on_bars(part, replay.prices[part.symbol].bars))
        seconds, *sums = sums_by_time(tables)
        first = seconds.searchsorted(since)
        seconds, capital = seconds[first:], 100 * track.capital_at(seconds[first:])
        profit, timing, risks, unseen = (cents[first:] / capital for cents in sums)
        off_bars = track.trades[(track.trades["exit_bar"] < 0) & track.trades["entry_time"].notna()]
        lasted = (off_bars["exit_time"] - off_bars["entry_time"]).dt.total_seconds()
        overlap = 3 if off_bars["symbol"].nunique() > 1 else 1
        span = max(DAY, overlap * int(lasted.median()) if len(lasted) else 0)
        return cls(seconds, capital, profit, timing, risks, float((unseen / capital).sum()), span)

    def daily(self, values: NDArray[Any], span: int = DAY) -> Floats:
        """The sums of the days, or of longer spans, in which anything happened."""
        spans = self.seconds // span
        return np.add.reduceat(values, np.flatnonzero(np.diff(spans, prepend=spans[:1] - 1)))

    def p_value(self, gains: Floats, resamples: int, seed: int, least_variance: float = 0) -> float:
        """The test of a back-test's verdict, with the largest of several estimates of the variance.

        Overlapping positions in correlated symbols end at different times. Only the resampling of
        whole spans sees that they depend on each other.
        """
        if not gains.any():
            return 1.0
        sizes = np.maximum(np.abs(gains), self.risks)
        sums = (self.daily(gains, span) for span in {DAY, self.span})
        resampled = (significance.resampled_sums(one, resamples, seed).var() for one in sums)
        variance = max(*resampled, self.least_variance, least_variance)
        return significance.p_value(gains, sizes * max(1, math.sqrt(variance / (sizes @ sizes))))


def is_unexplained(replay: Replay, years: float) -> bool:
    """Whether a symbol has no bars, or its gains are too good even after allowing for what its
    earlier bars predict.
    """
    for part in replay.parts:
        if not part.on_bars:
            return True
        bars, trades = replay.prices[part.symbol].bars, int((~part.fills["opens"]).sum())
        if screening.is_too_good(part.gains, _exposures(part.fills, bars), bars, years, trades):
            return True
    return False


def _bought(fills: pd.DataFrame) -> Floats:
    """The cents that each fill adds to the gain if the price rises by 1."""
    return 100 * signed_lots(fills) * fills["worth"].to_numpy()


def _exposures(fills: pd.DataFrame, bars: Bars) -> Floats:
    """The signed worth of the positions after each open, in cents."""
    rows = fills["bar"].to_numpy() + fills["inside"].to_numpy()
    return np.bincount(rows, _bought(fills), len(bars) + 1).cumsum()[:-1] * bars.open


def _on_bars(part: ReplayedPart, bars: Bars) -> _Table:
    """As for a back-test. A fill inside a bar adds the move from its bid to the next open."""
    fills, opens = part.fills, np.append(bars.open, bars.close[-1])
    rows, inside, offsets, moments = (
        fills[name].to_numpy() for name in ("bar", "inside", "offset", "time")
    )
    returns, bought, length = np.diff(opens) / opens[:-1], _bought(fills), max(bars.timeframe, 1)
    timing = significance.timing_gains(_exposures(fills, bars), returns)
    bids = fills["price"].to_numpy() - (bought > 0) * fills["spread"].to_numpy()
    drift = bought * returns.mean() * opens[rows]
    # If a fill has the time of its bar's open, it is not known how much of the drift it met.
    left = (1 - offsets / length).clip(0)
    drift = np.where(offsets > 0, drift * left, np.maximum(drift, 0))
    timing += np.bincount(rows, inside * (bought * (opens[rows + 1] - bids) - drift), len(bars))

    # A quick win counts with the loss that it risked in its bar, for the time that it was open.
    wins = inside & ~fills["opens"].to_numpy() & (fills["profit"].to_numpy() > 0)
    entered = moments[fills.index.searchsorted(fills["position"].to_numpy()[wins])]
    lasted = np.minimum(offsets[wins], moments[wins] - entered)
    shares = np.zeros(len(bars))
    shares[rows[wins]] = np.where(offsets[wins] > 0, lasted / length, 1).clip(0, 1)
    risks = np.maximum(-part.gains - part.dips, 0) * np.sqrt(shares)
    return part.seconds, part.gains, timing, risks, np.zeros(len(bars))


def _off_bars(part: ReplayedPart, path: pd.DataFrame) -> _Table:
    """Without bars, the prices of the deals are used.

    A strategy that waits for a small win shows the same small move each time, however far the price
    went meanwhile. But the square of such a move, divided by the time it took, has the same
    distribution as for a fixed time. So these ratios give the volatility, and the time that a
    position was held gives its risk.
    """
    prices = path["price"].to_numpy()
    spans, moves = np.diff(_market_clock(path["time"].to_numpy())), np.diff(prices) / prices[:-1]
    held = 100 * (held_along(part.fills, path) * prices)[:-1]
    rates = (np.square(moves) / np.maximum(spans, times.MINUTE))[spans > 0]
    variance = np.quantile(rates, 0.9) / _SQUARE_AT_90 if len(rates) else 0
    timing = held * (moves - spans * moves.sum() / max(spans.sum(), 1))
    unseen = np.square(held) * variance * spans
    return part.seconds, part.gains, np.append(0, timing), np.zeros(len(path)), np.append(0, unseen)


def _market_clock(seconds: Seconds) -> Seconds:
    """A clock that stops at weekends, unless there are deals on Saturdays."""
    weeks, rest = np.divmod(seconds - times.FIRST_SUNDAY - DAY, WEEK)
    return seconds if (rest // DAY == 5).any() else weeks * 5 * DAY + np.minimum(rest, 5 * DAY)
