"""`AgentRule`: how an agent decides, in a stream or in a back-test."""

import math
import sys
from typing import Any, cast

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import rollout as core
from neurotrade.features.pipeline import FeatureTable, Window
from neurotrade.live.stream import Target
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Seconds
from neurotrade.offline.policy import Policy
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.files import Arrays
from neurotrade.strategies.agents.env_spec import COLUMNS, EnvSpec
from neurotrade.trading.decision import Decision
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.sizing import Stop

_NO_ACCOUNT: tuple[float, float, list[Any]] = (1.0, 1.0, [])


class AgentRule:
    window, hands_over = 1, False  # the network's memory is that of its own weights

    def __init__(
        self,
        policy: Policy,
        spec: EnvSpec,
        digits: int,
        stop_loss: Stop = None,
        risk: float | None = None,
    ) -> None:
        self._stop_loss, self._risk = stop_loss, risk  # in place of its own stop and volume
        self._network, self._deposit, scaler = policy.stepper(), spec.deposit, policy.scaler
        self._needs_account = scaler.sees(COLUMNS["account"])
        self._in_points = spec.sizing.points_per_price == 1 < 10**digits
        # An action that sees the one before it can depend on any earlier bar.
        memory = sys.maxsize if scaler.sees(COLUMNS["action"]) else policy.memory
        self._memory = memory, policy.cycle
        runner = core.PolicyRunner(self._network.forward, scaler.native)
        self._trader = core.Trader(runner, policy.condition.tolist(), core.Sizing(*spec.sizing))
        if self._trader.width != len(spec.pipeline.features):
            raise InputError("The policy does not fit the features.")

    def trade(self, simulation: Simulation, table: FeatureTable, stop: int) -> None:
        """Do what feeding a new stream every bar before `stop` would."""
        first = simulation.cursor - 1
        self._trader.warm_up(table, first, simulation.account.balance, *self._memory)
        if not (self._stop_loss or self._risk):
            simulation.target = self._trader.trade(simulation.native, table, first, stop - 1)
            return
        # The native loop knows only the agent's own stops and volume.
        for bar in range(first, stop - 1):
            if bar < table.warmup:
                simulation.step(0)
                continue
            account = _NO_ACCOUNT
            if self._needs_account:
                account = _account_state(simulation.account, int(simulation.bars.seconds[bar + 1]))
            *order, risk = self.decide(table.rows[bar], account)
            simulation.step(Decision(*cast(Any, order), risk=risk))

    def checked(self, close: Any, account: Any, next_time: int) -> tuple[float, float, list[Any]]:
        if self._in_points and close % 1:
            raise InputError(
                "The agent was trained on prices that are written as whole points, but these "
                "prices have decimals. Give it prices in points, or train it on prices with "
                "decimals."
            )
        return _account_state(account, next_time) if self._needs_account else _NO_ACCOUNT

    def decide(self, rows: NDArray[Any], given: tuple[float, float, list[Any]]) -> Target:
        lots, loss, profit = self._trader.update(rows, *given)
        if not lots:
            return lots, loss or None, profit or None, None, True, None
        return lots, self._stop_loss or loss or None, profit or None, None, True, self._risk

    def pass_over(self, window: Window, bars: Bars, next_times: Seconds, balance: Any) -> None:
        if self._in_points and (fraction := (bars.close % 1).max()):
            self.checked(fraction, None, 0)
        idle = self._deposit if balance is None else balance
        self._trader.warm_up(window.push_many(bars, np.float32), len(bars), idle, *self._memory)

    def state(self) -> Arrays:
        carried = {f"network.{name}": values for name, values in self._network.state().items()}
        return self._trader.save() | carried

    def restore(self, arrays: Arrays) -> None:
        self._trader.load(arrays)
        self._network.restore({name: arrays[f"network.{name}"] for name in self._network.state()})


def _account_state(account: Any, now: int) -> tuple[float, float, list[Any]]:
    try:
        held = [(p.lots, p.profit, now - times.to_seconds(p.time)) for p in account.positions]
        if math.isfinite(account.balance + account.equity + sum(sum(one) for one in held)):
            return account.balance, account.equity, held
    except (AttributeError, TypeError):
        pass
    raise InputError(
        "This agent observes its account, so it needs account=nt.Account(...) with finite values, "
        f"not {account!r:.200}. To pass earlier bars without an account, use warm_up(bars)."
    )
