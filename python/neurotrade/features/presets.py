"""The features that the articles' models have before the user's own, and their settings."""

import functools
import math
from typing import Any

from neurotrade._core.features import LONGEST_PERIOD
from neurotrade.features import library as built_in
from neurotrade.features import listing
from neurotrade.features.feature import Feature, period
from neurotrade.features.library import CLOSE, HIGH, LOW, OPEN, TIME, VOLUME
from neurotrade.features.listing import Features
from neurotrade.features.pipeline import Pipeline, pipeline_of
from neurotrade.market import times
from neurotrade.market.indicators import APPLIED_PRICES
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import Settings, setting

Preset = tuple[Feature, ...]


def _three_periods(name: str, given: Any) -> tuple[int, ...]:
    if not isinstance(given, tuple | list) or len(given) != 3:
        raise InputError(f"{name} must be three periods, like (12, 26, 9), not {given!r}.")
    return tuple(period(name, bars) for bars in given)


class FeatureSettings(Settings):
    """The features that a model receives.

    features: More features for the model. Give names of columns of the bars, or built-in features
        such as rsi(7).
    """

    features: Features = setting((), check=listing.checked_features, to_json=listing.to_json)

    @property
    def first_inputs(self) -> Preset:
        return ()

    @property
    def pipeline(self) -> Pipeline:
        return pipeline_of(self.first_inputs + self.features)


class Periods(Settings):
    """The settings of the indicators. The defaults are the same as in MetaTrader.

    rsi_period: The period of the RSI, in bars.
    rsi_price: The applied price of the RSI, such as close or typical.
    cci_period: The period of the CCI, in bars.
    cci_price: The applied price of the CCI.
    atr_period: The period of the ATR, in bars.
    macd: The fast period, the slow period and the signal period of the MACD, in bars.
    """

    rsi_period: int = setting(14, 1, LONGEST_PERIOD)
    rsi_price: str = setting("close", choices=APPLIED_PRICES)
    cci_period: int = setting(14, 1, LONGEST_PERIOD)
    cci_price: str = setting("typical", choices=APPLIED_PRICES)
    atr_period: int = setting(14, 1, LONGEST_PERIOD)
    macd: tuple[int, int, int] = setting((12, 26, 9), check=_three_periods)

    @property
    def periods(self) -> "Periods":
        """These settings alone, without the other settings of a subclass."""
        return Periods(**self.values(Periods))


@functools.lru_cache(maxsize=64)
def advisor(rsi_period: int, rsi_price: str, stochastic: tuple[int, int]) -> Preset:
    indicators = {
        "stochastic": built_in.stochastic(*stochastic),
        "rsi": built_in.rsi(rsi_period, of=rsi_price),
    }
    return HIGH, LOW, OPEN, CLOSE, *_named(indicators)


@functools.lru_cache(maxsize=64)
def raw(periods: Periods) -> Preset:
    """The classifier's twelve features, in the article's units."""
    return _named(_bar() | _calendar("hour", "weekday", "month") | _indicators(periods))


@functools.lru_cache(maxsize=64)
def relative(periods: Periods) -> Preset:
    """The features of `raw` in units that mean the same for any symbol.

    Prices are in ATRs, and the volume is relative to its average. The hour is given as waves, from
    which a network can pick out any hour.
    """
    (body, high, low, volume), seen = _bar().values(), _indicators(periods)
    per_atr = (seen["atr"] > 1e-12 * CLOSE) / seen["atr"]
    average = built_in.moving_average(periods.atr_period, of=volume)
    # A fractal turns on how near the close is to an extreme, and the root spreads those cases out.
    shape = {
        "(close - open) / atr": body * per_atr,
        "sqrt((high - close) / atr)": ((high - body) * per_atr).sqrt(),
        "sqrt((close - low) / atr)": ((body - low) * per_atr).sqrt(),
        "(volume - average) / (volume + average)": (volume - average) / (volume + average),
    }
    # Exact zeros, or a column that is constant but for rounding would be scaled up to noise.
    # Adding 0.0 removes their sign, which a checkpoint's fingerprint would see.
    waves = {
        f"{wave.__name__}(2 pi {cycles} hour / 24)": Feature(
            "lookup",
            [built_in.calendar("hour")],
            [round(wave(hour * cycles % 24 * math.pi / 12), 12) + 0.0 for hour in range(24)],
        )
        for cycles in range(1, 7)
        for wave in (math.sin, math.cos)
    }
    indicators = {"rsi": seen["rsi"], "cci": seen["cci"], "atr / close": seen["atr"] / CLOSE}
    indicators |= {f"{name} / atr": seen[name] * per_atr for name in ("macd", "macd signal")}
    return _named(shape | waves | _calendar("weekday", "month") | indicators)


@functools.lru_cache(maxsize=64)
def agent(periods: Periods) -> Preset:
    """Nine features of the bar and four of its time, as cpp/rollout/observation.hpp takes them."""
    waves = {}
    for wave, days in (("sin", 365), ("cos", 30), ("sin", 7), ("sin", 1)):
        seconds, name = days * times.DAY, f"{wave}(2 pi time / {days} day{'s' * (days > 1)})"
        phase = 2 * math.pi * Feature("remainder", [TIME], [seconds]) / seconds
        waves[name] = Feature(wave, [phase])
    return _named(_bar() | _indicators(periods) | waves)


def _bar() -> dict[str, Feature]:
    distances = {f"{price} - open": price - OPEN for price in (CLOSE, HIGH, LOW)}
    return distances | {"volume / 1000": VOLUME / 1000}


def _calendar(*parts: str) -> dict[str, Feature]:
    return {part: built_in.calendar(part) for part in parts}


def _indicators(periods: Periods) -> dict[str, Feature]:
    fast, slow, signal = periods.macd
    return {
        "rsi": built_in.rsi(periods.rsi_period, of=periods.rsi_price),
        "cci": built_in.cci(periods.cci_period, of=periods.cci_price),
        "atr": built_in.atr(periods.atr_period),
        "macd": built_in.macd(fast, slow),
        "macd signal": built_in.macd(fast, slow, signal=signal),
    }


def _named(features: dict[str, Feature]) -> Preset:
    return tuple(feature.named(name) for name, feature in features.items())
