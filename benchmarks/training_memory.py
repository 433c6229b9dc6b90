"""The memory that training takes, beside PyTorch: each network in a fresh process, on Linux.

The figure is how far the peak of the anonymous memory rises from before the network is built,
with the data and the libraries already loaded and a tiny network already trained.
"""

import subprocess
import sys
from dataclasses import replace
from pathlib import Path

from harness import print_table
from networks import NETWORKS, ours, pytorch

RUNNERS = {"ours": ours, "torch": pytorch}


def status(field: str) -> float:
    lines = Path("/proc/self/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(field)) / 1024


def measure(runner: str, name: str, scale: int) -> float:
    network = replace(NETWORKS[name], steps=2, batch=scale * NETWORKS[name].batch)
    RUNNERS[runner](replace(NETWORKS["small-dense"], sizes=(2, 2), batch=2, steps=1))()
    data = sum(array.nbytes for array in network.data()) / 2**20
    Path("/proc/self/clear_refs").write_text("5")  # restarts the peak
    before = status("RssAnon")
    run = RUNNERS[runner](network)
    run()
    run()  # only now does `fit` hold both copies of the weights that it can fall back on
    return status("VmHWM") - status("RssFile") - before - data


def main() -> None:
    rows = []
    for name, scale in [*((name, 1) for name in NETWORKS), ("small-transformer", 10)]:
        commands = ([sys.executable, __file__, runner, name, str(scale)] for runner in RUNNERS)
        sizes = [float(subprocess.check_output(command)) for command in commands]
        network = NETWORKS[name]
        rows.append([network.title, scale * network.batch, *(f"{size:.1f} MiB" for size in sizes)])
    print_table(["network", "batch", "neurotrade", "PyTorch"], rows)


if __name__ == "__main__":
    print(measure(*sys.argv[1:3], int(sys.argv[3]))) if sys.argv[1:] else main()
