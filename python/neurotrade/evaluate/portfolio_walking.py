"""The walk-forward test of a portfolio: a model for each symbol, and one account for all."""

import bisect
import statistics
from collections.abc import Callable, Mapping
from contextlib import closing
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple, Self

import numpy as np

from neurotrade.evaluate.walking import (
    Fold,
    Walk,
    WalkForwardResult,
    first_traded,
    keeping_finished,
    require_trader,
    trained_in_order,
    usual_training,
)
from neurotrade.live.schedule import Length, Span, next_models, training_times, usual_interval
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.runtime.errors import InputError, warn
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.models import Models
from neurotrade.strategies.sharing import shared_device, training_bytes
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.markets import brokers_for, by_name, checked_markets, naming
from neurotrade.trading.portfolio import Portfolio
from neurotrade.trading.portfolio_result import PortfolioResult
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation


@dataclass(frozen=True, eq=False)
class _SymbolWalk(Walk):
    """The test of one symbol, which trains at the portfolio's times."""

    due: tuple[int, ...] = ()

    @cached_property
    def folds(self) -> dict[int, tuple[slice, slice]]:
        """For each training time that bars follow, the rows to train on and the rows to trade."""
        clock, period = self.bars.seconds, Span.of("train", self.train)
        rows = [*clock.searchsorted(self.due).tolist(), len(clock)]
        # A bar that is still open would tell the other symbols of their future.
        closed = times.closing_times(clock, self.bars.timeframe).searchsorted(self.due, "right")
        return {
            time: (period.before(clock, min(row, int(known))), slice(row, stop))
            for time, row, stop, known in zip(self.due, rows, rows[1:], closed, strict=False)
            if row < stop
        }

    @cached_property
    def schedule(self) -> list[tuple[slice, slice]]:
        return list(self.folds.values())


class _Training(NamedTuple):
    time: int
    names: list[str]  # several, if they learn from each other


class ModelsResult(PortfolioResult):
    """Internal: a portfolio's result whose models can be saved."""

    @property
    def model(self) -> Models:
        return Models(super().model)


class PortfolioWalkForwardResult(ModelsResult, WalkForwardResult):
    """Internal: its `history`, and each fold's `model` and rows, are dicts by symbol."""

    def __init__(self, result: PortfolioResult, walks: Mapping[str, _SymbolWalk]) -> None:
        PortfolioResult.__init__(self, result.by_symbol, result.curve)
        parts: Any = self.by_symbol
        self.history: Any = {name: part.history for name, part in parts.items()}
        self.train, self.every = (
            _one_or_each({name: getattr(part, what) for name, part in parts.items()})
            for what in ("train", "every")
        )
        by_time: dict[int, dict[str, Fold]] = {}
        for name, part in parts.items():
            for time, fold in zip(walks[name].folds, part.folds, strict=False):
                by_time.setdefault(time, {})[name] = fold
        self.folds = [_joined(by_time[time]) for time in sorted(by_time)]

    def in_sample_result(self, fold: int = -1) -> Result:
        chosen = self._fold(fold)
        seen = {name: self.history[name][rows] for name, rows in chosen.trained_on.items()}
        brokers = {name: self.by_symbol[name].broker.without_rules() for name in seen}
        return backtest(chosen.model, seen, brokers)


@dataclass(frozen=True, eq=False)
class PortfolioWalk:
    """Like a `Walk`, but each entry of its `models` has the models of one training by symbol."""

    strategy: Models
    parts: dict[str, _SymbolWalk]

    @classmethod
    def of(
        cls,
        strategy: Any,
        markets: Mapping[str, Bars],
        broker: Any,
        train: Length | Mapping[str, Length] | None,
        every: Length | None,
        start: Time | None,
        end: Time | None = None,
        finer: Any = None,
    ) -> Self:
        markets = checked_markets(markets)
        strategies = Models.of(strategy, markets)
        brokers, finer = brokers_for(markets, broker, strategies), finer_by_name(finer, markets)
        bars = {name: markets[name][:end] for name in strategies}
        for own in strategies.values():
            require_trader(own)
        trains = by_name("train", train, markets)
        usual = {n: usual_training(bars[n], start) for n in bars if trains.get(n) is None}
        trains |= one_for_each_timeframe(usual, bars)
        begin = first_time(bars, trains, start)
        # A later symbol joins once it has half as many training bars as the first symbol had.
        least = max(_share_known(bars[name], trains[name], begin) for name in bars) / 2
        parts = {}
        for names in strategies.groups:
            own = strategies[names[0]]
            interval = usual_interval(own) if every is None else every
            due = training_times([bars[name].seconds for name in names], begin, interval)
            for name in names:
                ready = _own_times(bars[name], trains[name], due, least) if least else []
                if ready and ready[0] <= bars[name].seconds[-1]:
                    first = np.datetime64(ready[0], "s")
                    with naming(name):
                        given = brokers[name], trains[name], interval, first, None, finer.get(name)
                        walk = Walk.of(own, bars[name], *given)
                    parts[name] = _SymbolWalk(**vars(walk), due=tuple(ready))
        if not parts:
            raise InputError("No symbol has bars to train on before the start. Give a later start.")
        if idle := [name for name in strategies if name not in parts]:
            warn(
                f"The portfolio leaves out {', '.join(idle)}, with too few bars to train on and to "
                f"trade from {times.format_time(begin)} on. Give more bars or a shorter train "
                "(--train)."
            )
        parts = {name: parts[name] for name in strategies if name in parts}
        return cls(Models({name: strategies[name] for name in parts}), parts)

    @cached_property
    def trainings(self) -> list[_Training]:
        """All the trainings, in the order of time."""
        trainings = [
            _Training(time, [name for name in names if time in self.parts[name].folds])
            for names in self.strategy.pools
            for time in {time for name in names for time in self.parts[name].folds}
        ]
        return sorted(trainings, key=lambda training: training.time)

    def run(
        self,
        models: list[Any],
        label: str,
        progress: bool | None,
        note: Callable[[], None] = lambda: None,
    ) -> PortfolioWalkForwardResult:
        """All the models are trained before any trades, because the symbols share the account."""
        waiting, devices = (
            self.trainings[len(models) :],
            set(map(shared_device, self.strategy.values())),
        )
        device = devices.pop() if len(devices) == 1 else None
        brokers = {name: part.broker for name, part in self.parts.items()}
        last = {name: model for some in models for name, model in some.items()}

        def seen(time: int, names: list[str]) -> dict[str, Bars]:
            return {n: self.parts[n].bars[self.parts[n].folds[time][0]] for n in names}

        def train(number: int) -> Models:
            strategy = self.strategy[waiting[number].names[0]]
            return Models(
                next_models(strategy, {} if device else last, seen(*waiting[number]), brokers)
            )

        def finished() -> Result | None:
            stopped = self.trainings[min(len(models), len(self.trainings) - 1)].time
            return (
                self._traded(models, stopped, False) if stopped > self.trainings[0].time else None
            )

        size = max(
            sum(training_bytes(self.strategy[n], len(bars)) for n, bars in seen(*training).items())
            for training in self.trainings[-len(self.parts) :]
        )
        dates = [training.time for training in waiting]
        with (
            keeping_finished(finished),
            closing(trained_in_order(train, dates, device, size, label, progress)) as trained,
        ):
            for some in trained:
                models.append(some)
                last |= some
                note()
        return self._traded(models, times.LATEST, progress)

    def models_of(self, earlier: Any) -> list[Any]:
        """The models of an earlier result. Refuses a result of a different test."""
        if not isinstance(earlier, PortfolioWalkForwardResult):
            raise InputError(
                f"resume needs a portfolio's walk-forward result, not {earlier!r:.60}."
            )
        kept = {}
        for name, part in earlier.by_symbol.items():
            if name not in self.parts:
                raise InputError(f"Cannot resume from that result: it also traded {name}.")
            with naming(name):
                theirs = self.parts[name].models_of(part)  # type: ignore[arg-type]
            kept[name] = dict(zip(self.parts[name].folds, theirs, strict=False))
        models = []
        for time, names in self.trainings:
            if not all(time in kept.get(name, ()) for name in names):
                break
            models.append(Models({name: kept[name][time] for name in names}))
        return models

    def _traded(
        self, models: list[Models], before: int, progress: bool | None
    ) -> PortfolioWalkForwardResult:
        """Trades the folds that begin before the time `before`."""
        own: dict[str, list[Any]] = {name: [] for name in self.parts}
        for (time, _), some in zip(self.trainings, models, strict=False):
            for name in some if time < before else ():
                own[name].append(some[name])
        parts = {name: part for name, part in self.parts.items() if own[name]}
        portfolio = Portfolio(
            {
                name: part.bars[: int(part.bars.seconds.searchsorted(before))]
                for name, part in parts.items()
            },
            {name: part.broker for name, part in parts.items()},
            {name: part.first for name, part in parts.items()},
            {name: part.finer for name, part in parts.items()},
        )
        done = 0

        def trade(name: str, simulation: Simulation) -> None:
            nonlocal done
            for fold, model in enumerate(own[name]):
                parts[name].trade(simulation, fold, model)
                bar.update(done := done + 1)

        with Progress("Trading", sum(map(len, own.values())), progress) as bar:
            portfolio.run({name: partial(trade, name) for name in parts})
        whole = portfolio.finish()
        walked = {name: parts[name].result(one, own[name]) for name, one in whole.by_symbol.items()}
        return PortfolioWalkForwardResult(PortfolioResult(walked, whole.curve), parts)


def plan_walk(strategy: Any, bars: Any, broker: Any, *schedule: Any) -> Walk | PortfolioWalk:
    """For one symbol or for several. `schedule` is the rest of the arguments of `Walk.of`."""
    if isinstance(bars, Mapping):
        return PortfolioWalk.of(strategy, bars, broker, *schedule)
    if any(isinstance(given, Mapping) for given in (strategy, broker, *schedule)):
        raise InputError(
            'A dict is for a portfolio. Give the bars as a dict too: {"EURUSD": bars}.'
        )
    return Walk.of(strategy, bars, broker, *schedule)


def finer_by_name(finer: Any, markets: Mapping[str, Bars]) -> dict[str, Any]:
    if not (finer is None or isinstance(finer, Mapping) or len(markets) == 1):
        raise InputError('Give the finer bars or ticks for each symbol: finer={"EURUSD": ticks}.')
    return by_name("finer", finer, markets)


def one_for_each_timeframe(
    counts: Mapping[str, int], markets: Mapping[str, Bars]
) -> dict[str, int]:
    """Gives the symbols of a timeframe the median of their numbers of training bars.

    So one `train` repeats the test in live trading. A count under a quarter of the largest is left
    out of the median, because one short history would otherwise spoil every symbol's training.
    """

    def shared(timeframe: int) -> int:
        alike = [count for name, count in counts.items() if markets[name].timeframe == timeframe]
        return statistics.median_low(count for count in alike if 4 * count >= max(alike))

    return {name: shared(markets[name].timeframe) for name in counts}


def first_time(
    markets: Mapping[str, Bars], trains: Mapping[str, Length], start: Time | None
) -> int:
    """The time of the first bar from `start` on. Without a start, the first time at which any
    symbol has a whole training period.
    """
    firsts, refusals = [], []
    for name, bars in markets.items():
        try:
            with naming(name):
                rest = bars[first_traded(bars, trains[name], None) if start is None else start :]
            firsts += rest.seconds[:1].tolist()
        except InputError as error:  # a short history may still join the others later
            refusals.append(error)
    if firsts:
        return min(firsts)
    if refusals:
        raise refusals[0]
    raise InputError(f"There are no bars to trade from start={start!r} on. Check the dates.")


def _own_times(bars: Bars, train: Length, due: list[int], least: float) -> list[int]:
    """The times at which a symbol trains, once it has the `least` share of a training period.

    A late symbol does not wait for the next of the times that are `due`. So all the strategies of
    a comparison trade it from the same bar on.
    """
    clock, known = bars.seconds, partial(_share_known, bars, train)
    ready, row = (
        due[bisect.bisect_left(due, least, key=known) :],
        bisect.bisect_left(clock, least, key=known),
    )
    waits = row < clock.searchsorted(ready[0] if ready else times.LATEST)
    return [int(clock[row]), *ready] if waits and len(ready) < len(due) else ready


def _share_known(bars: Bars, train: Length, time: int) -> float:
    """The share of a whole training period that lies before this time."""
    period, row = Span.of("train", train), int(bars.seconds.searchsorted(time))
    if not row:
        return 0
    return min(1, row / period.bars if period.bars else (time - bars.seconds[0]) / period.seconds)


def _joined(folds: Mapping[str, Fold]) -> Fold:
    model, *rows = (
        {n: getattr(f, part) for n, f in folds.items()} for part in Fold.__annotations__
    )
    return Fold(Models(model), *rows)  # type: ignore[arg-type]


def _one_or_each(values: dict[str, Any]) -> Any:
    first, *others = values.values()
    return first if all(other == first for other in others) else values
