"""`MarketData`: the bars that passes run over, kept once, with what an agent sees of each."""

from functools import cached_property
from typing import Any

import numpy as np

from neurotrade._core import rollout as core
from neurotrade.features.pipeline import FeatureTable
from neurotrade.market import asks, times
from neurotrade.market.bars import Bars
from neurotrade.nn.memory import Floats
from neurotrade.offline.trajectories import Rows
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.files import Arrays
from neurotrade.strategies.agents.env_spec import EnvSpec
from neurotrade.trading.broker import Broker


class MarketData:
    def __init__(self, bars: Bars, rules: EnvSpec) -> None:
        self.bars, self.rules = bars, rules

    @cached_property
    def features(self) -> FeatureTable:
        return self.rules.pipeline.table(self.bars)

    @property
    def table(self) -> Floats:
        """(bars, 9 of the bar + 4 of its time + the user's features); NaN in warm-up."""
        return self.features.rows

    @property
    def first_bar(self) -> int:
        """The earliest bar at which a pass can send orders."""
        return self.features.warmup + 1

    def require_bars(self) -> None:
        if self.first_bar >= len(self.bars):
            raise InputError(
                f"{len(self.bars):,} bars are too few. No bar is left to trade after the warm-up "
                "of the features. Give more bars."
            )

    def market(self, broker: Broker) -> core.Market:
        self.require_bars()
        return core.Market(self.features, broker.quotes(self.bars), core.Sizing(*self.rules.sizing))

    def locate(self, other: "MarketData", first: Rows, lengths: Rows) -> Rows:
        """Where passes over `other` begin in these bars, which must hold all that they cover."""
        self.rules.check_trajectories(other.rules)
        if other.bars is self.bars and (first >= self.first_bar).all():
            return first
        edges = np.bincount(first - 1, minlength=len(other.bars) + 1)
        edges -= np.bincount(first + lengths, minlength=len(other.bars) + 1)
        covered = np.flatnonzero(np.cumsum(edges))
        wanted, clock = other.bars.seconds[covered], self.bars.seconds
        if len(wanted) and wanted[-1] > clock[-1]:
            raise InputError(
                f"The trajectories run to {times.format_time(wanted[-1])}, past the end of the "
                f"training bars, {times.format_time(clock[-1])}. The model would learn from its "
                "test bars. Collect the trajectories on the training bars."
            )
        if len(wanted) and wanted[0] < clock[min(self.first_bar, len(clock)) - 1]:
            raise InputError(
                f"The trajectories begin on {times.format_time(wanted[0])}, before the indicators "
                "of these bars have warmed up. Give bars that start earlier."
            )
        here = clock.searchsorted(wanted)
        same = (clock[here] == wanted) & (self.bars.close[here] == other.bars.close[covered])
        found = clock.searchsorted(other.bars.seconds[first - 1]) + 1
        last = clock.searchsorted(other.bars.seconds[first + lengths - 1])
        broken = other.bars.seconds[first[last != found + lengths - 1]]
        for at in (*wanted[~same][:1], *broken[:1]):
            raise InputError(
                "The trajectories were collected on other bars. The first difference is at "
                f"{times.format_time(at)}. Use the same file, or collect the trajectories again."
            )
        return found

    def joined(self, other: "MarketData") -> "MarketData":
        """The bars of both, under these rules."""
        if other.bars is self.bars:
            return self
        ours, theirs = self.arrays(), other.arrays()
        _, rows = np.unique(np.concatenate([ours["time"], theirs["time"]]), return_index=True)
        if len(rows) == len(self.bars):
            return self
        both = {k: np.concatenate([ours[k], theirs[k]])[rows] for k in ours.keys() & theirs.keys()}
        return self.from_arrays(both, self.rules)

    def arrays(self) -> Arrays:
        """The bars' columns, without those of the user's that are no features or quotes."""
        quoted = (name for _, name in asks.quoted_columns(tuple(self.bars.extra)))
        unused = self.bars.extra.keys() - {*self.rules.pipeline.columns, *quoted}
        return {name: array for name, array in self.bars.to_arrays().items() if name not in unused}

    @staticmethod
    def from_arrays(arrays: Arrays, rules: EnvSpec) -> "MarketData":
        return MarketData(Bars.from_arrays(arrays, rules.symbol), rules)

    def __getstate__(self) -> dict[str, Any]:
        return {"bars": self.bars, "rules": self.rules}
