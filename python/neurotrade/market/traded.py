"""Signs that prices were never traded. Such prices can show an edge that does not exist."""

from collections.abc import Mapping

import numpy as np

from neurotrade.market import times
from neurotrade.market.validation import PRICES, Floats, Seconds
from neurotrade.runtime.errors import InputError

_BLOCK = 32  # bars that are judged together, so that a short bad period is found too
_FEWEST = 12  # of a block's bars that must show a pattern
_MOST_BLOCKS = 2_048  # of a longer history, evenly spaced ones stand for all


def check_prices(seconds: Seconds, columns: Mapping[str, Floats]) -> None:
    """Refuse Heikin-Ashi candles, Renko bricks and swapped columns."""
    count = len(seconds) - 1
    if count < _FEWEST:
        return
    length = min(_BLOCK, count)
    blocks = min(-(-count // length), _MOST_BLOCKS)
    firsts = np.linspace(0, count - length, blocks).astype(np.intp)
    rows = firsts[:, None] + np.arange(length + 1)  # (blocks, bars), with the bar before each block
    opens, highs, lows, closes = (columns[name][rows] for name in PRICES)
    own_chart = "Export the ordinary bars of this symbol, and compute anything else as a feature."

    def since(found: Floats) -> str:
        return times.format_time(seconds[firsts[found.argmax()]])

    if (found := _are_heikin_ashi(opens, closes)).any():
        raise InputError(
            f"These are Heikin-Ashi candles, not traded prices. From {since(found)} on, each open "
            f"is the mean of the previous open and close. {own_chart}"
        )
    if _are_averages(opens, highs, lows, closes):
        raise InputError(
            "These are averages, as in Heikin-Ashi candles, and not traded prices. Many bars open "
            f"at their high or their low, but almost no bar closes there. {own_chart}"
        )
    if (found := _are_renko(opens, highs, lows, closes)).mean() > 0.5:
        raise InputError(
            f"These are Renko bricks or a similar chart, not traded prices. From {since(found)} "
            f"on, a bar is drawn only when the price has passed a level. {own_chart}"
        )
    if (found := _are_swapped(opens, closes)).any():
        raise InputError(
            f"From {since(found)} on, each close equals the open before it. So open and close look "
            "swapped, or the prices run backwards in time. Correct the names of the columns, or "
            'choose the columns with columns="open=NAME,close=NAME" (--columns).'
        )
    outside = (np.maximum(opens, closes) > highs) | (np.minimum(opens, closes) < lows)
    if outside.mean() > 0.4:
        raise InputError(
            f"The open or the close lies outside the low and the high in {outside.mean():.0%} of "
            "the bars, so the columns look swapped, or shifted against each other. Correct their "
            'names, or list them in order with columns="time,open,high,low,close" (--columns).'
        )


def _are_heikin_ashi(opens: Floats, closes: Floats) -> Floats:
    """Each candle opens inside the body of the last. The usual formula gives halfway."""
    bodies = (closes - opens)[:, :-1]
    sizes = np.abs(bodies)
    inside = np.abs(closes[:, :-1] - opens[:, 1:] - 0.55 * bodies) < 0.35 * sizes
    telling = sizes > sizes.mean(axis=1, keepdims=True) / 2  # rounding blurs the small ones
    count, varied = telling.sum(axis=1), sizes.std() > 0.1 * sizes.mean()
    return (count >= _FEWEST) & ((inside & telling).sum(axis=1) >= 0.95 * count) & varied


def _are_averages(opens: Floats, highs: Floats, lows: Floats, closes: Floats) -> bool:
    """Real bars close at an end of their range about as often as they open there."""
    near = (highs - lows) / 10
    opened, closed = (np.sum(np.minimum(highs - p, p - lows) < near) for p in (opens, closes))
    rising = closes > opens
    return bool(opened > 8 * closed + 30 and np.mean(rising[:, 1:] == rising[:, :-1]) > 0.55)


def _are_renko(opens: Floats, highs: Floats, lows: Floats, closes: Floats) -> Floats:
    """Bricks end at their extreme and are equal, or double at a turn. Or a turn skips a brick."""
    sizes, rising = np.abs(closes - opens), closes > opens
    turns = rising[:, 1:] != rising[:, :-1]
    with np.errstate(all="ignore"):
        doublings = np.abs(np.diff(np.log2(sizes)))
    equal = (doublings < 0.15) | (np.abs(doublings - 1) < 0.15)
    at_end = np.abs(closes - np.where(rising, highs, lows)) < 0.1 * sizes
    skips = (opens[:, 1:] == np.where(turns, opens[:, :-1], closes[:, :-1])) & (sizes[:, :-1] > 0)
    bricks = (equal.mean(axis=1) > 0.9) & (at_end.mean(axis=1) > 0.9)
    bricks |= skips.all(axis=1) & turns.any(axis=1)
    # Prices that only rise, or that turn in a fixed rhythm, are a made-up scenario.
    blocks, places = turns.nonzero()
    runs = np.diff(places)[np.diff(blocks) == 0]
    return bricks & (len(np.unique(runs)) > 2)


def _are_swapped(opens: Floats, closes: Floats) -> Floats:
    """A real bar opens near the last close. With swapped columns, it does not."""
    gaps, swapped = np.abs(opens[:, 1:] - closes[:, :-1]), np.abs(closes[:, 1:] - opens[:, :-1])
    nearer = np.sign(gaps - swapped)  # 1 where the swapped reading fits better
    most = (swapped < gaps / 4).mean(axis=1) > 0.8
    return most | (nearer.sum() > 4 * np.sqrt(nearer.size) + 0.2 * nearer.size)


def check_timeframe(seconds: Seconds, timeframe: int) -> None:
    """Refuse a history in which some period has longer or shorter bars than the rest."""
    steps = np.diff(seconds)
    short = np.flatnonzero(steps < 0.6 * timeframe)
    short = short[steps[short] >= min(times.MINUTE, timeframe / 60)]  # others are no timeframe
    # A session may begin and end with a short bar, but has no four of one length in a row.
    runs = short[:-3][(short[3:] - short[:-3] == 3)]
    rows = [row for row in runs[:100] if (steps[row : row + 4] == steps[row]).all()]
    blocks = steps[: len(steps) // _BLOCK * _BLOCK].reshape(-1, _BLOCK)
    # A thin market lacks bars too, but not all the short steps, and not so evenly.
    for block in np.flatnonzero(blocks.min(axis=1) > 1.5 * timeframe):
        if np.mean(blocks[block] <= 1.15 * blocks[block].min()) > 0.7:
            rows.append(block * _BLOCK + int(blocks[block].argmin()))
            break
    if rows:
        row = min(rows)
        other = times.infer_timeframe(seconds[row : row + 5])
        usual, longer = map(times.timeframe_name, (timeframe, max(other, timeframe)))
        raise InputError(
            f"The timeframes are mixed: most bars are {usual}, but the bars around "
            f"{times.format_time(seconds[row])} are {times.timeframe_name(other)}. Choose one "
            f'timeframe, such as timeframe="{longer}" (--timeframe {longer}). Shorter bars are '
            "then joined, and longer bars are left out."
        )
