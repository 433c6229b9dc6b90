"""When to train again and on which bars: the same in a walk-forward test and in a live stream."""

import copy
import re
from collections.abc import Mapping, Sequence
from numbers import Integral
from typing import Any, NamedTuple, Self

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Duration
from neurotrade.market.validation import Seconds
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker
from neurotrade.trading.markets import naming
from neurotrade.trading.strategy import Strategy
from neurotrade.trading.trained_on import Training

Length = int | Duration  # a number of bars, or a time

TRAINING_BARS = 10_000


class Span(NamedTuple):
    """A checked `Length`. Either `bars` or `seconds` is 0."""

    bars: int
    seconds: int

    @classmethod
    def of(cls, name: str, length: Length) -> Self:
        if isinstance(length, Integral | int | float) and not isinstance(length, np.timedelta64):
            return cls(checks.whole_number(f"{name}, in bars,", length, 1), 0)
        if isinstance(length, str) and (count := re.fullmatch(r"(\d+) *m", length.strip())):
            raise times.minutes_or_months(f'{name}="{length}"', count[1])
        return cls(0, times.parse_duration(length))

    @property
    def length(self) -> int | str:
        return self.bars or f"{self.seconds}s"

    def after(self, clock: Seconds, row: int) -> int:
        """The first row that lies at least this long after `row`."""
        return max(row + self.bars, int(clock.searchsorted(clock[row] + self.seconds)))

    def has_passed(self, bars: int, seconds: int) -> bool:
        return bars >= self.bars and seconds >= self.seconds

    def before(self, clock: Seconds, row: int) -> slice:
        """The rows that it covers up to, and without, `row`."""
        first = min(row - self.bars, int(clock.searchsorted(clock[row] - self.seconds)))
        return slice(max(0, first), row)


def require_strategy(strategy: Any) -> None:
    if isinstance(strategy, type) or not (hasattr(strategy, "stream") or hasattr(strategy, "run")):
        raise InputError(f"Pass a strategy such as nt.MLPAdvisor(), not {strategy!r:.60}.")


def usual_interval(strategy: Any) -> Length:
    return getattr(strategy, "retrain_every", Strategy.retrain_every)


def next_model(strategy: Any, last: Any, bars: Bars, broker: Broker) -> Any:
    """Train a copy, because the weights of `strategy` may have seen the coming bars."""
    if isinstance(strategy, Strategy):
        return (strategy.replace() if last is None else last).retrained(bars, broker)
    model = strategy.replace() if hasattr(strategy, "replace") else copy.deepcopy(strategy)
    if hasattr(model, "fit"):
        fitted = model.fit(bars, broker)
        model = fitted if isinstance(fitted, type(model)) else model
        if not hasattr(model, "training"):
            model.training = Training.of(bars, broker)
    return model


def is_built_in(strategy: Any) -> bool:
    """Whether the strategy can be saved to a file and restored in full."""
    return getattr(strategy, "restorable", False) is True


def pools(strategy: Any) -> bool:
    """Whether the symbols are trained together. A subclass is not, as that would skip its `fit`."""
    return getattr(strategy, "pools", False) is True and is_built_in(strategy)


def next_models(
    strategy: Any,
    last: Mapping[str, Any],
    markets: Mapping[str, Bars],
    brokers: Mapping[str, Broker],
) -> dict[str, Any]:
    """As `next_model`, for each of `markets`."""
    if pools(strategy):
        return dict(strategy.replace().fit_pooled(markets, brokers))
    models = {}
    for name, bars in markets.items():
        with naming(name):
            models[name] = next_model(strategy, last.get(name), bars, brokers[name])
    return models


def training_times(clocks: Sequence[Seconds], begin: int, every: Length) -> list[int]:
    """When a portfolio is trained. A number of bars counts each time at which any bar opens."""
    clock, interval = times.merged(clocks), Span.of("every", every)
    row, due = int(clock.searchsorted(begin)), []
    while row < len(clock):
        due.append(int(clock[row]))
        row = interval.after(clock, row)
    return due
