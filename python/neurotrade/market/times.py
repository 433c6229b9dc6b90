"""Times and durations as whole seconds. The machine's own time zone is never used."""

import datetime as dt
import re
import zoneinfo
from collections.abc import Iterable
from contextlib import suppress
from numbers import Integral
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.runtime.errors import InputError

MINUTE, HOUR, DAY, WEEK = 60, 3_600, 86_400, 604_800
MONTH = 30 * DAY  # as MetaTrader counts it
FIRST_SUNDAY = 3 * DAY  # of 1970; MetaTrader's weekly bars open on Sundays
EARLIEST, LATEST = -62_135_596_800, 253_402_300_799  # the years 1 to 9999

Time = str | dt.date | np.datetime64 | int
Duration = str | dt.timedelta | np.timedelta64

_UNITS = {
    name: seconds
    for names, seconds in (
        ("s sec second", 1),
        ("m min minute", MINUTE),
        ("h hr hour", HOUR),
        ("d day", DAY),
        ("w wk week", WEEK),
        ("mo mn mon month", MONTH),
        ("y yr year", 365 * DAY),
    )
    for name in names.split()
}
_TIMEFRAME_LETTERS = {"MN": MONTH, "W": WEEK, "D": DAY, "H": HOUR, "M": MINUTE, "S": 1}
_DURATION = re.compile(r"([+-]?\d{1,12}(?:\.\d+)?) *([a-z]+)|([a-z]{1,2})(\d{1,6})")
_TIME = re.compile(
    r"(\d{4})(?:(?:[-./]|(?=\d{4}\b))(\d\d?)(?:(?:[-./]|(?<=\d{6}))(\d\d?)"
    r"(?:[T ]+(\d\d?)(?::(\d\d)(?::(\d\d)(?:\.\d+)?)?)? *(Z|[+-]\d\d:?\d\d)?)?)?)?"
)
_PLAIN_TIMES = re.compile(r"(?:\d{4}-\d\d-\d\d(?:[T ]\d\d:\d\d(?::\d\d)?)?,)++", re.ASCII)
DATE_IN_TEXT = re.compile(r"\s*(\d{4}[-./]\d\d?|\d\d?[-./]\d\d?[-./]\d{2})")
_EPOCH = dt.datetime(1970, 1, 1)
_UTC_EPOCH = _EPOCH.replace(tzinfo=dt.UTC)
_SECOND = dt.timedelta(seconds=1)


def minutes_or_months(typed: str, count: str) -> InputError:
    """The error for a duration whose unit could be either."""
    return InputError(f'{typed} could be minutes or months. Write "{count}min" or "{count}mo".')


def parse_duration(value: Duration, signed: bool = False) -> int:
    """The seconds in "12h", "90d", "3mo", "H1" or a timedelta. A month is 30 days.

    The duration must be positive unless `signed`.
    """
    seconds = float("nan")
    if isinstance(value, dt.timedelta):
        seconds = value.total_seconds()
    elif isinstance(value, np.timedelta64):
        seconds = float(value.astype("m8[ms]") / np.timedelta64(1, "s"))
    elif isinstance(value, str) and (match := _DURATION.fullmatch(value.strip().lower())):
        if value.strip().endswith("M"):
            raise minutes_or_months(f'"{value}"', match[1])
        unit = match[2] or match[3]
        size = _UNITS.get(unit) or _UNITS.get(unit.removesuffix("s") if unit != "ms" else "")
        seconds = round(float(match[1] or match[4]) * size, 3) if size else seconds
    if not (seconds.is_integer() and abs(seconds) <= LATEST and (signed or seconds > 0)):
        raise InputError(
            f"{value!r} is not a duration of whole seconds{'' if signed else ' above 0'}. "
            'Write it like "15min", "12h", "90d", "2w", "3mo" or "H1".'
        )
    return int(seconds)


def timeframe_name(seconds: int) -> str:
    """MetaTrader's name for a bar length: "M15", "H1", "D1", "W1", "MN1"."""
    if seconds <= 0:
        return "unknown"
    return next(
        f"{letters}{seconds // size}"
        for letters, size in _TIMEFRAME_LETTERS.items()
        if seconds % size == 0
    )


def to_seconds(time: Time) -> int:
    """Seconds since 1970 of one time. A time with a zone or an offset is taken to UTC."""
    if isinstance(time, np.datetime64):
        if EARLIEST <= (seconds := int(time.astype("M8[s]").view(np.int64))) <= LATEST:
            return seconds
    elif isinstance(time, int | Integral) and not isinstance(time, bool):
        if not EARLIEST <= int(time) <= LATEST:
            raise InputError(f"The time {time} is out of range. Give seconds since 1970.")
        return int(time)
    return span(time)[0]


def many_to_seconds(given: list[Time]) -> NDArray[np.int64]:
    """`to_seconds` for each time. NumPy reads texts of the usual form much faster."""
    with suppress(TypeError, ValueError):  # not texts, or a date that does not exist
        text = ",".join(given).replace(".", "-").replace("/", "-")  # type: ignore[arg-type]
        if _PLAIN_TIMES.fullmatch(text + ",") and len(plain := text.split(",")) == len(given):
            return np.array(plain, "M8[s]").view(np.int64)
    return np.fromiter(map(to_seconds, given), np.int64, len(given))


def span(time: Time) -> tuple[int, int]:
    """The first second that a time names and the first after it: "2023-07" spans the month."""
    try:
        if isinstance(time, np.datetime64) and not np.isnat(time):
            first = int(time.astype("M8[s]").view(np.int64))
            following = (time.view(np.int64) + 1).view(time.dtype)
            return first, max(first + 1, int(following.astype("M8[s]").view(np.int64)))
        if isinstance(time, dt.datetime):
            epoch = _EPOCH if time.tzinfo is None else _UTC_EPOCH
            first = int((time - epoch) // _SECOND)
            return first, first + 1
        if isinstance(time, dt.date):
            return span(np.datetime64(time))
        if isinstance(time, str) and (match := _TIME.fullmatch(time.strip())):
            *fields, offset = match.groups()
            text = fields[0] + "".join(
                mark + field.zfill(2)
                for mark, field in zip("--T::", fields[1:], strict=True)
                if field
            )
            first, stop = span(np.datetime64(text))
            ahead = dt.datetime.strptime(offset, "%z").utcoffset() if offset else None
            shift = ahead // _SECOND if ahead else 0
            return first - shift, stop - shift
    except (ValueError, TypeError):  # such as a 13th month, or pandas' NaT
        pass
    raise InputError(
        f'{time!r} is not a time. Write the year first, like "2023-08", "2023-08-01" or '
        '"2023.08.01 14:00".'
    )


def zone(name: str) -> zoneinfo.ZoneInfo:
    try:
        return zoneinfo.ZoneInfo(name)
    except (KeyError, ValueError, TypeError, OSError) as error:
        raise InputError(
            f'Unknown time zone {name!r}. Use a name like "UTC", "Europe/Athens" or '
            '"America/New_York".'
        ) from error


def in_zone(stamps: NDArray[np.datetime64], source: str, target: str) -> NDArray[np.datetime64]:
    """On another zone's clock. NaT in the hours that summer time skips or repeats in `source`."""
    import pandas as pd

    clock = pd.DatetimeIndex(stamps).tz_localize(zone(source), ambiguous="NaT", nonexistent="NaT")
    return clock.tz_convert(zone(target)).tz_localize(None).to_numpy(stamps.dtype)


def no_zone(what: str) -> InputError:
    return InputError(
        f"These {what} do not say which time zone they are in. When you read them, give the zone, "
        'such as source_timezone="UTC" (--source-timezone UTC). In to_timezone, give it as '
        "source=."
    )


def changed_hour(what: str, seconds: int) -> InputError:
    return InputError(
        f"The {what} of {format_time(seconds)} falls in an hour that a change to or from summer "
        f"time skips or repeats. Check the zones. Or move the {what}s by a fixed time, with "
        f'shift="2h" (--shift 2h) or {what}s.shift_time("2h").'
    )


def format_time(seconds: int) -> str:
    """A time as "2023-08-01 14:00", with seconds only where it has some."""
    return str(np.datetime64(int(seconds), "s")).replace("T", " ").removesuffix(":00")


def infer_timeframe(seconds: NDArray[np.int64]) -> int:
    """The commonest step between rising times, which gaps do not change. 0 for a single time."""
    if len(seconds) < 2:
        return 0
    # Runs of neighbours from all over the history stand for the whole.
    runs = seconds[None]
    if (length := len(seconds) // 64) > 64:
        runs = seconds[: 64 * length].reshape(64, length)[:, :65]
    steps = runs[:, 1:] - runs[:, :-1]
    if 2 * np.count_nonzero(steps == (least := int(steps.min()))) > steps.size and least < WEEK:
        return least
    steps[(steps >= 28 * DAY - HOUR) & (steps <= 33 * DAY)] = MONTH
    lengths, counts = np.unique(steps, return_counts=True)
    return int(lengths[counts.argmax()])


def seconds_of(moments: Any) -> NDArray[np.int64]:
    """The seconds of a pandas column or index of times."""
    return moments.to_numpy("M8[s]").view(np.int64)


def merged(clocks: Iterable[NDArray[np.int64]]) -> NDArray[np.int64]:
    """Every time that is in any of the clocks, in order. `np.unique` is far slower on long ones."""
    seconds = np.sort(np.concatenate(list(clocks)), kind="stable")
    return seconds[np.diff(seconds, prepend=seconds[:1] - 1) > 0]


def closing_times(seconds: NDArray[np.int64], timeframe: int) -> NDArray[np.int64]:
    """When the bars that open at these times are over. A multiple of 30 days is calendar months."""
    if not timeframe or timeframe % MONTH:
        return seconds + timeframe
    months = seconds.view("M8[s]").astype("M8[M]")
    into_month = seconds - months.astype("M8[s]").view(np.int64)
    return (months + timeframe // MONTH).astype("M8[s]").view(np.int64) + into_month
