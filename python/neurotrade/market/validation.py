"""The checks that the numbers of bars must pass. Every error names the column and the row."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.market.times import EARLIEST, LATEST, format_time
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_BARS

Floats = NDArray[np.float64]
Seconds = NDArray[np.int64]
Where = Callable[[int], str]  # names a row to the user: "row 3", or "line 5" in a file

PRICES = ("open", "high", "low", "close")
AMOUNTS = ("volume", "spread")
NOT_FEATURES = frozenset((*PRICES, "spread"))  # the columns that a model refuses as they are
LARGEST_PRICE = 1e12
LARGEST_VALUE = 1e18  # its square still fits a float32


def check_count(bars: int) -> None:
    if bars > MAX_BARS:
        raise InputError(
            f"There are more than {MAX_BARS:,} bars, which is the limit. "
            "Use a shorter period or a longer timeframe."
        )


def check_time_order(name: str, values: Any) -> None:
    """Values count by position, so a Series that is newest first would look ahead."""
    index = getattr(values, "index", None)
    dated = getattr(index, "inferred_type", None) in ("datetime64", "datetime", "date", "period")
    if dated and not values.index.is_monotonic_increasing:
        raise InputError(f"{name} must be in order of time, as bars are. Use sort_index().")


def as_floats(name: str, values: Any, length: int | None = None, copy: bool = False) -> Floats:
    """One column as contiguous float64: the array itself if it is that already, unless `copy`."""
    check_time_order(name, values)
    try:
        if np.asarray(values).dtype.kind in "cmMV":
            raise TypeError("these are not real numbers")
        column = np.array(values, np.float64, order="C", copy=copy or None)
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"{name} must hold numbers: {error}.") from error
    if column.ndim != 1 or length not in (None, len(column)):
        count = "" if length is None else f" ({length:,})"
        raise InputError(
            f"{name} must have one value for each bar{count}, but its shape is {column.shape}."
        )
    return column


def check_values(columns: Mapping[str, Floats], where: Where) -> None:
    """Check the prices, and volume and spread where `columns` has them."""
    for name in PRICES:
        prices = columns[name]
        if not (prices.min() > 0 and prices.max() <= LARGEST_PRICE):  # NaN fails both
            row = int(np.argmin((prices > 0) & (prices <= LARGEST_PRICE)))
            value = "missing (NaN)" if np.isnan(prices[row]) else f"{prices[row]:g}"
            raise InputError(
                f"The {name} of {where(row)} is {value}. A price must be a finite number above 0 "
                f"and at most {LARGEST_PRICE:g}. Correct or remove that bar."
            )
    high, low = columns["high"], columns["low"]
    if (inverted := high < low).any():
        row = int(inverted.argmax())
        raise InputError(
            f"The high of {where(row)} ({high[row]}) is below its low ({low[row]}). "
            "Correct that bar, or check the order of the columns."
        )
    for name in AMOUNTS:
        amounts = columns.get(name)
        if amounts is not None and not (amounts.min() >= 0 and amounts.max() <= LARGEST_VALUE):
            row = int(np.argmin((amounts >= 0) & (amounts <= LARGEST_VALUE)))
            raise InputError(
                f"The {name} of {where(row)} is {amounts[row]:g}. It must lie between 0 and "
                f"{LARGEST_VALUE:g}. Correct that bar, or leave the column out."
            )


def without_missing_amounts(columns: Mapping[str, Floats]) -> dict[str, Floats]:
    """A missing volume or spread counts as 0, and a column with nothing in it as no column."""
    filled = dict(columns)
    for name in AMOUNTS:
        if name in filled and (missing := np.isnan(filled[name])).any():
            filled[name] = np.where(missing, 0.0, filled[name])
            if missing.all():
                del filled[name]
    return filled


def check_time_range(seconds: Seconds, where: Where) -> None:
    if seconds.min() < EARLIEST or seconds.max() > LATEST:  # NaT is the smallest integer
        row = int(np.argmax((seconds < EARLIEST) | (seconds > LATEST)))
        raise InputError(
            f"The time of {where(row)} is missing or outside the years 1 to 9999. "
            "Correct or remove that bar."
        )


def check_rising(seconds: Seconds) -> None:
    if (stalled := seconds[1:] <= seconds[:-1]).any():
        row = int(stalled.argmax()) + 1
        fault = "a duplicate of" if seconds[row] == seconds[row - 1] else "earlier than"
        raise InputError(
            f"The time of row {row} ({format_time(seconds[row])}) is {fault} the one before it. "
            "Give one bar for each time, oldest first. Bars.from_frame sorts the rows for you."
        )
