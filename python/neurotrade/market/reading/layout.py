"""Where the table is in a text, and how its cells are set apart."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice

from neurotrade.market.reading import cells, columns, stamps
from neurotrade.market.reading.options import hint
from neurotrade.runtime.errors import InputError

SAMPLE_ROWS = 24
MAX_COLUMNS = 1_000
_LINES_ABOVE = 100  # titles, notes and headers
_LONGEST_CELL = 200
_DELIMITERS = "\t;,| "


@dataclass(frozen=True)
class Layout:
    delimiter: str
    header: list[str] | None
    first_line: int  # of the bars, counted from 1
    sample: columns.Sample
    symbol: str | None  # from a row between the header and the bars


def split_line(line: str, delimiter: str) -> list[str]:
    """One line's cells. Raises `csv.Error` for a quote that is not closed."""
    line = line.strip(" \r" if delimiter == " " else "\r")
    if '"' not in line:
        return line.split() if delimiter == " " else [c.strip() for c in line.split(delimiter)]
    if line.count('"') % 2:
        raise csv.Error("a quote is not closed")
    row = next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    return [cell.strip() for cell in row]


def find_layout(text: str) -> Layout:
    lines = text.split("\n", 2 * _LINES_ABOVE)[: 2 * _LINES_ABOVE]
    filled = [line for line in lines if any(map(str.isalnum, line))]
    if not filled:
        raise InputError("The file is empty.")
    if "\0" in filled[0] or filled[0].lstrip().startswith(("{", "[{", "[[", "<?", "<!", "<html")):
        raise InputError("This is not a CSV or Parquet file. Export the bars as CSV.")
    probes = filled[len(filled) // 2 :][:3] + filled[-2:]
    found = {d: [_values(_cells(line, d)) for line in probes] for d in _DELIMITERS}
    # Spaces are the last resort, because they also occur inside times and numbers.
    delimiter = max(found, key=lambda d: (d != " " and max(found[d]) >= 4, sum(found[d])))
    rows = [_cells(line, delimiter) for line in lines]
    if rows[0][-3:] == [str(len(rows[0]) - back - (not rows[0][0])) for back in (3, 2, 1)]:
        rows[0] = []  # pandas numbers the columns that have no names

    # Above the first row of values, the header is the row that names the most kinds of column.
    top, named, first = None, 1, len(rows)
    for number, row in enumerate(rows):
        count = len({columns.role(cell)[0] for cell in row} - {""})
        if count < 4 and _has_values(row, 4):
            first = number
            break
        if count > named:
            top, named = number, count
    if top is None:  # unknown names are still names: they forbid a guess by position
        if first == len(rows):
            raise InputError(
                "Found no bars. Each line should hold a time, open, high, low and close, set apart "
                "by commas, semicolons or tabs."
            )
        above = [number for number in range(first) if sum(map(bool, rows[number])) >= 4]
        top = above[-1] if above else None
    symbol = None
    if top is not None:
        for row in filter(None, rows[max(top - 1, 0) : first]):
            if columns.role(row[0])[0] == "symbol" and len(set(row[1:])) == 1:
                symbol = row[1]
        first = top + 1
        while first < len(rows) and _is_subheader(rows[first]):
            first += 1

    body = list(islice((row for row in rows[first:] if _has_values(row, 2)), SAMPLE_ROWS))
    if not body:
        raise InputError("The file has a header but no bars: it is empty below that.")
    width = Counter(map(len, body)).most_common(1)[0][0]
    header = None if top is None else _fit_header(rows[top], body, width)
    width = width if header is None else len(header)
    if width > MAX_COLUMNS:
        raise InputError(f"The file has more than {MAX_COLUMNS:,} columns, which is the limit.")
    sample = [[row[column] for row in body if column < len(row)] for column in range(width)]
    return Layout(delimiter, header, first + 1, sample, symbol)


def find_decimal_mark(prices: Sequence[str], others: Sequence[str], delimiter: str) -> str:
    """The mark that some cells prove. A price such as "1,234" proves neither."""
    for sample in (prices, others):
        proofs = Counter(marks for marks in map(cells.decimal_marks, sample) if len(marks) == 1)
        if proofs:
            return proofs.most_common(1)[0][0]
    doubtful = next((cell for cell in prices if "," in cell), None)
    if doubtful and delimiter != ";":  # semicolons are there to leave the comma to the numbers
        raise InputError(
            f"In prices like {cells.quote(doubtful)} the comma could mark decimals or thousands. "
            f"Say {hint('decimal', ',')} for decimals or {hint('decimal', '.')} for thousands."
        )
    return "," if doubtful else "."


def _cells(line: str, delimiter: str) -> list[str]:
    try:
        row = split_line(line, delimiter)
    except csv.Error:
        row = split_line(line.replace('"', ""), delimiter)
    return [cell[:_LONGEST_CELL] for cell in row[: MAX_COLUMNS + 1]]


def _values(row: Sequence[str]) -> int:
    return sum(stamps.kind(cell) is not None for cell in row[:40])


def _has_values(row: Sequence[str], least: int) -> bool:
    return len(list(islice(filter(None, map(stamps.kind, row)), least))) == least


def _is_subheader(row: Sequence[str]) -> bool:
    return not _values(row) or (columns.role(row[0])[0] == "symbol")


def _fit_header(header: list[str], body: Sequence[Sequence[str]], width: int) -> list[str]:
    """The header with a name, if only an empty one, for every column of the rows."""
    if len(header) >= width:
        return header if any(header[width:]) else header[:width]
    row = next(row for row in body if len(row) == width)
    clock = next((column for column, cell in enumerate(row) if stamps.kind(cell) == "clock"), None)
    if clock and clock < len(header) and columns.role(header[clock])[0] != "time":
        header = [*header[:clock], "", *header[clock:]]  # one name over date and time
    elif re.fullmatch(r"\d{1,7}", row[0]) and stamps.kind(row[1]) in ("date", "datetime"):
        header = ["", *header]  # row numbers
    elif stamps.kind(row[0]) in ("date", "datetime") and columns.role(header[0])[0] != "time":
        header = ["", *header]
    if any(row[len(header) + 1 :]):
        raise InputError(
            f"The header names {len(header)} columns, but the rows have {width}. If the numbers "
            "have commas in them, save the file with semicolons or tabs between the columns."
        )
    return header + [""] * (width - len(header))
