"""`TransferSettings`: a network whose first layers can be a donor's."""

import math
import os
from collections.abc import Mapping
from typing import Any

from neurotrade.market.bars import Bars
from neurotrade.nn.layers import Layer
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import setting
from neurotrade.strategies.classifier.autoencoder import ENCODERS, Autoencoder
from neurotrade.strategies.classifier.stacking import layer_texts, new_layers, stacked
from neurotrade.strategies.classifier.window_model import WindowModel, WindowSettings
from neurotrade.strategies.model import load
from neurotrade.trading.broker import Broker
from neurotrade.trading.trained_on import Training

# A frozen encoder's outputs are kept for all epochs unless they pass both of these.
_NARROW_OUTPUTS, _CACHE_BYTES = 64, 2**28


def _opened(name: str, given: object) -> WindowModel | str:
    if isinstance(given, str) and given.lower() in ENCODERS:
        return given.lower()
    donor = load(given) if isinstance(given, str | os.PathLike) else given
    if not isinstance(donor, WindowModel):
        raise InputError(f"A donor is an Autoencoder, a Classifier or its file, not {donor!r:.80}.")
    if _is_plan(donor) and not donor.donor:
        raise InputError("A classifier can be a donor only once it is trained.")
    return donor


def _is_plan(donor: Any) -> bool:
    """Whether the donor is an untrained classifier, which brings only its settings."""
    return isinstance(getattr(donor, "config", None), TransferSettings) and not donor.fitted


class TransferSettings(WindowSettings):
    """The network has some of the donor's layers, then `layers`, then the model's outputs.

    donor: an autoencoder or a classifier, or its file. Its first layers are copied, and it sets the
        inputs. An untrained autoencoder is first trained on the same bars. "lstm" and "dense" stand
        for an untrained autoencoder with this model's seed, preset and inputs.
    keep: how many of the donor's layers to copy. By default these are an autoencoder's encoder, or
        all but the last layer of a classifier.
    freeze: keep the copied layers unchanged. Otherwise they are trained too.
    layers: the new layers, like "Dense(64, tanh), Dropout(0.2)" or "64, 32". The output layer is
        added after them.
    """

    DEFAULTING = ("preset", "donor")

    donor: WindowModel | files.PathLike | None = setting(None, check=_opened, positional=True)
    keep: int | None = setting(None, 0, positional=True)
    freeze: bool = True
    layers: Any = setting("Dense(64, lrelu), Dropout(0.1)", check=lambda _, x: layer_texts(x))

    def defaults(self) -> Mapping[str, Any]:
        if not isinstance(donor := self.donor, WindowModel):
            return super().defaults()
        return (
            donor.settings if _is_plan(donor) else {**super().defaults(), **donor.layout.settings}
        )

    def check(self) -> None:
        super().check()
        if isinstance(self.donor, WindowModel) and _is_plan(self.donor):
            vars(self)["donor"] = self.donor.config.source  # type: ignore[attr-defined]
        if not (donor := self.source):
            if self.keep is not None:
                raise InputError("keep counts a donor's layers, but there is no donor. Give one.")
            return
        for name, expected in donor.layout.settings.items():
            if (value := getattr(self, name)) != expected:
                raise InputError(
                    f"The donor has other inputs: its layers were made for {name}={expected!r}, "
                    f"not {value!r}. Leave {name} out, or train a donor with that value."
                )
        if self.keep and self.keep > (count := len(donor.network.layers)):
            raise InputError(
                f"keep={self.keep} is past the donor's last layer. The donor has {count} layers. "
                "`neurotrade transfer DONOR` or donor.summary() lists them."
            )

    @property
    def source(self) -> WindowModel | None:
        """The donor as a model, which may not be trained yet."""
        if isinstance(self.donor, WindowModel | None):
            return self.donor
        shared = {"seed": self.seed, "preset": self.preset, "device": self.device}
        return Autoencoder(self.donor, **self.settings, **shared)

    @property
    def seen_by_donor(self) -> Training | None:
        return self.source.training if self.source and self.keep != 0 else None

    def trained_donor(self, bars: Bars, broker: Broker, progress: bool | None) -> Any:
        """None if no layer is copied."""
        donor = self.source if self.keep != 0 else None
        return donor and donor._as_donor(bars, broker, progress)

    def network(self, donor: WindowModel | None, output: str) -> Sequential:
        """As it starts: with the layers of this donor, and `output` as the last."""
        copied: list[Layer] = []
        if donor:
            usual = donor.encoder_layers if isinstance(donor, Autoencoder) else -1
            kept = donor.network.layers[: usual if self.keep is None else self.keep]
            copied = [layer.copy(frozen=self.freeze) for layer in kept]
        last = () if self.layers[-1:] == layer_texts(output) else layer_texts(output)
        return stacked(copied, new_layers(self.layers + last), self.shape, self.seed)


def fixed_layers(network: Sequential, samples: int) -> int:
    """How many of the first layers are run once, rather than in every epoch."""
    frozen = sum(layer.frozen for layer in network.layers)
    arranging = int(next(iter(network.parameters)).split(".")[0])  # those before any weights
    for count in range(frozen, arranging, -1):
        outputs = math.prod(network.shapes[count])
        if outputs <= _NARROW_OUTPUTS or 4 * outputs * samples <= _CACHE_BYTES:
            return count
    return 0
