"""What a user gives to `Bars` and `Ticks`, as plain read-only arrays."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade.market import times, validation
from neurotrade.market.validation import AMOUNTS, PRICES, Seconds
from neurotrade.runtime.errors import InputError

OWN_COLUMNS = ("time", *PRICES, *AMOUNTS)


def frozen(values: NDArray[Any]) -> NDArray[Any]:
    if not values.flags.writeable:
        return values
    for array in (values, values.base):
        if isinstance(array, np.ndarray):
            array.setflags(write=False)
    return values.view()  # NumPy refuses to unlock a view of a locked array


def arrays_of_rates(rates: NDArray[np.void] | None) -> dict[str, Any]:
    """The MetaTrader5 package's array as `Bars.from_arrays` takes it."""
    if rates is None:
        raise InputError("MetaTrader5 returned None, not rates. Its last_error() says why.")
    fields = (rates.dtype.names or ()) if isinstance(rates, np.ndarray) else ()
    if not {"time", *PRICES} <= set(fields):
        raise InputError(
            "from_rates takes MetaTrader5's array with the fields time, open, high, low and "
            "close. For a DataFrame, use Bars.from_frame."
        )
    theirs = dict(zip(OWN_COLUMNS, ("time", *PRICES, "tick_volume", "spread"), strict=True))
    arrays = {name: rates[field] for name, field in theirs.items() if field in fields}
    if "real_volume" in fields and rates["real_volume"].any():
        arrays["real_volume"] = rates["real_volume"]
    return arrays


def checked_symbol(symbol: object) -> str | None:
    if not isinstance(symbol, str | None):
        raise InputError(f'symbol must be a name such as "EURUSD", not {symbol!r}.')
    return symbol


def name_row(seconds: Seconds, row: int) -> str:
    return f"row {row} ({times.format_time(seconds[row])})"


def as_array(name: str, values: ArrayLike) -> NDArray[Any]:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"{name} must have one value for each bar: {error}.") from error


def as_seconds(time: ArrayLike) -> Seconds:
    stamps = as_array("time", time)
    if stamps.ndim != 1 or not len(stamps):
        raise InputError(f"time must list one or more bars, but its shape is {stamps.shape}.")
    validation.check_count(len(stamps))
    if stamps.dtype.kind == "M":
        return stamps.astype("M8[s]").view(np.int64)
    if stamps.dtype.kind in "iu":
        return stamps.astype(np.int64)
    return times.many_to_seconds(stamps.tolist())


def extra_names(extra: Mapping[str, ArrayLike]) -> list[str]:
    if not hasattr(extra, "keys"):
        raise InputError(f"extra must map names to columns, not be a {type(extra).__name__}.")
    for name in extra:
        if not isinstance(name, str) or name in OWN_COLUMNS:
            raise InputError(f"An extra column needs a name of its own, as text: not {name!r}.")
    return list(extra)
