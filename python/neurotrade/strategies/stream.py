"""The live side of every built-in model: one checked bar at a time."""

import math
from collections.abc import Mapping

from neurotrade.market import times
from neurotrade.market.times import Time
from neurotrade.market.validation import LARGEST_PRICE, LARGEST_VALUE, PRICES
from neurotrade.runtime.errors import InputError
from neurotrade.trading.account import Account
from neurotrade.trading.strategy import Decision, Stream, Training


class ModelStream(Stream):
    """A bar that is refused changes nothing, so the stream can go on with a corrected one."""

    def __init__(self, training: Training | None, features: tuple[str, ...]) -> None:
        self._timeframe = training.timeframe if training else 0
        self._features = features
        self._warming_up = set(features)  # those that have had no value yet
        self._last_time: int | None = None

    def update(
        self,
        *,
        time: Time,
        open: float,
        high: float,
        low: float,
        close: float,
        volume: float | None = None,
        extra: Mapping[str, float] | None = None,
        account: Account | None = None,
        next_time: Time | None = None,
    ) -> Decision:
        """Decide on a closed bar. `next_time`, when the next opens, is one timeframe later unless
        given. `extra` holds the model's features by name.
        """
        now = times.to_seconds(time)
        step = self._timeframe if self._last_time is None else self._step_to(now, self._last_time)
        following = now + (self._timeframe or step)
        if next_time is not None and (following := times.to_seconds(next_time)) <= now:
            raise InputError(f"next_time must be later than the bar's, {times.format_time(now)}.")
        try:
            sound = 0 < low <= high <= LARGEST_PRICE and 0 < open <= LARGEST_PRICE >= close > 0
        except TypeError:
            sound = False
        if not sound:
            prices = zip(PRICES, (open, high, low, close), strict=True)
            raise InputError(
                f"The bar of {times.format_time(now)} has "
                f"{', '.join(f'{name} {price!r}' for name, price in prices)}. Prices must be "
                "finite numbers above 0, and the high no less than the low."
            )
        features = self._read_features(extra or {}, volume, now) if self._features else []
        decision = self._decide(now, open, high, low, close, volume, features, account, following)
        self._last_time = now
        return decision

    def _decide(
        self,
        time: int,
        open: float,
        high: float,
        low: float,
        close: float,
        volume: float | None,
        features: list[float],
        account: Account | None,
        next_time: int,
    ) -> Decision:
        raise NotImplementedError

    def _step_to(self, now: int, last: int) -> int:
        # A somewhat short step is no other timeframe: summer time and late opens make those.
        if 2 * (now - last) > self._timeframe:
            return now - last
        bar, previous = times.format_time(now), times.format_time(last)
        if now <= last:
            raise InputError(
                f"The bar of {bar} is not later than the last one, of {previous}. Give each closed "
                "bar once, oldest first."
            )
        raise InputError(
            f"The bar of {bar} follows that of {previous}, but the model was trained on another "
            f"timeframe, {times.timeframe_name(self._timeframe)}."
        )

    def _read_features(
        self, extra: Mapping[str, float], volume: float | None, now: int
    ) -> list[float]:
        values = []
        for name in self._features:
            given = volume if name == "volume" else extra.get(name)
            try:
                value = float(given)  # type: ignore[arg-type]
            except (TypeError, ValueError):
                value = math.inf
            if not (
                abs(value) <= LARGEST_VALUE or (math.isnan(value) and name in self._warming_up)
            ):
                remedy = "volume=" if name == "volume" else f"extra={{{name!r}: ...}}"
                raise InputError(
                    f"The feature {name!r} is {given!r} in the bar of {times.format_time(now)}. "
                    f"Give a finite number as {remedy}; NaN only during its warm-up."
                )
            values.append(value)
        if self._warming_up:
            pairs = zip(self._features, values, strict=True)
            self._warming_up = {name for name, value in pairs if math.isnan(value)}
        return values
