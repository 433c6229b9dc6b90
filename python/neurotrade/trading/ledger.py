"""What an account did, as NumPy arrays, and the tables that users see of it."""

import functools
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import broker as core
from neurotrade.market.symbols import Symbol
from neurotrade.market.validation import Floats

if TYPE_CHECKING:
    import pandas as pd


# In the order of the core's enumerations.
OUTCOMES: tuple[str, ...] = ("done", "volume too small", "volume too large", "no margin")
OUTCOMES += ("invalid stops", "ruined", "invalid price", "ended")
REASONS = (None, "close", "sl", "tp", "stop out", "end", "rule")
RULES = (None, "daily_loss", "total_loss", "profit_target")
_PENDING = ("placed", "filled", "expired", "cancelled", "unclear_bars")
_MONEY = ("commission", "swap", "profit")

Figures = dict[str, float]


@dataclass(frozen=True, eq=False)
class Ledger:
    symbol: Symbol
    deals: NDArray[np.void]  # the core's records, in points, cents and lot steps
    steps: Floats  # per bar: the signed volume after the open,
    worst_cents: Floats  # the equity at the worse of the low and the high,
    equity_cents: Floats  # and at the close
    min_margin_level_pct: float
    ambiguous_bars: int
    rejections: dict[str, int]
    ruined: bool
    pending: dict[str, int] = field(default_factory=dict)  # empty without any such order
    ending: list[Any] | None = None  # the rule that ended the trading: name, time, equity, limit

    @classmethod
    def of(cls, report: tuple[Any, ...], symbol: Symbol) -> "Ledger":
        *facts, orders, ruined, counts, (rule, time, equity, limit) = report
        rejections = {why: count for why, count in zip(OUTCOMES, orders, strict=True) if count}
        pending = dict(zip(_PENDING, counts, strict=True)) if any(counts) else {}
        ending = [RULES[rule], time, equity / 100, limit / 100] if rule else None
        return cls(symbol, *facts, rejections, ruined, pending, ending)  # type: ignore[call-arg]

    @property
    def positions(self) -> Floats:
        """Signed lots after each open."""
        return _lots(self.steps, self.symbol)

    @property
    def equity(self) -> Floats:
        """Money at each close."""
        return self.equity_cents / 100

    @property
    def deal_cents(self) -> Floats:
        """What each deal added to the balance."""
        return _cents(self.deals)

    def figures(self, deposit: float, seconds: int) -> Figures:
        """Those of the tester's report, for a test that lasted `seconds`."""
        return core.figures(
            self.deals,
            round(deposit * 100),
            self.symbol.triple_swap is None,
            self.equity_cents,
            self.worst_cents,
            seconds,
            self.min_margin_level_pct,
            self.ambiguous_bars,
            sum(self.rejections.values()),
        )

    def deal_table(self, deposit: float) -> "pd.DataFrame":
        import pandas as pd

        deals = self.deals
        closing = deals["reason"] != 0
        columns = {
            "time": _times(deals["time"]),
            "deal": np.arange(1, len(deals) + 1),
            "symbol": self.symbol.name,
            "type": _words(("sell", "buy"), (deals["side"] > 0) != closing),
            "direction": _words(("in", "out"), closing),
            "volume": _lots(deals["steps"], self.symbol),
            "price": self._prices(deals["price"]),
            **{name: deals[name] / 100 for name in _MONEY},
            "balance": (round(deposit * 100) + _cents(deals).cumsum()) / 100,
            "reason": _words(REASONS, deals["reason"]),
            "level": self._prices(deals["level"]),
            "entry_deal": pd.arrays.IntegerArray(deals["ticket"].copy(), ~closing),
        }
        return pd.DataFrame(columns, copy=False)

    def trade_table(self) -> "pd.DataFrame":
        import pandas as pd

        trades = self.deals.take(np.flatnonzero(self.deals["reason"]))
        columns = {
            "entry_time": _times(self.deals["time"][trades["ticket"] - 1]),
            "exit_time": _times(trades["time"]),
            "side": _words(("short", "long"), trades["side"] > 0),
            "volume": _lots(trades["steps"], self.symbol),
            "entry_price": self._prices(trades["entry"]),
            "exit_price": self._prices(trades["price"]),
            **{name: trades[name] / 100 for name in _MONEY},
            "result": _cents(trades) / 100,
            "reason": _words(REASONS, trades["reason"]),
        }
        return pd.DataFrame(columns, copy=False)

    def _prices(self, points: Floats) -> Floats:
        return points / self.symbol.points_per_price


def _cents(deals: NDArray[np.void]) -> Floats:
    return deals["commission"] + deals["swap"] + deals["profit"]


def _words(names: tuple[str | None, ...], numbers: NDArray[Any]) -> Any:
    """A column of text, made without a Python string for each row."""
    return _vocabulary(names).take(numbers.astype(np.intp))


@functools.cache
def _vocabulary(names: tuple[str | None, ...]) -> Any:
    import pandas as pd

    return pd.Series(names).array


def _lots(steps: NDArray[Any], symbol: Symbol) -> Floats:
    return np.round(steps * symbol.lot_step, 8)


def _times(seconds: NDArray[np.int64]) -> NDArray[np.datetime64]:
    return seconds.astype("M8[s]")
