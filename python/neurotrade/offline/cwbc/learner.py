"""`nt.offline.CWBC`: its networks, and the return that it asks them for."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np

from neurotrade import nn
from neurotrade.nn.memory import Floats
from neurotrade.offline import networks
from neurotrade.offline.cwbc.sampler import BatchSampler
from neurotrade.offline.cwbc.settings import CWBCSettings
from neurotrade.offline.cwbc.train_step import FORECAST_WINDOW, CWBCStep, standardized
from neurotrade.offline.learner import Learner
from neurotrade.offline.policy import Policy
from neurotrade.offline.settings import PAPERS, OfflineSettings
from neurotrade.offline.trajectories import Trajectories
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError


class OfflineCWBCSettings(CWBCSettings, OfflineSettings):
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {"paper": PAPERS | {"overshoot": 1000.0}}


class CWBC(Learner):
    """Learns a policy for any environment from trajectories with rewards.

    preset: "paper" uses the paper's Decision Transformer for every setting that you do not give.
    """

    kind = "offline_cwbc"
    config: OfflineCWBCSettings

    def reset(self, target: float | None = None) -> None:
        """Start a new pass.

        target: the return to ask for. By default it is the setting `target`.
        """
        if target is None:
            super().reset()
        elif self.target == "forecast":
            raise InputError(
                'With target="forecast" the policy sets its own target. Call reset() without one.'
            )
        else:
            self._require_networks()
            self._begin(self._wanting(checks.number("target", target)))

    def _build(self, trajectories: Trajectories) -> None:
        earned = BatchSampler(self.config, trajectories).earned()
        best, mean = earned.max(axis=0), earned.mean(axis=0, dtype=np.float64)
        deviation = earned.std(axis=0, dtype=np.float64)
        if self.target != "forecast":  # a target many deviations out would drown the observation
            deviation = np.maximum(deviation, (best - mean) / 2)
        self.learned["mean"] = mean.astype(np.float32)
        self.learned["deviation"] = np.where(deviation > 1e-30, deviation, 1).astype(np.float32)

        groups, action = self.layout.groups, nn.Dense(self.layout.actions, "sigmoid")
        self.networks["actor"] = networks.causal(
            self.config, "actor", [*groups, len(mean)], [action]
        )
        if self.target == "forecast":
            shorter = self.config.replace(window=FORECAST_WINDOW)
            last = [nn.Dense(2 * len(mean)), nn.VAE()]
            self.networks["guide"] = networks.causal(shorter, "guide", groups[:1], last)

    def _train_step(self, trajectories: Trajectories, done: int, updates: int) -> CWBCStep:
        sampler = BatchSampler(self.config, trajectories)
        if len(sampler.best) != (components := len(self.learned["mean"])):
            raise InputError(f"The policy was trained on rewards of {components} components.")
        self.learned["best"] = sampler.best.astype(np.float32)
        return CWBCStep(self, trajectories, done, updates, sampler)

    def _policy(self) -> Policy:
        actor, scaler = networks.frozen(self.networks["actor"]), self.layout.scaler
        if self.target != "forecast":
            return Policy(scaler, actor, self._wanting(self.target))
        guide = networks.frozen(self.networks["guide"])
        return Policy(scaler, actor, np.zeros_like(self.learned["best"]), guide)

    def _wanting(self, target: float | str) -> Floats:
        best = self.learned["best"]
        return standardized(self, best if target == "max" else np.full_like(best, target))

    def _after(self, condition: Floats, reward: Floats) -> Floats:
        if len(reward) not in (1, len(condition)):
            raise InputError(f"The reward must have {len(condition)} components.")
        if self.horizon or self.target == "forecast":
            return condition
        return condition - reward / self.learned["deviation"]
