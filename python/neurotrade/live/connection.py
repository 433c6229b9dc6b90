"""`Connection`: the calls of the MetaTrader5 package, any of which can fail."""

import math
import time
from collections.abc import Callable, Mapping
from typing import Any

from neurotrade.market import times
from neurotrade.runtime.errors import InputError
from neurotrade.trading.metatrader import field

Fields = dict[str, Any]

_MINUTES, _HOURS = (1, 2, 3, 4, 5, 6, 10, 12, 15, 20, 30), (1, 2, 3, 4, 6, 8, 12, 24)
# The package's TIMEFRAME_ constants, by their seconds.
TIMEFRAMES = {count * times.MINUTE: count for count in _MINUTES}
TIMEFRAMES |= {count * times.HOUR: 0x4000 + count for count in _HOURS}
TIMEFRAMES |= {times.WEEK: 0x8001, times.MONTH: 0xC001}
_NEEDED = "account_info symbol_info copy_rates_from_pos"


class Unavailable(Exception):
    """The terminal cannot give or do something now. The trader's next step tries again."""


class Connection:
    """It never logs in: the terminal keeps the password, and no call here takes one."""

    def __init__(self, package: Any, path: str | None, stale_after: float) -> None:
        if not all(callable(getattr(package, name, None)) for name in _NEEDED.split()):
            raise InputError(
                f"terminal must be the module MetaTrader5, or an object with its functions, not "
                f"a {type(package).__name__}."
            )
        self._package, self._path, self._stale_after = package, path, stale_after
        self._quotes: dict[str, tuple[Any, float]] = {}  # each symbol's last quote and its time
        self.check: Callable[[Fields], None] = lambda account: None
        self.trusts_first_quote = True
        self.most_bars, self.may_trade = 10**7, True

    def call(self, name: str, *arguments: Any, **keywords: Any) -> Any:
        try:
            function = getattr(self._package, name)
            # The package's order_send fails if it is given keywords, even an empty dict.
            answer = function(*arguments, **keywords) if keywords else function(*arguments)
            if answer is not None and answer is not False:
                return answer
            cause = getattr(self._package, "last_error", str)()
        except (OSError, EOFError) as error:  # from a bridge to another machine
            cause = type(error).__name__
        raise Unavailable(f"the terminal does not answer {name}: {cause or 'no cause given'}")

    def connect(self) -> Fields:
        """The account, once the terminal is running and online."""
        try:
            self.call("account_info")
        except Unavailable:
            self.call("initialize", *[self._path] * bool(self._path))
        if hasattr(self._package, "terminal_info"):
            state = self.call("terminal_info")
            if not field(state, "connected", True):
                raise Unavailable("the terminal is not connected to the broker")
            self.most_bars = field(state, "maxbars", self.most_bars + 1) - 1
            self.may_trade = field(state, "trade_allowed", True)
        return self.account()

    def account(self) -> Fields:
        """It is checked each time, since a person can switch the terminal to another one."""
        self.check(account := fields_of(self.call("account_info")))
        return account

    def symbol(self, name: str) -> Fields:
        """The symbol's rules and its last quote."""
        try:
            info = fields_of(self.call("symbol_info", name))
        except Unavailable as error:
            raise Unavailable(
                f"{error}. Write the symbol's name as it is in the Market Watch"
            ) from error
        if not 0 < info["bid"] <= info["ask"] or not info.get("select", True):
            self.call("symbol_select", name, True)
            info = fields_of(self.call("symbol_info", name))
        if not 0 < info["bid"] <= info["ask"]:
            raise Unavailable("there is no quote")
        quote = info["time"], info["bid"], info["ask"]
        if quote != self._quotes.get(name, [None])[0]:
            is_new = name in self._quotes or self.trusts_first_quote
            self._quotes[name] = quote, time.monotonic() if is_new else -math.inf
        return info

    def is_stale(self, name: str) -> bool:
        """The server's time zone is not known, so a quote's age counts from when it was seen."""
        return time.monotonic() - self._quotes[name][1] > self._stale_after

    def rates(self, name: str, timeframe: int, count: int) -> Any:
        count = min(count, self.most_bars)
        return self.call("copy_rates_from_pos", name, timeframe_code(timeframe), 0, count)

    def deals(self, start: int, now: int) -> Any:
        """Asks for an extra day at each end, because the package may use another time zone."""
        return self.call("history_deals_get", max(start - times.DAY, 0), now + times.DAY)


def timeframe_code(seconds: int) -> int:
    if seconds not in TIMEFRAMES:
        raise InputError(
            f"MetaTrader has no timeframe {times.timeframe_name(seconds)}. It has "
            f"{', '.join(map(times.timeframe_name, TIMEFRAMES))}."
        )
    return TIMEFRAMES[seconds]


def fields_of(record: Any) -> Fields:
    if isinstance(record, Mapping):
        return dict(record)
    return dict(record._asdict() if hasattr(record, "_asdict") else vars(record))
