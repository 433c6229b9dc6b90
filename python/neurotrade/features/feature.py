"""`Feature`: a formula over closed bars, as data. cpp/features/operations.cpp computes it."""

import hashlib
from collections.abc import Iterable, Iterator
from typing import Any

from neurotrade._core.features import LONGEST_PERIOD
from neurotrade.market import times
from neurotrade.market.times import Duration
from neurotrade.market.validation import LARGEST_VALUE, PRICES
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

BAR = ("time", "open", "high", "low", "close", "volume")  # the volume is 0 in bars without one

_LONGEST_KEY = 120


class Feature:
    """A value for each closed bar. A feature uses only that bar and earlier bars.

    The value is NaN during the warm-up. You can combine features and numbers with + - * / and
    abs(). A division by 0 gives 0. A comparison with < or > gives 1 or 0.

    name: The name of the feature in tables and exports.
    """

    __array_ufunc__ = None  # so that a NumPy number on the left defers to the operators here

    def __init__(
        self,
        operation: str,
        inputs: Iterable["Feature | float"] = (),
        parameters: Iterable[Any] = (),
        delay: int = 0,
        name: str | None = None,
    ) -> None:
        self.operation, self.parameters, self.delay = operation, tuple(parameters), delay
        self.inputs: tuple[Feature, ...] = tuple(map(_operand, inputs))
        # The key spells out the formula, and names its state in the file of a stream.
        arguments = [one.key for one in self.inputs] + list(map(repr, self.parameters))
        self.key: str = self.parameters[0] if operation == "bar" else _call(operation, arguments)
        self.name = name or _call(operation, map(repr, self.inputs + self.parameters))
        # The ("bar" or "column", name) that it is computed from.
        own = {(operation, *self.parameters)} if operation in ("bar", "column") else set()
        own |= {("bar", "time")} if operation == "on" else set()
        self.sources: set[tuple[str, ...]] = own.union(*(one.sources for one in self.inputs))

    def named(self, name: str) -> "Feature":
        """The same feature under another name."""
        if not (isinstance(name, str) and name):
            raise InputError(f"A feature's name must be text, not {name!r:.60}.")
        return Feature(self.operation, self.inputs, self.parameters, self.delay, name)

    def lag(self, bars: int = 1) -> "Feature":
        """The value that the feature had `bars` bars earlier."""
        bars = period("bars", bars)
        return Feature("lag", [self], [bars], bars, f"{self}.lag({bars})")

    def on(self, timeframe: Duration) -> "Feature":
        """The value of the same formula on the last closed longer bar, such as "4h" or "D1"."""
        length = times.parse_duration(timeframe)
        return Feature("on", [self], [length], 0, f"{self}.on({times.timeframe_name(length)!r})")

    def clip(self, lowest: float, highest: float) -> "Feature":
        """The feature, limited to the range from `lowest` to `highest`."""
        checks.number("highest", highest, checks.number("lowest", lowest))
        name = f"{self}.clip({lowest}, {highest})"
        return Feature("smaller", [Feature("larger", [self, lowest]), highest], name=name)

    def sqrt(self) -> "Feature":
        """The square root of the feature. It is 0 where the feature is negative."""
        return Feature("sqrt", [self], name=f"{self}.sqrt()")

    def log(self) -> "Feature":
        """The natural logarithm of the feature. It is 0 where the feature is not above 0."""
        return Feature("log", [self], name=f"{self}.log()")

    def or_zero(self) -> "Feature":
        """The feature with 0 in place of NaN. A model then does not wait for the warm-up."""
        return Feature("or_zero", [self], name=f"{self}.or_zero()")

    def __add__(self, other: "Feature | float") -> "Feature":
        return _between("add", self, "+", other)

    def __sub__(self, other: "Feature | float") -> "Feature":
        return _between("subtract", self, "-", other)

    def __rsub__(self, other: float) -> "Feature":
        return _between("subtract", other, "-", self)

    def __mul__(self, other: "Feature | float") -> "Feature":
        return _between("multiply", self, "*", other)

    def __truediv__(self, other: "Feature | float") -> "Feature":
        return _between("divide", self, "/", other)

    def __rtruediv__(self, other: float) -> "Feature":
        return _between("divide", other, "/", self)

    def __gt__(self, other: "Feature | float") -> "Feature":
        return _between("above", self, ">", other)

    def __lt__(self, other: "Feature | float") -> "Feature":
        return _between("above", other, ">", self)

    def __neg__(self) -> "Feature":
        return self * -1

    def __abs__(self) -> "Feature":
        return Feature("abs", [self])

    __radd__, __rmul__ = __add__, __mul__

    def __bool__(self) -> bool:
        raise InputError(
            "A feature is neither true nor false, so it does not work with if, and, or. To "
            "combine conditions, multiply them: (a > b) * (c > d)."
        )

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Feature) and (other.key, other.name) == (self.key, self.name)

    def __hash__(self) -> int:
        return hash(self.key)

    def __repr__(self) -> str:
        return self.name


def column(name: str) -> Feature:
    """A column of the bars as a feature: a price, the volume, or a column of your own."""
    if not isinstance(name, str) or name in ("time", "spread"):
        raise InputError(f"{name!r:.60} is not a price, the volume or an extra column of the bars.")
    return bar(name) if name in PRICES else Feature("column", (), [name], name=name)


def bar(part: str) -> Feature:
    return Feature("bar", (), [part], name=part)


def period(name: str, bars: object) -> int:
    return checks.whole_number(name, bars, 1, LONGEST_PERIOD)


def steps_of(features: Iterable[Feature], longer_bars: bool = True) -> Iterator[Feature]:
    """Each step once, after its inputs. `longer_bars=False` skips the steps inside an `on`."""
    done: set[str] = set()
    waiting = list(features)[::-1]
    while waiting:
        inputs = waiting[-1].inputs if longer_bars or waiting[-1].operation != "on" else ()
        if missing := [one for one in inputs if one.key not in done]:
            waiting += missing
        elif (step := waiting.pop()).key not in done:
            done.add(step.key)
            yield step


def _operand(value: Feature | float) -> Feature:
    if isinstance(value, Feature):
        return value
    number = checks.number("A number in a feature", value, -LARGEST_VALUE, LARGEST_VALUE)
    return Feature("constant", (), [number], name=str(value))


def _between(operation: str, left: Feature | float, sign: str, right: Feature | float) -> Feature:
    return Feature(operation, [left, right], name=_shortened(f"({left} {sign} {right})"))


def _call(operation: str, arguments: Iterable[str]) -> str:
    return _shortened(f"{operation}({', '.join(arguments)})")


def _shortened(text: str) -> str:
    """Without this, the text of a formula that reuses a step could double with each step."""
    if len(text) <= _LONGEST_KEY:
        return text
    return f"{text[:60]}...{hashlib.sha256(text.encode()).hexdigest()[:16]}"
