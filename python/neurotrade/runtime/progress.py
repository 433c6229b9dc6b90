"""Progress of long work, on standard error."""

import sys
import threading
import time
from typing import TYPE_CHECKING, Self

from neurotrade.runtime import checks

if TYPE_CHECKING:
    import rich.progress

_QUIET_SECONDS = 0.5  # work that ends sooner shows nothing
_LOG_SECONDS = 5.0  # between lines, where a bar cannot be redrawn

_outermost = threading.Lock()  # training inside a walk-forward test shows no bar of its own


class Progress:
    """A context manager that shows a bar in a terminal or notebook, and plain lines in a log.

    With `show=None`, progress appears only in a terminal or notebook. True and False force the
    choice. Inside the block, `shown` tells whether the user will see anything.
    """

    def __init__(self, label: str, total: int, show: bool | None = None) -> None:
        self._label, self._total = label, total
        self._watched = "ipykernel" in sys.modules or bool(sys.stderr and sys.stderr.isatty())
        self._show = self._watched if show is None else checks.flag("progress", show)
        self._last = 0, ""
        self._bar: rich.progress.Progress | None = None

    def __enter__(self) -> Self:
        self._leads = _outermost.acquire(blocking=False)
        self.shown = self._show and self._leads
        self._began = time.monotonic(), 0  # when, and with how much done already
        self._due = self._began[0] + _QUIET_SECONDS
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar:
            self._bar.stop()
        if self._leads:
            _outermost.release()

    def waiting(self, _: object = None) -> None:
        """Shows the last update again, so that a bar appears before any part has finished."""
        self.update(*self._last)

    def update(self, done: int, note: str = "") -> None:
        self._last = done, note
        if not self.shown:
            return
        if (now := time.monotonic()) < self._due:
            if done and not self._began[1] and now < self._began[0] + _QUIET_SECONDS:
                self._began = now, done  # a resumed run did this work earlier
            return
        since, before = self._began
        if before < done < self._total:
            left = (now - since) * (self._total - done) / (done - before)
            note = f"about {rough_duration(left)} left  {note}"
        if self._watched:
            self._bar = self._bar or self._start_bar()
            self._bar.update(self._bar.task_ids[0], completed=done, note=note)
        else:
            self.say(f"{self._label}: {done:,} of {self._total:,}  {note}".rstrip())
            self._due = now + _LOG_SECONDS

    def say(self, text: str) -> None:
        """Print a line that stays on the screen."""
        if self.shown:
            print(text, file=sys.stderr, flush=True)

    def _start_bar(self) -> "rich.progress.Progress":
        from rich import console, progress

        bar = progress.Progress(
            progress.TextColumn("{task.description}", markup=False),
            progress.BarColumn(),
            progress.MofNCompleteColumn(),
            progress.TextColumn("{task.fields[note]}", markup=False),
            console=console.Console(stderr=True),
            transient=True,
            refresh_per_second=4,
        )
        bar.add_task(self._label, total=self._total, note="")
        bar.start()
        return bar


def rough_duration(seconds: float) -> str:
    """Like "40 s", "4 min" or "3 h"."""
    for unit, length in (("days", 86_400), ("h", 3_600), ("min", 60)):
        if seconds >= 1.5 * length:
            return f"{round(seconds / length):,} {unit}"
    return f"{max(1, round(seconds))} s"
