import ast
import runpy
import sys
import time
from pathlib import Path

import numpy as np
import pytest

import neurotrade as nt
from terminal import DONE, Terminal


@pytest.fixture
def example(monkeypatch, tmp_path):
    """Runs one in a scratch folder, and gives its variables."""
    monkeypatch.chdir(tmp_path)

    def run(name, *words):
        monkeypatch.setattr(sys, "argv", [name, *words])
        return runpy.run_path(Path(__file__).parents[2] / f"examples/{name}.py")

    return run


@pytest.fixture
def planted(example):
    nt.synthetic.planted(3_000).to_frame().to_csv("EURUSD.csv")
    return "EURUSD.csv"


@pytest.mark.filterwarnings("ignore:::backtesting")  # its own use of pandas
def test_a_model_inside_backtesting(example, eurusd):
    eurusd[:1_000].to_frame().to_csv("EURUSD.csv")
    (model := nt.MLPAdvisor().fit(eurusd[:500])).save("model")
    theirs = example("inside_backtesting", "EURUSD.csv", "model")["stats"]["_trades"]
    ours = nt.backtest(model, eurusd[:1_000], nt.Broker(spread=0, swap=0), start=500).trades
    assert len(theirs) == len(ours) > 10
    np.testing.assert_allclose(theirs["PnL"][:-1], ours["profit"][:-1], atol=0.005)


def test_the_metatrader_loop_prints_the_orders_of_the_backtest(
    example, eurusd, monkeypatch, capsys
):
    (model := nt.MLPAdvisor(stop_loss=100).fit(eurusd[:500])).save("model")
    mt5, polls = Terminal(eurusd[:600], 500), iter(range(1, 1_000))

    def wait(seconds):
        """Sends what was printed. A bar passes every other poll, and twice the loop is stopped."""
        for line in capsys.readouterr().out.splitlines():
            assert mt5.order_send(ast.literal_eval(line)).retcode == DONE
        if (poll := next(polls)) % 2 == 0:
            mt5.simulation.advance()
        if poll in (61, 200):
            raise KeyboardInterrupt

    monkeypatch.setitem(sys.modules, "MetaTrader5", mt5)
    monkeypatch.setattr(time, "sleep", wait)
    assert [example("metatrader_loop", "model", "EURUSD", "H1")["resumed"] for _ in "12"] == [
        False,
        True,
    ]
    expected = nt.backtest(model, eurusd[:600], mt5.broker, start=500)
    assert mt5.simulation.finish().deals.equals(expected.deals)


def test_an_own_strategy_finds_a_planted_pattern(example, planted):
    names = example("own_strategy", planted)
    assert nt.assess(nt.walk_forward(names["Regression"](), names["bars"])).edge


def test_an_outside_agent_learns_a_planted_pattern(example, planted):
    assert nt.assess(example("gymnasium_agent", planted)["result"]).edge
