"""Features as calls of the functions in features.mqh, which mirror cpp/features."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

from neurotrade.export.expert.program import ModelCode, call, literal
from neurotrade.export.mql5 import quoted
from neurotrade.features.feature import BAR, Feature, steps_of
from neurotrade.features.pipeline import longer_length
from neurotrade.market import times
from neurotrade.runtime.errors import InputError

FUNCTIONS = {
    "add": "Plus",
    "subtract": "Minus",
    "multiply": "Times",
    "divide": "Over",
    "smaller": "Smaller",
    "larger": "Larger",
    "above": "Above",
    "abs": "Absolute",
    "sqrt": "Root",
    "log": "Logarithm",
    "sin": "Sine",
    "cos": "Cosine",
    "or_zero": "OrZero",
    "past_round_number": "PastRoundNumber",
    "remainder": "Remainder",
    "calendar": "PartOfTime",
}
# The operations with a state. Each lambda gives the size of the state for the parameters.
MACHINES: dict[str, tuple[str, Callable[..., int]]] = {
    "lag": ("Lagged", lambda bars: bars + 1),
    "lowest": ("LowestOf", lambda period: period + 2),
    "highest": ("HighestOf", lambda period: period + 2),
    "sma": ("Sma", lambda period: period + 2),
    "ema": ("Ema", lambda _: 2),
    "running_mean": ("RunningMean", lambda _: 2),
    "smma": ("Smma", lambda _: 2),
    "lwma": ("Lwma", lambda period: 2 * period + 4),
    "rsi": ("Rsi", lambda _: 6),
    "cci": ("Cci", lambda period: 2 * period + 2),
    "atr": ("Atr", lambda period: period + 4),
    "stochastic": ("Stochastic", lambda period, slowing: 2 * (period + slowing) + 8),
    "peak": ("Peak", lambda: 8),
}


class FeatureFunction(NamedTuple):
    name: str
    comment: str
    lines: list[str]


class FeatureCode:
    """What computes a program's columns. Each step has a place in the array `Value`.

    own_columns: the places of the user's, by name.
    """

    def __init__(self, program: ModelCode, timeframe: int) -> None:
        self._program, self.count = program, 0
        self.functions: list[FeatureFunction] = []
        features = [feature for _, feature in program.columns.values()]
        bar, self.own_columns = self._new_bar(features)
        lines, values = self._steps(features, bar, self.own_columns, timeframe)
        lines += [
            f"Remember({place}, {values[feature.key]}); // {quoted(feature.name)}"
            for place, feature in program.columns.values()
        ]
        comment = "Takes the closed bar that Value begins with."
        self.functions.append(FeatureFunction("UpdateFeatures", comment, [*lines, "BarsTaken++;"]))

    def _new_value(self, count: int = 1) -> int:
        self.count += count
        return self.count - count

    def _new_bar(self, features: Iterable[Feature]) -> tuple[int, dict[str, int]]:
        sources = sorted({source for feature in features for source in feature.sources})
        bar = self._new_value(len(BAR))
        own = (name for kind, name in sources if kind == "column" and name != "volume")
        return bar, {name: self._new_value() for name in own}

    def _steps(
        self, features: list[Feature], bar: int, own: dict[str, int], timeframe: int
    ) -> tuple[list[str], dict[str, str]]:
        """The lines, and each step's value by its key."""
        steps, lines = list(steps_of(features, longer_bars=False)), []
        values: dict[str, str] = {}
        longer = [step for step in steps if step.operation == "on"]
        for length in sorted({longer_length(step, timeframe) for step in longer}):
            theirs = [step for step in longer if longer_length(step, timeframe) == length]
            lines += self._longer_bars(theirs, values, bar, own, length, timeframe)
        for step in steps:
            if step.operation in ("bar", "column"):
                (name,) = step.parameters
                is_own = step.operation == "column" and name in own
                values[step.key] = f"Value[{own[name] if is_own else bar + BAR.index(name)}]"
            elif step.operation == "constant":
                values[step.key] = literal(float(step.parameters[0]))
            elif step.operation != "on":
                values[step.key] = f"Value[{self._new_value()}]"
                formula = self._formula(step, [values[one.key] for one in step.inputs])
                lines.append(f"{values[step.key]} = {formula};")
        return lines, values

    def _longer_bars(
        self,
        steps: list[Feature],
        values: dict[str, str],
        bar: int,
        own: dict[str, int],
        length: int,
        timeframe: int,
    ) -> list[str]:
        """Adds the values of these steps, which change when a longer bar closes."""
        inner = [step.inputs[0] for step in steps]
        longer, longer_own = self._new_bar(inner)
        lines, results = self._steps(inner, longer, longer_own, length)
        for step, feature in zip(steps, inner, strict=True):
            values[step.key] = f"Value[{self._new_value()}]"
            lines.append(f"{values[step.key]} = {results[feature.key]};")
        name, at = f"UpdateLongerBar{len(self.functions)}", self._program.reserve(1)
        comment = f"Takes the closed {times.timeframe_name(length)} bar at Value[{longer}]."
        self.functions.append(FeatureFunction(name, comment, lines))
        return [
            f"if (LongerBarEnds({at}, Value[{bar}])) // its last bars were missing",
            f"   {name}();",
            f"{call('AddToLongerBar', at, longer, bar, length)};",
            *(f"Value[{place}] = Value[{own[column]}];" for column, place in longer_own.items()),
            f"if (LongerBarEnds({at}, Value[{bar}] + {timeframe}))",
            f"   {name}();",
        ]

    def _formula(self, step: Feature, inputs: list[Any]) -> str:
        if step.operation == "lookup":
            table = self._program.array("a feature's table", list(map(float, step.parameters)))
            return call("LookUp", *inputs, table, len(step.parameters))
        parameters = [int(parameter) for parameter in step.parameters]
        if step.operation in FUNCTIONS:
            return call(FUNCTIONS[step.operation], *inputs, *parameters)
        if step.operation not in MACHINES:
            raise InputError(f"The feature {step} has no form in MQL5. Train a model without it.")
        function, room = MACHINES[step.operation]
        return call(function, self._program.reserve(room(*parameters)), *inputs, *parameters)
