import _thread

import numpy as np
import pytest

import neurotrade as nt
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.agents import collecting
from neurotrade.strategies.agents.environment import Environment


@pytest.fixture(scope="module")
def bars():
    return nt.synthetic.random_walk(600)


@pytest.mark.parametrize("collector", ["actions", "policies", "explore"])
def test_a_seed_gives_the_same_bytes_at_any_thread_count(bars, collector, tmp_path):
    saved = []
    for threads, seed in ((1, 0), (2, 0), (7, 0), (2, 1)):
        nt.set_threads(threads)
        nt.collect(collector, bars, passes=40, seed=seed, length=100).save(tmp_path / "passes")
        saved.append((tmp_path / "passes").read_bytes())
    assert saved[0] == saved[1] == saved[2] != saved[3]


def test_random_actions_are_uniform_and_fresh(bars):
    passes = nt.collect("actions", bars, passes=400, length=64)
    assert (passes.lengths == 64).all()
    assert passes.first.min() < 25 < 525 < passes.first.max() <= 600 - 64
    actions = passes.actions
    np.testing.assert_allclose(actions.mean(axis=0), [1 / 6, 0.5, 0.5] * 2, atol=0.01)
    assert not (actions[:, 0] * actions[:, 3]).any()
    values = np.column_stack([actions[:, 0] - actions[:, 3], actions[:, [1, 2, 4, 5]]])
    together = np.corrcoef(np.hstack([values[1:], values[:-1]]).T)
    assert np.abs(together - np.eye(10)).max() < 0.03


def test_each_random_policy_is_a_rule_on_few_features(bars):
    counts, gains = [], []
    for one in nt.collect(None, bars, passes=60):
        assert np.ptp(one.actions[:, [1, 2, 4, 5]], axis=0).max() == 0
        assert 0.2 <= one.actions[0, 1:3].min() <= one.actions[0, 1:3].max() <= 0.9
        seen, net = one.observations[:, :9].astype(float), one.actions[:, 0] - one.actions[:, 3]
        x = np.column_stack([(seen - seen.mean(axis=0)) / seen.std(axis=0), np.ones(len(seen))])
        clear = np.abs(net) < 0.99
        weights, misfit, *_ = np.linalg.lstsq(x[clear], 2 * np.arctanh(net[clear]))
        assert misfit < 1e-4
        counts.append(np.count_nonzero(np.abs(weights[:9]) > 1e-4))
        gains.append(np.linalg.norm(weights[:9]))
    assert set(counts) == {1, 2, 3}
    assert 0.29 < min(gains) < 0.5 < 2 < max(gains) < 3.1


def test_exploring_goes_on_from_earlier_passes(bars):
    passes = nt.collect("explore", bars, passes=120)
    assert passes.lengths[0] == 48
    assert passes.lengths.max() > 150
    assert len(set(passes.first)) == 1
    for number, one in enumerate(passes):
        assert not one.actions[-1].any()
        replayed = one.actions[:-48]
        earlier = (other.actions[: len(replayed)] for other in passes[: max(number, 1)])
        assert any(np.array_equal(replayed, actions) for actions in earlier)

    more = nt.collect("explore", bars, passes=200, seed=1, into=passes, capacity=50)
    assert len(more) == 50
    assert more.returns.min() >= np.sort(passes.returns)[-50]


def test_min_profit_capacity_and_into(bars):
    everything = nt.collect("actions", bars, passes=50, length=30, lot=0.2)
    winners = nt.collect("actions", bars, passes=50, length=30, lot=0.2, min_profit=10)
    assert [*winners.returns] == [profit for profit in everything.returns if profit >= 10]
    more = nt.collect(None, bars, passes=20, length=30, into=everything, capacity=60)
    assert (len(everything), len(more), more.capacity, more.rules.sizing.lot) == (50, 60, 60, 0.2)
    assert not nt.collect("explore", bars, passes=5, min_profit=1e9).summary()["trajectories"]


def test_default_passes_over_a_long_history_are_cut_to_a_usual_size(bars, monkeypatch):
    monkeypatch.setattr(collecting, "_USUAL_STEPS", 1_000)
    monkeypatch.setattr(collecting, "_USUAL_LENGTH", 50)
    lengths = [nt.collect("actions", bars, passes=n, lot=0.1).lengths.max() for n in (1, 4, 40)]
    assert lengths == [585, 250, 50]


def test_a_trained_agent_collects_at_the_costs_of_its_training(bars):
    agent = nt.CWBC(passes=9, updates=2, rounds=1, device="cpu").fit(bars, nt.Broker(spread=33))
    assert "33 points" in nt.collect(agent, bars, passes=1).costs


def test_an_untrained_agent_collects_what_it_would_first_learn_from(bars):
    ours = nt.collect(nt.CWBC(lot=2), bars, passes=3, length=9)
    assert ours.summary() == nt.collect("actions", bars, passes=3, length=9, lot=2).summary()


def test_a_random_policys_style_can_be_its_context(bars):
    history = nt.collect(None, bars, passes=1).history
    environment = Environment(history, nt.Broker().for_bars(bars))
    for one in environment.random("policies", environment.stretches(5, None, 0), 0, contexts=True):
        seen = one.observations[:, :9].astype(float)
        x, style = (seen - seen.mean(axis=0)) / seen.std(axis=0), one.contexts[-1]
        net = np.tanh((x @ style[:9] + style[9]) / 2)
        np.testing.assert_allclose(one.actions[:, 0] - one.actions[:, 3], net, atol=3e-3)
        np.testing.assert_array_equal(one.contexts[:, 10:], one.actions[:, 1:3])


def test_a_function_sees_what_the_trajectories_hold(bars):
    seen = []

    def agent(observations):
        seen.append(observations[1])
        return np.abs(np.sin(1000 * observations[:, :6]))

    passes = nt.collect(agent, bars, passes=3, length=40)
    np.testing.assert_array_equal(passes[1].observations, seen)


def test_ctrl_c_keeps_the_finished_passes():
    bars = nt.synthetic.random_walk(60)
    calls = []

    def agent(observations):
        calls.append(len(observations))
        if len(calls) == 5:
            raise KeyboardInterrupt
        return np.full((len(observations), 6), 0.5)

    with pytest.raises(KeyboardInterrupt) as stopped:
        nt.collect(agent, bars, passes=5000, length=3)
    assert [*stopped.value.result.lengths] == [3] * calls[0]


def test_ctrl_c_stops_native_collection(monkeypatch):
    monkeypatch.setattr("neurotrade.strategies.agents.environment._SLICE_SECONDS", 0)
    monkeypatch.setattr(Progress, "update", lambda *_: _thread.interrupt_main())
    with pytest.raises(KeyboardInterrupt) as stopped:
        nt.collect("actions", nt.synthetic.random_walk(2_000), passes=2_000, lot=0.02)
    assert len(getattr(stopped.value, "result", ())) < 2_000


@pytest.mark.parametrize(
    ("agent", "settings", "message"),
    [
        ("action", {}, "Did you mean 'actions'"),
        (nt.MLPAdvisor(), {}, "agent must be"),
        (nt.CWBC(), {"lot": 1}, "its own settings"),
        (None, {"passes": 0}, "passes must be"),
        (None, {"passes": 10**6}, "limit is 4 GiB"),
        (None, {"lot": 0.001}, "below the smallest volume of EURUSD"),
        (None, {"lots": 1}, "Did you mean 'lot'"),
        (None, {"noise": 0.1}, "only with a trained agent"),
        (None, {"rsi_period": 700}, "too few"),
        (None, {"features": ["gap"]}, "Unknown feature"),
        (lambda x: x, {}, "actions of shape"),
        (lambda x: np.full((len(x), 6), np.nan), {}, "nan in row 0"),
    ],
)
def test_bad_input(bars, agent, settings, message):
    with pytest.raises(nt.InputError, match=message):
        nt.collect(agent, bars, **settings)
