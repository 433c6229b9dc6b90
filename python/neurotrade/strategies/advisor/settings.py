"""The advisor's settings: their checks, and what follows from them alone."""

import re
from functools import partial
from typing import Any

from neurotrade._core.features import LONGEST_PERIOD
from neurotrade.features import presets
from neurotrade.features.feature import Feature
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.market.indicators import APPLIED_PRICES
from neurotrade.optimize import METHODS
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_ADVISOR_INPUT_BYTES, MAX_POPULATION_BYTES
from neurotrade.runtime.settings import setting
from neurotrade.strategies.advisor.network import layer_sizes, weight_count
from neurotrade.strategies.advisor.search import SCORES
from neurotrade.strategies.signals import SignalSettings

# The settings that change the score of given weights.
TRADING_SETTINGS = ("hours", "threshold", "lot", "stop_loss", "take_profit", "risk", "score")

ALL_DAY = (0, 24)

MOST_CHOSEN = 6
_MOST_SIFTED = 32  # built-in features; among more, the search would only fit noise


def _pair(name: str, given: Any, least: int, most: int) -> tuple[int, int]:
    if isinstance(given, str) and (
        match := re.fullmatch(r" *(\d{1,9}) *[-,|] *(\d{1,9}) *", given)
    ):
        given = int(match[1]), int(match[2])
    if not isinstance(given, tuple | list) or len(given) != 2:
        raise InputError(
            f'{name} must be two whole numbers, like (3, 12) or "3-12", not {given!r}.'
        )
    first, second = (checks.whole_number(name, number, least, most) for number in given)
    return first, second


class AdvisorSettings(SignalSettings, adjustable=TRADING_SETTINGS):
    """The defaults are the article's.

    hidden: the number of neurons in each hidden layer, such as "4|6|2".
    window: the number of closed bars that the network sees.
    hours: the hours in which the advisor may hold a position, from the first hour up to the second.
        "22-6" passes midnight, and "0-24" is the whole day. This does not apply to daily or longer
        bars.
    threshold: how far from 0 the network's output must be to give a signal, from 0 to 1.
    optimizer: the method that searches for the weights: cla, ans, amom, poes, cta, teta, sdsm, esg
        or adaptive.
    evaluations: the number of candidates (sets of weights) that the search tries. It is rounded
        down to whole generations.
    score: the figure to maximize: net_profit, profit_factor, sharpe_ratio or recovery_factor.
    population: the number of candidates in one generation of the search.
    warm_start: start each retraining with the last weights as one of its candidates.
    rsi_period: the period of the RSI input, in bars.
    rsi_price: the price from which the RSI is computed: close, open, high, low, median, typical or
        weighted.
    stochastic: the %K period and the slowing of the Stochastic input, in bars.
    """

    hidden: tuple[int, ...] = setting((1, 1), check=layer_sizes, positional=True)
    window: int = setting(3, 1, 10_000)
    hours: tuple[int, int] = setting((3, 12), check=partial(_pair, least=0, most=24))
    threshold: float = setting(0.5, 0, 1)
    optimizer: str = setting("cla", choices=METHODS)
    evaluations: int = setting(5_000, 1)
    score: str = setting("net_profit", choices=SCORES)
    population: int = setting(50, 1)
    warm_start: bool = False
    rsi_period: int = setting(14, 1, LONGEST_PERIOD)
    rsi_price: str = setting("typical", choices=APPLIED_PRICES)
    stochastic: tuple[int, int] = setting((5, 3), check=partial(_pair, least=1, most=100_000))

    def check(self) -> None:
        super().check()
        if self.hours[0] in (self.hours[1], 24):
            raise InputError(f"hours={self.hours} holds no hour. To trade all day, use (0, 24).")
        checks.whole_number("evaluations", self.evaluations, self.population)
        plain = self.score == "net_profit" and not (self.stop_loss or self.take_profit)
        if not plain and self.device not in ("cpu", "auto"):
            raise InputError(
                'On OpenCL the advisor trains only for net profit, without stops. Use device="cpu".'
            )
        if 8 * self.population * (count := weight_count(self.layers)) > MAX_POPULATION_BYTES:
            raise InputError(
                f"{self.population:,} candidates of {count:,} weights need more than the "
                "limit of 1 GiB. Use smaller layers or a smaller population."
            )

    @property
    def first_inputs(self) -> presets.Preset:
        return presets.advisor(self.rsi_period, self.rsi_price, self.stochastic)

    @property
    def chooses(self) -> bool:
        made = (f for f in self.features if isinstance(f, Feature) and f.operation != "column")
        return sum(1 for _ in made) > _MOST_SIFTED

    @property
    def layers(self) -> tuple[int, ...]:
        return self.layers_for(MOST_CHOSEN if self.chooses else len(self.features))

    def layers_for(self, features: int) -> tuple[int, ...]:
        return (self.window * (len(self.first_inputs) + features), *self.hidden, 1)

    def hours_for(self, timeframe: int) -> tuple[int, int]:
        return ALL_DAY if timeframe >= times.DAY else self.hours

    def check_memory(self, bars: Bars) -> None:
        if 4 * len(bars) * self.layers[0] > MAX_ADVISOR_INPUT_BYTES:
            raise InputError(
                f"{self.layers[0]:,} inputs for each of {len(bars):,} bars need more than the "
                "limit of 4 GiB. Use a shorter window or fewer bars."
            )
