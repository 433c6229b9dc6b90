"""`Scores`: a classifier's forecasts, compared with the labels and with the constant guess."""

import html
import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.nn.memory import Floats
from neurotrade.runtime import checks, files

_SIDES = {"buy": (1, 1), "sell": (-1, 2)}  # the signal, and the label's column
_CAVEAT = "Earlier bars partly decide a fractal, so a good score is no trading edge."
_MOST_CANDLES = 20_000


def figures_of(
    chances: Floats, signals: NDArray[np.int8], labels: Floats, shares: NDArray[np.float64]
) -> dict[str, float]:
    """Mean squared errors, and the precision and recall of buys and sells together."""
    given, fractals, right = np.sum([_counts(signals, labels, side) for side in _SIDES], axis=0)
    return {
        "error": float(np.square(chances - labels).mean(dtype=np.float64)),
        "constant_error": float(np.square(shares - labels).mean()),
        "precision": _share(right, given),
        "recall": _share(right, fractals),
    }


@dataclass(frozen=True, eq=False, repr=False)
class Scores:
    """How good a classifier's forecasts were, beside the constant guess. Print it for a table.

    bars: the bars that were forecast. Each forecast was made at the close of the bar before.
    chances: (bars, 3), for [neither, buy, sell].
    signals: +1 for buy, -1 for sell and 0 for none.
    labels: (bars, 3), the true labels.
    shares: the constant guess, which is the mean of the training labels.
    in_sample: how many of the first bars the model or its donor was trained on.
    curves: the errors after each epoch of the training.
    """

    bars: Bars
    chances: Floats
    signals: NDArray[np.int8]
    labels: Floats
    shares: NDArray[np.float64]
    in_sample: int
    curves: Mapping[str, NDArray[np.float64]]

    @cached_property
    def _figures(self) -> dict[str, float]:
        return figures_of(self.chances, self.signals, self.labels, self.shares)

    @property
    def error(self) -> float:
        """The mean squared error of the chances."""
        return self._figures["error"]

    @property
    def constant_error(self) -> float:
        """The mean squared error of the constant guess."""
        return self._figures["constant_error"]

    @property
    def improvement(self) -> float:
        """The share by which the error is below the error of the constant guess."""
        return 1 - _share(self.error, self.constant_error)

    @property
    def precision(self) -> float:
        """The share of the signals that were right, or NaN if there were no signals."""
        return self._figures["precision"]

    @property
    def recall(self) -> float:
        """The share of the fractals that were signalled."""
        return self._figures["recall"]

    @property
    def sample(self) -> str:
        """One of "held-out", "in-sample" and "partly in-sample"."""
        if self.in_sample in (0, len(self.bars)):
            return "in-sample" if self.in_sample else "held-out"
        return "partly in-sample"

    def to_dict(self) -> dict[str, Any]:
        """All figures, also for each side. `base_rate` is the precision of a random signal."""
        content: dict[str, Any] = {"bars": len(self.bars), "in_sample_bars": self.in_sample}
        content |= self._figures | {"improvement": self.improvement}
        for side in _SIDES:
            given, fractals, right = _counts(self.signals, self.labels, side)
            content[side] = {
                "signals": given,
                "precision": _share(right, given),
                "recall": _share(right, fractals),
                "base_rate": fractals / len(self.bars),
            }
        return content

    def __repr__(self) -> str:
        first, last = map(times.format_time, self.bars.seconds[[0, -1]])
        figures = self.to_dict()
        rows = [("", "classifier", "constant guess")]
        rows.append(("Squared error", f"{self.error:.4f}", f"{self.constant_error:.4f}"))
        for side in _SIDES:
            own = figures[side]
            title = f"Precision of {own['signals']:,} {side} signals"
            rows.append((title, _percent(own["precision"]), _percent(own["base_rate"])))
            rows.append(("  their recall", _percent(own["recall"]), ""))
        width = max(len(row[0]) for row in rows)
        lines = [f"Forecasts of {len(self.bars):,} {self.sample} bars, {first} to {last}"]
        lines += [f"{name:<{width}}  {own:>10}  {blind:>14}".rstrip() for name, own, blind in rows]
        return "\n".join([*lines, self.conclusion])

    @property
    def conclusion(self) -> str:
        """The comparison with the constant guess, in words."""
        if self.improvement > 0:
            return f"The error is {self.improvement:.1%} under the constant guess. {_CAVEAT}"
        return "The error is not under the constant guess."

    def plot(self, path: files.PathLike | None = None, last: int = 300) -> Any:
        """A Plotly figure of the learning curves, and of the `last` bars with their signals.

        If you give `path`, the figure is also written as an HTML file that opens offline.
        """
        from neurotrade.strategies.classifier.chart import chart

        bars = self.bars
        first = max(0, len(bars) - checks.whole_number("last", last, 1, _MOST_CANDLES))
        forecasts = self.signals[first:], self.chances[first:], self.labels[first:]
        figure = chart(bars[first:], max(0, self.in_sample - first), self.curves, *forecasts)
        market = f"{html.escape(bars.symbol or '')} {times.timeframe_name(bars.timeframe)}"
        title = f"Classifier on {market}: {len(bars):,} {self.sample} bars"
        figure.update_layout(title={"text": title, "subtitle": {"text": self.conclusion}})
        if path is not None:
            with files.replacing(checks.page("path", path)) as partial:
                figure.write_html(partial, config={"displaylogo": False})
        return figure


def _counts(signals: NDArray[np.int8], labels: Floats, side: str) -> tuple[int, ...]:
    """Signals, fractals, and signals that were right."""
    signal, column = _SIDES[side]
    given, fractal = signals == signal, labels[:, column] == 1
    return tuple(int(np.count_nonzero(chosen)) for chosen in (given, fractal, given & fractal))


def _share(part: float, whole: float) -> float:
    return float(part / whole) if whole else math.nan


def _percent(share: float) -> str:
    return "n/a" if math.isnan(share) else f"{share:.1%}"
