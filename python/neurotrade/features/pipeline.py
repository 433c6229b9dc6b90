"""`Pipeline`: the features of a model, for a whole history or for one bar after another."""

import functools
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import DTypeLike, NDArray

from neurotrade._core import features as core
from neurotrade.features.feature import BAR, Feature, column, steps_of
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.files import Arrays

# How a longer bar gets each value, as the core's `Join`. Other columns give their last value.
_JOINS, _LAST = {"time": 0, "open": 0, "high": 1, "low": 2, "volume": 4}, 3
_PART_VALUES = 2**21


class FeatureTable(NamedTuple):
    rows: NDArray[Any]  # (bars, features), not scaled
    warmup: int  # the first rows, in which some feature is NaN


class Pipeline:
    """`columns` names the user's columns that the features need."""

    def __init__(self, features: Iterable[Feature | str]) -> None:
        self.features = tuple(column(one) if isinstance(one, str) else one for one in features)
        self.names = tuple(one.name for one in self.features)
        named = (sorted(one.sources) for one in self.features)
        self.columns = tuple({s[1]: 0 for sources in named for s in sources if s[0] == "column"})
        self._steps = [
            step
            for step in steps_of(self.features, longer_bars=False)
            if step.operation not in ("bar", "column")
        ]

    def warmup(self, timeframe: int) -> int:
        """The number of bars before the first full row, if the columns have no warm-up."""
        waits: dict[str, int] = {}
        for step in self._steps:
            if step.operation == "on":
                length = longer_length(step, timeframe)
                longer = Pipeline(step.inputs).warmup(length) + 2  # the first may be cut short
                waits[step.key] = longer * length // (timeframe or length)
            elif step.operation != "or_zero":
                waits[step.key] = step.delay + max(
                    (waits.get(x.key, 0) for x in step.inputs), default=0
                )
        return max((waits.get(one.key, 0) for one in self.features), default=0)

    def using(self, part: str) -> list[int]:
        """The places of the features that are computed from this part of the bar."""
        return [place for place, one in enumerate(self.features) if ("bar", part) in one.sources]

    def table(self, bars: Bars, dtype: DTypeLike = np.float32) -> FeatureTable:
        self.check(bars)
        return self.run(self.machine(bars.timeframe), bars, dtype)

    def check(self, bars: Bars) -> None:
        """Refuse bars in which one of `columns` is missing or has a gap."""
        for name in self.columns:
            bars.features([name])

    def run(self, machine: core.Pipeline, bars: Bars, dtype: DTypeLike) -> FeatureTable:
        """The bars must have passed `check`, or be a part of bars that have."""
        volume = np.zeros(len(bars)) if bars.volume is None else bars.volume
        sources = [bars.seconds, bars.open, bars.high, bars.low, bars.close, volume]
        run = machine.floats if dtype == np.float32 else machine.doubles
        own = [volume if name == "volume" else bars.extra[name] for name in self.columns]
        return FeatureTable(*run([*sources, *own], len(bars)))

    def machine(self, timeframe: int) -> core.Pipeline:
        """A new native pipeline for this timeframe. It takes the parts of BAR, then `columns`."""
        return _unused_machine(self, timeframe).copy()

    def _build(self, timeframe: int) -> core.Pipeline:
        keys = [*BAR, *(column(name).key for name in self.columns), *(s.key for s in self._steps)]
        places, steps = {key: place for place, key in enumerate(keys)}, []
        for step in self._steps:
            inputs = [one.key for one in step.inputs]
            if step.operation == "on":
                inner, length = Pipeline(step.inputs), _longer(step, timeframe)
                inputs = [*BAR, *(column(name).key for name in inner.columns)]
                joins = [_JOINS.get(name, _LAST) for name in (*BAR, *inner.columns)]
                operation = inner._build(length).on_longer_bars(joins, length, timeframe)
            else:
                operation = core.Operation(step.operation, step.parameters)
            steps.append((step.key, operation, [places[key] for key in inputs]))
        outputs = [places[one.key] for one in self.features]
        return core.Pipeline(len(keys) - len(steps), steps, outputs)


@functools.lru_cache(maxsize=16)
def _unused_machine(pipeline: Pipeline, timeframe: int) -> core.Pipeline:
    """Copying a native pipeline is much faster than building it, and every fold needs one."""
    return pipeline._build(timeframe)


@functools.lru_cache(maxsize=64)
def pipeline_of(features: tuple[Feature | str, ...]) -> Pipeline:
    """Models with the same features share a pipeline, so the folds of a test share its table."""
    return Pipeline(features)


class Window:
    """The features of the last bars of a stream, as `rows`: (bars, features), oldest first."""

    def __init__(self, pipeline: Pipeline, bars: int, timeframe: int) -> None:
        self._pipeline, self._machine = pipeline, pipeline.machine(timeframe)
        self.rows = np.full((bars, len(pipeline.features)), np.nan)

    @property
    def ready(self) -> bool:
        return not np.isnan(self.rows[0]).any()

    def push(self, bar: list[float]) -> bool:
        """Takes the parts of BAR and the user's columns. Returns whether the window is ready."""
        return self._machine.push(bar, self.rows)

    def push_many(self, bars: Bars, dtype: DTypeLike) -> FeatureTable:
        """The rows of these bars, after the earlier rows that the first bar's window holds."""
        rows, warmup = self._pipeline.run(self._machine, bars, dtype)
        if len(earlier := self.rows[1:]):
            rows = np.concatenate([earlier, rows], dtype=dtype)
            warmup += len(earlier) if warmup else int(np.isnan(earlier).any(axis=1).sum())
        self.rows[:] = rows[-len(self.rows) :]
        return FeatureTable(rows, warmup)

    def tables(
        self, bars: Bars, dtype: DTypeLike, values: int = _PART_VALUES
    ) -> Iterator[tuple[slice, FeatureTable]]:
        """`push_many` in parts of about so many `values`, each with its rows of `bars`."""
        count = max(values // self.rows.shape[1], 4 * len(self.rows))
        for first in range(0, len(bars), count):
            rows = slice(first, min(first + count, len(bars)))
            yield rows, self.push_many(bars[rows], dtype)

    def state(self) -> Arrays:
        return {"window": self.rows.copy(), **self._machine.save()}

    def restore(self, arrays: Arrays) -> None:
        self._machine.load(arrays)
        if arrays["window"].size != self.rows.size:
            raise InputError("the state's window does not fit the settings")
        self.rows[:] = arrays["window"].reshape(self.rows.shape)


def longer_length(step: Feature, timeframe: int) -> int:
    """The length of the longer bars of an "on" step.

    A second parameter makes the step lenient: bars that do not add up to the length are then used
    as they are.
    """
    length, *lenient = step.parameters
    return timeframe if lenient and timeframe and length % timeframe else length


def _longer(step: Feature, timeframe: int) -> int:
    length = longer_length(step, timeframe)
    monthly = length % times.MONTH == 0 and timeframe <= times.DAY
    if timeframe and length % timeframe and not monthly:
        raise InputError(
            f"The feature {step} needs bars that add up to {times.timeframe_name(length)}, but "
            f"these bars are {times.timeframe_name(timeframe)}. In on(), give a multiple of their "
            "timeframe."
        )
    return length
