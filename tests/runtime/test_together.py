"""Trainings side by side: on the processor's threads, and in step on an OpenCL device."""

import threading
import warnings
from functools import partial

import numpy as np
import pytest

import neurotrade as nt
from neurotrade import nn
from neurotrade._core import runtime
from neurotrade.nn import lending
from neurotrade.runtime import opencl as devices
from neurotrade.runtime.errors import warn
from neurotrade.runtime.team import current_team
from neurotrade.runtime.together import trained_together
from neurotrade.runtime.workload import THREAD_RATE, Workload, note
from neurotrade.strategies.advisor import search
from tiny_models import untrained

NO_STOP = {"mlp": {"stop_loss": None}}  # with a stop, a search needs the broker on the CPU
pytestmark = pytest.mark.filterwarnings("ignore::neurotrade.NeurotradeWarning")


def tiny(kind, device):
    return untrained(
        kind, device=device, features=[nt.features.returns(2)], **NO_STOP.get(kind, {})
    )


@pytest.fixture
def fleets(monkeypatch):
    """How many jobs each shared launch had."""
    sizes = []

    def counted(serve, team, jobs):
        sizes.append(len(jobs))
        serve(team, jobs)

    for module, name in ((lending, "_run_as_fleet"), (search, "search_in_step")):
        monkeypatch.setattr(module, name, partial(counted, getattr(module, name)))
    return sizes


@pytest.fixture
def strong_gpu(opencl, monkeypatch):
    """For `"auto"`, the device passes for a large GPU beside one core that is very slow."""
    info = devices.choose(opencl).info._replace(compute_units=132)
    monkeypatch.setattr(devices, "separate_gpus", lambda: [info])
    monkeypatch.setattr(runtime, "default_thread_count", lambda: 1)
    nt.set_threads(1)

    def slow_down(rate):
        monkeypatch.setattr("neurotrade.runtime.workload.THREAD_RATE", rate)

    return slow_down


def trained(device, number, scale=1.0):
    x = np.random.default_rng(number).normal(size=(64 + 16 * (number % 3), 4))
    net = nn.Sequential([nn.Dense(8, "tanh"), nn.Dense(1)], device, seed=number)
    optimizer = nn.SGD(0.01 * (1 + number) * scale)
    return net.fit(x, x[:, 0], 2 + number % 2, 16, optimizer=optimizer).predict(np.eye(4))


@pytest.mark.parametrize("threads", [1, 3])
def test_results_and_warnings_come_in_order(threads):
    def work(number):
        warn(f"number {number}")
        return number, nt.get_threads()

    nt.set_threads(threads)
    with warnings.catch_warnings(record=True, action="always") as caught:
        assert [*trained_together(work, 5, "cpu", 100)] == [(number, 1) for number in range(5)]
    assert [str(one.message) for one in caught] == [f"number {number}" for number in range(5)]


def test_a_slow_training_among_the_first_does_not_hold_up_the_others():
    last_began = threading.Event()

    def work(number):
        if number == 4:
            last_began.set()
        return number != 1 or last_began.wait(10)

    nt.set_threads(2)
    assert [*trained_together(work, 5, "auto", 100)] == [True] * 5


def test_auto_gives_each_core_one_training_and_a_gpu_the_rest(strong_gpu):
    def work(number):
        note(Workload(work=1e9))
        return number, current_team.get() is not None

    strong_gpu(rate=1)
    nt.set_threads(2)
    assert [*trained_together(work, 7, "auto", 100)] == [(n, n >= 2) for n in range(7)]


@pytest.mark.parametrize("size", [100, 3 * 2**30], ids=["all at once", "two at a time"])
def test_trainings_in_step_equal_those_alone(opencl, fleets, size):
    nt.set_threads(runtime.default_thread_count())
    together = list(trained_together(lambda number: trained(opencl, number), 5, opencl, size))
    np.testing.assert_allclose(
        together, [trained("cpu", number) for number in range(5)], 1e-4, 1e-5
    )
    assert max(fleets) == (5 if size == 100 else 2)


def test_nested_trainings_share_one_launch_and_a_failure_harms_no_other(opencl, fleets):
    def group(outer):
        def member(number):
            return trained(opencl, number, 1e30 if (outer, number) == (1, 1) else 1)

        try:
            return list(trained_together(member, 3, opencl, 100))
        except nt.InputError as error:
            return str(error)

    threads = threading.active_count()
    first, failed, last = trained_together(group, 3, opencl, 100)
    assert "no longer finite" in failed
    np.testing.assert_allclose(
        [first, last], [[trained("cpu", n) for n in range(3)]] * 2, 1e-4, 1e-5
    )
    assert fleets[0] == 9
    assert (threading.active_count(), current_team.get()) == (threads, None)


@pytest.mark.parametrize(
    "kind", ["mlp", "classifier", "cwbc", pytest.param("oppo", marks=pytest.mark.slow)]
)
def test_the_folds_of_a_walk_forward_train_as_a_fleet(kind, opencl, fleets):
    bars = nt.synthetic.planted(1_900)
    on_cpu, in_step = (
        nt.walk_forward(tiny(kind, device=device), bars, train=1_300, every=200)
        for device in ("cpu", opencl)
    )
    assert max(fleets) == 3
    for ours, theirs in zip(in_step.folds, on_cpu.folds, strict=True):
        stored, expected = (dict(_arrays(fold.model.to_stored())) for fold in (ours, theirs))
        for name in expected:
            np.testing.assert_allclose(stored[name], expected[name], 2e-3, 2e-3, err_msg=name)


def _arrays(stored, path=""):
    yield from ((path + name, values) for name, values in stored.arrays.items())
    for name, part in stored.parts.items():
        yield from _arrays(part, f"{path}{name}/")


def test_the_members_of_an_ensemble_and_the_seeds_of_a_sweep_are_fleets(opencl, fleets, tmp_path):
    bars, model = nt.synthetic.planted(1_500), tiny("mlp", device=opencl)
    ensemble, twin = (nt.Ensemble(model, 4, device=one).fit(bars) for one in (opencl, "cpu"))
    assert (fleets, ensemble.evidence) == ([4], twin.evidence)
    nt.sweep(model, {"seed": [0, 1, 2]}, bars, train=600, every=300, jobs=1, out=tmp_path)
    assert fleets[1] == 3 * 2


def test_a_generation_of_all_searches_takes_three_launches(opencl, driver):
    bars = nt.synthetic.planted(1_500)
    model = nt.MLPAdvisor(device=opencl, population=20, evaluations=100)
    assert len(nt.walk_forward(model, bars, train=700, every=100).folds) == 8
    assert driver.launches == 5 * 3


def test_auto_moves_to_a_gpu_only_where_it_wins(strong_gpu, driver, fleets):
    expected = [trained("cpu", number) for number in range(6)]

    def train_all():
        found = [*trained_together(lambda number: trained("auto", number), 6, "auto", 100)]
        np.testing.assert_allclose(found, expected, 1e-4, 1e-5)

    train_all()
    assert driver.launches == 0
    strong_gpu(rate=10_000)  # enough for five of them, and not for one
    train_all()
    assert fleets[0] == 5
    strong_gpu(rate=1)
    launches = driver.launches
    np.testing.assert_allclose(trained("auto", 1), expected[1], 1e-4, 1e-5)
    assert driver.launches > launches
    x = np.ones((9, 2))
    assert nn.Fleet([nn.Dense(2)], 2).fit(x, x, 1).device.name.startswith("opencl")


def test_the_rule_counts_compiling_waiting_and_the_processors_threads(strong_gpu, monkeypatch):
    def wins(seconds, members=1, **costs):
        return Workload(seconds * THREAD_RATE, **costs).gpu(members, members) is not None

    assert [wins(1.9), wins(2.1)] == [False, True]
    assert not wins(10, compiling={"kernel": 5})
    assert [wins(1, 100, shared_seconds=1), wins(1, 100, own_seconds=1)] == [True, False]
    nt.set_threads(40)
    assert not wins(1e6)


def test_a_users_code_stays_on_the_main_thread():
    from sklearn.linear_model import Ridge

    class Watched(Ridge):
        def fit(self, *data, **options):
            threads.add(threading.current_thread())
            return super().fit(*data, **options)

    threads, bars = set(), nt.synthetic.planted(1_500)
    model = nt.Forecaster(learner=Watched(), features=[nt.features.returns(1)])
    nt.set_threads(2)
    nt.Ensemble(model, 2).fit(bars)
    nt.walk_forward(model, bars, train=1_000, every=250)
    assert threads == {threading.main_thread()}
