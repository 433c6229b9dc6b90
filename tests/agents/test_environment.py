import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurotrade as nt
from agent_reference import play

pytestmark = pytest.mark.filterwarnings("ignore:No trades")


def constant(*action):
    return lambda observations: np.tile(action, (len(observations), 1))


def replayed(one, bars, broker=None):
    return nt.backtest(one, bars, broker, one.start, one.end)


def steps_of(*prices, start="2023-07-31 20:00"):
    """Flat hourly bars: the warm-up at the first price, and then these."""
    close = np.array([prices[0]] * 15 + list(prices))
    time = np.datetime64(start, "s") + 3600 * np.arange(len(close))
    return nt.Bars(time, close, close, close, close, symbol="EURUSD")


def test_the_worked_example_of_an_action():
    bars, broker = steps_of(1.1, 1.1), nt.Broker(spread=10)
    agent = constant(0.504, 0.3, 0.2, 0.2, 0.9, 0.9)
    one = nt.collect(agent, bars, broker, 1, preset="article")[0]
    np.testing.assert_allclose(one.actions[0], (0.304, 0.3, 0.2, 0, 0.9, 0.9), rtol=1e-6)
    np.testing.assert_array_equal(one.observations[:, 21:], [np.zeros(6), one.actions[0]])

    simulation = nt.Simulation(bars, broker, 15)
    simulation.open(-0.5)
    simulation.step(one.stream().update(time=bars.time[14]))
    (held,) = simulation.account.positions
    assert (held.lots, held.price, held.take_profit, held.stop_loss) == (
        0.3,
        1.1001,
        1.1031,
        1.0981,
    )


def test_the_worked_example_of_the_time():
    one = nt.collect("actions", steps_of(1.1, 1.1), passes=1)[0]
    assert one.decided_on[0] == 1_690_884_000
    expected = -0.673384, -0.573576, -0.988831, 0.5
    np.testing.assert_allclose(one.observations[0, 17:21], expected, atol=1e-6)


@pytest.mark.parametrize(("price", "discount"), [(1.1002, 10), (1.0998, -30)])
def test_the_worked_example_of_the_position_discount(price, discount):
    bars, broker = steps_of(1.1, *[price] * 5), nt.Broker(spread=0)
    one = nt.collect(constant(1, 1, 1, 0, 0, 0), bars, broker, 1, preset="article")[0]
    assert one.observations[5, 16] * 10_000 == pytest.approx(discount)


@pytest.mark.parametrize(
    ("action", "lots"),
    [
        ((0.01, 0.5, 0.5, 0, 0, 0), 0.01),  # which as a float32 is less than 0.01
        ((0.0089, 0.5, 0.5, 0, 0, 0), 0),
        ((0, 0, 0, 0.125, 0.5, 0.5), -0.13),
        ((0.5, 0.0009, 0.5, 0, 1, 1), 0),
        ((0.5, 0.5, 0, 0, 1, 1), 0),
        ((7, 7, 7, -7, 0, 0), 1),
    ],
)
def test_volumes_round_to_steps_and_a_side_can_be_off(action, lots):
    bars = steps_of(1.1, 1.1)
    one = nt.collect(constant(*action), bars, passes=1, preset="article")[0]
    assert replayed(one, bars).ledger.positions[0] == lots


def test_a_stop_inside_the_spread_is_rejected_and_counted():
    bars = steps_of(1.1, 1.1)
    one = nt.collect(constant(0.5, 0.5, 0.005, 0, 0, 0), bars, passes=1, preset="article")[0]
    assert replayed(one, bars).rejections == {"invalid stops": 2}


@pytest.mark.parametrize("collector", ["actions", "policies"])
@pytest.mark.parametrize("settings", [{"lot": 0.5}, {"lot": 1, "stop_points": 1000}])
def test_passes_equal_a_plain_reference(eurusd, collector, settings):
    bars, broker = eurusd[3000:3400], nt.Broker(spread=12, commission=3.5, swap=(-7, 2))
    passes = nt.collect(collector, bars, broker, 3, length=150, **settings)
    for one, first in zip(passes, passes.first, strict=True):
        accounts, observations, profit = play(bars, broker, first, one.actions, **settings)
        np.testing.assert_array_equal(np.column_stack([one.balance, one.equity]), accounts[:, :2])
        np.testing.assert_allclose(one.observations, observations, rtol=1e-5, atol=1e-9)
        assert one.profit == profit


def test_each_reward_follows_its_action(eurusd):
    passes = nt.collect("actions", eurusd[:400], passes=2, length=200)
    one, article = passes[1], passes.with_reward("article")[1].rewards
    equity = np.append(one.equity, 10_000 + one.profit)
    np.testing.assert_allclose(one.rewards[:, 0], np.diff(equity) / equity[:-1], rtol=1e-5)

    before, seen = one.balance[:-1], one.observations[1:]
    flat = (seen[:, 12] == 0) & (seen[:, 13] == 0)
    assert (flat[1:] & flat[:-1]).any()  # where the penalty must not add up
    expected = [np.diff(one.balance) / before, one.equity[1:] / before - 1]
    expected.append(-seen[:, 6] / one.balance[1:] * flat)
    np.testing.assert_allclose(article[:-1], np.transpose(expected), rtol=1e-5, atol=1e-12)


@given(
    seed=st.integers(0, 10**6),
    collector=st.sampled_from(["actions", "policies", "explore"]),
    symbol=st.sampled_from(["EURUSD", "USDCHF"]),
    deposit=st.sampled_from([300, 10_000, 5_000_000]),
    lot=st.sampled_from([None, 3]),
    hedging=st.booleans(),
    slippage=st.integers(0, 3),
    stop_out=st.sampled_from([0, 50]),
)
def test_a_replay_gives_the_equity_to_the_cent(seed, collector, symbol, lot, **terms):
    bars = nt.synthetic.random_walk(120, seed, volatility=250, fat_tails=True, symbol=symbol)
    broker = nt.Broker(commission=2, leverage=2000, **terms)
    one = nt.collect(collector, bars, broker, 3, seed, length=90, lot=lot)[2]
    assert replayed(one, bars, broker).stats["net_profit"] == one.profit

    first = int(bars.time.searchsorted(one.start))
    simulation, stream = nt.Simulation(bars, broker, first), one.stream()
    for step, equity in enumerate(one.equity):
        assert simulation.account.equity == equity
        simulation.step(stream.update(time=bars.time[first + step - 1]))


def test_ruin_ends_a_pass_and_leaves_the_others_whole():
    bars = nt.synthetic.random_walk(300, volatility=400)
    broker = nt.Broker(deposit=3_000, leverage=5_000, stop_out=0)
    passes = nt.collect(None, bars, broker, 30, lot=1)
    ruined = passes.lengths < 285
    assert 0 < ruined.sum() < 30
    assert (passes.returns[ruined] <= -3_000).all()
    assert np.isfinite(passes.observe(np.arange(passes.steps))).all()
    assert [replayed(one, bars, broker).stats["net_profit"] for one in passes] == [*passes.returns]


@pytest.mark.parametrize(
    "name",
    [
        "EURUSD_H1_mt5_2022-2024",
        "XAUUSD_H1_resampled_2023-2024",
        "USDJPY_H1_dukascopy_2024",
        "BTCUSD_H1_2017-2023",
        "GOOGL_D1_2009-2018",
    ],
)
def test_the_default_sizes_suit_any_market(shared, name):
    bars = nt.read_bars(shared / f"data/{name}.csv.gz")[-2000:]
    small, large = (
        nt.collect("actions", bars, nt.Broker(deposit=deposit), 100, length=64)
        for deposit in (10_000, 100_000)
    )
    assert large.rules.sizing.lot == pytest.approx(10 * small.rules.sizing.lot)
    assert 2e-4 < small.rewards.std() < 1e-2
    assert min(small.summary()[side] for side in ("long_pct", "short_pct")) > 25


def test_features_and_periods_are_settings(eurusd):
    bars = eurusd[:200].assign(gap=np.r_[[np.nan] * 40, np.arange(160.0)])
    one = nt.collect("actions", bars, passes=1, features="gap", rsi_period=5, rsi_price="high")[0]
    assert one.start == bars.time[41]
    np.testing.assert_array_equal(one.observations[:, 27], np.arange(159))
    rsi = nt.indicators.rsi(bars.high, 5)[40:-1]
    np.testing.assert_allclose(one.observations[:, 4], rsi, rtol=1e-6)


def test_later_bars_change_no_earlier_step(eurusd):
    short, long = (nt.collect("actions", eurusd[:n], passes=1, lot=1)[0] for n in (200, 300))
    np.testing.assert_array_equal(short.observations, long.observations[: len(short)])
