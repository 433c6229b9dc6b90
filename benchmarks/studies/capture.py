"""How much of a weak, known edge each strategy earns. The markets, the score and the two peers are
those of studies/capture.py in the folder `shared`.
"""

import functools
import importlib.util
from collections.abc import Callable, Mapping
from itertools import product
from typing import Any
from unittest import mock

import numpy as np

import neurotrade as nt
from harness.data import DATA
from harness.tables import Rows
from harness.workers import run_all

SEEDS = range(5)


@functools.cache
def yardstick() -> Any:
    spec = importlib.util.spec_from_file_location("yardstick", DATA.parent / "studies/capture.py")
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def _since_extremes(s: Any) -> float:
    levels = s.levels[-60:]
    return (levels.index(max(levels)) - levels.index(min(levels))) / 40


def _skew(s: Any) -> float:
    return -float(np.clip(sum(move**3 for move in s.moves[-48:]) / 15, -1, 1))


def _from_mean_by_volume(s: Any) -> float:
    volumes = s.volume[max(0, s.bar - 29) : s.bar + 1]
    mean = volumes @ s.levels[-len(volumes) :] / volumes.sum()
    return float(np.clip((mean - s.levels[-1]) / (3 * s.slow), -1.5, 1.5))


def _friday(s: Any) -> float:
    hour = s.bar % 120
    return -float(np.sign(sum(s.moves[-hour - 1 : -hour + 100 or None][:100]))) * (
        101 <= hour < 116
    )


def _squeeze(s: Any) -> float:
    before = s.levels[-16:-3] or [0]
    return float(np.sign(sum(s.moves[-3:]))) * (max(before) - min(before) < 3.2 * s.slow)


def _crossing(s: Any) -> float:
    return float(np.sign(s.columns[s.bar, 0]) - np.sign(s.columns[max(0, s.bar - 6), 0])) / 2


def _dip(s: Any) -> float:
    return float(max(s.levels[-100:]) - s.levels[-1] > 14 * s.slow)


def _heavy_bar(s: Any) -> float:
    volumes = s.volume[max(0, s.bar - 11) : s.bar + 1]
    return float(np.sign(s.moves[int(volumes.argmax()) - len(volumes)]))


def _three_columns(s: Any) -> float:
    return float(s.columns[s.bar, [0, 6, 8]] @ (1, -1, 1)) / 1.7


def _yesterday_in_the_morning(s: Any) -> float:
    hour = s.bar % 24
    return -float(np.sign(sum(s.moves[-hour - 9 : -hour - 1]))) * (6 <= hour < 12)


# Written after the forecaster's defaults were fixed. The oracle's Sharpe ratios are near 2.
OTHERS = {
    "time since the extremes": (0.034, _since_extremes, False),
    "skew": (0.042, _skew, False),
    "mean price by volume": (0.047, _from_mean_by_volume, False),
    "Friday undoes the week": (0.1, _friday, False),
    "squeeze": (0.18, _squeeze, False),
    "a column crosses 0": (0.115, _crossing, True),
    "deep dip": (0.12, _dip, False),
    "heaviest bar": (0.043, _heavy_bar, False),
    "three columns": (0.04, _three_columns, True),
    "morning undoes the evening": (0.115, _yesterday_in_the_morning, False),
}
# The file, the mean size of a move in points, the factor on the drift, and the training bars.
NOISES = {
    "gold, H1": ("XAUUSD_H1_resampled_2023-2024.csv.gz", 80, 1, 30_000),
    "Ether, H1": ("ETHUSDT_H1_2017-2023.csv.gz", 80, 1, 30_000),
    "EURUSD, M15": ("EURUSD_M15_mt5_2022-2024.csv.gz", 40, 1.5, 30_000),
    "EURUSD, D1": ("basket/EURUSD_D1.csv.gz", 400, 2.5, 5_000),
}


def advisor() -> nt.Strategy:
    return nt.MLPAdvisor(features=nt.features.market(), window=1, hours=(0, 24))


STRATEGIES: Mapping[str, Callable[[], Any]] = {
    "Forecaster": nt.Forecaster,
    "ridge": lambda: yardstick().ridge,
    "LightGBM": lambda: yardstick().lightgbm,
    "ensemble of advisors on `market()`": lambda: nt.Ensemble(advisor()),
    "one such advisor": advisor,
    "CWBC": nt.CWBC,
    "OPPO": nt.OPPO,
    "MLPAdvisor": nt.MLPAdvisor,
    "Classifier": nt.Classifier,
}
WITH_PEERS = tuple(STRATEGIES)[:3]


def market(family: str, seed: int, train: int, noise: str | None) -> Any:
    study = yardstick()
    drift = study.Family(*OTHERS[family]) if family in OTHERS else study.FAMILIES[family]
    if noise is None:
        return study.market(drift, seed, train)
    file, size, factor, train = NOISES[noise]
    bars = nt.read_bars(DATA / file)
    gap = bars.open / np.r_[bars.open[0], bars.close[:-1]]
    moves = np.log([gap, *(price / bars.open for price in (bars.close, bars.high, bars.low))])
    moves *= size / np.abs(moves[0] + moves[1]).mean()
    rows = np.column_stack([*moves, np.ones(len(bars)) if bars.volume is None else bars.volume])
    weeks = rows[: len(rows) // 120 * 120].reshape(-1, 120, 5)
    with mock.patch.object(study, "real_weeks", return_value=weeks):
        made = study.market(drift._replace(size=factor * drift.size), seed, train, 2 * train)
    week, bar = np.divmod(np.arange(len(made.bars)), 5 * 86_400 // bars.timeframe)
    time = made.bars.seconds[0] + week * 604_800 + bar * bars.timeframe
    return made._replace(bars=nt.Bars.from_arrays(made.bars.to_arrays() | {"time": time}, "EURUSD"))


def scores(names: tuple[str, ...], family: str, *where: Any) -> list[float]:
    """The capture of each strategy, or without an edge its USD a year; then the oracle's Sharpe."""
    study, made = yardstick(), market(family, *where)
    best, found = study.oracle(made), []
    for strategy in (STRATEGIES[name]() for name in names):
        if isinstance(strategy, nt.Strategy):
            found.append(study.score_strategy(made, strategy, best))
        else:
            with np.errstate(invalid="ignore"):  # daily bars have constant columns for the hours
                columns, sizes = study.features(made.bars, made.train)
            with mock.patch.object(study, "features", return_value=(np.nan_to_num(columns), sizes)):
                found.append(study.score(made, study.baseline(made, strategy), best))
    key = "usd" if family == "none" else "capture"
    return [*(one[key] for one in found), study.score(made, best, best)["sharpe"]]


def means(names: tuple[str, ...], families: list[str], train: int, noise: str | None = None) -> Any:
    """(strategies + 1, families)"""
    found = run_all(scores, product([names], families, SEEDS, [train], [noise]))
    return np.reshape(found, (len(families), len(SEEDS), -1)).mean(axis=1).T


def five_families() -> Rows:
    """Each cell is the mean of five seeds that no default was tuned on. A strategy has 30,000
    training bars and 60,000 test bars. The advisors on `market()` have a window of 1, and trade all
    day.
    """
    names, (*families, none) = tuple(STRATEGIES), yardstick().FAMILIES
    long, short = means(names, [*families, none], 30_000), means(names, families, 10_000)
    for name, (*cells, usd), fewer in zip(names, long, short, strict=False):
        row = {"": name} | {key: f"{cell:.2f}" for key, cell in zip(families, cells, strict=True)}
        row |= {"mean": f"{np.mean(cells):.2f}", "mean at 10,000 bars": f"{fewer.mean():.2f}"}
        yield row | {"no edge: USD a year for a lot": f"{usd:,.0f}"}


def other_families() -> Rows:
    """This table repeats the study on ten other families. They were written after the forecaster's
    defaults were fixed.
    """
    found = means(WITH_PEERS, list(OTHERS), 30_000)
    for family, cells in zip([*OTHERS, "mean"], [*found.T, found.mean(axis=1)], strict=True):
        named = zip([*WITH_PEERS, "the oracle's Sharpe ratio"], cells, strict=True)
        yield {"family": family} | {name: f"{cell:.2f}" for name, cell in named}


def other_noise() -> Rows:
    """The five families, except `hours`, are planted in the noise of other symbols and timeframes.
    Each cell is the mean of these families. The last row has 5,000 daily training bars, and a drift
    that is equally hard to find.
    """
    for noise in NOISES:
        found = means(WITH_PEERS, ["reversal", "trend", "calm", "feature", "none"], 30_000, noise)
        row = {
            name: f"{cells[:-1].mean():.2f}" for name, cells in zip(WITH_PEERS, found, strict=False)
        }
        yield {"noise": noise, **row, "Forecaster without an edge, USD": f"{found[0, -1]:,.0f}"}
