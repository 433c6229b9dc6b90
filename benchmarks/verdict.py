"""The speed of the verdict beside arch's bootstrap, of a sweep on two workers, and of the report.

python benchmarks/verdict.py [assess] [sweep] [report]
"""

import os
import shutil
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

import neurotrade as nt
from harness import EURUSD, duration, print_table, race

RESAMPLES = 2_000


def following(count):
    bars = nt.synthetic.planted(count, timeframe="M5", volatility=30)
    return nt.backtest(0.01 * np.sign(bars.close - bars.open), bars, nt.Broker(spread=2))


def assess():
    from arch.bootstrap import CircularBlockBootstrap, StationaryBootstrap

    rows = []
    for count in (2_000, 100_000, 1_000_000):
        result = following(count)
        gains = np.diff(result.ledger.equity)
        runners = {"ours": lambda result=result: nt.assess(result, resamples=RESAMPLES)}
        for peer in (StationaryBootstrap, CircularBlockBootstrap) if count <= 100_000 else ():
            bootstrap = peer(round(count ** (1 / 3)), gains, seed=0)
            runners[peer] = lambda b=bootstrap: b.conf_int(np.sum, RESAMPLES, "percentile")
        ours, *peers = race(runners, rounds=3).values()
        cells = [f"{duration(peer)} ({peer / ours:.0f}x)" for peer in peers] or ["", ""]
        rows.append([f"{count:,}", duration(ours), *cells])
    print_table(["bars", "nt.assess", "arch, stationary", "arch, circular blocks"], rows)


def sweep():
    """One call each, so the start of the workers is in the time."""
    bars, seconds = nt.read_bars(EURUSD), {}
    for jobs in (1, 2):
        start = time.perf_counter()
        result = nt.sweep(nt.MLPAdvisor(), {"seed": range(40)}, bars, every="1w", jobs=jobs)
        seconds[jobs] = time.perf_counter() - start
    row = [len(result.trials), *map(duration, seconds.values()), f"{seconds[1] / seconds[2]:.2f}x"]
    print_table(["trials", "one worker", "two workers", "ratio"], [row])


def report():
    from playwright.sync_api import sync_playwright

    click = """async (move) => {
        const start = performance.now();
        document.querySelector(`[data-move=${move}]`).click();
        await new Promise((drawn) => requestAnimationFrame(() => setTimeout(drawn)));
        return (performance.now() - start) / 1000;
    }"""
    rows = []
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        for count in (10_000, 1_000_000):
            result, path = following(count), Path(folder) / f"{count}.html"
            start = time.perf_counter()
            nt.report(result, path)
            written = time.perf_counter()
            page.goto(path.as_uri())
            times = [written - start, time.perf_counter() - written]
            times.append(max(page.evaluate(click, move) for move in ("earlier", "wider", "all")))
            sizes = f"{count:,}", f"{result.stats['total_trades']:,}"
            rows.append([*sizes, f"{os.path.getsize(path) / 1e6:.1f} MB", *map(duration, times)])
    print_table(["bars", "trades", "size", "to write", "to open", "slowest click"], rows)


if __name__ == "__main__":
    for part in (assess, sweep, report):
        if part.__name__ in sys.argv or len(sys.argv) == 1:
            part()
