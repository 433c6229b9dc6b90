"""Values in a recorded pass, and the arithmetic that custom losses are made of."""

import math
from collections.abc import Callable, Sequence
from numbers import Integral
from types import EllipsisType
from typing import overload

from neurotrade.nn.autograd.ops import Function, Map, Reduce
from neurotrade.nn.autograd.tape import Loss, Tape, reciprocal
from neurotrade.nn.data import as_shape, of_kind
from neurotrade.nn.memory import Matrix, Shape, Total, whole
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError


class Tensor:
    """An array of `shape` for each sample of the batch. The batch does not count as an axis.

    Arithmetic broadcasts over the last axis and over the axes just before it, as in
    (tokens, 1) * (tokens, width) and (width,) + (tokens, width).
    """

    __array_ufunc__ = None  # so that NumPy's numbers leave the arithmetic to this class

    def __init__(self, tape: Tape, shape: Shape, matrix: Matrix) -> None:
        self.tape, self.shape = tape, shape
        self.matrix = matrix  # (batch * the leading axes, the last axis)
        self.uses = 0
        self.activation = Function.LINEAR  # that made it, if a dense layer did
        self.sloped = False  # its gradient is already multiplied by that activation's slope
        self._flows: list[Matrix] = []  # the parts of its gradient so far

    @property
    def size(self) -> int:
        """The number of values in one sample."""
        return math.prod(self.shape)

    def __repr__(self) -> str:
        return f"Tensor(shape={self.shape})"

    def derive(
        self, shape: Shape, matrix: Matrix, backward: Callable[[Matrix], None], *others: "Tensor"
    ) -> "Tensor":
        """Internal: a result of this and `others`. `backward` passes its gradient on to them."""
        result = Tensor(self.tape, shape, matrix)

        def write() -> None:
            if gradient := result.gradient():
                backward(gradient)

        self.on_backward(write, *others)
        return result

    def on_backward(self, write: Callable[[], None], *others: "Tensor") -> None:
        """Internal: `write` passes gradients on to this and `others`."""
        for tensor in (self, *others):
            if tensor.tape is not self.tape:
                raise InputError("These tensors belong to different graphs.")
            tensor.uses += 1
        self.tape.on_backward(write)

    def flow(self, gradient: Matrix) -> None:
        """Internal: add to the gradient of this tensor."""
        self._flows.append(gradient)

    def gradient(self, take: bool = False) -> Matrix | None:
        """Internal: the sum of what has flowed to it, if anything has."""
        if not self._flows:
            return None
        total, *rest = self._flows
        for more in rest:
            total = self.tape.emit(Map(self.tape.like(total), total, c=more))
        self._flows = [] if take else [total]
        return total

    def detach(self) -> "Tensor":
        """The same values as a constant: no gradient flows back through it."""
        return Tensor(self.tape, self.shape, self.matrix)

    def reshape(self, *shape: int) -> "Tensor":
        """The same values in another shape. One length may be -1."""
        shape = reshaped(self.shape, as_shape(shape, -1))
        if shape == self.shape:
            return self

        def recut(matrix: Matrix, cols: int) -> Matrix:
            return matrix if cols == matrix.cols else self.tape.contiguous(matrix).with_cols(cols)

        return self.derive(
            shape, recut(self.matrix, shape[-1]), lambda dy: self.flow(recut(dy, self.shape[-1]))
        )

    def __getitem__(self, key: int | slice | tuple[EllipsisType, int | slice]) -> "Tensor":
        """`x[i]` and `x[a:b]` pick along the first axis, and `x[..., a:b]` along the last."""
        last = isinstance(key, tuple) and len(key) == 2 and key[0] is Ellipsis
        part = key[1] if isinstance(key, tuple) and last else key
        places, span = range(self.shape[-1 if last else 0]), range(0)
        if isinstance(part, slice):
            span = places[part]
        elif isinstance(part, Integral) and -len(places) <= int(part) < len(places):
            span = places[int(part) :][:1]
        if not span or span.step != 1:
            raise InputError(f"Cannot pick {key!r} from values of shape {self.shape}.")
        if last or len(self.shape) == 1:
            return self._columns(span.start, len(span))
        inner = self.size // self.shape[0]
        flat = self.reshape(-1)._columns(span.start * inner, len(span) * inner)
        return flat.reshape(*([len(span)] if isinstance(part, slice) else []), *self.shape[1:])

    def _columns(self, start: int, count: int) -> "Tensor":
        def backward(dy: Matrix) -> None:
            dx, end = self.tape.like(self.matrix), start + count
            self.tape.emit(Map(dx.columns(start, count), dy))
            for rest in (dx.columns(0, start), dx.columns(end, dx.cols - end)):
                if rest.cols:
                    self.tape.emit(Map(rest, None, scale=0.0))
            self.flow(dx)

        return self.derive((*self.shape[:-1], count), self.matrix.columns(start, count), backward)

    def broadcast_to(self, *shape: int) -> "Tensor":
        """Repeat the values to fill `shape`, as arithmetic does."""
        shape = as_shape(shape)
        if _broadcast(self.shape, shape) != shape:
            raise InputError(f"Cannot broadcast values of shape {self.shape} to {shape}.")
        y = self.tape.emit(Map(self.tape.scratch(shape), self.matrix))
        return self.derive(shape, y, self._flow_summed)

    def _flow_summed(self, dy: Matrix, factor: Matrix | None = None, scale: float = 1.0) -> None:
        """Pass back scale * dy * factor, summed over the places that this was broadcast to."""
        if factor or scale != 1:
            dy = self.tape.emit(Map(self.tape.like(dy), dy, factor, scale=scale))
        if dy.size != self.matrix.size:
            dy = self.tape.emit(Reduce(self.tape.like(self.matrix), dy))
        self.flow(dy)

    def _linear(self, scale: float, shift: float) -> "Tensor":
        scale, shift = (checks.number("A constant in a graph", n) for n in (scale, shift))
        y = self.tape.emit(Map(self.tape.like(self.matrix), self.matrix, scale=scale, shift=shift))
        return self.derive(self.shape, y, lambda dy: self._flow_summed(dy, scale=scale))

    def _plus(self, other: "Tensor", sign: float) -> "Tensor":
        shape = _broadcast(self.shape, other.shape)
        y = self.tape.emit(Map(self.tape.scratch(shape), other.matrix, c=self.matrix, scale=sign))

        def backward(dy: Matrix) -> None:
            self._flow_summed(dy)
            other._flow_summed(dy, scale=sign)

        return self.derive(shape, y, backward, other)

    def __add__(self, other: "Tensor | float") -> "Tensor":
        return self._plus(other, 1.0) if isinstance(other, Tensor) else self._linear(1, other)

    def __sub__(self, other: "Tensor | float") -> "Tensor":
        return self._plus(other, -1.0) if isinstance(other, Tensor) else self._linear(1, -other)

    def __rsub__(self, other: float) -> "Tensor":
        return self._linear(-1, other)

    def __neg__(self) -> "Tensor":
        return self._linear(-1, 0)

    def __mul__(self, other: "Tensor | float") -> "Tensor":
        if not isinstance(other, Tensor):
            return self._linear(other, 0)
        shape = _broadcast(self.shape, other.shape)
        y = self.tape.emit(Map(self.tape.scratch(shape), self.matrix, other.matrix))

        def backward(dy: Matrix) -> None:
            self._flow_summed(dy, other.matrix)
            other._flow_summed(dy, self.matrix)

        return self.derive(shape, y, backward, other)

    __radd__ = __add__
    __rmul__ = __mul__

    def __truediv__(self, other: "Tensor | float") -> "Tensor":
        return self * (1 / other if isinstance(other, Tensor) else reciprocal(other))

    def __rtruediv__(self, other: float) -> "Tensor":
        inverse = self._apply(Function.RECIPROCAL)
        return inverse if other == 1 else inverse * other

    def _apply(self, function: Function) -> "Tensor":
        tape = self.tape
        y = tape.emit(Map(tape.like(self.matrix), self.matrix, function=function))

        def backward(dy: Matrix) -> None:
            self.flow(tape.emit(Map(tape.like(y), y, dy, function=function, slope=True)))

        return self.derive(self.shape, y, backward)

    def tanh(self) -> "Tensor":
        """The hyperbolic tangent of each value."""
        return self._apply(Function.TANH)

    def sigmoid(self) -> "Tensor":
        """1 / (1 + exp(-x)) of each value."""
        return self._apply(Function.SIGMOID)

    def relu(self) -> "Tensor":
        """max(x, 0) of each value."""
        return self._apply(Function.RELU)

    def exp(self) -> "Tensor":
        """e to the power of each value."""
        return self._apply(Function.EXP)

    def log(self) -> "Tensor":
        """The natural logarithm of each value."""
        return self._apply(Function.LOG)

    def sqrt(self) -> "Tensor":
        """The square root of each value."""
        return self._apply(Function.SQRT)

    def square(self) -> "Tensor":
        """Each value times itself."""
        return self * self

    def abs(self) -> "Tensor":
        """Each value without its sign."""
        return self.relu() + (-self).relu()

    def sum(self, axis: int) -> "Tensor":
        """Sum over the last axis, which keeps the length 1, or over the axis before it.

        In the second case, the result no longer has that axis.
        """
        return self._reduce(axis, mean=False)

    @overload
    def mean(self) -> Loss: ...
    @overload
    def mean(self, axis: int) -> "Tensor": ...
    def mean(self, axis: int | None = None) -> "Tensor | Loss":
        """The mean over an axis, as in `sum`. Without an axis, the batch's mean as a `Loss`."""
        if axis is not None:
            return self._reduce(axis, mean=True)
        tape, total, share = self.tape, Total(1), 1 / self.matrix.size
        tape.emit(Reduce(whole(total, 1), self.matrix, scale=share))

        def backward() -> None:
            if weight := tape.seed_gradients.get(total):
                self.flow(tape.emit(Map(tape.like(self.matrix), None, scale=weight * share)))

        self.on_backward(backward)
        return Loss({total: 1.0})

    def _reduce(self, axis: int, mean: bool) -> "Tensor":
        axes = len(self.shape)
        if not isinstance(axis, Integral) or not -axes <= axis < axes or axis % axes < axes - 2:
            raise InputError(
                f"Sums run over the last two axes of shape {self.shape}, not over axis {axis}."
            )
        last = axis % axes == axes - 1
        shape = (*self.shape[:-1], 1) if last else (*self.shape[:-2], self.shape[-1])
        tape, scale = self.tape, 1 / self.shape[axis] if mean else 1.0
        y = tape.emit(Reduce(tape.scratch(shape), self.matrix, scale=scale))
        return self.derive(
            shape, y, lambda dy: self.flow(tape.emit(Map(tape.like(self.matrix), dy, scale=scale)))
        )


def checked_tensor(name: str, value: Tensor) -> Tensor:
    return of_kind(name, value, Tensor, "a graph's tensor, as from Graph.input")


def concat(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors along the last axis. A tensor with fewer tokens is first broadcast."""
    if not isinstance(tensors, list | tuple) or not tensors:
        raise InputError("concat needs a list of at least one tensor.")
    leading: Shape = (1,)
    for tensor in tensors:
        leading = _broadcast(leading, (*checked_tensor("Each part", tensor).shape[:-1], 1))
    shape = (*leading[:-1], sum(tensor.shape[-1] for tensor in tensors))
    tape = tensors[0].tape
    y, start, starts = tape.scratch(shape), 0, []
    for tensor in tensors:
        tape.emit(Map(y.columns(start, tensor.shape[-1]), tensor.matrix))
        starts.append(start)
        start += tensor.shape[-1]

    def backward(dy: Matrix) -> None:
        for tensor, start in zip(tensors, starts, strict=True):
            tensor._flow_summed(dy.columns(start, tensor.shape[-1]))

    return tensors[0].derive(shape, y, backward, *tensors[1:])


def reshaped(shape: Shape, wanted: Shape) -> Shape:
    """`wanted` with its -1 worked out, if it holds as many values as `shape`."""
    size, known = math.prod(shape), math.prod(n for n in wanted if n != -1)
    result = tuple(size // known if n == -1 and known else n for n in wanted)
    if not result or wanted.count(-1) > 1 or min(result) < 1 or math.prod(result) != size:
        raise InputError(f"Values of shape {shape} cannot take the shape {wanted}.")
    return result


def _broadcast(a: Shape, b: Shape) -> Shape:
    axes = max(len(a), len(b))
    padded = [(1,) * (axes - len(shape)) + shape for shape in (a, b)]
    result = tuple(map(max, *padded))
    for shape in padded:
        same = next((i for i in range(axes - 1) if shape[i] != result[i]), axes - 1)
        if math.prod(shape[same:-1]) != 1 or shape[-1] not in (1, result[-1]):
            raise InputError(f"Values of shapes {a} and {b} cannot be combined.")
    return result
