"""Ask prices among the extra columns of bars."""

import functools
import re
from collections.abc import Iterable, Mapping

import numpy as np

from neurotrade.market.validation import PRICES, Floats
from neurotrade.runtime.errors import InputError

_WIDEST = 0.1  # of the price


@functools.lru_cache(maxsize=64)
def names_among(names: tuple[str, ...], side: str = "ask|offer") -> dict[str, str]:
    """For each of open, high, low and close that has one, its column on this side of the market.

    Names are like "AskOpen", "open_ask", "Open (Ask)" and "ask.o". A bare "Ask" is the close.
    """
    found: dict[str, str] = {}
    for name in names:
        key = re.sub(r"[\W_]|price", "", name.lower())
        for price in PRICES:
            word = f"({price}|{price[0]}){'?' * (price == 'close')}"
            if re.fullmatch(f"({side}){word}|{word}({side})", key):
                found.setdefault(price, name)
    return found


def are_complete(names: Iterable[str]) -> bool:
    """Whether all four prices have an ask."""
    return len(names_among(tuple(names))) == len(PRICES)


def quoted_columns(names: tuple[str, ...]) -> list[tuple[str, str]]:
    """For each column of asks or of bids: which of the four prices it is, and its name."""
    return [*names_among(names).items(), *names_among(names, "bid").items()]


def spreads_of(columns: Mapping[str, Floats]) -> dict[str, Floats]:
    """Ask minus bid at each of the four prices that has an ask. NaN where the ask is missing."""
    asks, bids = names_among(tuple(columns)), names_among(tuple(columns), "bid")
    spreads = {}
    for price, name in asks.items():
        spread = columns[name] - columns[bids.get(price, price)]
        shares = spread / columns[price]
        if np.mean((shares < -1e-9) | (shares > _WIDEST)) <= 0.05:  # quotes do cross now and then
            spreads[price] = np.where(columns[name] > 0, np.maximum(spread, 0), np.nan)
        elif len(asks) == len(PRICES):
            raise InputError(
                f"The column {name!r} should be the ask, a little above the {price}. But in many "
                f"bars it is below the {price} or far above. Check which columns are the bid and "
                "which the ask."
            )
    return spreads
