"""Warm starts in a walk-forward: the default advisor, retrained every 12 hours for 1,800 bars."""

import numpy as np

import neurotrade as nt
from harness import print_table
from optimizer_advisor import FILES, market

RUNS = [
    ("cla", 5000, False),
    ("cla", 1000, True),
    ("adaptive", 2500, False),
    ("adaptive", 1000, True),
]


def row(
    markets: list[tuple[nt.Bars, nt.Broker]], method: str, evaluations: int, warm: bool
) -> list[object]:
    model = nt.MLPAdvisor(optimizer=method, evaluations=evaluations, warm_start=warm)
    cells = []
    for bars, broker in markets:
        result = nt.walk_forward(model, bars, broker)
        fitness = np.median([fold.model.fitness for fold in result.folds])
        cells.append(f"{fitness:.0f} / {result.stats['net_profit']:+.0f}")
    return [method, f"{evaluations:,}", "warm" if warm else "cold", *cells]


if __name__ == "__main__":
    markets = [market(symbol) for symbol in FILES]
    print("Median fitness of the folds / net profit out of sample:\n")
    print_table(["method", "evaluations", "start", *FILES], (row(markets, *run) for run in RUNS))
