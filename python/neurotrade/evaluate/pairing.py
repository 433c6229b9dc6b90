"""A trader's trades beside those of the back-test of its decisions."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from neurotrade.live.feed import Feed
from neurotrade.trading.broker import Broker

_KEYS = ["symbol", "target", "side"]
_FIGURES = ("time", "volume", "entry", "exit", "result")


def paired(
    tested: pd.DataFrame,
    live: pd.DataFrame,
    feeds: Mapping[str, Feed],
    brokers: Mapping[str, Broker],
) -> pd.DataFrame:
    """A row for each target that either has traded. Slippage is in points, and positive if it cost.

    Trades that were opened for the same target count as one trade. So a partial or a late fill
    does not look like an extra trade.
    """
    ours, theirs = (_by_target(trades, feeds).reset_index() for trades in (tested, live))
    both = ours.merge(theirs, "outer", _KEYS, suffixes=("_tested", "_live"))
    points = both["symbol"].map(
        {name: one.symbol.points_per_price for name, one in brokers.items()}
    )
    points = points.astype(float) * np.where(both["side"] == "long", 1, -1)
    volumes = both[["volume_tested", "volume_live"]].astype(float).fillna(0).round(8)
    wanted, got = volumes.to_numpy().T
    closed = (both["closed_tested"] == 1) & (both["closed_live"] == 1)
    table = both.assign(
        **volumes,
        time=both["time_tested"].fillna(both["time_live"]),
        outcome=np.select(
            [got == 0, wanted == 0, got != wanted], ["missed", "extra", "other volume"], "same"
        ),
        delay=(both["time_live"] - both["time_tested"]).dt.total_seconds(),
        entry_slippage=(points * (both["entry_live"] - both["entry_tested"])).round(1) + 0,
        exit_slippage=(points * (both["exit_tested"] - both["exit_live"])).where(closed).round(1)
        + 0,
    )
    sides = [f"{name}_{side}" for name in _FIGURES[1:] for side in ("tested", "live")]
    columns = ["time", "symbol", "side", "outcome", *sides, "delay"]
    table = table[[*columns, "entry_slippage", "exit_slippage"]]
    return table.sort_values("time", kind="stable", ignore_index=True)


def _by_target(trades: pd.DataFrame, feeds: Mapping[str, Feed]) -> pd.DataFrame:
    trades = trades[trades["entry_time"].notna()]  # not those that it took over
    entered, target = trades["entry_time"].to_numpy("M8[s]"), np.zeros(len(trades), np.int64)
    for name, feed in feeds.items():
        own = (trades["symbol"] == name).to_numpy(bool)
        began = np.unique([decision.since or 0 for decision in feed.decisions])
        target[own] = began.searchsorted(entered[own].view(np.int64), "right")
    lots = trades["volume"]
    parts = pd.DataFrame(
        {
            "symbol": trades["symbol"].astype(str),
            "target": target,
            "side": trades["side"].astype(str),
            "time": entered,
            "volume": lots,
            "entry": lots * trades["entry_price"],
            "exit": lots * trades["exit_price"],
            "result": trades["result"] + trades["entry_commission"],
            "closed": (trades["reason"] != "end").astype(float),
        }
    )
    how = dict.fromkeys(_FIGURES, "sum") | {"time": "min", "closed": "min"}
    sums = parts.groupby(_KEYS).agg(how)
    prices = {name: (sums[name] / sums["volume"]).round(10) for name in ("entry", "exit")}
    return sums.assign(**prices, result=sums["result"].round(2))
