"""The optimizers' own cost per evaluation, beside pygmo's differential evolution.

Both sides search Rosenbrock's function natively, on one thread, with 50 candidates for 100
generations. The function's time, measured on our copy of the same loop, is taken off both.
"""

from contextlib import suppress
from functools import partial

import numpy as np
import pygmo

import neurotrade as nt
from harness import EURUSD, duration, print_table, race

POPULATION, GENERATIONS = 50, 100
EVALUATIONS = POPULATION * GENERATIONS


def overheads(dimensions: int) -> dict[str, float]:
    f = nt.optimize.TestFunction("rosenbrock", dimensions)
    runners = {}
    for name, variant in (("pygmo DE, default (rand/1/exp)", 2), ("pygmo DE, rand/1/bin", 7)):
        algorithm = pygmo.algorithm(pygmo.de(GENERATIONS, variant=variant, ftol=0, xtol=0, seed=0))
        first = pygmo.population(pygmo.rosenbrock(dimensions), POPULATION, seed=0)
        runners[name] = partial(algorithm.evolve, first)
    for method in nt.optimize.METHODS:
        runners[method] = partial(
            nt.optimize.maximize, f, -5, 10, method, EVALUATIONS, step=0.01, population=POPULATION
        )
    points = np.ones((EVALUATIONS, dimensions))
    spoilt = points.copy()
    spoilt[-1, -1] = np.nan

    def check_only() -> None:  # a call from Python also checks its input; a search does not
        with suppress(nt.InputError):
            f(spoilt)

    times = race(runners | {"call": partial(f, points), "check": check_only}, seconds=0.02)
    function = times.pop("call") - times.pop("check")
    print(f"{dimensions} dimensions: the function takes {duration(function / EVALUATIONS)}")
    return {name: (time - function) / EVALUATIONS for name, time in times.items()}


def main() -> None:
    fit = partial(nt.MLPAdvisor().fit, nt.read_bars(EURUSD)[:10_000])
    fit_time, threads = race({"fit": fit})["fit"], nt.get_threads()
    nt.set_threads(1)
    columns = [overheads(23), overheads(100)]
    peer = next(iter(columns[0]))
    print_table(
        ["method", "23 dimensions", "100 dimensions"],
        (
            [
                name,
                *(f"{duration(each[name])} ({each[peer] / each[name]:.1f}x)" for each in columns),
            ]
            for name in columns[0]
        ),
    )
    shares = {name: columns[0][name] * EVALUATIONS / fit_time for name in nt.optimize.METHODS}
    print(f"Of a default fit, which takes {duration(fit_time)} on {threads} threads:")
    print(", ".join(f"{name} {share:.0%}" for name, share in shares.items()))


if __name__ == "__main__":
    main()
