"""From blocks of cells to checked ticks, in little more memory than the ticks take."""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from neurotrade.market import ticks
from neurotrade.market.reading import rows as reading
from neurotrade.market.reading import stamps
from neurotrade.market.reading.options import Options, quote
from neurotrade.market.reading.rows import Block, Indices
from neurotrade.market.reading.ticks.clocks import MISSING, Clocks, read_clocks
from neurotrade.market.reading.ticks.columns import TickRoles
from neurotrade.market.ticks import Quotes
from neurotrade.market.validation import LARGEST_PRICE, Floats, Where
from neurotrade.runtime.errors import InputError, warn
from neurotrade.runtime.limits import MAX_TICKS
from neurotrade.runtime.progress import Progress
from neurotrade.runtime.tables import NOTE

_REMEDY = "Correct or remove that tick."
_NEW_BID = 2  # MetaTrader's flag


class TickTable(NamedTuple):
    roles: TickRoles
    decimal: str
    where: Where
    blocks: Iterable[Block]


class _Converted(NamedTuple):
    block: Block
    quotes: Quotes  # with NaN for a price that did not change, and MISSING for a row to leave out
    clocks: Clocks
    faults: list[tuple[int, int, str]]  # the first row, the count and the message of each kind


class _Faults:
    """The first fault and the number of faults. Without `skip`, the first raises at once."""

    def __init__(self, skip: bool) -> None:
        self._skip, self.count, self.first = skip, 0, ""

    def add(self, count: int, message: str) -> None:
        if not self._skip:
            raise InputError(
                f"{message} To continue without such lines, give skip_bad_lines=True "
                "(--skip-bad-lines)."
            )
        self.count, self.first = self.count + count, self.first or message

    def conclude(self, sound: int) -> None:
        if self.count and (not sound or self.count > max(3, sound / 3)):
            raise InputError(f"{self.first} {self.count:,} lines are too many to skip.")
        if self.count:
            lines = f"{self.count:,} line{'s' * (self.count > 1)}"
            warn(f"Because of faults, reading left out {lines}. {self.first}")


class _Days:
    """The runs of rows that have one date, which `stamps.midnights` takes for its rows."""

    skippable = True

    def __init__(self, starts: Indices, time: ticks.Milliseconds, where: Where) -> None:
        self._starts, self._where = starts, where
        self.live = np.maximum.reduceat(time, starts) != MISSING
        self.faults: list[reading.Fault] = []

    def where(self, run: int) -> str:
        return self._where(self._starts[run])

    def reject(self, runs: NDArray[Any], message: Callable[[int], str]) -> None:
        if len(runs := np.flatnonzero(runs & self.live)):
            self.live[runs] = False
            self.faults.append((runs, message))


def assemble(source: TickTable, options: Options) -> tuple[Quotes, bool]:
    """The ticks, and whether their times are UTC."""
    held = Quotes(*(np.empty(0, kind) for kind in (np.int64, float, float, bool)))
    faults, count, starts, dates = _Faults(options.skip_bad_lines), 0, [], []
    zoned: dict[bool, int] = {}  # the first row with an offset from UTC, and the first without
    with Progress("Reading ticks", 100) as progress:
        for block, quotes, clocks, found in reading.ahead(
            lambda block: _convert(block, source), source.blocks
        ):
            ticks.check_count(count := block.stop)
            if len(held.bid) < count:
                expected = min(8 * count, int(1.02 * count / block.share), MAX_TICKS)
                _resize(held, max(expected, count + count // 16 * (block.share < 1)))
            for whole, part in zip(held, quotes, strict=True):
                whole[block.first : count] = part
            starts.append(block.first + clocks.starts)
            dates += clocks.dates
            for _, many, message in sorted(found):
                faults.add(many, message)
            for kind in {True, False} - zoned.keys():
                if (some := (clocks.zoned == kind) & (quotes.milliseconds != MISSING)).any():
                    zoned[kind] = block.first + int(some.argmax())
            progress.update(round(100 * block.share))
    if len(zoned) > 1:
        raise InputError(
            f"The time of {source.where(zoned[False])} has no offset from UTC, but other times "
            "have one. Write all times in the same form."
        )
    if dates:
        _add_days(held.milliseconds[:count], np.concatenate(starts), dates, source, options, faults)
    _resize(held, count := _settle(held.part(slice(count)), source, faults))
    faults.conclude(count)
    if not count:
        raise InputError("There are no ticks: no row has both a bid and an ask.")
    ticks.check_sides(held.bid, held.ask)
    return held, source.roles.utc or True in zoned


def _resize(held: Quotes, count: int) -> None:
    """In place, which moves pages and needs no second copy. No view of them may be alive."""
    for array in held:
        array.resize(count, refcheck=False)


def _convert(block: Block, source: TickTable) -> _Converted:
    (table, misfits), roles, first = block.parse(), source.roles, block.first
    stamp = table[roles.time]
    if roles.counted:
        stamp = pa.array(reading.read_numbers(stamp, source.decimal)[0])
    clocks = read_clocks(stamp, None if roles.date is None else table[roles.date], roles.counted)
    time, untimed = clocks.milliseconds, np.flatnonzero(clocks.milliseconds == MISSING)
    (bid, no_bid), (ask, no_ask) = (
        reading.read_numbers(table[column], source.decimal) for column in (roles.bid, roles.ask)
    )

    def wrong(name: str, column: int, wanted: str) -> Callable[[int], str]:
        return lambda row: (
            f"The {name} of {source.where(first + row)}, {quote(str(table[column][row]))}, is not "
            f"a {wanted}. {_REMEDY}"
        )

    price = f"price with {source.decimal!r} as its decimal mark"
    kinds: list[reading.Fault] = [
        (np.array([*misfits], np.intp) - first, lambda row: misfits[first + row]),
        (untimed, wrong("time", roles.time, "time with seconds")),
        (np.union1d(no_bid, _impossible(bid)), wrong("bid", roles.bid, price)),
        (np.union1d(no_ask, _impossible(ask)), wrong("ask", roles.ask, price)),
    ]
    left_out, faults = _remarks(table[min(table)], untimed, bid, ask), []
    for rows, message in kinds:
        if len(rows := np.setdiff1d(rows, left_out)):
            faults.append((int(rows[0]), len(rows), message(rows[0])))
            left_out = np.union1d(left_out, rows)
    time[left_out] = MISSING
    new_bid = np.zeros(len(time), bool)
    if roles.flags is not None:
        flags = np.nan_to_num(reading.read_numbers(table[roles.flags], source.decimal)[0])
        new_bid = flags.clip(0, 2**30).astype(np.int32) & _NEW_BID > 0
    return _Converted(block, Quotes(time, bid, ask, new_bid), clocks, faults)


def _impossible(prices: Floats) -> Indices:
    """Not 0, which is how MetaTrader says that there is no price."""
    return np.flatnonzero((prices < 0) | (prices > LARGEST_PRICE))


def _remarks(firsts: Any, untimed: Indices, bid: Floats, ask: Floats) -> Indices:
    """Among the rows without a time: empty ones, notes, totals and repeated headers."""
    if not len(untimed):
        return untimed
    texts = firsts.take(untimed).cast(pa.string()).fill_null("")
    wordy = ~np.asarray(pc.match_substring_regex(texts, r"^\s*\d"))
    noted = np.array([bool(NOTE.match(text)) for text in texts.to_pylist()])
    return untimed[noted | wordy & np.isnan(bid[untimed]) & np.isnan(ask[untimed])]


def _add_days(
    time: ticks.Milliseconds,
    starts: Indices,
    dates: list[str],
    source: TickTable,
    options: Options,
    faults: _Faults,
) -> None:
    """Only the whole file settles the order of day, month and year."""
    days, (texts, index) = _Days(starts, time, source.where), np.unique(dates, return_inverse=True)
    seconds = stamps.midnights(texts.tolist(), index, days, options.date_order, _REMEDY)
    lengths = np.diff(starts, append=len(time))
    for runs, message in days.faults:
        if not days.skippable:
            raise InputError(message(runs[0]))
        faults.add(int(lengths[runs].sum()), message(runs[0]))
    for start, length, midnight, live in zip(starts, lengths, seconds, days.live, strict=True):
        run = time[start : start + length]
        run[:] = np.where(run == MISSING, run, run + 1000 * int(midnight)) if live else MISSING


def _settle(held: Quotes, source: TickTable, faults: _Faults) -> int:
    """Move the ticks to the front, oldest first and each with both prices. Returns their number."""
    last_row = len(held.bid) - 1
    if backwards := _newest_first(held.milliseconds):
        for array in held:
            array[:] = array[::-1]
    flagged = bool(held.new_bid.any())
    count, latest, last_bid, last_ask = 0, MISSING + 1, np.nan, np.nan
    for rows in ticks.parts(len(held.bid)):
        time, bid, ask, new_bid = held.part(rows)
        kept = (time != MISSING) & ((bid > 0) | (ask > 0))
        reached = np.maximum.accumulate(np.append(latest, np.where(kept, time, MISSING)))
        if (early := kept & (time < reached[1:])).any():
            row = rows.start + int(early.argmax())
            message = (
                f"The time of {source.where(last_row - row if backwards else row)} is out of "
                "order. A file must hold one export of one symbol, sorted by time."
            )
            faults.add(int(early.sum()), message)
        if not (kept := kept & ~early).all():
            time, bid, ask, new_bid = held.part(rows).part(kept)
        if not len(time):
            continue
        bid, ask = _carried(bid, last_bid), _carried(ask, last_ask)
        new_bid = new_bid if flagged else bid != np.append(last_bid, bid[:-1])
        latest, last_bid, last_ask = time[-1], bid[-1], ask[-1]
        first = 0 if count else np.count_nonzero(np.isnan(bid + ask))  # before both are known
        for whole, part in zip(held, (time, bid, ask, new_bid), strict=True):
            whole[count : count + len(time) - first] = part[first:]
        count += len(time) - int(first)
    return count


def _newest_first(time: ticks.Milliseconds) -> bool:
    sample = time[:: max(1, len(time) // 1000)]
    steps = np.diff(sample[sample != MISSING])
    return bool(np.sum(steps < 0) > np.sum(steps > 0))


def _carried(prices: Floats, before: float) -> Floats:
    """With the last price in place of each missing one."""
    if (known := prices > 0).all():
        return prices
    return np.append(before, prices[known])[known.cumsum()]
