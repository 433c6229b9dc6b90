"""Full disks, closed pipes, signals and too little memory lose no work, and get one message."""

import errno
import json
import os
import signal
import subprocess
import sys
from pathlib import Path

import pytest

import neurotrade as nt
from neurotrade.cli.app import main
from neurotrade.evaluate import walking

linux = pytest.mark.skipif(sys.platform != "linux", reason="uses Linux's signals and limits")

BARS = "EURUSD.csv"
WALK = f"mlp {BARS} --evaluations 100 --every 200 --out model --report report.html"
# Each command, the files that it writes, and something that it prints.
WRITERS = {
    f"walk-forward {WALK}": (["model", "report.html"], "Buy and hold"),
    f"compare {WALK}": (["model", "report.html"], "Buy and hold"),
    f"train classifier {BARS} --epochs 1 --out model": (["model"], "Buy and hold"),
    f"test old {BARS} --report report.html --chart chart.html": (
        ["report.html", "chart.html"],
        "Buy and hold",
    ),
    f"sweep mlp {BARS} --evaluations 100 --every 1y --seeds 1 --jobs 1 --report report.html": (
        ["report.html", "runs/ranking.csv"],
        "Winner",
    ),
    "demo --report report.html": (["report.html"], "Buy and hold"),
    f"collect {BARS} --passes 2 --out passes": (["passes"], "Passes"),
    "transfer old --out model": (["model"], "Dense"),
}
each_writer = pytest.mark.parametrize("command", WRITERS, ids=lambda command: command.split()[0])


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("neurotrade.cli.demo._BARS", 300)
    monkeypatch.setattr("neurotrade.cli.demo._real_bars", lambda: None)
    bars = nt.synthetic.planted(1_200)
    bars.to_frame().to_csv(BARS)
    nt.Classifier(epochs=1, device="cpu").fit(bars[:600]).save("old")


def fill_the_disk(monkeypatch, names):
    replace = Path.replace

    def or_fail(partial, target):
        if target.name in {Path(name).name for name in names}:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
        return replace(partial, target)

    monkeypatch.setattr(Path, "replace", or_fail)


def unfinished():
    return list(Path().glob("unfinished-*"))


def in_a_process(command, **streams):
    words = [sys.executable, "-m", "neurotrade", *command.split()]
    return subprocess.run(words, text=True, timeout=600, **streams)


@each_writer
def test_a_full_disk_does_not_cost_the_results(command, capsys, monkeypatch):
    names, expected = WRITERS[command]
    fill_the_disk(monkeypatch, names)
    with pytest.raises(SystemExit, match="2"):
        main(command.split())
    printed = capsys.readouterr()
    assert expected in printed.out
    for name in names:
        assert f"Cannot write {Path(name)}: No space left on device. Free some" in printed.err


@pytest.mark.parametrize("command", ["walk-forward", "compare"])
def test_the_checkpoint_outlives_a_report_that_failed(command, run, monkeypatch):
    words = command, *WALK.split()
    whole = run(*words[:-4])
    fill_the_disk(monkeypatch, ["report.html"])
    assert "The same command continues from unfinished-" in run.refused(*words)
    assert nt.load("model").fitted
    monkeypatch.setattr(walking, "next_model", None)  # nothing is trained again
    assert run(*words, "--report", "elsewhere.html") == whole
    assert Path("elsewhere.html").exists()
    assert not unfinished()


@each_writer
def test_a_reader_that_has_gone_does_not_cost_the_files(command, run, monkeypatch):
    def gone(*_):
        raise BrokenPipeError(errno.EPIPE, "Broken pipe")

    monkeypatch.setattr("neurotrade.cli.printing.print_lines", gone)
    run(*command.split())
    assert all(map(os.path.exists, WRITERS[command][0]))
    assert not unfinished()


def test_a_pipe_that_is_closed_for_both_streams():
    reading, writing = os.pipe()
    os.close(reading)
    with open(writing, "w") as pipe:
        assert in_a_process(f"walk-forward {WALK}", stdout=pipe, stderr=pipe).returncode == 0
    assert {path.name for path in Path().iterdir()} == {BARS, "old", "model", "report.html"}


@linux
def test_output_to_a_full_disk():
    with open("/dev/full", "w") as full:
        done = in_a_process(f"walk-forward {WALK} --json", stdout=full, stderr=subprocess.PIPE)
    assert done.returncode == 2
    assert done.stderr.splitlines()[-1].startswith("Cannot print the results: No space left")
    assert nt.load("model").fitted


@pytest.mark.parametrize(
    ("name", "status"),
    [("SIGTERM", 143), ("SIGBREAK", 149) if sys.platform == "win32" else ("SIGHUP", 129)],
)
def test_a_signal_keeps_the_finished_folds(name, status, run, capsys, monkeypatch, request):
    number, train, save, folds = getattr(signal, name), walking.next_model, nt.MLPAdvisor.save, []
    before = signal.signal(number, signal.SIG_DFL)  # also under nohup
    request.addfinalizer(lambda: signal.signal(number, before))

    def signalled_in_the_second(*arguments):
        folds.append(arguments)
        if len(folds) == 2:
            signal.raise_signal(number)
        return train(*arguments)

    def signalled_again(*arguments):
        signal.raise_signal(number)
        save(*arguments)

    words = ["walk-forward", *WALK.split()]
    with monkeypatch.context() as patched:
        patched.setattr(walking, "next_model", signalled_in_the_second)
        patched.setattr(nt.MLPAdvisor, "save", signalled_again)
        with pytest.raises(SystemExit, match=str(status)):
            main([*words, "--json"])
    assert json.loads(capsys.readouterr().out)["folds"] == 1
    assert nt.load("model").fitted
    assert unfinished()
    assert signal.getsignal(number) == signal.SIG_DFL
    assert run.json(*words)["folds"] == 2


@pytest.mark.parametrize(
    ("error", "message"),
    [
        (MemoryError(), "Out of memory. Use fewer bars"),
        (ImportError("a.so: failed to map segment from shared object"), "Out of memory."),
        (OSError(errno.EMFILE, "Too many open files", "a"), "Cannot use a: Too many open files. U"),
    ],
)
def test_what_the_machine_refuses_is_one_message(error, message, run, monkeypatch):
    def refuse(*_):
        raise error

    monkeypatch.setattr(walking, "next_model", refuse)
    assert run.refused("walk-forward", *WALK.split()).startswith(message)
    if isinstance(error, MemoryError):
        assert message in run.refused("compare", *WALK.split())


def test_an_own_strategy_keeps_its_traceback(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    source = "import neurotrade as nt\nclass Rule(nt.Strategy):\n def stream(self): open('absent')"
    Path("opening_rule.py").write_text(source)
    with pytest.raises(FileNotFoundError):
        main(["walk-forward", "opening_rule.py:Rule", BARS])


@pytest.mark.parametrize("option", ["encoding", "symbol", "timezone", "source-timezone", "columns"])
def test_an_empty_option_is_refused(option, run):
    assert f"--{option} is empty" in run.refused("inspect", BARS, f"--{option}", "")


def test_an_empty_encoding_is_refused_in_python_too():
    with pytest.raises(nt.InputError, match="Unknown encoding ''"):
        nt.read_bars(BARS, encoding="")


@linux
@pytest.mark.parametrize("name", ["m" * 247, "m" * 255, "\u8d8b" * 85], ids=["247", "255", "wide"])
def test_the_longest_names_work(name, run, monkeypatch):
    words = "train", "mlp", BARS, "--evaluations", 100, "--out", name
    run(*words)
    model = nt.load(name)

    def interrupted(*_):
        interrupt = KeyboardInterrupt()
        interrupt.model = model
        raise interrupt

    monkeypatch.setattr(nt.MLPAdvisor, "fit", interrupted)
    run(*words, status=130)
    (beside,) = Path().glob("*-unfinished")
    assert nt.load(beside).fitted


@linux
def test_a_name_that_no_file_can_have_is_refused(run):
    Path("circle").symlink_to("circle")
    for name, cause in (("m" * 256, "name is too long"), ("circle", "links lead in a circle")):
        assert cause in run.refused("train", "mlp", BARS, "--out", name)
        with pytest.raises(nt.InputError, match=cause):
            nt.load(name)
    assert "name too long. Give a shorter name" in run.refused("compare", "m" * 256, BARS)
