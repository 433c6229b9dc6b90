"""Which of two stretches of steps is the better one, by a score."""

from collections.abc import Callable
from numbers import Real
from typing import Any

import numpy as np

from neurotrade.offline.oppo.comparisons import UNLABELLED, WON, Comparisons
from neurotrade.offline.trajectories import Rows, Trajectories, Trajectory
from neurotrade.offline.weighting import Doubles
from neurotrade.runtime.errors import InputError


class Score:
    """Compares the same steps of two trajectories, by their rewards or by a function."""

    def __init__(self, function: Callable[[Any], Any] | None = None) -> None:
        self.function = function

    def compare(
        self,
        trajectories: Trajectories,
        horizon: int | None,
        count: int,
        rng: "np.random.Generator",
    ) -> Comparisons:
        """Up to `count` random pairs, of `horizon` steps at most. Equal scores give no label."""
        starts, lengths = self._stretches(trajectories, horizon, count, rng)
        stretches = starts << 32 | lengths
        different, places = np.unique(stretches.reshape(-1), return_inverse=True)
        scores = self.of(trajectories, different >> 32, different & 2**32 - 1)[places]
        first, second = scores.reshape(-1, 2).T
        if (first == second).all():
            raise InputError(
                "There are only ties: both sides of every pair have the same score, such as "
                f"{first[0]:g}. Give trajectories with different scores, or choose another "
                "preference."
            )
        swap = (second > first)[:, None]
        starts, lengths = (np.where(swap, sides[:, ::-1], sides) for sides in (starts, lengths))
        outcomes = np.where(first == second, UNLABELLED, WON)
        return Comparisons(starts, lengths, outcomes, np.ones(len(starts)))

    def of(self, trajectories: Trajectories, starts: Rows, lengths: Rows) -> Doubles:
        """The score of each stretch."""
        rewards = trajectories.rewards
        if self.function:
            actions, contexts = trajectories.actions, trajectories.contexts
            stretches = map(np.arange, starts, starts + lengths)
            return self._called(
                Trajectory(trajectories.observe(r), actions[r], rewards[r], contexts[r])
                for r in stretches
            )
        if not rewards.shape[1]:
            raise InputError(
                "These trajectories have no rewards to compare them by. Give prefer= a function "
                "of a trajectory, or a list of pairs."
            )
        # Each sum is taken by itself, so that equal rewards give exactly equal scores.
        steps = np.append(rewards.sum(axis=1, dtype=np.float64), 0)
        return np.add.reduceat(steps, np.column_stack([starts, starts + lengths]).ravel())[::2]

    def _called(self, stretches: Any) -> Doubles:
        assert self.function
        return np.fromiter(map(checked_score, map(self.function, stretches)), np.float64)

    def _stretches(
        self,
        trajectories: Trajectories,
        horizon: int | None,
        count: int,
        rng: "np.random.Generator",
    ) -> tuple[Rows, Rows]:
        """Both begin at the same step. One that ends early is cut, and so earns less."""
        total = len(trajectories)
        one = rng.integers(total, size=count)
        pairs = np.column_stack([one, (one + rng.integers(1, total, count)) % total])
        starts, lengths = trajectories.starts[pairs], trajectories.lengths[pairs]
        if horizon is None:
            return starts, lengths
        room = np.minimum(lengths.min(axis=1), lengths.max(axis=1) - horizon + 1)
        skipped = rng.integers(np.maximum(room, 1))[:, None]
        return starts + skipped, np.minimum(lengths - skipped, horizon)


def checked_score(value: Any) -> float:
    if isinstance(value, np.ndarray | np.bool_) and value.size == 1:
        value = value.item()
    if not isinstance(value, Real) or value != value:
        raise InputError(
            f"The function of prefer= must return one number, not {value!r:.80}. A higher number "
            "means better. Check what the function returns for a period without trades."
        )
    return float(value)
