"""From rows to checked bars: in order, and without empty rows, exact repeats and bad lines."""

from typing import NamedTuple

import numpy as np

from neurotrade.market import times, validation
from neurotrade.market.reading import columns, plausibility, stamps, tickers
from neurotrade.market.reading.options import Options
from neurotrade.market.reading.rows import REMEDY, Indices, Rows
from neurotrade.market.validation import AMOUNTS, PRICES, Floats, Seconds, Where
from neurotrade.runtime.errors import InputError, warn

History = tuple[Seconds, dict[str, Floats], str | None, int, bool]  # as `Bars` adopts it

_NAMED = 10  # of the lines that a message is about


class Reading(NamedTuple):
    """What was found in a source, and done to it."""

    roles: columns.Roles
    where: Where
    newest_first: bool
    repeats: int
    outside_range: Indices
    skipped: Indices
    unread: str | None  # about the first cell of an extra column that is no number

    def places(self, rows: Indices) -> tuple[str, ...]:
        return tuple(map(self.where, rows[:_NAMED].tolist()))

    def warn(self) -> None:
        if self.unread:
            warn(self.unread)
        if len(self.skipped):
            warn(f"Because of faults, reading left out {_counted(self.skipped, self.where)}.")
        if len(self.outside_range):
            count = _counted(self.outside_range, self.where)
            warn(
                f"The open or close lies outside low..high in {count}. These prices are kept as "
                "written."
            )


@np.errstate(all="ignore")  # bad rows keep their place until the end
def assemble(rows: Rows, options: Options) -> tuple[History, Reading]:
    def no_time(row: int) -> str:
        return f"The date of {rows.where(row)} is missing or outside the years 1 to 9999. {REMEDY}"

    written, utc = stamps.take_times(rows, options.date_order)
    seconds = (written if rows.offsets is None else written - rows.offsets).astype(np.int64)
    rows.reject(np.isnan(written) | (seconds < times.EARLIEST) | (seconds > times.LATEST), no_time)
    live = slice(None) if rows.live.all() else rows.live
    rows.numbers = validation.without_missing_amounts(
        {name: values for name, values in rows.numbers.items() if not _is_blank(name, values[live])}
    )
    outside = plausibility.check_prices(rows)
    order = _sorted_rows(seconds, rows)
    skipped = _skipped_rows(rows, options.skip_bad_lines)
    if not rows.live.any():
        raise InputError("There are no bars: every row is empty.")
    newest_first = bool(seconds[rows.live.argmax()] > seconds[-1 - rows.live[::-1].argmax()])

    seconds = seconds[order]
    validation.check_count(len(seconds))
    if not isinstance(order, slice):
        for name, values in rows.numbers.items():  # in place, to need little more memory
            values[: len(order)] = values[order]
            rows.numbers[name] = values[: len(order)]
    plausibility.check_spread(rows.numbers.get("spread", np.empty(0)))
    if rows.offsets is not None:
        local = written[order].astype(np.int64)
        utc = bool(options.timezone or options.source_timezone) or not _loses_dates(local, seconds)
        seconds = seconds if utc else local
    symbol = tickers.symbol_of_ticker(rows.roles.symbol)
    repeats = int(np.count_nonzero(rows.live)) - len(seconds)
    history = seconds, rows.numbers, symbol, times.infer_timeframe(seconds), utc
    outside_range = np.flatnonzero(outside & rows.live)
    unread = (say(row) for some, say in rows.unread_extras for row in some[rows.live[some]])
    found = newest_first, repeats, outside_range, skipped, next(unread, None)
    return history, Reading(rows.roles, rows.where, *found)


def _loses_dates(local: Seconds, utc: Seconds) -> bool:
    """Whether UTC gives daily or longer bars other dates, though their days are not UTC's."""
    daily = times.infer_timeframe(local) >= times.DAY
    return bool(
        daily and (utc % times.DAY).any() and (local // times.DAY != utc // times.DAY).any()
    )


def _is_blank(name: str, values: Floats) -> bool:
    if name == "volume" and (values == -1).all():  # as Interactive Brokers says that there is none
        return True
    # MetaTrader's real volume is 0 for currencies.
    unused = name != "volume" and columns.role(name)[0] == "volume" and not values.any()
    return name not in PRICES and bool(unused or np.isnan(values).all())


def _sorted_rows(seconds: Seconds, rows: Rows) -> Indices | slice:
    """The live rows by time, and each time once."""
    if rows.live.all() and (seconds[1:] > seconds[:-1]).all():
        return slice(None)
    order = np.flatnonzero(rows.live)
    if (np.diff(seconds[order]) > 0).all():
        return order
    for check in (plausibility.check_days_and_months, plausibility.check_afternoons):
        check(seconds[order], lambda row: rows.where(order[row]))
    order = order[seconds[order].argsort(kind="stable")]
    repeats = np.flatnonzero(np.diff(seconds[order]) == 0) + 1
    earlier, later = order[repeats - 1], order[repeats]
    # Extra columns may differ: indicators warm up anew in each of two joined exports.
    own = [values for name, values in rows.numbers.items() if name in (*PRICES, *AMOUNTS)]
    if (differs := np.any([v[earlier] != v[later] for v in own], axis=0)).any():
        one, other = earlier[differs][0], later[differs][0]
        message = (
            f"The time of {rows.where(other)}, {times.format_time(seconds[one])}, is a duplicate: "
            f"{rows.where(one)} has the same time and other values. Keep one bar for each time, "
            "and one symbol in each file."
        )
        # Nothing tells which of them is right.
        rows.reject(np.isin(seconds, seconds[later[differs]]), lambda _: message)
    order = np.delete(order, repeats)
    return order[rows.live[order]]


def _skipped_rows(rows: Rows, skip: bool) -> Indices:
    """The rows that have a fault. Without `skip`, the first raises an error."""
    if not rows.faults:
        return np.empty(0, np.intp)
    bad = np.sort(np.concatenate([some for some, _ in rows.faults]))
    if not rows.skippable:
        remedy = ""
    elif not (sound := np.count_nonzero(rows.live)) or len(bad) > max(3, sound / 3):
        remedy = f" That is too many to skip. To list the columns, write {columns.LIST_HINT}."
    elif skip:
        return bad
    else:
        remedy = " To continue without them, give skip_bad_lines=True (--skip-bad-lines)."
    message = next(message for some, message in rows.faults if some[0] == bad[0])
    raise InputError(f"{message(bad[0])} Faults are in {_counted(bad, rows.where)}.{remedy}")


def _counted(rows: Indices, where: Where) -> str:
    """Like "2 lines (line 9, line 12)"."""
    places = [*map(where, rows[:_NAMED].tolist()), *["..."] * (len(rows) > _NAMED)]
    return f"{len(rows):,} {places[0].split()[0]}{'s' * (len(rows) > 1)} ({', '.join(places)})"
