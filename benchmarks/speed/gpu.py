"""The kernels on a CUDA machine, beside JAX and PyTorch. Nothing here reads `../shared`."""

import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import neurotrade as nt
from harness.machine import Unavailable
from harness.tables import OURS, Row, Rows, alone, contest
from harness.timing import Runner, race, timed, turn
from neurotrade.runtime import opencl
from peers.networks import FLEET_NETWORKS, NETWORKS, OTHER_NETWORKS, Network, our_fleet, ours

LEAST_EPOCHS, FIT_SECONDS, SEEDS = 10, 0.5, 100


def require_gpu() -> None:
    import jax
    import torch

    if not (torch.cuda.is_available() and jax.default_backend() == "gpu"):
        raise Unavailable("it needs PyTorch and JAX on a CUDA GPU")
    jax.config.update("jax_default_matmul_precision", "highest")
    torch.backends.cuda.matmul.allow_tf32 = torch.backends.cudnn.allow_tf32 = False


def working(makers: dict[str, Callable[[], Runner]]) -> dict[str, Runner]:
    """Without a peer that cannot do the job, as compiled attention cannot for the largest fleet."""
    runners = {}
    for name, make in makers.items():
        try:
            (runner := make())()
        except Exception as error:
            print(f"{name} failed: {error!s:.300}", flush=True)
        else:
            runners[name] = runner
    return runners


def step(job: str, network: Network, fit: Runner, makers: dict, goal: float) -> Row:
    """`fit` takes the number of epochs."""
    fit(1)  # compiles
    epochs = round(LEAST_EPOCHS * max(1, FIT_SECONDS / turn(partial(fit, LEAST_EPOCHS))))
    times = race({OURS: partial(fit, epochs)} | working(makers), per=network.steps)
    times[OURS] /= epochs
    return contest(job, times, goal) if len(times) > 1 else alone(job, times[OURS])


def fleets() -> Rows:
    """One training step of all the models, each on its own batch of 64, in float32 without TF32.
    Our time is a whole call of `fit`, divided by its steps. The call has ten epochs, or as many as
    fill about half a second. It includes the checks, the copies and the shuffling. JAX runs
    `jit(vmap(scan))`. PyTorch runs batched products, compiled and in a CUDA graph. The peers' data
    and batches are on the GPU before their time starts. Only our transformers have a position bias.
    Compiling is not timed on any side."""
    require_gpu()
    from peers import jax_networks, torch_fleets

    for network in FLEET_NETWORKS.values():
        for members in (1, 132, 1056):
            peers = {
                "JAX": partial(jax_networks.fleet_runner, network, members),
                "PyTorch": partial(torch_fleets.cuda_runner, network, members),
            }
            run = our_fleet(network, members, "opencl")
            yield step(f"{members:,} x {network.title}", network, run, peers, 2)
    yield {"job": f"On {opencl.choose('opencl').info.name}"}


def networks() -> Rows:
    """One training step of one network, timed in the same way. The peers are JAX's `jit(scan)`,
    and PyTorch in a CUDA graph with and without `torch.compile`."""
    require_gpu()
    from peers import jax_networks, torch_networks

    goals = {"small-dense": 2, "small-transformer": 2, "lstm": 2.5, "article": 1.5}
    for name, network in (NETWORKS | {"large-batch": OTHER_NETWORKS["large-batch"]}).items():
        network = replace(network, steps=max(network.steps, 50))
        peers = {
            "JAX": partial(jax_networks.runner, network, scanned=True),
            "PyTorch": partial(torch_networks.cuda_runner, network, compiled=False),
            "torch.compile": partial(torch_networks.cuda_runner, network, compiled=True),
        }
        run = ours(network, "opencl")
        yield step(f"Step: {network.title}", network, run, peers, goals.get(name, 1.2))


def fitness() -> Rows:
    """The net profit of 4,096 candidates of the default MLP advisor over 100,000 bars."""
    require_gpu()
    from peers import advisor_fitness as peers
    from speed.advisor import BROKER, SPREAD, late_generation

    model, bars = nt.MLPAdvisor(), nt.synthetic.random_walk(100_000)
    objective = model.objective(bars, BROKER)
    population = late_generation(objective, 4_096)
    rivals = {
        OURS: model.replace(device="opencl").objective(bars, BROKER),
        "JAX": peers.with_jax(peers.Job.of(model, bars, SPREAD)),
    }
    yield contest("Fitness", race({name: partial(f, population) for name, f in rivals.items()}))
    yield alone("The same on all cores of the CPU", timed(partial(objective, population)))


def sweeps() -> Rows:
    """`nt.sweep` over 100 seeds of a default model, from the call to the verdict. The 25,000 bars
    have a planted pattern, and each trial trains twice on 10,000 of them. The peer is the same call
    with `device="cpu"`, on all cores. Each call is timed once, after a short sweep that starts the
    workers and fills the driver's cache of kernels."""
    require_gpu()
    bars = nt.synthetic.planted(25_000)

    def sweep(kind: type, device: str, seeds: int) -> None:
        with tempfile.TemporaryDirectory() as folder:
            grid = {"seed": list(range(seeds))}
            nt.sweep(kind(device=device), grid, bars, every=5_000, out=folder)

    for kind in (nt.MLPAdvisor, nt.Classifier, nt.CWBC, nt.OPPO):
        sweep(kind, "opencl", nt.get_threads())
        times = {
            name: turn(partial(sweep, kind, name, SEEDS)) for name in ("cpu", "opencl", "auto")
        }
        for device, goal in (("opencl", 4), ("auto", 1)):
            job = f'{kind.__name__}, `device="{device}"`'
            yield contest(job, {OURS: times[device], "CPU": times["cpu"]}, goal)
