"""The MetaTrader5 package's rates, account and requests."""

import copy
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
from terminal import (
    BY_HAND,
    BY_STOP_LOSS,
    DONE,
    Terminal,
    account_info,
    deal,
    position,
    rates,
    symbol_info,
)
from tiny_models import decisions, untrained
from whims import KINDS, Whims

FLAT = nt.Account(10_000)


def holding(*positions, **more):
    return nt.Account.from_mt5(
        account_info(), positions, "EURUSD" if more else None, **{"orders": ()} | more
    )


def read(mt5):
    orders, positions = mt5.orders_get(symbol="EURUSD"), mt5.positions_get(symbol="EURUSD")
    deals = mt5.history_deals_get(0, mt5.now)
    return nt.Account.from_mt5(mt5.account_info(), positions, "EURUSD", orders=orders, deals=deals)


def brief(requests):
    """Signed lots and ticket of each deal."""
    return [((1 - 2 * r["type"]) * r["volume"], r.get("position")) for r in requests]


@pytest.mark.filterwarnings("ignore:A stop lies inside the spread")
@pytest.mark.parametrize("hedging", [True, False])
def test_a_polling_loop_makes_the_backtests_deals(model, bars, hedging):
    mt5, live = Terminal(bars, 400, hedging), model.stream()
    while (now := mt5.simulation.cursor) < len(bars):
        count = 1_000 if now == 400 else 2 + now % 5
        known = mt5.copy_rates_from_pos("EURUSD", mt5.TIMEFRAME_H1, 0, count)
        extra = {"trend": bars.extra["trend"][: now + 1][-count:]}
        account = read(mt5)
        decision = live.update_rates(known, account, extra)
        assert live.update_rates(known, account, extra) is None
        for request in decision.orders(account, mt5.symbol_info("EURUSD")):
            assert mt5.order_send(request).retcode == DONE
        mt5.simulation.advance()
    deals = mt5.simulation.finish().deals
    assert "sl" in set(deals["reason"])
    assert deals.equals(nt.backtest(model, bars, mt5.broker, start=400).deals)


@pytest.mark.filterwarnings("ignore:.*as in a back-test|The position is missing")
@pytest.mark.parametrize("kind", KINDS)
def test_every_kind_of_decision_makes_the_backtests_fills(eurusd, kind):
    bars, level = eurusd[:500], 30 * (kind == "near stops")
    mt5, live, previous = Terminal(bars, 50, stops_level=level), Whims(kind).stream(), None
    while (now := mt5.simulation.cursor) < len(bars):
        positions, waiting = mt5.positions_get("EURUSD"), mt5.orders_get("EURUSD")
        account = nt.Account.from_mt5(mt5.account_info(), positions, orders=waiting)
        decision = live.update(bars.close[now - 1], account)
        known = {"bars": bars[max(0, now - 100) : now], "previous": previous}
        for request in decision.orders(account, mt5.symbol_info("EURUSD"), **known):
            assert mt5.order_send(request).retcode == DONE
        mt5.simulation.advance()
        previous = decision
    columns = ["time", "type", "volume", "price", "balance"]
    expected = nt.backtest(Whims(kind), bars, mt5.broker, start=50).deals
    assert len(expected) > 20
    assert mt5.simulation.finish().deals[columns].equals(expected[columns])


def test_pending_orders_need_those_that_wait():
    with pytest.raises(nt.InputError, match="orders_get"):
        nt.Decision(1, limit=1.09).orders(nt.Account.from_mt5(account_info(), ()), symbol_info())
    with pytest.raises(nt.InputError, match="orders_get"):
        nt.Account.from_mt5(account_info(), (), orders=None)
    with pytest.raises(nt.InputError, match="bars="):
        nt.Decision(1, "2atr").orders(FLAT, symbol_info())


def test_only_the_time_of_the_unfinished_bar_counts(trained, bars):
    known, model = rates(bars[:121]), trained("mlp")
    assert bars.seconds[120] - bars.seconds[119] > 86_400  # a weekend
    known["close"][-1] = np.nan
    extra = {"trend": np.append(bars.extra["trend"][:120], np.inf)}
    live = model.stream()
    assert live.update_rates(known, extra=extra) == decisions(model.stream(), bars, 0, 120)[-1]
    assert live.last_time == bars.time[119]


def test_bad_rates_change_nothing(trained, bars):
    live, trend = trained("mlp").stream().warm_up(bars[:100]), bars.extra["trend"]
    untouched, broken = copy.deepcopy(live), rates(bars[:110])
    broken["low"][105] = np.nan
    for message, known, values in [
        ("returned None", None, trend),
        ("at least 2", rates(bars[:1]), trend[:1]),
        ("lack the bars from", rates(bars[102:110]), trend[102:110]),
        ("These bars are H4", rates(bars.resample("4h")), trend[:175]),
        ("low of row 105", broken, trend[:110]),
        ("earlier than", rates(bars[:110])[::-1], trend[:110]),
        ("one value for each", rates(bars[:110]), trend[:109]),
    ]:
        with pytest.raises(nt.InputError, match=message):
            live.update_rates(known, extra={"trend": values})
    assert decisions(live, bars, 100, 150) == decisions(untouched, bars, 100, 150)


def test_a_retraining_stream_catches_up_on_rates(bars):
    strategy, broker = untrained("mlp", stop_loss=None), nt.Broker(spread_floor=0)
    expected = nt.walk_forward(strategy, bars, broker, 300, "2d", start=400)
    live = nt.RetrainingStream(strategy, bars[:399], broker, 300, "2d")
    for now in range(400, len(bars), 23):
        extra = {"trend": bars.extra["trend"][: now + 1]}
        decision = live.update_rates(rates(bars[: now + 1]), extra=extra)
        assert decision.lots == expected.ledger.positions[now - 400]
    assert live.model.weights.tolist() == expected.model.weights.tolist()


def test_the_account_holds_only_the_strategys_positions():
    others = position(5, 1, magic=0), position(6, 1, symbol="GBPUSD")
    own = position(9, -0.2, sl=1.2, profit=-3.5, swap=-1), position(7, -0.1)
    account = nt.Account.from_mt5(account_info(equity=9_000), others + own, "EURUSD")
    assert (account.equity, account.lots) == (9_000, -0.3)
    assert account.positions[1] == nt.Position(
        -0.2, 1.1, np.datetime64(9, "s"), -3.5, -1, 1.2, None, 9
    )
    assert nt.Account.from_mt5(account_info(), others[:1], magic=0).lots == 1
    for message, info, positions in [
        ("account_info", None, ()),
        ("None, not positions", account_info(), None),
        ("EURUSD, GBPUSD", account_info(), others),
        ("netting account", account_info(margin_mode=0), others[:1]),
    ]:
        with pytest.raises(nt.InputError, match=message):
            nt.Account.from_mt5(info, positions)


def test_a_reversal_closes_by_ticket_and_then_opens():
    common = {"action": 1, "symbol": "EURUSD", "type": 1, "price": 1.1, "magic": 16_515}
    common |= {"deviation": 10, "comment": "neurotrade", "type_time": 0, "type_filling": 1}
    assert nt.Decision(-0.29, 200, 300).orders(holding(position(7, 0.1)), symbol_info()) == [
        common | {"volume": 0.1, "position": 7},
        common | {"volume": 0.29, "sl": 1.102, "tp": 1.097},
    ]


@pytest.mark.parametrize(
    ("lots", "held", "rules", "expected"),
    [
        (0.3, [0.1, 0.2], {}, []),
        (0.15, [0.1, 0.2], {}, [(-0.1, 1), (-0.05, 2)]),
        (0.3, [0.1, -0.2], {}, [(0.2, 2), (0.2, None)]),
        (0.57, [], {"volume_step": 0.1, "volume_min": 0.1}, [(0.5, None)]),
        (10.1, [], {"volume_max": 5}, [(3.36, None), (3.37, None), (3.37, None)]),
        (0, [8], {"volume_max": 5}, [(-4, 1), (-4, 1)]),
        (0.05, [0.5], {"volume_min": 0.1}, [(-0.4, 1)]),
        (0.45, [0.5], {"volume_min": 0.1}, []),
    ],
)
def test_volumes_follow_the_brokers_rules(lots, held, rules, expected):
    account = holding(*(position(ticket, size) for ticket, size in enumerate(held, 1)))
    assert brief(nt.Decision(lots).orders(account, symbol_info(**rules))) == expected


@given(st.integers(-900, 900), st.lists(st.integers(-300, 300).filter(bool), max_size=4))
def test_the_requests_reach_any_target(target, held):
    account = holding(*(position(ticket, steps / 100) for ticket, steps in enumerate(held, 1)))
    book = dict(enumerate(held, 1)) | {None: 0}
    for lots, ticket in brief(nt.Decision(target / 100).orders(account, symbol_info(volume_max=2))):
        assert 0.01 <= abs(lots) <= 2
        book[ticket] += round(100 * lots)
    assert sum(book.values()) == target
    assert sum(map(abs, book.values())) == abs(target)  # nothing is left hedged


@pytest.mark.parametrize(
    ("decision", "rules", "message", "expected"),
    [
        (nt.Decision(0.05), {"volume_min": 0.1}, "below the smallest", [(1, 1)]),
        (nt.Decision(3), {"volume_limit": 2}, "2 lots of EURUSD at most", [(1, 1), (2, None)]),
        (nt.Decision(1), {"trade_mode": 3}, "no new long", [(1, 1)]),
        (nt.Decision(1), {"trade_mode": 0}, "disabled", []),
        (nt.Decision(1, 10), {}, "inside the spread", [(1, 1)]),
    ],
)
def test_says_what_the_broker_rules_out(decision, rules, message, expected):
    with pytest.warns(nt.NeurotradeWarning, match=message):
        assert brief(decision.orders(holding(position(1, -1)), symbol_info(**rules))) == expected


def test_stops_are_converted_and_kept_legal():
    def stops(decision, **rules):
        (request,) = decision.orders(FLAT, symbol_info(**rules))
        return request["sl"], request["tp"]

    assert stops(nt.Decision(1, 200, 300, digits=5), digits=4) == (1.0981, 1.1031)
    assert stops(nt.Decision(1, 20, None, digits=4)) == (1.0981, 0)
    assert stops(nt.Decision(-1, 201, 301), trade_tick_size=0.00025) == (1.10225, 1.09675)
    with pytest.warns(nt.NeurotradeWarning, match="smallest distance of 50"):
        assert nt.Decision(1, 30, 30).orders(FLAT, symbol_info(trade_stops_level=50)) == []
    with pytest.raises(nt.InputError, match="0 decimals"):
        stops(nt.Decision(1, 200, digits=0))


def test_held_positions_get_only_tighter_stops():
    def changes(decision, **rules):
        requests = decision.orders(holding(position(1, 1, sl=1.098, tp=1.11)), symbol_info(**rules))
        return [(r["action"], r["position"], r["sl"], r["tp"]) for r in requests]

    assert changes(nt.Decision(1, 100, 100)) == []
    assert changes(nt.Decision(1, 100, 100, renew=True)) == [(6, 1, 1.0991, 1.1011)]
    assert changes(nt.Decision(1, 500, 100, renew=True)) == [(6, 1, 1.098, 1.1011)]
    assert changes(nt.Decision(1, 100, 100, renew=True), trade_freeze_level=200) == []
    with pytest.warns(nt.NeurotradeWarning, match="Without bars="):
        assert changes(nt.Decision(1, trailing_stop=150)) == [(6, 1, 1.0985, 1.11)]


def test_without_the_deals_a_repeated_signal_closes_but_never_opens():
    again = nt.Decision(0.1, repeated=True)
    with pytest.warns(nt.NeurotradeWarning, match="deals="):
        assert again.orders(FLAT, symbol_info()) == []
    with pytest.warns(nt.NeurotradeWarning, match="deals="):
        assert brief(again.orders(holding(position(1, -0.1)), symbol_info())) == [(0.1, 1)]


@pytest.mark.parametrize(
    ("deals", "held", "expected"),
    [
        ([], [], [(0.3, None)]),
        ([deal(1, 100, 0.1, 0, 1)], [position(1, 0.1)], [(0.2, None)]),
        ([deal(1, 10, 0.3, 0, 1), deal(2, 50, -0.3, 1, 1, reason=BY_STOP_LOSS)], [], [(0.3, None)]),
        ([deal(1, 100, 0.3, 0, 1), deal(2, 100, -0.3, 1, 1, reason=BY_STOP_LOSS)], [], []),
        ([deal(1, 10, 0.3, 0, 1), deal(2, 150, -0.3, 1, 1, reason=BY_HAND, magic=0)], [], []),
        ([deal(1, 10, 0.3, 0, 1), deal(2, 150, -0.3, 1, 1)], [], [(0.3, None)]),
        ([deal(1, 100, 1, 0, 1, magic=7), deal(2, 150, -1, 1, 1, magic=7)], [], [(0.3, None)]),
    ],
    ids=["refused", "in part", "stopped before", "stopped", "by hand", "late close", "another's"],
)
def test_what_a_target_lacks_is_opened_unless_it_was_closed(deals, held, expected):
    first = nt.Decision(0.3).after(None, 100)
    later = nt.Decision(0.3).after(first, 200)
    assert (first.repeated, later.repeated, later.since) == (False, True, 100)
    for decision in (first, later):
        assert brief(decision.orders(holding(*held, deals=deals), symbol_info())) == expected


def test_a_streams_entry_that_was_refused_is_made_a_bar_later(trained, bars):
    made = decisions(trained("mlp").stream(), bars, 0, 400)
    row, again = next((n, one) for n, one in enumerate(made) if one.lots and one.repeated)
    assert again.since == bars.seconds[row]
    assert brief(again.orders(holding(deals=()), symbol_info())) == [(again.lots, None)]


def test_nothing_is_traded_while_an_order_is_in_flight():
    working = SimpleNamespace(type=0, price_open=1.1, magic=16_515, symbol="EURUSD")
    for decision in (nt.Decision(1), nt.Decision(0)):
        account = holding(position(1, 0.4), orders=[working])
        assert decision.orders(account, symbol_info()) == []
    working.magic = 7
    assert brief(nt.Decision(1).orders(holding(orders=[working]), symbol_info())) == [(1, None)]
    with pytest.warns(nt.NeurotradeWarning, match="double the position"):
        nt.Decision(1).orders(nt.Account.from_mt5(account_info(), ()), symbol_info())


def test_an_own_stream_does_not_enter_again_after_a_stop(eurusd):
    bars, previous = eurusd[:800], None
    lots = 0.1 * np.nan_to_num(np.sign(bars.close - nt.indicators.sma(bars.close, 100)))
    mt5, refused = Terminal(bars, 100), 0
    while (now := mt5.simulation.cursor) < len(bars):
        bare, account, info = nt.Decision(lots[now - 1], 100), read(mt5), mt5.symbol_info("EURUSD")
        previous = bare.after(previous, bars.time[now])
        if previous.repeated and not account.positions:
            with pytest.raises(nt.InputError, match="decision.after"):
                bare.orders(account, info)
            refused += 1
        for request in previous.orders(account, info):
            mt5.order_send(request)
        mt5.simulation.advance()
    expected = nt.backtest(lots, bars, mt5.broker, start=100, stop_loss=100)
    assert refused > 50
    assert mt5.simulation.finish().deals.equals(expected.deals)


def test_an_agent_is_refused_on_another_market(trained, bars):
    decision = decisions(trained("cwbc").stream(), bars, 0, 100)[-1]
    gold = symbol_info(name="XAUUSD", digits=2, bid=2_000.0, ask=2_000.3, trade_tick_size=0.01)
    with pytest.raises(nt.InputError, match="trained on EURUSD, not XAUUSD"):
        decision.orders(FLAT, gold)


def test_a_trailing_stop_follows_the_bars_since_the_entry(eurusd):
    bars = eurusd[:6].assign(
        open=[1.1] * 6, close=[1.1] * 6, low=[1.09] * 6, high=[1.11, 1.11, 1.101, 1.1, 1.1, 1.1]
    )

    def moved(row, known):
        held = position(1, 1, sl=1.097, time=int(bars.seconds[row]))
        requests = nt.Decision(1, trailing_stop=300).orders(
            holding(held), symbol_info(), bars=known
        )
        return [request["sl"] for request in requests]

    assert moved(2, bars[:2]) == []  # a second call in the bar of the entry
    assert moved(2, bars) == [1.098]  # after missed bars


def test_a_position_that_lost_its_stops_gets_them_back():
    def mended(**quote):
        account = holding(position(1, 1), deals=())
        return nt.Decision(1, 200, 300, repeated=True).orders(account, symbol_info(**quote))

    assert [(r["sl"], r["tp"]) for r in mended()] == [(1.098, 1.103)]
    assert brief(mended(bid=1.097, ask=1.0971)) == [(-1, 1)]


@pytest.mark.parametrize(
    ("allowed", "execution", "filling"), [(1, 2, 0), (2, 2, 1), (3, 2, 0), (0, 1, 0), (0, 3, 2)]
)
def test_picks_an_allowed_filling(allowed, execution, filling):
    info = symbol_info(filling_mode=allowed, trade_exemode=execution)
    assert nt.Decision(1).orders(FLAT, vars(info))[0]["type_filling"] == filling


def test_refuses_what_would_trade_wrongly():
    for message, account, info in [
        ("symbol_info", FLAT, None),
        ("no prices", FLAT, symbol_info(bid=0.0, ask=0.0)),
        ("of GBPUSD, not EURUSD", holding(position(1, 1, symbol="GBPUSD")), symbol_info()),
        ("from_mt5", account_info(), symbol_info()),
        ("over 100 times", FLAT, symbol_info(volume_max=0.01)),
    ]:
        with pytest.raises(nt.InputError, match=message):
            nt.Decision(2).orders(account, info)
