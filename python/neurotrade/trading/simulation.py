"""`Simulation`: one account that advances over bars."""

import warnings
from collections.abc import Iterable
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from neurotrade._core import broker as core
from neurotrade.market import times
from neurotrade.market.alignment import dated_index
from neurotrade.market.bars import Bars
from neurotrade.market.ticks import Ticks
from neurotrade.market.validation import Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, NeurotradeWarning, warn
from neurotrade.trading import pending, snapshots, targets, usage
from neurotrade.trading.account import Account, Position, WaitingOrder
from neurotrade.trading.broker import Broker, Finer, as_broker
from neurotrade.trading.decision import Decision
from neurotrade.trading.ledger import OUTCOMES, Ledger
from neurotrade.trading.result import ARRAY_OR_ORDERS, Record, Result, check_rounding
from neurotrade.trading.rules import native_rules
from neurotrade.trading.sizing import Distances, Stop
from neurotrade.trading.trained_on import Training, known_until

_MOST_STOP_FAULTS = 500


class Simulation:
    """A simulated account that you move over the bars yourself.

    You can give it targets, with `follow` and `step`. Or you can give it single orders, with
    `open`, `close`, `modify`, `change` and `cancel`, and then call `advance`.

    bars: All the bars. The bars before `start` are not traded. They serve as the warm-up.
    start: The first row to trade. The account starts without a position.
    finer: Shorter bars or ticks. They give the order of events inside a bar.
    target: The last target, in lots.
    causal: Your promise that the orders use no later bars. The result is then never "suspect".
    memo: A dict that lasts across the folds of a walk-forward test. A strategy can keep features in
        it.
    """

    def __init__(
        self,
        bars: Bars,
        broker: Broker | None = None,
        start: int = 0,
        finer: Finer = None,
        causal: bool = False,
    ) -> None:
        self.broker = as_broker(broker).for_bars(bars)
        self.bars = bars
        self.start = checks.whole_number("start", start, 0, len(bars) - 1)
        self.target: float | None = None
        self.model: Any = None  # the last one that traded
        self.memo: dict[Any, Any] = {}
        # A walk-forward test sets these two, so that no fold goes through all earlier bars again.
        self.warm_up_from = 0
        self._abstentions: dict[int, bool] = {}  # by the row from which a model traded
        self.fixed_rule: Any = None
        self._finer, self._causal = finer, checks.flag("causal", causal)
        self._unproven, self._columns = "", set[str]()
        self._seen_until: int | None = None
        self._stops_checked, self._stop_faults = False, list[str]()
        self._in_sample = np.zeros(len(bars), bool)
        self.distances = Distances(bars, self.broker.symbol.points_per_price)
        self._previous: object = None  # the last decision, if it was not a plain one
        self._open_account()
        self._whole: Ledger | None = None  # which the core hands over once no bars are left

    @property
    def cursor(self) -> int:
        """The row of the next bar to trade."""
        return self.start + self._core.bar

    @property
    def native(self) -> core.Simulator:
        """Internal: the C++ account, for a model that trades without coming back to Python."""
        return self._core

    def join(self, simulator: core.Simulator) -> None:
        """Internal: trade `quotes` on the account of a portfolio."""
        self._core = simulator

    @property
    def account(self) -> Account:
        """The account at the next open, after the swap and after any stop at that open."""
        return snapshots.account_of(self._core.snapshot(), self.broker.symbol)

    def hand_to(self, model: Any) -> None:
        """Internal: note who trades from here on, so that the bars it has seen are in-sample.

        Its stops keep the distances that they had in its training, if these bars have other digits.
        """
        self.model, self.distances.scale = model, 1.0
        self._abstentions[self.cursor] = getattr(model, "abstains", False) is True
        self.note_training(model)
        if not isinstance(training := getattr(model, "training", None), Training):
            return
        if training.timeframe != self.bars.timeframe and training.timeframe and self.bars.timeframe:
            trained_on = times.timeframe_name(training.timeframe)
            raise InputError(
                f"The model was trained on {trained_on} bars, but these are "
                f"{times.timeframe_name(self.bars.timeframe)}. Give it {trained_on} bars, or train "
                f'it on these bars. To join shorter bars, use bars.resample("{trained_on}") '
                f"(--timeframe {trained_on})."
            )
        if getattr(model, "sees_clock", True):
            training.check_clock(self.bars)
        symbol = self.broker.symbol
        apart = targets.digits_apart(
            training.symbol, training.digits, symbol.name, symbol.real_digits
        )
        self.distances.scale = 10.0**apart

    def note_training(self, model: object) -> None:
        """Internal: mark the bars ahead that a model, or one inside it, has seen as in-sample."""
        self.note_known(known_until(model, self.bars.timeframe))

    def note_seen(self, training: Training) -> None:
        """Internal: the same for one that is being used. It may be called on every bar."""
        self.note_known(training.last_bar(self.bars.timeframe))

    def note_known(self, last: int | None, since: int | None = None) -> None:
        """Internal: mark the bars from `since`, or from the cursor, up to the time `last`."""
        if last is None or (since is None and last == self._seen_until):
            return
        first = self.cursor if since is None else since
        first *= first > 1  # no model decides on the very first
        self._in_sample[first : self.bars.seconds.searchsorted(last, "right")] = True
        self._seen_until = last

    def note_columns(self, names: Iterable[str], since: int | None = None) -> None:
        """Internal: the strategy reads these columns, which the verdict will screen."""
        for name in self.bars.extra.keys() & set(names) - self._columns:
            self._columns.add(name)
            self.note_known(usage.fitted_until(self.bars, self.bars.extra[name], False), since)

    def note_unproven(self, strategy: object, why: str) -> None:
        """Internal: the strategy can look ahead, unless its author has said that it does not."""
        if not getattr(strategy, "causal", False):
            self._unproven = f"{type(strategy).__name__} {why}"

    def follow(
        self,
        lots: ArrayLike,
        stop_loss: ArrayLike | None = None,
        take_profit: ArrayLike | None = None,
        trailing_stop: ArrayLike | None = None,
        risk: float | None = None,
    ) -> None:
        """Trade one bar for each target. `lots[i]` fills at the open of bar `cursor + i`.

        Orders are sent when the target changes, with the stops of that moment. The stops and `risk`
        mean the same as in `nt.backtest`.
        """
        if (index := dated_index(lots)) is not None:  # the times of the bars that decide
            lots = self.bars[max(0, self.cursor - 1) :][: len(index)].matched("lots", lots, 0)
        values = targets.as_numbers("lots", lots)
        if values.ndim != 1:
            raise InputError(f"lots must have one value per bar, not the shape {values.shape}.")
        given = zip(targets.STOPS, (stop_loss, take_profit, trailing_stop), strict=True)
        decided = self.bars[max(0, self.cursor - 1) :][: len(values)]
        matched = [decided.matched(name, stop, np.nan) for name, stop in given]
        stops = targets.stop_grids(matched, (len(values), 1))
        for name, grid in zip(targets.STOPS, stops, strict=True):
            self.broker.check_stop(name, targets.first_column(grid), decided)
        rows = slice(self.cursor - 1, self.cursor - 1 + len(values))
        self.follow_checked(*self.distances.followed(values[:, None], matched, stops, rows, risk))

    def follow_checked(self, lots: Floats, stops: list[Floats], risk: float) -> None:
        """Internal: `follow` for one column of what `Distances.followed` has made."""
        self._core.follow(lots, stops, risk, max(0, self.cursor - 1))
        if len(lots):
            self.target = float(lots[-1, 0])

    def step(self, decision: Decision | float) -> None:
        """Trade one bar. The target is a `Decision` or a number of lots."""
        if not getattr(decision, "is_plain", True):
            return self._step_in_full(cast(Decision, decision))
        lots: Any = getattr(decision, "lots", decision)
        try:
            traded = self._core.step(
                lots,
                getattr(decision, "stop_loss", None),
                getattr(decision, "take_profit", None),
                getattr(decision, "trailing_stop", None),
                getattr(decision, "renew", False),
                self.distances.scale,
            )
        except TypeError:
            traded = False
        if traded and lots and not self._stops_checked:
            self._check_stops([getattr(decision, name, None) for name in targets.STOPS])
        if not traded:
            for name in targets.STOPS:
                targets.stop_distance(name, getattr(decision, name, None))
            time = times.format_time(self.bars.seconds[max(0, self.cursor - 1)])
            raise InputError(
                f"The decision on the bar of {time} is {decision!r:.200}. It must be an "
                "nt.Decision, or finite lots; 0 is no position."
            )
        self.target, self._previous = float(lots), None

    def open(
        self,
        lots: float,
        stop_loss: Stop = None,
        take_profit: Stop = None,
        trailing_stop: Stop = None,
        *,
        risk: float | None = None,
        stop: float | None = None,
        limit: float | None = None,
        expires: pending.Expiry = None,
    ) -> str:
        """Buy at the next open, or sell if `lots` is negative.

        The method returns "done", or the reason why the order was rejected. With `stop` or `limit`,
        it places a pending order, which you then find in `account.orders`. The arguments mean the
        same as in `nt.PendingOrder`.
        """
        steps, given = self.broker.steps(lots), [stop_loss, take_profit, trailing_stop]
        if (stops := self.distances.at(self.cursor - 1, given, risk if lots else None)) is None:
            raise InputError(
                f"An ATR needs more bars than the {self.cursor} before this order. Start the "
                "simulation later, or give the stop in points."
            )
        if not self._stops_checked:
            self._check_stops(given)
        trigger = pending.trigger(stop, limit, expires, self._now, self._points_per_price)
        if trigger[2] <= self._now:
            raise InputError(
                f"expires={expires!r} is not after the next open, {times.format_time(self._now)}. "
                'Give a later time, or a duration such as "4h".'
            )
        return OUTCOMES[self._core.open(1 if lots > 0 else -1, steps, stops, trigger)]

    def close(self, position: Position, lots: float | None = None) -> str:
        """Close one of `account.positions` at the next open. With `lots`, close a part."""
        steps = None if lots is None else self.broker.steps(lots)
        return OUTCOMES[self._core.close(_ticket(position), steps)]

    def modify(self, position: Position, stop_loss: float | None, take_profit: float | None) -> str:
        """Move the stops of a position to these prices. None removes a stop."""
        levels = self._in_points(stop_loss=stop_loss, take_profit=take_profit)
        return OUTCOMES[self._core.modify(_ticket(position), *levels)]

    def change(
        self,
        order: WaitingOrder,
        *,
        stop: float | None = None,
        limit: float | None = None,
        expires: pending.Expiry = None,
        stop_loss: float | None = None,
        take_profit: float | None = None,
    ) -> str:
        """Give one of `account.orders` new prices or a new expiry.

        A value that you leave out does not change. The stop loss and the take profit move with the
        order, unless you give them as prices too.
        """
        prices = self._in_points(stop=stop, limit=limit)
        levels = self._in_points(stop_loss=stop_loss, take_profit=take_profit)
        time = None if expires is None else pending.expiry(expires, self._now)
        return OUTCOMES[self._core.change(_order_ticket(order), *prices, time, *levels)]

    def cancel(self, order: WaitingOrder) -> None:
        """Remove one of `account.orders`."""
        self._core.cancel(_order_ticket(order))

    def advance(self, bars: int = 1) -> None:
        """Move on by this many bars, without new orders."""
        self._core.advance(checks.whole_number("bars", bars, 0, len(self.bars) - self.cursor))

    def finish(self) -> Result:
        """The result so far. In the result, every position is closed at the last close."""
        if self._stop_faults:
            raise InputError(self._stop_faults[0])
        ledger = self._whole or Ledger.of(self._core.finish(), self.broker.symbol)
        if self.cursor == len(self.bars):
            self._whole = ledger
        traded = slice(self.start, self.start + len(ledger.steps))
        if traded.start == traded.stop:
            raise InputError("No bar has been traded yet, so there is no result.")
        spread = self.quotes.mean_spread(len(ledger.steps))
        in_sample = self._in_sample[traded].copy()
        history = self.bars[: traded.stop] if self.model is not None else None
        unproven = self._unproven if self.model is not None else ARRAY_OR_ORDERS
        screened = ("", frozenset[str]()) if self._causal else (unproven, frozenset(self._columns))
        facts = spread, in_sample, self.model, history, *screened
        turns = np.diff(np.minimum([*self._abstentions, traded.stop], traded.stop))
        abstained = int(turns[list(self._abstentions.values())].sum())
        more: Any = {"abstained": abstained, "on_ticks": isinstance(self._finer, Ticks)}
        result = Result(Record(self.bars[traded], self.broker, *facts, **more), ledger)
        check_rounding(result)
        if not len(ledger.deals):
            warn(result.notes[0])
        return result

    def _check_stops(self, stops: list[Any]) -> None:
        """A distance can look like a price by chance, so the check goes on while most do."""
        near = self.bars[max(0, self.cursor - 100) : self.cursor + 1]
        try:
            for name, points in zip(targets.STOPS, stops, strict=True):
                if not isinstance(points, str):
                    self.broker.check_stop(name, targets.stop_distance(name, points), near)
        except InputError as error:
            self._stop_faults.append(str(error))
        else:
            del self._stop_faults[-1:]
        self._stops_checked = not self._stop_faults
        if len(self._stop_faults) > _MOST_STOP_FAULTS:
            raise InputError(self._stop_faults[0])

    def _step_in_full(self, decision: Decision) -> None:
        scales = self.broker.symbol.lot_step, self._points_per_price
        aim = decision.aim(self._previous, self.distances, self.cursor - 1, self._now, *scales)
        if aim is None:
            return self.step(0)
        if not self._stops_checked:
            for order in (decision,) * bool(decision.lots) + tuple(decision.pending):
                self._check_stops([getattr(order, name) for name in targets.STOPS])
        self._core.aim(*aim)
        self.target, self._previous = float(decision.lots), decision

    @property
    def _now(self) -> int:
        """The time of the next open."""
        return int(self.bars.seconds[min(self.cursor, len(self.bars) - 1)])

    @property
    def _points_per_price(self) -> int:
        return self.broker.symbol.points_per_price

    def _in_points(self, **prices: float | None) -> list[int | None]:
        return [pending.price_points(*named, self._points_per_price) for named in prices.items()]

    def _open_account(self) -> None:
        traded = self.bars[self.start :]
        self.quotes = self.broker.quotes(traded, self._finer)
        rules = native_rules([self.broker], [traded], [self._finer])
        self._core = core.Simulator(core.Portfolio([self.quotes], rules), 0, None)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"quotes": None, "_core": self._core.save(), "memo": {}}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        with warnings.catch_warnings(action="ignore", category=NeurotradeWarning):  # said before
            self._open_account()
        self._core.load(state["_core"])


def _order_ticket(order: WaitingOrder) -> int:
    if not isinstance(order, WaitingOrder):
        raise InputError(f"order must be one of account.orders, not {order!r:.60}.")
    return order.ticket


def _ticket(position: Position) -> int:
    if not isinstance(position, Position):
        raise InputError(f"position must be one of account.positions, not {position!r:.60}.")
    return position.ticket
