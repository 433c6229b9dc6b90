"""Many trainings side by side: a whole one on each thread, or all in step on a GPU."""

import contextvars
import ctypes
import queue
import threading
from collections.abc import Callable, Generator
from contextlib import closing
from typing import Any

from neurotrade._core import runtime
from neurotrade.runtime import opencl, workload
from neurotrade.runtime.cpu import get_threads
from neurotrade.runtime.errors import held_warnings, warn
from neurotrade.runtime.opencl_queue import Queue
from neurotrade.runtime.team import POLL_SECONDS, Team, current_team, wait_for

Work = Callable[[int], Any]
Report = Callable[[int], None]

# Trainings that are in step all hold their data at once. These are for the whole machine.
_BYTES_IN_STEP, _MOST_IN_STEP = 8 * 2**30, 1_056

_share = contextvars.ContextVar("share", default=0.0)  # of those, inside a team


def trained_together(
    work: Work, count: int, device: str | None, size: int, report: Report = lambda _: None
) -> Generator[Any, None, None]:
    """Yields `work(0)`, `work(1)` and so on, and often reports how many it has yielded. Closing it
    ends the work that is under way.

    device: the trainings' setting; None if they must not run at the same time.
    size: the bytes that one training holds.
    """
    numbers, team = range(count), current_team.get()
    room = max(1, int(_own_share() * min(_MOST_IN_STEP, _BYTES_IN_STEP / max(size, 1))))
    if device is None or count < 2:
        yield from _one_by_one(work, numbers, report)
    elif team:
        yield from _inside(team, work, numbers, room)
    elif device == "auto" and count > 2 * get_threads():
        yield from _on_faster_device(work, numbers, room, report)
    elif gpu := opencl.choose(device):
        yield from _in_step(gpu, work, numbers, room, report)
    else:
        yield from _on_cores(work, numbers, report)


def _on_faster_device(
    work: Work, numbers: range, room: int, report: Report
) -> Generator[Any, None, None]:
    """Each core takes one training. The size of the first decides where the others will run.

    The others wait only for that decision, because a training can take 100 times as long as its
    neighbour: an agent that abstains trains no network.
    """
    threads, first, decided = get_threads(), workload.Workload(), threading.Event()
    gpu: Queue | None = None

    def on_cpu(number: int) -> Any:
        if number == 0:
            with workload.tally(first):
                return work(number)
        if number >= threads and not decided.is_set():
            runtime.work_alone(False)  # the first training may use this core meanwhile
            wait_for(decided)
            runtime.work_alone(True)
        return None if gpu and number >= threads else work(number)

    with closing(_on_cores(on_cpu, numbers, report)) as results:
        for number, result in enumerate(results):
            if number == 0:
                gpu = first.gpu(len(numbers) - threads, room)
                decided.set()
            yield result
            if gpu and number == threads - 1:
                break
    if gpu:
        yield from _in_step(gpu, work, numbers[threads:], room, report)


def _own_share() -> float:
    return _share.get() or workload.share_of_cores()


def _one_by_one(work: Work, numbers: range, report: Report) -> Generator[Any, None, None]:
    for number in numbers:
        yield work(number)
        report(number + 1)


def _on_cores(work: Work, numbers: range, report: Report) -> Generator[Any, None, None]:
    threads = get_threads()
    if threads == 1:
        return _one_by_one(work, numbers, report)
    return _Threads(work, numbers, threads, None, alone=len(numbers) >= threads).results(report)


def _in_step(
    gpu: Queue, work: Work, numbers: range, room: int, report: Report
) -> Generator[Any, None, None]:
    team = Team(gpu)
    try:
        yield from _Threads(work, numbers, room, team, alone=True).results(report)
    finally:
        team.close()


def _inside(team: Team, work: Work, numbers: range, room: int) -> list[Any]:
    """As for an ensemble in each fold: the team's thread stands aside for those that it starts."""
    threads = _Threads(work, numbers, room, team, alone=True, parent=threading.current_thread())
    return list(threads.results(lambda _: None))


class _Threads:
    """`alone` keeps each thread's work off the others' cores. The core lets go of the GIL."""

    def __init__(
        self,
        work: Work,
        numbers: range,
        most: int,
        team: Team | None,
        alone: bool,
        parent: threading.Thread | None = None,
    ) -> None:
        self._work, self._team, self._alone, self._parent = work, team, alone, parent
        self._numbers, self._busy = iter(numbers), set[int]()
        self._outcomes = {number: queue.SimpleQueue[Any]() for number in numbers}
        self._threads = [
            threading.Thread(target=contextvars.copy_context().run, args=[self._serve], daemon=True)
            for _ in numbers[:most]
        ]
        self._ended: list[None] = []
        self._share = _own_share() / len(self._threads) if team else 0.0

    def results(self, report: Report) -> Generator[Any, None, None]:
        try:
            if self._team:
                self._team.admit(self._threads)
                self._team.leave()
            for thread in self._threads:
                thread.start()
            for number in self._outcomes:
                yield self._awaited(number, report)
                report(number + 1)
        except BaseException:
            list(self._numbers)  # nothing more begins
            for ident in list(self._busy):  # Ctrl-C itself reaches only the main thread
                ending = ctypes.c_ulong(ident), ctypes.py_object(SystemExit)
                ctypes.pythonapi.PyThreadState_SetAsyncExc(*ending)
            raise
        finally:
            for thread in filter(threading.Thread.is_alive, self._threads):
                thread.join()

    def _awaited(self, number: int, report: Report) -> Any:
        while True:
            try:
                result, warnings, error = self._outcomes[number].get(timeout=POLL_SECONDS)
            except queue.Empty:
                report(number)
                continue
            for message in warnings:  # in the order of the work, and at the user's own line
                warn(message)
            if error:
                raise error
            return result

    def _serve(self) -> None:
        self._busy.add(threading.get_ident())
        runtime.work_alone(self._alone)
        current_team.set(self._team)
        _share.set(self._share)
        try:
            for number in self._numbers:
                with held_warnings() as warnings:
                    self._outcomes[number].put((self._work(number), warnings, None))
        except SystemExit:
            pass
        except BaseException as error:
            self._outcomes[number].put((None, warnings, error))
        finally:
            runtime.work_alone(False)  # its core is free for the trainings that still run
            self._busy.discard(threading.get_ident())
            self._ended.append(None)
            if self._team:
                if self._parent and len(self._ended) == len(self._threads):
                    self._team.admit([self._parent])
                self._team.leave()
