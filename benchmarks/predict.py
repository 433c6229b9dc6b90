"""`predict` on one sample, and on a batch, beside onnxruntime on the same network."""

import io
import warnings
from functools import partial

import onnxruntime
import torch

from harness import duration, print_table, race
from networks import NETWORKS, build, torch_module


def sessions(network, x):
    """One for a single thread and one for all, since either may be the faster."""
    exported = io.BytesIO()
    with warnings.catch_warnings(action="ignore"):
        module, example = torch_module(network).eval(), (torch.from_numpy(x),)
        torch.onnx.export(module, example, exported, input_names=["x"], dynamo=False)
    for threads in (1, 0):
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = threads
        yield onnxruntime.InferenceSession(exported.getvalue(), options)


def seconds(run) -> float:
    return race({"run": run}, rounds=3, seconds=0.06)["run"]


def main() -> None:
    rows = []
    for network in NETWORKS.values():
        net, row = build(network), [network.title]
        for samples in (1, network.batch):
            x = network.data(1)[0][:samples]
            # One after the other, because a session's idle threads spin through the next turn.
            own = seconds(partial(net.predict, x))
            peer = min(seconds(partial(each.run, None, {"x": x})) for each in sessions(network, x))
            row += [duration(own), duration(peer), f"{peer / own:.1f}x"]
        rows.append(row)
    columns = ["onnxruntime", "ratio"]
    print_table(["network", "one sample", *columns, "a batch", *columns], rows)


if __name__ == "__main__":
    main()
