"""From the members' positions to the ensemble's, bar by bar and for many bars at once."""

import copy
from collections.abc import Mapping, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import features as core
from neurotrade._core.effects import band_signals
from neurotrade.features.pipeline import FeatureTable
from neurotrade.live.base import LiveStream, check_prices, inner_arguments
from neurotrade.live.stream import Target, checked_volume
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.market.validation import Seconds
from neurotrade.runtime import checks, files
from neurotrade.strategies.signals import SideRule, SignalRule, Signals
from neurotrade.trading.account import Account
from neurotrade.trading.decision import Decision
from neurotrade.trading.streaming import accepted_arguments
from neurotrade.trading.usage import note_use


class Vote:
    """The lead is the number of long members less the number of short members.

    The ensemble enters when the lead passes a quarter of the members. It stays until the lead is
    gone, so that a close vote causes no trades.
    """

    def __init__(self, ensemble: Any) -> None:
        self.side, self._needed, self._counts = 0, ensemble.members / 4, not ensemble.abstains

    def leader(self, lots: Sequence[float]) -> int | None:
        """The member with the median volume on the ensemble's side, or None when it is flat."""
        lead = self._counts * sum((one > 0) - (one < 0) for one in lots)
        if abs(lead) > self._needed or lead * self.side <= 0:
            self.side = (lead > self._needed) - (lead < -self._needed)
        agreeing = sorted((abs(one), n) for n, one in enumerate(lots) if one * self.side > 0)
        return agreeing[(len(agreeing) - 1) // 2][1] if agreeing else None

    def sides(self, leads: NDArray[Any]) -> Signals:
        signals = band_signals(self._counts * leads, np.zeros(len(leads)), self._needed, 0)
        sides = core.sides(self.side, signals)
        self.side = int(sides[-1])
        return sides

    def state(self, members: Sequence[files.Arrays]) -> files.Arrays:
        named = {f"{n}.{key}": v for n, state in enumerate(members) for key, v in state.items()}
        return named | {"side": np.array([self.side], float)}

    def restore(self, arrays: files.Arrays, members: int) -> list[files.Arrays]:
        """Gives each member's arrays."""
        self.side = (-1, 0, 1).index(arrays["side"].item()) - 1
        return [
            {key.removeprefix(f"{n}."): v for key, v in arrays.items() if key.startswith(f"{n}.")}
            for n in range(members)
        ]


class VoteRule(SideRule):
    """The vote of signal models, which all look at one window of features."""

    def __init__(self, ensemble: Any) -> None:
        super().__init__(ensemble.models[0])
        self._vote, self._rules = Vote(ensemble), list(map(SignalRule, ensemble.models))

    def decide(self, rows: NDArray[Any], given: int) -> Target:
        targets = [rule.decide(rows, given) for rule in self._rules]
        leader = self._vote.leader([target[0] for target in targets])
        return (0.0, None, None, None, False, None) if leader is None else targets[leader]

    def sides(self, table: FeatureTable, next_times: Seconds) -> Signals:
        theirs = [rule.sides(table, next_times) for rule in self._rules]
        return self._vote.sides(np.sum(theirs, axis=0))

    def state(self) -> files.Arrays:
        return self._vote.state([rule.state() for rule in self._rules])

    def restore(self, arrays: files.Arrays) -> None:
        states = self._vote.restore(arrays, len(self._rules))
        for rule, state in zip(self._rules, states, strict=True):
            rule.restore(state)


class VoteStream(LiveStream):
    """The vote of other strategies. Each member has a stream and sees the ensemble's account."""

    def __init__(self, ensemble: Any) -> None:
        seen = ensemble.training
        super().__init__(seen.timeframe, seen.digits, seen.symbol)
        self.model, self._vote = copy.copy(ensemble), Vote(ensemble)
        self.streams = [model.stream() for model in ensemble.models]
        self._wanted = accepted_arguments(self.streams[0].update)
        self._needs_volume = ensemble._needs_volume

    @property
    def ready(self) -> bool:
        return all(getattr(stream, "ready", True) for stream in self.streams)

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
        note_use(self.model)
        now, following = self._clock.check(time, next_time)
        check_prices(now, open, high, low, close)
        checked_volume(volume, now, self._needs_volume)  # before any member has taken the bar
        bar = {"open": open, "high": high, "low": low, "close": close, "volume": volume}
        given = inner_arguments(self._wanted, now, following, **bar, extra=extra, account=account)
        made = [stream.update(**given) for stream in self.streams]
        lots = [checks.number("A member's lots", getattr(one, "lots", one)) for one in made]
        leader = self._vote.leader(lots)
        self._clock.advance(now, following)
        return self._handed_on(0.0 if leader is None else made[leader])

    def to_stored(self) -> files.Stored:
        parts = {"model": self.model.to_stored()}
        facts = self._facts() | {"members": [stream._facts() for stream in self.streams]}
        arrays = self._vote.state([stream._state() for stream in self.streams])
        return files.Stored("stream", facts, arrays, parts)

    def resume(self, facts: Mapping[str, Any], arrays: files.Arrays) -> Self:
        self._restore_facts(facts)
        states = self._vote.restore(arrays, len(self.streams))
        for stream, *state in zip(self.streams, facts["members"], states, strict=True):
            stream.resume(*state)
        return self

    def _warm_up(self, bars: Bars, next_times: Seconds, balance: float | None) -> None:
        if self.model.sees_clock:
            self.model.training.check_clock(bars)
        self.model.pipeline.check(bars)
        self._update_over(bars, next_times, balance or self.model.training.broker.deposit)
