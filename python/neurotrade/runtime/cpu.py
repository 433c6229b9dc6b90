"""How much of the processor the core uses."""

from neurotrade._core import runtime
from neurotrade.runtime import checks


def set_threads(count: int) -> None:
    """Use this many threads from now on. Results do not depend on it."""
    runtime.set_thread_count(checks.whole_number("threads", count, 1, 2**31))


def get_threads() -> int:
    """The threads in use: as set, else `NEUROTRADE_THREADS`, else one per usable core."""
    return runtime.thread_count()
