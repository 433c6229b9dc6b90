import pickle

import numpy as np
import pytest

import advisor_reference as reference
import neurotrade as nt
import tiny_models as tiny
from neurotrade.evaluate import walking

QUICK = nt.MLPAdvisor(evaluations=300, hours=(0, 24))


class Drift(nt.Strategy):
    """Holds the side to which its training bars moved."""

    warmup = 0

    def fit(self, bars, broker=None):
        self.lots = 0.01 if bars.close[-1] > bars.open[0] else -0.01
        return self

    def stream(self):
        return self

    def update(self):
        return nt.Decision(self.lots)


@pytest.fixture
def trainings(monkeypatch):
    """The bars of each training so far. The fourth raises `error`, if that is set."""

    class Trainings(list):
        error = None

    seen, train = Trainings(), walking.next_model

    def counting(strategy, last, bars, broker):
        seen.append(bars)
        if len(seen) == 4 and seen.error:
            raise seen.error
        return train(strategy, last, bars, broker)

    monkeypatch.setattr(walking, "next_model", counting)
    return seen


def test_retrains_by_the_clock_on_the_bars_just_before(eurusd):
    result = nt.walk_forward(QUICK, eurusd[:700], train=500)
    starts = [fold.traded.start for fold in result.folds]
    expected, due = [], eurusd.time[500]
    for row in range(500, 700):
        if eurusd.time[row] >= due:
            expected.append(row)
            due = eurusd.time[row] + np.timedelta64(12, "h")
    assert starts == expected
    assert result.sample == "out-of-sample"
    assert len(result.bars) == 200
    newest = QUICK.replace().fit(eurusd[starts[-1] - 500 : starts[-1]])
    assert (result.model.weights == newest.weights).all()
    assert result.in_sample_result().stats["net_profit"] == newest.fitness
    assert QUICK.training is None


def test_keeps_position_and_indicators_and_swaps_only_the_weights(eurusd):
    bars = eurusd[:900]
    result = nt.walk_forward(QUICK, bars, train=400, every=7)
    inputs = reference.inputs(bars, 3)
    outputs = reference.network(QUICK.layers, result.folds[0].model.weights, inputs)[:, 0]
    for fold in result.folds:
        decided = slice(fold.traded.start - 1, fold.traded.stop - 1)
        outputs[decided] = reference.network(QUICK.layers, fold.model.weights, inputs[decided])[
            :, 0
        ]
    lots = 0.01 * reference.sides(outputs, bars, (0, 24), 0.5)
    expected = nt.backtest(np.append(lots[1:], 0), bars, start=400)
    assert result.deals.equals(expected.deals)


def test_later_bars_change_nothing_earlier(eurusd):
    bars = eurusd[:1_200].assign(gap=eurusd.volume[:1_200] * np.repeat([1, 1_000], [1_000, 200]))
    model = QUICK.replace(features="gap")
    short, long = (nt.walk_forward(model, bars[:count], train=600) for count in (1_000, 1_200))
    for ours, theirs in zip(short.folds, long.folds, strict=False):
        assert ours.model.weights.tobytes() == theirs.model.weights.tobytes()
    assert short.trades[:-1].equals(long.trades[: len(short.trades) - 1])
    assert short.equity[:-1].equals(long.equity[:399])


def test_a_fitted_strategy_brings_none_of_its_weights(eurusd):
    model = QUICK.replace(warm_start=True)
    fresh = nt.walk_forward(model, eurusd[:600])
    assert fresh.deals.equals(nt.walk_forward(model.fit(eurusd[:600]), eurusd[:600]).deals)


def test_any_strategy_with_durations_and_dates(eurusd):
    result = nt.walk_forward(Drift(), eurusd, train="30d", every="1w", start="2023", end="2023-03")
    assert (result.bars.time == eurusd["2023-01":"2023-03"].time).all()
    for fold in result.folds:
        seen, first = eurusd[fold.trained_on], eurusd.time[fold.traded.start]
        assert (seen.time == eurusd[first - np.timedelta64(30, "D") : fold.traded.start].time).all()
        assert result.positions[first] == Drift().fit(seen).lots
    assert pickle.loads(pickle.dumps(result)).stats["net_profit"] == result.stats["net_profit"]


@pytest.mark.parametrize(("count", "train"), [(900, 600), (10_002, 6_668), (15_100, 10_000)])
def test_default_training_length(eurusd, count, train):
    assert len(nt.walk_forward(Drift(), eurusd[:count]).bars) == count - train


@pytest.mark.parametrize("error", [KeyboardInterrupt, RuntimeError, nt.InputError])
def test_an_error_keeps_the_finished_folds_to_resume_from(eurusd, trainings, error):
    trainings.error, arguments = error, (Drift(), eurusd[:200], None, 100, 10)
    with pytest.raises(error) as caught:
        nt.walk_forward(*arguments)
    finished = caught.value.result
    assert (len(finished.folds), len(finished.bars)) == (3, 30)
    assert "resume=" in caught.value.__notes__[0]
    resumed = nt.walk_forward(*arguments, resume=finished)
    assert len(trainings) == 4 + 7
    assert resumed.deals.equals(nt.walk_forward(*arguments).deals)


def test_an_error_inside_a_fold_keeps_the_bars_traded_so_far(eurusd):
    class Breaking(Drift):
        def update(self, time):
            return self.lots / int(time != eurusd.time[114])

    with pytest.raises(ZeroDivisionError) as caught:
        nt.walk_forward(Breaking(), eurusd, train=100, every=10)
    finished = caught.value.result
    assert (finished.folds[-1].traded, len(finished.bars)) == (slice(110, 115), 15)


def test_a_finished_test_is_extended_but_not_mixed_with_another(eurusd, trainings):
    options = {"strategy": QUICK, "bars": eurusd[:500], "train": 300, "every": 50}
    earlier = nt.walk_forward(**options | {"bars": eurusd[:420]})
    extended = nt.walk_forward(**options, resume=earlier)
    assert len(trainings) == 3 + 1
    assert extended.deals.equals(nt.walk_forward(**options).deals)
    for change in (
        {"strategy": QUICK.replace(seed=1)},
        {"bars": eurusd[1:501]},
        {"broker": nt.Broker(spread=1)},
        {"every": 40},
    ):
        with pytest.raises(nt.InputError, match="Cannot resume"):
            nt.walk_forward(**options | change, resume=earlier)


@pytest.mark.parametrize("kind", tiny.STRATEGIES + tiny.ENSEMBLES)
@pytest.mark.filterwarnings("ignore::neurotrade.NeurotradeWarning")  # about so brief a training
def test_a_checkpoint_gives_the_uninterrupted_result(eurusd, trainings, tmp_path, kind):
    # The next fold starts from the last one's weights, or needs a function that no file holds.
    special = {"mlp": {"warm_start": True}, "oppo": {"prefer": lambda it: -it.equity[-1]}}
    model = tiny.untrained(kind, **special.get(kind, {}))
    arguments, file = (model, tiny.with_trend(eurusd[:550]), None, 300, 50), tmp_path / "kept"
    trainings.error = KeyboardInterrupt
    with pytest.raises(KeyboardInterrupt):
        nt.walk_forward(*arguments, checkpoint=file)
    with pytest.raises(nt.InputError, match="other settings, bars, costs or dates"):
        nt.walk_forward(*arguments[:4], 60, checkpoint=file)
    resumed = nt.walk_forward(*arguments, checkpoint=file)
    assert (len(trainings), file.exists()) == (4 + 2, False)
    assert resumed.deals.equals(nt.walk_forward(*arguments).deals)


@pytest.mark.filterwarnings("ignore:No trades")
def test_a_checkpoint_lists_the_features_once(eurusd, tmp_path, monkeypatch):
    def stop(*_):
        raise KeyboardInterrupt

    arguments = nt.Forecaster(), eurusd[:400], None, 300, 25
    with monkeypatch.context() as patch:
        patch.setattr(walking.Walk, "result", stop)
        with pytest.raises(KeyboardInterrupt):
            nt.walk_forward(*arguments, checkpoint=tmp_path / "kept")
    assert (tmp_path / "kept").read_bytes().count(b"position in range 240") == 1
    monkeypatch.delattr(walking, "next_model")
    assert len(nt.walk_forward(*arguments, checkpoint=tmp_path / "kept").folds) == 4


def test_a_long_test_saves_as_it_goes(eurusd, tmp_path, monkeypatch):
    monkeypatch.setattr("neurotrade.runtime.checkpoint._LEAST_PAUSE", 0)
    trained, found = walking.next_model, []

    def watched(*arguments):
        found.append((tmp_path / "kept").exists())
        return trained(*arguments)

    monkeypatch.setattr(walking, "next_model", watched)
    nt.walk_forward(QUICK, eurusd[:400], None, 300, 40, checkpoint=tmp_path / "kept")
    assert found == [False, True, True]


def test_the_same_command_goes_on(run, eurusd, trainings, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    eurusd[:500].to_frame().to_csv("EURUSD.csv")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    earlier = tmp_path / "model", tmp_path / "page.html"
    for file in earlier:
        file.write_text("finished earlier")
    words = ["walk-forward", "mlp", "EURUSD.csv", "--train", 300, "--every", 40]
    trainings.error = KeyboardInterrupt
    assert "The same command continues" in run(
        *words, "--out=~/model", "--report", "page.html", status=130
    )
    assert [file.read_text() for file in earlier] == ["finished earlier"] * 2
    assert len([*tmp_path.glob("*-unfinished*")]) == 2
    resumed = run.json(*words, "--out", "model")
    assert len(trainings) == 4 + 2
    assert resumed == run.json(*words, "--report", "page.html")  # which goes on from nothing
    left = {path.stem for path in tmp_path.iterdir()}
    assert left == {"EURUSD", "model", "page", "page-unfinished"}


def test_more_bars_extend_a_test_with_the_default_training_period(eurusd):
    earlier = nt.walk_forward(QUICK, eurusd[:450], every=100)
    extended = nt.walk_forward(QUICK, eurusd[:600], every=100, resume=earlier)
    assert (extended.train, len(extended.folds)) == (300, 3)
    assert extended.folds[0].model is earlier.folds[0].model


def test_profits_on_a_planted_pattern():
    stats = nt.walk_forward(nt.MLPAdvisor(), nt.synthetic.planted(6_000), every="1w").stats
    assert stats["profit_factor"] > 1.2


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"train": 500}, "too few bars"),
        ({"train": "2y"}, "too few bars"),
        ({"start": 0}, "train on before the start"),
        ({"train": 0}, "train, in bars, must be"),
        ({"every": 1.5}, "every, in bars, must be"),
        ({"every": "soon"}, "not a duration"),
        ({"every": "1m"}, "minutes or months"),
        ({"resume": 5}, "resume needs a result"),
        ({"checkpoint": 5}, "checkpoint must"),
    ],
)
def test_bad_schedules(eurusd, options, message):
    with pytest.raises(nt.InputError, match=message):
        nt.walk_forward(QUICK, eurusd[:500], **options)


@pytest.mark.parametrize(("every", "told"), [(100, True), (200, False)])
def test_a_test_with_very_many_trainings_says_how_to_be_faster(every, told, monkeypatch, capsys):
    monkeypatch.setattr("neurotrade.evaluate.walking._MANY_TRAININGS", 3)
    model, bars = nt.MLPAdvisor(evaluations=100), nt.synthetic.planted(1_000)
    nt.walk_forward(model, bars, train=600, every=every, progress=True)
    assert ("--every 1mo" in capsys.readouterr().err) == told
