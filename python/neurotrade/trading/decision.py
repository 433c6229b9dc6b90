"""`Decision`: what a strategy wants to hold."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Any, ClassVar

from neurotrade._core.broker import whole_steps
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, warn
from neurotrade.trading import fills
from neurotrade.trading.account import Account
from neurotrade.trading.orders import Orders
from neurotrade.trading.pending import Expiry, PendingOrder, checked_pending, trigger
from neurotrade.trading.sizing import Distances, Stop


@dataclass(frozen=True, init=False)
class Decision:
    """What a strategy wants to hold from the next open. Orders are sent when it changes.

    lots: The volume to hold. It is negative for short, and 0 for no position.
    stop_loss: The stop loss of a new position, as a distance in points or as a text such as "2atr".
    take_profit: The take profit of a new position, in the same forms.
    trailing_stop: The trailing stop of a new position, in the same forms.
    renew: Send orders even if the lots have not changed. A stopped position then opens again. Open
        positions get these stops too, but a stop loss never moves further away.
    digits: The number of decimals that the points of the stops refer to. A model's stream sets it
        for `orders`.
    repeated: Whether the previous decision had the same lots. A model's stream sets it for
        `orders`.
    symbol: The symbol that the model was trained on. A model's stream sets it for `orders`.
    risk: The share of the equity that a new position loses at its stop. Only the sign of `lots`
        then counts, and an open position keeps its volume.
    stop: Enter with a stop order at this price, and not with a market order.
    limit: Enter with a limit order at this price. Together with `stop`, this makes a stop-limit
        order.
    expires: When the stop or limit order expires. Give a duration such as "4h", or a time.
    pending: More pending orders that should exist. An order that the previous decision also listed
        is not placed again. An order that is no longer listed is cancelled.
    since: When this target began, in seconds since 1970. A model's stream and `after` set it.
    """

    lots: float
    stop_loss: Stop = None
    take_profit: Stop = None
    trailing_stop: Stop = None
    renew: bool = False
    digits: int | None = field(default=None, repr=False, compare=False)
    repeated: bool = field(default=False, repr=False, compare=False)
    symbol: str | None = field(default=None, repr=False, compare=False)
    _: KW_ONLY
    risk: float | None = None
    stop: float | None = None
    limit: float | None = None
    expires: Expiry = None
    pending: Sequence[PendingOrder] = ()
    since: int | None = field(default=None, repr=False, compare=False)

    is_plain: ClassVar[bool] = True  # it has only lots and points, which the core takes as they are

    # A stream makes one on every bar, and the constructor of a frozen dataclass is slow.
    def __init__(
        self,
        lots: float,
        stop_loss: Stop = None,
        take_profit: Stop = None,
        trailing_stop: Stop = None,
        renew: bool = False,
        digits: int | None = None,
        repeated: bool = False,
        symbol: str | None = None,
        *,
        risk: float | None = None,
        stop: float | None = None,
        limit: float | None = None,
        expires: Expiry = None,
        pending: Sequence[PendingOrder] = (),
        since: int | None = None,
    ) -> None:
        own = vars(self)
        own.update(lots=lots, stop_loss=stop_loss, take_profit=take_profit, renew=renew)
        own.update(trailing_stop=trailing_stop, digits=digits, repeated=repeated, symbol=symbol)
        own["since"] = since
        in_atrs = str in (type(stop_loss), type(take_profit), type(trailing_stop))
        if in_atrs or pending or not (risk is stop is limit is expires is None):
            own.update(risk=risk, stop=stop, limit=limit, expires=expires, is_plain=False)
            own["pending"] = checked_pending(pending or ())

    def __repr__(self) -> str:
        usual = ("lots", "stop_loss", "take_profit", "trailing_stop", "renew")
        rare = (n for n in ("risk", "stop", "limit", "expires", "pending") if getattr(self, n))
        return f"Decision({', '.join(f'{n}={getattr(self, n)!r}' for n in (*usual, *rare))})"

    def after(self, previous: "Decision | None", time: Time, lot_step: float = 1e-8) -> "Decision":
        """A copy that knows whether its target is new. Use it for a stream of your own.

        `orders` needs this knowledge. A model's stream adds it by itself.

        previous: The result of this method for the previous decision, or None at the start.
        time: The open time of the bar on which this decision is traded.
        lot_step: Two volumes are the same target if they round down to the same number of these
            steps.
        """
        repeated = self._repeats(_checked(previous), lot_step)
        since = previous.since if previous and repeated and not self.renew else None
        since = times.to_seconds(time) if since is None else since
        return replace(self, repeated=repeated, since=since)

    def orders(
        self,
        account: Account,
        symbol_info: object,
        *,
        bars: Bars | None = None,
        previous: "Decision | None" = None,
        deviation: int = 10,
        comment: str = "neurotrade",
    ) -> list[dict[str, Any]]:
        """The requests for `MetaTrader5.order_send` that bring `account` to this target.

        Send the requests in the order of the list. This method sends nothing. It plans the orders
        with the same code as a back-test.

        symbol_info: The result of `MetaTrader5.symbol_info`. It has the current prices, so read it
            just before the call.
        bars: The last closed bars. Stops in ATRs need them. A trailing stop needs the bars back to
            the entry.
        previous: The previous decision. Without it, pending orders are cancelled and placed again.
        deviation: The largest slippage to accept, in points.
        """
        _checked(previous)
        orders = Orders(account, symbol_info, deviation, comment)
        distances = orders.distances(self, bars)
        row = len(bars) - 1 if bars else -1
        scales = orders.lot_step, orders.points_per_price
        aim = self.aim(previous, distances, row, orders.now, *scales)
        if aim is None:
            raise InputError(f"The stops of {self!r} need more closed bars than {bars!r}.")
        side, steps, stops, renew, wishes = aim
        repeated = self.repeated if previous is None else self._repeats(previous, orders.lot_step)
        known, stays_closed = replace(self, repeated=repeated), repeated
        if side and account.deals is not None:
            stays_closed = known._was_stopped(account.deals, side, previous is not None)
            renew &= not stays_closed
        elif side and repeated and not (renew or wishes or side * account.lots > 0):
            warn(
                "The position is missing. Only the deals can show whether a stop closed it or the "
                "entry failed, so it stays closed. Give deals= to nt.Account.from_mt5, or use "
                "nt.Trader."
            )
        aim = side, steps, stops, renew, wishes
        return orders.requests(aim, stays_closed, known, distances, bars)

    def aim(
        self,
        previous: Any,
        distances: Distances,
        row: int,
        now: int,
        lot_step: float,
        points_per_price: int,
    ) -> tuple[Any, ...] | None:
        """Internal: as the core takes it, decided on `row`. None while an ATR is not known."""
        if self.stop is None and self.limit is None:
            trigger(None, None, self.expires, now, points_per_price)  # which refuses an expiry
        entry, wishes = self._entry, []
        earlier = [previous._entry, *previous.pending] if isinstance(previous, Decision) else []
        for order in filter(None, (entry, *self.pending)):
            if (stops := distances.at(row, _stops(order), order.risk)) is None:
                return None
            if repeated := order in earlier:
                earlier.remove(order)
            prices = trigger(order.stop, order.limit, order.expires, now, points_per_price)
            side, steps = 1 if order.lots > 0 else -1, whole_steps(order.lots, lot_step)
            wishes.append((side, steps, stops, prices, repeated, order is entry))
        side, steps = self._holding(lot_step)
        stops = distances.at(row, _stops(self), self.risk) if side else (0, 0, 0, 0)
        return stops and (side, steps, stops, bool(self.renew), wishes)

    def _repeats(self, previous: "Decision | None", lot_step: float) -> bool:
        if previous is None or previous._entry:
            return False
        return previous._holding(lot_step) == self._holding(lot_step)

    def _was_stopped(self, deals: Sequence[fills.LiveFill], side: int, has_previous: bool) -> bool:
        """If no stop has closed the position, the missing volume must still be opened."""
        if self.since is not None:
            return fills.was_stopped(deals, side, self.since, bool(self.trailing_stop))
        last, enters = [(None, True), *fills.on_side(deals, side)][-1]
        if enters or self.renew:
            return False
        if last and not (last.ordered or self.repeated or has_previous):
            raise InputError(
                "A stop closed the last position, and this decision does not say whether its "
                "target is new. Use decision.after(previous, time), or use nt.Trader."
            )
        return self.repeated

    def _holding(self, lot_step: float) -> tuple[int, int]:
        lots = checks.number("A decision's lots", self.lots)
        side = (lots > 0) - (lots < 0)
        return side, whole_steps(lots if self.risk is None else side, lot_step)

    @property
    def _entry(self) -> PendingOrder | None:
        if not self.lots or (self.stop is None and self.limit is None):
            return None
        prices = {"stop": self.stop, "limit": self.limit}
        return PendingOrder(
            self.lots, *_stops(self), **prices, expires=self.expires, risk=self.risk
        )


def _checked(previous: object) -> Decision | None:
    if not isinstance(previous, Decision | None):
        raise InputError(f"previous must be an nt.Decision or None, not {previous!r:.60}.")
    return previous


def _stops(order: Decision | PendingOrder) -> tuple[Stop, Stop, Stop]:
    return order.stop_loss, order.take_profit, order.trailing_stop
