"""`Broker`: the symbol, the account and the costs that a test trades with."""

import dataclasses
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotrade._core import broker as core
from neurotrade.market.bars import Bars
from neurotrade.market.names import recognize
from neurotrade.market.symbols import Symbol
from neurotrade.market.ticks import Ticks
from neurotrade.market.validation import Floats
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError, unknown, warn
from neurotrade.trading import conversion, cost_line, metatrader, units
from neurotrade.trading.broker_settings import RULES, BrokerSettings
from neurotrade.trading.quotes import Finer as Finer
from neurotrade.trading.quotes import quotes_of


@dataclass(frozen=True)
class Broker(BrokerSettings):
    __doc__ = BrokerSettings.__doc__

    @classmethod
    def from_mt5(cls, symbol_info: object, **settings: Any) -> "Broker":
        """A broker with the contract, spread and swap of `MetaTrader5.symbol_info(name)`.

        A dict with the same fields works too. Use `settings` for anything else, such as the
        commission. They also override the values from `symbol_info`.
        """
        return cls(**metatrader.broker_settings(symbol_info, settings)).replace(**settings)

    def replace(self, **settings: Any) -> "Broker":
        """A copy with these settings changed."""
        for name in settings.keys() - (names := self.__getstate__()):
            raise unknown("broker setting", name, names)
        return dataclasses.replace(self, **settings)

    def without_rules(self) -> "Broker":
        """A copy without the rules of a prop firm, which could end a test early."""
        return self.replace(**dict.fromkeys(RULES)) if self.has_rules else self

    def symbol_for(self, bars: Bars) -> Symbol:
        """Internal: the symbol as it applies to these bars, with its digits settled."""
        require_bars(bars)
        if not len(bars):
            raise InputError("There are no bars. Check the dates.")
        if self.is_settled:
            return self.known_symbol
        if self.symbol is not None:
            return self.symbol.for_bars(bars, self.digits)
        if name := bars.symbol or self.asset:
            return self._with_stated_contract(name).for_bars(bars, self.digits)
        raise InputError(
            'These bars do not say which symbol they are. Name it: nt.Broker("EURUSD"), or '
            "--symbol EURUSD."
        )

    def for_bars(self, bars: Bars) -> "Broker":
        """A copy whose symbol and digits are fixed for `bars`, and so for any slice of them."""
        symbol = self.symbol_for(bars)
        ours, theirs = recognize(symbol.name), recognize(bars.symbol or "")
        if ours and theirs and ours != theirs:
            raise InputError(
                f"The bars are of {bars.symbol}, but the broker would trade them as {symbol.name}, "
                f"with the contract and the costs of {symbol.name}. Leave the broker's symbol out, "
                f'or rename the bars with bars.with_symbol("{symbol.name}").'
            )
        if symbol is self.symbol:
            return self
        if symbol.price_scale != 1 and (self.symbol is None or self.symbol.price_scale == 1):
            warn(
                f"The {symbol.name} prices are scaled: they are whole numbers of points. The test "
                f"takes them as {symbol.price_scale:,.0f} times the real price, with a point of 1."
            )
        return dataclasses.replace(self, symbol=symbol)

    def quotes(self, bars: Bars, finer: Finer = None) -> core.Quotes:
        """Internal: the table that the core trades on, which has the bars and every cost."""
        return quotes_of(self.for_bars(bars), bars, finer)

    @property
    def costs(self) -> str:
        """The costs that are charged, in one line."""
        return cost_line.costs(self)

    def costs_on(self, bars: Bars, mean_spread: float, on_ticks: bool = False) -> str:
        """Internal: the line of `costs` for a test on these bars."""
        return cost_line.costs_on(self, bars, mean_spread, on_ticks)

    @property
    def stated(self) -> dict[str, Any]:
        """Internal: the settings that are not at their defaults. A symbol's preset is a default."""
        settings, usual = self.__getstate__(), vars(_USUAL)
        if self.symbol is not None and self._has_preset():
            del settings["symbol"]
        return {name: value for name, value in settings.items() if value != usual[name]}

    def to_stored(self) -> files.Stored:
        settings, parts = self.stated, {}
        if "symbol" in settings:
            settings["symbol"] = dataclasses.asdict(self.symbol)
        if isinstance(self.conversion, Bars):
            bars = settings.pop("conversion")
            parts["conversion"] = files.Stored("bars", {"symbol": bars.symbol}, bars.to_arrays())
        return files.Stored("broker", settings, {}, parts)

    @classmethod
    def from_stored(cls, stored: files.Stored) -> "Broker":
        settings = dict(stored.settings)
        if "symbol" in settings:
            settings["symbol"] = Symbol(**settings["symbol"])
        if bars := stored.parts.get("conversion"):
            settings["conversion"] = Bars.from_arrays(bars.arrays, bars.settings["symbol"])
        return cls(**settings)

    def lot_size(self, bars: Bars) -> units.LotSize:
        """Internal: what one lot is worth on these bars, and how much they move it."""
        broker = self.for_bars(bars)
        rates = conversion.rates(broker.symbol, self.currency, self.conversion, bars)
        return units.LotSize.of(broker.symbol, self.currency, bars, rates)

    def step_cents(self, bars: Bars) -> Floats:
        """Internal: what a point makes on one lot step, in cents, at each open."""
        symbol = self.known_symbol
        rates = conversion.rates(symbol, self.currency, self.conversion, bars)
        per_price = conversion.lot_gains(symbol, self.currency, bars.open, rates)
        return per_price * (100 * symbol.lot_step * symbol.point)

    def check_stop(self, name: str, points: Any, bars: Bars) -> None:
        """Internal: refuse a stop in the wrong unit. It is a number, or has one for each bar."""
        if len(bars) and not isinstance(points, str) and (np.ndim(points) or points % 1):
            spread = float(self.floor_points(bars.close[:1])[0])
            units.check_stop(name, points, bars, self.known_symbol, spread)

    def __getstate__(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in dataclasses.fields(self)}

    def _has_preset(self) -> bool:
        """Whether the name and the settings give this symbol, apart from its digits."""
        try:
            preset = self._with_stated_contract(self.symbol.name)
        except InputError:
            return False
        settled = {"digits", "price_scale", "preset", *["max_lot"] * (preset.preset == "crypto")}
        return all(name in settled for name, _ in vars(self.symbol).items() - vars(preset).items())


def as_broker(broker: Broker | None) -> Broker:
    """The broker that a call was given, or the default one."""
    if not isinstance(broker, Broker | None):
        raise InputError(f'broker must be like nt.Broker("EURUSD"), not {broker!r:.60}.')
    return broker or Broker()


def require_bars(bars: object, name: str = "bars") -> None:
    if isinstance(bars, Bars):
        return
    remedy = "Make them with nt.read_bars(path) or nt.Bars.from_frame(frame)."
    if isinstance(bars, Ticks):
        remedy = 'Make bars with ticks.bars("1h"), and give the ticks as finer=.'
    elif isinstance(bars, dict) and bars and all(isinstance(one, Bars) for one in bars.values()):
        remedy = "To train on a portfolio, use nt.train(strategy, markets)."
    raise InputError(f"{name} must be nt.Bars, not {type(bars).__name__}. {remedy}")


_USUAL = Broker()
