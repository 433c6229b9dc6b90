"""`MLPAdvisor`: its training and its back-test."""

import copy
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade._core import mlp as core
from neurotrade.features.listing import Features
from neurotrade.features.pipeline import FeatureTable, Pipeline, Window
from neurotrade.features.scaler import Scaler
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats, Seconds
from neurotrade.optimize import Objective
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError, warn
from neurotrade.strategies.advisor.network import checked_weights, weight_count
from neurotrade.strategies.advisor.search import Search
from neurotrade.strategies.advisor.settings import (
    ALL_DAY,
    MOST_CHOSEN,
    TRADING_SETTINGS,
    AdvisorSettings,
)
from neurotrade.strategies.signals import SignalModel, Signals
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.sizing import stop_points
from neurotrade.trading.trained_on import Training
from neurotrade.trading.usage import note_use

if TYPE_CHECKING:
    from neurotrade.export.expert.program import ModelCode, Part
    from neurotrade.nn.onnx.graph import OnnxGraph

_PRICES, _OSCILLATORS = 4, 2  # the first inputs of a bar
_MEAN_BARS = 5_000
_FIRST = _PRICES + _OSCILLATORS


class MLPAdvisor(SignalModel):
    """A small network that is trained by a search for the best back-test.

    The advisor buys when the network's output is above `threshold`, and sells when the output is
    below `-threshold`. It holds no position outside `hours`. If you give it more than 32 built-in
    features, such as `nt.features.market()`, it chooses up to six of them on its training bars.

    fitness: the score of a back-test on the training bars. It becomes None when you assign weights
        or change a trading setting.
    history: the best score after each generation of the search.
    """

    kind = "mlp"
    retrain_every = "12h"
    config: AdvisorSettings
    _precision = np.float64  # prices are far larger than their differences

    def _forget(self) -> None:
        self.fitness: float | None = None
        self.history: Floats = np.zeros(0)
        self._weights: Floats | None = None
        self._offered: tuple[Scaler, Training, float] | None = None  # by objective()
        self._previous: MLPAdvisor | None = None  # during a retraining

    def _assign(self, name: str, value: Any) -> None:
        before = getattr(self, name)
        super()._assign(name, value)
        if name in TRADING_SETTINGS and getattr(self, name) != before:
            self.fitness = None

    @property
    def layers(self) -> tuple[int, ...]:
        """The sizes of the layers, from the inputs to the one output.

        Before the advisor has chosen its features, these are the largest possible sizes.
        """
        return self._layers(scaler) if (scaler := self._known_scaler) else self.config.layers

    @property
    def chosen(self) -> Features:
        """The features that the network sees, in the order of its inputs."""
        if scaler := self._known_scaler:
            return tuple(self.features[place] for place in scaler.columns[_OSCILLATORS:] - _FIRST)
        if self.config.chooses:
            raise self._not_fitted()
        return self.features

    @property
    def warmup(self) -> int:
        """The number of closed bars before the first signal. A feature may need more bars."""
        return self._features_warmup + self.window

    @property
    def trading_hours(self) -> tuple[int, int]:
        """Internal: the hours that apply to the bars that it was trained on."""
        return self.config.hours_for(self.training.timeframe if self.training else 0)

    @property
    def sees_clock(self) -> bool:
        return self.trading_hours != ALL_DAY or bool(self.pipeline.using("time"))

    @property
    def fitted(self) -> bool:
        return self._weights is not None

    @property
    def feature_range(self) -> tuple[Floats, Floats]:
        """The centre and the reach of each feature in `chosen`.

        The network sees (value - centre) / reach. A feature that was constant in the training bars
        has an infinite reach.
        """
        if not self._scaler:
            raise self._not_fitted()
        with np.errstate(divide="ignore"):
            return self._scaler.mean[_OSCILLATORS:], 1 / self._scaler.factor[_OSCILLATORS:]

    @property
    def weights(self) -> Floats:
        """All weights, in the flat layout of `MLP`.

        Weights that you assign count as trained on the bars that you gave to `objective`.
        """
        if self._weights is None:
            raise self._not_fitted()
        note_use(self)
        return self._weights

    @weights.setter
    def weights(self, weights: ArrayLike) -> None:
        scaler, training, lot = self._offered or (self._scaler, self.training, self._usual_lot)
        if self.features and not training:
            raise InputError(
                "The features have no scaling yet. Call objective(bars) or fit(bars) before you "
                "assign weights."
            )
        self._adopt(weights, scaler or _scaler_of(np.zeros((1, 0)), [], 0), training, lot)

    def fit(self, bars: Bars, broker: Broker | None = None, progress: bool | None = None) -> Self:
        """Search for the weights with the best score on all of `bars`.

        Ctrl-C leaves this model unchanged. The `KeyboardInterrupt` then has an attribute `model`,
        which has the best weights so far.
        """
        broker = as_broker(broker).for_bars(bars)
        training, start = Training.of(bars, broker), None
        (table, scaler), lot = self._scaled(bars, broker), self._lot_for(bars, broker)
        if (previous := self._previous) and self.warm_start:
            training, start = training.including(previous.training), previous._weights_for(scaler)
        try:
            weights, fitness, history = self._search(bars, table, broker, scaler, lot).run(
                self._free(scaler),
                method=self.optimizer,
                evaluations=self.evaluations,
                population=self.population,
                seed=self.seed,
                start=start,
                progress=progress,
            )
        except KeyboardInterrupt as interrupt:
            if (best := getattr(interrupt, "best", None)) and best.value > -math.inf:
                vars(interrupt)["model"] = unfinished = self.replace()
                unfinished._adopt(best.x, scaler, training, lot)
                unfinished.fitness, unfinished.history = best.value, best.history
            raise
        self._adopt(weights, scaler, training, lot)
        self.fitness, self.history = fitness, history
        if fitness == -math.inf:
            self.fitness = 0.0
            # Without trades, the back-test warns with the reason.
            if backtest(self, bars, broker).stats["total_trades"]:
                self._adopt(np.zeros_like(weights), scaler, training, lot)
                warn(
                    f"No candidate made enough trades for a {self.score}, so the model stays flat. "
                    "Train on more bars, or lower the threshold."
                )
        return self

    def retrained(self, bars: Bars, broker: Broker | None = None) -> Self:
        successor = self.replace()
        successor._previous = None if self._weights is None else self
        successor.fit(bars, broker)._previous = None
        return successor

    def objective(self, bars: Bars, broker: Broker | None = None) -> Objective:
        """A function that gives the score of each row of weights. A row without trades gets 0."""
        broker = as_broker(broker).for_bars(bars)
        table, scaler = self._scaled(bars, broker, self._scaler if self.training else None)
        lot = self._usual_lot if self.training else self._lot_for(bars, broker)
        objective = self._search(bars, table, broker, scaler, lot).objective()
        vars(objective)["recipe"] = copy.copy(self).objective, (bars, broker)
        # Assigned weights may come from any earlier objective, so all those bars count as seen.
        earlier = self._offered[1] if self._offered else None
        self._offered = scaler, Training.of(bars, broker).including(self.training, earlier), lot
        return objective

    def inputs(self, bars: Bars) -> NDArray[np.float32]:
        """The network's inputs at the close of each bar, as (bars, inputs); NaN in the warm-up."""
        known = self._known_scaler if self.training or self.config.chooses else None
        table, scaler = self._scaled(bars, None, known)
        return self._design(_narrowed(scaler), ALL_DAY).inputs((table, 0, bars.seconds))

    def predict(self, bars: Bars) -> NDArray[np.float32]:
        """The network's output at the close of each bar, in any hour; NaN in the warm-up."""
        weights, scaler = self.weights, self._scaler
        assert scaler
        advisor = core.Advisor(self._design(_narrowed(scaler), ALL_DAY), weights)
        return advisor.predict((self._narrow_table(bars, scaler), 0, bars.seconds))

    def _to_include_file(self, path: files.PathLike) -> None:
        from neurotrade.export import mql5

        mql5.write(self, path)

    def _add_to_expert(self, program: "ModelCode") -> "Part":
        from neurotrade.strategies.advisor.expert import add_advisor

        return add_advisor(program, self)

    def _export(self, graph: "OnnxGraph") -> dict[str, Any]:
        from neurotrade.export.onnx import add_advisor

        weights, scaler = self.weights, self._scaler
        assert scaler
        seen = [*self._input_names[:_FIRST], *map(str, self.chosen)]
        graph.output(
            "output",
            add_advisor(graph, self.layers, weights, seen, _narrowed(scaler)),
            (1, 1),
            "Buy above the threshold, sell below minus the threshold, and hold in between. Be flat "
            "in the bars that open outside the hours.",
        )
        names = ("threshold", "rsi_period", "rsi_price", "stochastic")
        return {name: getattr(self, name) for name in names} | {"hours": self.trading_hours}

    def _inputs_used(self) -> list[str]:
        used = [*self._input_names[:_PRICES], *super()._inputs_used()]
        return used if self._first_layer(self.weights)[..., :_FIRST].any() else used[_FIRST:]

    def _without(self, name: str, bars: Bars) -> Self:
        if (place := self._input_names.index(name)) >= _PRICES:
            return super()._without(name, bars)
        changed = copy.copy(self)
        changed._weights = weights = self.weights.copy()
        seen = np.nanmean(self.inputs(bars[-_MEAN_BARS:]), axis=0).reshape(self.window, -1)
        own, stride = self._first_layer(weights)[..., place], self.layers[0] + 1
        weights[: len(own) * stride : stride] += own @ seen[:, place]  # into the biases
        own[:] = 0
        return changed

    def _first_layer(self, weights: Floats) -> Floats:
        """A view of the first layer's weights without biases: (neurons, window, a bar's inputs)."""
        neurons, later = self.hidden[0], weight_count((*self.hidden, 1))
        return weights[:-later].reshape(neurons, -1)[:, 1:].reshape(neurons, self.window, -1)

    def _free(self, scaler: Scaler) -> Floats | float:
        """1 for each weight that the search may change, and 0 for the others.

        Beside chosen features, the prices and the oscillators would only add noise.
        """
        if not self.config.chooses:
            return 1.0
        free = np.ones(weight_count(self._layers(scaler)))
        self._first_layer(free)[..., :_FIRST] = 0
        return free

    def _weights_for(self, scaler: Scaler) -> Floats:
        """This model's weights, laid out for another choice of features. New features get 0."""
        assert self._scaler
        ours, theirs = ([*range(_PRICES), *one.columns] for one in (self._scaler, scaler))
        _, old, new = np.intersect1d(ours, theirs, return_indices=True)
        neurons, later = self.hidden[0], weight_count((*self.hidden, 1))
        first = np.zeros((neurons, self.window, len(theirs)))
        first[..., new] = self._first_layer(self.weights)[..., old]
        biases = self.weights[:-later].reshape(neurons, -1)[:, :1]
        return np.append(np.hstack([biases, first.reshape(neurons, -1)]), self.weights[-later:])

    def _signals(self, table: FeatureTable, first: int, next_times: Seconds) -> Signals:
        return self._advisor(self.trading_hours).signals((table, first, next_times))

    def _bar_signal(self) -> Callable[[NDArray[Any], int], int]:
        return self._advisor(self.trading_hours).signal

    def training_curves(self) -> dict[str, Floats]:
        return {f"best {self.score.replace('_', ' ')}": self.history} if len(self.history) else {}

    def why_no_trades(self, bars: Bars) -> str:
        if not self.weights.any():
            return "All weights are zero, so the network gives no signal."
        return self._why_no_samples(bars, self.trading_hours) or (
            f"In the trading hours the network's output never passed the threshold of "
            f"{self.threshold:g}. Lower the threshold, or train with more evaluations."
        )

    def _outcome(self) -> str:
        choice = ""
        if len(self.chosen) < len(self.features):
            names = "; ".join(map(str, self.chosen))
            choice = f"Of its {len(self.features):,} features it has chosen: {names}.\n"
        if self.fitness is None:
            return choice.rstrip()
        return choice + (
            f"The optimizer {self.optimizer} tried {len(self.history) * self.population:,} "
            f"candidates. The best has an in-sample {self.score.replace('_', ' ')} of "
            f"{self.fitness:,.2f}."
        )

    def _why_no_samples(self, bars: Bars, hours: tuple[int, int]) -> str | None:
        if too_few := self._why_too_few(bars):
            return too_few
        first, last = hours
        if not _within(hours, bars.seconds[self.warmup :]).any():
            return (
                f"No bar after the warm-up opens in the trading hours, {first}:00 to {last}:00. "
                "To trade all day, set hours=(0, 24) (--hours 0-24)."
            )
        return None

    def _scaled(
        self, bars: Bars, broker: Broker | None, known: Scaler | None = None
    ) -> tuple[FeatureTable, Scaler]:
        """The table that the network sees and its scaler, which is fitted unless it is `known`."""
        require_bars(bars)
        self.config.check_memory(bars)
        if known:
            return self._narrow_table(bars, known), known
        places = self._choose(bars, broker) if self.config.chooses else range(len(self.features))
        table = self._table_of(bars, places)
        own = table.rows[:, _FIRST:]
        for place in np.flatnonzero(np.isnan(own).all(axis=0)).tolist():
            name = str(self.features[places[place]])
            raise InputError(
                f"The feature {name!r} has no value in the training bars. Use more bars, or leave "
                "the feature out."
            )
        return table, _scaler_of(own, places, len(self.features))

    def _choose(self, bars: Bars, broker: Broker | None) -> Sequence[int]:
        from neurotrade.strategies.advisor.selection import select

        if broker is None:
            raise self._not_fitted()
        hours = self.config.hours_for(bars.timeframe)
        if reason := self._why_no_samples(bars, hours):
            raise InputError(reason)
        self.pipeline.check(bars)
        return select(self.features, bars, broker, _within(hours, bars.seconds), MOST_CHOSEN)

    def _narrow_table(self, bars: Bars, scaler: Scaler) -> FeatureTable:
        require_bars(bars)
        self._check_volume(bars)
        return self._table_of(bars, (scaler.columns[_OSCILLATORS:] - _FIRST).tolist())

    def _table_of(self, bars: Bars, places: Sequence[int]) -> FeatureTable:
        """The prices, the oscillators and the features at `places`.

        The warm-up is that of all features, as in a stream.
        """
        if list(places) == list(range(len(self.features))):
            return self.pipeline.table(bars, self._precision)
        self.pipeline.check(bars)
        # The parts are small, because only the end of the warm-up is needed of them.
        parts = Window(self.pipeline, 1, bars.timeframe).tables(bars, np.float32, 2**15)
        ends = (rows.start + part.warmup for rows, part in parts if part.warmup < len(part.rows))
        narrow = Pipeline([*self.config.first_inputs, *(self.features[p] for p in places)])
        return FeatureTable(narrow.table(bars, self._precision).rows, next(ends, len(bars)))

    def _search(
        self, bars: Bars, table: FeatureTable, broker: Broker, scaler: Scaler, usual_lot: float
    ) -> Search:
        hours = self.config.hours_for(bars.timeframe)
        samples = core.Samples(self._design(_narrowed(scaler), hours), (table, 0, bars.seconds[1:]))
        if not len(samples):
            reason = self._why_no_samples(bars, hours)
            raise InputError(
                reason or "The features' warm-up leaves no bar to train on. Use more bars."
            )
        loss, profit = (
            stop_points(s, bars, broker.symbol) for s in (self.stop_loss, self.take_profit)
        )
        trading = self.lot or usual_lot, loss, profit, self.risk or 0
        return Search(samples, broker.quotes(bars), broker, self.score, *trading, self.device)

    def _design(self, scaler: Scaler, hours: tuple[int, int]) -> core.Design:
        return core.Design(self.window, scaler.native, self.hidden, hours, self.threshold)

    def _advisor(self, hours: tuple[int, int]) -> core.Advisor:
        if not self._scaler:
            raise self._not_fitted()
        return core.Advisor(self._design(self._scaler, hours), self.weights)

    @property
    def _known_scaler(self) -> Scaler | None:
        return self._offered[0] if self._offered else self._scaler

    def _layers(self, scaler: Scaler) -> tuple[int, ...]:
        return self.config.layers_for(len(scaler.columns) - _OSCILLATORS)

    @property
    def _settled(self) -> bool:
        return self.fitted or self._offered is not None

    def _adopt(
        self, weights: ArrayLike, scaler: Scaler, training: Training | None, usual_lot: float
    ) -> None:
        self._weights = checked_weights(weights, self._layers(scaler))
        self._scaler, self.training, self._usual_lot = scaler, training, usual_lot
        self.fitness, self.history, self._offered = None, np.zeros(0), None

    def _store(self) -> files.Stored:
        arrays = {"weights": self.weights, "history": self.history}
        arrays |= self._scaler.arrays() if self._scaler else {}
        return files.Stored(self.kind, {"fitness": self.fitness}, arrays)

    def _restore(self, stored: files.Stored) -> None:
        arrays, fitness = stored.arrays, stored.settings["fitness"]
        scaler = Scaler.from_arrays(arrays, 1)
        first, chosen = np.split(scaler.columns - _FIRST, [_OSCILLATORS])
        fits = scaler.size == len(self.pipeline.names) and (chosen >= 0).all()
        if not (fits and first.tolist() == [-2, -1]):
            raise InputError("the scaling does not fit the features")
        self._adopt(arrays["weights"], scaler, self.training, self._usual_lot)
        self.fitness = None if fitness is None else checks.number("fitness", fitness)
        self.history = arrays["history"].ravel()


def _within(hours: tuple[int, int], seconds: Seconds) -> NDArray[np.bool_]:
    first, last = hours
    return (seconds // 3600 - first) % 24 < ((last - first) % 24 or 24)


def _scaler_of(own: Floats, places: Sequence[int], count: int) -> Scaler:
    """The scaler for the features at `places` among `count`, whose values are `own`.

    Two standard deviations each way span -1 to 1, as 0 to 100 does for an oscillator.
    """
    fitted = [Scaler.of(column[~np.isnan(column), None], 1) for column in own.T]
    mean = np.array([50.0] * _OSCILLATORS + [one.mean[0] for one in fitted])
    factor = np.array([0.02] * _OSCILLATORS + [one.factor[0] / 2 for one in fitted])
    columns = _FIRST + np.array([*range(-_OSCILLATORS, 0), *places], np.int64)
    return Scaler(_FIRST + count, columns, mean, factor, 1)


def _narrowed(scaler: Scaler) -> Scaler:
    """The same scaler, for rows that have only the prices and the columns that it scales."""
    size = _PRICES + len(scaler.columns)
    if scaler.columns.tolist() == list(range(_PRICES, scaler.size)):
        return scaler
    return dataclasses.replace(scaler, size=size, columns=np.arange(_PRICES, size))
