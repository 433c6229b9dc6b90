import numpy as np
import pytest

import neurotrade as nt

YEAR = 6_264
BROKER = nt.Broker(spread=5, swap=0, leverage=500)


def following(bars, lot, broker=BROKER, lag=1):
    moves = bars.close - np.append(np.full(lag, bars.open[0]), bars.close[:-lag])
    return nt.backtest(lot * np.sign(moves), bars, broker)


def record(strength, lot, lag, seed):
    bars = nt.synthetic.planted(4 * YEAR, strength=strength, seed=seed, price=3)
    return following(bars, 100 * lot, BROKER.replace(deposit=10**6), lag)


@pytest.mark.parametrize(
    ("strength", "lot", "lag", "rules"),
    [
        (0, 0.3, 24, {"daily_loss": 0.05, "total_loss": 0.1}),
        (0.08, 0.3, 1, {"total_loss": 0.06, "trailing_loss": "equity"}),
        (
            0.08,
            0.4,
            1,
            {
                "daily_loss": 0.04,
                "total_loss": 0.08,
                "trailing_loss": "balance",
                "firm_zone": "Europe/Prague",
            },
        ),
    ],
)
def test_the_chance_of_passing_is_the_share_that_pass_in_fresh_markets(strength, lot, lag, rules):
    broker = BROKER.replace(profit_target=0.1, **rules)
    fresh = (
        nt.synthetic.planted(YEAR // 2, strength=strength, seed=seed, price=3)
        for seed in range(100, 700)
    )
    passed = np.mean(
        [following(bars, lot, broker, lag).target_reached is not None for bars in fresh]
    )
    risks = [
        nt.risk(record(strength, lot, lag, seed), broker, within=183, resamples=500)
        for seed in range(12)
    ]
    assert 0.2 < passed < 0.9
    assert np.mean([risk.pass_chance for risk in risks]) == pytest.approx(passed, abs=0.05)
    assert sum(r.pass_interval[0] - 0.03 < passed < r.pass_interval[1] + 0.03 for r in risks) >= 9
    risk = risks[0]
    assert risk.pass_interval[0] <= risk.pass_chance <= risk.pass_interval[1]
    assert risk.best_pass_chance == risk.pass_chances[risk.best_size] >= risk.pass_chance


def test_a_size_is_the_same_as_trading_that_much():
    bars = nt.synthetic.planted(YEAR, strength=0.08)
    small = nt.risk(following(bars, 0.1))
    assert (
        small.pass_chances[min(small.pass_chances)]
        < 0.1
        < small.pass_chances[max(small.pass_chances)]
        < 0.5
    )
    best = nt.risk(following(bars, round(0.1 * small.best_size, 2)))
    assert best.pass_chance == pytest.approx(small.best_pass_chance, abs=0.02)


def test_drawdowns_spread_as_in_fresh_markets():
    markets = (nt.synthetic.random_walk(YEAR, seed) for seed in range(150))
    results = [following(bars, 0.1, lag=24) for bars in markets]
    falls = [result.stats["equity_dd_maximal"] / 100 for result in results]
    closes = [result.equity.resample("D").last().ffill() for result in results]
    waits = [
        (line < line.cummax()).groupby((line == line.cummax()).cumsum()).sum().max()
        for line in closes
    ]
    risks = [nt.risk(result, resamples=500) for result in results[:12]]
    for percentile in (25, 50, 95):
        stated = np.median(
            [[r.drawdown_pct[percentile], r.under_water_days[percentile]] for r in risks], 0
        )
        assert stated == pytest.approx(np.percentile([falls, waits], percentile, axis=1), rel=0.15)
    assert [r.actual_drawdown_pct for r in risks] == pytest.approx(falls[:12], rel=0.1)


def test_higher_costs_and_late_entries_are_those_of_another_test():
    bars, terms = (
        nt.synthetic.planted(2_000),
        {"spread": 6, "slippage": 1, "commission": 3, "swap": -4},
    )
    lots = 0.1 * np.sign(bars.close - bars.open)
    result = nt.backtest(lots, bars, nt.Broker(**terms))
    risk = nt.risk(result)
    dearer, free = (
        nt.backtest(lots, bars, nt.Broker(**{n: factor * v for n, v in terms.items()}))
        for factor in (2, 0)
    )
    assert risk.profit_at_costs[2] == pytest.approx(dearer.stats["net_profit"], abs=0.2)
    assert risk.net_profit - sum(risk.costs.values()) == pytest.approx(
        free.stats["net_profit"], abs=0.2
    )
    assert (risk.costs["commission"], risk.costs["swap"]) == pytest.approx(
        tuple(result.deals[["commission", "swap"]].sum())
    )
    late = nt.backtest(lots * (lots == np.append(0, lots[:-1])), bars, nt.Broker(**terms))
    assert late.stats["net_profit"] < 0.8 * risk.net_profit
    assert risk.late_profit == pytest.approx(late.stats["net_profit"], rel=0.01)
    assert nt.risk(nt.audit(result.deals, bars, result.broker)).late_profit == pytest.approx(
        risk.late_profit, rel=0.01
    )


def test_a_mean_that_was_fitted_or_picked_is_not_believed():
    bars = nt.synthetic.planted(YEAR, strength=0.06)
    result = following(bars, 0.2)
    assert nt.risk(result).edge_chance > 0.8 > 0.01 > nt.risk(result, trials=10**6).edge_chance
    fitted = nt.risk(nt.backtest(nt.MLPAdvisor(evaluations=500).fit(bars), bars))
    assert fitted.pass_chance == fitted.pass_chance_without_edge
    assert "trained on these bars" in fitted.notes[-1]


def test_a_best_size_is_named_only_with_an_edge():
    lucky, skilled = (following(nt.synthetic.planted(YEAR, strength=s), 0.01) for s in (0, 0.1))
    assert nt.risk(lucky).best_size > 1
    assert nt.risk(lucky).facts["Best size"].startswith("none")
    assert f"{nt.risk(skilled).best_size:g} times the lots" in nt.risk(skilled).facts["Best size"]


def test_a_short_record_and_bad_input():
    result = following(nt.synthetic.planted(100), 0.1)
    risk = nt.risk(result)
    assert np.isnan(risk.pass_chance)
    assert "at least 20 trading days" in repr(risk)
    for call, message in (
        (lambda: nt.risk([result]), "one result"),
        (lambda: nt.risk(result, 0.05), "nt.Broker"),
        (lambda: nt.risk(result, within=0), "within"),
    ):
        with pytest.raises(nt.InputError, match=message):
            call()
