"""`Agent`: a model that trades with a sequence policy. CWBC and OPPO differ in how they learn."""

import copy
import dataclasses
import math
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from neurotrade.features.pipeline import Pipeline
from neurotrade.live.stream import ModelStream
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats
from neurotrade.nn.data import finite
from neurotrade.offline.policy import Policy
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError, warn
from neurotrade.runtime.settings import Settings
from neurotrade.strategies.agents.env_spec import (
    ACTIONS,
    COLUMNS,
    OBSERVED,
    VOLUMES,
    EnvSpec,
    Findings,
)
from neurotrade.strategies.agents.rule import AgentRule
from neurotrade.strategies.agents.settings import AgentSettings
from neurotrade.strategies.model import Model
from neurotrade.trading.broker import Broker, as_broker
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.trained_on import Training

if TYPE_CHECKING:  # an agent that only trades needs none of these
    from neurotrade.export.expert.program import ModelCode, Part
    from neurotrade.nn.onnx.graph import OnnxGraph
    from neurotrade.offline.learner import Learner
    from neurotrade.strategies.agents.critic import Critic
    from neurotrade.strategies.agents.environment import Environment, Stretches
    from neurotrade.strategies.agents.passes import Trajectories

Figures = dict[str, Any]

_SAME_DEPOSIT = 2  # deposits within this factor count as the same


class Agent(Model):
    """The base of CWBC and OPPO. A subclass supplies `learner` and `prepared`.

    history: a row for each round of the last training. The row has the losses, the result on the
        validation bars, and `chosen`, which is true for the round that was kept.
    """

    config: AgentSettings

    def _forget(self) -> None:
        self.history: list[Figures] = []
        self._curves: files.Arrays = {}
        self._findings: Findings | None = None
        self._learned: tuple[Policy, EnvSpec] | None = None

    def fit(
        self,
        bars: Bars,
        broker: Broker | None = None,
        progress: bool | None = None,
        *,
        trajectories: "Trajectories | files.PathLike | None" = None,
        checkpoint: files.PathLike | None = None,
    ) -> Self:
        """Collect passes, train on them in rounds, and keep the best round.

        When progress is shown, a long training first says how long it will take. Ctrl-C leaves the
        model unchanged, and the exception's `model` has the best round so far.

        trajectories: your own trajectories, their file, or a .bd file. The agent then collects no
            first passes, and it learns without a critic.
        checkpoint: a file that keeps the state of the training. The same call resumes from this
            file.
        """
        from neurotrade.strategies.agents.trainer import AgentTrainer

        AgentTrainer(self, bars, broker, trajectories, checkpoint, progress).run()
        self.training = Training.of(bars, broker)  # now, as the review may be interrupted
        if not self.abstains:
            self._review(bars, as_broker(broker))
        return self

    def seconds_to_fit(self, bars: Bars, broker: Broker | None = None) -> float:
        """An estimate of how long `fit` would take on this machine. It times a few steps."""
        from neurotrade.strategies.agents.trainer import AgentTrainer

        return AgentTrainer(self, bars, broker, None, None, False).seconds_left()

    @property
    def fitted(self) -> bool:
        return self._learned is not None

    @property
    def policy(self) -> Policy:
        """Internal: the networks that it trades with, and their scaling."""
        return self._fitted()[0]

    @property
    def rules(self) -> EnvSpec:
        """What the agent observes and what its actions mean. The training bars decide both."""
        return self._fitted()[1]

    @property
    def pipeline(self) -> Pipeline:
        return self.rules.pipeline if self.fitted else super().pipeline

    @property
    def sees_clock(self) -> bool:
        return "clock" in self.observe or max(self.rules.using("time")) >= OBSERVED

    @property
    def wants_critic(self) -> bool:
        """Internal: whether it has a critic for the passes that it collects itself."""
        return self.critic

    def stream(self) -> ModelStream:
        return ModelStream(self)

    def training_curves(self) -> dict[str, Floats]:
        """Each loss of the last training, as its mean in up to 200 equal groups of updates."""
        return {name: values.astype(np.float64) for name, values in self._curves.items()}

    def why_no_trades(self, bars: Bars) -> str:
        sizing = self.rules.sizing
        if self._findings and self.abstains:
            return self._findings.verdict
        if not any(weights.any() for weights in self.policy.actor.weights.values()):
            return "All weights are zero, so the agent's buying and selling cancel out."
        if len(bars) <= (warmup := self._features_warmup + 1):
            return f"The indicators need {warmup} bars to warm up. Give more bars."
        return (
            f"The agent never asked for as much as the smallest volume, {sizing.min_lot:g} lots. "
            f"Its full volume is {sizing.lot:g} lots. Either it has found no pattern, or it needs "
            "a larger lot or more updates."
        )

    def rules_for(self, bars: Bars, broker: Broker) -> EnvSpec:
        """Internal: the rules on these bars. Bars that do not suit give an error or a warning."""
        own = self.rules
        rules = own.moved_to(bars, broker)
        if difference := rules.other_market(own):
            text = (
                f"The agent was trained on {difference}, and its inputs depend on the size of the "
                "prices."
            )
            if rules.sizing != own.sizing or rules.timeframe not in (0, own.timeframe):
                raise InputError(f"{text} Train it on these bars.")
            if rules.timeframe:
                warn(text)
        self._check_volume(bars, "agent")
        if not 1 / _SAME_DEPOSIT <= rules.deposit / own.deposit <= _SAME_DEPOSIT:
            warn(
                f"The agent was trained for a deposit of {own.deposit:,.0f}, but this deposit is "
                f"{rules.deposit:,.0f}. It still trades {own.sizing}. Train it with this deposit, "
                "or set risk."
            )
        return rules

    def adopt(
        self,
        policy: Policy,
        rules: EnvSpec,
        history: Iterable[Figures] = (),
        curves: files.Arrays | None = None,
        findings: Findings | None = None,
    ) -> Self:
        """Internal: trade with this policy from now on."""
        self._learned, self.history = (policy, rules), [dict(row) for row in history]
        self._findings = findings
        self._curves = {name: finite(name, values) for name, values in (curves or {}).items()}
        return self

    def learner(self, rules: EnvSpec | None = None) -> "Learner":
        """Internal: a new offline learner with this agent's settings."""
        raise NotImplementedError

    def prepared(self, trajectories: "Trajectories", critic: "Critic | None") -> "Trajectories":
        """Internal: the trajectories as the learner should see them."""
        raise NotImplementedError

    def merit(self, result: Result) -> float | None:
        """Internal: the score that ranks the rounds, from a result on the validation bars."""
        sharpe = result.stats["sharpe_ratio"]
        return sharpe if math.isfinite(sharpe) else None

    def small_copy(self, **settings: Any) -> Self:
        """Internal: an agent of the same sizes for timing. It needs no data from the user."""
        return self.replace(collector="policies", **settings)

    def first_passes(self, environment: "Environment", seed: int) -> "Trajectories":
        """Internal: what the first round learns from."""
        if self.collector == "explore":
            buffer = environment.empty().bounded(self.capacity)
            return environment.explore(self.passes, seed, buffer, self.length, self.min_profit)
        stretches = self._stretches(environment, self.passes, self.length, seed)
        return environment.random(self.collector, stretches, seed, self._records_contexts)

    def play(
        self, environment: "Environment", passes: int, length: int | None, seed: int, noise: float
    ) -> "Trajectories":
        """Internal: collect with its policy, whose actions are moved by up to `noise`."""
        stretches = self._stretches(environment, passes, length, seed)
        return self._played(environment, stretches, seed, noise)

    @property
    def _records_contexts(self) -> bool:
        return False

    def _review(self, bars: Bars, broker: Broker) -> None:
        """Warn about any problem of the agent that was just trained on these bars."""

    def _stretches(
        self, environment: "Environment", passes: int, length: int | None, seed: int
    ) -> "Stretches":
        return environment.stretches(passes, length, seed)

    def _played(
        self, environment: "Environment", stretches: "Stretches", seed: int, noise: float
    ) -> "Trajectories":
        return environment.policy(self.policy, stretches, seed, noise)

    def _learning(self, part: type[Settings], rules: EnvSpec | None) -> dict[str, Any]:
        """The settings for the learner. The learner has other presets, so none is passed on."""
        return self.config.values(part) | {"preset": None, "groups": self._groups(rules)}

    def _groups(self, rules: EnvSpec | None) -> list[list[int]]:
        """The columns that it sees: of the bar and the features, account, time and action."""
        seen = {name: list(COLUMNS[name]) * (name in self.observe) for name in COLUMNS}
        seen["bar"] += range(OBSERVED, OBSERVED + len(self.features))
        if rules and rules.terms:
            seen["bar"] = list(range(rules.size - len(rules.terms), rules.size))
            seen["action"] = seen["action"] or list(VOLUMES)  # it must know what a change costs
        groups = seen["bar"], seen["account"], seen["calendar"] + seen["clock"], seen["action"]
        return [group for group in groups if group]

    @property
    def _chosen(self) -> Mapping[str, Any]:
        """The row of the round that it trades with; empty if Ctrl-C came in the first."""
        self._fitted()
        return next((row for row in self.history if row["chosen"]), {})

    @property
    def abstains(self) -> bool:
        """Whether the agent stays flat, because its critic has found nothing worth trading."""
        return self._findings is not None and not self.rules.terms

    def _outcome(self) -> str:
        if self._findings and self.abstains:
            return self._findings.verdict
        text = f"Trades {self.rules.sizing}."
        if self._findings:
            text = f"The critic's finding: {self._findings.verdict}\n{text}"
        elif self.critic:
            text = f"Learned from the actual profits, without a critic.\n{text}"
        if "validation_profit" in (row := self._chosen):
            text += (
                f" Kept round {row['round']} of {len(self.history)}, which made "
                f"{row['validation_profit']:+,.2f} on the validation bars."
            )
            if row["validation_profit"] < 0:
                text += (
                    "\nThe agent lost money on its validation bars, but it will still trade. Test "
                    "it on later bars before you use it."
                )
        return text

    def _fitted(self) -> tuple[Policy, EnvSpec]:
        if self._learned is None:
            raise self._not_fitted()
        return self._learned

    def _trade(self, simulation: Simulation, stop: int) -> None:
        self.rules_for(simulation.bars, simulation.broker)
        if self.abstains:  # its policy has no weights, so no feature or network needs to run
            self.pipeline.check(simulation.bars)
            simulation.follow(np.zeros(stop - simulation.cursor))
            return
        self._rule().trade(simulation, self._shared_table(simulation), stop)
        if self.rules.terms:  # the next fold's critic chooses other features
            del simulation.memo[self.pipeline]

    def _facts(self) -> dict[str, Any]:
        given = {"stop_loss": self.stop_loss, "risk": self.risk}
        return super()._facts() | {name: value for name, value in given.items() if value}

    def _rule(self) -> AgentRule:
        digits = self.training.digits if self.training else 0
        return AgentRule(self.policy, self.rules, digits, self.stop_loss, self.risk)

    @property
    def _input_names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for names in self._sources for name in names))

    @property
    def _sources(self) -> list[list[str]]:
        """For each column of the observation, the inputs that it stands for."""
        inputs = self._findings.inputs if self._findings else {}
        return [inputs.get(name) or [name] for name in self.rules.observed]

    def _inputs_used(self) -> list[str]:
        scaler, sources = self.policy.scaler, self._sources
        used = scaler.columns[scaler.factor != 0]
        return list(dict.fromkeys(name for column in used for name in sources[column]))

    def _without(self, name: str, bars: Bars) -> Self:
        scaler, changed = self.policy.scaler, copy.copy(self)
        for column, names in enumerate(self._sources):
            scaler = scaler.without(column) if name in names else scaler
        changed._learned = dataclasses.replace(self.policy, scaler=scaler), self.rules
        return changed

    @property
    def _needs_volume(self) -> bool:
        return self.policy.scaler.sees(self.rules.using("volume"))

    def _add_to_expert(self, program: "ModelCode") -> "Part":
        from neurotrade.strategies.agents.expert import add_agent

        return add_agent(program, self)

    def _export(self, graph: "OnnxGraph") -> dict[str, Any]:
        from neurotrade.export.onnx import add_policy

        rules, scaler = self.rules, self.policy.scaler
        graph.output(
            "action",
            add_policy(graph, self.policy, rules.observed),
            (1, ACTIONS),
            "The volume, take profit and stop loss to buy, then the same three values to sell. "
            "Subtract the smaller volume from both volumes. A volume is a share of the lot, and a "
            "stop is a share of the widest stop.",
        )
        used = scaler.columns[scaler.factor != 0].tolist()
        return {"columns used": used, **rules.sizing._asdict(), **rules.periods.values()}

    def _store(self) -> files.Stored:
        learned: Figures = {"rules": self.rules.to_json(), "history": self.history}
        learned["critic"] = self._findings and self._findings._asdict()
        return files.Stored(self.kind, learned, self._curves, {"policy": self.policy.to_stored()})

    def _restore(self, stored: files.Stored) -> None:
        policy, learned = Policy.from_stored(stored.parts["policy"]), stored.settings
        rules, findings = EnvSpec.from_json(learned["rules"]), None
        if critic := learned["critic"]:
            inputs = {term: list(map(str, names)) for term, names in critic["inputs"].items()}
            findings = Findings(str(critic["verdict"]), inputs)
        self.adopt(policy, rules, learned["history"], stored.arrays, findings)
        self._rule()  # refuses a policy that does not fit the rules
        if dataclasses.replace(rules, terms=()).pipeline.names != self.config.pipeline.names:
            raise InputError("its rules do not fit its features")
