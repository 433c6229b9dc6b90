"""`compare`: test several strategies on the same out-of-sample bars at the same costs."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from neurotrade.evaluate import naming
from neurotrade.evaluate.comparison import Comparison
from neurotrade.evaluate.entries import first_unseen, is_trained, shared_broker
from neurotrade.evaluate.folds import kept_folds
from neurotrade.evaluate.portfolio_walking import first_time, one_for_each_timeframe, plan_walk
from neurotrade.evaluate.walking import Walk, describe_failure, require_trader
from neurotrade.live.schedule import TRAINING_BARS, Length
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError, NeurotradeWarning, warn
from neurotrade.strategies.models import Models
from neurotrade.trading.backtesting import backtest
from neurotrade.trading.broker import Broker, Finer, as_broker, require_bars
from neurotrade.trading.markets import by_name, checked_markets
from neurotrade.trading.result import Result


def compare(
    entries: Sequence[Any] | Mapping[str, Any],
    bars: Bars | Mapping[str, Bars] | None = None,
    broker: Broker | Mapping[str, Broker] | None = None,
    train: Length | None = None,
    every: Length | None = None,
    *,
    start: Time | None = None,
    end: Time | None = None,
    finer: Finer | Mapping[str, Finer] = None,
    trials: int | None = None,
    checkpoint: files.PathLike | None = None,
    progress: bool | None = None,
) -> Comparison:
    """Rank strategies on the same out-of-sample bars. Each verdict allows for the other entries.

    An entry that fails, or that was trained on the test bars, is reported and not ranked. After
    Ctrl-C, the exception's attribute `result` is the comparison of the finished entries.

    entries: A list, or a dict by name. An untrained strategy gets a walk-forward test, and a
        trained model gets a back-test. Without `bars`, the entries must be finished results.
    bars: The bars of one symbol, or a dict of bars for a portfolio. In a portfolio, an entry may
        be a dict with a strategy for each symbol.
    broker: The broker of all the entries. By default the broker that the trained models were
        trained with, or else `nt.Broker()`.
    train: How many bars, or how long a period, each training uses. By default 10,000 bars. A
        shorter history gives half of its bars, or all its bars before `start`.
    every: How many bars, or how much time, lie between two trainings. By default each strategy's
        `retrain_every`.
    start: The first bar to trade. By default the first bar that no trained model has seen. An
        untrained entry also needs a whole training period before that bar.
    end: The last bar to trade.
    finer: Ticks or shorter bars, as in `nt.backtest`.
    trials: How many tries you have made on these bars in all. By default the number of entries.
    checkpoint: As in `nt.walk_forward`.
    progress: Whether to show progress. By default it shows in a terminal or a notebook.
    """
    named = _named(entries)
    trials = len(named) if trials is None else checks.whole_number("trials", trials, len(named))
    if any(isinstance(entry, Result) for entry in named.values()):
        _check_results(named, bars, broker, train, every, start, end, finer, checkpoint)
        return Comparison(named, {}, trials)

    markets = _markets(named, bars, end)
    bars = markets if isinstance(bars, Mapping) else markets[""]
    shared: Any = shared_broker(named, bars) if broker is None else broker
    first, train = _first_traded(named, markets, train, every, start)
    walks = {
        name: plan_walk(entry, bars, shared, train, every, first, None, finer)
        for name, entry in named.items()
        if not is_trained(entry)
    }
    if isinstance(bars, Bars):  # so that all have the same digits
        settled = (walk.broker for walk in walks.values() if isinstance(walk, Walk))
        shared = next(settled, None) or as_broker(shared).for_bars(bars)

    results: dict[str, Result] = {}
    failures: dict[str, str] = {}
    with (
        kept_folds(checkpoint, list(walks.values())) as (folds, note),
        warnings.catch_warnings(action="ignore", category=NeurotradeWarning),  # see `notes`
    ):
        models = dict(zip(walks, folds, strict=True))
        for place, (name, entry) in enumerate(named.items(), 1):
            label = f"{name} ({place}/{len(named)})"
            try:
                if name in walks:
                    result: Result = walks[name].run(models[name], label, progress, note)
                else:
                    result = backtest(entry, bars, shared, first, finer=finer)
                _require_unseen("It", result)  # it may have loaded a model on the way
                results[name] = result
            except Exception as error:
                failures[name] = describe_failure(error)
            except KeyboardInterrupt as interrupt:
                vars(interrupt).pop("result", None)
                if results:
                    vars(interrupt)["result"] = Comparison(results, failures, trials)
                raise
    if failures:
        name, reason = next(iter(failures.items()))
        if not results:
            raise InputError(f"Every entry failed. {name}: {reason}")
        warn(f"{len(failures):,} of the {len(named):,} entries failed. {name}: {reason}")
    return Comparison(results, failures, trials)


def _markets(entries: Mapping[str, Any], bars: Any, end: Time | None) -> dict[str, Bars]:
    """The bars up to `end`, by name. A single symbol has the name ''."""
    if isinstance(bars, Mapping):
        markets = checked_markets(bars)
        strategies = [
            one for entry in entries.values() for one in Models.of(entry, markets).values()
        ]
    else:
        markets, strategies = {"": bars}, list(entries.values())
    for strategy in strategies:
        require_trader(strategy)
    for own in markets.values():
        require_bars(own)
        if not len(own[:end]):
            raise InputError(f"{own!r} has too few bars: none up to end={end!r}.")
    return {name: own[:end] for name, own in markets.items()}


def _first_traded(
    entries: Mapping[str, Any],
    markets: dict[str, Bars],
    train: Any,
    every: Length | None,
    start: Time | None,
) -> tuple[np.datetime64, Any]:
    """The time from which all trade, and `train` with its default."""
    asked = None if start is None else first_time(markets, {}, start)
    first = first_unseen(entries, list(markets.values()), asked)
    if not all(map(is_trained, entries.values())):
        trains, usual = by_name("train", train, markets), {}
        for name in (name for name in markets if not trains.get(name)):
            bars = markets[name]
            before, half = int(bars.seconds.searchsorted(first)), len(bars) // 2 * (start is None)
            usual[name] = min(TRAINING_BARS, max(1, before, half))
        trains |= one_for_each_timeframe(usual, markets)
        for entry in (entry for entry in entries.values() if not is_trained(entry)):
            traded = {name: markets[name] for name in Models.of(entry, markets)}
            first = max(first, first_time(traded, trains, start))
        train = trains.get("", trains) if train is None else train
    elif train is not None or every is not None:
        raise InputError(
            "These models are trained, and are not trained again. Leave out train and every."
        )
    return np.datetime64(first, "s"), train


def _named(entries: Any) -> dict[str, Any]:
    if isinstance(entries, Mapping):
        named = dict(zip(naming.numbered(list(map(str, entries))), entries.values(), strict=True))
    elif isinstance(entries, Iterable) and not isinstance(entries, str | Bars | np.ndarray):
        entries = list(entries)
        models = [entry.model if isinstance(entry, Result) else entry for entry in entries]
        for model, entry in zip(models, entries, strict=True):
            if model is entry and not isinstance(entry, Mapping):
                require_trader(model)
        kinds = [(naming.name_of(model), naming.settings_of(model)) for model in models]
        names = [
            f"{kind} ({settings})" if settings else kind
            for (kind, _), settings in zip(kinds, naming.differences(kinds), strict=True)
        ]
        named = dict(zip(naming.numbered(names), entries, strict=True))
    else:
        named = {}
    if not named:
        raise InputError(
            "compare takes a list or a dict of strategies, trained models or results, such as "
            f"[nt.MLPAdvisor(), nt.CWBC()], not {entries!r:.60}."
        )
    return named


def _check_results(entries: Mapping[str, Any], *for_testing: object) -> None:
    if any(given is not None for given in for_testing):
        raise InputError("Results are compared as they are. Give no bars, broker or dates.")
    for name, result in entries.items():
        if not isinstance(result, Result):
            raise InputError(
                f"{name} is not a result like the others. Give only results or only strategies."
            )
        _require_unseen(name, result)


def _require_unseen(name: str, result: Result) -> None:
    if seen := np.count_nonzero(result.in_sample):
        raise InputError(
            f"{name} was trained on {seen:,} of the bars that it traded, so its result is too "
            f"good. Start after {times.format_time(result.seconds[result.in_sample][-1])}."
        )
