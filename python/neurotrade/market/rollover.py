"""When the trading day ends on the clock of some bars.

Currencies and CFDs roll over at 17:00 in New York. Their week also closes on Friday and opens on
Sunday at that time. So the weekends show the rollover on any clock, week by week, also when summer
time begins or ends.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from neurotrade.market import times
from neurotrade.market.times import DAY, HOUR, MINUTE, WEEK
from neurotrade.market.validation import Floats, Seconds
from neurotrade.runtime.errors import InputError

# What tells one clock from another. For each season that was seen, "winter" and "summer": the
# seconds from Saturday 00:00 to the week's usual close, and from Monday 00:00 to its open.
WeekEnds = dict[str, tuple[int, int]]

_HALF_HOUR = 30 * MINUTE  # brokers close a few minutes early and open a few minutes late
_RECENT_WEEKS = 7
_LONGEST_PAUSE = 3 * HOUR  # by which a broker's week may be shorter than the market's
_SAMPLE_BARS = 20_000


@dataclass(frozen=True, eq=False)
class Rollovers:
    """For each week from a Sunday on, how long after midnight the trading day begins.

    On most brokers' clocks that is 0. On UTC it is -2 hours in winter and -3 in summer.
    """

    first_sunday: int
    offsets: Seconds  # (weeks,)
    pauses: Seconds  # (weeks,): how much later the week opens; the rollover may be as late as that
    week_ends: WeekEnds
    guessed: bool  # the bars have no weekend

    @classmethod
    def find(
        cls,
        seconds: Seconds,
        timeframe: int,
        columns: Mapping[str, Floats] | None = None,
        utc: bool = False,
    ) -> Self:
        """Without the bars' `columns`, it goes by their times alone."""
        first, last = ((seconds[[0, -1]] - times.FIRST_SUNDAY) // WEEK).tolist()
        sundays = np.arange(first, last + 2) * WEEK + times.FIRST_SUNDAY
        traded = seconds if columns is None else _without_filling(seconds, columns)
        opens, closes = _week_ends(traded, timeframe, sundays)
        sundays = sundays[:-1]
        if guessed := bool(np.isnan(closes).all()):
            pauses = np.zeros(len(sundays), np.int64)
            offsets = (-2 - _is_summer(sundays)) * HOUR if utc and timeframe < DAY else pauses
        else:
            offsets, pauses = _offsets(opens, closes, sundays, timeframe)
        ends = _usual_week_ends(opens, closes, sundays) if timeframe < DAY else {}
        found = cls(int(sundays[0]), offsets, pauses, ends, guessed)
        if columns is None or timeframe > HOUR:
            return found
        hours = found._true_hour(seconds, timeframe, columns, _median(opens - closes, 0))
        return replace(found, offsets=offsets + hours * HOUR, pauses=pauses * (not hours))

    def week(self, seconds: Seconds) -> NDArray[np.intp]:
        """The rows of `offsets` that apply at these times."""
        return np.clip((seconds - self.first_sunday) // WEEK, 0, len(self.offsets) - 1)

    def around(self, seconds: Seconds) -> tuple[Seconds, Seconds]:
        """The earliest and the latest time of each rollover in and next to the period of bars."""
        midnights = np.arange(seconds[0] // DAY - 1, seconds[-1] // DAY + 3) * DAY
        weeks = self.week(midnights)
        earliest = midnights + self.offsets[weeks]
        return earliest, earliest + self.pauses[weeks]

    def wide_bars(self, seconds: Seconds, timeframe: int) -> tuple[Seconds, Seconds]:
        """For each rollover of `around`, the bars first..stop-1 in which the spread is wide.

        After Friday's close and before Monday's open, the weekend is one long rollover.
        """
        earliest, latest = self.around(seconds)
        first = (seconds + timeframe).searchsorted(earliest - 20 * times.MINUTE, "right")
        return first, seconds.searchsorted(latest + 62 * times.MINUTE)

    def _true_hour(
        self, seconds: Seconds, timeframe: int, columns: Mapping[str, Floats], lateness: float
    ) -> int:
        """The hours from the week's close to the rollover, if the bars show that it is another.

        `lateness` is by how much the week's open is later in the day than its close.
        """
        seconds = seconds[:_SAMPLE_BARS]
        hours = (seconds - self.offsets[self.week(seconds)]) // HOUR % 24
        counts = np.bincount(hours, minlength=24)
        if "spread" in columns and np.count_nonzero(counts) > 7:
            means = np.bincount(hours, columns["spread"][:_SAMPLE_BARS], 24) / np.maximum(counts, 1)
            if means.max() > 3 * max(np.sort(means)[-4], means[0]) + 3:
                return (int(means.argmax()) + 12) % 24 - 12
        if (late := int(lateness // HOUR)) < 2:
            return 0
        # Friday's last hours may be missing, or Monday's first. At the rollover the bid jumps.
        gaps = np.abs(columns["open"][1 : len(seconds)] - columns["close"][: len(seconds) - 1])
        sums = np.bincount(hours[1:], gaps * (np.diff(seconds) == timeframe), 24)
        return late if sums[late % 24] > 2 * sums[0] > 0 else 0


def require_one_clock(
    ours: WeekEnds, theirs: WeekEnds, timeframe: int, names: tuple[str, str], same_market: bool
) -> None:
    """Refuse the second of two histories if it is on another clock than the first."""
    shared = [(ours[season], theirs[season]) for season in ours if season in theirs]
    for (close, open), (their_close, their_open) in shared or zip(
        ours.values(), theirs.values(), strict=False
    ):
        if not same_market and max(open - close, their_open - their_close) > _LONGEST_PAUSE:
            return  # exchanges have hours of their own
        later, opens_later = their_close - close, their_open - open
        # One end of the week may differ by the broker, and both by an hour between two seasons.
        both_moved = later * opens_later > 0 and (shared or abs(later) > HOUR)
        if both_moved or abs(later) > max(2 * HOUR, timeframe) + HOUR * (not shared):
            back = f"{-later / HOUR:g}h"
            raise InputError(
                f"{names[1]} are on another clock than {names[0]}: their trading week ends "
                f"{back.lstrip('-')} {'later' if later > 0 else 'earlier'}. Put both on one clock "
                "with bars.to_timezone(zone, source) (--timezone and --source-timezone). If the "
                f'difference is the same all year, you can use shift_time("{back}") (--shift '
                f"{back})."
            )


def _without_filling(seconds: Seconds, columns: Mapping[str, Floats]) -> Seconds:
    """Some files fill the weekends with flat bars, or with copies of the last one."""
    highs, lows = columns["high"], columns["low"]
    moving = highs > lows
    moving[1:] &= (highs[1:] != highs[:-1]) | (lows[1:] != lows[:-1])
    return seconds[moving] if moving.any() else seconds


def _week_ends(seconds: Seconds, timeframe: int, sundays: Seconds) -> tuple[Floats, Floats]:
    """(weeks,) each: the open from Monday 00:00, and the close from Saturday 00:00; or NaN."""
    after = seconds.searchsorted(sundays)
    opened = seconds[np.minimum(after, len(seconds) - 1)]
    closed = seconds[np.maximum(after - 1, 0)] + timeframe
    opens = (opened - sundays - DAY) // _HALF_HOUR * _HALF_HOUR
    closes = -((sundays - DAY - closed) // _HALF_HOUR) * _HALF_HOUR
    is_weekend = (after > 0) & (after < len(seconds)) & (opened - closed >= DAY)
    # No clock is further from New York's; holidays are. A daily bar may begin a day early.
    opens = np.where(is_weekend & (np.abs(opens) <= max(timeframe, 14 * HOUR)), opens, np.nan)
    closes = np.where(is_weekend & (np.abs(closes) <= 14 * HOUR), closes, np.nan)
    # A market that trades all week may have a few outages.
    if np.count_nonzero(is_weekend) < (len(sundays) - 2) / 4 or timeframe > DAY:
        closes[:] = np.nan
    return opens[:-1], closes[1:]


def _offsets(
    opens: Floats, closes: Floats, sundays: Seconds, timeframe: int
) -> tuple[Seconds, Seconds]:
    """Each week's offset and pause. A holiday moves neither."""
    lateness = opens - closes
    usual_lateness = _median(lateness, _median(opens, np.nanmedian(closes)) - np.nanmedian(closes))
    if usual_lateness > _LONGEST_PAUSE and not np.nanmedian(closes) and usual_lateness < 8.5 * HOUR:
        closes = np.where(np.isnan(opens), np.nan, opens)  # far in the east, with Saturdays cut off
        lateness, usual_lateness = opens - closes, 0
    known = np.flatnonzero(~np.isnan(closes))
    earlier = np.append(np.full(_RECENT_WEEKS - 1, np.median(closes[known[:5]])), closes[known])
    recent = np.sort(sliding_window_view(earlier, _RECENT_WEEKS))[:, _RECENT_WEEKS // 2]
    usual = recent[np.maximum(known.searchsorted(np.arange(len(closes)), "right") - 1, 0)]

    # Some weeks open on Monday at 00:00 in any season, also while only America has summer time.
    seasons = _is_summer(sundays).astype(int) + _is_summer(sundays, american=False)
    pauses = np.array([_median(lateness[seasons == n], usual_lateness) for n in range(3)])[seasons]
    expected = np.where(np.abs(opens - pauses - usual) <= HOUR, opens - pauses, usual)
    # The open is known before the week's trades, so the close only corrects one that is odd.
    odd = np.isnan(opens) | (expected != usual)
    offsets = np.where(odd & (np.abs(closes - usual) <= HOUR) | (lateness == 0), closes, expected)
    pauses = np.where(np.isnan(opens), pauses, opens - offsets)
    if timeframe > HOUR and usual_lateness < 0:  # the rollover lies somewhere inside a bar
        offsets, pauses = offsets - timeframe // 2, np.full(len(offsets), timeframe // 2)
    pauses = np.where((pauses > 0) & (pauses <= _LONGEST_PAUSE), pauses, 0)
    return offsets.astype(np.int64), pauses.astype(np.int64)


def _median(values: Floats, otherwise: float) -> float:
    """The lower one, so that it is among the values."""
    known = np.sort(values[~np.isnan(values)])
    return float(known[(len(known) - 1) // 2]) if len(known) else otherwise


def _is_summer(sundays: Seconds, american: bool = True) -> NDArray[np.bool_]:
    """For the weeks that begin on these days, by the rules that have held since 2007."""
    dates = sundays.view("M8[s]").astype("M8[D]")
    months = dates.astype("M8[M]")
    month_and_day = 100 * (months.view(np.int64) % 12 + 1) + (dates - months).view(np.int64) + 1
    first, stop = (308, 1101) if american else (325, 1025)
    return (month_and_day >= first) & (month_and_day < stop)


def _usual_week_ends(opens: Floats, closes: Floats, sundays: Seconds) -> WeekEnds:
    whole = ~np.isnan(opens + closes)
    seasons = {"winter": ~_is_summer(sundays), "summer": _is_summer(sundays, american=False)}
    return {
        season: (int(_median(closes[weeks & whole], 0)), int(_median(opens[weeks & whole], 0)))
        for season, weeks in seasons.items()
        if np.count_nonzero(weeks & whole) > 2
    }
