"""`Ticks`: every bid and ask of one symbol, and the bars that they make."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade.market import resampling, times, validation
from neurotrade.market.arrays import checked_symbol, frozen
from neurotrade.market.bars import Bars
from neurotrade.market.digits import digits_for, written_digits
from neurotrade.market.jumps import Jumps
from neurotrade.market.times import Duration, Time
from neurotrade.market.validation import LARGEST_PRICE, PRICES, Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_TICKS

Milliseconds = NDArray[np.int64]

_PART = 2**16  # ticks that are worked on at once, so that no copy of them all is needed
_MOST_CROSSED = 0.05  # of the ticks; a real feed has the ask under the bid only for moments


class Quotes(NamedTuple):
    """A value for each tick."""

    milliseconds: Milliseconds
    bid: Floats
    ask: Floats
    new_bid: NDArray[np.bool_]  # whether it counts in the tick volume

    def part(self, rows: slice | NDArray[np.bool_]) -> "Quotes":
        return Quotes._make(array[rows] for array in self)


class Ticks:
    """The bids and asks of one symbol, oldest first. Several ticks can have the same time.

    The arrays are copied, and the copies are read-only. A slice shares the arrays of its ticks.

    time: When each tick came. Give datetimes or milliseconds since 1970.
    bid, ask: The two prices after each tick.
    symbol: A name such as "EURUSD".
    utc: Whether the times are in UTC, and not on a broker's clock.
    """

    __slots__ = ("_quotes", "_symbol", "_utc")
    _quotes: Quotes
    _symbol: str | None
    _utc: bool

    def __init__(
        self,
        time: ArrayLike,
        bid: ArrayLike,
        ask: ArrayLike,
        symbol: str | None = None,
        *,
        utc: bool = False,
    ) -> None:
        milliseconds = _as_milliseconds(time)
        bids, asks = (_as_prices(*one, len(milliseconds)) for one in (("bid", bid), ("ask", ask)))
        check_sides(bids, asks)
        quotes = Quotes(milliseconds, bids, asks, np.append(True, bids[1:] != bids[:-1]))
        self.__setstate__((quotes, checked_symbol(symbol), checks.flag("utc", utc)))

    @classmethod
    def adopt(cls, quotes: Quotes, symbol: str | None, utc: bool) -> "Ticks":
        """Internal: the arrays must be checked already, and no other code may write to them."""
        ticks = object.__new__(cls)
        ticks.__setstate__((quotes, checked_symbol(symbol), utc))
        return ticks

    def __getstate__(self) -> tuple[Quotes, str | None, bool]:
        return self._quotes, self._symbol, self._utc

    def __setstate__(self, state: tuple[Quotes, str | None, bool]) -> None:
        quotes, self._symbol, self._utc = state
        self._quotes = Quotes._make(map(frozen, quotes))

    @property
    def time(self) -> NDArray[np.datetime64]:
        """When each tick came, as `datetime64[ms]`."""
        return self.milliseconds.view("M8[ms]")

    @property
    def milliseconds(self) -> Milliseconds:
        """`time` as milliseconds since 1970."""
        return self._quotes.milliseconds

    @property
    def bid(self) -> Floats:
        """The price at which you can sell, after each tick."""
        return self._quotes.bid

    @property
    def ask(self) -> Floats:
        """The price at which you can buy, after each tick."""
        return self._quotes.ask

    @property
    def symbol(self) -> str | None:
        """A name such as "EURUSD", or None."""
        return self._symbol

    @property
    def utc(self) -> bool:
        """Whether the source said that its times are UTC. Other times are as it wrote them."""
        return self._utc

    def __len__(self) -> int:
        return len(self.milliseconds)

    def __repr__(self) -> str:
        facts = [self.symbol, f"{len(self):,} ticks"]
        if len(self):
            facts.append(" to ".join(map(times.format_time, self.milliseconds[[0, -1]] // 1000)))
        return f"<Ticks {', '.join(filter(None, facts))}>"

    def __getitem__(self, key: slice | str) -> "Ticks":
        """The ticks of a slice of rows or dates, or of a period such as "2023-07"."""
        if isinstance(key, str) and key[:1].isdigit():
            key = slice(key, key)
        if not isinstance(key, slice) or key.step not in (None, 1):
            raise InputError(
                'Select ticks with a slice or a date, such as ticks[:100] or ticks["2024-01"]. '
                "The columns are ticks.time, ticks.bid and ticks.ask."
            )
        rows = slice(self._row(key.start, 0), self._row(key.stop, 1))
        return self.adopt(self._quotes.part(rows), self.symbol, self.utc)

    def between(self, first: int, stop: int) -> "Ticks":
        """Internal: the ticks from the second `first` on, and before the second `stop`."""
        return self[slice(*self.milliseconds.searchsorted([1000 * first, 1000 * stop]))]

    def _row(self, bound: Time | None, side: int) -> int | None:
        if bound is None or isinstance(bound, int | np.integer):
            return bound
        return int(self.milliseconds.searchsorted(1000 * times.span(bound)[side]))

    def bars(self, timeframe: Duration, *, jumps: Jumps = None) -> Bars:
        """Bars of a timeframe such as "1h", built as MetaTrader builds them.

        The prices are bids. The volume is the number of new bids, and the spread is the smallest
        spread in the bar. A time without ticks has no bar.

        jumps: What to do about a split, as in `read_bars`.
        """
        length, pieces, count = times.parse_duration(timeframe), [], 0
        if not len(self):
            raise InputError("There are no ticks to make bars of. Check the dates.")
        for rows in parts(len(self)):
            milliseconds, bid, ask, new_bid = self._quotes.part(rows)
            columns = dict.fromkeys(PRICES, bid)
            columns |= {"volume": new_bid.astype(np.float64), "spread": ask - bid}
            pieces.append(resampling.resampled(milliseconds // 1000, columns, length))
            validation.check_count(count := count + len(pieces[-1][0]) - 1)
        # Once more, for the bars that lie in two parts.
        joined = {name: np.concatenate([some[name] for _, some in pieces]) for name in columns}
        seconds = np.concatenate([opened for opened, _ in pieces])
        seconds, columns = resampling.resampled(seconds, joined, length)
        lowest = float(columns["low"].min())
        digits = written_digits([columns[name] for name in PRICES], lowest)
        points = 10 ** (digits_for(lowest, 6) if digits is None else digits)
        columns["spread"] = np.round(np.maximum(columns["spread"], 0) * points, 3)
        bars = Bars._adopt(seconds, columns, self.symbol, length, self.utc)
        return bars._with_fault_noted() if jumps is None else bars.as_traded(jumps)

    def with_symbol(self, symbol: str | None) -> "Ticks":
        """These ticks under another symbol's name."""
        return self.adopt(self._quotes, symbol, self.utc)

    def shift_time(self, by: Duration) -> "Ticks":
        """The same ticks with every time moved later ("2h") or earlier ("-5h")."""
        shift = times.parse_duration(by, signed=True)
        return self._on_clock(self.milliseconds + 1000 * shift, self.utc and not shift)

    def to_timezone(self, zone: str, source: str | None = None) -> "Ticks":
        """The same ticks on the clock of `zone`, such as "Europe/Athens", with summer time.

        `source` is the zone that the times are in now. You can leave it out if the ticks are marked
        as UTC.
        """
        if source is None and not self.utc:
            raise times.no_zone("ticks")
        moved = np.empty_like(self.milliseconds)
        for rows in parts(len(self)):
            moved[rows] = times.in_zone(self.time[rows], source or "UTC", zone).view(np.int64)
        # NaT is the smallest integer.
        if (clash := np.append(moved[:1] < 1000 * times.EARLIEST, moved[1:] < moved[:-1])).any():
            raise times.changed_hour("tick", self.milliseconds[clash.argmax()] // 1000)
        return self._on_clock(moved, zone.upper() == "UTC")

    def _on_clock(self, milliseconds: Milliseconds, utc: bool) -> "Ticks":
        if len(self):
            _check_times(milliseconds)
        return self.adopt(self._quotes._replace(milliseconds=milliseconds), self.symbol, utc)


def parts(count: int) -> Iterator[slice]:
    return (slice(first, min(count, first + _PART)) for first in range(0, count, _PART))


def check_count(ticks: int) -> None:
    if ticks > MAX_TICKS:
        raise InputError(
            f"There are more than {MAX_TICKS:,} ticks, which is the limit. Use a shorter period."
        )


def check_sides(bid: Floats, ask: Floats) -> None:
    crossed = sum(np.count_nonzero(ask[rows] < bid[rows]) for rows in parts(len(bid)))
    if crossed > max(1, _MOST_CROSSED * len(bid)) or crossed == len(bid):
        raise InputError(
            f"The ask is below the bid in {crossed:,} of the {len(bid):,} ticks. Check which "
            "column is the bid and which the ask."
        )


def _as_milliseconds(time: ArrayLike) -> Milliseconds:
    if getattr(getattr(time, "dtype", None), "tz", None):
        time = np.asarray(time, "M8[ms]")
    try:
        stamps = np.asarray(time)
        if stamps.dtype.kind not in "iuMUO":
            raise TypeError(f"not {stamps.dtype}")
        check_count(stamps.size)
        milliseconds = stamps.astype("M8[ms]").view(np.int64)
    except InputError:
        raise
    except (TypeError, ValueError, OverflowError) as error:
        raise InputError(f"time must hold datetimes or whole milliseconds: {error}.") from error
    if stamps.ndim != 1 or not len(stamps):
        raise InputError(f"time must list one or more ticks, but its shape is {stamps.shape}.")
    _check_times(milliseconds)
    if stamps.dtype.kind in "iu" and 10**8 < milliseconds[0] <= milliseconds[-1] < 10**10:
        raise InputError("time seems to count seconds. Give milliseconds, such as time_msc.")
    return milliseconds


def _check_times(milliseconds: Milliseconds) -> None:
    if not 1000 * times.EARLIEST <= milliseconds.min() <= milliseconds.max() <= 1000 * times.LATEST:
        raise InputError("The time of a tick is missing or outside the years 1 to 9999.")
    if (falls := milliseconds[1:] < milliseconds[:-1]).any():
        raise InputError(
            f"The time of row {falls.argmax() + 1} is earlier than the time before it. Sort the "
            "ticks, oldest first."
        )


def _as_prices(name: str, values: Any, count: int) -> Floats:
    if np.ndim(values) != 1 or len(values) != count:
        raise InputError(f"{name} must have one value for each of the {count:,} ticks.")
    prices = validation.as_floats(name, values, copy=True)
    if not (sound := (prices > 0) & (prices <= LARGEST_PRICE)).all():
        raise InputError(
            f"The {name} of row {sound.argmin()} is {prices[sound.argmin()]:g}. A price must be a "
            f"finite number above 0 and at most {LARGEST_PRICE:g}. nt.read_ticks takes a table "
            "with gaps, and carries the last price forward."
        )
    return prices
