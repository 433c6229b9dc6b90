"""The built-in features. A new one is a function here, and its name in __init__.pyi."""

import functools
import inspect
from collections.abc import Callable
from typing import ParamSpec

from neurotrade.features.feature import Feature, bar, column
from neurotrade.features.feature import period as checked
from neurotrade.market.indicators import APPLIED_PRICES, AVERAGES, price_from
from neurotrade.runtime import checks

Source = Feature | str  # text is an applied price, such as "typical", or a column's name
# In the order of TimePart in cpp/features/operations.cpp.
TIME_PARTS = (
    "hour",
    "weekday",
    "day",
    "month",
    "days_left",
    "minute",
    "hour_of_week",
    "part_of_week",
)

BUILT_IN: dict[str, Callable[..., object]] = {"column": column}

TIME, OPEN, HIGH, LOW, CLOSE, VOLUME = map(bar, ("time", "open", "high", "low", "close", "volume"))

_Arguments = ParamSpec("_Arguments")


def _built_in(function: Callable[_Arguments, Feature]) -> Callable[_Arguments, Feature]:
    """Names the feature after the call that makes it, so that equal calls give equal names."""
    signature = inspect.signature(function)

    @functools.wraps(function)
    def named(*first: _Arguments.args, **others: _Arguments.kwargs) -> Feature:
        feature, given = function(*first, **others), signature.bind(*first, **others).arguments
        words = []
        for name, parameter in signature.parameters.items():
            value = given.get(name, parameter.default)
            text = repr(value) if isinstance(value, str) else str(value)
            if parameter.kind is not parameter.KEYWORD_ONLY:
                words.append(text)
            elif value != parameter.default:
                words.append(f"{name}={text}")
        return feature.named(f"{function.__name__}({', '.join(words)})")

    BUILT_IN[function.__name__] = named
    return named


@_built_in
def price(kind: str = "close") -> Feature:
    """A price of the bar: close, open, high, low, median, typical or weighted."""
    return price_from(kind, OPEN, HIGH, LOW, CLOSE)


@_built_in
def moving_average(period: int, *, method: str = "sma", of: Source = "close") -> Feature:
    """A moving average over `period` bars.

    method: The kind of average: "sma", "ema", "smma" or "lwma".
    of: What is averaged: the name of a price, the name of a column, or another feature. The other
        features take `of` in the same way.
    """
    method, period = checks.choice("average", method, AVERAGES), checked("period", period)
    return Feature(method, [_source(of)], [period], 0 if method == "ema" else period - 1)


@_built_in
def rsi(period: int = 14, *, of: Source = "close") -> Feature:
    """The relative strength index, from 0 to 100."""
    return Feature("rsi", [_source(of)], [period := checked("period", period)], period)


@_built_in
def cci(period: int = 14, *, of: Source = "typical") -> Feature:
    """The commodity channel index."""
    return Feature("cci", [_source(of)], [period := checked("period", period)], period - 1)


@_built_in
def atr(period: int = 14) -> Feature:
    """The average true range, as a difference of prices. It is a simple mean."""
    return Feature("atr", [HIGH, LOW, CLOSE], [period := checked("period", period)], period)


@_built_in
def macd(
    fast: int = 12, slow: int = 26, *, signal: int | None = None, of: Source = "close"
) -> Feature:
    """The main line of the MACD. If you give `signal`, the signal line of that period."""
    main = moving_average(fast, method="ema", of=of) - moving_average(slow, method="ema", of=of)
    return main if signal is None else moving_average(signal, of=main)


@_built_in
def stochastic(k: int = 5, slowing: int = 3, *, d: int | None = None) -> Feature:
    """The main line of the stochastic. If you give `d`, the signal line of that period."""
    periods = checked("k", k), checked("slowing", slowing)
    main = Feature("stochastic", [HIGH, LOW, CLOSE], periods, sum(periods) - 2)
    return main if d is None else moving_average(d, of=main)


@_built_in
def fractal(side: str = "up") -> Feature:
    """1 when an "up" or a "down" fractal becomes known, two bars after its peak. Otherwise 0."""
    up = checks.choice("side", side, ("up", "down")) == "up"
    return Feature("peak", [HIGH if up else -LOW], (), 4)


@_built_in
def returns(bars: int = 1, *, of: Source = "close") -> Feature:
    """The log return: the logarithm of the value divided by the value `bars` bars earlier."""
    logarithm = _source(of).log()
    return logarithm - logarithm.lag(bars)


@_built_in
def mean_return(period: int, *, method: str = "ema", of: Source = "close") -> Feature:
    """The moving average of the returns of single bars."""
    return moving_average(period, method=method, of=returns(1, of=of))


@_built_in
def volatility(period: int = 24, *, of: Source = "close") -> Feature:
    """The root mean square of the last `period` returns."""
    return moving_average(period, of=returns(1, of=of) * returns(1, of=of)).sqrt()


@_built_in
def bar_range(bars: int = 1) -> Feature:
    """The highest high minus the lowest low of the last bars, divided by the close."""
    highest, lowest = _extremes(bars)
    return (highest - lowest) / CLOSE


@_built_in
def position_in_range(bars: int = 1) -> Feature:
    """The place of the close in the range of the last bars: -1 at the low, 1 at the high."""
    highest, lowest = _extremes(bars)
    return ((CLOSE - lowest) - (highest - CLOSE)) / (highest - lowest)


@_built_in
def relative_volume(period: int = 24) -> Feature:
    """(volume - average) / (volume + average), from -1 to 1. It is 0 without volumes."""
    average = moving_average(period, of=VOLUME)
    return (VOLUME - average) / (VOLUME + average)


@_built_in
def calendar(part: str) -> Feature:
    """A part of the time at which the bar opened.

    part: One of "minute", "hour", "weekday" (Sunday is 0), "hour_of_week", "part_of_week" (each
        part has six hours), "day", "month" and "days_left" (in the month, after that day).
    """
    return Feature("calendar", [TIME], [TIME_PARTS.index(checks.choice("part", part, TIME_PARTS))])


@_built_in
def hours(first: int, last: int) -> Feature:
    """1 if the bar opens at hour `first` or later, and before hour `last`. Otherwise 0."""
    first, last = (
        checks.whole_number("first", first, 0, 23),
        checks.whole_number("last", last, 0, 24),
    )
    inside = [int((hour - first) % 24 < ((last - first) % 24 or 24)) for hour in range(24)]
    return Feature("lookup", [calendar("hour")], inside)


def _source(given: Source) -> Feature:
    if isinstance(given, Feature):
        return given
    return price(given) if isinstance(given, str) and given in APPLIED_PRICES else column(given)


def _extremes(bars: int) -> tuple[Feature, Feature]:
    bars = checked("bars", bars)
    return Feature("highest", [HIGH], [bars], bars - 1), Feature("lowest", [LOW], [bars], bars - 1)
