import numpy as np
import pandas as pd
import pytest

import neurotrade as nt
from neurotrade.market.synthetic import planted, random_walk

COUNT = 200_000
ERROR = 4 / COUNT**0.5  # four standard errors of a correlation


def moves(bars):
    return (bars.close - bars.open) * 1e5


def lagged(later, earlier, lag):
    return np.corrcoef(later[lag:], earlier[:-lag])[0, 1]


def test_a_walk_has_the_stated_moves_on_the_point_grid():
    bars = random_walk(COUNT, volatility=50, drift=2)
    assert moves(bars).std() == pytest.approx(50, rel=ERROR)
    assert moves(bars).mean() == pytest.approx(2, abs=50 * ERROR)
    assert abs(lagged(moves(bars), moves(bars), 1)) < ERROR
    # The mean range of Brownian motion.
    assert (bars.high - bars.low).mean() * 1e5 == pytest.approx(50 * (8 / np.pi) ** 0.5, rel=0.02)
    for prices in (bars.open, bars.high, bars.low, bars.close):
        assert (prices == prices.round(5)).all()
        assert ((bars.low <= prices) & (prices <= bars.high)).all()
    assert pd.DatetimeIndex(bars.time).day_of_week.max() == 4


@pytest.mark.parametrize("settings", [{}, {"fat_tails": True, "clusters": True}])
def test_a_stop_wins_nothing_on_average(settings):
    bars = random_walk(COUNT, seed=1, price=10, **settings)
    for points in (5, 40, 120):
        for side, extreme in ((1, bars.high), (-1, bars.low)):
            touched = side * (extreme - bars.open) * 1e5 > points - 0.5
            gains = np.where(touched, points, side * moves(bars))
            assert abs(gains.mean()) < gains.std() * ERROR


def test_fat_tails_and_clusters():
    fat, clustered = (moves(random_walk(COUNT, **{o: True})) for o in ("fat_tails", "clusters"))
    assert pd.Series(fat).kurt() > 2
    assert lagged(abs(clustered), abs(clustered), 10) > 0.1
    assert [fat.std(), clustered.std()] == pytest.approx([100, 100], rel=0.05)


@pytest.mark.parametrize("kind", nt.synthetic.KINDS)
def test_a_pattern_has_the_stated_strength(kind):
    bars = planted(COUNT, kind, strength=0.3, lag=3)
    cause = {
        "momentum": moves(bars),
        "reversal": -moves(bars),
        "hours": np.roll(np.where(pd.DatetimeIndex(bars.time).hour % 8 < 4, 1, -1), -3),
        "feature": bars.extra.get("signal"),
    }[kind]
    assert lagged(moves(bars), cause, 3) == pytest.approx(0.3, abs=ERROR)
    assert moves(bars).std() == pytest.approx(100, rel=ERROR)


def test_a_longer_market_extends_a_shorter_one():
    short, long = (planted(n, seed=5, fat_tails=True, clusters=True) for n in (300, 5_000))
    pd.testing.assert_frame_equal(short.to_frame(), long[:300].to_frame(), check_exact=True)
    assert (short.close != planted(300, seed=6).close).any()


def test_prices_stay_positive():
    assert random_walk(5_000, drift=-100).low.min() > 0.11


def test_bad_settings_are_named():
    with pytest.raises(nt.InputError, match="Did you mean 'momentum'"):
        planted(10, "momentun")
    with pytest.raises(nt.InputError, match="strength"):
        planted(10, strength=1)
