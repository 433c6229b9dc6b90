"""Signs that a table was misread or damaged, although each of its cells can be read."""

from functools import partial

import numpy as np
from numpy.typing import NDArray

from neurotrade.market import times, validation
from neurotrade.market.reading.columns import not_in_points
from neurotrade.market.reading.rows import REMEDY, Rows
from neurotrade.market.validation import AMOUNTS, PRICES, Floats, Seconds, Where
from neurotrade.runtime.errors import InputError

_SPIKE = 9  # a lost decimal mark makes it 10 or more
_FEW_POINTS = 10  # a mean of spreads in points is usually more, a spread in pips or money less


def check_prices(rows: Rows) -> NDArray[np.bool_]:
    """Gives the rows whose open or close lies a little outside low..high, as some vendors' do."""
    opens, highs, lows, closes = (rows.numbers[name] for name in PRICES)

    def invalid(row: int) -> str:
        try:
            bar = {name: values[[row]] for name, values in rows.numbers.items()}
            validation.check_values(bar, lambda _: rows.where(row))
        except InputError as error:
            return str(error)
        name = "high" if highs[row] > _SPIKE * max(opens[row], closes[row]) else "low"
        return (
            f"The {name} of {rows.where(row)} ({rows.numbers[name][row]}) is far from its open and "
            f"close ({opens[row]} and {closes[row]}), as if its decimal mark had moved. {REMEDY}"
        )

    def stray(name: str, row: int) -> str:
        return (
            f"The {name} of {rows.where(row)} ({rows.numbers[name][row]}) lies far outside its low "
            f"and high ({lows[row]} to {highs[row]}). {REMEDY}"
        )

    valid = highs >= lows
    for prices in (opens, highs, lows, closes):
        valid &= (prices > 0) & (prices <= validation.LARGEST_PRICE)
    for name in rows.numbers.keys() & AMOUNTS:
        valid &= (rows.numbers[name] >= 0) & (rows.numbers[name] <= validation.LARGEST_VALUE)
    rows.reject(~valid, invalid)
    if np.fmax.reduce(highs) > _SPIKE * np.fmin.reduce(lows):  # one would stop an account out
        least, most = np.minimum(opens, closes), np.maximum(opens, closes)
        rows.reject((highs > _SPIKE * most) | (_SPIKE * lows < least), invalid)
    outside = (opens > highs) | (opens < lows) | (closes > highs) | (closes < lows)
    for name in ("open", "close") if outside.any() else ():
        excess = np.maximum(rows.numbers[name] / highs, lows / rows.numbers[name])
        many = (excess > 1.001).sum() > max(3, len(excess) / 4)  # as of an adjusted close
        rows.reject(excess > (1.001 if many else 1.5), partial(stray, name))
    return outside


def check_spread(spreads: Floats) -> None:
    sample = spreads[:: 1 + len(spreads) // 10_000]
    sample = sample[sample > 0]
    if 2 * np.count_nonzero(sample % 1) > len(sample) and np.median(sample) < _FEW_POINTS:
        raise not_in_points(f"one of about {np.median(sample):g}")


def check_days_and_months(seconds: Seconds, where: Where) -> None:
    """Refuse rows that are in order only after day and month are swapped.

    A spreadsheet that is set to another country swaps them wherever the day is 12 or less. Sorting
    such rows would scramble the history.
    """
    first_rows = np.flatnonzero(np.diff(seconds // times.DAY, prepend=seconds[0] // times.DAY - 1))
    dates = seconds[first_rows].view("M8[s]").astype("M8[D]")
    months = dates.astype("M8[M]")
    day, month = (dates - months).view(np.int64), months.view(np.int64) % 12  # both from 0
    swapped = (months + (day - month).view("m8[M]")).astype("M8[D]") + month.view("m8[D]")
    written, meant = (
        np.diff(d.view(np.int64)) > 0 for d in (dates, np.where(day < 12, swapped, dates))
    )
    if written.any() != written.all() and meant.any() == meant.all():
        row = int(first_rows[1 + (written != meant).argmax()])
        raise InputError(
            f"The dates jump at {where(row)}: day and month are swapped wherever the day is 12 or "
            "less. This happens in a spreadsheet that is set to another country. Use the original "
            "export."
        )


def check_afternoons(seconds: Seconds, where: Where) -> None:
    """Refuse a 12-hour clock whose PM is missing or unknown: its afternoons would sort first."""
    days, hours = np.divmod(seconds // times.HOUR, 24)
    if hours.min() < 1 or hours.max() > 12:
        return
    steps = np.diff(seconds) * (-1 if days[0] > days[-1] else 1)
    back = np.flatnonzero(steps < 0)
    if len(back) > 1 and ((steps[back] <= -6 * times.HOUR) & (days[back] == days[back + 1])).all():
        raise InputError(
            f"The clock jumps at {where(int(back[0]) + 1)}, and no hour is above 12. Write the "
            'afternoon\'s times like "14:30" or "2:30 PM".'
        )
