"""Numbers as people write them: "7,051.6", "1,09271", "$12.50", "698.01K"."""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurotrade.market.validation import Floats

_MISSING = "|-|--|\\.|#n/a|n/a|na|<na>|nan|nat|none|null"
_DECORATION = "^['=]|[\"$€£¥₹₽%]"
_GROUP_MARKS = " '\u2019"
_SCALES = {"k": "e3", "m": "e6", "b": "e9"}


def _number_pattern(decimal: str) -> str:
    group = f"[{',' if decimal == '.' else '.'}{_GROUP_MARKS}]"
    whole = rf"(\d+|[1-9]\d{{0,2}}({group}\d\d\d?)*{group}\d\d\d)"
    return rf"[+-]?({whole}([{decimal}]\d*)?|[{decimal}]\d+)(e[+-]?\d+| ?[kmb])?"


_NUMBERS = {decimal: re.compile(_number_pattern(decimal)) for decimal in ".,"}


@lru_cache(maxsize=1_024)
def decimal_marks(cell: str) -> str:
    """The decimal marks under which a cell is a number: both for "12" or "1,234", none for text."""
    cell = unicodedata.normalize("NFKC", cell)
    bare = re.sub(_DECORATION, "", cell).replace("\u2212", "-").strip().lower()
    return "".join(mark for mark, number in _NUMBERS.items() if number.fullmatch(bare))


def is_missing(cell: str) -> bool:
    return re.fullmatch(_MISSING, cell.strip().lower()) is not None


def is_numeric(column: Iterable[str]) -> bool:
    """Whether most of a sample's cells, the missing ones aside, are numbers or truth values."""
    present = [cell for cell in column if not is_missing(cell)]
    numbers = sum(bool(decimal_marks(c)) or c.lower() in ("true", "false") for c in present)
    return 2 * numbers >= len(present)


def tidy(texts: pa.Array) -> pa.Array:
    """Trimmed and in lower case, with plain spaces and digits for no-break and full-width ones."""
    return pc.utf8_lower(pc.utf8_trim_whitespace(pc.utf8_normalize(texts, "NFKC")))


def parse_numbers(texts: pa.Array, decimal: str) -> tuple[Floats, NDArray[np.bool_]]:
    """The values, NaN where there is none, and which cells were neither numbers nor missing."""
    values = np.full(len(texts), np.nan)
    if decimal == ".":
        with suppress(pa.ArrowInvalid):  # most columns are plain, which is ten times quicker
            filled = pc.binary_length(texts).cast(pa.bool_())
            values[as_numpy(filled)] = as_numpy(texts.filter(filled).cast(pa.float64()))
            return values, np.zeros(len(texts), bool)
    bare = pc.replace_substring_regex(tidy(texts), _DECORATION, "")
    bare = pc.utf8_trim_whitespace(pc.replace_substring(bare, "\u2212", "-"))
    for word, digit in (("true", "1"), ("false", "0")):
        bare = pc.replace_substring(bare, word, digit)
    number = pc.match_substring_regex(bare, f"^({_number_pattern(decimal)})$")
    unreadable = ~as_numpy(pc.or_(number, pc.match_substring_regex(bare, f"^({_MISSING})$")))
    plain = pc.replace_substring_regex(bare.filter(number), f"[^0-9ekmb{decimal}+-]", "")
    for written, meant in {",": ".", **_SCALES}.items():
        plain = pc.replace_substring(plain, written, meant)
    values[as_numpy(number)] = as_numpy(plain.cast(pa.float64()))
    return values, unreadable


def as_numpy(array: pa.Array) -> NDArray[Any]:
    """Numbers or truth values, with NaN or False for null. Arrow's own way imports pandas."""
    if array.type == pa.bool_():
        return as_numpy(pc.and_kleene(array, array.is_valid()).cast(pa.uint8())).view(bool)
    kind = "float64" if array.type == pa.float64() else str(array.type)
    if not len(array):
        return np.empty(0, kind)
    values = np.frombuffer(array.buffers()[1], kind, array.offset + len(array))[array.offset :]
    return np.where(as_numpy(array.is_null()), np.nan, values) if array.null_count else values


def quote(cell: object) -> str:
    """A user's text for a message: short, and with nothing that a terminal would act on."""
    text = str(cell)
    return repr(text if len(text) <= 40 else text[:40] + "...")


def text_array(texts: list[str]) -> pa.Array:
    """`pa.array(texts)` without importing pandas."""
    encoded = list(map(str.encode, texts))
    offsets = np.cumsum([0, *map(len, encoded)], dtype=np.int32)
    buffers = pa.py_buffer(offsets), pa.py_buffer(b"".join(encoded))
    return pa.StringArray.from_buffers(len(texts), *buffers)
