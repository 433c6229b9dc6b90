"""`risk`: the drawdowns to expect, a prop firm's test, and the effect of higher costs."""

import dataclasses
import math
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from neurotrade.evaluate import days as daily
from neurotrade.evaluate import text
from neurotrade.evaluate.audit_verdict import usual_tries
from neurotrade.evaluate.auditing import Audit, as_audit
from neurotrade.evaluate.baselines import tries_of
from neurotrade.evaluate.days import Days
from neurotrade.evaluate.excursions import lost_by_delay
from neurotrade.evaluate.significance import RESAMPLES, checked_resamples, checked_tries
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
USUAL_DAYS = 365  # for a prop firm's test
_LONGEST = 2_600  # days of a path
_MOST_VALUES = 2 * 10**6  # days of all paths
_USUAL_RULES: dict[str, Any] = {"daily_loss": 0.05, "total_loss": 0.1}
_USUAL_TARGET = 0.1
_PERCENTILES = (5, 25, 50, 75, 95, 99)
_DAILY_MOVES = np.geomspace(0.001, 0.05, 18)  # typical daily gains at the sizes to try


@dataclass(frozen=True, repr=False)
class Risk:
    """What `nt.risk` found. Chances are from 0 to 1. A figure that cannot be computed is NaN.

    currency: The account's currency.
    days: The number of trading days that were resampled. Resampling needs at least 20.
    edge_chance: The estimated chance that the result has an edge before costs. This share of the
        simulated tests keeps the result's mean daily gain.
    drawdown_pct: The largest drawdown in a simulated test of the same length, by percentile.
    under_water_days: The longest drawdown in such a test, in calendar days, by percentile.
    actual_drawdown_pct, actual_under_water_days: The same two figures for the real test.
    rules: The prop firm's rules, in words.
    pass_chance: The chance of reaching the target in time without breaking a rule, with the lots
        that were traded.
    pass_interval: The 90% interval of that chance. It is wide if the mean daily gain is uncertain.
    pass_chance_as_recorded, pass_chance_without_edge: The chance if the mean daily gain continues,
        and the chance if the strategy has no edge and only pays its costs.
    pass_chances: `pass_chance` for other sizes. A size of 2 means twice the lots that were traded.
    best_size, best_pass_chance: The size with the highest chance, and that chance.
    net_profit: The net profit of the whole test.
    costs: What the spread, the commission and the swap added to the profit. A cost is negative.
    profit_at_costs: The net profit if each cost were 1.5 times and 2 times as high.
    late_profit: The net profit if each trade were entered one bar later.
    notes: Warnings about these figures.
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
        return self._drawdown_facts | self.firm_facts | self.cost_facts

    @property
    def _drawdown_facts(self) -> dict[str, str]:
        falls, waits = self.drawdown_pct, self.under_water_days
        if not falls:
            return {}
        return {
            "Largest drawdown": f"{self.actual_drawdown_pct:.1f}% in this test. Expect "
            f"{falls[50]:.1f}%, and {falls[95]:.1f}% in a bad case (1 in 20)",
            "Longest drawdown": f"{self.actual_under_water_days:,.0f} days in this test. Expect "
            f"{waits[50]:,.0f}, and {waits[95]:,.0f} in a bad case (1 in 20)",
        }

    @property
    def firm_facts(self) -> dict[str, str]:
        """Internal: the facts of the prop firm's test."""
        if not self.pass_chances:
            return {}
        chance, (low, high) = f"{self.pass_chance:.0%}", self.pass_interval
        if high - low >= 0.015:
            chance += f" (it could be {low:.0%} to {high:.0%})"
        elif high < 0.005 and self.best_size > 1:
            chance += " (the lots are too small to reach the target)"
        return {
            "Prop-firm rules": self.rules,
            "Chance of passing": chance,
            "If the result repeats": f"{self.pass_chance_as_recorded:.0%} chance of passing",
            "Without an edge": f"{self.pass_chance_without_edge:.0%} chance of passing",
            "Best size": self._best_size(),
        }

    @property
    def cost_facts(self) -> dict[str, str]:
        """Internal: the net profit at higher costs and with late entries."""
        changed = {f"At {n:g} times the costs": money for n, money in self.profit_at_costs.items()}
        if not math.isnan(self.late_profit):
            changed["Entering one bar late"] = self.late_profit
        return {
            name: f"{money:+,.2f} {self.currency} instead of {self.net_profit:+,.2f}"
            for name, money in changed.items()
        }

    def _best_size(self) -> str:
        if not self.best_pass_chance:
            return "no size passes"
        if self.edge_chance < 0.5:  # large lots then pass most often, which is no advice to give
            return "none, because an edge is unlikely. Passing would be luck at any size"
        size = "the lots traded" if self.best_size == 1 else f"{self.best_size:g} times the lots"
        return f"{size} ({self.best_pass_chance:.0%} chance of passing)"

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
    within: int = USUAL_DAYS,
    trials: int | None = None,
    resamples: int = RESAMPLES,
    seed: int = 0,
) -> Risk:
    """Estimate the drawdowns to expect, and the chance of passing a prop firm's test.

    The estimates come from simulated tests, which are made by resampling the result's days. The
    profit is also computed with higher costs and with late entries.

    result: The result of a back-test or a walk-forward test, an `nt.History` or an `nt.Audit`.
    rules: An `nt.Broker` with the firm's rules. By default the rules of the result's broker. If it
        has none, they are a daily loss of 5%, a total loss of 10% and a target of 10%.
    within: The number of calendar days in which the target must be reached.
    trials: As in `nt.assess`. With more tries, an edge is less likely.
    resamples, seed: The number of simulated tests, and their seed.
    """
    found = result if isinstance(result, Result) else as_audit(result)
    if found is None:
        raise InputError(
            "risk takes one result of nt.backtest, nt.walk_forward, nt.read_report or nt.audit, "
            f"not {result!r:.60}."
        )
    within, seed = checks.whole_number("within", within, 1, 3_650), checks.seed(seed)
    trials, resamples = checked_tries(trials), checked_resamples(resamples)
    track = Track.of_result(found) if isinstance(found, Result) else found.track
    return estimate(found, track, rules, within, trials, resamples, seed)


def estimate(
    result: Result | Audit,
    track: Track,
    rules: Broker | None,
    within: int,
    trials: int | None,
    resamples: int,
    seed: int,
) -> Risk:
    """`risk` with checked arguments. The report has the track already, and passes it in."""
    rules = _with_usual_rules(as_broker(result.broker if rules is None else rules))
    trials, doubt, notes = _circumstances(result, track, trials)
    first = track.first_unseen * (track.first_unseen < len(track.seconds))
    days = Days.of(
        track, slice(first, _last_row(result, track, first)), _dates(track, rules.firm_zone)
    )

    made = float(track.equity[-1]) - track.deposit
    paid = sum(min(cost, 0) for cost in track.costs.values())
    lost = lost_by_delay(track)
    has_bars = len(lost) and np.isnan(lost).mean() <= 0.05
    figures = Risk(
        currency=track.currency,
        days=len(days.gains),
        net_profit=round(made, 2),
        costs=track.costs,
        profit_at_costs={factor: round(made + (factor - 1) * paid, 2) for factor in (1.5, 2)},
        late_profit=round(made - float(np.nansum(lost)), 2) if has_bars else math.nan,
        rules=_in_words(rules, within),
        notes=notes,
    )
    if len(days.gains) < LEAST_DAYS or not days.gains.any():
        notes.append(
            f"To estimate drawdowns, the test needs trades and at least {LEAST_DAYS} trading days."
        )
        return figures
    edge = 0.0 if doubt else days.chance_of_edge(trials)
    if doubt:
        notes.append(f"The estimates assume that there is no edge, because {doubt}.")
    drawdowns = _drawdowns(days, track.compounds, edge, resamples, seed)
    chances = _chances(days, rules, within, edge, resamples, seed)
    return dataclasses.replace(figures, edge_chance=edge, **drawdowns, **chances)


def _circumstances(result: Any, track: Track, trials: int | None) -> tuple[int, str, list[str]]:
    """The number of tries, any reason to distrust the mean daily gain, and the notes."""
    notes, doubt = [], ""
    if isinstance(result, Result):
        usual = tries_of(result)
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
    return trials or usual, doubt, notes


def _last_row(result: Any, track: Track, first: int) -> int | None:
    """The row at which ruin or a rule stopped the trading. Later idle days would hide the risk."""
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


def _drawdowns(
    days: Days, compounds: bool, edge: float, resamples: int, seed: int
) -> dict[str, Any]:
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
