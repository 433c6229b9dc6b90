"""`Checkpoint`: a file from which long work continues after Ctrl-C, an error or a crash."""

import dataclasses
import functools
import os
import time
from collections.abc import Callable, Mapping
from typing import Self

from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError, warn

# For each input that must be the same when work continues: its fingerprint, and its description.
Marks = Mapping[str, tuple[str, str]]
# The best model so far, if there is one, and the state of the work.
Snapshot = tuple[files.Stored | None, files.Stored]

_RUN = "run"  # the name of the part that holds the state
_NO_MODEL = "checkpoint"  # the kind of a file that has only that part
_LEAST_PAUSE = 10.0  # seconds between two writes
_WORK_PER_WRITE = 50  # a state can have hundreds of megabytes


class Checkpoint(os.PathLike[str]):
    """Saves the latest snapshot at intervals, and also at the end of a `with` block.

    The file holds the best model, so `nt.load` can open it. The state of the work is a part of
    that file. A checkpoint without a path saves nothing.
    """

    def __init__(self, path: files.PathLike | None) -> None:
        self.path = None if path is None else checks.path("checkpoint", path)
        self._marks: Callable[[], Marks] = dict
        self._snapshot: Callable[[], Snapshot | None] | None = None
        self._due = time.monotonic() + _LEAST_PAUSE

    def __fspath__(self) -> str:
        return str(self.path)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.flush()

    def resume(self, marks: Callable[[], Marks], restore: Callable[..., object]) -> None:
        """Call `restore` with the snapshot in the file, if any. A file of other work is refused."""
        if not self.path:
            return
        files.check_writable(self.path)
        self._marks = functools.cache(marks)  # short work never needs them
        if not self.path.exists():
            return
        saved = files.read(self.path, "checkpoint")
        with files.understanding(self.path, "checkpoint"):
            if not (reason := self._mismatch(saved)):
                restore(None if saved.kind == _NO_MODEL else saved, saved.parts[_RUN])
                return
        raise InputError(
            f"Cannot resume from {self.path}: {reason}. Give another file name, or delete this "
            "file to start again."
        )

    def note(self, snapshot: Callable[[], Snapshot | None]) -> None:
        """Keep `snapshot` for the next write. If it returns None, nothing is written."""
        self._snapshot = snapshot if self.path else None
        if time.monotonic() >= self._due:
            self.flush()

    def flush(self) -> None:
        """Write the snapshot now. A failure is only a warning, so that training can continue."""
        began = time.monotonic()
        try:
            if self._snapshot and (snapshot := self._snapshot()):
                best = snapshot[0] or files.Stored(_NO_MODEL, {}, {})
                settings = {**best.settings, "marks": self._marks()}
                parts = {**best.parts, _RUN: snapshot[1]}
                files.write(self, dataclasses.replace(best, settings=settings, parts=parts))
            self._snapshot = None
        except InputError as error:
            warn(f"The checkpoint is not up to date. {error}")
        now = time.monotonic()
        self._due = now + max(_LEAST_PAUSE, _WORK_PER_WRITE * (now - began))

    def _mismatch(self, saved: files.Stored) -> str | None:
        if _RUN not in saved.parts:
            return "this file holds no checkpoint"
        for name, (mark, words) in self._marks().items():
            earlier, its_words = saved.settings["marks"].get(name, (None, "a different task"))
            if earlier != mark:
                return f"that run had {its_words}" + f", not {words}" * (words != its_words)
        return None
