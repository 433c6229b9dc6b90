"""`MLPAdvisor`: its settings, its training and its back-test."""

import copy
import math
import re
from collections.abc import Iterable, Mapping
from dataclasses import KW_ONLY, dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade._core import mlp as core
from neurotrade.market.bars import Bars
from neurotrade.market.indicators import APPLIED_PRICES
from neurotrade.market.validation import Floats
from neurotrade.optimize import METHODS, Objective
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_POPULATION_BYTES
from neurotrade.strategies.advisor.network import (
    MLP,
    Layers,
    checked_weights,
    layer_sizes,
    weight_count,
)
from neurotrade.strategies.advisor.search import SCORES, Search
from neurotrade.strategies.advisor.stream import AdvisorStream
from neurotrade.strategies.model import Model
from neurotrade.strategies.user_features import Scaling, feature_names
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.strategy import Decision, Training

_ARTICLE_LOT = 0.01
_FEATURE_REACH = 2  # standard deviations, which span the same -1 to 1 as the other inputs
_MAX_INPUT_BYTES = 4 * 2**30


@dataclass(frozen=True)
class _Context:
    """What weights need in order to mean the same as where they were found."""

    scaling: Scaling
    lot: float
    training: Training | None


@dataclass(eq=False, repr=False)
class MLPAdvisor(Model):
    """Buys when its network's output is above `threshold`, sells when it is below `-threshold`,
    and is flat outside `hours`. The defaults are the article's.

    hidden: neurons in each hidden layer, such as "4|6|2".
    window: how many closed bars the network sees.
    hours: trade from the first hour up to the second; "22-6" wraps midnight, "0-24" is always.
    threshold: how far from 0 the output must be for a signal, up to 1.
    lot: by default the symbol's smallest.
    optimizer: the population method that searches the weights.
    evaluations: how many candidates to try.
    seed: of the search.
    features: names of further columns of the bars for the network to see.
    score: the figure to maximize: net_profit, profit_factor, sharpe_ratio or recovery_factor.
    population: how many candidates make a generation.
    device: where the search runs: cpu, opencl or auto. A GPU needs a population of thousands.
    stop_loss: in points.
    take_profit: in points.
    warm_start: let each retraining start from the last weights.
    rsi_period: of the RSI input.
    rsi_price: its applied price.
    stochastic: the %K period and the slowing of the Stochastic input.
    """

    kind = "mlp"
    retrain_every = "12h"

    hidden: Layers = (1, 1)
    window: int = 3
    hours: tuple[int, int] = (3, 12)
    threshold: float = 0.5
    lot: float | None = None
    optimizer: str = "cla"
    evaluations: int = 5_000
    seed: int = 0
    _: KW_ONLY
    features: Iterable[str] = ()
    score: str = "net_profit"
    population: int = 50
    device: str = "cpu"
    stop_loss: float | None = None
    take_profit: float | None = None
    warm_start: bool = False
    rsi_period: int = 14
    rsi_price: str = "typical"
    stochastic: tuple[int, int] = (5, 3)

    def __post_init__(self) -> None:
        self.hidden = self._hidden = layer_sizes("hidden", self.hidden)
        self.window = checks.whole_number("window", self.window, 1, 10_000)
        self.hours = _pair("hours", self.hours, 0, 24)
        if self.hours[0] in (self.hours[1], 24):
            raise InputError(f"hours={self.hours} holds no hour. (0, 24) trades all day.")
        self.threshold = checks.number("threshold", self.threshold, 0, 1)
        for name in ("lot", "stop_loss", "take_profit"):
            if (value := getattr(self, name)) is not None:
                setattr(self, name, checks.number(name, checks.positive(name, value), 0, 10**12))
        self.optimizer = checks.choice("optimizer", self.optimizer, METHODS)
        self.population = checks.whole_number("population", self.population, 1)
        self.evaluations = checks.whole_number("evaluations", self.evaluations, self.population)
        self.seed = checks.seed(self.seed)
        self.features = self._features = feature_names(self.features)
        self.score = checks.choice("score", self.score, SCORES)
        self.device = checks.device(self.device)
        plain = self.score == "net_profit" and not (self.stop_loss or self.take_profit)
        if not plain and self.device not in ("cpu", "auto"):
            raise InputError('OpenCL scores only net profit, without stops. Use device="cpu".')
        self.warm_start = checks.flag("warm_start", self.warm_start)
        self.rsi_period = checks.whole_number("rsi_period", self.rsi_period, 1, 100_000)
        self.rsi_price = checks.choice("rsi_price", self.rsi_price, APPLIED_PRICES)
        self.stochastic = _pair("stochastic", self.stochastic, 1, 100_000)
        if 8 * self.population * (count := weight_count(self.layers)) > MAX_POPULATION_BYTES:
            raise InputError(
                f"{self.population:,} candidates of {count:,} weights are past the limit of "
                "1 GiB per population. Use smaller layers or a smaller population."
            )
        self.fitness: float | None = None  # the score of a back-test on the training bars
        self.history: Floats = np.zeros(0)  # the best score after each generation
        self._weights: Floats | None = None
        self._context: _Context | None = None  # of the weights
        self._offered: _Context | None = None  # of the last objective()
        self._start: Floats | None = None

    @property
    def layers(self) -> tuple[int, ...]:
        """The sizes of the network, from its inputs to its one output."""
        return (self.window * (6 + len(self._features)), *self._hidden, 1)

    @property
    def warmup(self) -> int:
        """The closed bars before the first signal, if the features have no longer warm-up."""
        return max(self.rsi_period, sum(self.stochastic) - 2) + self.window

    @property
    def feature_range(self) -> tuple[Floats, Floats]:
        """Each feature's centre and reach: the network sees (value - centre) / reach."""
        return self._scaling.mean, _FEATURE_REACH * self._scaling.deviation

    @property
    def weights(self) -> Floats:
        """In the article's flat layout. Weights that are assigned count as trained on the bars of
        the last `objective` call.
        """
        if self._weights is None:
            raise self._not_fitted()
        return self._weights

    @weights.setter
    def weights(self, weights: ArrayLike) -> None:
        context = self._offered or self._context
        if context is None and self._features:
            raise InputError("The features have no scaling yet. Call objective(bars) or fit first.")
        self._adopt(weights, context, None, np.zeros(0))

    def fit(self, bars: Bars, broker: Broker | None = None, progress: bool | None = None) -> Self:
        """Search for the weights with the best score on all of `bars`.

        Ctrl-C leaves the model as it was, and the exception's `model` has the best weights so far.
        """
        broker = as_broker(broker).for_bars(bars)
        context = self._context_for(bars, broker)
        try:
            weights, fitness, history = self._search(bars, broker, context).run(
                method=self.optimizer,
                evaluations=self.evaluations,
                population=self.population,
                seed=self.seed,
                start=self._start,
                progress=progress,
            )
        except KeyboardInterrupt as interrupt:
            if (best := getattr(interrupt, "best", None)) and best.value > -math.inf:
                vars(interrupt)["model"] = unfinished = self.replace()
                unfinished._adopt(best.x, context, best.value, best.history)
            raise
        self._adopt(weights, context, fitness if fitness > -math.inf else 0.0, history)
        if fitness == -math.inf:
            backtest(self, bars, broker)  # which warns with the reason
        return self

    def retrained(self, bars: Bars, broker: Broker | None = None) -> Self:
        successor = self.replace()
        successor._start = self._weights if self.warm_start else None
        successor.fit(bars, broker)._start = None
        return successor

    def objective(self, bars: Bars, broker: Broker | None = None) -> Objective:
        """A function from (candidates, weights) to the score of each; 0 if it never trades."""
        broker = as_broker(broker).for_bars(bars)
        context = self._context_for(bars, broker)
        if self._context:
            context = replace(self._context, training=context.training)
        objective = self._search(bars, broker, context).objective(idle=0)
        vars(objective)["recipe"] = copy.copy(self).objective, (bars, broker)
        # Whoever assigns weights may have looked at any of the bars so far.
        seen = [
            known.training for known in (context, self._offered, self) if known and known.training
        ]
        self._offered = replace(context, training=max(seen, key=lambda training: training.end))
        return objective

    def inputs(self, bars: Bars) -> NDArray[np.float32]:
        """(bars, inputs): what the network sees once each bar has closed; NaN in warm-up."""
        require_bars(bars)
        scaling = self._context.scaling if self._context else Scaling.of(bars, self._features)
        self._check_memory(bars)
        every_bar = closed_bars(bars, bars.features(self._features), bars.seconds)
        samples = core.Samples(self._design(scaling, hours=(0, 24)), every_bar)
        blocks = samples.inputs().reshape(-1, self.layers[0], core.BLOCK_ROWS)
        table = np.full((len(bars), self.layers[0]), np.nan, np.float32)
        table[samples.bars() - 1] = blocks.swapaxes(1, 2).reshape(-1, self.layers[0])[
            : len(samples)
        ]
        return table

    def predict(self, bars: Bars) -> NDArray[np.float32]:
        """The network's output once each bar has closed, in any hour; NaN in warm-up."""
        network, inputs = MLP(self.layers, self.weights), self.inputs(bars)
        outputs = np.full(len(bars), np.nan, np.float32)
        ready = ~np.isnan(inputs[:, 0])
        outputs[ready] = network(inputs[ready])[:, 0]
        return outputs

    def stream(self) -> AdvisorStream:
        lot = self._lot(_ARTICLE_LOT)
        long, short = (Decision(side * lot, self.stop_loss, self.take_profit) for side in (1, -1))
        return AdvisorStream(self, self._features, self._advisor(), (Decision(0.0), long, short))

    def to_mql5(self, path: files.PathLike) -> None:
        """Write an MQL5 include file with the weights and the functions that apply them."""
        from neurotrade.strategies.export import mql5

        mql5.write(self, path)

    def run(self, simulation: Simulation, stop: int) -> None:
        if simulation.cursor == 0 < stop:
            simulation.advance()  # no closed bar comes before the first
        if stop <= simulation.cursor:
            return
        # The advisor of the last fold hands over its indicators and its position.
        key = (
            self.kind,
            self.window,
            self._features,
            self.rsi_period,
            self.rsi_price,
            self.stochastic,
        )
        advisor, bars = self._advisor(), simulation.bars
        if key in simulation.memo:
            columns, first, state = simulation.memo[key]
            advisor.load(state)
        else:
            columns, first = closed_bars(bars, bars.features(self._features), bars.seconds[1:]), 0
        sides = advisor.run(tuple(column[first : stop - 1] for column in columns))
        simulation.memo[key] = columns, stop - 1, advisor.save()
        lots = sides[simulation.cursor - 1 - first :] * self._lot(simulation.broker.symbol.min_lot)
        simulation.follow(lots, self.stop_loss, self.take_profit)

    def training_curves(self) -> dict[str, Floats]:
        return {f"best {self.score.replace('_', ' ')}": self.history} if len(self.history) else {}

    def why_no_trades(self, bars: Bars) -> str:
        if not self.weights.any():
            return "All weights are zero, so the network gives no signal."
        return self._why_no_samples(bars) or (
            f"In the trading hours the network's output never passed the threshold of "
            f"{self.threshold:g}. Lower it, or train with more evaluations."
        )

    def _why_no_samples(self, bars: Bars) -> str | None:
        hours = (bars.seconds // 3600 - self.hours[0]) % 24
        if len(bars) <= self.warmup:
            return (
                f"{len(bars):,} bars are too few: the indicators and the window take "
                f"{self.warmup:,} before the first trade. Give more bars."
            )
        if not (hours[self.warmup :] < ((self.hours[1] - self.hours[0]) % 24 or 24)).any():
            return (
                f"No bar after the warm-up opens in the trading hours, {self.hours[0]}:00 to "
                f"{self.hours[1]}:00. To trade all day, as daily bars need, set hours=(0, 24) "
                "(--hours 0-24)."
            )
        return None

    def _context_for(self, bars: Bars, broker: Broker) -> _Context:
        training, lot = Training.of(bars, broker), self.lot or broker.symbol.min_lot
        return _Context(Scaling.of(bars, self._features), lot, training)

    def _search(self, bars: Bars, broker: Broker, context: _Context) -> Search:
        self._check_memory(bars)
        columns = closed_bars(bars, bars.features(self._features), bars.seconds[1:])
        samples = core.Samples(self._design(context.scaling, self.hours), columns)
        if not len(samples):
            raise InputError(
                self._why_no_samples(bars) or "The features' warm-up leaves no bar to train on."
            )
        trading = context.lot, self.stop_loss, self.take_profit
        return Search(samples, broker.quotes(bars), broker, self.score, *trading, self.device)

    def _check_memory(self, bars: Bars) -> None:
        if 4 * len(bars) * self.layers[0] > _MAX_INPUT_BYTES:
            raise InputError(
                f"{self.layers[0]:,} inputs for each of {len(bars):,} bars are past the limit of "
                "4 GiB. Use a shorter window or fewer bars."
            )

    def _design(self, scaling: Scaling, hours: tuple[int, int]) -> core.Design:
        return core.Design(
            self.window,
            self.rsi_period,
            APPLIED_PRICES.index(self.rsi_price),
            self.stochastic,
            scaling.mean.tolist(),
            (_FEATURE_REACH * scaling.deviation).tolist(),
            self._hidden,
            hours,
            self.threshold,
        )

    @property
    def _scaling(self) -> Scaling:
        if self._weights is None:
            raise self._not_fitted()
        return self._context.scaling if self._context else Scaling(np.zeros(0), np.ones(0))

    def _advisor(self) -> core.Advisor:
        return core.Advisor(self._design(self._scaling, self.hours), self.weights)

    def _lot(self, smallest: float) -> float:
        return self.lot or (self._context.lot if self._context else smallest)

    def _adopt(
        self, weights: ArrayLike, context: _Context | None, fitness: float | None, history: Floats
    ) -> None:
        self._weights = checked_weights(weights, self.layers)
        self._context, self._offered = context, None
        self.training = context.training if context else None
        self.fitness, self.history = fitness, history

    def _store(self) -> tuple[Mapping[str, Any], files.Arrays]:
        arrays = {"weights": self.weights, "history": self.history}
        if not self._context:
            return {"fitness": None, "lot": None}, arrays
        learned = {"fitness": self.fitness, "lot": self._context.lot}
        return learned, {**arrays, **self._context.scaling.arrays()}

    def _restore(self, learned: Mapping[str, Any], arrays: files.Arrays) -> None:
        context = None
        if self.training or self._features:
            scaling = Scaling.from_arrays(arrays, self._features)
            context = _Context(scaling, checks.positive("lot", learned["lot"]), self.training)
        self._adopt(arrays["weights"], context, learned["fitness"], arrays["history"])


def closed_bars(bars: Bars, features: Floats, next_time: NDArray[np.int64]) -> tuple[Any, ...]:
    """The columns that the core takes, for as many bars as have a `next_time`."""
    columns = (next_time, bars.open, bars.high, bars.low, bars.close, features)
    return tuple(column[: len(next_time)] for column in columns)


def _pair(name: str, given: Any, least: int, most: int) -> tuple[int, int]:
    if isinstance(given, str) and (
        match := re.fullmatch(r" *(\d{1,9}) *[-,|] *(\d{1,9}) *", given)
    ):
        given = int(match[1]), int(match[2])
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(
            f'{name} must be two whole numbers, like (3, 12) or "3-12", not {given!r}.'
        )
    first, second = (checks.whole_number(name, number, least, most) for number in given)
    return first, second
