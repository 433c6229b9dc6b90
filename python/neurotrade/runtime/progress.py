"""Progress of long work, on standard error."""

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.5  # work that ends sooner shows nothing
_LOG_SECONDS = 5.0  # between lines, where a bar cannot be redrawn

_outermost = threading.Lock()  # a fit inside a walk-forward shows no bar of its own


class Progress:
    """A context manager that shows a bar in a terminal or notebook, and plain lines in a log.

    `show=None` shows it only where someone is watching; True and False force the choice.
    """

    def __init__(self, label: str, total: int, show: bool | None = None) -> None:
        self._label, self._total = label, total
        self._watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._show = self._watched if show is None else show
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        self._leads = _outermost.acquire(blocking=False)
        self._due = time.monotonic() + _QUIET_SECONDS
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()
        if self._leads:
            _outermost.release()

    def update(self, done: int, note: str = "") -> None:
        if not (self._show and self._leads) or time.monotonic() < self._due:
            return
        if self._watched:
            self._bar = self._bar or self._start_bar()
            self._bar.update(self._bar.task_ids[0], completed=done, note=note)
        else:
            line = f"{self._label}: {done:,} of {self._total:,}  {note}"
            print(line.rstrip(), file=sys.stderr, flush=True)
            self._due = time.monotonic() + _LOG_SECONDS

    def _start_bar(self) -> "rich.progress.Progress":
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TimeRemainingColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=console.Console(stderr=True),
            transient=True,
            refresh_per_second=4,
        )
        bar.add_task(self._label, total=self._total, note="")
        bar.start()
        return bar
