"""`Replay`: the equity between a report's deals.

A position whose bars are there is valued on them, by the broker's own quotes. Any other is valued
at each later deal in its symbol, which is all that the report shows of the price.
"""

from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from neurotrade._core import reports as core
from neurotrade.market import times
from neurotrade.market.validation import Floats, Seconds
from neurotrade.runtime.errors import InputError
from neurotrade.trading.reports import fill_prices
from neurotrade.trading.reports.history import History
from neurotrade.trading.reports.positions import MONEY, signed_lots
from neurotrade.trading.reports.prices import Prices, prices_for

_UNPLACED = {
    "bar": -1,
    "offset": 0,
    "inside": False,
    "spread": np.nan,
    "lacking": 0.0,
    "beyond": 0.0,
}


class ReplayedPart(NamedTuple):
    """One symbol's positions that the bars cover, or its other positions.

    The arrays have a value for each bar, or else for each fill in the symbol.

    gains: The change of the equity, in cents.
    dips: How far the equity had been under its value at the bar's close, in cents; 0 or negative.
    """

    symbol: str
    on_bars: bool
    fills: pd.DataFrame
    seconds: Seconds
    gains: Floats
    dips: Floats


class Replay:
    """prices: By symbol, for those of which the bars cover a position.
    fills: The history's, with the columns of `fill_prices.placed`, where `bar` is -1 without bars,
        and with `extra`: the money that the broker's costs would have taken on top.
    """

    def __init__(self, history: History, markets: Any = None, broker: Any = None) -> None:
        self.history, self.prices = history, dict[str, Prices]()
        fills = history.fills.assign(**_UNPLACED, extra=0.0)
        parts = []
        for symbol, prices in prices_for(history, markets, broker).items():
            own = history.fills[history.fills["symbol"] == symbol]
            if len(placed := fill_prices.placed(own, prices)):
                extra = 0.0 if history.is_live else _extra_costs(placed, prices)
                parts.append(placed.assign(extra=extra))
                self.prices[symbol] = prices
        if markets and not parts:
            raise InputError(
                "The prices cover no whole trade of the report. Give a longer history."
            )
        placed = pd.concat([*parts, fills])
        self.fills = placed[~placed.index.duplicated()].sort_index()

    @cached_property
    def parts(self) -> list[ReplayedPart]:
        groups = self.fills.groupby(["symbol", self.fills["bar"] >= 0])
        return [self.part_of(str(symbol), fills) for (symbol, _), fills in groups]

    def part_of(self, symbol: str, fills: pd.DataFrame) -> ReplayedPart:
        """`fills` are whole positions. The bars cover all of them or none of them."""
        if fills["bar"].iloc[0] >= 0:
            return ReplayedPart(symbol, True, fills, *_on_bars(fills, self.prices[symbol]))
        return ReplayedPart(symbol, False, fills, *_on_deals(fills, self.paths[symbol]))

    @cached_property
    def ends(self) -> dict[str, Seconds]:
        """For each bar, the last time within it at which any bar opens. Its gain counts there, so
        that a long bar's close does not show before the short bars of another symbol.
        """
        markets = {symbol: prices.bars for symbol, prices in self.prices.items()}
        clock = times.merged(bars.seconds for bars in markets.values())
        ends = {}
        for symbol, bars in markets.items():
            closes = times.closing_times(bars.seconds, max(bars.timeframe, 1))
            ends[symbol] = clock[clock.searchsorted(closes) - 1]
        return ends

    @cached_property
    def paths(self) -> dict[str, pd.DataFrame]:
        """For each symbol, the time and the price of each of its fills."""
        prices = self.fills["price"].where(self.fills["price"] > 0).groupby(self.fills["symbol"])
        known = self.fills[["time"]].assign(price=prices.ffill().fillna(prices.bfill()).fillna(1))
        return {str(symbol): path for symbol, path in known.groupby(self.fills["symbol"])}


def held_along(fills: pd.DataFrame, path: pd.DataFrame) -> Floats:
    """What the positions of `fills` gain if the price rises by 1, after each fill of `path`."""
    return _along(path, fills, _bought(fills)).cumsum()


def _bought(fills: pd.DataFrame) -> Floats:
    """An exit whose entry is not in the report counts as 0."""
    return signed_lots(fills) * fills["worth"].to_numpy() * (fills["position"].to_numpy() >= 0)


def _along(path: pd.DataFrame, fills: pd.DataFrame, values: Floats) -> Floats:
    """The values of `fills` in their rows of `path`, and 0 in the other rows."""
    along = np.zeros(len(path))
    along[path.index.searchsorted(fills.index)] = np.nan_to_num(values)
    return along


def _cents(fills: pd.DataFrame) -> Floats:
    return np.nansum([np.rint(100 * fills[name].to_numpy()) for name in MONEY], axis=0)


def _on_deals(fills: pd.DataFrame, path: pd.DataFrame) -> tuple[Seconds, Floats, Floats]:
    entries = np.where(fills["opens"], fills["price"], fills["entry"])
    paid = _along(path, fills, _bought(fills) * entries).cumsum()
    floating = np.rint(100 * (held_along(fills, path) * path["price"].to_numpy() - paid))
    gains = _along(path, fills, _cents(fills)) + np.diff(floating, prepend=0)
    return path["time"].to_numpy(np.int64), gains, np.zeros(len(path))


def _on_bars(fills: pd.DataFrame, prices: Prices) -> tuple[Seconds, Floats, Floats]:
    (at_low, at_high, at_close), _ = _replayed(fills, prices)
    gains = np.bincount(fills["bar"], _cents(fills), len(at_close)) + np.diff(at_close, prepend=0)
    return prices.bars.seconds, gains, np.minimum(np.minimum(at_low, at_high) - at_close, 0)


def _replayed(fills: pd.DataFrame, prices: Prices) -> tuple[Floats, Floats]:
    """The floating cents as (low, high, close; bars), and the broker's swap for each fill."""
    symbol = prices.broker.symbol
    deals = np.zeros(len(fills), core.REPLAYED_DEAL)
    for name in ("bar", "position", "side"):
        deals[name] = fills[name]
    deals["steps"] = np.rint(signed_lots(fills) * deals["side"] / symbol.lot_step)
    stopped = fills["reason"].isin(("sl", "stop out")).to_numpy()
    deals["exposed"] = fills["inside"].to_numpy() & ~stopped
    for name in ("price", "entry"):
        deals[name] = np.round(fills[name].to_numpy() * symbol.points_per_price, 7)
    for name in ("swap", "profit"):
        deals[name] = np.rint(100 * fills[name].to_numpy())
    deals["worth"] = 100 * fills["worth"].to_numpy() * symbol.lot_step * symbol.point
    order = deals["position"].argsort(kind="stable")
    floating, swaps = core.replay(prices.quotes, deals[order])
    return floating, swaps[order.argsort()]


def _extra_costs(fills: pd.DataFrame, prices: Prices) -> "pd.Series[float]":
    """Each kind of cost is raised to the broker's, and none is lowered. A report that has any swap
    keeps its own, unless the broker states one.
    """
    broker, lots = prices.stated, fills["volume"]
    commissions = lots * np.where(fills["opens"], *broker.commissions)
    commissions += lots * fills["worth"] * fills["price"] * broker.commission_pct / 100
    extra = lots * fills["worth"] * fills["lacking"]
    wanted: list[tuple[Any, float]] = [(commissions, -fills["commission"].sum())]
    if broker.swap is not None or not fills["swap"].any():
        wanted.append((-_replayed(fills, prices)[1] / 100, -fills["swap"].sum()))
    for costs, paid in wanted:
        if (unpaid := costs.sum() - paid) > 0.005 * np.count_nonzero(costs) and costs.any():
            extra += np.abs(costs) * unpaid / np.abs(costs).sum()
    return extra
