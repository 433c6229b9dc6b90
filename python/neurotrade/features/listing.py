"""Checks, parses and stores a model's `features`: column names and built-in features."""

import ast
import operator
import re
from collections.abc import Iterable, Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from neurotrade.features.broad import market
from neurotrade.features.feature import Feature, steps_of
from neurotrade.features.library import BUILT_IN
from neurotrade.features.pipeline import pipeline_of
from neurotrade.market.bars import Bars
from neurotrade.market.validation import NOT_FEATURES
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

Features = tuple[Feature | str, ...]

_FUNCTIONS = BUILT_IN | {"market": market}
_METHODS = ("named", "lag", "on", "clip", "sqrt", "log", "or_zero")
_OPERATORS: dict[type, Any] = {ast.Add: operator.add, ast.Sub: operator.sub, ast.Gt: operator.gt}
_OPERATORS |= {ast.Mult: operator.mul, ast.Div: operator.truediv, ast.Lt: operator.lt}


def table(features: Any, bars: Bars) -> "pd.DataFrame":
    """A DataFrame of these features at the close of each bar. A model gets the same values."""
    import pandas as pd

    if not (isinstance(bars, Bars) and (listed := checked_features("features", features))):
        raise InputError(
            "table needs at least one feature and then the bars, as in table([rsi(7)], bars)."
        )
    pipeline = pipeline_of(listed)
    rows = pipeline.table(bars, np.float64).rows
    return pd.DataFrame(rows, pd.Index(bars.time, name="time"), list(pipeline.names), copy=False)


def checked_features(name: str, given: Any) -> Features:
    listed = _from_json(given) if isinstance(given, Mapping) else tuple(_flat(given))
    named = all(isinstance(one, str | Feature) for one in listed)
    if not named or len(set(map(str, listed))) < len(listed):
        raise InputError(
            f"{name} must be names of columns or built-in features, each once, not {given!r:.60}. "
            "To use your own values, first add them to the bars with bars.assign(name=values)."
        )
    for column in NOT_FEATURES.intersection(listed):
        raise InputError(
            f"{column!r} cannot be a feature as it is. Put this column, or a value that you "
            f"compute from it, into a new column: bars.assign(my_{column}=bars.{column})."
        )
    return listed


def to_json(features: Features) -> Any:
    """Stores every step, so that a file does not depend on what a name means later."""
    if not (steps := list(steps_of(one for one in features if isinstance(one, Feature)))):
        return features
    place = {step.key: number for number, step in enumerate(steps)}
    return {
        "steps": [
            [step.operation, [place[one.key] for one in step.inputs], step.parameters, step.delay]
            for step in steps
        ],
        "listed": [one if isinstance(one, str) else [one.name, place[one.key]] for one in features],
    }


def from_text(text: str) -> Features:
    """Parses the text of a command line, such as "gbp.close,rsi(7),returns(4).on('D1')"."""
    items, depth = [""], 0
    for letter in text:
        depth += (letter == "(") - (letter == ")")
        items[-1:] = [items[-1], ""] if letter == "," and not depth else [items[-1] + letter]
    found: list[Any] = []
    for item in filter(None, map(str.strip, items)):
        if not _FUNCTIONS.keys() & re.findall(r"(\w+)\(", item):
            found.append(item)
            continue
        try:
            found.append(
                _evaluated(
                    ast.parse(re.sub(r"(?<=\.on\()(\d+[a-zA-Z]+)", r"'\1'", item), mode="eval").body
                )
            )
        except (SyntaxError, TypeError, LookupError, ArithmeticError, RecursionError) as error:
            raise InputError(f"Cannot read the feature {item!r:.200} ({error}).") from None
    return tuple(_flat(found))


def _evaluated(node: ast.expr) -> Any:
    """Runs only the built-in features, their methods and their operators."""
    match node:
        case ast.Call(ast.Name("abs"), [inner], []):
            return abs(_evaluated(inner))
        case ast.Call(ast.Name(name)):
            function = _FUNCTIONS[checks.choice("feature", name, _FUNCTIONS)]
        case ast.Call(ast.Attribute(owner, name)) if isinstance(one := _evaluated(owner), Feature):
            function = getattr(one, checks.choice("method", name, _METHODS))
        case ast.BinOp(left, sign, right) | ast.Compare(left, [sign], [right]):
            sides = _evaluated(left), _evaluated(right)
            if not all(isinstance(side, Feature | int | float) for side in sides):
                raise TypeError("write a column as column('name')")
            return _OPERATORS[type(sign)](*sides)
        case ast.UnaryOp(ast.USub(), inner):
            return -_evaluated(inner)
        case ast.Name() | ast.Attribute():  # a word needs no quotes
            return ast.unparse(node)
        case ast.Constant(value):
            return value
        case _:
            raise TypeError(f"{ast.unparse(node)} is not a feature, a number or a word")
    named = {str(keyword.arg): _evaluated(keyword.value) for keyword in node.keywords}
    return function(*map(_evaluated, node.args), **named)


def _flat(given: Any) -> Iterator[Any]:
    if isinstance(given, Iterable) and not isinstance(given, str):
        for one in given:
            yield from _flat(one) if isinstance(one, list | tuple) else [one]
    elif given is not None:
        yield given


def _from_json(stored: Mapping[str, Any]) -> tuple[Any, ...]:
    if stored.keys() != {"steps", "listed"}:
        return (stored,)  # to be refused
    steps: list[Feature] = []
    for operation, inputs, parameters, delay in stored["steps"]:
        delay = checks.whole_number("delay", delay)
        steps.append(Feature(operation, [steps[place] for place in inputs], parameters, delay))
    listed = tuple(f if isinstance(f, str) else steps[f[1]].named(f[0]) for f in stored["listed"])
    pipeline_of(listed).machine(0)  # refuses damaged steps now, not at the first bar
    return listed
