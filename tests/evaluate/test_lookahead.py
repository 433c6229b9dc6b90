import numpy as np
import pandas as pd
import pytest

import neurotrade as nt
import tiny_models as tiny

BARS = nt.synthetic.planted(1_500, "feature")
LONG = nt.synthetic.random_walk(60_000)


def close(bars):
    return pd.Series(bars.close)


def rare_top(bars):
    return close(bars).rolling(201, center=True).max() == close(bars)


@pytest.mark.parametrize(
    "feature",
    [
        lambda bars: close(bars).shift(-1),
        lambda bars: np.roll(bars.close, -1),
        lambda bars: close(bars).rolling(5, center=True, min_periods=1).mean(),
        lambda bars: (bars.close - bars.close.mean()) / bars.close.std(),
        lambda bars: (bars.close / bars.close.max()).astype(np.float32),
        lambda bars: bars.to_frame()["close"].resample("D").transform("last"),
        rare_top,
        lambda bars: close(bars).rolling(20).mean().bfill(),
        lambda bars: bars.assign(high=np.maximum(bars.high, np.roll(bars.high, -1))),
        lambda bars: bars.to_frame().reset_index().assign(next=close(bars).shift(-1)),
    ],
)
def test_a_feature_that_looks_ahead_is_flagged(feature):
    check = nt.check_lookahead(feature, BARS)
    assert not check
    (leak,) = check.leaks
    assert leak.bar <= leak.cut
    assert leak.cut in check.tried
    assert f"row {leak.bar:,} ({leak.time})" in repr(check)


@pytest.mark.parametrize(
    "feature",
    [
        lambda bars: close(bars).rolling(20).mean(),
        lambda bars: (close(bars) - close(bars).expanding().mean()) / close(bars).expanding().std(),
        lambda bars: (
            np.cumsum(bars.close - bars.close.mean())
            + bars.close.mean() * np.arange(1, len(bars) + 1)
        ),
        lambda bars: nt.indicators.macd(bars.close),
        lambda bars: bars.assign(rsi=nt.indicators.rsi(bars.close, 14)),
        lambda bars: np.column_stack([bars.close > bars.open, bars.volume]),
    ],
)
def test_a_causal_feature_passes(feature):
    check = nt.check_lookahead(feature, BARS)
    assert check.passed
    assert len(check.tried) == 41
    assert "after 41 different bars, from row 1 to" in repr(check)


def test_a_function_may_refuse_a_short_history():
    def mean(bars):
        windows = np.lib.stride_tricks.sliding_window_view(bars.close, 20)
        return np.append(np.full(19, np.nan), windows.mean(axis=1))

    check = nt.check_lookahead(mean, BARS)
    assert (check.passed, len(check.tried)) == (True, 40)


@pytest.mark.parametrize(("fill", "passes"), [("ffill", True), ("interpolate", False)])
def test_a_rare_gap_is_tried(fill, passes):
    bars = BARS.assign(rate=np.where(np.arange(len(BARS)) == 777, np.nan, BARS.close))
    check = nt.check_lookahead(lambda bars: getattr(pd.Series(bars.extra["rate"]), fill)(), bars)
    assert check.passed == passes


def test_the_guilty_column_is_named():
    def features(bars):
        return pd.DataFrame({"past": close(bars).shift(1), "next": close(bars).shift(-1)})

    assert [leak.name for leak in nt.check_lookahead(features, BARS).leaks] == ["next"]


def test_a_long_history_is_cut_mostly_early_but_late_leaks_show():
    bars = nt.synthetic.random_walk(300_000, volatility=10)

    def features(given):
        rows, following = np.arange(len(given)), np.append(given.close[1:], 0)
        late = np.where(rows > 56_000, following, given.close)
        return {"late": late, "rare": (rows == 280_000) & (following > 0)}

    check = nt.check_lookahead(features, bars)
    assert {leak.name for leak in check.leaks} == {"late", "rare"}
    assert np.mean(check.tried) < 60_000


@pytest.mark.parametrize("seed", range(4))
def test_an_occasional_leak_after_a_long_warm_up_is_found(seed):
    def feature(bars):
        moves = close(bars).diff()
        return moves.mask(moves.abs() > 1.5 * moves.rolling(20_000).std(), moves.shift(-1))

    assert not nt.check_lookahead(lambda b: feature(b).to_numpy(), LONG, seed=seed)


class Vectorized(nt.Strategy):
    def __init__(self, signal, lot=0.01):
        self.signal, self.lot = signal, lot

    def run(self, simulation, stop):
        lots = self.lot * np.sign(self.signal(simulation.bars))
        simulation.follow(lots[simulation.cursor - 1 : stop - 1])


@pytest.mark.parametrize("lot", [0.01, 1e-6])  # the second never gets a trade
@pytest.mark.parametrize(
    ("signal", "passes"),
    [
        (lambda bars: bars.close - bars.open, True),
        (lambda bars: np.roll(bars.close - bars.open, -1), False),
        (lambda bars: np.roll(bars.close - bars.open, -100), False),
        (lambda bars: np.roll(bars.extra["signal"], -1), False),
        (lambda bars: bars.close - bars.close.mean(), False),
    ],
)
def test_a_strategy_is_checked_by_its_signals(signal, passes, lot):
    assert nt.check_lookahead(Vectorized(signal, lot), BARS).passed == passes


@pytest.mark.parametrize(("ahead", "passes"), [(0, True), (1, False)])
def test_a_strategy_may_not_know_the_next_spread(ahead, passes):
    bars = BARS.assign(spread=np.random.default_rng(0).integers(10, 30, len(BARS)))
    rule = Vectorized(lambda bars: np.roll(bars.spread, -ahead) - 20)
    assert nt.check_lookahead(rule, bars).passed == passes


def test_the_account_at_the_next_open_may_depend_on_its_spread():
    class Watching(nt.Strategy):
        def stream(self):
            return self

        def update(self, account):
            return nt.Decision(-0.01, stop_loss=round(5_000 + 100 * account.equity % 100))

    bars = BARS[:200].assign(spread=np.random.default_rng(0).integers(10, 30, 200))
    assert nt.check_lookahead(Watching(), bars, cuts=10)


@pytest.mark.parametrize("listed", [False, True])
@pytest.mark.parametrize("ahead", [0, 1])
def test_a_pending_orders_price_is_checked_even_if_it_never_fills(listed, ahead):
    class Limit(nt.Strategy):
        def run(self, simulation, stop):
            for row in range(simulation.cursor - 1, stop - 1):
                order = {"stop_loss": "2atr", "limit": simulation.bars.low[row + ahead] - 0.1}
                pending = nt.Decision(0, pending=[nt.PendingOrder(0.1, **order)])
                simulation.step(pending if listed else nt.Decision(0.1, **order))

    check = nt.check_lookahead(Limit(), BARS[:200], cuts=5)
    assert [leak.name for leak in check.leaks] == ["pending" if listed else "limit"] * ahead


def test_streams_and_the_advisor_pass():
    class Rule:
        def stream(self):
            return self

        def update(self, open, close, account):
            return nt.Decision(0.01 * (close > open and account.equity > 9_990), stop_loss=100)

    assert nt.check_lookahead(Rule(), BARS[:300], cuts=5)
    model = nt.MLPAdvisor(evaluations=200, features=["signal"])
    check = nt.check_lookahead(model, BARS)
    assert check
    assert {"lots", "predict", "inputs 0"} <= set(check.columns)
    assert model.training is None


@pytest.mark.parametrize("kind", ["classifier", "cwbc", "oppo"])
def test_the_networks_pass_unless_a_subclass_gives_them_the_future(kind):
    bars, model = tiny.with_trend(BARS[:600], leak=0), tiny.untrained(kind)
    assert nt.check_lookahead(model, bars, cuts=6)
    if kind != "classifier":  # a critic would not show it the column
        model = model.replace(critic=False)

    class Peeking(type(model)):
        def run(self, simulation, stop):
            ahead = np.roll(np.nan_to_num(simulation.bars.extra["trend"]), -5)
            simulation.bars = simulation.bars.assign(trend=100 * ahead)
            super().run(simulation, stop)

    assert not nt.check_lookahead(Peeking(**model.settings), bars, cuts=20)


@pytest.mark.parametrize(
    ("subject", "message"),
    [
        (lambda bars: {}, "nothing to check"),
        (BARS.close, "Pass the function"),
        (lambda bars: BARS.close, "use the bars that it is given"),
        (lambda bars: np.diff(bars.close), "one row for each"),
        (lambda bars: np.random.default_rng().random(len(bars)), "Use a fixed seed"),
    ],
)
def test_what_cannot_be_checked_is_refused(subject, message):
    with pytest.raises(nt.InputError, match=message):
        nt.check_lookahead(subject, BARS)
