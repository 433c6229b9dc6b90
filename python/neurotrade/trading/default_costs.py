"""The costs of each kind of asset, for a broker that states none.

docs/reference/costs.md has the sources.
"""

from neurotrade.market.currencies import MAJORS
from neurotrade.market.symbols import Symbol
from neurotrade.runtime.errors import InputError

# Percent a year, long and short. No side earns, since brokers pass little interest on.
_FINANCING = {"gold": (4, 1), "silver": (4, 1), "oil": (4, 4), "index": (5, 1), "crypto": (20, 1)}
_LEAST_FINANCING = 1
# What it costs to owe a currency whose interest is high.
_INTEREST = dict.fromkeys(("BRL", "COP", "HUF", "IDR", "INR", "MXN", "RUB", "ZAR"), 8)
_INTEREST |= dict.fromkeys(("ARS", "EGP", "GHS", "NGN", "TRY"), 30)


def financing_pct(kind: str | None, symbol: Symbol | None) -> tuple[float, float]:
    """What a long and a short position pay in a year."""
    if kind == "fx" and symbol:
        owed = symbol.quote, symbol.base or ""
        long, short = (_INTEREST.get(currency, _LEAST_FINANCING) for currency in owed)
        return long, short
    return _FINANCING.get(kind or "", (_LEAST_FINANCING, _LEAST_FINANCING))


def rollover_factor(kind: str | None, symbol: Symbol) -> int:
    """The spread just after the rollover, as a multiple of the symbol's floor."""
    if kind != "fx":
        return 2
    pair = {symbol.base or "EUR", symbol.quote}
    if pair == {"EUR", "USD"}:
        return 4
    return 10 if "USD" in pair and pair <= set(MAJORS) else 5


def other_symbol(name: str, quote: str | None) -> Symbol:
    """A symbol of no known kind, whose contract the user has given."""
    if quote is None:
        raise InputError(
            f"The name {name!r} does not tell the currency of its price. Give that currency, such "
            'as quote="USD" (--quote USD).'
        )
    return Symbol(name, min_lot=0.01, max_lot=None, quote=quote, leverage=10)
