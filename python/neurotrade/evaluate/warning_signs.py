"""Warning signs: what makes a MetaTrader report look better than the trading behind it."""

import math
from typing import Any

import numpy as np
import pandas as pd

from neurotrade.evaluate.text import counted
from neurotrade.evaluate.track import Track
from neurotrade.market import times
from neurotrade.market.symbols import asset_of
from neurotrade.market.times import DAY, HOUR
from neurotrade.trading.reports.positions import MONEY, STILL_OPEN, UNPRICED, signed_lots
from neurotrade.trading.reports.replay import Replay

# With any of these, a report may lack a rare large loss, or its prices may not be real.
HIDING_RISK = ("martingale", "grid", "held losers", "impossible fills")
_LARGER = 1.05  # lots count as raised above this multiple of the last lots


def warning_signs(replay: Replay, track: Track) -> dict[str, str]:
    """For each sign that is found, a text with the figures that show it."""
    adds = _additions(replay.fills)
    found = {
        "martingale": _after_losses(track.trades) or _into_losses(adds),
        "grid": _grid(adds),
        "held losers": _held_losers(replay, track),
        "rollover": _rollover(replay, track),
        "few trades": _few_trades(track),
        "impossible fills": _impossible_fills(replay.fills, track.currency),
    }
    return {name: sentence for name, sentence in found.items() if sentence}


def at_rollover(replay: Replay) -> Any:
    """For each fill, whether its position lasted under half a day, and bought in the hours of the
    wide spread, when the bid dips. Without bars, the rollover is at the server's midnight.
    """
    fills = replay.fills
    since = fills["time"].to_numpy().copy()
    rolls = np.zeros(len(fills), bool)
    for symbol, rows in fills.groupby("symbol").indices.items():
        rolls[rows] = asset_of(str(symbol)) not in ("stock", "crypto")
        if prices := replay.prices.get(str(symbol)):
            clock = prices.bars.rollovers
            since[rows] -= clock.offsets[clock.week(since[rows])]
    near = pd.Series(
        rolls & (signed_lots(fills) > 0) & ((since + HOUR) % DAY < 3 * HOUR), fills.index
    )
    moments = fills.groupby("position")["time"]
    brief = moments.transform("max") - moments.transform("min") < DAY / 2
    return (
        near.groupby(fills["position"]).transform("any") & brief & (fills["position"] >= 0)
    ).to_numpy()


def _additions(fills: pd.DataFrame) -> pd.DataFrame:
    """The entries, with what their side of the symbol held before them."""
    fills = fills[fills["position"] >= 0]
    sides = [fills["symbol"], fills["side"]]
    lots = fills["volume"] * np.where(fills["opens"], 1, -1)
    paid = lots * fills["price"].where(fills["opens"], fills["entry"])
    held, cost = lots.groupby(sides).cumsum() - lots, paid.groupby(sides).cumsum() - paid
    steps = pd.Series(np.where(fills["opens"], 1, 0), fills.index)
    rounds = (fills["opens"] & (held < 1e-9)).groupby(sides).cumsum()
    entries = fills.assign(
        held=held,
        against=(held > 1e-9) & (fills["side"] * (fills["price"] * held - cost) < 0),
        depth=steps.groupby([*sides, rounds]).cumsum(),
    )[fills["opens"]]
    before = entries.groupby(["symbol", "side"])[["volume", "time"]].shift()
    # Several fills of one order, or orders of one moment, are one entry.
    later = entries["time"] - before["time"] > 1
    return entries.assign(
        adds=(entries["held"] > 1e-9) & later, growth=entries["volume"] / before["volume"]
    )


def _averages_down(entries: pd.DataFrame) -> pd.DataFrame:
    """The entries that add to a losing position, if the strategy does that regularly."""
    adds = entries[entries["adds"]]
    against = adds[adds["against"]]
    systematic = len(against) >= max(5, 0.05 * len(entries), 0.75 * len(adds))
    return (
        against if systematic and len(against) > len(adds) / 2 + len(adds) ** 0.5 else against[:0]
    )


def _grid(entries: pd.DataFrame) -> str:
    if (against := _averages_down(entries)).empty:
        return ""
    return (
        f"{len(against):,} of the {len(entries):,} entries added to a losing position, with up to "
        f"{against['depth'].max():,} entries in a row. A grid wins only while the price comes back."
    )


def _into_losses(entries: pd.DataFrame) -> str:
    against = _averages_down(entries)
    if (
        not len(against)
        or np.mean(against["growth"] > _LARGER) < 1 / 3
        or np.mean(against["growth"] < 1 / _LARGER) > 0.2
    ):
        return ""
    growth = against["growth"][against["growth"] > _LARGER].median()
    return (
        f"While a position loses, each new entry is usually {growth:.2g} times as large as the "
        "last one. So the position is largest when the price is furthest against it."
    )


def _after_losses(trades: pd.DataFrame) -> str:
    """Compares each trade's lots with the trade before: in its symbol, and then in the account."""
    trades = trades[trades["entry_time"].notna() & (trades["volume"] > 0)]
    trades = trades.sort_values("entry_time", kind="stable")
    for within in (trades["symbol"], np.zeros(len(trades))):
        last = trades.groupby(within)[
            ["volume", "profit", "exit_time", "side", "entry_price"]
        ].shift()
        closed = last["exit_time"] <= trades["entry_time"]
        # An open trade counts as a loss if the price moved against it, as in zone recovery.
        turned = last["side"] != trades["side"]
        moved = np.where(last["side"] == "long", 1, -1) * (
            trades["entry_price"] - last["entry_price"]
        )
        same_symbol = trades["symbol"].groupby(within).shift() == trades["symbol"]
        counts = closed | (turned & same_symbol.fillna(False))
        lost = np.where(closed, last["profit"] < 0, moved < 0)
        growth = trades["volume"] / last["volume"]
        raised = growth > _LARGER
        after_loss, after_win = raised[counts & lost], raised[counts & ~lost]
        if min(len(after_loss), len(after_win)) < 4:
            continue
        lead, share = after_loss.mean() - after_win.mean(), raised[counts].mean()
        error = math.sqrt(share * (1 - share) * (1 / len(after_loss) + 1 / len(after_win)))
        if lead > max(0.25, 3.5 * error):
            usual = growth[counts & lost & raised].median()
            return (
                f"The lots were raised after {after_loss.sum():,} of {len(after_loss):,} losses, "
                f"usually to {usual:.2g} times the size. They range from "
                f"{trades['volume'].min():g} to {trades['volume'].max():g}. The balance looks "
                "smooth, until one long run of losses empties the account."
            )
    return ""


def _held_losers(replay: Replay, track: Track) -> str:
    still_open = track.trades["reason"].isin((STILL_OPEN, UNPRICED))
    trades, currency = track.trades[~still_open], track.currency
    losers = trades[trades["profit"] < 0]
    if (losers["reason"] == "sl").sum() > max(1, len(losers) / 4) or len(trades) < 10:
        return ""
    made, floating = trades["result"].sum(), track.trades["result"][still_open].sum()
    if made > 0 and -floating > max(made / 2, -2 * trades["result"].min()):
        return (
            f"Winning trades were closed and losing trades were left open. The closed trades made "
            f"{made:,.2f} {currency}, but the open trades show a loss of {-floating:,.2f}."
        )
    won = 1 - len(losers) / len(trades)
    shown = replay.history.stats["balance_dd_maximal"]
    deepest = float((track.balance - track.worst).max())
    stated = replay.history.reported.get("equity_dd_maximal", 0)
    usual_win = trades["profit"][trades["profit"] > 0].mean()
    for fall, what in (
        (deepest, "The open positions were down by"),
        (stated, "The equity fell by"),
    ):
        if won >= 0.6 and fall > max(2 * shown, 5 * usual_win):
            return (
                f"Losing trades stay open without a stop loss. {what} {fall:,.2f} {currency}, but "
                f"the balance never fell by more than {shown:,.2f}."
            )
    hours = (trades["exit_time"] - trades["entry_time"]).dt.total_seconds() / HOUR
    went_deep = deepest > 5 * usual_win or (trades["exit_bar"] < 0).any()
    if won >= 0.9 and hours.count() and hours.max() > 30 * max(hours.median(), 4) and went_deep:
        return (
            f"Losing trades stay open without a stop loss. {won:.0%} of the trades won, and half "
            f"of all trades closed within {counted(round(max(hours.median(), 1)), 'hour')}. But "
            f"one trade stayed open for {hours.max() / 24:,.0f} days."
        )
    return ""


def _rollover(replay: Replay, track: Track) -> str:
    fills = replay.fills
    nightly, money = at_rollover(replay), fills[MONEY].sum(axis=1)
    exits = ~fills["opens"].to_numpy()
    made, share = money[nightly].sum(), nightly[exits].mean()
    count, luck = int(np.count_nonzero(nightly & exits)), 2 * np.linalg.norm(money[nightly])
    if count < 10 or made < luck or not 0 < money.sum() * min(0.75, max(0.5, 2 * share)) < made:
        return ""
    return (
        f"{count:,} brief trades near the daily rollover made {made:,.2f} {track.currency}, and "
        f"all trades together made {money.sum():,.2f}. At the rollover the spread widens and the "
        "bid dips. A tester seldom charges that wide spread."
    )


def _few_trades(track: Track) -> str:
    made, results = track.equity[-1] - track.deposit, track.trades["result"].to_numpy()
    best = np.sort(results[results > 0])[::-1].cumsum()
    needed = int(best.searchsorted(made)) + 1
    if (
        made <= 0
        or len(results) < 10
        or needed > min(len(best), max(2, min(10, len(results) // 50)))
    ):
        return ""
    which = "trade" if needed == 1 else f"{needed} trades"
    return (
        f"The profit depends on very few of the {len(results):,} trades. Without the best {which}, "
        f"it would be {made - best[needed - 1]:+,.2f} {track.currency} instead of {made:+,.2f}."
    )


def _impossible_fills(fills: pd.DataFrame, currency: str) -> str:
    placed = fills[fills["bar"] >= 0]
    better = placed[placed["beyond"] > 0]
    gained = (better["beyond"] * better["volume"] * better["worth"]).sum()
    if len(better) <= max(1, 0.02 * len(placed)) and gained <= 0.1 * abs(placed["profit"].sum()):
        return ""
    return (
        f"{len(better):,} of {counted(len(placed), 'deal')} got a better price than any price in "
        f"their bar. The first was on {times.format_time(better['time'].iloc[0])}. The better "
        f"prices are worth {gained:,.2f} {currency}. The tester's prices were wrong, or the report "
        "was changed, or your bars come from a very different broker."
    )
