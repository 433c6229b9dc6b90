"""`Autoencoder`: learns to describe windows of bars in a few numbers, without labels."""

from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass
from typing import Any, NoReturn

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.nn.layers import VAE, BatchNorm, Dense, Flatten, Layer, Reshape
from neurotrade.nn.memory import Floats
from neurotrade.nn.sequence_layers import LSTM
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.classifier.learner import SHARED_SETTINGS, Learner, Split, Task, windows

ENCODERS = ("lstm", "dense")

_OWN = {
    "window": 2,
    "units": "relative",
    "encoder": (64,),
    "latent": 24,
    "decoder": (64,),
    "learning_rate": 3e-3,
    "weight_decay": 0.0,
}
_ARTICLE = {"units": "raw", "decoder": (40, 80, 160), "learning_rate": 3e-4, "weight_decay": 0.0}
_PRESETS = {
    (None, "dense"): _OWN,
    (None, "lstm"): _OWN,
    ("article", "dense"): _ARTICLE | {"window": 40, "encoder": (40, 20, 10), "latent": 2},
    ("article", "lstm"): _ARTICLE | {"window": 40, "encoder": (500, 250), "latent": 25},
}
_ARTICLE_STEP = 10  # bars in one step of its LSTM


@dataclass(eq=False, repr=False)
class Autoencoder(Learner):
    __doc__ = f"""A variational autoencoder, whose encoder can be a classifier's first layers.

    kind: of the encoder's layers, "lstm" or "dense".
    encoder: their sizes. One more, of twice `latent`, gives the means and log variances.
    latent: how many numbers describe a window.
    decoder: the sizes of its hidden dense layers.
    kl_weight: of the pull of the descriptions towards a standard normal law.{SHARED_SETTINGS}"""

    _stored_as = "autoencoder"
    trades = False

    kind: str = "lstm"  # type: ignore[misc]
    _: KW_ONLY
    encoder: Iterable[int] | None = None
    latent: int | None = None
    decoder: Iterable[int] | None = None
    kl_weight: float = 0.01
    epochs: int = 20

    def __post_init__(self) -> None:
        self.kind = checks.choice("kind", self.kind, ENCODERS)
        super().__post_init__()
        for name in ("encoder", "decoder"):
            if (given := getattr(self, name)) is not None:
                sizes = given if isinstance(given, Iterable) else [given]
                setattr(self, name, tuple(checks.whole_number(name, size, 1) for size in sizes))
        if self.latent is not None:
            self.latent = checks.whole_number("latent", self.latent, 1)
        self.kl_weight = checks.number("kl_weight", self.kl_weight, 0)
        if self.kind == "lstm" and self.preset and self.layout.window % _ARTICLE_STEP:
            raise InputError(
                f"The article's LSTM takes {_ARTICLE_STEP} bars in a step, so window must be a "
                f"multiple of that, not {self.layout.window}."
            )
        if self.kind == "lstm" and not (self.preset or self._setting("encoder")):
            raise InputError("An LSTM encoder needs at least one size, like encoder=64.")

    def _defaults(self) -> Mapping[str, Any]:
        return _PRESETS[self.preset, self.kind]

    @property
    def encoder_layers(self) -> int:
        """How many layers come before the VAE layer. A classifier copies these, unless told."""
        return len(self._encoder())

    def _encoder(self) -> list[Layer]:
        sizes, last = [*self._setting("encoder")], 2 * self._setting("latent")
        window, width = self.layout.shape
        step = _ARTICLE_STEP if self.preset else 1
        steps = Reshape((window // step, step * width))
        layers: list[Layer] = [Flatten() if self.kind == "dense" else steps]
        if self.preset:
            layers.append(BatchNorm())
            sizes.append(last)
        for place, size in enumerate(sizes, 1):
            recurrent = self.kind == "lstm"
            layers.append(LSTM(size, place < len(sizes)) if recurrent else Dense(size, "tanh"))
        # Unbounded, since a log variance above -1 would drown a mean below 1 in noise.
        return layers if self.preset else [*layers, Dense(last)]

    def _untrained(self) -> Sequential:
        window, width = self.layout.shape
        hidden = [Dense(size, "tanh") for size in self._setting("decoder")]
        decoder = [*hidden, Dense(window * width), Reshape((window, width))]
        layers = [*self._encoder(), VAE(self.kl_weight), *decoder]
        return Sequential(layers, "cpu", self.seed).build((window, width))

    def _task(self, bars: Bars, table: Floats, split: Split, progress: bool | None) -> Task:
        window = self.layout.window
        x, weights = windows(table, window, split.training), None
        if self.preset and self.kind == "dense":
            # The article draws a sample's age as a product of two uniform numbers.
            weights = -np.log((np.arange(len(x), 0, -1) - 0.5) / len(x))

        def measure(network: Sequential) -> dict[str, float]:
            judged = windows(table, window, split.validation)
            return {"validation_error": network.evaluate(judged, judged)}

        return Task(x, x, measure, weights=weights)

    def encode(self, bars: Bars) -> Floats:
        """(bars, latent): the means that describe the window up to each bar; NaN in warm-up."""
        rows, warmup = self._rows(bars)
        encoder = Sequential(self.network.layers[: self.encoder_layers + 1])
        return self._outputs(encoder.build(self.layout.shape), rows, warmup, 0, len(bars))

    def stream(self) -> NoReturn:
        raise InputError(
            "An autoencoder does not trade. Give it to a classifier as its donor: "
            "nt.Classifier(donor=...), or --donor FILE."
        )
