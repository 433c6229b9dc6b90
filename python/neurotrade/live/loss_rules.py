"""`LossRules`: a prop firm's rules, tested on a live account as the simulator tests them."""

import numpy as np

from neurotrade._core import broker as core
from neurotrade.live.connection import Connection, Fields, Unavailable, fields_of
from neurotrade.live.journal import Journal
from neurotrade.market.bars import Bars
from neurotrade.market.times import HOUR
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker
from neurotrade.trading.ledger import RULES
from neurotrade.trading.rules import day_starts, rules_of

_NO_GAIN = (2, 3)  # the package's DEAL_TYPE_BALANCE and DEAL_TYPE_CREDIT
_MONEY = ("profit", "commission", "swap", "fee")
_NEAR_DEPOSIT = 0.2


class LossRules:
    """The rules apply to the whole account, including trades that the trader did not make."""

    def __init__(self, broker: Broker, first_balance: float, journal: Journal) -> None:
        if abs(first_balance / broker.deposit - 1) > _NEAR_DEPOSIT:
            raise InputError(
                f"The loss rules are shares of a deposit of {broker.deposit:,.0f}, but the account "
                f"began with {first_balance:,.0f}. Give the broker the right deposit= (--deposit)."
            )
        self._broker, self._journal = broker, journal
        self._rules = rules_of(broker, np.zeros(1, np.int64))
        self._state = journal.state("rules") or {"day": None, "balance": 0, "peak": 0}
        self._today = range(0)

    def ending(self, connection: Connection, account: Fields, now: int, bars: Bars) -> str | None:
        """Why the trading must end, if it must. `bars` tell the server's clock."""
        state, deposit = self._state, 100 * self._broker.deposit
        if not account["balance"] > 0:  # as while the terminal logs in
            raise Unavailable("the account has no balance")
        if now not in self._today:
            starts = day_starts(bars, self._broker.firm_zone, (now - 24 * HOUR, now))
            self._today = range(*starts[starts.searchsorted(now, "right") - 1 :][:2].tolist())
        if state["day"] is None or state["day"] < self._today.start:
            state["balance"] = self._first_balance(connection, account, now)
            state["day"] = self._today.start
        equity, peak = round(100 * account["equity"]), max(state["peak"], deposit)
        peak = peak if self._broker.trailing_loss else deposit
        rule, limit, state["peak"] = core.watch_rules(
            self._rules, deposit, state["balance"], peak, equity
        )
        self._journal.keep("rules", "", state)
        return ending_in_words(RULES[rule], equity / 100, limit / 100) if rule else None

    def _first_balance(self, connection: Connection, account: Fields, now: int) -> int:
        """The day's first balance in cents. The trader may not have been running at that time."""
        deals = map(fields_of, connection.deals(self._today.start, now))
        today = [d for d in deals if d["time"] >= self._today.start and d["type"] not in _NO_GAIN]
        if connection.account()["balance"] != account["balance"]:
            raise Unavailable("the balance is changing")
        gained = sum(deal.get(name, 0) for deal in today for name in _MONEY)
        return round(100 * (account["balance"] - gained))


def ending_in_words(rule: str | None, equity: float, limit: float) -> str:
    return f"The equity of {equity:,.2f} has reached the limit of {rule}, {limit:,.2f}."
