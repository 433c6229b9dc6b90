"""What can be trained: named weights in one flat vector on a device, with the optimizer's state."""

import math
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self, cast

import numpy as np
from numpy.typing import ArrayLike

from neurotrade.nn.data import finite, fitting, of_kind
from neurotrade.nn.device import Device, find_device
from neurotrade.nn.memory import ALIGNMENT, Buffer, Floats, Matrix, Scratch, Shape, Total, round_up
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError, unknown
from neurotrade.runtime.limits import MAX_PARAMETERS

_MOMENTS = ("first", "second")


class Initial(NamedTuple):
    """The first values of one of a layer's arrays. They are uniform in centre +- spread.

    shape: the shape of the array.
    spread: half the width of the range.
    centre: a number, or an array that broadcasts to `shape`.
    statistic: if True, the array is saved but not trained.
    """

    shape: Shape
    spread: float = 0.0
    centre: ArrayLike = 0.0
    statistic: bool = False


class Parameter:
    """One array in a model's flat vector."""

    def __init__(self, buffer: Buffer, offset: int, initial: Initial) -> None:
        self.buffer, self.offset, self.shape = buffer, offset, initial.shape
        self.statistic = initial.statistic
        self.size = math.prod(self.shape)

    @property
    def matrix(self) -> Matrix:
        return self.view(self.buffer, self.offset)

    def view(self, memory: Buffer | Scratch | Total, offset: int) -> Matrix:
        """A matrix of this shape elsewhere."""
        cols = self.shape[-1]
        return Matrix(memory, self.size // cols, cols, cols, offset)

    def read(self) -> Floats:
        return self.buffer.read(self.offset, self.size).reshape(self.shape)

    def write(self, name: str, values: ArrayLike) -> None:
        self.buffer.write(fitting(name, values, self.shape), self.offset)


def named_arrays(weights: Mapping[str, ArrayLike]) -> Mapping[str, ArrayLike]:
    return of_kind("weights", weights, Mapping, "a dict of arrays by name")


def first_weights(
    initials: Mapping[str, Initial], given: Mapping[str, ArrayLike], seed: int
) -> Iterator[tuple[str, ArrayLike]]:
    for place, (name, (shape, spread, centre, _)) in enumerate(initials.items()):
        if (values := given.get(name)) is None:
            uniform = np.random.default_rng([seed, 0, place]).random(shape, np.float32)
            values = (uniform - 0.5) * (2 * spread) + np.asarray(centre, np.float32)
        yield name, values


class Model(files.Storable):
    """The base class of `Sequential` and `Vector`, which you can train and save.

    steps: the number of updates that the optimizer has made.
    """

    def __init__(self, device: str, seed: int) -> None:
        self.seed = checks.seed(seed)
        self.device_name = device
        self.device: Device = find_device(device)
        self.parameters: dict[str, Parameter] = {}
        self.steps = 0
        self._buffer: Buffer | None = None
        self._moments: list[Buffer] = []
        self._moments_for: list[Any] = []  # the optimizer's kind, and the ranges that it trains
        self._last_good: Buffer | None = None

    @property
    def weights(self) -> dict[str, Floats]:
        """A copy of every array, stored statistics included."""
        return {name: parameter.read() for name, parameter in self.parameters.items()}

    def set_weights(self, weights: Mapping[str, ArrayLike]) -> None:
        """Replace some or all of the arrays. If any array is unsuitable, nothing changes."""
        for name, values in named_arrays(weights).items():
            if name not in self.parameters:
                raise unknown("weight", name, self.parameters)
            fitting(name, values, self.parameters[name].shape)
        for name, values in weights.items():
            self.parameters[name].write(name, values)
        self._last_good = None

    def trainable(self) -> Iterator[Parameter]:
        """Internal: the arrays that training changes."""
        return (p for p in self.parameters.values() if not p.statistic)

    def trainable_ranges(self) -> list[Matrix]:
        """Internal: the trainable weights, as the fewest ranges of the flat vector."""
        spans: list[list[int]] = []
        for parameter in self.trainable():
            if not spans or spans[-1][1] != parameter.offset:
                spans.append([parameter.offset, 0])
            spans[-1][1] = parameter.offset + round_up(parameter.size, ALIGNMENT)
        buffer = cast(Buffer, self._buffer)
        return [Matrix(buffer, 1, end - start, end - start, start) for start, end in spans]

    def moments(self, count: int) -> list[Buffer]:
        """Internal: the optimizer's state. It restarts if its kind or the frozen layers change."""
        assert self._buffer
        purpose = [count, *([m.offset, m.cols] for m in self.trainable_ranges())]
        if purpose != self._moments_for:
            self._moments = [self.device.allocate(self._buffer.size) for _ in range(count)]
            self._moments_for, self.steps = purpose, 0
        return self._moments

    @property
    def flat(self) -> Buffer:
        """Internal: all the arrays."""
        assert self._buffer
        return self._buffer

    def is_finite(self) -> bool:
        """Internal: whether every weight is finite."""
        return bool(self.flat.finite_rows()[0])

    def snapshot(self) -> Buffer:
        """Internal: a copy of the flat vector, on its device."""
        return self.device.copy_of(self.flat)

    def restore(self, snapshot: Buffer) -> None:
        """Internal: go back to a `snapshot`."""
        self.flat.copy_from(snapshot)
        self._last_good = None

    def remember(self, snapshot: Buffer) -> None:
        """Internal: note weights that gave a finite loss."""
        self._last_good = snapshot

    def recover(self, snapshot: Buffer) -> None:
        """Internal: go back to the last weights that gave a finite loss, else to `snapshot`."""
        self.restore(snapshot if self._last_good is None else self._last_good)
        for moment in self._moments:
            moment.write(np.zeros(moment.size, np.float32))
        self.steps = 0

    def _allocate(self, initials: Mapping[str, Initial], given: Mapping[str, ArrayLike]) -> None:
        count = sum(math.prod(initial.shape) for initial in initials.values())
        if count > MAX_PARAMETERS:
            raise InputError(
                f"This network would have {count:,} parameters, and the limit is "
                f"{MAX_PARAMETERS:,}. Use smaller layers."
            )
        # Statistics come last, so that they do not break up the trained ranges.
        offsets, size = {}, 0
        for name in sorted(initials, key=lambda name: initials[name].statistic):
            offsets[name] = size
            size += round_up(math.prod(initials[name].shape), ALIGNMENT)
        buffer = self.device.allocate(max(size, 1))
        parameters = {name: Parameter(buffer, offsets[name], initials[name]) for name in initials}
        for name, values in first_weights(initials, given, self.seed):
            parameters[name].write(name, values)
        self._buffer, self.parameters = buffer, parameters

    def to_stored(self) -> files.Stored:
        """Settings, weights and the optimizer's state, for a file of its own or a larger one."""
        settings = {"seed": self.seed, "steps": self.steps, **self._settings()}
        settings["moments"] = self._moments_for
        arrays = self.weights
        for name, moment in zip(_MOMENTS, self._moments, strict=False):
            ranges = self._moments_for[1:]
            arrays[f"optimizer.{name}"] = np.concatenate([moment.read(*span) for span in ranges])
        return files.Stored(type(self).__name__.lower(), settings, arrays)

    @classmethod
    def from_stored(cls, stored: files.Stored, device: str = "cpu") -> Self:
        if stored.kind != cls.__name__.lower():
            raise InputError(f"This file holds a {stored.kind}, not a {cls.__name__}.")
        settings = stored.settings
        weights = {k: v for k, v in stored.arrays.items() if not k.startswith("optimizer.")}
        model = cls._from_settings(settings, weights, device)
        model.steps = checks.whole_number("steps", settings["steps"])
        if settings["moments"]:
            model._load_moments(settings["moments"], stored.arrays)
        return model

    def _load_moments(self, purpose: list[Any], arrays: files.Arrays) -> None:
        count, *ranges = purpose
        size = self._buffer.size if self._buffer else 0
        for name in _MOMENTS[: checks.whole_number("moments", count, 1, 2)]:
            moment, done = np.zeros(size, np.float32), 0
            for start, length in ranges:
                checks.whole_number("a trained range", start + length, max(start, length, 1), size)
                moment[start : start + length] = arrays[f"optimizer.{name}"][done : done + length]
                done += length
            self._moments.append(self.device.allocate(max(size, 1)))
            self._moments[-1].write(moment)
        self._moments_for = purpose

    @classmethod
    def load(cls, path: files.PathLike, device: str = "cpu") -> Self:
        """Open a file that `save` wrote, on any device."""
        stored = files.read(path)
        find_device(device)  # or the file would get the blame for a missing one
        with files.understanding(path, "network"):
            return cls.from_stored(stored, device)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_stored, (self.to_stored(), self.device_name)

    def _settings(self) -> dict[str, Any]:
        raise NotImplementedError

    @classmethod
    def _from_settings(
        cls, settings: Mapping[str, Any], weights: files.Arrays, device: str
    ) -> Self:
        raise NotImplementedError


class Vector(Model):
    """One trainable array. `graph.vector(v)` gives a copy to every sample of the batch."""

    def __init__(self, values: ArrayLike, device: str = "cpu", seed: int = 0) -> None:
        super().__init__(device, seed)
        floats = np.atleast_1d(finite("values", values))
        if floats.size == 0:
            raise InputError("A Vector needs at least one value.")
        self._allocate({"values": Initial(floats.shape)}, {"values": floats})

    @property
    def values(self) -> Floats:
        """A copy of the present values."""
        return self.parameters["values"].read()

    def _settings(self) -> dict[str, Any]:
        return {}

    @classmethod
    def _from_settings(
        cls, settings: Mapping[str, Any], weights: files.Arrays, device: str
    ) -> Self:
        return cls(weights["values"], device, settings["seed"])
