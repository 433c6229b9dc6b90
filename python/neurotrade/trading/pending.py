"""`PendingOrder`: an order that waits for its price."""

import math
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from datetime import date
from typing import Any

import numpy as np

from neurotrade._core.broker import MOST_POINTS
from neurotrade.market import times
from neurotrade.market.times import Duration, Time
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.trading.sizing import Stop

Expiry = Duration | Time | None


@dataclass(frozen=True)
class PendingOrder:
    """An order that waits for its price. Put it into the `pending` list of a `Decision`.

    lots: The volume. It is negative for a sell order.
    stop_loss: The distance of the stop loss from the order's price, in points or as a text such as
        "2atr".
    take_profit: The distance of the take profit, in the same forms.
    trailing_stop: The distance of the trailing stop, in the same forms.
    stop: Buy when the ask rises to this price, or sell when the bid falls to it.
    limit: Buy when the ask falls to this price, or sell when the bid rises to it. Together with
        `stop`, the limit order is placed when the stop price is reached.
    expires: When the order expires. Give a duration such as "4h", or a time. By default it never
        expires.
    risk: The share of the equity to lose at the stop loss. Only the sign of `lots` then counts.
    """

    lots: float
    stop_loss: Stop = None
    take_profit: Stop = None
    trailing_stop: Stop = None
    _: KW_ONLY
    stop: float | None = None
    limit: float | None = None
    expires: Expiry = None
    risk: float | None = None

    def __post_init__(self) -> None:
        if self.stop is None and self.limit is None:
            raise InputError("A pending order needs a price: stop=, limit= or both.")
        if not checks.number("lots", self.lots):
            raise InputError("A pending order needs lots: above 0 to buy, or below 0 to sell.")


def checked_pending(given: Any) -> tuple[PendingOrder, ...]:
    orders = tuple(given) if isinstance(given, Sequence) else (given,)
    if not all(isinstance(order, PendingOrder) for order in orders):
        raise InputError(f"pending must be a list of nt.PendingOrder, not {given!r:.80}.")
    return orders


def trigger(
    stop: Any, limit: Any, expires: Any, now: int, points_per_price: int
) -> tuple[float, float, float]:
    """For the core: both prices in points with 0 for none, and the time of expiry."""
    if expires is not None and stop is None and limit is None:
        raise InputError("Only a pending order expires. Give it a price with stop= or limit=.")
    return (
        price_points("stop", stop, points_per_price) or 0,
        price_points("limit", limit, points_per_price) or 0,
        math.inf if expires is None else expiry(expires, now),
    )


def price_points(name: str, price: Any, points_per_price: int) -> int | None:
    if price is None:
        return None
    return max(1, round(min(checks.positive(name, price) * points_per_price, MOST_POINTS)))


def expiry(given: Any, now: int) -> int:
    """In seconds since 1970. A date without a time lasts to its end."""
    if isinstance(given, str) and times.DATE_IN_TEXT.match(given):
        first, after = times.span(given)
        return after if after - first >= times.DAY else first
    if isinstance(given, np.datetime64 | date):
        return expiry(str(given), now)
    return now + times.parse_duration(given)
