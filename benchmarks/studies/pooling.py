"""What the forecaster gains and loses by pooling the symbols of a portfolio."""

import math
from itertools import product
from typing import NamedTuple

import numpy as np

import neurotrade as nt
from harness.tables import Rows
from harness.workers import run_all

SEEDS = range(1_000, 1_040)  # the priors were chosen on seeds under 100
TRAIN, TEST, POINTS = 10_000, 10_000, 100
BROKER = nt.Broker(deposit=10**6, spread=2, swap=0, rollover_spread=0)
NONE = ("momentum", 1, 0)


class Case(NamedTuple):
    edges: list[tuple[str, int, float]]  # for each symbol: kind, lag, and true t on training bars
    correlation: float = 0.0


CASES = {
    "10 share a weak edge": Case([("momentum", 1, 2.5)] * 10),
    "the same, correlated by 0.6": Case([("momentum", 1, 2.5)] * 10, 0.6),
    "10 share a weak edge in the hours": Case([("hours", 1, 2.5)] * 10),
    "3 share an edge": Case([("reversal", 1, 3.5)] * 3),
    "6 share an edge of unequal strength": Case([("reversal", 1, t) for t in (2, 3, 4, 5, 7, 10)]),
    "5 of 10 share an edge": Case([("momentum", 1, 3.5)] * 5 + [NONE] * 5),
    "1 of 3 has a strong edge": Case([("momentum", 1, 8)] + [NONE] * 2),
    "1 of 10 has one, correlated by 0.6": Case([("momentum", 1, 6)] + [NONE] * 9, 0.6),
    "2 have opposite edges": Case([("momentum", 1, 6), ("reversal", 1, 6)]),
    "4 have different edges": Case(
        [("momentum", 1, 6), ("reversal", 2, 6), ("hours", 1, 6), ("momentum", 3, 6)]
    ),
    "none of 10 has an edge": Case([NONE] * 10),
    "none of 10, correlated by 0.9": Case([NONE] * 10, 0.9),
}


def expected_gain(model: nt.Forecaster, bars: nt.Bars, kind: str, lag: int, t: float) -> float:
    """In points a bar after costs, by the true drift, so that no noise of the test bars counts."""
    strength, moves = t / math.sqrt(TRAIN), (bars.close - bars.open) * 1e5
    if kind == "hours":
        drift = strength * POINTS * np.where(bars.seconds // (4 * 3600) % 2, -1, 1)
    else:
        drift = strength * np.roll(moves, lag) * (1 if kind == "momentum" else -1)
    sides = np.sign(nt.backtest(model, bars, BROKER, TRAIN).ledger.steps)
    return np.mean(sides * drift[TRAIN:] - np.abs(np.diff(sides, prepend=0)) * BROKER.spread / 2)


def gains(case: str, seed: int) -> list[float]:
    """The sum over the symbols, of forecasters that are trained alone and of pooled ones."""
    edges, correlation = CASES[case]
    markets = {
        f"S{n}": nt.synthetic.planted(
            TRAIN + TEST,
            kind,
            t / math.sqrt(TRAIN),
            lag,
            100 * seed + n,
            fat_tails=True,
            clusters=True,
            correlation=correlation,
            common_seed=seed,
        )
        for n, (kind, lag, t) in enumerate(edges)
    }
    seen, found = {name: bars[:TRAIN] for name, bars in markets.items()}, []
    for pool in (False, True):
        models = nt.train(nt.Forecaster(pool=pool), seen, BROKER)
        each = zip(models.values(), markets.values(), edges, strict=True)
        found.append(sum(expected_gain(model, bars, *edge) for model, bars, edge in each))
    return found


def planted_portfolios() -> Rows:
    """Each cell is the expected gain of all the symbols together, in points per bar, after a spread
    of 2 points. The test bars follow 10,000 training bars. A bar moves by about 100 points, with
    fat tails and with calm and volatile periods. A weak edge has a true t-statistic of 2.5 on one
    symbol's training bars. The figures are means of 40 seeds that nothing was tuned on. The last
    column also shows the standard error.
    """
    found = np.reshape(run_all(gains, product(CASES, SEEDS)), (len(CASES), len(SEEDS), 2))
    for case, (alone, pooled) in zip(CASES, found.transpose(0, 2, 1), strict=True):
        error = np.std(pooled - alone, ddof=1) / math.sqrt(len(SEEDS))
        yield {
            "symbols": case,
            "each alone": f"{alone.mean():.2f}",
            "pooled": f"{pooled.mean():.2f}",
            "difference": f"{np.mean(pooled - alone):+.2f} ± {error:.2f}",
        }
