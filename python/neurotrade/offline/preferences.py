"""Which of two stretches of steps is the better one, by a score."""

from collections.abc import Callable
from dataclasses import dataclass
from numbers import Real
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade.offline.trajectories import Rows, Trajectories, Trajectory
from neurotrade.offline.weighting import Doubles
from neurotrade.runtime.errors import InputError

WON, TIED, UNLABELLED = range(3)

_FEWEST_TO_HOLD_OUT = 20  # pairs; a shorter list has none to spare
_DRAWS = 20  # rounds of them, in search of trajectories that overlap


@dataclass(frozen=True, eq=False)
class Comparisons:
    """Pairs of stretches of steps. Where one has won, it comes first."""

    starts: Rows  # (pairs, 2), among the steps of all trajectories
    lengths: Rows  # (pairs, 2)
    outcomes: Rows  # WON, TIED or UNLABELLED
    weights: Doubles  # how often each is drawn

    def __len__(self) -> int:
        return len(self.outcomes)

    def __getitem__(self, key: Any) -> Self:
        return type(self)(*(column[key] for column in vars(self).values()))

    def split(self, share: float, seed: int) -> tuple[Self, Self]:
        """Those to train on, and `share` of the different pairs with a winner.

        A hash chooses them, so that a pair is held out in every round, and in all its repeats.
        """
        low, high = np.sort(self.starts, axis=1).astype(np.uint64).T
        keys = (low << np.uint64(32) | high) + np.uint64(seed)
        for odd in (0xBF58476D1CE4E5B9, 0x94D049BB133111EB):
            keys = (keys ^ keys >> np.uint64(29)) * np.uint64(odd)
        won = np.flatnonzero(self.outcomes == WON)
        different, places = np.unique(keys[won], return_index=True)
        count = int(share * len(different)) * (len(different) >= _FEWEST_TO_HOLD_OUT)
        return self[~np.isin(keys, different[:count])], self[won[places[:count]]]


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
                f"There are only ties: both sides of every pair have the same score, such as "
                f"{first[0]:g}. Give trajectories that differ in it, or prefer something else."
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


def overlapping(
    first: Rows, lengths: Rows, horizon: int | None, count: int, rng: "np.random.Generator"
) -> tuple[Rows, Rows, Rows]:
    """Up to `count` pairs of the episodes that begin at the times `first` and run side by side.

    Returns their numbers, and the time and length of a stretch that both of a pair cover.
    """
    order, ends, found = np.argsort(first, kind="stable"), first + lengths, []
    earliest = first[order].searchsorted(first - lengths.max(), "right")
    latest = first[order].searchsorted(ends)
    for _ in range(_DRAWS):
        one = rng.integers(len(first), size=count)
        pairs = np.column_stack([one, order[rng.integers(earliest[one], latest[one])]])
        shared = ends[pairs].min(axis=1) - first[pairs].max(axis=1)
        wanted = np.minimum(lengths[pairs].min(axis=1), horizon or lengths.max())
        found.append(pairs[(2 * shared >= wanted) & (one != pairs[:, 1])])
        if sum(map(len, found)) >= count:
            break
    pairs = np.concatenate(found)[:count]
    begin, end = first[pairs].max(axis=1), ends[pairs].min(axis=1)
    length = np.minimum(end - begin, horizon or lengths.max())
    # Stretches begin on a grid, so that few different ones need a score.
    grid = np.maximum(length // 4, 1)
    return pairs, begin + rng.integers((end - begin - length) // grid + 1) * grid, length


def checked_score(value: Any) -> float:
    if isinstance(value, np.ndarray | np.bool_) and value.size == 1:
        value = value.item()
    if not isinstance(value, Real) or value != value:
        raise InputError(
            f"The function of prefer= must return one number, higher for better, not {value!r:.80}."
            " Look out for a stretch in which nothing happens."
        )
    return float(value)


def window_weights(taught: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Each window's steps share a weight of 1, and padding has none."""
    return taught / taught.sum(axis=-1, keepdims=True, dtype=np.float32)
