"""The stream of every built-in model: a checked bar, then its features, then the model's rule."""

import copy
import math
from collections.abc import Mapping
from typing import Any, Protocol, Self

from numpy.typing import NDArray

from neurotrade.features.pipeline import Window
from neurotrade.live.base import LiveStream, check_prices
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.market.validation import LARGEST_VALUE, Seconds
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.account import Account
from neurotrade.trading.decision import Decision
from neurotrade.trading.sizing import Stop
from neurotrade.trading.usage import note_use

Target = tuple[float, Stop, Stop, None, bool, float | None]  # a Decision's first fields, its risk

_FLAT: Target = 0.0, None, None, None, False, None


class Rule(Protocol):
    """How a model gets from the features of its last `window` bars to a target."""

    window: int
    hands_over: bool  # whether its state suits a model with other weights too

    def checked(self, close: Any, account: Account | None, next_time: int) -> Any:
        """What `decide` needs beside the features. It refuses a bar before anything changes."""

    def decide(self, rows: NDArray[Any], given: Any) -> Target: ...

    def pass_over(self, window: Window, bars: Bars, next_times: Seconds, balance: Any) -> None:
        """Push each of `bars` and `decide` on it, with a flat account."""

    def state(self) -> files.Arrays:
        """All that `decide` changes. It goes into files that every later release must open."""

    def restore(self, arrays: files.Arrays) -> None:
        """The arrays may come from a damaged file."""


class ModelStream(LiveStream):
    """What `stream()` of a built-in model returns. A refused bar changes nothing.

    model: The model that decides. It is a copy, so training the original again does not change it.
    """

    def __init__(self, model: Any) -> None:
        seen = model.training
        super().__init__(*((seen.timeframe, seen.digits, seen.symbol) if seen else (0, None, None)))
        self.model = model = copy.copy(model)
        self._rule: Rule = model._rule()
        self._window = Window(model.pipeline, self._rule.window, self._clock.timeframe)
        self._columns, self._needs_volume = model.pipeline.columns, model._needs_volume
        self._takes_volume = bool(model.pipeline.using("volume"))
        self._warming_up = set(self._columns)  # the columns that have had no value yet

    @property
    def ready(self) -> bool:
        return self._window.ready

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
    ) -> Decision:
        """Decide on a closed bar. Give its bid prices.

        time: When the bar opened, on the clock of the training bars.
        volume: The bar's tick volume, if the model was trained with volumes.
        extra: Your own columns by name. The stream computes the built-in features itself.
        account: An `nt.Account` at the next open, for an agent that observes its account.
        next_time: When the next bar opens. By default one timeframe later.
        """
        note_use(self.model)
        now, following = self._clock.check(time, next_time)
        check_prices(now, open, high, low, close)
        own = self._own_columns(extra, volume, now) if self._columns else []
        # Unused features get the volume too, because the model of the next fold may use them.
        traded = checked_volume(volume, now, self._needs_volume) if self._takes_volume else 0.0
        given = self._rule.checked(close, account, following)
        ready = self._window.push([now, open, high, low, close, traded, *own])
        target = self._rule.decide(self._window.rows, given) if ready else _FLAT
        self._clock.advance(now, following)
        if self._warming_up:
            self._note_warm_up(own)
        return self._decision(*target)

    def to_stored(self) -> files.Stored:
        model = {"model": self.model.to_stored()}
        return files.Stored("stream", self._facts(), self._state(), model)

    def resume(self, facts: Mapping[str, Any], arrays: files.Arrays) -> Self:
        """Internal: go on from the settings and arrays of `to_stored`."""
        self._restore_facts(facts)
        self._warming_up.intersection_update(facts["warming_up"])
        self._restore(arrays)
        return self

    def succeed(self, previous: "ModelStream") -> bool:
        """Internal: take over from the last fold's stream as a test does, if the rule allows it."""
        alike = self.model.pipeline.features == previous.model.pipeline.features
        if hands_over := self._rule.hands_over and alike:
            self.resume(previous._facts(), previous._state())
        return hands_over

    def __reduce__(self) -> tuple[Any, ...]:
        return _resumed, (self.model, self._facts(), self._state())

    def _state(self) -> files.Arrays:
        return {**self._window.state(), **self._rule.state()}

    def _restore(self, arrays: files.Arrays) -> None:
        self._window.restore(arrays)
        self._rule.restore(arrays)

    def _facts(self) -> dict[str, Any]:
        return super()._facts() | {"warming_up": sorted(self._warming_up)}

    def _warm_up(self, bars: Bars, next_times: Seconds, balance: float | None) -> None:
        if self.model.training and self.model.sees_clock:
            self.model.training.check_clock(bars)
        self.model._check_volume(bars)
        self.model.pipeline.check(bars)
        self._own_columns_at(bars, 0)
        before = self._state()
        try:
            self._rule.pass_over(self._window, bars, next_times, balance)
        except BaseException:  # Ctrl-C too
            self._restore(before)
            raise
        self._clock.advance_over(bars.seconds, int(next_times[-1]))
        self._note_warm_up(self._own_columns_at(bars, len(bars) - 1))

    def _own_columns_at(self, bars: Bars, row: int) -> list[float]:
        given = self._arguments(bars, row)
        return self._own_columns(given["extra"], given["volume"], bars.seconds[row])

    def _own_columns(self, extra: Any, volume: float | None, now: int) -> list[float]:
        values = []
        for name in self._columns:
            given = None
            try:
                value = float(given := volume if name == "volume" else extra[name])  # type: ignore[arg-type]
            except (LookupError, TypeError, ValueError, OverflowError):
                value = math.inf
            if not (
                abs(value) <= LARGEST_VALUE or (math.isnan(value) and name in self._warming_up)
            ):
                remedy = "volume=" if name == "volume" else f"extra={{{name!r}: ...}}"
                found = "missing" if given is None else repr(given)
                raise InputError(
                    f"The feature {name!r} is {found} in the bar of {times.format_time(now)}. "
                    f"Give a finite number as {remedy}. NaN is allowed only before the feature's "
                    "first value."
                )
            values.append(value)
        return values

    def _note_warm_up(self, values: list[float]) -> None:
        pairs = zip(self._columns, values, strict=True)
        self._warming_up = {name for name, value in pairs if math.isnan(value)}


def _resumed(model: Any, facts: Mapping[str, Any], arrays: files.Arrays) -> ModelStream:
    return model.stream().resume(facts, arrays)


def checked_volume(volume: Any, time: int, needed: bool) -> float:
    try:
        if 0.0 <= volume <= LARGEST_VALUE:
            return volume
    except (TypeError, ValueError):
        pass
    if not needed:
        return 0.0
    raise InputError(
        f"The model was trained with tick volumes, but the bar of {times.format_time(time)} has "
        f"{volume!r}. Give volume=, a finite number of 0 or more."
    )
