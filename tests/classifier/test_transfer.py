import numpy as np
import pytest

import neurotrade as nt
from neurotrade.strategies.classifier import transfer


def count(layers):
    return sum(v.size for layer in layers for k, v in layer.weights.items() if k != "statistics")


def as_bytes(layers):
    return [{name: v.tobytes() for name, v in layer.weights.items()} for layer in layers]


@pytest.fixture(scope="module")
def article_donor(train):
    return nt.Autoencoder("dense", preset="article", epochs=1, device="cpu").fit(train)


def test_the_articles_parameter_counts():
    dense, lstm = (nt.Autoencoder(kind, preset="article") for kind in ("dense", "lstm"))
    for donor, cut, encoder, whole in (
        (dense, 6, 21_274, 114_914),
        (lstm, 5, 2_053_440, 2_148_000),
    ):
        layers = donor.network.layers
        assert (donor.encoder_layers, count(layers[:cut]), count(layers)) == (cut, encoder, whole)
    models = [nt.Classifier(*given, preset="article") for given in ([lstm], [dense], [dense, 2])]
    models.append(nt.Classifier(lstm, freeze=False, preset="article"))
    trainable = [sum(p.size for p in model.network.trainable()) for model in models]
    assert trainable == [277_503, 254_503, 492_503, 2_330_943]


@pytest.mark.parametrize("kind", ["lstm", "dense"])
def test_a_donor_learns_to_describe_unseen_windows(bars, train, kind):
    donor = nt.Autoencoder(kind, epochs=15, batch_size=32, device="cpu").fit(train)
    unseen = donor.inputs(bars)[1500:]
    assert np.mean((donor.network.predict(unseen) - unseen) ** 2) < 0.35 * unseen.var(axis=0).mean()
    codes = donor.encode(bars)
    assert np.isnan(codes[: donor.warmup - 1]).all()
    decoder = nt.nn.Sequential(donor.network.layers[donor.encoder_layers + 1 :])
    np.testing.assert_array_equal(decoder.predict(codes[1500:]), donor.network.predict(unseen))


@pytest.mark.parametrize("cached", [True, False])
def test_frozen_layers_and_the_donors_file_do_not_change(
    article_donor, bars, tmp_path, monkeypatch, cached
):
    if not cached:
        monkeypatch.setattr(transfer, "_NARROW_OUTPUTS", 0)
        monkeypatch.setattr(transfer, "_CACHE_BYTES", 0)
    article_donor.save(path := tmp_path / "donor")
    before, model = path.read_bytes(), nt.Classifier(path, epochs=2, device="cpu")
    start = as_bytes(model.network.layers)
    model.fit(bars[1000:]).save(tmp_path / "model")
    layers = nt.load(tmp_path / "model").network.layers
    assert as_bytes(layers[:6]) == as_bytes(article_donor.network.layers[:6])
    assert "statistics" in layers[1].weights
    assert [layer.frozen for layer in layers] == [True] * 6 + [False] * 3
    assert as_bytes(layers)[6] != start[6]
    np.testing.assert_equal(model.scaling.arrays(), article_donor.scaling.arrays())
    assert path.read_bytes() == before


def test_a_frozen_encoder_runs_once_and_changes_nothing_by_it(donor, train, bars, monkeypatch):
    encoded, predict = [], nt.nn.Sequential.predict

    def counting(network, x):
        encoded.extend([len(x)] if network.layers[0].frozen else [])
        return predict(network, x)

    model = nt.Classifier(donor, layers=16, epochs=3, device="cpu")
    with monkeypatch.context() as patch:
        patch.setattr(nt.nn.Sequential, "predict", counting)
        model.fit(train)
    assert sum(encoded) == len(train) - model.warmup - 1
    monkeypatch.setattr(transfer, "_NARROW_OUTPUTS", 0)
    monkeypatch.setattr(transfer, "_CACHE_BYTES", 0)
    np.testing.assert_allclose(model.replace().fit(train).predict(bars), model.predict(bars), 1e-4)


def test_fine_tuning_changes_the_copy_only(donor, train):
    before = as_bytes(donor.network.layers)
    model = nt.Classifier(donor, freeze=False, epochs=1, device="cpu")
    assert as_bytes(model.network.layers)[:3] == before[:3]
    assert as_bytes(model.fit(train).network.layers)[1] != before[1]
    assert as_bytes(donor.network.layers) == before


def test_every_cut_trains(donor, train):
    for keep in range(len(donor.network.layers) + 1):
        model = nt.Classifier(donor, keep, epochs=1, device="cpu").fit(train)
        assert as_bytes(model.network.layers[:keep]) == as_bytes(donor.network.layers[:keep])
        assert sum(layer.frozen for layer in model.network.layers) == keep
        assert np.isfinite(model.predict(train)[20:]).all()


def test_a_classifier_can_be_a_donor(model, train, tmp_path):
    heir = nt.Classifier(model, layers=(), epochs=1, device="cpu").fit(train)
    assert as_bytes(heir.network.layers[:-1]) == as_bytes(model.network.layers[:-1])
    heir.save(tmp_path / "heir")
    assert nt.load(tmp_path / "heir").donor.training == model.training
    with pytest.raises(nt.InputError, match="only once it is trained"):
        nt.Classifier(nt.Classifier())


def test_a_donor_can_be_named_by_its_kind(bars, tmp_path):
    train, settings = bars[:300], {"seed": 3, "window": 3, "rsi_period": 5, "device": "cpu"}
    nt.Classifier("Dense", 2, epochs=1, device="cpu").fit(train).save(tmp_path / "m")
    named = nt.load(tmp_path / "m").replace(**settings).fit(train)
    given = nt.Classifier(nt.Autoencoder("dense", **settings), 2, epochs=1, **settings).fit(train)
    assert as_bytes(named.network.layers) == as_bytes(given.network.layers)


def test_a_transfer_can_be_saved_before_its_training(donor, train, tmp_path):
    design = nt.Classifier(donor, 2, freeze=False, layers="dense(9, TANH), layernorm")
    design.save(tmp_path / "new")
    assert nt.load(tmp_path / "new").summary() == design.summary()
    taken = nt.Classifier(tmp_path / "new", epochs=1, device="cpu").fit(train)
    direct = design.replace(epochs=1, device="cpu").fit(train)
    assert as_bytes(taken.network.layers) == as_bytes(direct.network.layers)


def test_a_donor_that_does_not_fit_is_refused_with_the_reason(donor, train):
    for settings, reason in [
        ({"keep": 9}, "keep=9 is past .* The donor has 7"),
        ({"keep": -1}, "keep must be"),
        ({"features": ["gap"]}, r"other inputs.*features=\(\), not \('gap',\)"),
        ({"window": 5}, "window=3, not 5"),
        ({"units": "raw"}, "units='relative'"),
        ({"rsi_period": 7}, "rsi_period=14"),
        ({"layers": donor.network.layers[1:2]}, "has weights"),
    ]:
        with pytest.raises(nt.InputError, match=reason):
            nt.Classifier(donor, **settings)
    with pytest.raises(nt.InputError, match="donor was trained with tick volumes"):
        nt.Classifier(donor).fit(train.assign(volume=None))
    with pytest.raises(nt.InputError, match="Unknown feature column 'gap'"):
        nt.Classifier(nt.Autoencoder(features="gap")).fit(train)
    with pytest.raises(nt.InputError, match="does not trade"):
        nt.backtest(donor, train)


def test_bars_that_the_donor_has_seen_are_in_sample(donor, bars):
    model = nt.Classifier(donor, epochs=2, threshold=0.1, device="cpu").fit(bars[:1000])
    result = nt.backtest(model, bars, start=1000)
    assert result.in_sample.tolist() == [True] * 500 + [False] * 1000
    assert model.evaluate(bars).bars.time[0] == bars.time[1500]
    assert model.evaluate(bars, 1000).in_sample == 500
    walked = nt.walk_forward(model, bars, train=1000, every=400)
    np.testing.assert_array_equal(walked.in_sample, result.in_sample)
    assert model.replace(keep=0).fit(bars[:1000]).training.end == bars.seconds[999]


def test_a_donors_last_long_bar_counts_in_full(bars):
    daily = bars["2022-01":"2022-03-15"].resample("1d")
    donor = nt.Autoencoder("dense", epochs=1, device="cpu").fit(daily)
    model = nt.Classifier(donor, epochs=1, device="cpu").fit(bars["2022-01"])
    assert model.evaluate(bars).bars.time[0] == np.datetime64("2022-03-16T00:00")


def test_a_resumed_run_records_its_own_costs_and_the_donors_bars(donor, train, tmp_path):
    model = nt.Classifier(donor, epochs=1, device="cpu")
    for spread in (5, 30):
        model.fit(train[:600], nt.Broker(spread=spread), checkpoint=tmp_path / "run")
        assert (model.training.broker.spread, model.training.end) == (spread, train.seconds[-1])
    assert f"donor was trained up to {str(train.time[-1])[:10]}" in model.summary()
