"""`LiveStream`: the methods that a trading loop needs besides `update`."""

import dataclasses
from collections.abc import Mapping
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurotrade.live.clock import Clock
from neurotrade.market import times
from neurotrade.market.alignment import by_time
from neurotrade.market.arrays import arrays_of_rates
from neurotrade.market.bars import Bars
from neurotrade.market.times import Time
from neurotrade.market.validation import LARGEST_PRICE, PRICES, Seconds, check_rising
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.account import Account
from neurotrade.trading.broker import require_bars
from neurotrade.trading.decision import Decision
from neurotrade.trading.sizing import Stop
from neurotrade.trading.strategy import Stream


class LiveStream(Stream, files.Storable):
    """A refused bar changes nothing, so the stream can continue with a corrected bar."""

    def __init__(self, timeframe: int, digits: int | None, symbol: str | None) -> None:
        self._clock, self._digits, self._symbol = Clock(timeframe), digits, symbol
        self._lots: float | None = None  # of the last decision that was handed out
        self._since: int | None = None  # when its target began

    @property
    def ready(self) -> bool:
        """Whether the warm-up is over. Until then every decision is to stay flat."""
        raise NotImplementedError

    @property
    def last_time(self) -> np.datetime64 | None:
        """The opening time of the last bar that the stream has seen."""
        return None if self._clock.last is None else np.datetime64(self._clock.last, "s")

    def warm_up(
        self, bars: Bars, balance: float | None = None, next_time: Time | None = None
    ) -> Self:
        """Feed the stream the bars that it has not seen yet, as a back-test does before its start.

        balance: The balance of the flat account that an agent sees during the warm-up. By default
            the deposit of its training.
        next_time: When the bar after the last one opens. By default one timeframe later.
        """
        require_bars(bars)
        balance = None if balance is None else checks.number("balance", balance)
        if len(unseen := bars[self._clock.check_many(bars.seconds) :]):
            following = Clock(self._clock.timeframe).check(int(unseen.seconds[-1]), next_time)[1]
            self._warm_up(unseen, np.append(unseen.seconds[1:], following), balance)
        return self

    def update_rates(
        self,
        rates: NDArray[np.void] | None,
        account: Account | None = None,
        extra: Mapping[str, ArrayLike] | None = None,
    ) -> Decision | None:
        """Decide on the last closed bar of MetaTrader's rates. Returns None if no bar has closed
        since the last call.

        Earlier bars that the stream has not seen warm it up. The last row is the unfinished bar,
        and only its time is used.

        rates: What `MetaTrader5.copy_rates_from_pos(symbol, timeframe, 0, count)` returns.
        account: An `nt.Account`, for an agent that observes its account.
        extra: Your own columns by name, each with one value for every row of `rates`.
        """
        if isinstance(rates, np.ndarray) and rates.size < 2:
            raise InputError("These rates hold no closed bar. Ask for at least 2 bars.")
        closed = Bars.from_arrays({name: v[:-1] for name, v in arrays_of_rates(rates).items()})
        assert rates is not None
        check_rising(seconds := rates["time"].astype(np.int64))
        if (seen := self._clock.check_many(seconds)) >= len(closed):
            return None
        if (due := self._clock.following) is not None and seconds[0] > due:
            raise InputError(
                f"These rates begin at {times.format_time(seconds[0])}, so they lack the bars from "
                f"{times.format_time(due)} on. Ask for more of them, or start a new stream."
            )
        timing = seconds, self._clock.timeframe or closed.timeframe, False
        given = {} if extra is None else extra
        columns = {name: np.atleast_1d(by_time(name, given[name], *timing)) for name in given}
        for name, values in columns.items():
            if len(values) != len(rates):
                raise InputError(f"{name!r} needs one value for each of the {len(rates):,} rates.")
        unseen = closed.assign(**{name: values[:-1] for name, values in columns.items()})[seen:]
        if len(unseen) > 1:
            self._warm_up(unseen[:-1], unseen.seconds[1:], getattr(account, "balance", None))
        last = self._arguments(unseen, len(unseen) - 1)
        return self.update(**last, account=account, next_time=int(seconds[-1]))

    def _warm_up(self, bars: Bars, next_times: Seconds, balance: float | None) -> None:
        """Take in new bars of the right timeframe, and move the clock over them."""
        raise NotImplementedError

    def _update_over(self, bars: Bars, next_times: Seconds, balance: float) -> None:
        """A warm-up that calls `update` for each bar, with a flat account."""
        flat, lots = Account(balance), self._lots
        try:
            for row, following in enumerate(next_times.tolist()):
                self.update(**self._arguments(bars, row), account=flat, next_time=following)
        finally:
            self._lots = lots  # nobody has acted on those decisions

    def _arguments(self, bars: Bars, row: int) -> dict[str, Any]:
        extra = {name: float(values[row]) for name, values in bars.extra.items()}
        return bars[row]._asdict() | {"extra": extra}

    def _decision(
        self,
        lots: float,
        stop_loss: Stop,
        take_profit: Stop,
        trailing_stop: Stop,
        renew: bool,
        risk: float | None,
    ) -> Decision:
        """The next decision, with the facts that `Decision.orders` needs."""
        repeated, self._lots = lots == self._lots, lots
        if renew or not repeated:
            self._since = self._clock.following
        known = stop_loss, take_profit, trailing_stop, renew, self._digits, repeated, self._symbol
        return Decision(lots, *known, risk=risk, since=self._since)

    def _handed_on(self, decision: Decision | float) -> Decision:
        """As `_decision`, for the answer of an inner stream, which may have pending orders."""
        if not isinstance(decision, Decision):
            decision = Decision(float(decision))
        own = self._decision(decision.lots, None, None, None, decision.renew, None)
        facts = {name: getattr(own, name) for name in ("digits", "repeated", "symbol", "since")}
        return dataclasses.replace(decision, **facts)

    def _facts(self) -> dict[str, Any]:
        return {"clock": self._clock.to_json(), "lots": self._lots, "since": self._since}

    def _restore_facts(self, facts: Mapping[str, Any]) -> None:
        self._clock.restore(facts["clock"])
        self._lots = None if facts["lots"] is None else checks.number("lots", facts["lots"])
        self._since = None if facts.get("since") is None else times.to_seconds(facts["since"])


def inner_arguments(wanted: set[str], now: int, following: int, **given: Any) -> dict[str, Any]:
    """The arguments that an inner stream's `update` asks for, as a back-test would give them."""
    given |= {"time": np.datetime64(now, "s"), "next_time": np.datetime64(following, "s")}
    return {name: given[name] for name in wanted}


def check_prices(time: int, open: float, high: float, low: float, close: float) -> None:
    try:
        if 0.0 < low <= high <= LARGEST_PRICE and 0.0 < open <= LARGEST_PRICE >= close > 0.0:
            return
    except (TypeError, ValueError):
        pass
    prices = zip(PRICES, (open, high, low, close), strict=True)
    raise InputError(
        f"The bar of {times.format_time(time)} has "
        f"{', '.join(f'{name} {price!r}' for name, price in prices)}. Prices must be "
        "finite numbers above 0, and the high no less than the low."
    )
