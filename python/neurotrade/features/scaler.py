"""`Scaler`: which values of a row a network sees, and on what scale."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import features as core
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.files import Arrays


@dataclass(frozen=True, eq=False)
class Scaler:
    """Picks `columns` from rows of `size` values, and gives (value - mean) * factor.

    The result is cut off at +-limit, so that one extreme bar cannot fill a network with infinities.
    """

    size: int
    columns: NDArray[np.int64]
    mean: NDArray[Any]
    factor: NDArray[Any]
    limit: float

    @classmethod
    def of(cls, rows: NDArray[Any], limit: float, columns: Iterable[int] | None = None) -> Self:
        """Scales to the standard deviations of `rows`, in the precision of `rows`.

        A constant column gets the factor 0. The model learned nothing from it, so its later changes
        must not count.
        """
        picked = np.array(list(range(rows.shape[1]) if columns is None else columns), np.int64)
        mean, deviation = np.array(core.moments((rows, 0)))[:, picked]
        rounding = (1e-7 if rows.dtype == np.float32 else 1e-12) * np.abs(mean)
        factor = np.divide(1, deviation, np.zeros_like(mean), where=deviation > rounding + 1e-30)
        return cls(rows.shape[1], picked, mean.astype(rows.dtype), factor.astype(rows.dtype), limit)

    @cached_property
    def native(self) -> core.Scaler:
        lists = (values.tolist() for values in (self.columns, self.mean, self.factor))
        return core.Scaler(self.size, *lists, self.limit)

    def apply(self, rows: NDArray[Any], spare: int = 0) -> NDArray[np.float32]:
        """(rows, columns + spare), with the spare columns left for the caller to fill."""
        return self.native.apply(rows, spare)

    def sees(self, columns: Iterable[int]) -> bool:
        """Whether any of these columns affects the result."""
        return not set(self.columns[self.factor != 0].tolist()).isdisjoint(columns)

    def without(self, column: int) -> Self:
        return replace(self, factor=np.where(self.columns == column, 0, self.factor))

    def arrays(self) -> Arrays:
        own = {"size": np.array(self.size, np.int64), "columns": self.columns}
        return own | {"mean": self.mean, "factor": self.factor}

    @classmethod
    def from_arrays(cls, arrays: Arrays, limit: float) -> Self:
        size = checks.whole_number("size", arrays["size"].item(), 1, 2**24)
        columns, mean, factor = arrays["columns"], arrays["mean"], arrays["factor"]
        fits = columns.dtype == np.int64 and columns.shape == mean.shape == factor.shape
        inside = columns.ndim == 1 and ((columns >= 0) & (columns < size)).all()
        if not (fits and inside and np.isfinite([mean, factor]).all()):
            raise InputError("the scaling does not fit the inputs")
        return cls(size, columns, mean, factor, limit)

    def __reduce__(self) -> tuple[Any, ...]:
        return self.from_arrays, (self.arrays(), self.limit)  # without the native one
