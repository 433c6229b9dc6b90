import dataclasses
import math
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
from neurotrade.evaluate import portfolio_walking
from neurotrade.evaluate.gains import Gains

QUICK = nt.MLPAdvisor(evaluations=200, hours=(0, 24))
FREE = nt.Broker(deposit=10**6, spread=0, swap=0)


class Drift(nt.Strategy):
    """Holds the side to which the last of its training bars moved."""

    warmup = 0

    def __init__(self, last=5):
        self.last = last

    def fit(self, bars, broker=None):
        self.lots = 0.1 if bars.close[-1] > bars.open[-self.last :][0] else -0.1
        return self

    def stream(self):
        return self

    def update(self):
        return nt.Decision(self.lots)


@pytest.fixture(scope="module")
def pair(shared, eurusd):
    gbpusd = nt.read_bars(shared / "data/GBPUSD_H1_mt5_2022-2024.csv.gz")
    return {"EURUSD": eurusd["2022-01":"2022-04"], "GBPUSD": gbpusd["2022-01":"2022-04"]}


def made_up(count, bars=1_000, seed=0, strength=0.0, **settings):
    return {
        f"S{n}": nt.synthetic.planted(
            bars, "feature", strength, 1, count * seed + n, common_seed=seed, **settings
        )
        for n in range(count)
    }


def on_signals(markets, **options):
    lots = {name: np.sign(bars.extra["signal"]) for name, bars in markets.items()}
    return nt.backtest(lots, markets, FREE, **options)


def test_each_symbol_walks_as_it_would_alone(pair):
    schedule = {"train": 500, "every": "2w", "start": "2022-02-07"}
    whole = nt.walk_forward(QUICK, pair, **schedule)
    alone = {name: nt.walk_forward(QUICK, bars, **schedule) for name, bars in pair.items()}
    for name, part in whole.by_symbol.items():
        assert part.deals.equals(alone[name].deals)
        assert [f.trained_on for f in part.folds] == [f.trained_on for f in alone[name].folds]
        assert whole.folds[-1].model[name] is whole.model[name] is part.model
    profits = [one.stats["net_profit"] for one in alone.values()]
    assert whole.stats["net_profit"] == round(sum(profits), 2)
    assert (whole.sample, len(whole.folds), whole.train) == ("out-of-sample", 6, 500)
    assert whole.in_sample_result().sample == "in-sample"
    assert pickle.loads(pickle.dumps(whole)).stats["net_profit"] == whole.stats["net_profit"]


def test_a_portfolio_of_one_has_the_verdict_of_its_symbol(pair):
    one = nt.walk_forward(Drift(), {"EURUSD": pair["EURUSD"]}, every=10)
    assert nt.assess(one) == nt.assess(nt.walk_forward(Drift(), pair["EURUSD"], every=10))
    assert nt.assess(one).trades > 20


@given(st.integers(0, 5), st.integers(0, 200), st.sampled_from([7, 50, "3d"]), st.booleans())
def test_no_model_learns_from_a_bar_that_closes_after_its_training(offset, late, every, dated):
    short, long = made_up(2, 600, weekends=True).values()
    markets = {"S0": short[late:], "S1": long.resample("4h"), "S2": long.resample("4h")}
    markets["S2"] = nt.Bars(
        markets["S2"].time + 600 * offset, *markets["S2"].prices, symbol="EURUSD"
    )
    start = short.time[150] if dated else None
    result = nt.walk_forward(Drift(), markets, FREE, "4d", every, start=start)
    for fold in result.folds:
        first = min(markets[name].seconds[rows.start] for name, rows in fold.traded.items())
        for name, rows in fold.trained_on.items():
            assert markets[name].seconds[rows.stop - 1] + markets[name].timeframe <= first
    for part in result.by_symbol.values():
        traded = [row for f in part.folds for row in range(f.traded.start, f.traded.stop)]
        np.testing.assert_array_equal(part.history.seconds[traded], part.seconds)
    assert (len(result.by_symbol), result.sample) == (3, "out-of-sample")


def test_a_short_history_joins_later_and_shortens_no_other(pair):
    eurusd, gbpusd = pair["EURUSD"][:1_500], pair["GBPUSD"]
    markets = {
        "EURUSD": eurusd,
        "GBPUSD": gbpusd[:1_200],
        "AUDUSD": gbpusd[850:1_500].with_symbol("AUDUSD"),
    }
    result = nt.walk_forward(Drift(), markets, FREE, every=70)
    assert result.train == 800  # two thirds of the median history
    first = {name: part.folds[0].traded.start for name, part in result.by_symbol.items()}
    assert first["EURUSD"] == 800
    assert first["AUDUSD"] == 400
    late = {"AUDUSD": markets["AUDUSD"], "EURUSD": eurusd}  # its first symbol has fewer folds
    both = nt.walk_forward(Drift(), late, FREE, 400, 200)
    assert len(both.folds) > len(both.by_symbol["AUDUSD"].folds)
    assert f"trained {len(both.folds)} times" in nt.report(both).html
    compared = nt.compare({"drift": Drift()}, markets, FREE, every=50).results["drift"]
    assert (compared.train, compared.seconds[0]) == (600, eurusd.seconds[600])


def test_a_very_short_history_does_not_shorten_the_training_of_others(pair):
    markets = {"EURUSD": pair["EURUSD"][:1_500], "GBPUSD": pair["GBPUSD"][1_400:1_500]}
    start = markets["EURUSD"].time[900]
    with pytest.warns(nt.NeurotradeWarning, match="leaves out GBPUSD"):
        assert nt.walk_forward(Drift(), markets, FREE, every=250).train == 1_000
    with pytest.warns(nt.NeurotradeWarning, match="leaves out GBPUSD"):
        compared = nt.compare({"drift": Drift()}, markets, FREE, every=250, start=start)
    assert compared.results["drift"].train == 900


def test_a_market_without_a_strategy_only_converts(shared, pair):
    cross = nt.read_bars(shared / "data/EURGBP_H1_mt5_2022-2024.csv.gz")["2022-01":"2022-04"]
    result = nt.walk_forward({"EURGBP": Drift()}, pair | {"EURGBP": cross}, every=100)
    alone = nt.walk_forward(Drift(), cross, nt.Broker(conversion=pair["GBPUSD"]), every=100)
    assert list(result.by_symbol) == ["EURGBP"]
    assert result.stats["net_profit"] == alone.stats["net_profit"]


@pytest.mark.parametrize("by", ["resume", "checkpoint"])
def test_a_stopped_test_goes_on(pair, monkeypatch, tmp_path, by):
    nt.set_threads(1)
    schedule = {"train": 500, "every": 300}
    whole, trained = nt.walk_forward(QUICK, pair, **schedule), []
    train = portfolio_walking.next_models

    def counting(*given):
        trained.append(given)
        if len(trained) == 6:
            raise KeyboardInterrupt
        return train(*given)

    monkeypatch.setattr(portfolio_walking, "next_models", counting)
    kept = {"checkpoint": tmp_path / "kept"} if by == "checkpoint" else {}
    with pytest.raises(KeyboardInterrupt) as stop:
        nt.walk_forward(QUICK, pair, **schedule, **kept)
    partial = stop.value.result
    assert (len(partial.folds), len(partial.seconds)) == (2, 600)
    again = nt.walk_forward(QUICK, pair, **schedule, **kept or {"resume": partial})
    assert again.deals.equals(whole.deals)
    assert len(trained) == 2 * len(whole.folds) + (1 if kept else 2)
    with pytest.raises(nt.InputError, match="other settings"):
        nt.walk_forward(QUICK.replace(seed=1), pair, **schedule, resume=partial)


def test_copies_of_a_symbol_are_no_more_evidence_than_one():
    (bars,) = made_up(1, 2_000, strength=0.05).values()
    one = nt.assess(on_signals({"S0": bars}, take_profit=60))
    five = nt.assess(on_signals({f"S{n}": bars for n in range(5)}, take_profit=60))
    assert five.net_profit == pytest.approx(5 * one.net_profit)
    for name in ("profit_p_value", "timing_p_value", "deflated_sharpe", "cost_margin"):
        assert getattr(five, name) == pytest.approx(getattr(one, name))


@pytest.mark.parametrize("offset", [0, 1])
def test_nor_is_a_symbol_in_a_second_timeframe(offset):
    (bars,) = made_up(1, 8_000, seed=3).values()
    longer = bars.shift_time(f"{offset}h").resample("4h").shift_time(f"-{offset}h")
    sides = np.sign(np.roll(longer.close - longer.open, -1)) * (np.arange(len(longer)) % 11 == 0)
    sides = np.where(sides, sides, np.random.default_rng(0).choice([-1, 1], len(longer)))
    decided = longer.seconds.searchsorted(bars.seconds + 3_600, "right") - 2
    markets = {"S0": bars, "S1": longer, "S2": bars.resample("1d")[:1]}
    lots = {"S0": sides[decided], "S1": sides}
    both = nt.assess(nt.backtest(lots, markets, FREE), resamples=100)
    one = nt.assess(nt.backtest(sides, longer, FREE), resamples=100)
    assert one.timing_p_value < 0.01
    assert math.log(both.timing_p_value) == pytest.approx(math.log(one.timing_p_value), rel=0.25)


def test_an_edge_that_no_symbol_shows_is_found_in_all():
    result = on_signals(made_up(16, 3_000, strength=0.025))
    assert nt.assess(result).edge
    assert sum(nt.assess(part).edge for part in result.by_symbol.values()) < 8
    assert "times the spreads" in repr(nt.assess(result))


def test_a_leak_in_one_symbol_makes_the_whole_suspect():
    markets = made_up(3)
    lots = {name: np.sign(bars.extra["signal"]) for name, bars in markets.items()}
    lots["S1"] = np.sign(np.roll(markets["S1"].close - markets["S1"].open, -1))
    verdict = nt.assess(nt.backtest(lots, markets, FREE))
    assert verdict.outcome == "suspect"
    assert "on S1, the result is too good" in verdict.reason


def test_only_what_follows_every_training_is_judged(pair):
    ends = {"EURUSD": "2022-01", "GBPUSD": "2022-02"}
    models = {name: QUICK.replace().fit(pair[name][:end]) for name, end in ends.items()}
    result = nt.backtest(models, pair)
    gained = result.equity.iloc[-1] - result.equity[:"2022-02"].iloc[-1]
    assert nt.assess(result).net_profit == pytest.approx(gained)


class Breakout(nt.Strategy):
    def stream(self):
        return self

    def update(self, close, extra):
        side = 1 if extra["signal"] > 0 else -1
        return nt.Decision(side, 70, 70, stop=round(close + side * 2e-4, 5), renew=True)


@pytest.mark.parametrize("on_ticks", [False, True])
def test_the_timing_counts_what_pending_orders_make_inside_a_bar(on_ticks):
    minutes = nt.synthetic.random_walk(60_000, timeframe="1min", volatility=12)
    ticks = nt.Ticks(minutes.time + np.timedelta64(5, "s"), minutes.open, minutes.open, "EURUSD")
    bars = ticks.bars("1h").assign(signal=np.random.default_rng(0).normal(size=1_000))
    gains = Gains.of(nt.backtest(Breakout(), bars, FREE, finer=ticks if on_ticks else None), 0)
    assert len(gains.trades) > 200
    assert np.corrcoef(gains.timing, gains.profit)[0, 1] > 0.98


def test_an_edge_must_survive_the_floor_where_ticks_have_no_spread():
    bars = nt.synthetic.planted(4_000, "feature", 0.1, volatility=10)
    ticks = nt.Ticks(bars.time, bars.open, bars.open, "EURUSD")
    own, lots = ticks.bars("1h"), np.sign(bars.extra["signal"])
    verdict = nt.assess(nt.backtest(lots, own, nt.Broker(deposit=10**6, swap=0), finer=ticks))
    assert (verdict.edge, verdict.profit_p_value < 0.001) == (False, True)
    assert "commission" in verdict.reason


def test_models_share_a_file(pair, tmp_path):
    models = nt.train(QUICK, {name: bars[:"2022-02"] for name, bars in pair.items()})
    alone = QUICK.replace().fit(pair["GBPUSD"][:"2022-02"])
    np.testing.assert_array_equal(models["GBPUSD"].weights, alone.weights)
    models.save(tmp_path / "both")
    tests = [nt.backtest(m, pair, start="2022-03") for m in (models, nt.load(tmp_path / "both"))]
    assert tests[0].deals.equals(tests[1].deals)
    with pytest.raises(nt.InputError, match="EURUSD is a Drift"):
        nt.train(Drift(), pair).save(tmp_path / "own")
    with pytest.raises(nt.InputError, match="no bars for 'USDJPY'"):
        nt.train({"USDJPY": QUICK}, pair)


def test_compare_trades_every_entry_on_the_same_portfolio(pair):
    saved = nt.train(QUICK, {name: bars[:"2022-03-15"] for name, bars in pair.items()})
    entries = {"saved": saved, "drift": Drift(), "mixed": {"EURUSD": QUICK, "GBPUSD": Drift(9)}}
    found = nt.compare(entries, pair, every=100)
    for result in found.results.values():
        assert list(result.by_symbol) == list(pair)
        assert result.seconds[0] == pair["EURUSD"]["2022-03-16"].seconds[0]
    walked = nt.walk_forward(Drift(), pair, every=100, start="2022-03-16")
    assert found.verdicts["drift"] == nt.assess(walked, 3)
    assert f"{found.winner} by symbol" in repr(found)
    assert nt.compare(list(found.results.values())).verdict.trials == 3
    with pytest.raises(nt.InputError, match="would be too good"):
        nt.compare(entries, pair, start="2022-03")


@pytest.mark.parametrize("strategy", [QUICK, Drift()])
def test_a_sweep_of_a_portfolio_reads_its_holdout_back(pair, tmp_path, strategy):
    grid = {"seed": [0, 1]} if strategy is QUICK else {"last": [3, 9]}
    options = {"train": 500, "every": 200, "out": tmp_path, "jobs": 1}
    first, again = (nt.sweep(strategy, grid, pair, portfolio=True, **options) for _ in range(2))
    assert list(first.trials["market"]) == ["EURUSD+GBPUSD"] * 2
    assert (first.reused, again.reused) == (0, 2)
    np.testing.assert_equal(*(dataclasses.asdict(one.verdict) for one in (first, again)))
    start = first.holdout.equity.index[0]
    walked = nt.walk_forward(first.winner, pair, train=500, every=200, start=start)
    assert again.holdout.deals.equals(walked.deals)
    assert again.holdout.equity.equals(walked.equity)
    assert len(nt.sweep(strategy, grid, pair, **options).trials) == 4


def test_ticks_reach_walk_forward_compare_and_sweep(shared, tmp_path):
    ticks = nt.read_ticks(shared / "data/ticks/EURUSD_ticks_2025-09.csv.gz")
    bars, schedule = ticks.bars("15min"), {"train": 100, "every": 10}
    held = nt.sweep(Drift(), None, bars, finer=ticks, out=tmp_path, jobs=1, **schedule).holdout
    schedule["start"] = held.bars.time[0]
    walked = nt.walk_forward(Drift(), bars, finer=ticks, **schedule)
    compared = nt.compare([Drift()], bars, finer=ticks, **schedule).results["Drift"]
    assert held.deals.equals(walked.deals)
    assert compared.deals.equals(walked.deals)
    assert not nt.walk_forward(Drift(), bars, **schedule).deals.equals(walked.deals)
    assert set(walked.deals["price"]) <= {*ticks.bid, *ticks.ask}


@pytest.mark.slow
@pytest.mark.parametrize("correlation", [0.5, 0.95])
def test_correlated_symbols_without_an_edge_keep_the_promise(correlation):
    edges = 0
    for seed in range(200):
        markets = made_up(10, 2_000, seed, correlation=correlation, clusters=True)
        means = {name: nt.indicators.sma(bars.close, 30) for name, bars in markets.items()}
        lots = {n: np.nan_to_num(np.sign(bars.close - means[n])) for n, bars in markets.items()}
        edges += nt.assess(nt.backtest(lots, markets, FREE), resamples=200).edge
    assert edges <= 10


@pytest.mark.slow
def test_a_true_t_of_4_that_is_spread_over_ten_symbols_is_found():
    strength = 4 / math.sqrt(10 * 2_000 * 2 / math.pi)
    results = (on_signals(made_up(10, 2_000, seed, strength)) for seed in range(100))
    found = [(nt.assess(one).edge, nt.assess(one.by_symbol["S0"]).edge) for one in results]
    whole, alone = np.mean(found, axis=0)
    assert whole >= 0.9
    assert alone <= 0.35


class AtAPrice(nt.Strategy):
    def __init__(self, kind):
        self.kind = kind

    def stream(self):
        return self

    def update(self, close):
        price = round(close + (4e-4 if self.kind == "stop" else -4e-4), 5)
        return nt.Decision(1, 150, 150, renew=True, **{self.kind: price})


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["stop", "limit"])
def test_pending_orders_in_a_rising_market_are_no_edge(kind):
    markets = (nt.synthetic.random_walk(2_000, seed, drift=10) for seed in range(200))
    verdicts = [
        nt.assess(nt.backtest(AtAPrice(kind), bars, FREE), resamples=200) for bars in markets
    ]
    assert sum(verdict.profit_p_value < 0.05 for verdict in verdicts) > 50
    assert sum(verdict.edge for verdict in verdicts) <= 10


def test_a_cheap_symbol_that_stays_flat_does_not_stop_the_verdict_or_lead_the_report(shared):
    markets = {
        name: nt.read_bars(shared / f"data/basket/{name}_D1.csv.gz")["2022":]
        for name in ("DOGEUSDT", "EURUSD")
    }
    lots = {name: np.full(len(bars), 0.1 * (name == "EURUSD")) for name, bars in markets.items()}
    with pytest.warns(nt.NeurotradeWarning, match="DOGEUSDT: No trades"):
        result = nt.backtest(lots, markets)
    assert nt.assess(result).outcome == "too little data"
    assert '"busiest": 1' in nt.report(result).html
