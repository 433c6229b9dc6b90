"""A text file, packed or not, as UTF-8 in blocks of whole lines, within the limits."""

import bz2
import codecs
import gzip
import io
import lzma
import zipfile
import zlib
from collections.abc import Generator, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import IO, Any, NamedTuple

import numpy as np

from neurotrade.market.reading.options import hint
from neurotrade.market.validation import check_count
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_BARS, MAX_FILE_BYTES

BLOCK_BYTES = 2**21
_FIRST_BLOCK_BYTES = 2**18  # blocks start small, so that a small file too is shared among threads
SAMPLE_BYTES = 2**15
_SPARE_LINES = 100  # for titles, headers and footers
_BOMB_BYTES, _BOMB_RATIO = 2**27, 100  # real bars shrink about fivefold
_UNPACKERS: dict[bytes, Any] = {b"\x1f\x8b": gzip.open, b"BZh": bz2.open, b"\xfd7zXZ": lzma.open}
_WORKBOOK = "This is a spreadsheet or another office document. Save its bars as CSV."


class Block(NamedTuple):
    text: bytes  # only a file's last block may lack the final newline
    first_line: int  # counted from 1
    lines: int
    progress: float  # the share of the file that has been read


def check_size(unpacked_bytes: int) -> None:
    if unpacked_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"The file holds more than {MAX_FILE_BYTES / 2**30:g} GiB, which is the limit. "
            "Export a shorter period or a longer timeframe."
        )


def blocks(path: Path, encoding: str | None) -> Generator[Block, None, None]:
    """The file's blocks. One that may pass a limit is measured before its bars fill the memory."""
    size, measured = 0, False
    for block in _blocks(path, encoding):
        size += len(block.text)
        lines = block.first_line + block.lines
        share_of_limit = max(lines / MAX_BARS, size / MAX_FILE_BYTES)
        if not measured and share_of_limit > min(block.progress, 0.25):
            measured = True
            for _ in _blocks(path, encoding):
                pass
        yield block


def _blocks(path: Path, encoding: str | None) -> Iterator[Block]:
    on_disk, size, line, rest = path.stat().st_size, 0, 1, b""
    with path.open("rb") as raw, _unpacked(raw) as file:
        for piece in _utf8_pieces(file, encoding):
            size += len(piece)
            progress = min(raw.tell() / on_disk, 1)
            # What is packed too well to be prices is judged by its start, not unpacked to the end.
            known = progress if size > max(_BOMB_BYTES, _BOMB_RATIO * raw.tell()) else 1
            check_size(int(size / known))
            if not (end := piece.rfind(b"\n") + 1):
                if len(rest := rest + piece) > BLOCK_BYTES:
                    raise InputError(f"Line {line} never ends, so this is no table of bars.")
                continue
            text, rest = b"".join((rest, memoryview(piece)[:end])), piece[end:]
            lines = int(np.count_nonzero(np.frombuffer(text, np.uint8) == ord("\n")))
            check_count(int((line + lines) / known) - _SPARE_LINES)
            yield Block(text, line, lines, progress)
            line += lines
    if rest:
        yield Block(rest, line, 1, 1.0)


def _utf8_pieces(file: IO[bytes], encoding: str | None) -> Iterator[bytes]:
    head = file.read(SAMPLE_BYTES)
    file.seek(0)
    if encoding is None and _is_plain(head):
        file.read(len(codecs.BOM_UTF8) if head.startswith(codecs.BOM_UTF8) else 0)
        while raw := file.read(min(BLOCK_BYTES, max(_FIRST_BLOCK_BYTES, file.tell() // 2))):
            yield raw
        return
    with io.TextIOWrapper(file, encoding or _detect_encoding(head), "replace") as text:
        while piece := text.read(BLOCK_BYTES):
            yield piece.replace("\ufeff", "").encode(errors="replace")


def _is_plain(head: bytes) -> bool:
    """Whether a file is UTF-8 with newlines already, as nearly all are."""
    text = head.decode(errors="replace")[:-1]
    return "\n" in text and "\0" not in text and "\ufffd" not in text


def _detect_encoding(head: bytes) -> str:
    import charset_normalizer

    if head.startswith(b"\xd0\xcf\x11\xe0"):
        raise InputError(_WORKBOOK)
    if len(head) == SAMPLE_BYTES and b"\n" in head:  # end on a whole character, even in UTF-32
        head = head[: head.rfind(b"\n") // 4 * 4 + 4]
    if (best := charset_normalizer.from_bytes(head).best()) is None:
        raise InputError(
            "This does not look like a text or Parquet file. Export the bars as CSV, or name the "
            f"file's encoding, such as {hint('encoding', 'cp1252')}."
        )
    return best.encoding


@contextmanager
def _unpacked(raw: IO[bytes]) -> Iterator[IO[bytes]]:
    magic = raw.read(6)
    raw.seek(0)
    try:
        with ExitStack() as stack:
            if magic.startswith(b"PK\x03\x04"):
                archive = stack.enter_context(zipfile.ZipFile(raw))
                raw = stack.enter_context(archive.open(_table_in(archive)))
            for mark, unpacker in _UNPACKERS.items():
                if magic.startswith(mark):
                    raw = stack.enter_context(unpacker(raw))
            yield raw
    except InputError:
        raise
    # zipfile raises RuntimeError for a password or an unknown method.
    except (
        EOFError,
        OSError,
        RuntimeError,
        ValueError,
        lzma.LZMAError,
        zipfile.BadZipFile,
        zlib.error,
    ) as error:
        raise InputError(f"The file is damaged or cut off ({error}). Fetch it again.") from error


def _table_in(archive: zipfile.ZipFile) -> str:
    names = [name for name in archive.namelist() if not name.endswith("/") and "/._" not in name]
    if {"[Content_Types].xml", "mimetype"} & set(names):
        raise InputError(_WORKBOOK)
    tables = [name for name in names if name.lower().endswith(".csv")] or names
    if len(tables) != 1:
        raise InputError(f"The archive holds {len(tables)} files. Unpack it and choose one.")
    return tables[0]
