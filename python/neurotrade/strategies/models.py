"""`Models`: a model for each symbol of a portfolio."""

from collections.abc import Callable, Mapping
from typing import Any, Self

from neurotrade.live.schedule import is_built_in, next_models, pools, require_strategy
from neurotrade.market.bars import Bars
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.fingerprint import fingerprint
from neurotrade.trading.broker import Broker
from neurotrade.trading.markets import brokers_for, checked_markets


class Models(dict[str, Any], files.Storable):
    """A dict with a model for each symbol. It can be saved as one file, which `nt.load` opens.

    A back-test, a walk-forward test and a comparison take it, together with a dict of bars that has
    the same names.
    """

    def __init__(self, models: Mapping[str, Any] | None = None) -> None:
        super().__init__(models or {})

    @classmethod
    def of(cls, strategies: Any, markets: Mapping[str, Bars]) -> Self:
        """Internal: from one strategy for all the symbols, or from a dict for some of them."""
        named = cls(
            strategies if isinstance(strategies, Mapping) else dict.fromkeys(markets, strategies)
        )
        for name, strategy in named.items() or [("", strategies)]:
            require_strategy(strategy)
            if name not in markets:
                raise InputError(f"There are no bars for {name!r}, only for {', '.join(markets)}.")
        return named

    @property
    def groups(self) -> list[list[str]]:
        """Internal: groups of symbols with the same strategy, or with equal built-in ones."""
        groups: dict[object, list[str]] = {}
        for name, one in self.items():
            key = fingerprint(type(one), one.settings) if is_built_in(one) else id(one)
            groups.setdefault(key, []).append(name)
        return list(groups.values())

    @property
    def pools(self) -> list[list[str]]:
        """Internal: the groups that are trained together. Most strategies train each alone."""
        return [
            some
            for names in self.groups
            for some in ([names] if pools(self[names[0]]) else ([name] for name in names))
        ]

    @property
    def restorable(self) -> bool:
        """Internal: whether a file holds all of it."""
        return all(map(is_built_in, self.values()))

    def summary(self) -> str:
        """The summary of each model, after its symbol's name."""
        described = {name: one for name, one in self.items() if hasattr(one, "summary")}
        return "\n\n".join(f"{name}: {one.summary()}" for name, one in described.items())

    def to_stored(self) -> files.Stored:
        for name, model in self.items():
            if not hasattr(model, "to_stored"):
                raise InputError(
                    f"Only built-in models share a file, but the model of {name} is a "
                    f"{type(model).__name__}. Save each model by itself."
                )
        parts = {str(place): model.to_stored() for place, model in enumerate(self.values())}
        return files.Stored("models", {"names": list(self)}, {}, parts)

    @classmethod
    def from_stored(cls, stored: files.Stored, opened: Callable[[files.Stored], Any]) -> Self:
        """Internal: `opened` makes a model of each part."""
        return cls({name: opened(part) for name, part in _parts(stored).items()})

    def restored(self, stored: files.Stored) -> "Models":
        """Internal: what these strategies had learned."""
        return Models({name: self[name].restored(part) for name, part in _parts(stored).items()})


def _parts(stored: files.Stored) -> dict[str, files.Stored]:
    return {str(name): stored.parts[str(n)] for n, name in enumerate(stored.settings["names"])}


def train(
    strategy: Any,
    markets: Mapping[str, Bars],
    broker: Broker | Mapping[str, Broker] | None = None,
    progress: bool | None = None,
) -> Models:
    """Train a copy of a strategy on each symbol of a portfolio. Forecasters learn from each other.

    strategy: One strategy for all the symbols, or a dict with a strategy for each traded symbol.
    markets: A dict with the training bars of each symbol.
    broker: One broker for all the symbols, or a dict with a broker for each.
    progress: Whether to show progress. By default it shows in a terminal or a notebook.
    """
    markets = checked_markets(markets)
    strategies, models = Models.of(strategy, markets), Models()
    brokers = brokers_for(markets, broker, list(strategies))
    with Progress("Training", len(strategies), progress) as bar:
        for names in strategies.pools:
            some = {name: markets[name] for name in names}
            models.update(next_models(strategies[names[0]], {}, some, brokers))
            bar.update(len(models))
    return Models({name: models[name] for name in strategies})
