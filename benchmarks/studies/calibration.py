"""How often `nt.assess` and a sweep say "edge": in markets without one, and with a planted one."""

import math
import tempfile
from typing import Any

import numpy as np

import neurotrade as nt
from harness.tables import Rows

BARS = 4_000
FREE = nt.Broker("EURUSD", 10**6, spread=0, swap=0)  # costs would only hide false edges
WILD_HOURS = (8, 9, 10, 11)


def seasonal(seed: int, **settings: Any) -> nt.Bars:
    """A random walk that moves five times as far in the wild hours."""
    bars = nt.synthetic.random_walk(BARS, seed, volatility=50, price=2, **settings)
    scale = np.where(np.isin(bars.seconds // 3600 % 24, WILD_HOURS), 5, 1)
    closes = bars.open[0] + ((bars.close - bars.open) * scale).cumsum()
    opens = np.append(bars.open[0], closes[:-1])
    high, low = (opens + (extreme - bars.open) * scale for extreme in (bars.high, bars.low))
    prices = (values.round(5) for values in (opens, high, low, closes))
    return nt.Bars(bars.time, *prices, symbol="EURUSD")


def dipping(seed: int) -> nt.Bars:
    """A random walk whose bid is 100 points lower at 00:00 and 50 at 01:00."""
    bars = nt.synthetic.random_walk(BARS, seed)
    dips = np.select([bars.seconds // 3600 % 24 == hour for hour in (0, 1)], [0.001, 0.0005])
    opens, closes = bars.open - dips, bars.close - np.roll(dips, -1)
    low = np.minimum(bars.low, np.minimum(opens, closes))
    return nt.Bars(bars.time, *np.round([opens, bars.high, low, closes], 5), symbol="EURUSD")


MARKETS = {
    "plain": lambda seed: nt.synthetic.random_walk(BARS, seed),
    "drift": lambda seed: nt.synthetic.random_walk(BARS, seed, drift=10),
    "fat tails, clusters": lambda seed: nt.synthetic.random_walk(
        BARS, seed, fat_tails=True, clusters=True
    ),
    "all, wild hours": lambda seed: seasonal(seed, drift=3, fat_tails=True, clusters=True),
    "rollover": dipping,
}


def trailing_mean(values: np.ndarray, period: int) -> np.ndarray:
    sums = np.append(0, values.cumsum())
    ends = np.arange(1, len(values) + 1)
    starts = np.maximum(0, ends - period)
    return (sums[ends] - sums[starts]) / (ends - starts)


def rules(bars: nt.Bars, seed: int) -> dict[str, tuple[np.ndarray, dict[str, Any]]]:
    """For each rule, its lots and its stops."""
    random, rows = np.random.default_rng([seed, 1]), np.arange(len(bars))
    coin = random.choice([-1.0, 1.0], len(bars))
    wild = np.isin((bars.seconds // 3600 + 1) % 24, WILD_HOURS)
    return {
        "coin flips": (coin, {}),
        "trend following": (np.sign(bars.close - trailing_mean(bars.close, 50)), {}),
        "buying dips": (1.0 * (bars.close < trailing_mean(bars.close, 200)), {}),
        "mostly long": (np.where(random.random(len(bars)) < 0.9, 1.0, 0), {}),
        "wild hours only": (coin * wild, {}),
        "night hours only": (1.0 * ((bars.seconds // 3600 + 1) % 24 < 2), {}),
        "25 trades": (coin * (rows % 160 == 8), {}),
        "25 near take profits": (coin * (rows % 160 == 8), {"take_profit": 12}),
        "holding losers": (np.where(rows // 100 % 2, 1.0, -1), {"take_profit": 60}),
        "tight stops on shorts": (coin, {"stop_loss": np.where(coin < 0, 12, 0)}),
        "trailing stop": (coin[rows // 10], {"trailing_stop": 150}),
    }


def false_edges(markets: int) -> dict[str, dict[str, float]]:
    """The share of edges for each rule and kind of market."""
    counts = {}
    for place, (kind, make) in enumerate(MARKETS.items()):
        for seed in range(place * markets, (place + 1) * markets):
            bars = make(seed)
            for rule, (lots, stops) in rules(bars, seed).items():
                verdict = nt.assess(nt.backtest(lots, bars, FREE, **stops), resamples=500)
                counts.setdefault(rule, dict.fromkeys(MARKETS, 0))[kind] += verdict.edge / markets
    return counts


class Follower(nt.Strategy):
    def stream(self) -> "Follower":
        return self

    def update(self, extra: dict[str, float]) -> float:
        return math.copysign(1, extra["own"])


def planted_result(case: str, seed: int, t: float = 4) -> nt.Result:
    """A rule that knows the pattern, on a market where its profit after costs has that true t."""
    per_bar = t / math.sqrt(BARS)
    if case == "hours":
        bars = nt.synthetic.planted(BARS, "hours", per_bar, seed=seed)
        return nt.backtest(np.where((bars.seconds // 3600 + 1) // 4 % 2, -1.0, 1), bars, FREE)
    if case == "daytime":  # long from 08:00 to 12:00, at the default costs
        bars = nt.synthetic.random_walk(BARS, seed)
        held = np.isin(bars.seconds // 3600 % 24, WILD_HOURS)
        drift = (held * (t * 100 / math.sqrt(held.sum()) + 10 / 4)).cumsum().round() / 1e5
        opens, closes = bars.open + np.append(0, drift[:-1]), bars.close + drift
        ends = np.maximum(opens, closes), np.minimum(opens, closes)
        bars = nt.Bars(bars.time, opens, *ends, closes, symbol="EURUSD")
        return nt.backtest(1.0 * np.roll(held, -1), bars, nt.Broker(deposit=10**6))
    # Following a normal signal's sign gains sqrt(2 / pi) of the strength, in deviations. It
    # turns on every other bar, so 10 points of spread cost 0.05 deviations a bar.
    cost = 0.05 * (case in ("costs", "own column"))
    rough = dict.fromkeys(["fat_tails", "clusters"], case == "fat tails, clusters")
    strength = (per_bar + cost) / math.sqrt(2 / math.pi)
    drift = 5 * (case == "drift")
    settings = {"timeframe": "H4" if case == "H4" else "H1", "drift": drift, **rough}
    bars = nt.synthetic.planted(BARS, "feature", strength, seed=seed, **settings)
    broker = FREE.replace(spread=10) if cost else FREE
    if case == "own column":  # which nothing vouches for, so that it is screened
        own = nt.Bars(bars.time, *bars.prices, extra={"own": bars.extra["signal"]})
        return nt.backtest(Follower(), own, broker)
    return nt.backtest(np.sign(bars.extra["signal"]), bars, broker)


PLANTED = ("plain", "drift", "fat tails, clusters", "costs", "hours", "daytime", "own column", "H4")


def power(markets: int) -> dict[str, float]:
    return {
        case: np.mean([nt.assess(planted_result(case, seed)).edge for seed in range(markets)])
        for case in PLANTED
    }


class Trend(nt.Strategy):
    """Follows, or fades, the distance from a mean. Near periods make correlated trials."""

    retrain_every = BARS

    def __init__(self, period: int = 2, side: int = 1) -> None:
        self.period, self.side = period, side

    def run(self, simulation: nt.Simulation, stop: int) -> None:
        close = simulation.bars.close
        lots = self.side * np.sign(close - trailing_mean(close, self.period))
        simulation.follow(lots[simulation.cursor - 1 : stop - 1])


def sweep_edges(without_edge: int, with_edge: int) -> dict[str, np.ndarray]:
    """The share of 50-trial sweeps with an edge: by the verdict, and by the winner's own record.

    Each has half of its traded bars held out. The planted edge has a true t of 4 in either half.
    """
    grid = {"period": range(2, 52, 2), "side": [1, -1]}
    strength = 4 / math.sqrt(1_900) / math.sqrt(2 / math.pi)
    makers = list(MARKETS.values())
    kinds = {
        "no edge": (makers[seed % len(makers)](seed) for seed in range(without_edge)),
        "true t = 4": (
            nt.synthetic.planted(BARS, strength=strength, seed=seed) for seed in range(with_edge)
        ),
    }
    shares = {}
    for kind, markets in kinds.items():
        found = []
        for bars in markets:
            with tempfile.TemporaryDirectory() as out:
                result = nt.sweep(
                    Trend(), grid, bars, FREE, train=200, holdout=1_900, jobs=1, out=out
                )
            own = nt.assess(nt.backtest(result.winner, bars, FREE, 200, BARS - 1_900))
            found.append((result.verdict.edge, own.edge, result.overfitting))
        shares[kind] = np.mean(found, axis=0)
    return shares


SYMBOLS = 10
PORTFOLIO_RULES = (
    "coin flips",
    "trend following",
    "buying dips",
    "25 near take profits",
    "holding losers",
)
FREE_ACCOUNT = nt.Broker(deposit=10**7, spread=0, swap=0)
PORTFOLIOS = {  # the correlation of the symbols, and further settings
    "independent": (0.0, {}),
    "correlated by 0.6": (0.6, {"fat_tails": True, "clusters": True}),
    "by 0.95, with drift": (0.95, {"drift": 10}),
    "by 0.95, H1 and H4": (0.95, {}),
}


def portfolio(kind: str, seed: int, strength: float = 0.0) -> dict[str, nt.Bars]:
    correlation, settings = PORTFOLIOS[kind]
    settings = settings | {"correlation": correlation, "common_seed": seed}
    markets = [
        nt.synthetic.planted(BARS, "feature", strength, 1, SYMBOLS * seed + n, **settings)
        for n in range(SYMBOLS)
    ]
    longer = ["H4" in kind and n % 2 for n in range(SYMBOLS)]
    return {f"S{n}": bars.resample("4h") if longer[n] else bars for n, bars in enumerate(markets)}


def false_portfolio_edges(portfolios: int) -> dict[str, dict[str, float]]:
    """As `false_edges`. All symbols follow one rule, which is the hardest case."""
    counts = {}
    for place, kind in enumerate(PORTFOLIOS):
        for seed in range(place * portfolios, (place + 1) * portfolios):
            markets = portfolio(kind, seed)
            each = {name: rules(bars, seed) for name, bars in markets.items()}
            for rule in PORTFOLIO_RULES:
                lots = {name: own[rule][0] for name, own in each.items()}
                result = nt.backtest(lots, markets, FREE_ACCOUNT, **each["S0"][rule][1])
                edge = nt.assess(result, resamples=500).edge
                counts.setdefault(rule, dict.fromkeys(PORTFOLIOS, 0))[kind] += edge / portfolios
    return counts


def spread_edge(seed: int) -> nt.Result:
    """Ten independent symbols whose profits together have a true t of 4, and so 1.26 each."""
    strength = 4 / math.sqrt(SYMBOLS * BARS) / math.sqrt(2 / math.pi)
    markets = portfolio("independent", seed, strength)
    lots = {name: np.sign(bars.extra["signal"]) for name, bars in markets.items()}
    return nt.backtest(lots, markets, FREE_ACCOUNT)


def portfolios_without_an_edge() -> Rows:
    """Each cell shows how often the outcome is "edge" on 200 portfolios, without costs. A
    portfolio has ten random walks of 4,000 bars, and all ten follow the same rule. The share
    should be at most 5%. At that rate, the sampling error is 1.5 percentage points."""
    for rule, shares in false_portfolio_edges(200).items():
        yield {"no edge, no costs": rule} | {kind: f"{share:.1%}" for kind, share in shares.items()}


def portfolios_with_an_edge() -> Rows:
    """Each of 200 portfolios has ten independent symbols. Each symbol has an edge with a true
    t-statistic of 1.26, so the portfolio's is 4."""
    found = []
    for result in map(spread_edge, range(200)):
        alone = [nt.assess(part, SYMBOLS).edge for part in result.by_symbol.values()]
        first = nt.assess(result.by_symbol["S0"]).edge
        found.append((nt.assess(result).edge, first, any(alone)))
    headings = "in the portfolio", "in one given symbol", "in the best of the ten, as ten tries"
    shares = (f"{share:.1%}" for share in np.mean(found, axis=0))
    yield {"an edge spread over ten": "found"} | dict(zip(headings, shares, strict=True))


def without_an_edge() -> Rows:
    """Each cell shows how often the outcome is "edge" on 400 random walks of 4,000 bars. It should
    be at most 5%. At that rate, the sampling error is 1.1 percentage points. No costs are
    charged, because costs would hide false edges. The fourth market has drift, fat tails,
    volatility clusters and four "wild" hours a day with five times the volatility. In the last
    market, the bid dips at the rollover."""
    for rule, shares in false_edges(400).items():
        yield {"no edge, no costs": rule} | {kind: f"{share:.1%}" for kind, share in shares.items()}


def with_an_edge() -> Rows:
    """Each cell shows how often a planted edge is found, on 400 markets. The true t-statistic of
    the edge is 4 after costs."""
    yield {"true t = 4": "found"} | {case: f"{share:.1%}" for case, share in power(400).items()}


def of_sweeps() -> Rows:
    """Each row has 200 sweeps of 50 correlated trend rules, without costs. The markets without an
    edge are of the kinds in [the first table](#one-symbol). The planted edge has a true t-statistic
    of 4 in the ranking period, and again in the holdout. The third column shows `nt.assess` on the
    winner's own ranking period, as if nothing else had been tried.
    """
    headings = "edge", "edge if the trials were ignored", "mean overfitting"
    for kind, shares in sweep_edges(200, 200).items():
        cells = (f"{share:.1%}" for share in shares)
        yield {"50-trial sweeps": kind} | dict(zip(headings, cells, strict=True))
