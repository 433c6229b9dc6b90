"""A model in a live loop: python benchmarks/live.py [update] [start] [memory] [gym]"""

import itertools
import os
import subprocess
import sys
import tempfile
import warnings
from functools import partial
from pathlib import Path

import numpy as np

import neurotrade as nt
from harness import EURUSD, duration, print_table, race
from neurotrade.strategies.model import KINDS

HOUR = 3_600
QUICK = {"passes": 20, "rounds": 1, "updates": 2, "device": "cpu"}  # the sizes stay the defaults


def models(bars: nt.Bars) -> dict[str, nt.Strategy]:
    untrained = {
        "mlp": nt.MLPAdvisor(hours=(0, 24)),
        "mlp 32-16": nt.MLPAdvisor("32|16", hours=(0, 24), evaluations=200),
        "classifier": nt.Classifier(epochs=1, device="cpu"),
        "classifier, article": nt.Classifier(preset="article", epochs=1, device="cpu"),
        "cwbc": nt.CWBC(**QUICK),
        "oppo": nt.OPPO(**QUICK),
    }
    with warnings.catch_warnings(action="ignore"):  # that they have learned little
        return {name: model.fit(bars[:600]) for name, model in untrained.items()}


def feeder(model: nt.Strategy, bars: nt.Bars, as_datetime: bool):
    """A function that gives one stream `len(bars)` more bars on each call."""
    update, starts = model.stream().update, itertools.count(0, len(bars) * HOUR)
    rows = np.transpose([bars.open, bars.high, bars.low, bars.close, bars.volume]).tolist()

    def feed() -> None:
        times = next(starts) + HOUR * np.arange(len(rows))
        for time, (o, h, low, c, v) in zip(
            times.astype("M8[s]") if as_datetime else times.tolist(), rows, strict=True
        ):
            update(time=time, open=o, high=h, low=low, close=c, volume=v)

    return feed


def network_alone(model: nt.Strategy, threads: int):
    """Both ways to call onnxruntime on the network without its scaling."""
    import onnxruntime

    from neurotrade.nn.onnx_graph import OnnxGraph
    from neurotrade.nn.onnx_ops import add_network
    from neurotrade.strategies.export.onnx import add_perceptron

    graph = OnnxGraph()
    if isinstance(model, nt.MLPAdvisor):
        y, shape = add_perceptron(graph, model, graph.input("x", (1, model.layers[0]), "")), (1,)
    else:
        agent = hasattr(model, "policy")
        network, shape = (
            (model.policy, model.policy.stepper().shape)
            if agent
            else (model.network, model.layout.shape)
        )
        y, shape = add_network(graph, network, graph.input("x", (1, *shape), ""), shape, agent)
    graph.output("y", y, (1, *shape), "")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(graph.model("peer", {}).SerializeToString(), options)
    inputs = {end.name: np.full(end.shape, 0.5, np.float32) for end in session.get_inputs()}
    outputs = {end.name: np.zeros(end.shape, np.float32) for end in session.get_outputs()}
    binding = session.io_binding()
    for bind, arrays in (
        (binding.bind_ortvalue_input, inputs),
        (binding.bind_ortvalue_output, outputs),
    ):
        for name, values in arrays.items():
            bind(name, onnxruntime.OrtValue.ortvalue_from_numpy(values))
    return {
        "run": partial(session.run, list(outputs), inputs),
        "bound": lambda kept=outputs: session.run_with_iobinding(binding),
    }


def update(bars: nt.Bars) -> None:
    rows, count = [], 200

    def repeated(call) -> None:
        for _ in range(count):
            call()

    for name, model in models(bars).items():
        ours = {
            kind: feeder(model, bars[:count], kind == "datetime") for kind in ("int", "datetime")
        }
        turns = []  # one race for each number of threads, whose spinning would slow the other
        for threads in sorted({1, nt.get_threads()}):
            peer = network_alone(model, threads)
            theirs = {kind: partial(repeated, call) for kind, call in peer.items()}
            turns.append(race(ours | theirs, rounds=3, seconds=0.02))
        times = {kind: min(turn[kind] for turn in turns) for kind in turns[0]}
        ratios = (f"{min(times['run'], times['bound']) / times[kind]:.1f}x" for kind in ours)
        rows.append([name, *(duration(time / count) for time in times.values()), *ratios])
    ours = ["`update`", "with `datetime64`"]
    print_table(["model", *ours, "`run`", "with bound buffers", "ratio", "with `datetime64`"], rows)


def start(bars: nt.Bars) -> None:
    first = "time=0, open=1, high=1, low=1, close=1, volume=1"
    with tempfile.TemporaryDirectory() as folder:
        commands = {"`import numpy`": ["-c", "import numpy"]}
        for name, model in models(bars).items():
            if name in KINDS:
                model.save(path := Path(folder, name))
                code = f"import neurotrade as nt; nt.load({str(path)!r}).stream().update({first})"
                commands[name] = ["-c", code]
        commands["`neurotrade --help`"] = ["-m", "neurotrade", "--help"]
        cached = {k: v for k, v in os.environ.items() if k != "PYTHONDONTWRITEBYTECODE"}
        run = partial(subprocess.run, check=True, stdout=subprocess.DEVNULL, env=cached)
        runners = {name: partial(run, [sys.executable, *words]) for name, words in commands.items()}
        times = race(runners, rounds=7, seconds=0)
    numpy = times["`import numpy`"]
    rows = ([name, duration(time), f"{time / numpy:.2f}x"] for name, time in times.items())
    print_table(["fresh process", "time", "of `import numpy`"], rows)


def memory(bars: nt.Bars) -> None:
    def allocated() -> int:  # unlike the resident size, paging does not move it
        return int(Path("/proc/self/statm").read_text().split()[5]) * os.sysconf("SC_PAGESIZE")

    rows = []
    for name, model in models(bars).items():
        if name in KINDS:
            (feed := feeder(model, bars[:1_000], as_datetime=True))()
            before = allocated()
            for _ in range(1_000):
                feed()
            rows.append([name, f"{(allocated() - before) // 1024} KiB"])
    print_table(["model", "growth over 1,000,000 updates"], rows)


def gym(bars: nt.Bars) -> None:
    import gym_anytrading.envs
    import gymnasium

    frame, rows = bars.to_frame().rename(columns=str.capitalize), []
    forex = partial(gym_anytrading.envs.ForexEnv, frame, 1, (1, len(frame)))
    for count in (1, 16, 256):
        ours = nt.make_vector_env(count, bars, length=1_000)
        theirs = gymnasium.vector.SyncVectorEnv([forex] * count)
        if count == 1:
            ours, theirs = nt.make_env(bars, length=1_000), forex()

        def play(env, actions) -> None:
            env.reset()
            for action in actions:
                env.step(action)

        steps = 4_000 // count if count > 16 else 200
        runners = {
            name: partial(play, env, [env.action_space.sample() for _ in range(steps)])
            for name, env in (("ours", ours), ("theirs", theirs))
        }
        times = race(runners, rounds=3, seconds=0.05)
        each = (duration(time / steps / count) for time in times.values())
        rows.append([count, *each, f"{times['theirs'] / times['ours']:.1f}x"])
    print_table(["environments", "one's step", "gym-anytrading", "ratio"], rows)


if __name__ == "__main__":
    jobs = {job.__name__: job for job in (update, start, memory, gym)}
    for name in sys.argv[1:] or jobs:
        jobs[name](nt.read_bars(EURUSD))
