"""Price jumps between two bars that come from an unadjusted split or a change of unit."""

import math
import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from neurotrade.market import asks, times
from neurotrade.market.digits import written_digits
from neurotrade.market.validation import PRICES, Floats, Seconds
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

Jumps = str | Mapping[Any, float] | None  # "adjust", "keep", or the ratio for each date

_SMALLEST = 1.46  # a split of 3 for 2, on a day with a gain. Shares do open 30% lower.
_ALWAYS = 1.8  # from this ratio on, the bar itself need not be calm
_FEWEST_BARS = 20
_SPLITS = (1.5, 2, 2.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 50, 200)
_USUAL_RATIOS = np.array([*_SPLITS, *10.0 ** np.arange(2, 10)])


class JumpError(InputError):
    """A jump for which the user has not said what to do."""


def find(seconds: Seconds, timeframe: int, columns: Mapping[str, Floats]) -> dict[int, float]:
    """For the first row after each jump: the close before it, divided by its open."""
    opens, closes = columns["open"], columns["close"]
    if len(opens) < _FEWEST_BARS or columns["high"].max() < _SMALLEST * columns["low"].min():
        return {}
    ratios = closes[:-1] / opens[1:]
    rows = np.flatnonzero((ratios > _SMALLEST) | (ratios < 1 / _SMALLEST))[:1_000] + 1
    return {
        row: float(ratios[row - 1])
        for row in rows.tolist()
        if _is_jump(row, seconds, timeframe, columns)
    }


def _is_jump(row: int, seconds: Seconds, timeframe: int, columns: Mapping[str, Floats]) -> bool:
    near = slice(max(0, row - 100), row + 100)
    opens, highs, lows, closes = (
        np.log(columns[n][near]) for n in ("open", "high", "low", "close")
    )
    at = row - near.start
    gaps, moves = np.abs(opens[1:] - closes[:-1]), np.abs(np.diff(closes))
    # One stray trade at an open or a close is no jump: the bars on both sides must differ too.
    size = min(gaps[at - 1], moves[at - 1], abs(opens[at] - opens[at - 1]) + math.log(1.2))
    usual = float(np.quantile(moves, 0.9))
    if (pause := seconds[row] - seconds[row - 1]) > max(times.WEEK, 3 * timeframe):
        expected = usual * math.sqrt(pause / np.diff(seconds[near]).clip(max=times.WEEK).mean())
        if size < 3 * expected:  # bars are missing, and the market has moved meanwhile
            return False
    # Prices that otherwise stand still are a made-up scenario.
    if np.count_nonzero(moves) < 5 or size < max(
        math.log(_SMALLEST) - 0.05, 4 * np.quantile(gaps, 0.9), 1.5 * usual
    ):
        return False
    if gaps[at - 1] > math.log(_ALWAYS):
        return True
    # After news the day is wild, while after a split it is like any other.
    ranges = highs - lows
    calm = ranges[at] < 2 * np.median(ranges)
    return bool(calm and abs(gaps[at - 1] - math.log(1.5)) < 0.04)


def ratios_to_apply(
    seconds: Seconds, found: Mapping[int, float], columns: Mapping[str, Floats], given: Jumps
) -> dict[int, float]:
    """The divisor of the prices before each row. Refuses jumps that `given` omits."""
    if isinstance(given, str) and "=" not in given:
        keep = checks.choice("treatment of jumps", given.strip(), ("adjust", "keep")) == "keep"
        return {} if keep else {row: _likely_ratio(ratio) for row, ratio in found.items()}
    stated = _stated(seconds, columns, {} if given is None else given)
    if open_rows := [row for row in found if row not in stated]:
        row, ratio = open_rows[0], _likely_ratio(found[open_rows[0]])
        date = times.format_time(seconds[row]).removesuffix(" 00:00")
        others = f" (the first of {len(open_rows):,} such jumps)" * (len(open_rows) > 1)
        raise JumpError(
            f"The price jumps from {columns['close'][row - 1]:g} to {columns['open'][row]:g} on "
            f"{date}{others}. This looks like a split that was not adjusted, or a change of unit. "
            'To bring the earlier prices to the later scale, give jumps="adjust" (--jumps '
            'adjust). If the price really moved so far, give jumps="keep" (--jumps keep). You can '
            f'also give the ratio of each jump, with 1 for a real move: jumps="{date}={ratio:.6g}".'
        )
    return {row: ratio for row, ratio in stated.items() if ratio != 1}


def adjusted(columns: Mapping[str, Floats], ratios: Mapping[int, float]) -> dict[str, Floats]:
    """The columns with all prices on the scale of the last bar."""
    divisors, splits = np.ones((2, len(columns["close"])))
    for row, ratio in ratios.items():
        divisors[:row] *= ratio
        splits[:row] *= ratio if 1 / 60 < ratio < 60 else 1  # another unit has the same points
    names = *PRICES, *(name for _, name in asks.quoted_columns(tuple(columns)))
    scaled = {name: columns[name] / divisors for name in names}
    if "spread" in columns:  # which counts the points of the prices, so those must stay
        latest = [columns[name][max(ratios) :] for name in PRICES]
        if (digits := written_digits(latest, float(latest[2].min()))) is not None:
            scaled = {
                name: values.round(digits).clip(10.0**-digits) for name, values in scaled.items()
            }
        scaled["spread"] = np.ceil(columns["spread"] / splits)
    return {**columns, **scaled}


def _likely_ratio(seen: float) -> float:
    """The usual ratio of a split or a unit, if one is near. Otherwise the whole jump."""
    size = max(seen, 1 / seen)
    nearest = float(_USUAL_RATIOS[np.abs(np.log(_USUAL_RATIOS / size)).argmin()])
    size = nearest if abs(math.log(nearest / size)) < 0.1 else size
    return size if seen > 1 else 1 / size


def _stated(seconds: Seconds, columns: Mapping[str, Floats], given: Any) -> dict[int, float]:
    """A date stands for the bar of that day that opens farthest from the last close."""
    if isinstance(given, str):
        pairs = (part.partition("=") for part in given.split(","))
        given = {date.strip(): _ratio(ratio) for date, _, ratio in pairs}
    if not isinstance(given, Mapping):
        raise InputError(
            f'jumps must be "adjust", "keep" or ratios by date, like {{"2020-08-31": 5}}, not '
            f"{given!r:.60}."
        )
    stated = {}
    for date, ratio in given.items():
        first, stop = np.maximum(seconds.searchsorted(times.span(date)), 1).tolist()
        if first >= stop:
            raise InputError(
                f"jumps names {date}, but no bar after the first opens then. Check that date."
            )
        gaps = np.log(columns["open"][first:stop] / columns["close"][first - 1 : stop - 1])
        row, ratio = first + int(np.abs(gaps).argmax()), checks.positive("A jump's ratio", ratio)
        if abs((gap := gaps[row - first]) + math.log(ratio)) > abs(gap):
            raise InputError(
                f"The prices on {date} do not fit a ratio of {ratio:g}: the last close is "
                f"{math.exp(-gap):.3g} times the next open. They may be adjusted already."
            )
        stated[row] = ratio
    return stated


def _ratio(text: str) -> Any:
    """Such as "5" or "3:2"."""
    number = r"\s*(\d+\.?\d*(?:e-?\d+)?)\s*"
    match = re.fullmatch(rf"{number}(?:[:/]{number})?", text)
    return float(match[1]) / (float(match[2] or 1) or math.nan) if match else text
