"""`check_lookahead`: does a feature or a signal depend on bars that come after it?"""

import copy
import inspect
import warnings
import zlib
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade.evaluate import screening
from neurotrade.live.schedule import TRAINING_BARS
from neurotrade.market import asks, times
from neurotrade.market.bars import Bars
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, NeurotradeWarning
from neurotrade.runtime.progress import Progress
from neurotrade.trading import targets
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.decision import Decision
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.strategy import run_strategy
from neurotrade.trading.trained_on import broker_as_trained

Columns = dict[str, NDArray[np.floating[Any]]]  # one value for each bar

_LEAST_BARS = 20
_ALTERED_BARS = 50
# A cut costs a run over all the bars before it, so in a long history most cuts are early ones.
# With fewer early bars, the check misses leaks in features that have a long warm-up.
_EARLY_BARS = 50_000
_LATE_CUTS = 2
_BAR_COLUMNS = ("open", "high", "low", "close", "volume", "spread")


@dataclass(frozen=True)
class Leak:
    """In row `bar`, the column `name` is `value`; without the real bars after `cut`, `altered`."""

    name: str
    bar: int
    time: str
    cut: int
    value: float
    altered: float


@dataclass(frozen=True, repr=False)
class LookaheadCheck:
    """What `nt.check_lookahead` found. `if check:` is true if the check passed.

    columns: The names of the values that were compared.
    tried: The rows after which the future was removed.
    leaks: The first leak that was found in each column. A leak has the column's `name`, the row
        `bar` and its `time`, the `value` there, and the `altered` value when the real bars after
        row `cut` are removed.
    suspects: The columns of the bars that a strategy reads and that predict later moves too well.
    """

    columns: tuple[str, ...]
    tried: tuple[int, ...]
    leaks: tuple[Leak, ...]
    suspects: tuple[str, ...] = ()

    @property
    def passed(self) -> bool:
        """Whether no look-ahead was found."""
        return not (self.leaks or self.suspects)

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        tried = (
            f"The check removed the future after {len(self.tried)} different bars, from row "
            f"{self.tried[0]:,} to row {self.tried[-1]:,}."
        )
        if self.passed:
            names = ", ".join(self.columns[:6]) + ", ..." * (len(self.columns) > 6)
            return f"No look-ahead found in {names}. {tried}"
        lines = [
            f"Look-ahead: {leak.name} in row {leak.bar:,} ({leak.time}) is {leak.value:.8g}. "
            f"Without the real bars after row {leak.cut:,}, it is {leak.altered:.8g}."
            for leak in self.leaks
        ]
        if lines:
            lines.append("Change the code so that each row uses only its own bar and earlier bars.")
        suspects = (
            f"Suspect: the column {name!r} predicts the next bars too well. Check the function "
            "that made this column."
            for name in self.suspects
        )
        return "\n".join([*lines, *suspects, tried])


def check_lookahead(
    subject: Any, bars: Bars, broker: Broker | None = None, *, cuts: int = 40, seed: int = 0
) -> LookaheadCheck:
    """Check whether a function or a strategy uses later bars.

    The check removes all bars after a chosen bar, and computes everything again. If an earlier
    value changes, that value has used the future.

    subject: A strategy, or a function that takes bars and returns values for each bar. The function
        may return an array, a table, a dict of arrays, or bars with more columns. For a strategy,
        the check compares the targets, stops and orders, and `inputs(bars)` and `predict(bars)` if
        they exist. An untrained model is first trained on half of the bars, but at most on 10,000.
    broker: The broker that a strategy trades with. By default the broker of its training.
    cuts, seed: The number of bars after which the future is removed, and the seed for their choice.
    """
    require_bars(bars)
    cuts, random = checks.whole_number("cuts", cuts, 1), np.random.default_rng(checks.seed(seed))
    if len(bars) < _LEAST_BARS:
        raise InputError(f"The check needs at least {_LEAST_BARS} bars, not {bars!r}.")
    is_strategy = hasattr(subject, "stream") or hasattr(subject, "run")
    if isinstance(subject, type) or not (is_strategy or callable(subject)):
        raise InputError(
            "Pass the function that makes the values from the bars, or a strategy such as "
            f"nt.MLPAdvisor(), not {subject!r:.60}. The check must run your code again, so it "
            "cannot use finished values."
        )
    with warnings.catch_warnings(action="ignore", category=NeurotradeWarning):
        compute: Callable[[Bars], Columns]
        read: set[str] = set()
        if is_strategy:
            broker = broker_as_trained(subject, bars) if broker is None else as_broker(broker)
            broker = broker.for_bars(bars)
            compute, first = _signals_of(subject, bars, broker, read)
        else:
            compute, first = (lambda given: _columns("value", subject(given), given)), 0
        if not (whole := compute(bars)):
            raise InputError("The function returned no columns, so there is nothing to check.")
        if any(_leaks(whole, compute(bars), bars, len(bars) - 1)):
            raise InputError(
                "Two runs on the same bars gave different values, so the check cannot find "
                "look-ahead. Use a fixed seed for random numbers, and keep no state between runs."
            )
        rows = _choose_cuts(
            whole, bars, max(first, min(len(bars), _EARLY_BARS) // 10), cuts, random
        )
        leaks: dict[str, Leak] = {}
        with Progress("Look-ahead check", len(rows)) as progress:
            for done, cut in enumerate(rows):
                # A strategy decides nothing on its last bar, so it needs some future to trade.
                known = _other_future(bars, cut) if is_strategy else bars[: cut + 1]
                try:
                    altered = compute(known)
                except Exception as error:
                    error.add_note(
                        f"check_lookahead had passed only the first {len(known):,} bars."
                    )
                    raise
                for leak in _leaks(whole, altered, bars, cut):
                    leaks.setdefault(leak.name, leak)
                progress.update(done)
        if not is_strategy and (start := _first_two_rows(compute, bars)):
            rows = sorted({1, *rows})
            for leak in _leaks({n: whole[n] for n in whole if n in start}, start, bars, 1):
                leaks.setdefault(leak.name, leak)
    suspects = tuple(screening.leaking_columns(bars, read - bars.causal))
    return LookaheadCheck(tuple(whole), tuple(rows), tuple(leaks.values()), suspects)


def _first_two_rows(compute: Callable[[Bars], Columns], bars: Bars) -> Columns | None:
    """These rows show a warm-up that was filled backwards. A function may refuse so few bars."""
    with warnings.catch_warnings(action="ignore"), suppress(Exception):
        return compute(bars[:2])
    return None


class _Recorder(Simulation):
    """Notes what a strategy asks for on each bar, whether or not the broker then does it."""

    def __init__(self, bars: Bars, broker: Broker, start: int) -> None:
        super().__init__(bars, broker, start)
        self.asked: Columns = {name: np.zeros(len(bars)) for name in ("lots", *targets.STOPS)}

    def follow(self, lots: ArrayLike, *rest: Any, **named: Any) -> None:
        first = self.cursor - 1
        super().follow(lots, *rest, **named)
        given = zip(("lots", *targets.STOPS, "risk"), (lots, *rest), strict=False)
        for name, values in (dict(given) | named).items():
            self._note(name, slice(first, self.cursor - 1), values)

    def step(self, decision: Decision | float) -> None:
        super().step(decision)
        row = slice(self.cursor - 2, self.cursor - 1)
        self._note("lots", row, self.target)
        for name in (*targets.STOPS, "risk", "stop", "limit", "expires"):
            self._note(name, row, getattr(decision, name, None))
        self._note("pending", row, getattr(decision, "pending", None) or None)

    def _note(self, name: str, rows: slice, values: Any) -> None:
        """A value that is not a number, such as "2atr", is noted as its checksum."""
        if values is not None:
            numbers = np.ravel(values)
            if numbers.dtype.kind not in "fiub":
                numbers = np.array([zlib.crc32(repr(values).encode())])
            if name not in self.asked:
                self.asked[name] = np.zeros(len(self.bars))
            self.asked[name][rows] = numbers


def _signals_of(
    strategy: Any, bars: Bars, broker: Broker, read: set[str]
) -> tuple[Callable[[Bars], Columns], int]:
    """The function to check, and the first row on which the strategy decides.

    The function adds the further columns that the strategy reads to `read`.
    """
    first = 0
    if hasattr(strategy, "fit") and getattr(strategy, "training", None) is None:
        first, strategy = min(len(bars) // 2, TRAINING_BARS), copy.deepcopy(strategy)
        fitted = strategy.fit(bars[:first], broker)
        strategy = fitted if isinstance(fitted, type(strategy)) else strategy

    def signals(given: Bars) -> Columns:
        # The broker keeps the real spreads: the account at the next open rightly depends on one.
        real = given
        if bars.spread is not None:
            real = given.with_columns({"spread": bars.spread[: len(given)]})
        model, recorder = copy.deepcopy(strategy), _Recorder(real, broker, first + 1)
        recorder.bars = given
        run_strategy(model, recorder, len(given))
        result = recorder.finish()
        read.update(result.record.columns)
        positions, held = np.zeros(len(given)), result.ledger.positions
        positions[first : first + len(held)] = held  # in the row on which they were decided
        columns: Columns = {**recorder.asked, "position": positions}
        for name in ("inputs", "predict"):
            if callable(method := getattr(model, name, None)) and _takes_bars(method):
                columns |= _columns(name, method(given), given)
        return columns

    return signals, first


def _takes_bars(method: Callable[..., Any]) -> bool:
    return next(iter(inspect.signature(method).parameters), None) == "bars"


def _columns(name: str, values: Any, bars: Bars) -> Columns:
    if isinstance(values, Bars):
        own = {name: getattr(values, name) for name in _BAR_COLUMNS}
        values = {**values.extra, **{name: v for name, v in own.items() if v is not None}}
    if isinstance(values, tuple):
        values = {f"{name} {place}": part for place, part in enumerate(values)}
    if hasattr(values, "keys") and getattr(values, "ndim", 2) == 2:  # a mapping or a DataFrame
        parts = (_columns(str(key), part, bars) for key, part in values.items())
        return {key: column for part in parts for key, column in part.items()}
    table = np.asarray(bars.matched(name, values))
    if table.shape[:1] != (len(bars),):
        raise InputError(
            f"Given {len(bars):,} bars, the function returned the shape {table.shape} for {name}. "
            "It must use the bars that it is given, and return one row for each bar. Use NaN for "
            "the rows of the warm-up."
        )
    if table.dtype.kind in "mM":  # such as a table's column of times
        table = table.astype(np.int64)
    table = np.array(
        table if table.dtype.kind == "f" else targets.as_numbers(name, table), order="F"
    )
    if table.ndim == 1:
        return {name: table}
    return {f"{name} {k}": column for k, column in enumerate(table.reshape(len(bars), -1).T)}


def _choose_cuts(
    columns: Columns, bars: Bars, first: int, count: int, random: np.random.Generator
) -> list[int]:
    """Half of the cuts are where a column changes or the bars have a gap. A rare signal or a filled
    gap shows its look-ahead only there.
    """
    stop = len(bars) - 1
    early = min(stop, first + _EARLY_BARS)

    def rows_of(marks: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The marked early rows. A rare event also gets later rows, up to `count` in all."""
        rows = first + np.flatnonzero(marks[first:stop])
        return rows[: max(count, int(rows.searchsorted(early)))].copy()

    gaps = (rows_of(np.isnan(column)) for column in bars.extra.values())
    changes = (rows_of((c != np.roll(c, 1)) & ~np.isnan(c)) for c in columns.values())
    events = [random.permutation(rows)[:count] for rows in sorted([*gaps, *changes], key=len)]
    turns = np.concatenate([[], *(np.arange(len(rows)) for rows in events)]).argsort(kind="stable")
    chosen = np.concatenate([np.zeros(0, int), *events])[turns][: count // 2]
    late = random.integers(first if early == stop else early, stop, _LATE_CUTS)
    others = first + random.permutation(early - first)[: 2 * count]
    return sorted(list(dict.fromkeys(map(int, [*chosen, *late, *others])))[:count])


def _other_future(bars: Bars, cut: int) -> Bars:
    """After row `cut`, a few bars that move twice as far the other way from the same next open."""
    kept = bars[: cut + 1 + _ALTERED_BARS]
    start = kept.open[cut + 1]

    def altered(values: Any, future: Any) -> Any:
        return np.append(values[: cut + 1], future[cut + 1 :])

    def mirrored(prices: Any) -> Any:
        moved = start - 2 * (prices - start)
        return np.maximum(moved, start / 2) if start > 0 else moved

    sources = {"open": kept.open, "high": kept.low, "low": kept.high, "close": kept.close}
    columns = {name: altered(getattr(kept, name), mirrored(sources[name])) for name in sources}
    if kept.volume is not None:
        columns["volume"] = altered(kept.volume, np.roll(kept.volume, cut // 2))
    if kept.spread is not None:  # narrow ones become wider than any, and wide ones vanish
        narrow = kept.spread <= kept.spread.mean()
        columns["spread"] = altered(kept.spread, narrow * (2 * kept.spread.max() + 1))
    for name, values in kept.extra.items():
        columns[name] = altered(values, 2 * np.nan_to_num(values[cut]) - values)
    for price, name in asks.quoted_columns(tuple(kept.extra)):  # they keep their distance
        columns[name] = altered(
            kept.extra[name], kept.extra[name] + columns[price] - getattr(kept, price)
        )
    return kept.with_columns(columns)


def _leaks(whole: Columns, altered: Columns, bars: Bars, cut: int) -> Iterator[Leak]:
    for name, values in whole.items():
        before = values[: cut + 1]
        after = altered.get(name, np.zeros(cut + 1))[: cut + 1]  # a category not seen yet
        if before.tobytes() == after.tobytes():
            continue
        # A sum in another order rounds differently, which is not look-ahead.
        finite, rounding = values[np.isfinite(values)], float(np.finfo(values.dtype).eps)
        typical = float(np.abs(finite - np.median(finite)).mean()) if len(finite) else 0
        same = np.isclose(after, before, 8 * rounding, typical * rounding**0.6, equal_nan=True)
        if not same.all():
            row = int(np.flatnonzero(~same)[-1])
            time = times.format_time(bars.seconds[row])
            yield Leak(name, row, time, cut, float(before[row]), float(after[row]))
