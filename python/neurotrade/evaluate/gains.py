"""The out-of-sample part of a result, as the series that the verdict tests."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray

from neurotrade.evaluate import significance, without_rollover
from neurotrade.market import asks
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats
from neurotrade.trading.broker import Broker
from neurotrade.trading.ledger import REASONS
from neurotrade.trading.result import Result

_TAKE_PROFIT, _END = map(REASONS.index, ("tp", "end"))


@dataclass(frozen=True, eq=False)
class Gains:
    """Money is in cents, and each series has a value for each bar."""

    bars: Bars
    broker: Broker
    deals: NDArray[np.void]
    equity: Floats  # at the start, and then at each close
    steps: Floats  # the signed volume after the open
    worths: Floats  # of a point on one lot step
    profit: Floats
    timing: Floats
    risks: Floats  # the least size that a gain counts with
    tick_spread: float | None  # the mean in points, if it was traded on ticks

    @classmethod
    def of(cls, result: Result, first: int) -> Self:
        """From the result's bar `first` on."""
        bars, broker, ledger = result.bars[first:], result.broker, result.ledger
        deals = ledger.deals[ledger.deals["time"].searchsorted(bars.seconds[0]) :]
        trades, steps = deals[deals["reason"] != 0], ledger.steps[first:]
        equity = np.append(round(broker.deposit * 100), ledger.equity_cents)[first:]
        rows = bars.seconds.searchsorted(trades["time"], "right") - 1

        # A near take profit wins small and often, and a short record may hold none of its rare
        # large losses. So such a bar counts with what it put at risk.
        taken = rows[trades["reason"] == _TAKE_PROFIT]
        risks = np.zeros(len(bars))
        risks[taken] = equity[taken] - ledger.worst_cents[first + taken]

        worths = broker.step_cents(bars)
        timing = _timing(steps, bars, broker.symbol.points_per_price, worths, deals)
        series = equity, steps, worths, np.diff(equity), timing, risks
        spread = result.record.mean_spread if result.record.on_ticks else None
        return cls(bars, broker, deals, *series, spread)

    @property
    def trades(self) -> NDArray[np.void]:
        return self.deals[self.deals["reason"] != 0]

    @property
    def step_worths(self) -> Floats:
        """What a position of one lot step is worth at each open."""
        return self.worths * self.bars.open * self.broker.symbol.points_per_price

    def without_rollover(self) -> tuple[Self, str | None]:
        """The gains without the rollover, and the hours left out. Unchanged if none were traded."""
        bars, deals = self.bars, self.deals
        if not (nights := without_rollover.traded_nights(bars, self.broker, deals)):
            return self, None
        held = np.append(0, self._by_bar(deals, _changes(deals)).cumsum())
        held -= held[-1]  # everything is closed at the end, but something may be open at the start
        profit = without_rollover.gains_without(
            nights, self.profit, held, bars, self.broker, self.worths
        )
        kept = ~nights.mask(len(bars))
        calm = replace(self, profit=profit, timing=self.timing * kept, risks=self.risks * kept)
        return calm, nights.hours

    def at_least_floor(self) -> Self:
        """The gains if each entry pays at least the symbol's floor of the spread.

        Ticks and ask prices may come from an account that pays a commission instead of a spread.
        """
        broker, bars = self.broker, self.bars
        stated = broker.spread, broker.spread_floor, any(broker.commissions) or None
        if broker.commission_pct or stated != (None,) * 3:
            return self
        if self.tick_spread is not None:  # a bar's column has the smallest of its ticks
            spreads = np.full(len(bars), self.tick_spread)
            spreads = spreads if bars.spread is None else np.minimum(spreads, bars.spread)
        elif asks.are_complete(bars.extra):
            spreads = asks.spreads_of(bars.to_arrays())["open"] * broker.symbol.points_per_price
        else:
            return self
        entries = self.deals[self.deals["reason"] == 0]
        lacking = np.fmax(broker.floor_points(bars.open) - spreads.round(), 0)
        costs = self._by_bar(entries, entries["steps"]) * lacking * self.worths
        return replace(self, profit=self.profit - costs) if costs.any() else self

    def _by_bar(self, deals: NDArray[np.void], values: NDArray[np.int64]) -> Floats:
        rows = self.bars.seconds.searchsorted(deals["time"], "right") - 1
        return np.bincount(rows, values, len(self.bars)).astype(float, copy=False)


def _timing(
    steps: Floats,
    bars: Bars,
    points: float,
    worths: Floats,
    deals: NDArray[np.void],
) -> Floats:
    """Each bar's gain from timing.

    It uses the positions' worth and the returns, so that years with high prices do not dominate.
    """
    opens = np.append(bars.open, bars.close[-1]) * points
    returns = np.diff(opens) / opens[:-1]
    gains = significance.timing_gains(steps * worths * opens[:-1], returns)

    # A position that a stop closed inside a bar missed the rest of that bar's move. A position that
    # a pending order opened there got only that rest.
    rows, changes = bars.seconds.searchsorted(deals["time"], "right") - 1, _changes(deals)
    inside = _after_the_open(deals, rows, changes, steps)
    rows, added = rows[inside], changes[inside] * worths[rows[inside]]
    # It is not known for how much of the bar the position was open, so assume the worse case.
    drift = np.maximum(0, added * returns.mean() * opens[rows])
    rest = added * (opens[rows + 1] - deals["price"][inside]) - drift
    return gains + np.bincount(rows, rest, len(bars))


def _changes(deals: NDArray[np.void]) -> NDArray[np.int64]:
    """What each adds to the signed volume."""
    return deals["side"] * np.where(deals["reason"] == 0, deals["steps"], -deals["steps"])


def _after_the_open(
    deals: NDArray[np.void], rows: NDArray[np.intp], changes: NDArray[np.int64], steps: Floats
) -> NDArray[np.bool_]:
    """Whether each deal came after the trading at its bar's open. The final close never does."""
    before = changes.cumsum() - changes - changes.sum()  # everything is closed at the end
    settled = before == steps[rows]
    return (np.maximum.accumulate(np.where(settled, rows, -1)) == rows) & (deals["reason"] != _END)
