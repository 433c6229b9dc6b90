"""`Execution`: brings one symbol's positions to a decision, one request at a time."""

import dataclasses
import logging
from dataclasses import dataclass, field
from typing import Any

from neurotrade.live.connection import Connection, Unavailable, fields_of
from neurotrade.live.holdings import PATIENCE, Holdings, View
from neurotrade.live.journal import Journal, decision_from
from neurotrade.market.bars import Bars
from neurotrade.runtime.errors import warn
from neurotrade.trading.decision import Decision
from neurotrade.trading.orders import CHANGE_STOPS, DEAL, FULL_ACCESS, PLACE, REMOVE, Request, opens
from neurotrade.trading.targets import STOPS

# The package's TRADE_RETCODE_ constants.
_PLACED, _DONE, _PARTLY_DONE = _TAKEN = 10008, 10009, 10010
# After an error, a timeout, a lock or a lost connection, the request may still be carried out.
_REFUSED = set(range(10004, 10047)) - {*_TAKEN, 10011, 10012, 10028, 10031}
_LONGEST_PAUSE = 60  # seconds before a refused request is sent again
_MOST_REQUESTS = 200  # in one step
_BARS_BEFORE = 2_000  # before the oldest position, to compute an ATR
_KINDS = [
    side + kind for kind in ("", " limit", " stop", " stop limit") for side in ("buy", "sell")
]


@dataclass
class _Task:
    """The work in progress. Only the terminal says which positions are held.

    decision, previous: The present decision, and the decision before it.
    bar: The opening time of the bar for which the decision was made.
    since: When the work on the target began, on the server's clock.
    volume: The volume that a risk gave when its entry was first sent.
    entered: The target was reached once, or was ruled out as in a back-test.
    done: Everything else that the decision asks for is finished too.
    old_stops, old_orders: What the account had when the work on the decision began.
    placed: The pending orders that have arrived since then.
    flight: A request that was sent, or was about to be sent, and whose outcome is not known.
    """

    decision: Decision | None = None
    previous: Decision | None = None
    bar: int | None = None
    since: int = 0
    volume: float | None = None
    entered: bool = False
    done: bool = False
    old_stops: list[list[Any]] = field(default_factory=list)
    old_orders: list[int] = field(default_factory=list)
    placed: list[list[Any]] = field(default_factory=list)
    flight: dict[str, Any] | None = None


class Execution:
    """Each method raises `Unavailable` with the reason if there is more to do later."""

    def __init__(
        self,
        holdings: Holdings,
        connection: Connection,
        journal: Journal,
        log: logging.Logger,
        max_lot: float | None,
        deviation: int,
    ) -> None:
        self._holdings, self._name, self._connection = holdings, holdings.name, connection
        self._journal, self._log = journal, log
        self._max_lot, self._deviation = max_lot, deviation
        stored = journal.state("task", self._name) or {}
        decisions = {n: decision_from(stored[n]) for n in ("decision", "previous") if stored.get(n)}
        self._task = _Task(**stored | decisions)
        self._pauses: dict[Any, tuple[int, int, str]] = {}  # until when, how long, and why
        self.sent: list[Request] = []

    def protect(self, bars: Bars) -> View:
        """Move the stops by the new bars, as a back-test does before its strategy decides."""
        view, decision = self._read(), self._task.decision
        if decision and decision.trailing_stop and not self._connection.is_stale(self._name):
            for request in self._plan(view, bars, renew=False):
                if "position" in request and self._may_send(request, view):
                    self._send(request, view)
                    view = self._read()
        return view

    def pursue(self, decision: Decision, bar: int, bars: Bars, widest: float) -> None:
        """`bar` is when the decision was due, and `widest` the spread to open at, in points."""
        task, tried = self._task, set[Any]()
        for _ in range(_MOST_REQUESTS):
            view = self._read()
            is_clear = view.whole and not task.flight
            if is_clear and bar != task.bar:
                self._take_up(decision, bar, view)
            if self._connection.is_stale(self._name):
                raise Unavailable("the quote is stale, or the market is closed")
            requests = self._lacking(view, bars) if task.decision else []
            # Move each stop only once in a step. Otherwise it would follow the price without end.
            requests = [r for r in requests if r["action"] != CHANGE_STOPS or _key(r) not in tried]
            spread = round((view.info["ask"] - view.info["bid"]) * 10 ** view.info["digits"])
            if request := self._next(requests, view, spread <= widest):
                tried.add(_key(request))
                self._send(request, view)
            elif not is_clear:
                raise Unavailable("the outcome of an order is not known yet")
            elif requests and _key(requests[0]) in self._pauses:
                raise Unavailable(self._pauses[_key(requests[0])][2])
            elif requests or (spread > widest and self._lacks_entry(view)):
                raise Unavailable(f"the spread is over {widest:,.0f} points")
            else:
                if view.info.get("trade_mode", FULL_ACCESS) == FULL_ACCESS:
                    task.entered = task.done = True
                    self._keep()
                return

    def close_all(self) -> None:
        """Close at any spread. The positions stay closed until the target changes."""
        task, view = self._task, self._read()
        task.entered = task.done = True
        self._keep()
        account = dataclasses.replace(view.account, in_flight=False)
        for request in Decision(0).orders(account, view.info, deviation=self._deviation):
            if not self._is_paused(request, view):
                self._ask(request, view)
        view = self._read()
        if view.account.positions or view.account.orders or task.flight or not view.whole:
            raise Unavailable("not all positions and orders are closed yet")

    def _read(self) -> View:
        view, task = self._holdings.read(), self._task
        if flight := task.flight:
            if flight["time"] is None or view.account.in_flight:
                flight["time"] = view.now
            arrived = _has_arrived(flight, view)
            if arrived or view.now >= flight["time"] + PATIENCE:
                if flight["request"]["action"] == PLACE and (arrived or flight["taken"]):
                    task.placed.append(_prices(flight["request"]))
                task.flight = None
            self._keep()
        return view

    def _take_up(self, decision: Decision, bar: int, view: View) -> None:
        task, account, last = self._task, view.account, self._task.decision
        if last and last.since == decision.since:  # a target keeps the stops that it began with
            if decision.stop is decision.limit is None:
                kept = {name: getattr(last, name) for name in (*STOPS, "risk")}
                decision = dataclasses.replace(decision, **kept)
        else:
            task.since = max([view.now, *(deal.time for deal in account.deals or ())])
            task.entered, task.volume = False, None
            opened = (int(position.time.astype(int)) for position in account.positions)
            self._holdings.forget_before(min([view.now, *opened]) - 1)
        if task.done or decision.renew or decision != last:  # or else the old work goes on
            task.previous, task.placed = last, []
            task.old_orders = [order.ticket for order in account.orders or ()]
        task.old_stops = [_stops_of(position) for position in account.positions]
        task.decision, task.bar, task.done = decision, bar, False
        self._keep()

    def _plan(self, view: View, bars: Bars, renew: bool) -> list[Request]:
        task, info, account = self._task, view.info, view.account
        assert task.decision
        changes: dict[str, Any] = {"renew": renew, "since": task.since}
        if task.volume and account.lots * task.volume > 0:  # the rest of a partial fill
            changes |= {"lots": task.volume, "risk": None}
        if self._max_lot:
            limit = min(self._max_lot, info.get("volume_limit") or self._max_lot)
            info = info | {"volume_limit": limit}
        decision = dataclasses.replace(task.decision, **changes)
        oldest = min((position.time for position in account.positions), default=bars.time[-1])
        recent = bars[max(0, int(bars.time.searchsorted(oldest)) - _BARS_BEFORE) :]
        return decision.orders(
            account, info, bars=recent, previous=task.previous, deviation=self._deviation
        )

    def _lacking(self, view: View, bars: Bars) -> list[Request]:
        """The plan, without what has been done for this decision already."""
        task = self._task
        assert task.decision
        requests = self._plan(view, bars, renew=False)
        if task.decision.renew and not task.done:
            renewed = {
                p.ticket for p in view.account.positions if _stops_of(p) not in task.old_stops
            }
            moves = [request for request in requests if request["action"] == CHANGE_STOPS]
            requests = moves + [
                request
                for request in self._plan(view, bars, renew=True)
                if request["action"] != CHANGE_STOPS or request["position"] not in renewed
            ]
        entries = [request for request in requests if opens(request) and request["action"] == DEAL]
        if len(entries) > 1 and not task.entered:
            warn(
                "The target is above the broker's largest volume, so nothing is opened, as in a "
                "back-test."
            )
        placed, kept = list(task.placed), []
        for request in requests:
            if request["action"] == PLACE and _prices(request) in placed:
                placed.remove(_prices(request))
            elif not (
                (request["action"] == PLACE and task.done)
                or (request["action"] == REMOVE and request["order"] not in task.old_orders)
                or (request in entries and (task.entered or len(entries) > 1))
            ):
                kept.append(request)
        return kept

    def _lacks_entry(self, view: View) -> bool:
        """Whether the target still needs its entry. A wide spread may be the only obstacle."""
        task = self._task
        return bool(
            task.decision and task.decision.lots and not (task.entered or view.account.lots)
        )

    def _next(self, requests: list[Request], view: View, may_open: bool) -> Request | None:
        """Nothing is opened while something is still to be closed or cancelled."""
        for request in requests:
            if self._may_send(request, view) and (may_open or not opens(request)):
                return request
            may_open &= request["action"] == CHANGE_STOPS
        return None

    def _may_send(self, request: Request, view: View) -> bool:
        is_clear = view.whole and not self._task.flight
        return (is_clear or request["action"] == CHANGE_STOPS) and not self._is_paused(
            request, view
        )

    def _is_paused(self, request: Request, view: View) -> bool:
        """A closed market has no new quotes, so nothing is sent to it twice."""
        return view.now < self._pauses.get(_key(request), [0])[0]

    def _send(self, request: Request, view: View) -> None:
        task, account = self._task, view.account
        if request["action"] not in (DEAL, PLACE):  # it does no harm if it arrives twice
            self._ask(request, view)
            return
        self._require_permission()
        assert task.decision
        if task.decision.risk and opens(request) and request["action"] == DEAL and not account.lots:
            task.volume = request["volume"] * (-1 if request["type"] else 1)
        task.flight = flight = {
            "request": request,
            "volume": request["volume"],
            "taken": False,
            "time": None,  # from the next reading on, since the call itself can take minutes
            "last_deal": max((deal.ticket for deal in account.deals or ()), default=0),
            "orders": [order.ticket for order in account.orders or ()],
        }
        self._keep()
        answer = self._ask(request, view)
        if answer.get("retcode") in _REFUSED:
            task.flight = None
        elif answer.get("retcode") in _TAKEN:
            flight["taken"] = True
            if answer["retcode"] != _PLACED:
                flight["volume"] = answer.get("volume") or flight["volume"]
        self._keep()

    def _ask(self, request: Request, view: View) -> dict[str, Any]:
        """The broker's answer, which is empty if there is none."""
        self._require_permission()
        self.sent.append(request)
        try:
            answer = fields_of(self._connection.call("order_send", request))
            said = f"{answer['retcode']} {answer.get('comment', '')}".strip()
        except Unavailable as error:
            answer, said = {}, str(error)
        self._log.info("%s: %s. Answer: %s.", self._name, _in_words(request), said)
        pause = self._pauses.pop(_key(request), (0, 0))[1]
        if answer.get("retcode") not in _TAKEN:
            pause = min(2 * pause or 1, _LONGEST_PAUSE)
            self._pauses[_key(request)] = view.now + pause, pause, f"the last answer was {said}"
        elif request["action"] == REMOVE:  # the terminal may list the order for a moment longer
            self._pauses[_key(request)] = view.now + 1, 0, "an order is being cancelled"
        self._pauses = {k: v for k, v in self._pauses.items() if v[0] + PATIENCE > view.now}
        return answer

    def _require_permission(self) -> None:
        if not self._connection.may_trade:
            raise Unavailable('"Algo Trading" is switched off in the terminal')

    def _keep(self) -> None:
        self._journal.keep("task", self._name, self._task)


def _has_arrived(flight: dict[str, Any], view: View) -> bool:
    request, account = flight["request"], view.account
    sign, closing = -1 if request["type"] % 2 else 1, request.get("position")
    if closing and all(position.ticket != closing for position in account.positions):
        return True
    if request["action"] == PLACE and any(
        o.ticket not in flight["orders"] for o in account.orders or ()
    ):
        return True
    filled = sum(
        sign * deal.lots
        for deal in account.deals or ()
        if deal.ticket > flight["last_deal"] and deal.ordered and sign * deal.lots > 0
    )
    return round(filled - flight["volume"], 8) >= 0


def _key(request: Request) -> tuple[Any, ...]:
    """A key that stays the same when a request is sent again."""
    prices = _prices(request) if request["action"] == PLACE else ()
    return request["action"], request.get("position"), request.get("order"), *prices


def _prices(request: Request) -> list[Any]:
    return [request["type"], request["price"], request.get("stoplimit")]


def _stops_of(position: Any) -> list[Any]:
    return [position.ticket, position.stop_loss, position.take_profit]


def _in_words(request: Request) -> str:
    levels = {"stop loss": request.get("sl"), "take profit": request.get("tp")}
    stops = "".join(f", {name} {price}" for name, price in levels.items() if price)
    if request["action"] == REMOVE:
        return f"cancel order {request['order']}"
    if request["action"] == CHANGE_STOPS:
        return f"change position {request['position']}{stops}"
    closing = f" to close position {request['position']}" if "position" in request else ""
    return f"{_KINDS[request['type']]} {request['volume']:g} at {request['price']}{closing}{stops}"
