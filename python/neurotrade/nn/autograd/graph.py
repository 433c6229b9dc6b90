"""A training step that is recorded once and replayed: forward, backward and update."""

import functools
import math
import time
from collections.abc import Iterable, Mapping, Sequence
from typing import Any, NamedTuple, NoReturn

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade.nn.autograd import functional, ops
from neurotrade.nn.autograd.tape import Loss, Tape, noise_key, step_seeds
from neurotrade.nn.autograd.tensor import Tensor, checked_tensor
from neurotrade.nn.data import Table, as_shape, finite, of_kind
from neurotrade.nn.device import Program, Recording, find_device
from neurotrade.nn.lending import LentProgram
from neurotrade.nn.memory import Buffer, Floats, Matrix, Shape, Total, whole
from neurotrade.nn.model import Model, Vector
from neurotrade.nn.optimizers import Optimizer, checked_optimizer
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, unknown
from neurotrade.runtime.team import current_team

MOST_STEPS = 1024  # in one call to the device
_FEED_VALUES = 2**16  # what a feed's buffer holds, unless one step needs more
_SHARED_FEED_VALUES = 2**20  # in a team, where each call costs more
_CALL_SECONDS = 0.05  # Ctrl-C and progress wait for a call to end


class _Feed(NamedTuple):
    buffer: Buffer
    matrix: Matrix
    shape: Shape
    tables: list[Table] | None  # that it picks rows from; None if it holds values


class Controls(NamedTuple):
    """The buffers through which the host steers a recorded step, and learns its results."""

    order: Buffer  # of `ops.Shuffle`, like `first`
    first: Buffer
    seeds: Buffer
    logs: dict[str, Buffer]
    outputs: dict[str, tuple[Buffer, Shape]]
    updates: dict[Model, tuple[Optimizer, Buffer, Buffer]]  # with `rates` and `constants`


class Graph:
    """One step of training on `batch` samples, with any loss over any number of networks.

    Describe the step once. Get tensors from `input` and `rows`, and call the networks on them. Then
    call `backward` and `step`. `run` repeats that step for each batch that you give it.

    batch: the number of samples in one step.
    device: the device of the networks.
    training: if False, the layers behave as they do in `predict`.
    carry: each LSTM starts with the state of the previous step. No gradient flows into that step.
    seed: the seed of the random numbers in `Dropout` and `VAE` layers.
    """

    def __init__(
        self,
        batch: int,
        device: str = "cpu",
        *,
        training: bool = True,
        carry: bool = False,
        seed: int = 0,
    ) -> None:
        self.batch = checks.whole_number("batch", batch, 1, 2**24)
        flags = checks.flag("training", training), checks.flag("carry", carry)
        self._tape = Tape(find_device(device), self.batch, *flags)
        self._allocate = self._tape.device.allocate
        self._setting, self._seed, self._steps_run = device, checks.seed(seed), 0
        buffers = map(self._allocate, (4, MOST_STEPS, MOST_STEPS))
        self._controls = Controls(next(buffers), next(buffers), next(buffers), {}, {}, {})
        *_, self._logs, self._outputs, self._updates = self._controls
        self._tape.seeds = Matrix(self._controls.seeds, 1, 1, 1, advance=1)
        self._feeds: dict[str, _Feed] = {}
        self._losses: dict[str, Loss] = {}
        self._gradients: dict[Model, list[Matrix]] = {}
        self._usual_batch, self._expected, self._call_steps = self.batch, (0, 0), 1

    @property
    def penalty(self) -> Loss:
        """The KL terms of the `VAE` layers that were called so far. Add it to your loss."""
        return self._tape.penalty

    def input(self, name: str, *shape: int) -> Tensor:
        """Values that you give to `run` as `name`, in the shape (steps, batch, *shape)."""
        shape = as_shape(shape)
        fed = self._add_feed(name, shape, None).matrix.with_cols((shape or (1,))[-1])
        return Tensor(
            self._tape, shape or (1,), self._tape.emit(ops.Map(self._tape.like(fed), fed))
        )

    def rows(self, name: str, table: Table, *shape: int) -> Tensor:
        """Samples of `table`. You give their numbers to `run` as `name`, and -1 gives zeros.

        Each sample of the batch takes one number, or an array of `shape`. Several tables can be
        read with the same numbers, by giving the same name.
        """
        of_kind("table", table, Table, "an nn.Table")
        shape = as_shape(shape)
        feed = self._feeds.get(name) or self._add_feed(name, shape, [])
        if feed.tables is None or feed.shape != shape:
            raise InputError(f"The name {name!r} is taken by an input of another kind or shape.")
        feed.tables.append(table)
        return self._gathered(table, feed.matrix, shape)

    def drawn(
        self, tables: Sequence[Table], among: Buffer | None, usual_batch: int
    ) -> list[Tensor]:
        """Internal: the samples that `run_drawn` takes, as `ops.Shuffle` picks them."""
        order, first = whole(self._controls.order, 4), Matrix(self._controls.first, 1, 1, 1, 0, 1)
        index = self._tape.scratch((1,))
        self._tape.emit(ops.Shuffle(index, order, first, whole(among, 1) if among else None))
        self._usual_batch = usual_batch
        return [self._gathered(table, index, ()) for table in tables]

    def vector(self, vector: Vector) -> Tensor:
        """A copy of the vector's values for each sample of the batch."""
        self._tape.check_device(of_kind("vector", vector, Vector, "an nn.Vector"))
        return functional.parameter(self._tape, vector.parameters["values"])

    def backward(self, loss: Loss, *models: Model, inputs: Sequence[Tensor] = ()) -> list[Tensor]:
        """Compute the gradients of the models' weights, and return the gradients of `inputs`.

        Other networks pass the gradient on and stay as they are. `run` reports `loss` as "loss".
        """
        self.track("loss", loss)
        for model in models:
            self._tape.check_device(model)
            ranges = model.trainable_ranges()
            self._gradients[model] = [whole(Total(m.cols), m.cols) for m in ranges]
        for tensor in of_kind("inputs", inputs, (list, tuple), "a list of tensors"):
            self._own(
                tensor
            ).activation = ops.Function.LINEAR  # keeps the slope out of its gradient
        self._tape.write_backward(loss, self._gradients)
        matrices = [
            x.gradient() or self._tape.emit(ops.Map(self._tape.like(x.matrix), None, scale=0.0))
            for x in inputs
        ]
        return [Tensor(self._tape, x.shape, dx) for x, dx in zip(inputs, matrices, strict=True)]

    def step(self, model: Model, optimizer: Optimizer) -> None:
        """Update the weights of a model. You must first give that model to `backward`."""
        gradients = self._gradients_of(model)
        checked_optimizer(optimizer)
        if not gradients:
            raise InputError(
                "This network has no weights to train: it has none, or all are frozen."
            )
        if model in self._updates:
            raise InputError("A graph updates each model once. Use a second graph.")
        constants = self._allocate(len(values := optimizer.constants()))
        constants.write(values)
        self._updates[model] = optimizer, self._allocate(3 * MOST_STEPS), constants

    def track(self, name: str, loss: Loss) -> None:
        """Make `run` report a loss at every step."""
        if not isinstance(loss, Loss) or not loss.terms:
            raise InputError("A loss comes from mse, cross_entropy or a tensor's mean().")
        self._check_new(name, self._losses | self._outputs)
        self._losses[name] = loss

    def output(self, name: str, tensor: Tensor) -> None:
        """Make `run` report a tensor as it was at the last step."""
        self._output(name, self._own(tensor).matrix, (self.batch, *tensor.shape))

    def output_gradients(self, model: Model, prefix: str = "") -> None:
        """Make `run` report the last step's gradient of each trainable weight, by its name."""
        self._gradients_of(model)
        trainable = set(model.trainable())
        for name, parameter in model.parameters.items():
            if parameter in trainable:
                self._output(prefix + name, self._tape.sum_for(parameter), parameter.shape)

    def reset(self) -> None:
        """Set the states that are carried from step to step to zero."""
        for state in self._tape.states:
            state.write(np.zeros(state.size, np.float32))

    def run(self, **feeds: ArrayLike) -> dict[str, Floats]:
        """Take one step for each entry on the inputs' first axis. Return the losses and outputs.

        If the loss or a weight becomes NaN or infinite, the models return to their last good
        weights, and an `InputError` is raised.
        """
        arrays, steps = self._checked(feeds)
        return self._replay({self._feeds[name].buffer: a for name, a in arrays.items()}, steps)

    def run_drawn(self, order: NDArray[np.int32], first: int, steps: int) -> dict[str, Floats]:
        """Internal: like `run`, on an epoch's samples from number `first` on."""
        self._controls.order.write(order)
        firsts = first + self.batch * np.arange(steps, dtype=np.int32)
        return self._replay({self._controls.first: firsts}, steps)

    def expect(self, steps: int, calls: int) -> None:
        """Internal: so many steps are sure to come, in so many runs. "auto" goes by it."""
        self._expected = steps, calls

    @property
    def steps_at_once(self) -> int:
        """Internal: how many one call to the device takes."""
        shared = isinstance(self._program, LentProgram) and self._program.shares_calls
        return MOST_STEPS if shared else self._call_steps

    def recorded(self) -> tuple[Recording, Controls]:
        """Internal: closes the graph."""
        self._finish()
        return Recording(self._tape.close(), self.batch, self._usual_batch), self._controls

    @functools.cached_property
    def _program(self) -> Program:
        recording, device = self.recorded()[0], self._tape.device
        if self._updates and self._setting != "cpu":
            return LentProgram(device, recording, self._setting)
        return device.record(*recording)

    def _replay(self, arrays: Mapping[Buffer, NDArray[Any]], steps: int) -> dict[str, Floats]:
        most = min(buffer.size // array[0].size for buffer, array in arrays.items())
        if isinstance(program := self._program, LentProgram):
            planned, calls = max(self._expected, (steps, 1))
            program.expect(planned, max(calls, planned // most))
        results = {name: np.empty(steps, np.float32) for name in self._logs}
        snapshots = {model: model.snapshot() for model in self._updates}
        done = 0
        while done < steps:
            count, start = min(steps - done, self.steps_at_once, most), time.perf_counter()
            for buffer, array in arrays.items():
                buffer.write(array[done : done + count])
            self._advance(count)
            program.run(count)
            for name, log in self._logs.items():
                results[name][done : done + count] = log.read(0, count)
            if snapshots:
                self._guard(results["loss"][: done + count], done, steps, snapshots)
            self._call_steps = paced(self._call_steps, count, start, _CALL_SECONDS)
            done += count
        for name, (buffer, shape) in self._outputs.items():
            results[name] = buffer.read(0, buffer.size).reshape(shape)
        return results

    def _gathered(self, table: Table, index: Matrix, shape: Shape) -> Tensor:
        y = self._tape.scratch((*shape, math.prod(table.shape)))
        self._tape.emit(ops.Gather(y, table.matrix(self._tape.device), index))
        return Tensor(self._tape, (*shape, *table.shape), y.with_cols(table.shape[-1]))

    def __reduce__(self) -> NoReturn:
        raise InputError(
            "A graph cannot be copied or pickled. Keep its networks, and build it anew."
        )

    def _own(self, tensor: Tensor) -> Tensor:
        if checked_tensor("tensor", tensor).tape is not self._tape:
            raise InputError("This tensor belongs to another graph.")
        return tensor

    def _check_new(self, name: str, taken: Iterable[str]) -> None:
        self._tape.check_open()
        if of_kind("name", name, str, "text") in taken:
            raise InputError(f"This graph already has a {name!r}.")

    def _gradients_of(self, model: Model) -> list[Matrix]:
        self._tape.check_open()
        if not isinstance(model, Model) or model not in self._gradients:
            raise InputError("Call backward(loss, model) with this model first.")
        return self._gradients[model]

    def _add_feed(self, name: str, shape: Shape, tables: list[Table] | None) -> _Feed:
        self._check_new(name, self._feeds)
        size = self._tape.scratch((*shape, 1)).size
        values = _SHARED_FEED_VALUES if current_team.get() else _FEED_VALUES
        buffer = self._allocate(size * max(1, min(values // size, MOST_STEPS)))
        matrix = Matrix(buffer, size, 1, 1, advance=size, batched=True)
        self._feeds[name] = _Feed(buffer, matrix, shape, tables)
        return self._feeds[name]

    def _output(self, name: str, matrix: Matrix, shape: Shape) -> None:
        self._check_new(name, self._losses | self._outputs)
        buffer = self._allocate(matrix.size)
        self._tape.emit(ops.Map(whole(buffer, matrix.cols, matrix.batched), matrix))
        self._outputs[name] = buffer, shape

    def _finish(self) -> None:
        """What needs the whole batch comes last, so that all before it is one run over shards."""
        for name, loss in self._losses.items():
            self._logs[name] = self._allocate(MOST_STEPS)
            log, so_far = Matrix(self._logs[name], 1, 1, 1, advance=1), None
            for place, (total, weight) in enumerate(loss.terms.items(), 1):
                y = log if place == len(loss.terms) else whole(self._allocate(1), 1)
                so_far = self._tape.emit(ops.Map(y, whole(total, 1), c=so_far, scale=weight))
        for model, (optimizer, rates, constants) in self._updates.items():
            squares = whole(Total(1), 1) if optimizer.clip else None
            for gradient in self._gradients[model]:
                if squares:
                    self._tape.emit(ops.SumSquares(squares, gradient))
            moments = model.moments(optimizer.moments)
            settings = Matrix(rates, 1, 3, 3, advance=3), whole(constants, constants.size)
            for weights, gradient in zip(
                model.trainable_ranges(), self._gradients[model], strict=True
            ):
                first = weights._replace(memory=moments[0])
                second = weights._replace(memory=moments[1]) if moments[1:] else None
                self._tape.emit(ops.Update(weights, first, second, gradient, *settings, squares))

    def _checked(self, feeds: Mapping[str, ArrayLike]) -> tuple[dict[str, NDArray[Any]], int]:
        for name in feeds.keys() - self._feeds.keys():
            raise unknown("input", name, self._feeds)
        if not feeds or len(feeds) < len(self._feeds):
            raise InputError(
                f"run needs a value for each of the graph's inputs: {list(self._feeds)}."
            )
        arrays: dict[str, NDArray[Any]] = {}
        steps = 0
        for name, (_, _, shape, tables) in self._feeds.items():
            array = finite(name, feeds[name]) if tables is None else np.asarray(feeds[name])
            steps = steps or (array.shape or (0,))[0]
            if not steps or array.shape != (steps, self.batch, *shape):
                wanted = ", ".join(map(str, (steps if arrays else "steps", self.batch, *shape)))
                raise InputError(f"{name} must have shape ({wanted}), but has {array.shape}.")
            if tables:
                rows = min(map(len, tables))
                if array.dtype.kind not in "iu" or array.min() < -1 or array.max() >= rows:
                    raise InputError(f"{name} must hold whole numbers from -1 to {rows - 1:,}.")
                array = np.asarray(array, np.int32, order="C")
            arrays[name] = array
        return arrays, steps

    def _advance(self, count: int) -> None:
        if self._tape.streams:
            # Counted by a model's own steps, so that the noise goes on after saving and loading.
            done = next((model.steps for model in self._updates), self._steps_run)
            self._controls.seeds.write(step_seeds(noise_key(self._seed), done, count))
        for model, (optimizer, rates, _) in self._updates.items():
            rates.write(optimizer.rates(model.steps, count))
        for model in self._updates:
            model.steps += count
        self._steps_run += count

    def _guard(self, losses: Floats, done: int, steps: int, snapshots: dict[Model, Buffer]) -> None:
        good = done + int(np.isfinite(np.append(losses[done:], np.nan)).argmin())
        if done == 0 and good > 0:
            for model, snapshot in snapshots.items():
                model.remember(snapshot)
        if good == len(losses) and (good < steps or all(model.is_finite() for model in snapshots)):
            return
        for model, snapshot in snapshots.items():
            model.recover(snapshot)
        self.reset()
        raise InputError(
            "Training stopped because the loss or a weight was no longer finite. The last good "
            "weights are kept. Lower the learning rate, clip the gradient, or scale the inputs "
            "and targets to about 1."
        )


def paced(planned: int, count: int, start: float, seconds: float) -> int:
    """The steps of a call that lasts about `seconds`, given that `count` began at `start`."""
    fitting = count * seconds / (time.perf_counter() - start + 1e-9)
    return max(1, min(int(fitting), 32 * planned, MOST_STEPS))
