"""Deals as the entries and exits of positions, which most reports do not link."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from neurotrade._core import reports as core
from neurotrade.market.validation import Floats

UNITS = 10**8  # in a lot
STILL_OPEN, UNPRICED = "open", "open at the last price"  # reasons of exits that never happened
MONEY = ["commission", "swap", "profit"]

Linked = NDArray[np.void]


def fills_of(trades: pd.DataFrame, end: int) -> pd.DataFrame:
    """Every entry and exit in order of time. What is left open is closed at the time `end`.

    `trades` are buys and sells with times in seconds, and with two more columns: `row`, which is
    kept, and `link`, which is alike for the deals of one position, or NaN. The table gains:

    side, opens: The position's side, +1 or -1, and whether this is an entry.
    position: The row of the position's first entry; -1 for an exit whose entry is not there.
    entry: The position's mean entry price after this deal.
    worth: What a lot gains if the price rises by 1, as the position's profit shows it.
    sure: Whether no other entry could be that of this exit.
    """
    fills = _without_reversals(trades)
    opens, buys = (fills["direction"] == "in").to_numpy(bool), fills["type"] == "buy"
    deals = np.zeros(len(fills), core.REPORTED_DEAL)
    deals["side"], deals["price"] = np.where(buys == opens, 1, -1), fills["price"]
    deals["volume"] = np.rint(fills["volume"] * np.where(opens, UNITS, -UNITS))
    # Brokers archive old trades as rows without a price, which are only money.
    deals["volume"] *= deals["price"] > 0
    deals["profit"], links = fills["profit"], fills["link"].to_numpy(float)
    worths, sure = np.zeros(len(fills)), np.zeros(len(fills), bool)
    for rows in fills.groupby("symbol").indices.values():
        linked, sure[rows] = _linked(deals[rows], links[rows])
        worths[rows] = _worths(linked) * UNITS
        linked["position"] = np.append(rows, -1)[linked["position"]]
        deals[rows] = linked
    found = {name: deals[name] for name in ("side", "position", "entry")}
    fills = fills[["row", "time", "symbol", "volume", "price", *MONEY, "reason"]]
    return _closed(fills.assign(**found, opens=opens, worth=worths, sure=sure), end)


def signed_lots(fills: pd.DataFrame) -> Floats:
    """What each bought; a sale is negative."""
    return (
        fills["side"].to_numpy() * fills["volume"].to_numpy(float) * np.where(fills["opens"], 1, -1)
    )


def _without_reversals(trades: pd.DataFrame) -> pd.DataFrame:
    """A netting account books a reversal as one deal, which becomes an exit and an entry."""
    trades = trades.reset_index(drop=True)
    reverses = (trades["direction"] == "in/out").to_numpy(bool)
    if not reverses.any():
        return trades
    sign = np.where(trades["type"] == "buy", 1, -1)
    after = sign * (sign * trades["volume"]).groupby(trades["symbol"]).cumsum().round(8)
    opened = after.clip(0, trades["volume"]).where(reverses, 0)
    entries = trades.assign(volume=opened, direction="in", **dict.fromkeys(MONEY, 0.0))[opened > 0]
    directions = trades["direction"].mask(reverses, "out")
    exits = trades.assign(volume=(trades["volume"] - opened).round(8), direction=directions)
    both = pd.concat([exits, entries]).sort_index(kind="stable")
    return both.assign(link=np.nan).reset_index(drop=True)


def _linked(deals: Linked, links: Floats) -> tuple[Linked, bool]:
    """One symbol's deals in the way that explains most of them, and whether that is certain."""
    netted, opens = core.link_by_side(deals), deals["volume"] > 0
    if np.isfinite(links).all():
        keys, first = np.unique(links[opens], return_index=True)
        deals["position"] = np.append(np.flatnonzero(opens)[first], -1)[
            pd.Index(keys).get_indexer(pd.Index(links))
        ]
        given = core.link_as_given(deals)
        if not ((given["position"] != deals["position"]) & (deals["volume"] != 0)).any():
            return given, True
    if (netted["position"][opens] == np.flatnonzero(opens)).all():  # one entry at a time
        return netted, bool((netted["position"] >= 0).all())
    worth = _usual_worth(netted) or 1.0

    def faults(linked: Linked) -> tuple[int, float]:
        misses = np.abs(_moves(linked) * worth - linked["profit"])
        return int((linked["position"] < 0).sum()), float(np.nansum(misses))

    return min(core.link_by_profit(deals, worth), netted, key=faults), False


def _moves(linked: Linked) -> Floats:
    """What each exit made, in units of volume times price."""
    closed = np.maximum(-linked["volume"], 0)
    return linked["side"] * closed * (linked["price"] - linked["entry"])


def _by_position(linked: Linked, values: Any) -> Any:
    return np.bincount(linked["position"] + 1, np.nan_to_num(values), len(linked) + 1)[1:]


def _usual_worth(linked: Linked) -> float:
    """The median over positions by their profit, so that rounding to cents does not decide it."""
    profits, moves = _by_position(linked, linked["profit"]), _by_position(linked, _moves(linked))
    telling = profits * moves > 0
    if not telling.any():
        return 0.0
    worths, weights = profits[telling] / moves[telling], np.abs(profits[telling])
    return float(np.quantile(worths, 0.5, weights=np.sqrt(weights), method="inverted_cdf"))


def _worths(linked: Linked) -> Floats:
    """For each deal, that of its position, or the usual one where the profit is too small."""
    usual = _usual_worth(linked)
    profits = _by_position(linked, np.abs(linked["profit"]))
    own = profits / np.maximum(_by_position(linked, np.abs(_moves(linked))), 1e-300)
    telling = (profits >= 1) & (own > usual / 3) & (own < usual * 3)
    return np.append(np.where(telling, own, usual), usual)[linked["position"]]


def _closed(fills: pd.DataFrame, end: int) -> pd.DataFrame:
    """With an exit for what is left of each position, at the last price that its symbol had."""
    known = fills[fills["position"] >= 0]
    left = (known["volume"] * np.where(known["opens"], 1, -1)).groupby(known["position"]).sum()
    left = left[left > 0.5 / UNITS].round(8)
    if left.empty:
        return fills
    last = known.drop_duplicates("position", keep="last").set_index("position").loc[left.index]
    price = last["symbol"].map(fills.groupby("symbol")["price"].last()).astype(float)
    profit = (last["side"] * left * last["worth"] * (price - last["entry"])).round(2)
    exits = last.assign(time=end, volume=left, price=price, commission=0.0, swap=0.0, profit=profit)
    exits = exits.assign(opens=False, reason=UNPRICED, row=-1).reset_index()
    return pd.concat([fills, exits], ignore_index=True)
