"""What tests/embed does not already ask of an ensemble."""

import os
import pickle
import threading

import numpy as np
import pytest

import neurotrade as nt
from neurotrade.strategies.ensemble import folds
from neurotrade.strategies.ensemble.voting import VoteRule
from processes import python
from tiny_models import arguments, decisions, untrained, with_trend

pytestmark = pytest.mark.filterwarnings("ignore:No trades")

FREE = nt.Broker(spread=0, swap=0)
QUICK = nt.MLPAdvisor(hours=(0, 24), window=1, evaluations=500)
SIGNAL_KINDS = ["mlp", "classifier", "forecaster"]


class Fade(nt.Strategy):
    """Its lot, its period and the side that it learns depend on its seed."""

    warmup = 30

    def __init__(self, lot=0.1, seed=0):
        self.lot, self.seed = lot, seed

    def fit(self, bars, broker=None):
        self.size, self.period = np.random.default_rng(self.seed).integers(1, 9, 2).tolist()
        self.sign = np.sign(bars.close[-1] - bars.close[0])
        return self

    def stream(self):
        return FadeStream(self)


class FadeStream:
    def __init__(self, model):
        self.model, self.closes = model, []

    def update(self, close):
        self.closes = [*self.closes[-self.model.period :], close]
        lots = self.model.lot * self.model.size * self.model.sign * np.sign(self.closes[0] - close)
        return nt.Decision(round(lots, 2), trailing_stop=100 * self.model.size)


class Hours(nt.Strategy):
    """Long in the bars that open in these hours."""

    def __init__(self, hours=()):
        self.hours = hours

    def stream(self):
        return self

    def update(self, next_time):
        return 0.1 * (next_time.item().hour in self.hours)


class Drift(nt.Strategy):
    def fit(self, bars, broker=None):
        self.side = np.sign(bars.close[-1] - bars.close[0])
        return self

    def stream(self):
        return self

    def update(self):
        return 0.01 * self.side


@pytest.fixture(scope="module")
def bars(eurusd):
    return with_trend(eurusd[:900])


def plain_vote(members):
    """For each bar's decisions of the members, the ensemble's."""
    side = 0
    for made in members:
        lead = sum(np.sign(one.lots) for one in made)
        if abs(lead) > len(made) / 4:
            side = np.sign(lead)
        elif np.sign(lead) != side:
            side = 0
        agreeing = sorted((d for d in made if d.lots * side > 0), key=lambda d: abs(d.lots))
        yield agreeing[(len(agreeing) - 1) // 2] if side else nt.Decision(0.0)


@pytest.mark.parametrize("kind", [*SIGNAL_KINDS, "own"])
def test_the_backtest_trades_a_plain_vote_of_the_members(kind, bars, monkeypatch):
    monkeypatch.setattr("neurotrade.features.pipeline._PART_VALUES", 1_000)
    strategy = Fade() if kind == "own" else untrained(kind)
    model, simulation = nt.Ensemble(strategy, 9, None).fit(bars[:500]), nt.Simulation(bars, start=1)
    if kind == "own":
        updates = [one.stream().update for one in model.models]
        members = [[update(close) for update in updates] for close in bars.close[:-1]]
    else:
        members = zip(*(decisions(m.stream(), bars, 0, 899) for m in model.models), strict=True)
    for decision in (expected := list(plain_vote(members))):
        simulation.step(decision)
    assert decisions(model.stream(), bars, 0, 899) == expected
    monkeypatch.delattr(VoteRule, "decide")  # signal models are not traded bar by bar
    deals = nt.backtest(model, bars, start=1).deals
    assert len(deals) > 20
    assert deals.equals(simulation.finish().deals)


def test_each_member_has_its_own_seed_and_leaves_out_its_own_fold(bars):
    model, broker = nt.Ensemble(QUICK, 3, seed=2).fit(bars), nt.Broker().for_bars(bars)
    assert [one.seed for one in model.models] == [2, 1_000_002, 2_000_002]
    assert (model.models[0].weights == QUICK.replace(seed=2).fit(bars[300:]).weights).all()
    assert model.models[2].training.end == bars.seconds[599]
    bars = bars.assign(mean=nt.indicators.sma(bars.close, 20))
    rest, kept = folds.without(bars, slice(300, 600), broker), np.r_[:300, 600:900]
    assert (rest.seconds == bars.seconds[kept]).all()
    np.testing.assert_allclose(
        rest.close[1:] / rest.close[:-1], (bars.close / np.roll(bars.close, 1))[kept[1:]], atol=2e-5
    )
    np.testing.assert_allclose(
        rest.extra["mean"] / rest.close, (bars.extra["mean"] / bars.close)[kept], atol=2e-5
    )
    np.testing.assert_array_equal(rest.extra["trend"], bars.extra["trend"][kept])


def test_nothing_tells_a_member_the_move_of_its_fold(bars):
    close = 1.1 + np.repeat([-1e-5, 1e-4, -1e-5], 300).cumsum().round(5)
    rally = nt.Bars(bars.time, close, close, close, close, symbol="EURUSD")
    assert [one.side for one in nt.Ensemble(Drift(), 3).fit(rally).models] == [1, -1, 1]


def test_the_evidence_is_that_of_the_members_backtests_on_their_folds():
    bars, broker = (
        nt.synthetic.planted(3_000, "reversal", 0.2),
        nt.Broker(spread=10, asset="crypto"),
    )
    model = nt.Ensemble(QUICK, 3).fit(bars, broker)
    tests = [
        nt.backtest(m, bars, broker, 1_000 * n, 1_000 * (n + 1)) for n, m in enumerate(model.models)
    ]
    gains = np.concatenate([np.diff(test.equity, prepend=10_000) for test in tests])
    assert model.held_out_profit == pytest.approx(gains[30:].sum(), rel=0.02)
    assert model.evidence == pytest.approx(gains.sum() / np.sqrt(gains @ gains), rel=0.2)


@pytest.mark.parametrize("kind", SIGNAL_KINDS)
def test_members_that_are_tested_together_equal_their_own_backtests(kind):
    bars = nt.synthetic.planted(3_000, "reversal", 0.3)
    models = nt.Ensemble(untrained(kind, features=[nt.features.returns(1)]), 3).fit(bars).models
    parts, broker = folds.folds_of(bars, 3), nt.Broker().for_bars(bars)
    together = folds.held_out_together(models, bars, parts, broker)
    alone = [folds.held_out(m, bars, part, broker) for m, part in zip(models, parts, strict=True)]
    assert any(test.steps.any() for test in alone)
    np.testing.assert_array_equal(together, alone)


@pytest.mark.parametrize(("hour", "counts"), [(0, False), (12, True)])
def test_a_dip_at_the_rollover_is_no_evidence(eurusd, hour, counts):
    bars = eurusd[:3_000]
    opens = bars.open - 0.002 * (bars.seconds // 3600 % 24 == hour)
    bars = bars.assign(open=opens, low=np.minimum(bars.low, opens))
    assert nt.backtest(Hours([hour]), bars).stats["net_profit"] > 1_000
    model = nt.Ensemble(Hours([hour]), 2).fit(bars)
    assert (model.evidence > 2, model.held_out_profit > 0) == (counts, counts)


@pytest.mark.parametrize("features", [(), nt.features.market()], ids=["plain", "market"])
def test_it_finds_a_planted_pattern_and_stays_flat_in_a_random_walk(features):
    def tests(strength):
        for seed in range(8):
            bars = nt.synthetic.planted(6_000, "reversal", strength, seed=seed)
            model = nt.Ensemble(QUICK, 4, features=features, seed=seed).fit(bars[:3_000], FREE)
            yield nt.backtest(model, bars, start=3_000)

    assert [nt.assess(test).outcome for test in tests(0.4)] == ["edge"] * 8
    flat = [test for test in tests(0) if test.model.abstains]
    assert len(flat) >= 7
    assert (len(flat[0].deals), nt.assess(flat[0]).outcome) == (0, "no evidence")
    assert "so it stays flat" in flat[0].notes[0]
    assert "so it stays flat" in flat[0].model.summary()


def test_it_abstains_if_all_its_members_do():
    model = nt.Ensemble("forecaster", 2, None).fit(nt.synthetic.random_walk(500))
    assert model.abstains
    assert "No member has found anything" in model.summary()


@pytest.mark.parametrize("kind", [*SIGNAL_KINDS, "cwbc"])
def test_one_seed_gives_one_file_at_any_thread_count(kind, bars, tmp_path):
    found = []
    for threads, seed in ((1, 0), (2, 0), (7, 0), (2, 1)):
        nt.set_threads(threads)
        nt.Ensemble(untrained(kind), 4, seed=seed).fit(bars[:400]).save(tmp_path / "model")
        found.append((tmp_path / "model").read_bytes())
    assert found[0] == found[1] == found[2] != found[3]


def test_members_train_side_by_side_and_an_error_ends_them_all(bars, monkeypatch):
    nt.set_threads(3)
    together, before = threading.Barrier(3), threading.active_count()

    def fit(self, *_):
        together.wait(60)
        while self.seed:
            pass
        raise nt.InputError("the first fails")

    monkeypatch.setattr(nt.MLPAdvisor, "fit", fit)
    with pytest.raises(nt.InputError, match="the first fails"):
        nt.Ensemble(QUICK).fit(bars)
    assert threading.active_count() == before


@pytest.mark.skipif(os.name != "posix", reason="needs signals")
@pytest.mark.parametrize("threads", [1, 2])
def test_ctrl_c_ends_endless_members_and_keeps_the_finished_ones(threads):
    script = f"""
        import signal, threading
        import neurotrade as nt
        from neurotrade.runtime.progress import Progress

        def update(self, done, note=""):
            if (self._label, done) == ("Training the members", 2) and Progress.update is update:
                Progress.update, main = lambda *_: None, threading.main_thread().ident
                threading.Timer(0.2, signal.pthread_kill, (main, signal.SIGINT)).start()

        Progress.update, member = update, nt.Ensemble._member
        budgets = [100, 100, *[10**12] * 4]
        nt.Ensemble._member = lambda self, n: member(self, n).replace(evaluations=budgets[n])
        signal.signal(signal.SIGINT, signal.default_int_handler)
        nt.set_threads({threads})
        model = nt.Ensemble(nt.MLPAdvisor(), 6)
        try:
            model.fit(nt.synthetic.planted(600))
        except KeyboardInterrupt as stop:
            workers = [t for t in threading.enumerate() if t.daemon]
            print(model.fitted, model.training, stop.model.members, len(stop.model.models), workers)
    """
    assert python(script) == "False None 2 2 []"


def test_the_strategys_settings_are_its_own(bars, tmp_path):
    model = nt.Ensemble(QUICK, 3, None, threshold=0.3)
    assert (
        model.settings
        == {"strategy": "mlp", "members": 3, "least_evidence": None}
        | QUICK.replace(threshold=0.3).settings
    )
    assert nt.Ensemble(**model.settings).settings == model.settings
    changed = model.replace(features=["trend"], members=4)
    assert (changed.features, changed.members, changed.threshold) == (("trend",), 4, 0.3)
    assert nt.Ensemble(**nt.Ensemble(Fade(0.2)).settings).lot == 0.2

    stream = model.fit(bars).stream()
    model.lot = 0.5
    for name, value in (("hidden", 3), ("seed", 1), ("members", 5)):
        with pytest.raises(nt.InputError, match="was trained with"):
            setattr(model, name, value)
    model.save(tmp_path / "model")
    assert nt.backtest(nt.load(tmp_path / "model"), bars).positions.abs().max() == 0.5
    assert stream.model.lot is None
    model.least_evidence = 100
    assert model.abstains


@pytest.mark.parametrize(
    ("make", "message"),
    [
        (lambda: nt.Ensemble(QUICK, 1), "members"),
        (lambda: nt.Ensemble(QUICK, least_evidence="much"), "least_evidence"),
        (lambda: nt.Ensemble(QUICK, windo=2), "Did you mean 'window'"),
        (lambda: nt.Ensemble("mpl"), "Did you mean 'mlp'"),
        (lambda: nt.Ensemble([QUICK, QUICK]), "needs one nt.Strategy"),
        (lambda: nt.Ensemble(nt.Ensemble(QUICK)), "not be an ensemble itself"),
        (lambda: nt.Ensemble(nt.Autoencoder()), "does not trade"),
        (lambda: nt.Ensemble(nt.Strategy()), "needs a stream"),
        (lambda: nt.Ensemble(QUICK).fit(nt.synthetic.planted(20)), "too few for 16 members"),
        (lambda: nt.Ensemble(QUICK).stream(), "Ensemble is not trained"),
        (lambda: nt.Ensemble(QUICK).save("model"), "Ensemble is not trained"),
        (lambda: nt.backtest(nt.Ensemble(QUICK), nt.synthetic.planted(99)), "is not trained"),
        (lambda: nt.Ensemble(QUICK).to_onnx("model.onnx"), "no ONNX form"),
    ],
)
def test_refusals(make, message):
    with pytest.raises(nt.InputError, match=message):
        make()


def test_a_users_strategy_retrains_and_pickles_but_has_no_file(bars, tmp_path):
    model = nt.Ensemble(Fade(), 5, None)
    expected = nt.walk_forward(model, bars, train=300, every=150, start=400)
    stream = nt.RetrainingStream(model, bars[:399], train=300, every=150)
    simulation = nt.Simulation(bars, start=400)
    for row in range(399, 899):
        stream = pickle.loads(pickle.dumps(stream)) if row == 600 else stream
        simulation.step(stream.update(**arguments(bars, row), spread=bars.spread[row]))
    assert simulation.finish().deals.equals(expected.deals)
    for thing in (stream, stream.model, stream.model.stream()):
        with pytest.raises(nt.InputError, match="Pickle it instead"):
            thing.save(tmp_path / "file")
    with pytest.raises(nt.InputError, match="built-in models only"):
        nt.walk_forward(model, bars, checkpoint=tmp_path / "file")
    with pytest.raises(nt.InputError, match="cannot say"):
        expected.model.explain(bars, start=800)


def test_folds_that_abstain_and_folds_that_trade_follow_each_other_as_in_a_stream(bars):
    model = nt.Ensemble(QUICK, 4, 0, features=nt.features.market())
    expected = nt.walk_forward(model, bars, FREE, 300, 50)
    assert {fold.model.abstains for fold in expected.folds} == {False, True}
    stream, simulation = (
        nt.RetrainingStream(model, bars[:299], FREE, 300, 50),
        nt.Simulation(bars, FREE, 300),
    )
    for row in range(299, 899):
        simulation.step(stream.update(**arguments(bars, row), spread=bars.spread[row]))
    assert simulation.finish().deals.equals(expected.deals)


def test_a_donor_is_stored_once(bars, tmp_path):
    donor = untrained("autoencoder").fit(bars[:600])
    model = nt.Ensemble(nt.Classifier(donor, epochs=1, threshold=0.2), 3, None).fit(bars[:400])
    assert ["donor" in part.parts for part in model.to_stored().parts.values()] == [
        True,
        False,
        False,
    ]
    model.save(tmp_path / "model")
    again = nt.backtest(nt.load(tmp_path / "model"), bars, start=400)
    assert again.deals.equals(nt.backtest(model, bars, start=400).deals)
    assert again.in_sample.sum() == 200


class Reader(nt.Strategy):
    def __init__(self, held=None):
        self.held = held

    def stream(self):
        return self

    def update(self, extra):
        return 0.01 * np.sign(np.nan_to_num(extra["trend"]))


@pytest.mark.parametrize("strategy", [QUICK.replace(features="trend"), Reader()], ids=repr)
def test_it_knows_its_bars_and_its_columns_are_screened(strategy, eurusd):
    bars = with_trend(eurusd[:3_000], leak=30)
    model = nt.Ensemble(strategy, 3).fit(bars[:1_000])
    assert nt.backtest(model, bars).in_sample.sum() == 1_000
    verdict = nt.assess(nt.backtest(model, bars, start=1_000))
    assert (verdict.outcome, "'trend'" in verdict.reason) == ("suspect", True)


def test_it_has_seen_what_a_member_holds(bars):
    model = nt.Ensemble(Reader(QUICK.replace().fit(bars[:700])), 2, None).fit(bars[:300])
    assert model.training.end == bars.seconds[699]
    model = nt.Ensemble(Reader(bars.close), 2, None).fit(bars[:300])
    assert "may come from later bars" in nt.backtest(model, bars, start=300).record.unproven


def test_explain_switches_an_input_off_in_every_member(bars):
    model = nt.Ensemble(QUICK, 3, features=[*nt.features.market(), "trend"]).fit(bars[:600])
    explained = model.explain(bars)
    assert explained.index[0] == "trend"
    assert explained.loc["trend", "decides_pct"] > 25
    assert "Ensemble of 3 MLPAdvisor(window=1" in model.summary()
    model.least_evidence = 100
    assert not model.explain(bars).to_numpy().any()


def test_compare_and_sweep_take_it(bars, tmp_path):
    model = nt.Ensemble(QUICK, 3, None)
    compared = nt.compare([model, model.replace(members=4), QUICK], bars, every=200)
    assert {"Ensemble (members=3)", "Ensemble (members=4)", "MLPAdvisor"} == {*compared.results}
    grid = {"window": [1, 2], "seed": range(2)}
    swept = nt.sweep(model, grid, bars, every=200, out=tmp_path, jobs=1)
    assert sorted(row["settings"] for row in swept.ranking_rows) == ["window=1", "window=2"]
    assert nt.load(swept.model_file).settings == swept.winner.settings
    nt.report(swept.holdout, tmp_path / "report.html")


OWN = """
import neurotrade as nt

class Long(nt.Strategy):
    def stream(self):
        return self

    def update(self):
        return 0.1
"""


def test_the_commands_take_members_beside_any_strategy(run, bars, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(tmp_path)
    bars.to_frame().drop(columns="trend").to_csv("EURUSD.csv")
    (tmp_path / "voter.py").write_text(OWN)
    given = "EURUSD.csv", "--members", 3, "--least-evidence", "None"
    assert "Ensemble of 3" in run(
        "train", "mlp", *given, "--window", 2, "--out", "model.safetensors"
    )
    assert run.json("inspect", "model.safetensors")["settings"]["window"] == 2
    assert run.json("test", "model.safetensors", "EURUSD.csv", "--start", "2022-02")["stats"]
    assert "no ONNX form" in run.refused("export", "model.safetensors")
    assert run.json("walk-forward", "voter.py:Long", *given)["settings"]["members"] == 3
    assert len(run.json("compare", "mlp", "voter.py:Long", *given, "--every", 200)["ranking"]) == 2
    sweep = "sweep", "mlp,voter.py:Long", "EURUSD.csv", "--every", 200, "--seeds", 1, "--jobs", 1
    assert len(run.json(*sweep, "--grid", "members=2,3")["ranking"]) == 4

    out = "--out", "other.safetensors"
    assert "Pickle it" in run.refused("train", "voter.py:Long", *given, *out)
    assert "Give --members" in run.refused("train", "mlp", "EURUSD.csv", *given[3:], *out)
    assert "single model" in run.refused("train", "cwbc", *given, "--checkpoint", "kept", *out)
