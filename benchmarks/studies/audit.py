"""Whether the verdict on a report, and the chance of passing a prop firm's test, come true."""

import runpy
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

import neurotrade as nt
from harness.data import ROOT
from harness.tables import Rows
from harness.workers import run_all

ADVISORS = runpy.run_path(str(ROOT / "tests/report_files.py"))
FREE = nt.Broker(deposit=10**6, spread=0, swap=0)  # costs would only hide false edges
YEAR = 6_264  # hourly bars
SYMBOLS = "EURUSD", "GBPUSD", "AUDUSD", "NZDUSD", "EURUSD.a", "GBPUSD.a"
HIDING = {"martingale", "grid", "held losers", "impossible fills"}


def coin_flips(bars: nt.Bars, **stops: Any) -> nt.Result:
    sides = np.random.default_rng(len(bars)).choice([-1, 0, 1], len(bars) // 5 + 1).repeat(5)
    return nt.backtest(0.1 * sides[: len(bars)], bars, FREE, **stops)


def following(
    bars: nt.Bars, lag: int = 1, lot: float = 0.1, broker: nt.Broker = FREE, **stops: Any
) -> nt.Result:
    moves = bars.close - np.append(np.full(lag, bars.open[0]), bars.close[:-lag])
    return nt.backtest(lot * np.sign(moves), bars, broker, **stops)


def mostly_long(bars: nt.Bars) -> nt.Result:
    return nt.backtest(0.1 * (np.arange(len(bars)) % 20 < 17), bars, FREE)


def correlated(bars: nt.Bars) -> nt.Result:
    """Six symbols with the same prices and sides, which each change them on bars of their own."""
    sides = np.random.default_rng(len(bars)).choice([-0.1, 0.1], len(bars) // 120 + 2).repeat(120)
    markets = {name: bars.with_symbol(name) for name in SYMBOLS}
    lots = {name: sides[10 * n :][: len(bars)] for n, name in enumerate(SYMBOLS)}
    return nt.backtest(lots, markets, FREE)


# Each has its trading, and the settings of its markets.
CASES: dict[str, tuple[Callable[[nt.Bars], nt.Result], dict[str, Any]]] = {
    "coin flips": (coin_flips, {}),
    "trend following, fat tails": (
        partial(following, lag=24),
        {"fat_tails": True, "clusters": True},
    ),
    "near take profits": (partial(coin_flips, stop_loss=600, take_profit=40), {}),
    "mostly long in a trend": (mostly_long, {"drift": 6}),
    "six symbols alike": (correlated, {}),
    "martingale": (ADVISORS["martingale"], {}),
    "grid": (ADVISORS["grid"], {}),
    "grid with growing lots": (partial(ADVISORS["grid"], growth=1.5), {}),
    "no stop, small wins": (ADVISORS["patient"], {}),
    "an edge of t = 4": (following, {"strength": 0.08}),
    "the same with stops": (partial(following, stop_loss=200, take_profit=200), {"strength": 0.08}),
}


def audited(case: str, seed: int) -> list[bool]:
    trade, market = CASES[case]
    bars = nt.synthetic.planted(4_000 + seed, seed=seed, **{"strength": 0} | market)
    result = trade(bars)
    markets = {name: bars.with_symbol(name) for name in result.by_symbol}
    found = [nt.audit(result.deals, given, FREE, trials=1) for given in (None, markets)]
    return [
        *(one.verdict.edge for one in found),
        *(bool(HIDING & {*one.flatteries}) for one in found),
    ]


def verdicts(markets: int = 200) -> Rows:
    """Each Expert Advisor trades 200 markets of 4,000 bars, and each result is audited as one try.
    The last two rows have a planted edge. The other rows are random walks, where at most 5%
    should get the outcome "edge". "Named" is the share with the warning sign martingale, grid
    or held losers."""
    headings = "edge, report alone", "edge, with bars", "named, report alone", "named, with bars"
    for case in CASES:
        shares = np.mean(run_all(audited, ((case, seed) for seed in range(markets))), axis=0)
        yield {"Expert Advisor": case} | {
            h: f"{s:.1%}" for h, s in zip(headings, shares, strict=True)
        }


# The market's settings, the trading's, and the firm's rules.
CHALLENGES: dict[str, tuple[dict[str, Any], dict[str, Any], dict[str, Any]]] = {
    "no edge, costs": ({"strength": 0}, {"lag": 24, "lot": 0.2}, {}),
    "no edge, large": ({"strength": 0}, {"lag": 24, "lot": 0.5}, {}),
    "no edge, fat tails": (
        {"strength": 0, "fat_tails": True, "clusters": True},
        {"lag": 24, "lot": 0.3},
        {},
    ),
    "Sharpe ratio 3": ({"strength": 0.08}, {"lot": 0.3}, {}),
    "Sharpe ratio 3, large": ({"strength": 0.08}, {"lot": 0.6}, {}),
    "the same, trailing loss": (
        {"strength": 0.08},
        {"lot": 0.3},
        {"trailing_loss": "equity", "total_loss": 0.06},
    ),
}


def challenge(case: str, years: int, seed: int, stated: bool) -> float:
    market, trading, changes = CHALLENGES[case]
    broker = nt.Broker(spread=5, swap=0, leverage=500)
    rules = broker.replace(
        **{"daily_loss": 0.05, "total_loss": 0.1, "profit_target": 0.1} | changes
    )
    bars = nt.synthetic.planted(years * YEAR, seed=seed, **market)
    if stated:
        record = following(
            bars, broker=broker.replace(deposit=10**6), **trading | {"lot": 100 * trading["lot"]}
        )
        return nt.risk(record, rules).pass_chance
    return following(bars, broker=rules, **trading).target_reached is not None


def passing(records: int = 40, markets: int = 2_000) -> Rows:
    """ "Passes" is the share of 2,000 new markets in which the strategy passes a prop firm's test
    within a year, in the simulator. "Stated" is the mean chance that `nt.risk` estimates from
    40 back-tests on other markets. "Within 5" is the share of those estimates that miss the
    true chance by at most 5 percentage points."""
    for case in CHALLENGES:
        true = np.mean(
            run_all(challenge, ((case, 1, 1_000 + seed, False) for seed in range(markets)))
        )
        row = {"strategy": case, "passes": f"{true:.0%}"}
        for years in (2, 10):
            stated = np.array(
                run_all(challenge, ((case, years, seed, True) for seed in range(records)))
            )
            row[f"stated from {years} years"] = f"{stated.mean():.0%}"
            row[f"within 5, {years} years"] = f"{np.mean(abs(stated - true) <= 0.05):.0%}"
        yield row
