"""`SignalModel`: a model that is long, short or flat, with the same volume on both sides."""

import dataclasses
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import features as core
from neurotrade.features.pipeline import FeatureTable, Window
from neurotrade.live.stream import ModelStream, Target
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Seconds
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import setting
from neurotrade.strategies.model import Model, ModelSettings
from neurotrade.trading.broker import Broker
from neurotrade.trading.decision import Decision
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.sizing import checked_risk, checked_stop, risk_with

Signals = NDArray[np.int8]  # as in cpp/broker/signals.hpp

_LOOK_BACK = 256  # the bars that are searched first for the signal that is in force


class SignalSettings(ModelSettings, adjustable=["lot", "stop_loss", "take_profit", "risk"]):
    """The orders that a signal leads to.

    lot: the volume of a position; by default the smallest volume that is worth trading on the
        training bars. For currencies and metals, that is the symbol's smallest lot.
    stop_loss: close a position at a loss of this many points, or of a multiple of the ATR such as
        2atr; by default never.
    take_profit: close a position at a gain of this many points or ATRs; by default never.
    risk: choose the volume so that the stop loss costs this share of the equity, such as 0.01; by
        default the volume is `lot`.
    """

    lot: float | None = setting(None, 0, 10**12, check=checks.positive)
    stop_loss: float | str | None = setting(None, check=checked_stop)
    take_profit: float | str | None = setting(None, check=checked_stop)
    risk: float | None = setting(None, check=checked_risk)

    def check(self) -> None:
        risk_with((self.stop_loss,), self.risk)
        if self.lot and self.risk:
            raise InputError("lot and risk both set the volume. Give only one of them.")


class SignalModel(Model):
    """A subclass has a `window`, supplies `_signals` and `_bar_signal`, and sets `_usual_lot`."""

    config: SignalSettings
    _usual_lot = 0.01

    def stream(self) -> ModelStream:
        return ModelStream(self)

    def decision(self, side: int) -> Decision:
        """Internal: what a side of +1, -1 or 0 means, in back-test, stream and export alike."""
        if not side:
            return Decision(0.0)
        lots = side * (self.lot or self._usual_lot)
        return Decision(lots, self.stop_loss, self.take_profit, risk=self.risk)

    def to_stored(self) -> files.Stored:
        stored = super().to_stored()
        return dataclasses.replace(stored, settings={**stored.settings, "lot": self._usual_lot})

    def _take(self, stored: files.Stored) -> None:
        self._usual_lot = checks.positive("lot", stored.settings["lot"])
        super()._take(stored)

    def _lot_for(self, bars: Bars, broker: Broker) -> float:
        """The default lot on these training bars. Refuses a lot or a stop in the wrong unit."""
        size = broker.lot_size(bars)
        usual = size.usual_lot(broker.deposit)
        size.check(self.lot or usual)
        for name in ("stop_loss", "take_profit"):
            broker.check_stop(name, getattr(self, name) or 0, bars)
        return usual

    def _signals(self, table: FeatureTable, first: int, next_times: Seconds) -> Signals:
        """The signal after each row from `first` on. `next_times` has one time for each."""
        raise NotImplementedError

    def _bar_signal(self) -> Callable[[NDArray[Any], int], int]:
        """A function that gives one bar's signal from the window's rows and the next time."""
        raise NotImplementedError

    @property
    def _on_signals(self) -> bool:
        return True

    def _window(self, timeframe: int) -> Window:
        return Window(self.pipeline, self.window, timeframe)

    def _trade(self, simulation: Simulation, stop: int) -> None:
        trade_signals(self, simulation, stop)

    def _rule(self) -> "SignalRule":
        return SignalRule(self)

    def _facts(self) -> dict[str, Any]:
        long = self.decision(+1)
        order = {"lot": long.lots, "stop_loss": long.stop_loss, "take_profit": long.take_profit}
        return super()._facts() | order | ({"lot": None, "risk": long.risk} if long.risk else {})


class SideRule:
    """The rule of a model that is long, short or flat. It can decide on many bars at once."""

    hands_over = True

    def __init__(self, model: SignalModel) -> None:
        self.window: int = model.window
        self.precision, self.long = model._precision, model.decision(+1)

    def checked(self, close: Any, account: object, next_time: int) -> int:
        return next_time

    def sides(self, table: FeatureTable, next_times: Seconds) -> Signals:
        """Decides on each row of one of `Window.tables`, and gives the side after each row."""
        raise NotImplementedError

    def skip(self, table: FeatureTable, next_times: Seconds) -> None:
        """Like `sides`, where only the last side matters."""
        self.sides(table, next_times)

    def pass_over(self, window: Window, bars: Bars, next_times: Seconds, balance: Any) -> None:
        for rows, table in window.tables(bars, self.precision):
            self.skip(table, next_times[rows])


class SignalRule(SideRule):
    """Holds the side of the last signal."""

    def __init__(self, model: SignalModel) -> None:
        super().__init__(model)
        self._model, self._signal, self._side = model, model._bar_signal(), 0
        self._targets: list[Target] = [  # by side
            (one.lots, one.stop_loss, one.take_profit, None, False, one.risk)
            for one in map(model.decision, (0, +1, -1))
        ]

    def decide(self, rows: NDArray[Any], given: int) -> Target:
        self._side = core.next_side(self._side, self._signal(rows, given))
        return self._targets[self._side]

    def sides(self, table: FeatureTable, next_times: Seconds) -> Signals:
        sides = core.sides(self._side, self._model._signals(table, self.window - 1, next_times))
        self._side = int(sides[-1])
        return sides

    def skip(self, table: FeatureTable, next_times: Seconds) -> None:
        """Searches from the end, because a signal that sets the side overrules all earlier ones."""
        count = _LOOK_BACK
        while True:
            first = max(0, len(next_times) - count)
            signals = self._model._signals(table, self.window - 1 + first, next_times[first:])
            ends = {before: int(core.sides(before, signals)[-1]) for before in (-1, 0, 1)}
            if not first or len(set(ends.values())) == 1:
                self._side = ends[self._side]
                return
            count *= 4

    def state(self) -> files.Arrays:
        return {"side": np.array([self._side], float)}

    def restore(self, arrays: files.Arrays) -> None:
        self._side = (-1, 0, 1).index(arrays["side"].item()) - 1


def trade_signals(model: Any, simulation: Simulation, stop: int) -> None:
    """The back-test of a model whose rule is a `SideRule`, without a call for each bar."""
    bars, first = simulation.bars, simulation.cursor
    (sides,), long = sides_of([model], bars, slice(first, stop), simulation.memo)
    follow_sides(simulation, sides, long)


def sides_of(
    models: Sequence[Any], bars: Bars, traded: slice, memo: dict[Any, Any]
) -> tuple[list[Signals], Decision]:
    """Each model's side in each traded bar, and the order for the long side.

    The models differ only in their weights, so their features are computed once. `memo` passes the
    features and the sides on from one fold to the next.
    """
    pipeline, rules = models[0].pipeline, [model._rule() for model in models]
    models[0]._check_volume(bars)
    if (key := (pipeline, rules[0].window, getattr(models[0], "members", 1))) not in memo:
        pipeline.check(bars)
        memo[key] = Window(pipeline, rules[0].window, bars.timeframe), 0, rules
    window, since, earlier = memo.pop(key)
    for rule, last in zip(rules, earlier, strict=True):
        rule.restore(last.state())
    first, stop, precision = traded.start - 1, traded.stop - 1, rules[0].precision
    for rows, table in window.tables(bars[since:first], precision) if since < first else ():
        for rule in rules:
            rule.skip(table, bars.seconds[since + 1 :][rows])
    parts = [
        [rule.sides(table, bars.seconds[first + 1 :][rows]) for rule in rules]
        for rows, table in window.tables(bars[first:stop], precision)
    ]
    memo[key] = window, stop, rules
    return [np.concatenate(own) for own in zip(*parts, strict=True)], rules[0].long


def follow_sides(simulation: Simulation, sides: Signals, long: Decision) -> None:
    simulation.follow(sides * long.lots, long.stop_loss, long.take_profit, risk=long.risk)
