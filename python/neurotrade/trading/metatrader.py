"""A broker's settings from the MetaTrader5 package's `symbol_info`."""

from collections.abc import Mapping
from typing import Any

from neurotrade.market.names import recognize
from neurotrade.market.symbols import WEEKDAYS, Symbol
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

# Values of the package's SYMBOL_CALC_MODE_ and SYMBOL_SWAP_MODE_ constants.
_FOREX, _FUTURES, _LEVERAGED, _INDEX, _STOCK = (0, 5), (1, 33, 34), (0, 4), 3, 32
_NO_SWAP, _POINTS, _BASE_MONEY, _MARGIN_MONEY, _ACCOUNT_MONEY = range(5)
_INTEREST, _REOPENING = (5, 6), (7, 8)

_REQUIRED = object()


def broker_settings(info: object, overrides: Mapping[str, Any]) -> dict[str, Any]:
    """If `overrides` has a swap, the symbol's is not read. Its unit may be unknown."""
    symbol = _symbol(info)
    settings: dict[str, Any] = {"symbol": symbol}
    if field(info, "trade_calc_mode", None) == _STOCK and not recognize(symbol.name):
        settings["asset"] = "stock"
    if field(info, "spread", 0) and not field(info, "spread_float", True):
        settings["spread"] = field(info, "spread")
    if "swap" not in overrides and field(info, "swap_long", None) is not None:
        settings["swap"], settings["swap_unit"] = _swap(info, symbol)
    return settings


def field(info: object, name: str, default: Any = _REQUIRED, call: str = "symbol_info") -> Any:
    """A field of what the package's function `call` returns, or of a dict of that."""
    value = info.get(name, default) if isinstance(info, Mapping) else getattr(info, name, default)
    if value is _REQUIRED:
        raise InputError(
            f"{info!r:.60} has no {name!r}. Pass what MetaTrader5.{call}() returns, which is "
            "None if the terminal is closed or does not know the symbol."
        )
    return value


def _symbol(info: object) -> Symbol:
    name, digits = str(field(info, "name")), checks.whole_number("digits", field(info, "digits"))
    mode = field(info, "trade_calc_mode", _FOREX[0])
    like = Symbol.named(name) if recognize(name) else Symbol(name, leverage=100)
    contract, margin = field(info, "trade_contract_size"), field(info, "margin_initial", 0) or None
    leverage = like.leverage if mode in _LEVERAGED else 1
    if mode in _FUTURES:
        contract = _tick_worth(info)
    elif mode == _INDEX and field(info, "trade_tick_value", 0):
        leverage = 1 / _tick_worth(info)
    day = field(info, "swap_rollover3days", None)  # Sunday is 0
    stated = like.triple_swap and day in range(1, 6)
    return Symbol(
        name,
        digits,
        contract,
        min_lot=field(info, "volume_min"),
        lot_step=field(info, "volume_step"),
        max_lot=field(info, "volume_max", like.max_lot),
        quote=field(info, "currency_profit", like.quote),
        base=field(info, "currency_base", like.base) if mode in _FOREX else None,
        leverage=leverage,
        margin=None if mode in (*_FOREX, *_LEVERAGED) else margin,
        # The spread of the moment can be far tighter than the usual one.
        spread_floor=max(
            like.spread_floor, checks.number("spread", field(info, "spread", 0)) / 10**digits
        ),
        spread_floor_pct=like.spread_floor_pct,
        triple_swap=WEEKDAYS[day - 1] if stated else like.triple_swap,
        stops_level=field(info, "trade_stops_level", 0),
    )


def _tick_worth(info: object) -> float:
    """The money in a move of 1."""
    size = checks.positive("trade_tick_size", field(info, "trade_tick_size"))
    return checks.positive("trade_tick_value", field(info, "trade_tick_value")) / size


def _swap(info: object, symbol: Symbol) -> tuple[tuple[float, float], str]:
    mode = field(info, "swap_mode", _POINTS)
    if mode == _MARGIN_MONEY and field(info, "currency_margin", symbol.base) == symbol.base:
        mode = _BASE_MONEY
    if mode in (_NO_SWAP, _POINTS, *_REOPENING):
        factor, unit = float(mode != _NO_SWAP), "points"
    elif mode == _ACCOUNT_MONEY:
        factor, unit = 1, "money"
    elif mode in _INTEREST:
        factor, unit = 365 / 360, "percent"  # MetaTrader's year has 360 days
    elif mode == _BASE_MONEY and symbol.base not in (None, symbol.quote):
        factor, unit = 100 * 365 / symbol.contract, "percent"
    elif mode in (_BASE_MONEY, _MARGIN_MONEY) and symbol.quote == field(
        info, "currency_base" if mode == _BASE_MONEY else "currency_margin", None
    ):
        factor, unit = 1 / (symbol.contract * symbol.point), "points"
    else:
        raise InputError(
            f"The swap of {symbol.name} is in a unit that cannot be converted (swap_mode {mode}). "
            "State it with swap=(long, short) and swap_unit=."
        )
    return (factor * field(info, "swap_long"), factor * field(info, "swap_short")), unit
