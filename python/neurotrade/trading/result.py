"""`Result`: the figures, trades and equity of one test."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats, Seconds
from neurotrade.trading import display, units
from neurotrade.trading.broker import Broker
from neurotrade.trading.ledger import Ledger
from neurotrade.trading.rules import Breach

if TYPE_CHECKING:
    import pandas as pd

ARRAY_OR_ORDERS = "the lots were given as finished values"


@dataclass(frozen=True, eq=False)
class Record:
    """The circumstances of a test."""

    bars: Bars
    broker: Broker
    mean_spread: float  # points
    in_sample: NDArray[np.bool_]
    model: Any = None
    history: Bars | None = None  # with the earlier bars too, to explain what a model did
    unproven: str = ""  # why the decisions may have used later bars, if they may
    columns: frozenset[str] = frozenset()  # the user's that the strategy read
    trials: int = 1  # the tests that were run together with it
    abstained: int = 0  # the bars of models that stayed flat for lack of evidence
    on_ticks: bool = False


class Result:
    """The figures, the trades and the equity of one test.

    Each part is computed when you first use it. Only the tables and the series need pandas.
    """

    def __init__(self, record: Record, ledger: Ledger) -> None:
        self.record, self.ledger = record, ledger

    @property
    def bars(self) -> Bars:
        """The bars that were traded."""
        return self.record.bars

    @property
    def seconds(self) -> Seconds:
        """Internal: the times of the rows of `equity`."""
        return self.bars.seconds

    @property
    def by_symbol(self) -> dict[str, "Result"]:
        """A dict with this result under the name of its symbol, as a portfolio has it."""
        return {self.broker.symbol.name: self}

    @property
    def broker(self) -> Broker:
        """The account and the costs, with the symbol as it was traded."""
        return self.record.broker

    @property
    def model(self) -> Any:
        """The strategy that traded last. None for an array of lots."""
        return self.record.model

    @property
    def in_sample(self) -> NDArray[np.bool_]:
        """For each bar, whether its model was trained on that bar or on later bars."""
        return self.record.in_sample

    @cached_property
    def stats(self) -> Mapping[str, float]:
        """The figures of MetaTrader's tester report. An undefined figure is NaN."""
        return self.ledger.figures(self.broker.deposit, self._last_second - int(self.seconds[0]))

    @cached_property
    def trades(self) -> "pd.DataFrame":
        """A table with one row for each closing deal."""
        return self.ledger.trade_table()

    @cached_property
    def deals(self) -> "pd.DataFrame":
        """A table with one row for each deal."""
        return self.ledger.deal_table(self.broker.deposit)

    @cached_property
    def equity(self) -> "pd.Series[float]":
        """The equity at each bar's close."""
        return self._series(self.ledger.equity, "equity")

    @cached_property
    def positions(self) -> "pd.Series[float]":
        """The lots held after each bar's open. Short lots are negative."""
        return self._series(self.ledger.positions, "lots")

    @property
    def rejections(self) -> dict[str, int]:
        """The number of rejected orders for each reason that occurred."""
        return self.ledger.rejections

    @property
    def pending_orders(self) -> dict[str, int]:
        """The numbers of pending orders: placed, filled, expired and cancelled."""
        counts = self.ledger.pending
        return {name: counts.get(name, 0) for name in ("placed", "filled", "expired", "cancelled")}

    @property
    def breach(self) -> Breach | None:
        """The first of a prop firm's loss rules that was broken, or None."""
        if not (ending := self.ledger.ending) or ending[0] == "profit_target":
            return None
        rule, time, equity, limit = ending
        return Breach(rule, np.datetime64(time, "s"), equity, limit)

    @property
    def target_reached(self) -> np.datetime64 | None:
        """When the broker's `profit_target` was reached. None if it was not reached."""
        ending = self.ledger.ending
        return np.datetime64(ending[1], "s") if ending and not self.breach else None

    @property
    def sample(self) -> str:
        """One of "out-of-sample", "in-sample" and "mixed"."""
        if not self.in_sample.any():
            return "out-of-sample"
        return "in-sample" if self.in_sample.all() else "mixed"

    @property
    def costs(self) -> str:
        """The costs that were charged, in one line."""
        return self.broker.costs_on(self.bars, self.record.mean_spread, self.record.on_ticks)

    @property
    def notes(self) -> list[str]:
        """Sentences on what affects the figures, such as rejected orders or a lost deposit."""
        return [*self._symbol_notes(), *self._account_notes()]

    def plot(self) -> Any:
        """The equity and the drawdown as a Plotly figure. A notebook shows the figure."""
        curves = self.seconds, self.ledger.equity, self.ledger.worst_cents / 100
        return display.figure(*curves, self.broker.deposit, self.broker.currency)

    def _repr_html_(self) -> str:
        return display.card(repr(self), self.seconds, self.ledger.equity)

    def __repr__(self) -> str:
        stats = self.stats
        period = " to ".join(map(times.format_time, self.seconds[[0, -1]]))
        sample = self.sample
        if sample == "mixed":
            sample += f": {np.count_nonzero(self.in_sample):,} bars are in-sample"
        rows = {
            "net profit": f"{stats['net_profit']:+,.2f} {self.broker.currency} on "
            f"{self.broker.deposit:,.0f}",
            "trades": f"{stats['total_trades']:,}, {stats['profit_trades']:,} won",
            "profit factor": f"{stats['profit_factor']:.2f}",
            "Sharpe ratio": f"{stats['sharpe_ratio']:.2f}",
            "drawdown": f"{stats['equity_dd_maximal']:,.2f} "
            f"({stats['equity_dd_maximal_pct']:.2f}%)",
        }
        lines = [*rows.items(), *self._further_rows().items()]
        return "\n  ".join(
            [
                f"{self._title()}, {period}, {len(self.seconds):,} bars, {sample}",
                *(f"{name:<13}  {'n/a' if text == 'nan' else text}" for name, text in lines),
                *self.notes,
            ]
        )

    @property
    def _last_second(self) -> int:
        """When the last bar closes."""
        return int(self.seconds[-1]) + self.bars.timeframe

    def _title(self) -> str:
        return f"{self.broker.symbol.name} {times.timeframe_name(self.bars.timeframe)}"

    def _further_rows(self) -> dict[str, str]:
        return {"costs": self.costs}

    def _symbol_notes(self) -> list[str]:
        ledger, notes = self.ledger, []
        if not len(ledger.deals):
            notes.append(f"No trades. {self._why_no_trades()}")
        elif self.rejections:
            counts = (f"{count:,} ({reason})" for reason, count in self.rejections.items())
            notes.append(f"Rejected orders: {', '.join(counts)}.")
        if repeated := self._repeated_action():
            notes.append(f"The strategy repeats one action: {repeated}.")
        if self.record.on_ticks and self._is_raw_spread():
            notes.append(
                f"The ticks' spread is only {self.record.mean_spread:.1f} points, and no "
                "commission is charged. An account with such a small spread usually pays a "
                "commission. Give yours with commission= (--commission)."
            )
        if unclear := ledger.pending.get("unclear_bars", 0):
            notes.append(
                f"In {unclear:,} of the bars, the outcome of a pending order depended on the order "
                "of the prices inside the bar. The test took the worse case. Finer bars or ticks "
                "show the real order."
            )
        if both := ledger.ambiguous_bars - unclear:
            notes.append(
                f"In {both:,} of the bars the price reached both the stop loss and the take "
                "profit. The test took the stop loss."
            )
        return notes

    def _is_raw_spread(self) -> bool:
        broker = self.broker
        if broker.spread is not None or any(broker.commissions) or broker.commission_pct:
            return False
        return bool(self.record.mean_spread < broker.floor_points(self.bars.close[:1])[0] / 2)

    def _account_notes(self) -> list[str]:
        ledger, notes = self.ledger, []
        if ledger.ruined and len(ledger.deals):
            time = times.format_time(ledger.deals["time"][-1])
            notes.append(f"The account lost its whole deposit, and trading ended on {time}.")
        if ledger.ending:
            rule, time, equity, limit = ledger.ending
            event = "limit was broken" if self.breach else "was reached"
            notes.append(
                f"The {rule.replace('_', ' ')} {event} on {times.format_time(time)}. The equity "
                f"was {equity:,.2f}, and the limit was {limit:,.2f}. Trading ended there."
            )
        elif self.broker.has_rules:
            missed = ", and the profit target was not reached" * bool(self.broker.profit_target)
            notes.append(f"No loss limit was broken{missed}.")
        return notes

    def _series(self, values: Floats, name: str) -> "pd.Series[float]":
        import pandas as pd

        index = pd.DatetimeIndex(self.seconds.view("M8[s]"), name="time", copy=False)
        return pd.Series(values, index, name=name, copy=False)

    def _repeated_action(self) -> str | None:
        deals = self.ledger.deals
        sides = deals["side"][deals["reason"] != 0]  # of the trades
        if not len(sides) or (sides != sides[0]).any():
            return None
        side = "long" if sides[0] > 0 else "short"
        if len(sides) >= 10:
            return f"all {len(sides):,} trades are {side}"
        throughout = len(sides) == 1 and np.mean(self.ledger.steps != 0) >= 0.9
        return f"one {side} position is held throughout" if throughout else None

    def _why_no_trades(self) -> str:
        symbol, broker = self.broker.symbol, self.broker
        remedies = {
            "volume too small": f"the lot is below {symbol.name}'s smallest, {symbol.min_lot:g}",
            "volume too large": f"the lot is above {symbol.name}'s largest, {symbol.max_lot}",
            "no margin": f"a deposit of {broker.deposit:,.2f} {broker.currency} is too little "
            "margin for the lot",
            "invalid stops": "a stop is too close to the price: it must clear the spread and the "
            "stops level",
            "invalid price": "a pending order's price is on the wrong side of the market, or too "
            "near to it",
            "ruined": "the account had lost its deposit",
        }
        if self.rejections:
            causes = (
                f"{count:,} because {remedies[why]}" for why, count in self.rejections.items()
            )
            others = "that reached its price " * bool(self.ledger.pending)
            return f"Every order {others}was rejected: {'; '.join(causes)}."
        if placed := self.pending_orders["placed"]:
            return (
                f"The price reached none of the {placed:,} pending orders in time. Their stop= and "
                "limit= are prices, not distances."
            )
        if self.ledger.ending:
            return "A rule ended the trading before its first order."
        explain = getattr(self.model, "why_no_trades", None)
        return (explain and explain(self._fed_bars())) or "The target was 0 lots on every bar."

    def _fed_bars(self) -> Bars:
        """The traded bars after those of the model's warm-up."""
        if (history := self.record.history) is None:
            return self.bars
        warmup = getattr(self.model, "warmup", None)
        return history if warmup is None else history[-(len(self.bars) + warmup) :]


def check_rounding(result: Result) -> None:
    """Refuse a test whose profits or commissions were too small to be booked in cents."""
    broker, deals = result.broker, result.ledger.deals
    if not len(deals):
        return
    if any(broker.commissions) and not deals["commission"].any() and deals["reason"].any():
        raise units.commission_error(max(broker.commissions), "rounds to nothing at these lots")
    first = deals[:1_000]
    if ((first["profit"] == 0) & (first["price"] != first["entry"])).any():
        lot = float(deals["steps"].max()) * broker.symbol.lot_step
        broker.lot_size(result.bars).check(lot)
