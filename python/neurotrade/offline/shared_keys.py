"""A transformer rewritten so that its heads share their keys and values. The outputs stay the same.

A step of a wide transformer mostly waits for memory, because it reads the keys and values of the
whole window. But both are linear in the token x, so each head's maps can move to the other side:

    q . (x @ K + k) = (q @ K.T) . x + a constant, which the softmax drops
    sum(w * (x @ V + v)) @ O = sum(w * x) @ (V @ O) + v @ O, because the weights w add up to 1

The ring then holds the tokens themselves. At the articles' sizes it is an eighth as large.
"""

from typing import Any

import numpy as np

from neurotrade import nn
from neurotrade.nn.autograd import functional
from neurotrade.nn.autograd.tensor import Tensor
from neurotrade.nn.layers import Initials, linear_map
from neurotrade.nn.memory import Shape
from neurotrade.nn.model import Parameter


def with_shared_keys(network: nn.Sequential) -> nn.Sequential:
    """A copy for stepping on the CPU. Its outputs differ only by rounding."""
    layers = [
        _folded(layer)
        # With narrower heads, the rewritten layer would need more arithmetic.
        if isinstance(layer, nn.Transformer) and (layer.key_size or 0) >= shape[-1]
        else layer
        for layer, shape in zip(network.layers, network.shapes, strict=False)
    ]
    return nn.Sequential(layers, "cpu").build(network.shapes[0])


class _SharedKeys(nn.Transformer):
    """Its `qkv` map gives a query for each head, then one key and one value."""

    def plan(self, shape: Shape) -> tuple[Shape, Initials]:
        initials, width = super().plan(shape)[1], shape[-1]
        for block in range(self.blocks):
            initials |= linear_map(width, (self.heads + 2) * width, 0, f"{block}.qkv.")
        return shape, initials

    def _step(self, qkv: Tensor, bias: Parameter | None, band: functional.Band) -> Tensor:
        return functional.attention_step(qkv, bias, self.heads, band, key_heads=1)


del nn.Layer.kinds[_SharedKeys.__name__]  # it is never stored, and users cannot name it


def _folded(layer: nn.Transformer) -> _SharedKeys:
    weights = layer.weights
    for block in range(layer.blocks):
        qkv, output = f"{block}.qkv.", f"{block}.output."
        # The biases are the last row, so the maps are (width + 1, 3, heads, key_size).
        maps = np.vstack([weights[qkv + "weight"], weights[qkv + "bias"]])
        width = len(maps) - 1
        q, k, v = maps.reshape(width + 1, 3, layer.heads, -1).swapaxes(0, 1)
        # Attention divides by the root of the key size, which becomes the width.
        queries = np.einsum("ihd,jhd->ihj", q, k[:-1]) * (width / q.shape[-1]) ** 0.5
        token = np.eye(width + 1, width, dtype=np.float32)
        maps = np.hstack([queries.reshape(width + 1, -1), token, token])
        weights[qkv + "weight"], weights[qkv + "bias"] = maps[:-1], maps[-1]

        by_head = weights[output + "weight"].reshape(layer.heads, -1, width)
        mixed = np.einsum("ihd,hdj->hij", v, by_head)
        weights[output + "weight"] = mixed[:, :-1].reshape(-1, width)
        weights[output + "bias"] += mixed[:, -1].sum(axis=0)
    settings: dict[str, Any] = layer.settings | {"key_size": width}
    return _SharedKeys(**settings).starting_from(weights)
