"""A portfolio's symbols side by side, as text."""

import itertools
import math

import numpy as np

from neurotrade.evaluate import text
from neurotrade.market import times
from neurotrade.trading.portfolio_result import PortfolioResult
from neurotrade.trading.result import Result

FIGURES = {
    "sharpe_ratio": ("Sharpe", ".2f"),
    "profit_factor": ("Profit factor", ".2f"),
    "net_profit": ("Net profit", "+,.2f"),
    "equity_dd_maximal": ("Drawdown", ",.2f"),
    "total_trades": ("Trades", ",.0f"),
}
_MOST_NAMED = 4  # in a title
_WIDEST_TABLE = 10  # symbols; a larger portfolio shows only its strongest correlations


def market_of(result: Result) -> str:
    """Like "EURUSD H1", "EURUSD, GBPUSD H1" or "12 symbols H1, D1"."""
    parts = result.by_symbol
    names = ", ".join(parts) if len(parts) <= _MOST_NAMED else f"{len(parts):,} symbols"
    lengths = sorted({part.bars.timeframe for part in parts.values()})
    return f"{names} {', '.join(map(times.timeframe_name, lengths))}"


def costs_of(result: Result) -> str:
    """A line for each group of symbols that had the same costs."""
    groups: dict[str, list[str]] = {}
    for name, part in result.by_symbol.items():
        groups.setdefault(part.costs, []).append(name)
    lines = (f"\n  {', '.join(names)}: {costs}" for costs, names in groups.items())
    return f"by symbol{''.join(lines)}" if len(groups) > 1 else next(iter(groups))


def symbol_cells(result: Result, whose: str = "") -> text.Cells:
    rows = (
        [name, *(text.number(part.stats[key], form) for key, (_, form) in FIGURES.items())]
        for name, part in result.by_symbol.items()
    )
    return [
        [f"{whose} by symbol" if whose else "By symbol", *(title for title, _ in FIGURES.values())],
        *rows,
    ]


def correlation_cells(result: PortfolioResult) -> text.Cells:
    """The correlations of the symbols that traded. There are no rows for fewer than two."""
    table = result.correlations.dropna(how="all").dropna(axis=1, how="all")
    names, values = list(map(str, table.index)), table.to_numpy()
    if len(names) <= _WIDEST_TABLE:
        rows = (
            [name, *(text.number(v, "+.2f") * (c < r) for c, v in enumerate(values[r, :-1]))]
            for r, name in enumerate(names)
            if r
        )
        return [["Correlations", *names[:-1]], *rows]
    pairs = [p for p in itertools.combinations(range(len(names)), 2) if not math.isnan(values[p])]
    strongest = sorted(pairs, key=lambda pair: -abs(values[pair]))[:_WIDEST_TABLE]
    return [
        ["Correlations", "of the daily gains"],
        *([f"{names[a]} and {names[b]}", f"{values[a, b]:+.2f}"] for a, b in strongest),
        [f"Mean of all {len(pairs):,} pairs", f"{np.mean([values[p] for p in pairs] or 0):+.2f}"],
    ]


def tables_of(result: Result, whose: str = "") -> list[str]:
    """The tables of a portfolio. A single symbol has none."""
    if not isinstance(result, PortfolioResult):
        return []
    tables = symbol_cells(result, whose), correlation_cells(result)
    return [text.table(cells) for cells in tables if len(cells) > 1]
