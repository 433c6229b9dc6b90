"""Passes that repeat the trading of back-test results, or of lists of deals."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.names import same_market
from neurotrade.market.validation import Floats, Seconds
from neurotrade.offline.trajectories import Rows
from neurotrade.runtime.errors import InputError, warn
from neurotrade.strategies.agents.env_spec import ACTIONS, ATR
from neurotrade.strategies.agents.environment import Environment
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.settings import CollectionSettings
from neurotrade.trading import deal_list
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.ledger import REASONS
from neurotrade.trading.result import Result

# Exits inside a bar: as back-tests name them, and as the MetaTrader5 package numbers them.
_FORCED = ("sl", "tp", "stop out", "so", "end", "4", "5", "6")
_STOP_COLUMNS = ("tp", "t/p", "t / p", "take_profit"), ("sl", "s/l", "s / l", "stop_loss")


class _Trading(NamedTuple):
    first: int  # the bar of the first step
    lots: Floats  # (steps,), signed, after each open
    entries: Rows  # the steps at which it entered, in order
    stops: Floats  # (entries, 2): take profit and stop loss, as distances in price; NaN for none


def from_results(
    results: Result | Sequence[Result],
    bars: Bars | None = None,
    broker: Broker | None = None,
    **settings: Any,
) -> Any:
    results = list(results) if isinstance(results, list | tuple) else [results]  # type: ignore[list-item]
    if not results or not all(isinstance(result, Result) for result in results):
        raise InputError(f"Give a list of what nt.backtest returns, not {results!r:.80}.")
    if bars is None:
        bars = max((result.bars for result in results), key=len)
    require_bars(bars)
    tradings = [_of_result(number, result, bars) for number, result in enumerate(results)]
    passes = _replayed(tradings, bars, broker or results[0].broker, settings)
    return passes.made_by(*(result.record.model for result in results))


def from_deals(deals: Any, bars: Bars, broker: Broker | None = None, **settings: Any) -> Any:
    require_bars(bars)
    several = isinstance(deals, list | tuple) and deals and not _is_deal(deals[0])
    broker, tradings = as_broker(broker).for_bars(bars), []
    for number, table in enumerate(deals if several else [deals]):
        try:
            tradings.append(_of_deals(table, bars, broker))
        except InputError as error:
            raise InputError(f"Deal list {number}: {error}") from error
    return _replayed(tradings, bars, broker, settings)


def _is_deal(row: Any) -> bool:
    flat = isinstance(row, Mapping) and all(np.ndim(value) == 0 for value in row.values())
    return flat or hasattr(row, "_fields")


def _of_result(number: int, result: Result, bars: Bars) -> _Trading:
    first, own = int(bars.seconds.searchsorted(result.bars.seconds[0])), result.bars
    same = bars[first : first + len(own)]
    if not (np.array_equal(same.seconds, own.seconds) and np.array_equal(same.close, own.close)):
        raise InputError(
            f"Result {number} traded {own!r}, which are not part of {bars!r}. Run the back-test on "
            "the training bars, so that the model learns nothing from its test bars."
        )
    # A result shows only the stops that were hit, and to give them to the stopped positions alone
    # would tell the future. So all get the usual distance.
    deals, usual = result.ledger.deals, []
    for reason, sign in (("tp", 1), ("sl", -1)):
        hit = deals[deals["reason"] == REASONS.index(reason)]
        away = sign * hit["side"] * (hit["level"] - hit["entry"])
        usual.append(np.median(away[away > 0]) if (away > 0).any() else np.nan)
    entries = own.seconds.searchsorted(deals["time"][deals["reason"] == 0], "right") - 1
    stops = np.tile(usual, (len(entries), 1)) / result.broker.symbol.points_per_price
    return _Trading(first, result.ledger.positions, entries, stops)


def _of_deals(deals: Any, bars: Bars, broker: Broker) -> _Trading:
    table, symbol = deal_list.deal_table(deals), broker.symbol.name
    ours = [name for name in table["symbol"].unique() if not name or same_market(str(name), symbol)]
    table = table[table["symbol"].isin(ours)]
    if table.empty or "volume" not in table:
        raise InputError(f"it needs deals in {symbol}, with a column named 'volume'.")
    time: Seconds = table["time"].to_numpy()
    if time[0] < bars.seconds[0] or time[-1] >= bars.seconds[-1] + bars.timeframe:
        raise InputError(
            f"its deals run from {times.format_time(time[0])} to {times.format_time(time[-1])}, "
            f"outside {bars!r}. Give bars that cover the deals, in the same time zone."
        )
    # A deal inside a bar counts from the next open: at this one, it was not decided yet. A bar's
    # first tick comes a little after its time.
    forced = (
        deal_list.words(table["reason"]).isin(_FORCED).to_numpy(bool)
        if "reason" in table
        else False
    )
    rows = bars.seconds.searchsorted(time - np.where(forced, -1, bars.timeframe // 60))
    first = min(int(rows.min()), len(bars) - 1)
    signed = deal_list.numbers(table, "volume") * np.where(table["type"] == "buy", 1, -1)
    lots = np.bincount(rows - first, signed).cumsum().round(8)[: len(bars) - first]
    enters = (table["direction"] != "out").to_numpy(bool)
    if not enters[0]:
        raise InputError(
            "its first deal closes a position that the list does not open. Start the list at a "
            "time without a position."
        )
    if 2 * np.count_nonzero(np.r_[lots, 0][rows[enters] - first]) < enters.sum():
        warn(
            "Most of the positions close before the next bar opens, so they are left out. Give "
            "bars of a shorter timeframe."
        )
    stops = np.full((len(table), 2), np.nan)
    for column, names in enumerate(_STOP_COLUMNS):
        for name in (name for name in names if name in table):
            if "price" not in table:
                raise InputError(f"its {name} needs a column named 'price' beside it.")
            level = deal_list.numbers(table, name)
            stops[level > 0, column] = np.abs(level - deal_list.numbers(table, "price"))[level > 0]
    return _Trading(first, lots, rows[enters] - first, stops[enters])


def _replayed(
    tradings: Sequence[_Trading], bars: Bars, broker: Broker | None, settings: Mapping[str, Any]
) -> Any:
    broker, chosen = as_broker(broker).for_bars(bars), CollectionSettings(**settings)
    largest = max(float(np.abs(trading.lots).max()) for trading in tradings)
    if largest > (chosen.lot or largest):
        raise InputError(
            f"A position has {largest:g} lots, more than lot={chosen.lot:g}. Raise lot, or leave "
            "it out."
        )
    history = MarketData(
        bars, chosen.replace(lot=chosen.lot or largest or None).settle(bars, broker)
    )
    environment = Environment(history, broker)
    spreads = broker.quotes(bars).open_spreads() * broker.symbol.point
    scripts = [_actions(trading, history, spreads) for trading in tradings]
    lengths = np.array([len(script) for script in scripts], np.int64)
    for number in np.flatnonzero(lengths == 0):
        raise InputError(
            f"Result or deal list {number} ends before the indicators have warmed up. Give bars "
            "that start earlier."
        )
    first = np.maximum([trading.first for trading in tradings], history.first_bar)
    spans = np.column_stack([lengths.cumsum() - lengths, lengths.cumsum()])
    return environment.scripted((first, lengths), np.concatenate(scripts), spans, 0)


def _actions(trading: _Trading, history: MarketData, spreads: Floats) -> Any:
    """(steps, 6), from the end of the warm-up on. `spreads` are those of each open, as prices."""
    sizing, opens = history.rules.sizing, history.bars.open[trading.first :]
    steps = np.arange(max(history.first_bar - trading.first, 0), len(trading.lots))
    lots = trading.lots[steps]
    widest = sizing.stop_points or (
        sizing.stop_atrs
        * sizing.points_per_price
        * history.table[trading.first + steps - 1, ATR, None]
    )
    # An action's stops count from the present price, so they move against it to stay in place.
    entry = trading.entries.searchsorted(steps, "right") - 1
    entered = np.append(trading.entries, 0)[entry]
    asks = opens + spreads[trading.first :]
    gained = np.where(lots > 0, asks[steps] - asks[entered], opens[entered] - opens[steps])
    gained *= lots != 0
    distances = np.vstack([trading.stops, [np.nan] * 2])[entry] + gained[:, None] * (-1, 1)
    points = np.maximum(distances * sizing.points_per_price, sizing.stops_level + 1)
    actions = np.empty((len(steps), 2, ACTIONS // 2), np.float32)
    actions[..., 0] = np.maximum(lots[:, None] * (1, -1) / sizing.lot, 0)
    actions[..., 1:] = np.fmin(points / np.maximum(widest, 1e-9), 1)[:, None]
    return actions.reshape(-1, ACTIONS)
