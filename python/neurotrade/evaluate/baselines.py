"""A result beside its baselines: its own training result, and buy-and-hold."""

import math
import statistics
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial

import numpy as np

from neurotrade.evaluate import text
from neurotrade.evaluate.walking import WalkForwardResult
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.runtime.errors import NeurotradeWarning
from neurotrade.trading.backtesting import buy_and_hold
from neurotrade.trading.portfolio import Portfolio
from neurotrade.trading.portfolio_result import PortfolioResult
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation

YEAR = 365.25 * times.DAY
# The figures that are shown side by side, with their titles and formats.
_ROWS = {
    "bars": ("Bars", ",.0f"),
    "net_profit": ("Net profit, {currency}", "+,.2f"),
    "profit_per_year": ("  per year", "+,.2f"),
    "profit_factor": ("Profit factor", ".2f"),
    "sharpe_ratio": ("Sharpe ratio", ".2f"),
    "equity_dd_maximal": ("Largest drawdown", ",.2f"),
    "total_trades": ("Trades", ",.0f"),
    "won_pct": ("  won, %", ".1f"),
    "long_pct": ("  long, %", ".1f"),
}
# Buy-and-hold is one trade. Its profit factor would only compare that trade with its commission.
NOT_OF_HELD = {"profit_factor": math.nan}


@dataclass(frozen=True)
class Column:
    key: str
    title: str
    figures: dict[str, float]
    remark: str = ""  # what a reader must know of these figures


def columns_of(result: Result) -> list[Column]:
    """The result, then the in-sample figures of a walk-forward test, then buy-and-hold."""
    seen = np.count_nonzero(result.in_sample)
    remark = {
        "in-sample": "In-sample: the model was trained on these bars, so they cannot show an edge.",
        "mixed": f"Mixed: the model was trained on {seen:,} of these bars, so the figures look "
        "too good.",
    }.get(result.sample, "")
    columns = [Column("stats", result.sample.capitalize(), figures_of(result), remark)]

    if isinstance(result, WalkForwardResult):
        columns.append(_training_column(result))

    held, lot = held_beside(result)
    size = (
        "each symbol's largest position" if math.isnan(lot) else f"{lot:g} lot" + "s" * (lot != 1)
    )
    remark = f"Buy and hold: {size}, at the same costs."
    if not held.stats["total_trades"]:
        remark += f" {held.notes[0]}"
    figures = figures_of(held) | NOT_OF_HELD
    return [*columns, Column("buy_and_hold", "Buy and hold", figures, remark)]


def _training_column(result: WalkForwardResult) -> Column:
    """Models that stayed flat are left out. Their zeros would not fit the others' ratios."""
    checked = [figures_of(fold) for fold in result.in_sample_results]
    folds = [fold for fold in checked if fold["total_trades"]] or checked
    medians = {name: median([fold[name] for fold in folds]) for name in folds[0]}
    which = f"the median of {len(folds)} models on their" if folds[1:] else "one model on its"
    remark = f"In-sample: {which} own training bars."
    if len(checked) < len(result.folds):
        remark += f" Only {len(checked)} of the {len(result.folds):,} models were checked."
    if flat := len(checked) - len(folds):
        remark += f" It leaves out {text.counted(flat, 'model')} that did not trade."
    return Column("in_sample", "In-sample", medians, remark)


def cells_of(columns: list[Column], currency: str) -> text.Cells:
    rows = (
        [title.format(currency=currency), *(text.number(c.figures[key], form) for c in columns)]
        for key, (title, form) in _ROWS.items()
    )
    return [["", *(column.title for column in columns)], *rows]


def held_beside(result: Result, first: int = 0) -> tuple[Result, float]:
    """Buy-and-hold from the result's row `first` on, and its lot: the largest that was held.

    A portfolio holds that of each symbol, and its lot is NaN.
    """
    bars, brokers, lots = {}, {}, {}
    for name, part in result.by_symbol.items():
        if len(rest := part.bars[int(part.seconds.searchsorted(result.seconds[first])) :]):
            bars[name], brokers[name] = rest, part.broker.without_rules()
            lots[name] = largest_lot(part, len(part.bars) - len(rest)) or (
                part.broker.lot_size(rest).usual_lot(part.broker.deposit)
            )
    with warnings.catch_warnings(action="ignore", category=NeurotradeWarning):
        if not isinstance(result, PortfolioResult):
            return buy_and_hold(bars[name], brokers[name], lots[name]), lots[name]
        portfolio = Portfolio(bars, brokers, causal=True)
        portfolio.run({name: partial(Simulation.open, lots=lot) for name, lot in lots.items()})
        return portfolio.finish(), math.nan


def largest_lot(result: Result, first: int = 0) -> float:
    """Of one symbol. The position of a pending order can open and close within one bar."""
    deals = result.ledger.deals
    opened = deals["steps"][deals["time"].searchsorted(result.seconds[first]) :].max(initial=0)
    held = np.abs(result.ledger.steps[first:]).max()
    return round(float(held or opened) * result.broker.symbol.lot_step, 8)


def first_unseen(result: Result) -> int:
    """The row after the last in-sample one."""
    return int(np.flatnonzero(result.in_sample).max(initial=-1)) + 1


def tries_of(result: Result) -> int:
    """The tries that the result knows of: the columns of lots that were back-tested with it."""
    return max(part.record.trials for part in result.by_symbol.values())


def seconds_in(result: Result, first: int = 0) -> int:
    """From the open of its row `first` to its last close."""
    closes = (int(part.seconds[-1]) + part.bars.timeframe for part in result.by_symbol.values())
    return max(closes) - int(result.seconds[first])


def years_in(result: Result, first: int = 0) -> float:
    return seconds_in(result, first) / YEAR


def years_of(bars: Bars) -> float:
    """From the first open to the last close."""
    return (int(bars.seconds[-1] - bars.seconds[0]) + bars.timeframe) / YEAR


def figures_of(result: Result) -> dict[str, float]:
    stats, years = result.stats, years_in(result)
    trades = stats["total_trades"] or math.nan
    return {
        **stats,
        "bars": len(result.seconds),
        "profit_per_year": stats["net_profit"] / (years or math.nan),
        "won_pct": 100 * stats["profit_trades"] / trades,
        "long_pct": 100 * stats["long_trades"] / trades,
    }


def median(values: Iterable[float]) -> float:
    """The median of the values that are not NaN."""
    return statistics.median([value for value in values if not math.isnan(value)] or [math.nan])
