import copy
import csv
import pickle

import numpy as np
import pytest

import neurotrade as nt
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.classifier import classifier


def weights(model):
    return {name: values.tobytes() for name, values in model.network.weights.items()}


def interrupt_at(monkeypatch, epoch):
    """Ctrl-C once the first batches of that epoch are done."""

    def update(self, done, note=""):
        if note.startswith(f"epoch {epoch},"):
            raise KeyboardInterrupt

    monkeypatch.setattr(Progress, "update", update)


def test_default_beats_the_constant_guess_on_held_out_eurusd(eurusd):
    scores = nt.Classifier(device="cpu").fit(eurusd[:"2023-07"]).evaluate(eurusd)
    assert scores.sample == "held-out"
    assert scores.bars.time[0] == np.datetime64("2023-08-01T00:00")
    assert scores.error <= 0.93 * scores.constant_error


def test_shuffled_labels_teach_nothing(eurusd, monkeypatch):
    def shuffled(bars):
        labels = nt.fractal_labels(bars)
        np.random.default_rng(0).shuffle(labels[1:-1])
        return labels

    with monkeypatch.context() as patch:
        patch.setattr(classifier, "fractal_labels", shuffled)
        model = nt.Classifier(device="cpu").fit(eurusd[:"2023-07"])
    assert model.evaluate(eurusd).improvement < 0.01


def test_row_t_foretells_bar_t_plus_one(train):
    # A column that gives the answer away is learned only if inputs and labels are lined up.
    answer = np.nan_to_num(np.roll(nt.fractal_labels(train), -1, axis=0))
    told = train.assign(buy=answer[:, 1], sell=answer[:, 2])
    model = nt.Classifier(features=["buy", "sell"], window=2, epochs=60, device="cpu")
    chances = model.fit(told[:1000]).predict(told)
    assert (chances[1000:-2].round() == answer[1000:-2]).mean() > 0.99
    assert model.evaluate(told).improvement > 0.9


def test_scores_against_a_plain_count(model, bars, train):
    scores, labels = model.evaluate(bars), nt.fractal_labels(bars)[1500:-1]
    chances, signals = model.predict(bars)[1499:-2], model.signals(bars)[1499:-2]
    assert scores.error == pytest.approx(np.mean((chances - labels) ** 2))
    np.testing.assert_allclose(model.shares, nt.fractal_labels(train)[1:-1].mean(axis=0), atol=0.01)
    assert scores.constant_error == pytest.approx(np.mean((model.shares - labels) ** 2))
    buys, sells = labels[signals == 1, 1], labels[signals == -1, 2]
    assert scores.precision == pytest.approx(np.r_[buys, sells].mean())
    assert scores.recall == pytest.approx((buys.sum() + sells.sum()) / labels[:, 1:].sum())
    expected = [len(sells), sells.mean(), sells.sum() / labels[:, 2].sum(), labels[:, 2].mean()]
    assert list(scores.to_dict()["sell"].values()) == pytest.approx(expected)
    assert model.evaluate(bars, 1400).sample == "partly in-sample"
    assert "in-sample bars" in str(model.evaluate(bars, 0, 1500))
    with pytest.raises(nt.InputError, match="no bar to score"):
        model.evaluate(train)


def test_chart_has_the_curves_and_an_arrow_for_each_signal(model, bars, tmp_path):
    scores = model.evaluate(bars.with_symbol("<b>X"))
    figure = scores.plot(tmp_path / "chart.html", last=200)
    traces = {trace.name: trace for trace in figure.data}
    assert figure.data[0].type == "candlestick"
    np.testing.assert_array_equal(figure.data[0].low, bars.low[-201:-1])
    signals = model.signals(bars)[-202:-2]
    assert (traces["Buy"].y < bars.low[-201:-1][signals == 1]).all()
    assert (traces["Sell"].y > bars.high[-201:-1][signals == -1]).all()
    assert len(traces["Buy"].y) > 0 < len(traces["Sell"].y)
    assert list(traces["Validation"].y) == [row["validation_error"] for row in model.history]
    assert "&lt;b&gt;X" in figure.layout.title.text
    assert "<script src=" not in (tmp_path / "chart.html").read_text("utf-8")[:2000]


def test_early_stopping_keeps_the_best_epoch(train):
    model = nt.Classifier(patience=3, learning_rate=0.02, device="cpu").fit(train)
    errors = [row["validation_error"] for row in model.history]
    assert len(errors) == np.argmin(errors) + 1 + 3 < model.epochs
    judged = round((len(train) - model.warmup - 1) * model.validation)
    assert model.evaluate(train, len(train) - 1 - judged).error == pytest.approx(min(errors))
    assert weights(model) == weights(model.replace(epochs=model.best_epoch).fit(train))


@pytest.mark.parametrize("kind", [nt.Classifier, nt.Autoencoder])
def test_validation_bars_reach_neither_scaling_nor_weights(train, kind):
    factor = np.where(np.arange(len(train)) >= 1205, 1000, 1)
    columns = ("open", "high", "low", "close", "volume")
    changed = train.assign(**{name: factor * getattr(train, name) for name in columns})
    first, second = (kind(epochs=1, validation=0.2, device="cpu").fit(b) for b in (train, changed))
    np.testing.assert_equal(first.scaling.arrays(), second.scaling.arrays())
    assert weights(first) == weights(second)
    assert first.history != second.history


def test_without_validation_every_epoch_runs(train):
    model = nt.Classifier(validation=0, epochs=4, patience=1, device="cpu").fit(train)
    assert (len(model.history), model.best_epoch, list(model.training_curves())) == (
        4,
        4,
        ["error"],
    )


@pytest.mark.parametrize("case", ["alone", "frozen", "own donor", "autoencoder"])
def test_resume_is_exact(train, donor, tmp_path, monkeypatch, case):
    settings = {"epochs": 6, "learning_rate": 0.03, "device": "cpu"}
    model = {
        "alone": nt.Classifier(**settings),
        "frozen": nt.Classifier(donor, **settings),
        "own donor": nt.Classifier(donor.replace(), freeze=False, **settings),
        "autoencoder": nt.Autoencoder("dense", **settings),
    }[case]
    whole, path = model.replace().fit(train), tmp_path / "run.safetensors"
    model.replace(epochs=2).fit(train, checkpoint=path)
    with monkeypatch.context() as patch:
        interrupt_at(patch, 5)
        with pytest.raises(KeyboardInterrupt) as stopped:
            model.fit(train, checkpoint=path)
    assert not model.fitted
    assert len(stopped.value.model.history) == 4
    assert weights(stopped.value.model) == weights(nt.load(path))

    whole.save(tmp_path / "whole")
    for _ in range(2):  # the second finds nothing left to do
        model.replace().fit(train, checkpoint=path).save(tmp_path / "resumed")
        assert (tmp_path / "resumed").read_bytes() == (tmp_path / "whole").read_bytes()
    rows = list(csv.DictReader((tmp_path / "run.epochs.csv").read_text().splitlines()))
    assert [row["epoch"] for row in rows] == list("123456")
    assert float(rows[3]["error"]) == pytest.approx(whole.history[3]["error"])


def test_another_run_is_not_resumed_or_overwritten(train, bars, donor, model, tmp_path):
    path, first = tmp_path / "run", nt.Classifier(donor, epochs=1, device="cpu")
    first.fit(train, checkpoint=path)
    model.save(tmp_path / "finished")
    other_donor = donor.replace(seed=1).fit(train)
    before = {file: file.read_bytes() for file in tmp_path.iterdir()}
    for other, given, file, reason in [
        (first.replace(seed=1), train, path, "had seed=0"),
        (first, bars, path, "other bars"),
        (first.replace(donor=other_donor), train, path, "another donor"),
        (first.replace(keep=2), train, path, "had keep=None, not keep=2"),
        (first, train, tmp_path / "finished", "no checkpoint"),
    ]:
        with pytest.raises(nt.InputError, match=reason):
            other.fit(given, checkpoint=file)
    assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_an_interrupted_donor_does_not_pass_for_the_classifier(train, donor, monkeypatch):
    interrupt_at(monkeypatch, 2)
    with pytest.raises(KeyboardInterrupt) as stopped:
        nt.Classifier(donor.replace()).fit(train)
    assert not hasattr(stopped.value, "model")
    assert len(stopped.value.donor.history) == 1


def test_one_seed_gives_one_file_at_any_thread_count(train, donor, tmp_path):
    files = set()
    for threads in (1, 2, 7):
        nt.set_threads(threads)
        nt.Classifier(donor.replace(), epochs=2, device="cpu").fit(train).save(tmp_path / "m")
        files.add((tmp_path / "m").read_bytes())
    assert len(files) == 1


def test_copies_and_files_predict_alike(bars, train, donor, tmp_path):
    model = nt.Classifier(
        donor, 2, layers=[nt.nn.Dense(8, "tanh")], lot=0.3, epochs=2, device="cpu"
    )
    model.fit(train).save(tmp_path / "m")
    for twin in (nt.load(tmp_path / "m"), pickle.loads(pickle.dumps(model)), copy.deepcopy(model)):
        np.testing.assert_array_equal(twin.predict(bars), model.predict(bars))
        assert (repr(twin), twin.training) == (repr(model), model.training)
        assert weights(twin.replace().fit(train)) == weights(model)


def test_trained_on_opencl_it_decides_on_the_cpu(train, bars, donor, opencl):
    there, here = (
        nt.Classifier(donor.replace(device=name), layers=16, epochs=2, device=name).fit(train)
        for name in (opencl, "cpu")
    )
    assert there.network.device.name == "cpu"
    np.testing.assert_allclose(there.predict(bars), here.predict(bars), atol=2e-3)


def test_a_wild_learning_rate_leaves_no_nan(train):
    try:
        model = nt.Classifier(learning_rate=1e6, epochs=3, device="cpu").fit(train)
    except nt.InputError as error:
        model = getattr(error, "model", nt.Classifier())
    assert model.network.is_finite()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"window": 0}, "window"),
        ({"units": "pips"}, "Unknown units"),
        ({"preset": "book"}, "Unknown preset"),
        ({"validation": 1}, "validation"),
        ({"learning_rate": -1}, "learning_rate"),
        ({"threshold": 2}, "threshold"),
        ({"device": "gpu"}, "Unknown device"),
        ({"macd": (1, 2)}, "three periods"),
        ({"keep": 2}, "no donor"),
        ({"donor": 3}, "A donor is"),
        ({"donor": "missing.safetensors"}, "no model file"),
        ({"layers": "Dense(64"}, "Cannot read the layers"),
        ({"layers": "Dense(width=3)"}, "Cannot read the layers"),
        ({"layers": "Dens(64)"}, "Did you mean 'dense'"),
        ({"layers": "Dense(print(1))"}, "Cannot read the layers"),
        ({"layers": [1.5]}, "is not a layer"),
        ({"layers": "VAE(always_sample=true)"}, "always_sample"),
        ({"layers": "8, LSTM(4)"}, "Layer 2 \\(LSTM\\)"),
        ({"layers": "100000, 100000"}, "limit"),
        ({"features": ["gap"]}, "Unknown feature column"),
        ({"window": 1490}, "too few"),
    ],
)
def test_bad_settings_are_refused(train, settings, message):
    with pytest.raises(nt.InputError, match=message):
        nt.Classifier(**{"device": "cpu", **settings}).fit(train)


def test_an_untrained_model_says_so(bars, tmp_path):
    for call in (lambda m: m.predict(bars), lambda m: m.stream(), lambda m: m.save(tmp_path / "m")):
        with pytest.raises(nt.InputError, match="not trained yet"):
            call(nt.Classifier())
