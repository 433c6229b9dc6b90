"""The gains of all the symbols of a result, added up for the verdict's tests.

Symbols that move together share their luck. Their gains are added up at each time before anything
is squared or resampled, so ten copies of a symbol are no more evidence than one.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurotrade.evaluate import significance
from neurotrade.evaluate.gains import Gains
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats
from neurotrade.trading.result import Result

_STRADDLING = 0.01  # the share of the bars that may reach from one period into the next
_LONGER = 8  # if more do, the periods are so many of the longest bars


@dataclass(frozen=True, eq=False)
class AccountGains:
    """Money is in cents. A series has a value for each period. No bar is longer than a period."""

    parts: dict[str, Gains]
    periods: list[Any]  # for each part, the period of each of its bars

    @classmethod
    def of(cls, result: Result, since: int) -> Self:
        """Of the bars that open from this time on."""
        parts = {
            name: Gains.of(part, first)
            for name, part in result.by_symbol.items()
            if (first := int(part.seconds.searchsorted(since))) < len(part.seconds)
        }
        return cls(parts, _periods([part.bars for part in parts.values()]))

    @cached_property
    def profit(self) -> Floats:
        return self._summed("profit")

    def p_values(self, resampled_sums: Floats | None) -> tuple[float, float]:
        """The p-values of the profit and of the timing."""
        resampled = 0 if resampled_sums is None else 2 * float(np.mean(resampled_sums <= 0))
        risks = self._summed("risks")
        profit = max(significance.p_value(self.profit, risks), min(1.0, resampled))
        return profit, significance.p_value(self._summed("timing"), risks)

    def without_rollover(self) -> tuple[Self, str | None]:
        """As in `Gains`, for each symbol."""
        calm, hours = zip(*(part.without_rollover() for part in self.parts.values()), strict=True)
        return self._with(calm), next(filter(None, hours), None)

    def at_least_floor(self) -> Self:
        return self._with(tuple(part.at_least_floor() for part in self.parts.values()))

    def _with(self, parts: tuple[Gains, ...]) -> Self:
        if parts == tuple(self.parts.values()):
            return self
        return replace(self, parts=dict(zip(self.parts, parts, strict=True)))

    def _summed(self, name: str) -> Floats:
        series = [getattr(part, name) for part in self.parts.values()]
        if len(series) == 1:
            return series[0]
        sums = np.zeros(1 + max(periods[-1] for periods in self.periods))
        for periods, values in zip(self.periods, series, strict=True):
            sums += np.bincount(periods, values, len(sums))
        return sums


def _periods(markets: list[Bars]) -> list[Any]:
    """A long bar's move is that of several short ones, so these must be added up with it."""
    if len(markets) == 1:
        return [None]
    longest = max(markets, key=lambda bars: bars.timeframe)
    origin, length = longest.seconds[0], max(longest.timeframe, 1)
    for bars in markets:
        if np.mean((bars.seconds - origin) % length + bars.timeframe > length) > _STRADDLING:
            length *= _LONGER
            break
    counted = [(bars.seconds - origin) // length for bars in markets]
    used = times.merged(counted)
    return [used.searchsorted(periods) for periods in counted]
