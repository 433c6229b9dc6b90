"""Side-by-side timing and Markdown tables for every benchmark."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
EURUSD = DATA / "EURUSD_H1_mt5_2022-2024.csv.gz"


def race(
    runners: Mapping[str, Callable[[], object]], rounds: int = 5, seconds: float = 0.1
) -> dict[str, float]:
    """Median seconds per call of each runner, after one call that is not timed.

    The runners take turns of at least `seconds`, so that a drift in the machine's speed meets all
    of them alike.
    """
    for run in runners.values():
        run()
    times: dict[str, list[float]] = {name: [] for name in runners}
    for _ in range(rounds):
        for name, run in runners.items():
            time.sleep(0.02)  # lets the last runner's threads stop spinning
            calls, start = 0, time.perf_counter()
            while (elapsed := time.perf_counter() - start) < seconds or not calls:
                run()
                calls += 1
            times[name].append(elapsed / calls)
    return {name: statistics.median(values) for name, values in times.items()}


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3), ("µs", 1e-6)):
        if seconds >= 0.9995 * size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds / 1e-9:.3g} ns"


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    for row in (header, ["---"] * len(header), *rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)
    print()
