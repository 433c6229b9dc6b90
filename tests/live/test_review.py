"""Live against tested."""

from pathlib import Path

import numpy as np
import pytest

import neurotrade as nt
from faulty_terminal import TICKS, FaultyTerminal
from neurotrade.evaluate.expectation import expectation
from neurotrade.evaluate.track import Track

BROKER = nt.Broker(spread=10, swap=0)
FIRST, LAST = 2_000, 2_100


class Turns(nt.Strategy):
    """Turns round at every sixth hour."""

    warmup = 0

    def stream(self):
        return self

    def update(self, next_time):
        return 0.1 if next_time.astype(int) // (6 * 3_600) % 2 else -0.1


def traded(bars, slippage=0, away=range(0), last=LAST):
    mt5 = FaultyTerminal(bars, FIRST, slippage=slippage)
    with nt.Trader(Turns(), mt5, "EURUSD", timeframe="H1", broker=BROKER) as trader:
        for row in range(FIRST, last + 1):
            if row not in away:
                trader.step()
            for _ in range(TICKS):
                mt5.next_tick()
        return nt.review("live", Turns())


def test_a_faultless_run_is_its_backtest(eurusd):
    found = traded(eurusd)
    expected = nt.backtest(Turns(), eurusd[:LAST], BROKER, start=FIRST)
    figures = found.figures
    assert found.backtest.deals.equals(expected.deals)
    assert figures["live_profit"] == figures["tested_profit"] == expected.stats["net_profit"]
    assert figures["trades"] == len(expected.trades)
    assert set(found.trades["outcome"]) == {"same"}
    assert figures["entry_slippage"] == figures["exit_slippage"] == figures["late"] == 0
    assert found.outcome == "within"
    assert found.verdict.outcome == "too little data"


def test_slippage_and_missed_trades_are_found(eurusd, run):
    turn = FIRST + 20 + int((eurusd.seconds[FIRST + 20 :] % (6 * 3_600) == 0).argmax())
    found = traded(eurusd, slippage=3, away=range(turn, turn + 14))
    trades = found.trades
    missed = trades[trades["outcome"] == "missed"]
    assert missed["time"].tolist() == eurusd.time[[turn, turn + 6]].tolist()
    assert trades["delay"].max() == 2 * 3_600
    assert found.figures["late"] == 1
    assert set(trades["entry_slippage"][trades["delay"] == 0]) == {3}
    assert trades["exit_slippage"].median() == 3
    assert trades["result_live"].sum() == pytest.approx(found.figures["live_profit"])

    nt.backtest(Turns(), eurusd[:FIRST], BROKER).deals.to_csv("tested.csv")
    printed = run("review", "live", "--tested", "tested.csv", "--report", "live.html")
    assert f"2 of {len(trades)}" in printed
    assert "Within the test" in printed
    assert "The trades that differ most" in Path("live.html").read_text("utf-8")
    assert run.json("review", "live")["outcome"] == "unknown"


def test_costs_that_the_test_did_not_have_show_as_below(eurusd):
    assert traded(eurusd, slippage=200).outcome == "below"


def test_a_trader_that_took_a_position_over_is_reviewed(eurusd):
    mt5 = FaultyTerminal(eurusd, FIRST, hedging=False)
    mt5.add_position(0.4, 77)
    with nt.Trader({"EURUSD": Turns()}, mt5, timeframe="H1", broker=BROKER, magic=77) as trader:
        for _ in range(30 * TICKS):
            trader.step()
            mt5.next_tick()
    found = nt.review("live")
    assert found.trades["outcome"].tolist()[1:] == ["same"] * (len(found.trades) - 1)
    assert "Live against tested" in nt.report(found).html


def test_there_must_be_something_to_review(eurusd):
    with pytest.raises(nt.InputError, match="not the folder of a trader"):
        nt.review("live")
    with pytest.raises(nt.InputError, match="not traded a whole bar"):
        traded(eurusd, last=FIRST)


@pytest.mark.slow
def test_a_sound_strategy_is_seldom_called_worse_than_its_test():
    outcomes = []
    for seed in range(200):
        bars = nt.synthetic.random_walk(4_600, seed=seed)
        lots = np.repeat(np.random.default_rng(seed).choice([-0.1, 0.1], 460), 10)
        tested = Track.of_result(nt.backtest(lots, bars, end=4_000))
        live = Track.of_result(nt.backtest(3 * lots, bars, start=4_000))
        days = len(np.unique(live.seconds // 86_400))
        outcomes.append(expectation(tested, live, live.trades["volume"].mean(), days).outcome)
    print({name: outcomes.count(name) for name in set(outcomes)})
    assert 2 <= outcomes.count("below") <= 18
    assert outcomes.count("above") <= 12
