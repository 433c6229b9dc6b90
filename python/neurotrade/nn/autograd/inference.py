"""A recorded forward pass: for `predict`, for a live stream, and for many passes in step."""

import itertools
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, cast

import numpy as np
from numpy.typing import ArrayLike

from neurotrade.nn.autograd import ops
from neurotrade.nn.autograd.tape import Tape, noise_key, step_seeds
from neurotrade.nn.autograd.tensor import Tensor, checked_tensor
from neurotrade.nn.data import as_floats, as_shape, fitting, of_kind
from neurotrade.nn.device import find_device
from neurotrade.nn.memory import Floats, whole
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError


class Inference:
    """Runs a network, or any function of a tensor, on arrays of the shape (batch, *shape).

    With `carry`, each call is the next step of `batch` independent sequences. A transformer then
    remembers the steps in its window, and an LSTM remembers its state. Each call uses the present
    weights of the networks, so call `reset` after the weights have changed.

    function: a network, or a function from one tensor to another.
    shape: the shape of one sample. With `carry`, it is the shape of one step.
    batch: the number of samples in each call.
    device: where the function runs. By default the device of the network.
    carry: each call continues from the call before it.
    seed: the seed of a `VAE` that has `always_sample`.
    output_shape: the shape of one sample's result.
    """

    def __init__(
        self,
        function: Callable[[Tensor], Tensor],
        shape: int | Sequence[int],
        batch: int = 1,
        device: str | None = None,
        *,
        carry: bool = False,
        seed: int = 0,
    ) -> None:
        self.shape = as_shape(shape) or (1,)
        self.batch = checks.whole_number("batch", batch, 1, 2**24)
        self._function = checks.function("function", function)
        self._carry, self._seed = checks.flag("carry", carry), checks.seed(seed)
        self._device = device or str(getattr(function, "device_name", "cpu"))
        tape = Tape(find_device(self._device), self.batch, False, carry)
        self._seeds = tape.device.allocate(1)
        tape.seeds = whole(self._seeds, 1)
        x = tape.device.allocate(tape.scratch(self.shape).size)
        result = function(Tensor(tape, self.shape, whole(x, self.shape[-1], batched=True)))
        y = tape.device.allocate(checked_tensor("What the function returns", result).matrix.size)
        tape.emit(ops.Map(whole(y, result.shape[-1], batched=True), result.matrix))
        self.output_shape = result.shape
        self._program, self._x, self._y = tape.device.record(tape.close(), self.batch), x, y
        self._carried = tape.position, *tape.states  # what a reset must zero
        self._noisy = tape.streams > 0
        self._state = {"position": tape.position}
        self._state |= {str(i): buffer for i, buffer in enumerate(tape.states + tape.rings)}
        self._lock = threading.Lock()

    @property
    def forward(self) -> Any:
        """Internal: on the CPU, the same pass as an `nt::ops::Forward`, which C++ can drive."""
        return cast(Any, self._program).forward(self._x, self._y, *self._carried)

    def __call__(self, x: ArrayLike) -> Floats:
        x, position = fitting("x", x, (self.batch, *self.shape)), self._carried[0]
        with self._lock:
            if self._noisy:
                calls = position.read(0, 1).view(np.int32)
                self._seeds.write(step_seeds(noise_key(self._seed), int(calls[0]), 1))
            self._x.write(x)
            self._program.run()
            if self._carry or self._noisy:
                position.write(position.read(0, self.batch).view(np.int32) + 1)
            return self._y.read(0, self._y.size).reshape(self.batch, *self.output_shape)

    def reset(self, samples: Iterable[int] | None = None) -> None:
        """Start the sequences with these numbers again. By default all sequences start again."""
        given = range(self.batch) if samples is None else samples
        given = of_kind("samples", given, Iterable, "a list of numbers")
        chosen = [checks.whole_number("sample", sample, 0, self.batch - 1) for sample in given]
        with self._lock:
            for buffer, sample in itertools.product(self._carried, chosen):
                size = buffer.size // self.batch
                buffer.write(np.zeros(size, np.float32), sample * size)

    def state(self) -> dict[str, Floats]:
        """The values that are carried between calls. `restore` needs the same kind of device."""
        with self._lock:
            return {name: buffer.read(0, buffer.size) for name, buffer in self._state.items()}

    def restore(self, state: Mapping[str, Floats]) -> None:
        """Continue from the values that `state` returned."""
        of_kind("state", state, Mapping, "what state() returned")
        arrays = {name: as_floats(name, values) for name, values in state.items()}
        sizes = {name: buffer.size for name, buffer in self._state.items()}
        if {name: values.size for name, values in arrays.items()} != sizes:
            raise InputError("This state belongs to another network or batch size.")
        with self._lock:
            for name, buffer in self._state.items():
                buffer.write(arrays[name])

    def __getstate__(self) -> tuple[Any, ...]:
        settings = (self._function, self.shape, self.batch, self._device)
        return settings, {"carry": self._carry, "seed": self._seed}, self.state()

    def __setstate__(self, saved: tuple[Any, ...]) -> None:
        settings, options, state = saved
        Inference.__init__(self, *settings, **options)
        self.restore(state)
