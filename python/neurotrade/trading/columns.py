"""The results of many columns of target lots. At first, only their totals are computed."""

from collections.abc import Iterator, Mapping
from functools import cached_property
from typing import Any

from neurotrade._core import broker as core
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.ticks import Ticks
from neurotrade.market.validation import Floats
from neurotrade.runtime.cpu import get_threads
from neurotrade.runtime.errors import warn
from neurotrade.trading.broker import Broker, Finer
from neurotrade.trading.ledger import Figures, Ledger
from neurotrade.trading.result import ARRAY_OR_ORDERS, Record, Result, check_rounding
from neurotrade.trading.rules import native_rules

_BARS_A_THREAD = 200_000  # traded when figures are asked for: worth waking it, and soon over


def trade_columns(
    lots: Floats,
    stops: list[Floats],
    risk: float,
    bars: Bars,
    broker: Broker,
    finer: Finer,
    row: int,
    known_until: int | None,
    causal: bool,
) -> list[Result]:
    """`lots` are the targets of the last bars, from `row` of what the user gave."""
    quotes = broker.quotes(bars, finer)
    in_sample = bars.seconds <= (times.EARLIEST - 1 if known_until is None else known_until)
    unproven = "" if causal else ARRAY_OR_ORDERS
    record = Record(
        bars,
        broker,
        quotes.mean_spread(len(bars)),
        in_sample,
        unproven=unproven,
        trials=lots.shape[1],
        on_ticks=isinstance(finer, Ticks),
    )
    rules = native_rules([broker], [bars], [finer])
    batch = _Batch(core.Columns(quotes, lots, stops, risk, rules, row), len(bars))
    deposit, trades = round(broker.deposit * 100), batch.columns.trades
    results: list[Result] = [
        _Column(record, _Stats(batch, column, (balance - deposit) / 100, trades[column]))
        for column, balance in enumerate(batch.columns.balances)
    ]
    if traded := next((r for r, count in zip(results, trades, strict=True) if count), None):
        check_rounding(traded)  # a unit that is wrong in one column is wrong in all
    if idle := trades.count(0):
        first = trades.index(0)
        warn(
            f"{idle:,} of the {len(trades):,} columns never traded. Column {first}: "
            f"{results[first].notes[0]}"
        )
    return results


class _Batch:
    """Computes the figures of several columns at once, since the next is usually wanted too."""

    def __init__(self, columns: core.Columns, bars: int) -> None:
        self.columns = columns
        self._at_once = get_threads() * max(1, _BARS_A_THREAD // bars)
        self._figures: dict[int, Figures] = {}

    def figures(self, column: int) -> Figures:
        if column not in self._figures:
            first = column - column % self._at_once
            self._figures.update(enumerate(self.columns.figures(first, self._at_once), first))
        return self._figures[column]


class _Stats(Mapping[str, float]):
    def __init__(self, batch: _Batch, column: int, net_profit: float, trades: int) -> None:
        self.batch, self.column = batch, column
        self._known: Figures = {"net_profit": net_profit, "total_trades": trades}

    def __getitem__(self, name: str) -> float:
        return self._known[name] if name in self._known else self._all()[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._all())

    def __len__(self) -> int:
        return len(self._all())

    def __repr__(self) -> str:
        return repr(self._all())

    def __reduce__(self) -> tuple[Any, ...]:
        return dict, (self._all(),)

    def _all(self) -> Figures:
        self._known = self.batch.figures(self.column)
        return self._known


class _Column(Result):
    stats: _Stats

    def __init__(self, record: Record, stats: _Stats) -> None:
        self.record, self.stats = record, stats

    @cached_property
    def ledger(self) -> Ledger:  # type: ignore[override]
        return Ledger.of(self.stats.batch.columns.replay(self.stats.column), self.broker.symbol)

    def __reduce__(self) -> tuple[Any, ...]:
        return Result, (self.record, self.ledger)
