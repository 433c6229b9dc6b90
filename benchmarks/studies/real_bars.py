"""Every built-in strategy on real bars: the articles' own test, and longer walks forward."""

import time
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import numpy as np

import neurotrade as nt
from harness.data import DATA, articles_period, bars_of
from harness.tables import Row, Rows, duration
from harness.workers import run_all
from neurotrade.evaluate.significance import LEVEL


def ensemble(seed: int) -> nt.Ensemble:
    advisor = nt.MLPAdvisor(features=nt.features.market(), window=1, hours=(0, 24), seed=seed)
    return nt.Ensemble(advisor)


STRATEGIES: dict[str, Callable[..., Any]] = {
    "forecaster": lambda seed: nt.Forecaster(),
    "ensemble": ensemble,
    "cwbc": nt.CWBC,
    "oppo": nt.OPPO,
    "mlp": nt.MLPAdvisor,
    "classifier": nt.Classifier,
    "cwbc, no critic": partial(nt.CWBC, critic=False),
    "oppo, no critic": partial(nt.OPPO, critic=False),
}
SEEDS = dict.fromkeys(STRATEGIES, 10) | {"forecaster": 1}  # which draws no random numbers
RUNS = sum(SEEDS.values())
ARTICLES = {"cwbc, no critic": "1.11 in sample", "oppo, no critic": "1.25 in August"}
AGENTS = ("cwbc", "oppo")
SYMBOLS = ("EURUSD", "GBPUSD", "XAUUSD")
LONG_FILES = {
    "EURUSD H1, 2015 to 2022": "EURUSD_H1_mt5_2015-2022.csv.gz",
    "EURUSD H1, 2018 to 2026": "EURUSD_H1_ohlc_2018-2026.csv.gz",
    "EURUSD M15, 2022 to 2024": "EURUSD_M15_mt5_2022-2024.csv.gz",
    "USDJPY H1, 2012 to 2022": "USDJPY_H1_points_2012-2022.csv.gz",
    "BTCUSD H1, 2017 to 2023": "BTCUSD_H1_2017-2023.csv.gz",
    "ETHUSDT H1, 2017 to 2023": "ETHUSDT_H1_2017-2023.csv.gz",
}
ON_LONG_FILES = ("forecaster", "ensemble", "cwbc", "oppo")
SCHEDULES, SPANS = ("3d", "1w", "2w", "1mo", "3mo"), (6_000, 8_000, 10_000, 12_000)
TRIALS = RUNS * (1 + len(SYMBOLS)) + len(LONG_FILES) * len(ON_LONG_FILES)
TRIALS += len(SCHEDULES) * len(SPANS)
BROKER = nt.Broker()

Run = dict[str, Any]


def figures(result: nt.Result, seen: nt.Result) -> Run:
    factors = {"factor": result.stats["profit_factor"], "seen": seen.stats["profit_factor"]}
    return nt.assess(result).to_dict() | factors


def articles_test(model: Any) -> tuple[nt.Result, nt.Result]:
    """Of a trained model: its test, and its training bars."""
    run = partial(nt.backtest, model, bars_of(), BROKER)
    return run("2023-08", "2023-08"), run("2023-01", "2023-07")


def august_run(kind: str, seed: int) -> Run:
    return figures(*articles_test(STRATEGIES[kind](seed=seed).fit(articles_period(), BROKER)))


def walked_run(kind: str, symbol: str, seed: int) -> Run:
    dates = {"start": "2023-08-01", "end": "2024-05-31"}  # which all three symbols have
    model, every = STRATEGIES[kind](seed=seed), "3mo" if kind == "ensemble" else None
    result = nt.walk_forward(model, bars_of(symbol), BROKER, "210d", every, **dates, progress=False)
    return figures(result, result.in_sample_result())


def summary(runs: list[Run]) -> Row:
    traded = [run for run in runs if run["trades"]]

    def median(name: str, form: str, spread: bool = False) -> str:
        values = [run[name] for run in traded if np.isfinite(run[name])]
        if not values:
            return ""
        text = format(np.median(values), form)
        spread = spread and len(values) > 1
        return f"{text} ({min(values):{form}} to {max(values):{form}})" if spread else text

    edges = [run["p_value"] for run in runs if run["edge"]]
    return {
        "runs that trade": f"{len(traded)} of {len(runs)}",
        "profit factor in sample": median("seen", ".2f", spread=True),
        "out of sample": median("factor", ".2f", spread=True),
        "net profit, USD": median("net_profit", "+.2f", spread=True),
        "buy and hold": median("buy_and_hold", "+.2f"),
        "trades": median("trades", ".0f"),
        "long": median("long_share", ".0%"),
        "runs in profit": sum(run["net_profit"] > 0 for run in traded),
        "edges, each alone": len(edges),
        f"allowing for {TRIALS} runs": sum(TRIALS * p_value <= LEVEL for p_value in edges),
    }


def august() -> Rows:
    """Each strategy trains on EURUSD from January to July 2023, and is tested on August."""
    for kind, seeds in SEEDS.items():
        runs = run_all(august_run, product([kind], range(seeds)))
        yield {"strategy": kind, "article": ARTICLES.get(kind, "")} | summary(runs)


def article_size_run(kind: str) -> Row:
    bars, start = articles_period(), time.process_time()
    model = STRATEGIES[kind](preset="article", device="cpu").fit(bars, BROKER)
    row = {"strategy": kind, "article": ARTICLES[f"{kind}, no critic"]}
    row["training time"] = duration(time.process_time() - start)
    test, seen = articles_test(model)
    for title, result in (("in sample", seen), ("in August", test)):
        row[f"profit factor {title}"] = f"{result.stats['profit_factor']:.2f}"
        row[f"net profit {title}, USD"] = f"{result.stats['net_profit']:+.2f}"
    verdict = nt.assess(test)
    long = f"{verdict.long_share:.0%}" if verdict.trades else ""
    return row | {"trades in August": verdict.trades, "long": long, "verdict": verdict.outcome}


def article_sizes() -> Rows:
    """`preset="article"` with seed 0, trained on January to July 2023 and tested on August. The
    training time is the CPU time of one core, and includes collecting the trajectories."""
    yield from run_all(article_size_run, product(AGENTS))


def walked_forward() -> Rows:
    """Each model trains on the last 210 days. The test runs from August 2023 to May 2024. The
    ensemble is trained again every three months, and the other strategies follow their default
    schedules. The in-sample figure belongs to the newest model.
    """
    for (kind, seeds), symbol in product(SEEDS.items(), SYMBOLS):
        runs = run_all(walked_run, product([kind], [symbol], range(seeds)))
        yield {"strategy": kind, "symbol": symbol} | summary(runs)


def long_run(market: str, kind: str) -> Row:
    bars = nt.read_bars(DATA / LONG_FILES[market])
    result = nt.walk_forward(STRATEGIES[kind](seed=0), bars, BROKER, 30_000, "6mo", progress=False)
    verdict, folds = nt.assess(result), result.folds
    return {
        "bars": market,
        "strategy": kind,
        "models that trade": f"{sum(not fold.model.abstains for fold in folds)} of {len(folds)}",
        "trades": verdict.trades,
        "net profit, USD": f"{result.stats['net_profit']:+.2f}",
        "p, alone": f"{verdict.p_value:.2f}" if verdict.trades else "",
        f"allowing for {TRIALS} runs": nt.assess(result, TRIALS).outcome,
    }


def long_files() -> Rows:
    """Each model trains on the last 30,000 bars, and is trained again every six months. The test
    runs to the end of the file, with one seed.
    """
    yield from run_all(long_run, product(LONG_FILES, ON_LONG_FILES))


def schedule_run(every: str, train: int) -> str:
    result = nt.walk_forward(nt.Forecaster(), bars_of(), BROKER, train, every, progress=False)
    verdict = nt.assess(result)
    return f"{verdict.net_profit:+.0f} ({verdict.p_value:.2f}){', edge' * verdict.edge}"


def schedules() -> Rows:
    """The forecaster on EURUSD H1 from January 2022 to June 2024. Each cell has the net profit in
    USD, and the p-value of that run alone."""
    for every in SCHEDULES:
        cells = run_all(schedule_run, product([every], SPANS))
        titles = (f"trained on {train:,} bars" for train in SPANS)
        yield {"retrained every": every, **dict(zip(titles, cells, strict=True))}
