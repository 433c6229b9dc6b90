"""Custom losses: tensor arithmetic, several networks, tables, and what a graph refuses."""

import pickle

import numpy as np
import pytest
import torch
import torch.nn.functional as F

import neurotrade as nt
from neurotrade import nn
from nn.torch_twin import Twin, assert_close, roughen, tensor

# Of a (5, 7) > 0, a (7,) and a (5, 1): ours, and PyTorch's on the batch.
EXPRESSIONS = {
    "arithmetic": (
        lambda a, b, c: (2 - a) * b - c / a + 3 * -b - 1 / (a + 1) + a / 4,
        lambda a, b, c: (2 - a) * b[:, None] - c / a + 3 * -b[:, None] - 1 / (a + 1) + a / 4,
    ),
    "functions": (
        lambda a, b, c: a.log() + a.sqrt() * c.exp() + c.tanh() * b.sigmoid() + b.abs() + c.relu(),
        lambda a, b, c: (
            a.log()
            + a.sqrt() * c.exp()
            + c.tanh() * b.sigmoid()[:, None]
            + b.abs()[:, None]
            + c.relu()
        ),
    ),
    "sums": (
        lambda a, b, c: (a * c).sum(0) / a.sum(-1).mean(0) + a.mean(0) * b.mean(0),
        lambda a, b, c: (a * c).sum(1) / a.sum(2, True).mean(1) + a.mean(1) * b.mean(1, True),
    ),
    "picks": (
        lambda a, b, c: a[1:3][..., 2:5] * a[-1][..., -3:] + b[4] + c[:2],
        lambda a, b, c: a[:, 1:3, 2:5] * a[:, -1:, -3:] + b[:, 4, None, None] + c[:, :2],
    ),
    "concat": (
        lambda a, b, c: nn.concat([c, b, a.detach() * c]).reshape(3, -1)[..., 1:].reshape(-1),
        lambda a, b, c: (
            torch.cat([c, b[:, None].expand(-1, 5, -1), a.detach() * c], 2)
            .view(-1, 3, 25)[..., 1:]
            .flatten(1)
        ),
    ),
}


@pytest.mark.parametrize("name", EXPRESSIONS)
def test_arithmetic_matches_pytorch(name, device, rng):
    ours, theirs = EXPRESSIONS[name]
    values = {"a": rng.uniform(0.5, 2, (3, 5, 7)), "b": rng.normal(size=(3, 7))}
    values["c"] = rng.normal(size=(3, 5, 1))
    graph = nn.Graph(3, device)
    inputs = [graph.input(key, *array.shape[1:]) for key, array in values.items()]
    y = ours(*inputs)
    graph.output("y", y)
    for key, dx in zip("abc", graph.backward(y.square().mean(), inputs=inputs), strict=True):
        graph.output(f"d{key}", dx)
    found = graph.run(**{key: [array] for key, array in values.items()})

    inputs = [tensor(array, grad=True) for array in values.values()]
    y = theirs(*inputs)
    y.square().mean().backward()
    assert_close(found["y"], y)
    for key, x in zip("abc", inputs, strict=True):
        assert_close(found[f"d{key}"], np.zeros(x.shape) if x.grad is None else x.grad, key)


@pytest.mark.parametrize("loss", ["mse", "cross_entropy"])
@pytest.mark.parametrize("weights_shape", [None, (1,), (5,)])
def test_weighted_losses_match_pytorch(loss, weights_shape, device, rng):
    y, target = rng.normal(0, 30, (9, 5, 11)), rng.dirichlet(np.ones(11), (9, 5)) * 1.5
    weights = rng.integers(0, 3, (9, *weights_shape)) if weights_shape else np.ones((9, 1))
    graph = nn.Graph(9, device)
    x, given = graph.input("y", 5, 11), graph.input("weights", weights.shape[1])
    value = getattr(nn, loss)(x, graph.input("target", 5, 11), given if weights_shape else None)
    graph.output("dy", graph.backward(0.5 * value, inputs=[x])[0])
    found = graph.run(y=[y], target=[target], weights=[weights])

    x, target, shares = tensor(y, grad=True), tensor(target), tensor(weights).expand(9, 5)
    if loss == "mse":
        rows = (x - target).square().mean(2)
    else:
        rows = F.cross_entropy(x.transpose(1, 2), target.transpose(1, 2), reduction="none")
    value = 0.5 * (rows * shares).sum() / shares.sum()
    value.backward()
    assert_close(found["loss"], value[None])
    assert_close(found["dy"], x.grad)
    if weights_shape:
        nothing = graph.run(y=[y], target=[target.numpy()], weights=[0 * weights])
        assert nothing["loss"] == 0
        assert not nothing["dy"].any()


def test_an_encoder_a_policy_and_a_vector_train_together_as_in_pytorch(device, rng):
    encoder = nn.Sequential([nn.Embedding(8), nn.Transformer(1, 2, 5, causal=False)], device)
    policy = nn.Sequential(
        [
            nn.Embedding(8, (3, 8)),
            nn.Transformer(1, 2, 5, group=2),
            nn.Reshape((6, 16)),
            nn.Dense(2, "sigmoid"),
        ],
        device,
    )
    best = nn.Vector(rng.normal(size=8), device)
    twins = Twin(roughen(encoder.build((6, 3)), rng)), Twin(roughen(policy.build((6, 11)), rng))
    twin_best = tensor(best.values, grad=True)
    states, actions = rng.normal(size=(50, 3)), rng.random((50, 2))
    starts = rng.integers(0, 45, (2, 5, 20))

    graph, distances, cloning = nn.Graph(20, device), [], nn.Loss({})
    tables = nn.Table(states, window=6), nn.Table(actions, window=6)
    for side in ("winner", "loser"):
        window, action = (graph.rows(side, table) for table in tables)
        z = encoder(window).mean(0)
        cloning += nn.mse(policy(nn.concat([window, z])), action)
        distances.append(((z - graph.vector(best)).square().sum(0) + 1e-12).sqrt())
    preference = (distances[0] - distances[1] + 1).relu().mean()
    graph.track("preference", preference)
    graph.backward(cloning + 0.1 * preference, encoder, policy, best)
    for model in (encoder, policy, best):
        graph.step(model, nn.SGD(0.1, clip=0.05))
    found = graph.run(winner=starts[0], loser=starts[1])

    groups = [list(twins[0].weights.values()), list(twins[1].weights.values()), [twin_best]]
    optimizer = torch.optim.SGD([w for group in groups for w in group], 0.1, 0.9)
    for step in range(5):
        distances, cloning = [], 0
        for rows in starts[:, step, :, None] + np.arange(6):
            window = tensor(states[rows])
            z = twins[0](window).mean(1)
            action = twins[1](torch.cat([window, z[:, None].expand(-1, 6, -1)], 2))
            cloning += F.mse_loss(action, tensor(actions[rows]))
            distances.append((z - twin_best).norm(dim=1))
        preference = (distances[0] - distances[1] + 1).relu().mean()
        assert found["preference"][step] == pytest.approx(preference.item(), rel=1e-4)
        optimizer.zero_grad()
        (cloning + 0.1 * preference).backward()
        for group in groups:
            torch.nn.utils.clip_grad_norm_(group, 0.05)
        optimizer.step()
    assert_close(best.values, twin_best)
    for net, twin in zip((encoder, policy), twins, strict=True):
        for name, values in net.weights.items():
            assert_close(values, twin.weights[name], name)


@pytest.mark.parametrize(("size", "batch"), [(140, 100), (40, 3000)])
def test_a_network_used_twice_adds_both_gradients(size, batch, device, rng):
    net = nn.Sequential([nn.Dense(size, "tanh")], device).build((size,))
    x, twin = rng.normal(size=(batch, size)), Twin(net)
    graph = nn.Graph(batch, device)
    hidden = net(graph.input("x", size))
    graph.backward((net(hidden) + hidden).square().mean(), net)
    graph.output_gradients(net)
    found = graph.run(x=[-x, x])  # nothing of the first step may stay in the sums
    (twin(twin(tensor(x))) + twin(tensor(x))).square().mean().backward()
    for name, weight in twin.weights.items():
        assert_close(found[name], weight.grad, name)


def test_rows_gathers_windows_and_pads_with_zeros(device):
    values = np.arange(30.0).reshape(10, 3)
    graph = nn.Graph(2, device)
    graph.output("windows", graph.rows("start", nn.Table(values, window=4)))
    graph.output("steps", graph.rows("step", nn.Table(values), 3))
    found = graph.run(start=[[0, 0], [6, -1]], step=[[[0] * 3] * 2, [[-1, 9, 2], [4, 4, -1]]])
    np.testing.assert_array_equal(found["windows"], [values[6:], np.zeros((4, 3))])
    zero = np.zeros(3)
    expected = [[zero, values[9], values[2]], [values[4], values[4], zero]]
    np.testing.assert_array_equal(found["steps"], expected)


def test_frozen_layers_cost_no_backward_pass(monkeypatch):
    net = nn.Sequential([nn.LSTM(4).copy(frozen=True), nn.Dense(3, "tanh"), nn.Dense(1)])
    recorded, record = [], net.device.record
    monkeypatch.setattr(
        net.device, "record", lambda ops, *n: recorded.extend(ops) or record(ops, *n)
    )
    net.fit(np.ones((4, 3, 2)), np.ones(4), epochs=1)
    gradients = [type(op).__name__ for op in recorded if "Gradient" in type(op).__name__]
    assert gradients == ["DenseWeightGradient", "DenseInputGradient", "DenseWeightGradient"]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda g, x: x + g.input("b", 3), r"shapes \(4, 5\) and \(3,\) cannot be combined"),
        (lambda g, x: x.reshape(2, 2, 5) + g.input("b", 2, 5), "cannot be combined"),
        (lambda g, x: x.reshape(3, -1), r"shape \(4, 5\) cannot take the shape \(3, -1\)"),
        (lambda g, x: x[::2], "Cannot pick"),
        (lambda g, x: x[4], "Cannot pick 4"),
        (lambda g, x: x.reshape(2, 2, 5).sum(0), "last two axes"),
        (lambda g, x: x + nn.Graph(2).input("x", 5), "different graphs"),
        (lambda g, x: nn.mse(x, x[0]), r"shape \(4, 5\), but the target has \(5,\)"),
        (lambda g, x: nn.mse(x, x, x[0]), "one weight or 4"),
        (lambda g, x: g.input("x", 1), "already has a 'x'"),
        (lambda g, x: g.backward(x), "A loss comes from"),
        (lambda g, x: g.step(nn.Vector([1]), nn.Adam()), "Call backward"),
        (lambda g, x: x + "1", "must be a finite number"),
        (lambda g, x: x / 0, "divide by 0"),
        (lambda g, x: x.mean() * None, "must be a finite number"),
        (lambda g, x: x.reshape(2.5, 8), "must be a whole number"),
        (lambda g, x: x.sum(None), "last two axes"),
        (lambda g, x: nn.mse(x, np.ones((4, 5))), "target must be a graph's tensor"),
        (lambda g, x: nn.concat(x), "a list of"),
        (lambda g, x: nn.concat([x, 1]), "must be a graph's tensor"),
        (lambda g, x: nn.Sequential([nn.Transformer()])(x, np.ones(4)), "mask must be"),
        (lambda g, x: g.input(5, 4), "name must be text"),
        (lambda g, x: g.rows("i", np.ones((3, 2))), "must be an nn.Table"),
        (lambda g, x: g.vector([1.0]), "must be an nn.Vector"),
        (lambda g, x: g.backward(x.mean(), [nn.Vector([1])]), "a Sequential or a Vector"),
        (lambda g, x: g.backward(x.mean(), inputs=x), "a list of tensors"),
        (lambda g, x: [g.backward(x.mean(), v := nn.Vector([1])), g.step(v, "adam")], "Adam"),
        (lambda g, x: g.output("y", nn.Graph(2).input("x", 5)), "another graph"),
        (lambda g, x: nn.Inference(None, 4), "must be a function"),
        (lambda g, x: nn.Inference(lambda x: x.mean(), 4), "returns must be a graph's tensor"),
        (lambda g, x: nn.Inference(lambda x: x + 1, 4).reset(0), "a list of numbers"),
        (lambda g, x: nn.Vector([1]).set_weights([2]), "a dict of arrays"),
        (lambda g, x: nn.Vector(None), "it is None"),
        (lambda g, x: pickle.dumps(g), "cannot be copied"),
        (lambda g, x: g.run(), "needs a value for each"),
        (lambda g, x: g.run(y=1), "Unknown input 'y'"),
        (lambda g, x: g.run(x=np.ones((2, 4, 5))), r"\(steps, 2, 4, 5\), but has \(2, 4, 5\)"),
        (lambda g, x: [g.run(x=np.ones((1, 2, 4, 5))), x + 1], "has run"),
        (
            lambda g, x: [
                g.rows("i", nn.Table([1, 2])),
                g.run(x=np.ones((1, 2, 4, 5)), i=[[0, 2]]),
            ],
            "whole numbers from -1 to 1",
        ),
    ],
)
def test_misuse_is_explained(build, message):
    graph = nn.Graph(2)
    with pytest.raises(nt.InputError, match=message):
        build(graph, graph.input("x", 4, 5))
