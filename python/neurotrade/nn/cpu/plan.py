"""Arranges a program's operations for the CPU's caches and threads.

A run of operations that treat each sample alone becomes one job over shards of the batch. A shard
goes through the whole run, forward and backward, in memory that belongs to its thread. The other
operations are dealt out by `lanes.py`. A plain training step is thus two phases, and threads meet
only between phases.

Whatever sets the order of a sum is derived from the shapes alone, never from the thread count.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any

from neurotrade._core import ops as native
from neurotrade.nn.autograd import ops as o
from neurotrade.nn.autograd.ops import Op
from neurotrade.nn.autograd.runs import by_sample, cost, runs
from neurotrade.nn.cpu.lanes import TASK_COST, Lanes, Pack
from neurotrade.nn.memory import Buffer, Matrix, Scratch, Total, divide_up, round_up, whole

_LINE = 16  # floats in a cache line
_SMALL_WEIGHTS = 2**17  # so many stay in a core's own cache
_MOST_GROUPS = 16
_MOST_KEPT_SOFTMAX = 2**21  # floats of one sequence; past this, working it out again is as fast


class Job:
    def __init__(self, ops: list[Op], batch: int = 1, shards: int = 1, groups: int = 1) -> None:
        self.ops, self.batch, self.shards, self.groups = ops, batch, shards, groups
        self.opening: list[Op] = []
        self.local: dict[object, int] = {}  # what lies in the thread's memory, and where
        self.partials: Total | None = None  # (groups, any): each group's own sums
        self.unzeroed: set[Matrix] = set()  # the sums that a group's first shard overwrites


class Plan:
    """`setup` packs the `watched` weights, and `step` packs anew those that it updates."""

    def __init__(self, ops: Sequence[Op], batch: int) -> None:
        self._batch = batch
        self._packs: dict[tuple[Matrix, bool], Pack] = {}
        parts = [
            part
            for run in runs(ops)
            for part in (self._sharded(run) if by_sample(run[0]) else [_unbatched(run[0])])
        ]
        packs: list[Op] = list(self._packs.values())
        lanes = Lanes([*(part for part in parts if isinstance(part, Op)), *packs])
        self.setup = [[Job(task) for task in phase] for phase in lanes.phases(packs)]
        self.step: list[list[Job]] = []
        waiting: list[Op] = []
        for part in [*self._completed(parts), None]:
            if isinstance(part, Op):
                waiting.append(part)
                continue
            self.step += [[Job(task) for task in phase] for phase in lanes.phases(waiting)]
            self.step += [[part]] if part else []
            waiting = []
        _place_locally([job for phase in self.step for job in phase])
        _keep_totals_local(self.step)
        self.watched = _buffers(weight for weight, _ in self._packs)
        self.written = _buffers(m for op in ops for m, written in op.matrices() if written)

    def _sharded(self, run: list[Op]) -> list[Job | Op]:
        job = Job([], self._batch, *_shards_and_groups(run, self._batch))
        after: list[Op] = []
        for op in _keep_softmax(run):
            if isinstance(op, o.DenseWeightGradient) and _better_whole(op, job.groups):
                after.append(_unbatched(op))
            elif isinstance(op, o.DenseForward | o.Lstm):
                job.ops.append(op.replace(weight=self._packed(op.weight, False)))
            elif isinstance(op, o.DenseInputGradient | o.LstmGradient):
                job.ops.append(op.replace(weight=self._packed(op.weight, True)))
            else:
                job.ops.append(op)
        return [job, *after, *_give_partials(job)]

    def _packed(self, weight: Matrix, transposed: bool) -> Matrix:
        if (weight, transposed) not in self._packs:
            depth, cols = (weight.cols, weight.rows) if transposed else (weight.rows, weight.cols)
            size = depth * round_up(cols, native.PACKING)
            packed = whole(Scratch(size), size)
            self._packs[weight, transposed] = Pack(packed, weight, transposed, 0, weight.rows)
        return self._packs[weight, transposed].packed

    def _completed(self, parts: list[Job | Op]) -> Iterator[Job | Op]:
        """The parts, with each total zeroed before its first use and packing after each update."""
        zeroed: set[object] = {part.partials for part in parts if isinstance(part, Job)}
        for part in parts:
            for memory, *_ in _operands(part.ops if isinstance(part, Job) else [part]):
                if isinstance(memory, Total) and memory not in zeroed:
                    zeroed.add(memory)
                    yield _fill(whole(memory, memory.size))
            yield part
            if isinstance(part, o.Update):
                yield from (op for op in self._packs.values() if op.weight.overlaps(part.weights))


def _shards_and_groups(run: list[Op], batch: int) -> tuple[int, int]:
    products = [op for op in run if isinstance(op, o.DenseForward | o.Lstm | o.DenseInputGradient)]
    weights = sum(op.weight.size for op in products)
    small = weights <= _SMALL_WEIGHTS
    # How many rows of one sample a weight meets, on average, each time it is fetched.
    fetched = sum(op.weight.size * (op.steps if isinstance(op, o.Lstm) else 1) for op in products)
    rows = sum(map(cost, products)) / fetched / batch if products else 1
    least_rows = 16 if any(isinstance(op, o.Lstm) for op in products) else 32 if small else 64
    shards = max(batch * rows / (96 if small else 192), min(8, batch * rows / least_rows), 2)
    shards = max(1, min(shards, batch, sum(map(cost, run)) / TASK_COST))
    count = min(batch, 2 ** (int(1.5 * shards).bit_length() - 1))  # threads share these evenly
    return count, min(count, _MOST_GROUPS if small else _MOST_GROUPS // 2)


def _better_whole(op: o.DenseWeightGradient, groups: int) -> bool:
    """Whether a copy of the gradient for each group would cost more than a pass of its own."""
    return groups > 1 and op.x.rows < 128 * groups and op.dweight.size >= _SMALL_WEIGHTS // 8


def _keep_softmax(run: list[Op]) -> Iterator[Op]:
    """A shard is small enough to keep its softmax for the backward pass, in place of `log_sum`."""
    forward = {op.log_sum for op in run if isinstance(op, o.Attention)}
    kept = {}
    for op in run:
        if isinstance(op, o.AttentionGradient) and op.log_sum in forward:
            size = op.heads * native.attention_memory(op.tokens, op.group, op.window, op.causal)
            if size <= _MOST_KEPT_SOFTMAX:
                kept[op.log_sum] = whole(Scratch(op.y.rows // op.tokens * size), size, True)
    for op in run:
        attends = isinstance(op, o.Attention | o.AttentionGradient)
        yield op.replace(log_sum=kept.get(vars(op)["log_sum"])) if attends else op


def _give_partials(job: Job) -> list[Op]:
    """Point the job's sums at a copy for each group, and return what adds the copies up."""
    added = [m for op in job.ops for m, out in op.matrices() if out and isinstance(m.memory, Total)]
    if job.groups == 1 or not added:
        return []
    spans: dict[Any, list[list[Matrix]]] = defaultdict(list)
    for matrix in sorted(added, key=lambda m: m.offset):
        near = spans[matrix.memory]
        if near and matrix.offset < max(m.end for m in near[-1]) + _LINE:
            near[-1].append(matrix)
        else:
            near.append([matrix])
    offsets: dict[Matrix, int] = {}
    size, targets = 0, []
    for members in (members for near in spans.values() for members in near):
        start, end = members[0].offset, max(m.end for m in members)
        offsets |= {m: size + m.offset - start for m in members}
        targets.append((Matrix(members[0].memory, 1, end - start, end - start, start), size))
        size += round_up(end - start, _LINE)
    job.partials = partials = Total(job.groups * size)
    writers = Counter(offsets[m] for m in added)
    for place, op in enumerate(job.ops):
        moved = {
            name: m._replace(memory=partials, offset=offsets[m])
            for name, m in list(vars(op).items())[: op.outputs]
            if m in offsets
        }
        job.ops[place] = op.replace(**moved) if moved else op
        for matrix in moved.values():
            if isinstance(op, o.DenseWeightGradient) and writers[matrix.offset] == 1:
                job.unzeroed.add(matrix)
            else:
                job.opening.append(_fill(matrix))
    return [o.Reduce(y, whole(partials, size).columns(start, y.cols)) for y, start in targets]


def _place_locally(jobs: list[Job]) -> None:
    """Scratch that one job alone uses need only hold a shard, and can be used again within it."""
    users = defaultdict(set)
    for job in jobs:
        for matrix in _operands(job.ops):
            users[matrix.memory].add(job if matrix.batched else None)
    for job in (job for job in jobs if by_sample(job.ops[0])):
        own = {memory for m in _operands(job.ops) if users[memory := m.memory] == {job}}
        size, samples = 0, divide_up(job.batch, job.shards)
        for scratch, owner in o.share_scratch(job.ops, own).items():
            if owner is scratch:
                job.local[scratch] = size
                # An odd number of lines keeps equal places of two arrays in different cache sets.
                size += round_up(scratch.size // job.batch * samples, _LINE) | _LINE
            else:
                job.local[scratch] = job.local[owner]


def _keep_totals_local(phases: list[list[Job]]) -> None:
    """If lanes zero, add up and use a total within one phase, each needs only its own part of it,
    in the memory of its thread. A large gradient then never leaves the cache."""
    phases_using = defaultdict(set)
    for place, phase in enumerate(phases):
        for matrix in _operands(op for job in phase for op in job.ops):
            phases_using[matrix.memory].add(place)
    for job in (job for phase in phases for job in phase if not by_sample(job.ops[0])):
        parts = defaultdict(list)
        for matrix in _operands(job.ops):
            if isinstance(matrix.memory, Total) and len(phases_using[matrix.memory]) == 1:
                parts[matrix.memory].append(matrix)
        size = 0
        for total, matrices in parts.items():
            start = min(matrix.offset for matrix in matrices)
            job.local[total] = size - start
            size += round_up(max(matrix.end for matrix in matrices) - start, _LINE)


def _unbatched(op: Op) -> Op:
    batched = [(k, m) for k, m in vars(op).items() if isinstance(m, Matrix) and m.batched]
    return op.replace(**{name: m._replace(batched=False) for name, m in batched}) if batched else op


def _fill(matrix: Matrix) -> Op:
    return o.Map(matrix, None, scale=0.0)


def _operands(ops: Iterable[Op]) -> list[Matrix]:
    return [matrix for op in ops for matrix, _ in op.matrices()]


def _buffers(matrices: Iterable[Matrix]) -> list[Buffer]:
    return list({m.memory: None for m in matrices if isinstance(m.memory, Buffer)})
