"""`Problem`: the training rows of one symbol, and the sums over them that the search needs."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import effects as core
from neurotrade.market.validation import Floats
from neurotrade.strategies.forecaster.effects import Bins, Terms
from neurotrade.strategies.forecaster.targets import Targets

Columns = NDArray[np.intp]  # in rising order
Parts = Iterable[tuple[slice, NDArray[np.float32]]]  # some rows, and their scaled inputs

SHARPE_RATIOS = np.array([2.5, 6.0, 25.0])  # a year, before costs: the prior sizes of an effect


class InputTable:
    """The scaled inputs of the training rows, in parts.

    It keeps at most `room` values. If the whole table is larger, it is computed again for each
    pass. Most passes need only a few columns, which are quick to compute and small enough to keep.
    """

    def __init__(
        self, compute: Callable[[Columns], Parts], shape: tuple[int, int], room: int, kept: Parts
    ) -> None:
        self._compute, (self._rows, width), self._room = compute, shape, room
        self._all = self._columns = np.arange(width)
        self._kept = list(kept)

    def whole(self) -> Parts:
        return self.having(self._all)[1]

    def having(self, needed: Columns) -> tuple[Columns, Parts]:
        """The parts with at least these columns, and which columns they have."""
        if self._kept and (self._columns is self._all or np.isin(needed, self._columns).all()):
            return self._columns, self._kept
        self._kept = []
        if self._rows * len(needed) > self._room:
            return needed, self._compute(needed)
        self._columns, self._kept = needed, list(self._compute(needed))
        return needed, self._kept


@dataclass(frozen=True, eq=False)
class Problem:
    table: InputTable
    targets: Targets
    bins: Bins
    priors: Floats  # (inputs, 3), as the shares of a `Group`

    @cached_property
    def variances(self) -> Floats:
        """The prior variances of an effect, one for each of `SHARPE_RATIOS`."""
        targets = self.targets
        typical = np.mean(np.minimum(targets.moves[targets.usable] ** 2, 16))
        return SHARPE_RATIOS**2 / targets.per_year * typical

    def products(
        self, terms: Terms, score: NDArray[Any], weight: NDArray[Any]
    ) -> tuple[Floats, Floats]:
        """The weighted products of each two terms, and the products of the terms with `score`."""
        sums = sum(core.products(*given, score[r], weight[r]) for r, given in self._parts(terms))
        sums = np.reshape(sums, (-1, len(terms.signals)))
        return np.triu(sums[:-1]) + np.triu(sums[:-1], 1).T, sums[-1]

    def values(self, terms: Terms) -> Parts:
        """Each part is (rows, terms)."""
        return ((rows, core.values(*given)) for rows, given in self._parts(terms))

    def forecasts(self, terms: Terms) -> Floats:
        if not len(terms.signals):
            return np.zeros(len(self.targets.moves))
        parts = [core.forecasts(*given) for _, given in self._parts(terms)]
        return np.concatenate(parts, dtype=np.float64)

    def _parts(self, terms: Terms) -> Iterator[tuple[slice, tuple[Bins, Terms, NDArray[Any]]]]:
        """The bins and the terms are renumbered for the columns that the parts have."""
        bins, used = self.bins, np.concatenate(terms[:2])
        columns, parts = self.table.having(np.unique(used.clip(0)).astype(np.intp))
        if len(columns) < len(bins.levels):
            bins = Bins(bins.edges[:, columns], bins.levels[columns])
            signals, conditions = np.where(used < 0, -1, columns.searchsorted(used)).reshape(2, -1)
            terms = Terms(signals, conditions, terms.steps)
        return ((rows, (bins, terms, inputs)) for rows, inputs in parts)
