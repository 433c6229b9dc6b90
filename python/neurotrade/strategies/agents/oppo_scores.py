"""Scores of passes. Two passes are compared on the same bars, or an easy week would win."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.offline.oppo.scores import Score, checked_score
from neurotrade.offline.trajectories import Rows
from neurotrade.offline.weighting import Doubles
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.agents.passes import Trajectories

_VALUES_AT_ONCE = 2**20
_DRAWS = 20  # attempts to find enough pairs of trajectories that overlap


@dataclass(frozen=True, eq=False)
class Stretch:
    """One account over a period of bars. A function that is given as `prefer=` receives this."""

    time: NDArray[np.datetime64]  # at which each step's orders fill
    equity: Doubles  # the deposit, and then after each step
    lots: Doubles  # signed: what each step wanted to hold

    @property
    def profit(self) -> float:
        return float(_profit(self.equity))

    @property
    def sharpe(self) -> float:
        """The Sharpe ratio per bar, or 0 if the equity never moves."""
        return float(_sharpe(self.equity))

    @property
    def drawdown(self) -> float:
        """The equity's largest fall, in money."""
        return float(_drawdown(self.equity))

    def __len__(self) -> int:
        return len(self.lots)


def _profit(equity: Doubles) -> Doubles:
    return equity[..., -1] - equity[..., 0]


def _sharpe(equity: Doubles) -> Doubles:
    changes = np.diff(equity)
    spread = changes.std(axis=-1)
    return changes.mean(axis=-1) / np.where(spread > 0, spread, 1)


def _drawdown(equity: Doubles) -> Doubles:
    return (np.maximum.accumulate(equity, axis=-1) - equity).max(axis=-1)


# Of equity curves along the last axis. Higher is better.
SCORES: dict[str, Callable[[Doubles], Doubles]] = {
    "profit": _profit,
    "sharpe": _sharpe,
    "drawdown": lambda equity: -_drawdown(equity),
}


class PassScore(Score):
    def __init__(self, prefer: str | Callable[[Stretch], Any]) -> None:
        super().__init__(prefer if callable(prefer) else None)
        self._name = prefer if isinstance(prefer, str) else ""

    def of(self, trajectories: Any, starts: Rows, lengths: Rows) -> Doubles:
        scores = np.empty(len(starts))
        episodes = trajectories.episodes_of(starts)
        bars = starts + (trajectories.first - trajectories.starts)[episodes]
        for chosen, rows, equity in _curves(trajectories, starts, lengths):
            if self.function:
                times = trajectories.bars.time[bars[chosen, None] + np.arange(rows.shape[1])]
                lots = trajectories.rules.sizing.lots(trajectories.actions[rows])
                scores[chosen] = self._called(map(Stretch, times, equity, lots))
            elif trajectories.judged and self._name == "sharpe":
                # Expected gains hardly vary, so the risk is that of the positions.
                risk = np.linalg.norm(trajectories.wanted[rows], axis=1)
                scores[chosen] = _profit(equity) / np.where(risk > 0, risk, 1)
            else:
                scores[chosen] = SCORES[self._name](equity)
        return scores

    def of_stretch(self, stretch: Stretch) -> float:
        if self.function:
            return checked_score(self.function(stretch))
        return float(SCORES[self._name](stretch.equity))

    def _stretches(
        self, trajectories: Any, horizon: int | None, count: int, rng: "np.random.Generator"
    ) -> tuple[Rows, Rows]:
        first = trajectories.first
        pairs, begin, length = overlapping(first, trajectories.lengths, horizon, count, rng)
        if not len(pairs):
            raise InputError(
                "No two of the trajectories cover the same bars. Scores from different bars would "
                "only show which bars were easier. Give trajectories of one period, or a list of "
                "pairs."
            )
        starts = (trajectories.starts - first)[pairs] + begin[:, None]
        return starts, np.column_stack([length, length])


def overlapping(
    first: Rows, lengths: Rows, horizon: int | None, count: int, rng: "np.random.Generator"
) -> tuple[Rows, Rows, Rows]:
    """Up to `count` pairs of the episodes that begin at the times `first` and run side by side.

    Returns their numbers, and the time and length of a stretch that both of a pair cover.
    """
    order, ends, found = np.argsort(first, kind="stable"), first + lengths, []
    earliest = first[order].searchsorted(first - lengths.max(), "right")
    latest = first[order].searchsorted(ends)
    for _ in range(_DRAWS):
        one = rng.integers(len(first), size=count)
        pairs = np.column_stack([one, order[rng.integers(earliest[one], latest[one])]])
        shared = ends[pairs].min(axis=1) - first[pairs].max(axis=1)
        wanted = np.minimum(lengths[pairs].min(axis=1), horizon or lengths.max())
        found.append(pairs[(2 * shared >= wanted) & (one != pairs[:, 1])])
        if sum(map(len, found)) >= count:
            break
    pairs = np.concatenate(found)[:count]
    begin, end = first[pairs].max(axis=1), ends[pairs].min(axis=1)
    length = np.minimum(end - begin, horizon or lengths.max())
    # Stretches begin on a grid, so that few different ones need a score.
    grid = np.maximum(length // 4, 1)
    return pairs, begin + rng.integers((end - begin - length) // grid + 1) * grid, length


def _curves(
    trajectories: Trajectories, starts: Rows, lengths: Rows
) -> Iterator[tuple[Rows, Rows, Doubles]]:
    """Batches of equally long stretches: their places, their rows, and their equity."""
    rewards = trajectories.with_reward("equity").rewards[:, 0]
    for length in np.unique(lengths):
        places = np.flatnonzero(lengths == length)
        batches = min(len(places), 1 + len(places) * length // _VALUES_AT_ONCE)
        for chosen in np.array_split(places, batches):
            rows = starts[chosen, None] + np.arange(length)
            growth = np.ones((len(chosen), length + 1))
            growth[:, 1:] += rewards[rows]
            yield chosen, rows, trajectories.rules.deposit * growth.cumprod(axis=1)
