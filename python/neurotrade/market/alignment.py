"""Values that carry times, matched to bars by those times and never by their place."""

from typing import TYPE_CHECKING, Any

import numpy as np

from neurotrade.market import times
from neurotrade.market.rollover import Rollovers, require_one_clock
from neurotrade.market.validation import Seconds
from neurotrade.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

STALEST = times.WEEK  # a value that is older than this, and than one bar, counts as missing


def by_time(
    name: str, values: Any, seconds: Seconds, timeframe: int, utc: bool, before: Any = None
) -> Any:
    """Gives a dated Series or DataFrame one row for each of `seconds`. Other values pass.

    Without `before`, a bar that has no value gets the last earlier value, or else NaN. With
    `before`, the bars before the first value get `before`, and every later bar needs its own value.
    """
    if (index := dated_index(values)) is None:
        return values
    if index.tz is not None:
        written = _seconds(index.tz_localize(None))
        as_written = timeframe >= times.DAY or np.array_equal(written, seconds)
        in_utc = _seconds(index.tz_convert(None))
        if not (utc or as_written or np.array_equal(in_utc, seconds)):
            raise InputError(
                f"{name} has a time zone, but the time zone of the bars is not known. Convert its "
                "times to the clock of the bars, as in tz_convert(zone).tz_localize(None)."
            )
        stamps = written if as_written and not (utc and np.isin(in_utc, seconds).any()) else in_utc
    else:
        stamps = _seconds(index)
    if np.array_equal(stamps, seconds):
        return values.to_numpy()

    order = stamps.argsort(kind="stable")
    stamps = stamps[order]
    _check_stamps(name, stamps, seconds, timeframe)
    rows = stamps.searchsorted(seconds, "right") - 1
    ages = seconds - stamps[rows]
    if before is not None and (lacking := (rows >= 0) & (ages > 0)).any():
        raise InputError(
            f"{name} has no value for the bar of {times.format_time(seconds[lacking.argmax()])}. "
            "Give a value for each bar, for example with reindex(bars.time). Or give only the "
            "bars of the period that has values."
        )
    missing = (rows < 0) | (ages > max(STALEST, timeframe))
    chosen = values.to_numpy()[order[rows]]
    missing = missing.reshape(-1, *[1] * (chosen.ndim - 1))
    return np.where(missing, np.nan if before is None else before, chosen)


def dated_index(values: Any) -> "pd.DatetimeIndex | None":
    """The times of a Series or a DataFrame, also if they are text, periods or epoch seconds."""
    if not (hasattr(values, "index") and hasattr(values, "to_numpy") and len(values)):
        return None
    import pandas as pd

    for index in map(values.index.get_level_values, range(values.index.nlevels)):
        if isinstance(index, pd.PeriodIndex):
            return index.to_timestamp()
        kind = index.inferred_type
        if kind in ("datetime64", "datetime", "date"):
            return pd.DatetimeIndex(index)
        if kind == "integer" and 1e8 < index[0] < 1e13:
            return pd.to_datetime(index, unit="s" if index[0] < 1e11 else "ms")
        if kind == "string" and times.DATE_IN_TEXT.match(str(index[0])):
            try:
                return pd.DatetimeIndex(times.many_to_seconds(index.tolist()).view("M8[s]"))
            except InputError as error:
                raise InputError(f"The index of a Series must hold times: {error}") from error
    return None


def _seconds(index: "pd.DatetimeIndex") -> Seconds:
    return times.seconds_of(index)


def _check_stamps(name: str, stamps: Seconds, seconds: Seconds, timeframe: int) -> None:
    if stamps[0] < times.EARLIEST or (stamps[1:] == stamps[:-1]).any():
        raise InputError(
            f"{name} has a time that is missing, or that comes twice. Drop those rows."
        )
    if not len(seconds):
        return
    own = times.infer_timeframe(stamps)
    # A value for a longer period usually has the time of its start, but depends on all of it.
    if own > timeframe > 0 and len(stamps) > 2:
        raise InputError(
            f"{name} has a value every {times.timeframe_name(own)}, but the bars are "
            f"{times.timeframe_name(timeframe)}. It is not clear when each value became known. Add "
            "longer bars with bars.join(name=longer), which uses only closed bars. Or give one "
            "value for each bar."
        )
    if not np.isin(seconds[:: 1 + len(seconds) // 4_096], stamps).any() and not (
        np.isin(stamps[:: 1 + len(stamps) // 4_096], seconds).any()
    ):
        theirs, ours = (" to ".join(map(times.format_time, t[[0, -1]])) for t in (stamps, seconds))
        raise InputError(
            f"{name} has none of the bars' times. It runs from {theirs}, and the bars run from "
            f"{ours}. Values are matched by time, so use the times at which the bars open."
        )
    clocks = Rollovers.find(seconds, timeframe).week_ends, Rollovers.find(stamps, own).week_ends
    require_one_clock(*clocks, timeframe, ("the bars", f"The times of {name}"), same_market=False)
