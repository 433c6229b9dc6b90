"""The symbols of a portfolio, and a broker for each symbol on the shared account."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from typing import Any

from neurotrade.market.bars import Bars
from neurotrade.market.names import recognize
from neurotrade.market.rollover import require_one_clock
from neurotrade.runtime.errors import InputError, unknown
from neurotrade.trading import conversion
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.broker_settings import ACCOUNT_SETTINGS


def checked_markets(markets: Any) -> dict[str, Bars]:
    """Bars without a symbol get their key as one. All must be on one clock."""
    if not (isinstance(markets, Mapping) and markets):
        raise InputError(f'A portfolio is a dict such as {{"EURUSD": bars}}, not {markets!r:.60}.')
    checked: dict[str, Bars] = {}
    for name, bars in markets.items():
        if not (isinstance(name, str) and name.strip()):
            raise InputError(
                f'Each symbol of a portfolio needs a name such as "EURUSD", not {name!r}.'
            )
        require_bars(bars, f"The entry {name}")
        if not len(bars):
            raise InputError(f"The symbol {name} has no bars. Check the dates.")
        named, own = recognize(name), recognize(bars.symbol or "")
        if named and own and named != own:
            raise InputError(
                f"The entry {name} has the bars of {bars.symbol}. Correct the name, or rename the "
                f'bars with bars.with_symbol("{name}").'
            )
        checked[name] = bars if own or (bars.symbol and not named) else bars.with_symbol(name)
    dated = {name: bars for name, bars in checked.items() if bars.rollovers.week_ends}
    for (other, theirs), (name, bars) in zip(dated.items(), [*dated.items()][1:], strict=False):
        clocks = theirs.rollovers.week_ends, bars.rollovers.week_ends
        names = f"those of {other}", f"The bars of {name}"
        require_one_clock(*clocks, max(theirs.timeframe, bars.timeframe), names, False)
    return checked


def brokers_for(
    markets: Mapping[str, Bars], broker: Any, traded: Collection[str] | None = None
) -> dict[str, Broker]:
    """A broker for each traded symbol, with the shared account and the rates for crosses.

    `broker` is one broker for all symbols, or a dict by name. Its conversion can serve one
    currency.
    """
    names = list(markets if traded is None else traded)
    if not isinstance(broker, Mapping) and as_broker(broker).symbol and len(names) > 1:
        raise InputError(
            f"The broker is for {broker.symbol.name} alone. Leave its symbol out, or give a dict "
            "with a broker for each symbol."
        )
    given = {name: as_broker(one) for name, one in by_name("broker", broker, markets).items()}
    account = shared_account(given)
    brokers = {name: given.get(name, Broker()).replace(**account) for name in names}

    foreign: dict[str, str] = {}  # the currencies that need a rate
    for name, own in brokers.items():
        with naming(name):
            symbol = own.symbol_for(markets[name][:1])
        if own.currency not in (symbol.quote, symbol.base):
            foreign[name] = symbol.quote
    shared = not isinstance(broker, Mapping) and len(set(foreign.values())) > 1
    left = set()
    for name, own in brokers.items():
        rates: Any = own.conversion if name in foreign else None
        if name in foreign and (shared or rates is None):
            rates = conversion.through(markets, foreign[name], own.currency, markets[name]) or rates
            left |= {foreign[name]} if rates is own.conversion else set()
            if rates is None or len(left) > 1:
                raise InputError(
                    f"{name} earns {foreign[name]}, but the account is in {own.currency}. Add the "
                    "bars of that currency pair to the portfolio. They need no strategy. Or give "
                    f"{name} a broker of its own with conversion=."
                )
        brokers[name] = own if rates is own.conversion else own.replace(conversion=rates)
    return brokers


def by_name(what: str, given: Any, markets: Mapping[str, Bars]) -> dict[str, Any]:
    """An argument that is one value for all markets, or a dict for some of them."""
    if not isinstance(given, Mapping):
        return dict.fromkeys(markets, given)
    for name in given.keys() - markets.keys():
        raise InputError(f"In {what}: {unknown('symbol', name, markets)}")
    return dict(given)


def without_outdated_rates(broker: Broker, bars: Bars, markets: Mapping[str, Bars]) -> Broker:
    """The broker of a model's training, without its conversion if the markets have one."""
    if broker.conversion is not None:
        with suppress(InputError):
            if conversion.through(markets, broker.symbol_for(bars).quote, broker.currency, bars):
                return broker.replace(conversion=None)
    return broker


@contextmanager
def naming(name: str) -> Iterator[None]:
    """Puts the symbol's name into every error that is raised meanwhile."""
    try:
        yield
    except InputError as error:
        if name not in str(error) and not vars(error).setdefault("market", None):
            error.args = (f"{name}: {error}",)
        vars(error)["market"] = name
        raise


def shared_account(brokers: Mapping[str, Broker]) -> dict[str, Any]:
    """The settings of the account that any of them states."""
    account: dict[str, Any] = {}
    usual = Broker()
    for setting in ACCOUNT_SETTINGS:
        stated = {getattr(broker, setting): name for name, broker in brokers.items()}
        stated.pop(getattr(usual, setting), None)
        if len(stated) > 1:
            values = " and ".join(f"{value} for {name}" for value, name in stated.items())
            raise InputError(
                f"The symbols share one account, but its {setting} is {values}. Give one broker "
                "for all symbols, or give this setting only once."
            )
        account |= dict.fromkeys([setting] * len(stated), next(iter(stated), None))
    return account
