"""`nt.CWBC`: the trading agent that learns by ConserWeightive Behavioral Cloning."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

from neurotrade.offline import cwbc
from neurotrade.runtime import checks
from neurotrade.strategies.agents.agent import Agent
from neurotrade.strategies.agents.passes import REWARDS, Trajectories
from neurotrade.strategies.agents.rules import ARTICLE_ENVIRONMENT, COLUMNS


class CWBC(Agent, cwbc.CWBCSettings):
    """Records random trading, and learns to copy the steps that earned the most.

    reward: equity (its change), or article for the article's three.
    """

    kind = "cwbc"
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "article": ARTICLE_ENVIRONMENT
        | {
            "observe": tuple(COLUMNS),
            "collector": "explore",
            "passes": 5_000,
            "length": 6_499,
            "round_passes": 10,
            "capacity": 500,
            "reward": "article",
            "horizon": 10,
            "discount": 0.99,
            "weighting": "scaled",
            "select": "episodes",
            "quantile": 0.95,
            "target": "forecast",
            "span": None,
            "position_pace": 1.0,
            "blocks": 4,
            "heads": 8,
            "key_size": 32,
            "window": 100,
            "head": (1024, 1024, 1024),
            "separate_tokens": True,
            "updates": 2_000,
            "batch_size": 1,
            "learning_rate": 3e-4,
            "weight_decay": 0.0,
            "anneal": False,
        }
    }

    reward: str = "equity"
    horizon: int | None = 1
    select: str = "steps"
    quantile: float = 0.9
    passes: int = 16_000
    span: int | None = 48
    head: Sequence[int] = ()
    position_pace: float = 20.0
    rounds: int = 2
    updates: int = 1_200
    batch_size: int = 16
    learning_rate: float = 1e-3

    def __post_init__(self) -> None:
        super().__post_init__()
        self.reward = checks.choice("reward", self.reward, REWARDS)

    def learner(self) -> cwbc.CWBC:
        return cwbc.CWBC(groups=self.groups, **self.settings_of(cwbc.CWBCSettings))

    def prepared(self, trajectories: Trajectories) -> Trajectories:
        return trajectories.with_reward(self.reward)
