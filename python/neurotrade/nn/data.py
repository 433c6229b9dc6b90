"""Checks of input arrays, and the tables from which batches are gathered."""

import math
from collections.abc import Iterable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from neurotrade._core import ops as native
from neurotrade.nn.device import Device
from neurotrade.nn.memory import Buffer, Floats, Matrix, Shape
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

T = TypeVar("T")


def of_kind(name: str, value: T, kind: type | tuple[type, ...], wanted: str) -> T:
    if isinstance(value, kind):
        return value
    raise InputError(f"{name} must be {wanted}, not {value!r:.80}.")


def as_shape(lengths: int | Iterable[int], least: int = 1) -> Shape:
    """As in NumPy, a plain number is a shape with one axis."""
    several = lengths if isinstance(lengths, Iterable) else [lengths]
    return tuple(checks.whole_number("A length", n, least) for n in several)


def as_floats(name: str, values: ArrayLike) -> Floats:
    if type(values) is np.ndarray and values.dtype == np.float32 and values.flags.c_contiguous:
        return values
    try:
        if values is None:  # NumPy would make it NaN
            raise TypeError("it is None")
        if np.iscomplexobj(values):
            raise TypeError("they are complex")
        with np.errstate(over="ignore"):
            return np.asarray(values, np.float32, order="C")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of real numbers: {error}.") from error


def finite(name: str, values: ArrayLike) -> Floats:
    floats = as_floats(name, values)
    if not native.all_finite(floats):
        place = np.isfinite(floats).argmin()
        row, *rest = map(int, np.unravel_index(place, floats.shape or (1,)))
        column = f", column {rest[0] if len(rest) == 1 else tuple(rest)}" if rest else ""
        raise InputError(
            f"{name} has {floats.flat[place]} in row {row}{column}. Every value must be finite "
            "and under 3e38 in size. Remove such rows, or replace the values."
        )
    return floats


def fitting(name: str, values: ArrayLike, shape: Shape) -> Floats:
    floats = finite(name, values)
    if floats.shape != shape:
        raise InputError(f"{name} must have shape {shape}, but has shape {floats.shape}.")
    return floats


class Table:
    """Samples that stay on the device while training draws batches from them.

    The CPU reads a float32 array without a copy. So do not change the array while you use the
    table.

    values: an array of shape (rows, ...).
    window: the number of rows in a sample. Sample i starts at row i, and each row is stored only
        once.
    name: the name of the table in error messages.
    """

    def __init__(self, values: ArrayLike, window: int | None = None, name: str = "table") -> None:
        self._values = finite(name, values)
        if self._values.ndim == 0 or self._values.size == 0:
            raise InputError(f"{name} has shape {self._values.shape}: it holds no samples.")
        if self._values.ndim == 1:
            self._values = self._values[:, None]
        rows, *row_shape = self._values.shape
        self.window = None if window is None else checks.whole_number("window", window, 1, rows)
        self.shape: Shape = (self.window, *row_shape) if self.window else tuple(row_shape)
        self._buffers: dict[Device, Buffer] = {}

    def __len__(self) -> int:
        return len(self._values) - (self.window or 1) + 1

    def __getstate__(self) -> dict[str, Any]:
        return {**vars(self), "_buffers": {}}

    @property
    def samples(self) -> Floats:
        """Internal: a view of shape (samples, *shape)."""
        if not self.window:
            return self._values
        windows = np.lib.stride_tricks.sliding_window_view(self._values, self.window, axis=0)
        return np.moveaxis(windows, -1, 1)

    def matrix(self, device: Device) -> Matrix:
        """Internal: the samples as rows on a device."""
        if device not in self._buffers:
            self._buffers[device] = device.table(self._values)
        return Matrix(self._buffers[device], len(self), math.prod(self.shape), self._values[0].size)
