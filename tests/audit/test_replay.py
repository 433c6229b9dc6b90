import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt

BARS = nt.synthetic.planted(500)
YEN = nt.synthetic.random_walk(500, 1, digits=3, symbol="USDJPY")
CROSS = nt.synthetic.random_walk(500, 2, digits=3, symbol="EURJPY")


def following(bars, lot=0.13):
    return lot * np.sign(bars.close - np.roll(bars.close, 9))


def assert_same_equity(found, result):
    assert len(found.equity) > 0.9 * len(result.equity)
    assert list(found.equity) == list(result.equity[found.equity.index])
    assert (found.on_bars, found.history.discrepancies) == (1, [])
    assert "impossible fills" not in found.flatteries


@given(
    st.integers(0, 10**6),
    st.sampled_from([BARS, YEN, CROSS]),
    st.booleans(),
    st.sampled_from([None, (-7.3, 2.1)]),
)
def test_a_back_tests_own_deals_give_its_equity_to_the_cent(seed, bars, hedging, swap):
    broker = nt.Broker(deposit=10**6, hedging=hedging, swap=swap, commission=(3.5, 0), slippage=2)
    broker = broker.replace(conversion=YEN) if bars is CROSS else broker
    random, simulation = np.random.default_rng(seed), nt.Simulation(bars[:200], broker)
    for _ in range(40):
        if (held := simulation.account.positions) and random.random() < 0.4:
            simulation.close(
                held[random.integers(len(held))], 0.07 if random.random() < 0.4 else None
            )
        else:
            simulation.open(
                random.choice([-0.37, -0.11, 0.13, 0.29]), *random.choice([0, 200, 500], 2)
            )
        simulation.advance(5)
    result = simulation.finish()
    found = nt.audit(result.deals, bars, broker)
    assert list(found.equity) == list(result.equity[found.equity.index])
    assert found.stats["equity_dd_maximal"] == pytest.approx(
        result.stats["equity_dd_maximal"], rel=0.1
    )


def test_real_bars_with_stops_and_the_rollover(eurusd):
    result = nt.backtest(following(eurusd), eurusd, stop_loss=300, take_profit=400)
    found = nt.audit(result.deals, eurusd)
    assert_same_equity(found, result)
    assert found.stats["equity_dd_maximal"] == result.stats["equity_dd_maximal"]
    assert found.real_cost_profit == pytest.approx(
        result.stats["net_profit"], abs=0.005 * -nt.risk(result).costs["spread"]
    )


def test_a_portfolio_whose_cross_is_converted_by_its_other_markets():
    markets = {"EURUSD": BARS, "USDJPY": YEN, "EURJPY": CROSS}
    result = nt.backtest({name: following(bars) for name, bars in markets.items()}, markets)
    assert_same_equity(nt.audit(result.deals, markets), result)
    assert_same_equity(nt.audit(result.deals, list(markets.values())), result)
    # Without the rate, each position has that which its own profit shows.
    alone = nt.audit(result.by_symbol["EURJPY"].deals, CROSS).equity
    assert alone.to_numpy() == pytest.approx(result.by_symbol["EURJPY"].equity[alone.index], abs=3)
    partly = nt.audit(result.deals, BARS)
    assert 0.2 < partly.on_bars < 0.5
    assert partly.equity.iloc[-1] == result.equity.iloc[-1]
    assert "The bars cover" in partly.notes[-1]


def test_a_long_bars_close_does_not_show_before_the_short_bars_of_its_day():
    markets = {"EURUSD": BARS, "USDJPY": YEN.resample("1d")}
    result = nt.backtest({name: following(bars) for name, bars in markets.items()}, markets)
    equity = nt.audit(result.deals, markets).equity
    closed = equity.groupby(equity.index.date).tail(1)
    assert list(closed) == list(result.equity[closed.index])
    # Within a day, the daily bar's part stands still.
    daily = (equity - result.by_symbol["EURUSD"].equity).dropna().round(2).diff().fillna(0)
    assert daily[closed.index].any()
    assert not daily.drop(closed.index).any()


def test_deals_alone_give_no_correlations_of_positions_held_for_days():
    markets = {"EURUSD": BARS, "USDJPY": YEN}
    lots = {name: 0.1 * (-1) ** (np.arange(len(bars)) // 60) for name, bars in markets.items()}
    deals = nt.backtest(lots, markets).deals
    alone, priced = nt.audit(deals), nt.audit(deals, markets)
    assert alone.correlations.isna().all(axis=None)
    assert priced.correlations.notna().all(axis=None)
    assert 'id="correlations"' not in nt.report(alone).html
    assert 'id="correlations"' in nt.report(priced).html


def test_the_contract_is_that_which_the_profits_show():
    bars = BARS.with_symbol("Volatility 75")
    result = nt.backtest(
        following(bars, 2.002), bars, nt.Broker(contract=7_000, quote="USD", min_lot=0.001, swap=0)
    )
    found = nt.audit(result.deals, bars).equity
    assert found.to_numpy() == pytest.approx(result.equity[found.index], abs=0.15)


def test_without_bars_positions_are_valued_at_later_deals():
    deals = pd.DataFrame(
        {
            "time": pd.date_range("2024-01-02", periods=4),
            "symbol": "EURUSD",
            "type": ["buy", "buy", "sell", "sell"],
            "direction": ["in", "in", "out", "out"],
            "volume": [1, 2, 2, 1],
            "price": [1.1, 1.09, 1.095, 1.097],
            "profit": [0, 0, 1_000, -300],
        }
    )
    assert list(nt.audit(deals).equity) == [10_000, 9_000, 10_500, 10_700]


def test_real_costs_are_those_of_a_back_test_that_pays_them():
    cheap, real = nt.Broker(spread=2, swap=0), nt.Broker(commission=3.5, slippage=1)
    tested, paying = (nt.backtest(following(BARS), BARS, broker) for broker in (cheap, real))
    lost = tested.stats["net_profit"] - paying.stats["net_profit"]
    found = nt.audit(tested.deals, BARS, real)
    assert lost > 150
    assert found.real_cost_profit == pytest.approx(paying.stats["net_profit"], abs=0.01 * lost)
    assert nt.audit(paying.deals, BARS, cheap).real_cost_profit == paying.stats["net_profit"]


def test_real_ticks_price_each_fill(shared):
    ticks = nt.read_ticks(shared / "data/ticks/EURUSD_ticks_2025-09.csv.gz")
    bars = ticks.bars("5min")
    real = nt.backtest(following(bars, 1), bars, finer=ticks)
    found = nt.audit(real.deals, ticks)
    assert (found.real_cost_profit, found.equity.iloc[-1]) == (
        real.stats["net_profit"],
        real.equity.iloc[-1],
    )
    assert "impossible fills" not in found.flatteries
    closes = found.equity.resample("5min").last()[real.equity.index[1:]].dropna()
    assert list(closes) == list(real.equity[closes.index])
    free = nt.backtest(following(bars, 1), bars, nt.Broker(spread=0))
    lost = free.stats["net_profit"] - real.stats["net_profit"]
    assert nt.risk(real).costs["spread"] == pytest.approx(-lost, rel=0.3)
    assert nt.audit(free.deals, ticks).real_cost_profit == pytest.approx(
        real.stats["net_profit"], abs=0.25 * lost
    )


def test_excursions_are_the_extremes_while_each_trade_was_open():
    result = nt.backtest(
        following(BARS, 1), BARS, nt.Broker(spread=10, deposit=10**6), stop_loss=250
    )
    trades = nt.audit(result.deals, BARS, result.broker).trades
    assert {"sl", "close"} <= set(trades["reason"])
    frame = BARS.to_frame()
    for trade in trades.itertuples():
        held = frame[trade.entry_time : trade.exit_time][: -1 if trade.reason == "close" else None]
        side = 1 if trade.side == "long" else -1
        prices = held[["low", "high"]].to_numpy() + (side < 0) * 1e-4
        gains = [0, trade.profit, *(side * (prices - trade.entry_price) * 1e5).ravel()]
        assert (trade.worst, trade.best) == pytest.approx(
            (trade.profit if trade.reason == "sl" else min(gains), max(gains)), abs=0.011
        )


def test_a_real_report_fits_another_brokers_bars(shared, eurusd):
    others = [
        nt.read_bars(shared / f"data/{name}_H1_mt5_2022-2024.csv.gz")
        for name in ("GBPUSD", "EURGBP")
    ]
    found = nt.audit(shared / "golden/reports/mt5_tester_28_symbols.xlsx", [eurusd, *others])
    assert sorted(found.replay.prices) == ["EURGBP_i", "EURUSD_i", "GBPUSD_i"]
    assert found.equity.iloc[-1] == 439_635.03
    assert "impossible fills" not in found.flatteries


def test_the_wrong_prices_are_refused():
    deals = nt.backtest(following(BARS), BARS).deals
    cases = [
        (BARS.shift_time("-3h"), r'another clock .* shift_time\("3h"\)'),
        (YEN, "prices are of USDJPY, but the report trades EURUSD"),
        (YEN.with_symbol("EURUSD"), "not the prices that it traded"),
        (BARS.shift_time("700d"), "lies outside"),
        ("EURUSD.csv", "nt.read_bars"),
        ([BARS, BARS], "may appear only once"),
    ]
    for markets, message in cases:
        with pytest.raises(nt.InputError, match=message):
            nt.audit(deals, markets)
