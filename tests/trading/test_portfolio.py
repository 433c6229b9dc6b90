"""Several symbols on one account."""

import pickle
import threading

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurotrade as nt
from trading.markets import FREE, bars_of, held_targets, rough_market
from trading.reference import Reference, SharedAccount, exact, trade_together

pytestmark = pytest.mark.filterwarnings("ignore:.*No trades")

seeds = st.integers(0, 2**32)
PAIRS = {"EURUSD": 5, "USDJPY": 3, "EURGBP": 5}
STOPS = ("stop_loss", "take_profit", "trailing_stop")


def rough_markets(seed, hours=(7, 7, 7), holes=0.1):
    """Each with bars of its own length, and with some missing."""
    random, markets = np.random.default_rng(seed), {}
    for (name, digits), length in zip(PAIRS.items(), hours, strict=True):
        bars = rough_market(random.integers(2**32), 40, digits=digits, hours=length)
        markets[name] = bars[(random.random(40) > holes) | (np.arange(40) < 4)]
    return markets


def lots_for(markets, seed):
    return {n: held_targets(seed + i, len(bars)) for i, (n, bars) in enumerate(markets.items())}


class Watching(nt.Strategy):
    """Follows given lots, and notes the equity that it sees."""

    def __init__(self, lots):
        self.lots, self.seen = lots, []

    def stream(self):
        return self

    def update(self, account):
        self.seen.append(account.equity)
        return self.lots[len(self.seen) - 1]


@st.composite
def brokers(draw):
    rules = {
        "daily_loss": draw(st.sampled_from([None, None, 0.2, 0.4])),
        "total_loss": draw(st.sampled_from([None, None, 0.3, 0.6])),
        "profit_target": draw(st.sampled_from([None, None, 0.2])),
    }
    if rules["total_loss"]:
        rules["trailing_loss"] = draw(st.sampled_from([None, "balance", "equity"]))
    return nt.Broker(
        deposit=draw(st.sampled_from([300, 700, 1_200, 10_000])),
        conversion=1.27,
        spread=7,
        commission=draw(st.sampled_from([0, 3.5])),
        slippage=draw(st.sampled_from([0, 3])),
        stop_out=draw(st.sampled_from([0, 50, 90])),
        hedging=draw(st.booleans()),
        **rules,
    )


@settings(max_examples=120)
@given(
    seeds,
    st.sampled_from([(1, 1, 1), (2, 2, 2), (1, 4, 2), (6, 1, 1)]),
    brokers(),
    st.sampled_from([(None,) * 3, (90, 300, None), (300, None, 150)]),
    st.sampled_from([None, None, 0.05]),
)
def test_against_the_reference(seed, hours, broker, stops, risk):
    markets, risk = rough_markets(seed, hours), stops[0] and risk
    lots = lots_for(markets, seed)
    own = {name: broker.replace(conversion=1.27 if name == "EURGBP" else None) for name in PAIRS}
    result = nt.backtest(lots, markets, own, **dict(zip(STOPS, stops, strict=True)), risk=risk)

    account, parts = SharedAccount(broker), result.by_symbol
    books = [Reference(markets[name], parts[name].broker, account) for name in PAIRS]

    def orders(book):
        wanted = np.append([0, 0], lots[book.symbol.name])[book.bar : book.bar + 2]
        before, now = np.sign(wanted) if risk else wanted
        if now != before:
            book.aim(exact(now), *stops, risk=risk)

    rows = trade_together(books, orders)
    for book, part in zip(books, parts.values(), strict=True):
        deals = part.deals[["volume", "price", "commission", "swap", "profit", "reason"]]
        assert list(deals.fillna({"reason": ""}).itertuples(False, None)) == book.deals
        assert part.equity.tolist() == list(map(float, book.equity))
        assert part.rejections == book.rejections
    assert result.equity.tolist() == [float(last) for _, last in rows]
    assert result.ledger.worst_cents.tolist() == [100 * worst for worst, _ in rows]
    ending = result.ledger.ending
    assert (ending and (ending[0], *ending[2:])) == account.ending
    level = 100 * float(min(account.levels, default=np.nan))
    assert result.stats["min_margin_level_pct"] == pytest.approx(level, nan_ok=True)


@settings(max_examples=60)
@given(
    seeds, st.sampled_from([0, 0.2]), st.sampled_from([900, 2_500, 4_000, 10_000]), st.booleans()
)
def test_symbols_that_are_traded_apart_give_what_they_do_in_step(seed, holes, deposit, trails):
    """A rule that is never broken makes them move in step."""
    markets = rough_markets(seed, holes=holes)
    stops = {"trailing_stop" if trails else "stop_loss": 200, "take_profit": 250}
    broker = nt.Broker(deposit=deposit, commission=3.5, conversion=1.27)
    apart, in_step = (
        nt.backtest(lots_for(markets, seed), markets, one, **stops)
        for one in (broker, broker.replace(total_loss=0.9999))
    )
    np.testing.assert_equal(tuple(apart.curve), tuple(in_step.curve))
    assert apart.deals.equals(in_step.deals)


@given(seeds, st.sampled_from([(7, 7, 7), (1, 4, 24)]))
def test_with_enough_margin_it_is_the_sum_of_its_symbols(seed, hours):
    markets = rough_markets(seed, hours)
    lots, broker = lots_for(markets, seed), nt.Broker(deposit=100_000, commission=3.5)
    own = {"EURGBP": broker.replace(conversion=1.27), "EURUSD": broker, "USDJPY": broker}
    result = nt.backtest(lots, markets, own, stop_loss=200, take_profit=150)
    total = 0
    for name, bars in markets.items():
        alone = nt.backtest(
            lots[name], bars.with_symbol(name), own[name], stop_loss=200, take_profit=150
        )
        assert result.by_symbol[name].equity.equals(alone.equity)
        trades = result.trades[result.trades["symbol"] == name]
        assert trades.drop(columns="symbol").reset_index(drop=True).equals(alone.trades)
        total += round(100 * alone.stats["net_profit"])
    assert round(100 * result.stats["net_profit"]) == total
    assert result.equity.iloc[-1] == result.deals["balance"].iloc[-1] == (10**7 + total) / 100
    assert result.gains.sum().to_numpy() == pytest.approx(result.symbol_stats["net_profit"])

    deals = result.deals
    exits = deals[deals["direction"] == "out"]
    entries = deals.set_index("deal").loc[exits["entry_deal"]]
    assert deals["time"].is_monotonic_increasing
    assert entries["symbol"].tolist() == exits["symbol"].tolist()
    assert entries["time"].tolist() == result.trades["entry_time"].tolist()
    assert nt.statistics(deals, deposit=100_000)["z_score"] == result.stats["z_score"]


def test_a_portfolio_of_one_is_the_plain_test(eurusd):
    lots, broker = held_targets(0, len(eurusd), change=0.02), nt.Broker(deposit=700)
    plain = nt.backtest(lots, eurusd, broker, "2023", stop_loss=300)
    result = nt.backtest({"EURUSD": lots}, {"EURUSD": eurusd}, broker, "2023", stop_loss=300)
    np.testing.assert_equal(dict(result.stats), dict(plain.stats))
    assert result.deals.equals(plain.deals)
    assert result.equity.equals(plain.equity)
    assert pickle.loads(pickle.dumps(result)).trades.equals(result.trades)


def test_a_stop_out_closes_the_largest_loser_of_any_symbol():
    euro = bars_of(1.1, 1.1, (1.1, 1.1, 1.097, 1.098), 1.098)
    pound = bars_of(1.3, 1.3, (1.3, 1.3, 1.291, 1.292), 1.292)
    lots = dict.fromkeys(("EURUSD", "GBPUSD"), np.full(4, 0.1))
    result = nt.backtest(lots, {"EURUSD": euro, "GBPUSD": pound}, nt.Broker(deposit=239, **FREE))
    assert result.rejections == {"no margin": 1}  # 110 and 130
    broker = nt.Broker(deposit=240, stop_out=51, **FREE)
    result = nt.backtest(lots, {"EURUSD": euro, "GBPUSD": pound}, broker)
    trades = result.trades[["symbol", "reason", "result"]].to_numpy().tolist()
    assert trades == [["GBPUSD", "stop out", -90], ["EURUSD", "end", -20]]


@pytest.mark.parametrize("others", [["GBPUSD"], ["EURUSD"], ["EURCHF", "USDCHF"]])
def test_a_cross_is_converted_by_the_other_markets(others):
    prices = {"GBPUSD": 1.25, "EURUSD": 1.075, "EURCHF": 0.9675, "USDCHF": 0.9}
    markets = {"EURGBP": bars_of(0.85, 0.85, 0.86)}
    markets |= {name: bars_of(1, 1, (prices[name], 1.4, 0.8, 1.3)) for name in others}
    result = nt.backtest({"EURGBP": [1, 0, 0]}, markets, nt.Broker(**FREE))
    assert result.stats["net_profit"] == 1_250
    assert list(result.by_symbol) == ["EURGBP"]


def test_real_crosses_and_calendars(shared):
    names = "EURUSD USDCHF EURCHF GBPJPY USDJPY XAUUSD DOGEUSDT".split()  # noqa: SIM905
    markets = {n: nt.read_bars(shared / f"data/basket/{n}_D1.csv.gz")["2020":"2020"] for n in names}
    lots = {name: np.sign(bars.close - bars.open) for name, bars in markets.items()}
    result = nt.backtest(lots, markets, nt.Broker(deposit=10**6), stop_loss="2atr", risk=0.0002)
    assert len(result.equity) == 366
    assert set(result.trades["symbol"]) == set(names)
    assert result.correlations.loc["EURUSD", "USDCHF"] > 0.4  # they hold the same dollars
    assert abs(result.correlations.loc["DOGEUSDT", "USDJPY"]) < 0.2
    assert result.by_symbol["GBPJPY"].broker.conversion.symbol == "USDJPY"


class Copying(nt.Strategy):
    """Sends a report's deals. An exit closes the oldest position of its volume."""

    def __init__(self, deals):
        self.deals = deals

    def run(self, simulation, stop):
        for deal in self.deals.itertuples():
            simulation.advance(deal.row - simulation.cursor)
            lots = deal.Volume * (1 if deal.Type == "buy" else -1)
            if deal.Direction == "in":
                simulation.open(lots)
            else:
                simulation.close(next(p for p in simulation.account.positions if p.lots == -lots))


@pytest.mark.filterwarnings("ignore:Workbook contains no default style")
def test_the_report_of_28_symbols(shared):
    """Its deals are its only prices. A cross that closes several positions at once tells its rate
    by the largest, and the others must then follow.
    """
    path = shared / "golden/reports/mt5_tester_28_symbols.xlsx"
    deals = pd.read_excel(path, header=668, engine="openpyxl").dropna(subset="Symbol")
    deals = deals.assign(row=deals["Time"].rank(method="dense").astype(int))
    rows, own = np.arange(deals["row"].max() + 1), dict(list(deals.groupby("Symbol")))

    def held(values):
        return bars_of(*values.reindex(rows).bfill().ffill())

    def exits(rates, deposit):
        brokers = {n: nt.Broker(leverage=200, conversion=rates.get(n), **FREE) for n in own}
        brokers["EURUSD_i"] = brokers["EURUSD_i"].replace(deposit=deposit)
        markets = {name: held(table.groupby("row")["Price"].first()) for name, table in own.items()}
        result = nt.backtest(
            {name: Copying(table) for name, table in own.items()}, markets, brokers
        )
        assert not result.rejections
        return result

    crosses = [name for name in own if "USD" not in name]
    closing = deals[deals["Direction"] == "out"].sort_values(["row", "Symbol"], kind="stable")
    guess = {name: 0.008 if "JPY" in name else 1 for name in crosses}
    quoted = exits(guess, 10**9).trades["profit"].to_numpy() / closing["Symbol"].map(guess)
    closing = closing.assign(rate=closing["Profit"] / quoted, size=closing["Profit"].abs())
    largest = closing.sort_values("size").groupby(["Symbol", "row"]).tail(1)
    rates = {n: held(largest[largest["Symbol"] == n].set_index("row")["rate"]) for n in crosses}
    result = exits(rates, 10_000)

    errors = (closing["Profit"] - result.trades["profit"].to_numpy()).abs().round(2)
    is_cross = closing["Symbol"].isin(crosses)
    assert (errors[~is_cross] == 0).sum() == 124 == (~is_cross).sum()
    others = is_cross & ~closing.index.isin(largest.index)
    assert (errors[others] <= 0.01).sum() == 59 == others.sum()


@given(seeds)
def test_strategies_that_watch_the_account_see_all_of_it(seed):
    markets = rough_markets(seed, holes=0)
    lots, broker = lots_for(markets, seed), nt.Broker(deposit=1_000, **FREE)
    del lots["EURGBP"]
    watching = {name: Watching(values) for name, values in lots.items()}
    result = nt.backtest(watching, markets, broker)
    assert result.deals.equals(nt.backtest(lots, markets, broker).deals)
    assert watching["EURUSD"].seen == watching["USDJPY"].seen  # no order costs anything


def test_one_strategy_for_all_keeps_a_state_for_each():
    markets = {name: rough_market(0) for name in ("EURUSD", "GBPUSD", "AUDUSD")}
    result = nt.backtest(Watching(held_targets(0, 60)), markets, nt.Broker(**FREE))
    assert result.symbol_stats["net_profit"].nunique() == 1
    assert result.correlations.to_numpy() == pytest.approx(1)


def test_a_failing_strategy_ends_the_others():
    markets = {name: rough_market(0) for name in ("EURUSD", "GBPUSD", "AUDUSD")}
    before = set(threading.enumerate())
    watching = {name: Watching(np.zeros(60)) for name in markets}
    watching["GBPUSD"].lots[30] = np.nan
    with pytest.raises(nt.InputError, match=r"^GBPUSD: The decision"):
        nt.backtest(watching, markets)
    for thread in set(threading.enumerate()) - before:
        thread.join()
    assert [len(one.seen) for one in watching.values()] == [31, 31, 30]


def test_a_frame_of_lots_is_matched_by_name_and_time():
    markets = rough_markets(1)
    del markets["EURGBP"]
    lots = lots_for(markets, 1)
    frame = pd.DataFrame({n: pd.Series(lots[n], markets[n].time) for n in reversed(markets)})
    assert nt.backtest(frame, markets).deals.equals(nt.backtest(lots, markets).deals)


def test_refusals_name_their_cause(eurusd):
    markets = rough_markets(0)
    lots = lots_for(markets, 0)
    two = {name: lots[name] for name in ("EURUSD", "USDJPY")}
    shifted = {"EURUSD": eurusd, "GBPUSD": eurusd.shift_time("7h").with_symbol("GBPUSD")}
    for message, arguments, options in [
        ("EURGBP earns GBP", ({"EURGBP": lots["EURGBP"]}, {"EURGBP": markets["EURGBP"]}), {}),
        ("EURUSD", ({"EURUS": lots["EURUSD"]}, markets), {}),
        ("one nt.Strategy for all", (lots["EURUSD"], markets), {}),
        ("USDJPY: The target lots have the shape", ({"USDJPY": [0.1]}, markets), {}),
        ("for EURUSD alone", (two, markets, nt.Broker("EURUSD")), {}),
        ("its deposit is", (two, markets, {n: nt.Broker(deposit=ord(n[0])) for n in two}), {}),
        ("ticks of its own", (two, markets), {"finer": markets["EURUSD"]}),
        ("has the bars of EURUSD", (two, {"GBPUSD": eurusd}), {}),
        ("another clock", (Watching([]), shifted), {}),
        ("no bars from", (two, markets), {"start": "2030"}),
        ("the bars as a dict too", (two, eurusd), {}),
    ]:
        with pytest.raises(nt.InputError, match=message):
            nt.backtest(*arguments, **options)
    with pytest.raises(nt.InputError, match="by_symbol"):
        nt.backtest(two, markets).bars  # noqa: B018
