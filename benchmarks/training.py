"""One training step through `fit`, beside PyTorch and JAX.

    python benchmarks/training.py [NETWORK ...] [--peers NAME ...] [--device opencl]

The peers compile for minutes on the first run, and keep the result in build/.
"""

import argparse
import ctypes
import os
import statistics
import subprocess
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import neurotrade as nt
from harness import duration, print_table, race
from networks import NETWORKS, OTHER_NETWORKS, jax_runner, ours, pytorch

HERE = Path(__file__).resolve().parent
PEERS = {
    "torch": pytorch,
    "torch-compiled": lambda network: pytorch(network, compiled=True),
    "jax": jax_runner,
    "jax-scan": lambda network: jax_runner(network, scanned=True),
}


def peak() -> float:
    """Floating-point operations per second of all threads, on registers alone."""
    with tempfile.TemporaryDirectory() as folder:
        library = f"{folder}/peak.so"
        flags = ["-O3", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        subprocess.run(["cc", *flags, HERE / "peak.c", "-o", library], check=True)
        loop = ctypes.CDLL(library).multiply_add
    loop.argtypes, loop.restype = [ctypes.c_long], ctypes.c_long
    rates = []
    with ThreadPoolExecutor(nt.get_threads()) as pool:
        for _ in range(5):
            start = time.perf_counter()
            done = sum(pool.map(loop, [20_000_000] * nt.get_threads()))
            rates.append(done / (time.perf_counter() - start))
    return max(rates)


def main() -> None:
    known = NETWORKS | OTHER_NETWORKS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(NETWORKS), help=", ".join(known))
    parser.add_argument("--peers", nargs="*", choices=PEERS, default=list(PEERS))
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    os.environ.setdefault("TORCHINDUCTOR_CACHE_DIR", str(HERE.parent / "build/torch-cache"))
    os.environ.setdefault("JAX_COMPILATION_CACHE_DIR", str(HERE.parent / "build/jax-cache"))

    most, rows, ratios = peak(), [], []
    for network in (known[name] for name in options.networks):
        runners = {name: PEERS[name](network) for name in options.peers}
        runners["ours"] = ours(network, options.device)
        times = {k: t / network.steps for k, t in race(runners, options.rounds).items()}
        own = times.pop("ours")
        row = [
            network.title,
            network.batch,
            duration(own),
            f"{network.operations() / own / most:.0%}",
        ]
        if times:
            ratios.append(min(times.values()) / own)
            row += [*map(duration, times.values()), f"{ratios[-1]:.2f}x"]
        rows.append(row)
    peers = [*options.peers, "ratio"] if ratios else []
    print_table(["network", "batch", "neurotrade", "of peak", *peers], rows)
    print(f"Peak of {nt.get_threads()} threads: {most / 1e9:.0f} GFLOP/s")
    if ratios:
        print(f"Geometric mean over the fastest peer: {statistics.geometric_mean(ratios):.2f}x")


if __name__ == "__main__":
    main()
