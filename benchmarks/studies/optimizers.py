"""The optimizers on the advisor's own objective.

"adaptive" was tuned on EURUSD alone, so EURUSD is left out.
"""

from itertools import product

import numpy as np

import neurotrade as nt
from harness.data import bars_of
from harness.tables import Rows
from harness.workers import run_all
from peers.searches import EVALUATIONS, PEERS, POPULATION

SYMBOLS, NETWORKS = ("GBPUSD", "EURGBP", "XAUUSD", "USDJPY"), ("1|1", "4|6|2", "16|8")
TRAIN, TEST, SEEDS = 10_000, 1_800, 10


def market(symbol: str) -> tuple[nt.Bars, nt.Broker]:
    broker = nt.Broker(symbol, conversion=1.25 if symbol == "EURGBP" else None)
    return bars_of(symbol)[-TRAIN - TEST :], broker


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


def case(method: str, hidden: str, symbol: str) -> tuple[np.ndarray, np.ndarray]:
    """The seeds' median fitness after each generation, and each seed's later profit."""
    (bars, broker), model = market(symbol), nt.MLPAdvisor(hidden)
    runs = [train(method, hidden, seed, bars[:TRAIN], broker) for seed in range(SEEDS)]
    weights, histories = zip(*runs, strict=True)
    unseen = model.objective(bars[TRAIN - model.warmup :], broker)
    return np.median(histories, axis=0), unseen(np.array(weights))


def on_the_advisor() -> Rows:
    """Each method trains on 10,000 real H1 bars, with 5,000 evaluations and 10 seeds. Each advisor
    then trades the next 1,800 bars. The 12 cases are three networks on GBPUSD, EURGBP, gold and
    USDJPY. A network's column shows the median fitness as a share of the best method's fitness,
    averaged over the symbols. Money is in USD for 0.01 lots, after the default costs. CMA-ES
    (`cma`) starts with the same centre and spread as `adaptive`. CMA-ES and SciPy's differential
    evolution also get a population of 50.
    """
    methods = [*nt.optimize.METHODS, *PEERS]
    shape = len(methods), len(NETWORKS), len(SYMBOLS), -1
    results = run_all(case, product(methods, NETWORKS, SYMBOLS))
    fitness, later = (np.reshape(part, shape) for part in zip(*results, strict=True))
    shares = (fitness[..., -1] / fitness[..., -1].max(axis=0)).mean(axis=2)
    reached = fitness >= fitness[methods.index("cla"), ..., -1:]
    needed = np.where(reached[..., -1], (reached.argmax(axis=-1) + 1) * POPULATION, np.inf)
    for m, method in enumerate(methods):
        slowest = needed[m].max()
        yield {
            "method": method,
            **{hidden: f"{share:.0%}" for hidden, share in zip(NETWORKS, shares[m], strict=True)},
            "cases that reach CLA's in half": int((needed[m] <= EVALUATIONS / 2).sum()),
            "evaluations until all do": f"{slowest:,.0f}" if np.isfinite(slowest) else "",
            "out of sample, mean": f"{later[m].mean():+.0f}",
            "runs with a profit": f"{(later[m] > 0).mean():.0%}",
        }


def walked(method: str, evaluations: int, warm: bool, symbol: str) -> str:
    model = nt.MLPAdvisor(optimizer=method, evaluations=evaluations, warm_start=warm)
    result = nt.walk_forward(model, *market(symbol), progress=False)
    fitness = np.median([fold.model.fitness for fold in result.folds])
    return f"{fitness:.0f} / {result.stats['net_profit']:+.0f}"


def warm_starts() -> Rows:
    """The default network is trained again every 12 hours, over the same 1,800 bars and with one
    seed. Each cell shows the median fitness of the folds, and then the out-of-sample net profit.
    """
    for method, evaluations, warm in (
        ("cla", 5000, False),
        ("cla", 1000, True),
        ("adaptive", 2500, False),
        ("adaptive", 1000, True),
    ):
        cells = run_all(walked, ((method, evaluations, warm, symbol) for symbol in SYMBOLS))
        start = "warm" if warm else "cold"
        row = {"method": method, "evaluations": f"{evaluations:,}", "start": start}
        yield row | dict(zip(SYMBOLS, cells, strict=True))
