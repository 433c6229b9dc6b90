import pickle

import numpy as np
import pytest

import neurotrade as nt
import tiny_models as tiny

PLANTED = nt.synthetic.planted(4_000)
QUICK = nt.MLPAdvisor(evaluations=200, hours=(0, 24))


class Follow(nt.Strategy):
    """Follows the move of `lag` bars ago."""

    def __init__(self, lag=1, lot=0.01, mishap=None):
        self.lag, self.lot, self.mishap = lag, lot, mishap

    def run(self, simulation, stop):
        if self.mishap:
            raise self.mishap
        moves = np.roll(simulation.bars.close - simulation.bars.open, self.lag - 1)
        simulation.follow(self.lot * np.sign(moves[simulation.cursor - 1 : stop - 1]))


def test_each_is_its_own_walk_forward_judged_as_one_of_several():
    entries = [Follow(9), Follow(1), Follow(5, lot=0), QUICK]
    found = nt.compare(entries, PLANTED, every=1_000)
    assert (found.winner, list(found.results)[-1]) == (
        "Follow (lag=1, lot=0.01)",
        "Follow (lag=5, lot=0)",
    )
    assert found.verdict.sentence.startswith(f"An edge: the best of 4, {found.winner}, made")
    alone = nt.walk_forward(QUICK, PLANTED, train=2_000, every=1_000)
    assert found.results["MLPAdvisor"].deals.equals(alone.deals)
    assert found.verdicts["MLPAdvisor"] == nt.assess(alone, trials=4)
    assert found.ranking.loc["MLPAdvisor", "net_profit"] == alone.stats["net_profit"]
    assert "Follow (lag=5, lot=0): No trades" in repr(found)
    assert repr(pickle.loads(pickle.dumps(found))) == repr(found)


def test_the_luckiest_of_many_is_no_edge():
    noise, free = nt.synthetic.random_walk(2_000), nt.Broker(spread=0, swap=0)
    lots = 0.01 * np.random.default_rng(0).choice([-1, 1], (len(noise), 200))
    found = nt.compare(nt.backtest(lots, noise, free))
    assert nt.assess(found.results[found.winner], trials=1).edge
    assert not found.verdict.edge


def test_trained_models_trade_what_none_has_seen_at_their_costs():
    broker = nt.Broker(commission=3)
    early, late = (QUICK.replace().fit(PLANTED[:stop], broker) for stop in (1_000, 2_500))
    found = nt.compare({"early": early, "late": late, "walked": QUICK}, PLANTED, every=5_000)
    assert found.results["early"].deals.equals(nt.backtest(early, PLANTED, broker, 2_500).deals)
    assert found.results["walked"].deals.equals(found.results["late"].deals)

    with pytest.raises(nt.InputError, match="late has learned from the bars up to"):
        nt.compare({"early": early, "late": late}, PLANTED, start=2_499)
    with pytest.raises(nt.InputError, match="Give later bars"):
        nt.compare([early, late], PLANTED[:2_500])
    cheap = QUICK.replace().fit(PLANTED[:1_000])
    with pytest.raises(nt.InputError, match="another commission"):
        nt.compare([early, cheap], PLANTED)
    assert "commission 3" in nt.compare([early, cheap], PLANTED, broker).remarks[0]


def test_a_model_inside_an_entry_moves_the_start_and_brings_its_costs():
    class Wrapper:
        def __init__(self, model):
            self.model = model

        def stream(self):
            return self.model.stream()

    bars = PLANTED[:1_000]
    inner = QUICK.replace().fit(bars[:700], nt.Broker(commission=3))
    (result,) = nt.compare([Wrapper(inner)], bars).results.values()
    assert result.deals.equals(nt.backtest(inner, bars, start=700).deals)

    donor = nt.Autoencoder(epochs=1, device="cpu").fit(bars[:700])
    (result,) = nt.compare([nt.Classifier(donor, epochs=1)], bars, train=300).results.values()
    assert (len(result.bars), result.sample) == (300, "out-of-sample")


def test_an_entry_that_turns_out_to_have_seen_the_bars_is_not_ranked(tmp_path):
    class Loader(nt.Strategy):
        def stream(self):
            return nt.load(tmp_path / "model").stream()

    QUICK.replace().fit(PLANTED[:700]).save(tmp_path / "model")
    with pytest.warns(nt.NeurotradeWarning, match="Loader: It was trained on 200 of the bars"):
        found = nt.compare([Loader(), Follow()], PLANTED[:1_000])
    assert list(found.results) == ["Follow"]


def test_a_rule_may_be_mended_before_the_rest_goes_on(tmp_path, monkeypatch):
    options = {"bars": PLANTED, "every": 1_000, "checkpoint": tmp_path / "kept"}
    with pytest.raises(KeyboardInterrupt):
        nt.compare([QUICK, Follow(mishap=KeyboardInterrupt)], **options)
    monkeypatch.setattr(nt.MLPAdvisor, "fit", None)
    assert len(nt.compare([QUICK, Follow()], **options).results) == 2


def test_results_on_other_terms_are_pointed_out():
    first, second = (nt.backtest(Follow(), PLANTED, start=start) for start in (100, 2_000))
    assert "not tested on the same bars" in repr(nt.compare([first, second]))
    same = nt.compare({"a": first, "b": first}, trials=30)
    assert "not tested" not in repr(same)
    assert same.verdict.p_value == nt.assess(first, 30).p_value


def test_a_failure_counts_as_a_try_and_the_rest_finish():
    with pytest.warns(nt.NeurotradeWarning, match="1 of the 2 entries failed. b: KeyError"):
        found = nt.compare({"b": Follow(mishap=KeyError), "a": Follow()}, PLANTED)
    assert (list(found.results), found.verdict.trials) == (["a"], 2)
    with pytest.raises(nt.InputError, match="Every entry failed"):
        nt.compare([Follow(mishap=KeyError)], PLANTED)


def test_ctrl_c_ranks_the_finished_and_keeps_their_models(tmp_path, monkeypatch):
    class Rule(Follow):
        def fit(self, bars, broker=None):
            if pending:
                raise pending.pop()

    pending = []
    arguments = {"mlp": QUICK, "rule": Rule()}, PLANTED
    options = {"every": 500, "checkpoint": tmp_path / "kept"}
    whole = nt.compare(*arguments, **options)
    pending.append(KeyboardInterrupt)
    with pytest.raises(KeyboardInterrupt) as caught:
        nt.compare(*arguments, **options)
    assert caught.value.result.verdicts == {"mlp": whole.verdicts["mlp"]}
    monkeypatch.setattr(nt.MLPAdvisor, "fit", None)
    assert nt.compare(*arguments, **options).verdicts == whole.verdicts
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ((None, PLANTED), "a list or a dict"),
        (([], PLANTED), "a list or a dict"),
        ((PLANTED, [QUICK]), "a list or a dict"),
        ((QUICK, PLANTED), "a list or a dict"),
        (([nt.MLPAdvisor], PLANTED), "Pass a strategy"),
        (([nt.Autoencoder()], PLANTED), "does not trade"),
        (([QUICK],), "must be nt.Bars"),
        (([QUICK], PLANTED[:0]), "too few bars"),
        (([QUICK], PLANTED, None, 100, "often"), "^'often' is not a duration"),
        (([nt.buy_and_hold(PLANTED)], PLANTED), "as they are"),
        (([nt.buy_and_hold(PLANTED), QUICK],), "not a result like the others"),
        (([nt.backtest(Follow().fit(PLANTED[:9]), PLANTED)],), "trained on 9 of the bars"),
        (([Follow().fit(PLANTED[:9])], PLANTED, None, 100), "Leave out train"),
    ],
)
def test_bad_input(arguments, message):
    with pytest.raises(nt.InputError, match=message):
        nt.compare(*arguments)


def test_the_command(run, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    tiny.with_trend(PLANTED[:700]).to_frame().to_csv("EURUSD.csv")
    small = "--evaluations 100 --epochs 1 --passes 20 --rounds 1 --updates 2 --device cpu"
    found = run.json(
        "compare", "EURUSD.csv", "--features", "trend", *small.split(), "--out", "best"
    )
    assert {row["name"] for row in found["ranking"]} == set(tiny.STRATEGIES)
    assert (found["verdict"]["trials"], list(nt.load("best").features)) == (5, ["trend"])

    run(
        "train", "mlp", "EURUSD.csv", "--end", "2020-01-20", "--spread", 3, "--out", "a.safetensors"
    )
    printed = run("compare", "a.safetensors", "mlp", "EURUSD.csv", "--evaluations", 100)
    assert "Costs: spread 3 points" in printed
    assert "the best of 2, " in printed.splitlines()[-1]
    assert "not trained here" in run.refused("compare", "best", "EURUSD.csv", "--epochs", 1)
    assert "Did you mean 'mlp'" in run.refused("compare", "mpl,cwbc", "EURUSD.csv")
    assert "bars last" in run.refused("compare", "EURUSD.csv", "mlp")
    assert "is an input" in run.refused("compare", "best", "EURUSD.csv", "--out", "best")
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        "EURUSD.csv",
        "a.safetensors",
        "best",
    ]
