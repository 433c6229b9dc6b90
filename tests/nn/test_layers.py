"""Outputs and all gradients of every layer against PyTorch, at sizes that fill no vector."""

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from neurotrade import InputError, nn
from nn.torch_twin import ACTIVATIONS, Twin, assert_close, lstm, roughen, tensor

# name: (layers, a sample's shape)
CASES = {
    **{
        f"dense {name}": ([nn.Dense(19, name), nn.Dense(33, name), nn.Dense(3, name)], (13,))
        for name in ACTIVATIONS
    },
    "dense of one": ([nn.Dense(1), nn.Dense(1, "tanh")], (1,)),
    "dense on tokens": ([nn.Dense(9, "lrelu"), nn.Flatten(), nn.Dense(2)], (5, 7)),
    "conv, overlapping": ([nn.Conv(5, 7, 3, "tanh")], (29,)),
    "conv, side by side": ([nn.Conv(4, 6, 6), nn.Conv(3, 8, 4, "lrelu")], (5, 6)),
    "conv, with gaps": ([nn.Conv(3, 2, 5)], (18,)),
    "conv, wider than the input": ([nn.Conv(3, 11)], (9,)),
    "max pool, overlapping": ([nn.MaxPool(5, 2)], (24,)),
    "max pool, with gaps": ([nn.MaxPool(2, 5)], (19,)),
    "running batch norm": ([nn.BatchNorm(memory=5), nn.Dense(3)], (21,)),
    "batch norm": ([nn.Dense(11, "tanh"), nn.BatchNorm("batch"), nn.Dense(3)], (3, 5)),
    "layer norm": ([nn.LayerNorm(), nn.Dense(37), nn.LayerNorm()], (3, 5)),
    "softmax": ([nn.Softmax(), nn.Dense(35), nn.Reshape((5, -1)), nn.Softmax()], (19,)),
    "embedding": ([nn.Embedding(13, (3, 1, 5))], (4, 9)),
    "embedding of one step": ([nn.Embedding(7)], (6,)),
    "lstm": ([nn.LSTM(19, sequence=True), nn.LSTM(5)], (9, 3)),
    "lstm of one step": ([nn.LSTM(3)], (1, 2)),
    "causal": ([nn.Transformer(2, 3, 5)], (19, 11)),
    "causal, long": ([nn.Transformer(1, 2, 8, activation="tanh")], (107, 6)),
    "causal, no bias": ([nn.Transformer(1, 2, 5, position_bias=False)], (13, 7)),
    "banded": ([nn.Transformer(2, 2, 5, window=7)], (101, 6)),
    "banded groups": ([nn.Transformer(1, 2, 5, window=4, group=3)], (69, 6)),
    "window past the end": ([nn.Transformer(1, 1, 5, window=40)], (9, 6)),
    "unmasked": ([nn.Transformer(1, 2, 8, causal=False)], (53, 9)),
    "unmasked band": ([nn.Transformer(1, 2, 5, causal=False, window=3, group=2)], (106, 6)),
    "one token": ([nn.Transformer(1, 2, 5)], (1, 6)),
}


def check(layers, shape, device, rng, batch=7, mask=None):
    net = nn.Sequential([layer.copy() for layer in layers], device).build(shape)
    twin = Twin(roughen(net, rng))
    x = rng.normal(size=(batch, *shape)).astype(np.float32)
    target = rng.normal(size=(batch, *net.shapes[-1]))

    graph = nn.Graph(batch, device)
    inputs = graph.input("x", *shape)
    y = net(inputs, None if mask is None else graph.input("mask", mask.shape[1]))
    [dx] = graph.backward(nn.mse(y, graph.input("target", *y.shape)), net, inputs=[inputs])
    graph.output("y", y)
    graph.output("dx", dx)
    graph.output_gradients(net)
    if mask is None:
        assert_close(net.predict(x), twin(tensor(x), training=False), "predict")
    found = graph.run(x=[x], target=[target], **({} if mask is None else {"mask": [mask]}))

    inputs = tensor(x, grad=True)
    y = twin(inputs, None if mask is None else tensor(mask))
    loss = torch.nn.functional.mse_loss(y, tensor(target))
    loss.backward()
    expected = {name: w.grad for name, w in twin.weights.items() if "statistics" not in name}
    expected |= {"y": y, "dx": inputs.grad, "loss": loss[None]}
    assert found.keys() == expected.keys()
    for name, values in expected.items():
        assert_close(found[name], values, name)


@pytest.mark.parametrize("case", CASES)
def test_layer_matches_pytorch(case, device, rng):
    check(*CASES[case], device, rng)


def test_every_instruction_set_matches_pytorch(isa, rng):
    for case in CASES.values():
        check(*case, "cpu", rng, batch=3)


@pytest.mark.parametrize(
    ("layers", "shape", "batch"),
    [
        ([nn.Dense(211, "tanh"), nn.Dense(157, "sigmoid"), nn.Dense(3)], (301,), 263),
        ([nn.BatchNorm(), nn.Dense(150), nn.BatchNorm("batch"), nn.Dense(3)], (170,), 131),
        ([nn.Dense(259, "tanh"), nn.Dense(261)], (271,), 300),
        ([nn.Dense(37, "tanh"), nn.Dense(2)], (90,), 3001),  # several shards in each group
        ([nn.LSTM(67), nn.Dense(3)], (11, 5), 77),
        ([nn.Embedding(18), nn.Transformer(1, 3, 8), nn.Dense(2)], (23, 5), 37),
    ],
)
def test_batches_of_many_shards_match_pytorch(layers, shape, batch, device, rng):
    check(layers, shape, device, rng, batch)


@pytest.mark.parametrize("causal", [True, False])
@pytest.mark.parametrize("values", [19, 57])
def test_masked_tokens_are_hidden_from_the_others(causal, values, device, rng):
    mask = rng.random((5, values)) < 0.6
    mask[0] = False
    check(
        [nn.Transformer(2, 2, 5, causal=causal, window=9, group=3)], (57, 6), device, rng, 5, mask
    )


def test_wide_heads_in_long_sequences_match_pytorch(isa, rng):
    check([nn.Transformer(1, 3, 37)], (411, 9), "cpu", rng, batch=2)


class Gated(nn.Layer):
    def plan(self, shape):
        size = shape[-1]
        arrays = {"gain": (size,), "gate.weight": (size, size), "gate.bias": (size,)}
        return shape, {name: nn.Initial(each, 0.5) for name, each in arrays.items()}

    def forward(self, x, mask):
        return x * self.parameter("gain", x) * self.dense(x, "gate.", "sigmoid")


def test_a_layer_of_ones_own_gets_the_gradients_of_its_weights(device, rng):
    net, x = nn.Sequential([Gated()], device), rng.normal(size=(9, 3, 5)).astype(np.float32)
    graph = nn.Graph(9, device)
    graph.backward(net(graph.input("x", 3, 5)).square().mean(), net)
    graph.output_gradients(net)
    found = graph.run(x=[x])
    weights = {name: tensor(values, grad=True) for name, values in net.weights.items()}
    gain, weight, bias = weights.values()
    (tensor(x) * gain * torch.sigmoid(tensor(x) @ weight + bias)).square().mean().backward()
    for name, values in weights.items():
        assert_close(found[name], values.grad, name)


def test_a_layer_that_breaks_its_plan_is_named(monkeypatch):
    monkeypatch.setattr(Gated, "forward", lambda self, x, mask: x[:2])
    with pytest.raises(InputError, match=r"Layer 0 .Gated.: .*\(5,\), but its forward \(2,\)"):
        nn.Sequential([Gated()]).predict(np.ones((3, 5)))


def test_softmax_that_is_worked_out_again_gives_the_same_gradients(monkeypatch, rng):
    monkeypatch.setattr("neurotrade.nn.cpu.plan._MOST_KEPT_SOFTMAX", 0)
    for case in ("causal, long", "banded groups", "unmasked band"):
        check(*CASES[case], "cpu", rng)


@given(st.lists(st.integers(1, 70), min_size=3, max_size=3), st.integers(1, 20))
def test_dense_at_any_size(sizes, batch):
    layers = [nn.Dense(sizes[1], "tanh"), nn.Dense(sizes[2])]
    check(layers, (sizes[0],), "cpu", np.random.default_rng(0), batch)


@given(*(st.integers(1, most) for most in (35, 4, 20, 35)), st.booleans())
def test_attention_at_any_size(steps, group, window, key_size, causal):
    layer = nn.Transformer(1, 2, key_size, causal=causal, window=window, group=group)
    check([layer], (steps * group, 8), "cpu", np.random.default_rng(0), 2)


def test_max_pool_gives_a_tie_to_the_first(device):
    graph = nn.Graph(1, device)
    x = graph.input("x", 4)
    [dx] = graph.backward(nn.Sequential([nn.MaxPool(4)], device)(x).mean(), inputs=[x])
    graph.output("dx", dx)
    assert graph.run(x=[[[1, 7, 7, 7]]])["dx"].tolist() == [[0, 1, 0, 0]]


@pytest.mark.parametrize("mode", ["running", "batch"])
def test_batch_norm_learns_the_statistics_and_predict_leaves_them(mode, device, rng):
    x = rng.normal([5, -300, 1], [2, 0.1, 0], (2000, 3))
    net = nn.Sequential([nn.BatchNorm(mode)], device).fit(x, x, epochs=1, batch_size=250)
    mean, variance, count = statistics = net.weights["0.statistics"]
    np.testing.assert_allclose(mean, [5, -300, 1], atol=0.15)
    np.testing.assert_allclose(variance, [4, 0.01, 0], rtol=0.1, atol=1e-6)
    assert count.tolist() == [1000] * 3
    assert np.isfinite(net.predict(x * 2)).all()
    np.testing.assert_array_equal(net.weights["0.statistics"], statistics)


def test_activations_hold_from_tiny_to_huge_inputs(device):
    x = np.array([0, 1e-20, 1e-4, 0.3, 1, 9, 50, 100, 1e30], np.float32)
    x = np.concatenate([x, -x])[None]
    for name in ("tanh", "sigmoid"):
        found = nn.Inference(getattr(nn.Tensor, name), x.shape[1:], device=device)(x)
        np.testing.assert_allclose(found, ACTIVATIONS[name](tensor(x)), rtol=1e-5, atol=1e-30)


def test_dropout_draws_a_new_mask_for_each_sample_and_step(device):
    net = nn.Sequential([nn.Dropout(0.3)], device)
    ones = np.ones((1, 50, 201))
    graph = nn.Graph(50, device)
    x = graph.input("x", 201)
    y = net(x)
    [dx] = graph.backward(y.mean() * ones.size, inputs=[x])
    graph.output("y", y)
    graph.output("dx", dx)
    first, second = graph.run(x=ones), graph.run(x=ones)
    assert np.unique(first["y"]) == pytest.approx([0, 1 / 0.7])
    assert (first["y"] == 0).mean() == pytest.approx(0.3, abs=0.015)
    np.testing.assert_allclose(first["dx"], first["y"], rtol=1e-6)
    for a, b in ((first["y"], second["y"]), (first["y"][:-1], first["y"][1:])):
        assert abs(np.corrcoef(a.ravel(), b.ravel())[0, 1]) < 0.04
    np.testing.assert_array_equal(net.predict(ones[0]), ones[0])


def test_vae_samples_normal_noise_and_matches_pytorch(device, rng):
    net = nn.Sequential([nn.VAE(0.3)], device)
    values = rng.normal(size=(1500, 14)).astype(np.float32)
    graph = nn.Graph(1500, device)
    x = graph.input("x", 14)
    z = net(x)
    [dx] = graph.backward(z.square().mean() + graph.penalty, inputs=[x])
    graph.output("z", z)
    graph.output("dx", dx)
    found = graph.run(x=[values])

    noise = (found["z"] - values[:, :7]) / np.exp(values[:, 7:] / 2)
    assert [noise.mean(), noise.std(), (noise**4).mean() / 3] == pytest.approx([0, 1, 1], abs=0.06)
    x = tensor(values, grad=True)
    posterior = torch.distributions.Normal(x[:, :7], (x[:, 7:] / 2).exp())
    kl = torch.distributions.kl_divergence(posterior, torch.distributions.Normal(0, 1))
    z = posterior.mean + posterior.stddev * tensor(noise)
    loss = z.square().mean() + 0.3 * kl.sum(1).mean()
    loss.backward()
    assert_close(found["loss"], loss[None])
    assert_close(found["dx"], x.grad)
    np.testing.assert_array_equal(net.predict(values), values[:, :7])


def test_vae_samples_in_predict_on_request(device):
    net, x = nn.Sequential([nn.VAE(always_sample=True)], device), np.zeros((500, 4), np.float32)
    first, second = net.predict(x), net.predict(x)
    assert first.std() == pytest.approx(1, abs=0.1)
    assert not np.array_equal(first, second)


def test_a_carried_lstm_truncates_back_propagation_at_each_step(device, rng):
    net = roughen(nn.Sequential([nn.LSTM(5)], device).build((4, 3)), rng)
    x, twin = rng.normal(size=(2, 6, 4, 3)), Twin(net)
    graph = nn.Graph(6, device, carry=True)
    graph.backward(net(graph.input("x", 4, 3)).square().mean(), net)
    graph.output_gradients(net)
    found = graph.run(x=x)

    state = tuple(part.detach() for part in lstm(tensor(x[0]), twin.of_layer(0))[1])
    lstm(tensor(x[1]), twin.of_layer(0), state)[0][:, -1].square().mean().backward()
    for name, weight in twin.weights.items():
        assert_close(found[name], weight.grad, name)
    graph.reset()
    assert graph.run(x=x[:1])["loss"][0] == found["loss"][0]
