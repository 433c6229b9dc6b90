"""Arranges a program's operations for the CPU's caches and threads.

A run of operations that treat each sample alone becomes one job over shards of the batch. A shard
goes through the whole run, forward and backward, in memory that belongs to its thread. The rest
(packing weights, large weight gradients, batch statistics, updates) is cut by columns. Jobs that
do not depend on each other share a phase, and threads meet only between phases.

Whatever sets the order of a sum is derived from the shapes alone, never from the thread count.
"""

import copy
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, TypeVar

from neurotrade._core import ops as native
from neurotrade.nn import ops as o
from neurotrade.nn.memory import Buffer, Matrix, Scratch, Total, round_up, whole
from neurotrade.nn.ops import Op

AnyOp = TypeVar("AnyOp", bound=Op)

_LINE = 16  # floats in a cache line
# Costs are counted in multiply-adds, of which a core makes about 50,000 in a microsecond.
_COST_PER_VALUE = 16
_TASK_COST = 400_000  # less work than this does not pay for handing it to another thread
_MOST_PIECES = 16
_SMALL_WEIGHTS = 65_536  # so many stay in a core's own cache
_MOST_KEPT_SOFTMAX = 2**20  # floats of one sequence; past this, working it out again is as fast


class Pack(Op):
    """Lays out a weight, or its transpose, in the order that the products read."""

    packed: Matrix  # (1, padded columns * rows)
    weight: Matrix
    transposed: bool


class Job:
    def __init__(self, ops: list[Op], batch: int = 1, shards: int = 1, groups: int = 1) -> None:
        self.ops, self.batch, self.shards, self.groups = ops, batch, shards, groups
        self.opening: list[Op] = []
        self.local: dict[object, int] = {}  # scratch in the thread's memory, with its offset
        self.partials: Total | None = None  # (groups, any): each group's own sums


class Plan:
    """`setup` packs the `watched` weights, which the program leaves alone. `step` is the rest."""

    def __init__(self, ops: Sequence[Op], batch: int) -> None:
        self._batch = batch
        self._changed = [m for op in ops for m, written in op.matrices() if written]
        self._changed = [m for m in self._changed if isinstance(m.memory, Buffer)]
        self._packs: dict[tuple[Matrix, bool], Matrix] = {}
        self._setup_packs: list[Pack] = []
        totals = {m.memory: None for m in _operands(ops) if isinstance(m.memory, Total)}
        jobs = [Job([_fill(whole(total, total.size))]) for total in totals]
        for run in _runs(ops):
            jobs += self._sharded(run) if _by_sample(run[0]) else [Job([_unbatched(run[0])])]
            if isinstance(run[0], o.Update):
                self._packs.clear()
        _place_locally(jobs)
        self.step = [_balanced(phase) for phase in _phases(jobs)]
        self.setup = [_balanced([Job([op]) for op in self._setup_packs])]
        self.watched = _buffers(op.weight for op in self._setup_packs)
        self.written = _buffers(self._changed)

    def _sharded(self, run: list[Op]) -> list[Job]:
        job = Job([], self._batch, *_shards_and_groups(run, self._batch))
        before: list[Op] = []
        after: list[Op] = []
        for op in _keep_softmax(run):
            if isinstance(op, o.DenseWeightGradient) and _better_whole(op, job.groups):
                after.append(_unbatched(op))
            elif isinstance(op, o.Dense | o.Lstm):
                job.ops.append(_with(op, weight=self._packed(op.weight, False, before)))
            elif isinstance(op, o.DenseInputGradient | o.LstmGradient):
                job.ops.append(_with(op, weight=self._packed(op.weight, True, before)))
            else:
                job.ops.append(op)
        after += _give_partials(job)
        return [*(Job([op]) for op in before), job, *(Job([op]) for op in after)]

    def _packed(self, weight: Matrix, transposed: bool, each_step: list[Op]) -> Matrix:
        if (weight, transposed) not in self._packs:
            depth, cols = (weight.cols, weight.rows) if transposed else (weight.rows, weight.cols)
            size = depth * round_up(cols, native.PACKING)
            pack = Pack(whole(Scratch(size), size), weight, transposed)
            trained = any(_overlap(weight, changed) for changed in self._changed)
            (each_step if trained else self._setup_packs).append(pack)
            self._packs[weight, transposed] = pack.packed
        return self._packs[weight, transposed]


def _by_sample(op: Op) -> bool:
    if isinstance(op, o.Standardize) and op.mode != o.Statistics.STORED:
        return False
    return any(matrix.batched for matrix, _ in op.matrices())


def _runs(ops: Sequence[Op]) -> Iterator[list[Op]]:
    """Runs of operations that a shard can go through alone, and the other operations singly."""
    run: list[Op] = []
    for op in ops:
        if not _by_sample(op):
            yield from filter(None, (run, [op]))
            run = []
            continue
        # A sum over the batch must be complete before it is read. Cutting right after it keeps
        # the operations since then together with this one.
        totals = {m.memory for m, out in op.matrices() if not out and isinstance(m.memory, Total)}
        if adding := totals and [
            place
            for place, earlier in enumerate(run)
            if any(out and m.memory in totals for m, out in earlier.matrices())
        ]:
            yield run[: adding[-1] + 1]
            run = run[adding[-1] + 1 :]
        run.append(op)
    if run:
        yield run


def _cost(op: Op) -> int:
    match op:
        case o.Dense() | o.DenseInputGradient() | o.Lstm() | o.LstmGradient():
            return next(op.matrices())[0].rows * op.weight.size
        case o.DenseWeightGradient():
            return op.x.rows * op.dweight.size
        case o.Attention() | o.AttentionGradient():
            return op.qkv.size * min(op.tokens, op.window * op.group)
        case o.Standardize():
            return 4 * _COST_PER_VALUE * op.x.size
        case o.Reduce() | o.SumSquares():
            return _COST_PER_VALUE // 4 * max(m.size for m, _ in op.matrices())
    return _COST_PER_VALUE * next(op.matrices())[0].size


def _shards_and_groups(run: list[Op], batch: int) -> tuple[int, int]:
    products = [op for op in run if isinstance(op, o.Dense | o.Lstm | o.DenseInputGradient)]
    weights = sum(op.weight.size for op in products)
    small = weights <= 2 * _SMALL_WEIGHTS
    # How many rows of one sample a weight meets, on average, each time it is fetched.
    fetched = sum(op.weight.size * (op.steps if isinstance(op, o.Lstm) else 1) for op in products)
    rows = sum(map(_cost, products)) / fetched / batch if products else 1
    least_rows = 16 if any(isinstance(op, o.Lstm) for op in products) or small else 64
    shards = max(batch * rows / (96 if small else 192), min(8, batch * rows / least_rows), 2)
    shards = max(1, min(shards, batch, sum(map(_cost, run)) / _TASK_COST))
    count = min(batch, 2 ** (int(1.5 * shards).bit_length() - 1))  # threads share these evenly
    return count, min(count, _MOST_PIECES if small else _MOST_PIECES // 2)


def _better_whole(op: o.DenseWeightGradient, groups: int) -> bool:
    """Whether a copy of the gradient for each group would cost more than a pass of its own."""
    return groups > 1 and op.x.rows < 128 * groups and op.dweight.size >= _SMALL_WEIGHTS // 4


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
        yield _with(op, log_sum=kept.get(vars(op)["log_sum"])) if attends else op


def _give_partials(job: Job) -> list[Op]:
    """Point the job's sums at a copy for each group, and return what adds the copies up."""
    added = {m for op in job.ops for m, out in op.matrices() if out and isinstance(m.memory, Total)}
    if job.groups == 1 or not added:
        return []
    spans: dict[Any, list[list[Matrix]]] = defaultdict(list)
    for matrix in sorted(added, key=lambda m: m.offset):
        near = spans[matrix.memory]
        if near and matrix.offset < max(map(_end, near[-1])) + _LINE:
            near[-1].append(matrix)
        else:
            near.append([matrix])
    offsets: dict[Matrix, int] = {}
    size, targets = 0, []
    for members in (members for near in spans.values() for members in near):
        start, end = members[0].offset, max(map(_end, members))
        offsets |= {m: size + m.offset - start for m in members}
        targets.append((Matrix(members[0].memory, 1, end - start, end - start, start), size))
        size += round_up(end - start, _LINE)
    job.partials = partials = Total(job.groups * size)
    job.opening = [_fill(Matrix(partials, 1, size, size))]
    for place, op in enumerate(job.ops):
        moved = {
            name: m._replace(memory=partials, offset=offsets[m])
            for name, m in list(vars(op).items())[: op.outputs]
            if m in offsets
        }
        job.ops[place] = _with(op, **moved) if moved else op
    return [o.Reduce(y, whole(partials, size).columns(start, y.cols)) for y, start in targets]


def _place_locally(jobs: list[Job]) -> None:
    """Scratch that one job alone uses need only hold a shard, and can be used again within it."""
    users = defaultdict(set)
    for job in jobs:
        for matrix in _operands(job.ops):
            users[matrix.memory].add(job if matrix.batched else None)
    for job in jobs:
        own = {memory for m in _operands(job.ops) if users[memory := m.memory] == {job}}
        size, samples = 0, -(-job.batch // job.shards)
        for scratch, owner in o.share_scratch(job.ops, own).items():
            if owner is scratch:
                job.local[scratch] = size
                # An odd number of lines keeps equal places of two arrays in different cache sets.
                size += round_up(scratch.size // job.batch * samples, _LINE) | _LINE
            else:
                job.local[scratch] = job.local[owner]


def _phases(jobs: list[Job]) -> list[list[Job]]:
    """Each job in the first phase after all that it depends on."""
    phases: list[list[Job]] = []
    uses: dict[object, list[tuple[int, int, bool, int]]] = defaultdict(list)
    for job in jobs:
        own = {
            (m.memory, m.offset, m.memory.size if m.memory is job.partials else _end(m), out)
            for op in job.ops
            for m, out in op.matrices()
            if m.memory not in job.local
        }
        phase = 1 + max(
            (
                earlier
                for memory, start, end, out in own
                for other_start, other_end, other_out, earlier in uses[memory]
                if (out or other_out) and start < other_end and other_start < end
            ),
            default=-1,
        )
        for memory, start, end, out in own:
            uses[memory].append((start, end, out, phase))
        if phase == len(phases):
            phases.append([])
        phases[phase].append(job)
    return phases


def _balanced(phase: list[Job]) -> list[Job]:
    """The phase with its large operations cut up and its small ones put together."""
    jobs = [job for job in phase if job.ops and _by_sample(job.ops[0])]
    ops = [op for job in phase if job not in jobs for op in job.ops]
    total = sum(map(_cost, ops))
    share = max(_TASK_COST, total // _MOST_PIECES)
    tasks = [Job([]) for _ in range(max(1, total // share) if ops else 0)]
    done = 0
    for piece in (piece for op in ops for piece in _cut(op, 2 * _cost(op) // share)):
        middle = done + _cost(piece) // 2
        tasks[min(middle * len(tasks) // total, len(tasks) - 1)].ops.append(piece)
        done += _cost(piece)
    return jobs + [task for task in tasks if task.ops]


def _cut(op: Op, pieces: int) -> Iterator[Op]:
    """The operation in about so many pieces, by columns, which changes no value."""
    match op:
        case Pack():
            cols, names = op.weight.rows if op.transposed else op.weight.cols, ""
        case o.DenseWeightGradient():
            cols, names = op.dy.cols, "dweight dbias dy"
        case o.Standardize():
            cols, names = op.x.cols, "y factor state x"
        case o.Update():
            cols, names = op.weights.cols, "weights first second gradient"
        case o.Reduce() if op.y.cols == op.a.cols:
            cols, names = op.y.cols, "y a b"
        case o.Map(a=None, b=None, c=None):
            cols, names = op.y.cols, "y"
        case _:
            pieces = 1
    if pieces <= 1:
        yield op
        return
    width = round_up(-(-cols // pieces), native.PACKING)
    for start in range(0, cols, width):
        count = min(width, cols - start)
        if isinstance(op, Pack):
            weight, depth = op.weight, op.weight.size // cols
            rows = weight._replace(rows=count, offset=weight.offset + start * weight.stride)
            packed = op.packed.columns(start * depth, round_up(count, native.PACKING) * depth)
            yield Pack(
                packed, rows if op.transposed else weight.columns(start, count), op.transposed
            )
        else:
            present = [name for name in names.split() if vars(op)[name]]
            yield _with(op, **{name: vars(op)[name].columns(start, count) for name in present})


def _with(op: AnyOp, **changes: Any) -> AnyOp:
    changed = copy.copy(op)
    vars(changed).update(changes)
    return changed


def _unbatched(op: Op) -> Op:
    fields = vars(op).items()
    return _with(op, **{k: m._replace(batched=False) for k, m in fields if isinstance(m, Matrix)})


def _fill(matrix: Matrix) -> Op:
    return o.Map(matrix, None, scale=0.0)


def _operands(ops: Iterable[Op]) -> Iterator[Matrix]:
    return (matrix for op in ops for matrix, _ in op.matrices())


def _buffers(matrices: Iterable[Matrix]) -> list[Buffer]:
    return list({m.memory: None for m in matrices if isinstance(m.memory, Buffer)})


def _end(matrix: Matrix) -> int:
    return matrix.offset + (matrix.rows - 1) * matrix.stride + matrix.cols


def _overlap(a: Matrix, b: Matrix) -> bool:
    return a.memory is b.memory and a.offset < _end(b) and b.offset < _end(a)
