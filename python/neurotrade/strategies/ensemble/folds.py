"""Each member trains without one fold of the bars, and is tested on that fold."""

import itertools
import math
from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.market.validation import PRICES, Floats
from neurotrade.strategies.forecaster.targets import Targets
from neurotrade.strategies.signals import follow_sides, sides_of
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation


class HeldOut(NamedTuple):
    """A member's back-test on its fold, with a value for each bar."""

    cents: Floats
    steps: Floats  # the signed volume after the open

    @classmethod
    def of(cls, result: Result | None, fold: slice) -> Self:
        """The values are 0 without a result, and after a ruin."""
        cents, steps = np.zeros((2, fold.stop - fold.start))
        if result is not None:
            ledger, deposit = result.ledger, round(100 * result.broker.deposit)
            cents[: len(ledger.steps)] = np.diff(ledger.equity_cents, prepend=deposit)
            steps[: len(ledger.steps)] = ledger.steps
        return cls(cents, steps)


def folds_of(bars: Bars, count: int) -> list[slice]:
    ends = (len(bars) * number // count for number in range(count + 1))
    return list(itertools.starmap(slice, itertools.pairwise(ends)))


def without(bars: Bars, fold: slice, broker: Broker) -> Bars:
    """The bars without the fold. The earlier prices are scaled to meet the later prices, because
    a jump would reveal the fold's move.
    """
    rows = np.arange(len(bars))
    rest = bars[(rows < fold.start) | (rows >= fold.stop)]
    if fold.start == 0 or fold.stop == len(bars):
        return rest
    ratio = bars.close[fold.stop - 1] / bars.close[fold.start - 1]
    points, columns = broker.symbol.points_per_price, {}
    for name in (*PRICES, *(name for name in bars.extra if _is_price(bars.extra[name], bars))):
        earlier, later = np.split(rest.to_arrays()[name], [fold.start])
        columns[name] = np.append(np.maximum((earlier * ratio * points).round(), 1) / points, later)
    return rest.with_columns(columns)


def held_out(model: Any, bars: Bars, fold: slice, broker: Broker) -> HeldOut:
    if getattr(model, "abstains", False):
        return HeldOut.of(None, fold)
    return HeldOut.of(backtest(model, bars, broker, fold.start, fold.stop), fold)


def held_out_together(
    models: Sequence[Any], bars: Bars, folds: Sequence[slice], broker: Broker
) -> list[HeldOut]:
    """`held_out` for each of some signal models. Their features are computed only once."""
    tests = [HeldOut.of(None, fold) for fold in folds[: len(models)]]
    if active := {n: one for n, one in enumerate(models) if not getattr(one, "abstains", False)}:
        sides, long = sides_of([*active.values()], bars, slice(1, folds[max(active)].stop), {})
        for number, own in zip(active, sides, strict=True):
            fold = folds[number]
            simulation = Simulation(bars[: fold.stop], broker, fold.start)
            simulation.advance(int(fold.start == 0))  # no closed bar comes before the first
            follow_sides(simulation, own[simulation.cursor - 1 : fold.stop - 1], long)
            tests[number] = HeldOut.of(simulation.finish(), fold)
    return tests


def evidence_of(tests: list[HeldOut], bars: Bars, broker: Broker) -> tuple[float, float]:
    """The t-statistic of the gains in the first folds, and their sum in money.

    On the rollover's bars the costs count, but not the move, which nobody can trade.
    """
    count = sum(len(test.cents) for test in tests)
    cents, steps = (
        np.pad(np.concatenate(one), (0, len(bars) - count)) for one in zip(*tests, strict=True)
    )
    targets, close = Targets.of(bars, broker), bars.close
    # What a price move of 1 is worth to one lot step, in cents.
    worths = broker.step_cents(bars)[1:] * broker.symbol.points_per_price
    gaps, bodies = bars.open[1:] - close[:-1], (close - bars.open)[1:]
    uncounted = np.where(
        targets.usable,
        steps[1:] * close[:-1] * (np.diff(np.log(close)) - targets.moves * targets.unit),
        steps[:-1] * gaps + steps[1:] * bodies,
    )
    gains = cents[1:] - worths * uncounted
    # A gain on a quiet bar is stronger evidence than the same gain on a volatile bar.
    risks = np.where(targets.usable, targets.noise, 1) * targets.unit * close[:-1] * worths
    scaled = np.divide(gains, risks, np.zeros_like(gains), where=risks > 0)
    return float(scaled.sum()) / (math.sqrt(np.sum(scaled**2)) or 1), round(gains.sum()) / 100


def _is_price(column: Floats, bars: Bars) -> bool:
    """Whether a column stays near the price, as a moving average does."""
    distances = np.abs(column - bars.close)[~np.isnan(column)]
    return bool(distances.sum() < len(distances) * min(bars.close.std(), bars.close.mean() / 2))
