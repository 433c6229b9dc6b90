"""Layers in order, fitted to the shape of their input."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Self

from neurotrade.nn.autograd.tensor import Tensor, checked_tensor
from neurotrade.nn.data import as_shape
from neurotrade.nn.layers import Initials, Layer
from neurotrade.nn.memory import Floats, Shape
from neurotrade.nn.model import Model, Parameter
from neurotrade.nn.optimizers import Adam, Optimizer
from neurotrade.runtime.errors import InputError, unknown


class Stack(Model):
    """The part of `Sequential` that training works on: layers, their shapes, and the history."""

    def __init__(self, layers: Iterable[Layer], device: str = "cpu", seed: int = 0) -> None:
        super().__init__(device, seed)
        if not isinstance(layers, Iterable):
            raise InputError(f"Give the layers as a list, like [Dense(3)], not {layers!r}.")
        self._layers: list[Layer] = []
        for layer in layers:
            if not isinstance(layer, Layer):
                raise InputError(f"{layer!r} is not a layer, such as Dense(64, 'tanh').")
            self._layers.append(layer.copy() if layer._taken else layer)
            self._layers[-1]._taken = True
        if not self._layers:
            raise InputError("A Sequential needs at least one layer.")
        self.input_shape: Shape | None = None
        self.optimizer: Optimizer = Adam()
        self.history: list[dict[str, float]] = []  # epoch, loss and validation_loss
        self.unfinished: list[int] = []  # of an interrupted epoch: samples, batch size, steps
        self._shapes: list[Shape] = []  # from the input's to the output's

    @property
    def layers(self) -> list[Layer]:
        """The layers, in order."""
        return list(self._layers)

    @property
    def shapes(self) -> list[Shape]:
        """The shape of the network's input, and then the shape of each layer's output."""
        if not self._shapes:
            raise InputError("This network is not built yet. Use it once, or call build(shape).")
        return list(self._shapes)

    def trainable(self) -> Iterator[Parameter]:
        learning = (layer for layer in self._layers if not layer.frozen)
        return (p for layer in learning for p in layer._parameters.values() if not p.statistic)

    def build(self, shape: int | Sequence[int]) -> Self:
        """Make the weights for samples of `shape`, or check that the present weights suit it."""
        shapes, initials = self._plan(as_shape(shape))
        if self._shapes:
            return self
        numbered = list(enumerate(self._layers))
        self._allocate(*self.starting_point(shape))
        for index, layer in numbered:
            layer.settle(shapes[index])
            layer._parameters = {k: self.parameters[f"{index}.{k}"] for k in initials[index]}
            layer._given = {}
        self.input_shape, self._shapes = shapes[0], shapes
        return self

    def starting_point(self, shape: int | Sequence[int]) -> tuple[Initials, dict[str, Floats]]:
        """Internal: before `build`, how each array starts, and those that were given."""
        initials, numbered = self._plan(as_shape(shape))[1], list(enumerate(self._layers))
        given = {f"{i}.{k}": v for i, layer in numbered for k, v in layer._given.items()}
        return {f"{i}.{k}": v for i, _ in numbered for k, v in initials[i].items()}, given

    def output_shape(self, shape: int | Sequence[int]) -> Shape:
        """The output's shape for samples of `shape`. This call builds the network."""
        if (shape := as_shape(shape)) == self.input_shape:
            return self._shapes[-1]
        return self.build(shape)._plan(shape)[0][-1]

    def _plan(self, shape: Shape) -> tuple[list[Shape], list[Initials]]:
        if not shape:
            raise InputError("A sample needs at least one axis: pass x as (samples, inputs).")
        shapes, initials = [shape], []
        for index, layer in enumerate(self._layers):
            with self._naming(index):
                output, wanted = layer.plan(shapes[-1])
                held: Mapping[str, Parameter | Floats] = layer._parameters or layer._given
                for name, array in held.items():
                    if name not in wanted:
                        raise unknown("weight", name, wanted)
                    if array.shape == wanted[name].shape:
                        continue
                    if self._shapes:
                        built = self._shapes[index]
                        raise InputError(f"it was built for shape {built}, but gets {shapes[-1]}.")
                    raise InputError(
                        f"its {name} has shape {array.shape}, but an input of shape "
                        f"{shapes[-1]} needs {wanted[name].shape}."
                    )
            shapes.append(output)
            initials.append(wanted)
        return shapes, initials

    @contextmanager
    def _naming(self, index: int) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            name = type(self._layers[index]).__name__
            raise InputError(f"Layer {index} ({name}): {error}") from None

    def forward(self, x: Tensor, mask: Tensor | None = None) -> list[Tensor]:
        """Record the network in a graph, and return the output of every layer.

        If the `mask` of a token or step is 0, attention hides it from the other tokens.
        """
        if not isinstance(x, Tensor):
            raise InputError("A network is called on a graph's tensors. For arrays, use predict.")
        x.tape.check_device(self)
        if mask is not None:
            checked_tensor("mask", mask)
        if x.tape.carry and not x.tape.training and not self._shapes:
            raise InputError("Train the network, or build it for whole sequences, before stepping.")
        self.build(x.shape)
        outputs = []
        for index, layer in enumerate(self._layers):
            with self._naming(index):
                planned = layer.plan(x.shape)[0]
                x = checked_tensor("what its forward returns", layer.forward(x, mask))
                if x.shape != planned:
                    raise InputError(f"its plan gives shape {planned}, but its forward {x.shape}.")
            outputs.append(x)
        return outputs

    def __call__(self, x: Tensor, mask: Tensor | None = None) -> Tensor:
        return self.forward(x, mask)[-1]
