"""The figures of MetaTrader's tester report. One that is undefined is NaN."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import broker as core
from neurotrade.market import times
from neurotrade.market.validation import Floats, Seconds

Figures = dict[str, float]

_FIRST_MONDAY = 4 * times.DAY  # of 1970
_DRAWDOWNS = ("absolute", "maximal", "maximal_pct", "relative", "relative_pct")


@dataclass(frozen=True, eq=False)
class Deals:
    """One value per deal, in the order of booking."""

    time: Seconds
    opened: NDArray[Any]  # when its position was; NaN if that is not known
    closing: NDArray[np.bool_]  # a trade is a closing deal
    long: NDArray[np.bool_]  # the side of its position
    cents: Floats  # profit + swap + commission


@dataclass(frozen=True, eq=False)
class Curve:
    """What only a simulation knows: the equity in each bar, in cents."""

    closing: Floats
    worst: Floats
    seconds: int  # from the first open to the last close
    min_margin_level_pct: float


def compute(deals: Deals, deposit: float, weekends: bool, curve: Curve | None = None) -> Figures:
    """`weekends` says that the market is open on them, so that they count as holding time."""
    start = round(deposit * 100)
    balances = start + deals.cents.cumsum()
    falls: tuple[float, ...]
    figures = _totals(deals) | _drawdowns("balance", core.drawdown(start, balances, balances))
    if curve is None:
        falls, sharpe_ratio, margin_level = (math.nan,) * len(_DRAWDOWNS), math.nan, math.nan
    else:
        falls = core.drawdown(start, curve.closing, curve.worst)
        sharpe_ratio = core.sharpe_ratio(start, curve.closing, curve.seconds)
        margin_level = curve.min_margin_level_pct
    figures |= _drawdowns("equity", falls)
    return {
        **figures,
        "recovery_factor": _ratio(figures["net_profit"], figures["equity_dd_maximal"]),
        "sharpe_ratio": sharpe_ratio,
        "min_margin_level_pct": margin_level,
        **_runs(deals.cents[deals.closing]),
        **_growth(np.append(start, balances[deals.closing]) / 100),
        **_holding_times(deals, weekends),
    }


def _ratio(numerator: Any, denominator: Any) -> float:
    return float(numerator) / float(denominator) if denominator else math.nan


def _totals(deals: Deals) -> Figures:
    results, long = deals.cents[deals.closing], deals.long[deals.closing]
    won = results >= 0
    wins, losses = results[won], results[~won]
    profit, loss, profit_factor = core.gross(deals.cents, deals.closing)
    net, longs = (profit + loss) / 100, int(np.count_nonzero(long))
    longs_won = np.count_nonzero(won & long)
    return {
        "net_profit": net,
        "gross_profit": profit / 100,
        "gross_loss": loss / 100,
        "profit_factor": profit_factor,
        "expected_payoff": _ratio(net, len(results)),
        "total_trades": len(results),
        "total_deals": len(deals.cents),
        "long_trades": longs,
        "long_won_pct": _ratio(100 * longs_won, longs),
        "short_trades": len(results) - longs,
        "short_won_pct": _ratio(100 * (len(wins) - longs_won), len(results) - longs),
        "profit_trades": len(wins),
        "loss_trades": len(losses),
        "won_pct": _ratio(100 * len(wins), len(results)),
        "largest_profit": float(wins.max()) / 100 if len(wins) else math.nan,
        "largest_loss": float(losses.min()) / 100 if len(losses) else math.nan,
        "average_profit": _ratio(profit / 100, len(wins)),
        "average_loss": _ratio(losses.sum() / 100, len(losses)),
    }


def _drawdowns(of: str, falls: tuple[float, ...]) -> Figures:
    return {
        f"{of}_dd_{name}": fall * 100 if name.endswith("pct") else fall / 100
        for name, fall in zip(_DRAWDOWNS, falls, strict=True)
    }


def _runs(results: Floats) -> Figures:
    """Series of wins and of losses."""
    won = results >= 0
    starts = np.flatnonzero(np.append(len(won) > 0, won[1:] != won[:-1]))
    lengths = np.append(starts[1:], len(won))[: len(starts)] - starts
    sums = np.add.reduceat(results, starts) / 100
    figures: Figures = {}
    for kind, largest, chosen in (("win", "best", won[starts]), ("loss", "worst", ~won[starts])):
        counts, money = lengths[chosen], sums[chosen]
        if not len(counts):
            counts, money = np.zeros(1, int), np.zeros(1)
        longest = np.where(counts == counts.max(), np.abs(money), -1).argmax()
        richest = np.abs(money).argmax()
        figures |= {
            f"longest_{kind}_run_count": int(counts[longest]),
            f"longest_{kind}_run_money": float(money[longest]),
            f"{largest}_run_count": int(counts[richest]),
            f"{largest}_run_money": float(money[richest]),
            f"average_{kind}_run_count": int(counts.sum() / len(counts) + 0.5),
        }

    trades, wins = len(won), int(np.count_nonzero(won))
    pairs = 2 * wins * (trades - wins)
    deviation = math.sqrt(_ratio(pairs * (pairs - trades), trades - 1)) if pairs else 0
    score = _ratio(trades * (len(starts) - 0.5) - pairs, deviation)
    confidence = min(100 * math.erf(abs(round(score, 2)) / math.sqrt(2)), 99.74)
    return figures | {"z_score": score, "z_confidence_pct": confidence}


def _growth(balances: Floats) -> Figures:
    """From the deposit and the balance after each trade."""
    trades = len(balances) - 1
    compounds = trades > 0 and balances[:-1].min() > 0 and balances[-1] >= 0
    x, y = np.arange(trades + 1) - trades / 2, balances - balances.mean()
    xx, xy, yy = (float((a * b).sum()) for a, b in ((x, x), (x, y), (y, y)))
    residuals = float(np.square(y - x * _ratio(xy, xx)).sum())
    return {
        "ahpr": float((balances[1:] / balances[:-1]).mean()) if compounds else math.nan,
        "ghpr": float(balances[-1] / balances[0]) ** (1 / trades) if compounds else math.nan,
        "lr_correlation": _ratio(xy, math.sqrt(xx * yy)),
        "lr_standard_error": math.sqrt(_ratio(residuals, max(0, trades - 1))),
    }


def _holding_times(deals: Deals, weekends: bool) -> Figures:
    """In whole seconds."""
    known = deals.closing & ~np.isnan(deals.opened)
    opened, closed = deals.opened[known].astype(np.int64), deals.time[known]
    held = closed - opened if weekends else _weekday_clock(closed) - _weekday_clock(opened)
    values = (held.min(), held.max(), held.sum() // len(held)) if len(held) else ()
    return {
        f"holding_time_{name}": int(values[place]) if values else math.nan
        for place, name in enumerate(("min", "max", "mean"))
    }


def _weekday_clock(seconds: Seconds) -> Seconds:
    """A clock that stands still on Saturdays and Sundays."""
    weeks, rest = np.divmod(seconds - _FIRST_MONDAY, times.WEEK)
    return weeks * 5 * times.DAY + np.minimum(rest, 5 * times.DAY)
