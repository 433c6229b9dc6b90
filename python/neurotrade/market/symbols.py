"""What is traded: a symbol's contract, the presets that its name selects, and its digits."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurotrade.market import names
from neurotrade.market.bars import Bars
from neurotrade.market.currencies import MAJORS, currency_code
from neurotrade.market.digits import MAX_DIGITS, digits_for, written_digits
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import bounded, check_fields

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday")

_LOT = {"min_lot": 0.01, "leverage": 100}
PRESETS: dict[str, dict[str, Any]] = {
    "fx": {"digits": 5, "contract": 100_000, "spread_floor": 0.0001, **_LOT},
    "gold": {"digits": 2, "contract": 100, "spread_floor": 0.2, **_LOT},
    "silver": {"digits": 3, "contract": 5_000, "spread_floor": 0.02, **_LOT},
    "crypto": {"min_lot": 0.01, "leverage": 2, "spread_floor_pct": 0.05, "triple_swap": None},
    "stock": {"digits": 2, "max_lot": None, "triple_swap": "friday"},
    "index": {"digits": 2, "min_lot": 0.01, "leverage": 20, "triple_swap": "friday"},
    "oil": {"digits": 3, "contract": 100, "spread_floor": 0.04, "triple_swap": "friday"}
    | {"min_lot": 0.01, "leverage": 10},
}

_SIZES = 1e-8, 1e12  # the least and the most of a contract's numbers
_SCALED_FROM = 20_000  # no currency pair or metal has whole prices this large


@dataclass(frozen=True)
class Symbol:
    """The contract of a symbol. `Symbol.named("EURUSD")` gives a preset, or define your own.

    digits: The number of decimals of a price. With None, the bars decide.
    contract: The number of units in one lot.
    min_lot: The smallest order, in lots.
    lot_step: An order is a multiple of this volume. By default `min_lot`.
    max_lot: The largest order in lots, or None for no limit.
    quote: The currency of the price.
    base: For a currency pair, the currency that you buy.
    leverage: The value of a position divided by its margin.
    spread_floor: The smallest spread, as a difference of prices.
    spread_floor_pct: The smallest spread, in percent of the open. If you give neither floor, it is
        0.02.
    triple_swap: The weekday on which the swap for the weekend is charged. Give None for a symbol
        that trades on weekends.
    stops_level: The smallest distance of a stop from the price, in points.
    price_scale: The prices in the bars are this many times the real prices.
    margin: The margin of one lot in the quote currency, if it is a fixed amount as for futures.
    preset: The name of the preset, as long as the bars may still correct the digits.
    """

    name: str
    digits: int | None = bounded(None, 0, MAX_DIGITS)
    contract: float = bounded(1, *_SIZES, check=checks.positive)
    min_lot: float = bounded(1, *_SIZES, check=checks.positive)
    lot_step: float = bounded(None, *_SIZES, check=checks.positive)
    max_lot: float | None = 100
    quote: str = bounded("USD", check=currency_code)
    base: str | None = bounded(None, check=lambda name, code: code and currency_code(name, code))
    leverage: float = bounded(1, *_SIZES, check=checks.positive)
    spread_floor: float = bounded(0, 0, 1e12)
    spread_floor_pct: float = bounded(None, 0, 1e12)
    triple_swap: str | None = bounded("wednesday", choices=WEEKDAYS)
    stops_level: int = bounded(0, 0)
    price_scale: float = bounded(1, *_SIZES, check=checks.positive)
    preset: str | None = None
    margin: float | None = bounded(None, *_SIZES)

    def __post_init__(self) -> None:
        _checked_name(self.name)
        check_fields(self)
        vars(self)["lot_step"] = self.lot_step or self.min_lot
        if self.spread_floor_pct is None:
            vars(self)["spread_floor_pct"] = 0.0 if self.spread_floor else 0.02
        if self.max_lot is not None:
            checks.number("max_lot", self.max_lot, self.min_lot)
        if not math.isclose(steps := self.min_lot / self.lot_step, round(steps)):
            raise InputError(
                f"min_lot {self.min_lot:g} must be a multiple of lot_step {self.lot_step:g}."
            )

    @classmethod
    def named(cls, name: str, asset: str | None = None, quote: str | None = None) -> "Symbol":
        """The preset for a name such as "EURUSD", or for a kind of asset such as "gold".

        asset: The kind of asset, if the name does not show it.
        quote: The currency of the price, if the name does not show it.
        """
        return cls._of_preset(_checked_name(name).strip(), asset, quote)

    @classmethod
    @functools.lru_cache(maxsize=64)
    def _of_preset(cls, name: str, asset: str | None, quote: str | None) -> "Symbol":
        if not (preset := asset_of(name, asset)):
            raise InputError(
                f"The contract of {name!r} is not known. Give the kind of asset with asset= "
                f"(--asset): {', '.join(PRESETS)}. Or give the units in a lot and the currency of "
                "the price with contract= and quote= (--contract, --quote). In Python, you can "
                "also use nt.Broker.from_mt5(...)."
            )
        base, named_quote = names.currencies_in(name, preset)
        quote = quote or named_quote
        if quote is None and preset == "index" and name.lower() != preset:
            raise InputError(
                f"The name {name!r} does not tell the currency of its price. Give that currency, "
                'such as quote="EUR" (--quote EUR).'
            )
        fields = dict(PRESETS[preset])
        if preset == "fx" and base:
            fields["base"] = base
            if not {base, quote} <= set(MAJORS):  # their prices are of any size
                fields |= {"digits": None, "spread_floor": 0}
            else:
                fields["digits"] = 3 if quote == "JPY" else 5
                pips = 1 if "USD" in (base, quote) else 2
                fields["spread_floor"] = pips * 10 / 10 ** fields["digits"]
        return cls(name, quote=quote or "USD", preset=preset, **fields)

    @property
    def point(self) -> float:
        """The smallest change of a price."""
        return 1 / self.points_per_price

    @property
    def points_per_price(self) -> int:
        """Internal: ten to the power of the digits."""
        if self.digits is None:
            raise InputError(f"The digits of {self.name} come from its bars: use for_bars(bars).")
        return 10**self.digits

    @property
    def real_digits(self) -> int:
        """Internal: the decimals of the real price, even if the bars write it as whole points."""
        return max(0, round(math.log10(self.points_per_price * self.price_scale)))

    def for_bars(self, bars: Bars, digits: int | None = None) -> "Symbol":
        """Internal: this symbol with its digits settled: as given, or going by preset and bars."""
        own = self.digits
        if self.preset is None and own is not None:
            return self if digits in (None, own) else replace(self, digits=digits)
        written = written_digits(bars.prices, lowest := float(bars.low.min()))
        if (
            own
            and self.preset not in ("stock", "index")
            and written == 0
            and lowest >= _SCALED_FROM
        ):
            return replace(self, digits=0, price_scale=10 ** (digits or own), preset=None)
        if digits is None:
            digits = self._likely_digits(bars, written, lowest)
        cheap = self.preset == "crypto" and lowest < 1  # a hundred such coins are worth too little
        return replace(self, digits=digits, preset=None, max_lot=None if cheap else self.max_lot)

    def _likely_digits(self, bars: Bars, written: int | None, lowest: float) -> int:
        own = self.digits
        if own is None:
            return digits_for(lowest, 6) if written is None else written
        if written == own + 1 and self.preset in ("gold", "silver"):
            return written
        if written is not None and written != own and bars.spread is not None:
            # The spread column counts the file's own points. A sixth decimal is that of a mid
            # or an adjusted price, and a few prices may lie on a coarser grid by chance.
            coarser = written == own - 1 or self.preset == "index"
            if written <= 5 if written > own else coarser and _are_many(bars):
                return written
        # Prices off the preset's grid are rounded to it, unless that would distort them.
        return max(own, min(MAX_DIGITS if written is None else written, digits_for(lowest, 5)))


def asset_of(name: str, stated: str | None = None) -> str | None:
    """The key of `PRESETS` that applies to a symbol, if any does."""
    known = names.recognize(name)
    asset = stated or (known.asset if known else name.strip().lower())
    return asset if asset in PRESETS else None


def _checked_name(name: object) -> str:
    if not (isinstance(name, str) and name.strip()):
        raise InputError(f'A symbol needs a name such as "EURUSD", not {name!r}.')
    return name


def _are_many(bars: Bars) -> bool:
    return len(np.unique(bars.close[:4_096])) >= 100
