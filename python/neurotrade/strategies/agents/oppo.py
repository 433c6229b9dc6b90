"""`nt.OPPO`: the trading agent that learns from preferences, with no reward."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from neurotrade import nn, offline
from neurotrade.features.scaler import Scaler
from neurotrade.market.bars import Bars
from neurotrade.offline.oppo.diagnostics import warn_if_context_is_ignored
from neurotrade.offline.oppo.learner import acting_networks
from neurotrade.offline.oppo.pairs import Pairs
from neurotrade.offline.oppo.settings import ARTICLE, UNSAVED, OPPOSettings, preference
from neurotrade.offline.policy import Policy
from neurotrade.offline.settings import SCALED_LIMIT
from neurotrade.runtime.errors import InputError, held_warnings, warn
from neurotrade.runtime.settings import setting
from neurotrade.strategies.agents.agent import Agent
from neurotrade.strategies.agents.env_spec import ACTIONS, EnvSpec
from neurotrade.strategies.agents.environment import Environment, Stretches
from neurotrade.strategies.agents.oppo_scores import SCORES, PassScore, Stretch
from neurotrade.strategies.agents.passes import Trajectories
from neurotrade.strategies.agents.settings import ARTICLE_AGENT, COLLECTORS, AgentSettings
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker
from neurotrade.trading.result import Result

if TYPE_CHECKING:
    from neurotrade.strategies.agents.critic import Critic

_RIVALS = 4  # the fewest passes over the same bars
_SCOUTS = 16, 312  # random passes and their bars, to find the scaling of the random models
_NOISY_SHARE = 0.5  # of the steps, that get exploration noise
_REVIEWED_BARS = 5_000
_FEWEST_HELD = 0.05  # of the bars


class OPPOAgentSettings(OPPOSettings, AgentSettings):
    """The settings of OPPO for trading.

    prefer: how to tell the better of two passes: profit, sharpe or drawdown (the lower one wins).
        You can also give a function that scores a period of trading, or pairs of your trajectories
        as a list or a CSV file.
    horizon: how many bars a score covers. By default it covers all the bars that two passes share.
    lot: the volume in lots that an action of 1 stands for. By default, it is chosen so that a move
        of one ATR changes the deposit by about 0.2%.
    collector: what trades the first passes: policies (random rules), models (random networks),
        actions (random actions) or explore (Go-Explore).
    length: how many bars a pass has. None means all the bars.
    context_noise: the standard deviation of the random change to the context, in each pass that the
        agent collects.
    validation: the share of the bars, at their end, that only chooses the round with the best
        score. With 0, the last round is kept.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "article": ARTICLE | ARTICLE_AGENT | {"collector": "models", "passes": 500}
    }
    _RISK: ClassVar[float] = 0.002  # lower than CWBC's: OPPO often holds most of the lot

    prefer: Any = preference(*SCORES)
    context_size: int = 16
    context_noise: float = setting(0.1, 0, 100)
    collector: str = setting("policies", choices=(*COLLECTORS, "models"))
    length: int | None = 256
    round_passes: int = 0
    validation: float = 0.0

    def check(self) -> None:
        super().check()
        if self.mode == "article" and self.collector not in ("policies", "models"):
            raise InputError(
                f'collector="{self.collector}" records no contexts, which mode="article" learns '
                'from. Use "policies" or "models".'
            )
        cuts = self.validation or self.capacity or self.min_profit is not None
        if cuts and isinstance(self.prefer, Pairs):
            raise InputError(
                "validation, capacity and min_profit drop trajectories, so the pairs would name "
                "the wrong trajectories. Leave these settings out."
            )


class OPPO(Agent):
    """An agent that records many styles of trading, and learns to trade in the preferred style."""

    kind = "oppo"
    config: OPPOAgentSettings

    @property
    def ranked_pct(self) -> float | None:
        """The percentage of held-out pairs that it ranks correctly, or None if they are too few."""
        return self._chosen.get("ranked_pct")

    @property
    def context_gain(self) -> float | None:
        """The factor by which shuffled contexts raise the policy's loss. 1 means no effect."""
        return self._chosen.get("context_gain")

    @property
    def wants_critic(self) -> bool:
        return self.critic and self.prefer in ("profit", "sharpe")

    def learner(self, rules: EnvSpec | None = None) -> offline.OPPO:
        prefer = self._score or self.prefer
        return offline.OPPO(**self._learning(OPPOSettings, rules) | {"prefer": prefer})

    def prepared(self, trajectories: Trajectories, critic: "Critic | None") -> Trajectories:
        return trajectories.judged_as(critic.profits(trajectories)) if critic else trajectories

    def merit(self, result: Result) -> float | None:
        equity = np.append(result.broker.deposit, result.ledger.equity)
        stretch = Stretch(result.bars.time, equity, result.ledger.positions)
        return self._score.of_stretch(stretch) if self._score else None

    def small_copy(self, **settings: Any) -> Self:
        return super().small_copy(prefer="profit", **settings)

    def first_passes(self, environment: Environment, seed: int) -> Trajectories:
        if isinstance(self.prefer, Pairs):
            raise InputError(
                "Pairs name trajectories by their numbers. Give the trajectories too, as "
                "trajectories= (--trajectories)."
            )
        if self.collector != "models":
            return super().first_passes(environment, seed)
        stretches = self._stretches(environment, self.passes, self.length, seed)
        policy = self._random_models(environment, seed)
        return self._varied(environment, policy, stretches, seed, self.noise, 1.0)

    @property
    def _records_contexts(self) -> bool:
        return self.mode == "article"

    def _review(self, bars: Bars, broker: Broker) -> None:
        warn_if_context_is_ignored(self._chosen)
        with held_warnings():
            ledger = backtest(self, bars[-_REVIEWED_BARS:], broker).ledger
        if (held := np.mean(ledger.steps != 0)) < _FEWEST_HELD and not ledger.ruined:
            warn(
                f"The agent hardly trades: it holds a position on {held:.1%} of its last training "
                "bars. Your preferences may favour staying flat. If not, give it more updates or "
                "a larger lot."
            )

    def _stretches(
        self, environment: Environment, passes: int, length: int | None, seed: int
    ) -> Stretches:
        """Cut the bars into periods, and send several passes over each period."""
        earliest, end = environment.history.first_bar, len(environment.history.bars)
        length = min(length or end, end - earliest)
        starts = np.linspace(earliest, end - length, -((earliest - end) // length)).astype(np.int64)
        used = np.random.default_rng([seed, 4]).permutation(starts)[: max(passes // _RIVALS, 1)]
        return np.sort(np.resize(used, passes)), np.full(passes, length, np.int64)

    def _played(
        self, environment: Environment, stretches: Stretches, seed: int, noise: float
    ) -> Trajectories:
        """Each pass has a style of its own, near the best one. Without noise all have the best."""
        spread = self.context_noise * bool(noise)
        return self._varied(environment, self.policy, stretches, seed, noise, spread)

    def _outcome(self) -> str:
        if self.context_gain is None:
            return super()._outcome()
        ranked = "too few pairs to hold any out"
        if self.ranked_pct is not None:
            ranked = f"{self.ranked_pct:.0f}% of the held-out pairs are ranked correctly"
        gain = f"shuffled contexts multiply the policy's loss by {self.context_gain:.1f}"
        return f"{super()._outcome()}\nPreferences: {ranked}; {gain}."

    @property
    def _score(self) -> PassScore | None:
        scored = not isinstance(self.prefer, Pairs) and self.prefer != UNSAVED
        return PassScore(self.prefer) if scored else None

    def _varied(
        self,
        environment: Environment,
        policy: Policy,
        stretches: Stretches,
        seed: int,
        noise: float,
        spread: float,
    ) -> Trajectories:
        shape = len(stretches[0]), len(policy.condition)
        offsets = np.random.default_rng([seed, 9]).standard_normal(shape, np.float32)
        conditions = policy.condition + spread * offsets
        return environment.policy(
            policy, stretches, seed, noise, _NOISY_SHARE, conditions, self._records_contexts
        )

    def _random_models(self, environment: Environment, seed: int) -> Policy:
        """Random networks that all passes share, so that a context means the same in each pass."""
        with environment.aside() as scouting:
            seen = scouting.random("actions", scouting.stretches(*_SCOUTS, seed), seed)
        groups = self._groups(environment.history.rules)
        columns = [column for group in groups for column in group]
        scaler = Scaler.of(seen.observe(np.arange(seen.steps)), SCALED_LIMIT, columns)
        sizes = [len(group) for group in groups]
        on_cpu = self.config.replace(seed=seed, device="cpu")
        networks = acting_networks(on_cpu, sizes, ACTIONS, self.context_size)
        for network in networks.values():
            _amplify(network)
        return Policy(scaler, condition=np.zeros(self.context_size, np.float32), **networks)


def _amplify(network: nn.Sequential) -> None:
    """Enlarge the dense weights. With the usual first weights, no action would reach one trade."""
    for number, layer in enumerate(network.layers):
        if isinstance(layer, nn.Dense):
            weight = layer.weights["weight"]
            gain = np.sqrt((2 if layer.activation == "lrelu" else 1) / len(weight)) / weight.std()
            network.set_weights({f"{number}.weight": gain * weight})
