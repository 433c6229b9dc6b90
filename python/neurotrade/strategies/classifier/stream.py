"""The classifier, live."""

from typing import TYPE_CHECKING

import numpy as np

from neurotrade._core.classifier import Forecaster
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats, Seconds
from neurotrade.nn.inference import Inference
from neurotrade.runtime.files import Arrays
from neurotrade.strategies.stream import ModelStream, checked_volume
from neurotrade.trading.account import Account
from neurotrade.trading.strategy import Decision

if TYPE_CHECKING:
    from neurotrade.strategies.classifier.classifier import Classifier


class ClassifierStream(ModelStream):
    hands_over = True

    def __init__(
        self,
        model: "Classifier",
        decisions: tuple[Decision, Decision, Decision],  # by side: 0, +1, -1
    ) -> None:
        layout, self._scaling, self.decisions = model.layout, model.scaling, decisions
        super().__init__(model, layout.features)
        self._needs_volume = self._scaling.needs_volume
        forward = Inference(model.network, layout.shape).forward
        self._forecaster = Forecaster(layout.machine(), *self._scaling, forward, model.threshold)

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
        amount = checked_volume(volume, time) if self._needs_volume else 0.0
        side = self._forecaster.update(time, open, high, low, close, amount, features)
        return self.decisions[side]

    def _pass_over(
        self, bars: Bars, features: Floats, next_times: Seconds, balance: float | None
    ) -> None:
        self._scaling.check_volume(bars)
        volume = bars.volume if self._needs_volume else np.zeros(0)
        prices = bars.open, bars.high, bars.low, bars.close
        self._forecaster.warm_up((bars.seconds, *prices, volume, features))

    def _state(self) -> Arrays:
        return {"machine": self._forecaster.save()}

    def _restore(self, arrays: Arrays) -> None:
        self._forecaster.load(arrays["machine"])
