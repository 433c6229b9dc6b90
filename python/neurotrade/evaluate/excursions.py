"""Each trade on its bars: its worst and its best moment, and what a late entry would cost."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurotrade.evaluate.track import Chart, Track
from neurotrade.market.validation import Floats
from neurotrade.trading.reports.fill_prices import extremes

_Trades = dict[str, NDArray[Any]]
_NUMBERS = "entry_bar", "entry_price", "worth", "spread", "profit", "result", "entry_commission"


def excursions(track: Track) -> tuple[Floats, Floats]:
    """The deepest floating loss and the highest floating profit of each trade; NaN without bars.

    A bar in which a trade begins or ends counts with its whole range, but only up to the stop that
    closed the trade.
    """
    worst, best = np.full((2, len(track.trades)), np.nan)
    for chart, rows, trades in _on_charts(track):
        first, stop, sides, made = (trades[n] for n in ("entry_bar", "stop", "side", "profit"))
        ends = []
        for how, bids in ((np.minimum, chart.bars.low), (np.maximum, chart.bars.high)):
            asks = extremes(how, bids + chart.spreads, first, stop)
            prices = np.where(sides > 0, extremes(how, bids, first, stop), asks)
            gains = sides * (prices - trades["entry_price"]) * trades["worth"]
            ends.append(np.where(stop > first, gains, 0))
        lost, won = trades["by_stop"] & (made < 0), trades["by_target"] & (made > 0)
        worst[rows] = np.where(lost, made, np.minimum.reduce([*ends, made]).clip(max=0))
        best[rows] = np.where(won, made, np.maximum.reduce([*ends, made]).clip(0))
    return worst.round(2), best.round(2)


def lost_by_delay(track: Track) -> Floats:
    """What each trade loses if it enters at the next bar's open and ends as it did.

    A trade that is over by then is missed, and pays no costs. The value is NaN without bars.
    """
    lost = np.full(len(track.trades), np.nan)
    for chart, rows, trades in _on_charts(track):
        bars, first, sides = chart.bars, trades["entry_bar"], trades["side"]
        later = np.minimum(first + 1, len(bars) - 1)
        price = bars.open[later] + (sides > 0) * chart.spreads[later]
        # The trade's own entry may have paid a different spread than the chart shows.
        with np.errstate(all="ignore"):
            paid = -trades["spread"] / trades["worth"] - chart.spreads[first]
        price += np.where((sides > 0) & np.isfinite(paid), paid, 0)
        moved = sides * (price - trades["entry_price"]) * trades["worth"]
        missed = trades["stop"] <= first + 1
        lost[rows] = np.where(missed, trades["result"] + trades["entry_commission"], moved)
    return lost


def _on_charts(track: Track) -> Iterator[tuple[Chart, NDArray[np.intp], _Trades]]:
    """For each symbol with bars: the rows of the trades that they cover, and those trades.

    A trade was open in the bars from `entry_bar` to `stop` - 1.
    """
    table = track.trades
    columns = {name: table[name].to_numpy() for name in _NUMBERS} | {
        "side": np.where(table["side"] == "long", 1, -1),
        "stop": (table["exit_bar"] + table["inside"]).to_numpy(),
        "by_stop": table["reason"].isin(("sl", "stop out")).to_numpy(),
        "by_target": (table["reason"] == "tp").to_numpy(bool),
    }
    covered = table["exit_bar"].to_numpy() >= 0
    for symbol, own in track.trades_by_symbol.items():
        if len(rows := own[covered[own]]):
            yield track.charts[symbol], rows, {name: v[rows] for name, v in columns.items()}
