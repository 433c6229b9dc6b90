"""Five indicators against TA-Lib: `python benchmarks/indicators.py`."""

import statistics

import numpy as np
import talib

import neurotrade as nt
from harness import EURUSD, duration, print_table, race


def contests(bars):
    """For each indicator, our call and TA-Lib's."""
    ours, high, low, close = nt.indicators, bars.high, bars.low, bars.close
    return {
        "RSI": (lambda: ours.rsi(close), lambda: talib.RSI(close)),
        "ATR": (lambda: ours.atr(high, low, close), lambda: talib.ATR(high, low, close)),
        "CCI": (lambda: ours.cci(bars), lambda: talib.CCI(high, low, close)),
        "MACD": (lambda: ours.macd(close), lambda: talib.MACD(close)),
        "Stochastic": (
            lambda: ours.stochastic(high, low, close),
            lambda: talib.STOCH(high, low, close),
        ),
    }


def on_threads(threads, call):
    def run():
        nt.set_threads(threads)
        call()

    return run


def main():
    threads = nt.get_threads()
    for bars in (nt.synthetic.random_walk(1_000_000), nt.read_bars(EURUSD)):
        rows, ratios = [], []
        for name, (ours, peer) in contests(bars).items():
            runners = {"peer": peer, "one": on_threads(1, ours), "all": on_threads(threads, ours)}
            times = race(runners, rounds=3, seconds=0.02)
            ratios.append([times["peer"] / times["one"], times["peer"] / times["all"]])
            rows.append([name, *map(duration, times.values()), *(f"{r:.1f}x" for r in ratios[-1])])
        means = (f"{statistics.geometric_mean(column):.1f}x" for column in np.transpose(ratios))
        rows.append(["geometric mean", "", "", "", *means])
        ours_on = ["1 thread", f"{threads} threads"]
        print_table(
            [f"{len(bars):,} bars", "TA-Lib", *ours_on, *(f"ratio, {on}" for on in ours_on)], rows
        )


if __name__ == "__main__":
    main()
