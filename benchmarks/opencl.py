"""One training step through `fit` on OpenCL, beside tinygrad on the same device.

    python benchmarks/opencl.py [NETWORK ...] [--rounds N]

On a machine with a CUDA GPU it also times PyTorch there, eager and as a CUDA graph. On PoCL,
tinygrad compiles for minutes on the first run.
"""

import argparse
import statistics
from dataclasses import replace

import numpy as np
import torch
from tinygrad import Device

from harness import duration, print_table, race
from networks import NETWORKS, OTHER_NETWORKS, Network, build, ours
from neurotrade.runtime.opencl import list_devices
from peers import cuda_training, tinygrad_training


def step_times(network: Network, device: str, rounds: int) -> dict[str, float]:
    # tinygrad has no cost per call to spread, so a few of its slow steps are enough.
    short = replace(network, steps=max(2, network.steps // 10))
    tinygrad = tinygrad_training.runner(short)
    first_batch = (array[: network.batch] for array in short.data())
    np.testing.assert_allclose(tinygrad(), build(network, device).evaluate(*first_batch), 1e-4)
    runners = {"neurotrade": ours(network, device), "tinygrad": tinygrad}
    if torch.cuda.is_available():
        runners["PyTorch"] = cuda_training.runner(network, graphed=False)
        runners["CUDA graph"] = cuda_training.runner(network, graphed=True)
    return {
        name: seconds / (short if name == "tinygrad" else network).steps
        for name, seconds in race(runners, rounds).items()
    }


def main() -> None:
    known = NETWORKS | OTHER_NETWORKS
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("networks", nargs="*", default=list(NETWORKS), help=", ".join(known))
    parser.add_argument("--rounds", type=int, default=5)
    options = parser.parse_args()
    device = next(d for d in list_devices() if d.name == Device["CL"].device_name.strip())
    print(f"{device.name} ({device.platform})\n")

    rows, ratios = [], {}
    for network in (known[name] for name in options.networks):
        times = step_times(network, device.device, options.rounds)
        own = times.pop("neurotrade")
        rows.append([network.title, network.batch, duration(own)])
        for peer, seconds in times.items():
            ratios.setdefault(peer, []).append(seconds / own)
            rows[-1] += duration(seconds), f"{seconds / own:.1f}x"
    peers = [title for peer in ratios for title in (peer, "ratio")]
    print_table(["network", "batch", "neurotrade", *peers], rows)
    for peer, values in ratios.items():
        print(f"Geometric mean over {peer}: {statistics.geometric_mean(values):.1f}x")


if __name__ == "__main__":
    main()
