"""`ModelCode`: the model's part of an Expert Advisor, as lines of MQL5 over one array, `Memory`."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade.export.mql5 import quoted
from neurotrade.features.feature import Feature
from neurotrade.features.scaler import Scaler
from neurotrade.market.bars import Bars
from neurotrade.runtime.errors import InputError

MOST_WEIGHTS = 2_000_000  # about 25 MB of text

_PER_LINE = 8

Place = int | str  # in Memory. That of a weight is written as "W + 12"


class Part(NamedTuple):
    """What a model has put into a program.

    outputs: The place of the model's outputs.
    rule: The function that turns the outputs into a position, and its further arguments.
    expected: Gives the (bars, size) outputs, from the bars and the first bar that has an output.
    acts: Whether the model sets its own volume and stops on each bar.
    """

    outputs: Place
    size: int
    rule: tuple[Any, ...] | None
    expected: Callable[[Bars, int], NDArray[Any]]
    acts: bool = False


@dataclass
class ModelCode:
    """`lines` and `needed` are those of the member that is being written."""

    window: int
    memory: int = 0
    weights: int = 0
    account: int | None = None  # where an agent finds it
    lines: list[str] = field(default_factory=list)
    needed: dict[int, Feature] = field(default_factory=dict)
    weight_lines: list[str] = field(default_factory=list)
    columns: dict[str, tuple[int, Feature]] = field(default_factory=dict)

    def reserve(self, size: int) -> int:
        """Reserve places in Memory, which are 0 at the start. Returns the first place."""
        self.memory += size
        return self.memory - size

    def column(self, feature: Feature) -> int:
        """The place of the feature's last `window` values, oldest first."""
        if feature.key not in self.columns:
            self.columns[feature.key] = self.reserve(self.window), feature
        place = self.columns[feature.key][0]
        self.needed[place] = feature
        return place

    def newest(self, feature: Feature) -> int:
        return self.column(feature) + self.window - 1

    def table(self, title: str, rows: Iterable[Sequence[Any]], notes: Iterable[str] = ()) -> str:
        """Constants with a line for each row. A note must be `quoted` if it is a user's text."""
        place, each_note = self._begin(title), iter(notes)
        for row in rows:
            self._count(len(row))
            note = next(each_note, "")
            self.weight_lines.append(f"{listed(row)},{f' // {note}' if note else ''}")
        return place

    def array(self, title: str, values: ArrayLike) -> str:
        flat, place = np.ravel(values), self._begin(title)
        self._count(len(flat))
        starts = range(0, len(flat), _PER_LINE)
        self.weight_lines += [f"{listed(flat[start : start + _PER_LINE])}," for start in starts]
        return place

    def call(self, function: str, *arguments: Any) -> None:
        self.lines.append(f"{call(function, *arguments)};")

    def scale(
        self,
        to: int,
        step: int,
        rows: int,
        scaler: Scaler,
        source: Callable[[int], int],
        names: Sequence[str],
        single: bool = True,
    ) -> None:
        """Write `rows` rows of scaled values, `step` apart. `source` gives the place of a column.
        It is not called for a column whose factor is 0.
        """
        precision = np.float32 if single else np.float64
        means, factors = (part.astype(precision).tolist() for part in (scaler.mean, scaler.factor))
        columns = scaler.columns.tolist()
        table = self.table(
            "the inputs' places, means and factors",
            [
                (source(column), mean, factor) if factor else (to, 0, 0)
                for column, mean, factor in zip(columns, means, factors, strict=True)
            ],
            (quoted(names[column]) for column in columns),
        )
        self.call("Standardized", to, step, rows, table, len(columns), scaler.limit, single)

    def scaled_window(self, features: Sequence[Feature], scaler: Scaler) -> int:
        """(window, the scaler's columns)"""
        width, names = len(scaler.columns), [one.name for one in features]
        x = self.reserve(self.window * width)
        self.scale(x, width, self.window, scaler, lambda n: self.column(features[n]), names)
        return x

    def _begin(self, title: str) -> str:
        self.weight_lines.append(f"// W + {self.weights}: {title}")
        return f"W + {self.weights}"

    def _count(self, more: int) -> None:
        self.weights += more
        if self.weights > MOST_WEIGHTS:
            raise InputError(
                f"The model has over {MOST_WEIGHTS:,} weights, which is too many for a source "
                "file. Use a smaller network or fewer members, or trade it with nt.Trader."
            )


def call(function: str, *arguments: Any) -> str:
    return f"{function}({listed(arguments)})"


def listed(values: Iterable[Any]) -> str:
    return ", ".join(map(literal, values))


def literal(value: Any) -> str:
    """Text is code already. A number gets the fewest digits that tell it in its own precision."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float | np.floating) and not math.isfinite(value):
        if not math.isnan(value):
            raise InputError("The model holds a number that is not finite. Train it again.")
        return "NO_VALUE"
    return str(value)
