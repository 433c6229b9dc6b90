"""How many threads of the CPU the core uses."""

from neurotrade._core import runtime
from neurotrade.runtime import checks


def set_threads(count: int) -> None:
    """Use this many threads from now on. The number of threads does not change any result."""
    runtime.set_thread_count(checks.whole_number("threads", count, 1, 2**31))


def get_threads() -> int:
    """The number of threads in use.

    `set_threads` sets this number. Before that, the environment variable `NEUROTRADE_THREADS` sets
    it. Without both, there is one thread for each core that the process may use.
    """
    return runtime.thread_count()
