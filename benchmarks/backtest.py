"""The back-test beside vectorbt and backtesting.py.

python benchmarks/backtest.py [columns] [single] [scaling]
"""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd

import neurotrade as nt
from harness import EURUSD, duration, print_table, race

LOT, UNITS, STOP_LOSS, TAKE_PROFIT = 0.1, 10_000, 200, 300
BROKER = nt.Broker("EURUSD", deposit=1_000_000)  # with its default spread and financing


def crossovers(close, count):
    """(bars, count) sides of moving-average crossovers, each with its own pair of periods."""
    pairs = [(fast, fast + gap) for fast in range(2, 42) for gap in range(3, 128, 5)]
    pairs = [pairs[i * len(pairs) // count] for i in range(count)]
    means = {period: pd.Series(close).rolling(period).mean() for period in np.unique(pairs)}
    return np.column_stack([np.sign(means[fast] - means[slow]).fillna(0) for fast, slow in pairs])


def coin_flips(close, count, chance):
    """Long, short or flat, drawn anew on each bar with the given chance."""
    random = np.random.default_rng(0)
    sides = random.integers(-1, 2, (len(close), count)).astype(float)
    sides[random.random(sides.shape) > chance] = np.nan
    return np.ascontiguousarray(pd.DataFrame(sides).ffill().fillna(0))


def neurotrade_columns(lots, bars):
    results = nt.backtest(lots, bars, BROKER, stop_loss=STOP_LOSS, take_profit=TAKE_PROFIT)
    return [result.stats["net_profit"] for result in results]


def vectorbt_runners(sides, bars):
    """`from_signals` alone, without any figure, on ready-made signals, for each engine."""
    import vectorbt as vbt

    held = np.vstack([np.zeros_like(sides[:1]), sides[:-1]])
    changed = np.diff(held, axis=0, prepend=0) != 0
    signals = [changed & wanted for wanted in (held > 0, held == 0, held < 0, held == 0)]
    prices = {name: getattr(bars, name)[:, None].copy() for name in ("open", "high", "low")}
    point = 1e-5 / bars.close.mean()
    return {
        engine: partial(
            vbt.Portfolio.from_signals,
            bars.close[:, None].copy(),
            *signals,
            **prices,
            price=prices["open"],
            size=float(UNITS),
            sl_stop=STOP_LOSS * point,
            tp_stop=TAKE_PROFIT * point,
            stop_entry_price="fillprice",
            init_cash=BROKER.deposit,
            max_orders=2 * int(changed.sum()),
            engine=engine,
        )
        for engine in ("numba", "rust")
    }


def columns():
    eurusd = nt.read_bars(EURUSD)
    rows = []
    for name, signals, bar_count, count in (
        ("crossovers", crossovers, 10_000, 1_000),
        ("crossovers", crossovers, 2_000, 50),
        ("random, drawn on 1 bar in 5", partial(coin_flips, chance=0.2), 10_000, 1_000),
        ("random, drawn on every bar", partial(coin_flips, chance=1), 10_000, 1_000),
    ):
        bars = eurusd[:bar_count]
        sides = signals(bars.close, count)
        ours = partial(neurotrade_columns, LOT * sides, bars)
        seconds = race({"neurotrade": ours, **vectorbt_runners(sides, bars)}, rounds=3)
        own, best = seconds.pop("neurotrade"), min(seconds, key=seconds.get)
        job = f"{count:,} columns x {bar_count:,} bars, {name}"
        peer = f"{duration(seconds[best])} ({best})"
        rows.append((job, duration(own), peer, f"{seconds[best] / own:.1f}x"))
    print_table(("job", "neurotrade", "vectorbt at its fastest", "ratio"), rows)


def backtesting_run(lots, bars):
    """A whole run of backtesting.py, figures included, on ready-made signals."""
    from backtesting import Backtest, Strategy

    changes = np.diff(lots, prepend=0).astype(bool).tolist()
    sides, closes = np.sign(lots).tolist(), bars.close.tolist()

    class Follow(Strategy):
        def init(self):
            pass

        def next(self):
            bar = len(self.data) - 1
            if changes[bar] and (side := sides[bar]):
                (self.buy if side > 0 else self.sell)(
                    size=UNITS,
                    sl=closes[bar] - side * STOP_LOSS * 1e-5,
                    tp=closes[bar] + side * TAKE_PROFIT * 1e-5,
                )

    frame = bars.to_frame().rename(columns=str.capitalize)
    return Backtest(frame, Follow, cash=BROKER.deposit, exclusive_orders=True).run


def neurotrade_run(strategy, bars, **stops):
    result = nt.backtest(strategy, bars, BROKER, **stops)
    return dict(result.stats), result.trades, result.equity


class Replay(nt.Strategy):
    """The same signals from a Python stream, one call a bar."""

    def __init__(self, lots):
        self.lots = lots

    def stream(self):
        self.remaining = iter(self.lots.tolist())
        return self

    def update(self, close):
        return nt.Decision(next(self.remaining), STOP_LOSS, TAKE_PROFIT)


def crossover(bars):
    fast, slow = (pd.Series(bars.close).rolling(period).mean() for period in (10, 30))
    return LOT * np.sign(fast - slow).fillna(0).to_numpy()


def single():
    rows = []
    for count in (100_000, 2_000):
        bars = nt.synthetic.random_walk(count)
        lots = crossover(bars)
        stops = {"stop_loss": STOP_LOSS, "take_profit": TAKE_PROFIT}
        runners = {
            "array": partial(neurotrade_run, lots, bars, **stops),
            "Python stream": partial(neurotrade_run, Replay(lots), bars),
            "peer": backtesting_run(lots, bars),
        }
        seconds = race(runners, rounds=3)
        peer = seconds.pop("peer")
        rows += [
            (f"{count:,} bars, {name}", duration(own), duration(peer), f"{peer / own:.1f}x")
            for name, own in seconds.items()
        ]
    print_table(("job", "neurotrade", "backtesting.py", "ratio"), rows)


def scaling():
    rows = []
    for count in (100_000, 1_000_000, 10_000_000):
        bars = nt.synthetic.random_walk(count, timeframe="1min", volatility=10)
        run = partial(neurotrade_run, crossover(bars), bars, stop_loss=STOP_LOSS)
        seconds = race({"run": run}, rounds=1)["run"]
        rows.append((f"{count:,}", duration(seconds), duration(seconds / count)))
    print_table(("bars", "one run with all figures", "per bar"), rows)


if __name__ == "__main__":
    warnings.simplefilter("ignore")  # backtesting.py warns of each ambiguous bar
    for job in sys.argv[1:] or ("columns", "single", "scaling"):
        {"columns": columns, "single": single, "scaling": scaling}[job]()
