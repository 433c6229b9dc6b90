"""From bars of one length to those of another."""

from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from neurotrade.market import asks, times
from neurotrade.market.validation import Floats, Seconds

_RULES = {"high": np.maximum, "low": np.minimum, "volume": np.add, "spread": np.minimum}


def resampled(
    seconds: Seconds, columns: Mapping[str, Floats], length: int
) -> tuple[Seconds, dict[str, Floats]]:
    """The times and the columns of bars of `length` seconds, as MetaTrader builds them."""
    monthly = length % times.MONTH == 0
    origin = times.FIRST_SUNDAY if length % times.WEEK == 0 and not monthly else 0
    step = times.DAY if monthly else length
    first = _run_starts((seconds - origin) // step)
    opened = (seconds[first] - origin) // step * step + origin
    if monthly:  # the calendar is slow, so it is asked once a day
        months = opened.view("M8[s]").astype("M8[M]").view(np.int64)
        months -= months % (length // times.MONTH)
        days = _run_starts(months)
        first, opened = first[days], months[days].view("M8[M]").astype("M8[s]").view(np.int64)
    last = np.append(first, len(seconds))[1:] - 1
    roles = {name: price for price, name in asks.quoted_columns(tuple(columns))}

    def joined(role: str, values: Floats) -> Floats:
        if role in _RULES:
            return _RULES[role].reduceat(values, first)
        return values[first if role == "open" else last]

    return opened, {name: joined(roles.get(name, name), v) for name, v in columns.items()}


def among_longer_bars(seconds: Seconds, length: int) -> NDArray[np.bool_]:
    """Marks the periods in which all bars are further apart than `length`."""
    close = np.flatnonzero(np.diff(seconds) <= 1.5 * length)
    if not len(close):
        return np.ones(len(seconds), bool)
    longer = np.zeros(len(seconds), bool)
    edges = np.concatenate(([-2], close, [len(seconds)]))
    for place in np.flatnonzero(np.diff(edges) > 8):  # fewer may be those of a thin market
        longer[edges[place] + 2 : edges[place + 1]] = True
    return longer


def _run_starts(values: NDArray[np.int64]) -> NDArray[np.intp]:
    starts = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=starts[1:])
    return starts.nonzero()[0]
