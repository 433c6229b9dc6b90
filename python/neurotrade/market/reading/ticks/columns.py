"""Which columns hold the time, the bid and the ask: by their names, or by their places."""

import re
import statistics
from collections.abc import Sequence
from itertools import islice, zip_longest
from typing import NamedTuple

from neurotrade.market import asks
from neurotrade.market.reading import cells, columns, layout
from neurotrade.market.reading.options import ColumnChoice, hint
from neurotrade.market.reading.ticks.clocks import STAMP
from neurotrade.market.validation import PRICES
from neurotrade.runtime import tables
from neurotrade.runtime.errors import InputError

_ROLES = ("date", "time", "bid", "ask", "flags")
_MOST_LINES = 200  # titles, notes, the header and the sample
_ALIKE = 0.2  # the share by which the prices of one row may differ


class TickRoles(NamedTuple):
    """Which column holds what, by position."""

    time: int
    date: int | None  # if it has a column of its own
    bid: int
    ask: int
    flags: int | None
    counted: bool  # the time is a number
    utc: bool
    symbol: str | None


class TickLayout(NamedTuple):
    delimiter: str
    header: list[str]  # a name for each column, if only an empty one
    above: int  # the lines before the ticks
    sample: columns.Sample


def find_layout(text: str) -> TickLayout:
    lines = text.split("\n", _MOST_LINES)[:_MOST_LINES]
    delimiter = layout.find_delimiter(lines)
    rows = [tables.split(line, delimiter) for line in lines]
    top = next((n for n, row in enumerate(rows) if columns.count_roles(row) and _sides(row)), -1)
    timed = (n for n in range(top + 1, len(rows)) if _may_be_tick(rows[n]))
    dated = list(islice(timed, layout.SAMPLE_ROWS))
    if not dated:
        raise InputError(
            "Found no ticks. Each line should hold a time with seconds, a bid and an ask. "
            "Separate them with commas, semicolons or tabs."
        )
    if top < 0:  # unknown names are still names: they forbid a guess by position
        top = max((n for n in range(dated[0]) if sum(map(bool, rows[n])) > 2), default=-1)
    width = statistics.mode(len(rows[n]) for n in dated)
    header = rows[top] if top >= 0 else []
    if header and any(any(rows[n][len(header) :]) for n in dated if len(rows[n]) == width):
        raise layout.too_many_cells(len(header), width)
    header = [*header, *[""] * width][: max(width, len(header))]
    sample = [*zip_longest(header, *(rows[n] for n in dated), fillvalue="")][: len(header)]
    return TickLayout(delimiter, header, top + 1, [column[1:] for column in sample])


def holds_bars(header: Sequence[str], sample: columns.Sample) -> bool:
    if any(header):
        words = " ".join(header).lower()
        named = set(PRICES[:3]) <= {columns.role(name)[0] for name in header}
        return named or all(price in words for price in PRICES[:3])
    levels = [_level(sample[c]) for c in _after_time(sample)[:4]]
    return len(levels) == 4 and min(levels) > (1 - _ALIKE) * max(levels)


def find_roles(
    header: Sequence[str], sample: columns.Sample, choice: ColumnChoice | None
) -> TickRoles:
    names, chosen = columns.apply_choice([name.strip() for name in header], choice, _ROLES)
    if holds_bars(names, sample) and not chosen:
        raise InputError("These are bars, not ticks. Read them with nt.read_bars.")
    keys = [re.sub(r"[\W_]", "", name.lower()) for name in names]
    found: dict[str, int | None] = {"flags": keys.index("flags") if "flags" in keys else None}
    found |= (_sides(names) if any(names) else _sides_by_place(sample)) | chosen
    if (bid := found.get("bid")) is None or (ask := found.get("ask")) is None:
        raise InputError(
            f"Found no columns for the bid and the ask among: {columns.listed(header)}. Name them "
            f"with {hint('columns', 'bid=NAME,ask=NAME')}."
        )
    if len({bid, ask} - {chosen.get("time"), chosen.get("date")}) < 2:
        raise InputError("The time, the bid and the ask need a column each. Name all three.")
    free = [c for c in range(len(names)) if c not in (bid, ask)]
    # MetaTrader's arrays have the time twice, and only `time_msc` has the milliseconds.
    free.sort(key=lambda c: (keys[c] != "timemsc", columns.role(names[c])[0] != "time"))
    kinds = {c: statistics.mode([*filter(None, map(_kind, sample[c]))] or [""]) for c in free}
    time = found.get(
        "time", next((c for c in free if kinds[c] in ("stamp", "clock", "epoch")), None)
    )
    date = found.get("date", next((c for c in free if kinds[c] == "date"), None))
    if time is None or (kinds[time] == "clock" and date is None):
        raise InputError(
            f"Found no column of dates and times with seconds among: {columns.listed(header)}. A "
            "spreadsheet may have cut them short, so use the file as it was exported. Or name the "
            f"column with {hint('columns', 'time=NAME')}."
        )
    counted = kinds[time] == "epoch"
    # MetaTrader counts its server's time as if it were UTC.
    utc = not {"timemsc", "flags"} & {*keys} if counted else bool(re.search("gmt|utc", keys[time]))
    tickers = {cell for c in free if _is_ticker(names, c, kinds[c]) for cell in sample[c]}
    if len(tickers) > 1:
        raise InputError("The ticks are of several symbols. Keep one symbol in each file.")
    date = date if kinds[time] == "clock" else None
    return TickRoles(time, date, bid, ask, found["flags"], counted, utc, min(tickers, default=None))


def _sides(names: Sequence[str]) -> dict[str, int | None]:
    """Empty unless both are there."""
    bid, ask = (asks.names_among(tuple(names), side).get("close") for side in ("bid", "ask|offer"))
    return {"bid": names.index(bid), "ask": names.index(ask)} if bid and ask else {}


def _sides_by_place(sample: columns.Sample) -> dict[str, int | None]:
    """The two prices after the time. Vendors differ in their order, but the bid is the lower."""
    if len(pair := _after_time(sample)[:2]) < 2:
        return {}
    rows = zip(*(map(_number, sample[c]) for c in pair), strict=True)
    spreads = [(second - first) / first for first, second in rows if first > 0 and second > 0]
    lower = sum(spread > 0 for spread in spreads)
    higher = sum(spread < 0 for spread in spreads)
    if not spreads or abs(statistics.median(spreads)) > _ALIKE:
        return {}
    return dict(zip(("bid", "ask") if lower >= higher else ("ask", "bid"), pair, strict=True))


def _after_time(sample: columns.Sample) -> list[int]:
    kinds = [_kind(column[0]) for column in sample]
    first = next((c for c, kind in enumerate(kinds) if kind not in ("", "text", "count")), 0)
    return [c for c in range(first + 1, len(sample)) if kinds[c] != "clock"]


def _is_ticker(names: Sequence[str], column: int, kind: str) -> bool:
    if any(names):
        return columns.role(names[column])[0] == "symbol"
    return column == 0 and kind == "text"


def _kind(cell: str) -> str:
    """As `cells.kind`, with "stamp" and "clock" only for seconds, and "epoch" for a large count."""
    if match := STAMP.fullmatch(cell.encode(errors="replace")):
        return "stamp" if re.search(rb"\d", match["date"]) else "clock"
    kind = cells.kind(cell)
    if kind != "date" and _number(cell) >= 1e8:
        return "epoch"
    return "text" if kind == "clock" else kind


def _may_be_tick(row: Sequence[str]) -> bool:
    timed = (_kind(cell) in ("stamp", "epoch", "date", "datetime") for cell in row)
    return len(row) > 2 and any(timed) and any(cells.kind(cell) == "count" for cell in row)


def _number(cell: str) -> float:
    """0 for a cell that holds none."""
    value = cells.number(cell, ".") or cells.number(cell, ",") or 0
    return value if value == value else 0


def _level(column: Sequence[str]) -> float:
    return statistics.median([*filter(None, map(_number, column))] or [0])
