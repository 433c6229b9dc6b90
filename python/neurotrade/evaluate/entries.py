"""What the entries of a comparison have in common: a broker, and the bars that none has seen."""

from collections.abc import Iterator, Mapping
from typing import Any

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.fingerprint import fingerprint
from neurotrade.strategies.model import Model
from neurotrade.trading.broker import Broker
from neurotrade.trading.held_models import held_by
from neurotrade.trading.markets import without_outdated_rates
from neurotrade.trading.trained_on import Training, broker_as_trained, keeps_no_record, known_until


def shared_broker(entries: Mapping[str, Any], bars: Any, **changes: Any) -> Any:
    """The broker that the trained models among the entries agree on, with `changes`.

    A portfolio gets a broker for each symbol, unless no entry has a trained model.
    """
    entries = {n: e for n, e in entries.items() if any(map(_is_training, _held(e)))}
    if not entries:
        return Broker(**changes)
    if not isinstance(bars, Mapping):
        return _agreed(
            {n: broker_as_trained(e, bars, **changes).for_bars(bars) for n, e in entries.items()}
        )
    brokers = {}
    for market, own in bars.items():
        models = {n: e.get(market) if isinstance(e, Mapping) else e for n, e in entries.items()}
        theirs = {
            name: without_outdated_rates(broker_as_trained(model, own, **changes), own, bars)
            for name, model in models.items()
            if model is not None
        }
        brokers[market] = _agreed(theirs) if theirs else Broker(**changes)
    return brokers


def is_trained(entry: Any) -> bool:
    if isinstance(entry, Mapping):
        return any(map(is_trained, entry.values()))
    return getattr(entry, "training", None) is not None or getattr(entry, "fitted", None) is True


def first_unseen(entries: Mapping[str, Any], markets: list[Bars], start: int | None) -> int:
    """The time `start`, or else the first time that no model and no donor has seen."""
    first = min(int(bars.seconds[0]) for bars in markets) if start is None else start
    last, shortest = max(b.seconds[-1] for b in markets), min(b.timeframe for b in markets)
    for name, entry in entries.items():
        ends = (_learned_until(model, shortest) for model in _models(entry))
        if (until := max((end for end in ends if end is not None), default=None)) is not None:
            if until >= (last if start is None else start):
                remedy = "Give later bars" if start is None else "Start after that"
                raise InputError(
                    f"{name} has learned from the bars up to {times.format_time(until)}, so "
                    f"its result would be too good. {remedy}, or compare it untrained."
                )
            first = max(first, until + 1)
    return first


def _agreed(brokers: Mapping[str, Broker]) -> Broker:
    (name, broker), *others = brokers.items()
    for other, theirs in others:
        ours = broker.__getstate__().items()
        if keys := [
            k for k, value in ours if fingerprint(value) != fingerprint(getattr(theirs, k))
        ]:
            raise InputError(
                f"{name} and {other} were trained with another {' and '.join(keys)}. A fair "
                "comparison needs one broker for all. Give a broker, or give those options."
            )
    return broker


def _models(entry: Any) -> list[Any]:
    return list(entry.values()) if isinstance(entry, Mapping) else [entry]


def _held(entry: Any) -> Iterator[object]:
    return (part for model in _models(entry) for part in held_by(model))


def _is_training(part: object) -> bool:
    return isinstance(part, Training)


def _learned_until(entry: Any, timeframe: int) -> int | None:
    if keeps_no_record(entry):
        return None  # its walk-forward test trains a new copy
    # A built-in model's record covers its donor only after the model is trained.
    waiting = entry.settings.values() if isinstance(entry, Model) and not entry.fitted else ()
    ends = (known_until(part, timeframe) for part in (entry, *waiting))
    return max((end for end in ends if end is not None), default=None)
