"""Judges each of some 200,000 terms by itself, and puts the likeliest on a shortlist."""

import functools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import effects as core
from neurotrade.market.validation import Floats
from neurotrade.strategies.forecaster.effects import Bins, Terms
from neurotrade.strategies.forecaster.problem import Problem
from neurotrade.strategies.forecaster.shapes import shapes
from neurotrade.strategies.forecaster.targets import RowScores

_CROSSED, _SHAPED, _DRIFT = 0.32, 0.25, 0.04  # shares of the prior; the rest is for plain inputs
_MOST_TERMS = 64
_LEAST_ODDS = -6.0  # the log odds of a term against "no effect"
_REACH = 12.0  # how far a term's log odds may be below those of the best term


class Term(NamedTuple):
    signal: int
    condition: int
    shape: int


Shortlist = dict[Term, tuple[float, float]]  # the prior chance and the weight of each term


class Grid(NamedTuple):
    """The inputs that are tried with each other."""

    signals: NDArray[np.int32]
    conditions: NDArray[np.int32]

    @classmethod
    def of(cls, priors: Floats) -> Self:
        return cls._make(np.flatnonzero(priors[:, role]).astype(np.int32) for role in (1, 2))


class Screening(NamedTuple):
    """The sums of scores and weights from which every term of a grid can be judged."""

    grid: Grid
    sums: Floats  # as `TermGrid` in cpp/effects/effects.hpp lays them out
    totals: Floats  # of all the scores and of all the weights, for a steady drift

    @classmethod
    def of(cls, problem: Problem, scores: RowScores, grid: Grid) -> Self:
        score = scores.score
        weight = (scores.weight + score**2) / 2  # midway between the expected and the actual noise
        parts = problem.table.whole()
        each = (core.screen(problem.bins, *grid, x, score[r], weight[r]) for r, x in parts)
        totals = np.array([score.sum(dtype=float), weight.sum(dtype=float)])
        return cls(grid, functools.reduce(np.add, each), totals)

    @classmethod
    def joined(cls, screenings: Sequence[Self]) -> Self:
        """For the rows of several symbols, which were screened with one grid."""
        grids, *parts = zip(*screenings, strict=True)
        return cls(grids[0], *(functools.reduce(np.add, part) for part in parts))

    def shortlist(self, levels: NDArray[np.int32], priors: Floats) -> Shortlist:
        """The likeliest terms, with the best first."""
        alone, as_signal, as_condition = (priors / np.maximum(priors.sum(axis=0), 1e-300)).T
        signals, conditions = self.grid
        found = core.shortlist(
            levels,
            signals,
            conditions,
            self.sums,
            (1 - _CROSSED) * (1 - _SHAPED) * alone * (levels == 0),
            (1 - _CROSSED) * alone * np.where(levels, 1, _SHAPED),
            _CROSSED * np.outer(as_condition[conditions], as_signal[signals]),
            {count: _native_shapes(count, True) for count in set(levels.tolist())},
            {count: _native_shapes(count, False) for count in set(levels[conditions].tolist())},
            _LEAST_ODDS,
            _REACH,
            _MOST_TERMS,
        )
        fit, total = self.totals
        if (odds := fit**2 / max(2 * total, 1e-9) + math.log(_DRIFT)) > _LEAST_ODDS:
            found = sorted([*found, (-odds, -1, -1, 0, _DRIFT, total)])[:_MOST_TERMS]
        return {
            Term(signal, condition, shape): (prior, weight)
            for rank, signal, condition, shape, prior, weight in found
            if rank < found[0][0] + _REACH
        }


def as_terms(bins: Bins, terms: Sequence[Term]) -> Terms:
    levels = bins.levels.tolist()
    rows = [
        (1,) if by < 0 else shapes(levels[by], signal < 0).steps[shape]
        for signal, by, shape in terms
    ]
    steps = np.zeros((len(rows), max(map(len, rows), default=1)), np.float32)
    for place, row in enumerate(rows):
        steps[place, : len(row)] = row
    signals, conditions, _ = np.array(terms, np.int32).reshape(-1, 3).T.copy()
    return Terms(signals, conditions, steps)


@functools.cache
def _native_shapes(levels: int, alone: bool) -> Any:
    return core.Shapes(*shapes(levels, alone))
