"""Workbooks and JSON. Each is parsed whole, and may hold several tables."""

import datetime as dt
import json
import re
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Any

from neurotrade.market.reading.columns import count_roles
from neurotrade.market.reading.options import Options, hint
from neurotrade.market.reading.rows import Rows
from neurotrade.market.reading.text import Lines, read_text
from neurotrade.runtime.errors import InputError, unknown
from neurotrade.runtime.limits import MAX_COLUMNS, MAX_DOCUMENT_BYTES
from neurotrade.runtime.tables import refusing_damage, whole_text

_BLOCK_ROWS = 2**12
_NEXT_VALUE = re.compile(r"\S")


def read_workbook(path: Path, options: Options) -> Rows:
    """A sheet is read as the text that it shows, so it may have titles, notes and totals too."""
    from python_calamine import CalamineError, CalamineWorkbook, CellError

    def lines(name: str) -> Iterator[Lines]:
        with refusing_damage("spreadsheet", CalamineError):
            sheet = book.get_sheet_by_name(name, load_merged_cells=False)
            rows = sheet.to_python(skip_empty_area=False, preserve_errors=True)
        for first in range(0, len(rows), _BLOCK_ROWS):
            some = rows[first : first + _BLOCK_ROWS]
            text = "".join("\t".join(map(spelled, row)) + "\n" for row in some)
            yield text, len(some), (first + len(some)) / len(rows)

    def spelled(cell: object) -> str:
        if isinstance(cell, float):
            return str(cell).removesuffix(".0").replace(".", options.decimal or ".")
        if isinstance(cell, dt.datetime):  # stored as a fraction of a day, so it may fall short
            return str(cell + dt.timedelta(seconds=0.5))[:19]
        text = cell.value if isinstance(cell, CellError) else str(cell)
        return " ".join((text.replace('"', "") if text.count('"') % 2 else text).split())

    with refusing_damage("spreadsheet", CalamineError), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    sheets = {name: lines(name) for name in book.sheet_names}
    return _only_table(sheets, lambda sheet: read_text(sheet, options, "row"), options.sheet)


def read_json(path: Path, options: Options) -> Rows:
    from neurotrade.market.reading.frames import read_frame

    text = whole_text(path, options.encoding, MAX_DOCUMENT_BYTES, "JSON")
    values, decoder, end = [], json.JSONDecoder(strict=False), 0
    with refusing_damage("JSON file", TypeError):
        while start := _NEXT_VALUE.search(text, end):  # several, in JSON lines
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
        frames = dict(_frames("", values if len(values) > 1 else values[0]))
    return _only_table(frames, lambda frame: read_frame(frame, options), options.sheet)


def _frames(name: str, value: Any) -> Iterator[tuple[str, Any]]:
    """Each table in a JSON value, however deep an exchange has wrapped it."""
    import pandas as pd

    if isinstance(value, list) and value:
        if all(isinstance(row, dict) for row in value):
            nested = any(isinstance(cell, dict) for cell in value[0].values())
            yield name, pd.json_normalize(value) if nested else pd.DataFrame(value)
        elif all(isinstance(row, list) for row in value):
            named = count_roles(value[0]) > 1
            names = value[0] if named else [""] * max(map(len, value))
            yield name, pd.DataFrame(value[named:], columns=names)
    elif isinstance(value, dict):
        parts = {key: part for key, part in value.items() if isinstance(part, list | dict)}
        first = next(iter(parts.values()), None)
        if {"columns", "data"} <= parts.keys():
            yield name, pd.DataFrame(value["data"], value.get("index"), value["columns"])
        elif count_roles([*parts][:MAX_COLUMNS]) >= 4:
            yield name, pd.DataFrame(parts)
        elif isinstance(first, dict) and all(key[:1].isdigit() for key in parts):
            yield name, pd.DataFrame.from_dict(parts, orient="index")
        else:
            for key, part in parts.items():
                yield from _frames(f"{name}.{key}" if name else key, part)


def _only_table(tables: Mapping[str, Any], read: Callable[[Any], Rows], sheet: str | None) -> Rows:
    if sheet is not None and sheet not in tables:
        raise unknown("sheet", sheet, tables)
    found, refusals = {}, []
    for name in tables if sheet is None else [sheet]:
        try:
            found[name] = read(tables[name])
        except InputError as error:
            refusals.append(f"In {name!r}: {error}" if name else str(error))
    if len(found) > 1:
        choice = hint("sheet", next(iter(found)))
        raise InputError(
            f"There are bars in {', '.join(map(repr, found))}. Choose one, such as {choice}."
        )
    if not found:
        raise InputError(" ".join(refusals[:5]) or "The JSON holds no table. Save a list of bars.")
    return found.popitem()[1]
