"""`risk`: what else could have happened, and what it would take to spoil a result."""

import dataclasses
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from neurotrade.evaluate import days as daily
from neurotrade.evaluate import text
from neurotrade.evaluate.audit_verdict import usual_tries
from neurotrade.evaluate.auditing import as_audit
from neurotrade.evaluate.days import Days
from neurotrade.evaluate.excursions import lost_by_delay
from neurotrade.evaluate.track import Track
from neurotrade.evaluate.warning_signs import HIDING_RISK
from neurotrade.market.times import DAY
from neurotrade.market.validation import Floats, Seconds
from neurotrade.runtime import checks, notebook
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker, as_broker
from neurotrade.trading.result import Result
from neurotrade.trading.rules import day_starts

LEAST_DAYS = 20
_LONGEST = 2_600  # days of a path
_MOST_VALUES = 2 * 10**6  # days of all paths
_USUAL_RULES: dict[str, Any] = {"daily_loss": 0.05, "total_loss": 0.1}
_USUAL_TARGET = 0.1
_PERCENTILES = (5, 25, 50, 75, 95, 99)
_DAILY_MOVES = np.geomspace(0.001, 0.05, 18)  # the sizes that are tried give about these


@dataclass(frozen=True, repr=False)
class Risk:
    """What `nt.risk` found. Chances are from 0 to 1, and a figure that there is none of is NaN.

    currency: That of the account.
    days: The trading days that were resampled. With fewer than 20 there is no resampling.
    edge_chance: The share of the resampled records that keep the record's mean before costs.
    drawdown_pct: The largest drawdown in a record as long as this one, by percentile.
    under_water_days: The same for the longest time under an earlier peak, in calendar days.
    actual_drawdown_pct, actual_under_water_days: Those of the record itself.
    rules: The prop firm's, in words.
    pass_chance: That of reaching the target in time without breaking a rule, at the size traded.
    pass_interval: Where that lies nine times in ten, given how little a record tells of its mean.
    pass_chance_as_recorded, pass_chance_without_edge: The chance if the record's mean is the true
        one, and if only the costs are.
    pass_chances: `pass_chance` for other sizes, each a multiple of the size traded.
    best_size, best_pass_chance: The one of those with the highest chance, and that chance.
    net_profit: The money made in the whole test.
    costs: What the spread, the commission and the swap added to it. A cost is negative.
    profit_at_costs: The net profit if each cost were 1.5 and 2 times as high.
    late_profit: The net profit if each trade were entered one bar later.
    notes: What a reader of these must know.
    """

    currency: str
    days: int
    net_profit: float
    costs: dict[str, float]
    profit_at_costs: dict[float, float]
    late_profit: float
    rules: str
    notes: list[str]
    edge_chance: float = math.nan
    drawdown_pct: dict[int, float] = field(default_factory=dict)
    under_water_days: dict[int, float] = field(default_factory=dict)
    actual_drawdown_pct: float = math.nan
    actual_under_water_days: float = math.nan
    pass_chance: float = math.nan
    pass_interval: tuple[float, float] = (math.nan, math.nan)
    pass_chance_as_recorded: float = math.nan
    pass_chance_without_edge: float = math.nan
    pass_chances: dict[float, float] = field(default_factory=dict)
    best_size: float = math.nan
    best_pass_chance: float = math.nan

    @property
    def facts(self) -> dict[str, str]:
        """The figures in words."""
        facts, currency = {}, self.currency
        if falls := self.drawdown_pct:
            waits, (low, high) = self.under_water_days, self.pass_interval
            size = (
                "the size traded" if self.best_size == 1 else f"{self.best_size:g} times the lots"
            )
            facts = {
                "Largest drawdown": f"{self.actual_drawdown_pct:.1f}% here. Expect "
                f"{falls[50]:.1f}%, and {falls[95]:.1f}% in a bad case (1 in 20)",
                "Longest drawdown": f"{self.actual_under_water_days:,.0f} days here. Expect "
                f"{waits[50]:,.0f}, and {waits[95]:,.0f} in a bad case (1 in 20)",
                "Prop-firm rules": self.rules,
                "Chance of passing": f"{self.pass_chance:.0%}"
                + f" (it could be {low:.0%} to {high:.0%})" * (high - low >= 0.015),
                "If the result repeats": f"{self.pass_chance_as_recorded:.0%} chance of passing",
                "Without an edge": f"{self.pass_chance_without_edge:.0%} chance of passing",
                "Best size": f"{size} ({self.best_pass_chance:.0%} chance of passing)"
                if self.best_pass_chance
                else "no size passes",
            }
        changed = {f"At {n:g} times the costs": money for n, money in self.profit_at_costs.items()}
        if not math.isnan(self.late_profit):
            changed["Entering one bar late"] = self.late_profit
        return facts | {
            name: f"{money:+,.2f} {currency} instead of {self.net_profit:+,.2f}"
            for name, money in changed.items()
        }

    def to_dict(self) -> dict[str, Any]:
        """The figures as plain values."""
        return dataclasses.asdict(self)

    def __repr__(self) -> str:
        return "\n".join([text.facts(self.facts), *self.notes])

    def _repr_html_(self) -> str:
        return notebook.block(notebook.facts(self.facts), notebook.remarks(self.notes))


def risk(
    result: Any,
    rules: Broker | None = None,
    *,
    within: int = 365,
    trials: int | None = None,
    resamples: int = 2_000,
    seed: int = 0,
) -> Risk:
    """Resample a result's days for its drawdowns and its chance of passing a prop firm's rules, and
    price it at higher costs and with late entries.

    result: That of a back-test or a walk-forward test, an `nt.History` or an `nt.Audit`.
    rules: A broker with the firm's rules. By default those of the result's broker, or else a daily
        loss of 5%, a total loss of 10% and a target of 10%.
    within: The calendar days in which the target must be reached.
    trials: As in `nt.assess`. The more there were, the less the record's mean is believed.
    resamples, seed: Those of the bootstrap.
    """
    found = None if isinstance(result, Result) else as_audit(result)
    if not (found or isinstance(result, Result)):
        raise InputError(
            "risk takes one result of nt.backtest or nt.walk_forward, or a report from "
            f"nt.read_report or nt.audit, not {result!r:.60}."
        )
    return risk_of(
        found or result,
        found.track if found else Track.of_result(result),
        rules,
        within,
        trials,
        resamples,
        seed,
    )


def risk_of(
    result: Any,
    track: Track,
    rules: Broker | None = None,
    within: int = 365,
    trials: int | None = None,
    resamples: int = 2_000,
    seed: int = 0,
) -> Risk:
    """`risk`, for a result or an audit whose track is there."""
    within, seed = checks.whole_number("within", within, 1, 3_650), checks.seed(seed)
    resamples = checks.whole_number("resamples", resamples, 100, 1_000_000)
    rules = _with_usual_rules(as_broker(result.broker if rules is None else rules))
    trials, doubt, notes = _circumstances(result, track, trials)
    first = track.first_unseen * (track.first_unseen < len(track.seconds))
    days = Days.of(
        track, slice(first, _last_row(result, track, first)), _dates(track, rules.firm_zone)
    )

    made, paid = (
        float(track.equity[-1]) - track.deposit,
        sum(min(c, 0) for c in track.costs.values()),
    )
    lost = lost_by_delay(track)
    figures = Risk(
        track.currency,
        len(days.gains),
        round(made, 2),
        track.costs,
        {factor: round(made + (factor - 1) * paid, 2) for factor in (1.5, 2)},
        math.nan
        if not len(lost) or np.isnan(lost).mean() > 0.05
        else round(made - float(np.nansum(lost)), 2),
        _in_words(rules, within),
        notes,
    )
    if len(days.gains) < LEAST_DAYS or not days.gains.any():
        notes.append(
            f"To estimate drawdowns, the test needs trades and at least {LEAST_DAYS} trading days."
        )
        return figures
    edge = 0.0 if doubt else days.chance_of_edge(trials)
    if doubt:
        notes.append(f"The estimates assume that there is no edge, because {doubt}.")
    spreads, chances = (
        _spreads(days, track.compounds, edge, resamples, seed),
        _chances(days, rules, within, edge, resamples, seed),
    )
    return dataclasses.replace(figures, edge_chance=edge, **spreads, **chances)


def _circumstances(result: Any, track: Track, trials: int | None) -> tuple[int, str, list[str]]:
    """The tries, why the record's mean says nothing if it does not, and the notes."""
    notes, doubt = [], ""
    if isinstance(result, Result):
        usual = max(part.record.trials for part in result.by_symbol.values())
        if track.first_unseen == len(track.seconds):
            doubt = "the model was trained on these bars"
        if result.breach is not None or result.target_reached is not None:
            notes.append(
                "A prop firm's rule ended the trading early. Run the test without the rules, and "
                "give the rules to nt.risk."
            )
        if result.ledger.ruined or "no margin" in result.rejections:
            notes.append(
                "The account ran out of money. Test with a larger deposit to see the whole risk."
            )
    else:
        usual = result.trials or usual_tries(result.replay)
        if result.history.discrepancies or result.flatteries.keys() & set(HIDING_RISK):
            doubt = "the report may hide its risk"
            notes.append(
                "A rare large loss may be missing from the report, and so from these figures."
            )
        if result.on_bars < 1:
            notes.append(
                "Trades without bars do not show their worst moments, so the real risk is higher."
            )
    return (
        checks.whole_number("trials", usual if trials is None else trials, 1, 10**12),
        doubt,
        notes,
    )


def _last_row(result: Any, track: Track, first: int) -> int | None:
    """Where the trading stopped, if it had to. The idle days after that would hide its risk."""
    if not isinstance(result, Result) or track.trades.empty:
        return None
    if not (result.ledger.ruined or result.ledger.ending or "no margin" in result.rejections):
        return None
    return max(int(track.seconds.searchsorted(result.ledger.deals["time"][-1], "right")), first + 1)


def _dates(track: Track, zone: str | None) -> Seconds:
    """The day of each row, in the firm's time zone if there are bars that show their clock."""
    if not (zone and track.charts):
        return track.seconds // DAY
    clock = min((chart.bars for chart in track.charts.values()), key=lambda bars: bars.timeframe)
    starts = day_starts(clock, zone, track.period)
    days = starts.searchsorted(track.seconds + clock.timeframe // 2, "right")
    return track.period[0] // DAY - 2 + days


def _with_usual_rules(broker: Broker) -> Broker:
    limits = {} if broker.daily_loss or broker.total_loss else _USUAL_RULES
    return broker.replace(**limits, profit_target=broker.profit_target or _USUAL_TARGET)


def _in_words(rules: Any, within: int) -> str:
    trailing = f" from the highest {rules.trailing_loss}" if rules.trailing_loss else " in total"
    limits = {" in a day": rules.daily_loss, trailing: rules.total_loss}
    losses = " or ".join(f"{100 * share:g}%{how}" for how, share in limits.items() if share)
    target = f"{100 * rules.profit_target:g}% within {text.counted(within, 'day')}"
    return f"make {target}, and never lose {losses}"


def _spreads(days: Days, compounds: bool, edge: float, resamples: int, seed: int) -> dict[str, Any]:
    length = min(len(days.gains), _LONGEST)
    count = min(resamples, _MOST_VALUES // length)
    shifts = days.likely_shifts(count, edge, seed)

    def measure(paths: daily.Paths) -> Floats:
        falls, waits = daily.drawdowns(paths), daily.days_under_water(paths)
        # If the lots follow the balance, a loss makes the next losses smaller.
        falls = -np.expm1(-falls) if compounds else falls
        return np.array([100 * falls, waits * 365.25 / days.per_year])

    drawn = daily.measured(measure, days.levels, days.drawn(count, length, seed), shifts)
    falls, waits = np.percentile(drawn, _PERCENTILES, axis=1).T
    fall, wait = measure(daily.Paths(days.levels))[:, 0].tolist()
    return {
        "drawdown_pct": dict(zip(_PERCENTILES, falls.tolist(), strict=True)),
        "under_water_days": dict(zip(_PERCENTILES, waits.round().tolist(), strict=True)),
        "actual_drawdown_pct": fall,
        "actual_under_water_days": round(wait),
    }


def _chances(
    days: Days, rules: Broker, within: int, edge: float, resamples: int, seed: int
) -> dict[str, Any]:
    length = max(1, round(within * days.per_year / 365.25))
    count, moves = min(resamples, _MOST_VALUES // length), math.sqrt(np.mean(np.square(days.gains)))
    sizes = np.union1d([float(f"{size:.2g}") for size in _DAILY_MOVES / moves], [1.0])
    shifts = days.likely_shifts(count, edge, seed)
    drawn = days.drawn(count, length, seed)

    def chances_at(sizes: Floats, shifts: Any) -> Floats:
        passes = partial(daily.passes, rules=rules, sizes=sizes)
        return daily.measured(passes, days.levels, drawn, shifts).mean(axis=1)

    chances = chances_at(sizes, shifts)
    # Without an edge all the shifts are the same, so several of these four are equal.
    others = 0.0, days.to_no_edge, *np.quantile(shifts, [0.05, 0.95]).tolist()
    by_shift = {shift: float(chances_at(np.ones(1), shift)[0]) for shift in set(others)}
    recorded, without, *ends = map(by_shift.__getitem__, others)
    by_size = dict(zip(sizes.tolist(), chances.tolist(), strict=True))
    return {
        "pass_chance": by_size[1.0],
        "pass_interval": (min(*ends, by_size[1.0]), max(*ends, by_size[1.0])),
        "pass_chance_as_recorded": recorded,
        "pass_chance_without_edge": without,
        "pass_chances": by_size,
        "best_size": float(sizes[chances.argmax()]),
        "best_pass_chance": float(chances.max()),
    }
