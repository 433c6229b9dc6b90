"""Whether a live result lies within what a test led one to expect."""

from typing import Any, NamedTuple

import numpy as np

from neurotrade.evaluate import days as daily
from neurotrade.evaluate.risk import LEAST_DAYS
from neurotrade.evaluate.track import Track
from neurotrade.market.times import DAY

_RESAMPLES = 2_000
_LEAST_TRADES = 20
_TAIL = 2.5  # percent


class Expectation(NamedTuple):
    """The outcome is "within", "below", "above" or "unknown". Money is in the live currency."""

    outcome: str
    reason: str
    profit: tuple[float, float, float] = (np.nan,) * 3  # the least, the usual and the most
    drawdown: float = np.nan  # the deepest to expect


def expectation(tested: Track | None, live: Track, lots: float, days: int) -> Expectation:
    """The test's unseen days are drawn again, for as many `days` and at trades of these `lots`."""
    if tested is None:
        return Expectation("unknown", "no earlier test was given; give one as tested= (--tested)")
    rows, record = slice(tested.first_unseen, None), None
    if tested.first_unseen < len(tested.seconds) and len(tested.trades) >= _LEAST_TRADES:
        record = daily.Days.of(tested, rows, tested.seconds // DAY)
    if record is None or len(record.gains) < LEAST_DAYS or not record.gains.any():
        needed = f"{LEAST_DAYS} unseen days and {_LEAST_TRADES} trades"
        return Expectation("unknown", f"that takes a test with {needed}")
    if tested.currency != live.currency:
        return Expectation("unknown", f"the test is in {tested.currency}, not {live.currency}")

    capital = tested.capital_at(tested.opened)
    scale = lots / float((tested.trades["volume"] / capital).mean())
    # The test's own mean is uncertain too.
    paths = daily.Paths(
        record.levels, record.drawn(_RESAMPLES, days, 0), record.likely_shifts(_RESAMPLES, 1, 0)
    )
    low, usual, high = np.percentile(scale * paths.close[:, -1], [_TAIL, 50, 100 - _TAIL]).tolist()
    deepest = float(np.percentile(scale * daily.drawdowns(paths), 100 - _TAIL))
    figures: Any = (round(low, 2), round(usual, 2), round(high, 2)), round(deepest, 2)

    made, fall = float(live.equity[-1]) - live.deposit, drawdown_of(live)
    span = f"{low:+,.2f} to {high:+,.2f} {live.currency} that the test gives 19 times in 20"
    if made < low:
        return Expectation("below", f"{made:+,.2f} is under the {span}", *figures)
    if fall > deepest:
        deeper = f"the drawdown of {fall:,.2f} is deeper than the {deepest:,.2f} {live.currency}"
        return Expectation("below", f"{deeper} that the test keeps to 39 times in 40", *figures)
    if made > high:
        return Expectation("above", f"{made:+,.2f} is over the {span}", *figures)
    return Expectation("within", f"{made:+,.2f} lies in the {span}", *figures)


def drawdown_of(track: Track) -> float:
    """Measured by the day, as that of the drawn records is."""
    record = daily.Days.of(track, slice(0, None), track.seconds // DAY)
    return float(daily.drawdowns(daily.Paths(record.levels))[0]) * track.deposit
