"""Train a policy of your own in the Gymnasium environment, and get a verdict on later bars.

python examples/gymnasium_agent.py EURUSD_H1.csv

The policy is linear, and is trained with the cross-entropy method in plain NumPy. The example needs
`pip install "neurotrade[gym]"`.
"""

import sys

import numpy as np

import neurotrade as nt

CANDIDATES, ELITE, GENERATIONS, STEPS = 256, 32, 15, 500

bars = nt.read_bars(sys.argv[1])
split = 2 * len(bars) // 3
envs = nt.make_vector_env(CANDIDATES, bars[:split], length=STEPS)


def act(weights: np.ndarray, observations: np.ndarray) -> np.ndarray:
    body, high, low, _, rsi, _, atr, *_ = observations.T
    seen = np.stack([body / atr, (high + low) / atr, rsi / 50 - 1], axis=1)
    wish, stops = np.tanh((seen * weights).sum(axis=1)), np.ones(len(seen))
    # Volume, take profit and stop loss to buy, then the same to sell.
    return np.stack([wish.clip(0), stops, stops, (-wish).clip(0), stops, stops], axis=1)


random, mean, spread = np.random.default_rng(0), np.zeros(3), np.ones(3)
for generation in range(GENERATIONS):
    weights, earned = random.normal(mean, spread, (CANDIDATES, 3)), np.zeros(CANDIDATES)
    observations, _ = envs.reset(seed=generation)
    for _ in range(STEPS):
        observations, rewards, *_ = envs.step(act(weights, observations))
        earned += rewards
    elite = weights[np.argsort(earned)[-ELITE:]]
    mean, spread = elite.mean(axis=0), elite.std(axis=0) + 0.05

# One recorded pass over the later bars is a strategy that replays its actions.
later = bars[split:]
(played,) = nt.collect(lambda seen: act(mean, seen), later, passes=1, lot=envs.rules.sizing.lot)
result = nt.backtest(played, later, start=played.start)
print(result, nt.assess(result), sep="\n")
