"""OpenCL devices: listing and choosing one, its memory, and the programs of `kernels/`.

pyopencl is imported on first use, so importing this module never touches a driver.
"""

from __future__ import annotations

import functools
import os
import threading
import warnings
import weakref
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_OPENCL_ITEMS

if TYPE_CHECKING:
    import pyopencl as cl

KERNELS = Path(__file__).parents[1] / "kernels"
WHAT_TO_INSTALL = (
    "Install your graphics card's driver from AMD, Intel or NVIDIA, which includes OpenCL, or PoCL "
    "to run the kernels on the processor (Debian and Ubuntu: apt install pocl-opencl-icd). "
    'device="cpu" needs neither.'
)

_opening = threading.Lock()


class DeviceInfo(NamedTuple):
    device: str  # what to pass as `device=`, such as "opencl:0"
    name: str
    kind: str  # "GPU", "CPU" or "other"
    platform: str
    compute_units: int
    memory_bytes: int


def list_devices() -> list[DeviceInfo]:
    """Every OpenCL device. If there is none, an `InputError` says what to install."""
    return [_describe(index, device) for index, device in enumerate(_devices())]


def choose(name: str) -> Queue | None:
    """The queue of the device that a `device=` setting names, or None for the C++ core.

    `"opencl:N"` is one of `list_devices()`, and `"opencl"` the best that works. `"auto"` is the
    best GPU that works, if any does. `"cpu"` does not load OpenCL.
    """
    name = checks.device(name)
    number = name.partition(":")[2]
    if name == "cpu":
        return None
    if name == "auto":
        with suppress(InputError):
            return _open_best([n for n, info in enumerate(list_devices()) if info.kind == "GPU"])
        return None
    if name == "opencl":
        return _open_best(range(len(_devices())))
    if int(number) >= len(_devices()):
        known = ", ".join(f"{info.device} ({info.name})" for info in list_devices())
        raise InputError(f"There is no device {name!r}. The OpenCL devices are: {known}.")
    return _open_best([int(number)])


class Queue:
    """One device's context and in-order queue. Threads may share it, but not a kernel."""

    def __init__(self, index: int) -> None:
        import pyopencl as cl

        self.device = _devices()[index]
        self.info = _describe(index, self.device)
        self._context = cl.Context([self.device])
        self._commands = cl.CommandQueue(self._context)
        self._programs: dict[tuple[str, str], cl.Program] = {}
        self._building = threading.Lock()
        self._bytes_held: dict[int, int] = {}  # of each live Memory, by its id

    @property
    def commands(self) -> cl.CommandQueue:
        _refuse_after_fork()
        return self._commands

    def kernel(self, file: str, name: str, defines: Mapping[str, object]) -> cl.Kernel:
        """A new kernel of `kernels/<file>.cl`, which is built once for each set of defines."""
        import pyopencl as cl

        _refuse_after_fork()
        key = file, "".join(f"#define {define} {value}\n" for define, value in defines.items())
        with self._building:
            if key not in self._programs:
                self._programs[key] = self._build(*key)
            return cl.Kernel(self._programs[key], name)

    def _build(self, file: str, defines: str) -> cl.Program:
        import pyopencl as cl

        parts = [(KERNELS / f"{part}.cl").read_text("utf-8") for part in ("common", file)]
        program = cl.Program(self._context, "#line 1\n".join([defines, *parts]))
        try:
            # Some drivers write to the build log even when all is well.
            with warnings.catch_warnings(action="ignore", category=cl.CompilerWarning):
                return program.build(["-cl-std=CL1.2", "-cl-denorms-are-zero", "-w"])
        except cl.Error as error:
            raise InputError(
                f"The driver of {self.info.name} cannot build {file}.cl. "
                f'Update it, or use device="cpu". It said: {error}'
            ) from error

    def allocate(self, sizes: Iterable[int]) -> list[Memory]:
        """A buffer of zeros for each size in bytes, or an `InputError` unless all of them fit."""
        import pyopencl as cl

        sizes = list(sizes)
        free = self.info.memory_bytes - sum(self._bytes_held.copy().values())
        largest = min(self.device.max_mem_alloc_size, 4 * MAX_OPENCL_ITEMS)
        if sum(sizes) > free:
            raise self._too_large(sum(sizes), f"has {free / 2**20:,.0f} MiB left")
        if max(sizes, default=0) > largest:
            raise self._too_large(max(sizes), f"allows {largest / 2**20:,.0f} MiB in one buffer")
        try:
            buffers = [Memory(self, size) for size in sizes]
            self.commands.finish()  # drivers take the memory only when it is first written
        except cl.MemoryError as error:
            raise self._too_large(sum(sizes), "has less than that left") from error
        for memory, size in zip(buffers, sizes, strict=True):
            self._bytes_held[id(memory)] = size
            weakref.finalize(memory, self._bytes_held.pop, id(memory))
        return buffers

    def _too_large(self, size: int, limit: str) -> InputError:
        return InputError(
            f"This needs {size / 2**20:,.0f} MiB on {self.info.name}, which {limit}. "
            'Use a smaller batch or model, or device="cpu".'
        )


class Memory:
    """A buffer from `Queue.allocate`. Copies wait for the work queued before them."""

    def __init__(self, queue: Queue, size: int) -> None:
        import pyopencl as cl

        self._queue = queue
        self.handle = cl.Buffer(queue.commands.context, cl.mem_flags.READ_WRITE, size)
        cl.enqueue_fill_buffer(queue.commands, self.handle, np.zeros(1, np.uint8), 0, size)

    def write(self, values: NDArray[Any], byte_offset: int = 0) -> None:
        import pyopencl as cl

        if values.size:
            cl.enqueue_copy(self._queue.commands, self.handle, values, dst_offset=byte_offset)

    def read_into(self, values: NDArray[Any], byte_offset: int = 0) -> None:
        import pyopencl as cl

        if values.size:
            cl.enqueue_copy(self._queue.commands, values, self.handle, src_offset=byte_offset)


@functools.cache
def _driver_process() -> int:
    """The process that first asked for OpenCL. A forked child inherits the answer."""
    return os.getpid()


def _refuse_after_fork() -> None:
    # A driver's threads do not survive a fork, and the child would wait for them forever.
    if _driver_process() != os.getpid():
        raise InputError(
            "OpenCL cannot be used in a process that was forked after its parent had loaded it. "
            'Start workers with multiprocessing.get_context("spawn"), or use device="cpu".'
        )


def _devices() -> list[cl.Device]:
    _refuse_after_fork()
    try:
        import pyopencl as cl
    except ImportError as error:
        raise InputError(
            f"OpenCL needs pyopencl, which cannot be imported ({error}). "
            f"Run: pip install pyopencl. {WHAT_TO_INSTALL}"
        ) from error
    try:
        platforms = cl.get_platforms()
    except Exception as error:
        raise InputError(f"No OpenCL driver was found ({error}). {WHAT_TO_INSTALL}") from error
    devices: list[cl.Device] = []
    for platform in platforms:
        with suppress(cl.Error):  # a driver whose card is gone must not hide the others
            devices += platform.get_devices()
    if not devices:
        raise InputError(f"No OpenCL device was found. {WHAT_TO_INSTALL}")
    return devices


def _describe(index: int, device: cl.Device) -> DeviceInfo:
    from pyopencl import device_type

    gpu, cpu = device.type & device_type.GPU, device.type & device_type.CPU
    return DeviceInfo(
        f"opencl:{index}",
        device.name.strip(),
        "GPU" if gpu else "CPU" if cpu else "other",
        device.platform.name.strip(),
        device.max_compute_units,
        device.global_mem_size,
    )


def _open_best(indices: Iterable[int]) -> Queue:
    """The first that works, of GPUs with their own memory, then other GPUs, then the rest."""
    devices, infos = _devices(), list_devices()

    def merit(index: int) -> tuple[bool, bool, int]:
        info = infos[index]
        return info.kind == "GPU", not devices[index].host_unified_memory, info.compute_units

    faults = []
    for index in sorted(indices, key=merit, reverse=True):
        with _opening:
            opened = _open(index)
        if isinstance(opened, Queue):
            return opened
        faults.append(f"{infos[index].name} cannot run a test kernel: {opened}")
    raise InputError("\n".join([*faults, WHAT_TO_INSTALL]))


@functools.cache
def _open(index: int) -> Queue | str:
    """The device's queue if a test kernel gives the right answer on it, else what went wrong."""
    import pyopencl as cl

    answer = np.zeros(2, np.float32)
    try:
        queue = Queue(index)
        [memory] = queue.allocate([answer.nbytes])
        kernel = queue.kernel("probe", "probe", {"GROUP": 1, "TEAM": 1, "LANES": 1})
        kernel.set_arg(0, memory.handle)
        cl.enqueue_nd_range_kernel(queue.commands, kernel, answer.shape, (1,))
        memory.read_into(answer)
    except (cl.Error, InputError) as error:
        return str(error).strip()
    return queue if np.allclose(answer, [1, np.e]) else f"it gave {answer} for exp([0, 1])"
