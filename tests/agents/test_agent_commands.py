import pytest

import neurotrade as nt
from agent_reference import bd_file, play


@pytest.fixture
def bars(eurusd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    eurusd[:1200].to_frame().to_csv("EURUSD_H1.csv")
    return nt.read_bars("EURUSD_H1.csv")


def words(line):
    return line.replace("BARS", "EURUSD_H1.csv").split()


def test_collect_train_test_and_collect_again(run, bars):
    period = "BARS --end 2022-01"
    first = run.json(
        *words(f"collect {period} --agent actions --passes 30 --length 40 --lot 2 --out a")
    )
    expected = nt.collect("actions", bars[:"2022-01"], passes=30, length=40, lot=2)
    assert first == nt.Trajectories.load("a").summary() == expected.summary()

    training = (
        f"train cwbc {period} --trajectories a --updates 20 --rounds 2 --checkpoint c --out m.st"
    )
    assert run.json(*words(training))["sample"] == "in-sample"
    assert len(nt.load("m.st").history) == 2
    assert run.json(*words("test m.st BARS"))["sample"] == "out-of-sample"
    assert "no checkpoint of this" in run.refused(*words(f"{training} --seed 1"))

    assert "35 of 40 to" in run(*words(f"collect {period} --agent m.st --passes 5 --add a --out a"))
    run(*words("collect BARS --passes 2 --out late"))
    assert "past the end" in run.refused(*words(f"train cwbc {period} --trajectories late --out n"))


def test_importing_and_refusals(run, bars, tmp_path):
    actions = nt.collect("actions", bars, passes=1, length=30).actions
    accounts, _, profit = play(bars, nt.Broker(spread=10), 50, actions, 1, 1000)
    (tmp_path / "OPPO.bd").write_bytes(bd_file(bars, [(50, accounts, actions, profit)], "oppo"))
    summary = run.json(*words("collect BARS --add OPPO.bd --passes 0 --out a"))
    assert (summary["steps"], summary["best"]) == (30, profit)
    for line, message in [
        ("--add OPPO.bd --out OPPO.bd", "it is an input"),
        ("--agent action --out b", "Did you mean 'actions'"),
        ("--agent none.safetensors --out b", "no model file"),
        ("--passes 2 --min-profit 1e9 --out b", "nothing to save"),
        ("--start 2030 --out b", "no bars"),
    ]:
        assert message in run.refused(*words(f"collect BARS {line}"))
