"""A replayed report as the series that its verdict tests."""

import math
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurotrade.evaluate import screening, significance
from neurotrade.evaluate.track import Track
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import DAY, WEEK
from neurotrade.market.validation import Floats, Seconds
from neurotrade.trading.reports.positions import signed_lots
from neurotrade.trading.reports.replay import Replay, held_along

_SQUARE_AT_90 = 2.706  # nine in ten squares of a standard normal are smaller
_COLUMNS = ["gain", "timing", "risk", "unseen_variance"]


@dataclass(frozen=True, eq=False)
class AuditGains:
    """Each series has a value for each of `seconds`, as a share of the capital.

    risks: The least size that a gain counts with.
    least_variance: That of the sum, going by how long and how much was held where no bars are.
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
    def of(cls, replay: Replay, track: Track, since: int, kept: Any = None) -> Self:
        """From the time `since` on. With the fills that are `kept`, it is at real costs too."""
        fills = replay.fills if kept is None else replay.fills[kept]
        charges = replay.gains[replay.gains["symbol"] == ""]
        parts = [charges[["time", "gain"]]]
        for symbol, own, steps in replay.gains_of(fills):
            if own["bar"].iloc[0] < 0:
                parts.append(_off_bars(steps, own, replay.paths[symbol]))
                continue
            if kept is not None:
                steps["gain"] -= np.bincount(own["bar"], 100 * own["extra"], len(steps))
            parts.append(_on_bars(steps, own, replay.prices[symbol].bars))
        steps = pd.concat(parts).reindex(columns=["time", *_COLUMNS])
        sums = steps[steps["time"] >= since].groupby("time").sum()
        seconds = sums.index.to_numpy()
        capital = 100 * track.capital_at(seconds)
        profit, timing, risks, unseen = (sums[name].to_numpy(float) / capital for name in _COLUMNS)
        off_bars = track.trades[(track.trades["exit_bar"] < 0) & track.trades["entry_time"].notna()]
        lasted = (off_bars["exit_time"] - off_bars["entry_time"]).dt.total_seconds()
        overlap = 3 if off_bars["symbol"].nunique() > 1 else 1
        span = max(DAY, overlap * int(lasted.median()) if len(lasted) else 0)
        return cls(seconds, capital, profit, timing, risks, float((unseen / capital).sum()), span)

    def daily(self, values: NDArray[Any], span: int = DAY) -> Floats:
        """The sums of the days, or of longer spans, in which anything happened."""
        return pd.Series(values).groupby(self.seconds // span).sum().to_numpy(float)

    def p_value(self, gains: Floats, resamples: int, seed: int, least_variance: float = 0) -> float:
        """The test of a result, with the largest variance that there is a reason for.

        Positions that overlap in correlated symbols end at different times, which only the
        resampling of whole spans sees.
        """
        if not gains.any():
            return 1.0
        sizes = np.maximum(np.abs(gains), self.risks)
        sums = (self.daily(gains, span) for span in {DAY, self.span})
        resampled = (significance.resampled_sums(one, resamples, seed).var() for one in sums)
        variance = max(*resampled, self.least_variance, least_variance)
        return significance.p_value(gains, sizes * max(1, math.sqrt(variance / (sizes @ sizes))))


def is_unforeseeable(replay: Replay, years: float) -> bool:
    """Whether some gains are too good even beside what the bars before them foretold, or have no
    bars to be explained by.
    """
    for symbol, fills, steps in replay.gains_of(replay.fills):
        if fills["bar"].iloc[0] < 0:
            return True
        bars, trades = replay.prices[symbol].bars, int((~fills["opens"]).sum())
        if screening.is_too_good(
            steps["gain"].to_numpy(), _exposures(fills, bars), bars, years, trades
        ):
            return True
    return False


def _exposures(fills: pd.DataFrame, bars: Bars) -> Floats:
    """The signed worth of the positions after each open, in cents."""
    bought = 100 * signed_lots(fills) * fills["worth"]
    return (
        np.bincount(fills["bar"] + fills["inside"], bought, len(bars) + 1).cumsum()[:-1] * bars.open
    )


def _on_bars(steps: pd.DataFrame, fills: pd.DataFrame, bars: Bars) -> pd.DataFrame:
    """As for a result. A fill inside a bar adds the move from its bid to the next open."""
    opens = np.append(bars.open, bars.close[-1])
    returns, rows, inside = np.diff(opens) / opens[:-1], fills["bar"].to_numpy(), fills["inside"]
    bought = 100 * signed_lots(fills) * fills["worth"]
    timing = significance.timing_gains(_exposures(fills, bars), returns)
    bids = fills["price"] - (bought > 0) * fills["spread"]
    drift = bought * returns.mean() * opens[rows]
    # For a fill with its bar's own time, nobody knows how much of the drift it met.
    left = (1 - fills["offset"] / max(bars.timeframe, 1)).clip(0)
    drift = np.where(fills["offset"] > 0, drift * left, np.maximum(drift, 0))
    timing += np.bincount(rows, inside * (bought * (opens[rows + 1] - bids) - drift), len(bars))

    # A quick win counts with what its bar put at risk, for the time that it was held in it.
    wins = fills[inside & ~fills["opens"] & (fills["profit"] > 0)]
    lasted = np.minimum(wins["offset"], wins["time"] - fills["time"][wins["position"]].to_numpy())
    shares = np.zeros(len(bars))
    shares[wins["bar"]] = np.where(wins["offset"] > 0, lasted / max(bars.timeframe, 1), 1).clip(
        0, 1
    )
    risks = np.maximum(-steps["gain"] - steps["dip"], 0) * np.sqrt(shares)
    return steps.assign(timing=timing, risk=risks)


def _off_bars(steps: pd.DataFrame, fills: pd.DataFrame, path: pd.DataFrame) -> pd.DataFrame:
    """The prices of the deals stand in for the bars.

    Whoever waits for a small win shows the same small move each time, however far the price went
    meanwhile. But such a move's square over the time that it took has the same distribution as over
    a fixed time. So those ratios give the volatility, and the time held gives the risk.
    """
    prices = path["price"].to_numpy()
    spans, moves = np.diff(_market_clock(path["time"].to_numpy())), np.diff(prices) / prices[:-1]
    held = 100 * (held_along(fills, path) * prices)[:-1]
    rates = (np.square(moves) / np.maximum(spans, times.MINUTE))[spans > 0]
    variance = np.quantile(rates, 0.9) / _SQUARE_AT_90 if len(rates) else 0
    timing = held * (moves - spans * moves.sum() / max(spans.sum(), 1))
    unseen = np.square(held) * variance * spans
    return steps.assign(timing=np.append(0, timing), unseen_variance=np.append(0, unseen))


def _market_clock(seconds: Seconds) -> Seconds:
    """It stands still at weekends, unless there are deals on Saturdays."""
    weeks, rest = np.divmod(seconds - times.FIRST_SUNDAY - DAY, WEEK)
    return seconds if (rest // DAY == 5).any() else weeks * 5 * DAY + np.minimum(rest, 5 * DAY)
