"""The agents' environment in plain Python, on the simulation's order interface."""

import math
import struct

import numpy as np

import neurotrade as nt

SMALL = {"passes": 60, "updates": 24, "rounds": 2, "round_passes": 4, "device": "cpu"}
EVERYTHING = ("bar", "account", "calendar", "clock", "action")


def bar_features(bars):
    typical = (bars.high + bars.low + bars.close) / 3
    return np.column_stack(
        [
            bars.close - bars.open,
            bars.high - bars.open,
            bars.low - bars.open,
            bars.volume / 1000,
            nt.indicators.rsi(bars.close, 14),
            nt.indicators.cci(typical, 14),
            nt.indicators.atr(bars.high, bars.low, bars.close, 14),
            *nt.indicators.macd(bars.close, 12, 26, 9),
        ]
    )


def clock(seconds):
    turn = 2 * math.pi * seconds
    periods = (math.sin, 31_536_000), (math.cos, 2_592_000), (math.sin, 604_800), (math.sin, 86_400)
    return [wave(turn / period) for wave, period in periods]


def raw_account(account, now):
    longs, shorts = ([p for p in account.positions if p.lots * side > 0] for side in (1, -1))
    ages = [(now - p.time).astype(int) for p in account.positions]
    return [
        account.balance,
        account.equity,
        sum(p.lots for p in longs),
        -sum(p.lots for p in shorts),
        sum(p.profit for p in longs),
        sum(p.profit for p in shorts),
        sum(
            p.profit - abs(p.profit) * a / 36_000
            for p, a in zip(account.positions, ages, strict=True)
        ),
    ]


def send_orders(simulation, action, lot, widest):
    """For a market with a lot step of 0.01 and a fixed spread."""
    point, spread = simulation.broker.symbol.point, simulation.broker.spread
    side = -1 if action[3] > 0 else 1
    volume, profit, loss = map(float, action[3:] if side < 0 else action[:3])
    off = volume * lot < 0.009 or min(profit, loss) * widest <= 1
    for position in simulation.account.positions:
        if off or position.lots * side < 0:
            simulation.close(position)
    if off:
        return
    wanted = max(1, math.floor(volume * lot * 100 + 0.5))
    profit, loss = (math.floor(share * widest + 0.5) for share in (profit, loss))
    entry = round(simulation.bars.open[simulation.cursor] / point) + spread * (side > 0)
    for position in simulation.account.positions:
        old = round(position.stop_loss / point), round(position.take_profit / point)
        new = side * max(side * old[0], side * entry - loss), entry + side * profit
        if new != old:
            simulation.modify(position, new[0] * point, new[1] * point)
    excess = round(abs(simulation.account.lots) * 100) - wanted
    if excess < 0:
        simulation.open(-side * excess / 100, loss, profit)
    while excess > 0:
        oldest = simulation.account.positions[0]
        part = min(excess, round(abs(oldest.lots) * 100))
        simulation.close(oldest, part / 100)
        excess -= part


def play(bars, broker, first, actions, lot, stop_points=None):
    """The raw accounts, the observations and the net profit of a pass of netted actions."""
    simulation, features = nt.Simulation(bars, broker, first), bar_features(bars)
    accounts, observations, previous = [], [], np.zeros(6)
    for bar, action in enumerate(actions, first):
        accounts.append(raw_account(simulation.account, bars.time[bar]))
        balance, equity, *held = accounts[-1]
        old_balance, old_equity = accounts[max(len(accounts) - 2, 0)][:2]
        derived = [
            (balance - old_balance) / old_balance,
            equity / old_balance,
            (equity - old_equity) / old_equity,
            *held[:2],
            *(value / old_balance for value in held[2:]),
        ]
        observations.append(
            [*features[bar - 1], *derived, *clock(bars.seconds[bar - 1]), *previous]
        )
        atr = float(np.float32(features[bar - 1, 6])) / simulation.broker.symbol.point
        send_orders(simulation, action, lot, stop_points or 6 * atr)
        simulation.advance()
        previous = action
    return np.array(accounts), np.array(observations), simulation.finish().stats["net_profit"]


def bd_file(bars, passes, kind):
    """What the articles' experts would save for each (first bar, accounts, actions, profit)."""
    features, content = np.nan_to_num(bar_features(bars)), [struct.pack("<i", len(passes))]
    for first, accounts, actions, profit in passes:
        header = ("<if", 0.99) if kind == "cwbc" else ("<id", profit)
        content.append(struct.pack(header[0], len(actions), header[1]))
        for bar, (account, action) in enumerate(zip(accounts, actions, strict=True), first - 1):
            last = [-100] * 3 if kind == "cwbc" else np.arange(32)
            for values in (features[bar], [*account, bars.seconds[bar]], action, last):
                content.append(struct.pack(f"<i{len(values)}f", len(values), *values))
    return b"".join(content)
