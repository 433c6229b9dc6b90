"""Every method, CMA-ES and SciPy's differential evolution on the advisor's own objective.

Each trains on 10,000 real bars with 5,000 evaluations, for 10 seeds, and its weights then trade the
next 1,800 bars. "adaptive" was tuned on EURUSD alone, so EURUSD is left out. Takes 6 CPU-minutes.
"""

from collections.abc import Callable
from itertools import product

import cma
import numpy as np
from scipy.optimize import differential_evolution

import neurotrade as nt
from harness import DATA, print_table

FILES = {
    "GBPUSD": "GBPUSD_H1_mt5_2022-2024.csv.gz",
    "EURGBP": "EURGBP_H1_mt5_2022-2024.csv.gz",
    "XAUUSD": "XAUUSD_H1_resampled_2023-2024.csv.gz",
    "USDJPY": "USDJPY_H1_points_2012-2022.csv.gz",
}
NETWORKS = ("1|1", "4|6|2", "16|8")
TRAIN, TEST, SEEDS = 10_000, 1_800, 10
EVALUATIONS, POPULATION = 5_000, 50

Loss = Callable[[np.ndarray], np.ndarray]


def market(symbol: str) -> tuple[nt.Bars, nt.Broker]:
    bars = nt.read_bars(DATA / FILES[symbol])[-TRAIN - TEST :]
    if symbol == "USDJPY":
        frame = bars.to_frame()
        frame[["open", "high", "low", "close"]] /= 1000  # this file holds points
        bars = nt.Bars.from_frame(frame)
    return bars, nt.Broker(symbol, conversion=1.25 if symbol == "EURGBP" else None)


def cma_es(loss: Loss, size: int, seed: int) -> None:
    """From the same centre and spread as "adaptive"."""
    options = {"popsize": POPULATION, "seed": seed + 1, "verbose": -9}
    search = cma.CMAEvolutionStrategy(np.zeros(size), 1, options)
    for _ in range(EVALUATIONS // POPULATION):
        candidates = search.ask()
        search.tell(candidates, loss(np.array(candidates)).tolist())


def scipy_de(loss: Loss, size: int, seed: int) -> None:
    """Its default population, 15 for each weight, would spend the budget in a few generations."""
    rng = np.random.default_rng(seed)
    differential_evolution(
        lambda columns: loss(columns.T),
        [(-5, 5)] * size,
        maxiter=EVALUATIONS // POPULATION - 1,
        init=rng.uniform(-5, 5, (POPULATION, size)),
        tol=0,
        polish=False,
        updating="deferred",
        vectorized=True,
        rng=rng,
    )


PEERS = {"CMA-ES": cma_es, "SciPy DE": scipy_de}
METHODS = (*nt.optimize.METHODS, *PEERS)


def train(
    method: str, hidden: str, seed: int, bars: nt.Bars, broker: nt.Broker
) -> tuple[np.ndarray, np.ndarray]:
    """The best weights, and the best fitness after each generation."""
    if method not in PEERS:
        model = nt.MLPAdvisor(hidden, optimizer=method, evaluations=EVALUATIONS, seed=seed)
        return model.fit(bars, broker).weights, model.history
    objective, leaders = nt.MLPAdvisor(hidden).objective(bars, broker), []

    def loss(candidates: np.ndarray) -> np.ndarray:
        weights = candidates.clip(-5, 5).round(2)
        profits = objective(weights)
        profits[profits == 0] = -1e9  # as in fit, a network that never trades ranks last
        leaders.append((profits.max(), weights[profits.argmax()].copy()))
        return -profits

    PEERS[method](loss, objective.dimensions, seed)
    history = np.maximum.accumulate([profit for profit, _ in leaders])
    history = np.pad(history, (0, EVALUATIONS // POPULATION - len(history)), "edge")
    return max(leaders, key=lambda leader: leader[0])[1], history


def study() -> tuple[np.ndarray, np.ndarray]:
    """Fitness (methods, networks, symbols, seeds, generations), and the profit after it."""
    shape = (len(METHODS), len(NETWORKS), len(FILES), SEEDS)
    fitness, later = np.zeros((*shape, EVALUATIONS // POPULATION)), np.zeros(shape)
    for s, symbol in enumerate(FILES):
        bars, broker = market(symbol)
        for n, hidden in enumerate(NETWORKS):
            model = nt.MLPAdvisor(hidden)
            unseen = model.objective(bars[TRAIN - model.warmup :], broker)
            for m, seed in product(range(len(METHODS)), range(SEEDS)):
                weights, fitness[m, n, s, seed] = train(
                    METHODS[m], hidden, seed, bars[:TRAIN], broker
                )
                later[m, n, s, seed] = unseen([weights])[0]
    return fitness, later


def show(fitness: np.ndarray, later: np.ndarray) -> None:
    medians = np.median(fitness, axis=3)
    cla, adaptive = METHODS.index("cla"), METHODS.index("adaptive")
    goal = medians[cla, ..., -1]
    reached = medians >= goal[..., None]
    needed = np.where(reached[..., -1], (reached.argmax(axis=-1) + 1) * POPULATION, np.inf)
    shares = (medians[..., -1] / medians[..., -1].max(axis=0)).mean(axis=2)

    print("Median fitness as a share of the best method's; cases that reach CLA's in half:\n")
    print_table(
        ["method", *NETWORKS, "in half", "out of sample, mean", "runs with a profit"],
        (
            [
                method,
                *(f"{share:.0%}" for share in shares[m]),
                f"{(needed[m] <= EVALUATIONS / 2).sum()} of {goal.size}",
                f"{later[m].mean():+.0f}",
                f"{(later[m] > 0).mean():.0%}",
            ]
            for m, method in enumerate(METHODS)
        ),
    )
    print("Medians, CLA / adaptive:\n")
    print_table(
        ["symbol", "network", "fitness", "adaptive reaches CLA's after", "out of sample"],
        (
            [
                symbol,
                hidden,
                f"{goal[n, s]:.0f} / {medians[adaptive, n, s, -1]:.0f}",
                f"{needed[adaptive, n, s]:,.0f}",
                " / ".join(f"{np.median(later[m, n, s]):+.0f}" for m in (cla, adaptive)),
            ]
            for (s, symbol), (n, hidden) in product(enumerate(FILES), enumerate(NETWORKS))
        ),
    )


if __name__ == "__main__":
    show(*study())
