"""The back-test of a strategy or of target lots: on one symbol, as many columns, or a portfolio."""

import copy
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurotrade.market.alignment import dated_index
from neurotrade.market.bars import Bars
from neurotrade.market.names import recognize
from neurotrade.market.times import Time
from neurotrade.market.validation import Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError, warn
from neurotrade.trading import targets, usage
from neurotrade.trading.broker import Broker, Finer, as_broker, require_bars
from neurotrade.trading.columns import trade_columns
from neurotrade.trading.held_models import is_ours
from neurotrade.trading.markets import (
    brokers_for,
    by_name,
    checked_markets,
    naming,
    without_outdated_rates,
)
from neurotrade.trading.portfolio import Job, Portfolio
from neurotrade.trading.portfolio_result import PortfolioResult
from neurotrade.trading.result import Result
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.sizing import Distances
from neurotrade.trading.strategy import run_strategy
from neurotrade.trading.trained_on import broker_as_trained, keeps_no_record


def backtest(
    strategy: Any,
    bars: Bars | Mapping[str, Bars],
    broker: Broker | Mapping[str, Broker] | None = None,
    start: Time | None = None,
    end: Time | None = None,
    *,
    stop_loss: ArrayLike | Mapping[str, ArrayLike] | None = None,
    take_profit: ArrayLike | Mapping[str, ArrayLike] | None = None,
    trailing_stop: ArrayLike | Mapping[str, ArrayLike] | None = None,
    risk: float | Mapping[str, float] | None = None,
    finer: Finer | Mapping[str, Finer] = None,
    causal: bool = False,
) -> Result | Any:
    """Trade the bars from `start` to `end` on a simulated account.

    The account starts without a position. The bars before `start` only warm the strategy up.

    The function returns a `Result`. For lots of the shape (bars, n), it returns a list of n
    results. For a dict of bars, it trades all symbols on one account and returns a
    `PortfolioResult`. The strategy, the broker, the stops, `risk` and `finer` can then be dicts
    with the same keys.

    strategy: An `nt.Strategy`, or an array of target lots, negative for short. `lots[t]` is decided
        at the close of bar t, and fills at the next open. A Series or a DataFrame is matched to the
        bars by its times.
    broker: The account and the costs. By default a trained model on its own symbol uses the broker
        of its training. Anything else uses `nt.Broker()`.
    start: The first bar to trade, as a date or a row number.
    end: The last date to trade, or the row number before which the test stops.
    stop_loss: For an array of lots, the distance of the stop loss in points. Give one number, or
        one for each bar, each column or both. A text such as "2atr" is a multiple of the ATR of 14
        bars. "2atr(20)" uses 20 bars.
    take_profit: The distance of the take profit, in the same forms.
    trailing_stop: The distance of the trailing stop, in the same forms.
    risk: For an array of lots, the share of the equity that a new position loses at its stop, such
        as 0.01. Only the sign of the lots then counts.
    finer: Ticks or shorter bars of the same feed. They give the spread, and the order of events
        inside a bar.
    causal: Your promise that the lots use no later prices. `nt.check_lookahead` can test that. The
        verdict is then never "suspect".
    """
    stops = stop_loss, take_profit, trailing_stop
    if isinstance(bars, Mapping):
        return _portfolio(strategy, bars, broker, (start, end), stops, risk, finer, causal)
    if isinstance(bars, list | tuple) and all(isinstance(one, Bars) for one in bars):
        raise InputError(
            'The symbols of a portfolio need names. Give a dict, as in {"EURUSD": bars, ...}.'
        )
    require_bars(bars)
    if any(isinstance(given, Mapping) for given in (strategy, broker, *stops, risk, finer)):
        raise InputError(
            'A dict is for a portfolio. Give the bars as a dict too, as in {"EURUSD": bars}.'
        )
    return _single(strategy, bars, broker, (start, end), stops, risk, finer, causal)


def buy_and_hold(bars: Bars, broker: Broker | None = None, lot: float | None = None) -> Result:
    """Buy at the first open, and sell at the last close.

    To compare with a result, call `buy_and_hold(result.bars, result.broker, lot)`.

    lot: The volume. By default the lot that a model would use.
    """
    simulation = Simulation(bars, as_broker(broker).without_rules(), causal=True)
    if lot is None:
        lot = simulation.broker.lot_size(bars).usual_lot(simulation.broker.deposit)
    simulation.open(checks.positive("lot", lot))
    simulation.advance(len(bars))
    return simulation.finish()


def _single(
    strategy: Any,
    bars: Bars,
    broker: Any,
    period: tuple[Any, Any],
    stops: tuple[Any, ...],
    risk: Any,
    finer: Any,
    causal: bool,
) -> Result | list[Result]:
    first, stop = bars.index_range(*period)
    if first == stop:
        raise InputError(
            f"There are no bars from start={period[0]!r} to end={period[1]!r} in {bars!r}."
        )
    if _is_strategy(strategy):
        job = _job_of_strategy(strategy, stops, risk)
        broker = _broker_for_model(strategy, bars, broker)
    else:
        broker = as_broker(broker).for_bars(bars)
        job = _Lots(strategy, bars, broker, slice(first, stop), stops, risk)
        if job.are_columns:
            facts: Any = finer, job.first_row, job.known_until, checks.flag("causal", causal)
            return trade_columns(*job.targets, bars[first:stop], broker, *facts)
    simulation = Simulation(bars[:stop], broker, first, finer, causal)
    _run(job, simulation)
    return simulation.finish()


def _portfolio(
    strategy: Any,
    markets: Mapping[str, Bars],
    broker: Any,
    period: tuple[Any, Any],
    stops: tuple[Any, ...],
    risk: Any,
    finer: Any,
    causal: bool,
) -> PortfolioResult:
    markets = checked_markets(markets)
    strategies = _strategies(strategy, markets)
    rows = {name: slice(*markets[name].index_range(*period)) for name in strategies}
    if idle := [name for name, own in rows.items() if own.start == own.stop]:
        missing = f"no bars from start={period[0]!r} to end={period[1]!r} in {', '.join(idle)}"
        if len(idle) == len(rows):
            raise InputError(f"There are {missing}.")
        warn(f"There are {missing}, which the portfolio leaves out.")
    strategies = {name: own for name, own in strategies.items() if name not in idle}
    if not (finer is None or isinstance(finer, Mapping) or len(strategies) == 1):
        raise InputError(
            "Each symbol needs finer bars or ticks of its own. Give a dict, as in "
            'finer={"EURUSD": ticks}.'
        )
    if broker is None:
        broker = {
            name: without_outdated_rates(
                broker_as_trained(own, markets[name]), markets[name], markets
            )
            for name, own in strategies.items()
            if _is_strategy(own)
        }
    brokers = brokers_for(markets, broker, strategies)
    named = zip((*targets.STOPS, "risk"), (*stops, risk), strict=True)
    settings, jobs = [by_name(what, given, markets) for what, given in named], dict[str, Job]()
    for name, own in strategies.items():
        *own_stops, own_risk = (setting.get(name) for setting in settings)
        with naming(name):
            brokers[name] = brokers[name].for_bars(markets[name])
            if _is_strategy(own):
                _warn_without_record(own)
                job = _job_of_strategy(own, own_stops, own_risk)
            else:
                job = _Lots(own, markets[name], brokers[name], rows[name], own_stops, own_risk)
                if job.are_columns:
                    raise InputError("In a portfolio, give one column of lots for each symbol.")
        jobs[name] = partial(_run, job)
    portfolio = Portfolio(
        {name: markets[name][: rows[name].stop] for name in jobs},
        brokers,
        {name: rows[name].start for name in jobs},
        by_name("finer", finer, markets),
        causal,
    )
    portfolio.run(jobs)
    return portfolio.finish()


def _strategies(given: Any, markets: Mapping[str, Bars]) -> dict[str, Any]:
    """In the order of the symbols. A user's strategy may keep state, so each gets a copy."""
    if hasattr(given, "columns"):  # a frame of lots
        given = dict(given.items())
    if not ((isinstance(given, Mapping) and given) or _is_strategy(given)):
        raise InputError(
            "A portfolio takes one nt.Strategy for all symbols, or a dict with a strategy or lots "
            f"for each symbol, not {given!r:.60}."
        )
    named, strategies = by_name("the strategies", given, markets), dict[str, Any]()
    for name in filter(named.__contains__, markets):
        own = named[name]
        shared = any(own is other for other in strategies.values())
        copied = shared and _is_strategy(own) and not is_ours(type(own))
        strategies[name] = copy.deepcopy(own) if copied else own
    return strategies


def _is_strategy(given: Any) -> bool:
    if isinstance(given, type):
        raise InputError(f"Pass an object, not its class: {given.__name__}(...).")
    return any(callable(getattr(given, method, None)) for method in ("stream", "run"))


def _job_of_strategy(strategy: Any, stops: Any, risk: Any) -> Any:
    if any(given is not None for given in (*stops, risk)):
        raise InputError(
            "A strategy sets its own stops and risk, in its settings or in its nt.Decision. Do "
            "not give them to nt.backtest."
        )
    return lambda simulation: run_strategy(strategy, simulation, len(simulation.bars))


def _run(job: Job, simulation: Simulation) -> None:
    if simulation.start == 0:
        simulation.advance()  # no closed bar comes before the first
    job(simulation)


class _Lots:
    """A user's target lots and stops, as the core takes them for the `traded` rows."""

    def __init__(
        self, given: Any, bars: Bars, broker: Broker, traded: slice, stops: Any, risk: Any
    ) -> None:
        decided = slice(max(traded.start - 1, 0), traded.stop - 1)
        lots = _as_lots(given, bars, decided)
        self.are_columns, self.first_row = lots.ndim == 2, decided.start
        lots = lots.reshape(len(bars), -1)
        named = zip(targets.STOPS, stops, strict=True)
        stops = [_matched(name, stop, bars, decided, np.nan) for name, stop in named]
        grids = [grid[decided] for grid in targets.stop_grids(stops, lots.shape)]
        for name, grid in zip(targets.STOPS, grids, strict=True):
            broker.check_stop(name, targets.first_column(grid), bars[decided])
        self.known_until = usage.fitted_until(bars, lots[:, 0], True)
        distances = Distances(bars, broker.symbol.points_per_price)
        self.targets = distances.followed(lots[decided], stops, grids, decided, risk)

    def __call__(self, simulation: Simulation) -> None:
        simulation.note_known(self.known_until)
        simulation.follow_checked(*self.targets)


def _warn_without_record(model: Any) -> None:
    if keeps_no_record(model):
        warn(
            f"{type(model).__name__} has a fit() but no record of what it was trained on, so every "
            "bar counts as in-sample. Derive the class from nt.Strategy, which keeps that record."
        )


def _broker_for_model(model: Any, bars: Bars, broker: Broker | None) -> Broker:
    _warn_without_record(model)
    if broker is None:
        return broker_as_trained(model, bars).for_bars(bars)
    trained_on = getattr(getattr(model, "training", None), "symbol", None)
    if as_broker(broker).symbol is None and bars.symbol is None and recognize(trained_on or ""):
        broker = broker.replace(symbol=trained_on)
    return broker.for_bars(bars)


def _matched(name: str, given: Any, bars: Bars, decided: slice, otherwise: float) -> Any:
    """A dated Series or frame as an array. Only the bars that are decided on need values."""
    if dated_index(given) is None:
        return given
    values = targets.as_numbers(name, bars[decided].matched(name, given, otherwise))
    whole = np.full((len(bars), *values.shape[1:]), float(otherwise))
    whole[decided] = values
    return whole


def _as_lots(given: Any, bars: Bars, decided: slice) -> Floats:
    if not hasattr(given, "__len__") or isinstance(given, str | Bars):
        raise InputError(
            "The first argument must be an nt.Strategy or an array of target lots, not "
            f"{type(given).__name__}."
        )
    lots = targets.as_numbers("The target lots", _matched("The target", given, bars, decided, 0))
    if lots.ndim not in (1, 2) or len(lots) != len(bars) or not lots.size:
        raise InputError(
            f"The target lots have the shape {lots.shape}, but there are {len(bars):,} bars. Give "
            "one row for each bar, and choose the period with start= and end=."
        )
    return lots
