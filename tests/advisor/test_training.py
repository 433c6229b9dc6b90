import numpy as np
import pytest

import advisor_reference as reference
import neurotrade as nt


def unseen(model, bars, broker=None):
    return nt.backtest(model.fit(bars[:5_000], broker), bars, broker, start=5_000)


def test_a_fit_reports_its_backtest_and_keeps_to_the_grid(eurusd):
    bars = eurusd[:3_000]
    model = nt.MLPAdvisor().fit(bars)
    result = nt.backtest(model, bars)
    assert model.fitness == result.stats["net_profit"] == model.history[-1] > model.history[0]
    assert result.sample == "in-sample"
    assert model.weights.shape == (23,)
    assert np.abs(model.weights).max() <= 5
    np.testing.assert_allclose(model.weights, model.weights.round(2), atol=1e-12)


def test_one_seed_gives_one_model_at_any_thread_count(eurusd):
    fits = set()
    for threads in (1, 2, 7):
        nt.set_threads(threads)
        fits.add(nt.MLPAdvisor("3|2", evaluations=1_000).fit(eurusd[:2_000]).weights.tobytes())
    other = nt.MLPAdvisor("3|2", evaluations=1_000, seed=1).fit(eurusd[:2_000])
    assert len(fits) == 1
    assert other.weights.tobytes() not in fits


@pytest.mark.parametrize("kind", ["momentum", "reversal"])
@pytest.mark.parametrize("seed", range(5))
def test_learns_a_planted_pattern(kind, seed):
    bars, model = nt.synthetic.planted(8_000, kind, seed=seed), nt.MLPAdvisor(seed=seed)
    untrained = model.objective(bars[5_000:])(reference.population(model, 50))
    result = unseen(model, bars)
    held = nt.buy_and_hold(result.bars).stats["net_profit"]
    assert result.sample == "out-of-sample"
    assert result.stats["net_profit"] > max(0, held, np.quantile(untrained, 0.9))
    assert 0.3 < result.stats["long_trades"] / result.stats["total_trades"] < 0.7


def test_loses_about_its_costs_on_random_walks():
    broker = nt.Broker("EURUSD", spread=10, swap=0)
    results = [
        unseen(nt.MLPAdvisor(seed=seed), nt.synthetic.random_walk(15_000, seed), broker)
        for seed in range(30)
    ]
    net = np.array([result.stats["net_profit"] for result in results])
    before_costs = net + [0.10 * result.stats["total_trades"] for result in results]
    assert net.mean() < 0 < min(result.model.fitness for result in results)
    assert abs(before_costs.mean()) < 3 * before_costs.std() / np.sqrt(len(net))


def test_learns_from_a_feature_in_any_unit():
    bars = nt.synthetic.planted(8_000, "feature")
    bars = bars.assign(signal=1e9 + 1e3 * bars.extra["signal"], constant=np.ones(len(bars)))
    informed = unseen(nt.MLPAdvisor(window=1, features=["signal", "constant"]), bars)
    assert informed.stats["net_profit"] > max(
        100, 2 * unseen(nt.MLPAdvisor(), bars).stats["net_profit"]
    )


@pytest.mark.parametrize("score", ["profit_factor", "sharpe_ratio", "recovery_factor"])
def test_other_scores_are_maximized(eurusd, score):
    bars, model = eurusd[:2_000], nt.MLPAdvisor(score=score, stop_loss=200, evaluations=1_000)
    stats = nt.backtest(model.fit(bars), bars).stats
    assert model.fitness == pytest.approx(stats[score])
    assert model.fitness > model.history[0]
    assert stats["total_trades"] >= 30


def test_the_search_heeds_margin_once_it_matters(eurusd):
    bars, broker = eurusd[:3_000], nt.Broker("EURUSD", deposit=1_200)
    model = nt.MLPAdvisor(lot=1).fit(bars, broker)
    roomy = nt.MLPAdvisor(lot=1).fit(bars, broker.replace(deposit=10**6))
    assert model.fitness == nt.backtest(model, bars, broker).stats["net_profit"]
    assert model.fitness > nt.backtest(roomy, bars, broker).stats["net_profit"]


def test_a_warm_start_begins_at_the_last_weights(eurusd):
    model = nt.MLPAdvisor(warm_start=True).fit(eurusd[:3_000])
    later = eurusd[12:3_012]
    assert model.retrained(later).history[0] >= model.objective(later)([model.weights])[0]
    assert model.replace().fit(later).history[0] < model.fitness / 2


def test_weights_found_outside_are_in_sample_on_the_objectives_bars(eurusd):
    model = nt.MLPAdvisor()
    best = nt.optimize.maximize(model.objective(eurusd[:1_000]), -5, 5, evaluations=500)
    model.objective(eurusd[:500])
    model.weights = best.x
    assert nt.backtest(model, eurusd[:1_000]).sample == "in-sample"
    assert nt.backtest(model, eurusd[:1_200], start=1_000).sample == "out-of-sample"


@pytest.mark.parametrize(
    ("settings", "deposit", "reason"),
    [
        ({"threshold": 1}, 10_000, "weights are zero"),
        ({"lot": 0.001}, 10_000, "below EURUSD's smallest"),
        ({"lot": 50}, 100, "too little margin"),
    ],
)
def test_never_trading_is_reported_with_its_reason(eurusd, settings, deposit, reason):
    with pytest.warns(nt.NeurotradeWarning, match=reason):
        model = nt.MLPAdvisor(**settings).fit(eurusd[:300], nt.Broker(deposit=deposit))
    assert model.fitness == 0


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        *(({"hidden": bad}, "hidden must list") for bad in ("", "4|0", "4||2", "a", (), 1.5, None)),
        ({"hidden": (3_000, 3_000)}, "1 GiB"),
        ({"window": 0}, "window"),
        ({"hours": (5, 5)}, "no hour"),
        ({"hours": (3, 25)}, "hours"),
        ({"hours": 3}, "two whole numbers"),
        ({"threshold": np.nan}, "threshold"),
        ({"lot": -1}, "lot"),
        ({"optimizer": "clx"}, "Did you mean 'cla'"),
        ({"evaluations": 10}, "at least 50"),
        ({"features": ["a", "a"]}, "each once"),
        ({"device": "cuda"}, "Unknown device"),
        ({"device": "opencl", "stop_loss": 100}, "without stops"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(nt.InputError, match=message):
        nt.MLPAdvisor(**settings)


def test_bad_bars():
    bars, model = nt.synthetic.random_walk(500), nt.MLPAdvisor(features="gap")
    with pytest.raises(nt.InputError, match="17 bars are too few"):
        nt.MLPAdvisor().fit(bars[:17])
    with pytest.raises(nt.InputError, match=r"trading hours.*\(0, 24\)"):
        nt.MLPAdvisor().fit(bars.resample("12h"))
    with pytest.raises(nt.InputError, match="Unknown feature column 'gap'"):
        model.fit(bars)
    for bad in (np.nan, np.inf, 1e30):
        with pytest.raises(nt.InputError, match=r"'gap' is .* row 99"):
            model.fit(bars.assign(gap=np.where(np.arange(500) == 99, bad, 1)))
    with pytest.raises(nt.InputError, match="not trained"):
        nt.backtest(nt.MLPAdvisor(), bars)


def test_a_changed_setting_is_checked_and_takes_effect(eurusd, tmp_path):
    bars, model = eurusd[:1_000], nt.MLPAdvisor(evaluations=200)
    model.hidden = "3|2"
    assert model.fit(bars).layers == (18, 3, 2, 1)
    for name, value in (("hidden", 4), ("rsi_period", 7), ("hours", 30), ("threshold", 2)):
        with pytest.raises(nt.InputError, match=name):
            setattr(model, name, value)
    model.hours, model.lot = "22-6", 0.1
    assert (model.hours, model.fitness) == ((22, 6), None)
    model.save(tmp_path / "model")
    result = nt.backtest(nt.load(tmp_path / "model"), bars)
    assert result.positions.abs().max() == 0.1
    assert model.objective(bars)([model.weights]) == [result.stats["net_profit"]]


def test_a_warm_start_remembers_later_bars(eurusd):
    model = nt.MLPAdvisor(warm_start=True, evaluations=100).fit(eurusd[500:1_000])
    assert nt.backtest(model.retrained(eurusd[:500]), eurusd[:1_000]).sample == "in-sample"


def test_a_lot_whose_profits_would_round_away_is_refused_and_the_default_is_larger(eurusd):
    prices = {
        name: getattr(eurusd[:1_000], name) / 1e5 for name in ("open", "high", "low", "close")
    }
    coin = nt.Bars(eurusd.time[:1_000], **prices, symbol="SHIBUSDT")
    with pytest.raises(nt.InputError, match="lot=50000000 "):
        nt.MLPAdvisor(lot=1_000).fit(coin)
    result = nt.backtest(nt.MLPAdvisor(evaluations=500).fit(coin), coin)
    assert result.trades["volume"].unique().tolist() == [50_000_000]
    assert result.trades["profit"].abs().median() >= 0.05


def test_a_ratio_that_no_candidate_earned_is_not_reported(eurusd):
    model = nt.MLPAdvisor(hours=(0, 24), score="sharpe_ratio", population=1, evaluations=1)
    with pytest.warns(nt.NeurotradeWarning, match="enough trades"):
        assert model.fit(eurusd[:1_000]).fitness is None


def test_a_model_of_daily_bars_trades_whatever_its_hours(eurusd, tmp_path):
    days = eurusd.resample("1d")
    model, all_day = (nt.MLPAdvisor(hours=h, evaluations=500).fit(days) for h in ("3-12", "0-24"))
    assert model.fitness == all_day.fitness == nt.backtest(model, days).stats["net_profit"] > 0
    model.to_mql5(tmp_path / "days.mqh")
    assert "hour >= 0 && hour < 24" in (tmp_path / "days.mqh").read_text()


def test_a_feature_that_was_constant_in_training_stays_switched_off(eurusd, tmp_path):
    still, moved = (eurusd[:500].assign(flag=np.full(500, value)) for value in (7.0, 9.0))
    nt.MLPAdvisor(features="flag", evaluations=200).fit(still).save(tmp_path / "model")
    model = nt.load(tmp_path / "model")
    np.testing.assert_array_equal(model.predict(moved), model.predict(still))
    model.to_mql5(tmp_path / "model.mqh")
    assert "inf" not in (tmp_path / "model.mqh").read_text()


def test_the_summary_states_the_search(eurusd):
    model = nt.MLPAdvisor(evaluations=220).fit(eurusd[:500])
    assert f"tried 200 candidates. The best has an in-sample net profit of {model.fitness:.2f}" in (
        model.summary()
    )
