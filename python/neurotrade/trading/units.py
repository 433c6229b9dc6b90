"""Numbers that are plainly in the wrong unit, and lots that are too small to show in cents."""

import math
from typing import Any, NamedTuple, Self

import numpy as np

from neurotrade.market.bars import Bars
from neurotrade.market.digits import FEW_POINTS, off_grid
from neurotrade.market.symbols import Symbol
from neurotrade.market.validation import Floats
from neurotrade.runtime.errors import InputError
from neurotrade.trading.broker_settings import BrokerSettings
from neurotrade.trading.conversion import lot_gains

_SAMPLE_BARS = 512
_LEAST_MOVE = 0.02  # money; if a usual bar moves a position by less, many trades make 0.00
_USUAL_MOVE, _USUAL_WORTH = 0.5, 2_000  # money; what a default lot is raised to, at most


class LotSize(NamedTuple):
    """One lot in the account's money: its worth, and what it gains from a bar's low to its high."""

    symbol: Symbol
    currency: str
    worth: float
    move: float

    @classmethod
    def of(cls, symbol: Symbol, currency: str, bars: Bars, rates: Floats | None) -> Self:
        """`rates` are the worths of the quote currency, if the account needs any."""
        rows = slice(None, None, 1 + len(bars) // _SAMPLE_BARS)
        closes = bars.close[rows]
        per_price = lot_gains(symbol, currency, closes, None if rates is None else rates[rows])
        moves = (bars.high[rows] - bars.low[rows]) * per_price
        return cls(symbol, currency, float((closes * per_price).mean()), float(moves.mean()))

    def usual_lot(self, deposit: float) -> float:
        """The smallest lot, or 2, 5, 10, ... times that if it is too small to be worth trading."""
        lot, most = self.symbol.min_lot, min(_USUAL_WORTH, deposit / 5) / self.worth
        most = min(most, self.symbol.max_lot or math.inf)
        factors = (digit * 10**power for power in range(15) for digit in (1, 2, 5))
        for larger in (round(self.symbol.min_lot * factor, 8) for factor in factors):
            if larger > most or lot * self.move >= _USUAL_MOVE:
                break
            lot = larger
        return lot

    def check(self, lot: float) -> None:
        """Refuse a lot whose trades would mostly round to 0.00."""
        if 0 < (move := lot * self.move) < _LEAST_MOVE and lot >= self.symbol.min_lot:
            larger = self.usual_lot(math.inf)
            raise InputError(
                f"A usual bar moves {lot:g} lots of {self.symbol.name} by {move:.2g} "
                f"{self.currency}, so profits and losses would round to 0.00. Trade a larger lot, "
                f"such as lot={larger:.12g} (--lot {larger:.12g})."
            )


def check_costs(broker: BrokerSettings, bars: Bars, rates: Floats | None) -> None:
    """Refuse the settings of a settled `Broker` that cannot be meant for these bars."""
    symbol = broker.symbol
    points = float(bars.close[0]) * symbol.points_per_price
    _check_digits(symbol, bars)
    for name in ("spread", "spread_floor", "rollover_spread", "slippage"):
        if (given := getattr(broker, name) or 0) > max(points / 2, 10):
            raise InputError(
                f"{name}={given:,} is in points, which makes it {given / points:.0%} of the price. "
                f"A point of {symbol.name} is {symbol.point:g}."
            )
    if 0 < broker.stop_out < 1:
        raise InputError(f"stop_out is in percent. Did you mean {100 * broker.stop_out:g}?")
    if broker.kind == "crypto" and 0 < broker.commission_pct < 0.005:
        raise InputError(
            f"commission_pct is in percent, and no exchange takes only {broker.commission_pct:g}%. "
            f"Did you mean {100 * broker.commission_pct:g}?"
        )
    if not (any(broker.commissions) or broker.swap):
        return
    worth = LotSize.of(symbol, broker.currency, bars, rates).worth
    fee, lot = max(broker.commissions), f"a lot is worth about {worth:,.6g} {broker.currency}"
    # A share's commission can be a fraction of a cent, and that of an index a few cents.
    tiny = (
        0 < fee <= {"stock": 0, "index": 0.01}.get(broker.kind or "", 0.25) and fee < 2e-5 * worth
    )
    if tiny or fee > max(0.1, (0.01 if broker.kind else 0.05) * worth):
        outcome = "rounds to nothing" if tiny else f"is {fee / worth:.0%} of each deal"
        raise commission_error(fee, f"{outcome}: {lot}")
    nightly = {"points": points, "money": worth, "percent": 36_500}[broker.swap_unit]
    if (share := np.abs(broker.swap or 0).max() / nightly) > 0.02:
        raise InputError(
            f"The swap would be {share:.0%} of a position's value each night: {lot}. Check "
            "swap_unit (--swap-unit), which is points, money or percent."
        )


def commission_error(commission: float, outcome: str) -> InputError:
    return InputError(
        f"commission is money per lot, so {commission:g} {outcome}. For a fee in percent of each "
        "deal, such as 0.1%, give commission_pct=0.1 (--commission-pct 0.1) instead."
    )


def _check_digits(symbol: Symbol, bars: Bars) -> None:
    """Digits that were settled on other bars may be too few for these."""
    lows = bars.low[:: 1 + len(bars) // _SAMPLE_BARS]
    if (lowest := min(lows.min(), bars.low[-1])) * symbol.points_per_price < FEW_POINTS / 10:
        cheap = bars.close[bars.low < 2 * lowest]
        if off_grid(cheap, symbol.digits or 0) > len(cheap) / 2:
            raise InputError(
                f"{symbol.name} has {symbol.digits} digits, which would distort a price of "
                f"{lowest:g}. Give more with digits= (--digits), or leave them to the bars."
            )


def check_stop(name: str, points: Any, bars: Bars, symbol: Symbol, spread: float) -> None:
    """Refuse a stop that looks like a price. It is one number, or one for each of `bars`."""
    given = np.asarray(points, float)
    known = given > 0
    if not (given[known] % 1).any():  # whole numbers are points
        return
    middle = float(np.median(given[known]))
    # One that equals the close is no level: at two digits, that is a distance of 1%.
    if given.ndim and len(given) == len(bars) > 1 and np.ptp(given[known]):
        apart = np.abs(given[known] / bars.close[known] - 1)
        is_level = apart.max() > 1e-9 and np.quantile(apart, 0.95) < 0.05
    else:
        is_level = bars.low.min() * 0.95 < middle < bars.high.max() * 1.05
        is_level &= np.abs(middle / bars.close[-3:] - 1).min() > 1e-9
    usual_range = float((bars.high - bars.low)[-_SAMPLE_BARS:].mean()) * symbol.points_per_price
    if is_level or middle < max(spread / 2, usual_range / 20):
        what = (
            "the price at which to close" if is_level else "a difference of prices or a percentage"
        )
        raise InputError(
            f"{name} is a distance in points, but {middle:g} looks like {what}. A point of "
            f"{symbol.name} is {symbol.point:g}. Divide the distance by this point, and round the "
            "result."
        )
