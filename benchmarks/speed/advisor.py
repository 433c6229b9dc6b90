"""The MLP advisor and its optimizers."""

import ctypes
import itertools
from collections.abc import Iterator
from contextlib import suppress
from functools import partial

import numpy as np

import neurotrade as nt
from harness import machine, processes
from harness.data import FILES, ROOT, bars_of, minutes
from harness.tables import OURS, Row, Rows, alone, contest, mean_of, megabytes
from harness.timing import race, threads, timed
from peers import advisor_fitness as peers

SPREAD = 10
BROKER = nt.Broker("EURUSD", spread=SPREAD, swap=0)
POPULATION, EVALUATIONS = 50, 5_000


def late_generation(objective: nt.optimize.Objective, candidates: int = POPULATION) -> np.ndarray:
    """(candidates, weights): what a default search tries near its end, repeated as needed."""
    search = nt.optimize.Optimizer("cla", np.full(objective.dimensions, -5), 5, 0.01, POPULATION)
    search.run(objective, EVALUATIONS - 10 * POPULATION)
    return np.resize(search.ask(), (candidates, objective.dimensions))


def fitness() -> Rows:
    """The net profit of 50 candidates over 10,000 bars of EURUSD H1. They are a late generation of
    a real search, since many random ones can never trade, and we would skip those. The peers'
    results are checked against ours. They skip the closed hours and solve the last single-neuron
    layers for cut-offs, as we do, and they also assume a fixed spread and a profit that is linear
    in points. The Numba code is vectorized throughout, with a tanh of its own. The limit is the
    time of the network's multiply-adds alone in float32; we settle most bars in 16-bit integers."""
    bars, rows = bars_of()[:10_000], []
    for hidden in ("1|1", "4|6|2", "32|16"):
        model = nt.MLPAdvisor(hidden)
        job, objective = peers.Job.of(model, bars, SPREAD), model.objective(bars, BROKER)
        population = late_generation(objective)
        rivals = {
            OURS: objective,
            "Numba": peers.with_numba(job),
            "JAX": peers.with_jax(job),
            "PyTorch": peers.with_torch(job, compiled=False),
            "torch.compile": peers.with_torch(job, compiled=True),
        }
        points = 100 * rivals[OURS](population)
        for name in rivals.keys() - {OURS}:
            # Rounding flips the odd signal that lies on the threshold.
            agreeing = np.isclose(rivals[name](population), points, atol=0.5).mean()
            assert agreeing >= 0.8, f"{name} computes something else for {hidden}: {agreeing}"
        times = race({name: partial(f, population) for name, f in rivals.items()}, rounds=5)
        products = sum(a * b for a, b in itertools.pairwise(job.sizes))
        limit = machine.limit(2 * POPULATION * float(job.present.sum()) * products)
        rows.append(contest(f"Fitness, hidden layers {hidden}", times, 3, limit))
    yield from rows
    yield mean_of("Fitness", rows, goal=5)


def training() -> Rows:
    """A default `fit`, inputs included, beside the article's loop in plain C++ on one thread. The
    command is `neurotrade walk-forward mlp` on 15,216 bars of EURUSD H1, as a whole process. With a
    stop loss, the peer is a Numba fitness under our optimizer. Its inputs are ready, and it assumes
    a fixed spread, no swap and no margin rule."""
    bars = bars_of()[:10_000]
    source = ROOT / "benchmarks" / "peers" / "article_loop.cpp"
    article_fit = machine.compiled(source, "-std=c++20", "-O2").article_fit
    article_fit.restype = ctypes.c_double
    indicators = (
        nt.indicators.stochastic(bars.high, bars.low, bars.close).main,
        nt.indicators.rsi(nt.indicators.applied_price(bars, "typical")),
    )
    columns = bars.high, bars.low, bars.open, bars.close, *indicators, bars.seconds // 3600 % 24
    table, best = np.column_stack(columns)[14:], np.zeros(23)
    spread = ctypes.c_double(SPREAD * 1e-5)
    plain = partial(article_fit, table.ctypes, len(table), spread, EVALUATIONS, best.ctypes)
    points = 1e5 * plain()
    assert np.isclose(points, 100 * nt.MLPAdvisor().objective(bars, BROKER)(best[None])[0])
    runners = {OURS: lambda: nt.MLPAdvisor().fit(bars, BROKER), "plain C++": plain}
    yield contest("Training the advisor on 10,000 bars", race(runners), goal=50)
    with threads(1):
        yield contest("Training the advisor on 10,000 bars, one thread", race(runners), goal=None)

    walk = partial(processes.python, processes.command("walk-forward", "mlp", FILES["EURUSD"]))
    yield alone("The walk-forward command, 436 trainings", race({OURS: walk})[OURS], at_most=10)
    yield from _with_stops()
    model, long = nt.MLPAdvisor(), minutes(1_000_000)
    objective = model.objective(bars, BROKER)
    many = partial(objective, late_generation(objective, 5_000))
    yield alone("Fitness of 5,000 candidates", timed(many))
    yield alone("Training the advisor on 1,000,000 bars", timed(partial(model.fit, long)))
    code = "from harness.data import minutes, nt; nt.MLPAdvisor().fit(minutes(1_000_000))"
    yield alone("Peak memory of that process", processes.process_peak(code), 500e6, megabytes)


def _with_stops() -> Iterator[Row]:
    bars, model = bars_of()[:10_000], nt.MLPAdvisor(stop_loss=200)
    objective = model.objective(bars, BROKER)
    peer, population = (
        peers.with_numba(peers.Job.of(model, bars, SPREAD)),
        late_generation(objective),
    )
    assert np.isclose(peer(population), 100 * objective(population), atol=0.5).mean() >= 0.8
    lower = np.full(objective.dimensions, -5)
    search = partial(
        nt.optimize.maximize, peer, lower, 5, "cla", EVALUATIONS, step=0.01, population=POPULATION
    )
    runners = {OURS: partial(model.fit, bars, BROKER), "Numba": search}
    yield contest("Training the advisor with a stop loss of 200 points", race(runners), goal=2)
    for name, settings in {
        "a stop loss of 3 ATRs": {"stop_loss": "3atr"},
        "that stop loss and a risk of 1%": {"stop_loss": "3atr", "risk": 0.01},
        "the Sharpe ratio as its score": {"score": "sharpe_ratio"},
    }.items():
        fit = partial(nt.MLPAdvisor(**settings).fit, bars, BROKER)
        yield alone(f"Training the advisor with {name}", timed(fit))
    command = processes.command("walk-forward", "mlp", FILES["EURUSD"], "--stop-loss", "3atr")
    walk = timed(partial(processes.python, command))
    yield alone("The walk-forward command with `--stop-loss 3atr`", walk, at_most=60)


def overheads(dimensions: int) -> dict[str, float]:
    """Seconds per evaluation of each of our methods and of pygmo's, less the function's own."""
    import pygmo

    f, runners = nt.optimize.TestFunction("rosenbrock", dimensions), {}
    for name, variant in (("pygmo rand/1/exp", 2), ("pygmo rand/1/bin", 7)):
        search = pygmo.de(EVALUATIONS // POPULATION, variant=variant, ftol=0, xtol=0, seed=0)
        first = pygmo.population(pygmo.rosenbrock(dimensions), POPULATION, seed=0)
        runners[name] = partial(pygmo.algorithm(search).evolve, first)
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

    runners |= {"call": partial(f, points), "check": check_only}
    with threads(1):
        times = race(runners, rounds=5, seconds=0.02, per=EVALUATIONS)
    function = times.pop("call") - times.pop("check")
    return {name: time - function for name, time in times.items()}


def optimizers() -> Rows:
    """An optimizer's own time per evaluation, on one thread. Each searches Rosenbrock's function
    natively with 50 candidates for 100 generations, ours on a grid of 0.01, and the function's time
    is taken off. pygmo's default, rand/1/exp, changes about ten coordinates of a candidate however
    many it has. Its rand/1/bin and all of our methods draw every one anew."""
    by_size = {dimensions: overheads(dimensions) for dimensions in (23, 100)}
    for dimensions, times in by_size.items():
        theirs = {name: time for name, time in times.items() if name.startswith("pygmo")}
        for method in nt.optimize.METHODS:
            job = f"Optimizer `{method}`, {dimensions} dimensions"
            yield contest(job, {OURS: times[method]} | theirs, goal=None)
    slowest = EVALUATIONS * max(by_size[23][method] for method in nt.optimize.METHODS)
    fit = timed(partial(nt.MLPAdvisor().fit, bars_of()[:10_000]))
    yield alone("The slowest one's share of a default `fit`", slowest / fit, 0.25, "{:.0%}".format)
