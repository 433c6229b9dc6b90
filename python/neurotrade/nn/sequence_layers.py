"""Layers that read a sequence, oldest step first."""

import math

from neurotrade.nn.autograd import functional
from neurotrade.nn.autograd.tensor import Tensor
from neurotrade.nn.layers import (
    Initials,
    Layer,
    activation_name,
    dropout_rate,
    linear_map,
    positive_count,
)
from neurotrade.nn.memory import Shape
from neurotrade.nn.model import Initial, Parameter
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError


def _check_sequence(shape: Shape) -> None:
    if len(shape) < 2:
        raise InputError(
            f"it takes a sequence of shape (steps, inputs), but gets {shape}. Pass windows of "
            "rows, or put a Reshape before this layer. If an LSTM comes before it, give that LSTM "
            "sequence=True."
        )


class LSTM(Layer):
    """A long short-term memory, which reads a sequence of shape (steps, inputs).

    Each step computes [F | I | O | G] = x @ weight + h @ recurrent + bias. F, I and O pass through
    a sigmoid, and G passes through tanh. Then c = F * c + I * G and h = O * tanh(c). The states h
    and c start at zero, unless the graph carries them from step to step. The first weights are
    uniform in +-0.5 / sqrt(size + 1).

    size: the number of values in h.
    sequence: give the h of every step, as (steps, size). Otherwise the layer gives the last h.
    """

    def __init__(self, size: int, sequence: bool = False) -> None:
        super().__init__()
        self.size, self.sequence = positive_count("size", size), checks.flag("sequence", sequence)

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        _check_sequence(shape)
        spread, gates = 0.5 / math.sqrt(self.size + 1), 4 * self.size
        initials = linear_map(shape[-1], gates, spread)
        initials["recurrent"] = Initial((self.size, gates), spread)
        return (*shape[: -1 if self.sequence else -2], self.size), initials

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        return functional.lstm(self.dense(x), self._parameters["recurrent"], self.sequence)


class Transformer(Layer):
    """Blocks of multi-head attention. Input and output have the shape (tokens, width).

    Each block computes

        u = LayerNorm((x + output(attention(qkv(x)))) / 2)
        y = LayerNorm((u + activation(contract(LReLU(expand(u))))) / 2)

    where `expand` is four times as wide as x. The first weights are uniform in +-1 / sqrt(inputs +
    1).

    blocks: the number of blocks.
    heads: the number of attention heads in each block.
    key_size: the number of values in one head. None means width // heads.
    causal: a token never sees a later token.
    window: a token sees only the steps whose distance from it is below this number. None means all
        steps. With a position bias, None means the number of steps in the first input.
    group: the number of tokens in one step, as `Embedding` makes them.
    position_bias: learn a bias for each head and each distance in steps.
    activation: the activation at the end of the feed-forward branch.
    dropout: the dropout rate on both branches.
    """

    def __init__(
        self,
        blocks: int = 1,
        heads: int = 1,
        key_size: int | None = None,
        *,
        causal: bool = True,
        window: int | None = None,
        group: int = 1,
        position_bias: bool = True,
        activation: str | None = "linear",
        dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.blocks = checks.whole_number("blocks", blocks, 1, 1000)
        self.heads = positive_count("heads", heads)
        self.key_size = None if key_size is None else positive_count("key_size", key_size)
        self.causal = checks.flag("causal", causal)
        self.window = None if window is None else positive_count("window", window)
        self.group = positive_count("group", group)
        self.position_bias = checks.flag("position_bias", position_bias)
        self.activation = activation_name(activation)
        self.dropout = dropout_rate(dropout)

    def settle(self, shape: Shape) -> None:
        if self.position_bias and self.window is None:
            self.window = shape[-2] // self.group

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        _check_sequence(shape)
        tokens, width = shape[-2:]
        if tokens % self.group:
            raise InputError(f"it takes shape (steps * {self.group}, {width}), but gets {shape}.")
        inner = self.heads * (self.key_size or max(1, width // self.heads))
        window = self.window or tokens // self.group
        maps = {
            "qkv": (width, 3 * inner),
            "output": (inner, width),
            "expand": (width, 4 * width),
            "contract": (4 * width, width),
        }
        initials: Initials = {}
        for block in range(self.blocks):
            for name, (inputs, outputs) in maps.items():
                spread = 1 / math.sqrt(inputs + 1)
                initials |= linear_map(inputs, outputs, spread, f"{block}.{name}.")
            if self.position_bias:
                distances = window if self.causal else 2 * window - 1
                initials[f"{block}.position_bias"] = Initial((self.heads, distances))
        return shape, initials

    def forward(self, x: Tensor, mask: Tensor | None) -> Tensor:
        band = functional.Band(self.group, self.window or x.shape[-2] // self.group, self.causal)
        if x.tape.carry:
            self._check_stepping(x, mask)
        if mask:
            mask = self._token_mask(x, mask)
        rate = self.dropout if self._learning(x) else 0.0
        for block in range(self.blocks):
            qkv = self.dense(x, f"{block}.qkv.")
            bias = self._parameters.get(f"{block}.position_bias")
            if x.tape.carry:
                mixed = self._step(qkv, bias, band)
            else:
                mixed = functional.attention(qkv, bias, mask, self.heads, band)
            attended = functional.dropout(self.dense(mixed, f"{block}.output."), rate)
            x = functional.layer_norm(attended, x, 0.5)
            wide = self.dense(x, f"{block}.expand.", "lrelu")
            narrow = self.dense(wide, f"{block}.contract.", self.activation)
            x = functional.layer_norm(functional.dropout(narrow, rate), x, 0.5)
        return x

    def _step(self, qkv: Tensor, bias: Parameter | None, band: functional.Band) -> Tensor:
        return functional.attention_step(qkv, bias, self.heads, band, self.heads)

    def _token_mask(self, x: Tensor, mask: Tensor) -> Tensor:
        tokens = x.size // x.shape[-1]
        if mask.size not in (tokens, tokens // self.group):
            raise InputError(
                f"its input has shape {x.shape}, so the mask needs a value for each token or for "
                f"each step, but it has shape {mask.shape}."
            )
        column = mask.reshape(-1, 1)
        return column if mask.size == tokens else column.broadcast_to(mask.size, self.group)

    def _check_stepping(self, x: Tensor, mask: Tensor | None) -> None:
        if x.tape.training or mask or not self.causal or self.window is None:
            raise InputError(
                "only a causal transformer with a window can go step by step, and only in "
                "Inference, without a mask."
            )
        if x.shape != (self.group, x.shape[-1]):
            raise InputError(
                f"one step has shape {(self.group, x.shape[-1])}, but it gets {x.shape}."
            )
