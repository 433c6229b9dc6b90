"""The same trajectories and two preferences give two different agents.

The market is made up, with momentum planted in it, so that there is something to learn.
"""

import numpy as np

import neurotrade as nt

bars = nt.synthetic.planted(8_000, "momentum")
train = bars[:5_000]
trajectories = nt.collect(nt.OPPO(), train, passes=2_000, length=256)

results = {}
print(f"{'prefers':<10}{'profit':>10}{'drawdown':>10}{'mean lot':>10}{'in market':>11}")
for prefer in ("profit", "drawdown"):
    agent = nt.OPPO(prefer=prefer).fit(train, trajectories=trajectories)
    results[prefer] = result = nt.backtest(agent, bars, start=len(train))
    profit, fall = result.stats["net_profit"], result.stats["equity_dd_maximal"]
    lots = np.abs(result.positions)
    print(
        f"{prefer:<10}{profit:>+10,.0f}{fall:>10,.0f}{lots.mean():>10.2f}{np.mean(lots > 0):>11.0%}"
    )
