"""How weak and how distant a planted pattern CWBC finds, beside plain return-conditioned cloning.

    python benchmarks/cwbc_study.py

Each cell has five markets: 5,000 bars to train on and 10,000 unseen ones, a bar's standard
deviation ten spreads, momentum and reversal in turn. It shows how many were profitable after
costs, and the median correlation of the position with the planted part of the next move.
"""

import warnings

import numpy as np

import neurotrade as nt
from harness import print_table

PATTERNS = [(0.4, 1), (0.1, 1), (0.05, 1), (0.1, 5), (0.2, 10), (0.2, 19), (0.4, 30)]
METHODS = {"CWBC": {}, "plain cloning": {"weighting": False, "conservative": 0}}
TRAINING = 5_000


def trial(settings, strength, lag, seed):
    sign = (-1) ** seed
    bars = nt.synthetic.planted(15_000, "momentum" if sign > 0 else "reversal", strength, lag, seed)
    agent = nt.CWBC(seed=seed, **settings).fit(bars[:TRAINING])
    result = nt.backtest(agent, bars, start=TRAINING)
    lots, planted = result.ledger.positions, sign * (bars.close - bars.open)[TRAINING - lag : -lag]
    return result.stats["net_profit"], np.corrcoef(lots, planted)[0, 1] if lots.std() else 0


def row(strength, lag):
    cells = []
    for settings in METHODS.values():
        profits, found = np.transpose([trial(settings, strength, lag, seed) for seed in range(5)])
        cells.append(f"{np.count_nonzero(profits > 0)} of 5, {np.median(found):.2f}")
    return strength, lag, *cells


if __name__ == "__main__":
    warnings.simplefilter("ignore", nt.NeurotradeWarning)
    print_table(["autocorrelation", "lag", *METHODS], (row(*pattern) for pattern in PATTERNS))
