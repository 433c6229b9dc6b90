"""The MLP advisor beside its peers.

python benchmarks/advisor.py [fitness] [fit] [growth] [device] [command]
"""

import ctypes
import statistics
import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np

import neurotrade as nt
from harness import EURUSD, duration, print_table, race
from neurotrade.runtime import opencl
from peers import advisor_fitness as peers

SPREAD = 10
BROKER = nt.Broker("EURUSD", spread=SPREAD, swap=0)


def population_for(model: nt.MLPAdvisor, candidates: int = 50) -> np.ndarray:
    shape = candidates, nt.MLP(model.layers).weight_count
    return np.random.default_rng(0).uniform(-5, 5, shape).round(2)


def fitness(bars: nt.Bars) -> None:
    rows, ratios = [], []
    for hidden in ("1|1", "4|6|2", "32|16"):
        model = nt.MLPAdvisor(hidden)
        job, population = peers.Job.of(model, bars, SPREAD), population_for(model)
        ours = model.objective(bars, BROKER)
        theirs = {
            "Numba": peers.with_numba(job),
            "JAX": peers.with_jax(job),
            "PyTorch": peers.with_torch(job, compiled=False),
            "compiled": peers.with_torch(job, compiled=True),
        }
        for name, peer in theirs.items():
            # Rounding flips the odd signal that lies on the threshold.
            agreeing = np.isclose(peer(population), 100 * ours(population), atol=0.5).mean()
            assert agreeing >= 0.8, f"{name} computes something else for {hidden}: {agreeing}"
        times = race(
            {name: partial(f, population) for name, f in ({"ours": ours} | theirs).items()}
        )
        ratios.append(min(times[name] for name in theirs) / times["ours"])
        rows.append(
            [hidden.replace("|", "\\|"), *map(duration, times.values()), f"{ratios[-1]:.1f}x"]
        )
    print_table(["hidden layers", "neurotrade", *theirs, "over the fastest"], rows)
    print(f"Geometric mean: {statistics.geometric_mean(ratios):.1f}x\n")


def fit(bars: nt.Bars) -> None:
    with tempfile.TemporaryDirectory() as folder:
        source, library = Path(__file__).parent / "peers" / "article_loop.cpp", f"{folder}/loop.so"
        subprocess.run(
            ["c++", "-std=c++20", "-O2", "-shared", "-fPIC", source, "-o", library], check=True
        )
        article_fit = ctypes.CDLL(library).article_fit
    article_fit.restype = ctypes.c_double
    typical = (bars.high + bars.low + bars.close) / 3
    indicators = (
        nt.indicators.stochastic(bars.high, bars.low, bars.close).main,
        nt.indicators.rsi(typical),
    )
    columns = bars.high, bars.low, bars.open, bars.close, *indicators, bars.seconds // 3600 % 24
    table, best = np.column_stack(columns)[14:], np.zeros(23)
    plain = partial(
        article_fit, table.ctypes, len(table), ctypes.c_double(SPREAD * 1e-5), 5_000, best.ctypes
    )
    points = 1e5 * plain()
    assert np.isclose(points, 100 * nt.MLPAdvisor().objective(bars, BROKER)(best[None])[0])
    times = race({"ours": lambda: nt.MLPAdvisor().fit(bars, BROKER), "plain": plain}, rounds=3)
    row = [*map(duration, times.values()), f"{times['plain'] / times['ours']:.0f}x"]
    print_table(["default fit", "plain C++", "ratio"], [row])


def growth(_: nt.Bars) -> None:
    model, rows = nt.MLPAdvisor(), []
    for count, candidates in ((10_000, 50), (10_000, 5_000), (100_000, 50), (1_000_000, 50)):
        objective = model.objective(nt.synthetic.random_walk(count), BROKER)
        seconds = race({"": partial(objective, population_for(model, candidates))}, rounds=3)[""]
        rows.append(
            [
                f"{count:,}",
                f"{candidates:,}",
                duration(seconds),
                duration(seconds / count / candidates),
            ]
        )
    print_table(["bars", "candidates", "fitness", "per bar and candidate"], rows)
    script = (
        "import time, neurotrade as nt; bars = nt.synthetic.random_walk(1_000_000);"
        "start = time.perf_counter(); nt.MLPAdvisor().fit(bars);"
        "peak = open('/proc/self/status').read().split('VmHWM:')[1].split()[0];"
        "print(f'A million bars: {time.perf_counter() - start:.2f} s, {int(peak) >> 10} MiB')"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def device(_: nt.Bars) -> None:
    """JAX takes a GPU if it was installed for one, and so does "opencl"."""
    import jax

    model, bars = nt.MLPAdvisor(), nt.synthetic.random_walk(100_000)
    population = population_for(model, 4_096)
    rivals = {
        "cpu": model.objective(bars, BROKER),
        f"OpenCL on {opencl.choose('opencl').info.name}": model.replace(device="opencl").objective(
            bars, BROKER
        ),
        f"JAX on {jax.default_backend()}": peers.with_jax(peers.Job.of(model, bars, SPREAD)),
    }
    times = race({name: partial(f, population) for name, f in rivals.items()}, rounds=3)
    print_table(list(times), [map(duration, times.values())])


def command(_: nt.Bars) -> None:
    words = sys.executable, "-m", "neurotrade", "walk-forward", "mlp", EURUSD
    run = partial(subprocess.run, words, check=True, capture_output=True)
    print(f"The whole walk-forward command: {duration(race({'': run}, rounds=3)[''])}")


if __name__ == "__main__":
    eurusd = nt.read_bars(EURUSD)[:10_000]
    for part in (fitness, fit, growth, device, command):
        if part.__name__ in sys.argv[1:] or not sys.argv[1:]:
            part(eurusd)
