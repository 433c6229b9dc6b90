"""The networks that are timed in every library.

Each runner takes `steps` steps of Adam on the mean squared error, on batches that it gathers from
arrays in memory.
"""

from dataclasses import dataclass, replace

import numpy as np

from harness.timing import Runner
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
        """Floating-point operations in a training step's products."""
        forward, first = self._multiply_adds()
        return 2 * self.batch * (3 * forward - first)  # the input needs no gradient

    def forward_operations(self) -> float:
        return 2 * self._multiply_adds()[0]

    def _multiply_adds(self) -> tuple[int, int]:
        """For one sample, without those that a mask hides: in all, and in the first product."""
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
        return forward, first


NETWORKS = {
    "small-dense": Network("dense 48-64-64-3", "dense", (48,), (64, 64, 3), 64, 1000),
    "dense": Network("dense 480-500-500-3", "dense", (480,), (500, 500, 3), 256, 60),
    "lstm": Network("LSTM 128, 40 steps of 12 inputs", "lstm", (40, 12), (128, 3), 64, 40),
    "small-transformer": Network(
        "transformer: 48 tokens, width 32, 4 heads of 8, 2 blocks",
        "transformer",
        (48, 32),
        (2, 4, 8),
        64,
        40,
    ),
    "transformer": Network(
        "transformer: 60 tokens, width 128, 4 heads of 32, 3 blocks",
        "transformer",
        (60, 128),
        (3, 4, 32),
        64,
        5,
    ),
    "article": Network(
        "transformer: 240 tokens, width 32, 8 heads of 32, 4 blocks",
        "transformer",
        (240, 32),
        (4, 8, 32),
        16,
        5,
    ),
}
OTHER_NETWORKS = {
    "odd-dense": Network("dense 257-93-7", "dense", (257,), (93, 7), 100, 300),
    "narrow-dense": Network("dense 18-31-17-1", "dense", (18,), (31, 17, 1), 1000, 200),
    "wide-dense": Network("dense 2048-1024-1024-6", "dense", (2048,), (1024, 1024, 6), 32, 30),
    "large-batch": Network("dense 256-256-256-10", "dense", (256,), (256, 256, 10), 4096, 20),
    "small-lstm": Network("LSTM 30, 100 steps of 5 inputs", "lstm", (100, 5), (30, 1), 32, 50),
    "wide-lstm": Network("LSTM 500, 10 steps of 12 inputs", "lstm", (10, 12), (500, 3), 64, 15),
    "long-transformer": Network(
        "transformer: 1,000 tokens, width 48, 3 heads of 12, 1 block",
        "transformer",
        (1000, 48),
        (1, 3, 12),
        4,
        10,
    ),
}
FLEET_NETWORKS = {
    "dense": replace(NETWORKS["small-dense"], steps=200),
    "transformer": Network(
        "transformer: 20 tokens, width 32, 4 heads of 8", "transformer", (20, 32), (1, 4, 8), 64, 20
    ),
}


def layers_of(network: Network) -> list[nn.Layer]:
    *hidden, last = network.sizes
    if network.kind == "transformer":
        return [nn.Transformer(*network.sizes)]
    if network.kind == "lstm":
        return [nn.LSTM(*hidden), nn.Dense(last)]
    return [*(nn.Dense(size, "tanh") for size in hidden), nn.Dense(last)]


def build(network: Network, device: str = "cpu") -> nn.Sequential:
    return nn.Sequential(layers_of(network), device).build(network.shape)


def ours(network: Network, device: str = "cpu") -> Runner:
    """A whole call of `fit`, so its checks and the recording of the step are timed too."""
    return _fitting(build(network, device), network)


def our_fleet(network: Network, members: int, device: str = "cpu") -> Runner:
    return _fitting(nn.Fleet(layers_of(network), members, device), network)


def _fitting(model: nn.Sequential | nn.Fleet, network: Network) -> Runner:
    x, y = network.data()

    def fit(epochs: int = 1) -> None:
        model.fit(x, y, epochs, network.batch, optimizer=nn.Adam(RATE), progress=False)

    return fit
