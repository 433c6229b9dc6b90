"""Many networks of one shape that train at once."""

import copy
import dataclasses
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotrade.nn.autograd.graph import Graph
from neurotrade.nn.autograd.tape import noise_key
from neurotrade.nn.data import Table, as_shape
from neurotrade.nn.device import Device, device_of, find_device
from neurotrade.nn.fitting import Samples, check_single_samples, order_of, validation_samples
from neurotrade.nn.fleet_fitting import FleetFit, MemberRows, Members
from neurotrade.nn.fleet_steps import FleetGraph, FleetState
from neurotrade.nn.layers import Layer
from neurotrade.nn.lending import LentProgram
from neurotrade.nn.memory import Buffer, Floats, divide_up
from neurotrade.nn.model import first_weights
from neurotrade.nn.optimizers import Adam, Optimizer, checked_optimizer
from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, warn
from neurotrade.runtime.limits import MAX_MEMBERS, MAX_PARAMETERS

_PREDICT_ROWS, _PREDICT_VALUES = 4096, 2**24  # of one call: for a member, and in all the results


class Fleet:
    """Many networks with the same layers. Each member trains like a `Sequential` with its seed.

    `fleet[i]` is a copy of member i as a `Sequential`. You can use it, train it further or save it.

    layers: a list of layers, as for `Sequential`. If they have weights, every member starts with
        those weights.
    members: the number of networks.
    device: "cpu", "opencl", "opencl:N", or "auto". "auto" uses a GPU where that is faster.
    seed: member i has the seed `seed + i`. You can also give a list with a seed for each member.
    """

    def __init__(
        self,
        layers: Iterable[Layer],
        members: int,
        device: str = "auto",
        seed: int | Sequence[int] = 0,
    ) -> None:
        count = checks.whole_number("members", members, 1, MAX_MEMBERS)
        if isinstance(seed, Iterable):
            seeds = [checks.seed(one) for one in _one_each("seed", list(seed), count)]
        else:
            seeds = [(checks.seed(seed) + member) % 2**63 for member in range(count)]
        self.device_name, self._state = device, FleetState(find_device(device), count)
        self._net = Sequential(layers)  # the template, from which the steps are recorded
        self._optimizers: list[Optimizer] = [Adam()] * count
        keys, steps = np.array([noise_key(one) for one in seeds]), np.zeros(count, np.int64)
        self._members = Members(seeds, keys, steps, [[] for _ in seeds], np.zeros(count, bool))
        self._moments: list[Buffer] = []

    def __len__(self) -> int:
        return self._state.members

    def __iter__(self) -> Iterator[Sequential]:
        return map(self.__getitem__, range(len(self)))

    def __getitem__(self, member: int) -> Sequential:
        member = checks.whole_number("member", member, -len(self), len(self) - 1) % len(self)
        template, members = self._net, self._members
        net = Sequential(template.layers, self.device_name, members.seeds[member])
        net.build(template.shapes[0])
        own = [net.flat, *(net.moments(len(self._moments)) if self._moments else ())]
        for buffer, kept in zip(own, self._kept, strict=True):
            buffer.write(self._state.copies(kept).read_member(member))
        net.steps, net.optimizer = int(members.steps[member]), self._optimizers[member]
        net.history = copy.deepcopy(members.history[member])
        return net

    def __repr__(self) -> str:
        return f"Fleet({self._net.layers}, members={len(self)}, device={self.device_name!r})"

    @property
    def seeds(self) -> list[int]:
        """The seed of each member."""
        return list(self._members.seeds)

    @property
    def history(self) -> list[list[dict[str, float]]]:
        """For each member, the epoch, loss and validation_loss of each epoch so far."""
        return self._members.history

    @property
    def failed(self) -> list[int]:
        """The members whose loss or weights became NaN or infinite in the last `fit`."""
        return np.flatnonzero(self._members.failed).tolist()

    @property
    def device(self) -> Device:
        """The device that holds the weights now."""
        return self._state.device

    @property
    def weights(self) -> dict[str, Floats]:
        """A copy of every array of a `Sequential`, with the members as its first axis."""
        if not self._net.parameters:
            return {}
        flat = self._state.copies(self._net.flat).read()
        return {
            name: flat[:, one.offset : one.offset + one.size].reshape(-1, *one.shape)
            for name, one in self._net.parameters.items()
        }

    def build(self, shape: int | Sequence[int]) -> Self:
        """Make the weights for samples of `shape`, or check that the present weights suit it."""
        net, shape = self._net, as_shape(shape)
        initials, given = net.starting_point(shape)
        if net.input_shape:
            return self
        total = len(self) * sum(math.prod(initial.shape) for initial in initials.values())
        if total > MAX_PARAMETERS:
            raise InputError(
                f"This fleet would have {total:,} parameters, and the limit is "
                f"{MAX_PARAMETERS:,}. Use fewer members or smaller layers."
            )
        flat = np.zeros((len(self), net.build(shape).flat.size), np.float32)
        for row, seed in zip(flat, self._members.seeds, strict=True):
            for name, values in first_weights(initials, given, seed):
                one = net.parameters[name]
                row[one.offset : one.offset + one.size] = np.ravel(values)
        self._state.copies(net.flat).write(flat)
        return self

    def fit(
        self,
        x: ArrayLike | Table,
        y: ArrayLike | Table,
        epochs: int = 10,
        batch_size: int = 64,
        loss: str = "mse",
        *,
        optimizer: Optimizer | Sequence[Optimizer] | None = None,
        weights: ArrayLike | None = None,
        rows: Sequence[Any] | None = None,
        validation: Sequence[ArrayLike | Table] | None = None,
        validation_rows: Sequence[Any] | None = None,
        patience: int | None = None,
        shuffle: bool = True,
        progress: bool | None = None,
    ) -> Self:
        """Train every member for `epochs` more epochs. `Sequential.fit` has the other arguments.

        If a member's loss becomes NaN or infinite, that member returns to its last good weights and
        is listed in `failed`. The other members continue. Ctrl-C keeps the finished steps.

        optimizer: one optimizer for all members, or a list with one for each member. `SGD` cannot
            be mixed with the other optimizers.
        rows: for each member, its training samples, as a slice, a mask or a list of numbers.
        validation_rows: for each member, its validation samples, in the same forms. They are rows
            of `validation`, or rows of x if you give no `validation`.
        patience: each member stops separately, and keeps its best weights.
        """
        count, net = len(self), self._net
        epochs, shuffle = checks.whole_number("epochs", epochs), checks.flag("shuffle", shuffle)
        batch = checks.whole_number("batch_size", batch_size, 1)
        optimizers, template = self._chosen(optimizer)
        checks.same_times(x=x, y=y, weights=weights)
        x = x if isinstance(x, Table) else Table(x, name="x")
        self.build(x.shape)
        samples = Samples(net, (x, y, weights), loss)
        training, judged = MemberRows.of("rows", rows, samples, net, count), None
        if validation is not None or validation_rows is not None:
            unseen = validation_samples(net, validation, loss) or samples
            judged = MemberRows.of("validation_rows", validation_rows, unseen, net, count)
        if patience is not None:
            patience = checks.whole_number("patience", patience, 1)
            if not judged:
                raise InputError("patience needs validation data to judge the epochs by.")
        if min(batch, training.counts.min()) == 1:
            check_single_samples(net)

        device = self._state.device
        if self.device_name == "auto":
            sure = min(epochs, (patience or epochs) + 1)
            device = self._automatic(training, batch, template, sure)
        if net.moments(template.moments) is not self._moments:  # a new kind starts afresh
            self._moments, self._members.steps[:] = net.moments(template.moments), 0
        self._state, self._optimizers = self._state.keeping(self._kept, device), optimizers
        state = self._state.keeping(self._kept, device)  # what only this fit needs goes with it
        fit = FleetFit(net, state, self._members, (training, judged), batch, optimizers, template)
        fit.run(epochs, patience, shuffle, progress)
        self._report_failures()
        return self

    def predict(self, x: ArrayLike | Table) -> Floats:
        """The outputs of every member, as (members, samples, *outputs)."""
        table = x if isinstance(x, Table) else Table(x, name="x")
        shape, count = self.build(table.shape)._net.output_shape(table.shape), len(table)
        by_rows = _PREDICT_ROWS // math.prod(table.shape[:-1])
        usual = max(1, min(by_rows, _PREDICT_VALUES // (len(self) * math.prod(shape))))
        batch = divide_up(count, divide_up(count, usual))
        graph = Graph(batch, training=False)
        graph.output("y", self._net(*graph.drawn([table], None, usual)))
        state = self._state.keeping([self._net.flat], self.device)
        run, ones = FleetGraph(graph, state, self._members.keys), np.ones(len(self), np.int64)
        y = np.empty((len(self), count, *shape), np.float32)
        for first in range(0, count, batch):
            run.run(order_of(count * ones), first * ones, ones, 0 * ones)
            y[:, first : first + batch] = run.output("y")[:, : count - first]
        return y

    def __getstate__(self) -> dict[str, Any]:
        built = self._kept if self._net.input_shape else []
        return vars(self) | {"_state": [self._state.copies(b).read() for b in built], "_moments": 0}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        arrays = state["_state"]
        self._state = FleetState(find_device(self.device_name), len(self._members.seeds))
        self._moments = self._net.moments(len(arrays) - 1) if arrays[1:] else []
        for buffer, values in zip(self._kept if arrays else (), arrays, strict=True):
            self._state.copies(buffer).write(values)

    @property
    def _kept(self) -> list[Buffer]:
        return [self._net.flat, *self._moments]

    def _chosen(self, given: Any) -> tuple[list[Optimizer], Optimizer]:
        """Each member's optimizer, and one with which the step is recorded for all."""
        if given is None:
            given = self._optimizers
        elif not isinstance(given, list | tuple):
            given = [given] * len(self)
        optimizers = [checked_optimizer(one) for one in _one_each("optimizer", given, len(self))]
        if len({one.moments for one in optimizers}) > 1:
            raise InputError("A fleet cannot mix SGD with Adam. Train two fleets.")
        clipping = any(one.clip for one in optimizers)
        return optimizers, dataclasses.replace(optimizers[0], clip=1.0 if clipping else None)

    def _automatic(self, rows: MemberRows, batch: int, optimizer: Optimizer, epochs: int) -> Device:
        batch = min(batch, int(rows.counts.max()))
        recording = rows.samples.new_graph(batch, batch, optimizer, rows.among).recorded()[0]
        steps = epochs * divide_up(int(rows.counts.mean()), batch)
        load = LentProgram(self._net.device, recording, "auto").workload(steps, 1)
        return device_of(load.gpu(len(self), len(self)))

    def _report_failures(self) -> None:
        if not (failed := self.failed):
            return
        advice = (
            "was no longer finite. The last good weights are kept. Lower the learning rate, clip "
            "the gradient, or scale the inputs and targets to about 1."
        )
        if len(failed) == len(self):
            raise InputError(f"Every member stopped because its loss or a weight {advice}")
        stopped = f"{len(failed):,} of {len(self):,} members, listed in `failed`, stopped"
        warn(f"{stopped} because a loss or a weight {advice}")


def _one_each(name: str, values: Sequence[Any], members: int) -> Sequence[Any]:
    if len(values) != members:
        raise InputError(f"{name} has {len(values):,} entries, but the fleet {members:,} members.")
    return values
