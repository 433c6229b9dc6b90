"""OPPO in any environment: its losses, the known-answer tasks, and what it reports."""

import copy
import pickle

import numpy as np
import pytest
import torch

import neurotrade as nt
from neurotrade import nn
from neurotrade.offline.oppo import losses
from neurotrade.offline.oppo.train_step import recorded_losses
from nn.torch_twin import Twin, assert_close, roughen, tensor

STYLES = (-0.4, 0.2, 0.4)
EACH = 32
NETWORKS = {
    "width": 16,
    "heads": 2,
    "window": 8,
    "separate_tokens": True,
    "previous_action": True,
    "updates": 600,
    "weight_decay": 0,
    "anneal": False,
    "device": "cpu",
}


@pytest.fixture(params=["cpu", "opencl"])
def device(request):
    return request.getfixturevalue("opencl") if request.param == "opencl" else "cpu"


def styled(seed=0, styles=STYLES, contexts=True):
    """Each trajectory answers s = +-1 with 0.5 + g * s, for a g of its own."""
    rng, slopes = np.random.default_rng(seed), np.repeat(styles, EACH)
    s = rng.choice([-1.0, 1.0], (len(slopes), 8, 1))
    actions = 0.5 + slopes[:, None, None] * s + rng.uniform(-0.02, 0.02, s.shape)
    one_hot = np.eye(8)[np.arange(len(slopes)) // EACH, None].repeat(8, axis=1)
    return nt.offline.Trajectories.from_arrays(
        s, actions, low=0, high=1, contexts=one_hot if contexts else None
    )


def favouring(target, seed=0):
    """The target style beats the others, and all other pairs tie."""
    pairs = np.random.default_rng(seed).integers(3 * EACH, size=(1500, 2))
    labels = {(True, False): "a", (False, True): "b"}
    return [
        (a, b, labels.get((a // EACH == target, b // EACH == target), "tie"))
        for a, b in pairs.tolist()
        if a != b
    ]


def slope(learner, **style):
    products = []
    for run in np.random.default_rng(99).choice([-1.0, 1.0], (64, 8)):
        learner.reset(**style)
        products += [(learner.act([s])[0] - 0.5) * s for s in run]
    return np.mean(products)


def check_paper_mode(target, seed, device):
    settings = NETWORKS | {"device": device, "seed": seed}
    learner = nt.offline.OPPO(prefer=favouring(target, seed), **settings).fit(
        styled(seed, contexts=False)
    )
    assert slope(learner) == pytest.approx(STYLES[target], abs=0.08)
    for z, wanted in zip(learner.encode(styled(seed + 50))[::EACH], STYLES, strict=True):
        assert slope(learner, context=z) == pytest.approx(wanted, abs=0.08)
    assert np.linalg.norm(learner.best_context) < 2.5
    assert learner.history[-1]["ranked_pct"] > 95
    assert learner.history[-1]["context_gain"] > 10


def check_article_mode(target, seed, device):
    settings = NETWORKS | {"device": device, "seed": seed, "mode": "article"}
    learner = nt.offline.OPPO(prefer=favouring(target, seed), **settings).fit(styled(seed))
    assert slope(learner) == pytest.approx(STYLES[target], abs=0.08)
    steps = np.random.default_rng(0).normal(size=(64, 8, 2)).clip(-1, 1)
    assert np.abs(learner.policy.guide.predict(steps)).max() < 2
    assert learner.history[-1]["ranked_pct"] > 95


@pytest.mark.parametrize("check", [check_paper_mode, check_article_mode])
@pytest.mark.parametrize("target", range(3))
def test_only_the_labels_decide_the_style(check, target):
    check(target, 0, "cpu")


@pytest.mark.slow
@pytest.mark.parametrize("check", [check_paper_mode, check_article_mode])
@pytest.mark.parametrize("target", range(3))
def test_known_answers_on_both_devices(check, target, device):
    check(target, 1 + target, device)


@pytest.mark.parametrize(("won", "expected"), [(1, 1.5), (0, 0.5)])
def test_the_worked_example(won, expected, device):
    graph, best = nn.Graph(1, device), nn.Vector([0, 0], device)
    z, label = graph.input("z", 2, 2), graph.input("won")
    graph.track("norm", losses.norm_loss(z))
    loss = losses.preference_loss(z, graph.vector(best), label, 1 - label)
    graph.output("dz", graph.backward(loss, best, inputs=[z])[0])
    graph.output_gradients(best)
    found = graph.run(z=[[[[0.6, 0.8], [0, -0.5]]]], won=[[won]])
    assert found["loss"] == pytest.approx(expected)
    assert found["norm"] == pytest.approx(0 + 0.25)
    np.testing.assert_allclose(found["dz"][0], [[0.6, 0.8], [0, 1]], atol=1e-6)
    np.testing.assert_allclose(found["values"], [-0.6, -1.8], atol=1e-6)


@pytest.mark.parametrize("mode", ["paper", "article"])
@pytest.mark.parametrize("separate_tokens", [False, True])
def test_losses_and_gradients_match_pytorch(mode, separate_tokens, device):
    rng, count = np.random.default_rng(0), 6
    settings = NETWORKS | {"device": device, "separate_tokens": separate_tokens, "blocks": 2}
    learner = nt.offline.OPPO(
        prefer=[(0, 40)],
        mode=mode,
        batch_size=count,
        preference_weight=0.3,
        norm_weight=0.7,
        **settings,
    )
    learner.train(styled(), 1)
    nets = {k: Twin(roughen(n, rng)) for k, n in learner.networks.items() if k != "best"}
    valid = np.arange(8)[:, None] < rng.integers(3, 9, (count, 2, 1, 1))
    feeds = {"x": rng.normal(size=(count, 2, 8, 2)), "y": rng.random((count, 2, 8, 1))}
    feeds |= {"weights": valid / valid.sum(2, keepdims=True), "won": [1, 1, 0, 1, 0, 1]}
    if mode == "paper":
        learner.networks["best"].set_weights({"values": rng.normal(size=8)})
        feeds |= {"shown": rng.normal(size=(count, 2, 8, 1)), "tied": [0, 0, 1, 0, 0, 0]}
    else:
        feeds["contexts"] = rng.normal(size=(count, 2, 8, 8))
    graph = recorded_losses(learner, 8)
    for name, network in learner.networks.items():
        graph.output_gradients(network, f"{name}/")
    found = graph.run(**{name: [values] for name, values in feeds.items()})

    given = {name: tensor(values) for name, values in feeds.items()}
    x, weights, won = given["x"].flatten(0, 1), given["weights"].flatten(0, 1), given["won"]
    if mode == "paper":
        steps = torch.cat([x, given["shown"].flatten(0, 1)], 2)
        z = (nets["encoder"](steps, weights[..., 0]) * weights).sum(1)
        best = tensor(learner.networks["best"].values, grad=True)
        one, other = (z - best).norm(dim=1).view(count, 2).T
        preference = (won * (one - other + 1).relu() + given["tied"] * (one - other).abs()).mean()
        anchored = preference + 0.1 * (won * one).mean()
        (expected,) = torch.autograd.grad(anchored, best, retain_graph=True)
        assert_close(found["best/values"], expected)
        norm = (z.norm(dim=1) - 1).square().sum() / count
        assert_close(found["norm_loss"], norm[None])
        contexts, loss = z[:, None].expand(-1, 8, -1), 0.3 * preference + 0.7 * norm
    else:
        contexts, (good, bad) = given["contexts"].flatten(0, 1), given["contexts"].unbind(1)
        near, far = (nets["guide"](x) - contexts).square().mean(2).view(count, 2, 8).unbind(1)
        by_step = near + 0.5 * ((good - bad).square().mean(2) - far).relu()
        loss = preference = (won * (by_step * given["weights"][:, 0, :, 0]).sum(1)).mean()
    errors = (nets["actor"](torch.cat([x, contexts], 2)) - given["y"].flatten(0, 1)).square()
    cloning = (errors * weights).sum() / count
    (cloning + loss).backward()
    assert_close(found["cloning_loss"], cloning[None])
    assert_close(found["preference_loss"], preference[None])
    for name, twin in nets.items():
        for key, weight in twin.weights.items():
            assert_close(found[f"{name}/{key}"], weight.grad, f"{name}/{key}")


def rewarded():
    """Episodes of many lengths that keep to one action in -2..2, and earn most at 1."""
    rng = np.random.default_rng(0)
    actions = [np.full((rng.integers(4, 12), 1), a) for a in rng.uniform(-2, 2, 80)]
    observations = [rng.normal(size=(len(a), 2)) for a in actions]
    rewards = [4 - (a[:, 0] - 1) ** 2 for a in actions]
    return nt.offline.Trajectories.from_arrays(observations, actions, rewards)


@pytest.mark.parametrize(
    ("settings", "least", "most"),
    [
        ({"horizon": 3}, 0.5, 1.6),
        ({"horizon": 3, "weighting": True, "blocks": 0}, 0.5, 1.6),
        ({"prefer": lambda one: -abs(one.actions.mean() + 1)}, -1.6, -0.5),
    ],
)
def test_rewards_or_a_function_label_the_pairs(settings, least, most):
    learner = nt.offline.OPPO(updates=300, width=16, device="cpu", **settings).fit(rewarded())
    assert least < learner.act([0, 0])[0] < most


def test_it_reports_a_policy_that_ignores_its_context():
    alike = styled(styles=(0.3, 0.3, 0.3))
    with pytest.warns(nt.NeurotradeWarning, match="ignores its context"):
        learner = nt.offline.OPPO(prefer=favouring(0), **NETWORKS | {"updates": 100}).fit(alike)
    assert learner.history[-1]["context_gain"] < 1.2


def test_held_out_pairs_show_that_random_labels_teach_nothing():
    pairs = [pair[:2] for pair in favouring(0)]
    learner = nt.offline.OPPO(prefer=pairs, held_out=0.3, **NETWORKS)
    assert 40 < learner.train(styled(), 100)["ranked_pct"] < 60
    assert learner.replace(prefer=pairs[:19]).train(styled(), 1)["ranked_pct"] is None


@pytest.mark.parametrize("mode", ["paper", "article"])
def test_copies_and_files_train_on_alike_at_any_thread_count(mode, tmp_path):
    data, pairs = styled(), [*favouring(1)[:50], ((3, 2, 6), (40, 1, None), "b")]
    learner = nt.offline.OPPO(prefer=pairs, mode=mode, dropout=0.1, **NETWORKS)
    learner.train(data, 5)
    learner.save(tmp_path / "file")
    twins = (
        nt.offline.OPPO.load(tmp_path / "file"),
        pickle.loads(pickle.dumps(learner)),
        copy.deepcopy(learner),
    )
    learner.train(data, 5)
    for threads, twin in enumerate(twins, 1):
        nt.set_threads(threads)
        assert twin.prefer == learner.prefer
        assert twin.train(data, 5) == learner.history[-1]
        assert twin.act([1]) == copy.deepcopy(learner).act([1])


def test_a_file_acts_without_its_function_and_asks_for_it_to_train(tmp_path):
    learner = nt.offline.OPPO(prefer=lambda one: one.actions.mean(), device="cpu")
    learner.train(rewarded(), 2)
    learner.save(tmp_path / "file")
    loaded = nt.offline.OPPO.load(tmp_path / "file")
    assert loaded.act([1, 2]) == learner.act([1, 2])
    with pytest.raises(nt.InputError, match="does not keep the function"):
        loaded.train(rewarded(), 1)
    loaded.prefer = learner.prefer
    assert loaded.train(rewarded(), 1) == learner.train(rewarded(), 1)


@pytest.mark.parametrize("preset", ["paper", "article"])
def test_presets_train(preset):
    learner = nt.offline.OPPO(preset=preset, prefer=[(0, 40)], batch_size=1, device="cpu")
    assert np.isfinite(learner.train(styled(), 2)["loss"])
    assert learner.mode == preset


@pytest.mark.parametrize(
    ("settings", "data", "message"),
    [
        ({}, lambda: rewarded()[:1], "at least two"),
        ({}, lambda: rewarded()[:0], "no trajectory"),
        ({}, styled, "no rewards"),
        ({"prefer": lambda _: 3}, styled, "only ties"),
        ({"prefer": lambda _: np.nan}, styled, "must return one number"),
        ({"prefer": lambda one: one.actions}, styled, "must return one number"),
        ({"prefer": "profit"}, styled, "Unknown preference 'profit'"),
        ({"prefer": 3}, styled, "prefer must be"),
        ({"mode": "article"}, rewarded, "no recorded contexts"),
        ({"learning_rate": 1e30}, rewarded, "no longer finite"),
    ],
)
def test_refusals(settings, data, message):
    with pytest.raises(nt.InputError, match=message):
        nt.offline.OPPO(updates=20, device="cpu", **settings).fit(data())
