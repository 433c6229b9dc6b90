"""The critic: what it shows an agent, how it judges passes, and when the agent stays flat."""

import dataclasses

import numpy as np
import pytest

import neurotrade as nt
from neurotrade.strategies.agents import critic as module
from neurotrade.strategies.agents.critic import Critic
from neurotrade.strategies.agents.environment import Environment
from neurotrade.strategies.agents.market_data import MarketData

QUICK = {"passes": 500, "updates": 200, "rounds": 1, "device": "cpu"}
AGENTS = pytest.mark.parametrize("kind", [nt.CWBC, nt.OPPO])


@pytest.fixture(scope="module")
def bars():
    return nt.synthetic.planted(4_000, "feature")


@pytest.fixture(scope="module", params=[nt.CWBC, nt.OPPO])
def agent(request, bars):
    return request.param(**QUICK, features=["signal"]).fit(bars[:3_000])


def judging(bars, broker=None, features=("signal",)):
    """A critic, and the environment of its agent."""
    broker = (broker or nt.Broker()).for_bars(bars)
    critic = Critic(bars, broker, features, False)
    rules = dataclasses.replace(nt.CWBC(lot=1).config.settle(bars, broker), terms=critic.terms)
    return critic, Environment(MarketData(bars, rules), broker)


def with_moves(bars, moves):
    """The same bars with these further moves from open to close."""
    after = np.cumsum(moves).round(5)
    open, close = bars.open + np.r_[0, after[:-1]], bars.close + after
    high, low = np.maximum(open, close) + 2e-4, np.minimum(open, close) - 2e-4
    return bars.assign(open=open, high=high, low=low, close=close)


def test_the_terms_add_up_to_the_forecast(monkeypatch):
    monkeypatch.setattr(module, "_LEAST_TERM", 0)
    monkeypatch.setattr(module, "_MOST_TERMS", 1_000)
    walk, (a, b) = nt.synthetic.random_walk(6_000), np.random.default_rng(1).normal(size=(2, 6_000))
    expected = a * (b > 0) + 0.5 * b + (walk.seconds // 3600 % 24 == 9)
    bars = with_moves(walk, 3e-4 * np.r_[0, expected[:-1]]).assign(a=a, b=b)
    terms = judging(bars, features=("a", "b"))[0].terms[:-1]
    assert {"effect of a by b", "effect of drift by hour"} <= set(map(str, terms))
    forecast = nt.Forecaster(features=["a", "b"]).fit(bars).predict(bars) / bars.close
    total = nt.features.table(terms, bars).sum(axis=1)
    np.testing.assert_allclose(total[30:], forecast[30:], atol=1e-8)


def test_expected_profits_are_the_real_ones_without_their_luck(bars):
    critic, environment = judging(
        bars, nt.Broker(deposit=1e7, spread=20, commission=3, swap=(-20, -5))
    )
    passes = environment.random("policies", environment.stretches(100, 3_900, 0), 0)
    worth = 100_000 * bars.close.mean()  # of the lot
    expected = worth * passes.judged_as(critic.profits(passes)).returns
    assert np.corrcoef(expected, passes.returns)[0, 1] > 0.99
    moves = np.diff(np.log(bars.close), prepend=0)
    luck = passes.wanted * (moves - critic._drift)[passes.bar_rows]
    costs = worth * np.sum(passes.wanted * moves[passes.bar_rows]) - passes.returns.sum()
    assert abs(expected.sum() + worth * luck.sum() - passes.returns.sum()) < 0.03 * costs


def test_the_best_step_has_an_advantage_of_zero_and_spares_costs(bars):
    critic, environment = judging(bars, nt.Broker(spread=30))
    passes = environment.random("actions", environment.stretches(2_000, 64, 0), 0)
    advantages = critic.advantages(passes)
    assert -1e-4 < advantages.max() <= 1e-9
    signal, best = bars.extra["signal"][passes.bar_rows - 1], advantages > -0.01
    wanted, before = passes.wanted, np.roll(passes.wanted, 1)
    assert np.corrcoef(wanted[best], signal[best])[0, 1] > 0.7
    weak = best & (np.abs(signal) < 0.1)
    assert np.corrcoef(wanted[weak], before[weak])[0, 1] > 0.3


@AGENTS
@pytest.mark.filterwarnings("ignore:The policy ignores")
def test_a_move_at_the_rollover_is_no_edge(kind):
    walk = nt.synthetic.random_walk(6_000)
    hour, broker = walk.seconds // 3600 % 24, nt.Broker(spread=5)
    for jump, trades in ((0, False), (9, True)):
        bars = with_moves(walk, 6e-4 * (hour == jump))
        assert bool(kind(**QUICK).fit(bars, broker).rules.terms) == trades


def test_the_surcharge_is_that_of_the_next_open(bars):
    broker = nt.Broker(spread=10, rollover_spread=50)
    surcharge = nt.features.table(judging(bars, broker)[0].terms[-1:], bars)["surcharge"]
    spreads = broker.quotes(bars).open_spreads()
    assert (spreads[1:][surcharge[:-1] > 1] > 10).mean() > 0.9
    assert (surcharge[:-1][spreads[1:] > 10] > 1).mean() > 0.9


@AGENTS
def test_without_evidence_it_stays_flat_and_says_why(kind, tmp_path):
    bars = nt.synthetic.random_walk(2_000)
    model = kind().fit(bars[:1_500], checkpoint=tmp_path / "checkpoint")
    assert (model.history, model.seconds_to_fit(bars)) == ([], 0)
    model.save(tmp_path / "model")
    model.to_onnx(tmp_path / "model.onnx")
    resumed = kind().fit(bars[:1_500], checkpoint=tmp_path / "checkpoint")
    for twin in (model, resumed, nt.load(tmp_path / "model")):
        assert "critic found no evidence" in twin.summary()
        with pytest.warns(nt.NeurotradeWarning, match="No trades. The agent's critic found no"):
            nt.backtest(twin, bars)
        assert twin.stream().warm_up(bars).ready
        assert not twin.explain(bars).to_numpy().any()


def test_an_effect_that_cannot_pay_the_costs_is_not_traded(bars):
    model = nt.CWBC(features=["signal"]).fit(bars, nt.Broker(spread=400))
    assert "too small for the costs" in model.why_no_trades(bars)


def test_a_policy_that_would_lose_a_thin_edge_stays_flat(bars, tmp_path, monkeypatch):
    monkeypatch.setattr(module, "_THIN_EDGE", np.inf)
    assert nt.CWBC(**QUICK, features=["signal"]).fit(bars).rules.terms
    model = nt.CWBC(**QUICK | {"updates": 1}, features=["signal"], lot=5)
    for _ in ("trained", "resumed"):
        model.fit(bars, nt.Broker(spread=60), checkpoint=tmp_path / "checkpoint")
        assert "not expected to pay its costs" in model.why_no_trades(bars)
        assert len(model.history) == 1


def test_a_thin_edge_on_minute_bars_is_checked_whatever_its_sharpe_ratio_a_year(monkeypatch):
    hourly = nt.synthetic.planted(4_000, "feature", 0.1)
    minutes = hourly.time[0] + np.timedelta64(1, "h") + np.arange(4_000).astype("m8[m]")
    bars = nt.Bars.from_frame(hourly.to_frame().set_axis(minutes), symbol="EURUSD")
    assert nt.Forecaster(features=["signal"]).fit(bars).evidence.expected_sharpe > 10
    monkeypatch.setattr(Critic, "profits", lambda _, passes: -np.ones(passes.steps))
    model = nt.CWBC(**QUICK | {"updates": 1}, features=["signal"]).fit(bars)
    assert "not expected to pay its costs" in model.why_no_trades(bars)


def test_a_flat_agent_closes_the_position_of_the_fold_before(agent, bars):
    flat = nt.CWBC(features=["signal"]).fit(bars[:3_000], nt.Broker(spread=400))
    simulation = nt.Simulation(bars, nt.Broker(), 3_000)
    stop = 3_100
    while agent.run(simulation, stop) or not simulation.account.positions:
        stop += 1
    flat.run(simulation, len(bars))
    lots = simulation.finish().ledger.positions
    assert lots[stop - 3_001]
    assert not lots[stop - 3_000 :].any()


def test_it_trades_by_its_policy_alone(agent, bars, tmp_path, monkeypatch):
    agent.save(tmp_path / "model")
    monkeypatch.setattr(nt.Forecaster, "__init__", None)
    loaded = nt.load(tmp_path / "model")
    assert nt.assess(nt.backtest(loaded, bars, start=3_000)).edge
    assert loaded.summary() == agent.summary()
    assert loaded.explain(bars).index[0] == "signal"


def test_the_documented_observation_comes_before_the_terms(agent, bars):
    plain = nt.collect("actions", bars, passes=1, lot=agent.rules.sizing.lot, features=["signal"])
    own = nt.collect(agent, bars, passes=1)
    assert own.rules.observed == (
        *plain.rules.observed,
        "effect of signal",
        *own.rules.observed[29:],
    )
    merged = nt.collect(agent, bars, passes=1, into=plain)
    np.testing.assert_array_equal(merged[1].observations, own[0].observations[:, :28])


def test_the_critic_sees_no_validation_bar(bars):
    late = np.where(np.arange(len(bars)) < 2_000, bars.extra["signal"][::-1], bars.extra["signal"])
    model = nt.CWBC(**QUICK, features=["signal"], validation=0.5)
    assert not model.fit(bars.assign(signal=late)).rules.terms


@pytest.mark.filterwarnings("ignore:The policy ignores", "ignore:The agent hardly")
def test_what_a_critic_cannot_judge_is_learned_without_it():
    bars, tiny = nt.synthetic.random_walk(500), {"passes": 20, "updates": 2, "device": "cpu"}
    for model in (
        nt.CWBC(**tiny).fit(bars, trajectories=nt.collect("actions", bars, passes=9)),
        nt.CWBC(**tiny, reward="article").fit(bars),
        nt.CWBC(**tiny, target="forecast").fit(bars),
        nt.OPPO(**tiny, prefer="drawdown").fit(bars),
        nt.OPPO(**tiny, prefer=lambda one: one.profit).fit(bars),
    ):
        assert model.history
        assert "without a critic" in model.summary()


@AGENTS
def test_the_articles_have_no_critic(kind):
    assert (kind().critic, kind(preset="article").critic) == (True, False)


def test_oppo_follows_its_preferences_and_not_the_critic(bars, monkeypatch):
    profits = Critic.profits
    monkeypatch.setattr(Critic, "profits", lambda *given: -profits(*given))
    model = nt.OPPO(features=["signal"], passes=500, updates=500, device="cpu").fit(bars)
    lots = nt.backtest(model, bars, nt.Broker(spread=0), start=3_000).ledger.positions
    assert np.corrcoef(lots, bars.extra["signal"][2_999:-1])[0, 1] < -0.5


@pytest.mark.filterwarnings("ignore:The policy ignores", "ignore:The agent hardly")
@pytest.mark.parametrize(
    "model",
    [
        nt.CWBC(collector="policies", horizon=4),
        nt.CWBC(collector="explore", observe="account,clock"),
        nt.OPPO(prefer="sharpe", round_passes=8),
        nt.OPPO(mode="article", collector="models"),
    ],
)
def test_every_collector_works_with_a_critic(model, bars):
    model = model.replace(features=["signal"], passes=20, updates=4, device="cpu")
    assert model.seconds_to_fit(bars[:600]) > 0
    assert model.fit(bars[:600]).rules.terms
    assert len(model.history) == 2
