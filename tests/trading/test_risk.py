"""Volumes by risk, stops in ATRs, and a prop firm's rules."""

import numpy as np
import pytest

import neurotrade as nt
from neurotrade.trading.rules import day_starts
from trading.markets import FREE, MONDAY, bars_of, held_targets, rough_market

pytestmark = pytest.mark.filterwarnings("ignore:.*No trades")


class Replay(nt.Strategy):
    def __init__(self, lots, **settings):
        self.lots, self.more = iter(lots), settings

    def stream(self):
        return self

    def update(self):
        return nt.Decision(next(self.lots), **self.more)


@pytest.mark.parametrize(
    ("name", "conversion", "price", "lots"),
    [("EURUSD", None, 1.1, 0.5), ("USDJPY", None, 150, 0.74), ("EURGBP", 1.25, 0.85, 0.4)],
)
def test_a_stop_costs_the_share_that_is_risked(name, conversion, price, lots):
    bars = bars_of(price, price, (price, price, 0.99 * price, price))
    broker = nt.Broker(name, conversion=conversion, **FREE)
    [trade] = nt.backtest([7, 3, 3], bars, broker, stop_loss=200, risk=0.01).trades.itertuples()
    assert (trade.volume, trade.reason) == (lots, "sl")
    assert -100 <= trade.result < -100 * lots / (lots + 0.01)


def test_a_size_follows_the_equity_on_entry_and_then_stays(eurusd):
    lots = held_targets(0, len(eurusd), change=0.02)
    result = nt.backtest(lots, eurusd, nt.Broker(**FREE), stop_loss="3atr", risk=0.01)
    deals = result.deals
    assert deals["direction"].tolist() == ["in", "out"] * (len(deals) // 2)
    stopped = deals[(deals["reason"] == "sl") & (deals["price"] == deals["level"])]
    shares = -stopped["profit"] / (stopped["balance"] - stopped["profit"])
    assert len(shares) > 50
    assert 0.008 < shares.min() <= shares.max() <= 0.01


@pytest.mark.parametrize(
    ("text", "multiple", "period"), [("2atr", 2, 14), (" 1.5 ATR(20)", 1.5, 20)]
)
def test_atrs_are_metatraders_at_the_bar_that_decides(eurusd, text, multiple, period):
    bars = eurusd[:2_000]
    atr = nt.indicators.atr(bars.high, bars.low, bars.close, period)
    lots = held_targets(1, len(bars))
    points = np.rint(np.round(multiple * atr * 1e5, 6))
    expected = nt.backtest(lots * np.isfinite(atr), bars, stop_loss=points, take_profit=points)
    assert nt.backtest(lots, bars, stop_loss=text, take_profit=text).deals.equals(expected.deals)


def test_arrays_columns_and_decisions_agree():
    bars, lots = rough_market(3, 300).with_symbol("EURUSD"), held_targets(3, 300)
    settings = {"stop_loss": "2atr", "take_profit": 300, "trailing_stop": "3atr(5)", "risk": 0.02}
    expected = nt.backtest(lots, bars, **settings).deals
    assert len(expected) > 40
    assert nt.backtest(Replay(lots, **settings), bars).deals.equals(expected)
    assert nt.backtest(np.c_[-lots, lots], bars, **settings)[1].deals.equals(expected)
    simulation = nt.Simulation(bars)
    simulation.follow(np.append(0, lots[:99]), **settings)
    simulation.follow(lots[99:-1], **settings)
    assert simulation.finish().deals.equals(expected)


def test_refusals():
    bars = rough_market(0).with_symbol("EURUSD")
    for message, settings in [
        ("needs a stop", {"risk": 0.01}),
        ("For 1%, write 0.01", {"risk": 1, "stop_loss": 100}),
        ("multiple of the ATR", {"stop_loss": "2%"}),
        ("multiple of the ATR", {"stop_loss": "0atr"}),
    ]:
        with pytest.raises(nt.InputError, match=message):
            nt.backtest(np.ones(60), bars, **settings)
        with pytest.raises(nt.InputError, match=message):
            nt.backtest(Replay(np.ones(60), **settings), bars)
    for message, settings in [
        ("For 5%, write 0.05", {"daily_loss": 5}),
        ("Give total_loss", {"trailing_loss": "equity"}),
        ("Prag", {"firm_zone": "Prag"}),
    ]:
        with pytest.raises(nt.InputError, match=message):
            nt.Broker(**settings)


def holding(bars, **rules):
    """One lot, so that 0.001 is 100 dollars."""
    return nt.backtest(np.ones(len(bars)), bars, nt.Broker("EURUSD", **FREE, **rules))


def test_a_wick_breaks_the_daily_limit_and_ends_the_trading():
    bars = bars_of(1.1, 1.1, (1.1, 1.1, 1.095, 1.1), 1.2)
    result = holding(bars, daily_loss=0.05)
    assert result.breach == nt.Breach("daily_loss", MONDAY + 7200, 9_500, 9_500)
    assert result.trades["reason"].tolist() == ["rule"]
    assert result.equity.tolist() == [10_000, 10_000, 9_500, 9_500]
    assert "daily loss limit was broken on 2024-01-08 02:00" in repr(result)
    assert holding(bars, daily_loss=0.0501).breach is None
    [column] = nt.backtest(np.ones((4, 1)), bars, result.broker)
    assert column.breach == result.breach
    assert nt.buy_and_hold(bars, result.broker, 1).stats["net_profit"] == 10_000


def test_a_trailing_loss_follows_the_equity_or_the_balance():
    bars = bars_of(1.1, 1.1, (1.1, 1.108, 1.1, 1.105), 1.097, hours=24)
    assert holding(bars, total_loss=0.1, trailing_loss="equity").breach.limit == 9_800
    assert holding(bars, total_loss=0.1, trailing_loss="balance").breach is None


def test_the_target_counts_on_the_worst_equity():
    bars = bars_of(1.1, (1.1, 1.12, 1.1, 1.109), (1.112, 1.12, 1.111, 1.12), 1.05)
    result = holding(bars, profit_target=0.1, total_loss=0.1)
    assert (result.target_reached, result.breach) == (MONDAY + 7200, None)
    assert result.stats["net_profit"] == 1_100


def test_the_firms_day_ends_at_its_own_midnight():
    """Prague's midnight is at 01:00 on the usual server's clock."""
    prices = [1.1, 1.1, 1.097, 1.097, 1.094, 1.094]
    bars, lots = bars_of(*prices, start=MONDAY + 21 * 3600), [1, 0, 1, 0, 0, 0]
    bars = bars_of(*prices[:3], (1.097, 1.097, 1.094, 1.094), *prices[4:], start=bars.time[0])
    broker = nt.Broker("EURUSD", daily_loss=0.05, **FREE)
    assert nt.backtest(lots, bars, broker).breach is None
    breach = nt.backtest(lots, bars, broker.replace(firm_zone="Europe/Prague")).breach
    assert breach.time == MONDAY + 24 * 3600


def test_midnights_on_real_clocks(eurusd):
    def hours(bars, day):
        starts = day_starts(bars, "Europe/Prague").view("M8[s]")
        return starts[starts.searchsorted(np.datetime64(day))].item().hour

    utc = nt.Bars(eurusd.time, *eurusd.prices, utc=True)
    assert [hours(utc, day) for day in ("2023-01-11", "2023-07-12")] == [23, 22]
    # For some weeks only America has summer time.
    assert [hours(eurusd, day) for day in ("2023-01-11", "2023-07-12")] == [1, 1]


def test_a_model_learns_without_the_rules(eurusd):
    class Noting(nt.Strategy):
        def fit(self, bars, broker=None):
            self.broker = broker
            return self

    model = Noting().fit(eurusd, nt.Broker(commission=3, daily_loss=0.05))
    assert model.broker == nt.Broker(commission=3)
