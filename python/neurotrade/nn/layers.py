"""Layers. Shapes are those of one sample; the batch axis comes before them."""

import math
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Self

from numpy.typing import ArrayLike

from neurotrade.nn.autograd import functional
from neurotrade.nn.autograd.ops import Function, Statistics
from neurotrade.nn.autograd.tensor import Tensor, concat, reshaped
from neurotrade.nn.data import as_shape, finite
from neurotrade.nn.memory import Floats, Shape, divide_up
from neurotrade.nn.model import Initial, Parameter, named_arrays
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, unknown

ACTIVATIONS = ("linear", "tanh", "sigmoid", "lrelu", "relu")
Initials = dict[str, Initial]


class Layer(ABC):
    """The base class of all layers. A subclass defines `plan` and `forward`.

    The public attributes of a layer are its settings. Its constructor must take them by the same
    names.

    frozen: if True, training leaves the layer's weights and statistics unchanged, and the layer
        behaves as it does in `predict`.
    """

    kinds: ClassVar[dict[str, type["Layer"]]] = {}

    def __init_subclass__(cls) -> None:
        Layer.kinds[cls.__name__] = cls

    def __init__(self) -> None:
        self.frozen = False
        self._parameters: dict[str, Parameter] = {}
        self._given: dict[str, Floats] = {}  # weights that wait for a network to be built
        self._taken = False

    @abstractmethod
    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        """Return the output's shape for an input of `shape`, and an `Initial` for each array."""

    @abstractmethod
    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        """Record the layer in the graph of x. `mask` is the mask that the network was given."""

    def settle(self, shape: Shape) -> None:  # noqa: B027
        """Fix the settings whose defaults depend on the shape of the first input."""

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of the constructor, by name."""
        return {k: v for k, v in vars(self).items() if not k.startswith("_") and k != "frozen"}

    @property
    def weights(self) -> dict[str, Floats]:
        """A copy of each array. A matrix has the shape (inputs, outputs)."""
        held = {name: parameter.read() for name, parameter in self._parameters.items()}
        return held or {name: values.copy() for name, values in self._given.items()}

    def copy(self, frozen: bool | None = None) -> Self:
        """A copy for another network, with the same settings, weights and statistics."""
        twin = type(self)(**self.settings).starting_from(self.weights)
        twin.frozen = self.frozen if frozen is None else checks.flag("frozen", frozen)
        return twin

    def starting_from(self, weights: Mapping[str, ArrayLike]) -> Self:
        """Use these arrays in place of random ones when the network is built."""
        if self._parameters:
            raise InputError(f"{self} is already built. Use set_weights of its network.")
        arrays = named_arrays(weights).items()
        self._given = {name: finite(name, values).copy() for name, values in arrays}
        return self

    def parameter(self, name: str, x: Tensor) -> Tensor:
        """For use in `forward`: an array that `plan` asked for, as a tensor in the graph of x."""
        return functional.parameter(x.tape, self._parameter(name))

    def dense(self, x: Tensor, prefix: str = "", activation: str = "linear") -> Tensor:
        """For use in `forward`: activation(x @ weight + bias).

        The arrays are named `prefix + "weight"` and `prefix + "bias"`.
        """
        weight, bias = self._parameter(prefix + "weight"), self._parameter(prefix + "bias")
        if (weight.shape, bias.shape) != ((x.shape[-1], bias.size), (bias.size,)):
            raise InputError(
                f"a weight of shape {weight.shape} and a bias of shape {bias.shape} do not suit "
                f"an input of shape {x.shape}."
            )
        return functional.dense(x, weight, bias, Function[activation_name(activation).upper()])

    def __reduce__(self) -> tuple[Any, ...]:
        return layer_from, (self.description(), self.weights)

    def description(self) -> dict[str, Any]:
        """Internal: what `layer_from` needs beside the weights."""
        return {"kind": type(self).__name__, "frozen": bool(self.frozen), **self.settings}

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({settings})"

    def _parameter(self, name: str) -> Parameter:
        if name not in self._parameters:
            raise unknown("weight", name, self._parameters)
        return self._parameters[name]

    def _learning(self, x: Tensor) -> bool:
        return x.tape.training and not self.frozen


def layer_from(description: Mapping[str, Any], weights: Mapping[str, ArrayLike]) -> Layer:
    settings = dict(description)
    kind, frozen = settings.pop("kind"), settings.pop("frozen")
    if kind not in Layer.kinds:
        raise unknown("layer", kind, Layer.kinds)
    layer = Layer.kinds[kind](**settings).starting_from(weights)
    layer.frozen = bool(frozen)
    return layer


def activation_name(name: str | None) -> str:
    return "linear" if name is None else checks.choice("activation", name, ACTIVATIONS)


def positive_count(name: str, value: object) -> int:
    return checks.whole_number(name, value, 1, 2**31 - 1)


def dropout_rate(value: object) -> float:
    return checks.number("The dropout rate", value, 0, 0.999)


def linear_map(inputs: int, outputs: int, spread: float, prefix: str = "") -> Initials:
    shapes = {"weight": (inputs, outputs), "bias": (outputs,)}
    return {prefix + name: Initial(shape, spread) for name, shape in shapes.items()}


def _positions(size: int, window: int, step: int) -> int:
    """The number of windows that cover every value. The last may be short, but not empty."""
    return min(max(divide_up(size - window, step), 0) + 1, divide_up(size, step))


class Dense(Layer):
    """A fully connected layer: y = activation(x @ weight + bias).

    It works on the last axis, so it maps each token of a sequence alone. The first weights are
    uniform in +-0.5 / sqrt(inputs + 1).

    size: the number of outputs.
    activation: "linear", "tanh", "sigmoid", "lrelu" (slope 0.01 below 0) or "relu".
    """

    def __init__(self, size: int, activation: str | None = "linear") -> None:
        super().__init__()
        self.size, self.activation = positive_count("size", size), activation_name(activation)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        spread = 0.5 / math.sqrt(shape[-1] + 1)
        return (*shape[:-1], self.size), linear_map(shape[-1], self.size, spread)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return self.dense(x, activation=self.activation)


class Conv(Layer):
    """A convolution: one dense layer that is applied to each window of the flattened input.

    Each window has `window` values, and starts `step` values after the window before it. The last
    window is filled up with zeros. The output has the shape (positions, filters).

    To read k bars at a time from (bars, features), set window = k * features and step = features.
    """

    def __init__(
        self, filters: int, window: int, step: int = 1, activation: str | None = "linear"
    ) -> None:
        super().__init__()
        self.filters = positive_count("filters", filters)
        self.window, self.step = positive_count("window", window), positive_count("step", step)
        self.activation = activation_name(activation)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        positions = _positions(math.prod(shape), self.window, self.step)
        spread = 0.5 / math.sqrt(self.window + 1)
        return (positions, self.filters), linear_map(self.window, self.filters, spread)

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        positions = _positions(x.size, self.window, self.step)
        windows = functional.unfold(x, positions, self.window, self.step)
        return self.dense(windows, activation=self.activation)


class MaxPool(Layer):
    """The largest value in each window of the flattened input.

    Without `step`, the windows follow each other with no overlap. If several values are the
    largest, the first of them gets the gradient.
    """

    def __init__(self, window: int, step: int | None = None) -> None:
        super().__init__()
        self.window = positive_count("window", window)
        self.step = positive_count("step", window if step is None else step)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        return (_positions(math.prod(shape), self.window, self.step),), {}

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return functional.max_pool(x, self.plan(x.shape)[0][0], self.window, self.step)


class BatchNorm(Layer):
    """y = gain * (x - mean) / sqrt(variance + 1e-5) + bias, for each place on the last axis.

    The array `statistics` stores the mean, the variance and a count of rows. A prediction and a
    frozen layer use these stored values.

    mode: the statistics that training uses. "running" updates the stored statistics row by row,
        which suits a network's inputs. "batch" uses the statistics of each batch.
    memory: the stored statistics are averages over about this many of the last rows.
    """

    def __init__(self, mode: str = "running", memory: int = 1000) -> None:
        super().__init__()
        self.mode = checks.choice("batch norm mode", mode, ("running", "batch"))
        self.memory = checks.whole_number("memory", memory, 2, 2**24)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        return shape, {
            "gain": Initial(shape[-1:], centre=1.0),
            "bias": Initial(shape[-1:]),
            "statistics": Initial((3, shape[-1]), centre=[[0], [1], [0]], statistic=True),
        }

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        mode = Statistics[self.mode.upper()] if self._learning(x) else Statistics.STORED
        gain, bias, state = self._parameters.values()
        return functional.batch_norm(x, gain, bias, state, mode, self.memory)


class LayerNorm(Layer):
    """(x - mean) / sqrt(variance + 1e-5) along the last axis, without gain or bias."""

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        return shape, {}

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return functional.layer_norm(x)


class Softmax(Layer):
    """exp(x) / its sum, along the last axis."""

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        return shape, {}

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return functional.softmax(x)


class Dropout(Layer):
    """In training, this layer sets each value to 0 with the probability `rate`.

    It multiplies the other values by 1 / (1 - rate).
    """

    def __init__(self, rate: float = 0.1) -> None:
        super().__init__()
        self.rate = dropout_rate(rate)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        return shape, {}

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return functional.dropout(x, self.rate) if self._learning(x) else x


class Reshape(Layer):
    """The same values in another shape. One length may be -1."""

    def __init__(self, shape: int | Sequence[int]) -> None:
        super().__init__()
        self.shape = as_shape(shape, -1)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        return reshaped(shape, self.shape), {}

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return x.reshape(*self.shape)


class Flatten(Layer):
    """Puts all values of a sample on one axis."""

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        return (math.prod(shape),), {}

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return x.reshape(-1)


class Embedding(Layer):
    """Turns the inputs of each step into one token for each group.

    Each group has its own linear map, which is followed by a layer norm. The shape (steps,
    sum(groups)) becomes (steps * len(groups), width). The first weights are uniform in +-0.5 /
    sqrt(sum(groups) + len(groups)).

    width: the number of values in a token.
    groups: the number of inputs in each group. None makes one group of all inputs.
    """

    def __init__(self, width: int, groups: Sequence[int] | None = None) -> None:
        super().__init__()
        self.width = positive_count("width", width)
        self.groups = () if groups is None else as_shape(groups)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        groups = self.groups or shape[-1:]
        if sum(groups) != shape[-1]:
            raise InputError(f"it takes shape {(*shape[:-1], sum(groups))}, but gets {shape}.")
        spread = 0.5 / math.sqrt(sum(groups) + len(groups))
        initials: Initials = {}
        for index, size in enumerate(groups):
            initials |= linear_map(size, self.width, spread, f"{index}.")
        return (*shape[:-2], math.prod(shape[-2:-1]) * len(groups), self.width), initials

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        tokens, start = [], 0
        for index, size in enumerate(self.groups or x.shape[-1:]):
            tokens.append(self.dense(x[..., start : start + size], f"{index}."))
            start += size
        joined = concat(tokens) if len(tokens) > 1 else tokens[0]
        return functional.layer_norm(joined.reshape(*self.plan(x.shape)[0]))


class VAE(Layer):
    """The middle layer of a variational autoencoder.

    It reads the last axis as [mean | log variance]. In training it draws from that normal
    distribution, and otherwise it gives the mean.

    kl_weight: the layer adds this weight times the mean KL term to the graph's `penalty`. The KL
        term of a sample is sum(mean^2 + variance - log variance - 1) / 2.
    always_sample: draw random values in `predict` too.
    """

    def __init__(self, kl_weight: float = 0.01, always_sample: bool = False) -> None:
        super().__init__()
        self.kl_weight = checks.number("kl_weight", kl_weight, 0)
        self.always_sample = checks.flag("always_sample", always_sample)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        if shape[-1] % 2:
            even = (*shape[:-1], shape[-1] + 1)
            raise InputError(f"it takes an even last axis, as in {even}, but gets {shape}.")
        return (*shape[:-1], shape[-1] // 2), {}

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        mean, log_variance = x[..., : x.shape[-1] // 2], x[..., x.shape[-1] // 2 :]
        deviation = (log_variance * 0.5).exp()
        if not self.frozen:
            twice = mean.square() + deviation.square() - log_variance - 1
            x.tape.penalty += twice.mean() * (self.kl_weight * mean.size / 2)
        if not (self._learning(x) or self.always_sample):
            return mean
        return mean + deviation * Tensor(x.tape, mean.shape, x.tape.noise(mean.shape, True))
