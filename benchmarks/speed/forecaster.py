"""From bars to a trained forecaster, and its walk-forward test of a portfolio."""

import warnings
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import lightgbm
import numpy as np

import neurotrade as nt
from harness import processes
from harness.data import DATA, bars_of, minutes
from harness.tables import OURS, Rows, alone, contest, megabytes
from harness.timing import race, threads, timed, turn

PATIENCE = 30  # rounds
BASKET = ("EURUSD", "GBPUSD", "USDJPY", "USDCHF", "EURCHF", "GBPJPY", "XAUUSD")


def ready_made(bars: nt.Bars) -> tuple[np.ndarray, np.ndarray]:
    """The forecaster's features for each bar but the last, and the next moves in usual moves."""
    inputs = np.nan_to_num(nt.Forecaster().inputs(bars), copy=False)[:-1]
    moves = (np.diff(np.log(bars.close)) / inputs[:, -1].clip(1e-6)).clip(-4, 4)
    return np.ascontiguousarray(inputs[:, :-1]), moves


def boosted(columns: np.ndarray, moves: np.ndarray, rounds: int = 300, cores: int = 0) -> None:
    settings = {"learning_rate": 0.05, "num_leaves": 6, "min_data_in_leaf": 300, "max_bin": 31}
    settings |= {"verbose": -1, "num_threads": cores or nt.get_threads(), "force_col_wise": True}
    cut = len(moves) * 3 // 4
    taught = lightgbm.Dataset(columns[:cut], moves[:cut])
    judged = taught.create_valid(columns[cut:], moves[cut:])
    stopping = lightgbm.early_stopping(PATIENCE, False, False)
    lightgbm.train(settings, taught, rounds, [judged], callbacks=[stopping])


def training() -> Rows:
    """The default training, including its features and its trading rule. LightGBM gets the same
    features ready-made. It trains small trees on three quarters of the rows, until the last quarter
    has not improved for 30 rounds. It is not trained again on all the rows."""
    real = nt.read_bars(DATA / "EURUSD_H1_mt5_2015-2022.csv.gz")[:30_000]
    markets = {"EURUSD": real, "a planted pattern": nt.synthetic.planted(30_000, "reversal", 0.1)}
    for name, bars in markets.items():
        runners = {
            OURS: lambda bars=bars: nt.Forecaster().fit(bars),
            "LightGBM": partial(boosted, *ready_made(bars)),
        }
        for count in sorted({1, nt.get_threads()}):
            with threads(count):
                job = f"30,000 bars of {name}, {count} thread{'s' * (count > 1)}"
                yield contest(job, race(runners), goal=3)


def long_histories() -> Rows:
    """The same on M1 bars, which repeat one real quarter. LightGBM stops after 30 rounds, the
    fewest that its rule allows."""
    for count in (100_000, 1_000_000):
        bars = minutes(count)
        ours = timed(partial(nt.Forecaster().fit, bars))
        theirs = turn(partial(boosted, *ready_made(bars), PATIENCE))
        yield contest(f"{count:,} bars", {OURS: ours, "LightGBM": theirs})
    pair = {"EURUSD": bars, "GBPUSD": bars.with_symbol("GBPUSD")}
    yield alone("Two pooled symbols of that size", turn(partial(nt.train, nt.Forecaster(), pair)))
    code = "from harness.data import *; b = minutes(10**6); nt.backtest(nt.Forecaster().fit(b), b)"
    job = "Peak memory of a process that trains and tests on 1,000,000 bars"
    yield alone(job, processes.process_peak(code), 1e9, megabytes)


def walk_forward() -> Rows:
    """The whole default test, with weekly trainings and the trading. LightGBM only trains, on
    ready-made features and with one model on each core. Its time is scaled up from 28 of the
    trainings."""
    basket = {name: nt.read_bars(DATA / f"basket/{name}_D1.csv.gz") for name in BASKET}
    jobs = {"15,216 H1 bars": {"EURUSD": bars_of()}, "seven symbols, 16 years of D1 bars": basket}
    for job, markets in jobs.items():
        results = []
        test = partial(nt.walk_forward, nt.Forecaster(), markets)
        with warnings.catch_warnings(action="ignore", category=nt.NeurotradeWarning):
            ours = turn(lambda test=test, results=results: results.append(test()))
        tables = {name: ready_made(bars) for name, bars in markets.items()}
        folds = [
            [table[fold.trained_on][:-1] for table in tables[name]]
            for name, part in results[0].by_symbol.items()
            for fold in part.folds
        ]
        some = [folds[place] for place in np.linspace(0, len(folds) - 1, 28).astype(int)]
        theirs = turn(partial(side_by_side, some)) * len(folds) / len(some)
        yield contest(f"{job}, {len(folds):,} trainings", {OURS: ours, "LightGBM": theirs})


def side_by_side(folds: list[list[np.ndarray]]) -> None:
    with ThreadPoolExecutor(nt.get_threads()) as pool:
        list(pool.map(lambda fold: boosted(*fold, cores=1), folds))
