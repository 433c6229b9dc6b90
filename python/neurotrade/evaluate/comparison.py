"""A result beside what it should be judged against: its own training, and buy-and-hold."""

import math
import statistics
import warnings
from dataclasses import dataclass

import numpy as np

from neurotrade.evaluate.walking import WalkForwardResult
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.runtime.errors import NeurotradeWarning
from neurotrade.trading.backtesting import buy_and_hold
from neurotrade.trading.result import Result

_YEAR = 365.25 * times.DAY
# The figures that are shown side by side, with their titles and formats.
ROWS = {
    "bars": ("Bars", "{:,.0f}"),
    "net_profit": ("Net profit, {currency}", "{:+,.2f}"),
    "profit_per_year": ("  per year", "{:+,.2f}"),
    "profit_factor": ("Profit factor", "{:.2f}"),
    "sharpe_ratio": ("Sharpe ratio", "{:.2f}"),
    "equity_dd_maximal": ("Largest drawdown", "{:,.2f}"),
    "total_trades": ("Trades", "{:,.0f}"),
    "won_pct": ("  won", "{:.1f}%"),
    "long_pct": ("  long", "{:.1f}%"),
}


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    figures: dict[str, float]
    remark: str = ""  # what a reader must know of these figures

    def cell(self, row: str) -> str:
        value = self.figures[row]
        return ROWS[row][1].format(value) if math.isfinite(value) else "n/a"


def compare(result: Result) -> list[Column]:
    """The result first; for a walk-forward then its in-sample figures; buy-and-hold last."""
    seen = np.count_nonzero(result.in_sample)
    remark = {
        "in-sample": "In-sample: the model has seen these bars, so they show no edge.",
        "mixed": f"Mixed: {seen:,} of the bars are in-sample, and flatter these figures.",
    }.get(result.sample, "")
    columns = [Column("stats", result.sample.capitalize(), _figures(result), remark)]

    if isinstance(result, WalkForwardResult):
        folds = [_figures(fold) for fold in result.in_sample_results]
        medians = {name: _median([fold[name] for fold in folds]) for name in folds[0]}
        remark = f"In-sample: the median of {len(folds)} of the models on their own training bars."
        columns.append(Column("in_sample", "In-sample", medians, remark))

    held, lot = held_beside(result)
    remark = f"Buy and hold: {lot:g} lots, at the same costs."
    if not held.stats["total_trades"]:
        remark += f" {held.notes[0]}"
    return [*columns, Column("buy_and_hold", "Buy and hold", _figures(held), remark)]


def held_beside(result: Result, first: int = 0) -> tuple[Result, float]:
    """Buy-and-hold from the result's bar `first` on, and its lot: the largest that was held."""
    steps, symbol = result.ledger.steps[first:], result.broker.symbol
    lot = round(float(np.abs(steps).max()) * symbol.lot_step, 8) or symbol.min_lot
    with warnings.catch_warnings(action="ignore", category=NeurotradeWarning):
        return buy_and_hold(result.bars[first:], result.broker, lot), lot


def years_of(bars: Bars) -> float:
    """From the first open to the last close."""
    return (int(bars.seconds[-1] - bars.seconds[0]) + bars.timeframe) / _YEAR


def _figures(result: Result) -> dict[str, float]:
    stats, bars, years = result.stats, result.bars, years_of(result.bars)
    trades = stats["total_trades"] or math.nan
    return {
        **stats,
        "bars": len(bars),
        "profit_per_year": stats["net_profit"] / (years or math.nan),
        "won_pct": 100 * stats["profit_trades"] / trades,
        "long_pct": 100 * stats["long_trades"] / trades,
    }


def _median(values: list[float]) -> float:
    return statistics.median([value for value in values if not math.isnan(value)] or [math.nan])
