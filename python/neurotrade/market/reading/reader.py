"""`read_bars`, and its twin for DataFrames."""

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
    """Read CSV or JSON (also .gz, .zip, .bz2, .xz), Excel, Parquet or Feather, whoever wrote it.

    Most files need no option. One that is ambiguous is refused with the option that settles it.

    symbol: the market's name, such as EURUSD; by default from a ticker column or the file's name.
    columns: what each column holds, in order, as in "time,open,high,low,close,-,volume", with - to
        skip one; or some by name or number from 1, as in "close=Last,volume=7".
    date_order: the order of day, month and year where the dates leave it open: dmy, mdy or ymd.
    decimal: the decimal mark, "." or ","; by default the one that the prices prove.
    encoding: the file's character set, such as cp1251; by default a guess from its start.
    sheet: the sheet of a workbook, or the key in JSON; by default the only one that has bars.
    skip_bad_lines: leave out lines that have a fault, with a warning that says how many.
    timezone: put the bars on this zone's clock, such as Europe/Athens.
    source_timezone: the zone that the file's times are in, unless the file says UTC.
    shift: move the times by this much, such as 7h or -2h, after any change of zone.
    drop_filler: leave out flat bars of volume 0.
    jumps: what to do where the price jumps as at a split: adjust the earlier prices, or keep them
        if the move was real; or the ratio for each date, as in "2020-08-31=5,2022-08-25=3". By
        default such a file is refused.
    timeframe: the length of the bars, such as H1. Shorter ones are joined, and longer ones are left
        out. By default a file with several is refused. A command makes such bars of ticks: by
        default H1, or those of the model.
    causal: further columns that you know to hold nothing from after their bar's close.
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
        raise InputError("Every bar is flat with volume 0, so dropping filler leaves none.")
    if options.timezone or options.source_timezone:
        bars = bars.to_timezone(options.timezone or "UTC", options.source_timezone)
    if options.shift is not None:
        bars = bars.shift_time(options.shift)
    names = [options.causal] if isinstance(options.causal, str) else options.causal
    return bars.with_symbol(options.symbol or bars.symbol).with_causal(*names)
