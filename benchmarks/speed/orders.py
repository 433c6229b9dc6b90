"""Portfolios, and pending orders on ticks."""

from collections import Counter
from functools import partial
from typing import Any

import numpy as np

import neurotrade as nt
from harness.data import DATA, minutes
from harness.tables import OURS, Rows, alone, contest
from harness.timing import Runner, race, timed
from peers import backtesters, nautilus
from peers.backtesters import DEPOSIT, UNITS
from speed.backtest import LOT, STOPS, crossover

POINT, LOSS, PROFIT = 1e-5, 60, 80


def planned_orders(ticks: nt.Ticks, bars: nt.Bars) -> np.recarray:
    """One for each bar, 20 points from its first tick: stop, limit and stop-limit by turns."""
    first, turn = ticks.milliseconds.searchsorted(1_000 * bars.seconds), np.arange(len(bars))
    side = 1 - 2 * (turn % 2)
    now = np.where(side > 0, ticks.ask[first], ticks.bid[first])
    stop = np.where(turn % 3 == 1, 0, now + side * 20 * POINT)
    limit = np.where(turn % 3 == 0, 0, now + side * np.where(turn % 3 == 1, -20, 5) * POINT)
    price = np.where(limit, limit, stop)
    levels = stop, limit, price - side * LOSS * POINT, price + side * PROFIT * POINT
    columns = first, side, *np.round(levels, 5), bars.seconds + 3_600
    return np.rec.fromarrays(columns, names=nautilus.Planned._fields)


class Given(nt.Strategy):
    def __init__(self, orders: np.recarray) -> None:
        self.orders = orders

    def run(self, simulation: nt.Simulation, stop: int) -> None:
        for _, side, at, limit, *_ in self.orders[simulation.cursor : stop].tolist():
            prices = {"stop": at or None, "limit": limit or None}
            simulation.open(side * LOT, LOSS, PROFIT, **prices, expires="1h")
            simulation.advance()


def on_ticks(strategy: Given, ticks: nt.Ticks) -> nt.Result:
    broker = nt.Broker(deposit=DEPOSIT, swap=0)
    return nt.backtest(strategy, ticks.bars("15min"), broker, finer=ticks)


def compared(result: nt.Result, ticks: nt.Ticks, fills: list[nautilus.Fill]) -> str:
    """Fails unless each fill is the same, or differs by one of the two rules."""
    deals = result.deals[result.deals["reason"] != "end"]
    seconds = deals["time"].to_numpy("M8[s]").view(np.int64).tolist()
    sides = np.where(deals["type"] == "buy", 1, -1).tolist()
    ours = Counter(zip(seconds, sides, deals["price"].round(5).tolist(), strict=True))
    theirs, limits, at_level = Counter[Any](), set(), 0
    for tick, side, price, is_limit in fills:
        second = int(ticks.milliseconds[tick]) // 1_000
        quoted = round(float((ticks.ask if side > 0 else ticks.bid)[tick]), 5)
        theirs[second, side, quoted] += 1
        at_level += price != quoted
        limits |= {(second, side)} if is_limit else set()
    earlier = ours - theirs
    assert len(deals) == len(fills)
    assert all((second, side) in limits for second, side, _ in earlier)
    return f"{len(fills):,} fills, {at_level} by rule 1, {earlier.total()} by rule 2"


def repeated(ticks: nt.Ticks, count: int) -> nt.Ticks:
    repeats, rows = np.divmod(np.arange(count), len(ticks))
    time = ticks.milliseconds[rows] + repeats * 14 * 86_400_000
    return nt.Ticks(time, ticks.bid[rows], ticks.ask[rows], ticks.symbol)


def ticks() -> Rows:
    """The strategy places a pending order every 15 minutes on real EURUSD ticks. Each order has a
    stop loss, a take profit and an expiry. Our time includes making the bars. NautilusTrader's time
    leaves out loading the ticks. We check that every fill has the same second and the same price in
    both libraries, except for two rules of MetaTrader. By rule 1, a fill has the price of the tick
    that triggers it, while NautilusTrader gives the order's own price. By rule 2, a tick fills all
    the limit orders that it reaches, while NautilusTrader leaves some for a later tick.
    """
    real = nt.read_ticks(DATA / "ticks/EURUSD_ticks_2025-09.csv.gz")
    orders = planned_orders(real, real.bars("15min"))
    engine = nautilus.Engine(real, [nautilus.Planned(*row) for row in orders[1:].tolist()], UNITS)
    run = partial(on_ticks, Given(orders), real)
    job = f"{len(real):,} ticks ({compared(run(), real, engine.run())})"
    yield contest(job, race({OURS: run, "NautilusTrader": engine.run}), 100)
    for count in (5_000_000, 50_000_000):
        many = repeated(real, count)
        strategy = Given(planned_orders(many, many.bars("15min")))
        yield alone(f"{count:,} ticks, per tick", timed(partial(on_ticks, strategy, many)) / count)


def portfolio() -> Rows:
    """28 periods of EURUSD M1 stand for 28 symbols on one account. They trade crossovers with a
    stop loss and a take profit. neurotrade also charges spread and financing, and checks the
    margin. vectorbt runs `Portfolio.from_signals` with shared cash. We check that both libraries
    give the same final equity without costs and stops. With stops they differ, because vectorbt
    does not check a stop on the entry bar. If the volumes depend on the equity, as in the last row,
    our symbols move together on one core. The same happens if the margin is too small.
    """
    history, count = minutes(128_000), 100_000
    markets = {
        f"stretch {number}": nt.Bars(
            history.time[:count],
            *(prices[1_000 * number :][:count] for prices in history.prices),
            symbol="EURUSD",
        )
        for number in range(28)
    }
    lots, broker = (
        {name: crossover(bars) for name, bars in markets.items()},
        nt.Broker(None, DEPOSIT),
    )
    sides = np.sign(np.column_stack(list(lots.values())))

    free = nt.backtest(lots, markets, broker.replace(spread=0, swap=0))
    for peer in backtesters.vectorbt_portfolios(sides, [*markets.values()], stops=False).values():
        assert abs(peer().final_value() - free.equity.iloc[-1]) < 0.01

    peers = backtesters.vectorbt_portfolios(sides, [*markets.values()])
    runs = {OURS: partial(nt.backtest, lots, markets, broker, **STOPS)}
    job = f"28 symbols of {count:,} bars"
    equities = {OURS: lambda: runs[OURS]().equity}
    equities |= {name: lambda run=run: run().value() for name, run in peers.items()}
    yield contest(f"{job}, with the equity", race(equities), 10)

    def ours() -> object:
        result = runs[OURS]()
        return dict(result.stats), result.trades, result.equity

    def theirs(run: Runner) -> object:
        result: Any = run()
        return result.stats(settings={"freq": "1min"}), result.trades.records, result.value()

    whole = {OURS: ours} | {name: partial(theirs, run) for name, run in peers.items()}
    yield contest(f"{job}, with all figures and the trades too", race(whole), None)
    sized = partial(nt.backtest, lots, markets, broker, **STOPS, risk=2e-5)
    yield alone(f"{job}, sized by risk", timed(sized))
