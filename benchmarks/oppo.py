"""OPPO's training step beside PyTorch, a default fit, and the article's collection.

python benchmarks/oppo.py steps [default] [paper] | fit | collection [PASSES]
"""

import sys
import time

import numpy as np

import neurotrade as nt
from harness import EURUSD, duration, print_table, race

SIZES = {  # a learner, and the updates in one timed call
    "default": (nt.OPPO(device="cpu").learner(), 50),
    "paper": (nt.offline.OPPO(preset="paper", device="cpu"), 1),
}


def steps(bars, *names):
    from peers import oppo_step

    passes, rows = nt.collect(nt.OPPO(), bars, passes=200, length=256), []
    for name in names or SIZES:
        learner, updates = SIZES[name]
        learner.train(passes, 1)
        # The loop inside `train`, which draws, gathers and scales its batches.
        lesson, rng = learner._lesson(passes, 10**6), np.random.default_rng(0)
        everything = np.arange(passes.steps)
        arrays = learner._inputs(passes, everything), passes.actions
        shared = learner, *arrays, learner._group_sizes, learner._span(passes), updates
        runners = {
            "ours": lambda: lesson(rng, updates),  # noqa: B023
            "eager": oppo_step.runner(*shared, compiled=False),
            "compiled": oppo_step.runner(*shared, compiled=True),
        }
        ours, *peers = (seconds / updates for seconds in race(runners, rounds=3).values())
        rows.append([name, duration(ours), *(f"{duration(p)} ({p / ours:.1f}x)" for p in peers)])
    print_table(["size", "neurotrade", "PyTorch", "torch.compile"], rows)


def fit(bars):
    for mode in ("paper", "article"):
        start = time.perf_counter()
        nt.OPPO(mode=mode, device="cpu").fit(bars)
        print(f"fit, {mode} mode, {len(bars):,} bars: {duration(time.perf_counter() - start)}")


def collection(bars, passes=500):
    start = time.perf_counter()
    found = nt.collect(nt.OPPO(preset="article"), bars, passes=int(passes))
    seconds = time.perf_counter() - start
    print(f"{found!r}: {duration(seconds)}, {duration(seconds / found.steps)} a step")


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (steps, fit, collection)}
    for job in [jobs[sys.argv[1]]] if sys.argv[1:] else jobs.values():
        job(nt.read_bars(EURUSD)["2023-01":"2023-07"], *sys.argv[2:])
