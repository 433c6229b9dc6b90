"""The core among forks, threads, signals and old processors."""

import copy
import json
import multiprocessing
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import neurotrade as nt
from processes import python, python_on_an_old_processor

posix = pytest.mark.skipif(os.name != "posix", reason="needs fork and signals")

FIT = """
        import neurotrade as nt
        nt.set_threads(2)
        bars = nt.synthetic.planted(2_000)
        def fit():
            return nt.MLPAdvisor("3|2", evaluations=500).fit(bars)
"""


@posix
def test_a_forked_child_trains_alike():
    script = """
        import os
        parent = fit().weights
        if os.fork() == 0:
            os._exit(int(not (fit().weights == parent).all()))
        print(os.wait()[1])
    """
    assert python(FIT + script) == "0"


@posix
def test_ctrl_c_stops_an_endless_fit_that_other_threads_run_beside():
    script = """
        from processes import press_ctrl_c_once_training_reports
        fit()
        model = nt.MLPAdvisor(evaluations=10**12)
        press_ctrl_c_once_training_reports()
        try:
            model.fit(bars)
        except KeyboardInterrupt as interrupt:
            print(model.training, nt.backtest(interrupt.model, bars).sample)
        model.evaluations = 500
        print(model.fit(bars).fitness > 0)
    """
    assert python(FIT + script).split() == ["None", "in-sample", "True"]


@posix
def test_ctrl_c_in_the_command_reports_and_saves_what_is_finished(shared, tmp_path):
    file, out = shared / "data/EURUSD_M15_mt5_2022-2024.csv.gz", tmp_path / "model"
    words = "walk-forward", "mlp", file, "--every", "1", "--out", out, "--json"
    with subprocess.Popen(
        [sys.executable, "-m", "neurotrade", *words],
        cwd=tmp_path,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        assert any(re.match(rb"Walk-forward: [1-9]\d* of ", line) for line in process.stderr)
        process.send_signal(signal.SIGINT)
        printed = json.loads(process.communicate(timeout=600)[0])
    assert (process.returncode, printed["interrupted"]) == (130, True)
    assert printed["folds"] > 0
    assert nt.load(out).fitness > 0


def test_models_fitted_at_once_equal_their_serial_fits():
    bars = nt.synthetic.planted(3_000)

    def fit(seed):
        return nt.MLPAdvisor("4", seed=seed, evaluations=1_000).fit(bars).weights.tobytes()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(fit, range(8))) == list(map(fit, range(8)))


def test_a_model_travels_through_a_spawned_worker():
    bars = nt.synthetic.planted(500)
    model = nt.MLPAdvisor().fit(bars)
    with multiprocessing.get_context("spawn").Pool(1) as pool:
        returned = pool.apply(copy.deepcopy, [model])
    assert returned.predict(bars).tobytes() == model.predict(bars).tobytes()
    assert returned.training == model.training


def test_trains_on_an_old_processor():
    script = """
        from neurotrade._core import runtime
        network = nt.nn.Sequential([nt.nn.LSTM(3), nt.nn.Dense(1)], device="cpu")
        network.fit(bars.close[:40].reshape(10, 4, 1), bars.open[:10, None], epochs=1)
        print(runtime.active_isa(), fit().fitness, nt.indicators.cci(bars.close)[-1])
    """
    emulated = python_on_an_old_processor(FIT + script)
    assert emulated == python(FIT + script, NEUROTRADE_ISA="baseline")


def test_loading_and_streaming_import_nothing_heavy(tmp_path):
    nt.MLPAdvisor().fit(nt.synthetic.planted(500)).save(tmp_path / "model")
    script = f"""
        import sys, neurotrade as nt
        nt.load({str(tmp_path / "model")!r}).stream().update(time=0, open=1, high=1, low=1, close=1)
        print(*{{"pandas", "pyarrow", "plotly", "pyopencl", "rich", "click"}} & set(sys.modules))
    """
    assert python(script) == ""
