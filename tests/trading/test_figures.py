"""The figures against MetaTrader's own reports, and against plain formulas."""

import json
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest

import neurotrade as nt
from trading.markets import FREE, SHARE, bars_of, held_targets, rough_market

NEED_TICKS = ("equity_dd", "sharpe", "min_margin", "recovery")
TOLERANCES = dict.fromkeys(("ahpr", "ghpr", "lr_correlation"), 1e-4) | dict.fromkeys(
    ("profit_factor", "expected_payoff", "average_profit", "average_loss", "lr_standard_error"),
    1e-5,
)
BROKERS = {
    "audusd_commission": nt.Broker(
        "AUDUSD", 1e9, spread=0, commission=(3.5, 0), swap=(-3.016, 1.424), swap_unit="money"
    ),
    "xauusd_grid": nt.Broker("XAUUSD", 1e9, spread=0),
}


def read_deals(shared, name):
    return pd.read_csv(shared / f"golden/reports/{name}.deals.csv")


def assert_same_figures(actual, expected, but=()):
    names = [name for name in expected if name in actual and not name.startswith(but)]
    assert len(names) > 35
    assert {name: actual[name] for name in names} == pytest.approx(
        {name: expected[name] for name in names}, nan_ok=True
    )


@pytest.mark.parametrize("name", BROKERS)
def test_metatraders_report_follows_from_its_deals(shared, name):
    report = json.loads((shared / f"golden/reports/{name}.json").read_text())
    stats = nt.statistics(read_deals(shared, name), deposit=10_000)
    for figure, expected in report["reported"].items():
        if figure.startswith(NEED_TICKS):
            assert np.isnan(stats[figure])
        else:
            assert abs(stats[figure] - expected) <= TOLERANCES.get(figure, 0.0051), figure
    for figure, text in report["holding_time"].items():
        assert stats[f"holding_time_{figure}"] == np.dot(
            list(map(int, text.split(":"))), (3600, 60, 1)
        )


@pytest.mark.parametrize("name", BROKERS)
def test_the_broker_books_what_metatrader_booked(shared, name):
    """One flat bar at each deal's price, and one on each trading day for the swap."""
    deals = read_deals(shared, name)
    moments = pd.to_datetime(deals.time).to_numpy("M8[s]") + deals.groupby("time").cumcount().values
    days = pd.bdate_range(deals.time.iloc[0], deals.time.iloc[-1])
    days = days[~days.strftime("%m-%d").isin(["12-25", "01-01"])].to_numpy("M8[s]")
    time = np.union1d(moments, days)
    price = deals.price.to_numpy()[moments.searchsorted(time).clip(max=len(deals) - 1)]
    symbol = nt.Symbol.named(deals.symbol[0])
    unlimited = nt.Symbol(**vars(symbol) | {"max_lot": None})
    bars = nt.Bars(time, price, price, price, price)
    simulation = nt.Simulation(bars, BROKERS[name].replace(symbol=unlimited))

    positions = {}
    for deal, bar in zip(deals.itertuples(), time.searchsorted(moments), strict=True):
        simulation.advance(bar - simulation.cursor)
        if deal.direction == "in":
            simulation.open(deal.volume if deal.type == "buy" else -deal.volume)
            positions[deal.deal] = simulation.account.positions[-1]
        else:
            simulation.close(positions[deal.entry_deal])
    ours = simulation.finish().deals
    for column in ("type", "direction", "volume", "price", "profit", "commission"):
        assert ours[column].tolist() == deals[column].tolist(), column
    if name == "audusd_commission":
        assert deals.deal[ours.swap != deals.swap].tolist() == [282, 283, 1750]


def test_figures_of_the_equity():
    bars = rough_market(1, 400)
    result = nt.backtest(held_targets(1, 400) * 10, bars, nt.Broker("EURUSD", 20_000))
    stats, equity = result.stats, np.append(20_000, result.equity)
    returns = np.diff(np.log(equity))
    assert abs(returns).max() > 0.02  # both ways of taking the logarithm are used
    sharpe = returns.mean() / returns.std() * np.sqrt(365.25 * 24 / 7)
    assert stats["sharpe_ratio"] == pytest.approx(sharpe, rel=1e-11)
    peaks, lows = np.maximum.accumulate(equity)[:-1], result.ledger.worst_cents / 100
    assert stats["equity_dd_maximal"] == pytest.approx((peaks - lows).max())
    assert stats["equity_dd_relative_pct"] == pytest.approx(100 * (1 - lows / peaks).max())
    assert stats["equity_dd_absolute"] == pytest.approx(20_000 - lows.min())
    assert stats["recovery_factor"] == stats["net_profit"] / stats["equity_dd_maximal"]


def test_the_deepest_and_the_steepest_fall_can_differ():
    bars = bars_of(100, (100, 100, 50, 80), 1000, (1000, 1000, 800, 900))
    stats = nt.buy_and_hold(bars, nt.Broker(SHARE, 100, **FREE)).stats
    assert (stats["equity_dd_maximal"], stats["equity_dd_maximal_pct"]) == (200, 20)
    assert (stats["equity_dd_relative"], stats["equity_dd_relative_pct"]) == (50, 50)


@pytest.mark.parametrize(("symbol", "digits"), [("EURUSD", 5), ("BTCUSD", 1)])
def test_a_results_deals_give_its_figures(symbol, digits):
    broker, bars = nt.Broker(symbol, commission=2), rough_market(2, 300, digits=digits)
    result = nt.backtest(held_targets(2, 300), bars, broker)
    assert_same_figures(nt.statistics(result.deals), result.stats, but=NEED_TICKS)
    unlinked = result.deals.drop(columns="entry_deal")  # first in, first out finds the same
    assert_same_figures(nt.statistics(unlinked), result.stats, but=NEED_TICKS)
    held = (result.trades.exit_time - result.trades.entry_time).dt.total_seconds()
    assert (result.stats["holding_time_mean"] == held.mean() // 1) == (symbol == "BTCUSD")


def test_deals_as_a_report_or_the_terminal_lists_them(shared):
    deals = read_deals(shared, "xauusd_grid")
    expected = nt.statistics(deals)
    saved = deals.assign(
        time=deals.time.str.replace("-", "."),
        type=deals.type.str.title(),
        profit=deals.profit.map(lambda money: f"{money:,.2f}".replace(",", " ")),
    )
    deposit = pd.DataFrame([{"time": "2021.01.01 00:00:00", "type": "balance", "profit": "10 000"}])
    saved = pd.concat([deposit, saved, pd.DataFrame([{"profit": "1"}])]).rename(columns=str.title)
    assert_same_figures(nt.statistics(saved), expected)
    assert_same_figures(nt.statistics(deals[::-1].set_index("time")), expected)
    history = deals[["volume", "commission", "swap", "profit"]].assign(
        time=pd.to_datetime(deals.time).to_numpy("M8[s]").astype(int),
        type=(deals.type == "sell").astype(int),
        entry=(deals.direction == "out").astype(int),
        position_id=deals.entry_deal.fillna(deals.deal),
    )
    assert_same_figures(nt.statistics(history.to_dict("records")), expected)


def history(*bookings):
    """Hourly rows of (type, money). A "trade" is a buy, and an hour later its sell."""
    rows = []
    for kind, money in bookings:
        if kind == "trade":
            rows.append({"type": "buy", "direction": "in", "profit": 0})
        last = {"type": "sell", "direction": "out"} if kind == "trade" else {"type": kind}
        rows.append(last | {"profit": money})
    return pd.DataFrame(rows).assign(time=1_672_736_400 + 3_600 * np.arange(len(rows)))


CHARGES = ["Charge", "correction", "bonus", "daily agent commission", "interest rate", "tax"]


@pytest.mark.parametrize("kind", [*range(4, 18), *CHARGES, "franked dividend", "canceled buy"])
def test_charges_are_money_but_no_trades(shared, kind):
    deals = pd.read_csv(shared / "cases/deals_with_charges.csv")
    deals["type"] = [kind if number == 8 else number for number in deals["type"]]
    stats = nt.statistics(deals)
    assert (stats["net_profit"], stats["total_trades"], stats["total_deals"]) == (66, 2, 4)
    assert (stats["gross_profit"], stats["gross_loss"], stats["average_loss"]) == (120, -54, -40)
    assert (stats["balance_dd_maximal"], stats["holding_time_mean"]) == (54, 7_200)


def test_income_is_gross_profit_but_no_win():
    stats = nt.statistics(history(("trade", 100), ("dividend", 50), ("trade", -30), ("tax", -20)))
    assert (stats["gross_profit"], stats["gross_loss"], stats["profit_factor"]) == (150, -50, 3)
    assert (stats["net_profit"], stats["profit_trades"], stats["average_profit"]) == (100, 1, 100)


def test_the_packages_records_are_read_as_they_come(shared):
    rows = pd.read_csv(shared / "cases/deals_with_charges.csv").to_dict("records")
    records = tuple(SimpleNamespace(_asdict=row.copy) for row in rows)
    assert nt.statistics(records)["net_profit"] == 66


def test_the_deposit_is_read():
    def percent(deals, **deposit):
        return nt.statistics(deals, **deposit)["balance_dd_maximal_pct"]

    deals = history(("balance", 60_000), ("credit", 5_000), (2, 40_000), ("trade", -2_600))
    assert percent(deals) == percent(deals[::-1]) == pytest.approx(2.6)
    assert percent(deals, deposit=50_000) == pytest.approx(5.2)
    assert percent(deals[3:]) == pytest.approx(26)
    assert percent(deals[3:].assign(balance=["", "97 400.00"])) == pytest.approx(2.6)
    topped_up = deals[2:].assign(balance=[100_000, 100_000, 97_400])
    assert percent(topped_up) == pytest.approx(2.6)
    broker = nt.Broker("EURUSD", 100_000, commission=2)
    result = nt.backtest(held_targets(2, 300), rough_market(2, 300), broker)
    assert_same_figures(nt.statistics(result.deals), result.stats, but=NEED_TICKS)


def test_later_transfers_are_neither_profit_nor_drawdown():
    stats = nt.statistics(
        history(
            *[("balance", 1_000), ("trade", -200), ("trade", 400)],  # 20% down, 50% up
            *[("balance", 98_800), ("trade", -2_000)],  # 2% of 100,000
            *[("balance", -88_000), ("trade", -100), ("balance", -9_900)],  # 1% of 10,000
        )
    )
    expected = {
        "net_profit": -1_900,
        "balance_dd_maximal": 2_100,
        "balance_dd_maximal_pct": 100 * (1 - 0.98 * 0.99),
        "balance_dd_relative": 200,
        "balance_dd_relative_pct": 20,
        "ahpr": np.mean([0.8, 1.5, 0.98, 0.99]),
        "ghpr": (0.8 * 1.5 * 0.98 * 0.99) ** 0.25,
    }
    assert {name: stats[name] for name in expected} == pytest.approx(expected)
    unknown = nt.statistics(history(("trade", 5), ("balance", -50_000), ("trade", -5)))
    assert unknown["balance_dd_maximal"] == 5
    assert np.isnan(unknown["balance_dd_maximal_pct"])


def test_a_transfer_of_nothing_changes_no_figure(shared):
    deals = read_deals(shared, "audusd_commission")
    nothing = pd.DataFrame([{"time": deals.time[500], "type": "balance", "profit": 0}])
    assert_same_figures(nt.statistics(pd.concat([deals, nothing])), nt.statistics(deals))


def test_a_reversal_in_one_deal_is_a_trade():
    deals = {
        "time": ["2024-01-08 00:00", "2024-01-08 01:00", "2024-01-08 04:00"],
        "type": ["buy", "sell", "buy"],
        "direction": ["in", "in/out", "out"],
        "volume": [1, 3, 2],
        "profit": [0, 5, -2],
    }
    stats = nt.statistics(deals, 100)
    assert (stats["long_won_pct"], stats["short_won_pct"]) == (100, 0)
    assert (stats["holding_time_min"], stats["holding_time_max"]) == (3600, 3 * 3600)


@pytest.mark.parametrize("profits", [[], [0], [5], [-5], [5, -5], [-100, -100], [1, 2, 3]])
def test_undefined_figures_are_nan_and_never_an_error(profits):
    deals = [{"time": 0, "type": "buy", "direction": "out", "profit": p} for p in profits]
    stats = nt.statistics(deals, 100)
    assert stats["net_profit"] == sum(profits)
    assert np.isnan(stats["z_score"])
    assert np.isnan(stats["profit_factor"]) == (min(profits, default=0) >= 0)
    assert not np.isinf(list(stats.values())).any()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"profit": "1,5"}, "profit in row 0 is '1,5'"),
        ({"profit": np.inf}, "profit in row 0 is inf,"),
        ({"type": "long"}, "not buy, sell"),
        ({"type": 99}, "type in row 0 is 99, not buy, sell"),
        ({"type": ["buy"]}, r"type in row 0 is \['buy'\]"),
        ({"symbol": {}}, "not a word or a number"),
        ({"direction": None}, "not in or out"),
        ({"time": "03/04/2024"}, "year first"),
        ({"time": 1_700_000_000_000}, "seconds since 1970"),
        ({"Profit": 1}, "exactly one column named 'profit'"),
    ],
)
def test_bad_deals_are_named(change, message):
    deal = {"time": "2024-01-08", "type": "buy", "direction": "out", "profit": 1}
    with pytest.raises(nt.InputError, match=message):
        nt.statistics([deal | change])


def test_the_manual_lists_every_figure():
    manual = (Path(__file__).parents[2] / "docs/reference/backtesting.md").read_text()
    stats = nt.buy_and_hold(rough_market(0), nt.Broker("EURUSD")).stats
    assert [name for name in stats if f"`{name}`" not in manual] == []
