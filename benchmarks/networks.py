"""The networks that the benchmarks of `nt.nn` time, and the same networks in PyTorch and JAX.

Each runner takes `steps` steps of Adam on the mean squared error, on batches that it gathers from
arrays in memory. The peers' transformers lack our position bias, which would keep them from
their fused attention.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurotrade import nn

RATE = 3e-4


@dataclass(frozen=True)
class Network:
    title: str
    kind: str  # "dense", "lstm" or "transformer"
    shape: tuple[int, ...]  # of one sample
    sizes: tuple[int, ...]  # of the layers; for a transformer: blocks, heads, key size
    batch: int
    steps: int  # in one timed call

    def data(self, steps: int | None = None) -> tuple[np.ndarray, np.ndarray]:
        rng, count = np.random.default_rng(0), self.batch * (steps or self.steps)
        output = self.shape if self.kind == "transformer" else self.sizes[-1:]
        x, y = (rng.standard_normal((count, *shape), np.float32) for shape in (self.shape, output))
        return x, y

    def operations(self) -> float:
        """Floating-point operations in a step's products, without those that a mask hides."""
        width = self.shape[-1]
        if self.kind == "dense":
            products = [a * b for a, b in zip((width, *self.sizes), self.sizes, strict=False)]
            forward, first = sum(products), products[0]
        elif self.kind == "lstm":
            size, outputs = self.sizes
            first = self.shape[0] * width * 4 * size
            forward = first + self.shape[0] * 4 * size**2 + size * outputs
        else:
            (blocks, heads, key), tokens = self.sizes, self.shape[0]
            first = tokens * width * 3 * heads * key
            token = 4 * width * heads * key + 8 * width**2 + (tokens + 1) * heads * key
            forward = blocks * tokens * token
        return 2 * self.batch * (3 * forward - first)  # the input needs no gradient


NETWORKS = {
    "small-dense": Network("dense 48-64-64-3", "dense", (48,), (64, 64, 3), 64, 1000),
    "dense": Network("dense 480-500-500-3", "dense", (480,), (500, 500, 3), 256, 60),
    "lstm": Network("LSTM 128, 40 steps of 12 inputs", "lstm", (40, 12), (128, 3), 64, 40),
    "small-transformer": Network(
        "48 tokens, width 32, 4 heads of 8, 2 blocks", "transformer", (48, 32), (2, 4, 8), 64, 40
    ),
    "transformer": Network(
        "60 tokens, width 128, 4 heads of 32, 3 blocks", "transformer", (60, 128), (3, 4, 32), 64, 5
    ),
    "article": Network(
        "240 tokens, width 32, 8 heads of 32, 4 blocks", "transformer", (240, 32), (4, 8, 32), 16, 5
    ),
}
OTHER_NETWORKS = {
    "narrow-dense": Network("dense 18-31-17-1", "dense", (18,), (31, 17, 1), 1000, 200),
    "wide-dense": Network("dense 2048-1024-1024-6", "dense", (2048,), (1024, 1024, 6), 32, 30),
    "large-batch": Network("dense 256-256-256-10", "dense", (256,), (256, 256, 10), 4096, 20),
    "small-lstm": Network("LSTM 30, 100 steps of 5 inputs", "lstm", (100, 5), (30, 1), 32, 50),
    "wide-lstm": Network("LSTM 500, 10 steps of 12 inputs", "lstm", (10, 12), (500, 3), 64, 15),
    "long-transformer": Network(
        "1,000 tokens, width 48, 3 heads of 12, 1 block",
        "transformer",
        (1000, 48),
        (1, 3, 12),
        4,
        10,
    ),
}


def build(network: Network, device: str = "cpu") -> nn.Sequential:
    *hidden, last = network.sizes
    if network.kind == "transformer":
        layers = [nn.Transformer(*network.sizes)]
    elif network.kind == "lstm":
        layers = [nn.LSTM(*hidden), nn.Dense(last)]
    else:
        layers = [*(nn.Dense(size, "tanh") for size in hidden), nn.Dense(last)]
    return nn.Sequential(layers, device).build(network.shape)


def ours(network: Network, device: str = "cpu") -> Callable[[], object]:
    """A whole call of `fit`, so its checks and the recording of the step are timed too."""
    net, (x, y) = build(network, device), network.data()
    return lambda: net.fit(x, y, 1, network.batch, optimizer=nn.Adam(RATE), progress=False)


def torch_module(network: Network):
    import torch
    from torch.nn import Linear, Module, Sequential, Tanh
    from torch.nn import functional as F

    width = network.shape[-1]

    class Block(Module):
        def __init__(self, heads: int, key: int) -> None:
            super().__init__()
            self.heads = heads
            self.qkv, self.output = Linear(width, 3 * heads * key), Linear(heads * key, width)
            self.expand, self.contract = Linear(width, 4 * width), Linear(4 * width, width)

        def forward(self, x):
            q, k, v = self.qkv(x).unflatten(2, (3, self.heads, -1)).permute(2, 0, 3, 1, 4).unbind()
            mixed = F.scaled_dot_product_attention(q, k, v, is_causal=True)
            # Halving a layer norm's input is the same as four times its epsilon.
            x = F.layer_norm(x + self.output(mixed.transpose(1, 2).flatten(2)), (width,), eps=4e-5)
            return F.layer_norm(x + self.contract(F.leaky_relu(self.expand(x))), (width,), eps=4e-5)

    class LastState(torch.nn.LSTM):
        def forward(self, x):
            return super().forward(x)[1][0][0]

    if network.kind == "transformer":
        return Sequential(*(Block(*network.sizes[1:]) for _ in range(network.sizes[0])))
    if network.kind == "lstm":
        return Sequential(
            LastState(width, network.sizes[0], batch_first=True), Linear(*network.sizes)
        )
    sizes = zip((width, *network.sizes), network.sizes, strict=False)
    return Sequential(*[layer for pair in sizes for layer in (Linear(*pair), Tanh())][:-1])


def pytorch(network: Network, compiled: bool = False) -> Callable[[], object]:
    import torch

    module = torch_module(network)
    x, y = map(torch.from_numpy, network.data())
    optimizer = torch.optim.Adam(module.parameters(), RATE, fused=True)

    def loss(inputs, targets):
        return torch.nn.functional.mse_loss(module(inputs), targets)

    loss = torch.compile(loss, dynamic=False) if compiled else loss

    def run() -> None:
        for rows in torch.randperm(len(x)).view(-1, network.batch):
            optimizer.zero_grad()
            loss(x.index_select(0, rows), y.index_select(0, rows)).backward()
            optimizer.step()

    return run


def _jax_model(network: Network):
    import jax
    import jax.numpy as jnp

    weights = {k: v for k, v in build(network).weights.items() if "position" not in k}

    def linear(w, prefix, x):
        return x @ w[prefix + "weight"] + w[prefix + "bias"]

    def dense(w, x):
        for index in range(len(network.sizes) - 1):
            x = jnp.tanh(linear(w, f"{index}.", x))
        return linear(w, f"{len(network.sizes) - 1}.", x)

    def lstm(w, x):
        def cell(state, inputs):
            forget, admit, output, candidate = jnp.split(inputs + state[0] @ w["0.recurrent"], 4, 1)
            c = jax.nn.sigmoid(forget) * state[1] + jax.nn.sigmoid(admit) * jnp.tanh(candidate)
            return (jax.nn.sigmoid(output) * jnp.tanh(c), c), None

        zeros = jnp.zeros((len(x), network.sizes[0]))
        (h, _), _ = jax.lax.scan(cell, (zeros, zeros), linear(w, "0.", x.swapaxes(0, 1)))
        return linear(w, "1.", h)

    def transformer(w, x):
        (blocks, heads, key), (batch, tokens, width) = network.sizes, x.shape
        x, seen = x.reshape(-1, width), np.tri(tokens, dtype=bool)
        for name in (f"0.{block}." for block in range(blocks)):
            qkv = linear(w, name + "qkv.", x).reshape(batch, tokens, 3, heads, key)
            q, k, v = qkv.transpose(2, 0, 3, 1, 4)
            logits = jnp.where(seen, q @ k.swapaxes(2, 3) / math.sqrt(key), -1e30)
            mixed = (jax.nn.softmax(logits) @ v).swapaxes(1, 2).reshape(len(x), -1)
            x = jax.nn.standardize(x + linear(w, name + "output.", mixed), epsilon=4e-5)
            wide = jax.nn.leaky_relu(linear(w, name + "expand.", x))
            x = jax.nn.standardize(x + linear(w, name + "contract.", wide), epsilon=4e-5)
        return x.reshape(batch, tokens, width)

    return weights, {"dense": dense, "lstm": lstm, "transformer": transformer}[network.kind]


def jax_runner(network: Network, scanned: bool = False) -> Callable[[], object]:
    """A compiled step called from Python, or with `scanned` the whole epoch as one program."""
    import jax
    import jax.numpy as jnp

    weights, model = _jax_model(network)
    x, y = map(jnp.asarray, network.data())
    zeros = [jax.tree.map(jnp.zeros_like, weights) for _ in range(2)]
    state = [(jax.tree.map(jnp.asarray, weights), *zeros, jnp.zeros(()))]

    def step(carried, x, y, rows):
        w, first, second, t = carried
        g = jax.grad(lambda w: jnp.mean((model(w, x[rows]) - y[rows]) ** 2))(w)
        first = jax.tree.map(lambda m, g: 0.9 * m + 0.1 * g, first, g)
        second = jax.tree.map(lambda v, g: 0.999 * v + 0.001 * g * g, second, g)
        rate = RATE * jnp.sqrt(1 - 0.999 ** (t + 1)) / (1 - 0.9 ** (t + 1))
        w = jax.tree.map(lambda w, m, v: w - rate * m / (jnp.sqrt(v) + 1e-8), w, first, second)
        return w, first, second, t + 1

    def epoch(carried, x, y, batches):
        return jax.lax.scan(lambda c, rows: (step(c, x, y, rows), None), carried, batches)[0]

    compiled, rng = jax.jit(epoch if scanned else step, donate_argnums=0), np.random.default_rng(0)

    def run() -> None:
        batches = rng.permutation(len(x)).astype(np.int32).reshape(-1, network.batch)
        for rows in [batches] if scanned else batches:
            state[0] = compiled(state[0], x, y, rows)
        jax.block_until_ready(state[0])

    return run
