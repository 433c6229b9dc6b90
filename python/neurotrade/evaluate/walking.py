"""The walk-forward test: train on the past, trade what follows, and repeat."""

import copy
import warnings
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from numbers import Integral
from typing import Any

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Duration, Time
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, NeurotradeWarning
from neurotrade.runtime.progress import Progress
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.strategy import Strategy, Training, run_strategy

Length = int | Duration  # a number of bars, or a time

_TRAINING_BARS = 10_000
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
    if isinstance(strategy, type) or not (hasattr(strategy, "stream") or hasattr(strategy, "run")):
        raise InputError(f"Pass a strategy such as nt.MLPAdvisor(), not {strategy!r:.60}.")
    first, stop = bars.index_range(start, end)
    bars = bars[:stop]
    if train is None:
        enough = start is not None or len(bars) > _TRAINING_BARS
        train = _TRAINING_BARS if enough else max(1, 2 * len(bars) // 3)
    if every is None:
        every = getattr(strategy, "retrain_every", Strategy.retrain_every)
    schedule = list(_schedule(bars, train, every, None if start is None else first))

    # Digits are settled on the first training bars, so that later prices cannot change them.
    broker = as_broker(broker).for_bars(bars[schedule[0][0]])
    simulation = Simulation(bars, broker, schedule[0][1].start, finer)
    folds: list[Fold] = []
    try:
        with Progress("Walk-forward", len(schedule), progress) as bar:
            for trained_on, traded in schedule:
                last = folds[-1].model if folds else None
                model = _trained(strategy, last, bars[trained_on], broker)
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


def _trained(strategy: Any, last: Any, bars: Bars, broker: Broker) -> Any:
    """Never `strategy` itself, whose own weights may have seen the bars to come."""
    if isinstance(strategy, Strategy):
        return (strategy.replace() if last is None else last).retrained(bars, broker)
    model = strategy.replace() if hasattr(strategy, "replace") else copy.deepcopy(strategy)
    if hasattr(model, "fit"):
        fitted = model.fit(bars, broker)
        model = fitted if isinstance(fitted, type(model)) else model
        if not hasattr(model, "training"):
            model.training = Training.of(bars, broker)
    return model


def _schedule(
    bars: Bars, train: Length, every: Length, first: int | None
) -> Iterator[tuple[slice, slice]]:
    """The rows to train on and to trade, for each fold. Each starts at the first bar due."""
    count, clock = len(bars), bars.seconds
    row = _moved(clock, 0, "train", train, 1) if first is None and count else first or 0
    if not 0 < row < count:
        missing = f"to trade after training on {train}" if row else "to train on before the start"
        raise InputError(
            f"{bars!r} has too few bars: none are left {missing}. Give more bars, a shorter train "
            "(--train) or another start."
        )
    while row < count:
        stop = min(count, _moved(clock, row, "every", every, 1))
        yield slice(max(0, _moved(clock, row, "train", train, -1)), row), slice(row, stop)
        row = stop


def _moved(clock: Any, row: int, name: str, by: Length, direction: int) -> int:
    """The first row that lies at or after `row` moved by a number of bars or a duration."""
    if isinstance(by, Integral | int | float) and not isinstance(by, np.timedelta64):
        return row + direction * checks.whole_number(f"{name}, in bars,", by, 1)
    return int(clock.searchsorted(clock[row] + direction * times.parse_duration(by)))
