"""`PolicyLayout`: how the steps of trajectories become a network's inputs and targets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from neurotrade.features.scaler import Scaler
from neurotrade.nn.data import finite
from neurotrade.nn.memory import Floats
from neurotrade.offline.settings import SAMPLE_ROWS, SCALED_LIMIT
from neurotrade.offline.trajectories import Rows, Trajectories
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.files import Stored


@dataclass(frozen=True, eq=False)
class PolicyLayout:
    """An input is the scaled [observation | previous action], and a target the action in 0..1."""

    scaler: Scaler
    groups: tuple[int, ...]  # how many of the inputs each group has
    previous_action: bool  # if so, it is the last group
    low: Floats  # of the actions
    high: Floats

    @classmethod
    def of(
        cls,
        trajectories: Trajectories,
        groups: Sequence[Sequence[int]] | None,
        previous_action: bool,
        seed: int,
    ) -> Self:
        """`groups` are lists of the observation's columns; None makes one of them all."""
        size, low, high = trajectories.observation_size, trajectories.low, trajectories.high
        groups = list(groups or [range(size)])
        if (last := max(map(max, groups))) >= size:
            raise InputError(f"groups has column {last}, but there are only {size}.")
        if previous_action:
            groups.append(range(size, size + len(low)))
        steps, rng = trajectories.steps, np.random.default_rng([seed, 3])
        rows = np.sort(rng.choice(steps, SAMPLE_ROWS)) if steps > SAMPLE_ROWS else np.arange(steps)
        sample = _observed(trajectories, rows, previous_action)
        scaler = Scaler.of(sample, SCALED_LIMIT, [column for group in groups for column in group])
        return cls(scaler, tuple(map(len, groups)), previous_action, low, high)

    @property
    def actions(self) -> int:
        return len(self.low)

    @property
    def observation_size(self) -> int:
        return self.scaler.size - self.previous_action * self.actions

    def check_fits(self, trajectories: Trajectories) -> None:
        theirs = trajectories.observation_size, len(trajectories.low)
        if theirs != (self.observation_size, self.actions):
            raise InputError(
                f"The policy has {self.observation_size} observed values and {self.actions} "
                f"actions, but these trajectories have {theirs[0]} and {theirs[1]}. Call fit to "
                "start again."
            )

    def inputs(self, trajectories: Trajectories, rows: Rows, spare: int = 0) -> Floats:
        """(*rows.shape, sum(groups) + spare), with the last `spare` left for a condition."""
        observed = _observed(trajectories, rows.reshape(-1), self.previous_action)
        return self.scaler.apply(observed, spare).reshape(*rows.shape, -1)

    def targets(self, trajectories: Trajectories, rows: Rows) -> Floats:
        """(*rows.shape, actions), as shares of the way from the lower bound to the upper."""
        actions, low, high = trajectories.actions.take(rows, axis=0), self.low, self.high
        if low.any() or (high != 1).any():
            return (actions - low) / np.where(high > low, high - low, 1)
        return actions

    def action(self, shares: Floats) -> Floats:
        """The reverse of `targets`."""
        return (self.low + (self.high - self.low) * shares).clip(self.low, self.high)

    def to_stored(self) -> Stored:
        facts = {"groups": self.groups, "previous_action": self.previous_action}
        return Stored("layout", facts, {**self.scaler.arrays(), "low": self.low, "high": self.high})

    @classmethod
    def from_stored(cls, stored: Stored) -> Self:
        groups = tuple(checks.whole_number("A group", n, 1) for n in stored.settings["groups"])
        low, high = finite("The bounds", [stored.arrays["low"], stored.arrays["high"]])
        previous_action = checks.flag("previous_action", stored.settings["previous_action"])
        return cls(
            Scaler.from_arrays(stored.arrays, SCALED_LIMIT), groups, previous_action, low, high
        )


def _observed(trajectories: Trajectories, rows: Rows, previous_action: bool) -> Floats:
    observations = trajectories.observe(rows)
    if not previous_action:
        return observations
    later = trajectories.starts[trajectories.episodes_of(rows)] != rows
    return np.hstack([observations, trajectories.actions[rows - 1] * later[:, None]])
