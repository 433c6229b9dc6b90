import runpy
import sys
from pathlib import Path

import pytest

import neurotrade as nt
from processes import python

EXAMPLES = Path(__file__).resolve().parents[2] / "examples"
QUICK = ("--end", "2022-02", "--epochs", 2, "--device", "cpu")


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, bars):
    monkeypatch.chdir(tmp_path)
    bars.to_frame().to_csv("EURUSD_H1.csv")


def example(monkeypatch, capsys, name, *words):
    monkeypatch.setattr(sys, "argv", [name, *map(str, words)])
    runpy.run_path(str(EXAMPLES / name), run_name="__main__")
    return capsys.readouterr().out


def test_from_a_donor_to_a_verdict(run):
    trained = run("train", "autoencoder", "EURUSD_H1.csv", "--kind", "dense", *QUICK, "--out", "d")
    assert "Kept epoch 2 of 2" in trained
    before = Path("d").read_bytes()
    assert "VAE" in run("transfer", "d")
    cut = ("--keep", 2, "--add", "Dense(8, tanh)", "--add", "Dropout(0.2)")
    layers = run.json("transfer", "d", *cut, "--out", "new")["layers"]
    assert [(layer["kind"], layer["frozen"]) for layer in layers] == [
        *(("Flatten", True), ("Dense", True)),
        *(("Dense", False), ("Dropout", False), ("Dense", False)),
    ]
    assert run.json("transfer", "new")["layers"] == layers
    assert not any(x["frozen"] for x in run.json("transfer", "d", "--no-freeze")["layers"])

    settings = ("--donor", "new", "--threshold", 0.1, "--checkpoint", "run", *QUICK)
    assert "frozen" in run("train", "classifier", "EURUSD_H1.csv", *settings, "--out", "m")
    assert run.json("transfer", "m")["layers"] == layers
    assert len(Path("run.epochs.csv").read_text().splitlines()) == 3
    assert Path("d").read_bytes() == before

    printed = run("test", "m", "EURUSD_H1.csv", "--chart", "chart.html")
    assert "held-out bars, 2022-03-01" in printed
    assert "candlestick" in Path("chart.html").read_text("utf-8")
    scores = nt.load("m").evaluate(nt.read_bars("EURUSD_H1.csv"))
    assert run.json("test", "m", "EURUSD_H1.csv")["forecasts"]["error"] == scores.error


def test_a_donor_needs_no_known_symbol(run):
    Path("EURUSD_H1.csv").rename("prices.csv")
    assert len(run.json("train", "autoencoder", "prices.csv", *QUICK, "--out", "d")["error"]) == 2


def test_walk_forward_with_a_donors_file(run, donor):
    donor.save("d")
    settings = ("--donor", "d", "--layers", "8,8", "--threshold", 0.1, *QUICK[2:])
    printed = run.json("walk-forward", "classifier", "EURUSD_H1.csv", "--train", 1000, *settings)
    assert printed["sample"] != "out-of-sample"


def test_refusals_leave_the_donor_whole(run, donor):
    donor.save("d")
    nt.nn.Sequential([nt.nn.Dense(1)]).build([1]).save("net")
    before = Path("d").read_bytes()
    training = ("classifier", "EURUSD_H1.csv", "--donor", "d")
    for words, reason in [
        (("transfer", "d", "--out", "d"), "is an input"),
        (("train", *training, "--out", "d"), "is an input"),
        (("walk-forward", *training, "--out", "d"), "is an input"),
        (("train", *training, "--checkpoint", "d", "--out", "m"), "no checkpoint"),
        (("train", *training, "--features", "gap", "--out", "m"), "other inputs"),
        (("transfer", "d", "--keep", 8, "--out", "m"), "past the donor's last layer"),
        (("transfer", "d", "--add", "LSTM(4)", "--out", "m"), "takes a sequence"),
        (("transfer", "net"), "A donor is"),
        (("test", "d", "EURUSD_H1.csv"), "does not trade"),
    ]:
        assert reason in run.refused(*words)
    assert Path("d").read_bytes() == before
    assert not Path("m").exists()


def test_loading_and_streaming_import_nothing_heavy(donor, train):
    nt.Classifier(donor, epochs=1).fit(train).save("m")
    script = """
        import sys, neurotrade as nt
        nt.load("m").stream().update(time=0, open=1, high=1, low=1, close=1, volume=1)
        print({"pandas", "plotly", "pyopencl", "rich", "click"} & set(sys.modules))
    """
    assert python(script) == "set()"


@pytest.mark.parametrize(
    ("start", "count", "first", "last", "weight"),
    [
        (None, 419, "0;-23.367760;22.763861", "418;-0.150321;0.001018", "1.9871235634"),
        (50 * 1710 / 32767, 317, "0;7.317991;2.227717", "316;0.161282;0.001005", "2.0127788982"),
        (0, 421, "0;-23.994000;24.000000", "420;-0.150667;0.001023", "1.9870950482"),
    ],
)
def test_the_single_neuron(monkeypatch, capsys, start, count, first, last, weight):
    words = () if start is None else ("--start", start)
    printed = example(monkeypatch, capsys, "single_neuron.py", *words)
    rows = Path("Cost.csv").read_text().splitlines()
    assert (len(rows), rows[0], rows[-1]) == (count, first, last)
    assert f"w = {weight} " in printed
    assert "nt.nn: w = 2.0000" in printed
    assert Path("Cost.html").exists()


def test_the_four_models(monkeypatch, capsys):
    words = ("EURUSD_H1.csv", "--end", "2022-03", "--seeds", 2, "--epochs", 2)
    printed = example(monkeypatch, capsys, "transfer_learning.py", *words)
    rows = [line.split(" | ") for line in printed.splitlines() if line[3:4] == ":"]
    assert [row[0][2] for row in rows] == list("ABCD")
    assert all(0.15 < float(row[1]) < 0.26 for row in rows)
