"""The time of each row. The whole column decides what one cell leaves open, like a date's order."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, Protocol

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from neurotrade.market.reading import cells
from neurotrade.market.reading.options import DATE_ORDERS, hint, quote
from neurotrade.market.reading.rows import REMEDY, Rows, distinct, floats
from neurotrade.market.times import DAY, MINUTE
from neurotrade.market.validation import Floats
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.progress import Progress

_SPREADSHEET_EPOCH = -25_569 * DAY  # 1899-12-30
_LEADS = {"ymd": "year", "dmy": "day", "mdy": "month"}


class Dated(Protocol):
    """What `midnights` needs of `Rows`."""

    live: Any
    skippable: bool

    @property
    def where(self) -> Callable[[int], str]: ...

    def reject(self, rows: Any, message: Callable[[int], str], /) -> None: ...


def take_times(rows: Rows, order: str | None) -> tuple[Floats, bool]:
    """Seconds since 1970 on the source's clock, and whether that is UTC. Sets `rows.offsets`."""
    roles, utc = rows.roles, False
    clocks = _joined(rows, roles.clock, ":") if roles.clock else None
    if "time" in rows.numbers:
        seconds, utc = _from_counts(rows.numbers.pop("time"), rows)
    elif (dates := _joined(rows, roles.time, "-")).type == pa.timestamp("s"):
        seconds = floats(dates.cast(pa.int64()).combine_chunks())
    else:
        if not roles.clock:
            dates, clocks = _dates_and_clocks(dates.chunks)
        seconds = midnights(*distinct(dates), rows, "ymd" if len(roles.time) == 3 else order)
    if clocks is not None:
        seconds = seconds + _clocks(*distinct(clocks), rows)
    return seconds, utc or roles.utc


def _joined(rows: Rows, columns: Sequence[int], mark: str) -> Any:
    """The year, month and day, or the hour, minute and "PM", as if they stood in one cell."""
    if len(columns) == 1:
        return rows.cells[columns[0]]
    parts = (pc.replace_substring_regex(rows.cells[c], r"^\s+|(\.0)?\s*$", "") for c in columns)
    return pc.utf8_ltrim(pc.binary_join_element_wise(*parts, mark), mark)


def _dates_and_clocks(chunks: Sequence[Any]) -> tuple[Any, Any]:
    """Where a block's dates have one length, it is cut there, which is far quicker."""
    parts = []
    with Progress("Reading the times", len(chunks)) as progress:
        for chunk in chunks:
            cut = len(cells.date_and_rest(chunk[0].as_py())[0])
            dates, clocks = (pc.utf8_slice_codeunits(chunk, *ends) for ends in ((0, cut), (cut,)))
            whole = all(cells.DATE.fullmatch(date.lower()) for date in dates.unique().to_pylist())
            if not (whole and pc.all(pc.match_substring_regex(clocks, "^([ T]|$)")).as_py()):
                halves = zip(*map(cells.date_and_rest, chunk.to_pylist()), strict=True)
                dates, clocks = map(pa.array, halves)
            parts.append((dates, clocks))
            progress.update(len(parts))
    return pa.chunked_array(d for d, _ in parts), pa.chunked_array(c for _, c in parts)


def midnights(
    texts: list[str], index: Any, rows: Dated, order: str | None, remedy: str = REMEDY
) -> Floats:
    """One order of day, month and year holds for the whole file."""

    def no_date(row: int, remedy: str = remedy) -> str:
        return f"The date of {rows.where(row)}, {quote(texts[index[row]])}, is not a date. {remedy}"

    readings = np.array([*map(cells.days, texts)], float).T  # (orders, texts)
    if (hopeless := np.isnan(readings).all(axis=0)).any():
        rows.reject(hopeless[index], no_date)
    if not (doubtful := ~hopeless & (readings != readings[0]).any(axis=0)).any():
        return (DAY * readings[0])[index]

    used = np.bincount(index[rows.live], minlength=len(texts)) > 0
    days = dict(zip(DATE_ORDERS, np.where(used, readings, 0), strict=True))
    wrong = {name: np.isnan(days[name]).sum() for name in days}
    # Taking the day for a two-digit year would spread neighbouring days over many years.
    years = {
        name: len(np.unique(days[name][used].astype("M8[D]").astype("M8[Y]"))) for name in days
    }
    dotted = all(re.match(r"\D*\d+\.", texts[place]) for place in np.flatnonzero(doubtful & used))
    orders = [order] if order else DATE_ORDERS[: 2 if dotted else 3]
    best = min(orders, key=lambda name: (wrong[name], years[name]))
    fitting = [name for name in orders if (wrong[name], years[name]) == (wrong[best], years[best])]
    if (unsettled := np.nan_to_num(days[best]) != np.nan_to_num(days[fitting[-1]])).any():
        row = int((unsettled[index] & rows.live).argmax())
        choices = " or ".join(f"{hint('date_order', n)} for {_LEADS[n]} first" for n in fitting)
        raise InputError(
            "The order of day, month and year is not clear in dates such as "
            f"{quote(texts[index[row]])} ({rows.where(row)}). Say {choices}."
        )
    if wrong[best] and (other := next((name for name in days if not wrong[name]), None)):
        rows.skippable, remedy = False, f"If the order is {other}, say {hint('date_order', other)}."
    rows.reject(
        np.isnan(days[best])[index], partial(no_date, remedy=f"It is read as {best}. {remedy}")
    )
    return (DAY * days[best])[index]


def _clocks(texts: list[str], index: Any, rows: Rows) -> Floats:
    def no_time(row: int) -> str:
        cell = quote(texts[index[row]].strip())
        return f'The time of {rows.where(row)}, {cell}, is not a time of day like "14:30". {REMEDY}'

    def no_offset(row: int) -> str:
        return (
            f"The time of {rows.where(row)} has no offset from UTC, but other times have one. "
            "Write all times in the same form."
        )

    forms = texts
    if rows.roles.clock and not all(":" in text for text in texts):
        forms = [re.sub(r"^(\d\d?)\.0$", r"\1", text.strip()) for text in texts]
        # Spreadsheets drop leading zeros, so the longest of "0", "1500", "93000" sets the form.
        if any(used := [forms[place] for place in np.flatnonzero(np.bincount(index[rows.live]))]):
            width = max((len(form) for form in used if re.fullmatch(r"\d{1,6}", form)), default=0)
            forms = [f.zfill(width + width % 2) if f.isdigit() else f or "missing" for f in forms]
    seconds, offsets = np.array([*map(cells.clock, forms)], float).T
    if np.isnan(seconds).any():
        rows.reject(np.isnan(seconds)[index], no_time)
    if not np.isnan(offsets).all() and (rows.live & ~np.isnan(offsets)[index]).any():
        rows.offsets = offsets[index]
        rows.reject(np.isnan(rows.offsets), no_offset)
    return seconds[index]


def _from_counts(counts: Floats, rows: Rows) -> tuple[Floats, bool]:
    """Times given as numbers, and whether they are UTC: epochs are, a spreadsheet's days not."""
    counts = np.where(rows.live & (np.abs(counts) < 1e19), counts, np.nan)
    least, most = np.fmin.reduce(counts), np.fmax.reduce(np.abs(counts))
    if least >= 10_000 and most < 80_000:
        seconds = np.rint(counts * DAY)
        minutes = np.rint(seconds / MINUTE) * MINUTE
        # A day's fraction printed to four or five decimals is some seconds off.
        exact = (np.abs(seconds - minutes) > 5).any()
        return _SPREADSHEET_EPOCH + (seconds if exact else minutes), False
    if most < 1e8:
        raise InputError(
            f"The time of {rows.where(row := int(np.nanargmin(counts)))}, {counts[row]:.12g}, is "
            "neither a date nor seconds since 1970. "
            f"Name the column of times with {hint('columns', 'time=NAME')}."
        )
    # The size tells seconds from milli-, micro- and nanoseconds, and some files change unit midway.
    steps, units = [1e11, 1e14, 1e17], np.array([1, 1e3, 1e6, 1e9])
    first, last = np.searchsorted(steps, [least, most])
    mixed = first != last and least > 5e8 * units[first]
    return np.floor(counts / units[np.searchsorted(steps, counts) if mixed else last] + 1e-4), True
