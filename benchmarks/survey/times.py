"""Every public call and command over sizes, threads and instruction sets."""

import itertools
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from harness import processes
from harness.data import bars_of, minutes
from harness.profile import python_share
from harness.tables import Rows, duration, megabytes
from harness.timing import Runner, threads, timed, turn
from neurotrade._core import runtime
from survey import jobs

SMALL, USUAL, TENTH, LARGE = 500, 15_000, 100_000, 1_000_000
NARROWER_SET = runtime.supported_isas()[-2:][0]


@contextmanager
def scenes() -> Iterator[dict[int, jobs.Scene]]:
    markets = bars_of("GOOGL")[-SMALL:], bars_of("ETHUSDT")[-USUAL:], minutes(TENTH), minutes(LARGE)
    with tempfile.TemporaryDirectory() as folder:
        yield {len(bars): jobs.Scene(bars, Path(tempfile.mkdtemp(dir=folder))) for bars in markets}


def on_narrower_set(run: Runner) -> float:
    before = runtime.active_isa()
    runtime.set_isa(NARROWER_SET)
    try:
        return timed(run)
    finally:
        runtime.set_isa(before)


def calls() -> Rows:
    """The bars are ones that nothing was tuned on: 500 daily bars of Alphabet's stock, 15,000
    hourly ones of ETHUSDT, and a quarter of EURUSD M1 repeated up to 1,000,000. A cell has the time
    on all threads, then on one. Models are trained briefly and have odd sizes
    (`benchmarks/survey/jobs.py`).

    Growth is the time for 1,000,000 bars over that for 100,000; above 10 the data has left the
    cache. Memory is the rise during the largest call. The last two columns are for 15,000 bars: the
    time with the next narrower instruction set forced, and the share of a sampling profile that
    falls in the Python interpreter."""
    with scenes() as by_size:
        for name, job in jobs.CALLS.items():
            runs = {size: job(scene) for size, scene in by_size.items()}
            runs[SMALL]()  # imports what the call needs
            times = {size: timed(run) for size, run in runs.items()}
            row = {"call": f"`{name}`"}
            with threads(1):
                for size in (SMALL, USUAL):
                    row[f"{size:,} bars"] = (
                        f"{duration(times[size])}, {duration(timed(runs[size]))}"
                    )
                single: list[float] = []
                memory = processes.peak_rise(lambda: single.append(turn(runs[LARGE])))  # noqa: B023
            yield row | {
                f"{LARGE:,} bars": f"{duration(times[LARGE])}, {duration(single[0])}",
                "growth": f"{times[LARGE] / times[TENTH]:.0f}x",
                "memory": megabytes(memory),
                NARROWER_SET: duration(on_narrower_set(runs[USUAL])),
                "Python": f"{python_share(runs[USUAL]):.0%}",
                "_seconds": times[LARGE],
            }


def commands() -> Rows:
    """Whole processes on the same bars and models, as MetaTrader 5 exports, one run each. A cell
    has the time on all threads, then on one. Memory is the peak of the largest run's main
    process."""
    numbers = itertools.count()

    def run(scene: jobs.Scene, words: list[object], **variables: str) -> tuple[float, int]:
        new, peaks = scene.folder / f"new{next(numbers)}", []
        code = processes.command(*(str(word).format(new=new) for word in words))
        code = f"import os; os.chdir({str(scene.folder)!r}); {code}"
        seconds = turn(lambda: peaks.append(processes.process_peak(code, **variables)))
        return seconds, peaks[0]

    with scenes() as by_size:
        planned = {size: jobs.commands(by_size[size]) for size in (SMALL, USUAL, LARGE)}
        for name in planned[SMALL]:
            row = {"command": f"`{name}`"}
            for size, words in planned.items():
                once = partial(run, by_size[size], words[name])
                single = once(NEUROTRADE_THREADS="1")[0]  # first, so that it warms the caches
                seconds, memory = once()
                row[f"{size:,} bars"] = f"{duration(seconds)}, {duration(single)}"
            narrow = run(by_size[USUAL], planned[USUAL][name], NEUROTRADE_ISA=NARROWER_SET)[0]
            yield row | {
                "memory": megabytes(memory),
                NARROWER_SET: duration(narrow),
                "_seconds": seconds,
            }
        for name, words in jobs.commands_without_bars(by_size[USUAL]).items():
            run(by_size[USUAL], words)
            seconds, memory = run(by_size[USUAL], words)
            row = {"command": f"`{name}`", "no bars": duration(seconds)}
            yield row | {"memory": megabytes(memory), "_seconds": seconds}
