"""The CPU as a device: the kernels of `cpp/ops/`, run as `neurotrade.nn.cpu.plan` arranges them."""

from collections.abc import Sequence
from typing import Any, Self, cast

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import ops as native
from neurotrade._core import runtime
from neurotrade.nn.autograd.ops import Op, Reduce
from neurotrade.nn.cpu.plan import Job, Plan
from neurotrade.nn.device import Device, FleetProgram, Program
from neurotrade.nn.memory import Buffer, Flags, Floats, Matrix, Total


class CpuBuffer(Buffer):
    def __init__(self, size: int, memory: native.Buffer | None = None) -> None:
        self.size = size
        self.native = memory or native.Buffer(size)

    def write(self, values: NDArray[Any], offset: int = 0) -> None:
        self.native.write(values, offset)

    def read(self, offset: int, count: int) -> Floats:
        return self.native.read(offset, count)

    def copy_from(self, other: Self, rows: Flags | None = None) -> None:
        if rows is None:
            self.native.write(other.native.view(), 0)
            return
        values = other.native.view().reshape(len(rows), -1)
        for row in np.flatnonzero(rows):
            self.native.write(values[row], row * values.shape[1])

    def finite_rows(self, count: int = 1) -> Flags:
        values = self.native.view().reshape(count, -1)
        return np.array([native.all_finite(row) for row in values])


class CpuProgram(Program):
    def __init__(self, plan: Plan, members: int = 1) -> None:
        self._memory: dict[object, native.Buffer] = {}
        setup, step = (
            [[self._job(job) for job in phase] for phase in phases]
            for phases in (plan.setup, plan.step)
        )
        self.native = native.Program(
            setup, step, _natives(plan.watched), _natives(plan.written), members
        )

    def run(self, steps: int = 1) -> None:
        self.native.run(steps)

    def forward(self, *buffers: Buffer) -> native.Forward:
        """For C++ to run. The buffers are the input, the output, the position and any states."""
        x, y, position, *states = _natives(buffers)
        return native.Forward(self.native, x, y, position, states)

    def _job(self, job: Job) -> native.Job:
        opening, calls = ([self._call(op, job) for op in ops] for ops in (job.opening, job.ops))
        return native.Job(opening, calls, job.batch, job.shards, job.groups)

    def _call(self, op: Op, job: Job) -> native.Call:
        values = [
            self._operand(value, job) if isinstance(value, Matrix) else value
            for value in vars(op).values()
        ]
        if isinstance(op, Reduce):
            values.append(isinstance(op.y.memory, Total))
        return native.Call(type(op).__name__, values)

    def _operand(self, matrix: Matrix, job: Job) -> native.Operand:
        memory, rows, cols, stride, offset, advance, batched, spacing = matrix
        if isinstance(memory, CpuBuffer):
            buffer = memory.native
        elif memory in job.local:
            buffer, offset = None, offset + job.local[memory]
        else:
            buffer = self._memory.get(memory) or native.Buffer(memory.size)
            self._memory[memory] = buffer
        per_group = memory.size // job.groups if memory is job.partials else 0
        rows = rows // job.batch if batched else rows
        starts_sum = matrix in job.unzeroed
        return native.Operand(
            buffer, offset, rows, cols, stride, advance, per_group, spacing, batched, starts_sum
        )


class CpuFleet(FleetProgram):
    """Each thread has a program of its own, through which it takes one member after another."""

    def __init__(self, plan: Plan, members: int) -> None:
        count = min(members, runtime.thread_count())
        self._programs = [CpuProgram(plan, members).native for _ in range(count)]

    def run(self, steps: NDArray[np.int32]) -> None:
        native.run_fleet(self._programs, steps.tolist())


class Cpu(Device):
    name = "cpu"

    def allocate(self, size: int) -> Buffer:
        return CpuBuffer(size)

    def record(self, ops: Sequence[Op], batch: int, usual_batch: int = 0) -> Program:
        return CpuProgram(Plan(ops, batch))

    def record_fleet(
        self, ops: Sequence[Op], batch: int, usual_batch: int, members: int
    ) -> FleetProgram:
        return CpuFleet(Plan(ops, batch), members)

    def table(self, values: Floats) -> Buffer:
        buffer = CpuBuffer(values.size, native.Buffer.borrow(values))
        buffer.constant = values
        return buffer


def _natives(buffers: Sequence[Buffer]) -> list[native.Buffer]:
    return [cast(CpuBuffer, buffer).native for buffer in buffers]


DEVICE = Cpu()
