"""A broker's costs in words, as one line."""

from neurotrade.market import asks
from neurotrade.market.bars import Bars
from neurotrade.trading.broker_settings import SWAP_UNITS, BrokerSettings


def costs(broker: BrokerSettings) -> str:
    return ", ".join([_spread_rule(broker), *_other_costs(broker)])


def costs_on(broker: BrokerSettings, bars: Bars, mean_spread: float, on_ticks: bool) -> str:
    """The line for a test on these bars. `mean_spread` is in points."""
    if broker.spread is not None:
        return costs(broker)
    rule = "spread from the ask prices" if asks.are_complete(bars.extra) else _spread_rule(broker)
    rule = "spread from the ticks" if on_ticks else rule
    return ", ".join([f"{rule} ({mean_spread:,.1f} points on average)", *_other_costs(broker)])


def _spread_rule(broker: BrokerSettings) -> str:
    symbol = broker.symbol
    knows_point = broker.is_settled or (symbol and symbol.digits is not None and not broker.digits)
    if broker.spread is not None:
        rule = f"spread {broker.spread:,} points" if broker.spread else "no spread"
    elif (
        broker.spread_floor is None and not knows_point and not (symbol and not symbol.spread_floor)
    ):
        rule = "spread of at least the symbol's floor"
    else:
        least = _in_words(*broker.least_spread)
        rule = f"spread of at least {least}" if least else "spread as in the bars"
    if broker.rollover_spread is None and broker.spread is None and not knows_point:
        return rule + " and more at the rollover" * broker.rolls_over
    widest = _in_words(*broker.rollover_floor)
    return f"{rule} and {widest} at the rollover" if widest else rule


def _other_costs(broker: BrokerSettings) -> list[str]:
    parts = [f"slippage {broker.slippage:,} points"] * bool(broker.slippage)
    entry, exit = broker.commissions
    if entry or exit:
        when = "and side" if entry == exit else f"on entry and {exit:g} on exit"
        parts.append(f"commission {entry:g} {broker.currency} per lot {when}")
    if broker.commission_pct:
        parts.append(f"commission {broker.commission_pct:g}% of each deal")
    elif not (entry or exit):
        parts.append("no commission")
    long, short, unit = broker.swap_rates
    if broker.swap is None and not (broker.symbol or broker.asset):
        parts.append("the financing of the symbol's kind")
    elif broker.swap is None:
        sides = "" if long == short else f" long and {-short:g}% short"
        parts.append(f"financing {-long:g}% a year{sides}")
    elif long or short:
        unit = SWAP_UNITS[unit].format(broker.currency)
        parts.append(f"swap {long:+g} long and {short:+g} short, in {unit}")
    else:
        parts.append("no swap")
    return parts


def _in_words(points: int, percent: float) -> str:
    return " and ".join([f"{points:,} points"] * bool(points) + [f"{percent:g}%"] * bool(percent))
