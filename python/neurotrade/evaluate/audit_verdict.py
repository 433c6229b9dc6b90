"""The verdict on a MetaTrader report or a list of deals."""

import math
from dataclasses import dataclass

import numpy as np

from neurotrade.evaluate import reasons, screening, significance, text
from neurotrade.evaluate.audit_gains import AuditGains, is_unexplained
from neurotrade.evaluate.baselines import YEAR
from neurotrade.evaluate.reasons import DO_NOT_TRADE, Finding
from neurotrade.evaluate.significance import LEVEL, Moments
from neurotrade.evaluate.track import Track
from neurotrade.evaluate.verdict import LEAST_TRADES, SUBJECT, Verdict, p_is
from neurotrade.evaluate.warning_signs import HIDING_RISK, at_rollover
from neurotrade.market import times
from neurotrade.trading.reports.history import History
from neurotrade.trading.reports.positions import MONEY
from neurotrade.trading.reports.replay import Replay

USUAL_TRIES = 10_000  # about one genetic optimization in MetaTrader's tester
_USUAL_DRAWDOWN = 1.25  # of a random walk, in standard deviations of its end
_RISKY_HABITS = {
    "martingale": "raises its lots when it loses (a martingale)",
    "grid": "adds to losing positions (a grid)",
    "held losers": "leaves its losing trades open",
}
_ASK_FOR_MORE = "get a report of a longer period. Several years are best"


@dataclass(frozen=True, repr=False)
class AuditVerdict(Verdict):
    """Internal: a verdict with the evidence that a MetaTrader report has.

    on_bars: The share of the trades that were replayed on bars.
    real_cost_profit: The net profit at the broker's costs; NaN without bars.
    """

    on_bars: float = 0.0
    real_cost_profit: float = math.nan

    def _further_evidence(self) -> dict[str, str]:
        other = (
            "the same positions at other times" if self.on_bars else "the trend between the deals"
        )
        stricter = {}
        if self.rollover_profit:
            stricter["Without the rollover"] = self._money(self.net_profit - self.rollover_profit)
        if self.real_cost_profit < self.net_profit:
            stricter["At real costs"] = self._money(self.real_cost_profit)
        if stricter:  # one test covers both rows
            both = " for both changes together" * (len(stricter) > 1)
            stricter[[*stricter][-1]] += f", {p_is(self.robust_p_value)}{both}"
        return {
            "Timing": f"{p_is(self.timing_p_value)}, against {other}",
            **stricter,
            "Most tries for an edge": _tries(self.tries_survived),
        }


def usual_tries(replay: Replay) -> int:
    """The number of tries to allow for if the user gives none."""
    history = replay.history
    return 1 if history.is_live or history.unseen_from is not None else USUAL_TRIES


def judge(
    replay: Replay,
    track: Track,
    warning_signs: dict[str, str],
    trials: int | None,
    resamples: int,
    seed: int,
) -> Verdict:
    history, tries = replay.history, trials or usual_tries(replay)
    first = 0 if history.unseen_from is None else min(track.first_unseen, len(track.seconds) - 1)
    since = int(track.seconds[first])
    actual = AuditGains.of(replay, track, since)
    nightly, later = at_rollover(replay), replay.fills["time"] >= since
    robust = AuditGains.of(replay, track, since, nightly)
    trades = track.trades[track.trades["exit_time"] >= np.datetime64(since, "s")]
    # The tester saw every tick, so its drawdown shows a risk that the deals may hide.
    stated = 0 if first else _stated_drawdown(replay, track) / _USUAL_DRAWDOWN
    profit_p, timing_p, *robust_ps = (
        gains.p_value(series, resamples, seed, stated**2 * (gains is actual))
        for gains in (actual, robust)
        for series in (gains.profit, gains.timing)
    )

    money, days = actual.profit * actual.capital / 100, actual.daily(actual.profit)
    sums = significance.resampled_sums(actual.daily(money), resamples, seed)
    profit = round(float(money.sum()), 2)
    low, high = np.quantile(sums, [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    start = track.paid_in[first] + (track.equity[first - 1] - track.deposit) * bool(first)
    percent = 100 / max(start, float(np.median(track.paid_in)), 0.01)
    years = max(history.period[1] - (since if first else history.period[0]), 1) / YEAR
    extra = replay.fills["extra"][later].sum()
    by_night = replay.fills[MONEY][nightly & later].to_numpy().sum()
    bars = sum(int((one.bars.seconds >= since).sum()) for one in replay.prices.values())
    figures = AuditVerdict(
        "no evidence",
        "",
        tries,
        track.currency,
        p_value=min(1.0, tries * max(profit_p, timing_p, *robust_ps)),
        profit_p_value=profit_p,
        timing_p_value=timing_p,
        robust_p_value=max(robust_ps),
        rollover_profit=round(float(by_night), 2),
        bars=bars,
        trades=len(trades),
        net_profit=profit,
        profit_interval=(low, high),
        return_pct=float(profit * percent),
        return_interval_pct=(float(low * percent), float(high * percent)),
        long_share=float((trades["side"] == "long").mean()),
        sharpe_ratio=float(days.sum()) / (math.sqrt(float(days @ days) * years) or math.nan),
        deflated_sharpe=significance.deflated_sharpe(Moments.of(days), tries),
        detectable_sharpe=significance.detectable_sharpe(years, tries),
        on_bars=float((trades["exit_bar"] >= 0).mean()),
        real_cost_profit=round(profit - float(extra), 2) if replay.prices else math.nan,
    )
    score = float(days.sum()) / (float(days.std()) * math.sqrt(len(days)) or math.inf)
    too_good = not history.is_live and score > screening.honest_score(years, len(trades))
    too_good = too_good and is_unexplained(replay, years)
    hidden = [name for name in HIDING_RISK if name in warning_signs]
    return _finding(figures, history, hidden, years, too_good, trials is None).with_figures(figures)


def _stated_drawdown(replay: Replay, track: Track) -> float:
    """The equity drawdown that the report states, as a share of the capital."""
    reported = replay.history.reported
    if track.compounds:
        return reported.get("equity_dd_relative_pct", 0) / 100
    return reported.get("equity_dd_maximal", 0) / float(track.capital_at(track.seconds[:1])[0])


def _tries(count: int) -> str:
    if not count:
        return "none (the tests fail even if this was the only try)"
    return "over a billion" if count > 10**9 else f"{count:,} (with more, luck could explain it)"


def _what_it_did(figures: Verdict, history: History) -> str:
    subject, trades = "the account", text.counted(figures.trades, "trade")
    if history.kind == "deals":
        subject = SUBJECT
    elif not history.is_live:
        subject, trades = "the Expert Advisor", f"{trades} in the tester"
    if history.unseen_from is not None:
        date = times.format_time(history.unseen_from.astype(int)).removesuffix(" 00:00")
        trades = f"{text.counted(figures.trades, 'out-of-sample trade')} since {date}"
    return f"{subject} {reasons.made(figures.net_profit, figures.currency)} in {trades}"


def _hidden_risks(hidden: list[str]) -> str:
    """One or two sentences that continue a reason."""
    found = ""
    if habits := [_RISKY_HABITS[name] for name in hidden if name in _RISKY_HABITS]:
        found += f". It {' and '.join(habits[:2])}"
        found += ". Such trading can win for a long time, and then lose the whole account at once"
    if "impossible fills" in hidden:
        found += ". Some of its deals have prices that the bars never reached"
    return found


def _finding(
    figures: AuditVerdict,
    history: History,
    hidden: list[str],
    years: float,
    too_good: bool,
    assumed: bool,
) -> Finding:
    """`hidden` names the warning signs that hide a risk. `assumed` means that nobody gave tries."""
    did, risks = _what_it_did(figures, history), _hidden_risks(hidden)
    if history.discrepancies:
        reason = f"{did}. But the report's figures do not agree with each other, so it may have "
        reason += "been changed"
        return Finding(
            "suspect", reason, f"{DO_NOT_TRADE}. Get the original report from MetaTrader"
        )
    if figures.trades < LEAST_TRADES:
        advice = DO_NOT_TRADE if hidden else _ASK_FOR_MORE
        return Finding("too little data", reasons.too_few_trades(did) + risks, advice)
    if figures.tries_survived and hidden:
        advice = f"{DO_NOT_TRADE}. The report may not show the real risk"
        if hidden == ["impossible fills"]:
            advice = "audit it again with bars from the same broker. If the prices still differ, "
            advice += DO_NOT_TRADE
        return Finding("suspect", did + risks, advice)
    if figures.p_value <= LEVEL and too_good:
        reason = (
            f"{did}. That is too good to be true. An Expert Advisor can read the tester's prices "
            "in advance, or profit from ticks that the tester invented"
        )
        return Finding("suspect", reason, "run it on a demo account, and audit that account")
    if figures.tries_survived:
        return _depends_on_tries(did, figures, history, assumed)
    if reasons.is_too_short(figures, years) and figures.profit_p_value > LEVEL and not hidden:
        return Finding("too little data", reasons.too_short(did, figures, years), _ASK_FOR_MORE)
    if figures.net_profit <= 0:
        return Finding("no evidence", did + risks, DO_NOT_TRADE)
    return Finding("no evidence", _why_no_edge(did, figures, history) + risks, DO_NOT_TRADE)


def _depends_on_tries(did: str, figures: AuditVerdict, history: History, assumed: bool) -> Finding:
    """The result would be an edge as the only try."""
    count = figures.tries_survived
    what = "accounts or strategies" if history.is_live else "settings on these prices"
    limit = f"the best of at most {count:,} {what}" if count > 1 else "the only try"
    if figures.p_value <= LEVEL:
        reason = reasons.edge(did, figures)
        if count <= 10**9:
            reason += f". The result is an edge only if it was {limit}"
        advice = "run it on your own demo account before you risk money"
        if not (figures.on_bars or history.is_live):
            advice = (
                f"audit it again with the bars of its symbols, to test real costs. Then {advice}"
            )
        return Finding("edge", reason, advice)
    reason = f"{did}. That is an edge only if it was {limit}. "
    if not assumed:
        reason += f"You gave {figures.trials:,} tries"
        return Finding(
            "no evidence", reason, f"{DO_NOT_TRADE} yet. First {reasons.TEST_ON_NEW_BARS}"
        )
    reason += (
        "The report does not say how many settings were tried. The verdict assumes "
        f"{USUAL_TRIES:,}, which is about one optimization in MetaTrader"
    )
    advice = (
        "if you know the number of tries, give it with trials= (--trials). If you know the date "
        "after which the settings did not change, give it with unseen_from= (--unseen-from)"
    )
    return Finding("no evidence", reason, advice)


def _why_no_edge(did: str, figures: AuditVerdict, history: History) -> str:
    """The reason for a profit that is not an edge even as the only try."""
    if figures.profit_p_value > LEVEL:
        return reasons.luck(did, figures.profit_p_value)
    if not history.fills["opens"].any():
        return f"{did}. But the list has only exits, and the test of timing needs the entries too"
    if figures.timing_p_value > LEVEL:
        return reasons.trend(did, figures.timing_p_value)
    changes = ["without its trades at the daily rollover"] * bool(figures.rollover_profit)
    changes += ["at real costs"] * (figures.real_cost_profit < figures.net_profit)
    return (
        f"{did}. But {' and '.join(changes) or 'in a stricter test'}, the result is not an edge "
        f"{reasons.chance(figures.robust_p_value)}"
    )
