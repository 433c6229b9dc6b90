"""Collecting passes, beside gym-anytrading and beside the same policy in PyTorch.

python benchmarks/collection.py [random] [policy] [scale] [--compiled]
"""

import argparse
import time

import numpy as np

import neurotrade as nt
from harness import EURUSD, duration, print_table, race

PASSES = 500
TORCH_STEPS = 100  # its steps all cost the same, so a few stand for the whole period


def anytrading(bars):
    from gym_anytrading.envs import ForexEnv

    frame = bars.to_frame().rename(columns=str.title)
    environment = ForexEnv(frame, 14, (14, len(bars)))
    actions = np.random.default_rng(0).integers(2, size=len(bars) - 15).tolist()

    def run():
        environment.reset(seed=0)
        for action in actions:
            environment.step(action)

    return run, len(actions)


def random(bars, _):
    peer, peer_steps = anytrading(bars)
    collected = {name: nt.collect(name, bars, passes=PASSES) for name in ("policies", "actions")}
    runners = {name: lambda name=name: nt.collect(name, bars, passes=PASSES) for name in collected}
    times = race(runners | {"peer": peer}, rounds=3)
    peer_rate = peer_steps / times["peer"]
    rows = [["gym-anytrading", "", f"{peer_rate:,.0f}", "", ""]]
    for name, passes in collected.items():
        rate = passes.steps / times[name]
        figures = f"{rate:,.0f}", f"{rate / peer_rate:.1f}x", f"{passes.nbytes / 1e6:.0f} MB"
        rows.append([f"random {name}", duration(times[name]), *figures])
    print_table(["collector", f"{PASSES} passes", "steps a second", "ratio", "memory"], rows)


def torch_runners(agent, compiled):
    import torch

    from peers.cached_policy import CachedPolicy

    stepper = agent.policy.stepper(PASSES)
    inputs = torch.randn(TORCH_STEPS, PASSES, stepper.shape[-1])
    expected = [stepper(x.numpy()[:, None]) for x in inputs][-1][:, 0]
    networks = {"eager": CachedPolicy(agent.policy, PASSES)}
    networks["fused attention"] = CachedPolicy(agent.policy, PASSES, fused=True)
    if compiled:
        networks["compiled"] = torch.compile(CachedPolicy(agent.policy, PASSES))

    @torch.no_grad()
    def run(network):
        for x, step in zip(inputs, torch.arange(TORCH_STEPS)[:, None], strict=True):
            actions = network(x, step)
        return actions

    for network in networks.values():
        np.testing.assert_allclose(run(network), expected, atol=1e-4)
    return {name: lambda network=network: run(network) for name, network in networks.items()}


def policy(bars, compiled):
    agent = nt.CWBC(device="cpu", passes=500, updates=150, rounds=1, lot=2).fit(bars)
    ours = {"ours": lambda: nt.collect(agent, bars, passes=PASSES)}
    steps = ours["ours"]().steps / PASSES
    times = race(ours | torch_runners(agent, compiled), rounds=3)
    own = times.pop("ours")
    rows = [["nt.collect, environment included", duration(own), ""]]
    for name, seconds in times.items():
        seconds *= steps / TORCH_STEPS
        rows.append([f"PyTorch, {name}, network alone", duration(seconds), f"{seconds / own:.1f}x"])
    print_table([f"{PASSES} passes of the default policy", "time", "ratio"], rows)


def scale(bars, _):
    rows, long = [], nt.synthetic.random_walk(10 * len(bars))
    for given, passes, length in ((bars, 20, 64), (bars, 50_000, 64), (long, PASSES, None)):
        start = time.perf_counter()
        steps = nt.collect(
            None, given, nt.Broker(deposit=10**6), passes, length=length, lot=1
        ).steps
        seconds = time.perf_counter() - start
        rows.append(
            [f"{passes:,}", f"{steps // passes:,}", duration(seconds), f"{steps / seconds:,.0f}"]
        )
    print_table(["passes", "bars in each", "time", "steps a second"], rows)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (random, policy, scale)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", default=list(jobs))
    parser.add_argument("--compiled", action="store_true", help="also time torch.compile")
    arguments = parser.parse_args()
    for name in arguments.jobs:
        jobs[name](nt.read_bars(EURUSD)["2023-01":"2023-07"], arguments.compiled)
