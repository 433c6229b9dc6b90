"""The package's one exception and one warning."""

import difflib
import errno
import inspect
import re
import sys
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

# How NumPy shows a single value, such as np.int64(8) or np.True_. A long message may cut it off.
_NUMPY_VALUE = re.compile(
    r"\bnp\.(?:(?:u?int|float|complex|datetime|timedelta)\d+|c?longdouble|str_|bytes_)"
    r"""\(((?:'[^']*'|"[^"]*"|[^)\s])*)\)?|\bnp\.(True|False)_"""
)

_held: ContextVar[list[str] | None] = ContextVar("held", default=None)


class InputError(ValueError):
    """Bad input. The message says what is wrong and what to do."""

    def __init__(self, message: str = "") -> None:
        super().__init__(plain(message))


class NeurotradeWarning(UserWarning):
    """The call worked, but you should know something about its result."""


def warn(message: str) -> None:
    """Issue a `NeurotradeWarning` that points at the user's own line."""
    if (held := _held.get()) is not None:
        held.append(message)
        return
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("neurotrade."):
        frame, level = frame.f_back, level + 1
    warnings.warn(plain(message), NeurotradeWarning, stacklevel=level)


@contextmanager
def held_warnings() -> Iterator[list[str]]:
    """Collect the messages of `warn`, and show none. Python's filters are not safe in threads."""
    messages: list[str] = []
    outer = _held.set(messages)
    try:
        yield messages
    finally:
        _held.reset(outer)


def plain(text: str) -> str:
    """The text with NumPy's values as a user would write them: 8 for np.int64(8)."""
    return _NUMPY_VALUE.sub(r"\1\2", text)


def explain(error: OSError | MemoryError) -> str:
    """Say why the system refused something, and what to do."""
    if isinstance(error, MemoryError) or error.errno == errno.ENOMEM:
        return "Out of memory. Use fewer bars, a smaller model or fewer jobs, or free some memory."
    remedies = {
        errno.ENOSPC: " Free some space, or write to another disk.",
        errno.EDQUOT: " Free some space, or write to another disk.",
        errno.EROFS: " Write to another disk.",
        errno.ENAMETOOLONG: " Give a shorter name.",
        errno.EMFILE: " Use fewer jobs, or raise the system's limit on open files.",
    }
    if sys.platform == "win32":
        remedies[errno.EACCES] = " If another program, such as Excel, has the file open, close it."
    cause = str(error.strerror or error).rstrip(".")
    return f"{cause}.{remedies.get(error.errno or 0, '')}"


def unknown(what: str, name: object, known: Iterable[str]) -> InputError:
    """The error for a name that is not among the known ones."""
    known = list(known)
    closest = difflib.get_close_matches(str(name).lower(), known, n=1)
    hint = f" Did you mean {closest[0]!r}?" if closest else ""
    choices = f"Choose from: {', '.join(known)}." if known else "There is nothing to choose from."
    return InputError(f"Unknown {what} {name!r}.{hint} {choices}")
