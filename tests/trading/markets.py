"""Small hand-made and random markets for the tests of this folder."""

import numpy as np

import neurotrade as nt

MONDAY = np.datetime64("2024-01-08T00:00", "s")
FREE = {"spread": 0, "swap": (0, 0)}
SHARE = nt.Symbol("SHARE", digits=0, contract=1, min_lot=1, max_lot=None, leverage=100)


def bars_of(*rows, hours=1, start=MONDAY, **columns):
    """Each row is (open, high, low, close), or one price for a flat bar."""
    table = np.array([np.broadcast_to(row, 4) for row in rows], float)
    return nt.Bars(start + np.arange(len(rows)) * 3600 * hours, *table.T, **columns)


def rough_market(seed, count=60, level=110_000, digits=5, hours=7):
    """Whole points with gaps, wicks and a changing spread, over weekends too."""
    random = np.random.default_rng(seed)
    path = level + random.integers(-120, 121, 2 * count).cumsum()
    open, close = path[::2], path[1::2]
    high = np.maximum(open, close) + random.integers(0, 150, count)
    low = np.minimum(open, close) - random.integers(0, 150, count)
    rows = np.column_stack([open, high, low, close]) / 10**digits
    return bars_of(*rows, hours=hours, spread=random.integers(0, 30, count))


def held_targets(seed, shape, choices=(-0.3, -0.1, 0, 0.1, 0.25), change=0.25):
    """Random targets, each of which is kept for a while."""
    random = np.random.default_rng(seed)
    drawn = random.choice(choices, shape)
    rows = np.indices(drawn.shape)[0]
    latest = np.maximum.accumulate(np.where(random.random(shape) < change, rows, 0))
    return np.take_along_axis(drawn, latest, 0)
