"""Reads the cells of a text table from a file, which may be compressed."""

import bz2
import csv
import gzip
import io
import lzma
import re
import zlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from itertools import accumulate
from pathlib import Path
from typing import IO, Any
from zipfile import BadZipFile, ZipFile

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from neurotrade.runtime.errors import InputError

FIRST_BLOCK_SIZE = 2**16  # in characters; it shows the layout
LONGEST_LINE = 2**21
DELIMITERS = "\t;,| "
# The start of a line that is a note or a total. A spreadsheet's error, like #DIV/0!, is not.
NOTE = re.compile(r'\s*"?(#(?![\w/]+[!?]|N/A|#)|//|(grand )?total\b|sum\b|average\b)', re.I)
_QUOTE_IN_NUMBER = re.compile(r'"(?<=\d")\d')  # parsers would join its halves
_SAMPLE_BYTES = 2**12
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip, b"BZh": bz2, b"\xfd7zXZ": lzma}
# zipfile raises RuntimeError for a password or an unknown method.
_DAMAGE = (EOFError, OSError, RuntimeError, ValueError, lzma.LZMAError, BadZipFile, zlib.error)


@contextmanager
def refusing_damage(kind: str, own_error: type[Exception] = EOFError) -> Iterator[None]:
    try:
        yield
    except (InputError, MemoryError):
        raise
    except (*_DAMAGE, OverflowError, own_error) as error:
        raise InputError(f"The {kind} is damaged or cut off ({error}). Get a new copy.") from error


def blocks(path: Path, encoding: str | None, advice: str = "") -> Iterator[tuple[str, float]]:
    """Some whole lines at a time, each with the share of the file that has been read."""
    with path.open("rb") as raw, refusing_damage("file"), ExitStack() as stack:
        file: IO[bytes] = raw
        magic = raw.peek()
        if magic.startswith(b"PK\x03\x04"):
            file = stack.enter_context(_table_in(ZipFile(raw)))
        for mark in filter(magic.startswith, _UNPACKERS):
            file = stack.enter_context(_UNPACKERS[mark].open(raw))
        head = file.read(_SAMPLE_BYTES)
        file.seek(0)
        encoding = encoding or _encoding_of(head, advice)
        # The parser takes "\r\n" as it is, which spares translating nearly every file.
        source = io.TextIOWrapper(file, encoding, "replace", "\n" if b"\n" in head else None)
        size, on_disk = FIRST_BLOCK_SIZE, path.stat().st_size
        while text := source.read(size) + source.readline(LONGEST_LINE):
            text = text.removeprefix("\ufeff").replace("\n\ufeff", "\n")  # also of joined files
            yield text, raw.tell() / on_disk
            size = min(4 * size, LONGEST_LINE)


def _encoding_of(head: bytes, advice: str) -> str:
    if len(head) == _SAMPLE_BYTES and (end := head.rfind(b"\n")) >= 0:  # end on a whole character
        head = head[: end // 4 * 4 + 4 if b"\0" in head else end]
    # The library ranks encodings by how much the text looks like prose, which numbers never do.
    # So its threshold is high, and UTF-8 wins wherever it is among the matches.
    matches = charset_normalizer.from_bytes(head, threshold=1, cp_exclusion=["ascii"])
    if not matches:
        raise InputError(f"The file does not look like a table. Save it as CSV{advice}.")
    return max(matches, key=lambda match: "utf_8" in match.could_be_from_charset).encoding


def _table_in(archive: ZipFile) -> IO[bytes]:
    names = [name for name in archive.namelist() if not name.endswith("/") and "/._" not in name]
    tables = [name for name in names if name.lower().endswith(".csv")] or names
    if len(tables) != 1:
        raise InputError(
            f"The archive holds {len(tables)} files. Unpack the archive, and give one of its files."
        )
    return archive.open(tables[0])


def check_limit(size: int, limit: int, kind: str) -> None:
    if size > limit:
        raise InputError(
            f"The file holds more than {limit >> 20} MiB, which is the limit for {kind}."
        )


def whole_text(path: Path, encoding: str | None, limit: int, kind: str) -> str:
    """The text is measured first, because a small archive can unpack to any size."""
    for size in accumulate(len(text) for text, _ in blocks(path, encoding)):
        check_limit(size, limit, kind)
    return "".join(text for text, _ in blocks(path, encoding))


def find_delimiter(lines: list[str], count: Callable[[list[str]], int], enough: int) -> str:
    """The delimiter with the highest `count`. A row of the table counts `enough` or more."""

    def merit(mark: str) -> tuple[bool, int, bool]:
        counts = [count(split(line, mark)[:1000]) for line in lines if mark in line]
        # Spaces are the last resort, because they also occur inside times and numbers.
        return mark != " " and max(counts, default=0) >= enough, sum(counts), bool(counts)

    return max(DELIMITERS, key=merit)


def rows(lines: Iterable[str], delimiter: str, **dialect: Any) -> Any:
    """A `csv.reader`. If the delimiter is a space, several spaces count as one."""
    return csv.reader(lines, delimiter=delimiter, skipinitialspace=True, **dialect)


def split(line: str, delimiter: str) -> list[str]:
    """The cells of one line. If the line has a stray quote, the cells keep their quotes."""
    line = line[: csv.field_size_limit()].replace("\r", " ").strip(" \n")
    quoting = csv.QUOTE_NONE if _QUOTE_IN_NUMBER.search(line) else csv.QUOTE_MINIMAL
    return [cell.strip() for cell in next(rows([line], delimiter, quoting=quoting))] or [""]


def columns(text: str, delimiter: str, types: Sequence[Any], decimal: str) -> Any:
    """An Arrow table with these types, or else of text. None if a line does not fit."""
    if delimiter == " " or ('"' in text and (text.count('"') % 2 or _QUOTE_IN_NUMBER.search(text))):
        return None
    names, data = [*map(str, range(len(types)))], pa.BufferOutputStream()
    data.write(text.encode())  # Arrow's threads cannot let go of Python's bytes during an exit
    source = data.getvalue()
    reading = pyarrow.csv.ReadOptions(use_threads=False, block_size=2**30, column_names=names)
    parsing = pyarrow.csv.ParseOptions(delimiter=delimiter, ignore_empty_lines=False)
    for tried in (types, [pa.string()] * len(types)):
        converting = pyarrow.csv.ConvertOptions(check_utf8=False, null_values=[""])
        converting.column_types = dict(zip(names, tried, strict=True))
        converting.decimal_point = decimal
        with suppress(pa.ArrowInvalid):
            return pyarrow.csv.read_csv(source, reading, parsing, converting)
    return None
