"""CSV files: Arrow parses each block of lines, on several threads."""

import csv
import itertools
import re
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import pyarrow.csv

from neurotrade.market.reading import cells, columns, source
from neurotrade.market.reading.assembly import Assembly, Part, read_part
from neurotrade.market.reading.layout import find_decimal_mark, find_layout, split_line
from neurotrade.market.reading.options import Options
from neurotrade.market.reading.source import Block
from neurotrade.market.validation import PRICES
from neurotrade.runtime.cpu import get_threads
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.progress import Progress

_MOST_THREADS = 4  # more would wait for the one that reads the file
_ONE_CELL = re.compile(r'"[^"]*"\r?')
_NOTE = re.compile(
    r'^\s*"?(#(?![A-Z/0]+[!?]|N/A|#)|//|(grand )?total\b|sum\b|average\b)',
    re.IGNORECASE | re.MULTILINE,
)


def read_text(path: Path, options: Options) -> Assembly:
    with closing(source.blocks(path, options.encoding)) as blocks:
        # A last line without a newline is a block of its own, which a short file's sample needs.
        opening = list(itertools.islice(blocks, 2))
        head = b"".join(block.text[: 8 * source.SAMPLE_BYTES] for block in opening)
        parser = _Parser(head.decode(errors="replace"), options)
        first_line = parser.layout.first_line
        assembly = Assembly(parser.plan, lambda row: f"line {first_line + row}")
        assembly.symbol = assembly.symbol or parser.layout.symbol
        with Progress("Reading", 100) as progress:
            for block, part in _parsed(parser, itertools.chain(opening, blocks)):
                assembly.add(part, block.progress)
                progress.update(round(100 * block.progress))
    return assembly


def _parsed(parser: "_Parser", blocks: Iterator[Block]) -> Iterator[tuple[Block, Part]]:
    threads = min(get_threads(), _MOST_THREADS)
    waiting: deque[tuple[Block, Future[Part]]] = deque()
    with ThreadPoolExecutor(threads) as pool:
        for block in filter(None, map(parser.below_header, blocks)):
            waiting.append((block, pool.submit(parser.parse, block)))
            if len(waiting) > threads:
                done, part = waiting.popleft()
                yield done, part.result()
        for done, part in waiting:
            yield done, part.result()


class _Parser:
    """Turns a block into columns with one row for each of its lines, empty ones included."""

    def __init__(self, head: str, options: Options) -> None:
        # A spreadsheet that did not know the separator saves each line as one quoted cell.
        self._wrapped = all(map(_ONE_CELL.fullmatch, head.split("\n", 9)[:-1] or [head]))
        self.layout = layout = find_layout(head.replace('"', "") if self._wrapped else head)
        self.plan = plan = columns.plan(layout.header, layout.sample, options.columns)
        self._decimal = options.decimal or find_decimal_mark(
            [cell for name in PRICES for cell in layout.sample[plan.values[name]]],
            [cell for column in plan.values.values() for cell in layout.sample[column]],
            layout.delimiter,
        )
        self._has_notes = not _NOTE.match(layout.sample[0][len(layout.sample[0]) // 2])  # "#AAPL"
        plain = re.compile(rf"[+-]?\d*[{self._decimal}]?\d*(e[+-]?\d+)?|nan|null", re.IGNORECASE)
        numeric = [*plan.values.values(), *([plan.time] if plan.time_kind == "count" else [])]
        self._types = {str(plan.time): pa.string()} | {
            str(column): pa.float64()
            if all(map(plain.fullmatch, layout.sample[column]))
            else pa.string()
            for column in numeric
        }
        if plan.clock is not None:
            self._types[str(plan.clock)] = pa.string()

    def below_header(self, block: Block) -> Block | None:
        if (above := self.layout.first_line - block.first_line) <= 0:
            return block
        if above >= block.lines:
            return None
        text = block.text.split(b"\n", above)[-1]
        return Block(text, self.layout.first_line, block.lines - above, block.progress)

    def parse(self, block: Block) -> Part:
        if self._wrapped:
            block = block._replace(text=block.text.replace(b'"', b""))
        table = self._parse_regular(block) or self._parse_line_by_line(block)
        return read_part(
            table, self.plan, self._decimal, lambda row: f"line {block.first_line + row}"
        )

    def _parse_regular(self, block: Block) -> dict[int, pa.Array] | None:
        """None unless every line is like the sample."""
        if self._has_notes and _NOTE.search(block.text[-1_000:].decode(errors="replace")):
            return None
        try:
            table = pyarrow.csv.read_csv(
                pa.py_buffer(block.text),
                pyarrow.csv.ReadOptions(
                    column_names=[str(column) for column in range(len(self.plan.names))],
                    block_size=len(block.text) + 1,
                    use_threads=False,
                ),
                pyarrow.csv.ParseOptions(delimiter=self.layout.delimiter, ignore_empty_lines=False),
                pyarrow.csv.ConvertOptions(
                    column_types=self._types,
                    include_columns=list(self._types),
                    decimal_point=self._decimal,
                ),
            )
        except pa.ArrowInvalid:
            return None
        header = (self.layout.header or [""])[self.plan.time if self.layout.header else 0]
        texts_only = pa.float64() not in self._types.values()
        if table.num_rows != block.lines or (
            texts_only and header and header.encode() in block.text
        ):
            return None
        return {
            int(name): column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
            for name, column in zip(table.column_names, table.columns, strict=True)
        }

    def _parse_line_by_line(self, block: Block) -> dict[int, pa.Array]:
        lines = block.text.decode(errors="replace").split("\n")[: block.lines]
        rows = [
            self._row(line, number, ended=block.text.endswith(b"\n"))
            for number, line in enumerate(lines, block.first_line)
        ]
        return {
            column: cells.text_array([row[column] for row in rows])
            for column in map(int, self._types)
        }

    def _row(self, line: str, number: int, ended: bool) -> list[str]:
        width = len(self.plan.names)
        blank = [""] * width
        if not line.strip() or (self._has_notes and _NOTE.match(line)):
            return blank
        try:
            row = split_line(line, self.layout.delimiter)
        except csv.Error as error:
            raise InputError(f"Line {number} is incomplete or damaged: {error}.") from error
        if any(row[width:]):
            if sum(map(bool, map(cells.decimal_marks, row))) < 3:
                return blank  # a note
            raise InputError(
                f"Line {number} has {len(row)} fields where the others have {width}. "
                "Correct or remove it."
            )
        if len(row) == width and row[self.plan.values["close"]][:1].isdigit():
            return row
        if not any(cell[:1].isdigit() or cells.decimal_marks(cell) for cell in row):
            return blank  # a note, or the header again where two exports were joined
        needed = max(self.plan.time, *(self.plan.values[name] for name in PRICES)) + 1
        if len(row) < (needed if ended else width):
            if len(row) <= 2 and not row[0][:1].isdigit() and self.plan.time == 0:
                return blank  # such as "Bars,30"
            raise InputError(
                f"Line {number} is incomplete: it has {len(row)} of {width} fields. "
                "If the file was cut off, export it again; or remove that line."
            )
        return (row + blank)[:width]
