"""The machine: what it is, and the least time in which it could do a job."""

import ctypes
import platform
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from importlib.metadata import version
from pathlib import Path

import numpy as np

import neurotrade as nt
from harness.tables import Rows
from neurotrade._core import runtime

LIBRARIES = (
    "arch backtesting d3rlpy gym-anytrading jax nautilus_trader numba numpy onnxruntime pandas "
    "polars pyarrow pygmo ta-lib torch vectorbt"
)


class Unavailable(Exception):
    """This machine lacks what a benchmark needs, so the table stays as it is."""


def compiled(source: Path, *flags: str) -> ctypes.CDLL:
    compiler = "cc" if source.suffix == ".c" else "c++"
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/library.so"
        subprocess.run([compiler, *flags, "-shared", "-fPIC", source, "-o", library], check=True)
        return ctypes.CDLL(library)


@cache
def _loops() -> ctypes.CDLL:
    flags = "-O3", "-march=native", "-ffp-contract=fast"
    loops = compiled(Path(__file__).with_name("limits.c"), *flags)
    loops.multiply_add.argtypes = [ctypes.c_long]
    loops.read_memory.argtypes = [ctypes.c_void_p, ctypes.c_long, ctypes.c_long]
    loops.multiply_add.restype = loops.read_memory.restype = ctypes.c_long
    return loops


def _best_rate(work: Callable[[int], int], threads: int, tries: int) -> float:
    """`work(thread)` returns how much it did. A neighbour on the host can slow many tries in a row,
    and a limit that is too low would excuse us."""
    rates = []
    with ThreadPoolExecutor(threads) as pool:
        for _ in range(tries):
            start = time.perf_counter()
            rates.append(sum(pool.map(work, range(threads))) / (time.perf_counter() - start))
    return max(rates)


@cache
def peak(threads: int) -> float:
    """Single-precision operations a second."""
    loop = _loops().multiply_add
    return _best_rate(lambda _: loop(10_000_000), threads, 200)


@cache
def bandwidth(size: int, threads: int) -> float:
    """Bytes a second, when each thread reads its own part of `size` bytes again and again."""
    loop, part = _loops().read_memory, size // threads
    arrays = [np.ones(part // 4 + 16, np.float32) for _ in range(threads)]
    starts = [-(-array.ctypes.data // 64) * 64 for array in arrays]
    return _best_rate(lambda thread: loop(starts[thread], part, 1 + 10**9 // part), threads, 30)


def limit(operations: float, size: int = 0, traffic: int | None = None) -> tuple[float, str]:
    """The least seconds for a job on the threads in use, and what sets them.

    size: the bytes that it works on.
    traffic: the bytes that it must read and write, if more than `size`.
    """
    threads = nt.get_threads()
    moving = (traffic or size) / bandwidth(size, threads) if size else 0
    return max((operations / peak(threads), "peak"), (moving, "bandwidth"))


def description() -> Rows:
    """The peak is that of single-precision multiply-adds on registers, and the bandwidth that of
    reading an array again and again, both on all threads."""
    threads, cpu = nt.get_threads(), Path("/proc/cpuinfo").read_text().split("\n\n")[0]
    fields = {
        key.strip(): value.strip() for key, _, value in (r.partition(":") for r in cpu.split("\n"))
    }
    rates = (f"{bandwidth(mb * 10**6, threads) / 1e9:.0f} GB/s in {mb} MB" for mb in (1, 16, 500))
    facts = {
        "CPU": f"{fields.get('model name', platform.machine())}, family "
        f"{fields.get('cpu family', 'unknown')}, {threads} threads",
        "instruction sets": ", ".join(runtime.supported_isas()),
        "peak": f"{peak(threads) / 1e9:.0f} GFLOP/s",
        "bandwidth": ", ".join(rates),
        "system": f"{platform.system()}, Python {platform.python_version()}",
        "libraries": ", ".join(f"{name} {version(name)}" for name in LIBRARIES.split()),
    }
    for name, text in facts.items():
        yield {"machine": name, "as measured": text}
