"""`Verdict`: whether a result is an edge, with the figures behind the answer."""

import dataclasses
import math
from dataclasses import dataclass
from typing import Any, Literal

from neurotrade.evaluate import text
from neurotrade.evaluate.significance import LEVEL
from neurotrade.runtime import notebook

Outcome = Literal["edge", "suspect", "no evidence", "too little data"]

HEADLINES: dict[Outcome, str] = {
    "edge": "An edge",
    "suspect": "Suspect",
    "no evidence": "No evidence of an edge",
    "too little data": "Too little data to tell",
}
LEAST_TRADES = 20
LEAST_YEARS = 0.5  # a shorter test would miss even a Sharpe ratio of 4 too often
SUBJECT = "the strategy"  # with which a reason begins


@dataclass(frozen=True, repr=False)
class Verdict:
    """Whether a result is an edge, with the figures behind the answer.

    `if verdict:` is true only for an edge. Every figure covers the out-of-sample bars and includes
    the costs. A figure that cannot be computed is NaN.

    outcome: "edge", "no evidence", "too little data", or "suspect" for a result that is too good to
        be true.
    reason: What was found, and why it leads to this outcome.
    advice: What to do next.
    trials: The number of tries that the verdict allows for.
    currency: The account's currency. All money is in this currency.
    p_value: The largest of the next three p-values, multiplied by the number of tries. An edge
        needs 0.05 or less.
    profit_p_value, timing_p_value: How often luck alone would give such a profit, and such timing.
    robust_p_value: The larger of those two in a stricter test. That test leaves out the trading at
        the daily rollover. Unless you pay a commission, it also raises each spread to the symbol's
        floor.
    rollover_profit: The part of the net profit that came from trading at the rollover.
    bars, trades: The number of bars and of trades.
    net_profit, profit_interval: The net profit, and its 95% interval.
    return_pct, return_interval_pct: The same, in percent of the equity at the start.
    buy_and_hold: The net profit of buying the strategy's largest position and holding it.
    long_share: The share of the trades that were long, from 0 to 1.
    cost_margin: The extra cost, in points per trade, that would reduce the profit to zero.
    break_even_spread: The mean spread plus that margin, in points. It is NaN for a portfolio.
    break_even_factor: The profit would be zero if every spread were this many times as wide.
    sharpe_ratio: The yearly Sharpe ratio.
    deflated_sharpe: The confidence, from 0 to 1, that the Sharpe ratio is higher than the luckiest
        of `trials` independent tries would show. It allows for skew and fat tails.
    detectable_sharpe: The yearly Sharpe ratio that a test of this length finds four times in five.
    """

    outcome: Outcome
    reason: str
    trials: int
    currency: str
    p_value: float = 1.0
    profit_p_value: float = 1.0
    timing_p_value: float = 1.0
    robust_p_value: float = 1.0
    rollover_profit: float = math.nan
    bars: int = 0
    trades: int = 0
    net_profit: float = math.nan
    profit_interval: tuple[float, float] = (math.nan, math.nan)
    return_pct: float = math.nan
    return_interval_pct: tuple[float, float] = (math.nan, math.nan)
    buy_and_hold: float = math.nan
    long_share: float = math.nan
    cost_margin: float = math.nan
    break_even_spread: float = math.nan
    sharpe_ratio: float = math.nan
    deflated_sharpe: float = math.nan
    detectable_sharpe: float = math.nan
    break_even_factor: float = math.nan
    advice: str = ""

    @property
    def edge(self) -> bool:
        """Whether the outcome is an edge."""
        return self.outcome == "edge"

    @property
    def tries_survived(self) -> int:
        """The largest number of tries with which the p-values still show an edge, or 0."""
        alone = max(self.profit_p_value, self.timing_p_value, self.robust_p_value, 1e-12)
        return int(LEVEL / alone) if self.trades >= LEAST_TRADES else 0

    @property
    def sentence(self) -> str:
        """The outcome, the reason and the advice on one line. `print(verdict)` shows this text."""
        return " ".join(self.paragraphs)

    @property
    def paragraphs(self) -> list[str]:
        """Internal: the outcome with its reason, and then the advice."""
        found = f"{HEADLINES[self.outcome]}: {self.reason}."
        return [found, f"Next step: {self.advice}."] if self.advice else [found]

    @property
    def evidence(self) -> dict[str, str]:
        """The figures behind the verdict as text. It is empty without an out-of-sample trade."""
        if not self.trades:
            return {}
        low, high = self.profit_interval
        return {
            "Net profit": f"{self._money(self.net_profit)} ({self.return_pct:+,.2f}%), "
            f"{p_is(self.profit_p_value)}",
            "95% interval": f"{low:+,.2f} to {self._money(high)}",
            **self._further_evidence(),
            "Detectable Sharpe ratio": f"{self.detectable_sharpe:.1f} (this test could miss a "
            "smaller one)",
        }

    def _further_evidence(self) -> dict[str, str]:
        rows = {"Timing": f"{p_is(self.timing_p_value)}, against the same positions at other times"}
        if self.rollover_profit:
            rest = self._money(self.net_profit - self.rollover_profit)
            rows["Without the rollover"] = f"{rest}, {p_is(self.robust_p_value)}"
        luck = f"the luckiest of {self.trials:,} tries" if self.trials > 1 else "0"
        rows |= {
            "Buy and hold": f"{self._money(self.buy_and_hold)} ({self.long_share:.0%} of the "
            "strategy's trades were long)",
            "Break-even spread": self._break_even(),
        }
        if self.trades >= LEAST_TRADES:  # with fewer trades, this confidence would mislead
            confidence = f"{self.deflated_sharpe:.0%} confidence"
            rows["Deflated Sharpe ratio"] = f"{confidence} that the Sharpe ratio is above {luck}"
        return rows

    def _break_even(self) -> str:
        if not math.isnan(room := self.break_even_spread):
            spread = f"{room:,.1f} points"
        else:
            spread = f"{text.number(room := self.break_even_factor, ',.1f')} times the spreads paid"
        return "none (the strategy loses even without a spread)" if room < 0 else spread

    def _money(self, amount: float) -> str:
        return f"{amount:+,.2f} {self.currency}"

    def to_dict(self) -> dict[str, Any]:
        """The figures and the text as plain values."""
        return {"edge": self.edge, "sentence": self.sentence, **dataclasses.asdict(self)}

    def __bool__(self) -> bool:
        return self.edge

    def __str__(self) -> str:
        return self.sentence

    def __repr__(self) -> str:
        parts = *map(text.wrapped, self.paragraphs), text.facts(self.evidence)
        return "\n\n".join(parts).rstrip()

    def _repr_html_(self) -> str:
        lead = notebook.lead(HEADLINES[self.outcome], f"{self.reason}.")
        advice = notebook.lead("Next step", f"{self.advice}.") if self.advice else ""
        return notebook.block(lead, advice, notebook.facts(self.evidence))


def said_of(subject: str, reason: str) -> str:
    """A verdict's reason, with `subject` in place of the words "the strategy" at its start."""
    return subject + reason.removeprefix(SUBJECT) if reason.startswith(SUBJECT) else reason


def p_text(value: float) -> str:
    return "< 0.001" if value < 0.001 else f"{value:.{3 if value < 0.1 else 2}f}"


def p_is(value: float) -> str:
    return f"p {'= ' * (value >= 0.001)}{p_text(value)}"
