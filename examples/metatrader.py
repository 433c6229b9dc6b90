"""Trade a rule of your own, with a column of your own, on a MetaTrader 5 demo account.

python examples/metatrader.py EURUSD

The example needs Windows, a terminal that is logged in, and `pip install MetaTrader5`. Ctrl-C ends
the program and leaves the position open. The next start continues from the folder "trend".
"""

import contextlib
import sys

import MetaTrader5
import numpy as np

import neurotrade as nt


def add_average(bars):
    return bars.assign(average=nt.indicators.sma(bars.close, 100))


class Trend(nt.Strategy):
    """Long above the average, and short below it."""

    warmup = 0

    def stream(self):
        return self

    def update(self, close, extra):
        return nt.Decision(0.1 * np.sign(close - extra["average"]), stop_loss="3atr")


trader = nt.Trader(
    Trend(), MetaTrader5, sys.argv[1], "trend", timeframe="H1", columns=add_average, max_lot=0.1
)
with trader, contextlib.suppress(KeyboardInterrupt):
    trader.run()
