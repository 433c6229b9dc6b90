"""The back-test."""

from functools import partial
from typing import Any, Self

import numpy as np
import pandas as pd

import neurotrade as nt
from harness.data import bars_of, minutes
from harness.tables import OURS, Rows, alone, contest
from harness.timing import race, threads
from peers import backtesters
from peers.backtesters import DEPOSIT, STOP_LOSS, TAKE_PROFIT

LOT = backtesters.UNITS / 100_000
BROKER = nt.Broker("EURUSD", deposit=DEPOSIT)  # with its default spread and financing
STOPS = {"stop_loss": STOP_LOSS, "take_profit": TAKE_PROFIT}


def crossovers(close: np.ndarray, count: int) -> np.ndarray:
    """(bars, count) sides of moving-average crossovers, each with its own pair of periods."""
    pairs = [(fast, fast + gap) for fast in range(2, 42) for gap in range(3, 128, 5)]
    pairs = [pairs[i * len(pairs) // count] for i in range(count)]
    means = {period: pd.Series(close).rolling(period).mean() for period in np.unique(pairs)}
    return np.column_stack([np.sign(means[fast] - means[slow]).fillna(0) for fast, slow in pairs])


def coin_flips(close: np.ndarray, count: int, chance: float) -> np.ndarray:
    """Long, short or flat, drawn anew on each bar with the given chance."""
    random = np.random.default_rng(0)
    sides = random.integers(-1, 2, (len(close), count)).astype(float)
    sides[random.random(sides.shape) > chance] = np.nan
    return np.ascontiguousarray(pd.DataFrame(sides).ffill().fillna(0))


def net_profits(lots: np.ndarray, bars: nt.Bars) -> list[float]:
    return [result.stats["net_profit"] for result in nt.backtest(lots, bars, BROKER, **STOPS)]


def columns() -> Rows:
    """Each back-test trades one column of signals on EURUSD H1, with a stop loss and a take profit.
    neurotrade also charges spread and financing, checks the margin and returns each net profit.
    vectorbt runs only `Portfolio.from_signals`, already compiled. Both of its engines use one core.
    """
    for name, signals, length, count, goal in (
        ("crossovers", crossovers, 10_000, 1_000, 10),
        ("crossovers", crossovers, 2_000, 50, None),
        ("coin flips on 1 bar in 5", partial(coin_flips, chance=0.2), 10_000, 1_000, 10),
        ("coin flips on every bar", partial(coin_flips, chance=1), 10_000, 1_000, 10),
    ):
        bars = bars_of()[:length]
        sides = signals(bars.close, count)
        runners = {OURS: partial(net_profits, LOT * sides, bars)}
        runners |= backtesters.vectorbt_runners(sides, bars)
        job = f"{count:,} back-tests of {length:,} bars, {name}"
        yield contest(job, race(runners), goal)
        with threads(1):
            yield contest(f"{job}, one thread", race(runners), goal=None)


class Replay(nt.Strategy):
    """Given lots from a Python stream, one call a bar."""

    def __init__(self, lots: np.ndarray) -> None:
        self.lots = lots

    def stream(self) -> Self:
        self.remaining = iter(self.lots.tolist())
        return self

    def update(self, close: float) -> nt.Decision:
        return nt.Decision(next(self.remaining), STOP_LOSS, TAKE_PROFIT)


def crossover(bars: nt.Bars) -> np.ndarray:
    fast, slow = (nt.indicators.sma(bars.close, period) for period in (10, 30))
    return LOT * np.nan_to_num(np.sign(fast - slow))


def whole_run(strategy: Any, bars: nt.Bars, **stops: float) -> object:
    result = nt.backtest(strategy, bars, BROKER, **stops)
    return dict(result.stats), result.trades, result.equity


def single() -> Rows:
    """Both libraries trade one crossover on EURUSD M1 with the same stops. The time includes all
    figures, the trades and the equity.
    """
    for count, goal in ((2_000, None), (100_000, 2)):
        bars = minutes(count)
        lots = crossover(bars)
        runners = {
            "an array": partial(whole_run, lots, bars, **STOPS),
            "a Python stream": partial(whole_run, Replay(lots), bars),
            "backtesting.py": backtesters.backtesting_runner(lots, bars),
        }
        times = race(runners)
        for source, aim in (("an array", None), ("a Python stream", goal)):
            pair = {OURS: times[source], "backtesting.py": times["backtesting.py"]}
            yield contest(f"A back-test of {count:,} bars from {source}", pair, aim)
    for count in (1_000_000, 10_000_000):
        bars = minutes(count)
        run = partial(whole_run, crossover(bars), bars, **STOPS)
        yield alone(f"A back-test of {count:,} bars from an array", race({OURS: run})[OURS])
