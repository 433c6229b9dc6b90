"""Measures a trained OPPO: the contexts that it finds, its ranking, and its use of the context."""

from collections.abc import Callable, Mapping
from functools import cached_property
from typing import Any

import numpy as np

from neurotrade import nn
from neurotrade.nn.memory import Floats
from neurotrade.offline.oppo import losses
from neurotrade.offline.oppo.comparisons import Comparisons, weighted_windows
from neurotrade.offline.train_step import Learning
from neurotrade.offline.trajectories import Rows, Trajectories
from neurotrade.runtime.errors import warn

_LEAST_GAIN = 1.2  # shuffled contexts raise the loss of a policy that uses them by this factor
_STYLES_AT_ONCE = 4096


class Diagnostics:
    """Arrays here are (pairs, sides, span, values)."""

    def __init__(
        self, learner: Learning, trajectories: Trajectories, rng: "np.random.Generator"
    ) -> None:
        self._learner, self._trajectories, self._rng = learner, trajectories, rng
        self._layout, self._span = learner.layout, learner.config.span_in(trajectories)
        self._recorded = learner.config.mode == "article"  # otherwise contexts are encoded

    def styles(self) -> Floats:
        """(trajectories, size): the context of a random window of each."""
        starts, lengths = self._trajectories.starts[:, None], self._trajectories.lengths[:, None]
        parts = (slice(n, n + _STYLES_AT_ONCE) for n in range(0, len(starts), _STYLES_AT_ONCE))
        windows = (weighted_windows(self._rng, starts[p], lengths[p], self._span) for p in parts)
        return np.concatenate([self._contexts(*window)[:, 0, 0] for window in windows])

    def ranked_pct(self, pairs: Comparisons) -> float | None:
        """The share of the pairs whose winner is the nearer one to the best context."""
        if not len(pairs):
            return None
        rows, weights = pairs.windows(self._rng, self._span, self._recorded)
        if self._recorded:
            x = self._layout.inputs(self._trajectories, rows)
            best = self._batched(self._learner.networks["guide"], x.shape[-1])(x)
        else:
            best = self._learner.networks["best"].values
        misses = np.square(self._contexts(rows, weights) - best)
        winner, loser = (misses * weights).sum(axis=(2, 3)).T
        return 100 * float(np.mean(winner < loser))

    def context_gain(self, pairs: Comparisons, count: int) -> float:
        """The factor by which shuffled contexts raise the policy's loss, on `count` pairs."""
        rows, weights = pairs.drawn(self._rng, count).windows(self._rng, self._span, self._recorded)
        contexts, y = self._contexts(rows, weights), self._layout.targets(self._trajectories, rows)
        steps = self._layout.inputs(self._trajectories, rows, contexts.shape[-1])
        actor = self._batched(self._learner.networks["actor"], steps.shape[-1])

        def loss(given: Floats) -> float:
            steps[..., -given.shape[-1] :] = given
            return float((np.square(actor(steps) - y) * weights).sum()) + 1e-12

        return loss(np.roll(contexts, 1, axis=0)[:, ::-1]) / loss(contexts)

    def _contexts(self, rows: Rows, weights: Floats) -> Floats:
        """Those of the encoder have a span of 1."""
        if self._recorded:
            return self._trajectories.contexts.take(rows, axis=0)
        x = self._layout.inputs(self._trajectories, rows)
        shown = shown_actions(self._learner, self._layout.targets(self._trajectories, rows))
        return self._encoder(np.concatenate([x, shown, weights], axis=-1))[:, :, None]

    @cached_property
    def _encoder(self) -> Callable[[Floats], Floats]:
        """Takes each step's weight as its last value."""
        network = self._learner.networks["encoder"]
        return self._batched(
            lambda steps: losses.pooled(network, steps[..., :-1], steps[..., -1:]),
            network.shapes[0][-1] + 1,
        )

    def _batched(
        self, function: Callable[[nn.Tensor], nn.Tensor], values: int
    ) -> Callable[[Floats], Floats]:
        """`function` of a window, applied to any number of them."""
        shape = 2 * self._learner.config.batch_size, self._span, values
        run = nn.Inference(function, shape[1:], shape[0], self._learner.config.device)

        def applied(windows: Floats) -> Floats:
            count = windows.shape[0] * windows.shape[1]
            batches = np.resize(windows, (-(-count // shape[0]), *shape))
            results = np.concatenate([run(batch) for batch in batches])[:count]
            return results.reshape(*windows.shape[:2], *run.output_shape)

        return applied


def warn_if_context_is_ignored(figures: Mapping[str, Any]) -> None:
    if (gain := figures["context_gain"]) < _LEAST_GAIN:
        warn(
            "The policy ignores its context, so your preferences have little effect. Shuffled "
            f"contexts multiply its loss by only {gain:.2f}. Give it more updates, or trajectories "
            "that each follow one style."
        )


def shown_actions(learner: Learning, targets: Floats) -> Floats:
    """Actions as the encoder takes them."""
    return (targets - learner.learned["action_mean"]) * learner.learned["action_scale"]
