"""The walk-forward test: train on the past, trade what follows, and repeat."""

import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.runtime.errors import InputError, NeurotradeWarning
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.schedule import (
    TRAINING_BARS,
    Length,
    Span,
    next_model,
    require_strategy,
    usual_interval,
)
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.strategy import run_strategy

_SAMPLED_FOLDS = 25  # neighbours share nearly all their training bars, so more would add nothing


@dataclass(frozen=True)
class Fold:
    """One model, with the rows of the bars that it learned from and those that it then traded."""

    model: Any
    trained_on: slice
    traded: slice


class WalkForwardResult(Result):
    """The result of all the traded bars on one account. `model` is the newest of `folds`."""

    def __init__(
        self, result: Result, history: Bars, folds: list[Fold], train: Length, every: Length
    ) -> None:
        super().__init__(result.record, result.ledger)
        self.history = history  # the training bars too; the folds' rows count in these
        self.folds = folds
        self.train, self.every = train, every  # as given, or the defaults that applied

    def in_sample_result(self, fold: int = -1) -> Result:
        """A back-test of one fold's model on its own training bars."""
        chosen = self.folds[fold]
        return backtest(chosen.model, self.history[chosen.trained_on], self.broker)

    @cached_property
    def in_sample_results(self) -> list[Result]:
        """Such back-tests of up to 25 evenly spaced folds: what the training had promised."""
        count = len(self.folds)
        chosen = np.linspace(0, count - 1, min(count, _SAMPLED_FOLDS)).round().astype(int)
        with warnings.catch_warnings(action="ignore", category=NeurotradeWarning):
            return [self.in_sample_result(fold) for fold in chosen]


def walk_forward(
    strategy: Any,
    bars: Bars,
    broker: Broker | None = None,
    train: Length | None = None,
    every: Length | None = None,
    *,
    start: Time | None = None,
    end: Time | None = None,
    finer: Bars | None = None,
    progress: bool | None = None,
) -> WalkForwardResult:
    """Retrain a copy of `strategy` on a schedule, and trade only bars that it has not seen.

    Account, position and indicators carry on across the folds; only the model is swapped. On
    Ctrl-C the `KeyboardInterrupt` carries the finished folds as its attribute `result`.

    train: bars or a duration to learn from each time; by default 10,000 bars, or two thirds of a
        shorter history.
    every: bars or a duration between trainings; by default the strategy's own.
    start: the first bar to trade; by default the first that has a whole training period before it.
    end: the last bar to trade.
    """
    require_bars(bars)
    require_strategy(strategy)
    first, stop = bars.index_range(start, end)
    bars = bars[:stop]
    if train is None:
        enough = start is not None or len(bars) > TRAINING_BARS
        train = TRAINING_BARS if enough else max(1, 2 * len(bars) // 3)
    if every is None:
        every = usual_interval(strategy)
    schedule = list(_schedule(bars, train, every, None if start is None else first))

    # Digits are settled on the first training bars, so that later prices cannot change them.
    broker = as_broker(broker).for_bars(bars[schedule[0][0]])
    simulation = Simulation(bars, broker, schedule[0][1].start, finer)
    folds: list[Fold] = []
    try:
        with Progress("Walk-forward", len(schedule), progress) as bar:
            for trained_on, traded in schedule:
                last = folds[-1].model if folds else None
                model = next_model(strategy, last, bars[trained_on], broker)
                run_strategy(model, simulation, traded.stop)
                folds.append(Fold(model, trained_on, traded))
                bar.update(len(folds), f"up to {times.format_time(bars.seconds[traded.stop - 1])}")
    except KeyboardInterrupt as interrupt:
        vars(interrupt).pop("model", None)  # half trained
        if folds:
            vars(interrupt)["result"] = WalkForwardResult(
                simulation.finish(), bars, folds, train, every
            )
        raise
    return WalkForwardResult(simulation.finish(), bars, folds, train, every)


def _schedule(
    bars: Bars, train: Length, every: Length, first: int | None
) -> Iterator[tuple[slice, slice]]:
    """The rows to train on and to trade, for each fold. Each starts at the first bar due."""
    count, clock = len(bars), bars.seconds
    period, interval = Span.of("train", train), Span.of("every", every)
    row = period.after(clock, 0) if first is None and count else first or 0
    if not 0 < row < count:
        missing = f"to trade after training on {train}" if row else "to train on before the start"
        raise InputError(
            f"{bars!r} has too few bars: none are left {missing}. Give more bars, a shorter train "
            "(--train) or another start."
        )
    while row < count:
        stop = min(count, interval.after(clock, row))
        yield period.before(clock, row), slice(row, stop)
        row = stop
