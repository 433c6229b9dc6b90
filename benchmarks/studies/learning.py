"""What the classifier, CWBC and OPPO learn."""

import runpy
from itertools import product
from typing import Any

import numpy as np

import neurotrade as nt
from harness.data import ROOT, bars_of
from harness.tables import Rows
from harness.workers import run_all

SEEDS, TRAINING = range(5), 5_000


def spread(values: Any, form: str) -> str:
    return f"{min(values):{form}} to {max(values):{form}}"


def classifiers(seed: int) -> dict[str, tuple[float, float, bool]]:
    """For each of the article's four models, its gain in error, its profit and its verdict."""
    four_models = runpy.run_path(str(ROOT / "examples" / "transfer_learning.py"))["four_models"]
    bars, found = bars_of(), {}
    train = bars[:"2023-07"]
    donors = (nt.Autoencoder(kind, seed=seed).fit(train) for kind in ("lstm", "dense"))
    for name, model in four_models(*donors, seed=seed).items():
        result = nt.backtest(model.fit(train), bars, start=len(train))
        gain = model.evaluate(bars).improvement
        found[name] = gain, result.stats["net_profit"], nt.assess(result).edge
    return found


def tree_gain(settings: dict[str, Any]) -> float:
    """Of boosted trees that stop early on the classifier's validation period."""
    from sklearn.ensemble import HistGradientBoostingClassifier

    bars = bars_of()
    train, labels = bars[:"2023-07"], nt.fractal_labels(bars)[1:]  # by the last bar seen
    end = len(train) - 2
    learned, judged = slice(20, int(0.9 * end) - 2), slice(int(0.9 * end), end)
    tested = slice(len(train) - 1, len(bars) - 2)
    model, errors = nt.Classifier(epochs=0, **settings).fit(train), []
    x = model.inputs(bars).reshape(len(bars), -1)
    for y in labels.T:
        trees = HistGradientBoostingClassifier(
            learning_rate=0.04, max_iter=500, max_depth=4, early_stopping=True
        ).fit(x[learned], y[learned], X_val=x[judged], y_val=y[judged])
        errors.append(np.mean((trees.predict_proba(x[tested])[:, 1] - y[tested]) ** 2))
    return 1 - np.mean(errors) / model.evaluate(bars).constant_error


def transfer() -> Rows:
    """The table compares the article's four models at our default sizes, over five seeds.
    scikit-learn's boosted trees are shown for comparison. The models and the donors train on EURUSD
    H1 up to July 2023. They are tested on the later bars, up to June 2024. Model C is the default
    `nt.Classifier()`. The profits are for 0.01 lots.
    """
    runs = run_all(classifiers, product(SEEDS))
    for name in runs[0]:
        gains, profits, edges = zip(*(run[name] for run in runs), strict=True)
        yield {
            "model": name,
            "error under the constant guess": f"{np.mean(gains):.1%} ({spread(gains, '.1%')})",
            "net profit, USD": spread(profits, "+.0f"),
            "edges": sum(edges),
        }
    for name, settings in {
        "trees on three bars' raw features": {"window": 3, "units": "raw"},
        "trees on the classifier's inputs": {},
    }.items():
        yield {"model": name, "error under the constant guess": f"{tree_gain(settings):.1%}"}


def cwbc_run(settings: dict[str, Any], strength: float, lag: int, seed: int) -> tuple[float, float]:
    sign = (-1) ** seed
    bars = nt.synthetic.planted(15_000, "momentum" if sign > 0 else "reversal", strength, lag, seed)
    agent = nt.CWBC(seed=seed, **settings).fit(bars[:TRAINING])
    result = nt.backtest(agent, bars, start=TRAINING)
    lots, planted = result.ledger.positions, sign * (bars.close - bars.open)[TRAINING - lag : -lag]
    return result.stats["net_profit"], np.corrcoef(lots, planted)[0, 1] if lots.std() else 0


def cwbc() -> Rows:
    """Each row has five made-up markets with a planted momentum or reversal. The agent trains with
    its defaults on 5,000 bars, and then trades 10,000 test bars. The standard deviation of a bar's
    move is ten spreads. Each cell first counts the markets with a profit after costs. Its second
    figure is the median correlation between the position and the planted part of the next move.
    Plain cloning is `weighting=False, conservative=0`. The defaults were chosen on other seeds.
    """
    methods = {"CWBC": {}, "plain cloning": {"weighting": False, "conservative": 0}}
    for strength, lag in (0.4, 1), (0.1, 1), (0.05, 1), (0.1, 5), (0.2, 10), (0.2, 19), (0.4, 30):
        row: dict[str, Any] = {"autocorrelation": strength, "lag": lag}
        for name, settings in methods.items():
            runs = run_all(cwbc_run, ((settings, strength, lag, seed) for seed in SEEDS))
            profits, found = np.transpose(runs)
            row[name] = f"{np.count_nonzero(profits > 0)} of 5, {np.median(found):.2f}"
        yield row


def oppo_run(market: str, prefer: str, seed: int) -> tuple[float, float]:
    kind, strength = ("momentum", 0) if market == "random walk" else (market, 0.4)
    bars = nt.synthetic.planted(8_000, kind, strength, seed=seed)
    agent = nt.OPPO(seed=seed, prefer=prefer).fit(bars[:TRAINING])
    stats = nt.backtest(agent, bars, start=TRAINING).stats
    return stats["net_profit"], stats["equity_dd_maximal"]


def oppo() -> Rows:
    """The agent has its default settings and a deposit of 10,000. Each cell shows the range over
    five seeds. The made-up markets have 5,000 training bars and 3,000 test bars. The correlation of
    each move with the move before it is 0.4 for momentum, and -0.4 for reversal.
    """
    for market, prefer in (
        ("momentum", "profit"),
        ("momentum", "drawdown"),
        ("reversal", "profit"),
        ("random walk", "profit"),
    ):
        profits, falls = np.transpose(run_all(oppo_run, product([market], [prefer], SEEDS)))
        figures = {"unseen profit": spread(profits, "+,.0f"), "drawdown": spread(falls, ",.0f")}
        yield {"market": market, "`prefer`": f'`"{prefer}"`'} | figures
