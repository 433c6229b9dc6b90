"""The search for an advisor's weights on one stretch of bars."""

import math
from dataclasses import dataclass
from typing import Any

from neurotrade._core import mlp as core
from neurotrade._core.broker import Quotes
from neurotrade.market.validation import Floats
from neurotrade.optimize import Objective, maximize
from neurotrade.trading.broker import Broker

SCORES = ("net_profit", "profit_factor", "sharpe_ratio", "recovery_factor")  # as in the core
POPULATION = 50
WEIGHT_LIMIT, WEIGHT_STEP = 5, 0.01

_RATIO_TRADES = 30  # a ratio is highest for a few lucky trades, so fewer than this rank last


class _Picklable:
    recipe: tuple[Any, ...]  # the call that builds it again

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe


class _NetProfit(_Picklable, core.NetProfit): ...


class _BrokerScore(_Picklable, core.BrokerScore): ...


@dataclass(frozen=True)
class Search:
    samples: core.Samples
    quotes: Quotes
    broker: Broker
    score: str
    lot: float
    stop_loss: float | None
    take_profit: float | None

    def objective(self, idle: float, least_trades: int = 1) -> Objective:
        """The fastest one that applies. `idle` is the value of a candidate that does not trade."""
        symbol = self.broker.symbol
        plain = self.score == "net_profit" and not (self.stop_loss or self.take_profit)
        if plain and symbol.min_lot <= self.lot <= (symbol.max_lot or math.inf):
            return self._fused(idle)
        return self._through_broker(idle, least_trades)

    def run(self, **options: Any) -> tuple[Floats, float, Floats]:
        """The best weights, their score in a back-test (-inf without trades), and the best score
        after each generation. `options` go to `maximize`.
        """
        options |= {"step": WEIGHT_STEP, "population": POPULATION}
        ratio_trades = max(1, min(_RATIO_TRADES, len(self.samples) // 20))
        least_trades = 1 if self.score == "net_profit" else ratio_trades
        exact = self._through_broker(-math.inf, least_trades)
        best = maximize(
            self.objective(-math.inf, least_trades), -WEIGHT_LIMIT, WEIGHT_LIMIT, **options
        )
        if exact(best.x[None])[0] != best.value:  # a margin rule fired, which the shortcut ignores
            best = maximize(exact, -WEIGHT_LIMIT, WEIGHT_LIMIT, **options)
        if best.value == -math.inf == self._fused(-math.inf)(best.x[None])[0]:
            best.x[:] = 0  # what gave no signal in training should give none later
        return best.x, best.value, best.history

    def _fused(self, idle: float) -> Objective:
        return _NetProfit(self.samples, self.quotes, self.broker.steps(self.lot), idle)

    def _through_broker(self, idle: float, least_trades: int) -> Objective:
        score, stops = SCORES.index(self.score), (self.stop_loss or 0, self.take_profit or 0)
        return _BrokerScore(self.samples, self.quotes, score, self.lot, *stops, least_trades, idle)
