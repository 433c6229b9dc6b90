"""Stops in ATRs, and volumes that risk a share of the equity."""

import functools
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.market.symbols import Symbol
from neurotrade.market.validation import Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.trading.targets import STOPS, stop_distance

Stop = float | str | None  # points, or a text such as "2atr"

_IN_ATRS = re.compile(r" *(\d{1,4}(?:\.\d*)?|\.\d+)? *[x*]? *atrs? *(?:\( *(\d{1,5}) *\))? *", re.I)
_USUAL_PERIOD = 14
_MOST_RISK = 0.25


def checked_stop(name: str, given: Any) -> Stop:
    """A stop as a setting keeps it: points, a text such as "2atr(20)", or None."""
    if not isinstance(given, str):
        return stop_distance(name, given) or None
    multiple, period = _atrs(name, given)
    return f"{multiple:g}atr" + f"({period})" * (period != _USUAL_PERIOD)


def checked_risk(name: str, given: Any) -> float | None:
    if given is None:
        return None
    if (share := checks.positive(name, given)) > _MOST_RISK:
        raise InputError(
            f"{name} is the share of the equity that one trade loses at its stop, at most "
            f"{_MOST_RISK:g}. For {share:g}%, write {share / 100:g}."
        )
    return share


def risk_with(stops: Any, risk: Any) -> float:
    """The risk for the core, with 0 for none. `stops` are in the order of `STOPS`."""
    if (share := checked_risk("risk", risk)) is None:
        return 0
    if all(stop is None or (np.isscalar(stop) and not stop) for stop in stops[::2]):
        raise InputError(
            "risk sets the volume by the loss at the stop, so it needs a stop. Give a stop loss, "
            'such as stop_loss="2atr" (--stop-loss 2atr) or a number of points. A trailing stop '
            "works too."
        )
    return share


def stop_points(stop: Stop, bars: Bars, symbol: Symbol) -> float | Floats:
    """One number with 0 for none, or for ATRs the points at each close, NaN in the warm-up."""
    return Distances(bars, symbol.points_per_price).points("A stop", stop)


class Distances:
    """Converts stops to points of some bars. A strategy's point is `scale` of their points."""

    def __init__(self, bars: Bars | None, points_per_price: int, scale: float = 1) -> None:
        self._bars, self._points_per_price, self.scale = bars, points_per_price, scale
        self._range_sums: Floats | None = None

    def points(self, name: str, stop: Any) -> Any:
        """As `stop_points`."""
        if not isinstance(stop, str):
            points = stop_distance(name, stop)
            return points and max(points * self.scale, 1)
        return self._of_rows(name, stop, 0, len(self._bars or ()))

    def at(self, row: int, stops: Any, risk: Any) -> tuple[float, ...] | None:
        """The three stops and the risk as decided on a bar. None while an ATR is not known."""
        values = []
        for name, stop in zip(STOPS, stops, strict=True):
            if not isinstance(stop, str):
                values.append(self.points(name, stop))
                continue
            (multiple, period), sums = _atrs(name, stop), self._sums(name, stop)
            if row < period:
                return None
            values.append(_in_points(sums[row] - sums[row - period], multiple, period))
        return *values, risk_with(stops, risk)

    def followed(
        self, lots: Floats, stops: Sequence[Any], grids: list[Floats], rows: slice, risk: Any
    ) -> tuple[Floats, list[Floats], float]:
        """Targets for the core, of the shape (rows, columns). `grids` lack the stops in ATRs."""
        share = risk_with(stops, risk)
        if share:
            lots = np.where(np.isfinite(lots), np.sign(lots), lots)
        if self.scale != 1:
            grids = [np.where(grid > 0, np.maximum(grid * self.scale, 1), 0) for grid in grids]
        for index, (name, stop) in enumerate(zip(STOPS, stops, strict=True)):
            if isinstance(stop, str):
                points = self._of_rows(name, stop, max(rows.start, 0), rows.stop)
                points = np.append([np.nan] * (len(lots) - len(points)), points)[:, None]
                grids[index] = np.broadcast_to(points, lots.shape)
                if len(points) and np.isnan(points[0, 0]):
                    lots = np.where(np.isnan(points), 0, lots)
        return lots, grids, share

    def _of_rows(self, name: str, text: str, first: int, stop: int) -> Floats:
        """The points of a stop in ATRs for the rows first..stop-1, with NaN in the warm-up."""
        (multiple, period), sums = _atrs(name, text), self._sums(name, text)[:stop]
        points, known = np.full(len(sums[first:]), np.nan), max(first, period)
        if known < len(sums):
            totals = sums[known:] - sums[known - period : -period]
            points[known - first :] = _in_points(totals, multiple, period)
        return points

    def _sums(self, name: str, text: str) -> Floats:
        """The running sum of the true ranges in whole points.

        Such sums are exact, so the last few bars give the same ATR as the whole history.
        """
        if (bars := self._bars) is None:
            raise InputError(f"{name}={text!r} needs the last closed bars. Give them as bars=.")
        if self._range_sums is None:
            before = bars.close[:-1]
            ranges = np.maximum(bars.high[1:], before) - np.minimum(bars.low[1:], before)
            self._range_sums = np.append(0, np.rint(ranges * self._points_per_price).cumsum())
        return self._range_sums


def _in_points(total_range: Any, multiple: float, period: int) -> Any:
    return np.maximum(np.rint(total_range * multiple / period), 1)


@functools.lru_cache(maxsize=256)
def _atrs(name: str, text: str) -> tuple[float, int]:
    match = _IN_ATRS.fullmatch(text)
    multiple, period = (float(match[1] or 1), int(match[2] or _USUAL_PERIOD)) if match else (0, 0)
    if not (multiple and period):
        raise InputError(
            f'{name} is a distance in points, or a multiple of the ATR such as "2atr" or '
            f'"1.5atr(20)", but it is {text!r:.40}.'
        )
    return multiple, period
