"""Native functions with a known maximum, to try methods on."""

from typing import Self

import numpy as np

from neurotrade._core import optimize as core
from neurotrade.runtime import checks
from neurotrade.runtime.limits import MAX_POPULATION_BYTES


class TestFunction(core.TestFunction):
    """A function with a known maximum, for trying the optimizers. It is an `Objective`.

    "hilly" is smooth, "forest" has sharp peaks, and "megacity" has steps. These three are A. Dik's
    test stand. Each pair of coordinates gives a value from 0 to 1, and the function is the mean of
    these values. Outside the bounds `lower` and `upper`, the function is 0. "rosenbrock" is the
    negative of Rosenbrock's function, so its maximum is 0.
    """

    __test__ = False  # keeps pytest from collecting it where it is imported

    def __init__(self, name: str, dimensions: int) -> None:
        self.name = checks.choice("test function", name, self.names())
        size = checks.whole_number("dimensions", dimensions, 2, MAX_POPULATION_BYTES // 8)
        super().__init__(self.name, size)
        self.lower, self.upper = (np.resize(pair, size) for pair in self._pair_bounds())

    def __reduce__(self) -> tuple[type[Self], tuple[str, int]]:
        return type(self), (self.name, self.dimensions)
