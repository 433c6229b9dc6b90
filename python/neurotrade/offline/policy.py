"""`Policy`: a trained sequence model, frozen and on the CPU, that acts one step at a time."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

from neurotrade.features.scaler import Scaler
from neurotrade.nn.autograd.inference import Inference
from neurotrade.nn.autograd.tensor import Tensor, concat
from neurotrade.nn.data import finite
from neurotrade.nn.memory import Floats
from neurotrade.nn.sequence_layers import Transformer
from neurotrade.nn.sequential import Sequential
from neurotrade.offline.settings import SCALED_LIMIT
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.files import Stored
from neurotrade.runtime.limits import MAX_REMEMBERED_STEPS


@dataclass(frozen=True, eq=False)
class Policy:
    """action = actor([x | context]) in 0..1, where x is the scaled observation.

    The context says how to act: a wanted return, or a style. It is `condition`, plus the output
    of `guide` on the first values of x if there is one. Both networks are causal transformers.
    """

    scaler: Scaler
    actor: Sequential
    condition: Floats
    guide: Sequential | None = None

    def __call__(self, step: Tensor, contexts: bool = False) -> Tensor:
        """[x | condition] to the action, or to [action | context]."""
        seen = len(self.scaler.columns)
        context = step[..., seen:] if contexts or self.guide else step
        if self.guide:
            context = context + self.guide(step[..., : self.guide.shapes[0][-1]])
            step = concat([step[..., :seen], context])
        action = self.actor(step)
        return concat([action, context]) if contexts else action

    def stepper(self, batch: int = 1, contexts: bool = False) -> Inference:
        """Takes the next step of `batch` sequences at each call, through key/value rings."""
        if self.memory > MAX_REMEMBERED_STEPS:
            raise InputError(
                f"The policy remembers {self.memory:,} steps, and the limit is "
                f"{MAX_REMEMBERED_STEPS:,}. Use a shorter window or fewer blocks."
            )
        shape = (1, len(self.scaler.columns) + len(self.condition))
        return Inference(partial(self, contexts=contexts), shape, batch, "cpu", carry=True)

    def for_exploring(self) -> Self:
        """A policy that steps faster but rounds differently, so no back-test or stream uses it."""
        from neurotrade.offline.shared_keys import with_shared_keys

        guide = self.guide and with_shared_keys(self.guide)
        return replace(self, actor=with_shared_keys(self.actor), guide=guide)

    @property
    def memory(self) -> int:
        """How many steps an action depends on, its own included."""
        return 1 + sum(blocks * (window - 1) for blocks, window in self._transformers())

    @property
    def cycle(self) -> int:
        """The steps after which every ring is back at its first slot."""
        return math.lcm(*(window for _, window in self._transformers()))

    @property
    def networks(self) -> dict[str, Sequential]:
        return {"actor": self.actor} | ({"guide": self.guide} if self.guide else {})

    def to_stored(self) -> Stored:
        arrays = {**self.scaler.arrays(), "condition": self.condition}
        networks = {name: network.to_stored() for name, network in self.networks.items()}
        return Stored("policy", {}, arrays, networks)

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        nets = {name: Sequential.from_stored(part) for name, part in stored.parts.items()}
        condition = finite("condition", stored.arrays["condition"]).reshape(-1)
        return cls(
            Scaler.from_arrays(stored.arrays, SCALED_LIMIT),
            nets["actor"],
            condition,
            nets.get("guide"),
        )

    def _transformers(self) -> list[tuple[int, int]]:
        layers = (layer for network in self.networks.values() for layer in network.layers)
        return [(t.blocks, t.window or 1) for t in layers if isinstance(t, Transformer)]
