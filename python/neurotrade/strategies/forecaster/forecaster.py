"""`Forecaster`: its training, its forecasts and its signals."""

import copy
import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade._core.features import FLAT
from neurotrade.features import listing
from neurotrade.features.broad import USUAL_MOVE
from neurotrade.features.feature import Feature
from neurotrade.features.pipeline import FeatureTable, Pipeline, Window, pipeline_of
from neurotrade.features.scaler import Scaler
from neurotrade.live.stream import ModelStream
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Floats, Seconds
from neurotrade.nn.memory import Floats as Singles
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.progress import Progress
from neurotrade.runtime.settings import setting
from neurotrade.strategies.forecaster import pooling, regressors, search
from neurotrade.strategies.forecaster.donors import Donor, opened_donor
from neurotrade.strategies.forecaster.effects import Bins, Effects, quantiles_of
from neurotrade.strategies.forecaster.inputs import SCALED_LIMIT, Inputs, inputs_of, scaler_for
from neurotrade.strategies.forecaster.problem import Columns, InputTable, Parts, Problem
from neurotrade.strategies.forecaster.targets import Targets
from neurotrade.strategies.forecaster.thresholds import Thresholds, best_thresholds
from neurotrade.strategies.model import Model
from neurotrade.strategies.signals import SignalModel, Signals, SignalSettings
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.markets import naming
from neurotrade.trading.trained_on import Training

if TYPE_CHECKING:
    from neurotrade.export.expert.program import ModelCode, Part
    from neurotrade.nn.onnx.graph import OnnxGraph

_FEWEST_ROWS = 40
_SAMPLE_ROWS = 2_000  # about so many rows decide the scaling and the bins
_KEPT_VALUES = 2**26  # of the inputs, at 4 bytes each
_LEAST_CHANCE = 0.5


class ForecasterSettings(SignalSettings):
    """What the forecaster sees, how it learns and when it trades.

    market: use the features of `nt.features.market()`, in addition to `features`.
    learner: a scikit-learn regressor, such as `lightgbm.LGBMRegressor()`, in place of the sparse
        regression. Such a model can be pickled, but `save` cannot write it.
    donor: an autoencoder, a classifier or a forecaster, or its file. The donor's outputs become
        further inputs. An untrained donor is trained on the forecaster's training bars. The words
        "lstm" and "dense" stand for an untrained autoencoder of that kind.
    keep: how many of the donor's layers compute those outputs; by default the encoder of an
        autoencoder, or all the layers of a classifier but the last.
    least_sharpe: stay flat unless the forecast promises this yearly Sharpe ratio after costs.
    pool: in a portfolio, learn an effect from all the symbols that share it.
    preset: not used, because the forecaster has no presets.
    seed: the seed of a `learner` or an untrained `donor`. The sparse regression needs no seed.
    device: where an untrained `donor` is trained: cpu, opencl, opencl:N or auto.
    """

    PRESETS = {}  # noqa: RUF012

    donor: Any | None = setting(None, check=opened_donor, positional=True)
    keep: int | None = setting(None, 1)
    market: bool = True
    learner: Any | None = setting(None, check=regressors.checked_learner)
    least_sharpe: float = setting(0.3, 0)
    pool: bool = True

    def check(self) -> None:
        super().check()
        if not (self.market or self.features or self.donor):
            raise InputError("With market=False the forecaster has no inputs. Give features.")
        if self.keep and not self.donor:
            raise InputError("keep counts a donor's layers, but there is no donor. Give a donor.")


class Evidence(NamedTuple):
    """What a forecaster's training has found.

    chance: the probability that the inputs say anything about the next move. With a `learner`, the
        probability that its out-of-fold forecasts were better than a forecast of 0.
    expected_sharpe: the yearly Sharpe ratio after costs, if the forecast is right on average.
    training_sharpe: the Sharpe ratio that the same trades really had on the training bars.
    """

    chance: float
    expected_sharpe: float
    training_sharpe: float


class ForecasterStream(ModelStream):
    @property
    def forecast(self) -> float:
        """The next bar's expected move, as a share of the price. It is NaN during the warm-up."""
        return self.model._forecast_after(self._window.rows) if self.ready else math.nan


class Forecaster(SignalModel):
    """Forecasts the next bar's move, and trades when that move is likely to pay the costs.

    If the training finds no evidence, the forecaster stays flat, and `summary()` says why.

    evidence: what the training has found. It has the `chance` of any effect, the `expected_sharpe`
        ratio after costs, and the `training_sharpe` ratio that the same trades really had.
    shares_with: the other symbols of its portfolio that have one of its effects too.
    """

    kind = "forecaster"
    retrain_every = "1w"
    config: ForecasterSettings

    def _forget(self) -> None:
        self.evidence = Evidence(0.0, 0.0, 0.0)
        self.shares_with: tuple[str, ...] = ()
        self._learned: Effects | regressors.Regressors | None = None
        self._thresholds = Thresholds.never()
        self._given_donor: Donor | None = None  # as the last fit left it
        self._stored_features: Any = None  # those of a file, if `market()` has changed since

    @property
    def fitted(self) -> bool:
        return self._learned is not None

    @property
    def abstains(self) -> bool:
        """Whether it stays flat, because the training found nothing that is worth trading."""
        return self.fitted and bool(self._why_flat())

    @property
    def restorable(self) -> bool:
        return super().restorable and self.learner is None

    @property
    def ignores_seed(self) -> bool:
        """Internal: whether every seed gives the same model, so that a sweep needs only one."""
        return self.restorable and not self.donor

    @property
    def window(self) -> int:
        """Internal: the number of bars whose features it looks at."""
        return self._donor.window if self._donor else 1

    @property
    def warmup(self) -> None:
        """None, which means all earlier bars. The slowest features remember thousands of bars."""
        return None

    @property
    def pipeline(self) -> Pipeline:
        if not (self.donor or self._stored_features):
            return self._inputs.pipeline
        given = self._donor.features if self._donor else ()
        return pipeline_of((*self._features, *given, USUAL_MOVE))

    @property
    def _input_names(self) -> tuple[str, ...]:
        given = range(self._donor.outputs if self._donor else 0)
        return *map(str, self._features), *(f"donor's output {n}" for n in given)

    def fit(self, bars: Bars, broker: Broker | None = None, progress: bool | None = None) -> Self:
        """Train on all of `bars`. The broker's costs decide which forecasts are worth a trade."""
        draft, broker = self._draft(bars, broker, progress)
        problem = draft._problem(bars, broker, progress, _KEPT_VALUES)
        draft._learn(problem, search.ALONE, bars, broker, progress)
        vars(self).update(vars(draft))
        return self

    @property
    def pools(self) -> bool:
        """Internal: whether a portfolio's symbols are trained by `fit_pooled`."""
        # A donor's outputs and a learner's weights mean something else on each symbol.
        return self.pool and self.learner is None and not self.donor

    def fit_pooled(
        self, markets: Mapping[str, Bars], brokers: Mapping[str, Broker]
    ) -> dict[str, Self]:
        """Internal: a model for each symbol, with the effects that it shares with others."""
        models = {}
        for names in pooling.comparable(markets):
            bars, room = [markets[name] for name in names], _KEPT_VALUES // len(names)
            drafts, problems = [], []
            for name in names:
                with naming(name):
                    draft, broker = self._draft(markets[name], brokers[name], None)
                    problems.append(draft._problem(markets[name], broker, None, room))
                    drafts.append((draft, broker))
            found = pooling.shared_effects(problems, [one.seconds[1:] for one in bars])
            for place, (draft, broker) in enumerate(drafts):
                draft._learn(problems[place], found[place], bars[place], broker, None)
                draft.shares_with = tuple(names[other] for other in sorted(found[place].others))
                # The other symbols' bars count as seen, even if it takes no effect from them.
                draft.training = draft.training.including(*(one.training for one, _ in drafts))
                models[names[place]] = draft
        return {name: models[name] for name in markets}

    def _draft(self, bars: Bars, broker: Broker | None, show: bool | None) -> tuple[Any, Broker]:
        """A copy that is ready to learn from these bars, and the broker for them."""
        broker, draft = as_broker(broker).for_bars(bars), copy.copy(self)
        draft._forget()
        draft._scaler, draft._usual_lot = None, self._lot_for(bars, broker)
        draft._given_donor = draft._donor and draft._donor.trained(bars, broker, show)
        seen = draft._given_donor.model.training if draft._given_donor else None
        draft.training = Training.of(bars, broker).including(seen)
        draft.pipeline.check(bars)
        return draft, broker

    def predict(self, bars: Bars) -> Floats:
        """For each closed bar, the expected move to the next close, as a difference of prices.
        The values are NaN during the warm-up.
        """
        self._require_fit()
        require_bars(bars)
        self._check_volume(bars)
        self.pipeline.check(bars)
        window, parts = self._window(bars.timeframe), [np.zeros(0)]
        for rows, table in window.tables(bars, self._precision):
            parts.append(self._forecasts(table, self.window - 1, rows.stop - rows.start))
        return np.concatenate(parts) * bars.close

    def inputs(self, bars: Bars) -> Singles:
        """Each bar's features before scaling, as (bars, columns). The ONNX file takes these."""
        return self._table(bars).rows

    def stream(self) -> ForecasterStream:
        self._require_fit()
        return ForecasterStream(self)

    def why_no_trades(self, bars: Bars) -> str:
        return self._why_flat() or (
            "No forecast was strong enough to pay the costs of a trade. Test on more bars."
        )

    @property
    def _donor(self) -> Donor | None:
        if self._given_donor or not self.donor:
            return self._given_donor
        return Donor.of(self.donor, self.keep, self.seed, self.device)

    @property
    def _inputs(self) -> Inputs:
        return inputs_of(self.features, self.market, self._donor.outputs if self._donor else 0)

    @property
    def _features(self) -> tuple[Feature, ...]:
        return self._stored_features or self._inputs.features

    def _unscaled(self, table: FeatureTable, first: int, count: int) -> Singles:
        """The learner's inputs for so many rows from `first` on. Further columns may follow."""
        rows, own = table.rows[first : first + count], len(self._features)
        if not self._donor:
            return rows
        given = self._donor.describe(
            FeatureTable(table.rows[:, own:-1], table.warmup), first, count
        )
        return np.hstack([rows[:, :own], given, rows[:, -1:]], dtype=np.float32)

    def _problem(self, bars: Bars, broker: Broker, show: bool | None, room: int) -> Problem:
        """Also settles the scaling. The problem keeps at most `room` input values."""
        inputs, count = self._inputs, len(bars) - 1
        keep = self.learner is not None or count * len(inputs.levels) <= room
        warmup, kept, rng, samples = 0, [], np.random.default_rng(0), []
        with Progress("Computing the features", count, show) as progress:
            for rows, table in self._window(bars.timeframe).tables(bars[:count], self._precision):
                warmup = max(warmup, table.warmup and rows.start + table.warmup)
                part = self._unscaled(table, self.window - 1, rows.stop - rows.start)
                progress.update(rows.stop)
                kept += [(rows, part)] * keep
                picked = rng.random(len(part)) * count < _SAMPLE_ROWS
                samples.append(part[picked & (np.arange(rows.start, rows.stop) >= warmup)])
            targets = Targets.of(bars, broker, warmup) if count > 0 else None
            if not targets or targets.usable.sum() < _FEWEST_ROWS:
                raise InputError(
                    f"{len(bars):,} bars are too few. After the warm-up of the features, a "
                    f"forecaster needs at least {_FEWEST_ROWS} bars in which the price moves. "
                    "Give more bars."
                )
            sample = np.concatenate(samples)
            self._scaler = scaler = scaler_for(sample, inputs.levels)
            for place, (rows, part) in enumerate(kept):  # so that the table never exists twice
                kept[place] = rows, scaler.apply(part)
        shape, compute = (count, len(inputs.levels)), partial(self._scaled, bars[:count], scaler)
        bins = Bins.of(scaler.apply(quantiles_of(sample)), inputs.levels)
        priors = inputs.priors * (scaler.factor != 0)[:, None]
        return Problem(InputTable(compute, shape, room, kept), targets, bins, priors)

    def _scaled(self, bars: Bars, scaler: Scaler, columns: Columns) -> Parts:
        """Computes only the features of these columns, unless a donor's outputs are among them."""
        features = self._features
        scaler = replace(
            scaler, columns=columns, mean=scaler.mean[columns], factor=scaler.factor[columns]
        )
        if columns[-1] >= len(features):
            for rows, table in self._window(bars.timeframe).tables(bars, self._precision):
                part = self._unscaled(table, self.window - 1, rows.stop - rows.start)
                yield rows, scaler.apply(part)
        else:
            scaler = replace(scaler, size=len(columns), columns=np.arange(len(columns)))
            window = Window(Pipeline(features[column] for column in columns), 1, bars.timeframe)
            for rows, table in window.tables(bars, self._precision):
                yield rows, scaler.apply(table.rows)

    def _learn(
        self,
        problem: Problem,
        shared: search.Shared,
        bars: Bars,
        broker: Broker,
        show: bool | None,
    ) -> None:
        targets = problem.targets
        if self.learner is None:
            self._learned, chance, forecasts = search.search(problem, shared)
        else:
            whole = np.concatenate([part for _, part in problem.table.whole()])
            self._learned, t, forecasts = regressors.cross_fit(
                self.learner, whole, targets, self.seed, show
            )
            chance = (1 + math.erf(t / math.sqrt(2))) / 2
        promise = best_thresholds(forecasts, targets, bars, broker)
        self.evidence = Evidence(float(chance), promise.expected, promise.realised)
        self._thresholds = Thresholds.never() if self._why_flat() else promise.thresholds

    def _why_flat(self) -> str | None:
        chance, expected, realised = self.evidence
        if chance < (_LEAST_CHANCE if self.learner is None else regressors.LEAST_CHANCE):
            return (
                "The forecaster found no evidence that its inputs say anything about the next "
                "move, so it stays flat. Try more bars or other features."
            )
        if expected < max(self.least_sharpe, 1e-9):
            return (
                "The forecaster found an effect, but the effect is too small for the costs. It "
                f"promises a Sharpe ratio of only {expected:.2f} after costs. So the model "
                "stays flat."
            )
        if realised <= 0:
            return (
                "The forecaster found an effect in the usual moves, but the large moves go the "
                "other way. Its trades lose money even on the training bars, so it stays flat."
            )
        return None

    def _require_fit(self) -> tuple[Scaler, Any]:
        if not (self._scaler and self._learned):
            raise self._not_fitted()
        return self._scaler, self._learned

    def _forecasts(self, table: FeatureTable, first: int, count: int) -> Floats:
        """The forecasts for so many rows from `first` on, as shares of the price."""
        scaler, learned = self._require_fit()
        ready = min(max(first, table.warmup + self.window - 1), first + count)
        forecasts = np.full(count, np.nan)
        if rest := first + count - ready:
            inputs = self._unscaled(table, ready, rest)
            forecasts[-rest:] = learned.predict(scaler.apply(inputs)) * inputs[:, -1]
        return forecasts

    def _forecast_after(self, rows: NDArray[Any]) -> float:
        return self._forecasts(FeatureTable(rows.astype(np.float32), 0), len(rows) - 1, 1).item()

    def _signals(self, table: FeatureTable, first: int, next_times: Seconds) -> Signals:
        if math.isinf(self._thresholds.enter):
            return np.full(len(next_times), FLAT, np.int8)
        return self._thresholds.signals(self._forecasts(table, first, len(next_times)), next_times)

    def _bar_signal(self) -> Callable[[NDArray[Any], int], int]:
        def signal(rows: NDArray[Any], next_time: int) -> int:
            forecast = np.array([self._forecast_after(rows)])
            return self._thresholds.signals(forecast, np.array([next_time])).item()

        return signal

    @property
    def _needs_volume(self) -> bool:
        own = len(self._features)
        used = set(self._learned.inputs_used if self._learned else ())
        donated = self._donor and self._donor.model._needs_volume and max(used, default=0) >= own
        return bool(
            donated or used.intersection(p for p in self.pipeline.using("volume") if p < own)
        )

    def _inputs_used(self) -> list[str]:
        names, used = self._input_names, self._require_fit()[1].inputs_used
        return [] if self._why_flat() else [names[place] for place in used]

    def _without(self, name: str, bars: Bars) -> Self:
        changed = copy.copy(self)
        changed._learned = self._require_fit()[1].without(self._input_names.index(name))
        return changed

    def _outcome(self) -> str:
        lines = []
        if isinstance(self._learned, Effects) and self.evidence.chance >= _LEAST_CHANCE:
            chance = min(self.evidence.chance, 0.99)
            lines.append(
                f"The chance that the training bars hold a real pattern is {chance:.0%}. The "
                "strongest effects are:"
            )
            lines += (f"- {words}" for words in self._learned.in_words(self._input_names, 3))
            if self.shares_with:
                lines.append(f"It has learned together with {', '.join(self.shares_with)}.")
        promise = (
            f"If the pattern lasts, it promises a Sharpe ratio of "
            f"{self.evidence.expected_sharpe:.1f} after costs."
        )
        return "\n".join([*lines, self._why_flat() or promise])

    def _own_effects(self, wanted: str) -> Effects:
        if not isinstance(learned := self._require_fit()[1], Effects):
            raise InputError(
                f"A forecaster with learner={type(self.learner).__name__}(...) has no {wanted}, "
                "because that would hold the learner's code. Pickle the model instead."
            )
        return learned

    def _add_to_expert(self, program: "ModelCode") -> "Part":
        from neurotrade.strategies.forecaster.expert import add_forecaster

        return add_forecaster(program, self)

    def _export(self, graph: "OnnxGraph") -> dict[str, Any]:
        from neurotrade.export.onnx import add_window
        from neurotrade.strategies.forecaster.onnx import add_forecast

        self._own_effects("ONNX form")
        bars = add_window(graph, self.window, self.pipeline.names)
        unit = graph.slice(graph.reshape(bars, (1, -1)), -1, sys.maxsize)
        graph.output(
            "forecast",
            graph("Mul", add_forecast(graph, self, bars), unit),
            (1, 1),
            "The next bar's expected move, as a share of the price. Let `more` be `enter` times "
            "the surcharge of the next bar's hour. Buy when the forecast is above enter + more, "
            "and stay long while it is above leave - more. Selling is the mirror image. "
            "If the metadata has no `enter`, stay flat.",
        )
        return self._thresholds.to_json()

    def _store(self) -> files.Stored:
        effects, scaler = self._own_effects("file"), self._require_fit()[0]
        facts: dict[str, Any] = {
            "evidence": self.evidence,
            "shares with": self.shares_with,
            "thresholds": self._thresholds.to_json(),
        }
        own = self._stored_features
        facts["inputs"] = listing.to_json(own) if own else self._inputs.listed
        parts = {"trained donor": self._donor.model.to_stored()} if self._donor else {}
        return files.Stored(self.kind, facts, {**effects.arrays(), **scaler.arrays()}, parts)

    def _restore(self, stored: files.Stored) -> None:
        facts = stored.settings
        self.evidence = Evidence._make(checks.number("evidence", x) for x in facts["evidence"])
        self.shares_with = tuple(map(str, facts.get("shares with", ())))
        if self.donor:
            self._given_donor = Donor(Model.from_stored(stored.parts["trained donor"]), self.keep)
        if facts["inputs"] != self._inputs.listed:
            self._stored_features = listing.checked_features("inputs", facts["inputs"])
        self._scaler = Scaler.from_arrays(stored.arrays, SCALED_LIMIT)
        self._learned, self._thresholds = (
            Effects.from_arrays(stored.arrays),
            Thresholds.from_json(facts["thresholds"]),
        )
        self._forecast_after(np.zeros((self.window, len(self.pipeline.names))))  # checks the sizes
