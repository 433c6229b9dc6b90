"""A plain list of deals under a header, as a program or a spreadsheet saves it."""

import csv
import io
import re
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from neurotrade.market.reading import cells, stamps
from neurotrade.market.reading.layout import SAMPLE_ROWS, find_decimal_mark
from neurotrade.market.reading.options import Options, quote
from neurotrade.market.reading.rows import read_numbers
from neurotrade.runtime import tables
from neurotrade.runtime.errors import InputError
from neurotrade.trading.reports import sheet

_HEADER = re.compile(r"^(?=.*\bprofit\b)(?=.*\btype\b).*", re.IGNORECASE | re.MULTILINE)
_HIGHEST_ROWS = 3  # a report of MetaTrader's has more above its first table
_NUMBERS = ("price", "volume", "lots", "commission", "fee", "swap", "profit", "balance")
_REMEDY = "Correct that cell."


def of_text(text: str, options: Options) -> pd.DataFrame | None:
    """None if no line names a profit and a type."""
    if not (header := _HEADER.search(text[:20_000])):
        return None
    sheet.check_count(text.count("\n", header.end()) - 1)
    mark = max(tables.DELIMITERS[:-1], key=header[0].count)
    with tables.refusing_damage("table", csv.Error):
        table = pd.read_csv(
            io.StringIO(text[header.start() :]),
            sep=mark,
            dtype="string[pyarrow]",
            skipinitialspace=True,
            index_col=False,
        )
    return _typed(table, mark, options)


def of_rows(rows: sheet.Rows, options: Options) -> pd.DataFrame | None:
    """None if a workbook does not begin with the header of such a list."""
    for place, row in enumerate(rows[:_HIGHEST_ROWS]):
        if _HEADER.match(line := " ".join(row)) and re.search("(?i)direction|entry", line):
            sheet.check_count(len(rows) - place - 1)
            table = sheet.columns(rows[place + 1 :], len(row)).set_axis(row, axis=1)
            return _typed(table, "", options)
    return None


def _typed(table: pd.DataFrame, delimiter: str, options: Options) -> pd.DataFrame:
    """With numbers and times in place of their text. An empty cell is missing."""
    table = table.rename(columns=lambda name: name.strip().lower())
    table = table.loc[:, table.columns != ""]
    if table.empty or not table.columns.is_unique or "type" not in table:
        return table
    table = table.apply(lambda column: column.str.strip().replace("", None))
    table = table[table["type"].str.lower().ne("type").fillna(True)]  # the header of a joined file
    if len(untyped := table[table["type"].isna()].filter(["direction", "entry"]).dropna(how="all")):
        raise InputError(f"The deal in row {untyped.index[0]} has no type. {_REMEDY}")
    table = table[table["type"].notna()]  # empty rows, and those of totals

    names = table.columns.intersection(_NUMBERS)
    sample = table[names][:: 1 + len(table) // SAMPLE_ROWS]
    prices, others = (
        part.stack().dropna().tolist()
        for part in (sample.filter(["price"]), sample.drop(columns="price", errors="ignore"))
    )
    decimal = options.decimal or find_decimal_mark(prices, others, delimiter)
    read = {name: _numbers(table[name], decimal) for name in names}
    if "time" in table and len(table):
        read["time"] = _times(table["time"], decimal, options.date_order)
    return table.assign(**read)


def _numbers(column: "pd.Series[str]", decimal: str) -> Any:
    values, unread = read_numbers(pa.array(column.fillna("nan").to_numpy(), pa.string()), decimal)
    if len(unread):
        raise InputError(
            f"The {column.name} in row {column.index[unread[0]]} is "
            f"{quote(column.iloc[unread[0]])}, which is not a number with {decimal!r} as its "
            f"decimal mark. {_REMEDY}"
        )
    return values


class _Dates:
    """What `stamps.midnights` takes for its rows. Any fault refuses the list."""

    skippable = False

    def __init__(self, rows: "pd.Index[int]") -> None:
        self._rows, self.live = rows, np.ones(len(rows), bool)

    def where(self, row: int) -> str:
        return f"row {self._rows[row]}"

    def reject(self, rows: Any, message: Callable[[int], str]) -> None:
        if rows.any():
            raise InputError(message(int(rows.argmax())))


def _times(column: "pd.Series[str]", decimal: str, order: str | None) -> Any:
    """Those with the year first are left as text, which pandas reads."""
    if column.str.fullmatch(r"\d{1,11}([.,]\d*)?").all():
        return _numbers(column, decimal)
    if column.str.match(r"\d{4}").any() or column.isna().any():
        return column
    dates, clocks = (
        column.str.replace(r"^(.*?)((?:[ T]+\d\d?:.*)?)$", part, regex=True).array.factorize()
        for part in (r"\1", r"\2")
    )
    rows = _Dates(column.index)
    midnights = stamps.midnights(list(dates[1]), dates[0], rows, order, _REMEDY)
    seconds = np.array([cells.clock(text)[0] for text in clocks[1]])[clocks[0]]
    rows.reject(
        np.isnan(seconds), lambda row: f"{quote(column.iloc[row])} is not a time. {_REMEDY}"
    )
    return midnights + seconds
