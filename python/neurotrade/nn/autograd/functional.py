"""Each building block of the layers, forward and backward, and the two losses."""

from typing import NamedTuple

from neurotrade.nn.autograd import ops
from neurotrade.nn.autograd.ops import Function, Map, Reduce, Statistics
from neurotrade.nn.autograd.tape import Loss, Tape
from neurotrade.nn.autograd.tensor import Tensor, checked_tensor
from neurotrade.nn.memory import Matrix, Total, whole
from neurotrade.nn.model import Parameter
from neurotrade.runtime.errors import InputError


def parameter(tape: Tape, values: Parameter) -> Tensor:
    """A copy of a trained array for each sample."""
    size = values.size
    y = Tensor(tape, (size,), tape.emit(Map(tape.scratch((size,)), values.matrix.with_cols(size))))

    def backward() -> None:
        if dy := y.gradient():
            tape.emit(Reduce(tape.sum_for(values).with_cols(size), dy))

    tape.on_backward(backward)
    return y.reshape(*values.shape)


def dense(
    x: Tensor, weight: Parameter, bias: Parameter, activation: Function = Function.LINEAR
) -> Tensor:
    tape, shape = x.tape, (*x.shape[:-1], weight.shape[-1])
    y = tape.scratch(shape)
    tape.emit(ops.DenseForward(y, x.matrix, weight.matrix, bias.matrix, activation))
    first_use = x.uses == 0  # then this is the last gradient that x gets, and can take its slope

    def backward(dy: Matrix) -> None:
        if activation != Function.LINEAR and not result.sloped:
            dy = tape.emit(Map(tape.like(y), y, dy, function=activation, slope=True))
        tape.emit(ops.DenseWeightGradient(tape.sum_for(weight), tape.sum_for(bias), x.matrix, dy))
        x.sloped = first_use and x.activation != Function.LINEAR
        slope = (x.matrix, x.activation) if x.sloped else (None, Function.LINEAR)
        so_far = x.gradient(take=True)
        dx = tape.like(x.matrix)
        x.flow(tape.emit(ops.DenseInputGradient(dx, dy, weight.matrix, so_far, *slope)))

    result = x.derive(shape, y, backward)
    result.activation = activation
    return result


def unfold(x: Tensor, positions: int, window: int, step: int) -> Tensor:
    """(positions, window): the windows of x, taken as one flat row."""
    if window == step and positions * window == x.size:
        return x.reshape(positions, window)
    tape, flat, shape = x.tape, x.reshape(-1), (positions * window,)
    y = tape.emit(ops.Unfold(tape.scratch(shape), flat.matrix, window, step))

    def backward(dy: Matrix) -> None:
        flat.flow(tape.emit(ops.UnfoldGradient(tape.like(flat.matrix), dy, window, step)))

    return flat.derive(shape, y, backward).reshape(positions, window)


def max_pool(x: Tensor, positions: int, window: int, step: int) -> Tensor:
    tape, flat = x.tape, x.reshape(-1)
    y = tape.emit(ops.MaxPoolForward(tape.scratch((positions,)), flat.matrix, window, step))

    def backward(dy: Matrix) -> None:
        dx = tape.like(flat.matrix)
        flat.flow(tape.emit(ops.MaxPoolGradient(dx, dy, flat.matrix, window, step)))

    return flat.derive((positions,), y, backward)


def batch_norm(
    x: Tensor, gain: Parameter, bias: Parameter, state: Parameter, mode: Statistics, memory: int
) -> Tensor:
    tape, rows, cols = x.tape, x.matrix.rows, x.matrix.cols
    factor = tape.like(x.matrix)
    standardize = ops.Standardize(tape.like(x.matrix), None, state.matrix, x.matrix, mode, memory)
    unit = tape.emit(standardize)
    y = tape.emit(Map(tape.like(unit), unit, gain.matrix, bias.matrix))

    def backward(dy: Matrix) -> None:
        tape.ops[tape.ops.index(standardize)] = standardize.replace(factor=factor)
        tape.emit(Reduce(tape.sum_for(gain), dy, unit))
        tape.emit(Reduce(tape.sum_for(bias), dy))
        if mode == Statistics.BATCH:
            mean, overlap = whole(Total(cols), cols), whole(Total(cols), cols)
            tape.emit(Reduce(mean, dy, scale=1 / rows))
            tape.emit(Reduce(overlap, dy, unit, scale=1 / rows))
            shared = tape.emit(Map(tape.like(dy), unit, overlap, mean))
            dy = tape.emit(Map(tape.like(dy), shared, c=dy, scale=-1.0))
        scaled = tape.emit(Map(tape.like(dy), dy, gain.matrix))
        x.flow(tape.emit(Map(tape.like(dy), scaled, factor)))

    return x.derive(x.shape, y, backward)


def layer_norm(x: Tensor, residual: Tensor | None = None, scale: float = 1.0) -> Tensor:
    tape, factor = x.tape, x.tape.scratch((*x.shape[:-1], 1))
    other = residual.matrix if residual else None
    y = tape.emit(ops.LayerNormForward(tape.like(x.matrix), factor, x.matrix, other, scale))
    inputs = (x, residual) if residual else (x,)

    def backward(dy: Matrix) -> None:
        dx = tape.emit(ops.LayerNormGradient(tape.like(y), dy, y, factor))
        for tensor in inputs:
            tensor.flow(dx)

    return x.derive(x.shape, y, backward, *inputs[1:])


def softmax(x: Tensor) -> Tensor:
    tape = x.tape
    y = tape.emit(ops.SoftmaxForward(tape.like(x.matrix), x.matrix))
    return x.derive(
        x.shape, y, lambda dy: x.flow(tape.emit(ops.SoftmaxGradient(tape.like(y), dy, y)))
    )


def dropout(x: Tensor, rate: float) -> Tensor:
    return x * Tensor(x.tape, x.shape, x.tape.noise(x.shape, False, rate)) if rate else x


class Band(NamedTuple):
    """Which keys a query sees; as in `ops.Attention`."""

    group: int
    window: int
    causal: bool


def attention(
    qkv: Tensor, bias: Parameter | None, mask: Tensor | None, heads: int, band: Band
) -> Tensor:
    """qkv: (..., tokens, 3 * heads * d). mask: one value per token."""
    tape, shape = qkv.tape, (*qkv.shape[:-1], qkv.shape[-1] // 3)
    y, log_sum = tape.scratch(shape), tape.scratch((*shape[:-1], heads))
    keys = mask.reshape(*shape[:-1], 1).matrix if mask else None
    given = (y, log_sum, qkv.matrix, bias.matrix if bias else None, keys, heads, shape[-2], *band)
    tape.emit(ops.Attention(*given))

    def backward(dy: Matrix) -> None:
        dqkv, dbias = tape.like(qkv.matrix), tape.sum_for(bias) if bias else None
        qkv.flow(tape.emit(ops.AttentionGradient(dqkv, dbias, dy, *given)))

    return qkv.derive(shape, y, backward)


def attention_step(
    qkv: Tensor, bias: Parameter | None, heads: int, band: Band, key_heads: int
) -> Tensor:
    """qkv: one step's (group, (heads + 2 * key_heads) * d). Its keys and values join the ring."""
    d = qkv.shape[-1] // (heads + 2 * key_heads)
    tape, shape = qkv.tape, (*qkv.shape[:-1], heads * d)
    size = 2 * band.window * band.group * key_heads * d
    tape.rings.append(tape.device.allocate(tape.batch * size))
    ring, position = whole(tape.rings[-1], size, True), whole(tape.position, 1, True)
    operands = (tape.scratch(shape), ring, qkv.matrix, bias.matrix if bias else None, position)
    return Tensor(
        tape, shape, tape.emit(ops.AttentionStep(*operands, heads, band.group, band.window))
    )


def lstm(inputs: Tensor, weight: Parameter, sequence: bool) -> Tensor:
    """inputs: (..., steps, 4n), the input's share of the gates. Gives every h, or the last."""
    tape, steps, n = inputs.tape, inputs.shape[-2], weight.shape[0]
    shape = (*inputs.shape[:-1], n)
    h, c, previous = (tape.scratch(shape) for _ in range(3))
    gates, initial = tape.like(inputs.matrix), None

    def last(matrix: Matrix) -> Matrix:
        return matrix.with_cols(steps * n).columns((steps - 1) * n, n)

    if tape.carry:
        tape.states.append(tape.device.allocate(h.rows // steps * 2 * n))
        state = whole(tape.states[-1], 2 * n, batched=True)
        initial = tape.emit(Map(tape.like(state), state))  # the backward pass needs the old one
    tape.emit(ops.Lstm(h, c, gates, previous, inputs.matrix, weight.matrix, initial, steps))
    if tape.carry:
        tape.emit(Map(state.columns(0, n), last(h)))
        tape.emit(Map(state.columns(n, n), last(c)))

    def backward(dh: Matrix) -> None:
        dgates = tape.like(gates)
        tape.emit(ops.LstmGradient(dgates, dh, c, gates, weight.matrix, initial, steps))
        tape.emit(ops.DenseWeightGradient(tape.sum_for(weight), None, previous, dgates))
        inputs.flow(dgates)

    if sequence:
        return inputs.derive(shape, h, backward)
    return inputs.derive((*shape[:-2], n), last(h), backward)


def mse(y: Tensor, target: Tensor, weights: Tensor | None = None) -> Loss:
    """The mean of (y - target)^2, with the target as a constant.

    With `weights`, the loss is a weighted mean over the batch. Give one weight for each sample or
    token. A row with the weight 0 is left out. If all weights are 0, the loss is 0.
    """
    return _loss(y, target, weights, False, 1 / y.shape[-1])


def cross_entropy(logits: Tensor, target: Tensor, weights: Tensor | None = None) -> Loss:
    """The mean over rows of -sum(target * log softmax(logits)). `weights` are as in `mse`."""
    return _loss(logits, target, weights, True, 1.0)


def _loss(y: Tensor, target: Tensor, weights: Tensor | None, entropy: bool, scale: float) -> Loss:
    for name, tensor in (("The output", y), ("target", target)):
        checked_tensor(name, tensor)
    if weights is not None:
        checked_tensor("weights", weights)
    tape, total, rows = y.tape, Total(1), y.size // y.shape[-1]
    if target.shape != y.shape:
        raise InputError(f"The output has shape {y.shape}, but the target has {target.shape}.")
    weight = divisor = None
    if weights is None:
        scale /= y.matrix.rows
    elif weights.size in (1, rows):
        divisor = whole(Total(1), 1)
        # Summed as early as can be, since all of the batch must get that far before any goes on.
        memory = weights.matrix.memory
        made = [
            i
            for i, op in enumerate(tape.ops)
            if any(m.memory is memory and out for m, out in op.matrices())
        ]
        summing = Reduce(divisor, weights.matrix, scale=rows / weights.size)
        tape.ops.insert(max(made, default=-1) + 1, summing)
        weight = weights.reshape(-1, 1).matrix
        if weights.size < rows:
            weight = tape.emit(Map(tape.scratch((rows, 1)), weight))
    else:
        counts = f"one weight or {rows}" if rows > 1 else "one weight"
        raise InputError(
            f"The output has shape {y.shape}, so it takes {counts} for each sample, "
            f"but the weights have shape {weights.shape}."
        )
    dy = tape.like(y.matrix)
    tape.emit(
        ops.SumLoss(whole(total, 1), dy, y.matrix, target.matrix, weight, divisor, entropy, scale)
    )

    def backward() -> None:
        if factor := tape.seed_gradients.get(total):
            y.flow(dy if factor == 1 else tape.emit(Map(tape.like(dy), dy, scale=factor)))

    y.on_backward(backward, *filter(None, (target, weights)))
    return Loss({total: 1.0})
