"""The core's plan of orders as requests for the MetaTrader5 package."""

import math
from functools import partial
from typing import Any

import numpy as np

from neurotrade._core import broker as core
from neurotrade.market.bars import Bars
from neurotrade.market.names import same_market
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, warn
from neurotrade.trading import targets
from neurotrade.trading.account import Account, Position
from neurotrade.trading.ledger import OUTCOMES
from neurotrade.trading.metatrader import field
from neurotrade.trading.sizing import Distances

# Values of the package's TRADE_ACTION_, ORDER_ and SYMBOL_ constants.
DEAL, PLACE, CHANGE_STOPS, REMOVE = 1, 5, 6, 8
_BUY_LIMIT, _BUY_STOP, _BUY_STOP_LIMIT = 2, 4, 6  # the next number sells
_UNTIL_CANCELLED, _UNTIL_A_TIME = 0, 2
_FILL_OR_KILL, _IMMEDIATE_OR_CANCEL, _RETURN = range(3)
_FILLING_FLAGS = {1: _FILL_OR_KILL, 2: _IMMEDIATE_OR_CANCEL}
_AT_A_QUOTED_PRICE = (0, 1)  # request and instant execution, which always take fill or kill
_DISABLED, FULL_ACCESS = 0, 4
_MAY_OPEN = {1: (1, FULL_ACCESS), -1: (2, FULL_ACCESS)}  # by side: long only, short only

_LONGEST_COMMENT = 29
_MOST_DEALS = 100  # for one target
_MOST_DIGITS_APART = 2
_ANY_VOLUME = 10**15  # a large one is split

Request = dict[str, Any]


def opens(request: Request) -> bool:
    """Whether it is an entry, at the market or pending."""
    return request["action"] in (DEAL, PLACE) and "position" not in request


class Orders:
    """Volumes count in lot steps, and prices in the broker's points."""

    def __init__(self, account: Account, info: object, deviation: int, comment: str) -> None:
        if not isinstance(account, Account):
            raise InputError(f"account must come from nt.Account.from_mt5, not {account!r:.60}.")
        self._account, self._rule = account, partial(field, info)
        self._name, self._digits = self._rule("name"), self._rule("digits")
        if account.symbol not in (None, self._name):
            raise InputError(f"The account's positions are of {account.symbol}, not {self._name}.")
        if not (isinstance(comment, str) and len(comment) <= _LONGEST_COMMENT):
            raise InputError(f"comment must be text of at most {_LONGEST_COMMENT} characters.")
        self._deviation, self._comment = checks.whole_number("deviation", deviation), comment
        self.points_per_price, self.now = 10**self._digits, int(self._rule("time", 0))
        self.lot_step = checks.positive("volume_step", self._rule("volume_step"))
        self._smallest = self._steps(self._rule("volume_min"))
        self._largest = self._steps(self._rule("volume_max"))
        self._least = max(1, self._rule("trade_stops_level", 0))
        self._tick = max(1, self._points(self._rule("trade_tick_size", 0)))
        bid, ask = (self._points(checks.number(name, self._rule(name))) for name in ("bid", "ask"))
        if not 0 < bid <= ask:
            raise InputError(f"{self._name} has no prices. Call MetaTrader5.symbol_select first.")
        self._fill = {1: ask, -1: bid}  # by the side of the deal
        self._positions = {position.ticket: position for position in account.positions}
        self._waiting_orders = {order.ticket: order for order in account.orders or ()}
        self._held = {1: 0, -1: 0}  # by side, with the pending orders, after the requests so far

    def distances(self, decision: Any, bars: Bars | None) -> Distances:
        """Converts stops from the points of the decision's symbol to the broker's points."""
        if not isinstance(bars, Bars | None):
            raise InputError(
                f"bars must be nt.Bars, such as nt.Bars.from_rates(rates[:-1]), not {bars!r:.60}."
            )
        apart, digits = 0, decision.digits
        elsewhere = decision.symbol and not same_market(decision.symbol, self._name)
        if decision.renew and elsewhere and digits != self._digits:
            raise InputError(
                f"The agent was trained on {decision.symbol}, not {self._name}. Its inputs depend "
                "on the size of the prices. Train it on this symbol."
            )
        stops = (getattr(decision, name) for name in targets.STOPS)
        if digits is not None and any(stop and not isinstance(stop, str) for stop in stops):
            apart = targets.digits_apart(decision.symbol, digits, self._name, self._digits)
        if abs(apart) > _MOST_DIGITS_APART:
            raise InputError(
                f"The model's stops are in prices with {digits} decimals, but "
                f"{self._name} has {self._digits}. Train it on this broker's bars."
            )
        return Distances(bars, self.points_per_price, 10.0**apart)

    def requests(
        self,
        aim: tuple[Any, ...],
        stays_closed: bool,
        decision: Any,
        distances: Distances,
        bars: Bars | None,
    ) -> list[Request]:
        """`aim` is that of the `decision`."""
        if self._rule("trade_mode", FULL_ACCESS) == _DISABLED:
            warn(f"The broker has disabled trading in {self._name}, so there are no orders.")
            return []
        side, target, stops, renew, wishes = aim
        if wishes and self._account.orders is None:
            raise InputError(
                "Pending orders could be placed twice, because the account does not list the "
                "existing orders. Give orders=MetaTrader5.orders_get(symbol=...) to "
                "nt.Account.from_mt5."
            )
        if decision.trailing_stop is None and any(wish[2][2] for wish in wishes):
            warn(
                "In live trading, a position trails by the decision's trailing_stop, and not by "
                "the trailing_stop of the pending order that opened it. Give the decision a "
                "trailing_stop too."
            )
        wishes = [(*wish[:3], self._trigger_on_ticks(*wish[3]), *wish[4:]) for wish in wishes]
        aim, held = (side, target, stops, renew, wishes), []
        for position in self._account.positions:
            sign, steps = 1 if position.lots > 0 else -1, self._steps(position.lots)
            levels = (*self._levels(position), 0, 0)
            if sign == side:
                levels = self._protected(position, decision, distances, bars)  # type: ignore[assignment]
            held.append((position.ticket, sign, steps, *levels))
            self._held[sign] += steps
        waiting = []
        for order in self._waiting_orders.values():
            waiting.append((order.ticket, 1 if order.lots > 0 else -1, (*self._trigger(order), 0)))
            self._held[waiting[-1][1]] += self._steps(order.lots)
        sized = any(values[-1] for values in (stops, *(wish[2] for wish in wishes)))
        plan = core.plan_orders(*aim, stays_closed, held, waiting, self._conditions(sized))
        # With a close on the target's side in place of a stop, only a new target enters again.
        if decision.repeated and not renew and any(s[0] == "close" and s[2] == side for s in plan):
            plan = [step for step in plan if step[0] != "open" or any(step[6:8])]
        if self._account.in_flight:  # the positions are about to change
            plan = [step for step in plan if step[0] == "modify"]
        requests = [one for name, *values in plan for one in getattr(self, f"_{name}")(*values)]
        if self._account.orders is None and any(map(opens, requests)):
            warn(
                "The account does not list its orders. If the broker is still working on an "
                "order, a second request can double the position. Give orders= to "
                "nt.Account.from_mt5, or use nt.Trader."
            )
        return requests

    def _conditions(self, sized: bool) -> core.Conditions:
        step_cents, currency = 0.0, self._account.currency
        if sized:
            worth = self._rule("trade_tick_value_loss", 0) or self._rule("trade_tick_value")
            step_cents = (
                100 * checks.positive("trade_tick_value", worth) * self.lot_step / self._tick
            )
        base, quote = self._rule("currency_base", ""), self._rule("currency_profit", "")
        return core.Conditions(
            bid=self._fill[-1],
            spread=self._fill[1] - self._fill[-1],
            slippage=0,
            stops_level=self._least,
            min_steps=self._smallest,
            max_steps=self._largest if sized else _ANY_VOLUME,
            equity=round(100 * self._account.equity),
            step_cents=step_cents,
            account_in_base=base == currency != quote,
        )

    def _protected(
        self, position: Position, decision: Any, distances: Distances, bars: Bars | None
    ) -> tuple[float, ...]:
        """The position's two levels, and a distance and a price to tighten its stop by."""
        side, entry = 1 if position.lots > 0 else -1, self._points(position.price)
        (loss, profit), entered = self._levels(position), self._entered(position)
        row = int(bars.time.searchsorted(entered - bars.timeframe, "right")) if bars else 0

        def on_entry(name: str) -> int:
            points = distances.points(name, getattr(decision, name))
            if np.ndim(points):
                known = points[max(row - 1, 0) :]
                points = known[np.isfinite(known)][0]
            return round(points)

        trails, trailing = [], on_entry("trailing_stop")
        if trailing and not bars:
            warn(
                "Without bars=, a trailing stop follows the current price, and not the best price "
                "since the entry. Give the closed bars as bars=."
            )
            trails.append((trailing, self._fill[-side]))
        elif trailing and bars and row < len(bars):
            # An entry far better than the open may have come after its bar's best price.
            is_late = side * (self._points(bars.open[row]) - entry) > self._deviation
            trails.append(
                (trailing, self._best(side, bars[row:], is_late and entered == position.time))
            )
        # Some brokers drop the stops of a market order.
        if math.isinf(loss) and self._account.deals is not None and not decision.pending:
            trails += [(points, entry) for points in (on_entry("stop_loss"), trailing) if points]
            if trails and math.isinf(profit) and (points := on_entry("take_profit")):
                is_ahead = points + side * (entry - self._fill[-side]) >= self._least
                profit = entry + side * points if is_ahead else profit
        return loss, profit, *max(trails, key=lambda one: side * one[1] - one[0], default=(0, 0))

    def _entered(self, position: Position) -> np.datetime64:
        """On a netting account, the last entry gave the whole position its stops."""
        deals = self._account.deals or ()
        entries = [deal.time for deal in deals if deal.opens and deal.position == position.ticket]
        return np.datetime64(entries[-1], "s") if len(entries) > 1 else position.time

    def _best(self, side: int, bars: Bars, from_first_close: bool) -> int:
        """The best price to close at in these bars."""
        prices = bars.high if side > 0 else bars.low
        prices = np.append(bars.close[0], prices[1:]) if from_first_close else prices
        spread = self._fill[1] - self._fill[-1]
        return self._points(prices.max()) if side > 0 else self._points(prices.min()) + spread

    def _cancel(self, ticket: int) -> list[Request]:
        lots = self._waiting_orders[ticket].lots
        self._held[1 if lots > 0 else -1] -= self._steps(lots)
        return [self._request(REMOVE, order=ticket)]

    def _close(self, ticket: int, side: int, steps: int) -> list[Request]:
        self._held[side] -= steps
        return [self._deal(-side, part, position=ticket) for part in self._parts(steps)]

    def _modify(self, ticket: int, side: int, loss: float, profit: float) -> list[Request]:
        old, price = self._levels(self._positions[ticket]), self._fill[-side]
        frozen = min(abs(level - price) for level in old) <= self._rule("trade_freeze_level", 0)
        if frozen or (stops := self._stops(side, loss, profit)) == self._stops(side, *old):
            return []
        return [self._request(CHANGE_STOPS, position=ticket, **stops)]

    def _open(
        self, outcome: int, side: int, steps: int, loss: float, profit: float, *trigger: float
    ) -> list[Request]:
        refusals = {
            "volume too small": f"The target is below the smallest volume of {self._name}, "
            f"{self._lots(self._smallest):g} lots.",
            "invalid stops": (
                "A stop lies inside the spread, or within the broker's smallest distance of "
                f"{self._least} points. So no position is opened, as in a back-test."
            ),
            "invalid price": "A pending order lies on the wrong side of the price or too near to "
            "it, so it is not placed, as in a back-test.",
        }
        if outcome:
            if not (OUTCOMES[outcome] == "volume too small" and self._held[side]):
                warn(refusals[OUTCOMES[outcome]])
            return []
        if self._rule("trade_mode", FULL_ACCESS) not in _MAY_OPEN[side]:
            warn(f"The broker takes no new {'long' if side > 0 else 'short'} in {self._name} now.")
            return []
        if (limit := self._steps(self._rule("volume_limit", 0))) and self._held[
            side
        ] + steps > limit:
            warn(f"The broker allows {self._lots(limit):g} lots of {self._name} at most.")
            if (steps := limit - self._held[side]) < self._smallest:
                return []
        self._held[side] += steps
        fields = self._stops(side, loss, profit) | self._waiting(side, *trigger)
        return [self._deal(side, part, **fields) for part in self._parts(steps)]

    def _waiting(self, side: int, stop: float, limit: float, expires: float) -> Request:
        """What turns a deal into a pending order, if it is one."""
        if not (stop or limit):
            return {}
        kind = _BUY_STOP_LIMIT if stop and limit else _BUY_STOP if stop else _BUY_LIMIT
        fields: Request = {"action": PLACE, "type": kind + (side < 0), "type_filling": _RETURN}
        fields |= {"price": self._price(stop or limit)}
        if stop and limit:
            fields["stoplimit"] = self._price(limit)
        if expires < math.inf:
            if expires <= checks.positive("The time of symbol_info", self._rule("time")):
                warn("A pending order has expired already, so the broker will refuse it.")
            fields |= {"type_time": _UNTIL_A_TIME, "expiration": int(expires)}
        return fields

    def _levels(self, position: Position) -> tuple[float, float]:
        """Its stop loss and take profit, infinitely far if it has none."""
        far = math.copysign(math.inf, position.lots)
        loss, profit = position.stop_loss, position.take_profit
        return self._points(loss) if loss else -far, self._points(profit) if profit else far

    def _trigger(self, order: Any) -> tuple[int, int]:
        return self._points(order.stop or 0), self._points(order.limit or 0)

    def _trigger_on_ticks(self, stop: float, limit: float, expires: float) -> tuple[float, ...]:
        return *(round(price / self._tick) * self._tick for price in (stop, limit)), expires

    def _stops(self, side: int, loss: float, profit: float) -> Request:
        """Each on the next tick away from the price."""
        levels = {"sl": self._on_tick(loss, -side), "tp": self._on_tick(profit, side)}
        # No price can reach a level of 0 or less, so that is the same as none.
        return {key: self._price(at) if 0 < at < math.inf else 0.0 for key, at in levels.items()}

    def _parts(self, steps: int) -> list[int]:
        """As few as the largest volume allows, and of even size, so that none is too small."""
        if (count := -(-steps // max(self._largest, 1))) > _MOST_DEALS:
            raise InputError(
                f"{self._lots(steps):,g} lots are over {_MOST_DEALS} times the largest deal in "
                f"{self._name}. Check the model's lot."
            )
        return [(steps + part) // count for part in range(count)]

    def _deal(self, side: int, steps: int, **fields: Any) -> Request:
        usual = self._request(
            DEAL,
            volume=self._lots(steps),
            type=int(side < 0),
            price=self._price(self._fill[side]),
            deviation=self._deviation,
            comment=self._comment,
            type_time=_UNTIL_CANCELLED,
            type_filling=self._filling,
        )
        return usual | fields

    def _request(self, action: int, **fields: Any) -> Request:
        return {"action": action, "symbol": self._name, **fields, "magic": self._account.magic}

    @property
    def _filling(self) -> int:
        allowed = [mode for bit, mode in _FILLING_FLAGS.items() if self._rule("filling_mode") & bit]
        quoted = self._rule("trade_exemode", None) in _AT_A_QUOTED_PRICE
        return allowed[0] if allowed else _FILL_OR_KILL if quoted else _RETURN

    def _on_tick(self, level: float, direction: int) -> float:
        if math.isinf(level):
            return level
        return direction * math.ceil(direction * level / self._tick) * self._tick

    def _steps(self, lots: float) -> int:
        return core.whole_steps(lots, self.lot_step)

    def _lots(self, steps: int) -> float:
        return round(steps * self.lot_step, 8)

    def _points(self, price: float) -> int:
        return round(price * self.points_per_price)

    def _price(self, points: float) -> float:
        return points / self.points_per_price
