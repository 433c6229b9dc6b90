"""The advisor, live."""

from neurotrade._core.mlp import Advisor
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats, Seconds
from neurotrade.runtime.files import Arrays
from neurotrade.strategies.model import Model
from neurotrade.strategies.stream import ModelStream
from neurotrade.trading.account import Account
from neurotrade.trading.strategy import Decision


class AdvisorStream(ModelStream):
    hands_over = True

    def __init__(
        self,
        model: Model,
        features: tuple[str, ...],
        advisor: Advisor,
        decisions: tuple[Decision, Decision, Decision],  # by side: 0, +1, -1
    ) -> None:
        super().__init__(model, features)
        self._advisor, self.decisions = advisor, decisions

    @property
    def ready(self) -> bool:
        return self._advisor.ready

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
        return self.decisions[self._advisor.update(open, high, low, close, features, next_time)]

    def _pass_over(
        self, bars: Bars, features: Floats, next_times: Seconds, balance: float | None
    ) -> None:
        self._advisor.run((next_times, bars.open, bars.high, bars.low, bars.close, features))

    def _state(self) -> Arrays:
        return {"machine": self._advisor.save()}

    def _restore(self, arrays: Arrays) -> None:
        self._advisor.load(arrays["machine"])
