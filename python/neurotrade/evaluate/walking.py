"""The walk-forward test: train on the past, trade what follows, and repeat."""

import itertools
import traceback
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import numpy as np

from neurotrade.live.schedule import (
    TRAINING_BARS,
    Length,
    Span,
    next_model,
    require_strategy,
    usual_interval,
)
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.digits import FEW_POINTS
from neurotrade.market.times import Time
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, NeurotradeWarning, explain
from neurotrade.runtime.progress import Progress
from neurotrade.runtime.together import trained_together
from neurotrade.strategies.fingerprint import fingerprint
from neurotrade.strategies.sharing import shared_device, training_bytes
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker, Finer, as_broker, require_bars
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.strategy import learns, run_strategy

_SAMPLED_FOLDS = 25  # neighbouring folds share most training bars, so more would add nothing
_MANY_TRAININGS = 10_000  # about a minute of a core for the fastest model


@dataclass(frozen=True)
class Fold:
    """One model, with the rows of its training bars and the rows that it then traded."""

    model: Any
    trained_on: slice
    traded: slice


class WalkForwardResult(Result):
    """The result of a walk-forward test. All its folds traded on one account.

    model: The newest model.
    folds: One entry for each training. A fold has its `model`, and the slices `trained_on` and
        `traded`, which are rows of `history`.
    history: All the bars, including the first training bars.
    train, every: The schedule that the test used.
    """

    def __init__(self, result: Result, walk: "Walk", folds: list[Fold]) -> None:
        super().__init__(result.record, result.ledger)
        self.history, self.train, self.every = walk.bars, walk.train, walk.every
        self.folds = folds

    def in_sample_result(self, fold: int = -1) -> Result:
        """A back-test of one fold's model on its own training bars."""
        chosen = self._fold(fold)
        return backtest(chosen.model, self.history[chosen.trained_on], self.broker.without_rules())

    @cached_property
    def in_sample_results(self) -> list[Result]:
        """The in-sample back-tests of up to 25 evenly spaced folds."""
        count = len(self.folds)
        chosen = np.linspace(0, count - 1, min(count, _SAMPLED_FOLDS)).round().astype(int)
        with warnings.catch_warnings(action="ignore", category=NeurotradeWarning):
            return [self.in_sample_result(fold) for fold in chosen]

    def _fold(self, number: int) -> Any:
        count = len(self.folds)
        return self.folds[checks.whole_number("fold", number, -count, count - 1)]


@dataclass(frozen=True, eq=False)
class Walk:
    """A walk-forward test that is ready to run. `first` is the first row to trade."""

    strategy: Any
    bars: Bars
    broker: Broker
    train: Length
    every: Length
    first: int
    finer: Finer

    @classmethod
    def of(
        cls,
        strategy: Any,
        bars: Bars,
        broker: Broker | None,
        train: Length | None,
        every: Length | None,
        start: Time | None,
        end: Time | None = None,
        finer: Finer = None,
    ) -> Self:
        require_trader(strategy)
        require_bars(bars)
        first, stop = bars.index_range(start, end)
        bars = bars[:stop]
        train = usual_training(bars, start) if train is None else train
        first = first_traded(bars, train, None if start is None else first)
        broker = _settled(
            as_broker(broker), bars, Span.of("train", train).before(bars.seconds, first)
        )
        every = usual_interval(strategy) if every is None else every
        Span.of("every", every)
        return cls(strategy, bars, broker, train, every, first, finer)

    @cached_property
    def schedule(self) -> list[tuple[slice, slice]]:
        """For each fold, the rows to train on and the rows to trade."""
        period, interval = Span.of("train", self.train), Span.of("every", self.every)
        clock, row, folds = self.bars.seconds, self.first, []
        while row < len(clock):
            stop = min(len(clock), interval.after(clock, row))
            folds.append((period.before(clock, row), slice(row, stop)))
            row = stop
        return folds

    def run(
        self,
        models: list[Any],
        label: str,
        progress: bool | None,
        note: Callable[[], None] = lambda: None,
    ) -> WalkForwardResult:
        """`models` has those of the first folds. Each new model is appended, and then noted."""
        simulation, known = Simulation(self.bars, self.broker, self.first, self.finer), len(models)
        device, waiting = shared_device(self.strategy), self.schedule[known:]

        def train(number: int) -> Any:
            last = models[-1] if models and not device else None
            return next_model(self.strategy, last, self.bars[waiting[number][0]], self.broker)

        def result() -> WalkForwardResult:
            begun = sum(traded.start < simulation.cursor for _, traded in self.schedule)
            simulation.model = models[begun - 1]
            return self.result(simulation.finish(), models)

        longest = max((rows.stop - rows.start for rows, _ in waiting), default=1)
        ends = [int(self.bars.seconds[traded.stop - 1]) for _, traded in waiting]
        size = training_bytes(self.strategy, longest)
        with (
            keeping_finished(lambda: result() if simulation.cursor > self.first else None),
            closing(trained_in_order(train, ends, device, size, label, progress)) as trained,
        ):
            for fold, model in enumerate(itertools.chain(models[:known], trained)):
                if fold >= known:
                    models.append(model)
                    note()
                self.trade(simulation, fold, model)
        return result()

    def trade(self, simulation: Simulation, fold: int, model: Any) -> None:
        trained_on, traded = self.schedule[fold]
        simulation.warm_up_from = trained_on.start if fold else 0
        simulation.fixed_rule = None if learns(self.strategy) else model
        run_strategy(model, simulation, min(traded.stop, len(simulation.bars)))

    def models_of(self, earlier: WalkForwardResult) -> list[Any]:
        """The models of an earlier result. Refuses a result of a different test."""
        if not isinstance(earlier, WalkForwardResult):
            raise InputError(f"resume needs a result of nt.walk_forward, not {earlier!r:.60}.")
        if isinstance(earlier.history, dict):
            raise InputError(
                "Cannot resume one symbol from a portfolio's result. Pass result.by_symbol[name]."
            )
        folds = earlier.folds[: len(self.schedule)]
        seen = folds[-1].trained_on.stop
        pairs = {
            "other training periods (check train, every and start)": (
                [(fold.trained_on.start, fold.trained_on.stop) for fold in folds],
                [(rows.start, rows.stop) for rows, _ in self.schedule[: len(folds)]],
            ),
            "other bars": (earlier.history[:seen], self.bars[:seen]),
            "another broker": (earlier.broker, self.broker),
            "another strategy or other settings": (_recipe(earlier.model), _recipe(self.strategy)),
        }
        for difference, (theirs, ours) in pairs.items():
            if fingerprint(theirs) != fingerprint(ours):
                raise InputError(
                    f"Cannot resume from that result: it had {difference}. Repeat the arguments of "
                    "that test, or leave out resume."
                )
        return [fold.model for fold in folds]

    def result(self, result: Result, models: list[Any]) -> WalkForwardResult:
        """Adds the folds that the result has reached."""
        stop = self.first + len(result.bars)
        folds = [
            Fold(model, trained_on, slice(traded.start, min(traded.stop, stop)))
            for model, (trained_on, traded) in zip(models, self.schedule, strict=False)
            if traded.start < stop
        ]
        return WalkForwardResult(result, self, folds)


def trained_in_order(
    train: Callable[[int], Any],
    dates: Sequence[int],
    device: str | None,
    size: int,
    label: str,
    progress: bool | None,
) -> Generator[Any, None, None]:
    """Yields `train(0)`, `train(1)` and so on. The progress bar shows the date of each."""
    with (
        Progress(label, len(dates), progress) as bar,
        closing(trained_together(train, len(dates), device, size, bar.waiting)) as trained,
    ):
        if len(dates) > _MANY_TRAININGS:
            bar.say(
                f"{label}: The test needs {len(dates):,} trainings, which can take minutes. It is "
                'faster with a longer time between trainings, such as every="1mo" (--every 1mo).'
            )
        for done, (date, model) in enumerate(zip(dates, trained, strict=True), 1):
            yield model
            bar.update(done, f"up to {times.format_time(date)}")


@contextmanager
def keeping_finished(finished: Callable[[], Result | None]) -> Iterator[None]:
    """Gives any exception the finished folds as its attribute `result`, if there are some."""
    try:
        yield
    except BaseException as error:
        for half_trained in ("model", "result"):
            vars(error).pop(half_trained, None)
        quiet = warnings.catch_warnings(action="ignore", category=NeurotradeWarning)
        with suppress(InputError), quiet:
            if (result := finished()) is not None:
                vars(error)["result"] = result
        raise


def _settled(broker: Broker, bars: Bars, first_training: slice) -> Broker:
    """Takes the digits from the first training bars, unless later, lower prices need more."""
    early = broker.for_bars(bars[first_training])
    if bars.low[first_training.start :].min() * early.symbol.points_per_price >= 10 * FEW_POINTS:
        return early
    whole = broker.for_bars(bars[first_training.start :])
    return whole if whole.symbol.point < early.symbol.point else early


def usual_training(bars: Bars, start: Time | None) -> int:
    return min(TRAINING_BARS, max(1, 2 * len(bars) // 3)) if start is None else TRAINING_BARS


def first_traded(bars: Bars, train: Length, start: int | None) -> int:
    """The row `start`, or else the first row that has a whole training period before it."""
    period = Span.of("train", train)
    row = period.after(bars.seconds, 0) if start is None and len(bars) else start or 0
    if not 0 < row < len(bars):
        missing = f"to trade after training on {train}" if row else "to train on before the start"
        raise InputError(
            f"{bars!r} has too few bars: none are left {missing}. Give more bars, a shorter train "
            "(--train) or another start."
        )
    return row


def require_trader(strategy: Any) -> None:
    require_strategy(strategy)
    if getattr(strategy, "trades", None) is False:
        raise InputError(f"{type(strategy).__name__} does not trade. Give a model that does.")


def describe_failure(error: BaseException) -> str:
    """The error in one line, for a list of failed tests."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, MemoryError):
        return explain(error)
    place = traceback.extract_tb(error.__traceback__)[-1]
    return f"{type(error).__name__}: {error} (in {place.name}, line {place.lineno})"


def _recipe(strategy: Any) -> tuple[str, Any]:
    """Leaves out the code, so that a test can continue after a bug in the strategy is fixed."""
    return type(strategy).__name__, getattr(strategy, "settings", None)
