"""`nt.OPPO`: its scores, its cycle, and that it learns what is preferred."""

import functools
import pickle
import runpy
from pathlib import Path

import numpy as np
import pytest

import neurotrade as nt
from neurotrade.strategies.agents.oppo_scores import PassScore

SMALL = {"passes": 40, "length": 50, "updates": 8, "width": 8, "device": "cpu", "lot": 2}
QUICK = {"passes": 400, "updates": 300, "rounds": 1, "device": "cpu"}
barely_trained = pytest.mark.filterwarnings("ignore:The policy ignores", "ignore:The agent hardly")


@pytest.fixture(scope="module")
def bars():
    return nt.synthetic.planted(700, seed=3)


def unseen(bars, **settings):
    return nt.backtest(nt.OPPO(**settings).fit(bars[:5_000]), bars, start=5_000)


def wins_on_both_sides(result):
    lots = result.ledger.positions
    return result.stats["net_profit"] > 0 and min(np.mean(lots > 0), np.mean(lots < 0)) > 0.1


def test_scores_are_those_of_the_same_bars_of_two_accounts(bars):
    passes, seen = nt.collect("policies", bars, passes=30, length=200), []
    PassScore(lambda one: seen.append(one) or len(seen)).compare(
        passes, None, 9, np.random.default_rng(0)
    )
    for name in ("profit", "sharpe", "drawdown"):
        found = PassScore(name).compare(passes, 40, 50, np.random.default_rng(0))
        for starts, (length, _) in zip(found.starts, found.lengths, strict=True):
            ids, scores, times = passes.starts.searchsorted(starts, "right") - 1, [], []
            for number, skipped in zip(ids.tolist(), starts - passes.starts[ids], strict=True):
                one = passes[number]
                curve = np.append(one.equity, 10_000 + one.profit)[skipped:][: length + 1]
                curve, changes = curve / curve[0], np.diff(curve)
                fall = max(curve[: i + 1].max() - value for i, value in enumerate(curve))
                sharpe = changes.mean() / (changes.std() or 1)
                scores.append({"profit": curve[-1], "sharpe": sharpe, "drawdown": -fall}[name])
                times.append(one.time[skipped])
            assert times[0] == times[1]
            assert scores[0] >= scores[1]
    assert all(len(one.equity) - 1 == len(one.time) == len(one) >= 100 for one in seen)


def test_a_function_sees_what_a_back_test_shows(bars):
    passes, seen = nt.collect("policies", bars, passes=2), []
    PassScore(lambda one: seen.append(one) or len(seen)).compare(
        passes, None, 9, np.random.default_rng(0)
    )
    for stretch, one in zip(seen, passes, strict=True):
        result = nt.backtest(one, bars, start=one.start)
        assert stretch.profit == pytest.approx(result.stats["net_profit"], abs=0.01)
        np.testing.assert_array_equal(stretch.time, result.bars.time)
        np.testing.assert_array_equal(stretch.lots, result.ledger.positions)


@barely_trained
@pytest.mark.parametrize(
    "settings",
    [
        {"observe": "bar,account,action", "blocks": 2, "round_passes": 8},
        {"mode": "article", "round_passes": 8, "separate_tokens": True},
        {"mode": "article", "collector": "models", "prefer": "sharpe", "validation": 0.2},
    ],
)
def test_decisions_use_neither_later_bars_nor_the_encoder(settings, bars, tmp_path):
    model = nt.OPPO(**SMALL | settings).fit(bars[:400])
    assert set(model.policy.networks) <= {"actor", "guide"}
    model.save(tmp_path / "model")
    other = nt.synthetic.planted(700, seed=4, price=bars.close[549])
    frame = bars.to_frame()
    frame.iloc[550:] = other.to_frame().iloc[:150].to_numpy()
    lots = nt.backtest(model, bars, start=400).ledger.positions
    for twin in (nt.load(tmp_path / "model"), pickle.loads(pickle.dumps(model))):
        changed = nt.backtest(
            twin, nt.Bars.from_frame(frame, symbol="EURUSD"), start=400
        ).ledger.positions
        np.testing.assert_array_equal(lots[:150], changed[:150])
        assert len(np.unique(lots[:150])) > 1
        assert (lots[150:] != changed[150:]).any()
        assert twin.summary() == model.summary()


@barely_trained
def test_a_checkpoint_resumes_to_the_same_model_but_not_for_another_function(
    bars, tmp_path, monkeypatch
):
    settings = SMALL | {"prefer": lambda one: one.profit, "round_passes": 8}
    whole, path, train = (
        nt.OPPO(**settings).fit(bars),
        tmp_path / "checkpoint",
        nt.offline.OPPO.train,
    )

    def interrupted(learner, *arguments):
        if learner.updates_done:
            raise KeyboardInterrupt
        return train(learner, *arguments)

    with monkeypatch.context() as patch:
        patch.setattr(nt.offline.OPPO, "train", interrupted)
        with pytest.raises(KeyboardInterrupt) as stopped:
            nt.OPPO(**settings).fit(bars, checkpoint=path)
    stopped.value.model.save(tmp_path / "unfinished")
    with pytest.raises(nt.InputError, match="does not keep the function"):
        nt.load(tmp_path / "unfinished").fit(bars)
    resumed = nt.OPPO(**settings).fit(bars, checkpoint=path)
    assert resumed.history == whole.history
    resumed.stream().save(tmp_path / "stream")
    assert (tmp_path / "stream").exists()
    np.testing.assert_array_equal(resumed.policy.condition, whole.policy.condition)
    with pytest.raises(nt.InputError, match="that run had another prefer"):
        nt.OPPO(**settings | {"prefer": lambda one: -one.profit}).fit(bars, checkpoint=path)


@barely_trained
def test_validation_ranks_rounds_by_the_preference(bars):
    model = nt.OPPO(prefer=lambda one: -one.profit, validation=0.3, rounds=4, **SMALL).fit(bars)
    profits = [row["validation_profit"] for row in model.history]
    assert (
        [row["chosen"] for row in model.history].index(True)
        == np.argmin(profits)
        != np.argmax(profits)
    )
    assert min(profits) < 0
    assert "lost money on its validation bars, but it will still trade" in model.summary()


def test_it_reports_an_ignored_context_and_too_few_trades(bars):
    settings = SMALL | {"collector": "models", "updates": 2}
    with pytest.warns(nt.NeurotradeWarning) as caught:
        nt.OPPO(**settings | {"lot": 0.01, "noise": 1}).fit(bars)
    assert [str(warning.message)[:23] for warning in caught] == [
        "The policy ignores its ",
        "The agent hardly trades",
    ]


def test_the_articles_random_models_trade_and_record_their_contexts(bars):
    passes = nt.collect(nt.OPPO(preset="article"), bars, passes=4, length=12)
    assert passes.contexts.shape == (48, 32)
    assert len(set(passes.returns.tolist()) - {0}) == 4


@barely_trained
def test_commands_train_from_a_file_of_pairs_and_walk_forward(run, bars, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bars.to_frame().to_csv("EURUSD_H1.csv")
    run("collect", "EURUSD_H1.csv", "--passes", 5, "--end", "2020-01", "--out", "passes")
    (tmp_path / "pairs.csv").write_text("a;b;label\n0;1;a\n2;4;tie\n")
    train = [
        "train",
        "oppo",
        "EURUSD_H1.csv",
        "--end",
        "2020-01",
        "--updates",
        "4",
        "--prefer",
        "pairs.csv",
        "--out",
        "model",
    ]
    assert "too few pairs to hold any out" in run(*train, "--trajectories", "passes")
    assert nt.load("model").prefer == ((0, 1, "a"), (2, 4, "tie"))
    assert run.json("test", "model", "EURUSD_H1.csv")["sample"] == "out-of-sample"
    assert "--trajectories" in run.refused(*train)
    (tmp_path / "pairs.csv").write_text("a;b;label\n0;1;a\n2;5;tie\n")
    assert "line 3: there is no trajectory 5" in run.refused(*train, "--trajectories", "passes")
    walked = nt.walk_forward(nt.OPPO(**SMALL), bars, train=400, every=150)
    assert walked.sample == "out-of-sample"
    assert walked.stats["total_trades"]


def test_refusals(bars):
    with pytest.raises(nt.InputError, match="would name the wrong trajectories"):
        nt.OPPO(prefer=[(0, 1)], validation=0.1)
    with pytest.raises(nt.InputError, match="Did you mean 'sharpe'"):
        nt.OPPO(prefer="sharp")
    with pytest.raises(nt.InputError, match="records no contexts"):
        nt.OPPO(mode="article", collector="actions")
    with pytest.raises(nt.InputError, match="at least two"):
        nt.OPPO(passes=1).fit(bars)
    apart = nt.collect(None, bars[:200], passes=1).merge(nt.collect(None, bars[200:], passes=1))
    with pytest.raises(nt.InputError, match="No two of the trajectories cover the same bars"):
        nt.OPPO().fit(bars, trajectories=apart)


@pytest.mark.parametrize("mode", ["paper", "article"])
def test_reversed_labels_turn_a_winner_into_a_loser(mode):
    bars = nt.synthetic.planted(6_000)
    passes = nt.collect(nt.OPPO(mode=mode), bars[:5_000], passes=400, length=1_000)
    groups = np.random.default_rng(0).permuted(np.arange(400).reshape(5, 80), axis=1).reshape(-1, 2)
    assert (passes.first[groups[:, 0]] == passes.first[groups[:, 1]]).all()
    for labels, sign in (("ab", 1), ("ba", -1)):
        pairs = [(a, b, labels[int(passes.returns[a] < passes.returns[b])]) for a, b in groups]
        model = nt.OPPO(prefer=pairs, mode=mode, **QUICK).fit(bars[:5_000], trajectories=passes)
        assert sign * nt.backtest(model, bars, start=5_000).stats["sharpe_ratio"] > 8


@functools.cache
def planted_results(kind, prefer="profit"):
    markets = (nt.synthetic.planted(8_000, kind, seed=seed) for seed in range(5))
    return [unseen(bars, seed=seed, prefer=prefer) for seed, bars in enumerate(markets)]


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["momentum", "reversal"])
def test_it_learns_a_planted_pattern(kind):
    assert sum(map(wins_on_both_sides, planted_results(kind))) >= 4


@pytest.mark.slow
def test_preferring_a_low_drawdown_lowers_it():
    pairs = zip(planted_results("momentum", "drawdown"), planted_results("momentum"), strict=True)
    ratios = [a.stats["equity_dd_maximal"] / b.stats["equity_dd_maximal"] for a, b in pairs]
    assert sum(ratio < 0.7 for ratio in ratios) >= 4


@pytest.mark.slow
def test_preferring_losses_loses():
    results = planted_results("momentum", lambda one: -one.profit)
    assert all(result.stats["net_profit"] < 0 for result in results)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore:The agent hardly", "ignore:No trades")
@pytest.mark.parametrize("critic", [True, False])
def test_it_finds_nothing_in_a_random_walk(critic):
    walks = (nt.synthetic.random_walk(8_000, seed) for seed in range(5))
    results = [unseen(bars, seed=seed, critic=critic) for seed, bars in enumerate(walks)]
    assert sum(result.stats["net_profit"] > 0 for result in results) <= 2


@pytest.mark.slow
def test_the_example_shows_two_different_traders():
    example = Path(__file__).parents[2] / "examples/two_preferences.py"
    bold, calm = (result.stats for result in runpy.run_path(example)["results"].values())
    assert bold["net_profit"] > 1.3 * calm["net_profit"] > 0
    assert calm["equity_dd_maximal"] < 0.7 * bold["equity_dd_maximal"]
