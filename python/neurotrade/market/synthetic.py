"""Artificial bars for checking a model: a random walk, and prices with a known pattern.

With the same seed and settings, a longer history begins with the bars of a shorter history.
"""

import math
from typing import Any

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import PRICES, Floats, Seconds
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, unknown
from neurotrade.runtime.limits import MAX_BARS

__all__ = ["KINDS", "planted", "random_walk"]

KINDS = ("momentum", "reversal", "hours", "feature")

_FIRST_MONDAY = 4 * times.DAY  # of 1970
_LEGS = 4  # of the path inside a bar
_PART = 2**13  # bars that are computed together, so that their arrays stay in the cache


def random_walk(bars: int, seed: int = 0, **settings: Any) -> Bars:
    """Random bars without any pattern. Without drift, no strategy can expect a profit.

    This function takes the settings of `planted`, from `volatility` on.
    """
    return planted(bars, "momentum", 0.0, 1, seed, **settings)


def planted(
    bars: int,
    kind: str = "momentum",
    strength: float = 0.4,
    lag: int = 1,
    seed: int = 0,
    *,
    volatility: float = 100.0,
    drift: float = 0.0,
    fat_tails: bool = False,
    clusters: bool = False,
    timeframe: times.Duration = "H1",
    start: times.Time = "2020-01-06",
    weekends: bool = False,
    digits: int = 5,
    price: float | None = None,
    spread: float | None = None,
    symbol: str | None = "EURUSD",
    correlation: float = 0.0,
    common_seed: int = 0,
) -> Bars:
    """Random bars with a known pattern. A good model should find the pattern.

    kind: The cause of a bar's move. With "momentum", the move follows the move of `lag` bars
        earlier. With "reversal", it goes against that move. With "hours", prices rise for four
        hours and then fall for four hours. With "feature", the move follows the extra column
        "signal" of `lag` bars earlier.
    strength: The correlation between a bar's move and its cause.
    volatility, drift: The standard deviation and the mean of a bar's move, in points.
    fat_tails: Whether the moves follow Student's t distribution with 5 degrees of freedom.
    clusters: Whether there are calm and volatile periods, each about 50 bars long.
    weekends: Whether there are bars on Saturdays and Sundays.
    price: The first open. By default 110,000 points. The price never falls below a tenth of this.
    spread: The spread in points. By default the bars have no spread column.
    correlation, common_seed: For a portfolio. Give each symbol its own `seed`, and the same two
        values here. The noise of the symbols then has this correlation.
    """
    count = checks.whole_number("bars", bars, 1, MAX_BARS)
    if kind not in KINDS:
        raise unknown("kind of pattern", kind, KINDS)
    strength = checks.number("strength", strength, 0, 0.99)
    lag = checks.whole_number("lag", lag, 1, MAX_BARS)
    points_per_unit = 10 ** checks.whole_number("digits", digits, 0, 10)
    first = 110_000 if price is None else round(checks.positive("price", price) * points_per_unit)
    seconds = _clock(count, times.parse_duration(timeframe), times.to_seconds(start), weekends)
    # A stream for each quantity, so that none depends on how many draws another takes.
    shocks, tails, spells, signals, volumes, *legs = np.random.default_rng(checks.seed(seed)).spawn(
        5 + 3 * _LEGS
    )

    scale = np.full(count, checks.positive("volatility", volatility))
    if checks.flag("clusters", clusters):
        level = _autoregress(spells.normal(0, 0.4 * math.sqrt(1 - 0.98**2), count), 0.98, 1)
        scale *= np.exp(level - 0.4**2)  # whose square has the mean 1
    if checks.flag("fat_tails", fat_tails):
        scale *= np.sqrt(3 / tails.chisquare(5, count))
    noise_scale = scale * math.sqrt(1 - strength**2)
    moves = shocks.standard_normal(count)
    if correlation := checks.number("correlation", correlation, 0, 1):
        common = np.random.default_rng([checks.seed(common_seed), 1]).standard_normal(count)
        moves = math.sqrt(1 - correlation) * moves + math.sqrt(correlation) * common
    moves *= noise_scale
    extra = {}
    if kind == "hours":
        moves += strength * volatility * np.where(seconds // (4 * times.HOUR) % 2, -1, 1)
    elif kind == "feature":
        extra["signal"] = signals.standard_normal(count)
        moves[lag:] += strength * volatility * extra["signal"][:-lag]
    else:
        moves = _autoregress(moves, strength if kind == "momentum" else -strength, lag)
    moves += checks.number("drift", drift)

    opens, highs, lows, closes = _prices(first, moves, noise_scale, legs)
    activity = (highs - lows + 1) / volatility * volumes.lognormal(0, 0.25, count)
    prices = (points / points_per_unit for points in (opens, highs, lows, closes))
    columns = {"time": seconds, **dict(zip(PRICES, prices, strict=True))}
    columns |= {"volume": np.ceil(1500 * activity), **extra}
    if spread is not None:
        columns["spread"] = np.full(count, checks.number("spread", spread, 0))
    return Bars.from_arrays(columns, symbol).with_causal(*extra)


def _clock(count: int, timeframe: int, start: int, weekends: bool) -> Seconds:
    if count * timeframe > times.LATEST:
        raise InputError(f"{count:,} such bars run past the year 9999. Use a shorter timeframe.")
    elapsed = np.arange(count) * timeframe
    if checks.flag("weekends", weekends) or timeframe > times.DAY:
        return start + elapsed
    week, into_week = divmod(start - _FIRST_MONDAY, times.WEEK)
    weeks, into_weeks = np.divmod(elapsed + min(into_week, 5 * times.DAY), 5 * times.DAY)
    return _FIRST_MONDAY + (week + weeks) * times.WEEK + into_weeks


def _autoregress(shocks: Floats, factor: float, lag: int) -> Floats:
    """x[t] = shocks[t] + factor * x[t - lag], in place. Each pass doubles how far back it sums."""
    while abs(factor) > 1e-17 and lag < len(shocks):
        shocks[lag:] += factor * shocks[:-lag]
        factor, lag = factor**2, 2 * lag
    return shocks


def _prices(
    first: int, moves: Floats, scale: Floats, streams: list[np.random.Generator]
) -> tuple[Floats, Floats, Floats, Floats]:
    """Open, high, low and close, in whole points, of a Brownian path with the given moves.

    Highs and lows are the true extremes of that path. Any others would let a stop, which fills
    at its level, win or lose on average.
    """
    path = first + np.concatenate(([0.0], np.cumsum(moves)))
    starts, ends = path[:-1], path[1:]
    highs, lows = starts.copy(), starts.copy()
    for row in range(0, len(moves), _PART):
        rows = slice(row, row + _PART)
        _add_extremes(highs[rows], lows[rows], starts[rows], ends[rows], scale[rows], streams)
    opens, closes = np.rint(starts), np.rint(ends)
    # Rounding inwards keeps exactly the levels that the path touched.
    highs = np.maximum(np.floor(highs), np.maximum(opens, closes))
    lows = np.minimum(np.ceil(lows), np.minimum(opens, closes))
    lift = np.maximum.accumulate(np.maximum(first // 10 + 1 - lows, 0))
    return opens + lift, highs + lift, lows + lift, closes + lift


def _add_extremes(
    highs: Floats,
    lows: Floats,
    here: Floats,
    ends: Floats,
    scale: Floats,
    streams: list[np.random.Generator],
) -> None:
    """Widen `highs` and `lows` by a random path from `here` to `ends`, one leg at a time."""
    count, variance = len(here), scale**2 / _LEGS
    for leg in range(_LEGS):
        middle, above, below = streams[3 * leg : 3 * leg + 3]
        left = _LEGS - leg
        step = (ends - here) / left
        if left > 1:
            step += np.sqrt(variance * (left - 1) / left) * middle.standard_normal(count)
        # The maximum of a Brownian bridge, by inverting its distribution.
        rise = np.sqrt(step**2 + 2 * variance * above.standard_exponential(count))
        fall = np.sqrt(step**2 + 2 * variance * below.standard_exponential(count))
        np.maximum(highs, here + (step + rise) / 2, out=highs)
        np.minimum(lows, here + (step - fall) / 2, out=lows)
        here = here + step
