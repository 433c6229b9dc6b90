"""The settings that CWBC and OPPO share, in any environment and in trading."""

from collections.abc import Sequence
from typing import Any

from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import TrainerSettings, setting, sizes

SAMPLE_ROWS = 100_000  # about so many settle each column's mean and deviation
SCALED_LIMIT = 10  # deviations

# The sizes and the training that both papers take from the Decision Transformer.
PAPERS: dict[str, Any] = {
    "width": 128,
    "blocks": 3,
    "heads": 1,
    "span": 20,
    "head": (),
    "separate_tokens": True,
    "previous_action": True,
    "dropout": 0.1,
    "updates": 100_000,
    "batch_size": 64,
    "learning_rate": 1e-4,
    "clip": 0.25,
    "warmup_updates": 10_000,
    "anneal": False,
}

# Those that both articles use.
ARTICLES: dict[str, Any] = {
    "blocks": 4,
    "heads": 8,
    "key_size": 32,
    "head": (1024, 1024, 1024),
    "separate_tokens": True,
    "updates": 2_000,
    "batch_size": 1,
    "learning_rate": 3e-4,
    "weight_decay": 0.0,
    "anneal": False,
}


class LearnerSettings(TrainerSettings):
    """The sizes of the transformer, and how it is trained.

    horizon: how many steps an outcome covers. None means all the steps.
    width: how many numbers each token has.
    blocks: how many attention blocks the transformer has. With 0, the network has no memory.
    heads: how many attention heads each block has.
    key_size: how many numbers each attention head has. By default it has width / heads.
    window: how many steps each block looks at.
    span: how many steps a training sequence has. None means all the steps that an action can depend
        on.
    head: the sizes of the hidden layers between the transformer and the action.
    separate_tokens: give each group of inputs its own token. Otherwise each step is one token.
    position_bias: let the attention know how long ago each step was.
    position_pace: how many times faster the position bias learns than the other weights. A higher
        value helps to find a pattern that lies several steps back.
    dropout: the share of the values in the blocks that is dropped during training.
    updates: how many steps the optimizer, AdamW, takes.
    batch_size: how many sequences each update learns from.
    learning_rate: the optimizer's step size.
    weight_decay: how strongly the optimizer pulls the weights towards 0.
    clip: the largest allowed norm of a gradient. By default there is no limit.
    warmup_updates: the number of updates over which the learning rate rises from 0.
    anneal: let the learning rate fall to 0 by the last update.
    """

    horizon: int | None = setting(None, 1, 2**31)
    width: int = setting(32, 1, 2**16)
    blocks: int = setting(1, 0, 1000)
    heads: int = setting(4, 1, 2**16)
    key_size: int | None = setting(None, 1, 2**16)
    window: int = setting(20, 1, 2**16)
    span: int | None = setting(None, 1, 2**16)
    head: tuple[int, ...] = setting((32,), check=sizes)
    separate_tokens: bool = False
    position_bias: bool = True
    position_pace: float = setting(1.0, 0, 1000)
    dropout: float = setting(0.0, 0, 0.99)
    updates: int = setting(2_000, 1)
    batch_size: int = setting(32, 1, 2**16)
    learning_rate: float = setting(3e-3, check=checks.positive)
    weight_decay: float = setting(1e-4, 0)
    clip: float | None = setting(None, check=checks.positive)
    warmup_updates: int = setting(0, 0)
    anneal: bool = True

    def span_in(self, trajectories: Any) -> int:
        """How many steps a training sequence from these trajectories has."""
        wanted = self.span or self.blocks * (self.window - 1) + 1
        return min(wanted, int(trajectories.lengths.max()))


def _groups(name: str, groups: Any) -> tuple[tuple[int, ...], ...]:
    try:
        checked = tuple(tuple(checks.whole_number("A column", c) for c in g) for g in groups)
    except TypeError:
        checked = ()
    if not checked or not all(checked):
        raise InputError(f"{name} must be lists of columns, like [[0, 1], [3]], not {groups!r}.")
    return checked


class OfflineSettings(
    LearnerSettings, adjustable=["updates", "batch_size", "learning_rate", "prefer"]
):
    """The settings that apply outside trading.

    groups: lists of the observation's columns that the networks see. By default there is one list
        with all columns.
    previous_action: also show the networks the action of the step before.
    """

    groups: Sequence[Sequence[int]] | None = setting(None, check=_groups)
    previous_action: bool = False
