"""The search for an advisor's weights on one period of bars."""

import math
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from neurotrade._core import mlp as core
from neurotrade._core.broker import Quotes
from neurotrade.market.validation import Floats
from neurotrade.optimize import Best, Objective, Optimizer, maximize
from neurotrade.runtime import opencl, workload
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_OPENCL_LAYER
from neurotrade.runtime.opencl_queue import Queue
from neurotrade.runtime.team import current_team
from neurotrade.strategies.advisor.opencl import (
    OpenCLNetProfit,
    ProfitTables,
    candidates_at_once,
    search_in_step,
)
from neurotrade.trading.broker import Broker

SCORES = ("net_profit", "profit_factor", "sharpe_ratio", "recovery_factor")  # as in the core
WEIGHT_LIMIT, WEIGHT_STEP = 5, 0.01

_RATIO_TRADES = 30  # a ratio is highest for a few lucky trades, so fewer than this rank last


class _Picklable:
    recipe: tuple[Any, ...]  # the call that builds it again

    def __reduce__(self) -> tuple[Any, ...]:
        return self.recipe


class _NetProfit(_Picklable, core.NetProfit): ...


class _BrokerScore(_Picklable, core.BrokerScore): ...


class _OpenCLNetProfit(_Picklable, OpenCLNetProfit): ...


@dataclass(frozen=True)
class Search:
    samples: core.Samples
    quotes: Quotes
    broker: Broker
    score: str
    lot: float
    stop_loss: float | Floats  # points, 0 for none; or those decided at each bar's close
    take_profit: float | Floats
    risk: float  # 0 for none
    device: str

    def objective(self) -> Objective:
        """The fastest objective that applies. A candidate that does not trade gets 0."""
        if not self._fusable:
            return self._through_broker(0, 1)
        tables, queue = ProfitTables(self.samples, self._fused(0), 0), self._queue()
        return _OpenCLNetProfit(queue, tables) if queue else tables.twin

    def run(self, free: Floats | float, **options: Any) -> tuple[Floats, float, Floats]:
        """The best weights, their score in a back-test (-inf without trades), and the best score
        after each generation. A weight stays 0 where `free` is 0. `options` go to `maximize`.
        """
        limit = WEIGHT_LIMIT * free
        search = partial(maximize, lower=0 - limit, upper=limit, step=WEIGHT_STEP)
        ratio_trades = max(1, min(_RATIO_TRADES, len(self.samples) // 20))
        least_trades = 1 if self.score == "net_profit" else ratio_trades
        exact = partial(self._through_broker, -math.inf, least_trades)
        fused = self._fused(-math.inf)
        if self._fusable:
            best = self._quick(
                ProfitTables(self.samples, fused, -math.inf), **search.keywords, **options
            )
        else:
            best = search(exact(), **options)
        [value], [shortcut] = exact(traced=False)(best.x[None]), fused(best.x[None])
        if self._fusable and value != shortcut:  # a margin rule fired, which the shortcut ignores
            best = search(exact(), **options)
            value = best.value
        if value == shortcut == -math.inf:
            best.x[:] = 0  # a model without signals in training should give none later
        return best.x, float(value), best.history

    @property
    def _fusable(self) -> bool:
        symbol = self.broker.symbol
        plain = self.score == "net_profit" and not (
            np.any(self.stop_loss) or np.any(self.take_profit)
        )
        return plain and symbol.min_lot <= self.lot <= (symbol.max_lot or math.inf)

    def _fused(self, idle: float) -> core.NetProfit:
        return _NetProfit(self.samples, self.quotes, self.broker.steps(self.lot), idle)

    def _quick(
        self, tables: ProfitTables, evaluations: int, progress: bool | None, **options: Any
    ) -> Best:
        """Search without the broker: together with a team's other searches, or on one device."""
        objective, queue = tables.twin, self._queue()
        options["lower"] = np.broadcast_to(options["lower"], objective.dimensions)
        if self.device != "cpu" and self._narrow:
            optimizer = Optimizer(**options)
            population, generations = optimizer.population, evaluations // optimizer.population
            team = current_team.get()
            if team and generations and population <= candidates_at_once(self.samples):
                shape = *self.samples.layers_run(), population, generations
                team.share(search_in_step, shape, (optimizer, tables, generations))
                return optimizer.best
            if self.device == "auto":
                workload.note(load := tables.workload(population, generations))
                queue = load.gpu()
        chosen = _OpenCLNetProfit(queue, tables) if queue else objective
        return maximize(chosen, evaluations=evaluations, progress=progress, **options)

    @property
    def _narrow(self) -> bool:
        return max(self.samples.layers_run()) <= MAX_OPENCL_LAYER

    def _queue(self) -> Queue | None:
        if not self._narrow and self.device not in ("cpu", "auto"):
            raise InputError(
                f'OpenCL takes at most {MAX_OPENCL_LAYER:,} values in a layer. Use device="cpu".'
            )
        return opencl.choose(self.device)

    def _through_broker(self, idle: float, least_trades: int, traced: bool = True) -> Objective:
        trading = SCORES.index(self.score), self.lot, self.stop_loss, self.take_profit
        return _BrokerScore(
            self.samples, self.quotes, *trading, least_trades, idle, self.risk, traced
        )
