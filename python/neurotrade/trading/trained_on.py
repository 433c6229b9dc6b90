"""What a model was trained on: the bars that it has seen, and the broker that it learned with."""

import math
from dataclasses import dataclass, field, replace
from typing import Any

from neurotrade.market import names, times
from neurotrade.market.bars import Bars
from neurotrade.market.digits import MAX_DIGITS
from neurotrade.market.rollover import WeekEnds, require_one_clock
from neurotrade.market.symbols import Symbol
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.held_models import held_by

# Changing the first of these settings outdates the second.
_OUTDATES = {
    "spread_floor": "spread",
    "swap": "swap_unit",
    "currency": "conversion",
    "asset": "symbol",
    "commission_pct": "commission",
}
_IN_POINTS = ("spread", "spread_floor", "rollover_spread", "slippage", "stops_level")


@dataclass(frozen=True)
class Training:
    """The bars and the broker that a model was trained with.

    symbol: The name of the symbol, if it was known.
    timeframe: The length of a bar in seconds.
    start: The time of the first bar, in seconds since 1970.
    end: The time of the last bar, in seconds since 1970.
    digits: The number of decimals of the real price. The model's stops are in these points.
    broker: The account and the costs.
    clock: The options of the command that moved the times of the bars.
    week_ends: When the trading week closed and opened. These times identify the clock of the bars.
    price_scale: The prices in the bars were this many times the real prices. It is 1 unless the
        prices were written as whole points.
    """

    symbol: str | None
    timeframe: int
    start: int
    end: int
    digits: int
    broker: Broker = field(default_factory=Broker, compare=False, repr=False)
    clock: str = field(default="", compare=False)
    week_ends: WeekEnds = field(default_factory=dict, compare=False, repr=False)
    price_scale: float = field(default=1.0, compare=False, repr=False)

    @classmethod
    def of(cls, bars: Bars, broker: Broker | None = None) -> "Training":
        """Internal: the record of a fit on these bars."""
        require_bars(bars)
        if not len(bars):
            raise InputError("There are no bars to train on. Check the dates.")
        broker = as_broker(broker)
        if broker.symbol or broker.asset or broker.contract or names.recognize(bars.symbol or ""):
            symbol = broker.symbol_for(bars)
            name: str | None = symbol.name
        else:  # a rule can be fitted before anyone says what its symbol is
            name, symbol = bars.symbol, Symbol("unknown").for_bars(bars, broker.digits)
        first, last = bars.seconds[[0, -1]].tolist()
        ends, scale = bars.rollovers.week_ends, float(symbol.price_scale)
        return cls(
            name,
            bars.timeframe,
            first,
            last,
            symbol.real_digits,
            broker,
            week_ends=ends,
            price_scale=scale,
        )

    def check_clock(self, bars: Bars) -> None:
        """Internal: refuse bars whose hours mean other times of day than those that it has seen."""
        if self.week_ends and len(bars):
            sides = "those that the model was trained on", "These bars"
            clocks, alike = (self.week_ends, bars.rollovers.week_ends), _is_of_market(self, bars)
            require_one_clock(*clocks, self.timeframe, sides, alike)

    def including(self, *others: "Training | None") -> "Training":
        """Internal: this record, with a period that covers what the others have seen too."""
        seen = [self, *filter(None, others)]
        end = max(each.last_bar(self.timeframe) for each in seen)
        return replace(self, start=min(each.start for each in seen), end=end)

    def last_bar(self, timeframe: int) -> int:
        """Internal: `end` for bars of this timeframe, of which its last may cover several."""
        return self.end + (self.timeframe > timeframe > 0) * (self.timeframe - 1)

    def to_stored(self) -> files.Stored:
        facts, broker = dict(vars(self)), self.broker.to_stored()
        del facts["broker"]
        return files.Stored("training", facts | {"terms": broker.settings}, {}, broker.parts)

    @classmethod
    def from_stored(cls, stored: files.Stored) -> "Training":
        facts = dict(stored.settings)
        broker = Broker.from_stored(files.Stored("broker", facts.pop("terms"), {}, stored.parts))
        facts["week_ends"] = {
            str(season): (int(close), int(open))
            for season, (close, open) in facts.get("week_ends", {}).items()
        }
        training = cls(**facts, broker=broker)
        checks.whole_number("timeframe", training.timeframe, 0, times.LATEST)
        checks.whole_number("start", training.start, times.EARLIEST, times.LATEST)
        checks.whole_number("end", training.end, training.start, times.LATEST)
        checks.whole_number("digits", training.digits, 0, MAX_DIGITS)
        if not isinstance(training.symbol, str | None):
            raise InputError("its symbol is no name")
        return training


def known_until(model: object, timeframe: int = 0) -> int | None:
    """When the last bar of this timeframe opens that a model, or one inside it, has seen."""
    ends = []
    for part in held_by(model):
        if isinstance(part, Training):
            ends.append(part.last_bar(timeframe))
        elif keeps_no_record(part):
            return times.LATEST
    return max(ends, default=None)


def keeps_no_record(model: object) -> bool:
    """Whether this is a strategy that learns, but cannot say from which bars."""
    kind = type(model)
    learns = hasattr(kind, "fit") and (hasattr(kind, "stream") or hasattr(kind, "run"))
    return learns and not hasattr(model, "training")


def broker_as_trained(model: object, bars: Bars, **changes: Any) -> Broker:
    """The broker of a model's training if the bars are of its symbol, else the default one.

    Costs in points keep their size as a price. `changes` are settings of `Broker`.
    """
    trainings = (part for part in held_by(model) if isinstance(part, Training))
    training = next((each for each in trainings if _is_of_market(each, bars)), None)
    if training is None:
        return Broker(**changes)
    outdated = changes.keys() | {_OUTDATES.get(name) for name in changes}
    kept = {name: value for name, value in training.broker.stated.items() if name not in outdated}
    kept.setdefault("symbol", bars.symbol or training.symbol)
    broker = Broker(**kept | changes)
    in_points = kept.keys() & _IN_POINTS
    swap_in_points = "swap" in kept and broker.swap_unit == "points"
    if not (in_points or swap_in_points):
        return broker
    scale = 10.0 ** (broker.symbol_for(bars).real_digits - training.digits)
    scaled: dict[str, Any] = {name: math.ceil(round(kept[name] * scale, 6)) for name in in_points}
    if swap_in_points:
        scaled["swap"] = tuple(rate * scale for rate in kept["swap"])
    return broker.replace(**scaled)


def _is_of_market(training: Training, bars: Bars) -> bool:
    unnamed = training.symbol is None or bars.symbol is None
    return unnamed or names.same_market(training.symbol, bars.symbol)
