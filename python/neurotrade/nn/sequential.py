"""A stack of layers that trains, predicts and is saved as one."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

import neurotrade.nn.sequence_layers  # noqa: F401  (a stored network may name these layers)
from neurotrade.nn.autograd.inference import Inference
from neurotrade.nn.data import Table, as_floats, as_shape, finite
from neurotrade.nn.layers import layer_from
from neurotrade.nn.memory import Floats, Shape, divide_up, round_up
from neurotrade.nn.optimizers import Optimizer, optimizer_from
from neurotrade.nn.stack import Stack
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError

_PREDICT_ROWS = 4096  # samples times tokens that one call to the device takes
_KEPT_PASSES = 4


class Sequential(Stack):
    """A network of layers that are applied in order. It makes its weights on first use.

    A layer that already belongs to a network is copied with its weights. So
    `Sequential(donor.layers[:3] + [Dense(3)])` never changes the donor.

    layers: a list, such as `[Dense(64, "tanh"), Dense(3)]`.
    device: "cpu", "opencl", "opencl:N", or "auto". "auto" uses a GPU where that is faster.
    seed: the seed of the first weights, the shuffling and all other random numbers.
    history: the epoch, loss and validation_loss of each epoch so far.
    input_shape: the shape of one sample. It is None until the network is built.
    optimizer: the optimizer that the next `fit` uses, unless you give another.
    """

    _passes: Mapping[Shape, Inference] = {}  # the latest, by their input's shape

    def fit(
        self,
        x: ArrayLike | Table,
        y: ArrayLike | Table,
        epochs: int = 10,
        batch_size: int = 64,
        loss: str = "mse",
        *,
        optimizer: Optimizer | None = None,
        weights: ArrayLike | None = None,
        validation: Sequence[ArrayLike | Table] | None = None,
        patience: int | None = None,
        shuffle: bool = True,
        progress: bool | None = None,
        on_epoch: Callable[[Self], object] | None = None,
    ) -> Self:
        """Train for `epochs` more epochs. Training continues exactly where it stopped before.

        x: the inputs, as an array of (samples, ...) or as a `Table`.
        y: the target of each sample. It has the output's shape, or it is a class number.
        epochs: how many times training goes through all samples.
        batch_size: the number of samples in one step.
        loss: "mse" or "cross_entropy". For "cross_entropy", y holds class numbers or probabilities,
            and the last layer gives logits or is a `Softmax`.
        optimizer: a new optimizer. None keeps the last one, which at first is `Adam()`.
        weights: a weight for each sample or token. The loss is a weighted mean, so a weight of 0
            leaves a sample out.
        validation: (x, y) or (x, y, weights). Their loss is measured after each epoch.
        patience: stop after this many epochs without a lower validation loss, and keep the best
            weights.
        shuffle: take the samples in a new order in each epoch.
        progress: whether to show a progress bar. None shows it only in a terminal or a notebook.
        on_epoch: a function that gets the network after each epoch, for example to save it.
        """
        from neurotrade.nn.fitting import Fit

        chosen = self.optimizer if optimizer is None else optimizer
        fit = Fit(self, (x, y, weights), validation, batch_size, loss, chosen)
        fit.run(epochs, patience, shuffle, progress, on_epoch)
        return self

    def evaluate(
        self,
        x: ArrayLike | Table,
        y: ArrayLike | Table,
        loss: str = "mse",
        *,
        weights: ArrayLike | None = None,
    ) -> float:
        """The loss that `fit` would report for these samples as validation data."""
        from neurotrade.nn.fitting import Samples

        return Samples(self, (x, y, weights), loss).evaluate()

    def predict(self, x: ArrayLike | Table) -> Floats:
        """The output for each sample of x. A sample's result does not depend on the others."""
        if type(x) is np.ndarray and (ready := self._passes.get(x.shape)):
            return ready(x)
        samples = x.samples if isinstance(x, Table) else as_floats("x", x)
        if samples.ndim == 1 and self.input_shape in (None, (1,)):
            samples = samples[:, None]
        count, shape = len(np.atleast_1d(samples)), samples.shape[1:]
        if not shape and self.input_shape:
            raise InputError(
                f"x has shape {samples.shape}, but the network takes samples of shape "
                f"{self.input_shape} after the batch axis. For one sample, pass x[None]."
            )
        y = np.empty((count, *self.output_shape(shape)), np.float32)
        if not count:
            return y
        size = divide_up(count, divide_up(count, max(64, _PREDICT_ROWS // math.prod(shape[:-1]))))
        # Few different sizes, so that calls with slightly different counts share a pass.
        run = self._pass(round_up(size, 2 ** max(0, size.bit_length() - 4)), shape)
        if count < run.batch:
            samples = samples.take(np.arange(run.batch), axis=0, mode="clip")
        for start in range(0, count, run.batch):
            first = min(start, len(samples) - run.batch)  # the last part overlaps the one before
            try:
                y[first : first + run.batch] = run(samples[first : first + run.batch])[:count]
            except InputError:
                finite("x", samples)  # names the row among all, not among these
                raise
        return y

    def _pass(self, batch: int, shape: Shape) -> Inference:
        key = (batch, *shape)
        run = self._passes.get(key) or Inference(self, shape, batch, seed=self.seed)
        recent = [item for item in list(self._passes.items()) if item[0] != key]
        self._passes = dict([*recent[1 - _KEPT_PASSES :], (key, run)])
        return run

    def to_onnx(self, path: files.PathLike, step: bool = False) -> None:
        """Write an ONNX file that computes `predict` for one sample.

        step: the file takes one step of a sequence at a time and returns its state, as `Inference`
            does with `carry`.
        """
        from neurotrade.nn.onnx.ops import write_network

        step = checks.flag("step", step)
        write_network(self, (1, self.shapes[0][-1]) if step else self.shapes[0], step, path)

    def summary(self) -> str:
        """A table of the layers, with their output shapes and numbers of parameters."""
        rows = [("", "layer", "output", "parameters"), ("", "input", str(self.shapes[0]), "")]
        total = 0
        for index, layer in enumerate(self._layers):
            count = sum(p.size for p in layer._parameters.values() if not p.statistic)
            name = repr(layer) + (" frozen" if layer.frozen else "")
            rows.append((str(index), name, str(self.shapes[index + 1]), f"{count:,}"))
            total += count
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        lines = [
            "{:>{}}  {:<{}}  {:<{}}  {:>{}}".format(*sum(zip(row, widths, strict=True), ()))
            for row in rows
        ]
        trainable = sum(parameter.size for parameter in self.trainable())
        lines.append(
            f"{total:,} parameters, {trainable:,} of them trainable, on {self.device.name}"
        )
        return "\n".join(line.rstrip() for line in lines)

    def __repr__(self) -> str:
        return f"Sequential({self._layers}, device={self.device_name!r}, seed={self.seed})"

    @property
    def weights(self) -> dict[str, Floats]:
        """A copy of every array, named by its layer's number: "0.weight", "0.bias" and so on."""
        layers = enumerate(self._layers)
        return {f"{i}.{name}": v for i, layer in layers for name, v in layer.weights.items()}

    def _settings(self) -> dict[str, Any]:
        return {
            "layers": [layer.description() for layer in self._layers],
            "input_shape": self.input_shape,
            "optimizer": self.optimizer.settings(),
            "history": [dict(epoch) for epoch in self.history],
            "unfinished": list(self.unfinished),
        }

    @classmethod
    def _from_settings(
        cls, settings: Mapping[str, Any], weights: files.Arrays, device: str
    ) -> Self:
        by_layer: dict[int, dict[str, Any]] = {i: {} for i in range(len(settings["layers"]))}
        for key, values in weights.items():
            index, name = key.split(".", 1)
            by_layer[int(index)][name] = values
        layers = map(layer_from, settings["layers"], by_layer.values())
        net = cls(layers, device, settings["seed"])
        if shape := settings["input_shape"]:
            shape = as_shape(shape)
            if sum(map(len, net._plan(shape)[1])) != len(weights):
                raise InputError("The stored network is damaged: some of its weights are missing.")
            net.build(shape)
        net.optimizer = optimizer_from(settings["optimizer"])
        net.history = [dict(epoch) for epoch in settings["history"]]
        net.unfinished = [checks.whole_number("unfinished", n) for n in settings["unfinished"]]
        return net
