"""`Bars`: a checked, unchangeable price history."""

from collections.abc import Iterable, Mapping
from numbers import Integral
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, overload

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade.market import alignment, resampling, times, traded, validation
from neurotrade.market import jumps as price_jumps
from neurotrade.market.arrays import (
    OWN_COLUMNS,
    arrays_of_rates,
    as_array,
    as_seconds,
    checked_symbol,
    extra_names,
    frozen,
    name_row,
)
from neurotrade.market.jumps import Jumps
from neurotrade.market.names import same_market
from neurotrade.market.rollover import Rollovers, require_one_clock
from neurotrade.market.source import Source
from neurotrade.market.times import Duration, Time
from neurotrade.market.validation import NOT_FEATURES, PRICES, Floats, Seconds
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, unknown

if TYPE_CHECKING:
    import pandas as pd

    from neurotrade.market.reading.options import ColumnChoice


class Bar(NamedTuple):
    """One bar. The fields have the names that a stream's `update` takes."""

    time: np.datetime64
    open: float
    high: float
    low: float
    close: float
    volume: float | None


class _Facts(NamedTuple):
    """What holds for every slice of some bars."""

    symbol: str | None
    timeframe: int
    utc: bool
    source: Source
    causal: frozenset[str] = frozenset()
    fault: str = ""  # why they must not be traded
    fault_is_jump: bool = False  # then a slice without the jump may be traded


class Bars:
    """The bid prices of one symbol, oldest first.

    The arrays are copied, and the copies are read-only. A slice shares the arrays of its bars. A
    back-test refuses prices that were never traded, such as Heikin-Ashi candles or prices with an
    unadjusted split.

    time: When each bar opened. Give datetimes, texts or seconds since 1970.
    spread: The spread of each bar, in points.
    extra: More columns, by name. A model can use them as features.
    symbol: A name such as "EURUSD". The name selects the contract and the costs.
    utc: Whether the times are in UTC, and not on a broker's clock.
    jumps, timeframe: What to do about a split and about mixed timeframes, as in `read_bars`.
    """

    __slots__ = ("_columns", "_facts", "_seconds")
    _columns: dict[str, Floats]
    _facts: _Facts
    _seconds: Seconds

    def __init__(
        self,
        time: ArrayLike,
        open: ArrayLike,
        high: ArrayLike,
        low: ArrayLike,
        close: ArrayLike,
        volume: ArrayLike | None = None,
        spread: ArrayLike | None = None,
        extra: Mapping[str, ArrayLike] | None = None,
        symbol: str | None = None,
        *,
        utc: bool = False,
        jumps: Jumps = None,
        timeframe: Duration | None = None,
    ) -> None:
        own = dict(zip(OWN_COLUMNS, (time, open, high, low, close, volume, spread), strict=True))
        bars = self._of_columns(
            own, {} if extra is None else extra, symbol, checks.flag("utc", utc)
        )
        told = jumps is not None or timeframe is not None
        bars = bars.as_traded(jumps, timeframe) if told else bars._with_fault_noted()
        self.__setstate__(bars.__getstate__())

    @staticmethod
    def from_frame(
        frame: "pd.DataFrame",
        symbol: str | None = None,
        *,
        columns: "ColumnChoice | None" = None,
        date_order: str | None = None,
        decimal: str | None = None,
        skip_bad_lines: bool = False,
        jumps: Jumps = None,
        timeframe: Duration | None = None,
    ) -> "Bars":
        """Bars from a DataFrame, by the rules of `read_bars`. The times may be the index."""
        from neurotrade.market.reading import assembly, frames, options

        given = options.Options(columns, date_order, decimal, skip_bad_lines)
        history, reading = assembly.assemble(frames.read_frame(frame, given), given)
        bars = Bars._adopt(*history).as_traded(jumps, timeframe)
        reading.warn()
        return bars.with_symbol(symbol or bars.symbol)

    @classmethod
    def from_rates(
        cls,
        rates: NDArray[np.void] | None,
        symbol: str | None = None,
        *,
        jumps: Jumps = None,
        timeframe: Duration | None = None,
    ) -> "Bars":
        """Bars from the array that `MetaTrader5.copy_rates_*` returns, on the broker's clock."""
        return cls.from_arrays(arrays_of_rates(rates), symbol).as_traded(jumps, timeframe)

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, ArrayLike], symbol: str | None = None) -> "Bars":
        """Internal: bars from what `to_arrays` gave. Their prices count as traded."""
        extra = dict(arrays)
        own = {name: extra.pop(name, None) for name in OWN_COLUMNS}
        return cls._of_columns(own, extra, symbol, False)

    def to_arrays(self) -> dict[str, NDArray[Any]]:
        """Internal: every column by its name, with the time as seconds."""
        return {"time": self._seconds, **self._columns}

    def as_traded(self, jumps: Jumps = None, timeframe: Duration | None = None) -> "Bars":
        """Internal: applies `jumps` and `timeframe`, and refuses prices that were not traded."""
        bars = self if timeframe is None else self._in_timeframe(times.parse_duration(timeframe))
        seconds, columns = bars._seconds, bars._columns
        traded.check_timeframe(seconds, bars.timeframe)
        traded.check_prices(seconds, columns)
        ratios = price_jumps.ratios_to_apply(seconds, bars._jumps(), columns, jumps)
        return bars._with(columns=price_jumps.adjusted(columns, ratios)) if ratios else bars

    def require_traded(self) -> None:
        """Internal: refuse bars that were made of arrays and turned out to be no traded prices."""
        if self._facts.fault and (not self._facts.fault_is_jump or self._jumps()):
            raise InputError(self._facts.fault)

    def _with_fault_noted(self, confirmed: Jumps = None) -> "Bars":
        """Arrays may be meant only for indicators, so the error waits for a back-test."""
        try:
            return self.as_traded(confirmed)
        except InputError as error:
            return self._with(
                fault=str(error), fault_is_jump=isinstance(error, price_jumps.JumpError)
            )

    def _jumps(self) -> dict[int, float]:
        return price_jumps.find(self._seconds, self.timeframe, self._columns)

    def _in_timeframe(self, length: int) -> "Bars":
        kept = self._rows(~resampling.among_longer_bars(self._seconds, length))
        if not len(kept):
            raise InputError(f"No bars are {times.timeframe_name(length)} or shorter.")
        seconds, columns = kept._seconds, kept._columns
        if (np.diff(seconds) < 0.6 * length).any():
            seconds, columns = resampling.resampled(seconds, columns, length)
        return self._adopt(seconds, columns, self.symbol, length, self.utc)

    @classmethod
    def _of_columns(
        cls, own: Mapping[str, Any], extra: Mapping[str, ArrayLike], symbol: str | None, utc: bool
    ) -> "Bars":
        seconds = as_seconds(own["time"])
        validation.check_time_range(seconds, "row {}".format)
        validation.check_rising(seconds)
        timeframe, index = times.infer_timeframe(seconds), alignment.dated_index(own["open"])
        # Prices may come from a table whose rows `time` gives other times. The rest follows them.
        relabelled = (
            index is not None and len(index) == len(seconds) and index.is_monotonic_increasing
        )
        stamps = (
            as_seconds(index.tz_localize(None)) if index is not None and relabelled else seconds
        )

        def column(name: str, values: Any) -> Floats:
            matched = alignment.by_time(name, values, stamps, timeframe, utc, _before(name))
            return validation.as_floats(name, matched, len(seconds), copy=True)

        given = (name for name in OWN_COLUMNS[1:] if own[name] is not None or name in PRICES)
        columns = validation.without_missing_amounts({n: column(n, own[n]) for n in given})
        validation.check_values(columns, lambda row: name_row(seconds, row))
        columns |= {name: column(name, extra[name]) for name in extra_names(extra)}
        return cls._adopt(seconds, columns, symbol, timeframe, utc)

    @classmethod
    def _adopt(
        cls,
        seconds: Seconds,
        columns: Mapping[str, Floats],
        symbol: str | None,
        timeframe: int,
        utc: bool,
    ) -> "Bars":
        """The arrays must be checked already, and no other code may write to them."""
        facts = _Facts(
            checked_symbol(symbol), timeframe, utc, Source(seconds, columns, timeframe, utc)
        )
        return cls._of_state(seconds, columns, facts)

    @classmethod
    def _of_state(cls, *state: Any) -> "Bars":
        bars = object.__new__(cls)
        bars.__setstate__(state)
        return bars

    def _with(self, seconds: Any = None, columns: Any = None, **facts: Any) -> "Bars":
        seconds = self._seconds if seconds is None else seconds
        return self._of_state(seconds, columns or self._columns, self._facts._replace(**facts))

    def __getstate__(self) -> tuple[Any, ...]:
        return self._seconds, self._columns, self._facts

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        seconds, columns, self._facts = state
        self._seconds = frozen(seconds)
        self._columns = {name: frozen(values) for name, values in columns.items()}

    @property
    def time(self) -> NDArray[np.datetime64]:
        """When each bar opened, as `datetime64[s]`."""
        return self._seconds.view("M8[s]")

    @property
    def seconds(self) -> Seconds:
        """`time` as seconds since 1970."""
        return self._seconds

    @property
    def open(self) -> Floats:
        """Each bar's first price."""
        return self._columns["open"]

    @property
    def high(self) -> Floats:
        """Each bar's highest price."""
        return self._columns["high"]

    @property
    def low(self) -> Floats:
        """Each bar's lowest price."""
        return self._columns["low"]

    @property
    def close(self) -> Floats:
        """Each bar's last price."""
        return self._columns["close"]

    @property
    def prices(self) -> tuple[Floats, Floats, Floats, Floats]:
        """Internal: open, high, low and close."""
        return self.open, self.high, self.low, self.close

    @property
    def volume(self) -> Floats | None:
        """The volume of each bar, or None if the source has no volumes."""
        return self._columns.get("volume")

    @property
    def spread(self) -> Floats | None:
        """The spread of each bar in points, or None if the source has no spreads."""
        return self._columns.get("spread")

    @property
    def extra(self) -> Mapping[str, Floats]:
        """The extra columns, by name."""
        return MappingProxyType(
            {name: values for name, values in self._columns.items() if name not in OWN_COLUMNS}
        )

    @property
    def symbol(self) -> str | None:
        """A name such as "EURUSD", or None."""
        return self._facts.symbol

    @property
    def timeframe(self) -> int:
        """The length of a bar in seconds. A month is 30 days. It can be 0 for a single bar."""
        return self._facts.timeframe

    @property
    def utc(self) -> bool:
        """Whether the source said that its times are UTC. Other times are as it wrote them."""
        return self._facts.utc

    @property
    def causal(self) -> frozenset[str]:
        """The names of the extra columns that are known to use no later prices."""
        return self._facts.causal

    @property
    def source(self) -> Source:
        """Internal: the whole history that these bars are from."""
        return self._facts.source

    @property
    def rollovers(self) -> Rollovers:
        """Internal: when the trading days end on the clock of these bars."""
        return self.source.rollovers

    def __len__(self) -> int:
        return len(self._seconds)

    def __repr__(self) -> str:
        facts = [self.symbol, times.timeframe_name(self.timeframe), f"{len(self):,} bars"]
        if len(self):
            facts.append(" to ".join(map(times.format_time, self._seconds[[0, -1]])))
        return f"<Bars {', '.join(filter(None, facts))}>"

    @overload
    def __getitem__(self, key: int) -> Bar: ...
    @overload
    def __getitem__(self, key: slice | str | NDArray[np.bool_]) -> "Bars": ...
    def __getitem__(self, key: Any) -> "Bar | Bars":
        """One bar by its number, or the bars of a slice, a period ("2023-07") or a mask."""
        if isinstance(key, slice):
            if key.step not in (None, 1):
                raise InputError("Bars cannot be sliced with a step. Use resample() instead.")
            return self._rows(slice(*self.index_range(key.start, key.stop)))
        if isinstance(key, Integral):
            row = int(key)
            prices = (float(self._columns[name][row]) for name in PRICES)
            volume = None if self.volume is None else float(self.volume[row])
            return Bar._make((self.time[row], *prices, volume))
        if isinstance(key, str) and (key == "time" or key in self._columns):
            access = f"bars.{key}" if key in OWN_COLUMNS else f"bars.extra[{key!r}]"
            raise InputError(f"Square brackets select bars. For the column, write {access}.")
        mask = as_array("A selection of bars", self.matched("The selection", key, False))
        if mask.ndim == 0:
            return self[key:key]
        if mask.dtype != bool or mask.shape != (len(self),):
            raise InputError("Select bars with a slice, a date or one True or False for each bar.")
        return self._rows(mask)

    def _rows(self, rows: slice | NDArray[np.bool_]) -> "Bars":
        columns = {name: values[rows] for name, values in self._columns.items()}
        return self._of_state(self._seconds[rows], columns, self._facts)

    def matched(self, name: str, values: Any, before: Any = None) -> Any:
        """Internal: a dated Series or DataFrame as an array with a row for each bar."""
        return alignment.by_time(name, values, self._seconds, self.timeframe, self.utc, before)

    def index_range(self, start: Time | None = None, end: Time | None = None) -> tuple[int, int]:
        """Internal: the rows `first:stop` of `bars[start:end]`.

        Integers count bars as in NumPy. Dates work as in pandas: `end` is included, and a partial
        date such as "2023-07" stands for its whole period.
        """
        first = 0 if start is None else self._row(start, 0)
        stop = len(self) if end is None else self._row(end, 1)
        return first, max(first, stop)

    def _row(self, bound: Time, side: int) -> int:
        if isinstance(bound, int | Integral):
            return slice(bound, None).indices(len(self))[0]
        return int(self._seconds.searchsorted(times.span(bound)[side]))

    def features(self, names: Iterable[str]) -> Floats:
        """The named columns, as an array of (bars, names). Only leading values may be NaN."""
        names = list(names) if np.iterable(names) and not isinstance(names, str) else [str(names)]
        table = np.empty((len(self), len(names)))
        for position, name in enumerate(names):
            if not isinstance(name, str) or name not in self._columns:
                usual = (column for column in self._columns if column not in NOT_FEATURES)
                raise InputError(
                    f"{unknown('feature column', name, usual)} Add it to the file as a column of "
                    "numbers, or in Python with bars.assign(name=values). A built-in feature is a "
                    "call, such as nt.features.rsi(7) (--features 'rsi(7)')."
                )
            table[:, position] = values = self._columns[name]
            warm_up = int(np.isnan(values).argmin()) if len(self) else 0
            if not (usable := np.abs(values[warm_up:]) <= validation.LARGEST_VALUE).all():
                row = warm_up + int(usable.argmin())
                raise InputError(
                    f"The feature {name!r} is {values[row]:g} in {name_row(self._seconds, row)}. "
                    "After its warm-up, a feature needs a finite value of at most "
                    f"{validation.LARGEST_VALUE:g} in every bar. Fill the gaps from earlier bars, "
                    "for example with ffill()."
                )
        return table

    def assign(self, **columns: ArrayLike) -> "Bars":
        """These bars with new columns. A column of the same name is replaced.

        A Series is matched to the bars by its times. A bar without a value gets the last earlier
        value.
        """
        changed = {
            name: values if name == "time" else self.matched(name, values, _before(name))
            for name, values in columns.items()
        }
        own = {name: changed.pop(name) for name in OWN_COLUMNS if name in changed}
        causal = self.causal - changed.keys()
        if own:
            kept = {name: getattr(self, name) for name in OWN_COLUMNS}
            bars = self._of_columns(kept | own, {**self.extra, **changed}, self.symbol, self.utc)
            confirmed = {} if self._facts.fault else {bars.time[row]: 1 for row in self._jumps()}
            return bars._with(causal=causal)._with_fault_noted(confirmed)
        added = {n: validation.as_floats(n, v, len(self), copy=True) for n, v in changed.items()}
        return self._with(columns=self._columns | added, causal=causal)

    def join(self, **others: "Bars") -> "Bars":
        """These bars with the columns of another symbol or timeframe, such as "NAME.close".

        Each bar gets the last of the other bars that has closed by its own close. So no value comes
        from the future. The columns are NaN before the first of the other bars has closed, and from
        one week after the last.
        """
        closes, added, causal = times.closing_times(self._seconds, self.timeframe), {}, set()
        for name, other in others.items():
            rows, missing = self._closed_rows(name, other, closes)
            for column, values in other._columns.items():
                added[f"{name}.{column}"] = np.where(missing, np.nan, values[rows])
            if other.source is self.source:  # another file's times may not mean what they say
                causal |= {f"{name}.{column}" for column in (*OWN_COLUMNS, *other.causal)}
        known = self.causal - added.keys() | causal & added.keys()
        return self._with(columns=self._columns | added, causal=known)

    def _closed_rows(self, name: str, other: "Bars", closes: Seconds) -> tuple[Seconds, Any]:
        if not (isinstance(other, Bars) and other.timeframe and self.timeframe and len(other)):
            raise InputError(f"join takes nt.Bars with a timeframe, but {name} is {other!r:.60}.")
        clocks = self.rollovers.week_ends, other.rollovers.week_ends
        longer, alike = (
            max(self.timeframe, other.timeframe),
            same_market(self.symbol, other.symbol),
        )
        require_one_clock(*clocks, longer, ("these", f"The bars of {name}"), alike)
        theirs = times.closing_times(other._seconds, other.timeframe)
        rows = theirs.searchsorted(closes, "right") - 1
        missing = (rows < 0) | (closes - theirs[rows] > alignment.STALEST + other.timeframe)
        if len(self) and other.source is not self.source and missing.all():
            raise InputError(
                f"No bar of {name} closes in the period of these bars. {name} is {other!r}, and "
                f"these bars are {self!r}. Give bars of the same period."
            )
        return rows, missing

    def with_causal(self, *names: str) -> "Bars":
        """These bars, with your promise that the named columns use no later prices.

        A verdict then does not call a result "suspect" because of these columns.
        """
        for name in set(names) - self.extra.keys():
            raise unknown("further column", name, self.extra)
        return self._with(causal=self.causal.union(names))

    def with_symbol(self, symbol: str | None) -> "Bars":
        """These bars under another symbol's name."""
        return self._with(symbol=checked_symbol(symbol))

    def with_columns(self, columns: Mapping[str, Floats]) -> "Bars":
        """Internal: these bars with columns replaced by arrays that need no check."""
        return self._with(columns={**self._columns, **columns})

    def without_filler(self) -> "Bars":
        """These bars without the flat bars of volume 0, which some vendors add on weekends."""
        return self if self.volume is None else self[(self.volume > 0) | (self.high > self.low)]

    def resample(self, timeframe: Duration) -> "Bars":
        """Longer bars, built as MetaTrader builds them.

        The volumes are added, and the spread is the smallest spread. An extra column keeps its last
        value. Weeks open on Sunday. A multiple of 30 days means calendar months.
        """
        length = times.parse_duration(timeframe)
        if length < self.timeframe or (self.timeframe and length % self.timeframe):
            raise InputError(
                f"{times.timeframe_name(self.timeframe)} bars do not add up to "
                f"{times.timeframe_name(length)} bars. Choose a multiple of their timeframe."
            )
        seconds, columns = resampling.resampled(self._seconds, self._columns, length)
        return self._with(seconds=seconds, columns=columns, timeframe=length, fault_is_jump=False)

    def shift_time(self, by: Duration) -> "Bars":
        """The same bars with every time moved later ("2h") or earlier ("-5h")."""
        shift = times.parse_duration(by, signed=True)
        return self._on_clock(self._seconds + shift, self.utc and not shift)

    def to_timezone(self, zone: str, source: str | None = None) -> "Bars":
        """The same bars on the clock of `zone`, such as "Europe/Athens", with summer time.

        `source` is the zone that the times are in now. You can leave it out if the bars are marked
        as UTC.
        """
        if source is None and not self.utc:
            raise times.no_zone("bars")
        moved = times.in_zone(self.time, source or "UTC", zone)
        seconds = moved.view(np.int64)
        if (clash := np.isnat(moved) | np.append(False, seconds[1:] <= seconds[:-1])).any():
            raise times.changed_hour("bar", self._seconds[clash.argmax()])
        return self._on_clock(seconds, zone.upper() == "UTC")

    def _on_clock(self, seconds: Seconds, utc: bool) -> "Bars":
        if len(self):
            validation.check_time_range(seconds, "row {}".format)
        source = Source(seconds, self._columns, self.timeframe, utc) if len(self) else self.source
        return self._with(seconds, utc=utc, source=source)

    def to_frame(self) -> "pd.DataFrame":
        """A copy as a DataFrame, indexed by time."""
        import pandas as pd

        index = pd.DatetimeIndex(self.time, name="time", copy=True)
        frame = pd.DataFrame(self._columns, index=index, copy=True)
        frame.attrs["symbol"] = self.symbol
        return frame


def _before(name: str) -> float | None:
    """A feature may lack a value for some bars, but a price may not."""
    return np.nan if name in PRICES else None
