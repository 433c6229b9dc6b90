"""The gains of a result without what it made by trading at the daily rollover.

There the spread widens and the bid dips, by an amount that differs from broker to broker. Bars of
bids show the dip but not the spread, so a profit that needs these hours cannot be trusted.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import HOUR
from neurotrade.market.validation import Floats
from neurotrade.trading.broker import Broker

# The price also jumps by the swap, so a trade that is placed just around those minutes counts too.
_NEAR = 2 * HOUR


class Nights(NamedTuple):
    """The bars first..stop-1 of each rollover near which a result traded."""

    first: NDArray[np.intp]
    stop: NDArray[np.intp]
    hours: str  # such as "23:00 to 02:00"

    def mask(self, count: int) -> NDArray[np.bool_]:
        edges = np.bincount(self.first, minlength=count + 1)
        return (edges - np.bincount(self.stop, minlength=count + 1)).cumsum()[:count] > 0


def traded_nights(bars: Bars, broker: Broker, deals: NDArray[Any]) -> Nights | None:
    """None if no deal was near a rollover. A daily bar's rollover cannot be cut out of it."""
    if not (broker.rolls_over and 0 < bars.timeframe <= 4 * HOUR and len(deals)):
        return None
    earliest, latest = bars.rollovers.around(bars.seconds)
    filled, inside = deals["time"], np.isfinite(deals["level"])  # a stop fills within its bar
    last_moments = np.sort(filled + inside * (bars.timeframe - 1))
    near = filled.searchsorted(latest + _NEAR, "right") > last_moments.searchsorted(
        earliest - _NEAR
    )
    first, stop = (rows[near] for rows in bars.rollovers.wide_bars(bars.seconds, bars.timeframe))
    if not (some := first < stop).any():
        return None
    first, stop = first[some], stop[some]
    last = int(np.argmax((stop - first)[::-1] == np.median(stop - first).round()))
    ends = bars.seconds[first[-1 - last]], bars.seconds[stop[-1 - last] - 1] + bars.timeframe
    return Nights(first, stop, " to ".join(times.format_time(end)[11:16] for end in ends))


def gains_without(
    nights: Nights, gains: Floats, after: Floats, bars: Bars, broker: Broker, worths: Floats
) -> Floats:
    """As if prices had stood still on these nights, at the usual costs for a position's change.

    after: (bars + 1,) the lot steps held at the start, and then at each close.
    worths: (bars,) the cents that a point makes on one lot step.
    """
    dropped = nights.mask(len(gains))
    edges = np.diff(dropped, prepend=False, append=False).nonzero()[0]
    first, stop = edges[::2], edges[1::2]
    before, held, last = after[first], after[stop], stop - 1
    opened = np.abs(held) - np.where(before * held > 0, np.minimum(abs(before), abs(held)), 0)
    prices = bars.close[last]
    fee = broker.commission_pct / 100 * prices * broker.symbol.points_per_price + broker.slippage
    commission = 100 * broker.symbol.lot_step * np.mean(broker.commissions)
    calm = np.where(dropped, 0, gains)
    calm[last] -= opened * broker.floor_points(prices) * worths[last]
    calm[last] -= np.abs(held - before) * (fee * worths[last] + commission)
    return calm
