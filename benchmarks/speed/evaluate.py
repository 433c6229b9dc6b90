"""Whole commands, the verdict, a sweep and the report."""

import shutil
import tempfile
from contextlib import chdir
from functools import partial
from pathlib import Path

import numpy as np

import neurotrade as nt
from harness import processes
from harness.data import DATA, FILES, bars_of, minutes
from harness.tables import OURS, Rows, alone, contest, megabytes
from harness.timing import race, turn

RESAMPLES = 2_000
LONGEST_WAIT = 60  # seconds
CLICK = """async (move) => {
    const start = performance.now();
    document.querySelector(`[data-move=${move}]`).click();
    await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
    return (performance.now() - start) / 1000;
}"""


def following(count: int) -> nt.Result:
    """A back-test that trades on every other bar."""
    bars = minutes(count)
    return nt.backtest(0.01 * np.sign(bars.close - bars.open), bars, nt.Broker(deposit=10**6))


def commands() -> Rows:
    """Whole commands with their default settings, on real H1 bars of one to three years. One call
    each, from the start of the process to the verdict."""
    eurusd, usdjpy = FILES["EURUSD"], DATA / "USDJPY_H1_dukascopy_2024.csv.gz"
    five = eurusd, FILES["GBPUSD"], FILES["EURGBP"], FILES["XAUUSD"], usdjpy
    zone = "--timezone", "Europe/Athens@USDJPY"
    jobs = {
        "`compare` on one file": ("compare", eurusd),
        "`compare` on five files as one portfolio": ("compare", *five, *zone),
        "`walk-forward mlp --members 16`": ("walk-forward", "mlp", eurusd, "--members", 16),
    }
    for job, words in jobs.items():
        with tempfile.TemporaryDirectory() as folder, chdir(folder):  # for the checkpoint
            seconds = turn(partial(processes.python, processes.command(*words)))
        yield alone(job, seconds, LONGEST_WAIT)


def verdict() -> Rows:
    """`nt.assess` gives the whole verdict, and the `arch` package only the interval of the profit,
    both from 2,000 resamples."""
    from arch import bootstrap

    for count, goal in ((2_000, None), (100_000, 5)):
        result = following(count)
        runners = {OURS: partial(nt.assess, result, resamples=RESAMPLES)}
        for name, kind in {
            "arch, stationary": bootstrap.StationaryBootstrap,
            "arch, circular": bootstrap.CircularBlockBootstrap,
        }.items():
            peer = kind(round(count ** (1 / 3)), np.diff(result.equity.to_numpy()), seed=0)
            runners[name] = partial(peer.conf_int, np.sum, RESAMPLES, "percentile")
        yield contest(f"A verdict on {count:,} bars", race(runners), goal)


def sweep() -> Rows:
    """40 seeds of the default advisor, retrained weekly on EURUSD H1. One call each, with the start
    of the workers and the holdout."""
    times = {}
    for name, jobs in (("one worker", 1), (OURS, 2)):
        with tempfile.TemporaryDirectory() as out:
            grid = nt.MLPAdvisor(), {"seed": range(40)}, bars_of()
            times[name] = turn(partial(nt.sweep, *grid, every="1w", jobs=jobs, out=out))
    yield contest("A sweep on two workers", times, goal=1.8)


def report() -> Rows:
    """1,000,000 bars with a trade on about every other one, in headless Chromium without a GPU. A
    click on the chart is timed until its frame is drawn."""
    from playwright.sync_api import sync_playwright

    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        nt.report(following(1_000_000), path := Path(folder, "report.html"))
        yield alone("The size of a report", path.stat().st_size, 15e6, megabytes)
        yield alone("Opening it", turn(partial(page.goto, path.as_uri())))
        clicks = (page.evaluate(CLICK, move) for move in ("earlier", "wider", "all"))
        yield alone("The slowest click", max(clicks))
