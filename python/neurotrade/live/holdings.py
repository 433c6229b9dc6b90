"""`Holdings`: a strategy's positions, orders and deals in one symbol, as the terminal has them."""

import dataclasses
from typing import NamedTuple

from neurotrade.live.connection import Connection, Fields, Unavailable, fields_of
from neurotrade.live.journal import Journal
from neurotrade.market.times import HOUR
from neurotrade.runtime.errors import InputError
from neurotrade.trading.account import Account
from neurotrade.trading.fills import fills_of, own_deals

PATIENCE = 180  # seconds on the server's clock for the terminal to show what a request did
# No comment is kept, since a broker may write the account's number there.
_KEPT = "ticket order time time_msc type entry magic position_id reason volume price commission "
_KEPT += "swap profit fee symbol"


class View(NamedTuple):
    """One reading. It is `whole` if no order is in flight and the deals add up to the positions."""

    info: Fields
    account: Account
    now: int
    whole: bool


class Holdings:
    """It copies the strategy's deals into the journal, and asks only for the recent ones."""

    def __init__(self, name: str, magic: int, connection: Connection, journal: Journal) -> None:
        self.name, self._magic, self._connection, self._journal = name, magic, connection, journal
        self._fills = list(fills_of(list(journal.records("deal", name)), magic))
        self._tickets = {fill.ticket for fill in self._fills}
        self._positions = {fill.position for fill in self._fills}
        self._net = sum(fill.lots for fill in self._fills)
        # read: the time up to which the deals were read.
        # before: the last ticket from before the first start.
        # other_lots: the volume that no known deal explains.
        # odd_since: when the deals stopped adding up to the positions.
        self._state = journal.state("holdings", name)

    def read(self) -> View:
        """Reads orders, then positions, then deals. An order becomes a position and a position
        becomes a deal, so this sequence misses nothing that changes during the reading.
        """
        call = self._connection.call
        info = self._connection.symbol(self.name)
        orders = call("orders_get", symbol=self.name)
        positions = call("positions_get", symbol=self.name)
        now = int(info["time"])
        deals = self._connection.deals(self._state["read"] if self._state else now, now)
        money = self._connection.account()
        try:
            account = Account.from_mt5(money, positions, self.name, self._magic, orders=orders)
        except InputError as error:  # another's position on a netting account
            raise Unavailable(str(error).rstrip(".")) from error
        self._positions |= {position.ticket for position in account.positions}
        own = list(map(fields_of, own_deals(deals, self.name, self._magic, self._positions)))
        if self._state is None:
            before = max((deal["ticket"] for deal in own), default=0)
            self._state = {"read": now, "before": before, "other_lots": account.lots}
        self._take([d for d in own if self._state["before"] < d["ticket"] not in self._tickets])
        if now >= self._state["read"] + HOUR:
            self._state["read"] = now
        whole = self._adds_up(account, now) and not account.in_flight
        self._journal.keep("holdings", self.name, self._state)
        return View(info, dataclasses.replace(account, deals=tuple(self._fills)), now, whole)

    def forget_before(self, time: int) -> None:
        self._fills = [fill for fill in self._fills if fill.time >= time]

    def _take(self, deals: list[Fields]) -> None:
        kept = [{name: deal[name] for name in _KEPT.split() if name in deal} for deal in deals]
        self._journal.append("deal", self.name, kept)
        for fill in fills_of(kept, self._magic):
            self._fills.append(fill)
            self._tickets.add(fill.ticket)
            self._positions.add(fill.position)
            self._net += fill.lots

    def _adds_up(self, account: Account, now: int) -> bool:
        """A terminal learns of a deal and of its position one after the other."""
        state, unexplained = self._state, round(account.lots - self._net, 8)
        if unexplained != state["other_lots"]:
            if now < state.setdefault("odd_since", now) + PATIENCE:
                return False
            state["other_lots"] = unexplained  # as after a split
        state.pop("odd_since", None)
        return True
