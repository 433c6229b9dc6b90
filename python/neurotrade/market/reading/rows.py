"""A table's rows as columns of numbers, and a record of the rows that are not bars."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurotrade.market.reading import cells
from neurotrade.market.reading.columns import Roles
from neurotrade.market.reading.options import quote
from neurotrade.market.validation import AMOUNTS, PRICES, Floats, Where
from neurotrade.runtime.cpu import get_threads
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_BARS, MAX_FILE_BYTES
from neurotrade.runtime.progress import Progress
from neurotrade.runtime.tables import NOTE

REMEDY = "Correct or remove that bar."
Indices = NDArray[np.intp]
Fault = tuple[Indices, Callable[[int], str]]  # some rows, and the message for any of them

_NEEDED = ("time", *PRICES, *AMOUNTS)  # an extra column may lack a value


class Block(NamedTuple):
    """Neighbouring rows. `parse` gives Arrow arrays by column, and messages by row."""

    first: int
    stop: int
    share: float  # of the source, up to here
    parse: Callable[[], tuple[dict[int, Any], Mapping[int, str]]]


def check_size(unpacked_bytes: float) -> None:
    if unpacked_bytes > MAX_FILE_BYTES:
        raise InputError(
            f"The file holds more than {MAX_FILE_BYTES / 2**30:g} GiB, which is the limit. "
            "Export a shorter period or a longer timeframe."
        )


class Rows:
    """Keeps a place for each row of the source. `live` says which may still be bars."""

    offsets: Floats | None = None  # the seconds by which each time is ahead of UTC, if it is known
    skippable = True  # not where the faults show that the other rows are misread too

    def __init__(self, roles: Roles, decimal: str, where: Where, blocks: Iterable[Block]) -> None:
        self.roles, self.where, self._decimal = roles, where, decimal
        held, stop, unread = np.empty((len(roles.numbers), 0)), 0, []  # (columns, rows), with room
        chunks = defaultdict(list)  # of the first column and those of the time
        with Progress("Reading", 100) as progress:
            for (first, stop, share, _), table, numbers, faults in ahead(self._convert, blocks):
                check_size(8 * stop * len(held))
                if held.shape[1] < stop:
                    most = min(64 * stop, MAX_BARS, MAX_FILE_BYTES // (8 * len(held)))
                    room = min(max(int(stop * (1.25 / share - 0.25)), 2 * first), most)
                    held, before = np.empty((len(held), max(stop, room))), held
                    held[:, :first] = before[:, :first]
                np.stack(numbers, out=held[:, first:stop])
                for column in {min(table), *roles.time, *roles.clock}:
                    chunks[column].append(table[column])
                unread += faults
                progress.update(round(100 * share))
        self.numbers = dict(zip(roles.numbers, held[:, :stop], strict=True))
        self.cells = {column: _joined(kept) for column, kept in chunks.items()}
        self.live, self.faults = np.ones(stop, bool), list[Fault]()
        self.unread_extras = [fault for name, fault in unread if name not in _NEEDED]
        for rows, message in (fault for name, fault in unread if name in _NEEDED):
            self.reject(rows, message)
        empty = np.flatnonzero(np.isnan(self.numbers["close"]))
        self.live[empty[self._count_prices(empty) == 0]] = False

    def reject(self, rows: NDArray[Any], message: Callable[[int], str]) -> None:
        """Takes a mask or indices. A row gets at most one fault, and a note gets none."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if len(rows := rows[self.live[rows]]):
            self.live[rows] = False
            if len(rows := np.setdiff1d(rows, self._remarks(rows), assume_unique=True)):
                self.faults.append((rows, message))

    def _remarks(self, rows: Indices) -> list[int]:
        """Notes, totals, and words with hardly a number, such as a repeated header."""
        firsts = self.cells[left := min(self.cells)].take(rows).cast(pa.string()).fill_null("")
        wordy = ~pc.match_substring_regex(firsts, r"^\s*\d").to_numpy()
        rows, firsts, sample = rows[wordy], firsts.filter(wordy), self.roles.sample[left]
        times = self.cells[self.roles.time[0]].take(rows).cast(pa.string()).to_pylist()
        has_notes = not NOTE.match(sample[len(sample) // 2])  # not a ticker such as "#AAPL"
        found = zip(rows, firsts.to_pylist(), times, self._count_prices(rows), strict=True)
        return [
            row
            for row, first, time, prices in found
            if (has_notes and NOTE.match(first))
            or (prices < 2 and not re.match(rf"\d|{cells.DATE.pattern}", cells.tidy(str(time))))
        ]

    def _count_prices(self, rows: Indices) -> Indices:
        return np.sum([~np.isnan(self.numbers[name][rows]) for name in PRICES], axis=0)

    def _convert(self, block: Block) -> tuple[Block, dict[int, Any], list[Floats], list[Any]]:
        """Each fault comes with the name of its column."""
        (table, misfits), numbers = block.parse(), []
        faults: list[Any] = [("time", (np.array([*misfits], np.intp), misfits.__getitem__))]
        for name, column in self.roles.numbers.items():
            values, unread = read_numbers(table[column], self._decimal)
            numbers.append(values)
            if len(unread):
                message = partial(self._no_number, name, table[column], block.first)
                faults.append((name, (block.first + unread, message)))
        return block, table, numbers, faults

    def _no_number(self, name: str, column: Any, first: int, row: int) -> str:
        remedy = REMEDY if name in _NEEDED else "Correct such cells, or they count as missing."
        return (
            f"The {name} of {self.where(row)} is {quote(column[row - first].as_py())}, which is "
            f"not a number with {self._decimal!r} as its decimal mark. {remedy}"
        )


def floats(column: Any) -> Floats:
    """With NaN for null. Arrow's own `to_numpy` imports pandas, which a plain file need not."""
    column = column.cast(pa.float64(), safe=False)
    return np.asarray(column if column.null_count else np.from_dlpack(column), np.float64)


def distinct(column: Any) -> tuple[list[str], NDArray[Any]]:
    """The texts in a column, so that each is read only once, and each row's place among them."""
    encoded = column.dictionary_encode().combine_chunks()
    return encoded.dictionary.to_pylist(), np.from_dlpack(encoded.indices)


def read_numbers(column: Any, decimal: str) -> tuple[Floats, Indices]:
    """The values, and the rows that hold no number."""
    with suppress(pa.ArrowInvalid):
        if column.type != pa.string() or decimal == ".":
            return floats(column), np.empty(0, np.intp)
    texts, index = distinct(pa.chunked_array([column]))
    found = [cells.number(text, decimal) for text in texts]
    unread = np.array([value is None for value in found])
    return np.array(found, float)[index], np.flatnonzero(unread[index])


def _joined(chunks: list[Any]) -> Any:
    """As text, if only some blocks were plain enough for another type."""
    if len({chunk.type for chunk in chunks}) > 1:
        chunks = [chunk.cast(pa.string()).fill_null("") for chunk in chunks]
    return pa.chunked_array(chunks)


def ahead(convert: Callable[[Block], Any], blocks: Iterable[Block]) -> Iterator[Any]:
    """`map` on a few threads, with no more blocks in memory than they need."""
    with ThreadPoolExecutor(threads := min(get_threads(), 4)) as pool:
        pending = deque[Any]()
        for block in blocks:
            pending.append(pool.submit(convert, block))
            if len(pending) > threads:
                yield pending.popleft().result()
        yield from (future.result() for future in pending)
