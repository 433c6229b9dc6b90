"""`Effects`: a forecast that is a sum of a few terms, as cpp/effects/effects.hpp defines them."""

from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import effects as core
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.forecaster.shapes import QUANTILES


class Bins(NamedTuple):
    edges: NDArray[np.float32]  # (9, inputs)
    levels: NDArray[np.int32]  # (inputs,)

    @classmethod
    def of(cls, quantiles: NDArray[np.float32], levels: NDArray[np.int32]) -> Self:
        """Each edge lies a little from its quantile towards the median, so that equal values share
        a bin.
        """
        inwards = np.where(np.array(QUANTILES) > 0.5, -1e-4, 1e-4)[:, None]
        return cls(np.ascontiguousarray(quantiles + inwards, np.float32), levels)


def quantiles_of(sample: NDArray[np.float32]) -> NDArray[np.float32]:
    """From (rows, inputs) to (9, inputs)."""
    ordered = np.empty(sample.shape[::-1], np.float32)
    for first in range(0, len(sample), 128):  # a block at a time stays in the cache
        ordered[:, first : first + 128] = sample[first : first + 128].T
    ordered.sort()
    return ordered[:, (np.array(QUANTILES) * len(sample)).astype(int)].T


class Terms(NamedTuple):
    signals: NDArray[np.int32]
    conditions: NDArray[np.int32]
    steps: NDArray[np.float32]  # (terms, the most bins of a condition)


@dataclass(frozen=True, eq=False)
class Effects:
    bins: Bins
    terms: Terms  # the strongest first
    sizes: NDArray[np.float32]  # each term's root mean square on the training bars

    def predict(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        return core.forecasts(self.bins, self.terms, inputs)

    @property
    def inputs_used(self) -> list[int]:
        """The places of the inputs that the terms use, with the most important first."""
        both = np.column_stack(self.terms[:2]).ravel()
        return list(dict.fromkeys(both[both >= 0].tolist()))

    def without(self, place: int) -> Self:
        kept = (self.terms.signals != place) & (self.terms.conditions != place)
        return replace(self, terms=Terms._make(a[kept] for a in self.terms), sizes=self.sizes[kept])

    def in_words(self, names: tuple[str, ...], most: int) -> list[str]:
        """The strongest terms, each as a clause."""
        words = []
        for signal, condition, steps in list(zip(*self.terms, strict=True))[:most]:
            if signal < 0 and condition < 0:
                words.append(f"the price drifts {'up' if steps[0] > 0 else 'down'}")
            elif signal < 0:
                words.append(f"the next move depends on '{names[condition]}'")
            elif condition < 0:
                way = "with" if steps[0] > 0 else "against"
                words.append(f"the next move goes {way} '{names[signal]}'")
            else:
                words.append(f"the effect of '{names[signal]}' depends on '{names[condition]}'")
        return words

    def arrays(self) -> files.Arrays:
        return self.bins._asdict() | self.terms._asdict() | {"sizes": self.sizes}

    @classmethod
    def from_arrays(cls, arrays: files.Arrays) -> Self:
        parts: list[Any] = [kind._make(arrays[n] for n in kind._fields) for kind in (Bins, Terms)]
        effects = cls(parts[0], parts[1], arrays["sizes"].reshape(len(arrays["signals"])))
        effects.predict(np.zeros((1, effects.bins.levels.size), np.float32))  # checks the sizes
        if not (np.isfinite(arrays["steps"]).all() and arrays["steps"].ndim == 2):
            raise InputError("its effects are not finite")
        return effects
