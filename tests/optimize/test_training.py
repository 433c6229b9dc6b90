"""The methods on the advisor's objective, and what "adaptive" adds."""

import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import neurotrade as nt
from neurotrade.optimize import METHODS, maximize


def unseen_profit(method, bars):
    model = nt.MLPAdvisor(hours=(0, 24), optimizer=method).fit(bars[:2000])
    return nt.backtest(model, bars, start=bars.time[2000]).stats["net_profit"]


@pytest.mark.parametrize("method", METHODS)
def test_learns_a_planted_pattern_and_nothing_from_a_random_walk(method):
    # One bar moves 1.00 of money, so luck over 10,000 bars has a deviation of at most 100.
    assert unseen_profit(method, nt.synthetic.planted(12_000)) > 500
    assert unseen_profit(method, nt.synthetic.random_walk(12_000)) < 250


def test_adaptive_needs_half_the_evaluations_of_cla(shared):
    bars = nt.read_bars(shared / "data/GBPUSD_H1_mt5_2022-2024.csv.gz")[:10_000]

    def median_fitness(method, evaluations):
        model = nt.MLPAdvisor(optimizer=method, evaluations=evaluations)
        return np.median([model.replace(seed=seed).fit(bars).fitness for seed in range(10)])

    assert median_fitness("adaptive", 2500) >= median_fitness("cla", 5000)


def test_adaptive_learns_the_scale_of_each_coordinate():
    best = maximize(lambda x: -((x - 3) ** 2) @ np.logspace(0, 6, 8), [-5] * 8, 5, "adaptive")
    np.testing.assert_allclose(best.x, 3, atol=1e-6)


@pytest.mark.parametrize("flat", [0, -np.inf])
def test_adaptive_leaves_a_plateau(flat):
    def corner(x):
        return np.where((x > 3).all(axis=1), x.sum(axis=1), flat)

    assert maximize(corner, [-5, -5], 5, "adaptive", 2000).value == 10


def test_adaptive_searches_widely_again_when_it_stalls():
    search = nt.optimize.Optimizer("adaptive", [-5] * 3, 5, step=0.001)
    spreads = []
    for _ in range(80):
        points = search.ask()
        spreads.append(points.std(axis=0).mean())
        search.tell(-(points**2).sum(axis=1))
    narrow = np.argmax(np.array(spreads) < 0.01)
    assert narrow > 0
    assert max(spreads[narrow:]) > 0.8


def test_the_example_with_an_outside_optimizer(shared):
    example = Path(__file__).parents[2] / "examples/outside_optimizer.py"
    command = [sys.executable, example, shared / "data/EURUSD_H1_mt5_2022-2024.csv.gz"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    seen, _ = map(float, re.findall(r"-?\d+\.\d\d", printed))
    assert seen > 50
