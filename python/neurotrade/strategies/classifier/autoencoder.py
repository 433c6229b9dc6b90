"""`Autoencoder`: learns to describe windows of bars in a few numbers, without labels."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NoReturn

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.nn.layers import VAE, BatchNorm, Dense, Flatten, Layer, Reshape
from neurotrade.nn.memory import Floats
from neurotrade.nn.sequence_layers import LSTM
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import setting, sizes
from neurotrade.strategies.classifier.epochs import Split, Task
from neurotrade.strategies.classifier.window_model import WindowModel, WindowSettings

if TYPE_CHECKING:
    from neurotrade.nn.onnx.graph import OnnxGraph

ENCODERS = ("lstm", "dense")

_ARTICLE = {"window": 40, "units": "raw", "decoder": (40, 80, 160), "learning_rate": 3e-4}
_ARTICLE_ENCODERS = {
    "dense": {"encoder": (40, 20, 10), "latent": 2},
    "lstm": {"encoder": (500, 250), "latent": 25},
}
_ARTICLE_STEP = 10  # bars in one step of its LSTM


class AutoencoderSettings(WindowSettings):
    """The sizes of the network.

    kind: the kind of layers in the encoder, "lstm" or "dense".
    encoder: the sizes of the encoder's layers. One more layer is added, which gives the means and
        the log variances.
    latent: how many numbers describe a window.
    decoder: the sizes of the decoder's hidden dense layers.
    kl_weight: how strongly the descriptions are pulled towards a standard normal distribution.
    """

    DEFAULTING = ("preset", "kind")

    kind: str = setting("lstm", choices=ENCODERS, positional=True)
    encoder: tuple[int, ...] = setting((64,), check=sizes)
    latent: int = setting(24, 1)
    decoder: tuple[int, ...] = setting((64,), check=sizes)
    kl_weight: float = setting(0.01, 0)
    epochs: int = 20
    learning_rate: float = 3e-3
    weight_decay: float = 0.0

    def check(self) -> None:
        if self.kind == "lstm" and self.preset and self.window % _ARTICLE_STEP:
            raise InputError(
                f"The article's LSTM takes {_ARTICLE_STEP} bars in a step, so window must be a "
                f"multiple of {_ARTICLE_STEP}, not {self.window}."
            )
        if self.kind == "lstm" and not (self.preset or self.encoder):
            raise InputError("An LSTM encoder needs at least one size, like encoder=64.")

    def defaults(self) -> Mapping[str, Any]:
        return _ARTICLE | _ARTICLE_ENCODERS[self.kind] if self.preset else {}


class Autoencoder(WindowModel):
    """A variational autoencoder. A classifier can copy its encoder as its own first layers."""

    config: AutoencoderSettings
    trades = False
    _stored_as = "autoencoder"

    @property
    def encoder_layers(self) -> int:
        """How many layers come before the VAE layer. By default a classifier copies them."""
        return len(self._encoder())

    def _encoder(self) -> list[Layer]:
        widths, last = [*self.encoder], 2 * self.latent
        window, width = self.config.shape
        step = _ARTICLE_STEP if self.preset else 1
        steps = Reshape((window // step, step * width))
        layers: list[Layer] = [Flatten() if self.kind == "dense" else steps]
        if self.preset:
            layers.append(BatchNorm())
            widths.append(last)
        for place, size in enumerate(widths, 1):
            recurrent = self.kind == "lstm"
            layers.append(LSTM(size, place < len(widths)) if recurrent else Dense(size, "tanh"))
        # Unbounded, since a log variance above -1 would drown a mean below 1 in noise.
        return layers if self.preset else [*layers, Dense(last)]

    def _untrained(self) -> Sequential:
        window, width = self.config.shape
        hidden = [Dense(size, "tanh") for size in self.decoder]
        decoder = [*hidden, Dense(window * width), Reshape((window, width))]
        layers = [*self._encoder(), VAE(self.kl_weight), *decoder]
        return Sequential(layers, "cpu", self.seed).build((window, width))

    def _task(self, bars: Bars, rows: Floats, split: Split, progress: bool | None) -> Task:
        table = self.scaling.apply(rows)
        x, weights = self._windows(table, split.training), None
        if self.preset and self.kind == "dense":
            # The article draws a sample's age as a product of two uniform numbers.
            weights = -np.log((np.arange(len(x), 0, -1) - 0.5) / len(x))

        def measure(network: Sequential) -> dict[str, float]:
            judged = self._windows(table, split.validation)
            return {"validation_error": network.evaluate(judged, judged)}

        return Task(x, x, measure, weights=weights)

    def encode(self, bars: Bars) -> Floats:
        """(bars, latent): the means that describe the window up to each bar; NaN in warm-up."""
        return self._outputs(self.describer(), self._table(bars), 0, len(bars))

    @property
    def _describing_layers(self) -> int:
        return self.encoder_layers + 1

    def _export(self, graph: "OnnxGraph") -> dict[str, Any]:
        from neurotrade.export.onnx import add_window_network

        inputs = self.window, self.pipeline.names, self.scaling
        means, shape = add_window_network(graph, self.describer(), *inputs)
        graph.output("latent", means, shape, "The means that describe the window.")
        return self.config.periods.values()

    def stream(self) -> NoReturn:
        raise InputError(
            "An autoencoder does not trade. Give it to a classifier as its donor: "
            "nt.Classifier(donor=...), or --donor FILE."
        )
