"""Gymnasium's two interfaces over the episodes of `cpp/rollout/`."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurotrade._core.rollout import Episodes
from neurotrade.market.bars import Bars
from neurotrade.market.validation import LARGEST_VALUE
from neurotrade.nn.data import as_floats
from neurotrade.nn.memory import Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_ENVIRONMENTS
from neurotrade.strategies.agents.env_spec import ACTIONS, OBSERVED
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.settings import CollectionSettings
from neurotrade.trading.broker import Broker, as_broker

try:
    import gymnasium
    from gymnasium.vector import AutoresetMode, VectorEnv
    from gymnasium.vector.utils import batch_space
except ImportError as error:
    raise InputError('Gymnasium is not installed. Run: pip install "neurotrade[gym]"') from error

_NO_STARTS = np.zeros(0, np.int64)

Info = dict[str, Any]


class Accounts:
    """`count` accounts on the same bars. A finished episode starts again at the next step."""

    def __init__(
        self,
        count: int,
        bars: Bars,
        broker: Broker | None,
        length: int | None,
        settings: Mapping[str, Any],
    ) -> None:
        self.count = checks.whole_number("num_envs", count, 1, MAX_ENVIRONMENTS)
        self._broker = as_broker(broker).for_bars(bars)
        self.rules = CollectionSettings(**settings).settle(bars, self._broker)
        self._history = MarketData(bars, self.rules)
        room = len(bars) - self._history.first_bar
        self._length = (
            room if length is None else min(room, checks.whole_number("length", length, 1))
        )
        self.episodes = self._new_episodes()

    def spaces(self) -> tuple[gymnasium.Space[Any], gymnasium.Space[Any]]:
        """Of one account's observations, and of its actions."""
        observed = (OBSERVED + len(self.rules.features),)
        box = gymnasium.spaces.Box
        return box(-LARGEST_VALUE, LARGEST_VALUE, observed), box(0, 1, (ACTIONS,))

    def reset(self, random: np.random.Generator) -> tuple[Any, ...]:
        self.episodes.abandon()
        return self.step(np.zeros((self.count, ACTIONS)), random)

    def step(self, actions: Any, random: np.random.Generator) -> tuple[Any, ...]:
        """Observations, rewards, terminated, truncated and equity."""
        firsts = _NO_STARTS
        if waiting := self.episodes.waiting():
            latest = len(self._history.bars) - self._length
            firsts = random.integers(self._history.first_bar, latest + 1, waiting)
        return self.episodes.step(actions, firsts)

    def _new_episodes(self) -> Episodes:
        return Episodes(self._history.market(self._broker), self.count, self._length)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"episodes": self.episodes.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self.episodes = self._new_episodes()
        self.episodes.load(state["episodes"])


class TradingEnv(gymnasium.Env[Floats, Floats]):
    """One account in the agents' trading environment, as a `gymnasium.Env`.

    The reward is the relative change of the equity. An episode is terminated when the account is
    ruined, and truncated at its last bar.

    rules: what the observations and the actions mean.
    """

    def __init__(self, accounts: Accounts) -> None:
        self._accounts, self.rules = accounts, accounts.rules
        self.observation_space, self.action_space = accounts.spaces()

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        """Start without a position at a random bar, and return the first observation."""
        super().reset(seed=seed)
        observations, *_, equity = self._accounts.reset(self.np_random)
        return observations[0], {"equity": equity.item()}

    def step(self, action: Floats) -> tuple[Floats, float, bool, bool, Info]:
        """Trade one bar. Returns observation, reward, terminated, truncated and info."""
        action = _checked(action, (ACTIONS,))
        if self._accounts.episodes.waiting():
            raise InputError("No episode is running. Call reset().")
        seen, reward, ruined, ended, equity = self._accounts.episodes.step(action, _NO_STARTS)
        return seen[0], reward.item(), ruined.item(), ended.item(), {"equity": equity.item()}


class TradingVectorEnv(VectorEnv[Floats, Floats, Any]):
    """Many accounts like that of `TradingEnv`, as a `gymnasium.vector.VectorEnv`.

    When an episode has ended, the next step ignores its action and starts a new episode.
    """

    def __init__(self, accounts: Accounts) -> None:
        self._accounts, self.rules, self.num_envs = accounts, accounts.rules, accounts.count
        self.metadata = {"autoreset_mode": AutoresetMode.NEXT_STEP}
        self.single_observation_space, self.single_action_space = accounts.spaces()
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._begun = False

    def reset(self, *, seed: int | None = None, options: Info | None = None) -> tuple[Floats, Info]:
        """Start each account without a position at a random bar, and return the observations."""
        super().reset(seed=seed)
        observations, *_, equity = self._accounts.reset(self.np_random)
        self._begun = True
        return observations, self._info(equity)

    def step(self, actions: Floats) -> tuple[Floats, Any, Any, Any, Info]:
        """Trade one bar in each account. Returns the five values of `TradingEnv.step`, batched."""
        if not self._begun:
            raise InputError("No episode has begun. Call reset() first.")
        actions = _checked(actions, (self.num_envs, ACTIONS))
        seen, rewards, ruined, ended, equity = self._accounts.step(actions, self.np_random)
        return seen, rewards, ruined, ended, self._info(equity)

    def _info(self, equity: Any) -> Info:
        return {"equity": equity, "_equity": np.ones(self.num_envs, bool)}  # and who has a value


def _checked(actions: Any, shape: tuple[int, ...]) -> Floats:
    actions = as_floats("The action", actions)
    if actions.shape != shape:
        raise InputError(f"The action must have the shape {shape}, not {actions.shape}.")
    return actions
