import copy
import pickle
import re

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import neurotrade as nt
from neurotrade import nn
from neurotrade.nn.autograd.graph import Graph
from neurotrade.nn.fitting import EarlyStopping, Fit
from neurotrade.runtime import files
from nn.torch_twin import Twin, assert_close, tensor

NETWORKS = {
    "dense": ([nn.Dense(23, "tanh"), nn.Dense(17, "lrelu"), nn.Dense(3)], (13,)),
    "lstm": ([nn.LSTM(13), nn.Dense(3)], (7, 5)),
    "transformer": ([nn.Transformer(2, 2, 5), nn.Dense(3)], (11, 9)),
}


def noisy_net(device="cpu", seed=3):
    layers = [nn.BatchNorm(), nn.Dense(12, "tanh"), nn.Dropout(0.2), nn.VAE(), nn.Dense(2)]
    return nn.Sequential(layers, device, seed)


def data(rng, count=100):
    x = rng.normal(size=(count, 5))
    return x, np.tanh(x[:, :2] * x[:, 2:4])


def assert_same(a, b):
    first, second = a.to_stored().arrays, b.to_stored().arrays
    assert first.keys() == second.keys()
    for name in first:
        assert first[name].tobytes() == second[name].tobytes(), name


def follow_pytorch(network, ours, theirs, device, rng, prepare=lambda step, weights, opt: None):
    layers, shape = NETWORKS[network]
    net = nn.Sequential([layer.copy() for layer in layers], device).build(shape)
    twin = Twin(net)
    x = rng.normal(size=(21, *shape))
    y = rng.normal(size=(21, *net.shapes[-1]))
    net.fit(x, y, epochs=50, batch_size=21, optimizer=ours)

    weights, losses = list(twin.weights.values()), []
    optimizer = theirs(weights)
    for step in range(1, 51):
        optimizer.zero_grad()
        loss = F.mse_loss(twin(tensor(x)), tensor(y))
        loss.backward()
        prepare(step, weights, optimizer)
        optimizer.step()
        losses.append(loss.item())
    assert losses[-1] < 0.95 * losses[0]
    np.testing.assert_allclose([epoch["loss"] for epoch in net.history], losses, rtol=2e-4)
    assert_close(net.predict(x), twin(tensor(x)), tolerance=2e-3)


@pytest.mark.parametrize("network", NETWORKS)
def test_fifty_adam_steps_follow_pytorch(network, device, rng):
    follow_pytorch(network, nn.Adam(3e-3), lambda w: torch.optim.Adam(w, 3e-3), device, rng)


def test_sgd_with_momentum_and_penalties_follows_pytorch(device, rng):
    def add_l1(step, weights, optimizer):
        for weight in weights:
            weight.grad += 1e-4 * weight.detach().sign()

    ours = nn.SGD(0.05, momentum=0.8, l1=1e-4, l2=0.01)
    follow_pytorch(
        "dense",
        ours,
        lambda w: torch.optim.SGD(w, 0.05, 0.8, weight_decay=0.01),
        device,
        rng,
        add_l1,
    )


def test_adamw_with_clipping_and_warm_up_follows_pytorch(device, rng):
    def clip_and_warm(step, weights, optimizer):
        torch.nn.utils.clip_grad_norm_(weights, 0.25)
        optimizer.param_groups[0]["lr"] = 0.01 * min(1, step / 20)

    ours = nn.AdamW(
        0.01, beta1=0.8, beta2=0.9, epsilon=1e-4, weight_decay=0.5, clip=0.25, warmup=20
    )
    follow_pytorch(
        "dense",
        ours,
        lambda w: torch.optim.AdamW(w, 0.01, (0.8, 0.9), 1e-4, 0.5),
        device,
        rng,
        clip_and_warm,
    )


@pytest.mark.parametrize("planted", [True, False])
@pytest.mark.parametrize(
    "memory", [[nn.LSTM(16, sequence=True)], [nn.Embedding(16), nn.Transformer(1, 2, 8)]]
)
def test_it_learns_a_planted_lag_and_nothing_in_noise(planted, memory, device, rng):
    x, y = rng.choice([-1.0, 1.0], (2, 1000, 8))
    if planted:
        y[:, 2:] = x[:, :-2]
    x, mask = x[..., None], np.tile(np.arange(8) >= 2, (1000, 1))
    net = nn.Sequential([*(layer.copy() for layer in memory), nn.Dense(1)], device)
    net.fit(x[:800], y[:800], 12, 32, weights=mask[:800], optimizer=nn.Adam(0.02))
    unseen = net.evaluate(x[800:], y[800:], weights=mask[800:])
    assert unseen < 0.05 if planted else unseen > 0.97


def test_cross_entropy_takes_classes_or_chances_with_or_without_softmax(device, rng):
    x = rng.normal(size=(300, 4))
    classes = x[:, :3].argmax(1)
    plain, soft = (nn.Sequential([nn.Dense(3), *last], device) for last in ([], [nn.Softmax()]))
    plain.fit(x, np.eye(3)[classes], 10, 50, "cross_entropy", optimizer=nn.Adam(0.1))
    soft.fit(x, classes, 10, 50, "cross_entropy", optimizer=nn.Adam(0.1))
    assert_same(plain, soft)
    chances = soft.predict(x)
    assert (chances.argmax(1) == classes).mean() > 0.95
    expected = -np.log(chances[np.arange(300), classes]).mean()
    assert soft.evaluate(x, classes, "cross_entropy") == pytest.approx(expected, rel=1e-5)


def test_evaluate_is_the_weighted_mean_over_all_batches(device, rng):
    (x, y), weights = data(rng, 700), rng.integers(0, 4, 700) * np.linspace(0, 1, 700)
    net = nn.Sequential([nn.Dense(2)], device)
    expected = np.average(((net.predict(x) - y) ** 2).mean(1), weights=weights)
    assert net.evaluate(x, y, weights=weights) == pytest.approx(expected, rel=1e-5)


def test_early_stopping_keeps_the_best_weights(device, rng):
    (x, y), validation, seen = data(rng, 30), data(rng), []
    net = nn.Sequential([nn.Dense(40, "tanh"), nn.Dense(2)], device)
    net.fit(
        x, y, 500, optimizer=nn.Adam(0.03), validation=validation, patience=4, on_epoch=seen.append
    )
    losses = [epoch["validation_loss"] for epoch in net.history]
    assert len(seen) == len(losses) == np.argmin(losses) + 5
    assert net.evaluate(*validation) == min(losses)


def test_early_stopping_counts_the_errors_since_the_lowest():
    stopping = EarlyStopping(2, [3, 1, 2])
    steps = [(stopping.add(error), stopping.over) for error in (0.5, 0.5, np.nan)]
    assert steps == [(True, False), (False, False), (False, True)]
    assert EarlyStopping(2, [1, 2, 3]).over
    assert not EarlyStopping(None, [1, 2, 3]).over


def test_epochs_are_trained_one_at_a_time_as_by_fit(rng):
    (x, y), net = data(rng), noisy_net()
    epochs = Fit(net, (x, y, None), None, 16, "mse", nn.Adam()).epochs(9, True, False)
    losses = [next(epochs), next(epochs)]
    epochs.close()
    assert losses == [epoch["loss"] for epoch in net.history]
    assert_same(net, noisy_net().fit(x, y, 2, 16))


@pytest.mark.parametrize("way", ["file", "pickle", "deepcopy"])
def test_training_resumes_exactly(way, device, rng, tmp_path):
    x, y = data(rng)
    optimizer = nn.AdamW(0.01, warmup=15, clip=1)
    unbroken = noisy_net(device).fit(x, y, 4, 16, optimizer=optimizer)
    half = noisy_net(device).fit(x, y, 2, 16, optimizer=optimizer)
    if way == "file":
        half.save(tmp_path / "net.safetensors")
        half = nn.Sequential.load(tmp_path / "net.safetensors", device)
    else:
        half = pickle.loads(pickle.dumps(half)) if way == "pickle" else copy.deepcopy(half)
    assert_same(half.fit(x, y, 2, 16), unbroken)
    assert half.history == unbroken.history


@pytest.mark.parametrize("calls", [1, 2, 3])
def test_an_interrupted_epoch_resumes_exactly(calls, monkeypatch, rng):
    x, y = data(rng, 102)
    net, run, made = noisy_net(), Graph.run_drawn, []

    def run_then_interrupt(graph, *arguments):
        made.append(run(graph, *arguments))
        if len(made) == calls:
            raise KeyboardInterrupt
        return made[-1]

    with monkeypatch.context() as patch:
        patch.setattr(Graph, "run_drawn", run_then_interrupt)
        with pytest.raises(KeyboardInterrupt):
            net.fit(x, y, 2, 4)
    resumed = copy.deepcopy(net).fit(x, y, 2 - len(net.history), 4)
    assert_same(resumed, noisy_net().fit(x, y, 2, 4))


def test_both_devices_train_alike_and_read_each_others_files(device, rng, tmp_path):
    x, y = data(rng)
    trained, reference = (noisy_net(name).fit(x, y, 3, 16) for name in (device, "cpu"))
    assert_close(trained.predict(x), reference.predict(x))
    for net, other in ((trained, "cpu"), (reference, device)):
        net.save(tmp_path / "net.safetensors")
        loaded = nn.Sequential.load(tmp_path / "net.safetensors", other)
        assert_same(loaded, net)
        assert_close(loaded.predict(x), net.predict(x), tolerance=1e-5)


def test_copied_layers_stay_frozen_and_leave_the_donor_alone(device, rng):
    x, y = data(rng)
    donor = noisy_net(device).fit(x, y, 2)
    before = copy.deepcopy(donor)
    encoder = [layer.copy(frozen=True) for layer in donor.layers[:4]]
    net = nn.Sequential([*encoder, *donor.layers[4:]], device)
    np.testing.assert_array_equal(net.predict(x), donor.predict(x))
    net.fit(x + 1, y, 1, len(x), optimizer=nn.SGD(0.1))
    assert net.history[0]["loss"] == pytest.approx(((donor.predict(x + 1) - y) ** 2).mean())
    for name, values in net.weights.items():
        assert (values.tobytes() == donor.weights[name].tobytes()) == (name[0] != "4"), name
    assert_same(donor, before)
    assert [layer.frozen for layer in copy.deepcopy(net).layers] == [True] * 4 + [False]
    net.layers[1].frozen = False
    assert not np.array_equal(net.fit(x, y, 1).weights["1.weight"], donor.weights["1.weight"])


@pytest.mark.parametrize(
    ("scale", "optimizer"), [(1e30, nn.Adam()), (1, nn.SGD(1e6)), (1, nn.Adam(1e30))]
)
def test_a_loss_that_blows_up_stops_training_and_leaves_good_weights(scale, optimizer, device, rng):
    x, y = data(rng)
    net = nn.Sequential([nn.Dense(9, "lrelu"), nn.Dense(2)], device).fit(x, y, 1)
    with pytest.raises(nt.InputError, match="no longer finite"):
        net.fit(x * scale, y, 20, 10, optimizer=optimizer)
    assert net.evaluate(x, y) < 1
    assert np.isfinite(net.fit(x, y, 1, optimizer=nn.Adam()).history[-1]["loss"])


def test_a_blow_up_does_not_lose_the_best_weights(rng):
    net, samples, kept = nn.Sequential([nn.Dense(2)]), data(rng), {}

    def spoil(net):
        kept.update(net.weights)
        net.set_weights({"0.bias": [1e30, 1e30]})

    with pytest.raises(nt.InputError, match="no longer finite"):
        net.fit(*samples, validation=samples, patience=3, on_epoch=spoil)
    np.testing.assert_equal(net.weights, kept)


@pytest.mark.parametrize("bad", [np.nan, np.inf, -np.inf])
@pytest.mark.parametrize("row", [0, 2**18 - 1, 2**18, 600_000])
def test_one_bad_value_is_found_anywhere_in_a_large_table(bad, row):
    values = np.full(600_001, np.finfo(np.float32).min)
    assert len(nn.Table(values)) == len(values)
    values[row] = bad
    with pytest.raises(nt.InputError, match=f"{bad} in row {row}"):
        nn.Table(values)


def test_summary_counts_the_parameters():
    layers = [nn.BatchNorm().copy(frozen=True), nn.Dense(500, "tanh"), nn.Dense(500), nn.Dense(3)]
    lines = nn.Sequential(layers).build((480,)).summary().splitlines()
    assert lines[3].split() == ["1", "Dense(size=500,", "activation='tanh')", "(500,)", "240,500"]
    assert lines[-1] == "493,463 parameters, 492,503 of them trainable, on cpu"


def test_progress_names_the_epoch_and_the_loss(monkeypatch, capsys, rng):
    monkeypatch.setattr("neurotrade.runtime.progress._QUIET_SECONDS", 0)
    noisy_net().fit(*data(rng), 3, 50, progress=True)
    assert re.search("Training: 2 of 6 .* epoch 1, loss ", capsys.readouterr().err)


def test_a_shape_may_be_a_number_or_an_array():
    net = nn.Sequential([nn.Embedding(3, np.array([1, 3])), nn.Reshape(-1)]).build(4)
    assert net.shapes == [(4,), (2, 3), (6,)]
    assert nn.Inference(net, 4).output_shape == (6,)


X, Y = np.ones((6, 4)), np.ones((6, 2))


def built():
    return nn.Sequential([nn.LayerNorm(), nn.Dense(2)]).build((4,))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: built().predict(np.ones((2, 5))), r"Layer 1 .Dense.: .* \(4,\), but gets \(5,\)"),
        (lambda: built().predict(np.ones(4)), r"pass x\[None\]"),
        (lambda: built().fit(X, X), r"Layer 1 .Dense. .* \(2,\), but those of y .* \(4,\)"),
        (lambda: built().fit(X, Y[1:]), "x has 6 samples, but y has 5"),
        (lambda: built().fit(X[:0], Y[:0]), "holds no samples"),
        (lambda: built().fit(np.where(np.eye(6, 4, -2), np.inf, X), Y), "inf in row 2, column 0"),
        (lambda: built().fit(X * 1e300, Y), "under 3e38"),
        (lambda: built().fit(X, Y, validation=(X, Y * np.nan)), "validation y has nan in row 0"),
        (lambda: built().fit([["a"] * 4] * 6, Y), "real numbers"),
        (lambda: built().fit(X, [2] * 6, loss="cross_entropy"), "class numbers from 0 to 1"),
        (lambda: built().fit(X, -Y, loss="cross_entropy"), "y has negative values"),
        (lambda: nn.Sequential([nn.BatchNorm("batch")]).fit(X, X, batch_size=1), "no variance"),
        (lambda: nn.Sequential(nn.Dense(2)), "as a list"),
        (lambda: nn.Reshape(2.5), "A length must be a whole number"),
        (lambda: built().fit(X, Y, loss="msee"), "Did you mean 'mse'"),
        (lambda: built().fit(X, Y, weights=[0] * 6), "nor all zero"),
        (lambda: built().fit(X, Y, patience=2), "needs validation"),
        (lambda: built().fit(X, Y, batch_size=0), "batch_size must be"),
        (lambda: built().fit(X, Y, optimizer="adam"), r"must be Adam\(\)"),
        (lambda: built().set_weights({"1.bias": [1]}), r"shape \(2,\), but has shape \(1,\)"),
        (lambda: nn.Sequential([nn.LSTM(3)]).predict(X), r"Layer 0 .LSTM.: .*gets \(4,\)"),
        (lambda: nn.Sequential([nn.VAE()]).build((3,)), r"Layer 0 .VAE.: .*\(4,\).*\(3,\)"),
        (lambda: nn.Sequential([nn.Embedding(3, (1, 2))]).predict(X), r"\(3,\), but gets \(4,\)"),
        (lambda: nn.Sequential(built().layers).build((3,)), r"Layer 1 .*\(4, 2\).*\(3, 2\)"),
        (lambda: nn.Sequential([nn.Dense(2).copy(frozen=True)]).fit(X, Y), "frozen"),
        (lambda: nn.Sequential([nn.Dense(10**9)]).predict(X), "limit is 500,000,000"),
        (lambda: nn.Sequential([nn.Dense(2)]).summary(), "not built"),
        (lambda: nn.Sequential([nn.Dense]), "is not a layer"),
        (lambda: nn.Sequential([nn.Dense(2)], device="cuda"), "Unknown device"),
        (lambda: nn.Dense(2, "tahn"), "Did you mean 'tanh'"),
        (lambda: nn.Adam(beta1=1), "beta1 must be"),
        (lambda: nn.Sequential.from_stored(nn.Vector([1]).to_stored()), "holds a vector"),
    ],
)
def test_bad_input_is_explained(call, message):
    with pytest.raises(nt.InputError, match=message):
        call()


@pytest.mark.parametrize(
    "damage",
    [
        lambda settings, arrays: arrays.pop("1.bias"),
        lambda settings, arrays: arrays.pop("optimizer.second"),
        lambda settings, arrays: arrays.update({"1.weight": np.full((5, 12), np.nan)}),
        lambda settings, arrays: settings["layers"][1].update(size=400_000_000),
        lambda settings, arrays: settings["layers"][1].update(kind="Graph"),
        lambda settings, arrays: settings["layers"][1].update(colour=1),
        lambda settings, arrays: settings.update(moments=[2, [0, 10**12]]),
        lambda settings, arrays: settings.update(input_shape="abc"),
        lambda settings, arrays: settings.pop("optimizer"),
    ],
)
def test_an_inconsistent_file_is_refused(damage, rng, tmp_path):
    stored = noisy_net().fit(*data(rng), 1).to_stored()
    damage(stored.settings, stored.arrays)
    files.write(tmp_path / "net.safetensors", stored)
    with pytest.raises(nt.InputError):
        nn.Sequential.load(tmp_path / "net.safetensors")
