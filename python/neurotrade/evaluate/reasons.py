"""The reasons and the advice that the verdicts of a test and of an audit share.

A reason and an advice each follow a colon. So they start in lower case and lack their last full
stop. The argument `did` is the first sentence of a reason, which says what the strategy made.
"""

import dataclasses
import math
from typing import NamedTuple

from neurotrade.evaluate import text
from neurotrade.evaluate.significance import LEVEL
from neurotrade.evaluate.verdict import LEAST_TRADES, LEAST_YEARS, Outcome, Verdict, p_is

DO_NOT_TRADE = "do not risk money on this result"
TRY_OTHERS = (
    f"{DO_NOT_TRADE}. You can try a longer history, more symbols or other features. Count each "
    "new test as one more try"
)
TEST_ON_NEW_BARS = "test it on new bars that played no part in your choice"


class Finding(NamedTuple):
    outcome: Outcome
    reason: str
    advice: str

    def with_figures(self, figures: Verdict) -> Verdict:
        return dataclasses.replace(figures, **self._asdict())


def made(profit: float, currency: str) -> str:
    return f"{'lost' if profit < 0 else 'made'} {abs(profit):,.2f} {currency}"


def chance(p_value: float, trials: int = 1) -> str:
    """The p-value in brackets. One that is too high is followed by the limit."""
    tries = f", allowing for {trials:,} tries" if trials > 1 else ""
    limit = f"; an edge needs {LEVEL} or less" if p_value > LEVEL else ""
    return f"({p_is(p_value)}{tries}{limit})"


def is_too_short(figures: Verdict, years: float) -> bool:
    """Whether a longer test could still show an edge."""
    return years < LEAST_YEARS and figures.profit_interval[1] > 0


def too_few_trades(did: str) -> str:
    return f"{did}. A verdict needs at least {LEAST_TRADES} trades"


def too_short(did: str, figures: Verdict, years: float) -> str:
    return (
        f"{did}. The test covers only {text.counted(math.ceil(years * 365.25), 'day')}, and luck "
        "could explain the result. Such a short test finds an edge reliably only if its Sharpe "
        f"ratio is above {figures.detectable_sharpe:.1f}"
    )


def edge(did: str, figures: Verdict) -> str:
    return (
        f"{did}. Luck and the market's trend are unlikely to explain this profit "
        f"{chance(figures.p_value, figures.trials)}"
    )


def luck(did: str, p_value: float, trials: int = 1) -> str:
    return f"{did}. Luck could explain this profit {chance(p_value, trials)}"


def trend(did: str, p_value: float, trials: int = 1) -> str:
    return (
        f"{did}. The market's trend could explain this profit, because the same positions could "
        f"have earned as much at other times {chance(p_value, trials)}"
    )
