"""Running trials through joblib, on this machine's cores or on a Dask cluster."""

import contextlib
import dataclasses
import multiprocessing
import os
import pickle
import sys
import threading
import time
import warnings
from collections import defaultdict
from collections.abc import Generator, Iterator
from concurrent.futures import BrokenExecutor
from typing import Any

import cloudpickle
import numpy as np

from neurotrade.evaluate.significance import Moments
from neurotrade.evaluate.sweeps.overfitting import slice_sums
from neurotrade.evaluate.sweeps.plan import CRASHED, FIGURES, Period, Trial
from neurotrade.evaluate.walking import WalkForwardResult, describe_failure
from neurotrade.live.schedule import TRAINING_BARS
from neurotrade.market import times
from neurotrade.runtime.cpu import get_threads, set_threads
from neurotrade.runtime.errors import InputError, NeurotradeWarning
from neurotrade.runtime.files import Stored
from neurotrade.runtime.together import trained_together
from neurotrade.strategies.sharing import shared_device, training_bytes

Finished = tuple[str, Stored | str]  # a trial's key, and its figures or why it failed
Job = tuple[str, Any, Period]  # a trial's key and strategy

_MOST_SEEDS = 32  # in one fleet; Ctrl-C loses the work of all of them


def run_trials(
    trials: list[Trial], cores: int, scheduler: str | None
) -> Generator[Finished, None, None]:
    """Yields each trial as it finishes."""
    if scheduler is not None:
        from neurotrade.evaluate.sweeps.cluster import connect

        with connect(scheduler) as backend:
            yield from _parallel([[trial] for trial in trials], 1, backend=backend, n_jobs=-1)
    elif cores == 1:
        for fleet in _fleets(trials, 1):
            jobs = [(trial.key, trial.strategy, trial.market.selection) for trial in fleet]
            yield from _attempt_all(jobs, *_sharing(fleet), 1)
    else:
        yield from _run_locally(trials, cores)


def _run_locally(trials: list[Trial], cores: int) -> Iterator[Finished]:
    workers = max(2, min(cores, len(trials)))  # joblib would run a lone worker in this process
    pool = {"n_jobs": workers, "initializer": _end_with, "initargs": (os.getpid(),)}
    waiting, suspects = {trial.key: trial for trial in trials}, 0
    while waiting:
        # A crash ends the whole pool. The trials that were running are then repeated one by one.
        batch = list(waiting.values())[: 1 if suspects else None]
        fleets = _fleets(batch, cores)
        threads = cores // min(cores, len(fleets))
        suspects = max(0, suspects - 1)
        try:
            for key, outcome in _parallel(fleets, threads, backend="loky", **pool):
                del waiting[key]
                yield key, outcome
        except BrokenExecutor:
            if len(batch) > 1:
                suspects = 2 * workers
            else:
                yield waiting.pop(batch[0].key).key, CRASHED


def _fleets(trials: list[Trial], cores: int) -> list[list[Trial]]:
    """The trials that a process takes at once: its share of the seeds on OpenCL, otherwise one.

    With device="auto" each trial chooses its own device, so that Ctrl-C loses little work.
    """
    seeds = defaultdict(list)
    for trial in trials:
        seeds[trial.candidate].append(trial)
    fleets, taken = [], set[str]()
    for alike in seeds.values():
        size, device = min(-(-len(alike) // cores), _MOST_SEEDS), shared_device(alike[0].strategy)
        if size > 1 and device not in (None, "cpu", "auto"):
            fleets += [alike[first : first + size] for first in range(0, len(alike), size)]
            taken.update(trial.key for trial in alike)
    return fleets + [[trial] for trial in trials if trial.key not in taken]


def _sharing(fleet: list[Trial]) -> tuple[str | None, int]:
    strategy = fleet[0].strategy
    return shared_device(strategy), training_bytes(strategy, TRAINING_BARS)


def _end_with(parent: int) -> None:
    """Runs in each new worker. A parent that is killed outright cannot end its workers."""

    def watch() -> None:
        if sys.platform == "win32" and (process := multiprocessing.parent_process()):
            process.join()  # there an orphan keeps its parent's id
        else:
            while os.getppid() == parent:
                time.sleep(0.2)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def _parallel(fleets: list[list[Trial]], threads: int, **where: Any) -> Iterator[Finished]:
    import joblib  # slow to import, and not needed on one core or for a rerun

    calls = []
    for fleet in fleets:
        try:
            jobs = [(t.key, cloudpickle.dumps(t.strategy), t.market.selection) for t in fleet]
        except Exception as error:
            refusal = f"It cannot be sent to a worker ({error}). Use jobs=1 (--jobs 1)."
            yield from ((trial.key, refusal) for trial in fleet)
        else:
            calls.append(joblib.delayed(_attempt_all)(jobs, *_sharing(fleet), threads))
    finished = joblib.Parallel(return_as="generator_unordered", batch_size=1, **where)(calls)
    try:
        for outcomes in finished:
            yield from outcomes
    finally:
        with warnings.catch_warnings(action="ignore"):  # joblib warns that it cancels the rest
            finished.close()


def _attempt_all(jobs: list[Job], device: str | None, size: int, threads: int) -> list[Finished]:
    before = get_threads()
    try:
        set_threads(threads)
        with (
            warnings.catch_warnings(action="ignore", category=NeurotradeWarning),
            contextlib.redirect_stdout(sys.stderr),  # what it prints is no result of the sweep
        ):
            count = len(jobs)
            return [*trained_together(lambda n: _attempt(*jobs[n]), count, device, size)]
    finally:
        set_threads(before)


def _attempt(key: str, strategy: Any, period: Period) -> Finished:
    """A packed strategy is opened here, so that a class that the worker lacks fails one trial."""
    try:
        strategy = pickle.loads(strategy) if isinstance(strategy, bytes) else strategy
        return key, _summary(period.walk(strategy).run([], "Trial", False), period)
    except (Exception, SystemExit) as error:
        return key, describe_failure(error)


def _summary(result: WalkForwardResult, period: Period) -> Stored:
    if seen := np.count_nonzero(result.in_sample):
        raise InputError(
            f"A trained donor or other model in its settings has seen {seen:,} of the bars that it "
            "would be ranked on. Pass that model untrained, or trained on bars before "
            f"{times.format_time(period.start)}."
        )
    gains = np.diff(result.ledger.equity, prepend=result.broker.deposit)
    figures = {name: result.stats[name] for name in FIGURES}
    facts = {
        "figures": figures | {"training_sharpe": result.in_sample_result().stats["sharpe_ratio"]},
        "moments": dataclasses.asdict(Moments.of(gains)),
        "notes": " ".join(result.notes),
    }
    sums = slice_sums(gains, result.seconds, period.start, period.stop)
    return Stored("trial", facts, {"slices": sums})
