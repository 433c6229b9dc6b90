"""The article's multilayer perceptron."""

import itertools
import re
from collections.abc import Iterable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade._core import mlp as core
from neurotrade.market.validation import Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_PARAMETERS

Layers = str | int | Iterable[int]

_LARGEST = 1e15  # of a weight or an input: their products still add up within float32


def layer_sizes(name: str, layers: Layers) -> tuple[int, ...]:
    """Neurons per layer, from numbers or from the article's text, such as "4|6|2"."""
    try:
        if isinstance(layers, str):
            layers = [int(part) for part in re.split("[|,]", layers)]
        listed = layers if isinstance(layers, Iterable) else [layers]
        if sizes := tuple(checks.whole_number(name, size, 1) for size in listed):
            return sizes
    except ValueError:
        pass
    raise InputError(
        f'{name} must list one or more layers, each of at least one neuron, like "4|6|2" or '
        f"(4, 6, 2), not {layers!r}."
    )


def weight_count(sizes: Iterable[int]) -> int:
    return sum((inputs + 1) * neurons for inputs, neurons in itertools.pairwise(sizes))


def checked_weights(weights: ArrayLike, sizes: tuple[int, ...]) -> Floats:
    """A read-only copy."""
    values = _bounded("weights", weights).astype(np.float64)
    if values.shape != (weight_count(sizes),):
        raise InputError(
            f"A {'-'.join(map(str, sizes))} network has {weight_count(sizes):,} weights in one "
            f"flat vector, but these have the shape {values.shape}."
        )
    values.flags.writeable = False
    return values


class MLP:
    """The advisor's network alone, for any layer sizes.

    Each neuron gives tanh(s / 2), where s is its weighted sum in float32. `weights` is one flat
    vector, layer by layer and neuron by neuron. Each neuron has its bias first, and then one weight
    for each input. Without `weights`, all weights are zero.

    layers: the number of inputs and then the size of each layer, as numbers or as text such as
        "18|4|1".
    weight_count: the length of `weights`.
    """

    def __init__(self, layers: Layers, weights: ArrayLike | None = None) -> None:
        self.layers = layer_sizes("layers", layers)
        if len(self.layers) < 2:
            raise InputError(f"layers must give the inputs and at least one layer, not {layers!r}.")
        self.weight_count = weight_count(self.layers)
        if self.weight_count > MAX_PARAMETERS:
            raise InputError(
                f"This network has {self.weight_count:,} weights, and the limit is 500 million. "
                "Use smaller layers."
            )
        self.weights = np.zeros(self.weight_count) if weights is None else weights

    @property
    def weights(self) -> Floats:
        """The flat vector of weights. It is read-only, so assign a new vector to change it."""
        return self._weights

    @weights.setter
    def weights(self, weights: ArrayLike) -> None:
        self._weights = checked_weights(weights, self.layers)

    def predict(self, inputs: ArrayLike) -> NDArray[np.float32]:
        """Compute (..., outputs) from (..., inputs). The article calls this function ANN."""
        values = _bounded("inputs", inputs)
        if values.shape[-1:] != self.layers[:1]:
            raise InputError(
                f"The network takes {self.layers[0]} inputs per row, but these inputs have the "
                f"shape {values.shape}."
            )
        outputs = core.predict(self.layers, self._weights, values)
        return outputs.reshape(*values.shape[:-1], self.layers[-1])

    __call__ = predict

    def layer(self, index: int) -> "MLP":
        """One layer, counted from 0, as a network of its own. The article calls it LayerCalc."""
        index = checks.whole_number("index", index, 0, len(self.layers) - 2)
        first, stop = (weight_count(self.layers[: index + extra]) for extra in (1, 2))
        return MLP(self.layers[index : index + 2], self._weights[first:stop])

    def __repr__(self) -> str:
        return f"MLP({self.layers})"


def _bounded(name: str, given: ArrayLike) -> NDArray[Any]:
    try:
        values = np.asarray(given, None if isinstance(given, np.ndarray) else np.float64)
        if not values.size or -_LARGEST <= values.min() <= values.max() <= _LARGEST:
            return values
        place = tuple(np.argwhere(~(np.abs(values) <= _LARGEST))[0].tolist())
    except (TypeError, ValueError) as error:
        raise InputError(f"{name} must be an array of numbers: {error}") from None
    raise InputError(
        f"{name}{list(place)} is {values[place]:g}. Each value must be finite, and at most "
        f"{_LARGEST:g} in size."
    )
