"""A report's file as rows of text, and those cells as numbers and times."""

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from neurotrade.market.validation import Floats
from neurotrade.runtime import tables
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_REPORT_BYTES, MAX_REPORT_DEALS
from neurotrade.runtime.progress import Progress

if TYPE_CHECKING:
    import pandas as pd

Rows = list[tuple[str, ...]]

TIME = re.compile(r"\d{4}[./-]\d\d[./-]\d\d[ T]+\d\d?:\d\d")

_ROW = re.compile(r"<tr\b", re.IGNORECASE)
_PARSED_AT_ONCE = 2**18  # characters
_MOST_CELLS = 32  # in a row; no report has half as many


class Sheet(NamedTuple):
    """rows: Those that have any text. A row that is no table's may have empty cells anywhere.
    titles: For each row, the tooltip of its first cell, in which MT4 keeps a comment.
    heading: The page's own title.
    """

    rows: Rows
    titles: list[str]
    heading: str = ""


def check_count(deals: int) -> None:
    if deals > MAX_REPORT_DEALS:
        raise InputError(
            f"The report has more than {MAX_REPORT_DEALS:,} deals, which is the limit. Save a "
            "shorter period."
        )


def is_workbook(path: Path) -> bool:
    with path.open("rb") as file:
        if file.read(4) != b"PK\x03\x04":
            return False
    with tables.refusing_damage("workbook"), zipfile.ZipFile(path) as archive:
        return "[Content_Types].xml" in archive.namelist()


def of_workbook(path: Path) -> Sheet:
    from python_calamine import CalamineError, CalamineWorkbook

    with tables.refusing_damage("workbook", CalamineError):
        book = CalamineWorkbook.from_filelike(_in_utf8(path))
        sheets = (
            book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            for name in book.sheet_names
        )
        cells = max(sheets, key=len, default=[])
    texts = ([str(cell).strip().removesuffix(".0") for cell in row[:_MOST_CELLS]] for row in cells)
    rows = [tuple(row) for row in texts if any(row)]
    return Sheet(rows, [""] * len(rows))


def _in_utf8(path: Path) -> io.BytesIO:
    """MetaTrader writes the parts of a workbook in UTF-16, which the reader does not take."""
    with zipfile.ZipFile(path) as source, zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
        tables.check_limit(sum(p.file_size for p in source.filelist), MAX_REPORT_BYTES, "a report")
        for name in dict.fromkeys(source.namelist()):
            part = source.read(name)
            if part.startswith((b"\xff\xfe", b"\xfe\xff")):
                part = re.sub(r"^<\?xml.*?\?>", "", part.decode("utf-16"), count=1).encode()
            copy.writestr(name, part)
    packed.seek(0)
    return packed


def of_page(text: str) -> Sheet:
    entries = text.count(">buy<") + text.count(">sell<")
    # MT5 lists each deal again as an order, and MT4 has one row for a trade's two deals.
    check_count(sum(map(text.count, (">in<", ">out<", ">in/out<"))) or 2 * entries)
    last_row = max(text.rfind("<tr"), text.rfind("<TR"), 0)
    if not re.search(r"</(html|body)", text[last_row:], re.IGNORECASE):
        raise InputError("The page is cut off before its end. Save the report again.")
    rows, titles, heading = [], [], None
    with Progress("Reading the report", -(-len(text) // _PARSED_AT_ONCE)) as progress:
        for number, (tree, plain) in enumerate(map(_parsed, _parts(text))):
            heading = tree.findtext(".//title", "") if heading is None else heading
            for element in tree.iter("tr"):
                cells = element[:_MOST_CELLS]
                if plain:
                    row = tuple([(cell.text or "").strip() for cell in cells])
                else:
                    cells = [cell for cell in cells if cell.get("class") != "hidden"]
                    row = tuple([_text_of(cell).strip() for cell in cells])
                if any(row):
                    rows.append(row)
                    titles.append(cells[0].get("title", "").strip())
            progress.update(number)
    return Sheet(rows, titles, heading or "")


def _parts(text: str) -> Iterator[str]:
    """Some rows at a time, because the tree of a whole page would take gigabytes."""
    first = 0
    while first < len(text):
        row = _ROW.search(text, first + _PARSED_AT_ONCE)
        yield text[first : (first := row.start() if row else len(text))]


def _parsed(part: str) -> tuple[Any, bool]:
    """The tree, and whether it is plain: no cell is hidden, and none has elements inside it."""
    from lxml import etree

    parser = etree.HTMLParser(remove_comments=True, remove_pis=True)
    tree = etree.fromstring(f"<table>{part}", parser)
    return tree, "hidden" not in part and not tree.xpath("boolean(descendant::tr/*/*)")


def _text_of(cell: Any) -> str:
    return "".join(cell.itertext()) if len(cell) else cell.text or ""


def columns(rows: Sequence[Sequence[str]], width: int) -> "pd.DataFrame":
    """The rows as a table of text with `width` numbered columns."""
    import pandas as pd

    found = dict(zip(range(width), zip_longest(*rows, fillvalue=""), strict=False))
    empty = ("",) * len(rows)
    return pd.DataFrame({n: pd.array(found.get(n, empty), "string[pyarrow]") for n in range(width)})


def numbers(cells: "pd.Series[str]") -> Floats:
    """NaN where there is none. MT5 groups thousands with spaces, and writes 2,000 lots as 2K."""
    import pandas as pd

    codes, distinct = cells.array.factorize()
    text = pd.Series(distinct, dtype="string[pyarrow]").str.replace(
        "[ \xa0\u202f']", "", regex=True
    )
    text = text.mask(text.str.contains(r",.*\."), text.str.replace(",", ""))
    for old, new in ((",", "."), ("\u2212", "-"), ("K", "e3"), ("M", "e6")):
        text = text.str.replace(old, new)
    plain = text.where(text.str.fullmatch(r"[-+]?\d{1,15}(\.\d*)?([eE]-?0?\d)?"))
    return plain.astype("float64[pyarrow]").to_numpy(float, na_value=np.nan)[codes]


def amounts(table: "pd.DataFrame", column: int, name: str, times: int) -> Floats:
    """A column that must hold numbers, with 0 for an empty cell. `times` is that of the times."""
    values = numbers(table[column])
    if (wrong := np.isnan(values) & (table[column] != "").to_numpy(bool)).any():
        row = table.iloc[int(wrong.argmax())]
        raise InputError(
            f"The {name} of {row[times]!s:.20} is {row[column]!r:.40}, not a number. Save the "
            "report again, and do not edit it."
        )
    return np.nan_to_num(values)


def stamps(cells: "pd.Series[str]") -> Any:
    """As datetime64[s]."""
    import pandas as pd

    text = cells.str.replace(r"^(\d+).(\d+).(\d+)[ T]+", r"\1-\2-\3 ", regex=True)
    found = pd.to_datetime(text, format="ISO8601", errors="coerce")
    if found.isna().any():
        raise InputError(
            f"{cells[found.isna()].iloc[0]!r:.40} is not a time. Save the report again."
        )
    return found.to_numpy("M8[s]")
