"""What the readers of bars and of ticks do alike with a file."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from neurotrade.runtime.errors import InputError

_ARROW_KINDS = {b"PAR1": "Parquet", b"ARRO": "Feather", b"\xff" * 4: "Arrow"}


@contextmanager
def naming(path: object) -> Iterator[None]:
    """Puts the file's name into every error that is raised meanwhile."""
    try:
        yield
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error


def first_bytes(file: Path) -> bytes:
    """The four bytes that tell the kind of a file."""
    if not file.is_file():
        raise InputError("This is a folder." if file.is_dir() else "There is no such file.")
    with file.open("rb") as raw:
        return raw.read(4)


def arrow_kind(file: Path) -> str | None:
    """One of Parquet, Feather and Arrow (a stream). None for any other file."""
    return _ARROW_KINDS.get(first_bytes(file))
