"""What ordinary files and ordinary mistakes must not turn into an edge, and what stays one."""

import itertools
import statistics
import sys
import types

import numpy as np
import pandas as pd
import pytest

import neurotrade as nt

FX_FILES = [
    *(f"{symbol}_H1_mt5_2022-2024" for symbol in ("EURUSD", "GBPUSD", "EURGBP")),
    *("EURUSD_H1_mt5_2015-2022", "EURUSD_H1_ohlc_2018-2026", "EURUSD_H1_dukascopy_2023-2024"),
    *("EURUSD_M15_mt5_2022-2023", "EURUSD_M15_mt5_2022-2024", "EURUSD_M1_rates_2025Q1"),
    *("USDJPY_H1_dukascopy_2024", "USDJPY_H1_points_2012-2022"),
]
FREE = nt.Broker(spread=0, swap=0, deposit=1e6)


def server_hours(bars):
    time = pd.DatetimeIndex(bars.time)
    return (
        (time.tz_localize("UTC").tz_convert("America/New_York").hour + 7) if bars.utc else time.hour
    )


def holding(bars, first, hours, side=1):
    return 0.1 * side * np.append(((server_hours(bars) - first) % 24 < hours)[1:], 0)


class Follower(nt.Strategy):
    def __init__(self, column):
        self.column = column

    def stream(self):
        return self

    def update(self, extra):
        return 0.1 * np.sign(np.nan_to_num(extra[self.column]))


@pytest.mark.filterwarnings("ignore:.*scaled")
@pytest.mark.parametrize("name", FX_FILES)
@pytest.mark.parametrize("spread", [None, 5])
def test_no_rule_around_the_rollover_has_an_edge(shared, name, spread):
    bars = nt.read_bars(shared / f"data/{name}.csv.gz")
    broker = nt.Broker(deposit=1e6, spread=spread, conversion=1.25)
    rules = itertools.product((20, 21, 22, 23, 0, 1, 2), (1, 2, 3), (1, -1))
    lots = np.column_stack([holding(bars, *rule) for rule in rules])
    profitable = [r for r in nt.backtest(lots, bars, broker) if r.stats["net_profit"] > 0]
    assert not any(nt.assess(result, 1, resamples=200) for result in profitable)


@pytest.mark.parametrize("shift", ["0h", "-7h", "330min"])
def test_the_verdict_says_that_a_profit_came_from_the_rollover(eurusd, shift):
    result = nt.backtest(holding(eurusd, 0, 2), eurusd.shift_time(shift), nt.Broker(spread=10))
    verdict = nt.assess(result)
    assert verdict.outcome == "no evidence"
    assert max(verdict.profit_p_value, verdict.timing_p_value) < 0.001
    assert verdict.rollover_profit > verdict.net_profit > 0
    hours = {"0h": "23:00 to 02:00", "-7h": "16:00 to 19:00", "330min": "04:30 to 07:30"}[shift]
    assert f"rollover, from {hours}" in verdict.reason


def test_four_hour_bars_have_no_edge_at_the_rollover_either(shared):
    bars = nt.read_bars(shared / "data/EURGBP_H1_mt5_2022-2024.csv.gz").resample("4h")
    verdict = nt.assess(
        nt.backtest(holding(bars, 0, 4), bars, nt.Broker(spread=10, currency="GBP"))
    )
    assert verdict.profit_p_value < 0.01
    assert not verdict


def test_a_rollover_inside_a_bar_gives_the_next_bar_no_edge(shared):
    pound = nt.read_bars(shared / "data/GBPUSD_H1_mt5_2022-2024.csv.gz")
    frame = pound.to_timezone("Etc/GMT+5", "Europe/Athens").resample("3h").to_frame()
    bars = nt.Bars.from_frame(frame.drop(columns="spread"), "GBPUSD")
    in_winter = np.isin(pd.DatetimeIndex(bars.time).month, (11, 12, 1, 2))
    verdict = nt.assess(nt.backtest(holding(bars, 18, 3) * in_winter, bars))
    assert verdict.profit_p_value < 0.05
    assert not verdict


@pytest.mark.parametrize("spread", [None, 10])
def test_the_advisor_has_no_edge_from_midnight_to_two(run, shared, spread):
    file, costs = (
        shared / "data/GBPUSD_H1_mt5_2022-2024.csv.gz",
        ("--spread", spread) * bool(spread),
    )
    found = run.json("walk-forward", "mlp", file, "--hours", "0-2", "--every", "1mo", *costs)
    assert not found["verdict"]["edge"]


def test_an_edge_at_raw_spreads_needs_its_commission():
    bars = nt.synthetic.planted(6_000, strength=0.1, volatility=60)
    bars = bars.assign(
        **{f"ask_{n}": getattr(bars, n) + 1e-5 for n in ["open", "high", "low", "close"]}
    )
    lots = 0.1 * np.sign(bars.close - bars.open)
    assert "commission=" in nt.assess(nt.backtest(lots, bars)).advice
    assert nt.assess(nt.backtest(lots, bars, nt.Broker(commission=0.5)))


@pytest.mark.parametrize("timeframe", ["4h", "1d", "1w"])
def test_a_longer_bar_that_is_filled_forward_is_named(eurusd, timeframe):
    longer = eurusd.resample(timeframe).to_frame()
    body = (longer.close - longer.open).reindex(eurusd.time, method="ffill")
    bars = eurusd.assign(body=body, other=eurusd.high)
    verdict = nt.assess(nt.backtest(Follower("body"), bars))
    assert (verdict.outcome, verdict.edge) == ("suspect", False)
    assert verdict.reason.endswith("leaked into the column 'body'")
    assert "bars.join" in verdict.advice
    assert nt.check_lookahead(Follower("body"), bars, cuts=2).suspects == ("body",)
    assert nt.assess(nt.backtest(Follower("body"), bars.with_causal("body")))


@pytest.mark.parametrize(
    "leak",
    [
        lambda close: close.pct_change(12).shift(-5),
        lambda close: close.rolling(21, center=True).mean() - close,
        lambda close: close.shift(-8) - close,
    ],
)
def test_a_leaking_feature_of_a_model_is_named(run, eurusd, tmp_path, leak):
    frame = eurusd.to_frame()
    frame.assign(own=leak(frame.close)).dropna().to_csv(file := tmp_path / "EURUSD.csv")
    command = "walk-forward", "mlp", file, "--features", "own", "--window", 1, "--every", "3mo"
    verdict = run.json(*command)["verdict"]
    assert verdict["outcome"] == "suspect"
    assert "--causal own" in verdict["advice"]
    assert run.json(*command, "--causal", "own")["verdict"]["edge"]


@pytest.mark.parametrize(("timeframe", "right"), [("1h", 1), ("1h", 0.65), ("1d", 1), ("1mo", 1)])
def test_an_array_that_knows_the_next_move_is_suspect(shared, timeframe, right):
    bars = nt.read_bars(shared / "data/EURUSD_H1_ohlc_2018-2026.csv.gz").resample(timeframe)
    noise = np.where(np.random.default_rng(0).random(len(bars)) < right, 0.1, -0.1)
    lots = noise * np.sign(np.roll(bars.close - bars.open, -1))
    for result in (nt.backtest(lots, bars), nt.backtest(lots[:, None], bars)[0]):
        assert "leak" in nt.assess(result).reason
        assert nt.assess(result).outcome == "suspect"
    assert nt.assess(nt.backtest(lots, bars, causal=True))


def test_a_strategy_that_can_see_later_bars_is_screened(eurusd):
    class Driver(nt.Strategy):
        def run(self, simulation, stop):
            bars = simulation.bars[simulation.cursor : stop]
            simulation.follow(0.1 * np.sign(bars.close - bars.open))

    class Prepared(nt.Strategy):
        def stream(self):
            self.bodies = dict(zip(eurusd.time, eurusd.close - eurusd.open, strict=True))
            return self

        def update(self, next_time):
            return 0.1 * np.sign(self.bodies[next_time])

    assert "Driver has its own run method" in nt.assess(nt.backtest(Driver(), eurusd)).reason
    assert "Prepared holds values" in nt.assess(nt.backtest(Prepared(), eurusd)).reason
    found = nt.compare({"leak": nt.backtest(Driver(), eurusd), "hold": nt.buy_and_hold(eurusd)})
    assert found.winner == "hold"
    Driver.causal = True
    assert nt.assess(nt.backtest(Driver(), eurusd))


def test_lots_that_turn_one_bar_early_are_suspect(shared):
    bars = nt.read_bars(shared / "data/GOOGL_D1_2009-2018.csv.gz")
    sides = np.sign(bars.to_frame().close.diff(12).shift(-1).fillna(0))
    assert nt.assess(nt.backtest(sides, bars)).outcome == "suspect"


NEXT_BODIES = {}


def test_a_stream_that_looks_values_up_is_screened(eurusd):
    bars = eurusd[:2_000]
    longer = bars.resample("4h").to_frame()
    NEXT_BODIES.update(zip(bars.time, bars.close - bars.open, strict=True))

    class Longer(nt.Strategy):
        def stream(self):
            self.bodies = longer.close - longer.open
            return self

        def update(self, time):
            return 0.1 * np.sign(self.bodies.asof(time))

    class Global(nt.Strategy):
        def stream(self):
            return self

        def update(self, next_time):
            return 0.1 * np.sign(NEXT_BODIES[next_time])

    assert [nt.assess(nt.backtest(s(), bars)).outcome for s in (Longer, Global)] == ["suspect"] * 2


def test_a_strong_honest_edge_in_a_short_test_is_found():
    found = 0
    for seed in range(30):  # the true t-statistic is 5.5
        made = nt.synthetic.planted(4_000, "feature", 5.5 / 4_000**0.5 / 0.8, seed=seed)
        bars = nt.Bars(made.time, *made.prices, symbol="EURUSD")
        found += nt.assess(nt.backtest(np.sign(made.extra["signal"]), bars, FREE)).edge
    assert found >= 28


def test_what_the_earlier_bars_foretell_is_not_suspect():
    bars = nt.synthetic.planted(10_000, strength=0.5)
    bars = bars.assign(body=bars.close - bars.open, answer=np.roll(bars.close, -1))
    assert nt.assess(nt.backtest(0.1 * np.sign(bars.extra["body"]), bars))
    assert nt.assess(nt.backtest(Follower("body"), bars))  # which never reads the answer
    assert nt.assess(nt.backtest(Follower("signal"), nt.synthetic.planted(10_000, "feature")))


def test_timing_is_judged_in_returns(shared):
    bars = nt.read_bars(shared / "data/ETHUSDT_H1_2017-2023.csv.gz").resample("1d")
    side = np.nan_to_num(np.sign(bars.close - nt.indicators.sma(bars.close, 20)))
    verdict = nt.assess(nt.backtest(side * 10_000 / bars.close, bars, FREE))
    gains = side[:-1] * np.diff(bars.close) / bars.close[:-1]
    gains -= side[:-1].mean() * np.diff(bars.close) / bars.close[:-1]
    score = statistics.NormalDist().inv_cdf(1 - verdict.timing_p_value / 2)
    assert score == pytest.approx(gains.sum() / np.sqrt(np.square(gains).sum()), abs=0.5)
    assert score > 1.9  # in lots and points it is 0.8


BARS = nt.synthetic.planted(1_500)
USES = {
    "predict": lambda model, bars: model.predict(bars),
    "inputs": lambda model, bars: model.inputs(bars),
    "weights": lambda model, bars: model.weights,
    "stream": lambda model, bars: model.stream(),
}


@pytest.fixture
def my_models(monkeypatch):
    module = types.ModuleType("my_models")
    module.ADVISOR = nt.MLPAdvisor(hours=(0, 24), evaluations=500).fit(BARS[:1_000])
    module.STREAM = module.ADVISOR.stream()
    monkeypatch.setitem(sys.modules, "my_models", module)
    return module


@pytest.mark.parametrize("use", USES)
def test_a_model_that_is_used_through_another_module_has_been_seen(my_models, use):
    class Driver(nt.Strategy):
        def run(self, simulation, stop):
            USES[use](sys.modules["my_models"].ADVISOR, simulation.bars)
            simulation.open(0.1)

    class Stacked(Follower):
        def fit(self, bars, broker=None):
            USES[use](my_models.ADVISOR, bars)

    assert nt.backtest(Driver(), BARS).in_sample.sum() == 1_000
    assert Stacked("x").fit(BARS[:200]).training.end == BARS.seconds[999]


def test_a_running_stream_of_another_module_has_been_seen(my_models):
    class Relay(nt.Strategy):
        def stream(self):
            return types.SimpleNamespace(
                update=lambda **bar: sys.modules["my_models"].STREAM.update(**bar)
            )

    assert nt.backtest(Relay(), BARS).in_sample.sum() == 1_000


def test_lots_and_columns_that_are_made_of_a_models_outputs_are_in_sample(my_models):
    bars = nt.synthetic.planted(1_500)
    outputs = np.nan_to_num(my_models.ADVISOR.predict(bars))
    for lots in (np.sign(outputs), np.sign(outputs) * (abs(outputs) > 0.5), outputs > 0):
        assert nt.backtest(0.1 * lots, bars).in_sample.sum() == 1_000
    assert nt.backtest(Follower("model"), bars.assign(model=outputs)).in_sample.sum() == 1_000

    class Prepared(nt.Strategy):
        def stream(self):
            self.outputs = outputs
            return self

        def update(self, time):
            return 0.1 * np.sign(self.outputs[bars.time.searchsorted(time)])

    assert nt.backtest(Prepared(), bars).in_sample.sum() == 1_000
    assert nt.backtest(0.1 * np.sign(bars.close - bars.open), bars).sample == "out-of-sample"


@pytest.mark.parametrize("learning", [False, True])
def test_the_work_of_a_walk_forward_test_is_linear(learning):
    updates = []

    class Rule(nt.Strategy):
        def stream(self):
            self.count = 0
            return self

        def update(self):
            updates.append(None)
            self.count += 1
            return 0.1 * (self.count // 7 % 2)

    class Learner(Rule):
        def fit(self, bars, broker=None):
            return self

    def work(count):
        updates.clear()
        nt.walk_forward(Learner() if learning else Rule(), BARS[:count], train=20, every=20)
        return len(updates)

    assert work(1_200) < 4.3 * work(300)
    walked = nt.walk_forward(Rule(), BARS, train=20, every=20)
    assert walked.deals.equals(nt.backtest(Rule(), BARS, start=20).deals)


def test_one_of_many_columns_counts_the_others_as_tries():
    lots = 0.1 * np.random.default_rng(0).choice([-1, 1], (len(BARS), 200))
    results = nt.backtest(lots, BARS, FREE)
    best = max(results, key=lambda result: result.stats["net_profit"])
    assert nt.assess(best, trials=1).profit_p_value < 0.05
    assert (nt.assess(best).trials, nt.assess(best).edge) == (200, False)
