"""`nt.offline.OPPO`: its networks, and the context that it acts with."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotrade import nn
from neurotrade.features.scaler import Scaler
from neurotrade.nn.data import finite
from neurotrade.nn.memory import Floats
from neurotrade.offline import networks
from neurotrade.offline.learner import Learner
from neurotrade.offline.oppo.diagnostics import Diagnostics, warn_if_context_is_ignored
from neurotrade.offline.oppo.settings import ARTICLE, OPPOSettings
from neurotrade.offline.oppo.train_step import OPPOStep
from neurotrade.offline.policy import Policy
from neurotrade.offline.settings import PAPERS, SCALED_LIMIT, OfflineSettings
from neurotrade.offline.trajectories import Trajectories, require_episodes
from neurotrade.runtime.errors import InputError

_SCALED_ACTIONS = 2**16  # so many, evenly spread, settle their mean and deviation


class OfflineOPPOSettings(OPPOSettings, OfflineSettings):
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": PAPERS | {"horizon": 200, "anchor_weight": 0.0, "context_rate": 1e-3},
        "article": ARTICLE | {"previous_action": True},
    }


class OPPO(Learner):
    """Learns a policy for any environment from trajectories and preferences between them.

    preset: "paper" uses the paper's sizes for scripted labels. "article" uses the article's mode
        and sizes. A setting that you give wins over the preset.
    history: a row for each finished `train`. The row has the updates so far, the mean losses in the
        last tenth of that call, `ranked_pct` and `context_gain`. `nt.OPPO` explains the last two.
    """

    kind = "offline_oppo"
    config: OfflineOPPOSettings

    def fit(self, trajectories: Trajectories, progress: bool | None = None) -> Self:
        warn_if_context_is_ignored(super().fit(trajectories, progress).history[-1])
        return self

    @property
    def best_context(self) -> Floats:
        """The context that the policy acts with. In the article's mode it is all zeros."""
        return self.policy.condition.copy()

    def encode(self, trajectories: Trajectories) -> Floats:
        """(trajectories, size): the context of each trajectory, read from a random window of it."""
        self._require_networks()
        require_episodes(trajectories)
        self.layout.check_fits(trajectories)
        if self.mode == "article":
            raise InputError('Only mode="paper" has an encoder.')
        return Diagnostics(self, trajectories, np.random.default_rng([self.seed, 8])).styles()

    def reset(self, context: ArrayLike | None = None) -> None:
        """Start a new pass.

        context: the style to act in, such as a row of `encode`. By default it is the best context.
        """
        best = self.policy.condition
        style = best if context is None else finite("context", context).flatten()
        if len(style) != len(best):
            raise InputError(f"A context has {len(best)} values, not {len(style)}.")
        self._begin(style)

    def _build(self, trajectories: Trajectories) -> None:
        groups, actions = self.layout.groups, self.layout.actions
        size = self.context_size if self.mode == "paper" else trajectories.contexts.shape[1]
        if not size:
            raise InputError(
                'These trajectories have no recorded contexts, and mode="article" needs them. Use '
                'mode="paper", which finds the contexts itself.'
            )
        self.networks |= acting_networks(self.config, groups, actions, size)
        if self.mode == "article":
            return
        steps = trajectories.steps
        rows = np.linspace(0, steps - 1, min(steps, _SCALED_ACTIONS)).astype(np.int64)
        standard = Scaler.of(self.layout.targets(trajectories, rows), SCALED_LIMIT)
        self.learned |= {"action_mean": standard.mean, "action_scale": standard.factor}
        window = self.config.span_in(trajectories), sum(groups) + actions
        self.networks["encoder"] = networks.encoder(self.config, window, size)
        self.networks["best"] = nn.Vector(np.zeros(size), self.device)

    def _train_step(self, trajectories: Trajectories, done: int, updates: int) -> OPPOStep:
        return OPPOStep(self, trajectories, done, updates)

    def _policy(self) -> Policy:
        actor, scaler = networks.frozen(self.networks["actor"]), self.layout.scaler
        if self.mode == "paper":
            return Policy(scaler, actor, self.networks["best"].values)
        guide = networks.frozen(self.networks["guide"])
        return Policy(scaler, actor, np.zeros(guide.shapes[-1][-1], np.float32), guide)


def acting_networks(
    settings: OPPOSettings, groups: Sequence[int], actions: int, size: int
) -> networks.Networks:
    """A new policy for contexts of `size` values, and in the article's mode a Scheduler."""
    actor = networks.causal(settings, "actor", [*groups, size], [nn.Dense(actions, "sigmoid")])
    if settings.mode == "paper":
        return {"actor": actor}
    shallower = settings.replace(head=settings.head[:1])
    return {"actor": actor, "guide": networks.causal(shallower, "guide", groups, [nn.Dense(size)])}
