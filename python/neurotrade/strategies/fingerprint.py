"""A hash of everything that decides a result. It is the same in every process."""

import dataclasses
import functools
import hashlib
import inspect
import re
import sys
from collections.abc import Collection, Iterator, Mapping, Set
from numbers import Real
from pathlib import Path
from types import CodeType, ModuleType
from typing import Any

import cloudpickle
import numpy as np

from neurotrade.features.feature import Feature
from neurotrade.market.bars import Bars
from neurotrade.market.ticks import Ticks
from neurotrade.runtime.checkpoint import Marks
from neurotrade.strategies.model import Model
from neurotrade.trading.strategy import Strategy
from neurotrade.trading.trained_on import Training

_PLAIN = (type(None), bool, int, float, str, bytes)
_LIBRARIES = {"neurotrade", "numpy", "pandas", *sys.stdlib_module_names}


def release() -> str:
    """The version of the package, which a checkout that is not installed does not have."""
    from importlib import metadata

    return next((found.version for found in metadata.distributions(name="neurotrade")), "checkout")


def fingerprint(*values: object) -> str:
    """Covers data, settings and the user's classes and functions. It also covers the functions,
    classes and constants that those use from any module that is not an installed package.
    """
    digest = hashlib.sha256()
    for part in _parts(values, {}):
        digest.update(part.encode(errors="replace") if isinstance(part, str) else part)
        digest.update(b"\0")
    return digest.hexdigest()[:24]


def marks_of(model: Model, sources: Mapping[str, object], free: Collection[str] = ()) -> Marks:
    """What must be unchanged for a training to resume: its `sources`, such as {"bars": bars}, and
    its settings, except the device and the `free` settings.
    """
    marks = {"kind": (type(model).__name__, "another kind of model")}
    for name, value in model.settings.items():
        if name != "device" and name not in free:
            plain = isinstance(value, Real | str | tuple | None)
            marks[name] = (
                fingerprint(value),
                f"{name}={value!r:.60}" if plain else f"another {name}",
            )
    return marks | {name: (fingerprint(one), f"other {name}") for name, one in sources.items()}


def _parts(value: Any, visited: dict[int, Any]) -> Iterator[str | memoryview]:
    """Code is visited once. Data counts wherever it occurs, except inside itself."""
    if isinstance(value, np.generic):
        value = value.tolist()
    if isinstance(value, _PLAIN):
        yield repr(value)
    elif isinstance(value, np.ndarray) and value.dtype != object:
        yield f"{value.dtype}{value.shape}"
        yield value.ravel().view(np.uint8).data
    elif id(value) in visited:
        yield getattr(value, "__qualname__", "itself")
    else:
        visited[id(value)] = value
        yield "("
        for item in _content(value):
            yield from _parts(item, visited)
        yield ")"
        if not (inspect.isclass(value) or inspect.isfunction(value)):
            del visited[id(value)]


def _content(value: Any) -> list[Any]:
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, np.ndarray):
        return [value.tolist()]
    if isinstance(value, Mapping):
        return list(value.items())
    if isinstance(value, Set):
        return sorted(map(fingerprint, value))
    if isinstance(value, Feature):
        return [value.name, value.key]
    if isinstance(value, Bars):
        columns = value.to_arrays()
        return [(columns.pop("time"), columns, value.symbol, value.timeframe, value.utc)]
    if isinstance(value, Ticks):
        return [value.milliseconds, value.bid, value.ask]
    if isinstance(value, Model) and value.fitted:
        return [type(value), value.to_stored()]
    if isinstance(getattr(value, "training", None), Training):  # a setting that has learned
        return [cloudpickle.dumps(value)]
    if isinstance(value, Strategy):
        return [type(value), value.settings]
    if isinstance(value, CodeType):
        return [value.co_code, value.co_consts, value.co_names]
    if inspect.ismodule(value):
        return [value.__name__]
    if inspect.ismethod(value):
        return [value.__func__, value.__self__]
    if isinstance(value, functools.partial):
        return [value.func, value.args, value.keywords]
    if isinstance(value, property | functools.cached_property):
        return [value.fget if isinstance(value, property) else value.func]
    if isinstance(value, type):
        return [value.__qualname__, *_class_code(value)]
    if callable(value) and inspect.isfunction(function := inspect.unwrap(value)):
        return [function.__qualname__, *_function_code(function)]
    if isinstance(value, classmethod):
        return [value.__func__]
    if hasattr(value, "__array__"):  # such as a pandas table
        return [np.asarray(value)]
    if dataclasses.is_dataclass(value):
        return [type(value), [getattr(value, field.name) for field in dataclasses.fields(value)]]
    if isinstance(value, np.random.Generator):
        return [value.bit_generator.state]
    return [type(value), getattr(value, "__dict__", None) or re.sub(r"0x\w+", "", repr(value))]


def _is_library(value: Any) -> bool:
    """Our own code counts by the package's version, and Python's does not change."""
    return str(value.__module__).partition(".")[0] in _LIBRARIES


def _class_code(cls: type) -> list[Any]:
    return [
        (name, member)
        for base in cls.__mro__
        if not _is_library(base)
        for name, member in sorted(vars(base).items())
        if inspect.isfunction(member) or not name.startswith("__")
    ]


def _function_code(function: Any) -> list[Any]:
    if _is_library(function):
        return []
    kept = _used(function.__globals__, _names(function.__code__), {function.__module__})
    enclosed = inspect.getclosurevars(function).nonlocals
    return [function.__code__, function.__defaults__, function.__kwdefaults__, kept, enclosed]


def _used(space: Mapping[str, Any], names: list[str], entered: set[str]) -> dict[str, Any]:
    """The constants and the user's code that these names reach, also as `module.name`."""
    kept: dict[str, Any] = {}
    for name in names:
        value = space.get(name)
        if inspect.ismodule(value):
            if value.__name__ not in entered and _is_users(value):
                kept[name] = _used(vars(value), names, entered | {value.__name__})
        elif callable(value):
            home = getattr(value, "__module__", None)
            if home in entered or _is_users(sys.modules.get(str(home))):
                kept[name] = value
        elif isinstance(value, (*_PLAIN, tuple, list, dict, np.ndarray, np.generic)):
            kept[name] = value
    return kept


def _is_users(module: ModuleType | None) -> bool:
    """Whether it lies outside Python's own library and the installed packages."""
    if module is None or module.__name__.partition(".")[0] in _LIBRARIES:
        return False
    place = getattr(module, "__file__", None) or next(iter(getattr(module, "__path__", ())), "")
    return {"site-packages", "dist-packages"}.isdisjoint(Path(place).parts)


def _names(code: CodeType) -> list[str]:
    inner = (_names(constant) for constant in code.co_consts if isinstance(constant, CodeType))
    return [*code.co_names, *(name for names in inner for name in names)]
