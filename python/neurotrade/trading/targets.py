"""Users' arrays of target lots and stops, checked and shaped for the core."""

import math
from collections.abc import Sequence
from numbers import Real
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotrade._core.broker import MOST_POINTS
from neurotrade.market.names import same_market
from neurotrade.market.validation import Floats, check_time_order
from neurotrade.runtime.errors import InputError

STOPS = ("stop_loss", "take_profit", "trailing_stop")


def as_numbers(name: str, values: ArrayLike) -> Floats:
    check_time_order(name, values)
    try:
        if np.asarray(values).dtype.kind not in "biufO":
            raise ValueError("they are not real numbers")
        return np.require(np.asarray(values), np.float64, "A")
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be numbers, but {error}.") from error


def stop_distance(name: str, points: object) -> float:
    """One stop in points, with 0 for none."""
    if points is None:
        return 0
    if isinstance(points, Real):
        if 1 <= (distance := float(points)) <= MOST_POINTS:
            return distance
        if distance == 0 or math.isnan(distance):
            return 0
    raise _not_points(name, points)


def digits_apart(trained_on: str | None, trained_digits: int, symbol: str, digits: int) -> int:
    """The decimals by which a model's stops shift, in a test and in live trading alike.

    On its own symbol they keep their distance as a price. On another they stay as many points.
    """
    return digits - trained_digits if trained_on is None or same_market(trained_on, symbol) else 0


def first_column(grid: Floats) -> Any:
    """Of a stop's grid: a value for each bar, or one number if it is the same in all."""
    return grid[:, 0] if grid.strides[0] else float(grid[0, 0]) if len(grid) else 0.0


def stop_grids(stops: Sequence[Any], shape: tuple[int, int]) -> list[Floats]:
    """Each of `STOPS` as a (bars, columns) view of a copy. A vector is per bar or per column.

    One in ATRs is left out.
    """
    return [_stop_grid(name, stop, shape) for name, stop in zip(STOPS, stops, strict=True)]


def _stop_grid(name: str, stop: ArrayLike | None, shape: tuple[int, int]) -> Floats:
    if stop is None or np.isscalar(stop):
        stop = None if isinstance(stop, str) else stop
        return np.ndarray(shape, np.float64, np.array(stop_distance(name, stop), float), 0, (0, 0))
    points = as_numbers(name, stop)
    if points.shape == shape[:1]:
        if shape[0] == shape[1] > 1:
            raise InputError(
                f"{name} could be one value per bar or per column. Shape it as (bars, 1) or "
                "(1, columns)."
            )
        points = points[:, None]
    try:
        grid = np.broadcast_to(points, shape)
    except ValueError:
        raise InputError(
            f"{name} has the shape {points.shape}. Give one number, or one for each of the "
            f"{shape[0]:,} bars" + (f", the {shape[1]:,} columns or both." if shape[1] > 1 else ".")
        ) from None
    distinct = grid[tuple(slice(None if stride else 1) for stride in grid.strides)].copy()
    if (wrong := (distinct < 1) & (distinct != 0) | (distinct > MOST_POINTS)).any():
        raise _not_points(name, float(distinct[wrong][0]))
    return np.broadcast_to(distinct, shape)


def _not_points(name: str, value: object) -> InputError:
    return InputError(
        f"{name} is a distance of at least 1 point, or None, but it is {value!r}. A point is the "
        "last decimal of the price. On five-digit EURUSD, 0.0020 is 200 points."
    )
