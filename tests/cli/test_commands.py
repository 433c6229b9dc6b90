import json
import os
import shutil
import sys
import textwrap

import numpy as np
import pandas as pd
import pytest

import neurotrade as nt
from neurotrade.cli import demo, strategies
from neurotrade.cli.app import COMMANDS, main
from neurotrade.runtime.checkpoint import Checkpoint


@pytest.fixture
def file(shared):
    return shared / "data/EURUSD_H1_mt5_2022-2024.csv.gz"


def test_train_then_test_on_the_later_bars(run, file, eurusd, tmp_path):
    saved = tmp_path / "model.safetensors"
    period = "--start", "2023-01", "--end", "2023-07"
    settings = "--hidden", "4|2", "--hours", "22-6", "--features", "volume", "--seed", "3"
    trained = run.json("train", "mlp", file, *period, *settings, "--swap", "-7,2", "--out", saved)
    expected = nt.MLPAdvisor((4, 2), hours=(22, 6), features=["volume"], seed=3)
    expected.fit(eurusd["2023-01":"2023-07"], nt.Broker(swap=(-7, 2)))
    assert (nt.load(saved).weights == expected.weights).all()
    assert (trained["sample"], trained["stats"]["net_profit"]) == ("in-sample", expected.fitness)

    tested = run.json("test", saved, file, "--end", "2023-08", "--spread", "5")
    result = nt.backtest(expected, eurusd, nt.Broker(spread=5, swap=(-7, 2)), "2023-08", "2023-08")
    assert (tested["sample"], tested["stats"]["bars"]) == ("out-of-sample", 552)
    assert tested["stats"]["net_profit"] == result.stats["net_profit"]

    assert "Mixed: the model was trained on 503 of these bars" in run(
        "test", saved, file, "--start", "2023-07"
    )
    assert "no later bars" in run.refused("test", saved, file, "--end", "2023-07")
    assert "neurotrade walk-forward mlp BARS" in run.refused("test", "mlp", file)

    shown = run.json("inspect", saved)
    assert (shown["strategy"], shown["settings"]["features"]) == ("mlp", ["volume"])
    assert "swap" in shown["costs"]
    assert "Has seen EURUSD H1, 2023-01-02" in run("inspect", saved)
    assert "Leave out the options" in run.refused("inspect", saved, "--spread", 5)


def test_walk_forward_prints_three_columns_and_saves_the_newest(run, file, eurusd, tmp_path):
    words = "walk-forward", "mlp", file, "--train", "1000", "--every", "2w", "--end", "2022-05"
    result = nt.walk_forward(nt.MLPAdvisor(), eurusd, train=1_000, every="2w", end="2022-05")
    printed = run(*words, "--out", tmp_path / "model")
    for expected in ("Out-of-sample", "In-sample", "Buy and hold", "spread of at least 10 points"):
        assert expected in printed
    assert f"{result.stats['net_profit']:+,.2f}" in printed
    assert (nt.load(tmp_path / "model").weights == result.model.weights).all()
    figures = run.json(*words)
    assert figures["in_sample"]["net_profit"] > 0 > figures["buy_and_hold"]["net_profit"]


def test_buy_and_hold_has_no_profit_factor(run, file):
    words = (
        "mlp",
        file,
        "--start",
        "2022-11",
        "--end",
        "2022-11",
        "--every",
        "1y",
        "--commission",
        3,
    )
    assert run.json("walk-forward", *words)["buy_and_hold"]["profit_factor"] is None
    (row,) = (line for line in run("compare", *words).splitlines() if line.startswith("Buy and"))
    assert "n/a" in row


def test_too_few_bars_to_judge_get_a_remedy(capsys, file):
    with pytest.raises(SystemExit, match="0"):
        main(["walk-forward", "mlp", str(file), "--end", "2022-01", "--every", "1mo"])
    assert "bars were left to trade. --train 25" in capsys.readouterr().err


def test_a_users_own_strategy_gets_options(run, file, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / "my_rules.py").write_text(
        textwrap.dedent("""
        import neurotrade as nt

        class Always(nt.Strategy):
            warmup = 0
            def __init__(self, lots, spread=1):
                self.lots = lots * spread
            def replace(self):
                return self
            def stream(self):
                print("This must not spoil the JSON.")
                return self
            def update(self):
                return nt.Decision(self.lots)
        """)
    )
    strategy = f"{tmp_path / 'my_rules.py'}:Always"
    options = "--lots", "0.1", "--strategy-spread", "2", "--train", "100", "--end", "2022-01"
    figures = run.json("walk-forward", strategy, file, *options)
    assert figures["settings"]["lots"] == 0.2
    assert figures["stats"]["net_profit"] == figures["buy_and_hold"]["net_profit"]


def test_a_moved_clock_cannot_be_forgotten(run, file, tmp_path):
    saved = tmp_path / "model"
    run("train", "mlp", file, "--end", "2022-02", "--shift", "-7h", "--out", saved)
    assert "read with --shift -7h" in run.refused("test", saved, file)
    assert run.json("test", saved, file, "--shift", "-7h")["sample"] == "out-of-sample"
    assert "ends 7h later" in run.refused("test", saved, file, "--shift", "0h")
    run("compare", saved, file, "--shift", "-7h", "--out", tmp_path / "best")
    run("export", tmp_path / "best")
    assert b"bars read with --shift -7h" in (tmp_path / "best.onnx").read_bytes()
    run("export", saved, "--out", tmp_path / "advisor.mqh")
    assert 'bars read with "--shift -7h"' in (tmp_path / "advisor.mqh").read_text()


def test_options_as_people_type_them(run, eurusd, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    bars = eurusd[:300]
    bars.assign(gap=bars.close - bars.open, **{"20": bars.high}).to_frame().to_csv("EURUSD.csv")
    words = "Train", "--Stop_Loss=200", "MLP", "EURUSD.csv", "--evaluations", 100
    settings = run.json(*words, "--features", "gap,", "--features", 20, "--out", "a")["settings"]
    assert (settings["features"], settings["stop_loss"]) == (["gap", "20"], 200)
    assert "give a file name before --json" in run.refused(*words, "--out", "--json")
    assert "no strategy is named" in run.refused("train", "mpl", "EURUSD.csv", "--window", 3)
    assert "end in .html" in run.refused("compare", "--report", "a", "mlp", "EURUSD.csv")
    assert "two names" in run.refused("test", "a", "EURUSD.csv", "--chart=b.htm", "--report=b.htm")
    assert {path.name for path in tmp_path.iterdir()} == {"EURUSD.csv", "a"}


@pytest.mark.parametrize("command", ["walk-forward", "compare"])
def test_the_model_is_saved_though_nobody_reads_on(run, file, tmp_path, monkeypatch, command):
    def gone(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("neurotrade.cli.printing.print_lines", gone)
    monkeypatch.chdir(tmp_path)
    run(command, "mlp", file, "--end", "2022-02", "--every", "1y", "--out", "model", status=130)
    assert nt.load("model").fitted


def test_a_read_only_working_folder_is_left_alone(run, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("os.access", lambda path, mode: (str(path), mode) != (".", os.W_OK))
    monkeypatch.setattr("neurotrade.runtime.checkpoint._LEAST_PAUSE", 0)
    assert run.json("walk-forward", "mlp", file, "--end", "2022-01", "--every", "1y")["folds"] == 1


def test_a_decimal_comma_is_not_taken_for_a_pair(run, file):
    assert "write 3.5. For entry and exit, write 3.0,5.0" in run.refused(
        "inspect", file, "--commission", "3,5"
    )
    assert "without a comma" in run.refused("inspect", file, "--deposit", "10,000")
    assert "without a comma" in run.refused("walk-forward", "mlp", file, "--train", "2,000")
    assert "--grid window=2,5" in run.refused("sweep", "mlp", file, "--window", "2,5")
    assert "7 USD per lot on entry" in run.json("inspect", file, "--commission", "7,0")["costs"]


def test_the_demo_finds_the_planted_edge_and_judges_the_real_bars(run):
    real = run.json("demo")
    assert (real["market"], real["stats"]["bars"]) == ("real", 6_225 * 2 // 3)
    assert real["control"]["edge"]
    assert real["verdict"]["outcome"] != "too little data"


def test_the_demo_buys_at_the_ask_prices_of_its_file_and_sells_below_them(run, monkeypatch):
    def buy_and_sell_in_turn(_, bars, **options):
        results.append(nt.backtest(np.resize([0.01, 0, 0, 0, 0], len(bars)), bars))
        return results[-1]

    results = []
    monkeypatch.setattr(nt, "walk_forward", buy_and_sell_in_turn)
    run("demo")
    asks, trades = pd.read_csv(demo._real_bars()), results[-1].trades
    opens = asks["Open"].set_axis(pd.to_datetime(asks["Time"], dayfirst=True))
    assert trades["entry_time"].dt.hour.nunique() == 24  # the rollover too
    np.testing.assert_allclose(trades["entry_price"], opens[trades["entry_time"]], atol=1e-9)
    sold = trades[:-1]  # the end of the bars closes the last trade
    below = opens[sold["exit_time"]].to_numpy() - sold["exit_price"]
    assert below.min() == pytest.approx(0.0001)


def test_the_demo_runs_without_its_extra_and_names_it(capsys, monkeypatch):
    monkeypatch.setitem(sys.modules, "gym_anytrading", None)
    monkeypatch.setattr("neurotrade.cli.demo._BARS", 300)
    with pytest.raises(SystemExit, match="0"):
        main(["demo"])
    printed = capsys.readouterr()
    assert "Next step: " in printed.out.splitlines()[-1]
    assert 'pip install "neurotrade[demo]"' in printed.err
    assert printed.err.splitlines()[-1].split()[:2] == ["neurotrade", "compare"]


def test_the_same_command_goes_on_with_a_training(run, file, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    words = "train", "classifier", file, "--end", "2022-02", "--epochs", 4, "--device", "cpu"
    run(*words, "--out", "whole")
    note, epochs = Checkpoint.note, []

    def interrupted(checkpoint, snapshot):
        note(checkpoint, snapshot)
        epochs.append(snapshot)
        if len(epochs) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(Checkpoint, "note", interrupted)
    assert "The same command continues" in run(*words, "--out", "model", status=130)
    run(*words, "--out", "model")
    assert len(epochs) == 4
    assert (tmp_path / "model").read_bytes() == (tmp_path / "whole").read_bytes()
    assert {path.name for path in tmp_path.iterdir()} == {"model", "whole"}


def test_inspect_reads_every_dialect_from_its_content(run, shared, tmp_path):
    for name, expected in json.loads((shared / "dialects/expected.json").read_text()).items():
        neutral = shutil.copyfile(shared / "dialects" / name, tmp_path / "[bold]bars.txt")
        if name == "bad_4.csv":  # which only `read_bars` refuses
            assert run.json("inspect", neutral)["ticks"] > 1
        elif "error" in expected:
            message = run.refused("inspect", neutral).lower()
            assert all(part.lower() in message for part in expected["error"]), name
        else:
            assert run.json("inspect", neutral)["bars"] == expected["rows"], name
    settled = run("inspect", shared / "dialects/bad_1.csv", "--date-order", "dmy")
    assert "2024-04-03 08:00" in settled


def test_inspect_shows_costs_or_what_is_missing(run, shared):
    cross = shared / "data/EURGBP_H1_mt5_2022-2024.csv.gz"
    assert "--conversion" in run.json("inspect", cross)["needs"]
    found = run.json(
        "inspect", cross, "--conversion", shared / "data/GBPUSD_H1_mt5_2022-2024.csv.gz"
    )
    assert (found["digits"], found["needs"]) == (5, None)
    assert "at least 20 points" in found["costs"]
    assert "[/red]" in run("inspect", cross, "--symbol", "[/red]")


def test_bad_input_is_one_message_and_loses_nothing(run, shared, tmp_path):
    file = shutil.copyfile(shared / "dialects/mt5_bars_h1.csv", tmp_path / "EURUSD.csv")
    before, out = file.read_bytes(), ("--out", tmp_path / "model")
    other = shared / "data/GBPUSD_H1_mt5_2022-2024.csv.gz"
    for command in ("train mlp", "walk-forward mlp", "compare mlp", "collect"):
        assert "writes no .csv file" in run.refused(*command.split(), other, "--out", file)
    assert "neurotrade export" in run.refused("train", "mlp", file, "--out", tmp_path / "a.ONNX")
    with pytest.raises(nt.InputError, match="end in .html"):
        nt.report(nt.buy_and_hold(nt.read_bars(file)), file)
    assert "does not exist" in run.refused("train", "mlp", file, "--out", tmp_path / "no/model")
    assert "hidden must list" in run.refused("train", "mlp", file, "--hidden", "4|x", *out)
    assert "Did you mean 'mlp'" in run.refused("train", "mpl", file, *out)
    assert "no bars from" in run.refused("train", "mlp", file, "--start", "2031", *out)
    assert "not a neurotrade model" in run.refused("test", file, file)
    assert [*tmp_path.iterdir()] == [file]
    assert file.read_bytes() == before


def test_a_checkout_that_is_not_installed_has_a_version(run, monkeypatch):
    monkeypatch.setattr("importlib.metadata.distributions", lambda name: [])
    assert run("--version") == "neurotrade checkout\n"


def test_devices(run, opencl):
    found = run.json("devices")
    assert found["cpu"]["threads"] == nt.get_threads()
    assert found["opencl"][0]["name"] in " ".join(run("devices").split())


@pytest.mark.parametrize("command", COMMANDS)
def test_help(run, command):
    assert "--help" in run(command, "--help")


def test_a_preset_goes_only_to_the_strategies_that_have_presets(run):
    assert "--preset" not in run("train", "forecaster", "--help")
    assert "--preset" in run("train", "mlp", "--help")
    made = strategies.make(["forecaster", "cwbc"], {"preset": "article"})
    assert [model.preset for model in made] == [None, "article"]


def test_a_test_keeps_the_digits_and_the_conversion_bars_of_the_training(run, shared, tmp_path):
    cross, rates = (
        shared / f"data/{name}_H1_mt5_2022-2024.csv.gz" for name in ("EURGBP", "GBPUSD")
    )
    terms, saved = ("--conversion", rates, "--digits", 6), tmp_path / "model"
    run("train", "mlp", cross, *terms, "--end", "2022-02", "--out", saved)
    assert run.json("test", saved, cross) == run.json("test", saved, cross, *terms)


def test_a_test_keeps_the_symbol_and_the_costs_of_the_training(run, eurusd, tmp_path):
    file, saved = tmp_path / "bars.csv", tmp_path / "model"
    eurusd[:600].to_frame().to_csv(file)
    market = "--symbol", "MINE", "--asset", "fx", "--currency", "EUR", "--conversion", "0.9"
    costs = "--commission", "3.5", "--spread", "15", "--swap", "-7,2"
    trained = run.json("train", "mlp", file, *market, *costs, "--end", "2022-01-20", "--out", saved)
    tested = run.json("test", saved, file)
    assert (tested["symbol"], tested["costs"]) == ("MINE", trained["costs"])
    finer = run.json("test", saved, file, "--digits", "6")
    assert "spread 150 points" in finer["costs"]
    assert finer["stats"]["net_profit"] == tested["stats"]["net_profit"]
    floored = run.json("test", saved, file, "--spread-floor", "30")["costs"]
    assert "at least 30 points" in floored
    assert "commission 3.5 EUR" in floored
    assert "no commission" in run.json("test", saved, file, "--symbol", "EURUSD")["costs"]


@pytest.mark.parametrize("name", ["signal.py", "rule.v2.py"])
def test_a_strategy_file_that_python_cannot_import(run, file, tmp_path, monkeypatch, name):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    (tmp_path / name).write_text("class Rule: ...")
    assert "Rename the file" in run.refused("walk-forward", f"{tmp_path / name}:Rule", file)
