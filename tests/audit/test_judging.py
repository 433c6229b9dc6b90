import numpy as np
import pytest

import neurotrade as nt
import report_files as files


def walk(seed, count=3_000):
    return nt.synthetic.random_walk(count + seed, seed)


def momentum(strength, count=12_000, seed=0, **terms):
    bars = nt.synthetic.planted(count, strength=strength, seed=seed)
    return bars, nt.backtest(
        0.1 * np.sign(bars.close - bars.open), bars, nt.Broker(spread=2, swap=0), **terms
    )


@pytest.mark.parametrize(
    ("advisor", "named"),
    [
        (files.martingale, {"martingale"}),
        (files.grid, {"grid"}),
        (lambda bars: files.grid(bars, growth=1.5), {"grid", "martingale"}),
        (files.patient, {"held losers"}),
    ],
)
def test_a_smooth_balance_on_a_random_walk_is_named_and_no_edge(advisor, named, tmp_path):
    """Of several runs it takes the straightest, as a seller would."""
    runs = {advisor(bars): bars for bars in map(walk, range(8))}
    result = max(runs, key=lambda run: run.stats["lr_correlation"])
    assert result.stats["lr_correlation"] > 0.9
    for tester in (True, False):
        history = nt.read_report(
            files.write_page(tmp_path / "a.html", files.mt5_rows(result, tester))
        )
        for markets in (None, runs[result]):
            found = nt.audit(history, markets, trials=1)
            assert (
                found.flatteries.keys() - {"held losers", "few trades"}
                <= named
                <= found.flatteries.keys()
            )
            assert not found.verdict.edge
            assert nt.risk(found).edge_chance == 0


def test_real_grids_are_named(shared):
    reports = shared / "golden/reports"
    for name in (
        "mt5_tester_28_symbols.xlsx",
        "xauusd_grid.deals.csv",
        "audusd_commission.deals.csv",
    ):
        found = nt.audit(reports / name, trials=1)
        assert {"grid", "martingale"} <= found.flatteries.keys()
        assert not found.verdict.edge
    statement = nt.audit(reports / "mt4_statement.htm")
    assert "open trades show a loss of 69.65" in statement.flatteries["held losers"]
    assert statement.verdict.net_profit == pytest.approx(54.68 - 69.65)


@pytest.mark.parametrize(
    "terms", [{}, {"stop_loss": 150, "take_profit": 150}, {"stop_loss": "2atr", "risk": 0.003}]
)
def test_an_honest_edge_is_found_and_not_accused(terms):
    bars, result = momentum(0.1, **terms)
    for markets in (None, bars):
        found = nt.audit(result.deals, markets, result.broker, trials=1)
        assert found.verdict.edge, found.verdict
        assert found.flatteries == {}
    assert found.track.compounds == ("risk" in terms)


def test_a_testers_run_counts_as_optimized_and_as_seen(tmp_path):
    _, result = momentum(0.055)
    path = files.write_page(tmp_path / "a.html", files.mt5_rows(result))
    history = nt.read_report(path)
    verdict = nt.assess(history)
    survived = verdict.tries_survived
    assert (verdict.outcome, verdict.trials) == ("no evidence", 10_000)
    assert f"only if it was the best of at most {survived:,} settings" in verdict.sentence
    assert nt.assess(history, survived).edge
    assert not nt.assess(history, survived + 1).edge
    texts = (
        repr(nt.assess(history, 1)) + repr(nt.audit(history)) + nt.report(history).html
    ).lower()
    assert not any(words in texts for words in ("out-of-sample", "out of sample", "unseen bars"))

    later = nt.assess(nt.read_report(path, unseen_from="2021-01"))
    trades = result.trades[result.trades["exit_time"] >= "2021"]
    assert (later.trials, later.trades) == (1, len(trades))
    assert later.net_profit == pytest.approx(trades["result"].sum(), abs=0.01)
    assert "out-of-sample trades since 2021-01-01" in later.sentence
    with pytest.raises(nt.InputError, match="within the report"):
        nt.read_report(path, unseen_from="2030")


def test_the_trend_is_no_edge():
    bars = nt.synthetic.random_walk(6_000, drift=9)
    result = nt.backtest(0.1 * (np.arange(len(bars)) % 20 < 17), bars, nt.Broker(spread=2))
    for markets in (None, bars):
        assert (
            "trend could explain"
            in nt.audit(result.deals, markets, result.broker, trials=1).verdict.sentence
        )


def test_an_edge_that_real_costs_take_is_none():
    bars, result = momentum(0.1)
    verdict = nt.audit(result.deals, bars, nt.Broker(spread=15), trials=1).verdict
    assert verdict.outcome == "no evidence"
    assert "at real costs, the result is not an edge" in verdict.sentence


def test_knowing_the_prices_is_too_good_to_be_true():
    bars = walk(0)
    result = nt.backtest(0.1 * np.sign(np.roll(bars.close - bars.open, -1)), bars)
    for markets in (None, bars):
        assert "too good to be true" in nt.audit(result.deals, markets).verdict.sentence


def test_profit_from_the_rollover_is_named(eurusd):
    night = eurusd.seconds // 3_600 % 24 == 23  # it buys at midnight, and sells an hour later
    result = nt.backtest(0.1 * night, eurusd, nt.Broker(spread=0, swap=0))
    assert result.stats["net_profit"] > 0
    for markets in (None, eurusd):
        found = nt.audit(result.deals, markets, trials=1)
        assert "rollover" in found.flatteries
        assert found.verdict.rollover_profit == pytest.approx(result.stats["net_profit"], rel=0.02)
        assert not found.verdict.edge


def test_a_lucky_trade_and_impossible_fills_are_named():
    bars, result = momentum(0.0, 1_000)
    deals = result.deals.drop(columns="balance")
    exits = deals.index[deals["direction"] == "out"]
    for rows, points, name in (
        (exits[:1], 30_000, "few trades"),
        (exits[::8], 600, "impossible fills"),
    ):
        changed = deals.copy()
        changed.loc[rows, "price"] += (
            np.where(changed["type"][rows] == "sell", points, -points) / 1e5
        )
        changed.loc[rows, "profit"] += points / 10
        found = nt.audit(changed, bars, trials=1)
        assert name in found.flatteries
        assert not found.verdict.edge


def test_the_command(shared, tmp_path, run):
    report = shared / "golden/reports/mt5_tester_28_symbols.xlsx"
    bars = shared / "data/EURUSD_H1_mt5_2022-2024.csv.gz"
    words = (
        "audit",
        report,
        bars,
        "--unseen-from",
        "2023",
        "--daily-loss",
        0.03,
        "--commission",
        3.5,
    )
    printed, found = run(*words, "--report", tmp_path / "a.html"), run.json(*words)
    assert printed.splitlines()[-1] == found["verdict"]["sentence"]
    assert found["stats"]["net_profit"] == found["reported"]["net_profit"] == 429_635.03
    assert found["real_cost_profit"] < 429_635.03
    assert "never lose 3% in a day" in printed
    assert found["flatteries"]["grid"] in (tmp_path / "a.html").read_text("utf-8")
    assert "a file of bars" in run.refused("audit", bars, report)
    statement = tmp_path / "statement.htm"
    statement.write_bytes((shared / "golden/reports/mt4_statement.htm").read_bytes())
    assert "is an input" in run.refused("audit", statement, "--report", statement)
