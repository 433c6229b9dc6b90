"""A user's own preferences: pairs of trajectories, as Python values or as a CSV file."""

import os
import re
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from neurotrade.offline.oppo import pair_tables
from neurotrade.offline.oppo.comparisons import TIED, UNLABELLED, WON, Comparisons
from neurotrade.offline.oppo.pair_tables import Cells
from neurotrade.offline.trajectories import Trajectories
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_PAIRS

Side = int | tuple[int, int, int | None]  # a trajectory, or its steps from start to stop
Pair = tuple[Side, Side, str]

_FORMS = 'Write (a, b, "a"), (a, b, "b"), (a, b, "tie") or (winner, loser).'


class Pairs(tuple[Pair, ...]):
    """Checked pairs that remember where each was written, for the messages."""

    source: str
    places: list[str]

    def __repr__(self) -> str:
        return f"<{len(self):,} pairs from {self.source}>"

    def compare(self, trajectories: Trajectories, rng: "np.random.Generator") -> Comparisons:
        """The pairs, and unlabelled ones so that the steps that none names are still cloned."""
        count, known = len(trajectories), trajectories.lengths
        sides = np.array([[_numbers(a), _numbers(b)] for a, b, _ in self], np.int64)
        ids, begin, stop = np.moveaxis(sides, -1, 0)
        for pair, side in np.argwhere(ids >= count):
            raise InputError(
                f"{self._where(pair)}: there is no trajectory {ids[pair, side]:,}. The ids run "
                f"from 0 to {count - 1:,}."
            )
        stop = np.where(stop < 0, known[ids], stop)
        for pair, side in np.argwhere((stop > known[ids]) | (begin >= stop)):
            raise InputError(
                f"{self._where(pair)}: the range runs past the end of trajectory "
                f"{ids[pair, side]:,}, which has {known[ids[pair, side]]:,} steps."
            )
        labels = np.array([label for *_, label in self])
        starts, lengths = trajectories.starts[ids] + begin, stop - begin
        for column in (starts, lengths):
            column[labels == "b"] = column[labels == "b", ::-1]
        named = np.unique(starts << 32 | lengths) & 2**32 - 1
        unnamed = max(1 - named.sum() / trajectories.steps, 0)
        fillers = np.column_stack([np.arange(count), rng.permutation(count)])
        return Comparisons(
            np.vstack([starts, trajectories.starts[fillers]]),
            np.vstack([lengths, known[fillers]]),
            np.r_[np.where(labels == "tie", TIED, WON), np.full(count, UNLABELLED)],
            np.r_[np.ones(len(self)), np.full(count, unnamed * len(self) / count)],
        )

    def _where(self, pair: int) -> str:
        return f"{self.source}, {self.places[pair]}"


def pairs_from(given: Any) -> Pairs:
    """Of a CSV file, a DataFrame with the same columns, or a list."""
    if isinstance(given, Pairs):
        return given
    if isinstance(given, str | os.PathLike):
        return _checked(os.fspath(given), pair_tables.file_rows(given))
    if hasattr(given, "itertuples"):
        if not (names := pair_tables.header([str(name) for name in given.columns])):
            raise InputError(f"prefer needs the columns a, b and label, not {list(given.columns)}.")
        rows = given.astype(object).where(given.notna(), "").itertuples()
        cells = ((f"row {row[0]}", dict(zip(names, row[1:], strict=True))) for row in rows)
        return _checked("prefer", cells)
    if isinstance(given, Mapping) or not isinstance(given, Iterable):
        raise InputError(
            f"prefer must be a name, a function, a list of pairs or a CSV file, not {given!r:.60}."
        )
    return _checked("prefer", ((f"pair {n}", _spread(n, pair)) for n, pair in enumerate(given)))


def _checked(source: str, rows: Iterable[tuple[str, Cells]]) -> Pairs:
    found, places = [], []
    for place, cells in rows:
        try:
            found.append(_pair(cells))
        except InputError as error:
            raise InputError(f"{source}, {place}: {error}") from None
        places.append(place)
        if len(found) > MAX_PAIRS:
            raise InputError(f"{source} has more than {MAX_PAIRS:,} pairs, which is the limit.")
    if all(label == "tie" for *_, label in found):
        what = f"only ties, from {places[0]} to {places[-1]}" if found else "no pairs"
        raise InputError(f"{source} has {what}. Add a pair in which one side is preferred.")
    pairs = Pairs(found)
    pairs.source, pairs.places = source, places
    return pairs


def _pair(cells: Cells) -> Pair:
    a, b = _side(cells, "a"), _side(cells, "b")
    if _numbers(a)[0] == _numbers(b)[0]:
        raise InputError(f"it compares trajectory {_numbers(a)[0]} with itself. Name another one.")
    label = cells.get("label", "a")
    if (known := pair_tables.LABELS.get(pair_tables.tidy(label))) is None:
        # Some tools write 1 for "the first", and others for "the second".
        raise InputError(f"the label is {label!r:.40}. Write a, b or tie.")
    return a, b, known


def _side(cells: Cells, name: str) -> Side:
    number = _whole(f"the id of {name}", cells[name])
    start, stop = (
        None if (cell := cells.get(end)) is None or cell == "" else _whole(end, cell)
        for end in (f"{name}_start", f"{name}_stop")
    )
    if stop is not None and stop <= (start or 0):
        raise InputError(f"{name} has no steps from {start or 0} up to {stop}. Raise its stop.")
    return (number, start or 0, stop) if start or stop else number


def _numbers(side: Side) -> tuple[int, int, int]:
    return (side, 0, -1) if isinstance(side, int) else (side[0], side[1], side[2] or -1)


def _whole(name: str, cell: Any) -> int:
    text = pair_tables.tidy(cell)
    if re.fullmatch(r"\d(\.\d+)?e\+0\d", text):  # as np.savetxt writes
        text = str(float(text))
    if not (match := pair_tables.WHOLE.fullmatch(text)):
        raise InputError(f"{name} is {cell!r:.40}. Write a whole number from 0 up, like 12.")
    return int(re.sub(r"\D", "", match[1] or match[2]))


def _spread(number: int, pair: Any) -> Cells:
    parts = list(pair) if isinstance(pair, tuple | list | np.ndarray) else []
    if len(parts) not in (2, 3):
        raise InputError(f"prefer, pair {number}: {pair!r:.60} is not a pair. {_FORMS}")
    cells = dict(zip(("a", "b", "label"), parts, strict=False))
    for name in "ab":
        if isinstance(side := cells[name], tuple | list) and len(side) == 3:
            cells |= dict(zip((name, f"{name}_start", f"{name}_stop"), side, strict=True))
    return cells
