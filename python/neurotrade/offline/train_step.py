"""`TrainStep`: a method's training step, recorded for one set of trajectories."""

from collections.abc import Mapping
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from neurotrade import nn
from neurotrade.nn.memory import Floats
from neurotrade.nn.model import Model
from neurotrade.offline import networks
from neurotrade.offline.layout import PolicyLayout
from neurotrade.offline.trajectories import Rows, Trajectories

_STEPS_AT_ONCE = 2**14  # the most steps of trajectories that are prepared for one run
_WORK_AT_ONCE = 2**32  # those steps times the weights: about a second, between two reports
_PACED_UPDATES = 25  # the most updates between two applications of position_pace


class Learning(Protocol):
    """What a step needs of a learner."""

    layout: PolicyLayout
    networks: networks.Networks
    learned: dict[str, Floats]

    @property
    def config(self) -> Any: ...
    @property
    def updates_done(self) -> int: ...


class TrainStep:
    """For a run of `updates` updates, of which the learner has taken `done`."""

    def __init__(
        self, learner: Learning, trajectories: Trajectories, done: int, updates: int
    ) -> None:
        self._trajectories, self._layout = trajectories, learner.layout
        self._learner, self._update_range = learner, (done, updates)
        self.span = learner.config.span_in(trajectories)

    @property
    def at_once(self) -> int:
        """The updates that `run` should take. It sets the draws, so it goes by the sizes alone."""
        learner = self._learner
        weights = sum(p.size for one in learner.networks.values() for p in one.parameters.values())
        count = min(_STEPS_AT_ONCE, _WORK_AT_ONCE // weights) // (
            learner.config.batch_size * self.span
        )
        return max(1, count if learner.config.position_pace == 1 else min(count, _PACED_UPDATES))

    def run(self, rng: "np.random.Generator", count: int) -> Mapping[str, Floats]:
        """Take `count` updates, and return each one's losses by name."""
        raise NotImplementedError

    def diagnose(self) -> dict[str, Any]:
        """Further figures for the history, once the run is over."""
        return {}

    def _announce(self, graph: nn.Graph) -> nn.Graph:
        updates = self._update_range[1]
        graph.expect(updates, -(-updates // self.at_once))
        return graph

    def _optimizer(self, model: Model) -> nn.AdamW:
        return networks.optimizer(self._learner.config, model, *self._update_range)


def windows(
    starts: Rows, lengths: Rows, skipped: Rows, span: int
) -> tuple[Rows, NDArray[np.bool_]]:
    """A window `skipped` steps into each of these stretches: its rows, and which are no padding.

    Both have the shape (*starts.shape, span). Padding comes last, so causal networks never see it.
    """
    places, last = skipped[..., None] + np.arange(span), lengths[..., None] - 1
    return starts[..., None] + np.minimum(places, last), places <= last
