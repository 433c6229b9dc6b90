"""What the classifier and the autoencoder share: a network on windows of scaled rows."""

import copy
from typing import Any, ClassVar, Self

import numpy as np

from neurotrade.features.pipeline import FeatureTable
from neurotrade.features.scaler import Scaler
from neurotrade.market.bars import Bars
from neurotrade.nn.data import Table
from neurotrade.nn.memory import Floats
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import checks, files
from neurotrade.runtime.checkpoint import Checkpoint
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.progress import Progress
from neurotrade.runtime.settings import setting
from neurotrade.strategies.classifier import epochs
from neurotrade.strategies.classifier.epochs import Split, Task
from neurotrade.strategies.classifier.features import SCALED_LIMIT, WindowLayout
from neurotrade.strategies.model import Model, ModelSettings
from neurotrade.trading.broker import Broker, as_broker
from neurotrade.trading.trained_on import Training
from neurotrade.trading.usage import note_use

_SAMPLES_AT_ONCE = 8_192  # between updates of the progress bar


class WindowSettings(WindowLayout, ModelSettings):
    """How a network on windows of bars is trained.

    epochs: the largest number of epochs. An epoch uses every training sample once.
    patience: stop when this many epochs in a row have not lowered the validation error.
    validation: the share of the bars, at their end, that only chooses the best epoch. With 0, all
        epochs run and the last one is kept.
    batch_size: how many samples each update learns from.
    learning_rate: the step size of AdamW.
    weight_decay: how strongly AdamW pulls the weights towards 0.
    """

    epochs: int = setting(100, 0)
    patience: int = setting(10, 1)
    validation: float = setting(0.1, 0, 0.9)
    batch_size: int = setting(128, 1)
    learning_rate: float = setting(1e-3, check=checks.positive)
    weight_decay: float = setting(0.1, 0)


class WindowModel(Model):
    """A subclass supplies `_untrained` and `_task`.

    history: the errors after each epoch of the last training.
    """

    config: WindowSettings
    _stored_as: ClassVar[str]
    _lag: ClassVar[int] = 0  # how many later bars a sample's target needs

    def _forget(self) -> None:
        self.history: list[dict[str, float]] = []
        self._network: Sequential | None = None

    @property
    def layout(self) -> WindowLayout:
        """The form of a sample: its `shape`, and the names of its `columns`."""
        return WindowLayout(**self.config.values(WindowLayout))

    @property
    def fitted(self) -> bool:
        return self._scaler is not None

    @property
    def network(self) -> Sequential:
        """The network on the CPU. It takes scaled samples of `layout.shape`."""
        note_use(self)
        return self._network or self._untrained()

    @property
    def scaling(self) -> Scaler:
        """The `mean` and the `factor` of each column, from the training rows or the donor."""
        if self._scaler is None:
            raise self._not_fitted()
        return self._scaler

    @property
    def warmup(self) -> int:
        """How many closed bars the first output needs. Your own columns may need more."""
        return self._features_warmup + self.window

    @property
    def best_epoch(self) -> int:
        """The epoch whose weights are kept, counted from 1."""
        errors = [row["validation_error"] for row in self.history if "validation_error" in row]
        return errors.index(min(errors)) + 1 if errors else len(self.history)

    def fit(
        self,
        bars: Bars,
        broker: Broker | None = None,
        progress: bool | None = None,
        *,
        checkpoint: files.PathLike | None = None,
    ) -> Self:
        """Train on `bars`, and keep the weights of the epoch with the lowest validation error.

        Ctrl-C leaves the model unchanged, and the exception's `model` has the best weights so far.

        checkpoint: a model file that keeps the finished epochs. If the file exists, training
            resumes from it. A log of the epochs is written beside it, as NAME.epochs.csv.
        """
        broker = as_broker(broker).for_bars(bars) if self.trades else as_broker(broker)
        rows, warmup = self.layout.rows(bars)
        rows = rows[warmup:]
        samples = len(rows) - self.window + 1 - self._lag
        split = Split.of(samples, self.validation, self._lag, len(bars))
        draft, disk, resumed = copy.copy(self), Checkpoint(checkpoint), []

        def restore(best: files.Stored, state: files.Stored) -> None:
            draft._take(best)
            resumed.append(Sequential.from_stored(state, self.device))

        if disk.path:
            from neurotrade.strategies.fingerprint import marks_of

            disk.resume(lambda: marks_of(self, {"bars": rows}, ("epochs", "patience")), restore)
        if not resumed:
            draft.history = []
            draft._begin(bars, broker, rows[: split.training.stop + self.window - 1], progress)
        draft._record(bars, broker)
        try:
            epochs.train(draft, draft._task(bars, rows, split, progress), disk, progress, *resumed)
        except (KeyboardInterrupt, InputError) as stop:
            if draft.history:
                vars(stop)["model"] = draft
            raise
        vars(self).update(vars(draft))
        return self

    def inputs(self, bars: Bars) -> Floats:
        """(bars, window, columns): what the network receives at the close of each bar.

        The rows of the warm-up are NaN. The array is read-only.
        """
        rows, warmup = self._table(bars)
        rows, (window, width) = self.scaling.apply(rows), self.config.shape
        rows[:warmup] = np.nan
        padded = np.concatenate([np.full((window, width), np.nan, np.float32), rows])
        return np.lib.stride_tricks.sliding_window_view(padded, window, 0)[1:].swapaxes(1, 2)

    def describer(self, keep: int | None = None) -> Sequential:
        """Internal: its first layers; by default those that describe a window best."""
        layers = self.network.layers
        kept = (
            checks.whole_number("keep", keep, 1, len(layers)) if keep else self._describing_layers
        )
        return Sequential(layers[:kept]).build(self.config.shape)

    @property
    def _describing_layers(self) -> int:
        return -1

    def training_curves(self) -> dict[str, Any]:
        names = [name for name in next(iter(self.history), ()) if name.endswith("error")]
        return {name: np.array([row[name] for row in self.history]) for name in names}

    def save(self, path: files.PathLike) -> None:
        if not self.fitted:
            raise self._not_fitted()
        super().save(path)

    def _untrained(self) -> Sequential:
        """The network before its first epoch, on the CPU."""
        raise NotImplementedError

    def _task(self, bars: Bars, rows: Floats, split: Split, progress: bool | None) -> Task:
        """`rows` are those of all the bars that are past their warm-up."""
        raise NotImplementedError

    def _begin(self, bars: Bars, broker: Broker, rows: Floats, progress: bool | None) -> None:
        """Set the scaling and the first weights. `rows` are those of the training samples."""
        self._network, self._scaler = self._untrained(), Scaler.of(rows, SCALED_LIMIT)

    def _record(self, bars: Bars, broker: Broker) -> None:
        """Note what it has seen, and on which account. A resumed run may name other costs."""
        self.training = Training.of(bars, broker)

    def _outputs(self, network: Sequential, table: FeatureTable, first: int, stop: int) -> Floats:
        """What `network` gives once each of the bars first..stop-1 has closed; NaN in warm-up."""
        ready = min(max(first, table.warmup + self.window - 1), stop)
        outputs = np.full((stop - first, *network.shapes[-1]), np.nan, np.float32)
        if ready < stop:
            rows = table.rows[ready - self.window + 1 :]
            self._predict(network, rows, outputs[ready - first :], "Predicting")
        return outputs

    def _table(self, bars: Bars) -> FeatureTable:
        if not self.fitted:
            raise self._not_fitted()
        return super()._table(bars)

    def _windows(self, table: Floats, samples: slice) -> Table:
        """These samples of `table`, without a copy. Batches are gathered from its rows."""
        return Table(table[samples.start : samples.stop + self.window - 1], self.window)

    def _predict(
        self,
        network: Sequential,
        rows: Floats,
        outputs: Floats,
        label: str,
        progress: bool | None = None,
    ) -> None:
        """Fill `outputs` with those of the first samples of `rows`, which are not scaled yet."""
        with Progress(label, len(outputs), progress) as bar:
            for start in range(0, len(outputs), _SAMPLES_AT_ONCE):
                stop = min(start + _SAMPLES_AT_ONCE, len(outputs))
                table = self.scaling.apply(rows[start : stop + self.window - 1])
                outputs[start:stop] = network.predict(Table(table, self.window))
                bar.update(stop)

    def _description(self) -> str:
        extra = "".join(f", {name!r}" for name in self.features)
        return (
            f"{type(self).__name__} on {self.window} bars of {self.config.shape[1]} inputs: the "
            f"twelve features in {self.units} units{extra}\n{self.network.summary()}"
        )

    def _outcome(self) -> str:
        if not self.history:
            return ""
        kept = self.history[self.best_epoch - 1]
        errors = (f"{name.replace('_', ' ')} {kept[name]:.4f}" for name in self.training_curves())
        return (
            f"Kept epoch {self.best_epoch} of {len(self.history)} (AdamW, learning rate "
            f"{self.learning_rate:g}): {', '.join(errors)}."
        )

    def _store(self) -> files.Stored:
        if not self.fitted:
            return files.Stored(self._stored_as, {}, {})
        # As an array, since JSON has no NaN.
        history = np.array([list(row.values()) for row in self.history])
        figures = {"history": list(next(iter(self.history), ()))}
        arrays = {"history": history, **self.scaling.arrays()}
        return files.Stored(self._stored_as, figures, arrays, {"network": self.network.to_stored()})

    def _restore(self, stored: files.Stored) -> None:
        if "network" not in stored.parts:
            return
        network, shape = Sequential.from_stored(stored.parts["network"]), self.config.shape
        scaling = Scaler.from_arrays(stored.arrays, SCALED_LIMIT)
        if network.input_shape != shape or {scaling.size, len(scaling.columns)} != {shape[1]}:
            raise InputError("the network or its scaling does not fit the inputs")
        names, values = stored.settings["history"], stored.arrays["history"].tolist()
        rows = (dict(zip(names, row, strict=True)) for row in values)
        self.history = [row | {"epoch": int(row["epoch"])} for row in rows]
        self._network, self._scaler = network, scaling
