"""`nt.CWBC`: the trading agent that learns by ConserWeightive Behavioral Cloning."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar

from neurotrade import offline
from neurotrade.offline.cwbc.settings import CWBCSettings
from neurotrade.offline.settings import ARTICLES
from neurotrade.runtime.settings import setting
from neurotrade.strategies.agents.agent import Agent
from neurotrade.strategies.agents.env_spec import REWARDS, EnvSpec
from neurotrade.strategies.agents.settings import ARTICLE_AGENT, AgentSettings

if TYPE_CHECKING:
    from neurotrade.strategies.agents.critic import Critic
    from neurotrade.strategies.agents.passes import Trajectories

_ARTICLE = {
    "collector": "explore",
    "passes": 5_000,
    "capacity": 500,
    "reward": "article",
    "horizon": 10,
    "discount": 0.99,
    "weighting": "scaled",
    "select": "episodes",
    "quantile": 0.95,
    "target": "forecast",
    "window": 100,
    "span": None,
    "position_pace": 1.0,
}


class CWBCAgentSettings(CWBCSettings, AgentSettings):
    """The settings of CWBC for trading.

    reward: what a step earns. With equity, the reward is the relative change of the equity. With
        article, a step earns the article's three rewards.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "article": ARTICLES | ARTICLE_AGENT | _ARTICLE
    }

    reward: str = setting("equity", choices=REWARDS)
    # In a market most of a return is luck, so it learns from many short passes, step by step.
    horizon: int | None = 1
    select: str = "steps"
    quantile: float = 0.9
    passes: int = 16_000
    span: int | None = 48
    head: tuple[int, ...] = ()
    position_pace: float = 20.0
    updates: int = 1_200
    batch_size: int = 16
    learning_rate: float = 1e-3


class CWBC(Agent):
    """An agent that records random trading, and learns to copy the steps that earned the most."""

    kind = "cwbc"
    config: CWBCAgentSettings

    @property
    def wants_critic(self) -> bool:
        return self.critic and (self.reward, self.target) == ("equity", "max")

    def learner(self, rules: EnvSpec | None = None) -> "offline.CWBC":
        return offline.CWBC(**self._learning(CWBCSettings, rules))

    def prepared(self, trajectories: "Trajectories", critic: "Critic | None") -> "Trajectories":
        if critic:
            return trajectories.judged_as(critic.advantages(trajectories))
        return trajectories.with_reward(self.reward)
