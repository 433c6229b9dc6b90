"""The bars or ticks beside a report: which belong to which symbol, and on what terms."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.names import same_market
from neurotrade.market.ticks import Ticks
from neurotrade.market.validation import Floats
from neurotrade.runtime.errors import InputError
from neurotrade.trading import conversion
from neurotrade.trading.broker import Broker, as_broker
from neurotrade.trading.reports.history import History
from neurotrade.trading.reports.positions import UNITS


@dataclass(frozen=True, eq=False)
class Prices:
    """One symbol's bars in the period of a report.

    broker: The terms that `quotes` were made with. They are in the symbol's own currency if there
        is no rate for it, and without commissions, which no quote depends on.
    stated: The broker as it was given, in the account's currency.
    """

    bars: Bars
    ticks: Ticks | None
    broker: Broker
    stated: Broker
    quotes: Any

    @cached_property
    def spreads(self) -> Floats:
        """At each open, as a difference of prices."""
        return self.quotes.open_spreads() * self.broker.symbol.point


def prices_for(history: History, markets: Any, broker: Any) -> dict[str, Prices]:
    """By the report's own names of its symbols. Other markets only convert crosses."""
    given = _by_name(markets, history)
    bars = {name: m.bars("1min") if isinstance(m, Ticks) else m for name, m in given.items()}
    start, end = history.period
    found, unused = {}, []
    for key, fills in history.fills.groupby("symbol"):
        symbol = str(key)
        alike = (name for name in given if same_market(name, symbol) or name.upper() == symbol)
        if (name := symbol if symbol in given else next(alike, None)) is None:
            continue
        first, stop = bars[name].seconds.searchsorted((start, end), "right")
        if not stop or start >= bars[name].seconds[-1] + max(bars[name].timeframe, 1):
            unused.append(bars[name])
            continue
        own = broker.get(name, broker.get(symbol)) if isinstance(broker, Mapping) else broker
        stated = _settled(as_broker(own), bars[name], history.currency, fills)
        ticks = given[name] if isinstance(given[name], Ticks) else None
        period = bars[name][max(first - 1, 0) : stop]
        priced = _converting(stated.replace(commission=0), bars, period)
        found[symbol] = Prices(period, ticks, priced, stated, priced.quotes(period, ticks))
    if unused and not found:
        period = " to ".join(map(times.format_time, history.period))
        raise InputError(f"The report is of {period}, and {unused[0]!r} lies outside that.")
    if given and not found:
        traded = ", ".join(history.fills["symbol"].unique()[:10])
        raise InputError(
            f"The prices are of {', '.join(given)}, but the report trades {traded}. Give its "
            "symbols' prices, or name them as it does, with symbol= (--symbol)."
        )
    return found


def _by_name(markets: Any, history: History) -> dict[str, Any]:
    listed = [markets] if isinstance(markets, Bars | Ticks) else [] if markets is None else markets
    if not isinstance(listed, Mapping | list | tuple):
        listed = [listed]
    pairs = listed.items() if isinstance(listed, Mapping) else ((None, one) for one in listed)
    symbols, named = history.fills["symbol"].unique(), {}
    for key, market in pairs:
        if not isinstance(market, Bars | Ticks) or not len(market):
            raise InputError(
                f"markets must be nt.Bars or nt.Ticks, or a list or a dict of them, not "
                f"{market!r:.60}. Make them with nt.read_bars(path) or nt.read_ticks(path)."
            )
        name = key or market.symbol or (symbols[0] if len(symbols) == 1 else None)
        if name is None or name in named:
            raise InputError(
                "Each set of prices needs the name of its symbol, and each symbol may appear only "
                'once. Name them with a dict such as {"EURUSD": bars}, or in the names of their '
                "files."
            )
        named[str(name)] = market if market.symbol else market.with_symbol(name)
    return named


def _settled(broker: Broker, bars: Bars, currency: str, fills: pd.DataFrame) -> Broker:
    """The report's profits tell what a lot is worth, so a symbol of no known kind will do."""
    broker = broker.without_rules().replace(currency=currency)
    if broker.symbol is None and broker.contract is None:
        try:
            broker.symbol_for(bars)
        except InputError:
            broker = broker.replace(contract=1, quote=broker.quote or currency)
    unit = int(np.gcd.reduce(np.rint(fills["volume"] * UNITS).to_numpy(np.int64)))
    if unit % round(broker.symbol_for(bars).lot_step * UNITS):
        broker = broker.replace(min_lot=unit / UNITS)
    return broker.for_bars(bars)


def _converting(broker: Broker, markets: dict[str, Bars], period: Bars) -> Broker:
    symbol = broker.symbol
    try:
        rates = broker.conversion
        if rates is None and broker.currency not in (symbol.quote, symbol.base):
            rates = conversion.through(markets, symbol.quote, broker.currency, period)
        converting = broker.replace(conversion=rates)
        converting.step_cents(period)
    except InputError:
        if broker.conversion is not None:
            raise
        return broker.replace(currency=broker.symbol.quote)
    return converting
