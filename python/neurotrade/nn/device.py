"""What a device is, and how one is chosen."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from importlib import import_module

from neurotrade.nn.memory import Buffer
from neurotrade.nn.ops import Op
from neurotrade.runtime.errors import unknown


class Program(ABC):
    """Recorded operations, with all the memory that they need."""

    @abstractmethod
    def run(self, steps: int = 1) -> None:
        """Replay the operations, in order, `steps` times. It may return before they are done."""


class Device(ABC):
    """Memory and operations. Several threads may use one device, each with its own programs."""

    name: str

    @abstractmethod
    def allocate(self, size: int) -> Buffer:
        """A buffer of `size` >= 1 zeros, or an `InputError` if the device cannot hold it."""

    @abstractmethod
    def record(self, ops: Sequence[Op], batch: int) -> Program:
        """Prepare `ops`, whose batched matrices all hold `batch` samples, for replay."""


def find_device(name: str) -> Device:
    """`"cpu"`, `"opencl"`, `"opencl:N"`, or `"auto"`: a working OpenCL GPU, else the CPU."""
    kind, _, number = str(name).partition(":")
    if kind == "opencl" and (name == kind or number.isdecimal()):
        return import_module("neurotrade.nn.opencl").open_device(int(number) if number else None)
    if name not in ("cpu", "auto"):
        raise unknown("device", name, ("cpu", "opencl", "auto"))
    gpu = import_module("neurotrade.nn.opencl").working_gpu() if name == "auto" else None
    return gpu or import_module("neurotrade.nn.cpu").DEVICE
