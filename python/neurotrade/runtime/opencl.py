"""OpenCL devices: listing them and choosing one.

pyopencl is imported on first use, so importing this module never touches a driver.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.opencl_queue import (
    LARGEST_GROUP,
    DeviceInfo,
    Launch,
    Queue,
    refuse_after_fork,
    source,
)

if TYPE_CHECKING:
    import pyopencl as cl

WHAT_TO_INSTALL = (
    "Install the driver of your GPU from AMD, Intel or NVIDIA. That driver includes OpenCL. "
    "Without a GPU, PoCL runs the kernels on the CPU (Debian and Ubuntu: apt install "
    'pocl-opencl-icd). device="cpu" needs no driver.'
)

_opening = threading.Lock()


def list_devices() -> list[DeviceInfo]:
    """Every OpenCL device. If there is none, an `InputError` says what to install."""
    return [_describe(index, device) for index, device in enumerate(_devices())]


def choose(name: str) -> Queue | None:
    """The queue of the device that a `device=` setting names, or None for the C++ core.

    `"opencl:N"` is one of `list_devices()`, and `"opencl"` the best that works. `"cpu"` and
    `"auto"` do not load OpenCL: with `"auto"`, each training asks `Workload.gpu`.
    """
    name = checks.device(name)
    number = name.partition(":")[2]
    if name in ("cpu", "auto"):
        return None
    if name == "opencl":
        return _open_best(range(len(_devices())))
    if int(number) >= len(_devices()):
        known = ", ".join(f"{info.device} ({info.name})" for info in list_devices())
        raise InputError(f"There is no device {name!r}. The OpenCL devices are: {known}.")
    return _open_best([int(number)])


def separate_gpus() -> list[DeviceInfo]:
    """The GPUs with memory of their own. A GPU that shares the CPU's memory is seldom faster."""
    with suppress(InputError):
        pairs = zip(list_devices(), _devices(), strict=True)
        return [info for info, one in pairs if info.kind == "GPU" and not one.host_unified_memory]
    return []


def first_working(names: Iterable[str]) -> Queue | None:
    """The best of these devices on which a test kernel gives the right answer."""
    numbers = [int(name.partition(":")[2]) for name in names]
    with suppress(InputError):
        return _open_best(numbers) if numbers else None
    return None


def _devices() -> list[cl.Device]:
    refuse_after_fork()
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
        with suppress(cl.Error):  # a driver whose GPU is gone must not hide the others
            devices += platform.get_devices()
    if not devices:
        raise InputError(f"No OpenCL device was found. {WHAT_TO_INSTALL}")
    # A driver that is registered twice gives the same handles twice, unlike two equal cards.
    return list({device.int_ptr: device for device in devices}.values())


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

    answer, device = np.zeros(LARGEST_GROUP, np.float32), _devices()[index]
    if device.max_work_group_size < LARGEST_GROUP or device.local_mem_size < 32 * 1024:
        return f"it lacks work-groups of {LARGEST_GROUP} or 32 KB of local memory"
    try:
        queue = Queue(device, _describe(index, device))
        [memory] = queue.allocate([answer.nbytes])
        text = source({"GROUP": LARGEST_GROUP}, "probe")
        queue.launch(Launch(text, "probe", LARGEST_GROUP, LARGEST_GROUP, [memory]))
        memory.read_into(answer)
    except (cl.Error, InputError) as error:
        return str(error).strip()
    answer = answer[:2]
    return queue if np.allclose(answer, [1, np.e]) else f"it gave {answer} for exp([0, 1])"
