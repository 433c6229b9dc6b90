"""What a sweep will try: its symbols on their common dates, and a trial for each combination."""

import itertools
import math
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from neurotrade.evaluate.naming import settings_of
from neurotrade.evaluate.portfolio_walking import PortfolioWalk, finer_by_name, plan_walk
from neurotrade.evaluate.walking import Walk, require_trader
from neurotrade.live.schedule import TRAINING_BARS, Length, Span
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.names import recognize
from neurotrade.market.ticks import Ticks
from neurotrade.runtime.errors import InputError, unknown
from neurotrade.runtime.limits import MAX_TRIALS
from neurotrade.strategies.fingerprint import fingerprint, release
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.markets import brokers_for, checked_markets

# What is kept of each trial's result.
FIGURES = ("sharpe_ratio", "net_profit", "profit_factor", "total_trades", "equity_dd_maximal")
CRASHED = "Its worker process died, perhaps for lack of memory."  # why a trial has no figures

_HELD_OUT_SHARE = 0.2


@dataclass(frozen=True, eq=False)
class Period:
    """A walk-forward test without its strategy. The dates are the sweep's, in seconds."""

    bars: Any  # up to `stop`; in a portfolio, this field and the next two are dicts by name
    broker: Any
    finer: Any
    train: Length
    every: Length | None
    start: int
    stop: int

    @property
    def span(self) -> tuple[int, int]:
        """When its last bar opens, and the seconds from its first open to its last close."""
        traded = [bars[np.datetime64(self.start, "s") :] for bars in _named(self.bars).values()]
        last = max(int(bars.seconds[-1]) for bars in traded)
        first = min(int(bars.seconds[0]) for bars in traded)
        return last, max(int(bars.seconds[-1]) + bars.timeframe for bars in traded) - first

    def walk(self, strategy: Any) -> Walk | PortfolioWalk:
        schedule = self.train, self.every, np.datetime64(self.start, "s"), None, self.finer
        return plan_walk(strategy, self.bars, self.broker, *schedule)


@dataclass(frozen=True, eq=False)
class Market:
    name: str
    selection: Period  # on which the trials are ranked
    holdout: Period


@dataclass(frozen=True, eq=False)
class Trial:
    key: str
    candidate: str  # the key without the seed
    strategy: Any  # None if it refused the settings,
    refusal: str | None  # with this message
    name: str
    settings: dict[str, Any]  # all but the seed
    seed: Any
    market: Market


def plan_markets(
    markets: Bars | Mapping[str, Bars],
    brokers: Broker | Mapping[str, Broker] | None,
    holdout: Length | None,
    train: Length | None,
    every: Length | None,
    finer: Any = None,
    portfolio: bool = False,
) -> list[Market]:
    named = checked_markets(markets) if portfolio else _named(markets)
    finer = finer_by_name(finer, named)
    if portfolio:
        brokers = brokers_for(named, brokers)
    elif not isinstance(brokers, Mapping):
        _check_shared_broker(as_broker(brokers), named)
    if every is not None:
        Span.of("every", every)  # otherwise each trial would report the error
    clocks = [bars.seconds for bars in named.values()]
    first = max(int(clock[0]) for clock in clocks)
    stop = min(int(bars.seconds[-1]) + max(1, bars.timeframe) for bars in named.values())
    if first >= stop:
        raise InputError(f"The symbols have no dates in common: {list(named.values())}.")
    shared = clocks[0][slice(*clocks[0].searchsorted([first, stop]))]
    if holdout is None:
        holdout = max(1, round(_HELD_OUT_SHARE * len(shared)))
    count, seconds = Span.of("holdout", holdout)
    if seconds:
        split = stop - seconds
    elif count < len(shared):
        split = int(shared[-count])
    else:
        split = first
    if train is None:
        before = min(int(clock.searchsorted(split)) for clock in clocks)
        train = min(TRAINING_BARS, max(1, before // 2))
    count, seconds = Span.of("train", train)
    if seconds:
        start = first + seconds
    else:
        start = max(int(clock[count]) if count < len(clock) else stop for clock in clocks)

    planned = []
    for name, bars in named.items():
        rows = bars.seconds.searchsorted([start, split, stop]).tolist()
        if not 0 < rows[0] < rows[1] < rows[2]:
            raise InputError(
                f"{bars!r} has too few bars on the common dates to train on {train}, rank the "
                f"trials and hold out {holdout}. Give more bars, or a shorter train or holdout."
            )
        if isinstance(brokers, Mapping) and name not in brokers:
            raise InputError(f"There is no broker for {name!r}. Give one for each symbol.")
        broker = as_broker(brokers[name] if isinstance(brokers, Mapping) else brokers)
        if bars.symbol is None and broker.symbol is None and isinstance(markets, Mapping):
            bars = bars.with_symbol(name)
        broker = broker.for_bars(bars[: rows[0]])
        periods = []
        for last, *dates in ((rows[1], start, split), (rows[2], split, stop)):
            inside = _finer_within(finer[name], bars[rows[0] : last]) if finer.get(name) else None
            periods.append(Period(bars[:last], broker, inside, train, every, *dates))
        planned.append(Market(name or broker.symbol.name, *periods))
    return [_as_portfolio(planned)] if portfolio else planned


def _finer_within(finer: Any, bars: Bars) -> Any:
    """Only the finer bars that a trial needs. Later ones must not reach it or change its key."""
    if not isinstance(finer, Bars | Ticks):
        raise InputError(f"finer must be nt.Bars or nt.Ticks, not {type(finer).__name__}.")
    last = times.closing_times(bars.seconds[-1:], bars.timeframe)[0] - 1
    return finer[bars.time[0] : np.datetime64(int(last), "s")]


def _as_portfolio(markets: list[Market]) -> Market:
    def joined(periods: dict[str, Period]) -> Period:
        fields = ("bars", "broker", "finer")
        each: Any = {field: {n: getattr(p, field) for n, p in periods.items()} for field in fields}
        return replace(periods[markets[0].name], **each)

    return Market(
        "+".join(market.name for market in markets),
        joined({market.name: market.selection for market in markets}),
        joined({market.name: market.holdout for market in markets}),
    )


def plan_trials(
    strategies: Any, grid: Mapping[str, Any] | None, markets: list[Market]
) -> list[Trial]:
    """Each strategy gets those settings of the grid that it has. Repeats count once."""
    strategies = list(strategies) if isinstance(strategies, Iterable) else [strategies]
    for strategy in strategies or [strategies]:
        require_trader(strategy)
    choices = _choices({} if grid is None else grid, strategies, len(markets))
    places = {market: fingerprint(market.name, market.selection, release()) for market in markets}
    code = {type(strategy): fingerprint(type(strategy)) for strategy in strategies}
    trials: dict[str, Trial] = {}
    for base, changes in _combinations(strategies, choices):
        strategy, refusal = None, None
        try:
            strategy = base.replace(**changes) if changes else base
        except Exception as error:  # such as a fast period above the slow one
            refusal = str(error) or repr(error)
        settings = settings_of(base) | changes if refusal else settings_of(strategy)
        seed = settings.pop("seed", None)
        kind = fingerprint(code[type(base)], settings)
        drawn = None if getattr(strategy, "ignores_seed", False) is True else seed
        for market, place in places.items():
            key, name = fingerprint(kind, place, drawn), type(base).__name__
            trial = Trial(key, kind + place, strategy, refusal, name, settings, seed, market)
            trials.setdefault(key, trial)
    return list(trials.values())


def _named(markets: Bars | Mapping[str, Bars]) -> dict[str, Bars]:
    named = dict(markets) if isinstance(markets, Mapping) else {"": markets}
    if not named or not all(isinstance(name, str) for name in named):
        raise InputError('markets must be bars, or a dict of bars: {"EURUSD": bars}.')
    for bars in named.values():
        require_bars(bars)
        if not len(bars):
            raise InputError(f"{bars!r} has no bars. Check the dates.")
    return named


def _check_shared_broker(broker: Broker, markets: dict[str, Bars]) -> None:
    names = (bars.symbol or name for name, bars in markets.items())
    known = {kind: name for name in names if (kind := recognize(name))}
    if broker.symbol and len(known) > 1:
        raise InputError(
            f"This broker would trade {' and '.join(known.values())} as {broker.symbol.name}. "
            "Leave its symbol out, or give a broker for each symbol by name."
        )


def _choices(grid: Mapping[str, Any], strategies: list[Any], markets: int) -> dict[str, list[Any]]:
    if not isinstance(grid, Mapping):
        raise InputError(f'The grid must be like {{"seed": range(10)}}, not {grid!r:.60}.')
    known = {name: None for s in strategies if hasattr(s, "replace") for name in settings_of(s)}
    if grid and not known:
        raise InputError(
            "These strategies have no settings for the grid to vary. Derive yours from "
            "nt.Strategy, with the settings as its constructor's arguments."
        )
    choices = {}
    for name, values in grid.items():
        if name not in known:
            raise unknown("setting", name, known)
        several = isinstance(values, Iterable) and not isinstance(values, str)
        choices[name] = list(itertools.islice(values, MAX_TRIALS + 1)) if several else [values]
        if not choices[name]:
            raise InputError(f"The grid has no value for {name}.")
    counts = (math.prod(map(len, _own(strategy, choices).values())) for strategy in strategies)
    if markets * sum(counts) > MAX_TRIALS:
        raise InputError(f"That is more than the limit of {MAX_TRIALS:,} trials. Try fewer values.")
    return choices


def _own(strategy: Any, choices: dict[str, list[Any]]) -> dict[str, list[Any]]:
    settings = settings_of(strategy) if hasattr(strategy, "replace") else {}
    return {name: values for name, values in choices.items() if name in settings}


def _combinations(
    strategies: list[Any], choices: dict[str, list[Any]]
) -> Iterator[tuple[Any, dict[str, Any]]]:
    for strategy in strategies:
        own = _own(strategy, choices)
        for values in itertools.product(*own.values()):
            yield strategy, dict(zip(own, values, strict=True))
