"""MetaTrader 5's indicators. Each value uses only its own and earlier bars, and is NaN in warm-up.

An indicator of one price takes an array, or `Bars` for MetaTrader's default price. Leading NaNs
count as warm-up, so one indicator can feed another.
"""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from neurotrade._core import indicators as core
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats, as_floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, unknown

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

# Each in the order of its enum in the core.
APPLIED_PRICES = ("close", "open", "high", "low", "median", "typical", "weighted")
AVERAGES = ("sma", "ema", "smma", "lwma")
_INDICATORS = ("moving_average", "rsi", "cci", "atr", "macd", "stochastic", "fractals")


class Lines(NamedTuple):
    main: Floats
    signal: Floats


class Fractals(NamedTuple):
    up: Floats
    down: Floats


def applied_price(bars: Bars, kind: str = "close") -> Floats:
    """A price of each bar: also median (H+L)/2, typical (H+L+C)/3 and weighted (H+L+2C)/4."""
    return core.applied_prices(
        _position("applied price", kind, APPLIED_PRICES), bars.open, bars.high, bars.low, bars.close
    )


def moving_average(price: ArrayLike | Bars, period: int, method: str = "sma") -> Floats:
    """The average that `method` names: "sma", "ema", "smma" or "lwma"."""
    return _run("moving_average", _one(price), {"period": period}, method=method)[0]


def sma(price: ArrayLike | Bars, period: int) -> Floats:
    """The mean of the last `period` prices."""
    return moving_average(price, period, "sma")


def ema(price: ArrayLike | Bars, period: int) -> Floats:
    """The exponential average with the rate 2 / (period + 1), starting at the first price."""
    return moving_average(price, period, "ema")


def smma(price: ArrayLike | Bars, period: int) -> Floats:
    """Wilder's average: the rate is 1 / period, starting at the mean of `period` prices."""
    return moving_average(price, period, "smma")


def lwma(price: ArrayLike | Bars, period: int) -> Floats:
    """The last `period` prices weighted 1, 2, ... up to the newest."""
    return moving_average(price, period, "lwma")


def rsi(price: ArrayLike | Bars, period: int = 14) -> Floats:
    """The relative strength index, from 0 to 100; 50 if the price has never moved."""
    return _run("rsi", _one(price), {"period": period})[0]


def cci(price: ArrayLike | Bars, period: int = 14) -> Floats:
    """The commodity channel index; 0 in a flat window. Of `Bars` it takes the typical price."""
    price = applied_price(price, "typical") if isinstance(price, Bars) else price
    return _run("cci", _one(price), {"period": period})[0]


def atr(high: ArrayLike, low: ArrayLike, close: ArrayLike, period: int = 14) -> Floats:
    """The simple mean of the true range, as in MetaTrader: not Wilder's average."""
    return _run("atr", {"high": high, "low": low, "close": close}, {"period": period})[0]


def macd(price: ArrayLike | Bars, fast: int = 12, slow: int = 26, signal: int = 9) -> Lines:
    """The fast EMA less the slow one, and as in MetaTrader its simple mean as the signal."""
    periods = {"fast": fast, "slow": slow, "signal": signal}
    return Lines(*_run("macd", _one(price), periods, lines=2))


def stochastic(
    high: ArrayLike,
    low: ArrayLike,
    close: ArrayLike,
    k: int = 5,
    d: int = 3,
    slowing: int = 3,
    method: str = "sma",
) -> Lines:
    """The stochastic oscillator, from 0 to 100; 100 in a flat window.

    `d` and `method` shape only the signal. For MetaTrader's Close/Close field, give the close
    three times.
    """
    prices = {"high": high, "low": low, "close": close}
    periods = {"k": k, "slowing": slowing, "d": d}
    return Lines(*_run("stochastic", prices, periods, lines=2, method=method))


def fractals(high: ArrayLike, low: ArrayLike) -> Fractals:
    """1 where a fractal becomes known, else 0: two bars after the one that a chart marks."""
    return Fractals(*_run("fractals", {"high": high, "low": low}, {}, lines=2))


def _one(price: ArrayLike | Bars) -> dict[str, ArrayLike]:
    return {"price": price.close if isinstance(price, Bars) else price}


def _position(what: str, name: str, known: Sequence[str]) -> int:
    if str(name).lower() not in known:
        raise unknown(what, name, known)
    return known.index(name.lower())


def _run(
    indicator: str,
    prices: Mapping[str, ArrayLike],
    periods: Mapping[str, int],
    lines: int = 1,
    method: str = "sma",
) -> list[Floats]:
    lengths = [checks.whole_number(name, periods[name], 1, core.LONGEST_PERIOD) for name in periods]
    inputs: list[Floats] = []
    for name, values in prices.items():
        inputs.append(as_floats(name, values, len(inputs[0]) if inputs else None))
    first = max(map(_warm_up, inputs))
    outputs = [np.empty_like(inputs[0]) for _ in range(lines)]
    for output in outputs:
        output[:first] = np.nan
    if not core.run(
        _INDICATORS.index(indicator),
        [*lengths, 1, 1, 1][:3],
        _position("average", method, AVERAGES),
        [values[first:] for values in (3 * inputs)[:3]],
        [values[first:] for values in (2 * outputs)[:2]],
    ):
        row, column = np.argwhere(~(np.abs(np.column_stack(inputs)[first:]) < 1e300))[0]
        raise InputError(
            f"The {list(prices)[column]} of row {first + row} is {inputs[column][first + row]}. "
            "An indicator needs finite values; only leading ones may be NaN."
        )
    return outputs


def _warm_up(values: Floats) -> int:
    if not len(values) or not np.isnan(values[0]):
        return 0
    return int(np.isnan(values).argmin()) or len(values)
