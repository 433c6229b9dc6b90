"""The step functions that are tried on an input's bins, each with its prior chance."""

import functools
import itertools
from typing import NamedTuple

import numpy as np

from neurotrade.market.validation import Floats

# An input's bins end at these quantiles of its training values.
QUANTILES = (0.02, 0.07, 0.16, 0.31, 0.5, 0.69, 0.84, 0.93, 0.98)

_LENGTHS = (1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 24)


class Shapes(NamedTuple):
    steps: Floats  # (shapes, bins)
    priors: Floats  # (shapes,), which add up to 1


@functools.cache
def shapes(levels: int, alone: bool) -> Shapes:
    """The shapes for a part of the calendar with so many levels, or with 0 for any other input.

    More shapes are tried `alone` than with a signal, because each of the latter is tried with
    every signal.
    """
    found = _of_calendar(levels, alone) if levels else _of_quantiles(alone)
    kinds = [np.atleast_2d(steps) for steps, _ in found]
    priors = np.repeat([prior for _, prior in found], [len(steps) for steps in kinds])
    return Shapes(np.concatenate(kinds, dtype=float), priors / priors.sum())


def _of_quantiles(alone: bool) -> list[tuple[Floats, float]]:
    count = len(QUANTILES) + 1
    bins = np.arange(count)
    rank = 2 * bins / (count - 1) - 1
    found = [(rank, 3.0), (np.clip(2 * rank, -1, 1), 3.0), (np.abs(rank) - 0.4, 1.0)]
    for edge in range(1, count):
        above, far_below = 1.0 * (bins >= edge), 1.0 * (bins < count - edge)
        prior = 3 if 2 * edge == count else 1  # the median
        found += [(above, prior), (1 - above, prior), (2 * above - 1, prior**2 / 2)]
        if 2 * edge > count:
            tails = above + far_below
            found += [
                (above - far_below, 1.5),
                (tails, 0.7),
                (1 - tails, 0.4),
                (2 * tails - 1, 0.3),
            ]
            found += [((1 - tails) * np.sign(rank), 0.3), ((2 * tails - 1) * np.sign(rank), 0.2)]
    inside = itertools.combinations(range(1, count), 2) if alone else ()
    return found + [
        (np.where((first <= bins) & (bins < stop), 1.0, 0), 0.1) for first, stop in inside
    ]


def _of_calendar(levels: int, alone: bool) -> list[tuple[Floats, float]]:
    """Each entry is (shapes, levels), with the prior weight of each of those shapes."""
    starts, lengths = np.arange(levels), [n for n in _LENGTHS if 3 * n <= 2 * levels]
    later = starts - starts[:, None]
    windows = [(later % levels < length).astype(np.float64) for length in lengths]
    found = [(steps, 1.0) for steps in windows]
    if levels > 32:
        return found
    found += [(2 * steps - 1, 0.3) for steps in windows]
    angles = 2 * np.pi * starts / levels
    found += [(np.cos(n * (angles - angles[:, None])), 0.5) for n in (1, 2)]
    # A price that tends to rise at one time of the day or week must tend to fall at another.
    for length, steps in zip(lengths[:7] * alone, windows, strict=False):
        first, second = np.nonzero((length <= later) & (later <= levels - length))
        found.append((steps[first] - steps[second], 0.25 if levels > 7 else 1.0))
    return found
