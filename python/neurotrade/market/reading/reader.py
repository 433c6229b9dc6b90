"""`read_bars`"""

import re
import zipfile
from collections.abc import Iterable
from pathlib import Path

from neurotrade.market.bars import Bars
from neurotrade.market.jumps import Jumps
from neurotrade.market.reading import documents, sources, text, tickers
from neurotrade.market.reading.assembly import Reading, assemble
from neurotrade.market.reading.options import ColumnChoice, Options, hint
from neurotrade.market.reading.rows import Rows, check_size
from neurotrade.market.times import Duration
from neurotrade.runtime import checks, tables
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.files import PathLike
from neurotrade.runtime.limits import MAX_DOCUMENT_BYTES

_ADVICE = f", or name its encoding, such as {hint('encoding', 'cp1252')}"


def read_bars(
    path: PathLike,
    *,
    symbol: str | None = None,
    columns: ColumnChoice | None = None,
    date_order: str | None = None,
    decimal: str | None = None,
    encoding: str | None = None,
    sheet: str | None = None,
    skip_bad_lines: bool = False,
    timezone: str | None = None,
    source_timezone: str | None = None,
    shift: Duration | None = None,
    drop_filler: bool = False,
    jumps: Jumps = None,
    timeframe: Duration | None = None,
    causal: Iterable[str] = (),
) -> Bars:
    """Read bars from a CSV, JSON, Excel, Parquet or Feather file.

    A CSV or JSON file may be compressed as .gz, .zip, .bz2 or .xz. Most files need no option. If a
    file can be read in two ways, the error names the option that you must give.

    symbol: The name of the symbol, such as EURUSD. By default it comes from a ticker column or from
        the file's name.
    columns: What the columns hold. List them all in order, as in
        "time,open,high,low,close,-,volume", where - skips a column. Or choose some by name or by
        number from 1, as in "close=Last,volume=7". By default the header decides.
    date_order: The order of day, month and year: dmy, mdy or ymd. By default the dates decide.
    decimal: The decimal mark, "." or ",". By default the prices decide.
    encoding: The character set of the file, such as cp1251. By default it is guessed from the start
        of the file.
    sheet: The sheet of a workbook, or the key in a JSON file. By default the only one that has
        bars.
    skip_bad_lines: Leave out the lines that have a fault. A warning says how many.
    timezone: Move the bars to the clock of this time zone, such as Europe/Athens.
    source_timezone: The time zone that the file's times are in. It overrides a file that says UTC.
        By default only such a file has a known zone.
    shift: Move the times by this much, such as 7h or -2h. This happens after a change of zone.
    drop_filler: Leave out flat bars with a volume of 0.
    jumps: What to do where the price jumps as at a split. "adjust" scales the earlier prices, and
        "keep" accepts the jump as a real move. You can also give the ratio for each date, as in
        "2020-08-31=5,2022-08-25=3". By default such a file is refused.
    timeframe: The length of the bars, such as H1. Shorter bars are joined, and longer bars are left
        out. By default a file with mixed timeframes is refused. For a file of ticks, a command
        makes bars of this length, by default the model's or H1.
    causal: The names of extra columns that you know to use no later prices.
    """
    options = Options(**{name: value for name, value in locals().items() if name != "path"})
    bars, reading = read_file(path, options)
    with sources.naming(path):
        bars = bars.as_traded(jumps, timeframe)
    reading.warn()
    return adjusted(bars, options)


def read_file(path: PathLike, options: Options) -> tuple[Bars, Reading]:
    if hasattr(path, "columns"):
        raise InputError("read_bars takes a file's path. For a DataFrame, use Bars.from_frame.")
    file = checks.path("path", path)
    with sources.naming(path):
        history, reading = assemble(_rows_of(file, options), options)
    bars = Bars._adopt(*history)
    return bars.with_symbol(bars.symbol or tickers.symbol_in_file_name(file.name)), reading


def _rows_of(file: Path, options: Options) -> Rows:
    """The content tells the kind of file."""
    magic = sources.first_bytes(file)
    check_size(size := file.stat().st_size)
    if kind := sources.arrow_kind(file):
        from neurotrade.market.reading.frames import read_arrow

        return read_arrow(file, kind, options)
    workbook = magic == b"\xd0\xcf\x11\xe0"
    if magic == b"PK\x03\x04":
        with tables.refusing_damage("file"), zipfile.ZipFile(file) as archive:
            workbook = bool({"[Content_Types].xml", "mimetype"} & {*archive.namelist()})
            size = sum(part.file_size for part in archive.infolist())
    if workbook:
        tables.check_limit(size, MAX_DOCUMENT_BYTES, "a workbook")
        return documents.read_workbook(file, options)
    start, _ = next(tables.blocks(file, options.encoding, _ADVICE), ("", 1))
    if re.match(r'\s*(\{\s*["}]|\[\s*[][{])', start):
        return documents.read_json(file, options)
    return text.read_text(text.file_lines(file, options.encoding), options)


def adjusted(bars: Bars, options: Options) -> Bars:
    """Apply the options of `read_bars` that have nothing to do with parsing."""
    if options.drop_filler and not len(bars := bars.without_filler()):
        raise InputError(
            "Every bar is flat and has a volume of 0, so dropping filler leaves none. Read the "
            "file without drop_filler (--drop-filler)."
        )
    if options.timezone or options.source_timezone:
        bars = bars.to_timezone(options.timezone or "UTC", options.source_timezone)
    if options.shift is not None:
        bars = bars.shift_time(options.shift)
    names = [options.causal] if isinstance(options.causal, str) else options.causal
    return bars.with_symbol(options.symbol or bars.symbol).with_causal(*names)
