"""CWBC on a Gymnasium control task: drive a car up a hill, learned from random controllers.

Most of those controllers never reach the flag. The example needs `pip install "neurotrade[gym]"`.
"""

from collections.abc import Callable, Iterator

import gymnasium
import numpy as np

import neurotrade as nt

Controller = Callable[[np.ndarray, float], np.ndarray]  # observation, last reward -> action

environment = gymnasium.make("MountainCarContinuous-v0", max_episode_steps=200)
rng = np.random.default_rng(0)


def episode(act: Controller, seed: int) -> Iterator[tuple]:
    """The observations, actions and rewards of one run."""
    observation, _ = environment.reset(seed=seed)
    steps, reward, over = [], 0.0, False
    while not over:
        action = act(observation, reward)
        following, reward, terminated, truncated, _ = environment.step(action)
        steps.append((observation, action, reward))
        observation, over = following, terminated or truncated
    return zip(*steps, strict=True)


def random_controller() -> Controller:
    weights, bias = rng.normal(0, [1, 50]), rng.normal(0, 0.5)
    return lambda observation, _: np.clip(weights @ observation + rng.normal(bias, 0.3, 1), -1, 1)


recorded = [episode(random_controller(), seed) for seed in range(150)]
space = environment.action_space
trajectories = nt.Trajectories.from_arrays(
    *zip(*recorded, strict=True), low=space.low, high=space.high
)
print(f"Random controllers: mean return {trajectories.returns.mean():.1f}")

policy = nt.offline.CWBC(updates=400).fit(trajectories)
returns = []
for seed in range(1000, 1010):
    policy.reset()
    *_, rewards = episode(policy.act, seed)
    returns.append(sum(rewards))
print(f"CWBC: mean return {np.mean(returns):.1f}")
