import copy
import pickle
import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import neurotrade as nt
import processes
from agent_reference import EVERYTHING, SMALL
from neurotrade.offline.learner import Learner
from neurotrade.strategies.agents.import_passes import adopted
from neurotrade.trading.strategy import run_stream

# With a large lot, even a barely trained agent changes its position on most bars.
SMALL = SMALL | {"critic": False}
BUSY = SMALL | {"lot": 3, "validation": 0.2}
KINDS = {
    "plain": {},
    "critic": {"critic": True, "features": ["signal"]},
    "watching": {"observe": EVERYTHING, "features": ["signal"], "blocks": 2, "window": 7},
    "forecast": {"target": "forecast", "separate_tokens": True, "observe": "bar,account"},
}


@pytest.fixture(scope="module")
def bars():
    return nt.synthetic.planted(900, "feature", seed=3)


@pytest.fixture(scope="module")
def agents(bars):
    return {name: nt.CWBC(**BUSY | settings).fit(bars[:500]) for name, settings in KINDS.items()}


@pytest.fixture(params=KINDS)
def agent(request, agents):
    return agents[request.param]


def feed(stream, bars, row, account):
    extra = {name: values[row] for name, values in bars.extra.items()}
    following = bars.time[row + 1]
    return stream.update(**bars[row]._asdict(), extra=extra, account=account, next_time=following)


def weights(agent):
    return np.concatenate([values.ravel() for values in agent.policy.actor.weights.values()])


@pytest.mark.parametrize("start", [1, 533])
def test_a_stream_with_a_restart_makes_the_back_tests_deals(agent, bars, start):
    simulation, stream = nt.Simulation(bars, None, start), agent.stream()
    for row in range(len(bars) - 1):
        if row % 301 == 300:
            stream = pickle.loads(pickle.dumps(stream))
        trading = row + 1 >= start
        decision = feed(stream, bars, row, simulation.account if trading else nt.Account(10_000))
        assert stream.ready == (row >= 14)
        if trading:
            simulation.step(decision)
    expected = nt.backtest(agent, bars, start=start)
    assert len(expected.ledger.deals) > 100
    assert simulation.finish().deals.equals(expected.deals)


@pytest.mark.parametrize("passes", [1, 70])
def test_collecting_without_noise_is_the_back_test(agent, bars, passes, isa):
    profit = nt.backtest(agent, bars[:300]).stats["net_profit"]
    assert [*nt.collect(agent, bars[:300], passes=passes, noise=0).returns] == [profit] * passes


def test_a_lane_forgets_its_last_pass(agent, bars):
    nt.set_threads(1)
    many = nt.collect(agent, bars, passes=100, length=30)
    nt.set_threads(7)
    np.testing.assert_array_equal(
        nt.collect(agent, bars, passes=100, length=30).actions, many.actions
    )


def test_noise_is_uniform_and_small(agents, bars):
    exact, noisy = (nt.collect(agents["plain"], bars, passes=4, noise=n) for n in (0, None))
    moved = (noisy.actions - exact.actions)[:, [1, 2, 4, 5]]
    assert 0.0149 < np.abs(moved).max() < 0.01501
    assert moved.std() == pytest.approx(0.015 / 3**0.5, rel=0.05)


def test_the_ring_equals_the_pass_over_the_whole_history(agents, bars):
    agent = agents["watching"]
    one, scaling = nt.collect(agent, bars[:200], passes=1, noise=0)[0], agent.policy.scaler
    seen = ((one.observations[:, scaling.columns] - scaling.mean) * scaling.factor).clip(-10, 10)
    x = np.hstack([seen, np.tile(agent.policy.condition, (len(seen), 1))])
    actions = agent.policy.actor.predict(x[None])[0]
    actions[:, [0, 3]] -= actions[:, [0, 3]].min(axis=1, keepdims=True)
    np.testing.assert_allclose(one.actions, actions, atol=1e-5)


def test_a_walk_forward_equals_its_folds_streams(bars):
    result = nt.walk_forward(nt.CWBC(**BUSY, observe=EVERYTHING), bars, train=400, every=250)
    simulation = nt.Simulation(bars, None, 400)
    for fold in result.folds:
        run_stream(fold.model, simulation, fold.traded.stop)
    assert (len(result.folds), result.sample) == (2, "out-of-sample")
    assert simulation.finish().deals.equals(result.deals)


def test_files_and_copies_trade_alike(agent, bars, tmp_path):
    agent.save(tmp_path / "agent")
    expected = nt.backtest(agent, bars).deals
    for twin in (
        nt.load(tmp_path / "agent"),
        pickle.loads(pickle.dumps(agent)),
        copy.deepcopy(agent),
    ):
        assert nt.backtest(twin, bars).deals.equals(expected)
        for name in ("settings", "training", "rules", "history"):
            assert getattr(twin, name) == getattr(agent, name)


def test_streaming_imports_nothing_heavy(agents, tmp_path):
    agents["plain"].save(tmp_path / "agent")
    script = f"""
        import sys, neurotrade as nt
        stream = nt.load({str(tmp_path / "agent")!r}).stream()
        for hour in range(20):
            stream.update(time=3600 * hour, open=1.1, high=1.2, low=1.0, close=1.1, volume=9)
        heavy = {{"pandas", "pyarrow", "pyopencl", "rich", "click"}}
        print(stream.ready, *heavy & set(sys.modules))
    """
    assert processes.python(script) == "True"


def test_a_seed_gives_the_same_weights_at_any_thread_count(agents, bars):
    for threads in (1, 3):
        nt.set_threads(threads)
        np.testing.assert_array_equal(
            weights(nt.CWBC(**BUSY).fit(bars[:500])), weights(agents["plain"])
        )
    assert not np.array_equal(
        weights(nt.CWBC(**BUSY, seed=1).fit(bars[:500])), weights(agents["plain"])
    )


def test_the_validation_bars_only_choose_the_round(bars):
    other = nt.synthetic.random_walk(500, seed=9)
    late = np.arange(500) >= 400
    changed = bars[:500].assign(
        **{
            n: np.where(late, getattr(other, n), getattr(bars, n)[:500])
            for n in ("open", "high", "low", "close")
        }
    )
    ours, theirs = (nt.CWBC(**BUSY | {"rounds": 4}).fit(given) for given in (bars[:500], changed))
    assert [row["loss"] for row in ours.history] == [row["loss"] for row in theirs.history]
    assert [row["trajectories"] for row in ours.history] == [60, 64, 68, 72]
    for agent, given in ((ours, bars[:500]), (theirs, changed)):
        (chosen,) = (row for row in agent.history if row["chosen"])
        assert chosen["validation_merit"] == max(row["validation_merit"] for row in agent.history)
        result = nt.backtest(agent, given, start=400)
        assert (result.stats["net_profit"], result.sample) == (
            chosen["validation_profit"],
            "in-sample",
        )


def test_ctrl_c_keeps_the_best_round_and_a_checkpoint_resumes(agents, bars, tmp_path, monkeypatch):
    train, checkpoint = Learner.train, tmp_path / "checkpoint"

    def stopping(self, *arguments):
        if self.updates_done:
            raise KeyboardInterrupt
        return train(self, *arguments)

    agent = nt.CWBC(**BUSY)
    monkeypatch.setattr(Learner, "train", stopping)
    with pytest.raises(KeyboardInterrupt) as stopped:
        agent.fit(bars[:500], checkpoint=checkpoint)
    assert (len(stopped.value.model.history), agent.training) == (1, None)
    assert nt.backtest(stopped.value.model, bars[:500]).sample == "in-sample"

    calls = []
    monkeypatch.setattr(Learner, "train", lambda *given: calls.append(given) or train(*given))
    agent.fit(bars[:500], checkpoint=checkpoint)
    assert (len(calls), agent.history) == (1, agents["plain"].history)
    np.testing.assert_array_equal(weights(agent), weights(agents["plain"]))
    for other, given in ((agent.replace(seed=1), bars[:500]), (agent, bars[:501])):
        with pytest.raises(nt.InputError, match="that run had (seed=0, not seed=1|other bars)"):
            other.fit(given, checkpoint=checkpoint)


def test_training_from_given_trajectories(bars, tmp_path):
    given = nt.collect("actions", bars[:500], passes=20, lot=2, stop_points=700)
    before = given.summary()
    given.save(tmp_path / "passes")
    settings = SMALL | {"features": ["signal"]}
    agent = nt.CWBC(**settings).fit(bars[:500], trajectories=given)
    assert (agent.rules.sizing, given.summary()) == (given.rules.sizing, before)
    from_file = nt.CWBC(**settings).fit(bars[:500], trajectories=tmp_path / "passes")
    np.testing.assert_array_equal(weights(agent), weights(from_file))

    cut = given.before(400)
    assert {str(one.end) for one in cut} == {str(bars.time[399])}
    assert cut[0].profit == pytest.approx(given[0].equity[len(cut[0])] - 10_000)


def test_unsuitable_trajectories_are_refused(bars):
    given = nt.collect("actions", bars[100:500], passes=3)
    for training, trajectories, message in [
        (bars[:499], given, "past the end of the training bars"),
        (bars[200:], given, "start earlier"),
        (bars.with_symbol("GBPUSD"), given, "of EURUSD H1, not GBPUSD H1"),
        (bars.resample("2h"), given, "of EURUSD H1, not EURUSD H2"),
        (nt.synthetic.random_walk(900), given, "other bars"),
        (bars, given[:0], "no trajectory to learn from"),
        (bars, nt.collect(None, bars[820:], passes=1), "validation period"),
        (bars, nt.Trajectories.from_arrays([[1]], [[1]]), "use nt.offline"),
        (bars, "missing.safetensors", "no trajectory file"),
    ]:
        with pytest.raises(nt.InputError, match=message):
            nt.CWBC(**SMALL).fit(training, trajectories=trajectories)
    with pytest.raises(nt.InputError, match="change the meaning"):
        nt.CWBC(**SMALL, lot=9).fit(bars, trajectories=given)
    with pytest.raises(nt.InputError, match="no pass earned"):
        nt.CWBC(**SMALL, min_profit=1e6).fit(bars)


def test_passes_of_a_model_that_has_seen_later_bars_are_refused(agents, bars, tmp_path):
    teacher, early = agents["plain"], bars[:400]
    taught = nt.collect(teacher, early, passes=3)
    innocent = nt.collect("actions", early, passes=3, lot=3)
    innocent.merge(taught).filter()[1:].save(tmp_path / "merged")
    explored = nt.collect("explore", early, passes=2, into=taught)
    for given in (taught, tmp_path / "merged", explored, nt.backtest(teacher, early)):
        with pytest.raises(nt.InputError, match="by a model that was trained up to"):
            nt.CWBC(**SMALL).fit(bars[:499], trajectories=given)
    pupil = nt.CWBC(**SMALL).fit(bars[:500], trajectories=taught)
    assert pupil.training.end == teacher.training.end


def test_trajectories_are_traded_again_at_the_brokers_costs(bars):
    free, dear = nt.Broker(spread=0), nt.Broker(spread=30)
    given, expected = (nt.collect("actions", bars, broker, passes=3) for broker in (free, dear))
    taken = adopted(given, nt.CWBC().config, bars, dear.for_bars(bars))
    assert taken.returns.tolist() == expected.returns.tolist() != given.returns.tolist()


def test_an_interrupted_review_leaves_the_new_training_on_record(agents, bars, monkeypatch):
    def interrupted(*_):
        raise KeyboardInterrupt

    agent = copy.deepcopy(agents["plain"])
    monkeypatch.setattr(nt.CWBC, "_review", interrupted)
    with pytest.raises(KeyboardInterrupt):
        agent.fit(bars)
    assert nt.backtest(agent, bars, start=500).sample == "in-sample"


def test_a_trained_agent_refuses_a_lot_that_it_would_ignore(agents):
    agent = copy.deepcopy(agents["plain"])
    for name, value in {"lot": 0.05, "stop_atrs": 2, "features": ("signal",)}.items():
        with pytest.raises(nt.InputError, match=rf"model.replace\({name}="):
            setattr(agent, name, value)
    assert agent.settings == agents["plain"].settings


def test_too_few_bars_are_counted_with_the_validation_period(bars):
    late = bars.assign(late=np.where(np.arange(len(bars)) < 800, np.nan, 1.0))
    for given, features in ((bars[:16], []), (late, ["late"])):
        with pytest.raises(nt.InputError, match=f"^{len(given)} bars are too few"):
            nt.CWBC(**SMALL, features=features).fit(given)


@pytest.mark.parametrize("terms", [{"stops_level": 50_000}, {"deposit": 1}])
def test_training_in_which_no_order_can_fill_is_refused(bars, terms):
    with pytest.raises(nt.InputError, match="No pass could trade"):
        nt.CWBC(**SMALL).fit(bars, nt.Broker(**terms))


def test_the_articles_preset(bars):
    agent = nt.CWBC(preset="article", passes=5, updates=2, round_passes=1, span=12, device="cpu")
    agent.fit(bars[:100])
    assert agent.policy.actor.shapes[:2] == [(1, 30), (5, 32)]
    assert (agent.policy.guide.shapes[0], agent.policy.memory) == ((1, 9), 397 + 36)
    assert str(agent.rules.sizing) == "up to 1 lots with stops of up to 1,000 points"


def test_each_reason_for_no_trades_has_its_own_warning(agents, bars):
    def reason(agent, broker=None):
        with warnings.catch_warnings(record=True, action="always") as caught:
            nt.backtest(agent, bars, broker)
        return str(caught[-1].message)

    assert "too little margin" in reason(agents["plain"], nt.Broker(leverage=0.001))
    assert "never asked for as much" in reason(nt.CWBC(**SMALL, lot=0.01).fit(bars))
    idle = copy.deepcopy(agents["plain"])
    actor = idle.policy.actor
    actor.set_weights({name: 0 * values for name, values in actor.weights.items()})
    assert "All weights are zero" in reason(idle)


def test_bars_that_do_not_suit_the_agent(agents, bars):
    agent = agents["plain"]
    with pytest.raises(nt.InputError, match="tick volumes"):
        nt.backtest(agent, bars.assign(volume=None))
    with pytest.raises(nt.InputError, match="Train it on these bars"):
        nt.backtest(agent, nt.synthetic.random_walk(99, digits=2, symbol="XAUUSD"))
    with pytest.warns(nt.NeurotradeWarning, match="trained on EURUSD H1, not GBPUSD H1"):
        nt.backtest(agent, bars.with_symbol("GBPUSD"))
    with pytest.warns(nt.NeurotradeWarning, match="trained for a deposit of 10,000"):
        nt.backtest(agent, bars, nt.Broker(deposit=10**6))

    blind = nt.CWBC(**BUSY).fit(bars[:500].assign(volume=None))
    assert nt.backtest(blind, bars).deals.equals(nt.backtest(blind, bars.assign(volume=None)).deals)


def test_a_refused_bar_changes_nothing(agents, bars):
    stream, twin = agents["watching"].stream(), agents["watching"].stream()
    for row in range(40):
        bar = bars[row]._asdict() | {"extra": {"signal": 1e18}, "account": nt.Account(10_000)}
        for wrong, message in [
            ({"account": None}, "observes its account"),
            ({"account": SimpleNamespace(balance=np.nan, equity=1, positions=())}, "finite"),
            ({"volume": None}, "tick volumes"),
            ({"volume": np.nan}, "tick volumes"),
            ({"close": np.inf}, "finite numbers"),
        ]:
            with pytest.raises(nt.InputError, match=message):
                stream.update(**bar | wrong)
        assert stream.update(**bar) == twin.update(**bar)


@pytest.mark.parametrize("rate", [1e6, 1e30])
@pytest.mark.filterwarnings("ignore::neurotrade.NeurotradeWarning")
def test_a_wild_learning_rate_gives_an_error_or_a_finite_model(bars, rate):
    try:
        agent = nt.CWBC(**SMALL, learning_rate=rate).fit(bars)
    except nt.InputError as error:
        message = str(error)
    else:
        message = "learning rate" * int(np.isfinite(weights(agent)).all())
    assert "learning rate" in message
