"""Passes made of back-test results and of lists of deals."""

import numpy as np
import pandas as pd
import pytest

import neurotrade as nt

WIDE = {"stop_points": 50_000}  # which no price reaches


@pytest.fixture(scope="module")
def bars():
    return nt.synthetic.planted(900, seed=1)


def held(one, bars):
    return nt.backtest(one, bars, start=one.start, end=one.end).ledger.positions


def deals(*rows, more=()):
    columns = ["time", "type", "direction", "volume", *more]
    return pd.DataFrame(rows, columns=columns).assign(profit=0)


def test_results_and_their_deals_give_the_same_positions_and_profit(bars):
    lots = np.random.default_rng(0).integers(-3, 4, (300, 3)).repeat(3, axis=0) / 10
    results = nt.backtest(lots, bars, start=100)
    passes = nt.Trajectories.from_results(results, bars, **WIDE)
    assert passes.rules.sizing.lot == 0.3
    assert (passes.actions[:, [1, 2, 4, 5]] == 1).all()
    of_deals = nt.Trajectories.from_deals([result.deals for result in results], bars, **WIDE)
    for one, other, result in zip(passes, of_deals, results, strict=True):
        np.testing.assert_array_equal(held(one, bars), result.ledger.positions)
        assert one.profit == other.profit == result.stats["net_profit"]
    alone = nt.Trajectories.from_results(results[0], **WIDE)
    assert 760 < alone.steps < 800
    np.testing.assert_array_equal(alone.actions, passes[0].actions[-alone.steps :])


def test_every_position_gets_the_stops_that_some_were_closed_by(bars):
    lots = np.resize(np.repeat([0.1, 0, -0.1, 0], [6, 1, 6, 1]), len(bars))
    result = nt.backtest(lots, bars, start=100, stop_loss=150, take_profit=250)
    assert {"sl", "tp", "close"} <= set(result.trades["reason"])
    one = nt.Trajectories.from_results([result], bars, stop_points=1000)[0]
    entries = np.flatnonzero(np.isin(one.time, result.trades["entry_time"]))
    np.testing.assert_allclose(one.actions[entries, 1:3], [[0.25, 0.15]] * len(entries), atol=1e-6)
    # An action cannot keep a take profit that lies inside the rollover's wide spread.
    assert one.profit == pytest.approx(result.stats["net_profit"], abs=0.5)


def test_a_deal_inside_a_bar_counts_from_the_next_open(bars):
    table = deals(
        ("2020-01-09 10:30", "buy", "in", 0.2, 1.1, 1.097, None, "EURUSD.m"),
        ("2020-01-09 11:00", "buy", "in", 9, 1800, 0, None, "XAUUSD"),
        ("2020-01-09 13:00:05", "sell", "in/out", 0.3, 1.1, 0, None, "EURUSD.m"),
        ("2020-01-09 15:00", "buy", "out", 0.1, 1.1, 0, "sl", "EURUSD.m"),
        more=["price", "S / L", "reason", "symbol"],
    )
    for given in (table, table.to_dict("records")):
        one = nt.Trajectories.from_deals(given, bars, stop_points=1000)[0]
        assert one.start == np.datetime64("2020-01-09T11:00")
        assert (one.actions[:, 0] - one.actions[:, 3]).tolist() == [1, 1, -0.5, -0.5, -0.5, 0]
        np.testing.assert_allclose(one.actions[[0, 2], 1:3], [[1, 0.3], [1, 1]])


def test_oppo_learns_the_better_of_some_back_tests():
    bars = nt.synthetic.planted(3_000, seed=2)
    train, rule = bars[:2_000], 0.1 * np.sign(bars.close - bars.open)[:2_000]
    columns = np.column_stack([rule, -rule, np.full(2_000, 0.1), np.full(2_000, -0.1)])
    model = nt.OPPO(updates=200, device="cpu").fit(train, trajectories=nt.backtest(columns, train))
    assert nt.backtest(model, bars, start=2_000).stats["sharpe_ratio"] > 10


def test_refusals(bars):
    result, entry = nt.backtest(np.full(900, 0.5), bars), ("2020-01-09 10:00", "buy", "in", 1)
    from_results, from_deals = nt.Trajectories.from_results, nt.Trajectories.from_deals
    for call, message in [
        (lambda: from_results([result], bars[:500]), "Result 0 .* not part of"),
        (lambda: from_results([result], lot=0.1), "0.5 lots, more than lot=0.1"),
        (lambda: from_results([]), "what nt.backtest returns"),
        (lambda: from_deals(deals(("2021-01-04 10:00", "buy", "in", 1)), bars), "outside"),
        (lambda: from_deals(deals(("2020-01-06 01:00", "buy", "in", 1)), bars), "have warmed up"),
        (lambda: from_deals(deals((entry[0], "buy", "out", 1)), bars), "does not open"),
        (lambda: from_deals([deals(entry), deals()], bars), "Deal list 1: it needs deals"),
        (lambda: from_deals(deals(entry).drop(columns="volume"), bars), "'volume'"),
        (lambda: from_deals(deals(entry).assign(sl=1.0), bars), "'price'"),
    ]:
        with pytest.raises(nt.InputError, match=message):
            call()
    brief = deals(entry, ("2020-01-09 10:00:30", "sell", "out", 1))
    with pytest.warns(nt.NeurotradeWarning, match="close before the next bar opens"):
        from_deals(brief, bars)
