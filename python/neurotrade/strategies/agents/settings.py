"""The settings of the trading environment, and of an agent's cycle of collecting and training."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar

import numpy as np

from neurotrade._core import rollout as core
from neurotrade.features import presets
from neurotrade.features.presets import FeatureSettings, Periods
from neurotrade.market import indicators
from neurotrade.market.bars import Bars
from neurotrade.offline.settings import LearnerSettings
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_PASSES
from neurotrade.runtime.settings import setting
from neurotrade.strategies.agents.env_spec import COLUMNS, EnvSpec, Sizing
from neurotrade.strategies.model import ModelSettings
from neurotrade.trading.broker import Broker
from neurotrade.trading.sizing import checked_risk, checked_stop

COLLECTORS = ("policies", "actions", "explore")

# What both articles use.
ARTICLE_ENVIRONMENT = {"lot": 1.0, "stop_points": 1000.0}
ARTICLE_AGENT = ARTICLE_ENVIRONMENT | {
    "critic": False,
    "observe": tuple(COLUMNS),
    "length": 6_499,
    "round_passes": 10,
}

_MARGIN = 0.9  # of the deposit, that the full lot may tie up
_FEWEST_SIZES = 10  # with fewer, most netted volumes would be too small to trade


class EnvironmentSettings(FeatureSettings, Periods):
    """The settings of the trading environment.

    lot: the volume in lots that an action of 1 stands for. By default, it is chosen so that a move
        of one ATR changes the deposit by about 1%.
    stop_atrs: the stop distance that an action of 1 stands for, in ATRs.
    stop_points: the stop distance that an action of 1 stands for, in points. By default,
        `stop_atrs` sets the distance.
    """

    _RISK: ClassVar[float] = 0.01  # of the deposit, that one ATR wins or loses at the default lot

    lot: float | None = setting(None, 0, 10**9, check=checks.positive)
    stop_atrs: float = setting(6.0, 0, 10**9, check=checks.positive)
    stop_points: float | None = setting(None, 0, 10**9, check=checks.positive)

    @property
    def first_inputs(self) -> presets.Preset:
        return presets.agent(self.periods)

    def settle(self, bars: Bars, broker: Broker) -> EnvSpec:
        """Apply these settings to the bars. The broker must already be fitted to those bars."""
        if not len(bars):
            raise InputError("There are no bars to trade. Check the dates.")
        symbol, max_lot = broker.symbol, broker.symbol.max_lot or 1e9
        lot = self.lot or min(_default_lot(bars, broker, self.atr_period, self._RISK), max_lot)
        if lot < symbol.min_lot:
            raise InputError(
                f"lot={lot:g} is below the smallest volume of {symbol.name}, {symbol.min_lot:g}, "
                "so no action could trade. Raise it, or leave it out."
            )
        level = max(symbol.stops_level if broker.stops_level is None else broker.stops_level, 1)
        stops = self.stop_points or 0, self.stop_atrs, symbol.points_per_price, level
        return EnvSpec(
            symbol.name,
            bars.timeframe,
            broker.deposit,
            self.features,
            self.periods,
            Sizing(*map(float, (lot, symbol.min_lot, symbol.lot_step, max_lot, *stops))),
        )


class CollectionSettings(EnvironmentSettings):
    """The environment of `collect`.

    preset: "article" uses 1 lot and stops of up to 1,000 points, unless you give other values.
    """

    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {"article": ARTICLE_ENVIRONMENT}

    preset: str | None = None


def _parts(name: str, given: Any) -> tuple[str, ...]:
    names = given.split(",") if isinstance(given, str) else given
    names = names if isinstance(names, Iterable) else [names]
    chosen = {checks.choice("part to observe", str(one).strip(), COLUMNS) for one in names}
    return tuple(part for part in COLUMNS if part in chosen)


class AgentSettings(
    EnvironmentSettings, LearnerSettings, ModelSettings, adjustable=["stop_loss", "risk"]
):
    """What an agent sees, and how it collects the passes that it learns from.

    critic: train a forecaster first. It chooses the policy's inputs from `nt.features.market()` and
        `features`, and it removes the luck from the passes' profits. If it finds no edge, the agent
        stays flat. There is no critic when you give your own trajectories.
    observe: what the policy sees besides `features`. Choose from bar, account, calendar (year and
        month), clock (week and day) and action (the previous action). With a critic, the critic's
        inputs and the previous volumes replace the bar and `features`.
    collector: what trades the first passes: actions (random actions), policies (random rules) or
        explore (Go-Explore).
    passes: how many passes to collect before the first round.
    length: how many bars a pass has, from a random start. None means all the bars.
    rounds: how many rounds of training share the updates.
    round_passes: how many passes the agent itself trades before each later round.
    noise: the largest random change to each value of an action while the agent collects. The values
        run from 0 to 1.
    capacity: keep only this many passes, the ones with the highest profit. By default all are kept,
        or 500 with the collector explore.
    min_profit: drop the passes that earn less money than this amount. By default all are kept.
    validation: the share of the bars, at their end, that only chooses the best round. The agent
        does not train on these bars.
    stop_loss: trade with this stop loss, in points or as in 2atr. By default the agent chooses its
        stop loss. Training always uses the agent's own stops.
    risk: the share of the equity that a position loses at its stop loss. The agent then chooses
        only the side. By default it chooses the volume too.
    """

    critic: bool = True
    observe: tuple[str, ...] = setting(("bar",), check=_parts)
    collector: str = setting("actions", choices=COLLECTORS)
    passes: int = setting(2_000, 1, MAX_PASSES)
    length: int | None = setting(64, 1)
    rounds: int = setting(2, 1)
    round_passes: int = setting(100, 0, MAX_PASSES)
    noise: float = setting(0.015, 0, 1)
    capacity: int | None = setting(None, 1)
    min_profit: float | None = None
    validation: float = setting(0.15, 0, 0.9)
    stop_loss: float | str | None = setting(None, check=checked_stop)
    risk: float | None = setting(None, check=checked_risk)

    def check(self) -> None:
        if not (self.observe or self.features):
            raise InputError('observe leaves the agent nothing to see. Add "bar", or features.')


def _default_lot(bars: Bars, broker: Broker, period: int, risk: float) -> float:
    symbol, highest = broker.symbol, int(bars.open.argmax())
    per_point, margin = core.lot_worth(broker.quotes(bars[highest : highest + 1]), 0)
    ranges = indicators.atr(bars.high, bars.low, bars.close, period)[period:]
    points = float(np.median(ranges)) * symbol.points_per_price if len(ranges) else 0
    wanted = risk * broker.deposit / (max(points, 1) * per_point)
    lot = min(max(wanted, _FEWEST_SIZES * symbol.min_lot), _MARGIN * broker.deposit / margin)
    # 1, 2 or 5 times a power of ten, so that neighbouring periods agree and their passes merge.
    power = 10.0 ** math.floor(math.log10(lot) + 1e-9)
    rounded = max(digit * power for digit in (1, 2, 5) if digit * power <= lot * (1 + 1e-8))
    return max(round(rounded, 8), symbol.min_lot)
