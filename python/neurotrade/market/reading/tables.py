"""Tables whose columns have types already: Parquet files and DataFrames."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from neurotrade.market import validation
from neurotrade.market.reading import cells, columns, source
from neurotrade.market.reading.assembly import Assembly, read_part
from neurotrade.market.reading.layout import SAMPLE_ROWS, find_decimal_mark
from neurotrade.market.reading.options import Options
from neurotrade.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

_PART_ROWS = 2**18


def read_parquet(path: Path, options: Options) -> Assembly:
    import pyarrow.parquet

    try:
        with pyarrow.parquet.ParquetFile(path) as file:
            about = file.metadata
            validation.check_count(about.num_rows)
            source.check_size(8 * about.num_rows * about.num_columns)
            groups = map(about.row_group, range(about.num_row_groups))
            source.check_size(sum(group.total_byte_size for group in groups))
            table = file.read()
        table.validate(full=True)
        return _read_table(table.column_names, table.columns, options)
    except (pa.ArrowException, OSError, UnicodeError) as error:
        raise InputError(f"The Parquet file is damaged or cut off ({error}).") from error


def read_frame(frame: "pd.DataFrame", options: Options) -> Assembly:
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise InputError(f"from_frame takes a pandas DataFrame, not {type(frame).__name__}.")
    validation.check_count(len(frame))
    labels, symbol = frame.columns, frame.attrs.get("symbol")
    if labels.nlevels == 2:  # yfinance's (price, ticker), in either order
        labels, tickers = sorted(
            map(labels.get_level_values, (0, 1)),
            key=lambda level: -sum(bool(columns.role(str(name))[0]) for name in level),
        )
        symbol = tickers[-1] if len(set(tickers) - {""}) == 1 else None
    names = [str(label) for label in labels]
    series: list[Any] = [frame.iloc[:, column] for column in range(len(names))]
    if not isinstance(frame.index, pd.RangeIndex):
        names += [str(name or "") for name in frame.index.names]
        series += map(frame.index.get_level_values, range(frame.index.nlevels))
    assembly = _read_table(names, [_from_pandas(values) for values in series], options)
    assembly.symbol = assembly.symbol or (symbol if isinstance(symbol, str) else None)
    return assembly


def _from_pandas(values: Any) -> pa.ChunkedArray:
    try:
        # Arrow has no text for periods, complex numbers or a column of mixed types.
        if values.dtype.kind != "c" and not str(values.dtype).startswith("period"):
            return pa.table([pa.array(values, from_pandas=True)], [""]).column(0)
    except (pa.ArrowException, OverflowError):
        pass
    return pa.table([pa.array(values.astype(str), from_pandas=True)], [""]).column(0)


def _read_table(
    names: Sequence[str], table: Sequence[pa.ChunkedArray], options: Options
) -> Assembly:
    if not table or not len(table[0]):
        raise InputError("There are no bars: the table is empty.")
    sample = [_as_text(column[:SAMPLE_ROWS]).to_pylist() for column in table]
    plan = columns.plan(names, sample, options.columns)
    texts = [column for column in plan.values.values() if not _is_numeric(table[column])]
    decimal = options.decimal or find_decimal_mark([c for n in texts for c in sample[n]], [], "")
    numeric = {*plan.values.values(), *([plan.time] if plan.time_kind == "count" else [])}
    assembly = Assembly(plan, "row {}".format)
    stamp = table[plan.time].type
    typed_time = plan.clock is None and (pa.types.is_timestamp(stamp) or pa.types.is_date(stamp))
    if typed_time:
        moments = table[plan.time].to_numpy().astype("M8[s]").view(np.int64)
        assembly.stamped = moments, getattr(stamp, "tz", None) is not None or plan.utc
    wanted = ({plan.time, plan.clock} - {plan.time if typed_time else None}) | numeric
    for first in range(0, len(table[0]), _PART_ROWS):
        rows = {
            column: _plain(table[column][first : first + _PART_ROWS], column in numeric)
            for column in wanted
            if column is not None
        }
        part = read_part(rows, plan, decimal, partial(_name_row, first))
        assembly.add(part, min(1, (first + _PART_ROWS) / len(table[0])))
    return assembly


def _plain(column: pa.ChunkedArray, numeric: bool) -> pa.Array:
    """As float64 if it is meant to hold numbers and does, else as text."""
    if not (numeric and _is_numeric(column)):
        return _as_text(column)
    if column.type == pa.float32() or pa.types.is_decimal(column.type):
        column = column.cast(pa.string())  # so that 1.1 stays 1.1, and not 1.10000002
    return column.cast(pa.float64(), safe=False).combine_chunks()


def _name_row(first: int, row: int) -> str:
    return f"row {first + row}"


def _is_numeric(column: pa.ChunkedArray) -> bool:
    kinds = pa.types.is_integer, pa.types.is_floating, pa.types.is_decimal, pa.types.is_boolean
    return any(is_kind(column.type) for is_kind in kinds)


def _as_text(column: pa.ChunkedArray) -> pa.Array:
    if pa.types.is_timestamp(column.type):  # as UTC, because Arrow may not know the zone
        column = column.cast(pa.timestamp(column.type.unit))
    try:
        return column.cast(pa.string()).fill_null("").combine_chunks()
    except pa.ArrowException:  # lists, structures, bytes
        return cells.text_array(["?"] * len(column))
