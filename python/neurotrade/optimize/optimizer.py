"""The ask/tell interface, and the loop that drives it."""

import threading
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade._core import optimize as core
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_POPULATION_BYTES
from neurotrade.runtime.progress import Progress

Floats = NDArray[np.float64]
Function = Callable[[Floats], ArrayLike]  # (candidates, dimensions) -> (candidates,)

METHODS = tuple(core.method_names())

_SLICE_SECONDS = 0.1  # of native work between two looks at Ctrl-C and the progress bar


@dataclass(frozen=True, eq=False)
class Best:
    """The best point that a search has evaluated.

    x: the coordinates of the point.
    value: the function's value at the point. It is -inf if every value was NaN or -inf.
    evaluations: the number of candidates that the search evaluated.
    history: the best value so far, after each generation.
    """

    x: Floats
    value: float
    evaluations: int
    history: Floats


class Optimizer:
    """A search for the highest value within bounds.

    Call `ask` to get candidates, and then `tell` to report their values. You can pickle the search
    at any point. The resumed search gives the same result as a search without a pause.

    method: one of `METHODS`.
    lower: the lower bound, as one number or as a number for each coordinate. Its size is at most
        1e100.
    upper: the upper bound, in the same form.
    step: the grid's step, in the same form. If it is above 0, a coordinate takes only the values
        `lower + step * k`.
    population: the number of candidates in one generation. None means the method's own number.
    seed: the same seed gives the same candidates, at any thread count and on any instruction set.
    start: a point to start from. The nearest allowed point becomes the first candidate.
    parameters: the settings of the method itself.
    """

    def __init__(
        self,
        method: str,
        lower: ArrayLike,
        upper: ArrayLike,
        step: ArrayLike = 0,
        population: int | None = None,
        seed: int = 0,
        start: ArrayLike | None = None,
        **parameters: float,
    ) -> None:
        self.method = checks.choice("method", method, METHODS)
        parameters = {name: checks.number(name, value) for name, value in parameters.items()}
        if population is not None:
            parameters["population"] = checks.whole_number("population", population, 1, 2**53)
        given = {"lower": lower, "upper": upper, "step": step}
        vectors = _vectors(given if start is None else given | {"start": start})
        first = [] if start is None else vectors.pop().tolist()
        self._build((self.method, *vectors, first, checks.seed(seed), parameters))

    def _build(self, arguments: tuple[Any, ...]) -> None:
        self._arguments = arguments
        self._native = core.Optimizer(*arguments)
        self._lock = threading.RLock()  # a native run does not hold the GIL

    @property
    def native(self) -> Any:
        """Internal: for C++ to drive."""
        return self._native

    @property
    def population(self) -> int:
        """The number of candidates in one generation."""
        return self._native.population

    @property
    def evaluations(self) -> int:
        """The number of candidates that have been evaluated."""
        with self._lock:
            return self._native.generations * self.population

    @property
    def best(self) -> Best:
        """The best point so far. Its value is -inf until the search gets a higher value."""
        with self._lock:
            native = self._native
            return Best(native.best(), native.best_value, self.evaluations, native.history())

    def ask(self) -> Floats:
        """The next candidates, as (population, dimensions). They change only after `tell`."""
        with self._lock:
            return self._native.ask()

    def tell(self, values: ArrayLike) -> None:
        """Report the value of each candidate, in the order of `ask`. NaN and -inf rank last."""
        values = _numbers("The values", values)
        if values.shape not in ((self.population,), (self.population, 1)):
            raise InputError(
                f"Expected {self.population} values, one for each row of the candidates, but got "
                f"shape {values.shape}. A function of one point needs a loop over the rows."
            )
        with self._lock:
            self._native.tell(values)

    def run(self, f: Function, evaluations: int, progress: bool | None = None) -> Best:
        """Make at most `evaluations` more evaluations of `f`, and return `best`.

        The search runs whole generations. After Ctrl-C or an error in `f`, it keeps the finished
        generations, and you can continue it.
        """
        checks.function("f", f)
        if checks.whole_number("evaluations", evaluations, 1, 2**62) < self.population:
            raise InputError(
                f"{evaluations} evaluations are fewer than one generation of {self.population}. "
                "Raise evaluations or lower population."
            )
        native, spent = self._native, self.evaluations
        until = (spent + evaluations) // self.population
        with Progress("Optimizing", until * self.population - spent, progress) as bar:
            while native.generations < until:
                if isinstance(f, core.Objective):
                    with self._lock:
                        native.run(f, until, _SLICE_SECONDS)
                else:
                    self.tell(f(self.ask()))
                bar.update(self.evaluations - spent, f"best {native.best_value:.6g}")
        return self.best

    def __getstate__(self) -> tuple[Any, dict[str, Floats]]:
        with self._lock:
            return self._arguments, self._native.save()

    def __setstate__(self, state: tuple[Any, dict[str, Floats]]) -> None:
        arguments, saved = state
        self.method = arguments[0]
        self._build(arguments)
        self._native.load(saved)

    def __repr__(self) -> str:
        return f"<Optimizer {self.method}, population {self.population}>"


def maximize(
    f: Function,
    lower: ArrayLike,
    upper: ArrayLike,
    method: str = "cla",
    evaluations: int = 10_000,
    seed: int = 0,
    step: ArrayLike = 0,
    population: int | None = None,
    start: ArrayLike | None = None,
    progress: bool | None = None,
    **parameters: float,
) -> Best:
    """Search for the highest value of `f` within the bounds.

    `f` takes an array of (n, d) candidates and returns n values. An `Objective`, such as an
    advisor's, knows its size, so its bounds may be plain numbers. After Ctrl-C, the attribute
    `best` of the `KeyboardInterrupt` holds the best point so far. `Optimizer` describes the other
    settings.

    evaluations: the largest number of candidates to evaluate. It is rounded down to whole
        generations.
    progress: whether to show a progress bar. None shows it only in a terminal.
    """
    if isinstance(f, core.Objective) and np.isscalar(lower):
        lower = np.full(f.dimensions, lower)
    optimizer = Optimizer(method, lower, upper, step, population, seed, start, **parameters)
    try:
        return optimizer.run(f, evaluations, progress)
    except KeyboardInterrupt as interrupt:
        vars(interrupt)["best"] = optimizer.best
        raise


def _numbers(name: str, values: ArrayLike) -> Floats:
    try:
        return np.asarray(values, dtype=np.float64)
    except (OverflowError, TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers: {error}.") from None


def _vectors(given: dict[str, ArrayLike]) -> list[Floats]:
    """Copies of one length, with each plain number repeated."""
    arrays = {name: _numbers(name, values) for name, values in given.items()}
    shapes = {array.shape for array in arrays.values() if array.ndim} or {(1,)}
    shape = shapes.pop()
    if shapes or len(shape) > 1:
        found = ", ".join(f"{name} {array.shape}" for name, array in arrays.items() if array.ndim)
        raise InputError(
            "Give each bound as one number, or as one number for each coordinate. The shapes are: "
            f"{found}."
        )
    if 8 * shape[0] > MAX_POPULATION_BYTES:
        raise InputError(
            f"{shape[0]:,} coordinates need more than the limit of 1 GiB. Use fewer coordinates."
        )
    return [np.full(shape, array) for array in arrays.values()]
