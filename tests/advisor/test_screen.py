"""The 16-bit screen must never change a signal. The back-test does without it."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import advisor_reference as reference
import neurotrade as nt
from neurotrade._core import mlp as core

pytestmark = pytest.mark.filterwarnings("ignore:No trades")

BROKER = nt.Broker("EURUSD", 10**7)


def test_the_rough_activation_keeps_its_bound_on_every_sum(isa):
    steps = np.arange(-(2**15), 2**15 + 1) - 0.5
    steps[[0, -1]] = -np.inf, np.inf
    edges = np.tanh(steps / core.SUM_STEPS / 2)
    found = (core.rough_activations() + 0.5) / 2**15
    error = np.maximum(found - edges[:-1], edges[1:] - found).max()
    assert error + 4e-7 < core.rough_activation_error() < 1.2 * error  # the real one errs too
    assert np.abs(found).max() < 1 - 2**-15  # so its square fits


@given(
    hidden=st.sampled_from(["1", "1|1", "2", "3|1", "1|3", "4|6|2", "9|5", "3|3|3|3|3"]),
    window=st.integers(1, 4),
    size=st.sampled_from([1e-4, 0.05, 0.3, 1, 1, 1.001, 40, 1e4, 1e9]),
    seed=st.integers(0, 9_999),
)
def test_outputs_on_the_threshold(isa, eurusd, hidden, window, size, seed):
    bars = eurusd[seed : seed + 330]
    bars = bars.assign(wave=np.sin(np.arange(330.0)))  # makes an odd number of inputs
    model = nt.MLPAdvisor(hidden, window=window, hours=(0, 24), features="wave")
    model.objective(bars)
    model.weights = weights = size * reference.population(model, 1, seed)[0]
    for threshold in np.nanquantile(np.abs(model.predict(bars)), [0.1, 0.6], method="nearest"):
        model.threshold = float(threshold)
        profit = nt.backtest(model, bars, BROKER).stats["net_profit"]
        assert model.objective(bars, BROKER)([weights]) == [profit]


@pytest.mark.parametrize("hidden", ["1|1", "4|6|2", "6|6|6|6"])
def test_several_stretches_with_every_kind_of_candidate(isa, eurusd, hidden):
    model, bars = nt.MLPAdvisor(hidden, hours=(0, 24)), eurusd[:9_000]
    population = reference.population(model, 12) * np.repeat([1, 0.33, 30], 4)[:, None]
    values = model.objective(bars, BROKER)(population)
    for weights, value in zip(population, values, strict=True):
        model.weights = weights
        assert nt.backtest(model, bars, BROKER).stats["net_profit"] == value
