"""The table that the core trades on: the bars in points, with every cost."""

import math
from typing import Any

import numpy as np

from neurotrade._core import broker as core
from neurotrade.market import asks
from neurotrade.market.bars import Bars
from neurotrade.market.rollover import Rollovers
from neurotrade.market.symbols import WEEKDAYS
from neurotrade.market.ticks import Ticks
from neurotrade.market.validation import PRICES, Floats
from neurotrade.runtime.errors import InputError, warn
from neurotrade.trading import conversion, units
from neurotrade.trading.broker_settings import LARGEST, SWAP_UNITS, BrokerSettings

Finer = Bars | Ticks | None

_EMPTY = np.empty(0)
_MIDNIGHT = 0, np.empty(0, np.int64)  # no rollovers, in the form that the core takes


def quotes_of(broker: BrokerSettings, bars: Bars, finer: Finer) -> core.Quotes:
    """The broker's symbol must be settled for these bars, as `Broker.for_bars` does."""
    bars.require_traded()
    rates = conversion.rates(broker.symbol, broker.currency, broker.conversion, bars)
    units.check_costs(broker, bars, rates)
    rollovers = bars.rollovers if broker.rolls_over else None
    if finer is None:
        return _table(broker, bars, rollovers, rates)
    if not isinstance(finer, Bars | Ticks):
        raise InputError(f"finer must be nt.Bars or nt.Ticks, not {type(finer).__name__}.")
    if isinstance(finer, Ticks):
        spreads = (
            (broker.spread_floor or 0, math.inf) if broker.spread is None else [broker.spread] * 2
        )
        ticks = core.Ticks(finer.milliseconds, finer.bid, finer.ask, *spreads)
        quotes = _table(broker, bars, rollovers, rates, ticks=ticks)
    else:
        finer.require_traded()
        if finer.timeframe >= bars.timeframe > 0:
            raise InputError(f"finer must be shorter bars than {bars!r}, not {finer!r}.")
        if rollovers and not finer.rollovers.guessed:
            rollovers = finer.rollovers
        quotes = _table(broker, bars, rollovers, rates, _table(broker, finer, rollovers))
    _check_fit(bars, finer, quotes.bars_without_finer())
    return quotes


def _table(
    broker: BrokerSettings,
    bars: Bars,
    rollovers: Rollovers | None,
    rates: Floats | None = None,
    finer: core.Quotes | None = None,
    ticks: core.Ticks | None = None,
) -> core.Quotes:
    spread, quoted = (_EMPTY, []) if broker.spread is not None else _own_spreads(broker, bars)
    columns = *bars.prices, spread, _EMPTY if rates is None else rates, *quoted
    clock = (rollovers.first_sunday, rollovers.offsets) if rollovers else _MIDNIGHT
    return core.Quotes(bars.seconds, columns, bars.timeframe, *clock, _terms(broker), finer, ticks)


def _own_spreads(broker: BrokerSettings, bars: Bars) -> tuple[Floats, list[Floats]]:
    """In points: the smallest spread of each bar, and the spreads at its four prices."""
    symbol, least = broker.known_symbol, bars.spread
    written = 0 if least is None else bars.source.digits or 0
    finer_by = written - (symbol.digits or 0)
    # The column counts the file's points. A sixth decimal may be that of a mid price.
    if least is not None and finer_by > 0 and (written <= 5 or broker.digits is not None):
        least = least / 10.0**finer_by
    spreads = asks.spreads_of(bars.to_arrays())
    points = {price: values * symbol.points_per_price for price, values in spreads.items()}
    if len(points) == len(PRICES):
        floor = broker.spread_floor or 0
        quoted = [np.maximum(points[price], floor) for price in PRICES]
        return _EMPTY if least is None else least, quoted
    for values in points.values():  # too few of them to replace the floors
        least = np.fmax(values, 0 if least is None else least)
    return _EMPTY if least is None else least, []


def _terms(broker: BrokerSettings) -> Any:
    symbol = broker.known_symbol
    spread_floor, spread_pct = broker.least_spread
    rollover_floor, rollover_pct = broker.rollover_floor
    entry_commission, exit_commission = broker.commissions
    long_swap, short_swap, swap_unit = broker.swap_rates
    stops_level = symbol.stops_level if broker.stops_level is None else broker.stops_level
    terms = {
        "points_per_price": symbol.points_per_price,
        "price_scale": symbol.price_scale,
        "contract": symbol.contract,
        "lot_step": symbol.lot_step,
        "min_steps": broker.steps(symbol.min_lot),
        "max_steps": broker.steps(symbol.max_lot or LARGEST),
        "account_in_base": symbol.base == broker.currency != symbol.quote,
        "spread_floor": spread_floor,
        "spread_fraction": spread_pct / 100,
        "rollover_floor": rollover_floor,
        "rollover_fraction": rollover_pct / 100,
        "slippage": broker.slippage,
        "entry_commission": entry_commission,
        "exit_commission": exit_commission,
        "commission_fraction": broker.commission_pct / 100,
        "swap_unit": list(SWAP_UNITS).index(swap_unit),
        "long_swap": long_swap,
        "short_swap": short_swap,
        "triple_swap_day": WEEKDAYS.index(symbol.triple_swap) if symbol.triple_swap else -1,
        "deposit": broker.deposit,
        "leverage": broker.leverage or symbol.leverage,
        "lot_margin": symbol.margin or 0,
        "stop_out": broker.stop_out / 100,
        "stops_level": max(stops_level, 1),
        "hedging": broker.hedging,
    }
    return np.array(tuple(terms[name] for name in core.TERMS.names), core.TERMS)


def _check_fit(bars: Bars, finer: Bars | Ticks, missed: int) -> None:
    """`missed` of the bars have a high or a low that the finer ones do not reach."""
    if not missed:
        return
    if isinstance(finer, Ticks):
        what, moments, starts = "ticks", finer.milliseconds, 1_000 * bars.seconds
        ends = starts + 1_000 * bars.timeframe
    else:
        what, moments, starts = "finer bars", finer.seconds, bars.seconds
        ends = starts + bars.timeframe
    covered = np.sum(moments.searchsorted(ends) > moments.searchsorted(starts))
    fitting = len(bars) - missed  # some do by chance, on any clock
    if not fitting or covered - fitting > max(10, covered / 3):
        raise InputError(
            f"The {what}, {finer!r}, fit {f'only {fitting:,}' if fitting else 'none'} of "
            f"{bars!r}. Both must come from one feed and one clock, and cover the same period."
        )
    warn(
        f"The {what} do not reach the high and the low of {missed:,} of the {len(bars):,} bars. "
        f"Those bars are traded without the {what}. Both should come from one feed and one clock."
    )
