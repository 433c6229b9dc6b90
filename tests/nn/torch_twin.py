"""Each layer again in PyTorch, in double precision, as the reference for outputs and gradients."""

import math

import numpy as np
import torch
import torch.nn.functional as F

from neurotrade import nn

torch.set_num_threads(1)

ACTIVATIONS = {
    "linear": lambda x: x,
    "tanh": torch.tanh,
    "sigmoid": torch.sigmoid,
    "lrelu": F.leaky_relu,
    "relu": torch.relu,
}


def tensor(values, grad=False):
    return torch.tensor(np.asarray(values), dtype=torch.float64, requires_grad=grad)


def assert_close(actual, expected, name="", tolerance=1e-4):
    """Within `tolerance` of the array's largest value."""
    expected = expected.detach().numpy() if torch.is_tensor(expected) else np.asarray(expected)
    assert actual.shape == expected.shape, name
    scale = max(np.abs(expected).max(), 1e-3)
    np.testing.assert_allclose(actual, expected, rtol=0, atol=tolerance * scale, err_msg=name)


def linear(x, w, prefix=""):
    return x @ w[prefix + "weight"] + w[prefix + "bias"]


def norm(x):
    return F.layer_norm(x, x.shape[-1:])


def windows(x, layer, padding):
    flat = x.flatten(1)
    size = flat.shape[1]
    starts = [0]
    while starts[-1] + layer.window < size and starts[-1] + layer.step < size:
        starts.append(starts[-1] + layer.step)
    padded = F.pad(flat, (0, layer.window), value=padding)
    return torch.stack([padded[:, start : start + layer.window] for start in starts], 1)


def batch_norm(x, layer, w, learning):
    rows = x.reshape(-1, x.shape[-1])
    mean, variance, count = w["statistics"].detach()
    if learning and layer.mode == "batch":
        return F.batch_norm(rows, None, None, w["gain"], w["bias"], training=True).view(x.shape)
    units = []
    for row in rows:
        if learning:
            count = (count + 1).clamp(max=layer.memory)
            mean = mean + (row.detach() - mean) / count
            variance = variance + ((row.detach() - mean) ** 2 - variance) / count
        units.append((row - mean) / torch.sqrt(variance + 1e-5))
    return torch.stack(units).view(x.shape) * w["gain"] + w["bias"]


def lstm(x, w, state=None):
    """PyTorch's own LSTM, whose gates come in the order I, F, G, O."""

    def gates(values):
        forget, admit, output, candidate = values.chunk(4, -1)
        return torch.cat([admit, forget, candidate, output], -1)

    module = torch.nn.LSTM(x.shape[-1], len(w["recurrent"]), batch_first=True, dtype=x.dtype)
    weights = {
        "weight_ih_l0": gates(w["weight"]).T,
        "weight_hh_l0": gates(w["recurrent"]).T,
        "bias_ih_l0": gates(w["bias"]),
        "bias_hh_l0": torch.zeros_like(w["bias"]),
    }
    return torch.func.functional_call(module, weights, (x, state))


def transformer(x, layer, w, mask):
    token = torch.arange(x.shape[-2])
    distance = token[:, None] // layer.group - token // layer.group
    window = layer.window or len(token)
    seen = distance.abs() < window
    if layer.causal:
        seen &= token[:, None] >= token
    if mask is not None:
        keys = mask.repeat_interleave(len(token) // mask.shape[1], 1) != 0
        seen = seen & (keys[:, None, None] | (token[:, None] == token))
    for block in range(layer.blocks):
        offsets = torch.zeros(layer.heads, *distance.shape, dtype=x.dtype)
        if layer.position_bias:
            bias = w[f"{block}.position_bias"]
            column = distance if layer.causal else distance + window - 1
            offsets = bias[:, column.clamp(0, bias.shape[1] - 1)]
        qkv = linear(x, w, f"{block}.qkv.").unflatten(-1, (3, layer.heads, -1))
        q, k, v = (part.transpose(-2, -3) for part in qkv.unbind(-3))
        mixed = F.scaled_dot_product_attention(q, k, v, torch.where(seen, offsets, -math.inf))
        x = norm((x + linear(mixed.transpose(-2, -3).flatten(-2), w, f"{block}.output.")) / 2)
        wide = F.leaky_relu(linear(x, w, f"{block}.expand."))
        x = norm((x + ACTIVATIONS[layer.activation](linear(wide, w, f"{block}.contract."))) / 2)
    return x


def apply(layer, w, x, mask, training):
    match layer:
        case nn.Dense():
            return ACTIVATIONS[layer.activation](linear(x, w))
        case nn.Conv():
            return ACTIVATIONS[layer.activation](linear(windows(x, layer, 0), w))
        case nn.MaxPool():
            return F.max_pool1d(windows(x, layer, -math.inf), layer.window)[..., 0]
        case nn.BatchNorm():
            return batch_norm(x, layer, w, training and not layer.frozen)
        case nn.LayerNorm():
            return norm(x)
        case nn.Softmax():
            return x.softmax(-1)
        case nn.Flatten():
            return x.flatten(1)
        case nn.Reshape():
            return x.reshape(len(x), *layer.shape)
        case nn.Embedding():
            parts = x.split(list(layer.groups or x.shape[-1:]), -1)
            tokens = torch.stack([linear(part, w, f"{i}.") for i, part in enumerate(parts)], -2)
            return norm(tokens.flatten(-3, -2) if x.ndim > 2 else tokens)
        case nn.LSTM():
            states = lstm(x, w)[0]
            return states if layer.sequence else states[:, -1]
        case nn.Transformer():
            return transformer(x, layer, w, mask)
    raise NotImplementedError(layer)


class Twin:
    """A built network's layers, on a copy of its present weights."""

    def __init__(self, net):
        self.layers = net.layers
        self.weights = {name: tensor(values, True) for name, values in net.weights.items()}

    def __call__(self, x, mask=None, training=True):
        for index, layer in enumerate(self.layers):
            x = apply(layer, self.of_layer(index), x, mask, training)
        return x

    def of_layer(self, index):
        prefix = f"{index}."
        return {k.removeprefix(prefix): v for k, v in self.weights.items() if k.startswith(prefix)}


def roughen(net, rng):
    """Move every weight off its start, so that zero biases and unit gains hide no fault."""
    changed = {}
    for name, values in net.weights.items():
        spread = 1 / math.sqrt(len(values)) if values.ndim == 2 and "position" not in name else 0.3
        if "statistics" not in name:
            changed[name] = values + rng.normal(0, spread, values.shape)
    net.set_weights(changed)
    return net
