"""`nt.nn`: a training step, `predict` and memory."""

import io
from dataclasses import replace
from functools import partial

import numpy as np

from harness import machine, processes
from harness.tables import OURS, Row, Rows, contest, mean_of, megabytes
from harness.timing import Runner, race
from peers.networks import FLEET_NETWORKS, NETWORKS, OTHER_NETWORKS, Network, build, our_fleet, ours


def weight_bytes(network: Network) -> int:
    return sum(array.nbytes for array in build(network).weights.values())


def step(network: Network, peers: dict[str, Runner], goal: float) -> Row:
    times = race({OURS: ours(network)} | peers, per=network.steps)
    # A step reads the weights forward and backward; Adam reads and writes them and two moments.
    size = weight_bytes(network)
    limit = machine.limit(network.operations(), 3 * size, traffic=8 * size)
    return contest(f"Step: {network.title}, batch {network.batch:,}", times, goal, limit)


def training() -> Rows:
    """A step is the forward pass, the backward pass and Adam, in float32. Its batch is gathered
    from memory. Our time is a whole call of `fit`, divided by its 5 to 1,000 steps. So it includes
    the checks and the recording, while the peers' compilation is not timed. PyTorch uses its fused
    Adam, and "JAX scan" runs a whole epoch as one program. Only our transformers have a position
    bias, because the peers could not use their fused attention with that bias. The share of the
    peak counts only the matrix products.
    """
    from peers import jax_networks, torch_networks

    rows = []
    for network in NETWORKS.values():
        peers = {
            "PyTorch": torch_networks.runner(network),
            "torch.compile": torch_networks.runner(network, compiled=True),
            "JAX": jax_networks.runner(network),
            "JAX scan": jax_networks.runner(network, scanned=True),
        }
        rows.append(step(network, peers, goal=2))
    yield from rows
    yield mean_of("A step of these six", rows, goal=2.5)


def other_shapes() -> Rows:
    """These networks have odd or extreme sizes. The peers are the two that are fastest in the table
    above.
    """
    from peers import jax_networks, torch_networks

    for network in OTHER_NETWORKS.values():
        peers = {
            "PyTorch": torch_networks.runner(network),
            "JAX scan": jax_networks.runner(network, scanned=True),
        }
        yield step(network, peers, goal=2)


def onnxruntime_time(network: Network, x: np.ndarray, threads: int) -> float:
    import onnxruntime
    import torch

    from peers.torch_networks import torch_module

    exported, options = io.BytesIO(), onnxruntime.SessionOptions()
    module, example = torch_module(network).eval(), (torch.from_numpy(x),)
    torch.onnx.export(module, example, exported, input_names=["x"], dynamo=False)
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported.getvalue(), options)
    return race({"": partial(session.run, None, {"x": x})}, seconds=0.06)[""]


def predict() -> Rows:
    """Our time is that of `Sequential.predict`. onnxruntime runs on one thread and on all threads,
    and its faster time counts. The libraries do not take turns here, because onnxruntime's idle
    threads would stay busy during the next turn.
    """
    for whole in (False, True):
        for network in NETWORKS.values():
            x = network.data(1)[0][: network.batch if whole else 1]
            times = race({OURS: partial(build(network).predict, x)}, seconds=0.06)
            times["onnxruntime"] = min(onnxruntime_time(network, x, count) for count in (1, 0))
            size = weight_bytes(network)
            # Each step of an LSTM waits for the one before, and reads the weights again.
            reads = network.shape[0] if network.kind == "lstm" else 1
            limit = machine.limit(len(x) * network.forward_operations(), size, reads * size)
            job = f"Predicting {len(x)} sample{'s' * whole}: {network.title}"
            yield contest(job, times, goal=None, limit=limit)


def memory_rise(library: str, name: str, batch: int) -> int:
    from peers import torch_networks

    runner = ours if library == OURS else torch_networks.runner
    runner(replace(NETWORKS["small-dense"], sizes=(2, 2), batch=2, steps=1))()
    network = replace(NETWORKS[name], steps=2, batch=batch)

    def twice() -> None:  # only then does `fit` hold all the weights that it can fall back on
        run = runner(network)
        run()
        run()

    return processes.peak_rise(twice) - sum(array.nbytes for array in network.data())


def memory() -> Rows:
    """The table shows how much a training raises the peak memory of a fresh process. The data do
    not count, and neither does the memory that a tiny network needs. The noise of this measure is
    one megabyte, so a smaller value counts as one megabyte.
    """
    cases = [(name, network.batch) for name, network in NETWORKS.items()]
    for name, batch in [*cases, ("small-transformer", 640)]:
        rises = {}
        for library in (OURS, "PyTorch"):
            code = f"from speed.networks import *; print(memory_rise{library, name, batch})"
            rises[library] = max(1e6, int(processes.python(code).stdout))
        job = f"Memory: {NETWORKS[name].title}, batch {batch}"
        yield contest(job, rises, goal=1, unit=megabytes)


def fleets() -> Rows:
    """One step trains 48 models, each on its own batch of 64. Our time is a whole `Fleet.fit` of
    one epoch, divided by its steps. JAX runs `jit(vmap(scan))` on batches that were drawn
    beforehand.
    """
    from peers import jax_networks

    for network in FLEET_NETWORKS.values():
        runners = {OURS: our_fleet(network, 48), "JAX": jax_networks.fleet_runner(network, 48)}
        limit = machine.limit(48 * network.operations())
        yield contest(f"48 x {network.title}", race(runners, per=network.steps), 3, limit)
