"""The training of an agent: collect, train, collect with the agent, train on, keep the best."""

import contextlib
import dataclasses
import math
from typing import Any

import numpy as np

from neurotrade import nn
from neurotrade.features.scaler import Scaler
from neurotrade.market.bars import Bars
from neurotrade.offline.policy import Policy
from neurotrade.offline.settings import SCALED_LIMIT
from neurotrade.runtime import files
from neurotrade.runtime.checkpoint import Checkpoint
from neurotrade.runtime.errors import InputError, held_warnings, warn
from neurotrade.runtime.progress import Progress, rough_duration
from neurotrade.strategies.agents.critic import Critic
from neurotrade.strategies.agents.env_spec import ACTIONS, Findings
from neurotrade.strategies.agents.environment import Environment
from neurotrade.strategies.agents.import_passes import adopted
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.passes import Trajectories
from neurotrade.strategies.agents.time_estimate import TimeEstimate
from neurotrade.strategies.fingerprint import marks_of
from neurotrade.strategies.model import Model
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker, as_broker
from neurotrade.trading.trained_on import Training

Agent = Any  # agent.py imports this file, so the class cannot be imported here
Figures = dict[str, Any]

_WORTH_SAYING = 30  # seconds; a longer training announces its time
_CURVE_POINTS = 200
_WARM_UP_BARS = 50_000  # before the validation bars; older bars would only cost time


class AgentTrainer:
    def __init__(
        self,
        agent: Agent,
        bars: Bars,
        broker: Broker | None,
        given: Trajectories | files.PathLike | None,
        checkpoint: files.PathLike | None,
        show: bool | None,
    ) -> None:
        broker = as_broker(broker).for_bars(bars)
        passes = None if given is None else adopted(given, agent.config, bars, broker)
        self._rules = agent.config.settle(bars, broker) if passes is None else passes.rules
        self._agent, self._bars, self._rounds = agent, bars, min(agent.rounds, agent.updates)
        self._broker = broker if passes is None else broker.replace(deposit=self._rules.deposit)
        self._split = len(bars) - int(agent.validation * len(bars))
        if MarketData(bars, self._rules).first_bar >= self._split:
            raise InputError(
                f"{len(bars):,} bars are too few. No training bar is left between the warm-up of "
                "the features and the validation period. Give more bars."
            )
        self._show, learned, self._critic = show, bars[: self._split], None
        if passes is None and agent.wants_critic:
            self._critic = Critic(learned, broker, agent.features, show)
            self._rules = dataclasses.replace(self._rules, terms=self._critic.terms)
        self._environment = Environment(MarketData(learned, self._rules), self._broker)
        self._training = Training.of(bars, self._broker)

        # The state of the training, which a checkpoint holds.
        self._buffer = None if passes is None else self._kept(self._before_validation(passes))
        self._collected = int(passes is not None)  # the rounds whose passes are in the buffer
        self._learner = agent.learner(self._rules)
        self._history: list[Figures] = []
        self._best: Agent | None = None
        if self._critic and not self._critic.terms:
            self._rounds, self._best = 0, self._flat(self._critic.findings)

        made = passes and (passes.returns, passes.actions)
        sources = {"bars": bars, "costs": self._broker, "trajectories": made}
        self._disk = Checkpoint(checkpoint)
        self._disk.resume(lambda: marks_of(agent, sources), self._resume)

    def run(self) -> None:
        """Train, and hand the best policy to the agent."""
        try:
            self._announce()
            while len(self._history) < self._rounds and self._round(len(self._history)):
                self._note()
            self._judge()
        except KeyboardInterrupt as interrupt:
            vars(interrupt).pop("result", None)
            if self._best or self._learner.updates_done:
                vars(interrupt)["model"] = self._best or self._trading(self._learner.policy)
            self._disk.flush()  # not after an error: mended settings could not resume from it
            raise
        self._note()
        self._disk.flush()
        best = self._best
        assert best
        self._agent.adopt(
            best.policy, best.rules, self._history, best.training_curves(), best._findings
        )

    def seconds_left(self) -> float:
        """The time for all work that runs networks. The other work takes seconds at most."""
        agent, rounds, first = self._agent, self._rounds, 0
        if not rounds:
            return 0.0
        if agent.collector == "models" and not self._collected:
            first = agent.passes - len(self._environment.finished or ())
        room = self._split - self._environment.history.first_bar
        length = min(agent.length or room, room)
        with self._environment.aside() as environment:
            estimate = TimeEstimate(agent, environment)
            later = estimate.seconds_to_play(agent.round_passes, length, agent.noise)
            validation = estimate.seconds_to_play(1, len(self._bars) - self._split, 0.0)
            return (
                estimate.seconds_to_play(first, length, agent.noise)
                + later * (rounds - max(self._collected, 1))
                + estimate.seconds_per_update * (agent.updates - self._learner.updates_done)
                + validation * (rounds - len(self._history))
            )

    def _announce(self) -> None:
        # If the estimate fails, the training will raise the same error.
        with Progress("Timing", 1, self._show) as progress, contextlib.suppress(InputError):
            unfinished = len(self._history) < self._rounds
            if progress.shown and unfinished and (seconds := self.seconds_left()) > _WORTH_SAYING:
                hint = (
                    "the same call resumes"
                    if self._disk.path
                    else "only checkpoint=FILE can resume"
                )
                progress.say(
                    f"This will take about {rough_duration(seconds)}. After Ctrl-C, {hint}."
                )

    def _round(self, number: int) -> bool:
        """Run one round. False means that it failed, and that an earlier round must be kept."""
        if self._collected == number:
            self._collect(number)
        assert self._buffer
        try:
            figures = self._train(self._agent.prepared(self._buffer, self._critic), number)
        except InputError as error:
            if not self._best:
                raise
            warn(f"Round {number + 1} failed, so the best earlier one is kept. {error}")
            return False
        policy = self._learner.policy
        row = {"round": number + 1, "trajectories": len(self._buffer)} | figures
        row |= self._validated(policy)
        row["chosen"] = all(_rank(row) >= _rank(earlier) for earlier in self._history)
        if row["chosen"]:
            self._history = [earlier | {"chosen": False} for earlier in self._history]
        self._history = [*self._history, row]
        self._best = self._trading(policy if row["chosen"] or not self._best else self._best.policy)
        return True

    def _collect(self, number: int) -> None:
        agent, environment = self._agent, self._environment
        seed = int(np.random.default_rng([agent.seed, 6, number]).integers(2**63))
        passes = agent.round_passes if number else agent.passes
        try:
            with Progress("Collecting", passes, self._show) as progress:
                environment.report = progress.update
                if self._buffer is None:
                    self._buffer = self._kept(self._traded(agent.first_passes(environment, seed)))
                elif passes:
                    player = self._trading(self._learner.policy)
                    found = player.play(environment, passes, agent.length, seed, agent.noise)
                    self._buffer = self._buffer.merge(found.filter(agent.min_profit))
        except KeyboardInterrupt as interrupt:
            if finished := getattr(interrupt, "result", None):
                environment.finished = finished
                self._note()
            raise
        self._collected, environment.finished = number + 1, None
        self._note()

    def _train(self, trajectories: Trajectories, number: int) -> Figures:
        learner, total = self._learner, self._agent.updates
        left = total * (number + 1) // self._rounds - learner.updates_done
        with Progress("Training", total, self._show) as progress:

            def report(_: int, loss: str) -> None:
                self._note()
                progress.update(
                    learner.updates_done, f"round {number + 1} of {self._rounds}, {loss}"
                )

            progress.update(learner.updates_done)
            return learner.train(trajectories, None if learner.interrupted else left, report)

    def _validated(self, policy: Policy) -> Figures:
        if self._split == len(self._bars):
            return {}
        earlier = min(self._split, _WARM_UP_BARS + self._environment.history.first_bar)
        bars = self._bars[self._split - earlier :]
        with held_warnings():
            result = backtest(self._trading(policy), bars, self._broker, earlier)
        merit = self._agent.merit(result) if len(result.ledger.deals) else None
        return {"validation_profit": result.stats["net_profit"], "validation_merit": merit}

    def _judge(self) -> None:
        if self._critic and self._best and self._best.rules.terms:
            with self._environment.aside() as environment:
                if objection := self._critic.objection(self._best.policy, environment):
                    self._best = self._flat(objection)

    def _flat(self, findings: Findings) -> Agent:
        """An agent with zero weights, so that its buy volume and sell volume cancel out."""
        rules = dataclasses.replace(self._rules, terms=())
        actor = nn.Sequential([nn.Dense(ACTIONS, "sigmoid")], "cpu").build((1, 2))
        actor.set_weights({name: np.zeros_like(values) for name, values in actor.weights.items()})
        blind = Scaler.of(np.zeros((1, rules.size), np.float32), SCALED_LIMIT, [0])
        policy = Policy(blind, actor, np.zeros(1, np.float32))
        agent = self._agent.replace().adopt(policy, rules, self._history, None, findings)
        agent.training = self._training
        return agent

    def _trading(self, policy: Policy) -> Agent:
        curves = {name: _curve(values) for name, values in self._learner.losses.items()}
        findings = self._critic and self._critic.findings
        agent = self._agent.replace().adopt(policy, self._rules, self._history, curves, findings)
        agent.training = self._training
        return agent

    def _before_validation(self, passes: Trajectories) -> Trajectories:
        if not len(earlier := passes.before(self._split)):
            raise InputError(
                "All the trajectories lie in the validation period, at the end of the bars. Set "
                "validation=0, or collect on earlier bars."
            )
        return earlier.over(self._environment.history)

    def _traded(self, found: Trajectories) -> Trajectories:
        if len(found) and not found.returns.any():
            sizing = self._rules.sizing
            raise InputError(
                "No pass could trade, so there is nothing to learn. The passes asked for "
                f"{sizing}. A stop must be wider than the spread and the stops level of "
                f"{sizing.stops_level:g} points. The deposit of {self._rules.deposit:,.0f} must "
                "cover the margin. Change stop_atrs, stop_points, lot or the deposit."
            )
        return found

    def _kept(self, found: Trajectories) -> Trajectories:
        agent = self._agent
        if not len(kept := found.filter(agent.min_profit).bounded(agent.capacity)):
            raise InputError(
                "There is no trajectory to learn from, because no pass earned "
                f"min_profit={agent.min_profit:g}. Lower it, or leave it out."
            )
        return kept

    def _note(self) -> None:
        """Mark a state from which a checkpoint resumes exactly."""
        if not self._disk.path:
            return
        held: dict[str, Any] = {"buffer": self._buffer, "finished": self._environment.finished}
        held["learner"] = self._learner if self._learner.fitted else None
        over = len(self._history) == self._rounds
        parts = {name: part.to_stored() for name, part in held.items() if part and not over}
        best, state = self._best, files.Stored("run", {"collected": self._collected}, {}, parts)
        self._disk.note(lambda: (best and best.to_stored(), state))

    def _resume(self, best: files.Stored | None, state: files.Stored) -> None:
        def passes(name: str) -> Trajectories | None:
            stored: Any = state.parts.get(name) and Trajectories.from_stored(state.parts[name])
            return stored and stored.over(self._environment.history)

        self._buffer, self._environment.finished = passes("buffer"), passes("finished")
        self._collected = int(state.settings["collected"])
        if "learner" in state.parts:
            self._learner.restore(state.parts["learner"])
        if best:
            self._best = Model.from_stored(best)
            self._history = self._best.history


def _rank(row: Figures) -> float:
    """A round that never trades comes last."""
    merit = row.get("validation_merit")
    return -math.inf if merit is None else merit


def _curve(losses: list[float]) -> Any:
    edges = np.unique(np.linspace(0, len(losses), _CURVE_POINTS + 1).astype(np.int64))
    return np.add.reduceat(losses, edges[:-1]) / np.diff(edges)
