"""What each input contributes: the same bars are traded again with that input switched off."""

import warnings
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.runtime.errors import NeurotradeWarning
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.signals import follow_sides, sides_of
from neurotrade.trading.broker import Broker
from neurotrade.trading.held_models import is_ours
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation

if TYPE_CHECKING:
    import pandas as pd

Turn = tuple[Any, int, int]  # a model, the first row that it warms up on, and where it stops
Variant = Callable[[int, str | None], Any]  # the model of a turn, with an input switched off
Names = Sequence[str | None]  # None switches no input off


def contributions(
    turns: Sequence[Turn], bars: Bars, broker: Broker, first: int, most: int | None = None
) -> list[tuple[str, float, float]]:
    """A row for each input that is used, or for the `most` important, with the most decisive first.

    A row has the input's name, the percentage of the bars whose position the input decides, and
    the net profit that the input adds.
    """
    ranks: Counter[str] = Counter()
    used = [model._inputs_used() for model, *_ in turns]
    for inputs in used:
        for rank, name in enumerate(inputs, 1):
            ranks[name] += 1_000 // rank
    if not (names := [name for name, _ in ranks.most_common(most)]):
        return []

    def variant(turn: int, without: str | None) -> Any:
        model = turns[turn][0]
        return model._without(without, bars) if without in used[turn] else model

    on_signals = all(is_ours(type(model)) and model._on_signals for model, *_ in turns)
    trading = _on_shared_features if on_signals else _one_by_one
    simulations = trading(turns, variant, [None, *names], bars[: turns[-1][2]], broker, first)
    results, found = map(_finished, simulations), []
    with Progress("Explaining", len(names)) as progress:
        whole = next(results)
        for name, less in zip(names, results, strict=True):
            ours, theirs = whole.ledger.positions, less.ledger.positions
            common = min(len(ours), len(theirs))  # ruin ends a test early
            same = np.sum(np.sign(ours[:common]) == np.sign(theirs[:common]))
            gain = whole.stats["net_profit"] - less.stats["net_profit"]
            found.append(
                (name, float(100 - 100 * same / max(len(ours), len(theirs))), round(gain, 2))
            )
            progress.update(len(found))
    return sorted(found, key=lambda row: -row[1])


def _one_by_one(
    turns: Sequence[Turn], variant: Variant, names: Names, bars: Bars, broker: Broker, first: int
) -> Iterator[Simulation]:
    for name in names:
        simulation = Simulation(bars, broker, first)
        for turn, (_, simulation.warm_up_from, stop) in enumerate(turns):
            variant(turn, name).run(simulation, stop)
        yield simulation


def _on_shared_features(
    turns: Sequence[Turn], variant: Variant, names: Names, bars: Bars, broker: Broker, first: int
) -> Iterator[Simulation]:
    """Signals do not depend on the account, so one pass over the features serves all variants."""
    memo: dict[Any, Any] = {}
    decided, row = [], max(first, 1)  # no closed bar comes before the first
    for turn, (*_, stop) in enumerate(turns):
        if row < stop:
            decided.append(
                sides_of([variant(turn, n) for n in names], bars, slice(row, stop), memo)
            )
            row = stop
    for place in range(len(names)):
        simulation = Simulation(bars, broker, first)
        simulation.advance(int(first == 0))
        for sides, long in decided:
            follow_sides(simulation, sides[place], long)
        yield simulation


def _finished(simulation: Simulation) -> Result:
    with warnings.catch_warnings(action="ignore", category=NeurotradeWarning):
        return simulation.finish()


def as_frame(found: list[tuple[str, float, float]], names: Sequence[str]) -> "pd.DataFrame":
    """Adds a row of zeros for each of `names` that is not used."""
    import pandas as pd

    unused = dict.fromkeys(names).keys() - {row[0] for row in found}
    rows = [*found, *((name, 0.0, 0.0) for name in dict.fromkeys(names) if name in unused)]
    return pd.DataFrame(rows, columns=["input", "decides_pct", "profit"]).set_index("input")
