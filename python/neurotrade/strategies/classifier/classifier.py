"""`Classifier`: its labels, its forecasts and its signals."""

import dataclasses
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import features as core
from neurotrade.features.pipeline import FeatureTable
from neurotrade.live.stream import ModelStream
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.market.validation import Seconds
from neurotrade.nn.autograd.inference import Inference
from neurotrade.nn.data import Table
from neurotrade.nn.memory import Floats
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import setting
from neurotrade.strategies.classifier.epochs import Split, Task
from neurotrade.strategies.classifier.features import CLASSES, LABEL_LAG, fractal_labels
from neurotrade.strategies.classifier.scores import Scores, figures_of
from neurotrade.strategies.classifier.transfer import TransferSettings, fixed_layers
from neurotrade.strategies.classifier.window_model import WindowModel
from neurotrade.strategies.model import Model
from neurotrade.strategies.signals import SignalModel, Signals, SignalSettings
from neurotrade.trading.broker import Broker
from neurotrade.trading.trained_on import Training

if TYPE_CHECKING:
    from neurotrade.export.expert.program import ModelCode, Part
    from neurotrade.nn.onnx.graph import OnnxGraph

_OUTPUT = f"Dense({len(CLASSES)}, sigmoid)"


class ClassifierSettings(TransferSettings, SignalSettings, adjustable=["threshold"]):
    """When a chance becomes a signal.

    threshold: the chance that a buy or a sell must reach to be a signal. With None, as in the
        article, it must be more likely than "neither". That is rare.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "article": {
            "window": 40,
            "units": "raw",
            "layers": "Dense(500, tanh), Dense(500, tanh)",
            "learning_rate": 3e-4,
            "weight_decay": 0.0,
        }
    }

    threshold: float | None = setting(0.4, 0, 1)


class ClassifierStream(ModelStream):
    @property
    def chances(self) -> list[float]:
        """The chances that the next bar is [neither, buy, sell], as `predict` gives them."""
        rows = self._window.rows
        table = FeatureTable(rows, 0 if self.ready else len(rows))
        return self.model._outputs(self.model.network, table, len(rows) - 1, len(rows))[0].tolist()

    @property
    def signal(self) -> int:
        """The last bar's signal: +1 for buy, -1 for sell and 0 for none."""
        return core.likelier_signals(self.chances, self.model.threshold).item()


class Classifier(WindowModel, SignalModel):
    """Gives the chances that the next bar is a fractal low (buy) or a fractal high (sell).

    A buy signal opens a long position, and a sell signal opens a short position. The position stays
    open until the opposite signal.

    shares: the mean of the training labels. The scores use it as the constant guess.
    """

    kind = _stored_as = "classifier"
    config: ClassifierSettings
    _lag = LABEL_LAG

    def _forget(self) -> None:
        super()._forget()
        self.shares = np.full(len(CLASSES), np.nan)

    def predict(self, bars: Bars) -> Floats:
        """(bars, 3): row t has the chances that bar t + 1 is [neither, buy, sell].

        The rows of the warm-up are NaN. A bar can be both a buy and a sell, so the chances need not
        add up to 1.
        """
        return self._outputs(self.network, self._table(bars), 0, len(bars))

    def signals(self, bars: Bars) -> NDArray[np.int8]:
        """The signal at the close of each bar: +1 for buy, -1 for sell and 0 for none."""
        return core.likelier_signals(self.predict(bars), self.threshold)

    def evaluate(self, bars: Bars, start: Time | None = None, end: Time | None = None) -> Scores:
        """Score the forecasts of the bars from `start` to `end`.

        By default it scores the bars after the training period. Earlier bars only warm up the
        features.
        """
        table = self._table(bars)
        assert self.training
        unseen = int(bars.seconds.searchsorted(self.training.end, "right"))
        first, stop = bars.index_range(unseen if start is None else start, end)
        first, stop = max(first, table.warmup + self.window), min(stop, len(bars) - 1)
        if first >= stop:
            raise InputError(
                f"{bars!r} has no bar to score. A scored bar must come after the warm-up and "
                "before the last bar. Without a start, it must also come after the training "
                "period. Give later bars."
            )
        chances = self._outputs(self.network, table, first - 1, stop - 1)
        return Scores(
            bars[first:stop],
            chances,
            core.likelier_signals(chances, self.threshold),
            fractal_labels(bars[first - 1 : stop + 1])[1:-1],
            self.shares,
            max(0, min(unseen, stop) - first),
            self.training_curves(),
        )

    def stream(self) -> ClassifierStream:
        return ClassifierStream(self)

    def why_no_trades(self, bars: Bars) -> str:
        bound = "the chance of neither" if self.threshold is None else f"{self.threshold:g}"
        return self._why_too_few(bars) or (
            f"The chance of a buy or a sell never passed {bound}. Set a lower threshold, such as "
            "0.3 (--threshold 0.3), or train on more bars."
        )

    def save(self, path: files.PathLike) -> None:
        """Write one file for `nt.load`.

        You can also save an untrained classifier that has a donor. If you give that file as a
        `donor`, it brings its `keep` and its new `layers`.
        """
        (Model if self.donor else WindowModel).save(self, path)

    def _untrained(self) -> Sequential:
        return self.config.network(self.config.source, _OUTPUT)

    def _begin(self, bars: Bars, broker: Broker, rows: Floats, progress: bool | None) -> None:
        if donor := self.config.trained_donor(bars, broker, progress):
            self._network, self._scaler = self.config.network(donor, _OUTPUT), donor.scaling
        else:
            super()._begin(bars, broker, rows, progress)

    def _record(self, bars: Bars, broker: Broker) -> None:
        self.training = Training.of(bars, broker).including(self.config.seen_by_donor)
        self._usual_lot = self._lot_for(bars, broker)

    def _outcome(self) -> str:
        if not (seen := self.config.seen_by_donor):
            return super()._outcome()
        until = times.format_time(seen.end)
        note = f"Its donor was trained up to {until}, so only later bars can test it."
        return f"{super()._outcome()}\n{note}".lstrip()

    def _task(self, bars: Bars, rows: Floats, split: Split, progress: bool | None) -> Task:
        layers = self.network.layers
        labels = fractal_labels(bars)[len(bars) - len(rows) + self.window :]  # by sample
        self.shares = labels[split.training].mean(axis=0, dtype=np.float64)
        fixed, count = fixed_layers(self.network, split.validation.stop), split.validation.stop
        if fixed:
            encoder = Sequential(layers[:fixed], self.device).build(self.config.shape)
            encoded = np.empty((count, *encoder.shapes[-1]), np.float32)
            self._predict(encoder, rows, encoded, "Encoding", progress)
        else:
            rows = self.scaling.apply(rows)

        def samples(chosen: slice) -> Table:
            return Table(encoded[chosen]) if fixed else self._windows(rows, chosen)

        judged = samples(split.validation) if self.validation else None

        def measure(network: Sequential) -> dict[str, float]:
            assert judged
            chances = network.predict(judged)
            signals = core.likelier_signals(chances, self.threshold)
            figures = figures_of(chances, signals, labels[split.validation], self.shares)
            return {"validation_error": figures.pop("error"), **figures}

        return Task(samples(split.training), Table(labels[split.training]), measure, fixed)

    def _signals(self, table: FeatureTable, first: int, next_times: Seconds) -> Signals:
        chances = self._outputs(self.network, table, first, first + len(next_times))
        return core.likelier_signals(chances, self.threshold)

    def _bar_signal(self) -> Callable[[NDArray[Any], int], int]:
        scale, threshold = self.scaling.native.apply, self.threshold
        run = Inference(self.network, self.config.shape)
        return lambda rows, _: core.likelier_signals(run(scale(rows, 0)[None]), threshold).item()

    def _add_to_expert(self, program: "ModelCode") -> "Part":
        from neurotrade.strategies.classifier.expert import add_classifier

        return add_classifier(program, self)

    def _export(self, graph: "OnnxGraph") -> dict[str, Any]:
        from neurotrade.export.onnx import add_window_network

        graph.output(
            "chances",
            *add_window_network(
                graph, self.network, self.window, self.pipeline.names, self.scaling
            ),
            "That the next bar is [neither, buy, sell]. The likelier of buy and sell is a signal "
            "if it reaches the threshold or, without one, passes neither. Hold until the opposite "
            "signal.",
        )
        return {"threshold": self.threshold, **self.config.periods.values()}

    def _store(self) -> files.Stored:
        stored = super()._store()
        return dataclasses.replace(stored, arrays={**stored.arrays, "shares": self.shares})

    def _restore(self, stored: files.Stored) -> None:
        super()._restore(stored)
        self.shares = stored.arrays["shares"].reshape(len(CLASSES))
        if self.fitted and self.network.shapes[-1] != (len(CLASSES),):
            raise InputError("the network does not have three outputs")
