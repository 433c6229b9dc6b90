"""A training step in PyTorch on a CUDA GPU, eager or as a CUDA graph."""

from collections.abc import Callable

import torch

from networks import RATE, Network, torch_module


def runner(network: Network, graphed: bool) -> Callable[[], None]:
    module = torch_module(network).cuda()
    x, y = (torch.from_numpy(array).cuda() for array in network.data())
    optimizer = torch.optim.Adam(module.parameters(), RATE, fused=True, capturable=graphed)
    graph, graph_rows = torch.cuda.CUDAGraph(), torch.arange(network.batch, device="cuda")

    def step(rows: torch.Tensor) -> None:
        optimizer.zero_grad()
        inputs, targets = x.index_select(0, rows), y.index_select(0, rows)
        torch.nn.functional.mse_loss(module(inputs), targets).backward()
        optimizer.step()

    def replay(rows: torch.Tensor) -> None:
        graph_rows.copy_(rows)
        graph.replay()

    if graphed:
        torch.cuda.synchronize()
        with torch.cuda.stream(torch.cuda.Stream()):  # a capture needs a warm-up on a side stream
            for _ in range(3):
                step(graph_rows)
        torch.cuda.synchronize()
        with torch.cuda.graph(graph):
            step(graph_rows)

    def run() -> None:
        for rows in torch.randperm(len(x), device="cuda").view(-1, network.batch):
            (replay if graphed else step)(rows)
        torch.cuda.synchronize()

    return run
