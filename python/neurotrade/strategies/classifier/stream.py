"""The classifier, live."""

import math
from typing import Any

from neurotrade._core.classifier import Forecaster
from neurotrade.market import times
from neurotrade.market.validation import LARGEST_VALUE
from neurotrade.nn.inference import Inference
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.classifier.features import Layout, Scaling
from neurotrade.strategies.stream import ModelStream
from neurotrade.trading.account import Account
from neurotrade.trading.strategy import Decision, Training


class ClassifierStream(ModelStream):
    def __init__(
        self,
        training: Training | None,
        layout: Layout,
        scaling: Scaling,
        network: Sequential,
        threshold: float | None,
        decisions: tuple[Decision, Decision, Decision],  # by side: 0, +1, -1
    ) -> None:
        super().__init__(training, layout.features)
        self._parts, self._decisions = (layout, scaling, network, threshold), decisions
        self._needs_volume = scaling.needs_volume
        self._forecaster = self._build()

    def _build(self) -> Forecaster:
        layout, scaling, network, threshold = self._parts
        forward = Inference(network, layout.shape).forward
        return Forecaster(layout.machine(), *scaling, forward, threshold)

    @property
    def ready(self) -> bool:
        """Whether the warm-up is over. Until the first signal, every decision is to stay flat."""
        return self._forecaster.ready

    @property
    def chances(self) -> list[float]:
        """That the next bar is [neither, buy, sell]: the last bar's row of `predict`."""
        return self._forecaster.chances

    @property
    def signal(self) -> int:
        """The last bar's: +1 for buy, -1 for sell and 0 for none."""
        return self._forecaster.signal

    def _decide(
        self,
        time: int,
        open: float,
        high: float,
        low: float,
        close: float,
        volume: float | None,
        features: list[float],
        account: Account | None,
        next_time: int,
    ) -> Decision:
        amount = 0.0
        if self._needs_volume:
            try:
                amount = float(volume)  # type: ignore[arg-type]
            except (TypeError, ValueError):
                amount = math.nan
            if not 0 <= amount <= LARGEST_VALUE:
                raise InputError(
                    f"The bar of {times.format_time(time)} has the volume {volume!r}, but the "
                    "model was trained with volumes. Give a finite one, 0 or more, as volume=."
                )
        side = self._forecaster.update(time, open, high, low, close, amount, features)
        return self._decisions[side]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_forecaster": self._forecaster.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._forecaster = self._build()
        self._forecaster.load(state["_forecaster"])
