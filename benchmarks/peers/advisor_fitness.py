"""The advisor's population fitness in Numba, JAX and PyTorch.

They get every shortcut that the core takes: closed hours are skipped, and the last single-neuron
layers are replaced by two cut-offs. They also get two that it does not, since they need only handle
this case: profit is linear in points with a fixed spread, and every session fits one short column,
so that positions are filled forward for all days at once.
"""

import itertools
from collections.abc import Callable
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import numpy as np

import neurotrade as nt

Array = Any  # of NumPy, JAX or PyTorch
Fitness = Callable[[np.ndarray], np.ndarray]  # (candidates, weights) -> net points of each


@dataclass
class Job:
    sizes: tuple[int, ...]  # up to the layer whose sum meets the cut-offs
    threshold: float
    spread: int
    inputs: np.ndarray  # (inputs, hours, days) float32
    moves: np.ndarray  # (hours, days): points from each open to the next
    present: np.ndarray  # (hours, days): 1 where there is a bar
    stop_loss: float  # points, or 0 for none; only the Numba code knows it
    reaches: (
        np.ndarray
    )  # (2, hours, days): points from each open down to the low, and up to the high

    @classmethod
    def of(cls, model: nt.MLPAdvisor, bars: nt.Bars, spread: int) -> "Job":
        hour = bars.seconds // 3600 % 24
        rows = np.flatnonzero((model.hours[0] <= hour) & (hour < model.hours[1]))
        rows = rows[rows >= model.warmup]
        starts = np.diff(rows, prepend=-9) > 1
        day = starts.cumsum() - 1
        place = np.arange(len(rows)) - np.flatnonzero(starts)[day]
        shape = place.max() + 1, -(-(day[-1] + 1) // 16) * 16
        inputs = np.zeros((model.layers[0], *shape), np.float32)
        moves, present = np.zeros((2, *shape), np.float32)
        inputs[:, place, day] = model.inputs(bars)[rows - 1].T
        moves[place, day] = np.diff(np.rint(np.append(bars.open, bars.close[-1]) * 1e5))[rows]
        present[place, day] = 1
        reaches = np.zeros((2, *shape), np.float32)
        reaches[:, place, day] = np.rint(1e5 * (abs([bars.low, bars.high] - bars.open)))[:, rows]
        sizes = model.layers
        while len(sizes) > 2 and sizes[-2] == 1:
            sizes = sizes[:-1]
        return cls(
            sizes, model.threshold, spread, inputs, moves, present, model.stop_loss or 0, reaches
        )

    def unpack(self, xp: ModuleType, population: Array) -> tuple[list[Array], Array, Array, Array]:
        """Each layer's (candidates, neurons, 1 + inputs), then the direction and the cut-offs."""
        layers, used = [], 0
        for inputs, neurons in itertools.pairwise(self.sizes):
            size = neurons * (inputs + 1)
            layers.append(population[:, used : used + size].reshape(-1, neurons, inputs + 1))
            used += size
        direction = xp.ones_like(population[:, 0])
        buy = direction * float(2 * np.arctanh(self.threshold))
        sell = -buy
        for end in range(population.shape[1], used, -2):
            bias, slope = direction * population[:, end - 2], direction * population[:, end - 1]
            buy = 2 * xp.arctanh(xp.clip((buy - bias) / abs(slope), -1, 1))
            sell = 2 * xp.arctanh(xp.clip((sell - bias) / abs(slope), -1, 1))
            direction = xp.where(slope < 0, -1.0, 1.0)
        return layers, direction, buy, sell


def _array_fitness(
    xp: ModuleType, job: Job, inputs: Array, moves: Array, present: Array, population: Array
) -> Array:
    layers, direction, buy, sell = job.unpack(xp, population)
    first = layers[0]  # one product for all candidates, which share their inputs
    sums = first[:, :, 1:].reshape(-1, len(inputs)) @ inputs.reshape(len(inputs), -1)
    sums = sums.reshape(len(first), -1, sums.shape[1]) + first[:, :, :1]
    for layer in layers[1:]:
        sums = layer[:, :, 1:] @ xp.tanh(0.5 * sums) + layer[:, :, :1]
    sums = sums.reshape(len(first), *moves.shape) * direction[:, None, None]
    held = total = xp.zeros_like(sums[:, 0])
    for hour in range(len(moves)):
        side = xp.where(sums[:, hour] < sell[:, None], -1.0, held)
        side = xp.where(sums[:, hour] > buy[:, None], 1.0, side) * present[hour]
        total = total + side * moves[hour] - job.spread * abs(side) * (side != held)
        held = side
    return total.sum(1)


def with_jax(job: Job) -> Fitness:
    import jax
    import jax.numpy as jnp

    data = [jnp.asarray(array) for array in (job.inputs, job.moves, job.present)]
    compiled = jax.jit(lambda *arrays: _array_fitness(jnp, job, *arrays))
    return lambda population: np.asarray(compiled(*data, population.astype(np.float32)))


def with_torch(job: Job, compiled: bool) -> Fitness:
    import torch

    torch.set_num_threads(nt.get_threads())
    data = [torch.from_numpy(array) for array in (job.inputs, job.moves, job.present)]

    def fitness(population: Array) -> Array:
        return _array_fitness(torch, job, *data, population)

    run = torch.compile(fitness, dynamic=False) if compiled else fitness
    return lambda population: run(torch.from_numpy(population).float()).numpy()


def with_numba(job: Job) -> Fitness:
    import numba

    numba.set_num_threads(nt.get_threads())
    f32 = np.float32
    sizes, widest, spread = job.sizes, max(job.sizes), f32(job.spread)
    count, limit = job.sizes[0], 2 * np.arctanh(job.threshold)
    hours, days = job.moves.shape
    stops, first_room = job.stop_loss > 0, f32(job.stop_loss - job.spread)
    inputs = np.ascontiguousarray(job.inputs.swapaxes(0, 1))  # one hour of all days stays in cache
    options = {"fastmath": {"contract", "reassoc", "nsz", "arcp"}, "error_model": "numpy"}

    @numba.njit(inline="always", **options)
    def activation(s: float) -> float:
        # Lambert's continued fraction for tanh: the library's tanh would not be vectorized.
        x = min(max(f32(0.5) * s, f32(-6.3)), f32(6.3))
        y = x * x
        odd = (((y + f32(990)) * y + f32(135135)) * y + f32(4729725)) * y + f32(34459425)
        even = (((f32(45) * y + f32(13860)) * y + f32(945945)) * y + f32(16216200)) * y
        return x * odd / (even + f32(34459425))

    @numba.njit(**options)
    def layer(
        w: Array, at: int, before: Array, width: int, after: Array, neurons: int, activate: bool
    ) -> int:
        for neuron in range(neurons):
            out = after[neuron]
            out[:] = w[at]
            done = 0
            while done + 4 <= width:  # four inputs for each pass over the sums
                w0, w1, w2, w3 = w[at + done + 1 : at + done + 5]
                x0, x1, x2, x3 = before[done], before[done + 1], before[done + 2], before[done + 3]
                for day in range(days):
                    out[day] += w0 * x0[day] + w1 * x1[day] + w2 * x2[day] + w3 * x3[day]
                done += 4
            for rest in range(done, width):
                w0, x0 = w[at + rest + 1], before[rest]
                for day in range(days):
                    out[day] += w0 * x0[day]
            if activate:
                for day in range(days):
                    out[day] = activation(out[day])
            at += width + 1
        return at

    @numba.njit(parallel=True, **options)
    def fitness(
        population: Array, inputs: Array, moves: Array, present: Array, reaches: Array, used: int
    ) -> Array:
        points = np.empty(len(population))
        for candidate in numba.prange(len(population)):
            w = population[candidate]
            direction, buy, sell = 1.0, limit, -limit
            for end in range(len(w), used, -2):
                bias, slope = direction * w[end - 2], direction * w[end - 1]
                buy = 2 * np.arctanh(min(max((buy - bias) / abs(slope), -1.0), 1.0))
                sell = 2 * np.arctanh(min(max((sell - bias) / abs(slope), -1.0), 1.0))
                direction = -1.0 if slope < 0 else 1.0
            sign, upper, lower = f32(direction), f32(buy), f32(sell)
            values, held, total = np.empty((2, widest, days), f32), np.zeros(days, f32), f32(0)
            rooms = np.zeros(days, f32)  # points from the open to the stop; 0 after it was reached
            for hour in range(hours):
                at = layer(w, 0, inputs[hour], count, values[0], sizes[1], len(sizes) > 2)
                for k in range(1, len(sizes) - 1):
                    before, after = values[(k - 1) % 2], values[k % 2]
                    at = layer(w, at, before, sizes[k], after, sizes[k + 1], k < len(sizes) - 2)
                sums, move, there = values[len(sizes) % 2, 0], moves[hour], present[hour]
                down, up = reaches[0, hour], reaches[1, hour]
                for day in range(days):
                    s, last = sign * sums[day], held[day]
                    side = (f32(1) if s > upper else f32(-1) if s < lower else last) * there[day]
                    gain = side * move[day]
                    if stops:
                        room = (first_room if side != last else rooms[day]) * abs(side)
                        fall, rise = down[day], up[day]
                        gain = -room if (fall if side > 0 else rise) >= room else gain
                        rooms[day] = max(room + gain, f32(0))
                    total += gain - (spread * abs(side) if side != last else f32(0))
                    held[day] = side
            points[candidate] = total
        return points

    used = nt.MLP(sizes).weight_count
    data = inputs, job.moves, job.present, job.reaches, used
    return lambda population: fitness(population.astype(f32), *data)
