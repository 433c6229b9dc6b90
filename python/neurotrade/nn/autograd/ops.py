"""The operations that a device supplies. Layers, losses and optimizers are written over these.

Operands are float32 matrices unless marked int32, with shapes given as (rows, cols). R is the
number of rows of the whole batch. Outputs come first and never overlap inputs; an output that
views a `Total` is added to ("+="), and any other is overwritten. The callers check the shapes.

Every device keeps two promises. The same program gives the same bytes on every run. And unless it
has gradients, a sample's result depends neither on the batch's size nor on its place in it, apart
from `Random` and the two learning modes of `Standardize`.
"""

from collections.abc import Container, Sequence
from dataclasses import dataclass
from enum import IntEnum
from typing import Any, ClassVar, Self, dataclass_transform

from neurotrade.nn.memory import Matrix, Scratch

EPSILON = 1e-5  # added to the variance in both kinds of norm


class Function(IntEnum):
    """y = f(x), each with its slope in terms of y. The first five are the activations."""

    LINEAR = 0  # 1
    TANH = 1  # 1 - y^2
    SIGMOID = 2  # y (1 - y)
    LRELU = 3  # 1 if y > 0, else 0.01
    RELU = 4  # 1 if y > 0, else 0
    EXP = 5  # y
    LOG = 6  # exp(-y)
    SQRT = 7  # 0.5 / y
    RECIPROCAL = 8  # -y^2


class Statistics(IntEnum):
    STORED = 0
    RUNNING = 1
    BATCH = 2


@dataclass_transform()
class Op:
    """An operation's fields are its operands. They are never changed: use `replace`."""

    __slots__ = ("_matrices",)  # a slot, so that `vars` holds only the fields
    outputs: ClassVar[int] = 1  # how many of the leading fields it writes

    def __init_subclass__(cls) -> None:
        dataclass(eq=False, repr=False, match_args=False)(cls)

    def __post_init__(self) -> None:
        fields = enumerate(vars(self).values())
        self._matrices = [(m, place < self.outputs) for place, m in fields if type(m) is Matrix]

    def replace(self, **changes: Any) -> Self:
        return type(self)(**(vars(self) | changes))

    @property
    def result(self) -> Matrix:
        """The first output."""
        return self.matrices()[0][0]

    def matrices(self) -> list[tuple[Matrix, bool]]:
        """Each operand that is present, and whether it is written."""
        return self._matrices


class Shuffle(Op):
    """The samples of an epoch from number `first` on, in an order that takes no memory.

    With [key, count, across, start] = order, and in uint32 arithmetic with the `mix` of `Random`,
    index[r] = -1 if place = first + r is not below count. Otherwise, unless `across` is 0:

        down = ceil(count / across); high, low = divmod(place, across)
        for turn in 0, 2, 4:
            high = (high + (mix(key + 0x9e3779b9 * turn + low) * down >> 32)) % down
            low = (low + (mix(key + 0x9e3779b9 * (turn + 1) + high) * across >> 32)) % across
        place = high * across + low, and all this again until it is below count

    That is a Feistel network, so it gives each place once. index[r] = rows[start + place], or
    the place itself without `rows`.
    """

    index: Matrix  # (R, 1) int32
    order: Matrix  # (1, 4) int32
    first: Matrix  # (1, 1) int32
    rows: Matrix | None  # (any, 1) int32


class Gather(Op):
    """y[r] = table[index[r]], or zeros if that is no row of the table."""

    y: Matrix  # (R, n)
    table: Matrix  # (any, n); overlapping rows make windows of bars
    index: Matrix  # (R, 1) int32


class Map(Op):
    """y = scale * f(a) * b + c + shift. With `slope`, f's slope at the output a replaces f(a).

    A missing a or b is 1, and a missing c is 0. Each input is broadcast: it has y's columns or
    one, and its rows divide y's, so that y's row r reads its row r // (y.rows // rows).
    y is never a `Total`.
    """

    y: Matrix
    a: Matrix | None
    b: Matrix | None = None
    c: Matrix | None = None
    function: Function = Function.LINEAR
    slope: bool = False
    scale: float = 1.0
    shift: float = 0.0


class Reduce(Op):
    """The reverse of broadcasting: y = scale * sums of a * b. A missing b is 1.

    y has a's columns or one. It is batched, with rows that divide a's, or one row of a `Total`.
    """

    y: Matrix
    a: Matrix  # (R, n)
    b: Matrix | None = None  # (R, n)
    scale: float = 1.0


class Random(Op):
    """Noise that is the same on every device. In uint32 arithmetic, with i = r * n + c:

        mix(v): v ^= v >> 16; v *= 0x7feb352d; v ^= v >> 15; v *= 0x846ca68b; v ^= v >> 16
        key = mix(seed + 0x9e3779b9 * (stream + 1))
        u(j) = (mix(mix(j) ^ key) >> 8) / 2^24

    If `normal`, y = sqrt(-2 ln(1 - u(2i))) cos(2 pi u(2i + 1)). Otherwise it is a dropout mask:
    y = 0 if u(i) < rate, else 1 / (1 - rate).
    """

    y: Matrix  # (R, n)
    seed: Matrix  # (1, 1) int32
    stream: int
    normal: bool
    rate: float = 0.0


class DenseForward(Op):
    """y = activation(x @ weight + bias)."""

    y: Matrix  # (R, n)
    x: Matrix  # (R, k)
    weight: Matrix  # (k, n)
    bias: Matrix  # (1, n)
    activation: Function


class DenseInputGradient(Op):
    """dx = (dy @ weight.T + add) * the slope at x of the activation that made x."""

    dx: Matrix  # (R, k)
    dy: Matrix  # (R, n)
    weight: Matrix  # (k, n)
    add: Matrix | None  # (R, k)
    x: Matrix | None  # (R, k); missing if the activation is LINEAR
    activation: Function


class DenseWeightGradient(Op):
    """dweight += x.T @ dy, and dbias += the sums of dy's columns."""

    outputs = 2
    dweight: Matrix  # (k, n)
    dbias: Matrix | None  # (1, n)
    x: Matrix  # (R, k)
    dy: Matrix  # (R, n)


class Unfold(Op):
    """y[r, p * window + j] = x[r, p * step + j], or 0 past the end of x."""

    y: Matrix  # (R, positions * window)
    x: Matrix  # (R, n)
    window: int
    step: int


class UnfoldGradient(Op):
    """dx[r, i] = the sum of dy over the places that `Unfold` copied x[r, i] to."""

    dx: Matrix  # (R, n)
    dy: Matrix  # (R, positions * window)
    window: int
    step: int


class MaxPoolForward(Op):
    """y[r, p] = the largest of x[r, p * step : p * step + window], which is never empty."""

    y: Matrix  # (R, positions)
    x: Matrix  # (R, n)
    window: int
    step: int


class MaxPoolGradient(Op):
    """dx[r, i] = the sum of dy[r, p] over the windows p whose first maximum is at i."""

    dx: Matrix  # (R, n)
    dy: Matrix  # (R, positions)
    x: Matrix  # (R, n)
    window: int
    step: int


class Standardize(Op):
    """Batch norm before its gain and bias: y = (x - m) * factor, factor = 1 / sqrt(v + EPSILON).

    `state` holds each column's mean, variance and count, and m and v depend on the mode.
    STORED: the state's, which is left alone.
    RUNNING: the state's, after each row in turn has moved it: count = min(count + 1, memory);
        mean += (x - mean) / count; then variance += ((x - mean)^2 - variance) / count.
    BATCH: the column's mean and biased variance. Then count = min(count + R, memory), and the
        state's mean and variance move min(1, R / count) of the way to m and v.
    """

    outputs = 3
    y: Matrix  # (R, n)
    factor: Matrix | None  # (R, n)
    state: Matrix  # (3, n)
    x: Matrix  # (R, n)
    mode: Statistics
    memory: int

    def matrices(self) -> list[tuple[Matrix, bool]]:
        kept = self.state if self.mode == Statistics.STORED else None
        return [(m, written and m is not kept) for m, written in super().matrices()]


class LayerNormForward(Op):
    """With v = scale * (x + residual), in each row: y = (v - mean v) / sqrt(var v + EPSILON)."""

    outputs = 2
    y: Matrix  # (R, n)
    factor: Matrix  # (R, 1): scale / sqrt(var v + EPSILON)
    x: Matrix  # (R, n)
    residual: Matrix | None  # (R, n)
    scale: float


class LayerNormGradient(Op):
    """In each row, dx = factor * (dy - mean(dy) - y * mean(dy * y))."""

    dx: Matrix  # (R, n)
    dy: Matrix  # (R, n)
    y: Matrix  # (R, n)
    factor: Matrix  # (R, 1)


class SoftmaxForward(Op):
    """In each row, y = exp(x - max x) / its sum."""

    y: Matrix  # (R, n)
    x: Matrix  # (R, n)


class SoftmaxGradient(Op):
    """In each row, dx = y * (dy - sum(dy * y))."""

    dx: Matrix  # (R, n)
    dy: Matrix  # (R, n)
    y: Matrix  # (R, n)


class Attention(Op):
    """Per head, y = softmax(q . k / sqrt(d) + bias) @ v, in each run of `tokens` rows.

    Token i belongs to step i // group, and distance = the query's step - the key's step. A query
    sees a key if |distance| < window, and the key is no later token (if `causal`), and the key's
    mask is not 0 or it is the query itself. The bias is bias[head, distance] if `causal`, and
    bias[head, distance + window - 1] if not.
    """

    outputs = 2
    y: Matrix  # (R, heads * d)
    log_sum: Matrix  # (R, heads): what the gradient needs of each softmax, in the device's own form
    qkv: Matrix  # (R, 3 * heads * d): [q | k | v][head][d]
    bias: Matrix | None  # (heads, window) if causal, else (heads, 2 * window - 1)
    mask: Matrix | None  # (R, 1)
    heads: int
    tokens: int
    group: int
    window: int
    causal: bool


class AttentionGradient(Op):
    """The gradients of `Attention`, given its operands: dqkv is overwritten, dbias added to."""

    outputs = 2
    dqkv: Matrix
    dbias: Matrix | None
    dy: Matrix
    y: Matrix
    log_sum: Matrix
    qkv: Matrix
    bias: Matrix | None
    mask: Matrix | None
    heads: int
    tokens: int
    group: int
    window: int
    causal: bool


class AttentionStep(Op):
    """Causal `Attention` for the newest step of each sample, whose earlier steps are in a ring.

    It stores the step's keys and values in slot position % window, and reads only the slots that
    steps 0 .. position wrote, so position 0 starts afresh whatever the ring holds.

    On the CPU, `qkv` and the ring may have one key and one value that all heads share.
    """

    outputs = 2
    y: Matrix  # (batch * group, heads * d)
    ring: Matrix  # (batch, 2 * window * group * heads * d); a row's layout is the device's own
    qkv: Matrix  # (batch * group, 3 * heads * d)
    bias: Matrix | None  # (heads, window)
    position: Matrix  # (batch, 1) int32: how many steps came before this one
    heads: int
    group: int
    window: int


class Lstm(Op):
    """The recurrence over each run of `steps` rows. With h', c' of the step before:

    [F | I | O | G] = inputs + h' @ weight, through sigmoid, sigmoid, sigmoid and tanh;
    c = F * c' + I * G; h = O * tanh(c).
    """

    outputs = 4
    h: Matrix  # (R, n)
    c: Matrix  # (R, n)
    gates: Matrix  # (R, 4n), after their activations
    previous: Matrix  # (R, n): h'
    inputs: Matrix  # (R, 4n): the input's share of the gates, bias included
    weight: Matrix  # (n, 4n)
    initial: Matrix | None  # (R / steps, 2n): [h' | c'] of the first step; zeros if missing
    steps: int


class LstmGradient(Op):
    """Back-propagation through time: the gradient of `Lstm`'s inputs."""

    dinputs: Matrix  # (R, 4n)
    dh: Matrix  # (R, n), or (R / steps, n) if only the last step's h was used
    c: Matrix
    gates: Matrix
    weight: Matrix
    initial: Matrix | None
    steps: int


class SumLoss(Op):
    """total += the sum over rows of share * loss, and dy = its gradient.

    share = scale * weight / divisor, where a missing one is 1. A row whose weight is 0 adds
    nothing and gets a zero gradient, whatever it holds; so do all if the divisor is 0.
    loss = sum((y - target)^2), or with `cross_entropy` -sum(target * log_softmax(y)), whose
    gradient is softmax(y) * sum(target) - target.
    """

    outputs = 2
    total: Matrix  # (1, 1)
    dy: Matrix  # (R, n)
    y: Matrix  # (R, n)
    target: Matrix  # (R, n)
    weight: Matrix | None  # (R, 1)
    divisor: Matrix | None  # (1, 1)
    cross_entropy: bool
    scale: float


class SumSquares(Op):
    """total += the sum of x^2."""

    total: Matrix  # (1, 1)
    x: Matrix  # (1, n)


class Update(Op):
    """One step of an optimizer, in place. With [rate, first_gain, second_gain] = rates, and
    [clip, beta1, 1 - beta1, beta2, 1 - beta2, epsilon, l1, l2, decay] = constants:

    g = gradient * min(1, clip / (sqrt(squares) + 1e-6)) + l1 * sign(w) + l2 * w
    Adam:             first = beta1 * first + (1 - beta1) * g
                      second = beta2 * second + (1 - beta2) * g^2
                      change = first_gain * first / (second_gain * sqrt(second) + epsilon)
    without `second`: change = first = beta1 * first + g
    w = w * (1 - rate * decay) - rate * change
    """

    outputs = 3
    weights: Matrix  # (1, n)
    first: Matrix  # (1, n)
    second: Matrix | None  # (1, n)
    gradient: Matrix  # (1, n)
    rates: Matrix  # (1, 3)
    constants: Matrix  # (1, 9)
    squares: Matrix | None  # (1, 1); missing if gradients are not clipped


def share_scratch(
    ops: Sequence[Op], among: Container[object] | None = None
) -> dict[Scratch, Scratch]:
    """For each scratch of `ops`, one of the same size whose memory it can use (or itself)."""
    used = [
        dict.fromkeys(
            m.memory
            for m, _ in op.matrices()
            if isinstance(m.memory, Scratch) and (among is None or m.memory in among)
        )
        for op in ops
    ]
    last_use = {scratch: place for place, scratches in enumerate(used) for scratch in scratches}
    owners: dict[Scratch, Scratch] = {}
    free: dict[int, list[Scratch]] = {}
    for place, scratches in enumerate(used):
        for scratch in scratches:
            if scratch not in owners:
                spare = free.setdefault(scratch.size, [])
                owners[scratch] = spare.pop() if spare else scratch
        for scratch in scratches:
            if last_use[scratch] == place:
                free[scratch.size].append(owners[scratch])
    return owners
