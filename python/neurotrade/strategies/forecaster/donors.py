"""`Donor`: another model, whose outputs are inputs of a forecaster."""

import math
import os
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurotrade.features.feature import Feature
from neurotrade.features.pipeline import FeatureTable
from neurotrade.market.bars import Bars
from neurotrade.nn.memory import Floats
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.model import load, model_class
from neurotrade.trading.broker import Broker

_ENCODERS = ("lstm", "dense")


def opened_donor(name: str, given: Any) -> Any:
    if isinstance(given, str) and given.lower() in _ENCODERS:
        return given.lower()
    donor = load(given) if isinstance(given, str | os.PathLike) else given
    if isinstance(donor, type) or not any(hasattr(donor, k) for k in ("describer", "_forecasts")):
        raise InputError(
            f"A {name} is an Autoencoder, a Classifier, a Forecaster or its file, "
            f"not {donor!r:.80}."
        )
    return donor


class Donor:
    def __init__(self, model: Any, keep: int | None) -> None:
        self.model, self._keep, self.window = model, keep, int(model.window)
        self.features: tuple[Feature, ...] = model.pipeline.features

    @classmethod
    def of(cls, given: Any, keep: int | None, seed: int, device: str) -> Self:
        if isinstance(given, str):
            given = model_class("autoencoder")(given, seed=seed, device=device)
        return cls(given, keep)

    @cached_property
    def network(self) -> Any:
        """The layers that give the outputs. A forecaster has none."""
        return self.model.describer(self._keep) if hasattr(self.model, "describer") else None

    @property
    def outputs(self) -> int:
        return math.prod(self.network.shapes[-1]) if self.network else 1

    def trained(self, bars: Bars, broker: Broker, progress: bool | None) -> Self:
        return type(self)(self.model._as_donor(bars, broker, progress), self._keep)

    def describe(self, table: FeatureTable, first: int, count: int) -> Floats:
        """(count, outputs) for the rows from `first` on, of a table of its own features."""
        table = FeatureTable(np.ascontiguousarray(table.rows), table.warmup)
        if self.network:
            return self.model._outputs(self.network, table, first, first + count).reshape(count, -1)
        unit = np.maximum(table.rows[first : first + count, -1], 1e-30)
        return (self.model._forecasts(table, first, count) / unit)[:, None]
