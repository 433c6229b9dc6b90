"""What the built-in models share: their files."""

import dataclasses
import importlib
from collections.abc import Mapping
from typing import Any, ClassVar

from neurotrade.market.validation import Floats
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.strategy import Strategy, Training

# The kind that a file or a command names, and its class. Only the one asked for is imported.
KINDS = {
    "mlp": "neurotrade.strategies.advisor.advisor.MLPAdvisor",
    "classifier": "neurotrade.strategies.classifier.classifier.Classifier",
    "autoencoder": "neurotrade.strategies.classifier.autoencoder.Autoencoder",
    "cwbc": "neurotrade.strategies.agents.cwbc.CWBC",
    "oppo": "neurotrade.strategies.agents.oppo.OPPO",
}


class Model(Strategy):
    """A strategy that learns, and that is saved as one safetensors file."""

    kind: ClassVar[str]

    def save(self, path: files.PathLike) -> None:
        """Write settings, weights and training period. A failed save leaves an older file whole."""
        learned, arrays = self._store()
        training = self.training and dataclasses.asdict(self.training)
        content = {"settings": self.settings, "training": training, "learned": learned}
        files.write(path, files.Stored(self.kind, content, arrays))

    def training_curves(self) -> dict[str, Floats]:
        """Named figures, each with one value per generation, epoch or round of the last fit."""
        return {}

    def _store(self) -> tuple[Mapping[str, Any], files.Arrays]:
        """What fitting has learned: values that suit JSON, and arrays."""
        raise NotImplementedError

    def _restore(self, learned: Mapping[str, Any], arrays: files.Arrays) -> None:
        raise NotImplementedError

    def _not_fitted(self) -> InputError:
        return InputError(f"This {type(self).__name__} is not trained yet. Call fit(bars) first.")


def model_class(kind: str) -> type[Model]:
    module, _, name = KINDS[kind].rpartition(".")
    return getattr(importlib.import_module(module), name)


def load(path: files.PathLike) -> Any:
    """Open a model or a network that `save` wrote. Nothing in the file is run as code."""
    stored = files.read(path)
    if stored.kind == "sequential":
        from neurotrade.nn import Sequential

        return Sequential.from_stored(stored)
    try:
        if stored.kind not in KINDS:
            raise InputError(f"it holds {stored.kind!r}, and the models are {', '.join(KINDS)}")
        model = model_class(stored.kind)(**stored.settings["settings"])
        training = stored.settings["training"]
        model.training = training and Training(**training)
        model._restore(stored.settings["learned"], stored.arrays)
    except (KeyError, TypeError, ValueError) as error:
        raise InputError(f"{path} is no model that this neurotrade can open: {error}") from error
    return model
