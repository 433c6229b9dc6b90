"""What the built-in models share: their settings, their back-test, their files and their export."""

import copy
import dataclasses
import importlib
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from neurotrade.features.pipeline import FeatureTable, Pipeline
from neurotrade.features.presets import FeatureSettings
from neurotrade.features.scaler import Scaler
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.market.validation import Floats
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import Configured, TrainerSettings
from neurotrade.trading.broker import Broker, require_bars
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.strategy import Strategy
from neurotrade.trading.trained_on import Training, broker_as_trained
from neurotrade.trading.usage import note_use

if TYPE_CHECKING:
    import pandas as pd

    from neurotrade.export.expert.program import ModelCode, Part
    from neurotrade.nn.onnx.graph import OnnxGraph

# The kind that a file or a command names, and its class. Only the one asked for is imported.
KINDS = {
    "forecaster": "neurotrade.Forecaster",
    "mlp": "neurotrade.MLPAdvisor",
    "classifier": "neurotrade.Classifier",
    "autoencoder": "neurotrade.Autoencoder",
    "cwbc": "neurotrade.CWBC",
    "oppo": "neurotrade.OPPO",
}

# What else `load` opens. Each class has a `from_stored`.
_OTHER_KINDS = {
    "sequential": "neurotrade.nn.Sequential",
    "vector": "neurotrade.nn.Vector",
    "trajectories": "neurotrade.offline.Trajectories",
    "offline_cwbc": "neurotrade.offline.CWBC",
    "offline_oppo": "neurotrade.offline.OPPO",
    "passes": "neurotrade.Trajectories",
    "ensemble": "neurotrade.Ensemble",
}


class ModelSettings(FeatureSettings, TrainerSettings):
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {"article": {}}


class Model(Configured, Strategy, files.Storable):
    """A strategy that learns, and that is saved as one safetensors file.

    A subclass declares its settings, and supplies `fit`, `fitted`, `stream`, `_store` and
    `_restore`. Its `fit(bars, broker, progress)` changes the model only when the training has
    finished. After Ctrl-C, the exception's `model` is the best model so far.
    """

    kind: ClassVar[str]
    trades: ClassVar[bool] = True
    config: ModelSettings
    _precision: ClassVar[type] = np.float32  # of its table of features
    _scaler: Scaler | None = None

    @property
    def _on_signals(self) -> bool:
        """Whether its rule is a `SideRule`."""
        return False

    def __init_subclass__(cls, **options: Any) -> None:
        if "__init__" in vars(cls):  # a user's constructor, whose arguments are then the settings
            for name in {"settings", "replace"} - vars(cls).keys():
                setattr(cls, name, vars(Strategy)[name])
        super().__init_subclass__(**options)

    @property
    def pipeline(self) -> Pipeline:
        """Internal: all the features that it sees of a bar."""
        return self.config.pipeline

    @property
    def sees_clock(self) -> bool:
        """Internal: whether its decisions may depend on the time of day."""
        return True

    @property
    def restorable(self) -> bool:
        """Internal: whether a file can hold all of it. No file holds the code of a user's class."""
        return type(self).__module__.startswith("neurotrade.")

    @property
    def fitted(self) -> bool:
        """Whether it has weights, from `fit` or from a file."""
        raise NotImplementedError

    def run(self, simulation: Simulation, stop: int) -> None:
        if simulation.cursor == 0 < stop:
            simulation.advance()  # no closed bar comes before the first
        if simulation.cursor < stop:
            simulation.note_columns(self.pipeline.columns)
            self._trade(simulation, stop)

    def summary(self) -> str:
        """A few lines on the model's settings, its training bars and what the training found."""
        seen = "" if self.fitted else "Not trained yet."
        if self.training:
            facts = self._facts()
            market = f"{facts['symbol'] or 'bars of'} {facts['timeframe']}"
            seen = f"Has seen {market}, {facts['trained on']}."
        outcome = self._outcome() if self.fitted else ""
        return "\n".join(filter(None, (self._description(), seen, outcome)))

    def explain(
        self,
        bars: Bars,
        broker: Broker | None = None,
        start: Time | None = None,
        end: Time | None = None,
    ) -> "pd.DataFrame":
        """What each input contributes, measured by back-tests with and without that input.

        By default the back-tests use the bars after the training period, and the costs of the
        training. The column `decides_pct` is the percentage of the bars on which the input changes
        the position. The column `profit` is the net profit that the input adds. Two similar inputs
        can replace each other, and then both seem unimportant.
        """
        from neurotrade.strategies import explaining

        require_bars(bars)
        if not self.fitted:
            raise self._not_fitted()
        unseen = int(bars.seconds.searchsorted(self.training.end, "right")) if self.training else 0
        first, stop = bars.index_range(unseen if start is None else start, end)
        if first >= stop:
            raise InputError(
                f"{bars!r} has no bar to explain the model on. Give bars after its training "
                "period, or give a start."
            )
        broker = broker_as_trained(self, bars) if broker is None else broker
        found = explaining.contributions([(self, 0, stop)], bars, broker, first)
        return explaining.as_frame(found, self._input_names)

    def training_curves(self) -> dict[str, Floats]:
        """Named figures, each with one value per generation, epoch or round of training."""
        return {}

    def to_onnx(self, path: files.PathLike) -> None:
        """Write the network and its scaling as one ONNX file. Its metadata describes the inputs."""
        from neurotrade.export.onnx import save
        from neurotrade.nn.onnx.graph import OnnxGraph

        facts = {**self._export(graph := OnnxGraph()), **self._facts()}
        save(graph, path, type(self).__name__, facts)

    def to_mql5(self, path: files.PathLike) -> None:
        """Write a whole Expert Advisor, if the name ends in .mq5. If the name ends in .mqh, an MLP
        advisor writes an include file with its weights and the functions that apply them.
        """
        from neurotrade.export.expert import writing

        if checks.path("path", path).suffix.lower() == ".mq5":
            writing.write(self, path)
        else:
            self._to_include_file(path)

    def to_stored(self) -> files.Stored:
        learned, training = self._store(), self.training and self.training.to_stored()
        settings = self.config.to_json()
        if learned.kind in KINDS:  # a subclass's own settings would keep its file from opening
            settings = {name: settings[name] for name in model_class(learned.kind).SETTINGS.FIELDS}
        # A setting that is a model itself, such as a donor, is stored whole.
        inner = {name: one.to_stored() for name, one in settings.items() if isinstance(one, Model)}
        content = {
            "settings": settings | dict.fromkeys(inner),
            "training": training and training.settings,
            "learned": learned.settings,
        }
        parts = {**learned.parts, **inner, **(training.parts if training else {})}
        return files.Stored(learned.kind, content, learned.arrays, parts)

    @staticmethod
    def from_stored(stored: files.Stored) -> "Model":
        if stored.kind not in KINDS:
            raise InputError(f"it holds {stored.kind!r}, and the models are {', '.join(KINDS)}")
        settings = dict(stored.settings["settings"])
        for name in settings.keys() & stored.parts.keys():
            settings[name] = Model.from_stored(stored.parts[name])
        model = model_class(stored.kind)(**settings)
        model._take(stored)
        return model

    def restored(self, stored: files.Stored) -> Self:
        """Internal: as `from_stored`, but with its own settings. A file cannot hold a function."""
        model = self.replace()
        model._take(stored)
        return model

    def _take(self, stored: files.Stored) -> None:
        """Take over what a model of the same settings had learned."""
        training = dataclasses.replace(stored, settings=stored.settings["training"])
        self.training = Training.from_stored(training) if training.settings else None
        self._restore(dataclasses.replace(stored, settings=stored.settings["learned"]))

    def _store(self) -> files.Stored:
        """What the training has learned, under the kind that `load` knows the class by."""
        raise NotImplementedError

    def _restore(self, stored: files.Stored) -> None:
        """The reverse of `_store`. What it is given may come from a damaged file."""
        raise NotImplementedError

    def _trade(self, simulation: Simulation, stop: int) -> None:
        """`run`, for at least one bar. Override it to trade without a call for each bar."""
        super().run(simulation, stop)

    def _export(self, graph: "OnnxGraph") -> Mapping[str, Any]:
        """Put the model into the graph, and return the settings that a user of the file needs."""
        raise InputError(f"A {type(self).__name__} has no ONNX form. Use its stream().")

    def _add_to_expert(self, program: "ModelCode") -> "Part":
        """Write the way from the features to the outputs as MQL5, and name the rule."""
        raise InputError(f"A {type(self).__name__} has no Expert Advisor. Use its stream().")

    def _to_include_file(self, path: files.PathLike) -> None:
        raise InputError(
            "Only the MLP advisor has an include file. For a whole Expert Advisor, give a name "
            "that ends in .mq5."
        )

    def _facts(self) -> dict[str, Any]:
        """The facts that every export states about the model."""
        if not (seen := self.training):
            return {}
        return {
            "symbol": seen.symbol,
            "timeframe": times.timeframe_name(seen.timeframe),
            "digits": seen.digits,
            "trained on": " to ".join(map(times.format_time, (seen.start, seen.end))),
            **({"clock": f"bars read with {seen.clock}"} if seen.clock else {}),
        }

    def _description(self) -> str:
        """The start of `summary`."""
        usual = {name: field.default for name, field in self.config.FIELDS.items()}
        usual |= self.config.defaults()
        chosen = {k: v for k, v in self.settings.items() if k not in usual or v != usual[k]}
        return f"{type(self).__name__}({', '.join(f'{k}={_brief(v)}' for k, v in chosen.items())})"

    def _outcome(self) -> str:
        """The end of a trained model's `summary`."""
        return ""

    def _why_too_few(self, bars: Bars) -> str | None:
        require_bars(bars)
        if len(bars) > (self.warmup or 0):
            return None
        return (
            f"{len(bars):,} bars are too few: the indicators and the window take "
            f"{self.warmup:,} before the first trade. Give more bars."
        )

    @property
    def _features_warmup(self) -> int:
        return self.pipeline.warmup(self.training.timeframe if self.training else 0)

    def _table(self, bars: Bars) -> FeatureTable:
        require_bars(bars)
        self._check_volume(bars)
        return self.pipeline.table(bars, self._precision)

    def _shared_table(self, simulation: Simulation) -> FeatureTable:
        """The table of all the simulation's bars. The models of later folds share it."""
        self._check_volume(simulation.bars)
        if self.pipeline not in simulation.memo:
            simulation.memo[self.pipeline] = self._table(simulation.bars)
        return simulation.memo[self.pipeline]

    @property
    def _input_names(self) -> tuple[str, ...]:
        return self.pipeline.names

    def _inputs_used(self) -> list[str]:
        """The inputs that can change a decision. The most important come first, if known."""
        if not self._scaler:
            raise InputError(f"A {type(self).__name__} cannot say what its inputs contribute.")
        return [self._input_names[i] for i in self._scaler.columns[self._scaler.factor != 0]]

    def _without(self, name: str, bars: Bars) -> Self:
        """A copy that always sees this input at its mean. `bars` give a mean that it lacks."""
        changed = copy.copy(self)
        changed._scaler = self._scaler and self._scaler.without(self._input_names.index(name))
        return changed

    def _as_donor(self, bars: Bars, broker: Broker, progress: bool | None) -> Self:
        """This model if it is trained, and otherwise a copy that is trained on these bars."""
        try:
            donor = self if self.fitted else self.replace().fit(bars, broker, progress)  # type: ignore[call-arg]
        except (KeyboardInterrupt, InputError) as stop:
            if "model" in vars(stop):  # the donor must not be mistaken for the model that uses it
                vars(stop)["donor"] = vars(stop).pop("model")
            raise
        donor._check_volume(bars, "donor")
        return donor

    @property
    def _needs_volume(self) -> bool:
        return bool(self._scaler and self._scaler.sees(self.pipeline.using("volume")))

    def _check_volume(self, bars: Bars, owner: str = "model") -> None:
        if bars.volume is None and self._needs_volume:
            raise InputError(
                f"The {owner} was trained with tick volumes, and these bars have none. Give bars "
                f"with volumes, or train the {owner} on bars without them."
            )

    def _not_fitted(self) -> InputError:
        return InputError(f"This {type(self).__name__} is not trained yet. Call fit(bars) first.")


def _brief(value: object) -> str:
    if isinstance(value, tuple) and len(value) > 12:  # such as market()
        return f"({', '.join(map(repr, value[:3]))} and {len(value) - 3:,} more)"
    return repr(value)


def model_class(kind: str) -> type[Model]:
    return _imported(KINDS[kind])


def load(path: files.PathLike) -> Any:
    """Open any file that a `save` has written. Nothing in the file is run as code."""
    stored = files.read(path)
    if stored.kind.endswith("checkpoint"):
        raise InputError(
            f"{path} holds unfinished work and no model. To resume, repeat the call that wrote it."
        )
    with files.understanding(path):
        opened = _opened(stored)
    for one in opened.values() if isinstance(opened, dict) else [opened]:
        note_use(getattr(one, "model", one))
    return opened


def _opened(stored: files.Stored) -> Any:
    if stored.kind == "stream":
        return _opened(stored.parts["model"]).stream().resume(stored.settings, stored.arrays)
    if stored.kind == "retraining":
        stream = _opened(stored.parts["now"])
        return _imported("neurotrade.RetrainingStream").from_stored(stored, stream)
    if stored.kind == "models":
        return _imported("neurotrade.Models").from_stored(stored, _opened)
    reader = _imported(_OTHER_KINDS[stored.kind]) if stored.kind in _OTHER_KINDS else Model
    return reader.from_stored(stored)


def _imported(path: str) -> Any:
    module, _, name = path.rpartition(".")
    return getattr(importlib.import_module(module), name)
