"""Notes which trained models a strategy uses. Their training bars are in-sample for it too."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats
from neurotrade.trading.trained_on import Training

_KEPT_OUTPUTS = 20_000  # the last of the training bars
_FEWEST_ENTRIES = 20

_watchers: ContextVar[tuple[Callable[[Training], None], ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Callable[[Training], None]) -> Iterator[None]:
    """`watcher` is told the training of each model that is used meanwhile."""
    outer = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(outer)


def note_use(model: object) -> None:
    for watcher in _watchers.get():
        if isinstance(training := getattr(model, "training", None), Training):
            watcher(training)


def note_outputs(model: object, bars: Bars, outputs: Any) -> None:
    """Remember what a model computed for its training bars. An array keeps no record of its own."""
    training = getattr(model, "training", None)
    if not (isinstance(training, Training) and isinstance(outputs, np.ndarray)):
        return
    if outputs.dtype.kind in "fi" and outputs.shape in ((len(bars),), (len(bars), 3)):
        stop = int(bars.seconds.searchsorted(training.last_bar(bars.timeframe), "right"))
        rows = slice(max(0, stop - _KEPT_OUTPUTS), stop)
        if stop:
            kept = outputs[rows].reshape(stop - rows.start, -1).astype(float)
            bars.source.fitted_outputs.append((bars.seconds[rows].copy(), kept))


def fitted_until(bars: Bars, values: Floats, as_targets: bool) -> int | None:
    """If `values`, one for each bar, follow remembered outputs: the last time of those."""
    ends = []
    for seconds, outputs in list(bars.source.fitted_outputs):
        rows = bars.seconds.searchsorted(seconds).clip(max=len(bars) - 1)
        shared = (bars.seconds[rows] == seconds) & ~np.isnan(outputs[:, 0])
        ours, theirs = values[rows[shared]], outputs[shared]
        if len(ours) < _FEWEST_ENTRIES:
            continue
        # Of a classifier's three chances, the second is that of a buy and the third of a sell.
        signal = theirs[:, 0] if theirs.shape[1] == 1 else theirs[:, 1] - theirs[:, 2]
        lines = signal, *theirs.T
        if _follow(ours, signal) if as_targets else any(_equal(ours, line) for line in lines):
            ends.append(int(seconds[-1]))
    return max(ends, default=None)


def _follow(lots: Floats, signal: Floats) -> bool:
    """Whether every entry to one side had a higher signal than any to the other, or any exit."""
    sides = np.sign(lots)
    changed = np.diff(sides, prepend=sides[0]) != 0
    higher, lower = (signal[changed & (sides == side)] for side in (sides.max(), sides.min()))
    return min(len(higher), len(lower)) >= _FEWEST_ENTRIES and higher.min() > lower.max()


def _equal(column: Floats, output: Floats) -> bool:
    return bool(np.ptp(output)) and np.allclose(column, output, 1e-4, 1e-6)
