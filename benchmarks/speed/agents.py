"""Collecting passes, and training CWBC and OPPO on them."""

from functools import partial

import numpy as np

import neurotrade as nt
from harness import machine
from harness.data import articles_period
from harness.tables import OURS, Rows, alone, contest, megabytes
from harness.timing import Runner, race, timed

PASSES = 500
TORCH_STEPS = 100  # its steps all cost the same, so a few stand for the whole period


def anytrading(bars: nt.Bars) -> tuple[Runner, int]:
    """One pass, and its steps."""
    from gym_anytrading.envs import ForexEnv

    environment = ForexEnv(bars.to_frame().rename(columns=str.title), 14, (14, len(bars)))
    actions = np.random.default_rng(0).integers(2, size=len(bars) - 15).tolist()

    def run() -> None:
        environment.reset(seed=0)
        for action in actions:
            environment.step(action)

    return run, len(actions)


def torch_policies(agent: nt.CWBC) -> dict[str, Runner]:
    import torch

    from peers.cached_policy import CachedPolicy

    stepper = agent.policy.stepper(PASSES)
    inputs = torch.randn(TORCH_STEPS, PASSES, stepper.shape[-1])
    expected = [stepper(x.numpy()[:, None]) for x in inputs][-1][:, 0]
    networks = {
        "PyTorch": CachedPolicy(agent.policy, PASSES),
        "with fused attention": CachedPolicy(agent.policy, PASSES, fused=True),
        "torch.compile": torch.compile(CachedPolicy(agent.policy, PASSES)),
    }

    @torch.no_grad()
    def run(network: torch.nn.Module) -> torch.Tensor:
        for x, step in zip(inputs, torch.arange(TORCH_STEPS)[:, None], strict=True):
            actions = network(x, step)
        return actions

    for network in networks.values():
        np.testing.assert_allclose(run(network), expected, atol=1e-4)
    return {name: partial(run, network) for name, network in networks.items()}


def collection() -> Rows:
    """Each job runs 500 passes over the articles' 3,614 bars. gym-anytrading has a far simpler
    environment, and its actions are drawn beforehand. PyTorch runs the same policy in batches, with
    a key/value cache and without an environment. Its actions are checked against ours. The peers'
    times are scaled up from one pass and from 100 steps.
    """
    bars = articles_period()
    collect = partial(nt.collect, bars=bars, passes=PASSES)
    passes, (peer, peer_steps) = collect(None), anytrading(bars)
    times = race({OURS: partial(collect, None), "gym-anytrading": peer})
    times["gym-anytrading"] *= passes.steps / peer_steps
    yield contest("500 passes of random policies", times, goal=20)

    agent = nt.CWBC(critic=False, device="cpu", passes=PASSES, updates=150, rounds=1, lot=2)
    agent.fit(bars)
    times = race({OURS: partial(collect, agent)} | torch_policies(agent))
    scale = collect(agent).steps / PASSES / TORCH_STEPS
    times = {name: time * (1 if name == OURS else scale) for name, time in times.items()}
    yield contest("500 passes of CWBC's default policy", times)
    yield alone("Memory of 500 passes", passes.nbytes, 150e6, megabytes)


def transformer_operations(width: int, blocks: int, tokens: int, sequences: int) -> float:
    """In the blocks' products, forward and backward, without those that a causal mask hides."""
    return 6 * sequences * tokens * blocks * (12 * width**2 + (tokens + 1) * width)


def cwbc_steps() -> Rows:
    """A training step includes drawing its batch. The peer is d3rlpy's Decision Transformer with
    the same width, blocks, heads and batch. The peer has one loss, and three tokens for each of 20
    steps. CWBC's defaults have one token for each step. They also add the conservative loss, which
    runs further windows.
    """
    from peers import decision_transformer

    passes = nt.collect("actions", articles_period(), passes=PASSES, length=64)
    small = {"width": 32, "blocks": 1, "heads": 4, "batch_size": 32, "dropout": 0}
    paper = {"width": 128, "blocks": 3, "heads": 1, "batch_size": 64, "dropout": 0.1}
    for title, size, updates in (("width 32, 1 block", small, 100), ("the paper's size", paper, 5)):
        learner = partial(nt.offline.CWBC, preset="paper", device="cpu", **size)
        runners = {
            "as the peer": partial(learner(conservative=0).train, passes, updates),
            "as our defaults": partial(learner(separate_tokens=False).train, passes, updates),
            "d3rlpy": decision_transformer.runner(passes, updates, **size),
        }
        times = race(runners, per=updates)
        work = transformer_operations(size["width"], size["blocks"], 60, size["batch_size"])
        for layout, limit in (("as the peer", machine.limit(work)), ("as our defaults", None)):
            pair = {OURS: times[layout], "d3rlpy": times["d3rlpy"]}
            yield contest(f"CWBC step, {title}, {layout}", pair, 3, limit)


def oppo_steps() -> Rows:
    """A training step of the paper's mode includes drawing its batch. PyTorch runs the same
    networks and losses, but without the position bias and the padding mask.
    """
    from peers import oppo_step

    passes = nt.collect(nt.OPPO(critic=False), articles_period(), passes=200, length=256)
    for title, learner, updates in (
        ("default size", nt.OPPO(device="cpu").learner(), 50),
        ("the paper's size", nt.offline.OPPO(preset="paper", device="cpu"), 1),
    ):
        learner.train(passes, 1)
        # The loop inside `train`, which draws, gathers and scales its batches.
        lesson, span = learner._train_step(passes, 0, 10**6), learner.config.span_in(passes)
        arrays = learner.layout.inputs(passes, np.arange(passes.steps)), passes.actions
        peer = partial(oppo_step.runner, learner, *arrays, learner.layout.groups, span, updates)
        runners = {
            OURS: partial(lesson.run, np.random.default_rng(0), updates),
            "PyTorch": peer(compiled=False),
            "torch.compile": peer(compiled=True),
        }
        actor_tokens = span * (len(learner.layout.groups) + 1 if learner.separate_tokens else 1)
        work = sum(
            transformer_operations(learner.width, learner.blocks, tokens, 2 * learner.batch_size)
            for tokens in (actor_tokens, span)  # the encoder has one token a step
        )
        yield contest(f"OPPO step, {title}", race(runners, per=updates), limit=machine.limit(work))


def fits() -> Rows:
    """Each job collects and trains with the default settings, on 3,614 bars. The bars have a
    planted pattern, because an agent does not train if its critic finds nothing.
    """
    bars = nt.synthetic.planted(len(articles_period()))
    for kind in (nt.CWBC, nt.OPPO):
        agent = kind(device="cpu")
        seconds = timed(partial(agent.fit, bars))
        assert not agent.abstains
        yield alone(f"`nt.{kind.__name__}().fit`", seconds, at_most=60)
