"""The bars that an Expert Advisor checks itself on, and what the model makes of them."""

import copy
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurotrade.export.expert.program import Part, listed
from neurotrade.features.feature import Feature
from neurotrade.features.pipeline import Pipeline
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.validation import PRICES
from neurotrade.trading.account import Account
from neurotrade.trading.decision import Decision
from neurotrade.trading.trained_on import Training

_START = 1_704_585_600  # a Sunday, on which bars of any length can open
_DIFFERENT_BARS = 256
_LEAST_CHECKED = 48
_PRICE = 110_000  # in points, as for most currencies
_TOLERANCE = 1e-3  # of the largest output. Rounding makes up to about 1e-5


class SelfCheck(NamedTuple):
    """`bars` and `results` are rows of MQL5. The first result is that of bar number `first`."""

    start: int
    points_per_price: int
    bars: list[str]
    first: int
    results: list[str]
    tolerance: str


def made_up_bars(members: Sequence[Any]) -> Bars:
    """Random bars, because a model does not keep its training bars. They end at the price at which
    they begin, so a long warm-up can repeat them.
    """
    seen, random, count = members[0].training, np.random.default_rng(0), _DIFFERENT_BARS
    size = min(100 * math.sqrt(seen.timeframe / times.HOUR), 1_000)
    moves = random.normal(0, size, count)
    close = np.rint(_PRICE + np.cumsum(moves - moves.mean()))
    opens, wicks = np.roll(close, 1), np.rint(random.exponential(size / 2, (2, count)))
    points = {"open": opens, "high": np.maximum(opens, close) + wicks[0]}
    points |= {"low": np.minimum(opens, close) - wicks[1], "close": close}
    columns = {name: one / _points_per_price(seen) for name, one in points.items()}
    columns["volume"] = np.rint(random.lognormal(7.5, 0.5, count))
    own = dict.fromkeys(n for one in members for n in one.pipeline.columns if n not in columns)
    extra = {name: random.normal(size=count).round(3) for name in own}
    warmup = max(one.pipeline.warmup(seen.timeframe) + window_of(one) for one in members)
    rows = np.arange(warmup + count + 1)
    stamps = (_START + seen.timeframe * rows).astype("M8[s]")
    bars = Bars.from_arrays({"time": stamps, **{n: v[rows % count] for n, v in columns.items()}})
    return bars.assign(**{name: values[rows % count] for name, values in extra.items()})


def _points_per_price(training: Training) -> int:
    return round(10**training.digits / training.price_scale)


def window_of(model: Any) -> int:
    return int(model._rule().window)


def warmups(features: Sequence[Feature], bars: Bars) -> list[int]:
    """The number of bars without a value, for each feature."""
    return np.isnan(Pipeline(features).table(bars).rows).sum(axis=0).tolist()


def self_check(
    model: Any, parts: Sequence[Part], ready: Sequence[int], bars: Bars, own: Sequence[str]
) -> SelfCheck:
    """`ready` has the first bar on which each member has an output."""
    first, stop = min(ready), max(ready) + max(_DIFFERENT_BARS // len(parts), _LEAST_CHECKED)
    pairs = zip(parts, ready, strict=True)
    outputs = np.hstack([part.expected(bars[: stop + 1], start) for part, start in pairs])
    outputs, acts = outputs[first:stop].astype(np.float32), parts[0].acts
    plain = copy.copy(model)
    plain.risk = plain.stop_loss = None  # those are inputs, which the user may change
    wishes = [
        (one.lots, one.stop_loss or 0, one.take_profit or 0) if acts else (np.sign(one.lots), 0, 0)
        for one in decisions(plain.stream(), bars[: stop + 1], first)
    ]
    # Whole numbers, which every compiler reads to the same bit.
    per_price, shown = _points_per_price(model.training), bars[:_DIFFERENT_BARS]
    whole: list[Any] = [getattr(shown, name) * per_price for name in PRICES] + [shown.volume]
    rows = zip(*np.rint(whole).astype(int), *(shown.extra[name] for name in own), strict=True)
    return SelfCheck(
        _START,
        per_price,
        list(map(listed, rows)),
        first,
        [listed([*row, *wish]) for row, wish in zip(outputs, wishes, strict=True)],
        f"{_TOLERANCE * np.nanmax(np.abs(outputs)):.3g}",
    )


def decisions(stream: Any, bars: Bars, first: int) -> Iterator[Decision]:
    """The decisions with a flat account, from bar `first` to the bar before the last."""
    account = Account(10_000)
    stream.warm_up(bars[:first], account.balance, bars.time[first])
    for row in range(first, len(bars) - 1):
        arguments = stream._arguments(bars, row)
        yield stream.update(**arguments, account=account, next_time=bars.time[row + 1])
