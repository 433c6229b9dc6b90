"""The numbers behind the charts, cut down to what a browser draws at once. `page.js` draws them."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.evaluate.comparison import Comparison
from neurotrade.evaluate.risk import Risk
from neurotrade.evaluate.sweeps.ranking import describe
from neurotrade.evaluate.sweeps.result import SweepResult
from neurotrade.evaluate.track import Track
from neurotrade.market import times
from neurotrade.market.validation import Floats, Seconds
from neurotrade.trading.display import falls, outline
from neurotrade.trading.result import Result

MOST_SYMBOLS = 40  # in the table of correlations
MOST_CANDIDATES = 20
MOST_RIVALS = 8
_EQUAL_RISK_PCT = 10  # the yearly volatility that compared results are drawn at
_WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")

Numbers = dict[str, Any]


def equity(
    track: Track, unseen: int, names: tuple[str, str], trained: Result | None
) -> list[Numbers]:
    """The parts before and from the row `unseen`, under these names. A walk-forward's first
    training period comes before them, moved to end at the deposit.
    """
    curve = track.seconds, track.equity, falls(track.equity, track.worst, track.deposit)
    parts: list[Any] = [
        (True, *(line[:unseen] for line in curve)),
        (False, *(line[unseen:] for line in curve)),
    ]
    if trained:
        closes, worst = trained.ledger.equity, trained.ledger.worst_cents / 100
        moved = closes - closes[-1] + track.deposit
        parts.insert(0, (True, trained.seconds, moved, falls(closes, worst, track.deposit)))
    return [
        {
            "seen": seen,
            "name": names[not seen],
            "equity": _dated(seconds, closes),
            "drawdown": _dated(seconds, depths),
        }
        for seen, seconds, closes, depths in parts
        if len(seconds)
    ]


def balance(track: Track) -> Numbers:
    return _dated(track.seconds, track.balance)


def closes(track: Track) -> Numbers:
    return _dated(track.seconds, track.equity)


def periods(track: Track, unseen: int) -> Numbers:
    """The change of equity in each month, and the trades' results by when they were opened."""
    trades, months = track.trades, track.seconds.astype("M8[s]").astype("M8[M]")
    names = np.arange(months[0], months[-1] + 1).astype(str).tolist()
    gains = np.diff(track.equity, prepend=track.deposit)
    opened = track.opened
    seen = track.seconds.searchsorted(opened, "right") <= unseen
    days = (opened // times.DAY + 3) % 7  # 1970 began on a Thursday
    money = (trades["result"] + trades["entry_commission"]).to_numpy()
    return {
        "month": _totals(
            names, (months - months[0]).astype(int), gains, np.arange(len(gains)) < unseen
        ),
        "weekday": _totals(list(_WEEKDAYS[: days.max(initial=4) + 1]), days, money, seen),
        "hour": _totals(list(map(str, range(24))), opened // times.HOUR % 24, money, seen),
    }


def symbols(track: Track, result: Any) -> Numbers | None:
    """The profits of those with the most trades, and the correlations between them."""
    if len(track.gains) < 2:
        return None
    counts = track.trades["symbol"].value_counts()
    names = sorted(sorted(track.gains, key=lambda name: -counts.get(name, 0))[:MOST_SYMBOLS])
    alike = result.correlations.loc[names, names].dropna(how="all").dropna(axis=1, how="all")
    alike = alike.round(2).astype(object)
    lines = ((name, *track.gains[name]) for name in names)
    return {
        "lines": [
            {"name": name, **_dated(seconds, gains.cumsum(), 200)} for name, seconds, gains in lines
        ],
        "names": list(alike.index) * (len(alike) > 1),
        "correlations": alike.where(alike.notna(), None).to_numpy().tolist(),
    }


def risk(found: Risk) -> Numbers | None:
    if not found.pass_chances:
        return None
    return {
        "sizes": list(found.pass_chances),
        "chances": [round(100 * chance, 1) for chance in found.pass_chances.values()],
    }


def training(model: Any) -> list[Numbers]:
    curves = model.training_curves() if hasattr(model, "training_curves") else {}
    lines = []
    for name, curve in curves.items():
        values = np.asarray(curve, float)
        if len(steps := np.flatnonzero(np.isfinite(values))):
            steps = steps[outline(values[steps])]
            title = str(name).replace("_", " ")
            lines.append({"name": title, "x": (steps + 1).tolist(), "y": values[steps].tolist()})
    return lines


def sweep(result: SweepResult) -> Numbers:
    rows = [row for row in result.trial_rows if math.isfinite(row["sharpe_ratio"])]
    seeds = [
        {
            "name": f"#{best['rank']}",
            "label": describe(best),
            "median": best["median_sharpe"] if math.isfinite(best["median_sharpe"]) else None,
            "values": [row["sharpe_ratio"] for row in rows if row["rank"] == best["rank"]],
        }
        for best in result.ranking_rows[:MOST_CANDIDATES]
    ]
    rows = [row for row in rows if math.isfinite(row["training_sharpe"])]
    trained, tested = (
        1 + np.argsort([-row[name] for row in rows], kind="stable").argsort()
        for name in ("training_sharpe", "sharpe_ratio")
    )
    shown = slice(None, None, 1 + len(rows) // 2_000)
    return {
        "seeds": seeds,
        "trained": trained[shown].tolist(),
        "tested": tested[shown].tolist(),
        "labels": [describe(row) for row in rows[shown]],
        "axes": ["In-sample rank (1 is best)", "Out-of-sample rank"],
        "later": result.later_ranks.round(2).tolist(),
    }


def rivals(comparison: Comparison) -> list[Numbers]:
    """The profit of the best few and of buy-and-hold, each scaled to the same volatility."""
    lines = []
    best = list(comparison.results.items())[:MOST_RIVALS]
    for name, result in [*best, ("Buy and hold", comparison.held)]:
        gains = np.diff(result.ledger.equity, prepend=result.broker.deposit)
        years = np.ptp(result.seconds) / (365.25 * times.DAY)
        volatility = math.sqrt(np.square(gains).sum() / (years or 1))
        profit = gains.cumsum() * _EQUAL_RISK_PCT / (volatility or 1)
        lines.append({"name": name, **_dated(result.seconds, profit)})
    return lines


def _dated(seconds: Seconds, values: Floats, buckets: int = 1_000) -> Numbers:
    rows = outline(values, buckets)
    return {"x": seconds[rows].astype("M8[s]").astype(str).tolist(), "y": _money(values[rows])}


def _totals(names: list[str], groups: NDArray[Any], money: Floats, seen: NDArray[Any]) -> Numbers:
    sums = {
        part: _money(np.bincount(groups[chosen], money[chosen], len(names)))
        for part, chosen in (("seen", seen), ("unseen", ~seen))
        if chosen.any()
    }
    return {"names": names, **sums}


def _money(values: NDArray[Any]) -> list[float]:
    return values.round(2).tolist()
