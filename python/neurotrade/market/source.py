"""What bars share with their slices and with the longer bars that are made of them."""

from collections import deque
from collections.abc import Mapping
from functools import cached_property
from typing import Any

from neurotrade.market.digits import written_digits
from neurotrade.market.rollover import Rollovers
from neurotrade.market.validation import PRICES, Floats, Seconds


class Source:
    """A whole history, as it was read or made. Through it, a short slice knows its clock.

    fitted_outputs: The times and the values that models have recently computed for their own
        training bars. Target lots that follow these values are in-sample.
    """

    def __init__(
        self, seconds: Seconds, columns: Mapping[str, Floats], timeframe: int, utc: bool
    ) -> None:
        self._history = seconds, columns, timeframe, utc
        self.fitted_outputs: deque[tuple[Seconds, Floats]] = deque(maxlen=8)

    @cached_property
    def rollovers(self) -> Rollovers:
        seconds, columns, timeframe, utc = self._history
        return Rollovers.find(seconds, timeframe, columns, utc)

    @cached_property
    def digits(self) -> int | None:
        """The decimals of the prices, whose points the spread column counts."""
        columns = self._history[1]
        return written_digits([columns[name] for name in PRICES], float(columns["low"].min()))

    def __getstate__(self) -> dict[str, Any]:
        """Without the history, which may be far longer than the bars that are pickled."""
        return {name: getattr(self, name) for name in ("rollovers", "digits", "fitted_outputs")}
