"""The epochs of a training: their samples, when they stop, and what a checkpoint keeps."""

import contextlib
import csv
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

from numpy.typing import ArrayLike

from neurotrade.nn.data import Table
from neurotrade.nn.optimizers import AdamW
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import files
from neurotrade.runtime.checkpoint import Checkpoint, Snapshot
from neurotrade.runtime.errors import InputError

_FEWEST_SAMPLES = 20


class Split(NamedTuple):
    """Samples by number: sample i begins at row i of the inputs that are past their warm-up."""

    training: slice
    validation: slice

    @classmethod
    def of(cls, samples: int, validation: float, lag: int, bars: int) -> Self:
        judged = max(1, round(samples * validation)) if validation else 0
        # The gap keeps the bars that settle a validation label out of the training labels.
        trained = samples - judged - (lag if judged else 0)
        if trained < _FEWEST_SAMPLES:
            raise InputError(
                f"{bars:,} bars are too few. After the warm-up, the window and the validation "
                f"period, {max(trained, 0)} samples are left to train on. At least "
                f"{_FEWEST_SAMPLES} are needed. Give more bars."
            )
        return cls(slice(0, trained), slice(samples - judged, samples))


class Task(NamedTuple):
    """What to teach the layers from number `fixed` on. `measure` gives the validation figures."""

    x: Table
    y: Table
    measure: Callable[[Sequential], dict[str, float]]
    fixed: int = 0
    weights: ArrayLike | None = None


def train(
    model: Any,
    task: Task,
    checkpoint: Checkpoint,
    progress: bool | None,
    learning: Sequential | None = None,
) -> None:
    """Add epochs to the model's history, and leave its network with the weights of the best.

    `learning` are the layers that learn, as a checkpoint's last epoch left them.
    """
    from neurotrade.nn.fitting import EarlyStopping, Fit

    network, history, config = model.network, model.history, model.config
    learning = learning or Sequential(network.layers[task.fixed :], config.device, config.seed)
    names = [name for name in network.parameters if int(name.split(".")[0]) >= task.fixed]
    errors = (row["validation_error"] for row in history if config.validation)
    stopping = EarlyStopping(config.patience, errors)
    if stopping.over or len(history) >= config.epochs:
        return
    optimizer = AdamW(config.learning_rate, weight_decay=config.weight_decay)
    fit = Fit(learning, (task.x, task.y, task.weights), None, config.batch_size, "mse", optimizer)
    epochs = fit.epochs(config.epochs - len(history), True, progress, config.patience)
    with checkpoint, contextlib.closing(epochs):
        for error in epochs:
            figures = task.measure(learning) if config.validation else {}
            history.append({"epoch": len(history) + 1, "error": error} | figures)
            if not figures or stopping.add(figures["validation_error"]):
                network.set_weights(dict(zip(names, learning.weights.values(), strict=True)))
            if path := checkpoint.path:
                checkpoint.note(partial(_snapshot, path, model, len(history), learning.to_stored()))
            if stopping.over:
                break


def _snapshot(checkpoint: Path, model: Any, epoch: int, state: files.Stored) -> Snapshot | None:
    if epoch != len(model.history):
        return None  # Ctrl-C came while the next epoch was being entered
    # The log first, so that it never lacks an epoch that a resumed run would skip.
    path = checkpoint.with_suffix(".epochs.csv")  # plain ".csv" could be the file of the bars
    rows = ([f"{value:.7g}" for value in row.values()] for row in model.history)
    with files.replacing(path) as unfinished, unfinished.open("w", newline="") as file:
        csv.writer(file).writerows([list(model.history[0]), *rows])
    return model.to_stored(), state
