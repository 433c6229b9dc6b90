"""Where the table is in a text, and how its cells are set apart."""

import re
from collections.abc import Sequence
from itertools import zip_longest
from typing import NamedTuple

from neurotrade.market.reading import cells, columns
from neurotrade.market.reading.options import hint, quote
from neurotrade.runtime import tables
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_COLUMNS

SAMPLE_ROWS = 24
_MOST_LINES = 200  # titles, notes, headers and the sample


class TextLayout(NamedTuple):
    delimiter: str
    header: list[str]  # a name for each column, if only an empty one
    above: int  # the lines before the bars
    sample: columns.Sample
    symbol: str | None  # from a row between the header and the bars


def find_layout(text: str) -> TextLayout:
    lines = text.split("\n", _MOST_LINES)[:_MOST_LINES]
    delimiter = find_delimiter(lines)
    rows, values, bars = [], [], 0
    for line in lines:
        whole = line.replace('"', "") if line.count('"') % 2 else line  # a damaged bar is no title
        rows.append(tables.split(whole, delimiter)[: MAX_COLUMNS + 1])
        values.append(_count_values(rows[-1]))
        if (bars := bars + (values[-1] >= 4)) > SAMPLE_ROWS:
            break
    if rows[0][-3:] == [str(len(rows[0]) - back - (not rows[0][0])) for back in (3, 2, 1)]:
        rows[0], values[0] = [""], 0  # pandas numbers the columns that have no names

    # Above the first row of values, the header is the row that names the most kinds of column.
    named = [values[n] < len(row) and columns.count_roles(row) for n, row in enumerate(rows)]
    first = next((n for n in range(len(rows)) if named[n] < 4 <= values[n]), len(rows))
    tops = [n for n in range(first) if named[n] == max([2, *named[:first]])][:1]
    if not tops and first == len(rows):
        quotes = sum(count >= 2 for count in values) > len(rows) / 2
        raise InputError(
            f"These are ticks or single prices, not bars. {columns.EXPORT_BARS}"
            if quotes and re.search(r"\d:\d|\d{8}|\d[-./]\d+[-./]\d", lines[0])
            else (
                "Found no bars. Each line should hold a time, open, high, low and close. Separate "
                "them with commas, semicolons or tabs."
            )
        )
    symbol, header = None, []
    # Unknown names are still names: they forbid a guess by position.
    for top in tops or [n for n in range(first) if sum(map(bool, rows[n])) >= 4][-1:]:
        tickers = [columns.role(row[0])[0] == "symbol" for row in rows]
        for number in range(max(top - 1, 0), first):
            if tickers[number] and len(set(rows[number][1:])) == 1:
                symbol = rows[number][1]
        below = (n for n in range(top + 1, len(rows)) if values[n] and not tickers[n])
        header, first = rows[top], next(below, len(rows))
        for units in rows[top + 1 : first]:
            header = [*map(_with_unit, header, units), *header[len(units) :]]

    if not (body := [rows[number] for number in range(first, len(rows)) if values[number] >= 2]):
        raise InputError(
            "The file has a header but no bars: it is empty below the header. Export the bars "
            "again."
        )
    width = max(widths := [*map(len, body)], key=widths.count)
    header = _fit_header(header, body[widths.index(width)]) if header else [""] * width
    if (width := len(header)) > MAX_COLUMNS:
        raise InputError(f"The file has more than {MAX_COLUMNS:,} columns, which is the limit.")
    sample = [*zip_longest(*body, fillvalue=""), *[("",) * len(body)] * width][:width]
    return TextLayout(delimiter, header, first, sample, symbol)


def find_decimal_mark(prices: Sequence[str], others: Sequence[str], delimiter: str) -> str:
    """The mark with which more cells can be read. A price like "1,234" fits both."""
    for sample in (prices, others):
        points, commas = (sum(cells.number(c, mark) is not None for c in sample) for mark in ".,")
        if points != commas:
            return "." if points > commas else ","
    doubtful = next((cell for cell in prices if "," in cell), None)
    if doubtful and delimiter != ";":  # semicolons are there to leave the comma to the numbers
        raise InputError(
            f"In prices like {quote(doubtful)} the comma could mark decimals or thousands. "
            f"Say {hint('decimal', ',')} for decimals or {hint('decimal', '.')} for thousands."
        )
    return "," if doubtful else "."


def _with_unit(name: str, unit: str) -> str:
    """A spread above "pips" is no spread in points."""
    whole = f"{name} ({unit})"
    return whole if columns.role(name)[0] == "spread" != columns.role(whole)[0] else name


def _count_values(row: Sequence[str]) -> int:
    return sum(cells.kind(cell) not in ("", "text") for cell in row)


def find_delimiter(lines: Sequence[str]) -> str:
    if not (filled := [line for line in lines if line.strip(tables.DELIMITERS + '"\r')]):
        raise InputError("The file is empty.")
    if "\0" in filled[0] or filled[0].lstrip().startswith(("<?", "<!", "<html")):
        raise InputError("This is not a CSV, Excel, JSON, Parquet or Feather file. Export a CSV.")
    filled = [line for line in filled if len(line) > 12] or filled  # as long as a bar
    return tables.find_delimiter(filled[len(filled) // 2 :][:3] + filled[-2:], _count_values, 4)


def _fit_header(header: list[str], row: Sequence[str]) -> list[str]:
    """The header with a name, if only an empty one, for every column of a usual row."""
    if len(header) >= len(row):
        return header if any(header[len(row) :]) else header[: len(row)]
    kinds = [*map(cells.kind, row)]
    clock = kinds.index("clock") if "clock" in kinds else 0
    if clock and clock < len(header) and columns.role(header[clock])[0] != "time":
        more = 1 + columns.is_half_of_day(row[clock + 1 : clock + 2])
        header = [*header[:clock], *[""] * more, *header[clock:]]  # one name over date and time
    elif re.fullmatch(r"\d{1,7}", row[0]) and kinds[1] in ("date", "datetime"):
        header = ["", *header]  # row numbers
    elif kinds[0] in ("date", "datetime") and columns.role(header[0])[0] != "time":
        header = ["", *header]
    if any(row[len(header) + 1 :]):
        raise too_many_cells(len(header), len(row))
    return header + [""] * (len(row) - len(header))


def too_many_cells(names: int, found: int) -> InputError:
    return InputError(
        f"The header names {names} columns, but the rows have {found}. If the numbers have commas "
        "in them, save the file with semicolons or tabs between the columns."
    )
