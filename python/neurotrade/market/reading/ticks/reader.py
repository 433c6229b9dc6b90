"""`read_ticks`: each kind of source as blocks of cells."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from neurotrade.market import ticks
from neurotrade.market.reading import sources, text, tickers
from neurotrade.market.reading.columns import Sample
from neurotrade.market.reading.layout import SAMPLE_ROWS, find_decimal_mark
from neurotrade.market.reading.options import ColumnChoice, Options
from neurotrade.market.reading.rows import Block
from neurotrade.market.reading.ticks.assembly import TickTable, assemble
from neurotrade.market.reading.ticks.columns import find_layout, find_roles, holds_bars
from neurotrade.market.ticks import Ticks
from neurotrade.market.times import Duration
from neurotrade.runtime import checks, tables
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_TICK_FILE_BYTES, MAX_TICKS


def read_ticks(
    source: Any,
    *,
    symbol: str | None = None,
    columns: ColumnChoice | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    skip_bad_lines: bool = False,
    timezone: str | None = None,
    source_timezone: str | None = None,
    shift: Duration | None = None,
) -> Ticks:
    """Read ticks as MetaTrader, Dukascopy, HistData and other sources write them.

    The options mean the same as in `read_bars`.

    source: A CSV, Parquet or Feather file, a DataFrame, or the array that
        `MetaTrader5.copy_ticks_*` returns. A CSV file may be compressed as .gz, .zip, .bz2 or .xz.
    columns: What the columns hold. List them all in order, as in "time,ask,bid". Or choose some by
        name or by number from 1, as in "bid=Sell,ask=Buy".
    """
    options = Options(**{name: value for name, value in locals().items() if name != "source"})
    if source is None:
        raise InputError("MetaTrader5 returned None, not ticks. Its last_error() says why.")
    if isinstance(source, np.ndarray) or hasattr(source, "columns"):
        found = _read(_of_table(source, options), options)
    else:
        file = checks.path("source", source)
        with sources.naming(source):
            found = _read(_of_file(file, options), options)
        found = found.with_symbol(found.symbol or tickers.symbol_in_file_name(file.name))
    if timezone or source_timezone:
        found = found.to_timezone(timezone or "UTC", source_timezone)
    if shift is not None:
        found = found.shift_time(shift)
    return found.with_symbol(symbol or found.symbol)


def holds_ticks(file: Path, columns: ColumnChoice | None, encoding: str | None) -> bool:
    """Whether the start of a file looks like ticks. Anything else counts as bars."""
    with suppress(InputError, OSError):
        if kind := _arrow_format(file):
            with tables.refusing_damage("file", pa.ArrowException):
                header, sample = _sample(_dataset(file, kind).head(SAMPLE_ROWS))
        else:
            start, _ = next(tables.blocks(file, encoding), ("", 1))
            _, header, _, sample = find_layout(text.unwrapped(start)[0])
        if not holds_bars(header, sample):
            return bool(find_roles(header, sample, columns))
    return False


def _read(source: TickTable, options: Options) -> Ticks:
    quotes, utc = assemble(source, options)
    return Ticks.adopt(quotes, tickers.symbol_of_ticker(source.roles.symbol), utc)


def _of_file(file: Path, options: Options) -> TickTable:
    if not (kind := _arrow_format(file)):
        _check_size(file.stat().st_size)
        return _of_text(text.file_lines(file, options.encoding, _LIMITS), options)

    def batches() -> Iterator[Any]:
        with tables.refusing_damage("file", pa.ArrowException):
            yield from dataset.to_batches(batch_readahead=1, use_threads=False)

    with tables.refusing_damage("file", pa.ArrowException):
        count = (dataset := _dataset(file, kind)).count_rows()
    return _of_batches(batches(), count, options)


def _arrow_format(file: Path) -> str | None:
    return {"Parquet": "parquet", "Feather": "feather"}.get(sources.arrow_kind(file) or "")


def _dataset(file: Path, kind: str) -> Any:
    import pyarrow.dataset

    return pyarrow.dataset.dataset(file, format=kind)


def _check_size(unpacked_bytes: float) -> None:
    if unpacked_bytes > MAX_TICK_FILE_BYTES:
        raise InputError(
            f"The file holds more than {MAX_TICK_FILE_BYTES / 2**30:g} GiB, which is the limit for "
            "ticks. Export a shorter period."
        )


_LIMITS = text.Limits(MAX_TICKS, MAX_TICK_FILE_BYTES, ticks.check_count, _check_size)


def _of_text(parts: Iterator[text.Lines], options: Options) -> TickTable:
    start, lines, share = next(parts, ("", 0, 1))
    start, wrapped = text.unwrapped(start)
    delimiter, header, above, sample = find_layout(start)
    roles = find_roles(header, sample, options.columns)
    prices = [*sample[roles.bid], *sample[roles.ask]]
    decimal = options.decimal or find_decimal_mark(prices, [], delimiter)
    numbers = roles.bid, roles.ask, roles.flags, roles.time if roles.counted else None
    types = [pa.float64() if c in numbers else pa.string() for c in range(len(header))]
    if roles.date is not None:
        types[roles.date] = pa.dictionary(pa.int32(), pa.string())
    needed = 1 + max(roles.time, roles.bid, roles.ask)
    parser = text.Parser(delimiter, types, decimal, needed, wrapped, above, "line")
    below = start.split("\n", above)[-1], lines - above, share
    return TickTable(roles, decimal, parser.where, parser.blocks(chain([below], parts)))


def _of_table(table: Any, options: Options) -> TickTable:
    """A structured array or a DataFrame."""
    is_array = isinstance(table, np.ndarray)
    if is_array and not (table.dtype.names and table.ndim == 1):
        raise InputError(
            "read_ticks takes MetaTrader5's array with the fields time_msc, bid and ask. For plain "
            "arrays, use nt.Ticks(time, bid, ask)."
        )

    def batches() -> Iterator[Any]:
        for rows in ticks.parts(len(table)):
            try:
                if is_array:
                    yield pa.record_batch({name: table[name][rows] for name in table.dtype.names})
                else:
                    yield pa.RecordBatch.from_pandas(table.iloc[rows])
            except (pa.ArrowException, AttributeError, ValueError) as error:
                raise InputError(f"Cannot read this table as ticks: {error}") from error

    return _of_batches(batches(), len(table), options)


def _of_batches(batches: Iterable[Any], count: int, options: Options) -> TickTable:
    ticks.check_count(count)
    if (head := next(filled := filter(len, batches), None)) is None:
        raise InputError("There are no ticks: the table is empty.")
    header, sample = _sample(head)
    roles = find_roles(header, sample, options.columns)
    decimal = options.decimal or find_decimal_mark([*sample[roles.bid]], [], "")

    def blocks(first: int = 0) -> Iterator[Block]:
        for batch in chain([head], filled):
            used = {roles.time, roles.date, roles.bid, roles.ask, roles.flags} - {None}
            table = {column: _plain(batch.column(column)) for column in used}
            stop = first + len(batch)
            yield Block(first, stop, stop / count, lambda table=table: (table, {}))  # type: ignore[misc]
            first = stop

    return TickTable(roles, decimal, "row {}".format, blocks())


def _sample(batch: Any) -> tuple[list[str], Sample]:
    heads = batch.slice(0, SAMPLE_ROWS).to_pydict().values()
    return batch.schema.names, [["" if v is None else str(v) for v in head] for head in heads]


def _plain(column: Any) -> Any:
    """By way of text, a float32 of 1.1 stays 1.1 and not 1.10000002."""
    if pa.types.is_nested(kind := column.type):
        raise InputError(f"A column holds {kind}, where a time or a price should be.")
    whole = pa.types.is_timestamp(kind) or pa.types.is_integer(kind) or kind == pa.float64()
    return column if whole else column.cast(pa.string()).fill_null("")
