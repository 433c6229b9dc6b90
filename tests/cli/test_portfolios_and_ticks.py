import re
from pathlib import Path

import pytest

import neurotrade as nt
from neurotrade.cli import markets
from neurotrade.cli.app import main

QUICK = "--evaluations", 200, "--hours", "0-24"
ADVISOR = nt.MLPAdvisor(evaluations=200, hours=(0, 24))
NAMES = "EURUSD", "GBPUSD", "EURGBP"


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def files(shared):
    return [shared / f"data/{name}_H1_mt5_2022-2024.csv.gz" for name in NAMES]


@pytest.fixture
def ticks(shared):
    return shared / "data/ticks/EURUSD_ticks_2025-09.csv.gz"


def test_several_files_are_one_portfolio(run, files):
    words = (
        "walk-forward",
        "mlp",
        *files,
        *QUICK,
        "--train",
        999,
        "--every",
        "1mo",
        "--end",
        "2022-05",
    )
    found, text = run.json(*words), run(*words, "--out", "all.safetensors", "--report", "all.html")
    markets = dict(zip(NAMES, map(nt.read_bars, files), strict=True))
    result = nt.walk_forward(ADVISOR, markets, train=999, every="1mo", end="2022-05")
    assert found["stats"]["net_profit"] == result.stats["net_profit"]
    for name, part in result.by_symbol.items():
        assert found["by_symbol"][name]["net_profit"] == part.stats["net_profit"]
        assert f"{part.stats['net_profit']:+,.2f}" in text
    correlation = result.correlations.loc["EURUSD", "EURGBP"]
    assert found["correlations"]["EURUSD"]["EURGBP"] == correlation
    assert f"{correlation:+.2f}" in text.partition("Correlations")[2]
    assert list(nt.load("all.safetensors")) == list(NAMES)


def test_models_are_trained_tested_compared_and_exported_by_symbol(run, files):
    run("train", "mlp", *files[:2], *QUICK, "--end", "2022-03", "--commission", 3, "--out", "m")
    period = "--end", "2022-04"
    both, one = (run.json("test", "m", *some, *period) for some in (files, files[1:2]))
    assert (both["symbol"], both["start"][:10]) == ("EURUSD,GBPUSD", "2022-04-01")
    assert both["by_symbol"]["GBPUSD"]["net_profit"] == one["stats"]["net_profit"]
    assert "commission" in one["costs"]
    # The refusal of the dates only serves to show standard error.
    assert "There is no file for GBPUSD" in run.refused(
        "test", "m", *files[::2], "--end", "2022-02"
    )
    found = run.json("compare", "m", "mlp", *files[:2], *QUICK, *period, "--every", "1y")
    ranked = {row["name"]: row for row in found["ranking"]}
    assert ranked["m"]["net_profit"] == both["stats"]["net_profit"]
    assert list(ranked["mlp"]["by_symbol"]) == ["EURUSD", "GBPUSD"]
    assert "--symbol: EURUSD, GBPUSD" in run.refused("export", "m", "--symbol", "USDJPY")
    run("export", "m", "--symbol", "gbpusd.m", "--out", "gbp.mqh")
    run("export", "m", "--out", "all.mq5")
    experts = {name: Path(f"all-{name}.mq5").read_text() for name in NAMES[:2]}
    assert all(f'TradedSymbol = "{name}"' in text for name, text in experts.items())
    assert len({re.findall(r"Magic = (\d+)", text)[0] for text in experts.values()}) == 2
    assert "are for EURUSD, GBPUSD" in run.refused("test", "m", files[2])
    assert "given twice" in run.refused("test", "m", files[0], files[0])


def test_files_in_utc_join_files_in_server_time(run, files):
    euro, pound = (nt.read_bars(file)[:"2022-02"] for file in files[:2])
    in_utc = euro.to_timezone("UTC", "Europe/Athens").to_frame().tz_localize("UTC")
    in_utc.to_csv("EURUSD vendor.csv")
    pound.to_frame().to_csv("cable.csv")
    paths = "EURUSD vendor.csv", "cable.csv"
    words = "walk-forward", "mlp", *paths, *QUICK, "--train", 500, "--every", "1y"
    assert 'as in --symbol "EURUSD@cable"' in run.refused(*words)
    assert "no such file" in run.refused(*words, "--symbol", "GBPUSD@pound")
    named = "--symbol", "GBPUSD@Cable"
    assert "--timezone Europe/Athens" in run.refused(*words, *named)
    assert "--timezone" in run.json("inspect", *paths, *named)["needs"]

    result = nt.walk_forward(ADVISOR, {"EURUSD": euro, "GBPUSD": pound}, train=500, every="1y")
    for clock in (
        ["--shift", "2h@vendor"],
        ["--timezone", "Europe/Athens", "--source-timezone", "Europe/Athens"],
        ["--timezone", "America/New_York", "--shift", "7h"],
        ["--timezone", "Europe/Athens"],
    ):
        found = run.json(*words, *named, *clock, "--out", "m")
        assert found["stats"]["net_profit"] == result.stats["net_profit"]
    assert [one.training.clock for one in nt.load("m").values()] == [" ".join(clock), ""]
    seen = run.json("inspect", *paths, *named, *clock)
    assert (seen["shared_period"][0], seen["needs"]) == ("2022-01-03 00:00", None)
    assert run.json("inspect", paths[1], "--symbol", "A@Z")["symbol"] == "A@Z"
    exported = Path(paths[1]).rename("A@Z_H1.csv")
    assert run.json("inspect", exported, "--symbol", "A@Z")["symbol"] == "A@Z"


def test_daily_bars_with_offsets_get_the_same_times_in_a_portfolio():
    frame = nt.synthetic.random_walk(200, timeframe="D1").to_frame().tz_localize("Europe/London")
    paths = [Path("EURUSD.csv"), Path("GBPUSD.csv")]
    for path in paths:
        frame.to_csv(path)
    zones = {"source_timezone": "America/New_York", "timezone": "Europe/Athens"}
    together = markets.read(paths, zones).by_name["EURUSD"]
    assert together.seconds.tolist() == nt.read_bars(paths[0], **zones).seconds.tolist()


def test_the_deals_of_a_test_can_be_read_again(run, files):
    words = "walk-forward", "mlp", files[0], *QUICK, "--train", 500, "--end", "2022-03"
    stats = run.json(*words, "--every", "1mo", "--deals", "deals.csv")["stats"]
    audited = run.json("audit", "deals.csv")
    assert (audited["symbols"], audited["stats"]["net_profit"]) == (["EURUSD"], stats["net_profit"])
    run(*words, "--every", "1y", "--deals", "deals.csv")
    Path("bars.csv").write_text("time,open,high,low,close")
    assert "has no deals" in run.refused(*words, "--deals", "bars.csv")


def test_a_saved_walk_forward_says_how_to_keep_retraining(files, capsys):
    words = "walk-forward", "mlp", files[0], *QUICK, "--train", 500, "--end", "2022-03"
    for every, told in (("30 days", True), ("400 days", False)):
        with pytest.raises(SystemExit, match="0"):
            main([*map(str, words), "--every", every, "--out", "my model"])
        command = f'`neurotrade trade "my model" --train 500 --every "{every}"`'
        assert (command in capsys.readouterr().err) is told


def test_tries_are_counted(run, files):
    run("train", "mlp", files[0], *QUICK, "--end", "2022-01", "--out", "m")
    walk = "walk-forward", "mlp", files[0], *QUICK, "--train", 500, "--every", "1y"
    for words in (walk, ("test", "m", files[0])):
        assert run.json(*words, "--end", "2022-03", "--trials", 6)["verdict"]["trials"] == 6
    assert "from --start 2030. The bars go" in run.refused("test", "m", files[0], "--start", 2030)


def test_the_strategy_comes_before_the_files(run, files):
    for words in ([files[0]], [files[0], "mlp"]):
        assert "Name a strategy first" in run.refused("walk-forward", *words)


def test_the_help_of_every_names_the_real_intervals(run):
    text = " ".join(run("walk-forward", "--help").split())
    assert f"{nt.Forecaster.retrain_every} for the forecaster" in text
    assert f"{nt.MLPAdvisor.retrain_every} for the MLP advisor" in text
    assert f"{nt.Strategy.retrain_every} for other" in text


def test_a_sweep_has_separate_markets_unless_asked(run, files):
    words = "sweep", "mlp", *files[:2], *QUICK, "--seeds", 1, "--every", "5y", "--jobs", 1
    assert [row["market"] for row in run.json(*words)["trials"]] == ["EURUSD", "GBPUSD"]
    found = run.json(*words, "--portfolio", "--report", "sweep.html")
    assert [row["market"] for row in found["trials"]] == ["EURUSD+GBPUSD"]
    assert list(nt.load(found["model"])) == list(found["by_symbol"])


def test_commands_trade_on_a_file_of_ticks(run, ticks):
    read = nt.read_ticks(ticks)
    seen = run.json("inspect", ticks)
    assert (seen["ticks"], seen["bars"], seen["widest_spread"]) == (434_926, 168, 250)
    sizing = "--stop-loss", "2atr", "--risk", 0.002
    run(
        "train",
        "mlp",
        ticks,
        *QUICK,
        *sizing,
        "--timeframe",
        "M5",
        "--end",
        "2025-09-25",
        "--out",
        "m",
    )
    found = run.json("test", "m", ticks)
    result = nt.backtest(nt.load("m"), read.bars("5min"), start="2025-09-26", finer=read)
    assert (found["timeframe"], found["stats"]["net_profit"]) == ("M5", result.stats["net_profit"])
    assert "ticks" in found["costs"]
    assert run.json("collect", ticks, "--passes", 2, "--out", "p")["trajectories"] == 2


def test_sizing_and_a_firms_rules_are_options(run, files):
    run("train", "mlp", files[0], *QUICK, "--lot", 0.1, "--end", "2022-03", "--out", "m")
    sizing = "--risk", 0.02, "--stop-loss", "3atr"
    found = run.json("test", "m", files[0], *sizing, "--daily-loss", 0.03, "--total-loss", 0.1)
    model = nt.load("m")
    model.lot, model.stop_loss, model.risk = None, "3atr", 0.02
    firm = nt.Broker(daily_loss=0.03, total_loss=0.1)
    breach = nt.backtest(model, nt.read_bars(files[0]), firm, start="2022-04").breach
    assert (found["breach"]["rule"], found["breach"]["equity"]) == (breach.rule, breach.equity)
    assert "needs a stop" in run.refused("test", "m", files[0], "--risk", 0.01)
