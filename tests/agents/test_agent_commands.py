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
    assert "had seed=0, not seed=1" in run.refused(*words(f"{training} --seed 1"))

    assert "is an input" in run.refused(*words(f"train cwbc {period} --trajectories a --out a"))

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
        ("--add OPPO.bd --out OPPO.bd", "writes no .bd file"),
        ("--agent action --out b", "Did you mean 'actions'"),
        ("--agent none.safetensors --out b", "no model file"),
        ("--passes 2 --min-profit 1e9 --out b", "nothing to save"),
        ("--start 2030 --out b", "no bars"),
        ("--add a --passes 0 --lot 3 --out b", "only merges"),
        ("--add a --passes 0 --capacity 0 --out b", "capacity"),
        ("--add a --passes 0 --end 2022-01-04 --out b", "past the end"),
    ]:
        assert message in run.refused(*words(f"collect BARS {line}"))


def test_a_model_collects_at_the_costs_of_its_training(run, bars):
    run(*words("train cwbc BARS --passes 20 --updates 4 --lot 3 --spread 33 --out m.st"))
    line = "collect BARS --agent m.st --passes 2 --out a"
    assert run.json(*words(line))["costs"].startswith("spread 33 points")
    assert run.json(*words(f"{line} --spread 5"))["costs"].startswith("spread 5 points")
    nt.Classifier(epochs=0).fit(bars).save("m.st")
    assert "holds a Classifier" in run.refused(*words(line))
