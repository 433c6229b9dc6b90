"""`RetrainingStream`: a walk-forward test that goes on with live bars."""

import dataclasses
import math
from collections.abc import Mapping
from numbers import Real
from typing import Any, NamedTuple, Self

import numpy as np

from neurotrade.live import schedule
from neurotrade.live.base import LiveStream, check_prices, inner_arguments
from neurotrade.live.schedule import Length, Span
from neurotrade.live.stream import ModelStream
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.symbols import Symbol
from neurotrade.market.times import Time
from neurotrade.market.validation import AMOUNTS, Seconds
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.account import Account
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.decision import Decision
from neurotrade.trading.strategy import learns
from neurotrade.trading.streaming import accepted_arguments, update_arguments

_WARM_UP_BARS = 100_000  # kept before the training bars, for a new model's warm-up


class _Fold(NamedTuple):
    model: Any
    stream: Any
    wanted: set[str]  # the arguments that its `update` takes
    start: int  # the open at which its first decision was traded


class RetrainingStream(LiveStream):
    """A stream that trains a copy of any strategy at its first bar, and again on a schedule.

    The training happens inside `update`. The decisions are those of `nt.walk_forward` with the same
    `broker`, `train` and `every`.

    strategy: What to train, such as `nt.MLPAdvisor()`.
    history: The bars so far. They also give the symbol, the timeframe and the columns.
    broker: The account and the costs to train with.
    train: The length of each training period: a number of bars, or a duration such as "6mo".
    every: How often to train: a number of bars, or a duration. By default the strategy's
        `retrain_every`.
    """

    def __init__(
        self,
        strategy: Any,
        history: Bars,
        broker: Broker | None = None,
        train: Length = schedule.TRAINING_BARS,
        every: Length | None = None,
    ) -> None:
        schedule.require_strategy(strategy)
        require_bars(history)
        if len(history) < 2:
            raise InputError(f"{history!r} is too short a history. Give the bars to train on.")
        self._strategy, self._train = strategy, Span.of("train", train)
        self._every = Span.of(
            "every", schedule.usual_interval(strategy) if every is None else every
        )
        learned = self._train.before(history.seconds, len(history) - 1)
        self._broker = as_broker(broker).for_bars(history[learned.start :])
        if isinstance(self._broker.conversion, Bars):
            raise InputError(
                "The broker's conversion bars do not cover the live bars. Give the conversion "
                "rate as a number instead."
            )
        super().__init__(
            history.timeframe, self._broker.symbol.real_digits, self._broker.symbol.name
        )
        self._clock.advance_over(history.seconds, int(history.seconds[-1]) + history.timeframe)
        self._history = history
        self._columns = list(history.to_arrays())
        self._recent: list[list[float]] = []  # the bars since the last training
        self._fold: _Fold | None = None

    @property
    def model(self) -> Any:
        """The model that decides now. It is None before the first bar."""
        return self._fold and self._fold.model

    @property
    def ready(self) -> bool:
        return self._fold is not None and getattr(self._fold.stream, "ready", True)

    def update(
        self,
        *,
        time: Time,
        open: float,
        high: float,
        low: float,
        close: float,
        volume: float | None = None,
        extra: Mapping[str, float] | None = None,
        account: Account | None = None,
        next_time: Time | None = None,
        spread: float | None = None,
    ) -> Decision:
        """Decide on a closed bar, as a model's stream does. It trains first if that is due.

        spread: The bar's spread in points, which later trainings charge. By default they charge the
            broker's smallest spread.
        """
        now, following = self._clock.check(time, next_time)
        check_prices(now, open, high, low, close)
        bar = {"open": open, "high": high, "low": low, "close": close, "volume": volume}
        if not (extra is None or hasattr(extra, "keys")):
            raise InputError(f"extra must map each feature's name to its value, not {extra!r:.60}.")
        row = self._row({**({} if extra is None else extra), **bar, "time": now, "spread": spread})
        fold, history = self._fold, None
        if fold is None or self._is_due(fold.start, following):
            fold, history = self._next_fold(self._joined([*self._recent, row]), account, following)
        given = inner_arguments(fold.wanted, now, following, **bar, extra=extra, account=account)
        if not isinstance(decision := fold.stream.update(**given), Decision):
            checks.number("A decision's lots", decision)
        if history is None:
            self._recent.append(row)
        else:
            self._fold, self._history, self._recent = fold, history, []
        self._clock.advance(now, following)
        return self._handed_on(decision)

    def to_stored(self) -> files.Stored:
        if self._fold is None:
            raise InputError("There is no model to save before the first update.")
        if not isinstance(self._fold.stream, LiveStream):
            raise InputError("Only a built-in model has a file format. Pickle this stream instead.")
        facts = self._facts() | {
            "train": self._train.length,
            "every": self._every.length,
            "broker": dataclasses.asdict(self._broker),
            "symbol": self._history.symbol,
            "trained_at": self._fold.start,
            "bars_since": len(self._recent),
        }
        bars = files.Stored("bars", {}, self._joined(self._recent).to_arrays())
        return files.Stored(
            "retraining", facts, {}, {"bars": bars, "now": self._fold.stream.to_stored()}
        )

    @classmethod
    def from_stored(cls, stored: files.Stored, stream: ModelStream) -> Self:
        facts, bars = stored.settings, stored.parts["bars"].arrays
        since = checks.whole_number("bars_since", facts["bars_since"], 0, len(bars["time"]))
        broker = Broker(**facts["broker"] | {"symbol": Symbol(**facts["broker"]["symbol"])})
        everything = Bars.from_arrays(bars, facts["symbol"])
        history = everything[: len(everything) - since]
        loaded = cls(stream.model, history, broker, facts["train"], facts["every"])
        loaded._recent = np.transpose([*everything[len(history) :].to_arrays().values()]).tolist()
        start = times.to_seconds(facts["trained_at"])
        loaded._fold = _Fold(stream.model, stream, accepted_arguments(stream.update), start)
        loaded._restore_facts(facts)
        return loaded

    def _is_due(self, trained_at: int, following: int) -> bool:
        return self._every.has_passed(len(self._recent) + 1, following - trained_at)

    def _next_model(self, bars: Bars, start: int) -> Any:
        return schedule.next_model(self._strategy, self.model, bars, self._broker)

    def _next_fold(self, bars: Bars, account: Account | None, start: int) -> tuple[_Fold, Bars]:
        """Returns the new fold, warmed up to the last of `bars`, and the bars to keep."""
        learned = self._train.before(np.append(bars.seconds, start), len(bars))
        model = self._next_model(bars[learned], start)
        kept, last = bars[max(0, learned.start - _WARM_UP_BARS) :], len(bars) - 1
        if self._fold and not learns(model):
            return self._fold._replace(model=model, start=start), kept
        stream = model.stream()
        balance = getattr(account, "balance", self._broker.deposit)
        wanted = accepted_arguments(stream.update)
        if isinstance(stream, ModelStream):
            if not (self._fold and stream.succeed(self._fold.stream)):
                stream.warm_up(bars[:last], balance, int(bars.seconds[last]))
        else:
            warmup = getattr(model, "warmup", None)
            first = learned.start * bool(self._fold) if warmup is None else max(0, last - warmup)
            idle = {"account": Account(balance)} if "account" in wanted else {}
            for arguments in update_arguments(bars, first, last, wanted):
                stream.update(**arguments, **idle)
        return _Fold(model, stream, wanted, start), kept

    def _warm_up(self, bars: Bars, next_times: Seconds, balance: float | None) -> None:
        """A training that is due on a missed bar still takes place."""
        self._update_over(bars, next_times, balance or self._broker.deposit)

    def _arguments(self, bars: Bars, row: int) -> dict[str, Any]:
        spread = None if bars.spread is None else float(bars.spread[row])
        return super()._arguments(bars, row) | {"spread": spread}

    def _row(self, values: Mapping[str, Any]) -> list[float]:
        """A column that the model needs and this bar lacks is refused by the model's stream."""
        row = []
        for name in self._columns:
            value: Any = values.get(name)
            if type(value) in (float, int) and 0 <= value <= 10**18:  # the usual case, quickly
                value = float(value)
            elif value is None or (isinstance(value, Real) and math.isnan(value)):
                value = 0 if name in AMOUNTS else math.nan
            else:
                value = checks.number(name, value, *(0, 10**18) * (name in AMOUNTS))
            row.append(value)
        return row

    def _joined(self, rows: list[list[float]]) -> Bars:
        table = np.reshape(rows, (len(rows), len(self._columns))).T
        pairs = zip(self._history.to_arrays().items(), table, strict=True)
        joined = {name: np.append(old, new.astype(old.dtype)) for (name, old), new in pairs}
        return Bars.from_arrays(joined, self._history.symbol)
