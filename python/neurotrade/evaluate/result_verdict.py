"""The verdict on a back-test or a walk-forward test."""

import math
from collections.abc import Collection, Iterable

import numpy as np

from neurotrade._core import broker as core
from neurotrade.evaluate import reasons, screening, significance, text
from neurotrade.evaluate.account_gains import AccountGains
from neurotrade.evaluate.baselines import (
    first_unseen,
    held_beside,
    seconds_in,
    tries_of,
    years_in,
    years_of,
)
from neurotrade.evaluate.gains import Gains
from neurotrade.evaluate.reasons import DO_NOT_TRADE, Finding
from neurotrade.evaluate.significance import LEVEL, Moments
from neurotrade.evaluate.verdict import LEAST_TRADES, SUBJECT, Verdict
from neurotrade.trading.result import ARRAY_OR_ORDERS, Result

_FEW_TRIES = 20  # as many as a user makes without counting them


def judge(result: Result, trials: int | None, resamples: int, seed: int) -> Verdict:
    parts, currency = result.by_symbol, result.broker.currency
    trials, first = trials or tries_of(result), first_unseen(result)
    if first == len(result.seconds):
        reason = "the model was trained on these bars, so its result on them proves nothing"
        advice = "test the model on later bars, or run a walk-forward test"
        return Verdict("too little data", reason, trials, currency, advice=advice)

    actual = AccountGains.of(result, int(result.seconds[first]))
    deposit, gains = round(result.broker.deposit * 100), actual.profit
    equity = np.append(deposit, result.ledger.equity_cents)[first:]
    sides = np.concatenate([part.trades["side"] for part in actual.parts.values()])
    sums = significance.resampled_sums(gains, resamples, seed)
    profit_p, timing_p = actual.p_values(sums)
    calm, hours = actual.without_rollover()
    robust, robust_p = calm.at_least_floor(), max(profit_p, timing_p)
    if robust is not actual:
        # The resampling can only raise a p-value, so it is spent where that matters.
        matters = trials * robust_p <= LEVEL
        resampled = significance.resampled_sums(robust.profit, resamples, seed) if matters else None
        robust_p = max(robust.p_values(resampled))

    profit, years = float(gains.sum()), years_in(result, first)
    low, high = np.quantile(sums, [LEVEL / 2, 1 - LEVEL / 2]).tolist()
    percent = 100 / float(equity[0]) if equity[0] > 0 else math.nan
    # For each symbol, what one more point on every trade would have cost, and its spread.
    points = [float(g.worths.mean() * g.trades["steps"].sum()) for g in actual.parts.values()]
    spreads = [parts[name].record.mean_spread for name in actual.parts]
    margin = profit / (sum(points) or math.nan)
    held, _ = held_beside(result, first)
    figures = Verdict(
        "no evidence",
        "",
        trials,
        currency,
        p_value=min(1.0, trials * max(profit_p, timing_p, robust_p)),
        profit_p_value=profit_p,
        timing_p_value=timing_p,
        robust_p_value=robust_p,
        rollover_profit=round(profit - float(calm.profit.sum())) / 100,
        bars=len(equity) - 1,
        trades=len(sides),
        net_profit=profit / 100,
        profit_interval=(low / 100, high / 100),
        return_pct=profit * percent,
        return_interval_pct=(low * percent, high * percent),
        buy_and_hold=(float(held.ledger.equity_cents[-1]) - deposit) / 100,
        long_share=int(np.count_nonzero(sides > 0)) / (len(sides) or math.nan),
        cost_margin=margin,
        break_even_spread=spreads[0] + margin if len(parts) == 1 else math.nan,
        break_even_factor=1 + profit / (float(np.dot(points, spreads)) or math.nan),
        sharpe_ratio=core.sharpe_ratio(equity[0], equity[1:], seconds_in(result, first)),
        deflated_sharpe=significance.deflated_sharpe(Moments.of(gains), trials),
        detectable_sharpe=significance.detectable_sharpe(years, trials),
    )
    by_floor = robust is not calm and trials * max(calm.p_values(None)) <= LEVEL
    flat = float(np.mean([part.record.abstained / len(part.bars) for part in parts.values()]))
    if figures.trades < LEAST_TRADES:
        finding = _stayed_flat(figures, flat) if flat >= 0.5 else _too_few_trades(figures)
    elif figures.p_value <= LEVEL:
        finding = _suspicion(figures, result, actual) or _edge(figures, result)
    elif trials * max(profit_p, timing_p) <= LEVEL:
        finding = _needs_low_costs(figures, None if by_floor else hours)
    else:
        finding = _no_edge(figures, years)
    return finding.with_figures(figures)


def _what_it_did(figures: Verdict, subject: str = SUBJECT) -> str:
    return (
        f"{subject} {reasons.made(figures.net_profit, figures.currency)} after costs in "
        f"{text.counted(figures.trades, 'out-of-sample trade')}"
    )


def _stayed_flat(figures: Verdict, share: float) -> Finding:
    """The training found nothing to trade, so more test bars would not bring more trades."""
    reason = f"{SUBJECT} found no pattern in its training bars that would pay the costs. So it "
    reason += "did not trade" if share == 1 else f"did not trade in {share:.0%} of the test"
    if figures.trades:
        reason += f". In the rest of the test, {_what_it_did(figures, 'it')}"
    advice = (
        "try a longer history, several symbols together, or other features. Count each new test "
        "as one more try"
    )
    return Finding("no evidence", reason, advice)


def _too_few_trades(figures: Verdict) -> Finding:
    if not figures.trades:
        advice = "check the strategy's settings and look for rejected orders, or test on more bars"
        return Finding("too little data", f"{SUBJECT} made no out-of-sample trades", advice)
    advice = "test it on a longer history or on more symbols"
    return Finding("too little data", reasons.too_few_trades(_what_it_did(figures)), advice)


def _edge(figures: Verdict, result: Result) -> Finding:
    reason = reasons.edge(_what_it_did(figures), figures)
    advice = (
        "check that the costs of the test match your broker's. Then trade on a demo account "
        "before you risk money"
    )
    if (tries := figures.tries_survived) < _FEW_TRIES:
        what = "strategy or setting" if tries == 1 else "strategies or settings"
        reason += (
            f". But the evidence is weak. The result is not an edge if you tried more than {tries} "
            f"{what} on these bars"
        )
    unproven = (part.record.columns - part.bars.causal for part in result.by_symbol.values())
    if columns := frozenset().union(*unproven):
        reason += f". The edge is real only if no later prices leaked into {_named(columns)}"
        advice = f"check your own columns with nt.check_lookahead. Also {advice}"
    return Finding("edge", reason, advice)


def _needs_low_costs(figures: Verdict, rollover_hours: str | None) -> Finding:
    """It passes both tests, but fails without the rollover or else at the floor of the spread."""
    did, chance = _what_it_did(figures), reasons.chance(figures.p_value, figures.trials)
    if rollover_hours is None:
        reason = (
            f"{did}. But brokers offer such narrow spreads only with a commission, and the test "
            f"paid none. At a normal spread, the result is not an edge {chance}"
        )
        advice = "give your broker's commission with commission= (--commission), and test again"
        return Finding("no evidence", reason, advice)
    rest = reasons.made(figures.net_profit - figures.rollover_profit, figures.currency)
    reason = (
        f"{did}. Without its trades at the daily rollover, from {rollover_hours}, it {rest}. That "
        f"is not an edge {chance}. The spread widens at the rollover, so bars can show a profit "
        "that a real account would not get"
    )
    advice = "change the strategy so that it places no orders near the rollover, and test again"
    return Finding("no evidence", reason, advice)


def _no_edge(figures: Verdict, years: float) -> Finding:
    did, trials, advice = _what_it_did(figures), figures.trials, reasons.TRY_OTHERS
    if figures.tries_survived:  # only the number of tries speaks against it
        advice = f"{DO_NOT_TRADE} yet. First {reasons.TEST_ON_NEW_BARS}"
    if trials * figures.profit_p_value <= LEVEL:
        advice = f"{DO_NOT_TRADE} yet. First test it on a period with a different trend"
        return Finding("no evidence", reasons.trend(did, figures.p_value, trials), advice)
    if reasons.is_too_short(figures, years):
        advice = "test it on at least half a year of bars. Several years are better"
        return Finding("too little data", reasons.too_short(did, figures, years), advice)
    if figures.net_profit > 0:
        return Finding("no evidence", reasons.luck(did, figures.p_value, trials), advice)
    if trials * figures.timing_p_value <= LEVEL and figures.break_even_factor > 0:
        reason = f"{did}. Its timing was better than luck, but the spread took all of the gain"
        advice = f"{DO_NOT_TRADE}. Try fewer and longer trades, because they pay less spread"
        return Finding("no evidence", reason, advice)
    return Finding("no evidence", did, advice)


def _suspicion(figures: Verdict, result: Result, gains: AccountGains) -> Finding | None:
    """The first sign of look-ahead in any symbol."""
    for name, own in gains.parts.items():
        if found := _sign_of_look_ahead(result.by_symbol[name], own):
            sign, advice = found
            where = f"on {name}, " if len(result.by_symbol) > 1 else ""
            return Finding("suspect", f"{_what_it_did(figures)}. But {where}{sign}", advice)
    return None


def _sign_of_look_ahead(result: Result, gains: Gains) -> tuple[str, str] | None:
    """The sign, and how to clear it. A stream that sees only the bars cannot look ahead."""
    record, bars = result.record, gains.bars
    columns = record.columns - bars.causal
    if not (columns or record.unproven):
        return None
    held = gains.steps * gains.step_worths
    too_good = screening.is_too_good(gains.profit, held, bars, years_of(bars), len(gains.trades))
    if too_good and record.unproven and record.unproven != ARRAY_OR_ORDERS:
        columns = frozenset(bars.extra.keys() - bars.causal)  # it may have read any of them
    leaking = screening.leaking_columns(bars, columns)
    if not (too_good or leaking):
        return None
    sign = "the result is too good to be true"
    if leaking:
        name, correlation = next(iter(leaking.items()))
        sign = (
            f"the column {name!r} predicts the next moves too well (correlation {correlation:.2f})"
        )
    elif not record.unproven:
        leaking = screening.leaking_columns(bars, columns, False) or dict.fromkeys(columns, 0)
    if leaking:
        return f"{sign}. Later prices have probably leaked into {_named(leaking)}", (
            "check the function that makes the column with nt.check_lookahead. Add other symbols "
            "and timeframes only with bars.join. If the column is correct, mark it with "
            f"bars.with_causal({_listed(leaking)}) (--causal {','.join(leaking)})"
        )
    sign += (
        ". Later prices have probably leaked into the decisions. That is possible because "
        f"{record.unproven}"
    )
    if record.unproven == ARRAY_OR_ORDERS:
        return sign, (
            "check the function that makes the lots with nt.check_lookahead. If the lots are "
            "correct, pass causal=True to nt.backtest or nt.Simulation"
        )
    return sign, (
        "check the strategy with nt.check_lookahead. If the strategy is correct, set "
        "causal = True in its class"
    )


def _listed(columns: Iterable[str]) -> str:
    return ", ".join(map(repr, sorted(columns)))


def _named(columns: Collection[str]) -> str:
    return f"the column{'s' * (len(columns) > 1)} {_listed(columns)}"
