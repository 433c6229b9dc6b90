"""The rule of `device="auto"`: a GPU gets only work that it will finish in half the time.

Every figure follows from sizes and none from a clock, so the same call takes the same device.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field

from neurotrade._core import runtime
from neurotrade.runtime import opencl
from neurotrade.runtime.cpu import get_threads
from neurotrade.runtime.opencl_queue import Queue

# Multiply-adds a second. A fast core and an H100's compute unit both do about the first figure.
THREAD_RATE, UNIT_RATE = 80e9, 40e9
_OPENING_SECONDS = 1.0  # to load the driver
_MOST_UNITS = 132  # an H100's; a GPU that reports more has far smaller ones


@dataclass
class Workload:
    """One training, as a GPU would meet it."""

    work: float = 0.0  # multiply-adds
    shared_seconds: float = 0.0  # of waiting for launches and barriers; a fleet pays them once
    own_seconds: float = 0.0  # of copies and launches that each member of a fleet pays
    compiling: dict[object, float] = field(default_factory=dict)  # seconds, for each kernel

    def add(self, other: "Workload") -> None:
        self.work += other.work
        self.shared_seconds += other.shared_seconds
        self.own_seconds += other.own_seconds
        self.compiling |= other.compiling

    def gpu(self, members: int = 1, at_once: int = 1) -> Queue | None:
        """The GPU for `members` such trainings, if one wins. Small work does not load OpenCL."""
        if not self._wins(_MOST_UNITS, members, at_once):
            return None
        wanted = (
            info.device
            for info in opencl.separate_gpus()
            if self._wins(min(info.compute_units, _MOST_UNITS), members, at_once)
        )
        return opencl.first_working(wanted)

    def _wins(self, units: float, members: int, at_once: int) -> bool:
        threads, work = get_threads(), members * self.work
        units *= share_of_cores()  # the other cores' jobs want the GPU too
        waiting = -(-members // at_once) * self.shared_seconds + members * self.own_seconds
        starting = _OPENING_SECONDS + sum(self.compiling.values())
        return 2 * (starting + waiting + work / (units * UNIT_RATE)) <= work / (
            threads * THREAD_RATE
        )


def share_of_cores() -> float:
    """That of this thread or process, among others that do the same."""
    return min(1, get_threads() / runtime.default_thread_count())


_tallies: ContextVar[tuple[Workload, ...]] = ContextVar("tallies", default=())


@contextmanager
def tally(total: Workload) -> Iterator[None]:
    """Adds up what is done meanwhile that a GPU could have done."""
    outer = _tallies.set((*_tallies.get(), total))
    try:
        yield
    finally:
        _tallies.reset(outer)


def note(done: Workload) -> None:
    for total in _tallies.get():
        total.add(done)
