"""What a trader trades, and on which terms. They are settled at the first start in a folder."""

import copy
import hashlib
import json
import os
import zlib
from collections.abc import Mapping
from numbers import Real
from pathlib import Path
from typing import Any

from neurotrade.live import schedule
from neurotrade.live.connection import Fields
from neurotrade.live.journal import to_json
from neurotrade.market.bars import Bars
from neurotrade.market.names import matching, recognize
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker import Broker, as_broker
from neurotrade.trading.held_models import is_ours
from neurotrade.trading.markets import brokers_for, by_name, naming
from neurotrade.trading.strategy import Strategy, learns
from neurotrade.trading.trained_on import Training, broker_as_trained
from neurotrade.trading.whole_points import require_known_scale

_FREE_SETTINGS = ("device",)
_NO_REAL_MONEY = (0, 1)  # the package's ACCOUNT_TRADE_MODE_DEMO and _CONTEST


def strategies_by_symbol(given: Any, symbols: Any) -> dict[str, Any]:
    """Each strategy under the terminal's name for its symbol. Symbols may share one object."""
    if symbols is None:
        symbols = list(given) if isinstance(given, Mapping) else trained(given, "symbol")
    names = [symbols] if isinstance(symbols, str) else symbols
    if not (
        isinstance(names, list | tuple) and names and all(isinstance(n, str) and n for n in names)
    ):
        raise InputError(
            f'Name the symbols as the terminal does, such as "EURUSD" (--symbol), not '
            f"{symbols!r:.60}."
        )
    strategies: dict[str, Any] = {}
    for name in names:
        own = given
        if isinstance(given, Mapping):
            if (key := matching(name, given)) is None:
                raise InputError(f"There is no strategy for {name}, only for {', '.join(given)}.")
            own = given[key]
        schedule.require_strategy(own)
        if (
            not getattr(own, "trades", True)
            or getattr(type(own), "stream", Strategy.stream) is Strategy.stream
        ):
            raise InputError(f"A {type(own).__name__} has no stream() of decisions to trade live.")
        if trained(own, "price_scale") not in (None, 1):
            raise InputError(
                "The model was trained on prices that are written as whole points, but the "
                "terminal's prices have decimals. Train the model on bars from the terminal."
            )
        require_known_scale(own)
        strategies[name] = own
    return strategies


def separated(strategies: Mapping[str, Any], retrained: Any) -> dict[str, Any]:
    """A user's strategy may keep a state, so each symbol gets its own, as in a back-test."""
    own: dict[str, Any] = {}
    for name, strategy in strategies.items():
        shared = any(strategy is other for other in own.values())
        copied = shared and name not in retrained and not is_ours(type(strategy))
        own[name] = copy.deepcopy(strategy) if copied else strategy
    return own


def trained(strategy: Any, fact: str) -> Any:
    training = getattr(strategy, "training", None)
    return getattr(training, fact) if isinstance(training, Training) else None


def is_untrained(strategy: Any) -> bool:
    return isinstance(strategy, Strategy) and learns(strategy) and strategy.training is None


def description(strategy: Any) -> dict[str, Any]:
    """The facts that identify a strategy. They must stay the same in later releases."""
    settings = getattr(strategy, "settings", {})
    plain = {
        name: value
        for name, value in (settings.items() if isinstance(settings, Mapping) else ())
        if isinstance(value, Real | str | None) and name not in _FREE_SETTINGS
    }
    facts = {"strategy": type(strategy).__name__, "end of training": trained(strategy, "end")}
    if schedule.is_built_in(strategy) and strategy.training:
        facts["weights"] = _checksum(strategy.to_stored())
    return json.loads(to_json(plain | facts))


def magic_for(descriptions: Any, folder: Path) -> int:
    """The same strategy and folder give the same number, so positions survive a lost journal."""
    marks = to_json([descriptions, os.path.normcase(folder.resolve())])
    return zlib.crc32(marks.encode()) % (2**31 - 1) + 1


def account_mark(account: Fields) -> str:
    """It tells accounts apart, and does not show their numbers."""
    identity = repr((account.get("login"), account.get("server")))
    return hashlib.sha256(identity.encode()).hexdigest()[:6]


def is_demo(account: Fields) -> bool:
    return account.get("trade_mode") in _NO_REAL_MONEY


def check_account(terms: Mapping[str, Any], real: bool, folder: Path, account: Fields) -> None:
    if not (real or is_demo(account)):
        raise InputError(
            "The terminal is logged in to an account with real money. Log in to a demo account, "
            "or give paper=True (--paper). To trade with real money, give real=True (--real)."
        )
    if terms.get("account", mark := account_mark(account)) != mark:
        raise InputError(
            f"The folder {folder} belongs to another account. Log the terminal in to that "
            "account, or give another folder."
        )


def check_same(
    stored: Mapping[str, Any], given: Mapping[str, Any], folder: Path, magic: int
) -> None:
    """A setting that only one side has comes from another release, and is ignored."""
    for name in filter(stored.__contains__, given):
        if isinstance(given[name], dict) and isinstance(stored[name], dict):
            check_same(stored[name], given[name], folder, magic)
        elif to_json(stored[name]) != to_json(given[name]):
            raise InputError(
                f"The folder {folder} belongs to a trader with other settings: {name} was "
                f"{stored[name]!r:.60}, and is now {given[name]!r:.60}. Give another folder. To "
                f"let the new trader take over the open positions, also give magic={magic} "
                "(--magic)."
            )


def brokers_of(
    given: Any,
    strategies: Mapping[str, Any],
    markets: Mapping[str, Bars],
    infos: Mapping[str, Fields],
    currency: str,
) -> dict[str, Broker]:
    """The brokers of the test, completed with the facts that only the terminal knows."""
    stated, brokers = by_name("broker", given, markets), {}
    for name, bars in markets.items():
        with naming(name):
            own = stated.get(name)
            broker = broker_as_trained(strategies[name], bars) if own is None else as_broker(own)
            if not (broker.symbol or broker.asset or broker.contract or recognize(name)):
                broker = broker.replace(symbol=Broker.from_mt5(infos[name], swap=0).symbol)
            broker = broker.for_bars(bars)
            is_cross = broker.currency not in (broker.symbol.quote, broker.symbol.base)
            if (
                is_cross
                and broker.currency == currency
                and not isinstance(broker.conversion, float)
            ):
                broker = broker.replace(conversion=worth_of_quote(infos[name], broker))
            brokers[name] = broker
    return brokers_for(markets, brokers)


def worth_of_quote(info: Fields, broker: Broker) -> float:
    """The worth of one unit of the quote currency, in the account's currency."""
    contract = info.get("trade_contract_size", broker.symbol.contract)
    return info["trade_tick_value"] / info["trade_tick_size"] / contract


def stored_brokers(terms: Mapping[str, Any]) -> dict[str, Broker]:
    stored = terms["brokers"].items()
    return {name: Broker.from_stored(files.Stored("broker", one, {})) for name, one in stored}


def _checksum(stored: files.Stored) -> int:
    own = (zlib.crc32(values.tobytes()) for values in stored.arrays.values())
    return (sum(own) + sum(map(_checksum, stored.parts.values()))) % 2**32
