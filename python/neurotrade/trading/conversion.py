"""The rate that converts the profit of a cross into the account's currency."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.currencies import plausible_rates
from neurotrade.market.names import recognize
from neurotrade.market.symbols import Symbol
from neurotrade.market.validation import PRICES, Floats, Seconds
from neurotrade.runtime.errors import InputError

_STALEST = times.WEEK


def rates(symbol: Symbol, currency: str, given: float | Bars | None, bars: Bars) -> Floats | None:
    """The worth of the quote currency in `currency` at each open; None if no rate is needed."""
    quote = symbol.quote
    if currency in (quote, symbol.base):
        return None
    if given is None:
        raise InputError(
            f"{symbol.name} earns {quote}, but the account is in {currency}. Give the value of one "
            f"{quote} in {currency} with conversion= (--conversion), as a number or as the bars of "
            f'that pair. Or keep the account in {quote} with currency="{quote}" (--currency).'
        )
    if not isinstance(given, Bars):
        _check_rate(given, quote, currency)
        return np.full(len(bars), given)

    pair = (recognize(given.symbol or "") or (None, quote, currency))[1:]
    if pair not in ((quote, currency), (currency, quote)):
        raise InputError(
            f"The conversion bars are of {given.symbol}, but {symbol.name} needs the pair of "
            f"{quote} and {currency}."
        )
    prices = _latest_prices(given, bars)
    worths = prices if pair == (quote, currency) else 1 / prices
    _check_rate(float(worths[len(worths) // 2]), quote, currency)
    return worths


def through(markets: Mapping[str, Bars], quote: str, currency: str, bars: Bars) -> Bars | None:
    """Conversion bars for `bars` from the currency pairs among `markets`, if those allow it."""
    pairs = [
        (known[1:], market)
        for market in markets.values()
        if (known := recognize(market.symbol or "")) and known.asset == "fx"
    ]
    first, last = bars.seconds[[0, -1]]
    whole = [(c, m) for c, m in pairs if m.seconds[0] <= first and m.seconds[-1] >= last - _STALEST]
    if not (path := _path(whole, quote, currency) or _path(pairs, quote, currency)):
        return None
    if len(path) == 1:
        return path[0][0]
    worths = np.prod([_known_prices(pair, bars.seconds) ** power for pair, power in path], axis=0)
    if not (known := np.isfinite(worths)).any():
        return None
    columns = {"time": bars.seconds[known]} | dict.fromkeys(PRICES, worths[known])
    return Bars.from_arrays(columns, quote + currency)


def lot_gains(symbol: Symbol, currency: str, prices: Floats, worths: Floats | None) -> Floats:
    """What one lot gains in `currency` if these prices rise by 1. `worths` come from `rates`."""
    if worths is None and currency != symbol.quote:
        return symbol.contract / prices
    return (
        symbol.contract / symbol.price_scale * (np.ones(len(prices)) if worths is None else worths)
    )


def _check_rate(rate: float, quote: str, currency: str) -> None:
    least, most = plausible_rates(quote, currency) or (0, np.inf)
    if least <= rate <= most:
        return
    meaning = f"conversion is the value of one {quote} in {currency}, so {rate:.6g}"
    if least <= 1 / rate <= most:
        raise InputError(f"{meaning} is upside down. Give 1/{rate:.6g} = {1 / rate:.6g}.")
    raise InputError(
        f"{meaning} cannot be right. The rate should lie between {least:.2g} and {most:.2g}."
    )


def _path(pairs: list[tuple[Any, Bars]], start: str, goal: str) -> list[tuple[Bars, int]] | None:
    """The fewest pairs that lead from one currency to another, each with the power of its price."""
    paths: dict[str, list[tuple[Bars, int]]] = {start: []}
    for reached in (queue := [start]):
        for (base, quote), bars in pairs:
            other, power = (quote, 1) if reached == base else (base, -1)
            if reached in (base, quote) and other not in paths:
                paths[other] = [*paths[reached], (bars, power)]
                queue.append(other)
    return paths.get(goal)


def _known_prices(given: Bars, seconds: Seconds) -> Floats:
    """The last known price of `given` at each time. A close counts once its bar is over."""
    first = int(given.seconds.searchsorted(seconds[0]))
    if np.array_equal(given.seconds[(rows := slice(first, first + len(seconds)))], seconds):
        return given.open[rows]
    latest = given.seconds.searchsorted(seconds, "right") - 1
    age = seconds - given.seconds[latest] - given.timeframe
    prices = np.where(age >= 0, given.close[latest], given.open[latest])
    return np.where((latest < 0) | (age > _STALEST), np.nan, prices)


def _latest_prices(given: Bars, bars: Bars) -> Floats:
    if not len(given) or not len(bars) or given.seconds[0] > bars.seconds[0]:
        raise InputError(
            f"The conversion {given!r} does not reach back to the start of {bars!r}. Give a longer "
            "history or a constant rate, or start later."
        )
    prices = _known_prices(given, bars.seconds)
    if np.isnan(lowest := prices.min()):
        raise InputError(
            f"The conversion bars{f' of {given.symbol}' * bool(given.symbol)} have no price in the "
            f"week before {times.format_time(bars.seconds[np.isnan(prices).argmax()])}. A saved "
            "model has only the rates of its training period. Add the bars of that pair, or give "
            "a full history or a constant rate as conversion= (--conversion)."
        )
    if lowest <= 0:
        raise InputError("The conversion bars need prices above zero.")
    return prices
