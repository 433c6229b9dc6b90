"""Signs of look-ahead in values that cannot be proved causal.

An honest forecast of a real market is weak. So a result or a column is suspect if it predicts the
next moves far better. The part of a move that earlier bars predict does not count.
"""

import math
from collections.abc import Iterable

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats

# The most that counts as honest: a yearly Sharpe ratio, the same for a single trade, and a column's
# correlation with a later move.
_SHARPE, _TRADE_SHARPE, _CORRELATION = 4, 0.35, 0.3
_LUCK = 3  # standard errors by which an honest value may exceed those limits
_LEAST_SCORE = 6.5  # a t-statistic under this is never suspect
_LEAST_YEARS = 1.25  # a shorter test counts as this long, or a true t of 6 would often be suspect
_LAGS, _MOST_BARS, _LONGEST_HORIZON = 8, 100_000, 1_024


def honest_score(years: float, trades: int) -> float:
    """The highest t-statistic of a profit that is not suspect."""
    honest = min(_SHARPE * max(years, _LEAST_YEARS) ** 0.5, _TRADE_SHARPE * trades**0.5)
    return max(_LEAST_SCORE, _LUCK + honest)


@np.errstate(all="ignore")
def is_too_good(gains: Floats, exposures: Floats, bars: Bars, years: float, trades: int) -> bool:
    """`gains` are those of each bar in money, and `exposures` the worth of what was held in it."""
    bound = honest_score(years, trades)
    if _score(gains) > bound and _score(gains - exposures * _predictable(bars)) > bound:
        return True
    # A leak that seldom changes the side gains little, but those changes are nearly always right.
    sides = np.append(np.sign(exposures[1:]), np.nan)  # at the bars that decided them
    return bool(
        _excess_correlation(sides[-_MOST_BARS:], _residual_path(bars[-_MOST_BARS:]), _CORRELATION)
    )


@np.errstate(all="ignore")
def leaking_columns(bars: Bars, names: Iterable[str], strictly: bool = True) -> dict[str, float]:
    """The columns whose value or change predicts later moves too well, with the correlation.

    If not `strictly`, any correlation counts that luck cannot explain.
    """
    if not (names := sorted(names)) or len(bars := bars[-_MOST_BARS:]) < 30:
        return {}
    path, found = _residual_path(bars), {}
    for name in names:
        column = bars.extra[name]
        forms = column, np.diff(column, prepend=np.nan), column - bars.close
        if strength := max(
            _excess_correlation(form, path, _CORRELATION * strictly) for form in forms
        ):
            found[name] = strength
    return dict(sorted(found.items(), key=lambda item: -item[1]))


def _excess_correlation(values: Floats, path: Floats, allowed: float) -> float:
    """The highest correlation with the move over 1, 2, 4, ... bars that is too high; or 0."""
    known = np.isfinite(values)
    if np.count_nonzero(known) < 30:
        return 0
    # A value that is repeated over a longer bar is judged where it first appears.
    fresh = known & (values != np.roll(values, 1))
    highest, horizon = 0.0, 1
    while horizon <= min(_LONGEST_HORIZON, len(path) // 30):
        for chosen in (known, fresh) if fresh.mean() < 0.6 else (known,):
            rows = np.flatnonzero(chosen[:-horizon])
            if len(rows) < 30:
                continue
            samples = min(len(rows), (rows[-1] - rows[0] + 1) / horizon)  # that do not overlap
            correlation = abs(np.corrcoef(values[rows], path[rows + horizon] - path[rows])[0, 1])
            score = correlation * math.sqrt(samples)
            if score > max(_LEAST_SCORE, _LUCK + allowed * math.sqrt(samples)):
                highest = max(highest, float(correlation))
        horizon *= 2
    return highest


def _score(gains: Floats) -> float:
    deviation = float(gains.std())
    return float(gains.mean()) / deviation * math.sqrt(len(gains)) if deviation else 0.0


def _returns(bars: Bars) -> Floats:
    return np.diff(bars.close, prepend=bars.open[0]) / bars.open


def _residual_path(bars: Bars) -> Floats:
    """The running sum of the returns that were not predictable, without their extremes."""
    residuals = _returns(bars) - _predictable(bars)
    return residuals.clip(*np.quantile(residuals, [0.002, 0.998])).cumsum()


def _predictable(bars: Bars) -> Floats:
    """The part of each bar's return that the last returns, the hour and causal columns explain."""
    returns = _returns(bars)
    if len(bars) < 200:
        return np.zeros(len(bars))
    hours = bars.seconds // times.HOUR % 24
    by_hour = (np.bincount(hours, returns) / np.maximum(np.bincount(hours), 1))[hours]
    rest = returns - by_hour
    lines = [rest, *(np.nan_to_num(bars.extra[name]) for name in sorted(bars.causal)[:_LAGS])]

    def table(rows: slice) -> Floats:
        lagged = [np.roll(line, lag)[rows] for line in lines for lag in range(1, _LAGS + 1)]
        return np.column_stack(lagged)

    recent = slice(-_MOST_BARS, None)
    weights = np.linalg.lstsq(table(recent), rest[recent])[0].reshape(len(lines), _LAGS)
    for line, factors in zip(lines, weights, strict=True):
        by_hour += np.convolve(line, np.append(0, factors))[: len(bars)]
    return by_hour
