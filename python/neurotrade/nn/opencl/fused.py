"""A whole training step of many models in one generated kernel, a work-group to each model.

If that would leave the device idle, several groups share each model's batch. A step then takes a
launch for each stage.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from neurotrade.nn.autograd import ops as o
from neurotrade.nn.autograd import runs
from neurotrade.nn.autograd.ops import Op
from neurotrade.nn.device import FleetProgram, Program, Recording
from neurotrade.nn.memory import Matrix, divide_up
from neurotrade.nn.opencl.limits import DeviceLimits
from neurotrade.nn.opencl.placing import GROUPS, MEMBERS, TOTALS, Placing
from neurotrade.nn.opencl.stages import can_stage, stages_of
from neurotrade.nn.opencl.writing import Writer
from neurotrade.runtime.opencl_queue import LAUNCH_COST, Launch, LaunchList, Moving, Queue

_ROWS_AT_ONCE = 64  # that a group takes through a product
_LSTM_SAMPLES = 16  # at a time, since a product has only one row for each
_SECTION_COST = 20_000  # the multiply-adds that a barrier and a wait for memory are worth
_MANY_MEMBERS, _LARGER = 16, 16  # so many members are fused even if each is so much larger
_LOCAL_BYTES = 48 * 1024  # more would leave room for too few groups
_SPARE_BYTES = 256  # of local memory, which a driver may take for itself


class Fusion(NamedTuple):
    """`launches` are the kernels of a step."""

    source: str
    launches: int
    group: int
    parts: int  # the groups of a member
    sizes: dict[str, int]
    outside: list[Matrix]
    numbers: list[Any]
    cost: int  # of one member's step


def fuse(recording: Recording, members: int, limits: DeviceLimits) -> Fusion | None:
    """None if the models are too large for it."""
    ops, batch, usual = recording
    small = runs.is_small(ops, batch, _LARGER if members >= _MANY_MEMBERS else 1)
    if not (small and all(map(can_stage, ops))):
        return None
    samples, group, placing = _placed(ops, batch, usual, limits)
    turns, stages = divide_up(batch, samples), placing.stages
    sections = sum(len(stage.body) for stage in stages)
    cost = sum(map(runs.cost, ops)) + _SECTION_COST * sections * turns
    wanted = max(2 * limits.compute_units // members, divide_up(cost, LAUNCH_COST))
    # Whether the stages are apart goes by the usual batch, so that the last needs no other kernel.
    apart, parts = min(wanted, divide_up(usual, samples)) > 1, min(wanted, turns)
    writer = Writer(batch, samples, group, placing)
    source = writer.write(stages, apart)
    if 48 + 16 * len(writer.outside) + 4 * len(writer.numbers) > limits.argument_bytes:
        return None
    outside, numbers = list(writer.outside.values()), [value for _, value in writer.numbers]
    launches = len(stages) if apart else 0
    return Fusion(source, launches, group, parts, placing.sizes, outside, numbers, cost)


def _placed(
    ops: Sequence[Op], batch: int, usual: int, limits: DeviceLimits
) -> tuple[int, int, Placing]:
    """The samples at a time and the items of a group: half as many if only then they fit."""
    rows = max((op.y.rows // batch for op in ops if isinstance(op, o.DenseForward)), default=1)
    recurrent = any(isinstance(op, o.Lstm) for op in ops)
    most = min(usual, _LSTM_SAMPLES if recurrent else max(1, _ROWS_AT_ONCE // rows))
    local_bytes = min(limits.local_bytes, _LOCAL_BYTES) - _SPARE_BYTES
    sums = any(isinstance(op, o.SumSquares | o.Reduce) for op in ops)
    options = []
    for samples in dict.fromkeys((most, max(1, most // 2))):
        group = 1 if not limits.gpu else 256 if samples * rows >= 48 else 128
        stages = stages_of(ops, batch, samples, group)
        placing = Placing(stages, batch, usual, samples, local_bytes // 4 - group * sums)
        options.append((samples, group, placing))
        if placing.local_share > 0.85:
            return options[-1]
    return options[0]


class FusedFleet(FleetProgram):
    def __init__(self, queue: Queue, fusion: Fusion, batch: int, members: int) -> None:
        self._queue, self._fusion, self._members = queue, fusion, members
        groups, sizes = members * fusion.parts, fusion.sizes
        floats = groups * sizes[GROUPS], members * sizes[MEMBERS], groups * sizes[TOTALS], members
        *self._areas, self._steps = queue.allocate(4 * max(1, count) for count in floats)
        self._written_steps = np.zeros(members, np.int32)
        self._rest: list[Any] = [fusion.parts, batch]
        for matrix in fusion.outside:
            self._rest += vars(matrix.memory)["memory"], matrix.spacing, matrix.advance
        self._rest += fusion.numbers
        stages = [self._launch(number, Moving(0, 1, 0), 1) for number in range(fusion.launches)]
        self._replay = LaunchList(queue, stages) if stages else None

    def run(self, steps: NDArray[np.int32]) -> None:
        most = int(steps.max())
        limits = np.where(steps == most, 2**31 - 1, steps).astype(np.int32)  # which seldom change
        if not np.array_equal(limits, self._written_steps):
            self._steps.write(limits)
            self._written_steps = limits
        if self._replay:
            self._replay.run(most)
            return
        waves = divide_up(self._members, self._queue.info.compute_units)
        at_once = max(1, LAUNCH_COST // (waves * self._fusion.cost))
        for first in range(0, most, at_once):
            self._queue.launch(self._launch(0, first, min(at_once, most - first)))

    def _launch(self, stage: int, first: int | Moving, steps: int) -> Launch:
        fusion, arguments = self._fusion, [*self._areas, self._steps, first, steps, *self._rest]
        items, cost = (
            self._members * fusion.parts * fusion.group,
            self._members * steps * fusion.cost,
        )
        return Launch(fusion.source, f"stage{stage}", fusion.group, items, arguments, cost)


class FusedProgram(Program):
    """One small model is a fleet of one."""

    def __init__(self, fleet: FusedFleet) -> None:
        self._fleet = fleet

    def run(self, steps: int = 1) -> None:
        self._fleet.run(np.array([steps], np.int32))
