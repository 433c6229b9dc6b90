"""Finds the models inside a user's strategy, so that their training is known before it trades."""

import contextlib
import functools
import io
import logging
from collections import deque
from collections.abc import Iterable, Iterator
from numbers import Number
from types import CellType, FunctionType, MethodType, ModuleType
from typing import Any

import numpy as np

_PLAIN = (Number, str, bytes, np.generic, type(None))
_NOT_ENTERED = (ModuleType, io.IOBase, logging.Logger)  # from these, everything can be reached


def held_by(strategy: object) -> Iterator[object]:
    """The strategy, then what its attributes, collections and closures hold, nearest first."""
    waiting, met = deque([strategy]), {id(strategy): strategy}
    while waiting:
        yield (part := waiting.popleft())
        for inner in _inside(part):
            if type(inner) is not float and not isinstance(inner, _PLAIN) and id(inner) not in met:
                met[id(inner)] = inner
                waiting.append(inner)


def is_ours(code: object) -> bool:
    """Whether a class or a function is the package's own."""
    return str(getattr(code, "__module__", "")).startswith("neurotrade.")


def _inside(part: Any) -> Iterable[object]:
    if isinstance(part, (*_NOT_ENTERED, type)):
        return ()
    if isinstance(part, dict):
        return [*part, *part.values()]
    if isinstance(part, list | tuple | set | frozenset | deque):
        return part
    if isinstance(part, np.ndarray):
        return part.ravel().tolist() if part.dtype == object else ()
    if isinstance(part, MethodType):
        return [part.__self__]
    if isinstance(part, functools.partial):
        return [part.func, part.args, part.keywords]
    if isinstance(part, FunctionType):
        return [part.__closure__, part.__defaults__, part.__kwdefaults__]
    if isinstance(part, CellType):
        with contextlib.suppress(ValueError):  # its variable has no value yet
            return [part.cell_contents]
    if is_ours(type(part)):  # our models answer for their own parts
        return [getattr(part, name, None) for name in ("training", "model")]
    kinds = [kind for kind in type(part).__mro__[:-1] if not is_ours(kind)]
    slots = (name for kind in kinds for name in vars(kind).get("__slots__", ()) if name[:2] != "__")
    # A `Strategy` remembers its arguments, but may have dropped the models among them.
    held = [value for name, value in getattr(part, "__dict__", {}).items() if name != "_arguments"]
    held += (getattr(part, name, None) for name in slots)
    if hasattr(type(part), "stream") or hasattr(type(part), "run"):
        held += (value for kind in kinds for value in vars(kind).values() if not callable(value))
    return held
