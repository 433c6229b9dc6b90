"""Train the advisor with an optimizer from another package: CMA-ES, from `pip install cma`.

python examples/outside_optimizer.py EURUSD_H1.csv
"""

import sys

import cma
import numpy as np

import neurotrade as nt

bars = nt.read_bars(sys.argv[1])
split = 2 * len(bars) // 3

model = nt.MLPAdvisor()
objective = model.objective(bars[:split])  # (candidates, weights) -> net profit of each

options = {"popsize": 50, "seed": 1, "verbose": -9}
search = cma.CMAEvolutionStrategy(np.zeros(objective.dimensions), 1.0, options)
for _ in range(100):
    candidates = search.ask()
    profits = objective(candidates)
    profits[profits == 0] = -1e9  # otherwise a model that never trades would win at first
    search.tell(candidates, (-profits).tolist())  # cma minimizes

model.weights = search.result.xbest
seen, unseen = nt.backtest(model, bars[:split]), nt.backtest(model, bars, start=bars.time[split])
print(f"Net profit in sample:     {seen.stats['net_profit']:10.2f}")
print(f"Net profit out of sample: {unseen.stats['net_profit']:10.2f}")
