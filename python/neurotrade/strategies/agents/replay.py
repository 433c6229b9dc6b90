"""`Pass`: one recorded account, which a back-test can trade again."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import rollout as core
from neurotrade.market import times
from neurotrade.market.times import Time
from neurotrade.offline.trajectories import Trajectory
from neurotrade.strategies.agents.env_spec import ATR, EnvSpec
from neurotrade.trading.decision import Decision


@dataclass(frozen=True, eq=False, repr=False)
class Pass(Trajectory):
    """The trajectory of one account. The orders of step t fill at `time[t]`.

    Balance and equity are taken at that time, before the orders. A trajectory is also a strategy
    that repeats its actions: `nt.backtest(one, bars, broker, one.start, one.end)` earns
    `one.profit`.
    """

    time: NDArray[np.datetime64]
    balance: NDArray[np.float64]
    equity: NDArray[np.float64]
    profit: float  # with every position closed at the last close
    rules: EnvSpec
    decided_on: NDArray[np.int64]  # each step's closed bar, in seconds since 1970

    warmup = 0

    @property
    def start(self) -> np.datetime64:
        """When its first orders filled."""
        return self.time[0]

    @property
    def end(self) -> np.datetime64:
        """When its last bar opened."""
        return self.time[-1]

    def stream(self) -> "_Replay":
        """A stream that repeats the actions on the recorded bars, and is flat on all other bars."""
        return _Replay(self)

    def __repr__(self) -> str:
        return f"<Pass of {len(self):,} steps from {self.start}, profit {self.profit:+,.2f}>"


class _Replay:
    def __init__(self, recorded: Pass) -> None:
        self._pass = recorded

    def update(self, *, time: Time, **_: Any) -> Decision:
        recorded, now = self._pass, times.to_seconds(time)
        step = int(recorded.decided_on.searchsorted(now))
        if step == len(recorded) or recorded.decided_on[step] != now:
            return Decision(0.0, renew=True)
        action, atr = recorded.actions[step].tolist(), float(recorded.observations[step, ATR])
        lots, loss, profit = core.Sizing(*recorded.rules.sizing).target(action, atr)
        return Decision(lots, loss or None, profit or None, renew=True)
