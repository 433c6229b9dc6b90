import pickle

import numpy as np
import pytest

import neurotrade as nt
from neurotrade._core import effects as core
from neurotrade.strategies import explaining
from neurotrade.strategies.forecaster import forecaster
from tiny_models import arguments

pytestmark = pytest.mark.filterwarnings("ignore:No trades")

BARS = nt.synthetic.planted(6_000, "momentum", 0.3, seed=1)
TRAIN = BARS[:4_000]


@pytest.fixture(scope="module")
def model():
    return nt.Forecaster().fit(TRAIN)


def same_as_its_stream(model, bars=BARS[3_800:4_300]):
    stream, simulation = model.stream().warm_up(bars[:199]), nt.Simulation(bars, start=200)
    for row in range(199, len(bars) - 1):
        simulation.step(stream.update(**arguments(bars, row)))
    assert stream.forecast * bars.close[-2] == pytest.approx(model.predict(bars)[-2], rel=1e-4)
    deals = simulation.finish().deals
    return len(deals) > 4 and deals.equals(nt.backtest(model, bars, start=200).deals)


def test_forecasts_are_expected_moves_of_the_right_size(model):
    forecasts, moves = model.predict(BARS)[4_000:-1], np.diff(BARS.close)[4_000:]
    assert 0.7 < forecasts @ moves / (forecasts @ forecasts) < 1.3
    assert np.array_equal(model.predict(BARS[:5_000]), model.predict(BARS)[:5_000], True)
    assert "goes with 'last move'" in model.summary()


@pytest.mark.parametrize("kind", nt.synthetic.KINDS)
def test_it_finds_each_planted_pattern(kind):
    bars = nt.synthetic.planted(8_000, kind)
    result = nt.walk_forward(nt.Forecaster(features=list(bars.extra)), bars, every="3mo")
    assert nt.assess(result).p_value < 0.01


def test_it_stays_flat_on_random_walks_and_says_why():
    models = [nt.Forecaster().fit(nt.synthetic.random_walk(5_000, seed=s)) for s in range(20)]
    assert sum(not model.abstains for model in models) <= 1
    result = nt.backtest(models[0], nt.synthetic.random_walk(9_000, seed=0), start=5_000)
    assert "found no evidence" in result.notes[0]
    assert str(nt.assess(result)).startswith("No evidence of an edge: the strategy found no")


def test_higher_costs_mean_fewer_trades_and_then_none():
    models = [nt.Forecaster().fit(TRAIN, nt.Broker(spread=spread)) for spread in (1, 40, 900)]
    cheap, dear, none = (len(nt.backtest(one, BARS, start=4_000).deals) for one in models)
    assert cheap > 1.3 * dear > none == 0
    assert "too small for the costs" in models[-1].summary()


def test_its_costs_are_those_that_the_broker_charges(eurusd):
    bars = eurusd[:500]
    broker = nt.Broker(
        spread=12, rollover_spread=0, commission=3, commission_pct=0.002, slippage=2, swap=(-7, 2)
    ).for_bars(bars)
    held = np.random.default_rng(0).choice(np.int8([-1, 0, 1]), 50).repeat(10)
    held[:3] = held[-3:] = 0
    result = nt.backtest(np.roll(held, -1) * 0.1, bars, broker)
    gross = 10_000 * (held[:-1] @ np.diff(bars.open))
    rates, zeros = core.unit_costs(broker.quotes(bars)) * bars.open, np.zeros(500)
    (costs,) = -core.gains(held, zeros, [0.5], [0.5], zeros, rates)
    assert 10_000 * costs == pytest.approx(gross - result.stats["net_profit"], rel=0.01)


def test_it_does_not_learn_the_dip_of_the_bid_at_the_rollover():
    walk = nt.synthetic.random_walk(12_000)

    def dipped(hour):
        low = 60e-5 * (walk.seconds // 3_600 % 24 == hour)
        close, open = walk.close - low, walk.open - np.roll(low, 1)
        extremes = {"high": np.maximum(open, close) + 2e-4, "low": np.minimum(open, close) - 2e-4}
        return walk.assign(open=open, close=close, **extremes)

    free = nt.Broker(spread=1, swap=0)
    assert nt.Forecaster().fit(dipped(23), free).abstains
    assert not nt.Forecaster().fit(dipped(11), free).abstains


@pytest.mark.parametrize("columns", [0, 100])
def test_a_long_history_in_parts_gives_the_same_model(model, monkeypatch, columns):
    monkeypatch.setattr(forecaster, "_KEPT_VALUES", columns * len(TRAIN))
    monkeypatch.setattr("neurotrade.features.pipeline._PART_VALUES", 100_000)
    again = nt.Forecaster().fit(TRAIN)
    np.testing.assert_allclose(again.predict(BARS), model.predict(BARS), 1e-3, 1e-8)
    assert nt.backtest(again, BARS).deals.equals(nt.backtest(model, BARS).deals)


def test_the_thread_count_changes_no_byte(tmp_path):
    for threads in (1, 3):
        nt.set_threads(threads)
        nt.Forecaster().fit(BARS).save(tmp_path / str(threads))
    assert (tmp_path / "1").read_bytes() == (tmp_path / "3").read_bytes()


def test_a_file_does_not_depend_on_what_market_means_later(model, tmp_path, monkeypatch):
    model.save(tmp_path / "model")
    expected, made = model.predict(BARS), forecaster.inputs_of
    monkeypatch.setattr(forecaster, "inputs_of", lambda *_: made((nt.features.rsi(),), False, 0))
    assert np.array_equal(nt.load(tmp_path / "model").predict(BARS), expected, True)


@pytest.mark.parametrize("donor", ["dense", "classifier", "forecaster"])
def test_a_donor_is_all_that_it_needs(donor, model, tmp_path):
    onnxruntime = pytest.importorskip("onnxruntime")
    given = {"forecaster": model, "classifier": nt.Classifier(epochs=3, device="cpu")}
    taker = nt.Forecaster(given.get(donor, donor), market=False, device="cpu").fit(TRAIN)
    taker.save(tmp_path / "taker")
    assert same_as_its_stream(nt.load(tmp_path / "taker"))
    taker.to_onnx(tmp_path / "taker.onnx")
    window = taker.inputs(BARS)[None, -taker.window :]
    (found,) = onnxruntime.InferenceSession(tmp_path / "taker.onnx").run(None, {"bars": window})
    assert found.item() * BARS.close[-1] == pytest.approx(taker.predict(BARS)[-1], rel=1e-3)


def test_what_its_donor_has_seen_is_in_sample():
    taker = nt.Forecaster(nt.Forecaster().fit(BARS[:5_000])).fit(TRAIN)
    assert taker.training.end == BARS.seconds[4_999]


@pytest.mark.filterwarnings("ignore:X does not have valid feature names")
@pytest.mark.parametrize("library", ["lightgbm", "sklearn.linear_model"])
def test_a_regressor_learns_pickles_and_says_that_it_has_no_file(library, tmp_path):
    module = pytest.importorskip(library)
    small = {"n_estimators": 20, "num_leaves": 4, "verbose": -1, "n_jobs": 1}
    learner = module.LGBMRegressor(**small) if library == "lightgbm" else module.Ridge(3e3)
    model = pickle.loads(pickle.dumps(nt.Forecaster(learner=learner).fit(TRAIN)))
    assert nt.assess(nt.backtest(model, BARS, start=4_000)).edge
    assert same_as_its_stream(model)
    assert nt.Forecaster(learner=learner).fit(nt.synthetic.random_walk(4_000)).abstains
    for write in (model.save, model.to_onnx, model.stream().save):
        with pytest.raises(nt.InputError, match="Pickle"):
            write(tmp_path / "model")
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    ("settings", "bars", "message"),
    [
        ({"learner": "lightgbm"}, TRAIN, "scikit-learn regressor"),
        ({"donor": nt.MLPAdvisor()}, TRAIN, "A donor is"),
        ({"market": False}, TRAIN, "has no inputs"),
        ({"features": ["x"]}, TRAIN, "Unknown feature column"),
        ({}, TRAIN[:50], "too few"),
        ({}, TRAIN[:1], "too few"),
    ],
)
def test_bad_input_is_named(settings, bars, message):
    with pytest.raises(nt.InputError, match=message):
        nt.Forecaster(**settings).fit(bars)


@pytest.mark.parametrize(
    "untrained",
    [
        nt.Forecaster(),
        nt.MLPAdvisor(window=1, hours=(0, 24)),
        nt.Classifier(device="cpu"),
        nt.CWBC(passes=1_000, updates=300, device="cpu"),
    ],
    ids=lambda model: model.kind,
)
def test_explain_names_the_column_that_carries_the_pattern(untrained):
    bars = nt.synthetic.planted(7_000, "feature", 0.4)
    (name,) = bars.extra
    bars = bars.assign(noise=np.random.default_rng(5).normal(size=len(bars)))
    if untrained.kind == "classifier":  # which is after fractals, and not the next move
        labels = np.nan_to_num(nt.fractal_labels(bars))
        bars = bars.assign(**{name: bars.extra[name] + 2 * (labels[:, 1] - labels[:, 2])})
    model = untrained.replace(features=["noise", name]).fit(bars[:5_000])
    table = model.explain(bars)
    noise, signal = table["decides_pct"][["noise", name]]
    assert noise < signal / 2
    if model.kind != "classifier":
        assert table["profit"].idxmax() == name
    with pytest.raises(nt.InputError, match="after its training period"):
        model.explain(bars[:5_000])
    assert "What the inputs contribute" in nt.report(nt.backtest(model, bars)).html


@pytest.mark.filterwarnings("ignore::neurotrade.NeurotradeWarning")
@pytest.mark.parametrize("timeframe", ["5h", "2d", "W1", "MN1"])
def test_the_default_features_suit_bars_that_make_no_days(timeframe):
    bars = nt.synthetic.random_walk(220_000).resample(timeframe)[:400]
    model = nt.Forecaster().fit(bars)
    table = model.pipeline.table(bars)[0]
    assert np.isfinite(table[-1]).all()
    np.testing.assert_array_equal(model.pipeline.table(bars[:200])[0], table[:200])


@pytest.mark.parametrize("members", [0, 3])
def test_one_pass_over_the_features_explains_folds_as_separate_tests_do(members, monkeypatch):
    strategy = nt.Forecaster(stop_loss="2atr")
    strategy = nt.Ensemble(strategy, members, None) if members else strategy
    result = nt.walk_forward(strategy, BARS[:3_000], None, 2_000, 400)
    turns = [(fold.model, 0, fold.traded.stop) for fold in result.folds]
    given = turns, result.history, result.broker, 2_000, 4
    together = explaining.contributions(*given)
    monkeypatch.setattr(explaining, "_on_shared_features", explaining._one_by_one)
    assert together == explaining.contributions(*given)
    assert together[0][1] > 10
