"""`PortfolioResult`: the test of several symbols on one account."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple, NoReturn, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade.market import times
from neurotrade.market.validation import Floats, Seconds
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker
from neurotrade.trading.broker_settings import ACCOUNT_SETTINGS
from neurotrade.trading.ledger import Ledger
from neurotrade.trading.result import Result

if TYPE_CHECKING:
    import pandas as pd


class Curve(NamedTuple):
    """The account, with a row from each time at which any bar opens up to the next such time."""

    seconds: Seconds
    worst_cents: Floats
    equity_cents: Floats
    min_margin_level_pct: float

    @classmethod
    def of(cls, parts: Mapping[str, Result], rows: tuple[Seconds, Floats, Floats]) -> Self:
        """The core has `rows` only for more than one symbol."""
        first, *others = parts.values()
        if not others:
            rows = first.seconds, first.ledger.worst_cents, first.ledger.equity_cents
        levels = [part.ledger.min_margin_level_pct for part in parts.values()]
        return cls(*rows, float(np.fmin.reduce(levels)))


@dataclass(frozen=True, eq=False)
class _AccountLedger(Ledger):
    """Its deals keep the points and the lot steps of their own symbols."""

    order: Any = None  # for each deal, its row among those of all symbols, one after the other


class PortfolioResult(Result):
    """The result of several symbols on one account.

    It has everything that a `Result` has, except `bars`. Each series has a row for every time at
    which a bar of any symbol opens. The tables name the symbol of each deal.

    by_symbol: A `Result` for each symbol. Its equity is the deposit plus the profit of that symbol.
    """

    def __init__(self, by_symbol: Mapping[str, Result], curve: Curve) -> None:
        self._parts, self.curve = dict(by_symbol), curve

    @property
    def by_symbol(self) -> dict[str, Result]:
        return self._parts

    @property
    def record(self) -> NoReturn:  # type: ignore[override]
        """Internal: each symbol has its own."""
        raise InputError(
            "A portfolio has bars for each symbol. Take one symbol's result, such as "
            f"result.by_symbol[{next(iter(self._parts))!r}]."
        )

    @property
    def seconds(self) -> Seconds:
        return self.curve.seconds

    @cached_property
    def broker(self) -> Broker:
        """The settings of the account. The brokers in `by_symbol` have the costs."""
        first = next(iter(self._parts.values())).broker
        return Broker(**{name: getattr(first, name) for name in ACCOUNT_SETTINGS})

    @property
    def model(self) -> dict[str, Any]:
        """For each symbol, the strategy that traded last."""
        return {name: part.model for name, part in self._parts.items()}

    @cached_property
    def in_sample(self) -> NDArray[np.bool_]:
        """For each row, whether that row is in-sample for any symbol."""
        seen = np.zeros(len(self.seconds), bool)
        for part in self._parts.values():
            seen[self.seconds.searchsorted(part.seconds[part.in_sample])] = True
        return seen

    @cached_property
    def ledger(self) -> _AccountLedger:  # type: ignore[override]
        """Internal: the ledger of the whole account."""
        ledgers = [part.ledger for part in self._parts.values()]
        counts = [len(one.deals) for one in ledgers]
        # As plain bytes, NumPy moves records many times faster.
        records = np.dtype((np.void, ledgers[0].deals.itemsize))
        joined = np.concatenate([one.deals.view(records) for one in ledgers])
        order = np.concatenate([one.deals["time"] for one in ledgers]).argsort(kind="stable")
        deals, numbers = joined.take(order).view(ledgers[0].deals.dtype), np.empty_like(order)
        numbers[order] = np.arange(1, len(order) + 1)
        firsts = np.repeat(np.cumsum([0, *counts[:-1]]), counts)
        deals["ticket"] = numbers[firsts[order] + deals["ticket"] - 1]
        # Holding times leave the weekends out, unless every market is open then.
        symbol = max((one.symbol for one in ledgers), key=lambda own: own.triple_swap is not None)
        return _AccountLedger(
            symbol,
            deals,
            np.empty(0),
            *self.curve[1:],
            sum(one.ambiguous_bars for one in ledgers),
            dict(sum((Counter(one.rejections) for one in ledgers), Counter())),
            ledgers[0].ruined,
            dict(sum((Counter(one.pending) for one in ledgers), Counter())),
            ledgers[0].ending,
            order,
        )

    @cached_property
    def equity(self) -> "pd.Series[float]":
        """The equity of the account in each row."""
        return self._series(self.curve.equity_cents / 100, "equity")

    @cached_property
    def deals(self) -> "pd.DataFrame":
        """A table with one row for each deal, oldest first."""
        import pandas as pd

        ledger, parts = self.ledger, self._parts.items()
        tables = [part.deals.assign(symbol=name) for name, part in parts]
        table = pd.concat(tables).take(ledger.order).reset_index(drop=True)
        entries = pd.arrays.IntegerArray(ledger.deals["ticket"].copy(), ledger.deals["reason"] == 0)
        balances = (round(self.broker.deposit * 100) + ledger.deal_cents.cumsum()) / 100
        return table.assign(deal=table.index + 1, balance=balances, entry_deal=entries)

    @cached_property
    def trades(self) -> "pd.DataFrame":
        """A table with one row for each closing deal, oldest first."""
        import pandas as pd

        table = pd.concat([part.trades.assign(symbol=n) for n, part in self._parts.items()])
        table = table.sort_values("exit_time", kind="stable", ignore_index=True)
        return table[["symbol", *table.columns[:-1]]]

    @cached_property
    def positions(self) -> "pd.DataFrame":  # type: ignore[override]
        """The lots of each symbol after its latest open. Short lots are negative."""
        return self._table({n: self._held(part) for n, part in self._parts.items()})

    @cached_property
    def gains(self) -> "pd.DataFrame":
        """The profit of each symbol in each row. A bar counts in the row of its open."""
        deposit, gains = round(self.broker.deposit * 100), {}
        for name, part in self._parts.items():
            gains[name] = np.zeros(len(self.seconds))
            own = np.diff(part.ledger.equity_cents, prepend=deposit) / 100
            gains[name][self.seconds.searchsorted(part.seconds)] = own
        return self._table(gains)

    @cached_property
    def symbol_stats(self) -> "pd.DataFrame":
        """A table with a row of `stats` for each symbol."""
        import pandas as pd

        rows = {name: dict(part.stats) for name, part in self._parts.items()}
        table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("symbol")
        return table.drop(columns="min_margin_level_pct")  # which only the account has

    @cached_property
    def correlations(self) -> "pd.DataFrame":
        """The correlations of the symbols' daily profits, in their common period."""
        length = max(times.DAY, *(part.bars.timeframe for part in self._parts.values()))
        days = self.gains.groupby((self.seconds - times.FIRST_SUNDAY) // length).sum()
        for name, part in self._parts.items():
            first, last = (part.seconds[[0, -1]] - times.FIRST_SUNDAY) // length
            days[name] = days[name].where((days.index >= first) & (days.index <= last))
        return days.corr()

    @property
    def costs(self) -> str:
        """The costs that were charged, in one line."""
        return "; ".join(f"{name}: {part.costs}" for name, part in self._parts.items())

    @property
    def notes(self) -> list[str]:
        """Sentences on what affects the figures, for the account and for each symbol."""
        own = (f"{n}: {note}" for n, part in self._parts.items() for note in part._symbol_notes())
        return [*self._account_notes(), *own]

    @property
    def _last_second(self) -> int:
        return max(part._last_second for part in self._parts.values())

    def _title(self) -> str:
        return f"{len(self._parts):,} symbol" + "s" * (len(self._parts) > 1)

    def _further_rows(self) -> dict[str, str]:
        return {
            name: f"{part.stats['net_profit']:+,.2f} in {part.stats['total_trades']:,} trades on "
            f"{times.timeframe_name(part.bars.timeframe)}; {part.costs}"
            for name, part in self._parts.items()
        }

    def _held(self, part: Result) -> Floats:
        rows = part.seconds.searchsorted(self.seconds, "right") - 1
        inside = (rows >= 0) & (self.seconds < part._last_second)
        return np.where(inside, part.ledger.positions[rows], 0)

    def _table(self, columns: dict[str, Floats]) -> "pd.DataFrame":
        import pandas as pd

        return pd.DataFrame(columns, self.equity.index)
