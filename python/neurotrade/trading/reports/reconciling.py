"""Whether a report adds up: its balances, its own figures, and its profits against its prices."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from neurotrade.market import times

_SUMS = {"net_profit": "net profit", "gross_profit": "gross profit", "gross_loss": "gross loss"}
_OTHERS = {
    "total_trades": "number of trades",
    "total_deals": "number of deals",
    "long_trades": "number of long trades",
    "largest_profit": "largest win",
    "largest_loss": "largest loss",
}
_MT5_TESTER = {
    "profit_trades": "number of wins",
    "profit_factor": "profit factor",
    "expected_payoff": "expected payoff",
    "balance_dd_maximal": "largest drawdown of the balance",
}
# MT5's report of an account goes by whole positions, and not by deals, for all but the net profit.
_CHECKED = {
    "MT5 tester": _SUMS | _OTHERS | _MT5_TESTER,
    "MT5 account": {"net_profit": "net profit"},
    "MT4 tester": _SUMS | _OTHERS,
    "MT4 account": _SUMS | _OTHERS | {"transfers": "sum of deposits and withdrawals"},
}


def wrong_figures(
    kind: str, reported: Mapping[str, float], ours: Mapping[str, float], apart: tuple[float, float]
) -> list[str]:
    """MT5 may leave what is `apart` out of an account's profit: the charges that belong to no
    trade, and the commission of positions that are still open.
    """
    # MT4's tester keeps fractions of a cent that it does not print.
    rounding = 0.01 * ours["total_trades"] ** 0.5 * (kind == "MT4 tester")
    found = []
    for name, title in _CHECKED.get(kind, {}).items():
        said, is_sum = reported.get(name, np.nan), name in _SUMS
        if is_sum and kind == "MT5 account":
            miss = min(abs(said - ours[name] + left) for left in (0, *apart, sum(apart)))
        else:
            miss = abs(said - ours[name])
        if miss > 0.011 + rounding * is_sum:
            form = ",.0f" if title.startswith("number") else ",.2f"
            found.append(
                f"The report states {said:{form}} as the {title}, but its deals give "
                f"{ours[name]:{form}}."
            )
    return found


def wrong_balances(deals: pd.DataFrame, rows: "pd.Index[int]") -> list[str]:
    """`rows` are the deals' places in the report. A credit between two of them is left out."""
    gains = deals[["commission", "fee", "swap", "profit"]].sum(axis=1).to_numpy()[1:]
    misses = np.diff(deals["balance"]) - gains
    wrong = np.flatnonzero((np.abs(misses) > 0.015) & (np.abs(np.diff(rows)) == 1))
    if not len(wrong):
        return []
    where = times.format_time(times.to_seconds(deals["time"].iloc[wrong[0] + 1]))
    return [
        f"The balance does not follow from the deals in {_some(len(wrong), 'place')}: on {where} "
        f"it is off by {misses[wrong[0]]:+,.2f}. Deals are missing, or were changed."
    ]


def wrong_profits(fills: pd.DataFrame) -> list[str]:
    """Wins on which the price moved the wrong way. In MT4's tester, the swap may explain those."""
    implied = fills["side"] * fills["volume"] * fills["worth"] * (fills["price"] - fills["entry"])
    wrong = fills[fills["sure"] & ~fills["opens"] & (implied < -1) & (fills["profit"] > 1)]
    if wrong.empty:
        return []
    return [
        f"In {_some(len(wrong), 'trade')} the report books a profit although the price moved "
        f"against the position. The first case is on {times.format_time(wrong['time'].iloc[0])}."
    ]


def _some(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'s' * (count != 1)}"
