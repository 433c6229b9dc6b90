"""`Trajectories`: recorded episodes of any environment."""

import copy
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any, ClassVar, Self, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade.nn.memory import Floats
from neurotrade.offline import episode_arrays
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_FILE_BYTES

Rows = NDArray[np.int64]
Columns = dict[str, NDArray[Any]]


@dataclass(frozen=True, eq=False, repr=False)
class Trajectory:
    """The record of one pass, with a row for each step.

    observations: what was seen before each action.
    actions: what was done.
    rewards: what each action earned, with one column for each component of the reward.
    contexts: the context that steered the policy at each step. It has no columns if that is
        unknown.
    """

    observations: Floats
    actions: Floats
    rewards: Floats
    contexts: Floats

    def __len__(self) -> int:
        return len(self.actions)


class Trajectories(files.Storable):
    """The records of many passes. The object never changes: every method returns a new one.

    low: the lower bound of each value of an action.
    high: the upper bound of each value of an action.
    capacity: the largest number of trajectories to keep, or None. The trajectories with the lowest
        returns are dropped first.
    """

    kind: ClassVar[str] = "trajectories"

    def __init__(self, steps: Columns, episodes: Columns, low: Floats, high: Floats) -> None:
        """Use `from_arrays`, `load` or `nt.collect`, which check what they are given."""
        self._steps, self._episodes = steps, episodes  # arrays by step, and by episode
        self.low, self.high = low, high  # of the actions
        self.capacity: int | None = None
        self._starts: tuple[Any, Any] = None, None

    @staticmethod
    def from_arrays(
        observations: Any,
        actions: Any,
        rewards: Any = None,
        ends: ArrayLike | None = None,
        *,
        low: ArrayLike | None = None,
        high: ArrayLike | None = None,
        contexts: Any = None,
    ) -> "Trajectories":
        """Trajectories from arrays. As in Gymnasium, `rewards[t]` follows `actions[t]`.

        Give each array as a list of episodes. An episode's observations may include the final one.
        You can also give all steps in one array, with `ends`.

        ends: true at each episode's last step (`terminated or truncated`).
        low: the lower bound of the actions. If it is None or infinite, the lowest recorded value is
            used.
        high: the upper bound of the actions, by the same rule.
        contexts: the context that steered the policy at each step, for OPPO's `mode="article"`.
        """
        given = {"observations": observations, "rewards": rewards, "contexts": contexts}
        steps, lengths = episode_arrays.joined(actions, given, ends)
        low, high = episode_arrays.bounds(steps["actions"], low, high)
        return Trajectories(steps, {"lengths": lengths}, low, high)

    def __len__(self) -> int:
        return len(self.lengths)

    @property
    def lengths(self) -> Rows:
        """How many steps each trajectory has."""
        return _read_only(self._episodes["lengths"])

    @property
    def starts(self) -> Rows:
        """The row at which each trajectory begins among all the steps."""
        lengths = self._episodes["lengths"]
        if self._starts[0] is not lengths:  # copies share the cache until their lengths differ
            self._starts = lengths, np.cumsum(lengths) - lengths
        return _read_only(self._starts[1])

    @property
    def steps(self) -> int:
        """How many steps all the trajectories have together."""
        return len(self.actions)

    @property
    def actions(self) -> Floats:
        """(steps, values): the actions of all the trajectories, one after another."""
        return _read_only(self._steps["actions"])

    @property
    def contexts(self) -> Floats:
        """(steps, values): the context of each step. It has no columns if that is unknown."""
        return _read_only(self._steps["contexts"])

    @property
    def rewards(self) -> Floats:
        """(steps, components). There are no components if no rewards were given."""
        return _read_only(self._steps["rewards"])

    @property
    def returns(self) -> NDArray[np.float64]:
        """The sum of each trajectory's rewards."""
        return np.add.reduceat(self.rewards.sum(axis=1, dtype=np.float64), self.starts)

    @property
    def observation_size(self) -> int:
        """How many values an observation has."""
        return self.observe(np.zeros(0, np.int64)).shape[1]

    @property
    def nbytes(self) -> int:
        """How many bytes the arrays take."""
        return sum(array.nbytes for array in (*self._steps.values(), *self._episodes.values()))

    def observe(self, rows: Rows) -> Floats:
        """Internal: the observations of these steps, (rows, values)."""
        return self._steps["observations"].take(rows, axis=0)

    def episodes_of(self, rows: Rows) -> Rows:
        """Internal: the number of the episode that each of these steps belongs to."""
        return self.starts.searchsorted(rows, "right") - 1

    @overload
    def __getitem__(self, key: int) -> Trajectory: ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | NDArray[Any]) -> Self: ...
    def __getitem__(self, key: Any) -> Trajectory | Self:
        """One trajectory by its number, or several by a slice, a list of numbers or a mask."""
        every: Any = range(len(self)) if isinstance(key, Integral) else np.arange(len(self))
        try:
            numbers = np.asarray(every[key])
        except (IndexError, TypeError, ValueError):
            raise InputError(
                f"Cannot pick {key!r:.60} from {len(self):,} trajectories. Give numbers from 0 to "
                f"{len(self) - 1:,}, a slice or a mask."
            ) from None
        taken = self._taken(numbers.reshape(-1))
        return taken if numbers.ndim else taken._only()

    def __iter__(self) -> Iterator[Trajectory]:
        return (self[number] for number in range(len(self)))

    def filter(self, min_return: float | None = None, min_steps: int = 1) -> Self:
        """The trajectories that reach both the return `min_return` and the length `min_steps`."""
        least = -math.inf if min_return is None else checks.number("min_return", min_return)
        shortest = checks.whole_number("min_steps", min_steps)
        kept = (self.returns >= least) & (self.lengths >= shortest)
        return self if kept.all() else self[kept]

    def bounded(self, capacity: int | None) -> Self:
        """The best `capacity` trajectories. If returns are equal, the later trajectory stays."""
        buffer = copy.copy(self)
        if capacity is not None:
            capacity = checks.whole_number("capacity", capacity, 1)
            if len(self) > capacity:
                buffer = self[np.sort(np.argsort(self.returns, kind="stable")[-capacity:])]
        buffer.capacity = capacity
        return buffer

    def merge(self, *others: Self) -> Self:
        """These trajectories and then the others. The result keeps this object's `capacity`."""
        for other in others:
            if type(other) is not type(self):
                raise InputError(f"Only trajectories of one kind merge, not {other!r:.80}.")
        check_size(sum(part.nbytes for part in (self, *others)))
        parts = self._on_common_ground(others)
        merged = copy.copy(parts[0])
        merged._steps = _joined([part._steps for part in parts])
        merged._episodes = _joined([part._episodes for part in parts])
        return merged.bounded(self.capacity)

    def summary(self) -> dict[str, Any]:
        """The counts and lengths of the trajectories, and the range of their returns."""
        facts: dict[str, Any] = {"trajectories": len(self), "steps": self.steps}
        if len(self):
            returns, lengths = self.returns, self.lengths
            facts |= {"shortest": int(lengths.min()), "longest": int(lengths.max())}
            levels = np.quantile(returns, [0, 0.5, 1]).tolist()
            facts |= dict(zip(("worst", "median", "best"), levels, strict=True))
            facts["positive_pct"] = 100 * float(np.mean(returns > 0))
        return facts | {"capacity": self.capacity, "bytes": self.nbytes}

    def __repr__(self) -> str:
        facts = self.summary()
        text = f"{len(self):,} trajectories, {self.steps:,} steps"
        if len(self):
            text += ", returns {worst:+,.2f} to {best:+,.2f}, median {median:+,.2f}".format(**facts)
        return f"<{text}>"

    @classmethod
    def load(cls, path: files.PathLike) -> "Trajectories":
        """Open a file of trajectories, as `nt.load` does, and refuse any other kind of file."""
        stored = files.read(path, "trajectory")
        with files.understanding(path, "trajectory file"):
            return cls.from_stored(stored)

    def to_stored(self) -> files.Stored:
        arrays = {**self._steps, **self._episodes, "low": self.low, "high": self.high}
        return files.Stored(self.kind, {"capacity": self.capacity}, arrays)

    @classmethod
    def from_stored(cls, stored: files.Stored) -> "Trajectories":
        if stored.kind != Trajectories.kind:
            raise InputError(f"its kind is {stored.kind!r}. nt.load opens files of any kind.")
        arrays, names = stored.arrays, ("observations", "actions", "rewards", "contexts")
        steps = {name: episode_arrays.table(name, arrays[name]) for name in names}
        check_lengths(arrays["lengths"], steps)
        low, high = episode_arrays.bounds(steps["actions"], arrays["low"], arrays["high"])
        loaded = Trajectories(steps, {"lengths": arrays["lengths"]}, low, high)
        return loaded.bounded(stored.settings["capacity"])

    def _taken(self, numbers: Rows, lengths: Rows | None = None) -> Self:
        """These episodes, or their first `lengths` steps."""
        lengths = self.lengths[numbers] if lengths is None else lengths
        rows = step_rows(self.starts[numbers], lengths)
        taken = copy.copy(self)
        taken._steps = {name: array.take(rows, axis=0) for name, array in self._steps.items()}
        taken._episodes = {name: array[numbers] for name, array in self._episodes.items()}
        taken._episodes["lengths"] = lengths
        return taken

    def _only(self) -> Trajectory:
        observations = self.observe(np.arange(self.steps))
        return Trajectory(observations, self.actions, self.rewards, self.contexts)

    def _on_common_ground(self, others: Sequence[Self]) -> list[Self]:
        """This and the others, in a form in which their arrays can be joined."""
        parts = [copy.copy(self), *others]
        if all(part.low.shape == self.low.shape for part in others):
            parts[0].low = np.min([part.low for part in parts], axis=0)
            parts[0].high = np.max([part.high for part in parts], axis=0)
        return parts


def step_rows(starts: Rows, lengths: Rows) -> Rows:
    """The rows of the first `lengths` steps from each of `starts`, back to back."""
    rows = np.repeat(starts - (np.cumsum(lengths) - lengths), lengths)
    rows += np.arange(len(rows))
    return rows


def check_size(nbytes: int) -> None:
    if nbytes > MAX_FILE_BYTES:
        raise InputError(
            f"These trajectories would take {nbytes / 2**30:,.1f} GiB, and the limit is 4 GiB. Use "
            "fewer or shorter passes."
        )


def check_lengths(lengths: NDArray[Any], steps: Mapping[str, NDArray[Any]]) -> None:
    counts = {len(array) for array in steps.values()}
    whole = lengths.dtype == np.int64 and lengths.ndim == 1
    if not (whole and (lengths > 0).all() and counts == {lengths.sum(dtype=np.float64)}):
        raise InputError("the lengths of the episodes do not add up to their steps.")


def require_episodes(trajectories: object) -> None:
    if not isinstance(trajectories, Trajectories):
        raise InputError(
            f"Give Trajectories, not {type(trajectories).__name__}. nt.collect and "
            "Trajectories.from_arrays make them."
        )
    if not len(trajectories):
        raise InputError("There is no trajectory to learn from. Collect or give at least one.")


def _joined(parts: Sequence[Columns]) -> Columns:
    for name, array in parts[0].items():
        for other in (part[name] for part in parts if part[name].shape[1:] != array.shape[1:]):
            raise InputError(
                f"These trajectories do not merge: some have {array.shape[1]} values in their "
                f"{name}, and others {other.shape[1]}."
            )
    return {name: np.concatenate([part[name] for part in parts]) for name in parts[0]}


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view
