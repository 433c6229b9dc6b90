"""`Decider`: each symbol's stream, retrained when a walk-forward test would be."""

import bisect
import dataclasses
import json
import logging
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from neurotrade.live import schedule
from neurotrade.live.feed import Columns, Feed, with_columns
from neurotrade.live.journal import decision_from, to_json
from neurotrade.live.retraining import RetrainingStream
from neurotrade.live.schedule import Length, Span
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.runtime import files
from neurotrade.runtime.progress import Progress
from neurotrade.trading.account import Account
from neurotrade.trading.broker import Broker
from neurotrade.trading.decision import Decision
from neurotrade.trading.trained_on import Training

Schedule = tuple[Length, Length]  # how much to train on, and how often


class Decider:
    """A stream is never stored. At each start, it gets the journal's bars and accounts again. This
    restores the state of any stream, whatever its class.
    """

    def __init__(
        self,
        strategies: Mapping[str, Any],
        schedules: Mapping[str, Schedule],
        feeds: Mapping[str, Feed],
        brokers: Mapping[str, Broker],
        columns: Columns | None,
        folder: Path,
        log: logging.Logger,
    ) -> None:
        self._strategies, self._schedules, self._feeds = strategies, schedules, feeds
        self._brokers = {name: broker.without_rules() for name, broker in brokers.items()}
        self._columns, self._folder, self._log = columns, folder / "models", log
        self._kinds = {
            n: repr(s) if schedule.is_built_in(s) else id(s) for n, s in strategies.items()
        }
        self._streams: dict[str, _TraderStream] = {}
        self._kept: set[str] = set()  # files from before the first decision may be another model's
        self._closed: dict[str, Bars] = {}
        self._due: dict[str, tuple[int, list[int]]] = {}  # the count of bars, and the times
        for name, feed in feeds.items():
            history = self.closed(name)[: feed.first - 1]
            train = schedules[name][0] if name in schedules else len(history)
            self._streams[name] = _TraderStream(
                self, name, strategies[name], history, self._brokers[name], train
            )
        for name, feed in feeds.items():
            with Progress(f"Restoring {name}", len(feed.decisions)) as progress:
                for done, account in enumerate(feed.accounts()):
                    self._update(name, feed.first + done, account)
                    progress.update(done)

    def decide(
        self, name: str, row: int, account: Account, previous: Any
    ) -> tuple[Decision, Account]:
        """For the open of a row. Returns what the journal is to keep."""
        account = dataclasses.replace(account, deals=None)
        decision = self._update(name, row, account)
        training = getattr(self._streams[name].model, "training", None)
        known = (
            (training.digits, training.symbol) if isinstance(training, Training) else (None,) * 2
        )
        decision = dataclasses.replace(decision, digits=known[0], symbol=known[1])
        decision = decision_from(json.loads(to_json(decision)))  # as it is after a restart
        time, step = int(self._feeds[name].bars.seconds[row]), self._brokers[name].symbol.lot_step
        return decision.after(previous, time, step), account

    def closed(self, name: str) -> Bars:
        """The closed bars, with the user's columns."""
        bars = self._feeds[name].bars
        if len(self._closed.get(name, ())) != len(bars) - 1:
            self._closed[name] = with_columns(bars[:-1], self._columns)
        return self._closed[name]

    def trained_at(self, name: str, time: int) -> int | None:
        """When the model that trades at this time was due; None if there is only one."""
        if name not in self._schedules:
            return None
        clocks = [self._feeds[other].bars.seconds for other in self._group(name)]
        if self._due.get(name, [0])[0] != (count := sum(map(len, clocks))):
            begin = min(int(feed.bars.seconds[feed.first]) for feed in self._feeds.values())
            self._due[name] = (
                count,
                schedule.training_times(clocks, begin, self._schedules[name][1]),
            )
        due = self._due[name][1]
        return due[bisect.bisect_right(due, time) - 1]

    def model(self, name: str, time: int) -> Any:
        """The model that trades from this time on. A built-in model is trained only once."""
        strategy = self._strategies[name]
        if (due := self.trained_at(name, time)) is None:
            return strategy
        if self._path(name, due).exists() and (self._feeds[name].decisions or name in self._kept):
            return strategy.restored(files.read(self._path(name, due)))
        names = self._group(name) if schedule.pools(strategy) else [name]
        self._log.info("%s: training for %s.", ", ".join(names), times.format_time(due))
        seen = {other: self._training_bars(other, due) for other in names}
        last = {name: self._streams[name].model}
        models = schedule.next_models(strategy, last, seen, self._brokers)
        if schedule.is_built_in(strategy):
            self._folder.mkdir(exist_ok=True)
            for other, model in models.items():
                model.save(self._path(other, due))
            self._kept |= models.keys()
        return models[name]

    def _update(self, name: str, row: int, account: Account) -> Decision:
        stream, following = self._streams[name], self._feeds[name].bars.time[row]
        arguments = stream._arguments(self.closed(name), row - 1)
        return stream.update(**arguments, account=account, next_time=following)

    def _group(self, name: str) -> list[str]:
        """The symbols that are trained at the same times."""
        return [other for other in self._schedules if self._kinds[other] == self._kinds[name]]

    def _training_bars(self, name: str, due: int) -> Bars:
        feed = self._feeds[name]
        clock = feed.bars.seconds
        row = int(clock.searchsorted(due))
        if len(self._feeds) > 1:  # a bar that is still open would tell the others of their future
            row = min(
                row, int(times.closing_times(clock, feed.timeframe).searchsorted(due, "right"))
            )
        bars = self.closed(name) if row < len(clock) else with_columns(feed.bars, self._columns)
        return bars[Span.of("train", self._schedules[name][0]).before(np.append(clock, due), row)]

    def _path(self, name: str, due: int) -> Path:
        stamp = np.datetime64(due, "s").item().strftime("%Y%m%d-%H%M")
        return self._folder / f"{in_file_name(name)}-{stamp}.safetensors"


def in_file_name(symbol: str) -> str:
    """A symbol such as "EUR/USD" has characters that a file's name cannot have."""
    return re.sub(r"[^\w.]", lambda found: f"%{ord(found[0]):02X}", symbol)


class _TraderStream(RetrainingStream):
    """It takes its models from the decider, which sees all the symbols."""

    def __init__(self, decider: Decider, name: str, *arguments: Any) -> None:
        super().__init__(*arguments)
        self._decider, self._name = decider, name

    def _is_due(self, trained_at: int, following: int) -> bool:
        due = self._decider.trained_at(self._name, following)
        return due is not None and due > trained_at

    def _next_model(self, bars: Bars, start: int) -> Any:
        return self._decider.model(self._name, start)
