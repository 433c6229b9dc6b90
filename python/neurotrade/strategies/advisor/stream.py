"""The advisor, live."""

from collections.abc import Callable
from typing import Any

from neurotrade._core.mlp import Advisor
from neurotrade.strategies.stream import ModelStream
from neurotrade.trading.account import Account
from neurotrade.trading.strategy import Decision, Training


class AdvisorStream(ModelStream):
    def __init__(
        self,
        training: Training | None,
        features: tuple[str, ...],
        build: Callable[[], Advisor],
        decisions: tuple[Decision, Decision, Decision],  # by side: 0, +1, -1
    ) -> None:
        super().__init__(training, features)
        self._build, self._advisor, self._decisions = build, build(), decisions

    @property
    def ready(self) -> bool:
        """Whether the warm-up is over. Until then every decision is to stay flat."""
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
        return self._decisions[self._advisor.update(open, high, low, close, features, next_time)]

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_advisor": self._advisor.save()}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        self._advisor = self._build()
        self._advisor.load(state["_advisor"])
