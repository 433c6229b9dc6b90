"""CSV, and whatever else can be given as lines of text."""

import re
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from neurotrade.market.reading.columns import Roles, find_roles
from neurotrade.market.reading.layout import find_decimal_mark, find_layout
from neurotrade.market.reading.options import Options
from neurotrade.market.reading.rows import Block, Rows, check_size
from neurotrade.market.validation import AMOUNTS, PRICES, check_count
from neurotrade.runtime import tables
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_BARS, MAX_FILE_BYTES

Lines = tuple[str, int, float]  # a text, its number of lines, and the share of the source up to it

_ONE_CELL = re.compile(r'"[^"]*"\r?')
_SPARE_LINES = 100  # for titles, headers and footers
_BOMB_BYTES, _BOMB_RATIO = 2**27, 100  # real bars shrink about fivefold


class Limits(NamedTuple):
    """The most rows and unpacked bytes, and the checks that refuse more."""

    rows: int
    size: int
    check_rows: Callable[[int], None]
    check_size: Callable[[float], None]


def file_lines(
    path: Path, encoding: str | None, limits: Limits | None = None, measured: bool = False
) -> Iterator[Lines]:
    """A file that may pass the limits, by default those of bars, is measured before it is kept."""
    limits = limits or Limits(MAX_BARS, MAX_FILE_BYTES, check_count, check_size)
    on_disk = path.stat().st_size
    size = total = 0
    for text, share in tables.blocks(path, encoding):
        ends = np.frombuffer(text.encode(), np.uint8) == ord("\n")  # quicker than str.count
        lines = int(np.count_nonzero(ends)) + (not text.endswith("\n"))
        size, total = size + len(text), total + lines
        # What is packed too well to be prices is judged by its start, not unpacked to the end.
        known = share if size > max(_BOMB_BYTES, _BOMB_RATIO * share * on_disk) else 1
        limits.check_size(size / known)
        limits.check_rows(int(total / known) - _SPARE_LINES)
        if len(text) - text.rfind("\n") > tables.LONGEST_LINE:
            raise InputError(f"Line {total} never ends, so the file is not a table of prices.")
        if not measured and max(total / limits.rows, size / limits.size) > min(share, 0.25):
            measured = True
            for _ in file_lines(path, encoding, limits, measured):
                pass
        yield text, lines, share


class Parser(NamedTuple):
    """From lines to columns. A line needs `needed` cells, and `above` lines are no rows."""

    delimiter: str
    types: list[Any]
    decimal: str
    needed: int
    wrapped: bool
    above: int
    unit: str

    def where(self, row: int) -> str:
        return f"{self.unit} {self.above + row + 1}"

    def blocks(self, parts: Iterable[Lines], first: int = 0) -> Iterator[Block]:
        for text, count, done in parts:
            yield Block(first, first + count, done, partial(self._parse, text, first, count))
            first += count

    def _parse(self, text: str, first: int, lines: int) -> tuple[dict[int, Any], dict[int, str]]:
        text, width = text.replace('"', "") if self.wrapped else text, len(self.types)
        table = tables.columns(text, self.delimiter, self.types, self.decimal)
        if table is not None and len(table) == lines:  # so no quoted cell has swallowed a line
            return {place: column.chunk(0) for place, column in enumerate(table.columns)}, {}
        table, misfits = [], {}
        for row, line in enumerate(text.split("\n")[:lines]):
            cells = tables.split(line, self.delimiter)
            cut_off = row == lines - 1 and not text.endswith("\n")
            if fault := _misfit(line, cells, width, width if cut_off else self.needed):
                misfits[first + row] = f"{self.where(first + row).capitalize()} {fault}"
            table.append([*cells, *[""] * width][:width])
        return dict(enumerate(map(pa.array, zip(*table, strict=True)))), misfits


def unwrapped(start: str) -> tuple[str, bool]:
    """A spreadsheet that did not know the separator saves each line as one quoted cell."""
    wrapped = all(map(_ONE_CELL.fullmatch, start.split("\n", 9)[:-1] or [start]))
    return start.replace('"', "") if wrapped else start, wrapped


def read_text(parts: Iterable[Lines], options: Options, unit: str = "line") -> Rows:
    start, lines, share = next(parts := iter(parts), ("", 0, 1))
    start, wrapped = unwrapped(start)
    delimiter, header, above, sample, symbol = find_layout(start)
    below = start.split("\n", above)[-1], lines - above, share
    roles = find_roles(header, sample, options.columns)
    decimal = options.decimal or find_decimal_mark(
        [cell for name in PRICES for cell in sample[roles.numbers[name]]],
        [cell for column in roles.numbers.values() for cell in sample[column]],
        delimiter,
    )
    needed = 1 + max(*roles.time, *(roles.numbers[name] for name in PRICES))
    parser = Parser(delimiter, _types(roles), decimal, needed, wrapped, above, unit)
    blocks = parser.blocks(chain([below], parts))
    rows = Rows(roles._replace(symbol=roles.symbol or symbol), decimal, parser.where, blocks)
    for name in rows.numbers.keys() - {*PRICES, *AMOUNTS}:  # "inf" is a feature without a value
        rows.numbers[name][np.isinf(rows.numbers[name])] = np.nan
    return rows


def _types(roles: Roles) -> list[Any]:
    """What Arrow can make of each column, if the cells are as plain as most are."""
    types = dict.fromkeys(roles.numbers.values(), pa.float64())
    if len(stamps := (*roles.time, *roles.clock)) == 2 and roles.clock:
        types = dict.fromkeys(stamps, pa.dictionary(pa.int32(), pa.string())) | types
    elif len(stamps) == 1 and re.fullmatch(r"\d{4}-\d\d-[\dT :]+", roles.sample[stamps[0]][0]):
        types[stamps[0]] = pa.timestamp("s")
    return [types.get(column, pa.string()) for column in range(len(roles.names))]


def _misfit(line: str, cells: list[str], width: int, needed: int) -> str | None:
    if line.count('"') % 2 and re.search(r'(?<!\w)"[^"]*$|\d"\d', line):
        return "is incomplete or damaged: a quote is not closed. Correct or remove it."
    if any(cells[width:]):
        return f"has {len(cells)} fields where the others have {width}. Correct or remove it."
    if len(cells) < needed and any(cells):
        return (
            f"is incomplete: it has {len(cells)} of {width} fields. "
            "If the file was cut off, export it again; or remove that line."
        )
    return None
