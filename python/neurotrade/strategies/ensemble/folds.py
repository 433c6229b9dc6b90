"""Each member trains without one fold of the bars, and is tested on that fold."""

import itertools
import math
from typing import Any, NamedTuple

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.market.validation import PRICES, Floats
from neurotrade.strategies.forecaster.targets import Targets
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker


class HeldOut(NamedTuple):
    """A member's back-test on its fold, with a value for each bar."""

    cents: Floats
    steps: Floats  # the signed volume after the open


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
        return HeldOut(*np.zeros((2, fold.stop - fold.start)))
    ledger = backtest(model, bars, broker, fold.start, fold.stop).ledger
    cents = np.diff(ledger.equity_cents, prepend=round(100 * broker.deposit))
    after_ruin = 0, fold.stop - fold.start - len(cents)
    return HeldOut(np.pad(cents, after_ruin), np.pad(ledger.steps, after_ruin))


def evidence_of(tests: list[HeldOut], bars: Bars, broker: Broker) -> tuple[float, float]:
    """The t statistic of the gains in the first folds, and their sum in money.

    On the rollover's bars the costs count, but not the move, which nobody can trade.
    """
    count = sum(len(test.cents) for test in tests)
    cents, steps = (
        np.pad(np.concatenate(one), (0, len(bars) - count)) for one in zip(*tests, strict=True)
    )
    targets, close = Targets.of(bars, broker), bars.close
    worths = (broker.step_cents(bars) * broker.symbol.points_per_price)[
        1:
    ]  # a step's value of a price move of 1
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
