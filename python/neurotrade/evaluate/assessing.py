"""`assess`: the verdict on a test of our own, or on a MetaTrader report."""

from typing import Any

from neurotrade.evaluate import result_verdict, significance
from neurotrade.evaluate.verdict import Verdict
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.trading.result import Result


def assess(
    result: Any,
    trials: int | None = None,
    *,
    resamples: int = significance.RESAMPLES,
    seed: int = 0,
) -> Verdict:
    """Judge whether a result shows an edge, or whether luck could explain it.

    An edge needs a profit after costs and good timing, and both must be better than luck. It must
    also pass without its trading at the daily rollover. Only out-of-sample bars count. Your own
    lots, columns and orders are screened for look-ahead. A portfolio is judged as a whole.

    result: The result of a back-test or a walk-forward test, an `nt.History` or an `nt.Audit`.
    trials: How many strategies, settings or seeds you tried on these bars before you chose this
        one. By default 1, or the number of columns of lots that were back-tested together. For a
        MetaTrader report, the default is the same as in `nt.audit`.
    resamples, seed: The number of bootstrap resamples, and their seed.
    """
    trials, seed = significance.checked_tries(trials), checks.seed(seed)
    resamples = significance.checked_resamples(resamples)
    if isinstance(result, Result):
        return result_verdict.judge(result, trials, resamples, seed)

    from neurotrade.evaluate.auditing import as_audit  # which needs pandas

    if found := as_audit(result):
        return found.judged(trials, resamples, seed)
    raise InputError(
        "assess takes one result of nt.backtest, nt.walk_forward, nt.read_report or nt.audit, not "
        f"{result!r:.60}. For several results, use nt.compare. A comparison and a sweep have "
        "their own .verdict."
    )
