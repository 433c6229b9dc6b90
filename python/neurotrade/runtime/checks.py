"""Checks of single settings. Each check returns the value in its plain Python type."""

import errno
import itertools
import math
import os
import re
from collections.abc import Callable, Collection
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np

from neurotrade.runtime.errors import InputError, unknown

_BAD_PATHS = {
    errno.ENAMETOOLONG: "the name is too long. Give a shorter name.",
    errno.ELOOP: "its links lead in a circle. Give another name.",
    errno.EACCES: "you have no permission to open its folder. Use another folder.",
}


def whole_number(name: str, value: object, least: float = 0, most: float = math.inf) -> int:
    if isinstance(value, Integral) and not isinstance(value, bool) and least <= int(value) <= most:
        return int(value)
    raise InputError(f"{name} must be a whole number{_range(least, most)}, not {value!r}.")


def number(name: str, value: object, least: float = -math.inf, most: float = math.inf) -> float:
    if isinstance(value, Real) and math.isfinite(value) and least <= float(value) <= most:
        return float(value)
    raise InputError(f"{name} must be a finite number{_range(least, most)}, not {value!r}.")


def positive(name: str, value: object) -> float:
    if isinstance(value, Real) and 0 < float(value) < math.inf:
        return float(value)
    raise InputError(f"{name} must be a number above 0, not {value!r}.")


def seed(value: object) -> int:
    return whole_number("seed", value, 0, 2**63 - 1)


def flag(name: str, value: object) -> bool:
    if isinstance(value, Real | np.bool_) and value in (True, False):
        return bool(value)
    raise InputError(f"{name} must be True or False, not {value!r}.")


def choice(name: str, value: object, known: Collection[str]) -> str:
    if isinstance(value, str) and value.lower() in known:
        return value.lower()
    raise unknown(name, value, known)


def device(value: object) -> str:
    """Checks only the spelling. A missing device is reported when it is first used."""
    if isinstance(value, str) and re.fullmatch(r"cpu|auto|opencl(:\d+)?", value.lower()):
        return value.lower()
    raise unknown("device", value, ("cpu", "opencl", "opencl:N", "auto"))


def path(name: str, value: object) -> Path:
    """The path, with `~` replaced by the home folder. The file need not exist."""
    text = os.fspath(value) if isinstance(value, os.PathLike) else value
    if not (isinstance(text, str) and text.strip() and "\0" not in text):
        raise InputError(
            f"{name} must be a file or folder name, as text or a Path, not {value!r:.80}."
        )
    found = Path(os.path.expanduser(text))  # Path.expanduser fails on "~draft.csv"
    try:
        found.stat()
    except OSError as error:
        if error.errno in _BAD_PATHS:  # even `exists` or `resolve` would raise these errors
            raise InputError(f"Cannot use {text}: {_BAD_PATHS[error.errno]}") from error
    return found


def page(name: str, value: object) -> Path:
    if (file := path(name, value)).suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{name} names a web page, so it must end in .html. You gave {file}.")
    return file


def function(name: str, value: object) -> Callable[..., Any]:
    if callable(value):
        return value
    raise InputError(f"{name} must be a function, not {value!r:.80}.")


def same_times(**columns: Any) -> None:
    """Rows are paired by position. So all Series and frames with times need the same times."""
    indexes = {name: getattr(values, "index", None) for name, values in columns.items()}
    kinds = "datetime64", "datetime", "date", "period"
    dated = {n: i for n, i in indexes.items() if getattr(i, "inferred_type", None) in kinds}
    for (name, index), (other, theirs) in itertools.pairwise(dated.items()):
        if not index.equals(theirs):  # type: ignore[union-attr]
            raise InputError(
                f"{name} and {other} have different times. Keep only the rows that both have: "
                f'{name}.align({other}, join="inner", axis=0).'
            )


def _range(least: float, most: float) -> str:
    if most < math.inf:
        return f" from {least:,} to {most:,}"
    return f" of at least {least:,}" if least > -math.inf else ""
