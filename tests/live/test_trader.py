"""What the trader does in each kind of trouble, and what it refuses."""

import os
import shutil
import subprocess
import sys
import time
from pathlib import Path
from types import SimpleNamespace

import pytest

import neurotrade as nt
import tiny_models
from faulty_terminal import TICKS, FaultyTerminal
from neurotrade.live.connection import Connection
from terminal import BY_HAND, Terminal


class Hold(nt.Strategy):
    warmup = 0

    def __init__(self, lots=0.3, stop_loss=2_000, **more):
        self.decision = nt.Decision(lots, stop_loss, **more)

    def stream(self):
        return self

    def update(self):
        return self.decision


@pytest.fixture
def mt5(eurusd):
    return FaultyTerminal(eurusd[:400], 130)


@pytest.fixture
def start(mt5):
    made = []

    def make(strategy=None, folder="live", **settings):
        made.append(
            nt.Trader(strategy or Hold(), mt5, "EURUSD", folder, timeframe="H1", **settings)
        )
        return made[-1]

    yield make
    for trader in made:
        trader.close()


def next_bar(mt5, count=1):
    for _ in range(TICKS * count):
        mt5.next_tick()


def answering(mt5, retcode, carry_out=False):
    """For the next request only."""

    def send(request):
        del mt5.order_send
        mt5.order_send(request) if carry_out else None
        return retcode and SimpleNamespace(retcode=retcode)

    mt5.order_send = send


def test_a_start_on_a_saturday_enters_on_monday(mt5, start):
    mt5.is_open, trader = False, start()
    assert [len(trader.step()) for _ in range(5)] == [1, 0, 0, 0, 0]
    assert trader.waiting == {"EURUSD": "the last answer was 10018"}
    next_bar(mt5, 2)
    trader.step()
    assert (mt5.lots(trader.magic), trader.waiting) == (0.3, {})


@pytest.mark.parametrize("retcode", [None, 10008, 10009, 10012, 10031])
def test_an_unknown_outcome_is_waited_for_even_after_a_restart(mt5, start, retcode):
    answering(mt5, retcode)
    with start() as trader:
        (request,) = trader.step()
    mt5.wait(170)
    trader = start()
    assert trader.step() == []
    assert "not known" in trader.waiting["EURUSD"]
    mt5.order_send(request)
    mt5.wait(100)
    assert (trader.step(), trader.waiting, mt5.lots(trader.magic)) == ([], {}, 0.3)


def test_a_lost_order_is_sent_again_and_a_very_late_one_is_closed(mt5, start):
    answering(mt5, 10012)
    (request,) = (trader := start()).step()
    mt5.wait(180)
    assert trader.step() == [request]
    mt5.order_send(request)
    trader.step()
    assert mt5.lots(trader.magic) == 0.3


def test_the_rest_of_a_risks_volume_follows_a_partial_fill(mt5, start):
    def send(request):
        del mt5.order_send
        mt5.order_send(request | {"volume": 0.1})
        return SimpleNamespace(retcode=10010, volume=0.1)

    mt5.order_send = send
    assert [r["volume"] for r in start(Hold(1, 200, risk=0.01)).step()] == [0.5, 0.4]


@pytest.mark.parametrize(
    "call",
    [
        "account_info",
        "symbol_info",
        "copy_rates_from_pos",
        "positions_get",
        "orders_get",
        "history_deals_get",
    ],
)
def test_it_goes_on_after_no_answer(mt5, start, call):
    trader = start()
    setattr(mt5, call, lambda *_, **__: None)
    assert trader.step() == trader.step() == []
    assert call in "".join(trader.waiting.values())
    assert Path("live/trader.log").read_text().count("No IPC connection") == 1
    delattr(mt5, call)
    assert len(trader.step()) == 1


def test_what_a_person_closes_stays_closed(mt5, start):
    with start() as trader:
        trader.step()
    mt5.exit(*mt5.positions.values(), 0.3, BY_HAND, 0)
    next_bar(mt5, 30)
    assert start().step() == []
    assert "Trading EURUSD on a demo account" in Path("live/trader.log").read_text()


def test_two_models_on_one_symbol_keep_their_own_positions(mt5, start):
    long, short = start(Hold(0.3), "long"), start(Hold(-0.2), "short")
    for trader in (long, short) * 2:
        trader.step()
    assert (mt5.lots(long.magic), mt5.lots(short.magic), len(mt5.deals)) == (0.3, -0.2, 2)

    long.close()
    shutil.rmtree("long")
    assert start(Hold(0.3), "long").step() == []  # it finds its position again
    short.close()
    start(Hold(-0.1), "new", magic=short.magic).step()
    assert mt5.lots(short.magic) == -0.1


def test_on_a_netting_account_it_waits_for_anothers_position(mt5, start):
    mt5.hedging, other = False, mt5.add_position(-1, 7)
    trader = start()
    assert trader.step() == []
    assert "netting account" in trader.waiting["EURUSD"]
    mt5.exit(other, 1, BY_HAND, 0)
    assert len(trader.step()) == 1


def test_a_wide_spread_delays_an_entry_but_no_exit(mt5, start):
    mt5.spread, trader = 400, start(Hold(0.3, 300))  # which is also wider than the stop
    assert trader.step() == []
    assert "spread is over" in trader.waiting["EURUSD"]
    mt5.spread = 10
    assert len(trader.step()) == 1
    mt5.spread = 100
    trader.close()
    (close,) = start(Hold(-0.3), "new", magic=trader.magic, max_spread=99).step()
    assert "position" in close


def test_nothing_is_sent_on_a_stale_quote(mt5, start, monkeypatch):
    clock = SimpleNamespace(now=0)
    monkeypatch.setattr(time, "monotonic", lambda: clock.now)
    mt5.terminal_info = lambda: SimpleNamespace(trade_allowed=clock.now > 0)
    trader = start()
    assert trader.step() == []
    assert "Algo Trading" in trader.waiting["EURUSD"]
    clock.now = 61
    assert trader.step() == []
    assert "stale" in trader.waiting["EURUSD"]
    mt5.wait(1)
    assert len(trader.step()) == 1


@pytest.mark.parametrize("decision", [Hold(5), Hold(1, 100, risk=0.05), Hold(5, limit=1.0)])
def test_it_never_holds_more_than_the_largest_lot(mt5, start, decision):
    trader = start(decision, max_lot=0.5)
    assert [request["volume"] for request in trader.step()] == [0.5]
    mt5.wait(10)
    assert trader.step() == []
    assert "0.5 lots of EURUSD at most" in Path("live/trader.log").read_text()


def test_what_a_backtest_rejects_is_not_opened_later(mt5, start):
    mt5.rules = {"volume_max": 0.2}
    assert start(folder="large").step() == []
    mt5.rules = {"trade_stops_level": 200}
    trader = start(Hold(0.3, 100))
    assert trader.step() == []
    mt5.rules = {}
    next_bar(mt5)
    assert trader.step() == []


def test_it_closes_at_the_tested_level_where_the_broker_takes_no_stop(mt5, start):
    mt5.rates[["open", "high", "low", "close"]][130] = 1.1, 1.102, 1.1, 1.101
    mt5.rates[["open", "high", "low", "close"]][131] = 1.101, 1.101, 1.1007, 1.101
    mt5.rules, trader = {"trade_stops_level": 50}, start(Hold(0.3, None, trailing_stop=120))
    trader.step()
    next_bar(mt5)
    assert [request["sl"] for request in trader.step()] == [1.1005]  # and not 1.1008
    mt5.next_tick()
    trader.step()
    assert [(one.entry, one.price) for one in mt5.deals] == [(0, 1.1001), (1, 1.1007)]


def test_the_kill_switch_closes_all_of_its_own_and_holds(mt5, start, monkeypatch):
    waiting = nt.PendingOrder(0.1, limit=1.0)
    other, trader = mt5.add_position(1, 7), start(Hold(pending=[waiting]))
    assert len(trader.step()) == 2
    Path("live/STOP.txt").touch()  # as Windows names a new file
    answering(mt5, 10006)
    monkeypatch.setattr(time, "sleep", mt5.wait)
    trader.run()
    assert (list(mt5.positions.values()), mt5.orders) == ([other], {})
    trader.close()
    next_bar(mt5)
    assert start().step() == []


@pytest.mark.parametrize(
    ("rules", "balances", "limit"),
    [
        ({"daily_loss": 0.05}, [9_600, 9_200, 9_101, 9_100], "daily_loss, 9,100.00"),
        ({"total_loss": 0.1}, [10_500, 9_400, 9_001, 9_000], "total_loss, 9,000.00"),
        (
            {"total_loss": 0.1, "trailing_loss": "equity"},
            [10_500, 9_600, 9_501, 9_500],
            "total_loss, 9,500.00",
        ),
        ({"profit_target": 0.1}, [9_000, 10_000, 10_999, 11_000], "profit_target, 11,000.00"),
    ],
)
def test_the_loss_rules_count_the_whole_account(mt5, start, rules, balances, limit):
    """The second balance comes about on the next day, while the trader is not running."""

    def change_to(balance):
        gain, mt5.balance = balance - mt5.balance, balance
        mt5._book(1, 1, SimpleNamespace(ticket=99), profit=gain, magic=7)

    for balance in [10_000, *balances]:
        next_bar(mt5, 24 * (balance == balances[1]))
        change_to(balance)
        with start(Hold(0), broker=nt.Broker(**rules)) as trader:
            trader.step()
            assert trader.stopped == (balance == balances[-1])
    assert limit in Path("live/STOP").read_text()


def test_a_broken_rule_closes_the_position_at_once(mt5, start):
    trader = start(Hold(2), broker=nt.Broker(daily_loss=0.001))
    assert [len(trader.step()) for _ in range(3)] == [1, 1, 0]  # the spread costs 20
    assert not mt5.positions
    mt5.balance = 100_000
    with pytest.raises(nt.InputError, match="deposit="):
        start(folder="large", broker=nt.Broker(daily_loss=0.05)).step()


def test_real_money_needs_the_word(mt5, start):
    mt5.account = {"trade_mode": 2}
    with pytest.raises(nt.InputError, match="real=True"):
        start().step()
    assert start(folder="paper", paper=True).step() == mt5.requests == []
    assert len(start(folder="real", real=True).step()) == 1


@pytest.mark.parametrize("account", [{"trade_mode": 2}, {"login": 2}])
def test_an_account_that_is_switched_during_a_pass_is_not_traded(mt5, start, account):
    class Slow(Hold):
        def update(self):
            mt5.account = account
            return self.decision

    with pytest.raises(nt.InputError, match="real money|another account"):
        start(Slow()).step()
    assert mt5.requests == []


def test_the_folder_shows_neither_the_account_nor_a_secret(mt5, start):
    mt5.account = {"login": 51_234_987, "name": "Holder", "password": "hunter2"}
    start().step()
    for file in Path("live").iterdir():
        assert not any(word in file.read_bytes() for word in (b"51234987", b"Holder", b"hunter2"))


def test_a_second_copy_is_refused_until_the_first_has_ended(start):
    with start(), pytest.raises(nt.InputError, match="Another trader"):
        start()
    code = "import sys, pathlib, neurotrade.live.journal as j\n"
    code += "held = j.Journal(pathlib.Path('live'), True); print(flush=True); sys.stdin.read()"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes, env=os.environ) as other:
        other.stdout.readline()
        with pytest.raises(nt.InputError, match="Another trader"):
            start()
        other.kill()
    assert len(start().step()) == 1


def test_a_trader_that_is_dropped_frees_its_folder(mt5):
    sent = [len(nt.Trader(Hold(), mt5, "EURUSD", timeframe="H1").step()) for _ in range(2)]
    assert sent == [1, 0]


def test_a_folder_is_for_one_trader(start):
    with start() as trader:
        trader.step()
    with pytest.raises(nt.InputError, match="closed"):
        trader.step()
    with pytest.raises(nt.InputError, match=f"lots was 0.3, and is now 1.*magic={trader.magic}"):
        start(Hold(1))
    with pytest.raises(nt.InputError, match="paper was False"):
        start(paper=True)
    Path("live/journal.sqlite").write_text("Something else, and long enough for a header." * 9)
    with pytest.raises(nt.InputError, match="Cannot use the trader's folder"):
        start()


def test_an_agent_is_refused_on_another_market_as_in_a_backtest(eurusd, shared):
    agent = tiny_models.untrained("cwbc", features=[]).fit(eurusd[:400])
    gold = nt.read_bars(shared / "data/XAUUSD_H1_resampled_2023-2024.csv.gz")[:300]
    gold = gold.assign(spread=0 * gold.close, volume=0 * gold.close + 1)
    with nt.Trader(agent, Terminal(gold, 200), "XAUUSD") as trader:  # noqa: SIM117
        with pytest.raises(nt.InputError, match="Train it on these bars"):
            trader.step()
    with nt.Trader(agent, Terminal(eurusd[:500], 400)) as trader:  # the folder is still free
        trader.step()
        assert trader.waiting == {}


def test_a_model_of_scaled_prices_is_refused(shared, mt5):
    points = nt.read_bars(shared / "data/USDJPY_H1_points_2012-2022.csv.gz")[:500]
    with pytest.warns(nt.NeurotradeWarning, match="scaled"):
        nt.MLPAdvisor(evaluations=100).fit(points).save("model")
    with pytest.raises(nt.InputError, match="whole points"):
        nt.Trader(nt.load("model"), mt5)


def test_bad_arguments_are_refused_before_a_folder_is_made(mt5):
    class Driver(nt.Strategy):
        def run(self, simulation, stop): ...

    for message, changes in [
        ("MetaTrader5", {"terminal": "EURUSD"}),
        ("Name the symbols", {"symbols": None}),
        ("which bars", {"timeframe": None}),
        ("no timeframe H5", {"timeframe": "5h"}),
        ("no stream", {"strategy": Driver()}),
        ("no strategy for EURUSD", {"strategy": {"GBPUSD": Hold()}}),
        ("only one", {"paper": True, "real": True}),
        ("True or False", {"real": "no"}),
        ("max_lot", {"max_lot": 0}),
        ("magic", {"magic": 0}),
    ]:
        usual = {"strategy": Hold(), "terminal": mt5, "symbols": "EURUSD", "timeframe": "H1"}
        with pytest.raises(nt.InputError, match=message):
            nt.Trader(**usual | changes)
    assert not Path("live").exists()


def test_the_command_trades_a_saved_model_and_a_named_strategy(run, mt5, eurusd, monkeypatch):
    nt.MLPAdvisor(hours=(0, 24), evaluations=100, lot=2).fit(eurusd[:130]).save("model")
    monkeypatch.setitem(sys.modules, "MetaTrader5", None)
    assert "pip install MetaTrader5" in run.refused("trade", "model")
    monkeypatch.setitem(sys.modules, "MetaTrader5", mt5)
    run("trade", "model", "--once", "--max-lot", 0.2, "--daily-loss", 0.05)
    assert [one.volume for one in mt5.deals] == [0.2]
    Path("live/STOP").touch()
    run("trade", "model")
    assert not mt5.positions

    mt5.account = {"trade_mode": 2}
    words = "trade", "mlp", "--symbol", "EURUSD", "--timeframe", "H1", "--train", 100, "--once"
    assert "--real" in run.refused(*words, "--folder", "real")
    run(*words, "--evaluations", 100, "--paper", "--folder", "paper")
    assert nt.load(*Path("paper/models").iterdir()).evaluations == 100


def test_order_send_gets_no_keywords_not_even_an_empty_dict():
    """The package is written in C, which can tell the two apart, and it refuses the order."""
    in_c = pytest.importorskip("_testcapi").meth_varargs_keywords
    names = "account_info", "symbol_info", "copy_rates_from_pos", "order_send"
    connection = Connection(SimpleNamespace(**dict.fromkeys(names, in_c)), None, 60)
    assert connection.call("order_send", {"action": 1})[1:] == (({"action": 1},), None)
