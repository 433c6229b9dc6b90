"""An agent at work: live, one bar at a time, or natively over a simulation."""

import math
import sys
from typing import TYPE_CHECKING, Any

from neurotrade._core import rollout as core
from neurotrade.market import times
from neurotrade.market.validation import LARGEST_VALUE
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.agents.rules import COLUMNS, VOLUME
from neurotrade.strategies.stream import ModelStream
from neurotrade.trading.account import Account
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.strategy import Decision

if TYPE_CHECKING:
    from neurotrade.strategies.agents.agent import Agent

_NO_ACCOUNT: tuple[float, float, tuple[Any, ...]] = (1.0, 1.0, ())


class AgentStream(ModelStream):
    def __init__(self, agent: "Agent") -> None:
        policy, rules = agent.policy, agent.rules
        super().__init__(agent.training, rules.features)
        self._policy, self._rules, self._network = policy, rules, policy.stepper()
        self._needs_volume = policy.scaling.sees([VOLUME])
        self._needs_account = policy.scaling.sees(COLUMNS["account"])
        self._trader = self._new_trader()

    @property
    def ready(self) -> bool:
        """Whether the indicators are past their warm-up. Until then every decision is flat."""
        return self._trader.ready

    def trade(self, simulation: Simulation, stop: int) -> None:
        """Do what feeding this new stream every bar before `stop` would, without Python."""
        bars, policy = simulation.bars[: stop - 1], self._policy
        # An action that sees the one before it can depend on any earlier bar.
        memory = sys.maxsize if policy.scaling.sees(COLUMNS["action"]) else policy.memory
        simulation.target = self._trader.trade(
            simulation.native,
            self._rules.columns(bars),
            simulation.cursor - 1,
            simulation.account.balance,
            memory,
            policy.cycle,
        )

    def _decide(
        self,
        time: int,
        open: float,
        high: float,
        low: float,
        close: float,
        volume: float | None,
        features: list[float],
        account: Account | None,
        next_time: int,
    ) -> Decision:
        traded = _checked_volume(volume, time) if self._needs_volume else 0.0
        standing = _standing(account, next_time) if self._needs_account else _NO_ACCOUNT
        return decision(
            *self._trader.update(time, open, high, low, close, traded, features, *standing)
        )

    def _new_trader(self) -> core.Trader:
        policy, rules = self._policy, self._rules
        pilot = core.Pilot(self._network.forward, policy.scaling.scaler)
        sizing = core.Sizing(*rules.sizing)
        return core.Trader(rules.senses(), pilot, policy.condition.tolist(), sizing)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_trader": self._trader.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._trader = self._new_trader()
        self._trader.load(state["_trader"])


def decision(lots: float, stop_loss: float, take_profit: float) -> Decision:
    return Decision(lots, stop_loss or None, take_profit or None, None, True)


def _checked_volume(volume: Any, time: int) -> float:
    try:
        if 0 <= volume <= LARGEST_VALUE:
            return volume
    except TypeError:
        pass
    raise InputError(
        f"The agent was trained with tick volumes, but the bar of {times.format_time(time)} has "
        f"{volume!r}. Give volume=, a finite number."
    )


def _standing(account: Any, now: int) -> tuple[float, float, list[tuple[float, float, int]]]:
    try:
        held = [(p.lots, p.profit, now - times.to_seconds(p.time)) for p in account.positions]
        if math.isfinite(account.balance + account.equity + sum(sum(one) for one in held)):
            return account.balance, account.equity, held
    except (AttributeError, TypeError):
        pass
    raise InputError(
        f"This agent watches its account, so it needs account=nt.Account(...) with finite values, "
        f"not {account!r:.200}. For the bars of a warm-up, give nt.Account(balance)."
    )
