"""What an agent observes and what its actions mean."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade.features import listing, presets
from neurotrade.features.pipeline import Pipeline, pipeline_of
from neurotrade.features.presets import Periods
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.names import same_market
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker

ACTIONS = 6
OBSERVED = 27  # the user's features follow these
# The observation's columns, by the names that `observe=` takes.
COLUMNS = {
    "bar": range(9),
    "account": range(9, 17),
    "calendar": range(17, 19),
    "clock": range(19, 21),
    "action": range(21, 27),
}
ATR = 6
VOLUMES = (21, 24)  # of the previous action
TABLE_EXTRAS = 13  # where the user's features begin in the table of the bars' features
_ACCOUNT = (
    *("balance / last balance - 1", "equity / last balance", "equity / last equity - 1"),
    *("long lots", "short lots", "long profit / last balance", "short profit / last balance"),
    "sum(profit - abs(profit) * age in hours / 10) / last balance",
)
REWARDS = ("equity", "article")


class Sizing(NamedTuple):
    """The volume and the stops that an action of 1 stands for; see cpp/rollout/action.hpp."""

    lot: float
    min_lot: float
    lot_step: float
    max_lot: float
    stop_points: float  # 0 if stops go by the ATR
    stop_atrs: float
    points_per_price: float
    stops_level: float

    def lots(self, actions: NDArray[np.float32]) -> NDArray[np.float64]:
        """The signed volumes that these actions ask for."""
        wanted = (actions[..., 0] - actions[..., 3]) * np.float64(self.lot)
        steps = np.rint(wanted / self.lot_step) * (np.abs(wanted) >= 0.9 * self.min_lot)
        return (steps * self.lot_step).round(8)

    def __str__(self) -> str:
        stops = f"{self.stop_points:,g} points" if self.stop_points else f"{self.stop_atrs:g} ATR"
        return f"up to {self.lot:g} lots with stops of up to {stops}"


class Findings(NamedTuple):
    """What an agent keeps of its critic."""

    verdict: str
    inputs: dict[str, list[str]]  # of each term, by their names


@dataclass(frozen=True)
class EnvSpec:
    """The settings of an environment for one symbol. Trajectories and agents each keep theirs.

    terms: the features that a critic has chosen. In an observation they follow the user's features.
    """

    symbol: str
    timeframe: int
    deposit: float
    features: listing.Features
    periods: Periods
    sizing: Sizing
    terms: listing.Features = ()

    @property
    def market(self) -> str:
        return f"{self.symbol} {times.timeframe_name(self.timeframe)}"

    def moved_to(self, bars: Bars, broker: Broker) -> Self:
        """The same settings, labelled with the market and the deposit of a settled broker."""
        sizing = self.sizing._replace(points_per_price=float(broker.symbol.points_per_price))
        name, deposit = broker.symbol.name, broker.deposit
        return replace(self, symbol=name, timeframe=bars.timeframe, deposit=deposit, sizing=sizing)

    def other_market(self, other: "EnvSpec") -> str | None:
        """How the symbol or timeframe of `other` differs, in words. None if they are the same."""
        if not same_market(self.symbol, other.symbol) or self.timeframe != other.timeframe:
            return f"{other.market}, not {self.market}"
        if self.sizing.points_per_price != other.sizing.points_per_price:
            return f"{other.market} with other digits"
        return None

    def check_trajectories(self, theirs: "EnvSpec") -> None:
        if difference := self.other_market(theirs):
            raise InputError(f"The trajectories are of {difference}. Collect them on these bars.")

    @property
    def pipeline(self) -> Pipeline:
        return pipeline_of(presets.agent(self.periods) + self.features + self.terms)

    @property
    def size(self) -> int:
        """How many values an observation has."""
        return OBSERVED + len(self.features) + len(self.terms)

    @property
    def observed(self) -> tuple[str, ...]:
        """The names of the observation's columns."""
        names, bar = self.pipeline.names, len(COLUMNS["bar"])
        actions = (f"last action {place}" for place in range(ACTIONS))
        return *names[:bar], *_ACCOUNT, *names[bar:TABLE_EXTRAS], *actions, *names[TABLE_EXTRAS:]

    def using(self, part: str) -> list[int]:
        """The observation's columns that are computed from this part of the bar."""
        places = *COLUMNS["bar"], *COLUMNS["calendar"], *COLUMNS["clock"]
        places += tuple(range(OBSERVED, self.size))
        return [places[place] for place in self.pipeline.using(part)]

    def to_json(self) -> dict[str, Any]:
        lists = {"features": listing.to_json(self.features), "terms": listing.to_json(self.terms)}
        return vars(self) | lists | {"periods": self.periods.to_json()}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Self:
        sizing = Sizing(*(checks.number("A size", size, 0, 10**12) for size in stored["sizing"]))
        checks.positive("The lot step", sizing.lot_step)
        return cls(
            str(stored["symbol"]),
            checks.whole_number("timeframe", stored["timeframe"]),
            checks.positive("deposit", stored["deposit"]),
            listing.checked_features("features", stored["features"]),
            Periods(**stored["periods"]),
            sizing,
            listing.checked_features("terms", stored.get("terms")),
        )
