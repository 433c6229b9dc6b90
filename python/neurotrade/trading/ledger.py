"""What an account did, as NumPy arrays, and the tables that users see of it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.market.symbols import Symbol
from neurotrade.market.validation import Floats
from neurotrade.trading.figures import Deals

if TYPE_CHECKING:
    import pandas as pd

    from neurotrade._core.broker import Report

# In the order of the core's enumerations.
OUTCOMES = ("done", "volume too small", "volume too large", "no margin", "invalid stops", "ruined")
REASONS = (None, "close", "sl", "tp", "stop out", "end")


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

    @classmethod
    def of(cls, report: "Report", symbol: Symbol) -> "Ledger":
        deals, steps, worst, equity, margin_level, ambiguous, orders, ruined = report
        return cls(
            symbol,
            deals,
            steps,
            worst,
            equity,
            100 * margin_level if np.isfinite(margin_level) else np.nan,
            ambiguous,
            {reason: count for reason, count in zip(OUTCOMES, orders, strict=True) if count},
            ruined,
        )

    @property
    def positions(self) -> Floats:
        """Signed lots after each open."""
        return _lots(self.steps, self.symbol)

    @property
    def equity(self) -> Floats:
        """Money at each close."""
        return self.equity_cents / 100

    def for_figures(self) -> Deals:
        deals = self.deals
        return Deals(
            time=deals["time"],
            opened=deals["time"][deals["ticket"] - 1],
            closing=deals["reason"] != 0,
            long=deals["side"] > 0,
            cents=deals["commission"] + deals["swap"] + deals["profit"],
        )

    def deal_table(self, deposit: float) -> "pd.DataFrame":
        import pandas as pd

        deals, summary = self.deals, self.for_figures()
        closing = summary.closing
        return pd.DataFrame(
            {
                "time": _times(deals["time"]),
                "deal": np.arange(1, len(deals) + 1),
                "symbol": self.symbol.name,
                "type": np.where(summary.long != closing, "buy", "sell"),
                "direction": np.where(closing, "out", "in"),
                "volume": _lots(deals["steps"], self.symbol),
                "price": self._prices(deals["price"]),
                **{name: deals[name] / 100 for name in ("commission", "swap", "profit")},
                "balance": (round(deposit * 100) + summary.cents.cumsum()) / 100,
                "reason": np.array(REASONS)[deals["reason"]],
                "level": self._prices(deals["level"]),
                "entry_deal": pd.arrays.IntegerArray(deals["ticket"].copy(), ~closing),
            }
        )

    def trade_table(self) -> "pd.DataFrame":
        import pandas as pd

        summary = self.for_figures()
        trades = self.deals[summary.closing]
        return pd.DataFrame(
            {
                "entry_time": _times(summary.opened[summary.closing]),
                "exit_time": _times(trades["time"]),
                "side": np.where(trades["side"] > 0, "long", "short"),
                "volume": _lots(trades["steps"], self.symbol),
                "entry_price": self._prices(trades["entry"]),
                "exit_price": self._prices(trades["price"]),
                **{name: trades[name] / 100 for name in ("commission", "swap", "profit")},
                "result": summary.cents[summary.closing] / 100,
                "reason": np.array(REASONS)[trades["reason"]],
            }
        )

    def _prices(self, points: Floats) -> Floats:
        return points / self.symbol.points_per_price


def _lots(steps: NDArray[Any], symbol: Symbol) -> Floats:
    return np.round(steps * symbol.lot_step, 8)


def _times(seconds: NDArray[np.int64]) -> NDArray[np.datetime64]:
    return seconds.astype("M8[s]")
