"""`Thresholds`: when a forecast is worth a trade."""

import itertools
import math
from collections.abc import Mapping
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import effects as core
from neurotrade._core.features import sides
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats, Seconds
from neurotrade.runtime import checks
from neurotrade.strategies.forecaster.targets import Targets
from neurotrade.trading.broker import Broker

_ENTRIES = (0.1, 0.3, 0.6, 1.0, 1.4, 2.0, 3.0)  # in root mean squares of the forecast
_EXITS = (-1.0, -0.5, 0.0, 0.4)  # as shares of the entry


class Thresholds(NamedTuple):
    """The levels of `band_signal` in cpp/broker/signals.hpp, as shares of the price."""

    enter: float
    leave: float
    surcharges: Floats  # for each hour of the day

    def signals(self, forecasts: NDArray[Any], next_times: Seconds) -> NDArray[np.int8]:
        surcharges = self.surcharges[next_times // times.HOUR % 24]
        return core.band_signals(forecasts, surcharges, self.enter, self.leave)

    @classmethod
    def never(cls) -> Self:
        return cls(math.inf, math.inf, np.zeros(24))

    def to_json(self) -> dict[str, Any]:
        levels = {"enter": self.enter, "leave": self.leave, "surcharges": self.surcharges.tolist()}
        return levels if math.isfinite(self.enter) else {}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        if not stored:
            return cls.never()
        surcharges = [checks.number("A surcharge", one, 0) for one in stored["surcharges"]]
        enter, leave = (checks.number(name, stored[name]) for name in ("enter", "leave"))
        return cls(enter, leave, np.reshape(surcharges, 24))


class Promise(NamedTuple):
    """Thresholds, with their yearly Sharpe ratios after costs on the training bars."""

    thresholds: Thresholds
    expected: float  # if the forecast is right on average
    realised: float


def best_thresholds(forecasts: Floats, targets: Targets, bars: Bars, broker: Broker) -> Promise:
    """The thresholds that would earn most if the forecasts were the true drift.

    So they are not fitted to a noisy profit. `forecasts` are in the unit of `targets.moves`.
    """
    hours = bars.seconds[1:] // times.HOUR % 24
    costs = np.ascontiguousarray(core.unit_costs(broker.quotes(bars))[:, 1:])
    surcharges, counted = _surcharges(costs[0], hours), targets.unit * targets.usable
    shown, by_row = forecasts * targets.unit, surcharges[hours]
    drift, moves = forecasts * counted, targets.moves * counted
    scale = math.sqrt(np.mean(drift**2))
    entries = np.repeat(_ENTRIES, len(_EXITS))
    enter, leave = entries * scale, np.tile(_EXITS, len(_ENTRIES)) * entries * scale
    gains = core.gains(shown, by_row, enter, leave, drift, costs)
    if not (scale and gains[best := int(gains.argmax())] > 0):
        return Promise(Thresholds.never(), 0.0, 0.0)
    thresholds = Thresholds(float(enter[best]), float(leave[best]), surcharges)
    held = sides(0, core.band_signals(shown, by_row, thresholds.enter, thresholds.leave))
    risk = math.sqrt(np.mean((held * moves) ** 2) / targets.per_year) * len(held) + 1e-300
    (realised,) = core.gains(shown, by_row, [thresholds.enter], [thresholds.leave], moves, costs)
    return Promise(thresholds, float(gains[best] / risk), float(realised / risk))


def _surcharges(costs: Floats, hours: NDArray[np.int64]) -> Floats:
    """By what share each hour costs more than usual.

    An hour is judged by its costlier days, because the rollover's hour can change with the season.
    """
    ordered, high_costs = costs[np.argsort(hours.astype(np.uint8), kind="stable")], np.zeros(24)
    stops = np.bincount(hours, minlength=24).cumsum().tolist()
    for hour, (first, stop) in enumerate(itertools.pairwise([0, *stops])):
        if first < stop:
            high_costs[hour] = np.sort(ordered[first:stop])[(stop - first) * 4 // 5]
    usual = np.median(high_costs[high_costs > 0]) if high_costs.any() else 1
    return np.maximum(high_costs / usual - 1, 0)
