"""The settings of a `Broker`, their checks, and the costs that follow from them."""

import dataclasses
import math
import re
from dataclasses import KW_ONLY, dataclass
from typing import Any, cast

import numpy as np

from neurotrade._core import broker as core
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.currencies import currency_code
from neurotrade.market.digits import MAX_DIGITS
from neurotrade.market.names import currencies_in
from neurotrade.market.symbols import PRESETS, Symbol, asset_of
from neurotrade.market.validation import Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import bounded, check_fields
from neurotrade.trading import default_costs

SWAP_UNITS = {"points": "points a night", "money": "{} per lot and night", "percent": "% a year"}
TRAILING_LOSSES = ("balance", "equity")
RULES = ("daily_loss", "total_loss", "trailing_loss", "profit_target", "firm_zone")
ACCOUNT_SETTINGS = ("deposit", "currency", "stop_out", "hedging", *RULES)  # a portfolio has one

LARGEST = 10**12  # keeps sums of cents and points exact


def _leverage(name: str, given: object) -> float:
    """Brokers write both 1:500 and 500:1."""
    if isinstance(given, str) and (
        ratio := re.fullmatch(r" *(?:1 *[:/] *(\d+\.?\d*)|(\d+\.?\d*) *(?:: *1|x)) *", given)
    ):
        given = float(ratio[1] or ratio[2])
    return checks.positive(name, given)


def _points(name: str, value: object) -> int:
    points = checks.number(name, value, 0, LARGEST)
    if not points.is_integer():
        raise InputError(
            f"{name} is a whole number of points, not {value!r}. A point is the last decimal of "
            "the price: on five-digit EURUSD, 1.5 pips are 15 points."
        )
    return int(points)


def _pair(name: str, value: Any, least: float = -LARGEST) -> tuple[float, float]:
    value = value.tolist() if isinstance(value, np.ndarray) else value
    both = value if isinstance(value, tuple | list) else (value, value)
    if len(both) != 2:
        raise InputError(f"{name} must be one number or two, not {value!r}.")
    first, second = (checks.number(name, number, least, LARGEST) for number in both)
    return first, second


def _commission(name: str, given: object) -> tuple[float, float]:
    if isinstance(given, str) and "%" in given:
        raise InputError(
            "commission is money per lot. For a fee in percent, give commission_pct="
            f"{given.strip('% ')} (--commission-pct)."
        )
    return _pair(name, given, 0)


def _share(name: str, given: object) -> float:
    if (share := checks.positive(name, given)) >= 1:
        raise InputError(
            f"{name} is a share of the deposit. For {share:g}%, write {share / 100:g}."
        )
    return share


def _zone(name: str, given: Any) -> str:
    return times.zone(given).key


@dataclass(frozen=True)
class BrokerSettings:
    """The account, the contract and the costs of a test.

    A broker never changes, so you can use it for any number of tests. Costs are on by default. A
    test charges the spread of the bars, but at least the symbol's spread floor. The spread is wider
    at the daily rollover. A position also pays the usual financing for its kind of asset.

    symbol: A name such as EURUSD. By default the symbol of the bars.
    deposit: The starting balance.
    spread: A fixed spread in points. By default the spread follows the bars and the time of day.
    spread_floor: The smallest spread in points. By default the symbol's own floor.
    rollover_spread: The smallest spread in points just after the daily rollover. 0 keeps the spread
        of the other hours. By default a multiple of the symbol's floor.
    slippage: The points that each market order loses.
    commission: The money per lot and side. Give two numbers if the entry and the exit cost
        different amounts.
    commission_pct: A fee in percent of each deal's value, such as 0.1 on a crypto exchange.
    swap: The overnight rates of a long and of a short position. A cost is negative. By default the
        usual financing of the kind of asset.
    swap_unit: The unit of the swap: points a night, money per lot and night, or percent a year.
    currency: The currency of the account.
    conversion: For a cross, the value of one unit of its quote currency in the account's currency.
        Give a number, or the bars of that currency pair.
    leverage: The leverage, such as 100 or 1:100. By default the symbol's own.
    stop_out: The margin level in percent under which the broker closes positions.
    stops_level: The smallest distance of a stop from the price, in points. By default the symbol's
        own.
    hedging: Keep each entry as a position of its own. A netting account joins them into one.
    digits: The number of decimals of a price. By default the symbol and the bars decide.
    asset: The kind of asset: fx, gold, silver, oil, index, crypto or stock. By default the symbol's
        name decides.
    quote: The currency of the price. By default the symbol's name decides.
    contract: The number of units in one lot. By default the symbol's own.
    min_lot: The smallest order in lots, which is also the step of the volume. By default the
        symbol's own.
    daily_loss: A prop firm's daily loss limit, as a share of the deposit, such as 0.05. The loss
        counts from the day's first balance. Trading ends when the equity touches the limit.
    total_loss: A prop firm's total loss limit, as a share of the deposit, such as 0.1. The loss
        counts from the deposit.
    trailing_loss: Count the total loss from the highest end-of-day balance ("balance"), or from the
        highest equity ("equity").
    profit_target: A prop firm's profit target, as a share of the deposit. Trading ends when the
        target is reached.
    firm_zone: The time zone whose midnight ends the prop firm's day, such as Europe/Prague. By
        default the day ends at midnight on the clock of the bars.
    """

    symbol: Symbol | Any = None  # a name becomes a Symbol
    deposit: float = bounded(10_000, 0.01, LARGEST)
    _: KW_ONLY
    spread: int | None = bounded(None, check=_points)
    spread_floor: int | None = bounded(None, check=_points)
    rollover_spread: int | None = bounded(None, check=_points)
    slippage: int = bounded(0, check=_points)
    commission: float | tuple[float, float] = bounded(0, check=_commission)
    commission_pct: float = bounded(0, 0, 5)
    swap: float | tuple[float, float] | None = bounded(None, check=_pair)
    swap_unit: str = bounded("points", choices=SWAP_UNITS)
    currency: str = bounded("USD", check=currency_code)
    conversion: float | Bars | None = None
    leverage: float | None = bounded(None, check=_leverage)
    stop_out: float = bounded(50, 0, 100)
    stops_level: int | None = bounded(None, check=_points)
    hedging: bool = True
    digits: int | None = bounded(None, 0, MAX_DIGITS)
    asset: str | None = bounded(None, choices=PRESETS)
    quote: str | None = bounded(None, check=currency_code)
    contract: float | None = bounded(None, check=checks.positive)
    min_lot: float | None = bounded(None, check=checks.positive)
    daily_loss: float | None = bounded(None, check=_share)
    total_loss: float | None = bounded(None, check=_share)
    trailing_loss: str | None = bounded(None, choices=TRAILING_LOSSES)
    profit_target: float | None = bounded(None, check=_share)
    firm_zone: str | None = bounded(None, check=_zone)

    def __post_init__(self) -> None:
        check_fields(self)
        fields = vars(self)
        if self.trailing_loss and not self.total_loss:
            raise InputError(
                "trailing_loss changes how the total loss is counted. Give total_loss too."
            )
        if not isinstance(self.conversion, Bars | None):
            fields["conversion"] = checks.positive("conversion (a rate, or Bars)", self.conversion)
        if isinstance(self.symbol, Symbol) and self.symbol.preset not in (None, self.kind):
            fields["asset"] = self.asset or self.symbol.preset  # `for_bars` drops the preset
        if isinstance(self.symbol, str | Symbol):
            fields["symbol"] = self._with_stated_contract(self.symbol)
        elif self.symbol is not None:
            raise InputError(
                f'symbol must be a name such as "EURUSD" or an nt.Symbol, not {self.symbol!r}.'
            )

    @property
    def has_rules(self) -> bool:
        """Internal: whether a prop firm's rule can end the trading."""
        return bool(self.daily_loss or self.total_loss or self.profit_target)

    @property
    def kind(self) -> str | None:
        """Internal: the kind of asset, which the default costs go by."""
        return asset_of(self.symbol.name, self.asset) if self.symbol else self.asset

    @property
    def known_symbol(self) -> Symbol:
        """Internal: the symbol, for code that cannot work without it."""
        if self.symbol is None:
            raise InputError("This broker has no symbol yet. Name one, or use for_bars(bars).")
        return self.symbol

    @property
    def is_settled(self) -> bool:
        """Internal: whether the symbol's digits no longer depend on any bars."""
        symbol = self.symbol
        if symbol is None or symbol.preset is not None or symbol.digits is None:
            return False
        return self.digits in (None, symbol.real_digits)

    def steps(self, lots: float) -> int:
        """Internal: the whole lot steps in a volume, rounded down and without its sign."""
        return core.whole_steps(checks.number("lots", lots), self.known_symbol.lot_step)

    @property
    def commissions(self) -> tuple[float, float]:
        """Internal: per lot, on entry and on exit."""
        return cast(tuple[float, float], self.commission)

    @property
    def swap_rates(self) -> tuple[float, float, str]:
        """Internal: the swap of a long and of a short position, and its unit."""
        if self.swap is None:
            long, short = default_costs.financing_pct(self.kind, self.symbol)
            return -long, -short, "percent"
        return *_pair("swap", self.swap), self.swap_unit

    @property
    def rolls_over(self) -> bool:
        """Internal: whether the market's day ends at 17:00 in New York, as that of currencies."""
        closes = self.symbol is None or self.symbol.triple_swap is not None
        return bool(self.rollover_spread) or (closes and self.kind not in ("stock", "crypto"))

    def floor_points(self, prices: Floats) -> Floats:
        """Internal: the least spread at these prices, outside the rollover."""
        points, percent = self.least_spread
        return np.maximum(points, prices * self.known_symbol.points_per_price * percent / 100)

    @property
    def least_spread(self) -> tuple[int, float]:
        """Internal: the smallest spread, in points and in percent of the open."""
        for given in (self.spread, self.spread_floor):
            if given is not None:
                return given, 0
        return self._symbols_floor

    @property
    def rollover_floor(self) -> tuple[int, float]:
        """Internal: the smallest spread after the rollover, in the units of `least_spread`."""
        if self.rollover_spread is not None:
            return self.rollover_spread, 0
        if self.spread is not None or not self.rolls_over:
            return 0, 0
        factor = default_costs.rollover_factor(self.kind, self.known_symbol)
        points, percent = self._symbols_floor
        return factor * points, factor * percent

    @property
    def _symbols_floor(self) -> tuple[int, float]:
        symbol = self.known_symbol
        points = symbol.spread_floor and symbol.spread_floor * symbol.price_scale / symbol.point
        return math.ceil(round(points, 6)), symbol.spread_floor_pct

    def _with_stated_contract(self, given: str | Symbol) -> Symbol:
        stated = {"quote": self.quote, "contract": self.contract}
        stated |= {"min_lot": self.min_lot, "lot_step": self.min_lot}
        if isinstance(given, Symbol):
            symbol = given
        elif self.contract and not asset_of(given, self.asset):
            quote = self.quote or currencies_in(given, "")[1]
            symbol = default_costs.other_symbol(given, quote)
        else:
            symbol = Symbol.named(given, self.asset, self.quote)
        changes: Any = {n: v for n, v in stated.items() if v not in (None, getattr(symbol, n))}
        return dataclasses.replace(symbol, **changes) if changes else symbol
