"""A model in a live loop, and the Gymnasium environment."""

import itertools
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

import neurotrade as nt
from harness import machine, processes
from harness.data import bars_of
from harness.tables import OURS, Rows, alone, contest, megabytes
from harness.timing import Runner, race

HOUR = 3_600
# The sizes stay the defaults. With a critic the agents would not trade on so few bars.
QUICK = {"passes": 20, "rounds": 1, "updates": 2, "critic": False, "device": "cpu"}
DEFAULTS = {
    "advisor": partial(nt.MLPAdvisor, hours=(0, 24)),
    "classifier": partial(nt.Classifier, epochs=1, device="cpu"),
    "CWBC": partial(nt.CWBC, **QUICK),
    "OPPO": partial(nt.OPPO, **QUICK),
}
LARGER = {
    "advisor 32|16": partial(nt.MLPAdvisor, "32|16", hours=(0, 24), evaluations=200),
    "article's classifier": partial(nt.Classifier, preset="article", epochs=1, device="cpu"),
}


def fitted(kinds: dict[str, Any]) -> dict[str, Any]:
    return {name: make().fit(bars_of()[:600]) for name, make in kinds.items()}


def feeder(model: nt.Strategy, bars: nt.Bars) -> Runner:
    """Gives one stream `len(bars)` more bars on each call."""
    update, starts = model.stream().update, itertools.count(0, len(bars) * HOUR)
    rows = np.transpose([bars.open, bars.high, bars.low, bars.close, bars.volume]).tolist()

    def feed() -> None:
        times = (next(starts) + HOUR * np.arange(len(rows))).astype("M8[s]")
        for time, (o, h, low, c, v) in zip(times, rows, strict=True):
            update(time=time, open=o, high=h, low=low, close=c, volume=v)

    return feed


def repeated(run: Runner, count: int) -> None:
    for _ in range(count):
        run()


def memory_growth(name: str) -> int:
    """For a process of its own, since the stack of any thread that a peer starts would count."""
    feed = feeder(DEFAULTS[name]().fit(bars_of()[:600]), bars_of()[:1_000])
    feed()
    before = processes.status("VmData")  # unlike the resident size, paging does not move it
    repeated(feed, 1_000)
    return processes.status("VmData") - before


def update() -> Rows:
    """One `update` includes its checks, the indicators, the scaling and the network. It receives
    the bar's time as a `datetime64`. onnxruntime runs only the network, on one thread or on all
    threads, whichever is faster. A model has its default size, unless the row names another size.
    """
    from peers import onnx_network

    bars = bars_of()[:200]
    for name, model in fitted(DEFAULTS | LARGER).items():
        ours, races = {OURS: feeder(model, bars)}, []
        for threads in {1, nt.get_threads()}:  # apart, since its idle threads spin
            peers = onnx_network.runners(model, threads)
            theirs = {way: partial(repeated, run, len(bars)) for way, run in peers.items()}
            races.append(race(ours | theirs, seconds=0.02, per=len(bars)))
        times = {way: min(each[way] for each in races) for way in races[0]}
        limit = None
        if "article" in name:
            limit = machine.limit(0, sum(w.nbytes for w in model.network.weights.values()))
        yield contest(f"A live decision: {name}", times, goal=None, limit=limit)
    for name in DEFAULTS:
        code = f"from speed.live import *; print(memory_growth({name!r}))"
        growth = int(processes.python(code).stdout)
        yield alone(f"Memory growth over 1,000,000 updates: {name}", growth, 1e5, megabytes)


def start() -> Rows:
    """Each job starts a new process, whose bytecode is already cached. A model's row ends with the
    first decision of the loaded model. The goal is twice the time of `import numpy`.
    """
    first = "time=0, open=1, high=1, low=1, close=1, volume=1"
    programs = {
        "`import numpy`": "import numpy",
        "`neurotrade --help`": processes.command("--help"),
    }
    with tempfile.TemporaryDirectory() as folder:
        for name, model in fitted(DEFAULTS).items():
            model.save(path := Path(folder, name))
            code = f"import neurotrade as nt; nt.load({str(path)!r}).stream().update({first})"
            programs[f"Import, load and decide: {name}"] = code
        runners = {name: partial(processes.python, code) for name, code in programs.items()}
        times = race(runners, rounds=7, seconds=0)
    yield alone("`import numpy`", numpy := times.pop("`import numpy`"))
    for job, seconds in times.items():
        yield alone(job, seconds, at_most=2 * numpy)


def play(environment: Any, actions: list[Any]) -> None:
    environment.reset()
    for action in actions:
        environment.step(action)


def gymnasium() -> Rows:
    """The table shows the time of one step for one account. The peer is gym-anytrading's
    `ForexEnv`, in a `SyncVectorEnv`. It has no lots, stops, swap or margin.
    """
    from gym_anytrading.envs import ForexEnv
    from gymnasium.vector import SyncVectorEnv

    bars = bars_of()
    forex = partial(ForexEnv, bars.to_frame().rename(columns=str.capitalize), 1, (1, len(bars)))
    for count, steps in ((1, 200), (16, 200), (256, 16)):
        ours, theirs = nt.make_vector_env(count, bars, length=1_000), SyncVectorEnv([forex] * count)
        if count == 1:
            ours, theirs = nt.make_env(bars, length=1_000), forex()
        runners = {
            name: partial(play, env, [env.action_space.sample() for _ in range(steps)])
            for name, env in ((OURS, ours), ("gym-anytrading", theirs))
        }
        job = f"A Gymnasium step, {count} account{'s' * (count > 1)}"
        yield contest(job, race(runners, seconds=0.05, per=steps * count), goal=None)
