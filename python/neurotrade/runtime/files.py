"""Stored files: safetensors whose metadata holds a kind, a format version and settings as JSON."""

import json
import os
import re
import sys
import time
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy
from numpy.typing import NDArray

from neurotrade.runtime import checks, format_1
from neurotrade.runtime.errors import InputError, explain
from neurotrade.runtime.limits import MAX_FILE_BYTES

FORMAT_VERSION = 2

# Windows cannot replace a file while any program has it open. Virus scanners, indexers and cloud
# folders open each new file for a moment. These are the seconds to wait between the attempts.
_PAUSES = (0.01, 0.05, 0.2, 0.5, 1.0) if sys.platform == "win32" else ()

# What Python raises when a value is not of the kind that the code expects.
_BAD_DATA = (ArithmeticError, AttributeError, LookupError, RecursionError, TypeError, ValueError)

PathLike = str | os.PathLike[str]
Arrays = Mapping[str, NDArray[Any]]


@dataclass(frozen=True)
class Stored:
    """The content of one file. `kind` says which class reads it; `settings` must suit JSON.

    `parts` are other objects inside the file, by name. Their arrays are written as "PART/ARRAY".
    """

    kind: str
    settings: Mapping[str, Any]
    arrays: Arrays
    parts: Mapping[str, "Stored"] = field(default_factory=dict)


class Storable:
    """An object that can be saved. A subclass defines `to_stored`, and `from_stored` for `load`."""

    def save(self, path: PathLike) -> None:
        """Write one safetensors file for `nt.load`. If saving fails, an older file is kept."""
        write(path, self.to_stored())

    def to_stored(self) -> Stored:
        raise NotImplementedError


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Give a temporary path to write to. That file replaces `path` only when it is complete."""
    target = checks.path("path", path).resolve()
    check_writable(target)
    # The target's name may already have the greatest length, so only its start is used.
    partial = target.with_name(f".{target.name[:32]}.{os.urandom(4).hex()}.partial")
    try:
        yield partial
        with partial.open("rb+") as written:
            os.fsync(written.fileno())
        _replace_patiently(partial, target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {explain(error)}") from error
    finally:
        with suppress(OSError):
            partial.unlink()


def _replace_patiently(partial: Path, target: Path) -> None:
    for pause in _PAUSES:
        with suppress(PermissionError):
            partial.replace(target)
            return
        time.sleep(pause)
    partial.replace(target)


def can_write_in(folder: Path) -> bool:
    """On Windows `os.access` allows every folder, so there a file is created as a test."""
    if sys.platform == "win32":
        probe = folder / f".{os.urandom(4).hex()}.partial"
        try:
            os.close(os.open(probe, os.O_CREAT | os.O_WRONLY | os.O_TEMPORARY))
        except OSError as error:
            return not isinstance(error, PermissionError)
    return os.access(folder, os.W_OK)


def check_writable(path: PathLike, *inputs: PathLike) -> None:
    """Refuse a path that cannot take a file, or is one of `inputs`. Call it before long work."""
    target = checks.path("path", path)
    if sys.platform == "win32" and (signs := re.findall(r'[<>:"|?*]', target.name)):
        raise InputError(f"Cannot write {path}: Windows does not allow {signs[0]} in a file name.")
    if not target.parent.is_dir():
        raise InputError(f"Cannot write {path}: the folder {target.parent} does not exist.")
    if target.exists() and not target.is_file():
        raise InputError(f"Cannot write {path}: it is a folder or a device. Give a file name.")
    if target.resolve() in (checks.path("path", source).resolve() for source in inputs):
        raise InputError(f"Cannot write {path}: this file is an input. Give another file name.")
    if not can_write_in(target.parent):
        raise InputError(
            f"Cannot write {path}: you have no permission to write in {target.parent.resolve()}. "
            "Use another folder."
        )


def write(path: PathLike, stored: Stored) -> None:
    stored = _flat(stored)
    arrays = {name: np.asarray(array, order="C") for name, array in stored.arrays.items()}
    header = {"format": FORMAT_VERSION, "kind": stored.kind, "settings": stored.settings}
    header["checksum"] = _checksum(header, arrays)
    with replacing(path) as partial:
        partial.touch()
        mode = partial.stat().st_mode  # safetensors makes a file that only its owner can read
        try:
            # One key, because safetensors writes several in no fixed order.
            safetensors.numpy.save_file(arrays, partial, {"neurotrade": json.dumps(header)})
        except safetensors.SafetensorError as error:
            if found := re.search(r"([^:]*)\(os error (\d+)\)", str(error)):
                cause, code = found[1].strip(), int(found[2])
                # On Windows the code is not an errno, and OSError translates its fourth argument.
                raise OSError(code, cause, None, code) from error
            raise OSError(str(error)) from error
        partial.chmod(mode)


def read(path: PathLike, what: str = "model") -> Stored:
    """Read a file and check that it is not damaged. `what` names the content in messages."""
    source = checks.path("path", path)
    if not source.is_file():
        raise InputError(f"There is no {what} file at {path}.")
    if source.stat().st_size > 2 * MAX_FILE_BYTES:  # room for the largest model's training state
        raise InputError(f"{path} is larger than 8 GiB, the limit for a {what} file.")
    try:
        with safetensors.safe_open(source, "np") as file:
            text = (file.metadata() or {}).get("neurotrade")
            if text is None:
                raise InputError(f"{path} is not a {what} file. It comes from another program.")
            header = json.loads(text)
            if header["format"] > FORMAT_VERSION:
                raise InputError(f"A newer neurotrade wrote {path}. Upgrade to open this file.")
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if header.pop("checksum") != _checksum(header, arrays):
            raise InputError(f"{path} is damaged: its content does not match its checksum.")
        stored = _nested(header["kind"], header["settings"], arrays)
        return _from_format_1(stored) if header["format"] == 1 else stored
    except InputError:
        raise
    except (safetensors.SafetensorError, OSError, *_BAD_DATA) as error:
        raise InputError(
            f"{path} is not a neurotrade {what} file, or it is cut off or damaged ({error})."
        ) from error


@contextmanager
def understanding(path: PathLike, what: str = "model") -> Iterator[None]:
    """Put this around code that builds an object from a file. The file may hold wrong values."""
    try:
        yield
    except _BAD_DATA as error:
        cause = error if isinstance(error, InputError) else repr(error)
        raise InputError(f"This neurotrade cannot open {path} as a {what}: {cause}") from error


def _flat(stored: Stored) -> Stored:
    """The same content, with the settings and arrays of all parts moved to the top level."""
    parts = {name: _flat(part) for name, part in stored.parts.items()}
    headers = {name: [part.kind, part.settings] for name, part in parts.items()}
    inner = {f"{name}/{key}": v for name, part in parts.items() for key, v in part.arrays.items()}
    settings = {**stored.settings, "parts": headers} if parts else stored.settings
    return Stored(stored.kind, settings, {**stored.arrays, **inner})


def _nested(kind: str, settings: Mapping[str, Any], arrays: Arrays) -> Stored:
    settings, own = dict(settings), {}
    headers = settings.pop("parts", {})
    inner: dict[str, dict[str, NDArray[Any]]] = {name: {} for name in headers}
    for key, values in arrays.items():
        name, _, rest = key.partition("/")
        if rest and name in inner:
            inner[name][rest] = values
        else:
            own[key] = values
    parts = {name: _nested(head[0], head[1], inner[name]) for name, head in headers.items()}
    return Stored(str(kind), settings, own, parts)


def _from_format_1(stored: Stored) -> Stored:
    parts = {name: _from_format_1(part) for name, part in stored.parts.items()}
    settings, arrays = format_1.converted(stored.kind, stored.settings, stored.arrays, parts)
    return Stored(stored.kind, settings, arrays, parts)


def _checksum(header: Mapping[str, Any], arrays: Arrays) -> int:
    layout = [(name, array.dtype.str, array.shape) for name, array in sorted(arrays.items())]
    checksum = zlib.crc32(json.dumps([header, layout]).encode())
    for name in sorted(arrays):
        checksum = zlib.crc32(arrays[name].data, checksum)
    return checksum
