"""Time columns. A history has few distinct dates and clock times, so only those are parsed."""

import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurotrade.market.reading.cells import as_numpy, decimal_marks, quote, tidy
from neurotrade.market.reading.options import DATE_ORDERS, hint
from neurotrade.market.times import DAY, HOUR, LATEST, MINUTE
from neurotrade.market.validation import Floats, Seconds, Where
from neurotrade.runtime.errors import InputError

_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec".split()  # noqa: SIM905
_MARK = r"(?:st|nd|rd|th)?[-./, 年月]+"
_WORD = f"(?:{'|'.join(_MONTHS)})[a-z]*"
# These patterns suit both Python and Arrow, and expect lower case.
_DATE = (
    r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*[., ]+)?"
    rf"(?P<a>\d{{4}}|\d\d?|{_WORD})(?P<mark>{_MARK})(?P<b>\d\d?|{_WORD})"
    rf"(?:{_MARK}(?P<c>\d{{4}}|\d\d?))?[.,日]?"
)
_COMPACT_DATE = r"((?:18|19|20|21)\d\d|\d\d)([0-3]\d)(\d\d)"
_ZONE = r" *(?P<zone>[a-z/_]*) *(?:(?P<sign>[+-])(?P<ahead>\d\d?)(?::?(?P<and_minutes>[0-5]\d))?)?"
_CLOCK = (
    r"(?P<hour>\d\d?)(?:[:.](?P<minute>[0-5]\d)(?:[:.](?P<second>[0-5]\d)(?:[.,:]\d+)?)?)?"
    rf"(?:[ -]*(?P<half>[ap])\.?m\.?)?{_ZONE}"
)
# Where the clock begins: at "9:30", "9.30" or "9 am" after a gap, or after a date of digits alone.
_CUTS = (
    r"(?P<date>\d{8}|\d{6})(?P<clock>(?:[ t_]+.*|\d{4}|\d{6})?)",
    r"(?P<date>.*?)(?P<clock>(?:[ t_]+(?:\d\d?(?::\d|\.\d\d(?:\.\d\d)?$|[ -]?[ap]m)|\d{6}).*)?)",
)
_SPREADSHEET_EPOCH = -25_569 * DAY  # 1899-12-30


def _cut(text: str) -> tuple[str, str]:
    match = next(filter(None, (re.fullmatch(cut, text, re.DOTALL) for cut in _CUTS)))
    return match["date"], match["clock"]


@lru_cache(maxsize=1_024)
def kind(cell: str) -> str | None:
    """What a cell could be: "date", "datetime", "clock", or "count" (of seconds or days)."""
    text = unicodedata.normalize("NFKC", cell).strip().lower()
    if not text or len(text) > 64:
        return None
    date, clock = _cut(text)
    compact = re.fullmatch(_COMPACT_DATE, date)
    if text.isdigit() and len(text) > 8:
        dated = re.fullmatch(r"(19|20)\d\d(0\d|1[0-2])[0-3]\d[0-2]\d[0-5]\d([0-5]\d)?", text)
        return "datetime" if dated else "count"
    if compact or (re.fullmatch(_DATE, date) and not decimal_marks(date)):
        return "datetime" if clock else "date"
    if ":" in text and re.fullmatch(_CLOCK, text):
        return "clock"
    return "count" if decimal_marks(text) else None


def split(texts: pa.Array) -> tuple[pa.Array, pa.Array]:
    """Date-and-time texts as dates and clock times, both dictionary-encoded."""
    if len(texts):  # nearly always, every date is as wide as the first
        width = len(_cut(texts[0].as_py().lower())[0].encode())
        raw = texts.view(pa.binary())
        parts = [
            pc.binary_slice(raw, *at).dictionary_encode() for at in ((0, width), (width, 2**30))
        ]
        dates, clocks = (part.dictionary.view(pa.string()) for part in parts)
        if pc.all(pc.string_is_ascii(dates)).as_py() and (
            _all_match(dates, rf"\S{{{width}}}|") and _all_match(clocks, r"([ Tt_]\d\d?:.*)?")
        ):
            return (
                pa.DictionaryArray.from_arrays(parts[0].indices, dates, safe=False),
                pa.DictionaryArray.from_arrays(parts[1].indices, clocks, safe=False),
            )
    texts = tidy(texts)
    digits, general = (pc.extract_regex(texts, f"(?s)^{cut}$") for cut in _CUTS)
    found = pc.coalesce(digits, general)
    return found.field("date").dictionary_encode(), found.field("clock").dictionary_encode()


def _all_match(texts: pa.Array, pattern: str) -> bool:
    return bool(as_numpy(pc.match_substring_regex(texts, f"^(?:{pattern})$")).all())


@dataclass(frozen=True)
class Spellings:
    """A column of texts: the distinct ones, and for each row which of them it holds."""

    texts: pa.Array
    rows: NDArray[np.int32]
    where: Where

    @classmethod
    def of(cls, parts: Sequence[pa.Array], kept: NDArray[np.bool_] | None, where: Where) -> Self:
        whole = pa.chunked_array(parts).unify_dictionaries().combine_chunks()
        texts, rows = whole.dictionary, as_numpy(whole.indices)
        if kept is not None:  # what only the dropped rows hold must not be judged
            used = np.zeros(len(texts), bool)
            used[rows := rows[kept]] = True
            bits = pa.py_buffer(np.packbits(used, bitorder="little"))
            texts = texts.filter(pa.Array.from_buffers(pa.bool_(), len(used), [None, bits]))
            rows = (used.cumsum(dtype=np.int32) - 1)[rows]
        return cls(texts, rows, where)

    def first(self, chosen: NDArray[np.bool_]) -> tuple[str, str]:
        """The first row that holds one of the chosen texts, and that text."""
        row = int(chosen[self.rows].argmax())
        return self.where(row), quote(self.texts[int(self.rows[row])].as_py().strip())


class _Groups:
    """The named groups of a pattern in each of some texts."""

    def __init__(self, texts: pa.Array, pattern: str) -> None:
        self._found = pc.extract_regex(texts, f"^(?:{pattern})$")
        self.matched = as_numpy(self._found.is_valid())

    def lengths(self, name: str) -> NDArray[np.int32]:
        return as_numpy(pc.binary_length(self._found.field(name)))

    def are(self, name: str, pattern: str) -> NDArray[np.bool_]:
        return as_numpy(pc.match_substring_regex(self._found.field(name), f"^(?:{pattern})$"))

    def numbers(self, name: str) -> NDArray[np.int64]:
        """0 for an empty group, and a month's number for its name."""
        texts = self._found.field(name)
        if self.are(name, "[a-z]+").any():
            for number, month in enumerate(_MONTHS, 1):
                texts = pc.replace_substring_regex(texts, f"^{month}.*", str(number))
        return as_numpy(pc.ascii_lpad(texts, 1, "0").cast(pa.int64()))


def parse_dates(dates: Spellings, order: str | None) -> Seconds:
    """Midnight of each row's date. One order of day, month and year holds for the whole file."""
    texts = pc.replace_substring_regex(tidy(dates.texts), f"^{_COMPACT_DATE}$", r"\1-\2-\3")
    groups = _Groups(texts, _DATE)
    fields = [groups.numbers(name) for name in "abc"]
    lengths = [groups.lengths(name) for name in "abc"]
    words = [groups.are(name, "[a-z]+") for name in "ab"]
    year_first = (lengths[0] == 4) & ~words[0]
    fields[2] = fields[2] + (year_first & (lengths[2] == 0))  # "2024-03" is the month's first day

    days, valid, years = {}, {}, {}
    for name in DATE_ORDERS:
        year, month, day, year_digits = (
            np.where(year_first, parts["ymd".index(letter)], parts[name.index(letter)])
            for parts, letter in ((fields, "y"), (fields, "m"), (fields, "d"), (lengths, "y"))
        )
        year = year + np.where(year_digits == 2, np.where(year < 69, 2000, 1900), 0)
        months = ((year - 1970) * 12 + month - 1).view("M8[M]")
        dated = months.astype("M8[D]") + (day - 1).view("m8[D]")
        exists = (month >= 1) & (month <= 12) & (dated.astype("M8[M]") == months)
        word_is_month = year_first | ~words[1 if name == "mdy" else 0]
        valid[name] = groups.matched & np.isin(year_digits, (2, 4)) & exists & word_is_month
        days[name], years[name] = dated.view(np.int64), len(set(year.tolist()))

    dotted = groups.are("mark", r"\. ?")[~year_first].all() and not words[0].any()
    orders = [order] if order else ["dmy", "ymd"] if dotted else list(DATE_ORDERS)
    if not (fitting := [name for name in orders if valid[name].all()]):
        best = max(orders, key=lambda name: valid[name].sum())
        place, text = dates.first(~valid[best])
        other = next((name for name in DATE_ORDERS if valid[name].all()), None)
        remedy = (
            f"If the order is {other}, say {hint('date_order', other)}."
            if other
            else "Correct or remove that bar."
        )
        raise InputError(f"The date of {place}, {text}, is no date (read as {best}). {remedy}")
    # Taking the day for a two-digit year would spread neighbouring days over many years.
    fitting = [name for name in fitting if years[name] == min(map(years.__getitem__, fitting))]
    if (unsettled := days[fitting[0]] != days[fitting[-1]]).any():
        place, text = dates.first(unsettled)
        first = {"ymd": "year", "dmy": "day", "mdy": "month"}
        choices = " or ".join(f"{hint('date_order', n)} for {first[n]} first" for n in fitting)
        raise InputError(
            f"Nothing tells the order of day, month and year in dates such as {text} ({place}). "
            f"Say {choices}."
        )
    return (days[fitting[0]] * DAY)[dates.rows]


def parse_clocks(clocks: Spellings, own_column: bool) -> tuple[NDArray[np.int32], bool]:
    """Each row's seconds after midnight, and whether they are UTC because the texts say so."""
    texts = pc.utf8_ltrim(tidy(clocks.texts), " t_")
    lengths = as_numpy(pc.binary_length(texts))
    if _all_match(texts, r"\d*") and lengths.max() > 2:  # spreadsheets drop the leading zeros
        texts = pc.ascii_lpad(texts, 6 if lengths.max() > 4 else 4, "0")
    texts = pc.replace_substring_regex(texts, r"^(\d\d)(\d\d)(\d\d)", r"\1:\2:\3")
    texts = pc.replace_substring_regex(texts, r"^(\d\d)(\d\d)", r"\1:\2")
    groups = _Groups(texts, f"{_CLOCK}|")
    hours = groups.numbers("hour")
    of_twelve = groups.lengths("half") > 0
    seconds = np.where(of_twelve, hours % 12 + 12 * groups.are("half", "p"), hours) * HOUR
    seconds += groups.numbers("minute") * MINUTE + groups.numbers("second")
    wrong = ~groups.matched | (seconds > DAY) | (of_twelve & (hours > 12))
    if own_column and lengths.any():
        wrong |= lengths == 0
    if wrong.any():
        place, text = clocks.first(wrong)
        raise InputError(
            f'The time of {place}, {text}, is no time of day like "14:30". '
            "Correct or remove that bar."
        )
    zoned = (groups.lengths("sign") > 0) | groups.are("zone", "z|utc|gmt")
    if zoned.any() and not zoned.all():
        place, text = clocks.first(~zoned)
        raise InputError(
            f"The time of {place}, {text}, has no offset from UTC, though other times have one. "
            "Write all times alike."
        )
    ahead = groups.numbers("ahead") * HOUR + groups.numbers("and_minutes") * MINUTE
    seconds -= np.where(groups.are("sign", "-"), -ahead, ahead)
    return seconds.astype(np.int32)[clocks.rows], bool(zoned.any())


def parse_counts(counts: Floats, where: Where) -> tuple[Seconds, bool]:
    """Times given as numbers, and whether they are UTC: epochs are, a spreadsheet's days not."""
    if not (usable := np.abs(counts) < 1e19).all():
        raise InputError(
            f"The time of {where(int(usable.argmin()))} is missing. Correct or remove that bar."
        )
    least, most = counts.min(), np.abs(counts).max()
    if least >= 10_000 and most < 80_000:
        seconds = np.rint(counts * DAY)
        minutes = np.rint(seconds / MINUTE) * MINUTE
        # A day's fraction printed to four or five decimals is some seconds off.
        seconds = minutes if np.abs(seconds - minutes).max() <= 5 else seconds
        return seconds.astype(np.int64) + _SPREADSHEET_EPOCH, False
    if most < 1e8:
        raise InputError(
            f"The time of {where(0)}, {counts[0]:.12g}, is neither a date nor seconds since 1970. "
            f"Name the column of times with {hint('columns', 'time=NAME')}."
        )
    # The size tells seconds from milli-, micro- and nanoseconds, and some files change unit midway.
    steps, units = [1e11, 1e14, 1e17], np.array([1, 1e3, 1e6, 1e9])
    first, last = np.searchsorted(steps, [least, most])
    mixed = first != last and least > 5e8 * units[first]
    unit = units[np.searchsorted(steps, counts) if mixed else last]
    return np.floor(np.minimum(counts / unit + 1e-4, LATEST + 1)).astype(np.int64), True
