import copy
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
from neurotrade._core.rollout import returns_to_go
from neurotrade.offline import CWBC, Trajectories, weighting
from neurotrade.offline.cwbc.sampler import BatchSampler

RETURNS = np.array([0.0, 1, 2, 6, 9, 10])
TINY = {"device": "cpu", "width": 16, "heads": 2, "window": 4, "updates": 20, "batch_size": 8}


def rewarded(*episodes):
    steps = [np.arange(len(rewards))[:, None] for rewards in episodes]
    return Trajectories.from_arrays(steps, steps, episodes)


@pytest.fixture(scope="module")
def noise():
    rng = np.random.default_rng(0)
    episodes = [[rng.normal(size=(n, size)) for n in range(3, 30)] for size in (3, 2, 1)]
    return Trajectories.from_arrays(*episodes)


def test_the_worked_example_of_the_papers_weighting():
    chances = weighting.binned(RETURNS, bins=4, quantile=0.5)
    np.testing.assert_allclose(chances, [0.0308] * 3 + [0.3105, 0.2985, 0.2985], atol=5e-5)


def test_the_worked_examples_of_the_articles_weighting():
    np.testing.assert_allclose(
        weighting.scaled(RETURNS), [0, 0, 0, 0.0003, 0.1182, 0.8816], atol=5e-5
    )
    chances = weighting.scaled(np.array([10.0, 50, 100, 200]))
    np.testing.assert_allclose(chances, [0.0005, 0.00503, 0.03141, 0.96305], atol=5e-6)


@pytest.mark.parametrize("weigh", [weighting.binned, weighting.scaled])
@given(st.lists(st.sampled_from([-1e9, -3, 0, 1, 1 + 1e-9, 7]), min_size=1, max_size=30))
def test_chances_survive_ties(weigh, values):
    chances = weigh(np.array(values, float))
    assert chances.min() >= 0
    assert chances.sum() == pytest.approx(1)
    assert chances[np.argmax(values)] >= chances[np.argmin(values)]


def test_the_worked_example_of_the_regulariser():
    trajectories = rewarded([0], [1], [2], [6], [4, 3, 2], [10])
    sampler = BatchSampler(CWBC(quantile=0.6, overshoot=1, weighting=False), trajectories)
    shifted = sampler.shift(np.array([[[9], [5], [2]]]), np.array([4]), np.array([0.5]))
    np.testing.assert_allclose(shifted.ravel(), [11.732, 7.732, 4.732], atol=5e-4)

    rows, wanted, taught = sampler.draw(np.random.default_rng(0), 100, 2, 2, 3)
    assert set(rows[:, 2:, 0].ravel()) == {3, 4, 7}  # the returns 6, 9 and 10
    assert 10 <= wanted[:, 2:, 0].min() < wanted[:, 2:, 0].max() < 10 + 12**0.5
    np.testing.assert_array_equal(wanted[:, :2], sampler.to_go[rows[:, :2]])
    np.testing.assert_array_equal(taught.sum(axis=-1), np.where(rows[..., 0] == 4, 3, 1))


def test_the_regulariser_can_select_steps():
    rewards = np.random.default_rng(0).permutation(100).reshape(4, 25)
    sampler = BatchSampler(CWBC(horizon=1, select="steps", quantile=0.9), rewarded(*rewards))
    rows, wanted, taught = sampler.draw(np.random.default_rng(0), 200, 1, 1, 5)
    np.testing.assert_array_equal(taught[:, 1], rewards.ravel()[rows[:, 1]] >= 90)
    assert np.ptp(wanted[:, 1], axis=1).max() == 0
    assert 99 <= wanted[:, 1].min() < wanted[:, 1].max() < 99 + 12**0.5 * rewards.std()


def test_the_worked_example_of_a_local_return():
    sampler = BatchSampler(CWBC(horizon=10, discount=0.99), rewarded(np.ones(30), np.ones(9)))
    assert sampler.usable.tolist() == [21, 0]
    np.testing.assert_allclose(sampler.earned(), 9.5618, atol=5e-5)


@given(
    st.lists(st.integers(1, 12), min_size=1, max_size=5),
    st.none() | st.integers(1, 14),
    st.sampled_from([0, 0.9, 1]),
)
def test_returns_to_go_equal_a_plain_sum(lengths, horizon, discount):
    rewards = (
        np.random.default_rng(0).normal(size=(sum(lengths), 2)).astype(np.float32).astype(float)
    )
    expected = [
        sum(discount**k * reward for k, reward in enumerate(episode[step:][:horizon]))
        for episode in np.split(rewards, np.cumsum(lengths)[:-1])
        for step in range(len(episode))
    ]
    found = returns_to_go(rewards, np.array(lengths), horizon or sum(lengths), discount)
    np.testing.assert_allclose(found, expected, atol=1e-12)


@pytest.mark.parametrize("settings", [{}, {"separate_tokens": True, "previous_action": True}])
def test_acting_equals_the_pass_over_the_whole_history(noise, settings):
    learner, episode = CWBC(**TINY, blocks=2, **settings).fit(noise), noise[-1]
    learner.reset(target=3)
    earned = np.r_[0, episode.rewards[:-1, 0]]
    actions = np.array([*map(learner.act, episode.observations, earned)])

    seen = episode.observations
    if settings:
        seen = np.hstack([seen, np.vstack([[0, 0], actions[:-1]])])
    wanted = (3 - np.cumsum(earned)[:, None] - learner.learned["mean"]) / learner.learned[
        "deviation"
    ]
    x = np.hstack([(seen - learner.layout.scaler.mean) * learner.layout.scaler.factor, wanted])
    shares = learner.policy.actor.predict(x[None])[0]
    np.testing.assert_allclose(actions, noise.low + shares * (noise.high - noise.low), atol=1e-5)


@pytest.mark.parametrize("key_size", [16, 24])
def test_shared_keys_give_the_same_actions_from_a_smaller_ring(noise, key_size):
    wide = {"key_size": key_size, "blocks": 2, "separate_tokens": True, "target": "forecast"}
    policy = CWBC(**TINY | wide, learning_rate=0.05).fit(noise).policy
    usual, shared = policy.stepper(3), policy.for_exploring().stepper(3)
    for x in np.random.default_rng(0).normal(size=(11, 3, *usual.shape)):
        np.testing.assert_allclose(shared(x), usual(x), atol=1e-5)
    assert 2 * shared.state()["0"].size <= usual.state()["0"].size


def test_the_forecast_is_the_expected_return():
    rng = np.random.default_rng(0)
    cues = rng.choice([-1.0, 1.0], (100, 14, 1))
    rewards = 5 + 2 * cues + rng.normal(0, 1, cues.shape)
    trajectories = Trajectories.from_arrays(cues, rng.random(cues.shape), rewards)
    learner = CWBC(**TINY | {"updates": 200}, horizon=1, target="forecast", span=14).fit(
        trajectories
    )
    step = learner.policy.stepper(contexts=True)
    forecasts = [step([[[cue, 0]]])[0, 0, 1] for cue in cues[0, :, 0]]
    expected = learner.learned["mean"] + learner.learned["deviation"] * forecasts
    np.testing.assert_allclose(expected[9:], 5 + 2 * cues[0, 9:, 0], atol=0.4)


def test_training_goes_on_alike_after_saving_pickling_and_copying(noise, tmp_path):
    learner = CWBC(**TINY, dropout=0.1).fit(noise)
    learner.save(tmp_path / "policy")
    twins = (
        CWBC.load(tmp_path / "policy"),
        pickle.loads(pickle.dumps(learner)),
        copy.deepcopy(learner),
    )
    before = learner.act([1, 2, 3])
    for one in (learner, *twins):
        one.train(noise, 5)
    after = learner.act([1, 2, 3])
    assert not np.array_equal(before, after)
    for twin in twins:
        np.testing.assert_array_equal(twin.act([1, 2, 3]), after)


def test_the_papers_preset(noise):
    paper = CWBC(preset="paper", updates=2, batch_size=2, device="cpu")
    assert (paper.width, paper.blocks, paper.heads, paper.learning_rate) == (128, 3, 1, 1e-4)
    assert paper.fit(noise).policy.actor.shapes[1] == (3, 128)  # state, action and return
    assert CWBC(seed=4).replace(preset="paper").settings == CWBC(preset="paper", seed=4).settings


def test_a_wild_learning_rate_never_leaves_nan_weights(noise):
    learner = CWBC(**TINY, learning_rate=1e30)
    with pytest.raises(nt.InputError, match="no longer finite"):
        learner.fit(noise)
    assert all(np.isfinite(values).all() for values in learner.policy.actor.weights.values())


def test_bad_input(noise):
    unrewarded = Trajectories.from_arrays([[1, 2]], [[1, 2]])
    for call, message in [
        (lambda: CWBC().act([0]), "not trained"),
        (lambda: CWBC().fit(noise[:0]), "no trajectory to learn from"),
        (lambda: CWBC().fit(np.ones((3, 2))), "Give Trajectories"),
        (lambda: CWBC(**TINY).fit(unrewarded), "needs rewards"),
        (lambda: CWBC(**TINY, horizon=99).fit(noise), "as long as the horizon"),
        (lambda: CWBC(**TINY, groups=[[7]]).fit(noise), "column 7"),
        (lambda: CWBC(**TINY).fit(noise).act([1, 2]), "has 2 values"),
        (lambda: CWBC(**TINY).fit(noise).act([1, 2, np.nan]), "must be finite"),
        (lambda: CWBC(**TINY).fit(noise).train(rewarded([1]), 1), "start again"),
        (lambda: CWBC(weighting="bin"), "Did you mean 'bins'"),
        (lambda: CWBC(groups=[1, 2]), "lists of columns"),
    ]:
        with pytest.raises(nt.InputError, match=message):
            call()
