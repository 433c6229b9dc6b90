"""`BatchSampler`: chooses the steps that CWBC learns from, and the wanted return of each."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import rollout as core
from neurotrade.offline import weighting
from neurotrade.offline.cwbc.settings import CWBCSettings
from neurotrade.offline.train_step import windows
from neurotrade.offline.trajectories import Rows, Trajectories, step_rows
from neurotrade.runtime.errors import InputError


class BatchSampler:
    def __init__(self, settings: CWBCSettings, trajectories: Trajectories) -> None:
        if not (rewards := trajectories.rewards).shape[1]:
            raise InputError(
                "CWBC needs rewards, and these trajectories have none. Give rewards, or use OPPO."
            )
        self._settings, self._starts = settings, trajectories.starts
        self.to_go: NDArray[np.floating] = rewards  # (steps, components)
        if settings.horizon != 1:
            horizon = settings.horizon or trajectories.steps
            self.to_go = core.returns_to_go(
                rewards, trajectories.lengths, horizon, settings.discount
            )
        # The steps of each episode that have a whole horizon before them.
        self.usable = np.maximum(trajectories.lengths - (settings.horizon or 1) + 1, 0)
        if not (known := self.usable > 0).any():
            raise InputError(
                f"No trajectory is as long as the horizon of {settings.horizon:,} steps. Collect "
                "longer trajectories, or shorten the horizon."
            )
        totals = trajectories.returns[known]
        self._chances = np.zeros(len(trajectories))
        if settings.weighting == "none":
            self._chances = self.usable / self.usable.sum()
        else:
            weigh = weighting.binned if settings.weighting == "bins" else weighting.scaled
            self._chances[known] = weigh(totals)

        # What a wanted return is measured against: any step's, or a whole episode's.
        reached = self.earned() if settings.horizon else self.to_go[self._starts]
        self.best = reached.max(axis=0)
        self._overshoot = settings.overshoot
        if self._overshoot is None:
            self._overshoot = reached.std(axis=0, dtype=np.float64)
        self._best_chances, self._best_step = self._chances.copy(), -math.inf
        if settings.select == "steps":
            self._best_step = weighting.level(self.earned().sum(axis=1), settings.quantile)
        else:
            self._best_chances[known] *= totals >= weighting.level(totals, settings.quantile)

    def earned(self) -> NDArray[np.floating]:
        """The returns-to-go of the usable steps."""
        if self.usable.sum() == len(self.to_go):
            return self.to_go
        return self.to_go[step_rows(self._starts, self.usable)]

    def shifted_windows(self, batch: int) -> int:
        """How many of a batch's windows qualify for the second loss, on average."""
        return math.ceil(batch * self._best_chances.sum() - 1e-9)

    def draw(
        self, rng: "np.random.Generator", count: int, clean: int, shifted: int, span: int
    ) -> tuple[Rows, NDArray[np.floating], NDArray[np.bool_]]:
        """For `count` batches: the steps, the returns to ask for, and which steps to learn from.

        In each batch, `clean` windows with their own returns come before `shifted` ones.
        """
        episodes = rng.choice(len(self._chances), (count, clean), p=self._chances)
        if shifted:
            chances = self._best_chances / self._best_chances.sum()
            episodes = np.hstack([episodes, rng.choice(len(chances), (count, shifted), p=chances)])
        lengths = self.usable[episodes]
        skipped = rng.integers(np.maximum(lengths - span, 0) + 1)
        rows, taught = windows(self._starts[episodes], lengths, skipped, span)
        wanted = self.to_go.take(rows, axis=0)
        if shifted:
            own = wanted[:, clean:]
            taught[:, clean:] &= own.sum(axis=-1) >= self._best_step
            own[...] = self.shift(own, episodes[:, clean:], rng.random((count, shifted)))
        return rows, wanted, taught

    def shift(self, to_go: NDArray[Any], episodes: Rows, draws: NDArray[Any]) -> NDArray[Any]:
        """Lifts windows' returns-to-go past the best, given a uniform draw for each window."""
        beyond = self.best + draws[..., None] * math.sqrt(12) * self._overshoot
        if self._settings.horizon:
            return beyond[..., None, :]
        return to_go + (beyond - self.to_go[self._starts[episodes]])[..., None, :]
