"""`Feed`: one symbol's bars as the terminal gave them, and the decision at each open."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from neurotrade.live.connection import Connection, Unavailable
from neurotrade.live.journal import Journal, account_from, decision_from
from neurotrade.market import times
from neurotrade.market.arrays import arrays_of_rates
from neurotrade.market.bars import Bars
from neurotrade.market.validation import Seconds
from neurotrade.runtime.errors import InputError
from neurotrade.trading.account import Account
from neurotrade.trading.decision import Decision

Columns = Callable[[Bars], Bars]


class Feed:
    """bars: The closed bars, followed by the unfinished bar.
    first: The row of the bar that was open at the very first start.
    decisions: One for the open of each row from `first` on. Some are missing while `is_behind`.
    """

    def __init__(self, name: str, timeframe: int, journal: Journal) -> None:
        self.name, self.timeframe, self._journal = name, timeframe, journal
        # The decisions come first, so that a reader beside the trader has the bars for them all.
        self.decisions: list[Decision] = []
        last = None
        for stored, _ in journal.records("decision", name):  # most repeat the decision before
            self.decisions.append(self.decisions[-1] if stored == last else decision_from(stored))
            last = stored
        self.bars: Bars = None  # type: ignore[assignment]
        if parts := list(journal.records("bars", name)):
            self.first = len(parts[0]["time"]) - 1
            self.bars = _joined(parts, name)

    @property
    def is_behind(self) -> bool:
        return self.first + len(self.decisions) < len(self.bars)

    @property
    def opened(self) -> int:
        """When the unfinished bar opened."""
        return int(self.bars.seconds[-1])

    @property
    def closes(self) -> int:
        return int(times.closing_times(self.bars.seconds[-1:], self.timeframe)[0])

    @property
    def opens(self) -> Seconds:
        """When each decision was to be traded."""
        return self.bars.seconds[self.first :][: len(self.decisions)]

    def accounts(self) -> Iterator[Account]:
        """The account that the strategy saw at each decision."""
        return (account_from(one) for _, one in self._journal.records("decision", self.name))

    def begin(self, connection: Connection, wanted: int, least: int) -> None:
        rates = connection.rates(self.name, self.timeframe, wanted + 1)
        if len(rates) <= least:
            raise Unavailable(
                f"the terminal has fewer bars than the {least:,} that are needed. Scroll its chart "
                'back, and raise "Max bars in chart" in its options'
            )
        self._take(_checked(rates, self.name))
        self.first = len(self.bars) - 1

    def refresh(self, connection: Connection) -> bool:
        """Read the new bars, and return whether a bar has closed."""
        count = 3
        while True:
            rates = connection.rates(self.name, self.timeframe, count)
            if not len(rates) or rates["time"][-1] <= self.opened:
                return False
            if rates["time"][0] <= self.opened:
                break
            if len(rates) < count:
                raise Unavailable(
                    f"the terminal lacks the bars from {times.format_time(self.opened)} on. Raise "
                    '"Max bars in chart" in its options, or begin in a new folder'
                )
            count *= 16
        self._take(_checked(rates[rates["time"] >= self.opened], self.name))
        return True

    def note(self, made: list[tuple[Decision, Account]]) -> None:
        self._journal.append("decision", self.name, made)
        self.decisions += [decision for decision, _ in made]

    def _take(self, part: dict[str, Any]) -> None:
        self._journal.append("bars", self.name, [part])
        self.bars = _joined([self.bars.to_arrays(), part] if self.bars else [part], self.name)


def with_columns(bars: Bars, columns: Columns | None) -> Bars:
    if columns is None:
        return bars
    made = columns(bars)
    if not (isinstance(made, Bars) and np.array_equal(made.seconds, bars.seconds)):
        raise InputError(
            "columns must return the bars that it is given, with further columns, as "
            f"bars.assign(...) does. It returned {made!r:.60}."
        )
    return made


def _checked(rates: Any, name: str) -> dict[str, Any]:
    arrays = arrays_of_rates(rates)
    try:
        return Bars.from_arrays(arrays, name).to_arrays()
    except InputError as error:
        raise Unavailable(f"the terminal's bars are faulty: {error}") from error


def _joined(parts: list[dict[str, Any]], name: str) -> Bars:
    """The last bar of a part was unfinished, and the next part has it again."""

    def column(key: str) -> Any:
        values = [part[key] if key in part else np.zeros(len(part["time"])) for part in parts]
        return np.concatenate([*(np.asarray(some)[:-1] for some in values), values[-1][-1:]])

    return Bars.from_arrays({key: column(key) for key in parts[0]}, name)
