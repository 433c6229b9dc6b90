"""Numbers, dates and times of day as people write them, where Arrow's casts refuse them."""

import datetime as dt
import re
import unicodedata
from functools import lru_cache
from math import isnan, nan

from neurotrade.market.times import DAY, HOUR, MINUTE

# With "a" and "p" for the halves of the day in Chinese, Japanese and Korean.
_ASCII = str.maketrans("\u2212\u2013\u2019€£¥₹₽年月日上前전下後후午오", "--'$$$$$-- aaappp  ")
_EPOCH = dt.date(1970, 1, 1)
_LONGEST = 100
_NO_VALUES = ("", "-", "--", ".", "#n/a", "n/a", "na", "<na>", "nan", "nat", "none", "null")
_WORDS = dict.fromkeys(_NO_VALUES, nan) | {"true": 1.0, "false": 0.0}
_NUMBERS = {
    decimal: re.compile(
        rf"([-+]?)(?=\{decimal}?\d)(\d*|[1-9]\d{{0,2}}(?:[{other} ']\d\d\d?)*[{other} ']\d{{3}})"
        rf"(?:\{decimal}(\d*))?(?: *([kmb])|e([-+]?\d{{1,5}}))?",
        re.ASCII,
    )
    for decimal, other in (".,", ",.")
}
_LOSS = re.compile(r"\((.+)\)|(.*\d)-")  # as accountants write one
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
_MONTH, _FIELD, _GAP = rf"(?:{_MONTHS})[a-z]*", r"\d\d?(?:[a-z]{2})?", "[-./, ]"
DATE = re.compile(
    rf"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*{_GAP}*)?(?:"
    r"(?:(?:1[89]|2[01])\d\d|\d\d(?=\d{4}(?!\d)))[0-3]\d{3}"  # 20240308 and 240308
    rf"|(?:(?:\d\d)?{_FIELD}(?:{_GAP}+{_FIELD}{_GAP}|{_GAP}*{_MONTH})|{_MONTH}{_GAP}*{_FIELD}{_GAP})"
    rf"{_GAP}*\d{{1,4}}(?!\d)[.,]?|\d{{4}}{_GAP}*{_MONTH}$|\d{{4}}{_GAP}+\d\d?$)",
    re.ASCII,
)
_YEAR_FIRST = re.compile(r"(\d{4})[-./](\d\d)[-./](\d\d)", re.ASCII)
_HALF = r"(?:[-: ]*([ap])[. ]*m?(?![a-z])[. ]*)?"
_SIXTIETHS = r"(?:(?::|\.?(?=\d\d))(\d\d?+))?+"  # "130" and "14.3" may have lost a zero
_CLOCK = re.compile(
    rf"[ t_]*{_HALF}(\d\d?+){_SIXTIETHS}{_SIXTIETHS}(?(4)(?:[.,:]\d{{1,9}})?){_HALF}"
    rf" *([a-z/_]*) *(?:([-+])(\d\d?+){_SIXTIETHS})?",
    re.ASCII,
)


def tidy(cell: str) -> str:
    """In ASCII and lower case, and without the marks that keep it text in a spreadsheet."""
    text = cell if cell.isascii() else unicodedata.normalize("NFKC", cell).translate(_ASCII)
    if (text := text.strip().lstrip("'=")).startswith('"') and text.endswith('"'):
        text = text[1:-1]
    return text.strip().lower() if len(text) <= _LONGEST else "?"


def number(cell: str, decimal: str) -> float | None:
    """Of "7,051.6", "$12.50", "698.01K" or "(0.26)". NaN for "n/a", and None for other words."""
    text = tidy(cell).replace("$", "").replace("%", "").strip()
    if loss := _LOSS.fullmatch(text):
        text = "-" + (loss[1] or loss[2]).strip()
    if not (match := _NUMBERS[decimal].fullmatch(text)):
        return _WORDS.get(text)
    sign, whole, fraction, scale, power = match.groups("")
    digits = "".join(filter(str.isdigit, whole))
    return float(f"{sign}{digits}.{fraction}e{power or 3 * ' kmb'.find(scale)}")


def date_and_rest(cell: str) -> tuple[str, str]:
    """Parts "Fri, 8 Mar 2024 14:30" after the year. A cell without a date is all first part."""
    match = DATE.match(text := tidy(cell))
    return (match[0], text[match.end() :]) if match else (cell, "")


def days(cell: str) -> tuple[float, float, float]:
    """Since 1970, with the date read as ymd, dmy and mdy. NaN where there is no such day."""
    if plain := _YEAR_FIRST.fullmatch(cell):  # the usual form needs none of the slower steps below
        return (_day(*plain.groups()),) * 3
    date, rest = date_and_rest(cell)
    if not DATE.match(date) or isnan(clock(rest)[0]):
        return nan, nan, nan
    fields = re.findall(rf"\d+|{_MONTHS}", date)
    if len(digits := fields[0]) > 4:
        fields = [digits[:-4], digits[-4:-2], digits[-2:]]
    a, b, c = [*fields, "1"][:3]  # a month's bar may name no day
    ymd = _day(a, b, c)
    return (ymd, ymd, ymd) if len(a) == 4 else (ymd, _day(c, b, a), _day(c, a, b))


def _day(year: str, month: str, day: str) -> float:
    try:
        whole = int(year) + {2: 2000 if year < "69" else 1900, 4: 0}[len(year)]
        place = int(month) if month.isdigit() else _MONTHS.index(month) // 4 + 1
        return (dt.date(whole, place, int(day)) - _EPOCH).days if len(day) <= 2 else nan
    except (KeyError, OverflowError, ValueError):
        return nan


@lru_cache(maxsize=2**12)
def clock(cell: str) -> tuple[float, float]:
    """The seconds after midnight, and those ahead of UTC, of "T143000" or "2:30 PM GMT+0200".

    NaN stands for no time of day, and for no offset. Other zones' names leave the time as written.
    """
    if not (match := _CLOCK.fullmatch(tidy(cell) or "0")):
        return nan, nan
    hour, minute, second, hours, minutes = (int(match[n] or 0) for n in (2, 3, 4, 8, 9))
    half = match[1] or match[5]
    seconds = (hour % 12 + 12 * (half == "p") if half else hour) * HOUR + minute * MINUTE + second
    # No zone is 16 hours behind: "15:00-16:00" is a span of time.
    if seconds > DAY or max(minute, second, minutes) > 59 or hours > 14 or (half and hour > 12):
        return nan, nan
    ahead = (-1 if match[7] == "-" else 1) * (hours * HOUR + minutes * MINUTE)
    return seconds, ahead if match[7] or match[6] in ("z", "utc", "gmt") else nan


@lru_cache(maxsize=2**12)
def kind(cell: str) -> str:
    """One of "count", "date", "datetime", "clock" and "text"; or "" for a cell without a value."""
    text, (date, rest) = tidy(cell), date_and_rest(cell)
    values = [value for mark in ".," if (value := number(cell, mark)) is not None]
    if values and not text.isdigit():
        return "" if isnan(values[0]) else "count"
    dated, timed = DATE.match(text), not isnan(clock(rest or text)[0])
    if dated and not rest:
        return "date"
    if text.isdigit():
        exists = dated and not all(map(isnan, days(date)))
        return "datetime" if exists and timed and len(rest) in (4, 6) else "count"
    if dated:
        return "datetime" if timed or ":" in rest else "text"
    return "clock" if timed and re.search("[:map]", text) else "text"
