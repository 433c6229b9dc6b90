"""Feeding a strategy's stream the bars of a simulation, one at a time."""

import inspect
from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from types import MethodType
from typing import Any

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, unknown
from neurotrade.runtime.progress import Progress
from neurotrade.trading import usage
from neurotrade.trading.account import Account
from neurotrade.trading.held_models import held_by
from neurotrade.trading.simulation import Simulation

_BARS_AT_ONCE = 1_024
_SHORTEST_HISTORY = 100  # one of a longer timeframe has far fewer values than there are bars
_OFFERED = ("time", "open", "high", "low", "close", "volume", "extra", "account", "next_time")


def run_stream(strategy: Any, simulation: Simulation, stop: int) -> None:
    """Warm a new stream up on the earlier bars, then trade its decisions."""
    if simulation.cursor == 0 < stop:
        simulation.advance()  # no closed bar comes before the first
    bars, first_decided = simulation.bars, simulation.cursor - 1
    if stop <= simulation.cursor:
        return
    stream, first = _stream_for(strategy, simulation)
    if not callable(update := getattr(stream, "update", None)):
        raise InputError(f"stream() must return an object with an update method, not {stream!r}.")
    if plain := getattr(update, "without_noting", None):  # a strategy that is its own stream
        update = MethodType(plain, stream)
    wanted, read = accepted_arguments(update), set[str]()
    idle = Account(simulation.account.balance) if "account" in wanted else None
    rows = update_arguments(bars, first, stop - 1, wanted, _noting_reads(read))

    try:
        with Progress("Back-test", stop - 1 - first) as progress:
            for bar, arguments in enumerate(rows, first):
                if "account" in wanted:
                    arguments["account"] = idle if bar < first_decided else simulation.account
                decision = update(**arguments)
                if bar >= first_decided:
                    simulation.step(decision)
                if not bar % _BARS_AT_ONCE:
                    progress.update(bar - first)
    finally:
        simulation.note_columns(read, since=first_decided + 1)
    if strategy is simulation.fixed_rule:
        simulation.memo[run_stream] = stream


def _stream_for(strategy: Any, simulation: Simulation) -> tuple[Any, int]:
    """The stream, and the first bar to feed it."""
    first_decided = simulation.cursor - 1
    if strategy is simulation.fixed_rule and run_stream in simulation.memo:
        return simulation.memo[run_stream], first_decided  # a new fold changes nothing in it
    stream = strategy.stream()
    simulation.note_training(stream)  # it may have loaded models of its own
    _note_histories(strategy, stream, simulation)
    if (warmup := getattr(strategy, "warmup", None)) is None:
        return stream, min(simulation.warm_up_from, first_decided)
    return stream, max(0, first_decided - checks.whole_number("warmup", warmup))


def _note_histories(strategy: object, stream: object, simulation: Simulation) -> None:
    """A stream can look ahead if it holds a history, or if `update` names a global one."""
    bars, update = simulation.bars, inspect.unwrap(getattr(stream, "update", len))
    names = update.__code__.co_names if hasattr(update, "__code__") else ()
    part: Any
    for part in chain(held_by((strategy, stream)), (update.__globals__.get(n) for n in names)):
        sized = isinstance(part, Bars | list | dict) or getattr(part, "ndim", 0) in (1, 2)
        if not (sized and len(part) >= min(len(bars) - 1, _SHORTEST_HISTORY)):
            continue
        simulation.note_unproven(strategy, "holds values that may come from later bars")
        if isinstance(part, np.ndarray) and part.dtype.kind in "fi" and part.shape == (len(bars),):
            simulation.note_known(usage.fitted_until(bars, np.nan_to_num(part), True))


def _noting_reads(read: set[str]) -> type[dict[str, float]]:
    """A kind of dict that adds the keys which are looked up to `read`."""

    class Row(dict[str, float]):
        def __getitem__(self, name: str) -> float:
            read.add(name)
            return dict.__getitem__(self, name)

        def get(self, name: str, default: Any = None) -> Any:
            read.add(name)
            return dict.get(self, name, default)

        def __iter__(self) -> Iterator[str]:  # which copying it calls too
            read.update(dict.keys(self))
            return dict.__iter__(self)

        def values(self) -> Any:
            return dict(self).values()

        def items(self) -> Any:
            return dict(self).items()

        def __reduce__(self) -> Any:
            return dict, (dict(self),)

    return Row


def accepted_arguments(update: Callable[..., Any]) -> set[str]:
    """A stream is handed only what its `update` asks for."""
    parameters = inspect.signature(update).parameters.values()
    if any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
        return set(_OFFERED)
    for parameter in parameters:
        if parameter.kind in (parameter.POSITIONAL_ONLY, parameter.VAR_POSITIONAL):
            raise InputError("A stream's update gets keywords, as in update(self, open, close).")
        if parameter.name not in _OFFERED and parameter.default is parameter.empty:
            raise unknown("argument of a stream's update", parameter.name, sorted(_OFFERED))
    return {parameter.name for parameter in parameters}.intersection(_OFFERED)


def update_arguments(
    bars: Bars, first: int, stop: int, wanted: set[str], extra: type = dict
) -> Iterator[dict[str, Any]]:
    """For each of the bars first..stop-1, those that are wanted, apart from the account.

    `extra` is the kind of dict for the further columns.
    """
    for begin in range(first, stop, _BARS_AT_ONCE):
        end = min(begin + _BARS_AT_ONCE, stop)
        rows: list[dict[str, Any]] = [{} for _ in range(begin, end)]
        for name in wanted - {"account"}:
            values = _argument(bars, name, begin, end, extra)
            for arguments, value in zip(rows, values, strict=True):
                arguments[name] = value
        yield from rows


def _argument(bars: Bars, name: str, first: int, stop: int, kind: type) -> Iterable[Any]:
    """The values of one argument of `update` for the bars first..stop-1."""
    if name in ("time", "next_time"):
        return bars.time[name == "next_time" :][first:stop]
    if name == "extra" and (extra := bars.extra):
        rows = np.transpose([values[first:stop] for values in extra.values()]).tolist()
        names = list(extra)
        return [kind(zip(names, row, strict=True)) for row in rows]
    values = None if name == "extra" else getattr(bars, name)
    return [None] * (stop - first) if values is None else values[first:stop].tolist()
