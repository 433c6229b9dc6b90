"""`Critic`: a forecaster that chooses an agent's inputs and scores its steps.

Most of what a step earns is luck. The critic replaces the actual move of the price with the
expected move. It is used only in training.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from neurotrade._core import effects as core
from neurotrade.features.broad import USUAL_MOVE
from neurotrade.features.feature import Feature
from neurotrade.features.library import TIME, TIME_PARTS
from neurotrade.features.listing import Features
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats
from neurotrade.offline.policy import Policy
from neurotrade.offline.trajectories import Rows
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.agents.env_spec import Findings
from neurotrade.strategies.agents.environment import Environment
from neurotrade.strategies.agents.passes import Trajectories
from neurotrade.strategies.forecaster.forecaster import Forecaster
from neurotrade.strategies.forecaster.targets import Targets
from neurotrade.trading.broker import Broker

_MOST_TERMS = 6
_LEAST_TERM = 0.1  # as a share of the strongest term
_FULL_LOT = 1.3  # the forecast that earns the whole lot, over the RMS of the forecasts that pay
# A trained policy is checked up to this Sharpe ratio per bar. A policy pays for small trades on
# every bar, so a limit per year would let the thin edges of minute bars pass.
_THIN_EDGE = 0.1
_STEPS_AT_ONCE = 2**13  # so that the temporary arrays stay in the cache
_TRIAL = 32, 600  # passes and their bars


class Critic:
    """Learns from `bars`, and scores passes over them.

    terms: the policy's inputs: the strongest effects, then the extra cost of a trade at the next
        open. There are no terms if no trade is worth its costs.
    """

    def __init__(
        self, bars: Bars, broker: Broker, features: Features, progress: bool | None
    ) -> None:
        try:
            model = Forecaster(features=features).fit(bars, broker, progress)
        except InputError as error:
            raise InputError(
                f"The critic cannot learn. {error} You can also set critic=False."
            ) from error
        self.terms: tuple[Feature, ...] = ()
        if reason := model._why_flat():
            self.findings = Findings(reason.replace("The forecaster", "The agent's critic"), {})
            return
        targets = Targets.of(bars, broker)
        self._promised = model.evidence.expected_sharpe / np.sqrt(targets.per_year)
        found = list(_terms(model))
        self.findings = Findings(model._outcome(), {term.name: names for term, names in found})
        enter, leave, surcharges = model._thresholds
        self.terms = (*(term for term, _ in found), _surcharge(surcharges, bars.timeframe))

        # By the bar at whose open a step trades, and as shares of the price.
        counted = targets.usable  # false for the bars at the rollover
        self._drift = np.r_[0, np.nan_to_num(model.predict(bars) / bars.close)[:-1] * counted]
        self._costs = core.unit_costs(broker.quotes(bars))
        # A position earns for as long as the forecast lasts, so a bar bears only a part of the
        # cost of a trade. The forecaster's thresholds say which.
        self._holding = max((enter + leave) / 2, 0)
        hours = bars.seconds // times.HOUR % 24
        self._trading = (enter - leave) / 2 + enter * surcharges[hours]
        paying = np.append(self._drift[np.abs(self._drift) > enter], enter)
        self._aversion = _FULL_LOT * np.sqrt(np.mean(paying**2)) - enter

    def advantages(self, passes: Trajectories) -> Floats:
        """By how much each step was worse than the best one, given the position before it.

        A step is worth its expected gain, less its costs and a charge for its risk. Measured from
        the best step, a bar that offers little teaches as much as one that offers a lot.
        """
        bars, wanted = passes.bar_rows, passes.wanted.astype(np.float64)
        before = np.r_[0, wanted[:-1]]
        before[passes.starts] = 0
        parts = (slice(row, row + _STEPS_AT_ONCE) for row in range(0, len(bars), _STEPS_AT_ONCE))
        return np.concatenate([self._advantages(bars[p], before[p], wanted[p]) for p in parts])

    def _advantages(self, bars: Rows, before: Floats, wanted: Floats) -> Floats:
        drift, trading = self._drift[bars], self._trading[bars]

        def worth(position: Floats) -> Floats:
            costs = self._holding * np.abs(position) + trading * np.abs(position - before)
            return position * drift - costs - self._aversion / 2 * position**2

        def aim(gain: Floats) -> Floats:  # the position at which a little more would add nothing
            return (gain - gain.clip(-self._holding, self._holding)) / self._aversion

        best = before.clip(aim(drift - trading), aim(drift + trading)).clip(-1, 1)
        # In costly hours nearly every step is far from the best. Unscaled, none would be copied.
        stakes = trading + self._holding + self._aversion
        return (worth(wanted) - worth(best)) / stakes

    def profits(self, passes: Trajectories) -> Floats:
        """What each step was expected to earn, after the costs that it paid."""
        bars, held, sizing = passes.bar_rows, passes.held, passes.rules.sizing
        wanted = sizing.lots(passes.actions) / sizing.lot
        # A stop, or the end of the pass, closes what the next step does not hold.
        kept = np.r_[held[1:], 0]
        kept[passes.starts[1:] - 1] = 0
        trade, long, short = self._costs[:, bars]
        swap = np.where(held > 0, long, short) * np.abs(held)
        traded = np.abs(wanted - held) + np.abs(wanted - kept)
        return wanted * self._drift[bars] - trade * traded - swap

    def objection(self, policy: Policy, environment: Environment) -> Findings | None:
        """Why the policy must stay flat, or None.

        A network's actions vary from bar to bar. On a thin edge, those small trades can cost more
        than the edge earns.
        """
        if self._promised > _THIN_EDGE:
            return None
        passes = environment.policy(policy, environment.stretches(*_TRIAL, 0), 0)
        if self.profits(passes).sum() > 0:
            return None
        reason = (
            "The agent's critic found an effect, but the trained policy is not expected to pay "
            "its costs. So the agent stays flat. Try more updates, or use nt.Forecaster, which "
            "trades less often."
        )
        return Findings(reason, {})


def _terms(model: Any) -> Iterator[tuple[Feature, list[str]]]:
    """The strongest of the forecaster's effects as formulas, each with the names of its inputs."""
    effects, scaler, features = model._learned, model._scaler, model._features

    def scaled(place: int) -> Feature:
        centred = features[place] - float(scaler.mean[place])
        return (centred * float(scaler.factor[place])).clip(-scaler.limit, scaler.limit)

    def binned(place: int) -> Feature:
        if effects.bins.levels[place]:
            return features[place]
        first, *others = (scaled(place) > edge for edge in effects.bins.edges[:, place].tolist())
        return sum(others, first)

    count = min(np.sum(effects.sizes >= _LEAST_TERM * effects.sizes[0]), _MOST_TERMS)
    for signal, condition, steps in list(zip(*effects.terms, strict=True))[:count]:
        term = USUAL_MOVE if signal < 0 else USUAL_MOVE * scaled(signal)
        if condition < 0:
            term *= float(steps[0])
        else:
            term *= Feature("lookup", [binned(condition)], steps.tolist())
        inputs = [str(features[place]) for place in (signal, condition) if place >= 0]
        name = " by ".join(["drift"] * int(signal < 0) + inputs)
        yield term.named(f"effect of {name}"), inputs


def _surcharge(by_hour: Floats, timeframe: int) -> Feature:
    hour = Feature("calendar", [TIME + timeframe], [TIME_PARTS.index("hour")])
    varying = Feature("lookup", [hour], by_hour.tolist())
    return (varying if by_hour.any() else Feature("constant", (), [0.0])).named("surcharge")
