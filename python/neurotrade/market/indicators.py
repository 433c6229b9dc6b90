"""MetaTrader 5's indicators. Each value uses only its own bar and earlier bars.

A value is NaN during the warm-up. An indicator of one price takes an array, or `Bars` for
MetaTrader's default price. Leading NaNs count as warm-up, so one indicator can be the input of
another.
"""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurotrade._core import features as core
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats, as_floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

__all__ = [
    "APPLIED_PRICES",
    "AVERAGES",
    "Fractals",
    "Lines",
    "applied_price",
    "atr",
    "cci",
    "ema",
    "fractals",
    "lwma",
    "macd",
    "moving_average",
    "rsi",
    "sma",
    "smma",
    "stochastic",
]

APPLIED_PRICES = ("close", "open", "high", "low", "median", "typical", "weighted")
AVERAGES = ("sma", "ema", "smma", "lwma")

_LARGEST = 1e300  # of a value, so that a sum over any period is finite


class Lines(NamedTuple):
    """The two lines of an indicator. Each has a value for each bar.

    main: The main line.
    signal: The signal line, which is an average of the main line.
    """

    main: Floats
    signal: Floats


class Fractals(NamedTuple):
    """For each bar, 1 if a fractal becomes known at its close, and otherwise 0.

    up: The high of two bars earlier was a peak.
    down: The low of two bars earlier was a trough.
    """

    up: Floats
    down: Floats


def applied_price(bars: Bars, kind: str = "close") -> Floats:
    """A price of each bar.

    kind: "close", "open", "high", "low", "median" (H+L)/2, "typical" (H+L+C)/3 or "weighted"
        (H+L+2C)/4.
    """
    if not isinstance(bars, Bars):
        raise InputError(f"applied_price takes Bars, not {type(bars).__name__}.")
    return np.array(price_from(kind, bars.open, bars.high, bars.low, bars.close))


def price_from(kind: str, open: Any, high: Any, low: Any, close: Any) -> Any:
    """The applied price, of arrays or of features."""
    match kind := checks.choice("applied price", kind, APPLIED_PRICES):
        case "median":
            return (high + low) / 2
        case "typical":
            return (high + low + close) / 3
        case "weighted":
            return (high + low + close * 2) / 4
    return {"open": open, "high": high, "low": low, "close": close}[kind]


def moving_average(price: ArrayLike | Bars, period: int, method: str = "sma") -> Floats:
    """The average that `method` names: "sma", "ema", "smma" or "lwma"."""
    return _run(checks.choice("average", method, AVERAGES), _one(price), period=period)


def sma(price: ArrayLike | Bars, period: int) -> Floats:
    """The mean of the last `period` prices."""
    return moving_average(price, period, "sma")


def ema(price: ArrayLike | Bars, period: int) -> Floats:
    """The exponential average. Its rate is 2 / (period + 1), and it starts at the first price."""
    return moving_average(price, period, "ema")


def smma(price: ArrayLike | Bars, period: int) -> Floats:
    """The smoothed average. Its rate is 1 / period, and it starts as the simple mean."""
    return moving_average(price, period, "smma")


def lwma(price: ArrayLike | Bars, period: int) -> Floats:
    """The weighted mean of the last `period` prices. The weights are 1, 2, ... up to the newest."""
    return moving_average(price, period, "lwma")


def rsi(price: ArrayLike | Bars, period: int = 14) -> Floats:
    """The relative strength index, from 0 to 100. It is 50 if the price has never moved."""
    return _run("rsi", _one(price), period=period)


def cci(price: ArrayLike | Bars, period: int = 14) -> Floats:
    """The commodity channel index. It is 0 in a flat window. `Bars` give their typical price."""
    price = applied_price(price, "typical") if isinstance(price, Bars) else price
    return _run("cci", _one(price), period=period)


def atr(high: ArrayLike, low: ArrayLike, close: ArrayLike, period: int = 14) -> Floats:
    """The average true range. As in MetaTrader it is a simple mean, and not Wilder's average."""
    return _run("atr", {"high": high, "low": low, "close": close}, period=period)


def macd(price: ArrayLike | Bars, fast: int = 12, slow: int = 26, signal: int = 9) -> Lines:
    """The fast EMA minus the slow EMA. As in MetaTrader, the signal line is a simple mean."""
    main = _run("ema", _one(price), fast=fast) - _run("ema", _one(price), slow=slow)
    return Lines(main, _run("sma", _one(main), signal=signal))


def stochastic(
    high: ArrayLike,
    low: ArrayLike,
    close: ArrayLike,
    k: int = 5,
    d: int = 3,
    slowing: int = 3,
    method: str = "sma",
) -> Lines:
    """The stochastic oscillator, from 0 to 100. It is 100 in a flat window.

    `d` and `method` affect only the signal line. For MetaTrader's Close/Close setting, give the
    close three times.
    """
    main = _run("stochastic", {"high": high, "low": low, "close": close}, k=k, slowing=slowing)
    return Lines(main, _run(checks.choice("average", method, AVERAGES), _one(main), d=d))


def fractals(high: ArrayLike, low: ArrayLike) -> Fractals:
    """1 when a fractal becomes known, two bars after the bar that a chart marks. Otherwise 0."""
    highs, lows = _checked({"high": high, "low": low})
    return Fractals(_run("peak", _one(highs)), _run("peak", _one(-lows)))


def _one(price: ArrayLike | Bars) -> dict[str, ArrayLike]:
    return {"price": price.close if isinstance(price, Bars) else price}


def _run(operation: str, prices: dict[str, ArrayLike], **periods: int) -> Floats:
    """The prices and the periods are in the order in which the core takes them."""
    lengths = [checks.whole_number(*period, 1, core.LONGEST_PERIOD) for period in periods.items()]
    columns, count = _checked(prices), len(prices)
    step = operation, core.Operation(operation, lengths), range(count)
    return core.Pipeline(count, [step], [count]).doubles(columns, len(columns[0]))[0][:, 0]


def _checked(prices: dict[str, ArrayLike]) -> list[Floats]:
    checks.same_times(**prices)
    columns: list[Floats] = []
    for name, values in prices.items():
        columns.append(as_floats(name, values, len(columns[0]) if columns else None))
    first = max(int(np.append(np.isnan(column), False).argmin()) for column in columns)
    for name, column in zip(prices, columns, strict=True):
        if not (finite := np.abs(column[first:]) < _LARGEST).all():
            row = first + int(finite.argmin())
            raise InputError(
                f"The {name} of row {row} is {column[row]}. An indicator needs finite values. Only "
                "the first values may be NaN."
            )
    if len(columns) > 1 and first < len(columns[0]) and columns[0][first] < columns[1][first]:
        names = " ".join(prices)
        raise InputError(f"The high of row {first} is below its low. Give {names}, in order.")
    return columns
