"""What `read_bars` understood of a file, for `neurotrade inspect`."""

from types import SimpleNamespace
from typing import Any

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.reading import reader
from neurotrade.market.reading.options import Options
from neurotrade.market.ticks import Ticks, parts
from neurotrade.market.validation import AMOUNTS, PRICES
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.files import PathLike

_LONGEST_GAPS = 5


def inspect_file(path: PathLike, **options: Any) -> tuple[Bars, SimpleNamespace]:
    """Reads a file with the options of `read_bars`, and reports what was understood."""
    given, refusal = Options(**options), None
    written, reading = reader.read_file(path, given)
    try:
        bars = written.as_traded(given.jumps, given.timeframe)
    except InputError as error:
        bars, refusal = written, str(error)
    bars = reader.adjusted(bars, given)
    amounts = [name for name in AMOUNTS if getattr(bars, name) is not None]
    return bars, SimpleNamespace(
        symbol=bars.symbol,
        columns=reading.roles.meanings({*PRICES, *amounts, *bars.extra}),
        **_extent(bars),
        newest_first=reading.newest_first,
        **_breaks(bars),
        repeats_dropped=reading.repeats,
        filler=len(written) - len(written.without_filler()),
        outside_range=len(reading.outside_range),
        outside_range_at=reading.places(reading.outside_range),
        skipped=len(reading.skipped),  # bad lines
        skipped_at=reading.places(reading.skipped),
        unread=reading.unread,
        refusal=refusal,  # why `read_bars` would not take these prices as traded
    )


def inspect_ticks(ticks: Ticks, bars: Bars, digits: int) -> SimpleNamespace:
    """The same for ticks and the bars that they made. Spreads are in points."""
    spreads = (ticks.ask[rows] - ticks.bid[rows] for rows in parts(len(ticks)))
    least, widest, crossed = np.transpose([(s.min(), s.max(), np.sum(s < 0)) for s in spreads])
    return SimpleNamespace(
        symbol=bars.symbol,
        ticks=len(ticks),
        least_spread=round(least.min() * 10**digits, 3),
        widest_spread=round(widest.max() * 10**digits, 3),
        crossed=int(crossed.sum()),
        **_extent(bars),
        **_breaks(bars),
    )


def _extent(bars: Bars) -> dict[str, Any]:
    first, last = map(times.format_time, bars.seconds[[0, -1]])
    timeframe = times.timeframe_name(bars.timeframe)
    return {
        "bars": len(bars),
        "timeframe": timeframe,
        "first": first,
        "last": last,
        "utc": bars.utc,
    }


def _breaks(bars: Bars) -> dict[str, Any]:
    """A daily break recurs at one time of day, as when an exchange closes. Others are gaps."""
    # Rounded, because months differ in length, and so do days when summer time begins or ends.
    missing = np.rint(np.diff(bars.seconds) / max(bars.timeframe, 1)).astype(np.int64) - 1
    rows = np.flatnonzero(missing > 0)
    after, before = bars.seconds[rows], bars.seconds[rows + 1]
    # The two days of a weekend differ by market and clock, but always take in Saturday noon.
    to_saturday_noon = (2 * times.DAY + 12 * times.HOUR - after) % times.WEEK
    closed = before - after - bars.timeframe
    weekend = (to_saturday_noon < before - after) & (closed >= times.DAY) & (closed < 3 * times.DAY)
    pauses = after % times.DAY * times.DAY + np.minimum(closed, times.DAY - 1)  # start and length
    _, kind, repeats = np.unique(pauses, return_inverse=True, return_counts=True)
    # Summer time may move the pause, so a fifth of the days will do.
    often = max(3, (bars.seconds[-1] - bars.seconds[0]) / times.DAY / 5)
    daily = ~weekend & (closed < times.DAY) & (repeats[kind] >= often)
    gaps = rows[~weekend & ~daily]
    longest = [
        {
            "after": times.format_time(bars.seconds[row]),
            "before": times.format_time(bars.seconds[row + 1]),
            "missing_bars": int(missing[row]),
        }
        for row in gaps[np.argsort(-missing[gaps], kind="stable")[:_LONGEST_GAPS]]
    ]
    counts = {"weekends": int(weekend.sum()), "daily_breaks": int(daily.sum()), "gaps": len(gaps)}
    return counts | {"longest_gaps": longest}
