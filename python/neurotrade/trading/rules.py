"""A prop firm's rules: when its days begin, and what ended the trading."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from neurotrade._core import broker as core
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import DAY, HOUR
from neurotrade.market.validation import Seconds
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker
from neurotrade.trading.broker_settings import TRAILING_LOSSES

_NEW_YORK, _ROLLOVER_TO_MIDNIGHT = "America/New_York", 7 * HOUR


class Breach(NamedTuple):
    """The first rule of a prop firm that was broken.

    rule: "daily_loss" or "total_loss".
    time: The time of the bar or the tick in which the rule was broken.
    equity: The lowest equity in that bar or tick.
    limit: The limit that the equity had to stay above.
    """

    rule: str
    time: np.datetime64
    equity: float
    limit: float


def native_rules(
    brokers: Sequence[Broker], markets: Sequence[Bars], finer: Sequence[Any]
) -> core.Rules | None:
    """The rules of the shared account. `finer` has each symbol's finer prices, or None."""
    broker = brokers[0]
    if not broker.has_rules:
        return None
    clocks = [  # a stock's week does not tell its clock, which matters only within a day
        bars
        for bars, own in zip(markets, brokers, strict=True)
        if bars.utc or own.kind != "stock" or bars.timeframe >= DAY
    ]
    if broker.firm_zone and not clocks:
        raise InputError(
            "firm_zone needs the clock of the bars, and the bars of a stock do not show their "
            "clock. Move the bars to the firm's time zone with bars.to_timezone(zone, source), "
            "and leave firm_zone out."
        )
    clock = max(clocks or markets, key=lambda bars: (not bars.rollovers.guessed, -bars.timeframe))
    period = min(bars.seconds[0] for bars in markets), max(bars.seconds[-1] for bars in markets)
    # A bar belongs to the day in which its middle lies.
    shortest = min(
        getattr(bars if part is None else part, "timeframe", 0)
        for bars, part in zip(markets, finer, strict=True)
    )
    return rules_of(broker, day_starts(clock, broker.firm_zone, period) - shortest // 2)


def rules_of(broker: Broker, starts: Seconds) -> core.Rules:
    """With days that start at these times."""
    shares = broker.daily_loss, broker.total_loss, broker.profit_target
    cents = (max(1, round(100 * broker.deposit * share)) if share else 0 for share in shares)
    return core.Rules(*cents, [None, *TRAILING_LOSSES].index(broker.trailing_loss), starts)


def day_starts(bars: Bars, zone: str | None, period: tuple[int, int] | None = None) -> Seconds:
    """Each midnight of a time zone on the clock of `bars`, around them or around `period`."""
    first, last = period or bars.seconds[[0, -1]]
    midnights = np.arange(first // DAY - 1, last // DAY + 3) * DAY
    if zone is None:
        return midnights
    import pandas as pd

    moments = pd.DatetimeIndex(midnights.view("M8[s]")).tz_localize(
        times.zone(zone), ambiguous=np.ones(len(midnights), bool), nonexistent="shift_forward"
    )
    there = moments.tz_convert("UTC" if bars.utc else _NEW_YORK).tz_localize(None)
    starts = times.seconds_of(there)
    if bars.utc:
        return starts
    # The bars show where on their clock New York's 17:00 lies.
    starts = starts + _ROLLOVER_TO_MIDNIGHT
    return starts + bars.rollovers.offsets[bars.rollovers.week(starts)]
