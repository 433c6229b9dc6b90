"""`Ensemble`: its settings, its training, its back-test and its file."""

import copy
import dataclasses
from collections import Counter
from contextlib import closing
from numbers import Integral
from typing import TYPE_CHECKING, Any, Self

from neurotrade.features.pipeline import Pipeline, pipeline_of
from neurotrade.live.stream import ModelStream
from neurotrade.market.bars import Bars
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError, held_warnings
from neurotrade.runtime.progress import Progress
from neurotrade.runtime.settings import Settings, setting
from neurotrade.strategies.ensemble.voting import VoteRule, VoteStream
from neurotrade.strategies.model import KINDS, Model, model_class
from neurotrade.strategies.sharing import shared_device, training_bytes
from neurotrade.strategies.signals import trade_signals
from neurotrade.trading.broker import Broker, as_broker
from neurotrade.trading.held_models import is_ours
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.strategy import Strategy
from neurotrade.trading.streaming import _note_histories
from neurotrade.trading.trained_on import Training, known_until

if TYPE_CHECKING:
    from neurotrade.nn.onnx.graph import OnnxGraph

_SEEDS_APART = 1_000_000  # so that the ensembles with the seeds 0, 1, 2 and so on share no member


class EnsembleSettings(Settings, adjustable=["least_evidence"]):
    """How many members vote, and when the ensemble trusts them.

    members: how many copies of the strategy are trained and vote.
    least_evidence: stay flat unless the members' gains on their held-out bars reach this t
        statistic. With None, the ensemble always trades.
    """

    members: int = setting(16, 2, 1_000)
    least_evidence: float | None = setting(2.0)


class Ensemble(Model):
    """Trains many copies of a strategy, its members, and trades their vote.

    Each member has its own seed, and holds out its own part of the training bars. The ensemble
    stays flat unless the members made money on their held-out bars.

    The strategy's settings are also the ensemble's settings: in the constructor, in `replace` and
    as attributes.

    strategy: any `nt.Strategy` that has a stream. It may also be a class, or a name such as "mlp".
    models: the trained members.
    evidence: the t-statistic of the members' gains on their held-out bars. The gains are after
        costs, and leave out the price moves at the rollover.
    held_out_profit: the sum of those gains.
    """

    kind = "ensemble"
    config: EnsembleSettings  # type: ignore[assignment]

    def __init__(
        self, strategy: Any, members: int = 16, least_evidence: float | None = 2.0, **settings: Any
    ) -> None:
        super().__init__(members=members, least_evidence=least_evidence)
        strategy = _untrained(strategy, settings)
        self.retrain_every, self.causal = strategy.retrain_every, strategy.causal
        self.strategy: Any = strategy

    def _forget(self) -> None:
        self.models: tuple[Any, ...] = ()
        self.evidence = self.held_out_profit = 0.0

    @property
    def settings(self) -> dict[str, Any]:
        """The settings of the ensemble and of its strategy, by name."""
        kind = self.strategy.kind if self._built_in else type(self.strategy)
        own = {"strategy": kind, **self.config.values()}
        return own | self.strategy.settings | own

    def replace(self, **settings: Any) -> Self:
        return type(self)(**{"strategy": self.strategy, **self.config.values(), **settings})

    def __getattr__(self, name: str) -> Any:
        if name in (shared := self._shared_settings()):
            return shared[name]
        raise AttributeError(f"'{type(self).__name__}' object has no attribute {name!r}")

    def __setattr__(self, name: str, value: Any) -> None:
        own = name in vars(self) or name in self.SETTINGS.FIELDS
        if not own and name in self._shared_settings():
            changed = list(map(copy.copy, (self.strategy, *self.models)))  # a stream keeps the old
            for one in changed:
                setattr(one, name, value)
            self.strategy, self.models = changed[0], tuple(changed[1:])
        else:
            super().__setattr__(name, value)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.strategy!r}, {self.config!r})"

    @property
    def fitted(self) -> bool:
        return bool(self.models)

    @property
    def abstains(self) -> bool:
        """Whether it stays flat, because the members gave too little evidence."""
        least = self.least_evidence
        shown = least is None or (self.evidence >= least and self.held_out_profit > 0)
        return self.fitted and (not shown or self._all_abstain)

    @property
    def restorable(self) -> bool:
        return super().restorable and self._built_in and self.strategy.restorable

    @property
    def ignores_seed(self) -> bool:
        """Internal: whether every seed gives the same members."""
        return self.restorable and getattr(self.strategy, "ignores_seed", False)

    @property
    def warmup(self) -> int | None:
        """The warm-up of its strategy."""
        return self._first.warmup

    @property
    def pipeline(self) -> Pipeline:
        return self._first.pipeline if self._built_in else pipeline_of(())

    @property
    def sees_clock(self) -> bool:
        return any(getattr(model, "sees_clock", True) for model in self.models)

    def fit(self, bars: Bars, broker: Broker | None = None, progress: bool | None = None) -> Self:
        """Train the members, and test each member on the part of `bars` that it holds out.

        Ctrl-C leaves the ensemble unchanged. The exception's `model` has the finished members.
        """
        from neurotrade.runtime.together import trained_together
        from neurotrade.strategies.ensemble import folds

        broker = as_broker(broker).for_bars(bars)
        training, parts = Training.of(bars, broker), folds.folds_of(bars, self.members)
        if len(bars) < 2 * self.members:
            raise InputError(
                f"{len(bars):,} bars are too few for {self.members:,} members. Give more bars or "
                "fewer members."
            )
        # Bad bars are reported once and with their own row numbers, and not by each member.
        self.replace().pipeline.check(bars)
        broker.quotes(bars)
        lot = self.strategy._lot_for(bars, broker) if self._on_signals else None

        def train(number: int) -> tuple[Any, folds.HeldOut | None]:
            model = self._member(number)
            fitted = model.fit(folds.without(bars, parts[number], broker), broker)
            model = fitted if isinstance(fitted, type(model)) else model
            if self._on_signals:  # such members are tested together
                model._usual_lot = lot
                return model, None
            return model, folds.held_out(model, bars, parts[number], broker)

        def judged(ensemble: Self) -> Self:
            models, tests = zip(*done, strict=True)
            if self._on_signals:
                with held_warnings():
                    tests = (*folds.held_out_together(models, bars, parts, broker),)
            seen = training.including(*(model.training for model in models))
            end = max(known_until(one, bars.timeframe) or seen.end for one in (seen, *models))
            ensemble.evidence, ensemble.held_out_profit = folds.evidence_of([*tests], bars, broker)
            ensemble.models, ensemble.training = models, dataclasses.replace(seen, end=end)
            return ensemble

        done: list[tuple[Any, folds.HeldOut | None]] = []
        device, size = shared_device(self.strategy), training_bytes(self.strategy, len(bars))
        try:
            with (
                held_warnings(),
                Progress("Training the members", self.members, progress) as bar,
                closing(trained_together(train, self.members, device, size, bar.update)) as trained,
            ):
                done += trained
        except BaseException as error:
            vars(error).pop("model", None)  # a member must not be mistaken for the ensemble
            if isinstance(error, KeyboardInterrupt) and len(done) > 1:
                vars(error)["model"] = judged(self.replace(members=len(done)))
            raise
        return judged(self)

    def stream(self) -> ModelStream | VoteStream:
        self._require_fit()
        return ModelStream(self) if self._on_signals else VoteStream(self)

    def why_no_trades(self, bars: Bars) -> str:
        if self.abstains:
            return self._outcome()
        return self._why_too_few(bars) or (
            "Too few members ever held the same side. The ensemble enters when one side leads by "
            "more than a quarter of the members. You can test its `models` one by one."
        )

    def check_storable(self) -> None:
        """Internal: refuse before the training if the ensemble could not be saved."""
        if not self._built_in:
            raise InputError(
                f"An ensemble of {type(self.strategy).__name__} has no file, because that would "
                "hold the strategy's code. Pickle it instead."
            )

    @staticmethod
    def from_stored(stored: files.Stored) -> "Ensemble":
        ensemble = Ensemble(Model.from_stored(stored.parts["0"]), **stored.settings["settings"])
        ensemble._take(stored)
        return ensemble

    @property
    def _built_in(self) -> bool:
        return is_ours(type(self.strategy))

    @property
    def _on_signals(self) -> bool:
        return self._built_in and self.strategy._on_signals

    @property
    def _all_abstain(self) -> bool:
        return all(getattr(model, "abstains", False) for model in self.models)

    @property
    def _first(self) -> Any:
        return self.models[0] if self.models else self.strategy

    def _shared_settings(self) -> dict[str, Any]:
        return self.strategy.settings if "strategy" in vars(self) else {}

    def _require_fit(self) -> None:
        if not self.fitted:
            raise self._not_fitted()

    def _member(self, number: int) -> Any:
        if not isinstance(seed := self.strategy.settings.get("seed", "none"), Integral | None):
            return self.strategy.replace()
        return self.strategy.replace(seed=(int(seed or 0) + number * _SEEDS_APART) % 2**63)

    def _rule(self) -> VoteRule:
        return VoteRule(self)

    def _trade(self, simulation: Simulation, stop: int) -> None:
        self._require_fit()
        if self._on_signals:
            trade_signals(self, simulation, stop)
            return
        first = self._first
        if hasattr(first, "rules_for"):  # an agent refuses another symbol
            first.rules_for(simulation.bars, simulation.broker)
        if not self._built_in:
            _note_histories(first, first.stream(), simulation)
        super()._trade(simulation, stop)

    @property
    def _needs_volume(self) -> bool:
        return self._built_in and any(model._needs_volume for model in self.models)

    @property
    def _input_names(self) -> tuple[str, ...]:
        return tuple({name: 0 for model in self.models for name in model._input_names})

    def _inputs_used(self) -> list[str]:
        if not isinstance(self.strategy, Model):
            raise InputError(f"A {type(self.strategy).__name__} cannot say what its inputs add.")
        users = Counter(name for model in self.models for name in model._inputs_used())
        return [] if self.abstains else [name for name, _ in users.most_common()]

    def _without(self, name: str, bars: Bars) -> Self:
        changed = copy.copy(self)
        changed.models = tuple(
            m._without(name, bars) if name in m._inputs_used() else m for m in self.models
        )
        return changed

    def _description(self) -> str:
        one = Model._description(self.strategy) if self._built_in else repr(self.strategy)
        return f"Ensemble of {self.members} {one}"

    def _outcome(self) -> str:
        if self._all_abstain:
            return "No member has found anything worth trading, so the ensemble stays flat."
        shown = (
            "On the bars that they did not train on, the members made "
            f"{self.held_out_profit:+,.2f} after costs and without the moves at the rollover. The "
            f"t-statistic of these gains is {self.evidence:.1f}."
        )
        if not self.abstains:
            return shown
        return (
            f"{shown} The ensemble needs a profit and a t-statistic of {self.least_evidence:g}, "
            "so it stays flat. Try more bars or other features."
        )

    def _export(self, graph: "OnnxGraph") -> dict[str, Any]:
        raise InputError(
            "An ensemble has no ONNX form. Trade its stream(), or export each of its `models`."
        )

    def _store(self) -> files.Stored:
        self.check_storable()
        self._require_fit()
        parts = {str(number): model.to_stored() for number, model in enumerate(self.models)}
        for name, part in list(parts.items())[1:]:  # only the first member stores the settings
            learned = {key: one for key, one in part.parts.items() if key not in self.settings}
            facts = {**part.settings, "settings": None}
            parts[name] = dataclasses.replace(part, settings=facts, parts=learned)
        facts = {"evidence": self.evidence, "held_out_profit": self.held_out_profit}
        return files.Stored(self.kind, facts, {}, parts)

    def _restore(self, stored: files.Stored) -> None:
        numbers = range(self.members)
        self.models = tuple(self._member(n).restored(stored.parts[str(n)]) for n in numbers)
        if not (self.training and all(model.fitted for model in self.models)):
            raise InputError("it is not trained")
        for name in ("evidence", "held_out_profit"):
            setattr(self, name, checks.number(name, stored.settings[name]))


def _untrained(given: Any, settings: dict[str, Any]) -> Any:
    if isinstance(given, str):
        given = model_class(checks.choice("strategy", given, KINDS))
    kind = given if isinstance(given, type) else type(given)
    if not issubclass(kind, Strategy) or issubclass(kind, Ensemble):
        raise InputError(
            f"An ensemble needs one nt.Strategy, such as nt.MLPAdvisor(), not {given!r:.60}. The "
            "strategy must not be an ensemble itself."
        )
    if not getattr(kind, "trades", True):
        raise InputError(f"{kind.__name__} does not trade. Give a model that does.")
    if kind.stream is Strategy.stream:
        raise InputError(f"{kind.__name__} needs a stream(), through which a member can vote.")
    return kind(**settings) if given is kind else given.replace(**settings)
