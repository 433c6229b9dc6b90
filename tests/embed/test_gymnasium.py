import copy
import pickle
import sys

import gymnasium
import numpy as np
import pytest
from gymnasium.utils.env_checker import check_env

import neurotrade as nt


def actions(*shape):
    return np.random.default_rng(0).random((*shape, 6), np.float32)


def test_passes_gymnasiums_checks(bars):
    check_env(nt.make_env(bars, length=50, features=["trend"]), skip_render_check=True)


def test_an_episode_is_a_collected_pass_and_ends_on_its_backtest(bars):
    (played,) = nt.collect("actions", bars, passes=1)
    env = nt.make_env(bars)
    first, info = env.reset()
    seen, rewards, ruined, ended, infos = zip(*map(env.step, played.actions), strict=True)
    assert np.array_equal([first, *seen[:-1]], played.observations)
    assert list(rewards) == played.rewards[:, 0].tolist()
    assert (any(ruined), ended.index(True)) == (False, len(played) - 1)
    profit = nt.backtest(played, bars, start=played.start).stats["net_profit"]
    assert infos[-1]["equity"] - info["equity"] == pytest.approx(profit)
    with pytest.raises(nt.InputError, match="reset"):
        env.step(played.actions[0])


def test_the_vector_is_gymnasiums_own_of_single_ones(bars):
    """On all the bars there is one start, so the random streams play no part."""
    ours = nt.make_vector_env(3, bars[:60])
    theirs = gymnasium.vector.SyncVectorEnv([lambda: nt.make_env(bars[:60])] * 3)
    assert (ours.observation_space, ours.action_space) == (
        theirs.observation_space,
        theirs.action_space,
    )
    np.testing.assert_equal(ours.reset(seed=0), theirs.reset(seed=0))
    for action in actions(120, 3):
        np.testing.assert_equal(ours.step(action), theirs.step(action))


def test_gymnasiums_wrappers_take_the_vector(bars):
    wrappers = gymnasium.wrappers.vector
    envs = wrappers.NormalizeObservation(nt.make_vector_env(4, bars, length=5))
    envs = wrappers.RecordEpisodeStatistics(envs)
    envs.reset(seed=0)
    *_, info = [envs.step(action) for action in actions(5, 4)][-1]
    assert info["episode"]["l"].tolist() == [5] * 4


def test_one_seed_gives_one_result_across_threads_and_a_pickle(bars):
    def played(threads, restart):
        nt.set_threads(threads)
        envs = nt.make_vector_env(700, bars, length=7)
        results = [envs.reset(seed=3)[0]]
        for step, action in enumerate(actions(20, 700)):
            envs = pickle.loads(pickle.dumps(envs)) if restart and step in (3, 7) else envs
            results.append(envs.step(action)[0])
        return np.array(results)

    assert np.array_equal(first := played(1, False), played(3, True))
    assert len(np.unique(first[0], axis=0)) > 300  # the starts differ


def test_ruin_terminates():
    prices = np.append(np.full(40, 1.0), np.full(20, 0.5))  # a gap that no stop can catch
    crash = nt.Bars(3_600 * np.arange(60), prices, prices + 0.001, prices, prices, symbol="EURUSD")
    env = nt.make_env(crash, lot=1)
    env.reset()
    while not any((result := env.step([1, 1, 1, 0, 0, 0]))[2:4]):
        pass
    assert result[2:4] == (True, False)
    assert result[4]["equity"] <= 0


def test_a_bad_action_changes_nothing(bars):
    envs = nt.make_vector_env(2, bars)
    with pytest.raises(nt.InputError, match="reset"):
        envs.step(actions(2))
    envs.reset(seed=0)
    untouched = copy.deepcopy(envs)
    for message, action in [("shape", actions()), ("finite", actions(2) * [[1], [np.nan]])]:
        with pytest.raises(nt.InputError, match=message):
            envs.step(action)
    np.testing.assert_equal(
        envs.step(3 * actions(2) - 1), untouched.step((3 * actions(2) - 1).clip(0, 1))
    )


def test_refusals(bars, monkeypatch):
    with pytest.raises(nt.InputError, match="too few"):
        nt.make_env(bars[:10])
    with pytest.raises(nt.InputError, match="num_envs"):
        nt.make_vector_env(10**9, bars)
    monkeypatch.setitem(sys.modules, "gymnasium", None)
    monkeypatch.delitem(sys.modules, "neurotrade.strategies.gym.envs")
    with pytest.raises(nt.InputError, match=r'pip install "neurotrade\[gym\]"'):
        nt.make_env(bars)
