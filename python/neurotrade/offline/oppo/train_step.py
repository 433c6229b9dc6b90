"""OPPO's training step, on pairs of windows."""

import dataclasses
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurotrade import nn
from neurotrade.nn.memory import Floats
from neurotrade.offline import weighting
from neurotrade.offline.oppo import losses
from neurotrade.offline.oppo.comparisons import TIED, WON, Comparisons
from neurotrade.offline.oppo.diagnostics import Diagnostics, shown_actions
from neurotrade.offline.oppo.pairs import Pairs
from neurotrade.offline.oppo.scores import Score
from neurotrade.offline.oppo.settings import UNSAVED, OPPOSettings
from neurotrade.offline.train_step import Learning, TrainStep
from neurotrade.offline.trajectories import Trajectories
from neurotrade.runtime.errors import InputError

_FEWEST_PAIRS, _MOST_PAIRS = 2**12, 2**16  # that a score labels for one run
_RANKED_BATCHES, _SHUFFLED_BATCHES = 32, 8


class OPPOStep(TrainStep):
    def __init__(
        self, learner: Learning, trajectories: Trajectories, done: int, updates: int
    ) -> None:
        super().__init__(learner, trajectories, done, updates)
        guide, recorded = learner.networks.get("guide"), trajectories.contexts.shape[1]
        if guide and (size := guide.shapes[-1][-1]) != recorded:
            raise InputError(
                f"The Scheduler gives contexts of {size} values, but these trajectories have "
                f"{recorded}."
            )
        rng = np.random.default_rng([learner.config.seed, 7, learner.updates_done - done])
        pairs = _compared(learner.config, trajectories, updates * learner.config.batch_size, rng)
        self._taught, self._held = pairs.split(learner.config.held_out, learner.config.seed)
        self._diagnostics = Diagnostics(learner, trajectories, rng)
        self._graph = self._announce(recorded_losses(learner, self.span))
        for role, model in learner.networks.items():
            optimizer = self._optimizer(model)
            if role == "best":
                rate = learner.config.context_rate
                optimizer = dataclasses.replace(optimizer, learning_rate=rate, warmup=0)
            self._graph.step(model, optimizer)

    def run(self, rng: "np.random.Generator", count: int) -> Mapping[str, Floats]:
        learner, trajectories = self._learner, self._trajectories
        pairs = self._taught.drawn(rng, (count, learner.config.batch_size))
        rows, weights = pairs.windows(rng, self.span, in_step=learner.config.mode == "article")
        x, y = self._layout.inputs(trajectories, rows), self._layout.targets(trajectories, rows)
        feeds = {"x": x, "y": y, "weights": weights, "won": pairs.outcomes == WON}
        if learner.config.mode == "article":
            return self._graph.run(**feeds, contexts=trajectories.contexts.take(rows, axis=0))
        return self._graph.run(
            **feeds, shown=shown_actions(learner, y), tied=pairs.outcomes == TIED
        )

    def diagnose(self) -> dict[str, Any]:
        diagnostics, batch = self._diagnostics, self._learner.config.batch_size
        ranked = diagnostics.ranked_pct(self._held[: _RANKED_BATCHES * batch])
        gain = diagnostics.context_gain(self._taught, _SHUFFLED_BATCHES * batch)
        return {"ranked_pct": ranked, "context_gain": gain}


def recorded_losses(learner: Learning, span: int) -> nn.Graph:
    """The forward and backward pass of all the learner's networks, on a batch of pairs."""
    graph = nn.Graph(learner.config.batch_size, learner.config.device, seed=learner.config.seed)
    networks, inputs = learner.networks, sum(learner.layout.groups)
    size = networks["actor"].shapes[0][-1] - inputs  # of a context
    # The weights come first, since the whole batch's sum of them is needed before any loss.
    weights, won = graph.input("weights", 2, span, 1), graph.input("won")
    x, y = graph.input("x", 2, span, inputs), graph.input("y", 2, span, learner.layout.actions)
    if learner.config.mode == "article":
        contexts = graph.input("contexts", 2, span, size)
        scheduled = networks["guide"](x).reshape(*contexts.shape)
        loss = preference = losses.scheduler_loss(scheduled, contexts, weights[0] * won)
    else:
        shown = nn.concat([x, graph.input("shown", *y.shape)])
        z = losses.pooled(networks["encoder"], shown, weights)
        best, tied = graph.vector(networks["best"]), graph.input("tied")
        # The same loss twice: in full for the best context, and weighted for the encoder.
        preference = losses.preference_loss(z.detach(), best, won, tied)
        shaping = losses.preference_loss(z, best.detach(), won, tied)
        graph.track("norm_loss", norm := losses.norm_loss(z))
        loss = (
            preference
            + learner.config.preference_weight * shaping
            + learner.config.norm_weight * norm
        )
        loss += learner.config.anchor_weight * losses.anchor_loss(z.detach(), best, won)
        contexts = z.reshape(2, 1, size)
    actions = networks["actor"](nn.concat([x, contexts])).reshape(*y.shape)
    graph.track("cloning_loss", cloning := 2 * nn.mse(actions, y, weights))
    graph.track("preference_loss", preference)
    graph.backward(cloning + loss, *networks.values())
    return graph


def _compared(
    settings: OPPOSettings, trajectories: Trajectories, count: int, rng: "np.random.Generator"
) -> Comparisons:
    """The user's pairs, or about `count` that a score labels."""
    if len(trajectories) < 2:
        raise InputError("OPPO compares trajectories, so it needs at least two. You gave only one.")
    prefer = settings.prefer
    if isinstance(prefer, Pairs):
        found = prefer.compare(trajectories, rng)
    elif prefer == UNSAVED:
        raise InputError("A file does not keep the function of prefer=. Give it again to train.")
    else:
        if not isinstance(prefer, Score):
            prefer = Score(prefer if callable(prefer) else None)
        count = min(max(count, _FEWEST_PAIRS), _MOST_PAIRS)
        found = prefer.compare(trajectories, settings.horizon, count, rng)
    if not settings.weighting:
        return found
    chances = weighting.scaled(trajectories.returns)[trajectories.episodes_of(found.starts)]
    return dataclasses.replace(found, weights=found.weights * (chances.prod(axis=1) + 1e-300))
