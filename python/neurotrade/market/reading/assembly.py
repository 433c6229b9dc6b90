"""From columns of cells to checked `Bars`: in order, with empty rows and exact repeats dropped."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from neurotrade.market import times, validation
from neurotrade.market.bars import Bars
from neurotrade.market.reading import cells, plausibility, source, stamps
from neurotrade.market.reading.columns import Plan, role
from neurotrade.market.validation import AMOUNTS, PRICES, Floats, Seconds, Where
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_BARS, MAX_FILE_BYTES

_COUNTS = "time"  # no other column can have this name


@dataclass(frozen=True)
class Part:
    """Some rows. A time is either a number among the `values`, or a date and maybe a clock."""

    values: dict[str, Floats]
    dates: pa.Array | None
    clocks: pa.Array | None


@dataclass(frozen=True)
class Reading:
    """Bars, and what was done to their source to get them."""

    bars: Bars
    columns: tuple[tuple[str, str], ...]
    newest_first: bool
    repeats: int
    outside_range: int
    outside_range_at: tuple[str, ...]  # the first few


def read_part(table: Mapping[int, pa.Array], plan: Plan, decimal: str, where: Where) -> Part:
    """`table` holds the planned columns as float64 or as text."""
    values = {}
    counted = plan.time_kind == "count"
    for name, column in {**plan.values, **({_COUNTS: plan.time} if counted else {})}.items():
        if table[column].type == pa.float64():
            values[name] = cells.as_numpy(table[column])
            continue
        values[name], unreadable = cells.parse_numbers(table[column], decimal)
        if name in (*PRICES, *AMOUNTS, _COUNTS) and unreadable.any():
            row = int(unreadable.argmax())
            raise InputError(
                f"The {name} of {where(row)} is {cells.quote(table[column][row].as_py())}, which "
                f"is no number with {decimal!r} as its decimal mark. Correct or remove that bar."
            )
    clocks = None if plan.clock is None else table[plan.clock].dictionary_encode()
    if counted or plan.time not in table:
        return Part(values, None, clocks)
    if clocks is None:
        return Part(values, *stamps.split(table[plan.time]))
    if plan.time_kind == "date":
        return Part(values, table[plan.time].dictionary_encode(), clocks)
    return Part(values, stamps.split(table[plan.time])[0], clocks)


class Assembly:
    """Gathers parts. `where` names the source's n-th row."""

    def __init__(self, plan: Plan, where: Where) -> None:
        self.symbol = plan.symbol
        self.stamped: tuple[Seconds, bool] | None = None  # times that need no parsing; UTC?
        self._plan, self._where = plan, where
        self._columns: dict[str, Floats] = {}  # with room for more rows
        self._count = 0
        self._dates: list[pa.Array] = []
        self._clocks: list[pa.Array] = []

    def add(self, part: Part, progress: float) -> None:
        """`progress` is the share of the source that the parts so far stand for."""
        first, self._count = self._count, self._count + len(part.values["close"])
        source.check_size(8 * self._count * len(part.values))
        for name, values in part.values.items():
            held = self._columns.get(name, values[:0])
            if len(held) < self._count:
                most = min(MAX_BARS, MAX_FILE_BYTES // (8 * len(part.values)))
                expected = min(self._count * (1.1 / progress - 0.1), most)
                self._columns[name] = np.empty(max(self._count, int(expected)))
                self._columns[name][:first] = held[:first]
            self._columns[name][first : self._count] = values
        if part.dates is not None:
            self._dates.append(part.dates)
        if part.clocks is not None:
            self._clocks.append(part.clocks)

    def finish(self, date_order: str | None) -> Reading:
        rows = _Rows(self._take_columns(), self._where)
        priced: NDArray[np.bool_] | None = None
        if np.isnan(rows.columns["close"]).any():
            priced = ~np.logical_and.reduce([np.isnan(rows.columns[name]) for name in PRICES])
            rows.keep(np.flatnonzero(priced))
        if not len(rows.columns["close"]):
            raise InputError("There are no bars: every row is empty.")
        validation.check_count(len(rows.columns["close"]))

        seconds, utc = self._times(rows, priced, date_order)
        validation.check_time_range(seconds, rows.where)
        if "volume" in rows.columns and rows.columns["volume"].max() == -1:
            del rows.columns["volume"]  # as Interactive Brokers marks a market without volumes
        rows.columns = validation.without_missing_amounts(rows.columns)
        if self._plan.guessed:
            plausibility.check_usual_order(
                rows.columns, newest_first=bool(seconds[0] > seconds[-1])
            )
        validation.check_values(rows.columns, rows.where)
        plausibility.check_spread(rows.columns)
        plausibility.check_spikes(rows.columns, rows.where)
        outside = plausibility.outside_range(rows.columns, rows.where)
        outside_at = tuple(map(rows.where, outside[:10].tolist()))

        count, newest_first = len(seconds), bool(seconds[0] > seconds[-1])
        seconds = _sort(seconds, rows)
        columns = rows.columns
        bars = Bars._adopt(seconds, columns, self.symbol, times.infer_timeframe(seconds), utc)
        used = {name: column for name, column in self._plan.values.items() if name in columns}
        meanings = replace(self._plan, values=used).meanings()
        return Reading(bars, meanings, newest_first, count - len(bars), len(outside), outside_at)

    def _take_columns(self) -> dict[str, Floats]:
        """Hand over the columns, less the extra ones that hold nothing, like MetaTrader's <VOL>."""
        held, self._columns = self._columns, {}
        pa.default_memory_pool().release_unused()
        return {
            name: values[: self._count]
            for name, values in held.items()
            if name in (*PRICES, *AMOUNTS, _COUNTS) or not _is_blank(name, values[: self._count])
        }

    def _times(
        self, rows: "_Rows", kept: NDArray[np.bool_] | None, date_order: str | None
    ) -> tuple[Seconds, bool]:
        if self.stamped:
            seconds, utc = self.stamped
            return seconds if kept is None else seconds[kept], utc
        if self._dates:
            seconds = stamps.parse_dates(
                stamps.Spellings.of(self._dates, kept, rows.where), date_order
            )
            utc = False
            self._dates.clear()
        else:
            seconds, utc = stamps.parse_counts(rows.columns.pop(_COUNTS), rows.where)
        if self._clocks:
            clocks = stamps.Spellings.of(self._clocks, kept, rows.where)
            after_midnight, utc = stamps.parse_clocks(clocks, self._plan.clock is not None)
            seconds += after_midnight
        return seconds, utc or self._plan.utc


class _Rows:
    """Columns that remember which row of the source each of their rows was."""

    def __init__(self, columns: dict[str, Floats], where: Where) -> None:
        self.columns, self._where = columns, where
        self._origins: NDArray[np.intp] | None = None

    def where(self, row: int) -> str:
        return self._where(row if self._origins is None else int(self._origins[row]))

    def keep(self, rows: NDArray[np.intp]) -> None:
        self._origins = rows if self._origins is None else self._origins[rows]
        for name in self.columns:  # one at a time, to need little more memory
            self.columns[name] = self.columns[name].take(rows)


def _is_blank(name: str, values: Floats) -> bool:
    return bool(np.isnan(values).all() or (role(name)[0] == "volume" and not values.any()))


def _sort(seconds: Seconds, rows: _Rows) -> Seconds:
    if (seconds[1:] > seconds[:-1]).all():
        return seconds
    plausibility.check_days_and_months(seconds, rows.where)
    order = seconds.argsort(kind="stable")
    seconds = seconds[order]
    repeats = np.flatnonzero(seconds[1:] == seconds[:-1]) + 1
    earlier, later = order[repeats - 1], order[repeats]
    # Extra columns may differ: indicators warm up anew in each of two joined exports.
    own = [values for name, values in rows.columns.items() if name in (*PRICES, *AMOUNTS)]
    if (differs := np.logical_or.reduce([v[earlier] != v[later] for v in own])).any():
        clash = int(differs.argmax())
        time = times.format_time(seconds[repeats[clash]])
        raise InputError(
            f"The time of {rows.where(later[clash])}, {time}, "
            f"is a duplicate: {rows.where(earlier[clash])} has it too, with other values. Keep one "
            "bar for each time, and one symbol in each file."
        )
    rows.keep(np.delete(order, repeats))
    return np.delete(seconds, repeats)
