import copy
import importlib
import math
import pickle
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
from neurotrade.evaluate import significance

FREE = nt.Broker("EURUSD", spread=0, swap=0)


@pytest.fixture
def calibration(monkeypatch):
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("studies.calibration")


def following(bars, broker=None, **options):
    return nt.backtest(0.01 * np.sign(bars.close - bars.open), bars, broker, **options)


def test_markets_without_an_edge_rarely_get_one(calibration):
    shares = [list(kinds.values()) for kinds in calibration.false_edges(15).values()]
    assert np.mean(shares) <= 0.05
    assert np.mean(shares, axis=1).max() <= 0.05 + 2 * math.sqrt(0.05 * 0.95 / 60)


def test_a_planted_edge_with_a_t_of_4_is_found(calibration):
    assert np.mean(list(calibration.power(20).values())) >= 0.9


def test_the_winner_of_50_trials_has_an_edge_only_where_one_is_planted(calibration):
    shares = calibration.sweep_edges(40, 4)
    assert shares["no edge"][0] < 0.05  # a rate of 15% would pass one time in 80
    assert shares["no edge"][1] > 0  # the winner's own record does deceive on these markets
    assert shares["true t = 4"][0] >= 0.75


def test_the_planted_edges_do_have_a_t_of_4(calibration):
    for case in calibration.PLANTED:
        gains = [np.diff(calibration.planted_result(case, s).ledger.equity) for s in range(40)]
        t = np.mean(gains) / np.std(gains) * math.sqrt(calibration.BARS)
        assert t == pytest.approx(4, abs=0.5)


def test_an_edge_names_the_features_that_it_rests_on():
    bars = nt.synthetic.planted(4_000)
    bars = bars.assign(body=bars.close - bars.open, unused=bars.high)
    model = nt.MLPAdvisor(features=["body"], window=1).fit(bars[:2_000])
    verdict = nt.assess(nt.backtest(model, bars, start=2_000))
    assert verdict.edge
    assert verdict.reason.endswith("only if no later prices leaked into the column 'body'")
    assert "nt.check_lookahead" in verdict.advice


def test_an_edge_is_told_in_one_sentence():
    result = following(nt.synthetic.planted(3_000))
    verdict = nt.assess(result)
    assert verdict.edge is True
    assert verdict.p_value < 0.001
    assert str(verdict).startswith(
        f"An edge: the strategy made {result.stats['net_profit']:,.2f} USD"
    )
    assert verdict.trades == result.stats["total_trades"]
    assert verdict.sharpe_ratio == result.stats["sharpe_ratio"]
    assert 0 < verdict.profit_interval[0] < verdict.net_profit < verdict.profit_interval[1]
    assert verdict.buy_and_hold == nt.buy_and_hold(result.bars).stats["net_profit"]
    assert verdict.long_share == (result.trades["side"] == "long").mean()
    assert pickle.loads(pickle.dumps(verdict)) == copy.deepcopy(verdict) == nt.assess(result)


def test_riding_a_trend_is_no_edge():
    bars = nt.synthetic.random_walk(5_000, drift=20)
    verdict = nt.assess(nt.backtest(0.01 * (np.arange(5_000) % 50 > 5), bars))
    assert verdict.profit_p_value < 0.001
    assert verdict.outcome == "no evidence"
    assert "trend could explain" in verdict.sentence


def test_timing_that_costs_eat_is_no_edge():
    verdict = nt.assess(following(nt.synthetic.planted(3_000), nt.Broker(spread=150)))
    assert verdict.timing_p_value < 0.001
    assert verdict.sentence.startswith("No evidence of an edge: the strategy lost")
    assert "the spread took all of the gain" in verdict.reason


@pytest.mark.parametrize(
    ("symbol", "prices"), [("EURUSD", {}), ("USDJPY", {"digits": 3, "price": 140})]
)
def test_the_profit_vanishes_at_the_break_even_spread(symbol, prices):
    bars = nt.synthetic.planted(3_000, symbol=symbol, **prices)
    spread = nt.assess(following(bars, nt.Broker(spread=10))).break_even_spread
    below, above = (following(bars, nt.Broker(spread=round(spread) + by)) for by in (-2, 2))
    assert below.stats["net_profit"] > 0 > above.stats["net_profit"]


def test_only_unseen_bars_count():
    bars = nt.synthetic.planted(4_000)
    model = nt.MLPAdvisor(hours=(0, 24), evaluations=1_000).fit(bars[:3_000])
    seen = nt.assess(nt.backtest(model, bars[:3_000]))
    assert (seen.edge, seen.p_value, seen.bars) == (False, 1, 0)
    assert "trained on these bars" in seen.sentence
    mixed = nt.backtest(model, bars)
    verdict = nt.assess(mixed)
    assert verdict.bars == 1_000
    assert verdict.net_profit == pytest.approx(mixed.equity.iloc[-1] - mixed.equity.iloc[2_999])


def test_too_little_data():
    bars = nt.synthetic.planted(500)
    with pytest.warns(nt.NeurotradeWarning, match="No trades"):
        idle = nt.assess(nt.backtest(np.zeros(500), bars))
    assert (idle.outcome, idle.p_value) == ("too little data", 1)
    assert "no out-of-sample trades" in repr(idle)
    assert "at least 20 trades" in str(nt.assess(following(bars[:25])))
    assert nt.assess(nt.buy_and_hold(bars[:1])).outcome == "too little data"
    month = nt.assess(following(nt.synthetic.random_walk(500), FREE))
    assert month.outcome == "too little data"
    assert month.detectable_sharpe == pytest.approx(2.8 / math.sqrt(28.83 / 365.25), rel=0.01)


def test_a_ruined_account_has_no_edge():
    bars = nt.synthetic.random_walk(2_000)
    broker = nt.Broker(deposit=100, leverage=10_000, stop_out=0)
    verdict = nt.assess(nt.backtest(np.sign(bars.close - bars.open), bars, broker))
    assert not verdict.edge
    assert verdict.net_profit < 0


def test_a_near_take_profit_that_never_lost_is_no_edge():
    bars = nt.synthetic.random_walk(20_000, volatility=1_000, price=10)
    touched = bars.high[1:] - bars.open[1:] > 0.0002
    lots = 0.01 * np.append(touched & (np.arange(19_999) % 500 == 0), 0)
    result = nt.backtest(lots, bars, FREE, take_profit=10)
    assert result.stats["profit_trades"] == result.stats["total_trades"] > 30
    assert nt.assess(result).profit_p_value > 0.5


def test_an_edge_that_is_taken_with_stops_is_found():
    bars = nt.synthetic.planted(3_000)
    assert nt.assess(following(bars, FREE, stop_loss=100, take_profit=100)).edge


def test_more_trials_ask_for_more():
    result = following(nt.synthetic.planted(3_000, strength=0.08), FREE)
    one, many = nt.assess(result), nt.assess(result, trials=50)
    assert many.p_value == min(1, 50 * one.p_value)
    assert many.deflated_sharpe < one.deflated_sharpe
    assert many.detectable_sharpe > one.detectable_sharpe


def test_a_weak_edge_says_how_many_tries_it_survives():
    results = (
        following(nt.synthetic.planted(4_000, strength=0.05, seed=s), FREE) for s in range(9)
    )
    result = next(result for result in results if 0.004 < nt.assess(result).p_value < 0.02)
    tries = nt.assess(result).tries_survived
    assert f"not an edge if you tried more than {tries} strategies" in str(nt.assess(result))
    assert nt.assess(result, tries).edge
    assert not nt.assess(result, tries + 1).edge
    assert "weak" not in str(nt.assess(following(nt.synthetic.planted(4_000))))


def test_the_deflated_sharpe_ratio_of_a_worked_example():
    # The luckiest of 100 is 2.5306, and (0.1 * sqrt(1249) - 2.5306) / sqrt(1.3225) = 0.8726.
    moments = significance.Moments(1_250, 0.1, skew=-3, kurtosis=10)
    assert significance.deflated_sharpe(moments, 100) == pytest.approx(0.8086, abs=1e-3)
    maxima = np.random.default_rng(0).standard_normal((5_000, 100)).max(axis=1)
    assert significance.luckiest(100) == pytest.approx(maxima.mean(), abs=0.05)


@given(st.integers(1, 40), st.integers(0, 99), st.floats(-100, 100))
def test_timing_equals_its_definition_at_any_drift(count, seed, drift):
    positions, moves = np.random.default_rng(seed).normal(size=(2, count))
    expected = sum(
        (positions[t] - positions[: t + 1].mean()) * (moves[t] - moves[t:].mean())
        for t in range(count)
    )
    gains = significance.timing_gains(positions, moves + drift)
    assert gains.sum() == pytest.approx(expected, abs=1e-9)


def test_the_bootstrap_sees_dependence_between_bars():
    noise = np.random.default_rng(0).normal(size=20_001)
    gains = 0.5 + noise[1:] + noise[:-1]  # whose sum has twice the variance of independent ones
    sums = significance.resampled_sums(gains, 4_000, 0)
    assert sums.mean() == pytest.approx(gains.sum(), abs=20)
    assert sums.std() == pytest.approx(2 * math.sqrt(20_000), rel=0.08)
    assert set(significance.resampled_sums(np.ones(1_003), 100, 0)) == {1_003}


def test_bad_input():
    result = following(nt.synthetic.planted(100))
    with pytest.raises(nt.InputError, match="one result"):
        nt.assess([result])
    with pytest.raises(nt.InputError, match="trials"):
        nt.assess(result, trials=0)
