"""A joblib backend for a Dask cluster.

joblib's own Dask backend has three faults. It waits forever for a task whose workers keep dying. It
loses the data that it sent to a worker that dies. And it runs the tasks locally if the cluster has
one core.
"""

import threading
import time
import uuid
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager, suppress
from typing import Any

from joblib.parallel import ParallelBackendBase

from neurotrade.evaluate.sweeps.plan import CRASHED
from neurotrade.runtime.errors import InputError, warn

try:
    import dask
    import distributed
except ImportError as error:
    raise InputError('A cluster needs an extra: pip install "neurotrade[cluster]".') from error

_PATIENCE_SECONDS = 10
_WATCH_SECONDS = 2.0


@contextmanager
def connect(address: str) -> Iterator["Cluster"]:
    if not (isinstance(address, str) and address.strip()):
        raise InputError(f'scheduler must be an address like "tcp://HOST:8786", not {address!r}.')
    try:
        client = distributed.Client(address, timeout=_PATIENCE_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise InputError(
            f"No Dask scheduler answers at {address} ({error}). Start one with `dask scheduler`."
        ) from error
    # Each task carries its bars, so that none is lost with a worker.
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "1TB"}):
        try:
            client.wait_for_workers(1, timeout=_PATIENCE_SECONDS)
        except TimeoutError as error:
            raise InputError(
                f"The scheduler has no workers. Start some with `dask worker {address}`."
            ) from error
        done = threading.Event()
        threading.Thread(target=_watch, args=(client, address, done), daemon=True).start()
        try:
            yield Cluster(client)
        finally:
            done.set()


def _watch(client: Any, address: str, done: threading.Event) -> None:
    """Warns each time that the last worker is lost. The sweep waits, as new workers may join."""
    had_workers = True
    while not done.wait(_WATCH_SECONDS):
        with suppress(Exception):  # the trials themselves report a scheduler that is gone
            has_workers = bool(client.nthreads())
            if had_workers and not has_workers:
                warn(
                    f"The cluster has had no workers since {time.strftime('%X')}, and the sweep "
                    f"waits for one. Start some with `dask worker {address}`, or stop the sweep: "
                    "its finished trials are kept."
                )
            had_workers = has_workers


class Cluster(ParallelBackendBase):  # type: ignore[misc]
    supports_retrieve_callback = True

    def __init__(self, client: Any) -> None:
        super().__init__(nesting_level=0)
        self._client = client

    def effective_n_jobs(self, n_jobs: int) -> int:
        return max(2, sum(self._client.nthreads().values()))

    def submit(self, func: Any, callback: Callable[[Any], None]) -> Any:
        ((_, (jobs, *_), _),) = func.items
        ((key, *_),) = jobs  # a cluster gets one trial at a time
        future = self._client.submit(func, key=f"trial-{key}-{uuid.uuid4().hex}")
        future.add_done_callback(callback)
        return future

    def retrieve_result_callback(self, future: Any) -> Any:
        try:
            return future.result()
        except distributed.KilledWorker:
            return [[(future.key.split("-")[1], CRASHED)]]
        except CancelledError as error:
            raise InputError("The scheduler is gone. Run the sweep again to continue.") from error
