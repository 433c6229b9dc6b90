"""`Track`: an account's track record, in one form for a test, a portfolio and an audit."""

import math
import warnings
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurotrade.evaluate.baselines import first_unseen
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.symbols import Symbol, asset_of
from neurotrade.market.validation import Floats, Seconds
from neurotrade.runtime.errors import InputError, NeurotradeWarning
from neurotrade.trading.display import falls
from neurotrade.trading.reports.history import History, trade_table
from neurotrade.trading.reports.positions import MONEY
from neurotrade.trading.reports.replay import Replay
from neurotrade.trading.result import Result

_COSTS = ["spread", "commission", "entry_commission", "swap"]


class Chart(NamedTuple):
    bars: Bars
    digits: int | None
    spreads: Floats  # at each open, as a difference of prices


@dataclass(frozen=True, eq=False)
class Track:
    """Money is in the account's currency, and the arrays have a value for each of `seconds`.

    paid_in: The deposit with all later deposits and withdrawals, which `equity` leaves out.
    first_unseen: The first out-of-sample row. It is past the end if there is none.
    trades: The columns of `result.trades`, and:
        worth: what the trade gains if the price rises by 1.
        spread, entry_commission: the costs that are not among those columns; negative.
        entry_bar, exit_bar: rows of its symbol's chart, or -1.
        inside: whether the exit came after its bar's open.
    gains: For each symbol, times and what it gained at them.
    drawdowns: For each symbol, the largest of its own equity.
    charges: The sum of the bookings that belong to no trade.
    """

    currency: str
    deposit: float
    period: tuple[int, int]
    seconds: Seconds
    equity: Floats
    worst: Floats
    balance: Floats
    paid_in: Floats
    first_unseen: int
    trades: pd.DataFrame
    charts: Mapping[str, Chart]
    gains: Mapping[str, tuple[Seconds, Floats]]
    drawdowns: Mapping[str, float]
    charges: float = 0.0

    @classmethod
    def of_result(cls, result: Result) -> Self:
        ledger, deposit, seconds = result.ledger, result.broker.deposit, result.seconds
        parts = result.by_symbol
        charts = {name: _chart(part) for name, part in parts.items()}
        trades = [_trades(part, charts[name]).assign(symbol=name) for name, part in parts.items()]
        rows = seconds.searchsorted(ledger.deals["time"], "right") - 1
        booked = np.bincount(rows, ledger.deal_cents, len(seconds))
        ends = (int(part.seconds[-1]) + part.bars.timeframe - 1 for part in parts.values())
        return cls(
            result.broker.currency,
            deposit,
            (int(seconds[0]), max(int(seconds[-1]), *ends)),
            seconds,
            ledger.equity,
            ledger.worst_cents / 100,
            deposit + booked.cumsum() / 100,
            np.full(len(seconds), deposit),
            first_unseen(result),
            pd.concat(trades).sort_values("exit_time", kind="stable", ignore_index=True),
            charts,
            {n: (p.seconds, np.diff(p.ledger.equity, prepend=deposit)) for n, p in parts.items()},
            {name: part.stats["equity_dd_maximal"] for name, part in parts.items()},
        )

    @classmethod
    def of_replay(cls, replay: Replay) -> Self:
        history, fills = replay.history, replay.fills
        steps = defaultdict(list)
        for part in replay.parts:
            moments = replay.ends[part.symbol] if part.on_bars else part.seconds
            steps[part.symbol].append((moments, part.gains, part.dips))
        by_symbol = {name: sums_by_time(parts) for name, parts in steps.items()}
        charged = charged_cents(history)
        seconds, gains, dips = sums_by_time([*by_symbol.values(), (*charged, 0 * charged[1])])
        cents = round(100 * history.deposit) + gains.cumsum()

        def running(moments: "pd.Series[int]", money: "pd.Series[float]") -> Floats:
            rows = np.maximum(seconds.searchsorted(moments, "right") - 1, 0)
            return history.deposit + np.bincount(rows, money, len(seconds)).cumsum().round(2)

        closed = fills.assign(result=fills[MONEY].sum(axis=1))
        booked = pd.concat([closed[["time", "result"]], history.charges])
        first = 0 if history.is_live else len(seconds)
        if history.unseen_from is not None:
            first = int(seconds.searchsorted(history.unseen_from.astype(np.int64)))
        charts = {
            name: Chart(prices.bars, prices.broker.symbol.digits, prices.spreads)
            for name, prices in replay.prices.items()
        }
        return cls(
            history.currency,
            history.deposit,
            history.period,
            seconds,
            cents / 100,
            (cents + dips) / 100,
            running(booked["time"], booked["result"]),
            running(history.transfers["time"], history.transfers["result"]),
            first,
            _replayed_trades(fills),
            charts,
            {name: (moments, own / 100) for name, (moments, own, _) in by_symbol.items()},
            {name: _drawdown(*own) for name, (_, *own) in by_symbol.items()},
            float(history.charges["result"].sum()),
        )

    @cached_property
    def compounds(self) -> bool:
        """Whether the positions grew with the account, so that gains count as shares of it."""
        trades = self.trades[self.trades["entry_time"].notna() & (self.trades["volume"] > 0)]
        funds = self._funds_before(times.seconds_of(trades["entry_time"]))
        if len(trades) < 10 or funds.min() <= 0 or funds.max() < 1.25 * funds.min():
            return False
        sizes = np.log(trades["volume"])
        sizes -= sizes.groupby(trades["symbol"]).transform("mean")
        return bool(np.polyfit(np.log(funds), sizes, 1)[0] > 0.5)

    def capital_at(self, seconds: Seconds) -> Floats:
        """The capital at these times. Gains are measured as shares of it."""
        if self.compounds:
            funds = self._funds_before(seconds)
            return np.maximum(funds, self.deposit / 100)
        return np.full(len(seconds), max(self.deposit, float(np.median(self.paid_in))))

    @property
    def opened(self) -> Seconds:
        """The time of each trade's entry, or of its exit if the entry is not known."""
        return times.seconds_of(self.trades["entry_time"].fillna(self.trades["exit_time"]))

    @cached_property
    def trades_by_symbol(self) -> dict[str, NDArray[np.intp]]:
        """The rows of each symbol's trades."""
        groups = self.trades.groupby("symbol").indices
        return {str(symbol): np.asarray(rows) for symbol, rows in groups.items()}

    @cached_property
    def trade_costs(self) -> Floats:
        return np.nansum([self.trades[name].to_numpy(float) for name in _COSTS], axis=0)

    @cached_property
    def costs(self) -> dict[str, float]:
        """What each kind of cost added to the profit. A cost is negative."""
        sums = self.trades[_COSTS].sum()
        commission = sums["commission"] + sums["entry_commission"]
        costs = {"spread": sums["spread"], "commission": commission, "swap": sums["swap"]}
        costs |= {"other": self.charges} if self.charges else {}
        return {name: round(float(money), 2) + 0.0 for name, money in costs.items()}

    def _funds_before(self, seconds: Seconds) -> Floats:
        funds = np.append(self.deposit, self.balance + self.paid_in - self.deposit)
        return funds[self.seconds.searchsorted(seconds)]


def sums_by_time(tables: Sequence[Sequence[NDArray[Any]]]) -> list[NDArray[Any]]:
    """Each table has times and then columns of values. The result has each time once, in order,
    and the sums of the values at that time. NaN counts as 0.
    """
    moments, *columns = (np.concatenate(column) for column in zip(*tables, strict=True))
    for column in columns:
        column[np.isnan(column)] = 0
    if (moments[1:] > moments[:-1]).all():  # as for the bars of one symbol
        return [moments, *columns]
    seconds = times.merged([moments])
    rows = seconds.searchsorted(moments)
    return [seconds, *(np.bincount(rows, column) for column in columns)]


def charged_cents(history: History) -> tuple[Seconds, Floats]:
    """The times and the money of the bookings that belong to no trade."""
    charges = history.charges
    return charges["time"].to_numpy(np.int64), np.rint(100 * charges["result"].to_numpy(float))


def _drawdown(gains: Floats, dips: Floats) -> float:
    cents = gains.cumsum()
    return abs(float(falls(cents, cents + dips, 0).min())) / 100


def _chart(result: Result) -> Chart:
    """Finer prices may have given the test other spreads, so the bars' are scaled to its mean."""
    with warnings.catch_warnings(action="ignore", category=NeurotradeWarning):
        points = result.broker.quotes(result.bars).open_spreads()
    symbol, scale = result.broker.symbol, result.record.mean_spread / (points.mean() or math.inf)
    return Chart(result.bars, symbol.digits, points * scale * symbol.point)


def _trades(result: Result, chart: Chart) -> pd.DataFrame:
    trades, bars, broker = result.trades, result.bars, result.broker
    symbol, deals = broker.symbol, result.ledger.deals
    opened, closed = (times.seconds_of(trades[name]) for name in ("entry_time", "exit_time"))
    entered, left = (
        bars.seconds.searchsorted(moments, "right") - 1 for moments in (opened, closed)
    )
    lots, entries, exits = (trades[n].to_numpy() for n in ("volume", "entry_price", "exit_price"))
    longs = (trades["side"] == "long").to_numpy(bool)
    worths = lots * broker.step_cents(bars)[left] / (100 * symbol.lot_step * symbol.point)
    bought, slippage = np.where(longs, entered, left), broker.slippage * symbol.point
    spreads = chart.spreads[bought] + 2 * slippage
    if result.record.on_ticks:  # a buy at the open shows its spread; the others get the median
        paid = np.where(longs, entries, exits) - bars.open[bought]
        known = (np.where(longs, opened, closed) - bars.seconds[bought] < 5) & (paid >= 0)
        if known.any():
            spreads = np.where(known, paid, np.median(paid[known])) + slippage
    from_open = np.abs(exits - bars.open[left] - ~longs * chart.spreads[left])
    later = (from_open > symbol.point / 2) | (closed > bars.seconds[left])
    fee = deals["commission"][deals["reason"] == 0].sum() / 100 / (lots.sum() or 1)
    more = {
        "worth": worths,
        "spread": -worths * spreads,
        "entry_commission": fee * lots,
        "entry_bar": entered,
        "exit_bar": left,
        "inside": later & (trades["reason"] != "close").to_numpy(bool),
    }
    return pd.concat([trades, pd.DataFrame(more, trades.index)], axis=1)


def _replayed_trades(fills: pd.DataFrame) -> pd.DataFrame:
    exits = fills[~fills["opens"]]
    entries = fills.iloc[np.where(exits["position"] < 0, exits.index, exits["position"])]
    worths = exits["volume"] * exits["worth"]
    paid = pd.Series(np.where(exits["side"] > 0, entries["spread"], exits["spread"]), exits.index)
    floors = exits.groupby("symbol")["price"].transform(lambda prices: _floor(prices, fills))
    fees = (fills["commission"] * fills["opens"]).groupby(fills["symbol"]).sum()
    per_lot = fees / exits.groupby("symbol")["volume"].sum()
    return (
        trade_table(fills)
        .assign(
            worth=worths,
            spread=-worths * paid.fillna(floors),
            entry_commission=exits["volume"] * exits["symbol"].map(per_lot).astype(float).fillna(0),
            entry_bar=entries["bar"].to_numpy(),
            exit_bar=exits["bar"],
            inside=exits["inside"],
        )
        .reset_index(drop=True)
    )


def _floor(prices: "pd.Series[float]", fills: pd.DataFrame) -> "pd.Series[float]":
    """The least spread of the symbol of these exits, as the guess where there are no bars."""
    name = fills["symbol"][prices.index[0]]
    try:
        symbol = Symbol.named(name) if asset_of(name) else Symbol("other")
    except InputError:
        symbol = Symbol("other")
    return (prices * symbol.spread_floor_pct / 100).clip(lower=symbol.spread_floor)
