"""Whether a live result lies in the range that an earlier test predicts."""

from typing import Any, NamedTuple

import numpy as np

from neurotrade.evaluate import days as daily
from neurotrade.evaluate.risk import LEAST_DAYS
from neurotrade.evaluate.significance import RESAMPLES
from neurotrade.evaluate.track import Track
from neurotrade.evaluate.verdict import LEAST_TRADES
from neurotrade.market.times import DAY

_TAIL = 2.5  # percent


class Expectation(NamedTuple):
    """The outcome is "within", "below", "above" or "unknown". Money is in the live currency."""

    outcome: str
    reason: str
    profit: tuple[float, float, float] = (np.nan,) * 3  # the lowest, the median, the highest
    drawdown: float = np.nan  # the deepest to expect


def expectation(tested: Track | None, live: Track, lots: float, days: int) -> Expectation:
    """The test's out-of-sample days are resampled, for this many `days` and these `lots`."""
    if tested is None:
        return Expectation("unknown", "give your earlier test with tested= (--tested)")
    rows, record = slice(tested.first_unseen, None), None
    if tested.first_unseen < len(tested.seconds) and len(tested.trades) >= LEAST_TRADES:
        record = daily.Days.of(tested, rows, tested.seconds // DAY)
    if record is None or len(record.gains) < LEAST_DAYS or not record.gains.any():
        needed = f"{LEAST_DAYS} out-of-sample days and {LEAST_TRADES} trades"
        return Expectation("unknown", f"the earlier test needs at least {needed}")
    if tested.currency != live.currency:
        reason = f"the test is in {tested.currency}, but the account is in {live.currency}"
        return Expectation("unknown", reason)

    capital = tested.capital_at(tested.opened)
    scale = lots / float((tested.trades["volume"] / capital).mean())
    # The test's own mean is uncertain too.
    paths = daily.Paths(
        record.levels, record.drawn(RESAMPLES, days, 0), record.likely_shifts(RESAMPLES, 1, 0)
    )
    low, usual, high = np.percentile(scale * paths.close[:, -1], [_TAIL, 50, 100 - _TAIL]).tolist()
    deepest = float(np.percentile(scale * daily.drawdowns(paths), 100 - _TAIL))
    figures: Any = (round(low, 2), round(usual, 2), round(high, 2)), round(deepest, 2)

    made, fall = float(live.equity[-1]) - live.deposit, drawdown_of(live)
    reason = (
        f"the live result is {made:+,.2f} {live.currency}. For this many days, the test predicts "
        f"{low:+,.2f} to {high:+,.2f} (95% interval)"
    )
    if made >= low and fall > deepest:
        reason = (
            f"the live drawdown is {fall:,.2f} {live.currency}. For this many days, the test "
            f"predicts at most {deepest:,.2f} (39 times in 40)"
        )
    outcome = "below" if made < low or fall > deepest else "above" if made > high else "within"
    return Expectation(outcome, reason, *figures)


def drawdown_of(track: Track) -> float:
    """Measured by the day, like the drawdowns of the resampled tests."""
    record = daily.Days.of(track, slice(0, None), track.seconds // DAY)
    return float(daily.drawdowns(daily.Paths(record.levels))[0]) * track.deposit
