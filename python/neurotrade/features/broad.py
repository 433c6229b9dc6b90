"""`market`: a broad set of features that suits any symbol and timeframe, in groups.

A move is measured in units of the usual move of a bar, and a horizon is measured in bars. Nearly
all features are 0 until their window is full, so they have a value from the second bar on.
"""

import functools
from collections.abc import Mapping
from typing import NamedTuple

from neurotrade.features import library as built_in
from neurotrade.features.feature import Feature
from neurotrade.features.library import CLOSE, HIGH, LOW, OPEN, VOLUME
from neurotrade.market import times


class Group(NamedTuple):
    """Some features, with three prior probabilities.

    alone: that one of these features predicts the move by itself.
    signal: that one of them predicts the move under some condition.
    condition: that one of them is such a condition.
    """

    alone: float
    signal: float
    condition: float
    features: Mapping[str, Feature]


def running_mean(of: Feature, period: int) -> Feature:
    return Feature("running_mean", [of], [period])


_RETURN = built_in.returns(1)
# About the standard deviation of a bar's return, as it has been for the last few hundred bars.
USUAL_MOVE = (1.45 * running_mean(abs(_RETURN), 600)).named("usual move")
_MOVE = (_RETURN / USUAL_MOVE).clip(-3, 3)


def market() -> tuple[Feature, ...]:
    """About 220 features of price, range, volume, earlier returns, clock and calendar."""
    return tuple(priors())


@functools.cache
def priors() -> Mapping[Feature, tuple[float, ...]]:
    """The three prior probabilities of each feature: an equal share of its group's."""
    return {
        feature.named(name): tuple(share / len(group.features) for share in group[:3])
        for group in (*_moves(), *_ranges(), *_volumes(), *_clock())
        for name, feature in group.features.items()
    }


def _on(feature: Feature, timeframe: str) -> Feature:
    """Like `Feature.on`, but it also accepts weekly and monthly bars."""
    return Feature("on", [feature], [times.parse_duration(timeframe), 1])


def _trend(period: int) -> Feature:
    return Feature("ema", [_MOVE.or_zero()], [period]) * period**0.5


def _sum(bars: int) -> Feature:
    return (built_in.moving_average(bars, of=_MOVE) * bars**0.5).or_zero()


def _between(first: int, last: int) -> Feature:
    """The move in these hours. It is 0 while these hours last. It suits H1 bars."""
    inside = built_in.hours(first, last)
    return built_in.moving_average(24, of=inside * _MOVE.or_zero()).or_zero() * built_in.hours(
        (last - 1) % 24, first
    )


def _ratio(values: Feature, fast: int, slow: int) -> Feature:
    """From -1 to 1."""
    recent, usual = running_mean(values, fast), running_mean(values, slow)
    return (recent - usual) / (recent + usual)


def _moves() -> list[Group]:
    level, sign = CLOSE.log(), (_MOVE > 0) - (_MOVE < 0)

    def average(bars: int) -> Feature:
        return built_in.moving_average(bars, of=level) if bars > 1 else level

    def sized(change: Feature) -> Feature:
        return (change / USUAL_MOVE).or_zero()

    gates = {"last move": _MOVE} | {f"trend {n}": _trend(n) for n in (3, 24, 200)}
    trends = {f"trend {n}": _trend(n) for n in (2, 5, 8, 14, 40, 70, 120, 350, 600)}
    sums = {
        f"move over {n} bars": _sum(n) for n in (2, 3, 4, 6, 8, 12, 16, 24, 36, 48, 72, 120, 240)
    }
    earlier = {
        f"move over the {n} bars before": _sum(n).lag(n).or_zero()
        for n in (2, 3, 6, 12, 24, 48, 120)
    }
    pairs = (1, 20), (1, 50), (1, 200), (5, 20), (10, 50), (20, 100), (50, 200)
    averages = {f"average {a} less average {b}": sized(average(a) - average(b)) for a, b in pairs}
    others = {
        "move since yesterday's close": sized(level - _on(level, "D1")),
        "yesterday's move": sized(_on(_RETURN, "D1")),
        "move since last week's close": sized(level - _on(level, "W1")),
        "last week's move": sized(_on(_RETURN, "W1")),
        "gap": sized(OPEN / CLOSE.lag(1) - 1).clip(-3, 3),
        "distance past a round number": Feature("past_round_number", [CLOSE]),
        **{f"rsi {n}": (built_in.rsi(n) - 50).or_zero() for n in (2, 14)},
        **{
            f"ups less downs of {n}": built_in.moving_average(n, of=sign).or_zero()
            for n in (2, 3, 4, 6, 12)
        },
    }

    def same_time(days: int) -> Feature:
        return sum(
            (_MOVE.lag(24 * day - 1).or_zero() for day in range(2, days + 1)),
            _MOVE.lag(23).or_zero(),
        )

    shock = _MOVE * (abs(_MOVE) > 1.5)
    others |= {f"large moves {n}": Feature("ema", [shock], [n]) for n in (4, 12, 48)}
    others |= {f"signs {n}": Feature("ema", [sign], [n]) for n in (24, 120)}
    others |= {f"moves at this time on {n} days": same_time(n) for n in (3, 5, 10)}
    others |= {f"today's move until {hour}:00": _between(0, hour) for hour in (4, 8, 12, 16)}
    others |= {
        f"skew {n}": built_in.moving_average(n, of=_MOVE * _MOVE * _MOVE).or_zero()
        for n in (24, 72)
    }
    others |= {f"move from 16:00 to {hour}:00": _between(16, hour) for hour in (0, 8)}
    far = *range(7, 73), 95, 96, 97, 100, 119, 121, 144, 167, 168, 169, 200

    def lags(bars: list[int]) -> dict[str, Feature]:
        return {f"move {n} bars before the next": _MOVE.lag(n - 1).or_zero() for n in bars}

    return [
        Group(0.16, 0.40, 0.15, gates),
        Group(0.14, 0.20, 0, trends),
        Group(0.05, 0.08, 0, sums | earlier | averages),
        Group(0.05, 0.05, 0, others),
        Group(0.02, 0.04, 0.03, lags([2, 3])),
        Group(0.04, 0.02, 0, lags([4, 5, 6, 12, 24, 48, 120])),
        Group(0.03, 0, 0, lags([n for n in far if n not in (12, 24, 48)])),
    ]


def _ranges() -> list[Group]:
    def breakout(bars: int) -> Feature:
        highest, lowest = (
            Feature(kind, [CLOSE], [bars], bars - 1) for kind in ("highest", "lowest")
        )
        return ((highest.lag(1) < CLOSE) - (lowest.lag(1) > CLOSE)).or_zero()

    size, span = abs(_RETURN), HIGH / LOW - 1
    places = {
        f"position in range {n}": built_in.position_in_range(n).or_zero()
        for n in (1, 6, 12, 24, 48, 120, 240)
    }
    breakouts = {f"breakout {n}": breakout(n) for n in (6, 12, 24, 48, 120)}
    wicks = (HIGH + LOW - OPEN - CLOSE) / CLOSE / USUAL_MOVE
    volatility = {
        "size of the last move": abs(_MOVE),
        "size of the last range": span / USUAL_MOVE,
        **{
            f"volatility {a} against {b}": _ratio(size, a, b)
            for a, b in ((8, 40), (10, 600), (150, 2400))
        },
        **{f"range of {n} bars": (built_in.bar_range(n) / USUAL_MOVE).or_zero() for n in (12, 48)},
    }
    regime = _ratio(size, 40, 600)
    calm = {f"trend {n} when calm": _trend(n) * (regime < 0) for n in (3, 24)}
    wild = {f"trend {n} when volatile": _trend(n) * (regime > 0) for n in (3, 24)}
    steady = {
        f"steadiness {n}": abs(running_mean(_MOVE, n)) / running_mean(abs(_MOVE), n)
        for n in (12, 48)
    }
    steady["autocorrelation"] = running_mean(_MOVE * _MOVE.lag(1), 120).or_zero()
    states = {name: places.pop(name) for name in ("position in range 24", "position in range 120")}
    return [
        Group(0.02, 0.02, 0.06, states | steady),
        Group(0.05, 0.04, 0, places | breakouts | {"upper less lower wick": wicks}),
        Group(0.01, 0.01, 0.15, {"volatility 40 against 600": regime}),
        Group(0.02, 0.01, 0.12, volatility),
        Group(0.02, 0, 0, calm | wild),
    ]


def _volumes() -> list[Group]:
    pairs = (1, 8), (1, 40), (1, 600), (40, 600)
    levels = {f"volume {a} against {b}": _ratio(VOLUME, a, b) for a, b in pairs}
    earlier = VOLUME.lag(24)
    levels["volume against 24 bars before"] = ((VOLUME - earlier) / (VOLUME + earlier)).or_zero()
    flow = ((_MOVE > 0) - (_MOVE < 0)) * VOLUME / running_mean(VOLUME, 600)
    flows = {f"signed volume {n}": Feature("ema", [flow], [n]) for n in (3, 24, 120)}
    heavy = _MOVE * (levels["volume 1 against 8"] > 0.12)
    flows |= {f"moves on rising volume {n}": Feature("ema", [heavy], [n]) for n in (4, 16, 64)}
    return [Group(0.02, 0.01, 0.15, levels), Group(0.02, 0.01, 0, flows)]


def _clock() -> list[Group]:
    def parts(*names: str) -> dict[str, Feature]:
        return {name.replace("_", " "): built_in.calendar(name) for name in names}

    sessions = {f"hours {h} to {(h + 4) % 24}": built_in.hours(h, (h + 4) % 24) for h in range(24)}
    return [
        Group(0.001, 0, 0, sessions),  # for the learners that cannot cut `hour` up themselves
        Group(0.16, 0, 0.20, parts("hour")),
        Group(0.03, 0, 0.05, parts("weekday")),
        Group(0.01, 0, 0.04, parts("part_of_week")),
        Group(0.05, 0, 0, parts("hour_of_week", "day", "days_left", "month", "minute")),
    ]
