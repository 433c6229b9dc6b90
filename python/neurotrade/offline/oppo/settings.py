"""OPPO's own settings, in any environment and in trading."""

from pathlib import Path
from typing import Any

from neurotrade.offline.oppo.pairs import Pairs, pairs_from
from neurotrade.offline.oppo.scores import Score
from neurotrade.offline.settings import ARTICLES, LearnerSettings
from neurotrade.runtime import checks
from neurotrade.runtime.errors import unknown
from neurotrade.runtime.settings import setting

UNSAVED = "function"  # stands for a function of prefer= in a file
ARTICLE = ARTICLES | {"mode": "article", "context_size": 32, "window": 48, "span": 96}


def preference(*scores: str) -> Any:
    """The field of `prefer`, which can name these scores. A file keeps no function."""

    def checked(name: str, prefer: Any) -> Any:
        if isinstance(prefer, str):
            if prefer.lower() in (*scores, UNSAVED):
                return prefer.lower()
            if not (Path(prefer).suffix or Path(prefer).is_file()):
                raise unknown("preference", prefer, [*scores, "FILE.csv"])
        return prefer if callable(prefer) or isinstance(prefer, Score) else pairs_from(prefer)

    def stored(prefer: Any) -> Any:
        return prefer if isinstance(prefer, str | Pairs) else UNSAVED

    return setting(scores[0], check=checked, to_json=stored)


class OPPOSettings(LearnerSettings):
    """The settings of the OPPO method.

    prefer: how to tell the better of two trajectories. With return, the higher sum of rewards wins.
        You can also give a function from a trajectory to a score, or pairs as a list or a CSV file.
    horizon: how many steps a score covers. By default it covers all the steps.
    mode: with "paper", an encoder finds each context, and the best context is learned. With
        "article", a Scheduler network gives the context.
    context_size: how many numbers describe a style. In the article's mode, the recorded contexts
        set this size.
    preference_weight: the weight of the preference loss in the encoder's training.
    norm_weight: the weight of the loss that keeps contexts at a length of 1.
    anchor_weight: the weight of the loss that pulls the best context towards the winners' contexts.
        The paper's method has 0.
    context_rate: the learning rate of the best context.
    weighting: draw the trajectories with high returns more often, as the article does.
    held_out: the share of the pairs that only tests the ranking, and is not trained on.
    batch_size: how many pairs each update learns from.
    """

    prefer: Any = preference("return")
    mode: str = setting("paper", choices=("paper", "article"))
    context_size: int = setting(8, 1, 2**16)
    preference_weight: float = setting(0.1, 0)
    norm_weight: float = setting(0.1, 0)
    anchor_weight: float = setting(0.1, 0)
    context_rate: float = setting(1e-2, check=checks.positive)
    weighting: bool = False
    held_out: float = setting(0.1, 0, 0.9)
    updates: int = 1_000
    batch_size: int = 16
