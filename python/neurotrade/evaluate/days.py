"""A track record as single days, and the simulated tests that are drawn from those days."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurotrade.evaluate.track import Track
from neurotrade.market.times import DAY, seconds_of
from neurotrade.market.validation import Floats, Seconds

_ODDS_AGAINST = 20  # the prior odds against an edge, for each try
_DAYS_AT_ONCE = 2**14


class Levels(NamedTuple):
    """The account in each day, as a share of the capital.

    close, low, high: The equity at the day's end, at its lowest, and at its highest close of a bar.
    peak: The highest equity within a bar.
    held: The highest equity that lasted for a whole bar. Only this can reach a profit target.
    balance: The balance at the day's start.
    fall: The deepest fall from a peak of the same day. It is a distance, unlike the others.
    """

    close: Floats
    low: Floats
    high: Floats
    peak: Floats
    held: Floats
    balance: Floats
    fall: Floats


@dataclass(frozen=True, eq=False)
class Days:
    """levels: (days,) each, measured from the equity at the start of each trading day.
    cost: The mean cost of a day, which is negative. A strategy without an edge earns just this.
    """

    levels: Levels
    cost: float
    per_year: float

    @classmethod
    def of(cls, track: Track, rows: slice, dates: Seconds) -> Self:
        """`dates` number the day of each of the track's rows."""
        before = np.append(track.deposit, track.equity)[:-1][rows]
        balances = np.append(track.deposit, track.balance)[:-1][rows]
        equity, worst, dates = track.equity[rows], track.worst[rows], dates[rows]
        # A bar's best equity is not recorded. Assume it is as far above as the worst is below.
        best = np.maximum(before, equity) + np.maximum(np.minimum(before, equity) - worst, 0)
        peaks = pd.Series(best).groupby(dates).cummax()
        earlier = peaks.groupby(dates).shift().fillna(pd.Series(before)).to_numpy()
        starts = np.flatnonzero(np.diff(dates, prepend=dates[0] - 1))
        opening = before[starts]

        def highest(values: Any) -> Floats:
            return np.maximum.reduceat(values, starts)

        values = Levels(
            equity[np.append(starts[1:], len(dates)) - 1] - opening,
            np.minimum(-highest(-worst) - opening, 0),
            np.maximum(highest(equity) - opening, 0),
            highest(best) - opening,
            highest(worst) - opening,
            balances[starts] - opening,
            highest(np.maximum(earlier - worst, peaks.to_numpy() - equity)),
        )
        # A report has no rows for the weekdays without deals.
        since = dates[0] if rows.start else min(dates[0], track.period[0] // DAY)
        until = dates[-1] if rows.stop else max(dates[-1], track.period[1] // DAY)
        calendar = np.arange(since, until + 1)
        counted = np.union1d(calendar[np.is_busday(calendar.astype("M8[D]"))], dates[starts])
        table = np.zeros((len(values), len(counted)))
        capital = track.capital_at(track.seconds[rows][starts])
        table[:, counted.searchsorted(dates[starts])] = np.array(values) / capital

        left = seconds_of(track.trades["exit_time"])
        costs = (track.trade_costs / track.capital_at(left))[left >= track.seconds[rows][0]]
        per_year = 365.25 * len(counted) / len(calendar)
        return cls(Levels(*table), float(costs.sum()) / len(counted), per_year)

    @property
    def gains(self) -> Floats:
        return self.levels.close

    @property
    def to_no_edge(self) -> float:
        """The shift of the mean that leaves only the costs."""
        return self.cost - float(self.gains.mean())

    def chance_of_edge(self, trials: int) -> float:
        """The chance that the mean before costs is more than the luck of the best of `trials`."""
        gross = self.gains - self.cost
        score = gross.sum() / (math.sqrt(gross @ gross) or 1)
        return 1 / (1 + _ODDS_AGAINST * (trials if score > 0 else 1) * math.exp(-(score**2) / 2))

    def likely_shifts(self, count: int, edge: float, seed: int) -> Floats:
        """(count, 1): a share `edge` are errors of the mean, and the others are `to_no_edge`."""
        error = float(self.gains.std()) / math.sqrt(len(self.gains))
        errors = np.random.default_rng([seed, 1]).normal(0, error, (count, 1))
        return np.where(np.arange(count)[:, None] < edge * count, errors, self.to_no_edge)

    def drawn(self, count: int, days: int, seed: int) -> NDArray[np.intp]:
        """(count, days): the rows of `levels` that a circular block bootstrap draws."""
        known = len(self.gains)
        length = max(1, round(known ** (1 / 3)))
        starts = np.random.default_rng(seed).integers(known, size=(count, -(-days // length)))
        blocks = (np.arange(known)[:, None] + np.arange(length)) % known  # by their first day
        return np.ascontiguousarray(blocks[starts].reshape(count, -1)[:, :days])


class Paths:
    """Days in a row, from a start of 0. Each array is (paths, days) and is described in `Levels`.

    Most uses need only three or four of the arrays, so each is computed when it is first read.

    rows: (paths, days) of `levels`. By default there is one path, with the days in their order.
    shifts: What each day gains in addition: a number, or (paths, 1).
    """

    def __init__(self, levels: Levels, rows: Any = None, shifts: Any = 0.0) -> None:
        self._levels = levels
        self._rows = np.arange(len(levels.close))[None] if rows is None else rows
        gains = levels.close.take(self._rows)
        self.close: Floats = (gains + shifts).cumsum(axis=1)
        self._open = self.close - gains - shifts
        self._noon = self._open + shifts / 2

    def _from(self, start: Floats, levels: Floats) -> Floats:
        values = levels.take(self._rows)
        values += start
        return values

    @cached_property
    def low(self) -> Floats:
        return np.minimum(self._from(self._noon, self._levels.low), self.close)

    @cached_property
    def high(self) -> Floats:
        return np.maximum(self._from(self._noon, self._levels.high), self.close)

    @cached_property
    def peak(self) -> Floats:
        return self._from(self._noon, self._levels.peak)

    @cached_property
    def held(self) -> Floats:
        return self._from(self._noon, self._levels.held)

    @cached_property
    def balance(self) -> Floats:
        return self._from(self._open, self._levels.balance)

    @cached_property
    def fall(self) -> Floats:
        return self._levels.fall.take(self._rows)


def measured(measure: Callable[[Paths], Floats], levels: Levels, rows: Any, shifts: Any) -> Floats:
    """The measure of many paths, joined on its last axis. A few paths at a time fit the cache."""
    shifts, step = np.broadcast_to(shifts, (len(rows), 1)), max(1, _DAYS_AT_ONCE // rows.shape[1])
    parts = (slice(first, first + step) for first in range(0, len(rows), step))
    return np.concatenate([measure(Paths(levels, rows[p], shifts[p])) for p in parts], axis=-1)


def drawdowns(paths: Paths) -> Floats:
    """Each path's deepest fall from an earlier close."""
    falls = np.maximum(_highest_before(paths.high) - paths.low, paths.high - paths.close)
    return falls.max(axis=1)


def days_under_water(paths: Paths) -> Floats:
    """Each path's longest run of days that close under an earlier close, or under its start."""
    numbers = np.arange(1, paths.close.shape[1] + 1)
    at_peak = paths.close >= _highest_before(paths.close)
    return (numbers - np.maximum.accumulate(numbers * at_peak, axis=1)).max(axis=1)


def passes(paths: Paths, rules: Any, sizes: Floats) -> Floats:
    """(sizes, paths): whether the path reaches the target before it breaks a rule.

    A day that does both counts as a broken rule.
    """
    lost = -paths.low
    if rules.trailing_loss == "balance":
        lost += np.maximum(_highest_before(paths.balance), paths.balance)
    elif rules.trailing_loss:
        lost = np.maximum(lost + _highest_before(paths.peak), paths.fall)
    used = lost / (rules.total_loss or 1)  # of the nearest limit
    if rules.daily_loss:
        used = np.maximum(used, (paths.balance - paths.low) / rules.daily_loss)
    used, progress = np.maximum.accumulate(used, axis=1), paths.held / rules.profit_target
    limits = 1 / sizes[:, None, None]
    return ((progress >= limits) & (used < limits)).any(axis=2)


def _highest_before(levels: Floats) -> Floats:
    earlier = np.concatenate([np.zeros((len(levels), 1)), levels[:, :-1]], axis=1)
    return np.maximum.accumulate(earlier, axis=1)
