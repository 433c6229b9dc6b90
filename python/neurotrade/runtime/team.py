"""Threads that share a GPU: each hands in its job and waits, and equal jobs are launched as one."""

import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from neurotrade.runtime.opencl_queue import Queue

Serve = Callable[["Team", list[Any]], None]  # does all the jobs of one kind

POLL_SECONDS = 0.1  # a thread notices Ctrl-C, or that it must end, only between two waits

current_team: ContextVar["Team | None"] = ContextVar("team", default=None)


def wait_for(event: threading.Event) -> None:
    """Like `event.wait()`, but the thread can be ended meanwhile."""
    while not event.wait(POLL_SECONDS):
        pass


@dataclass(eq=False)
class _Request:
    kind: tuple[Serve, Hashable]
    job: Any
    thread: threading.Thread = field(default_factory=threading.current_thread)
    done: threading.Event = field(default_factory=threading.Event)
    error: BaseException | None = None


class Team:
    """Jobs are launched only when every thread waits, so who shares a launch is not left to chance.

    kept: what a kind of job keeps on the device between launches.
    """

    def __init__(self, queue: Queue) -> None:
        self.queue, self.closed = queue, False
        self.kept: dict[Hashable, Any] = {}
        self._working: set[threading.Thread] = set()
        self._waiting: list[_Request] = []
        self._changed = threading.Condition()
        self._server = threading.Thread(target=self._serve, daemon=True)
        self._server.start()

    def admit(self, threads: Iterable[threading.Thread]) -> None:
        """From now on, launches wait for these threads."""
        with self._changed:
            self._working.update(threads)

    def leave(self) -> None:
        """Launches no longer wait for this thread."""
        with self._changed:
            self._working.discard(threading.current_thread())
            if not self._working:
                self._changed.notify()

    def share(self, serve: Serve, kind: Hashable, job: Any) -> None:
        """Returns once `serve` has done the job, together with all others of this kind."""
        request = _Request((serve, kind), job)
        with self._changed:
            self._waiting.append(request)
            self.leave()
        wait_for(request.done)
        if request.error:
            raise request.error

    def close(self) -> None:
        with self._changed:
            self.closed = True
            self._changed.notify()
        self._server.join()

    def _serve(self) -> None:
        while not self.closed:
            with self._changed:
                # A thread that was ended from outside may not have left.
                self._working = {t for t in self._working if not t.ident or t.is_alive()}
                if self._working or not self._waiting:
                    self._changed.wait(POLL_SECONDS)
                    continue
                requests, self._waiting = self._waiting, []
                self._working.update(request.thread for request in requests)
            by_kind = defaultdict(list)
            for request in requests:
                by_kind[request.kind].append(request)
            for (serve, _), alike in by_kind.items():
                try:
                    serve(self, [request.job for request in alike])
                except BaseException as error:
                    for request in alike:
                        request.error = error
                for request in alike:
                    request.done.set()
