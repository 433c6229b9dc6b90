"""Every public call and command as a job on given bars, for `survey.times` to time.

Networks have odd sizes, which fill no vector. Whatever a job needs is made before it is timed.
"""

import itertools
import tempfile
from collections.abc import Callable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import numpy as np

import neurotrade as nt
from harness.data import write_export
from harness.quote_feed import QuoteFeed
from harness.timing import Runner
from neurotrade import nn

EPOCHS = {"epochs": 3}  # early stopping would hide how the time grows
MODELS: dict[str, Callable[[], Any]] = {
    "Forecaster": nt.Forecaster,
    "MLPAdvisor": partial(nt.MLPAdvisor, (7, 3), hours=(0, 24), evaluations=500),
    "Classifier": partial(nt.Classifier, layers=(31, 17), device="cpu", **EPOCHS),
    "CWBC": partial(nt.CWBC, width=30, heads=3, updates=100, critic=False, device="cpu"),
    "OPPO": partial(nt.OPPO, width=30, heads=3, updates=100, critic=False, device="cpu"),
}
LAYERS: dict[str, Callable[[], list[nn.Layer]]] = {
    "dense": lambda: [nn.Flatten(), nn.Dense(93, "tanh"), nn.Dense(7, "tanh")],
    "convolution": lambda: [nn.Flatten(), nn.Conv(5, 3), nn.Flatten(), nn.BatchNorm()],
    "LSTM": lambda: [nn.LSTM(19)],
    "transformer": lambda: [nn.Dense(10), nn.Transformer(1, 3, 5), nn.Flatten()],
}


class Scene:
    """Bars, and what the jobs need of them."""

    def __init__(self, bars: nt.Bars, folder: Path) -> None:
        self.bars, self.folder = bars, folder
        self.broker = nt.Broker(bars.symbol, deposit=10**7)
        self.train = min(10_000, len(bars) // 2)
        self.fold = len(bars) // 5 if len(bars) < 100_000 else 20_000
        self.fitted: dict[str, Any] = {}

    @cached_property
    def file(self) -> Path:
        return write_export(self.bars, self.folder / f"{self.bars.symbol}.csv")

    @cached_property
    def lots(self) -> np.ndarray:
        fast, slow = (nt.indicators.sma(self.bars.close, period) for period in (10, 30))
        return self.broker.symbol_for(self.bars).min_lot * np.nan_to_num(np.sign(fast - slow))

    @cached_property
    def result(self) -> nt.Result:
        return nt.backtest(self.lots, self.bars, self.broker)

    @cached_property
    def deals(self) -> Path:
        self.result.deals.to_csv(path := self.folder / "deals.csv")
        return path

    @cached_property
    def paper(self) -> Path:
        """The folder of a trader that has traded the last 20 bars on paper."""
        return trade_on_paper(self, self.model("MLPAdvisor"))

    @cached_property
    def passes(self) -> nt.Trajectories:
        return nt.collect(None, self.bars, self.broker, passes=5)

    @cached_property
    def samples(self) -> tuple[np.ndarray, np.ndarray]:
        """(bars, 5, 3) windows of a bar's shape, and (bars, 1) next moves."""
        bars = self.bars
        shapes = np.log(np.column_stack([bars.high, bars.low, bars.close]) / bars.open[:, None])
        shapes = (shapes / shapes.std(axis=0)).astype(np.float32)
        return np.stack([np.roll(shapes, 5 - lag, 0) for lag in range(5)], 1), shapes[:, 2:].copy()

    def model(self, kind: str) -> Any:
        if kind not in self.fitted:
            self.fitted[kind] = MODELS[kind]().fit(self.bars[: self.train], self.broker)
        return self.fitted[kind]

    def saved(self, kind: str) -> Path:
        self.model(kind).save(path := self.folder / f"{kind}.safetensors")
        return path

    def saved_donor(self) -> Path:
        nt.Autoencoder(epochs=1).fit(self.bars[: self.train]).save(path := self.folder / "donor")
        return path


Job = Callable[[Scene], Runner]


def from_rates(scene: Scene) -> Runner:
    bars = scene.bars
    columns = bars.seconds, bars.open, bars.high, bars.low, bars.close, bars.volume
    rates = np.rec.fromarrays(columns, names="time,open,high,low,close,tick_volume")
    return partial(nt.Bars.from_rates, rates)


def trade_on_paper(scene: Scene, model: Any) -> Path:
    feed, folder = QuoteFeed(scene.bars, len(scene.bars) - 20), tempfile.mkdtemp(dir=scene.folder)
    with nt.Trader(model, feed, folder=folder, paper=True) as trader:
        for feed.row in range(feed.row, len(scene.bars)):  # noqa: B020
            trader.step()
    return trader.folder


def with_package(scene: Scene) -> Path:
    """Puts a stand-in for MetaTrader5 where a command in the scene's folder finds it."""
    (scene.folder / "MetaTrader5.py").write_text(
        "import sys, neurotrade, harness.quote_feed\n"
        f"bars = neurotrade.read_bars({str(scene.file)!r})\n"
        "sys.modules[__name__] = harness.quote_feed.QuoteFeed(bars, len(bars) - 1)\n"
    )
    return scene.saved("MLPAdvisor")


def tick_bars(scene: Scene) -> Runner:
    frame = scene.bars.to_frame()[["close", "high"]].set_axis(["bid", "ask"], axis=1)
    return lambda: nt.read_ticks(frame).bars("1w")


def indicators(scene: Scene) -> None:
    bars, each = scene.bars, nt.indicators
    for average in (each.sma, each.ema, each.smma, each.lwma, each.rsi, each.cci):
        average(bars.close, 14)
    each.macd(each.applied_price(bars, "typical"))
    each.atr(bars.high, bars.low, bars.close)
    each.stochastic(bars.high, bars.low, bars.close)
    each.fractals(bars.high, bars.low)


def whole_backtest(scene: Scene) -> object:
    result = nt.backtest(scene.lots, scene.bars, scene.broker)
    return dict(result.stats), result.trades, result.equity


def many_backtests(scene: Scene) -> Runner:
    lots = np.column_stack([np.roll(scene.lots, shift) for shift in range(20)])
    return lambda: [dict(result.stats) for result in nt.backtest(lots, scene.bars, scene.broker)]


def updates(scene: Scene, kind: str) -> Runner:
    bars, model = scene.bars[-10_000:], scene.model(kind)
    columns = bars.seconds, bars.open, bars.high, bars.low, bars.close, bars.volume
    rows = list(zip(*(column.tolist() for column in columns), strict=True))

    def run() -> None:
        update = model.stream().update
        for time, o, h, low, c, v in rows:
            update(time=time, open=o, high=h, low=low, close=c, volume=v)

    return run


def environment(scene: Scene, make: Callable[..., Any]) -> None:
    env = make(scene.bars, scene.broker, 200)
    env.reset(seed=0)
    for action in itertools.repeat(env.action_space.sample(), 50):
        env.step(action)


def network(layers: str, scene: Scene) -> nn.Sequential:
    return nn.Sequential([*LAYERS[layers](), nn.Dense(1)], "cpu").build(scene.samples[0].shape[1:])


def jobs_of_model(kind: str) -> dict[str, Job]:
    return {
        f"{kind}.fit": lambda s: lambda: MODELS[kind]().fit(s.bars, s.broker),
        f"backtest, {kind}": lambda s: partial(
            nt.backtest, s.model(kind), s.bars, s.broker, s.train
        ),
        f"{kind}: save, load": lambda s: s.model(kind) and (lambda: nt.load(s.saved(kind))),
        f"{kind}.to_onnx": lambda s: partial(s.model(kind).to_onnx, s.folder / "model.onnx"),
        f"{kind}.stream, warm_up": lambda s: partial(
            lambda model: model.stream().warm_up(s.bars), s.model(kind)
        ),
        f"{kind}: update, 10,000 at most": partial(updates, kind=kind),
    }


def jobs_of_network(layers: str) -> dict[str, Job]:
    return {
        f"Sequential.fit, {layers}": lambda s: partial(network(layers, s).fit, *s.samples, 1, 100),
        f"Sequential.predict, {layers}": lambda s: partial(
            network(layers, s).predict, s.samples[0]
        ),
    }


CALLS: dict[str, Job] = {
    "read_bars": lambda s: partial(nt.read_bars, s.file),
    "Bars.from_frame": lambda s: partial(nt.Bars.from_frame, s.bars.to_frame()),
    "Bars.from_rates": from_rates,
    "read_ticks of a frame, and their bars": tick_bars,
    "Bars.to_frame": lambda s: s.bars.to_frame,
    "Bars.resample": lambda s: partial(s.bars.resample, "1w"),
    "Bars.assign": lambda s: partial(s.bars.assign, gap=s.bars.open - s.bars.close),
    "synthetic.random_walk": lambda s: partial(nt.synthetic.random_walk, len(s.bars)),
    "synthetic.planted": lambda s: partial(nt.synthetic.planted, len(s.bars)),
    "indicators, all eleven": lambda s: partial(indicators, s),
    "bar_features": lambda s: partial(nt.bar_features, s.bars),
    "fractal_labels": lambda s: partial(nt.fractal_labels, s.bars),
    "backtest with figures and tables": lambda s: partial(whole_backtest, s),
    "backtest, 20 columns with figures": many_backtests,
    "buy_and_hold": lambda s: partial(nt.buy_and_hold, s.bars, s.broker),
    "statistics": lambda s: partial(nt.statistics, s.result.deals, s.broker.deposit),
    **{name: job for kind in MODELS for name, job in jobs_of_model(kind).items()},
    "MLPAdvisor.predict": lambda s: partial(s.model("MLPAdvisor").predict, s.bars),
    "MLPAdvisor.to_mql5": lambda s: partial(s.model("MLPAdvisor").to_mql5, s.folder / "model.mqh"),
    "MLPAdvisor.explain": lambda s: partial(s.model("MLPAdvisor").explain, s.bars),
    "features.table": lambda s: partial(nt.features.table, nt.features.market()[:50], s.bars),
    "Classifier.predict": lambda s: partial(s.model("Classifier").predict, s.bars),
    "Classifier.evaluate": lambda s: partial(s.model("Classifier").evaluate, s.bars),
    "Autoencoder.fit": lambda s: lambda: nt.Autoencoder(epochs=1, device="cpu").fit(s.bars),
    "collect, 5 random passes": lambda s: partial(nt.collect, None, s.bars, s.broker, 5),
    "Trajectories: save, load": lambda s: s.passes
    and (lambda: (s.passes.save(s.folder / "passes"), nt.Trajectories.load(s.folder / "passes"))),
    "offline.CWBC.fit": lambda s: partial(nt.offline.CWBC(updates=50, device="cpu").fit, s.passes),
    "offline.OPPO.fit": lambda s: partial(nt.offline.OPPO(updates=50, device="cpu").fit, s.passes),
    "make_env, 50 steps": lambda s: partial(environment, s, nt.make_env),
    "make_vector_env, 50 steps": lambda s: partial(environment, s, partial(nt.make_vector_env, 7)),
    **{name: job for layers in LAYERS for name, job in jobs_of_network(layers).items()},
    "optimize.maximize, an evaluation a bar": lambda s: partial(
        nt.optimize.maximize, lambda x: -(x**2).sum(1), [-1] * 7, [1] * 7, "cla", len(s.bars)
    ),
    "walk_forward": lambda s: partial(
        nt.walk_forward, MODELS["MLPAdvisor"](), s.bars, s.broker, s.train, s.fold
    ),
    "train, on two symbols": lambda s: partial(
        nt.train, nt.Forecaster(), dict.fromkeys("AB", s.bars), s.broker.replace(symbol=None)
    ),
    "assess": lambda s: partial(nt.assess, s.result),
    "report": lambda s: partial(nt.report, s.result, s.folder / "report.html"),
    "risk": lambda s: partial(nt.risk, s.result),
    "read_report of a CSV": lambda s: partial(nt.read_report, s.deals),
    "audit, with bars": lambda s: lambda: nt.audit(s.result.deals, s.bars).verdict,
    "Trader.step on paper, 20 bars": lambda s: partial(trade_on_paper, s, s.model("MLPAdvisor")),
    "review": lambda s: partial(nt.review, s.paper, s.result),
    "check_lookahead": lambda s: partial(
        nt.check_lookahead, s.model("MLPAdvisor"), s.bars, s.broker, cuts=4
    ),
    "compare, 2 advisors": lambda s: partial(
        nt.compare, [MODELS["MLPAdvisor"]().replace(seed=seed) for seed in (0, 1)], s.bars,
        s.broker, s.train, s.fold,
    ),
    "sweep, 4 trials": lambda s: lambda: nt.sweep(
        MODELS["MLPAdvisor"](), {"seed": range(4)}, s.bars, s.broker,
        train=s.train, every=s.fold, jobs=1, out=tempfile.mkdtemp(dir=s.folder),
    ),
}  # fmt: skip


def commands(scene: Scene) -> dict[str, list[object]]:
    """The arguments of each. `{new}` stands for a path that no run has had."""
    file, model = scene.file, scene.saved("MLPAdvisor")
    advisor = "--hidden", "7|3", "--hours", "0-24", "--evaluations", 500
    agent = "--width", 30, "--heads", 3, "--updates", 100
    folds = "--train", scene.train, "--every", scene.fold
    money = "--symbol", scene.bars.symbol, "--deposit", scene.broker.deposit
    out = "--out", "{new}"
    grid = "--grid", "hours=0-24", "--grid", "evaluations=500", "--seeds", 4
    return {
        "inspect": ["inspect", file],
        "train mlp": ["train", "mlp", file, *advisor, *money, *out],
        "train classifier": ["train", "classifier", file, "--epochs", 3, *money, *out],
        "train autoencoder": ["train", "autoencoder", file, "--epochs", 1, *out],
        "train cwbc": ["train", "cwbc", file, *agent, *money, *out],
        "train oppo": ["train", "oppo", file, *agent, *money, *out],
        "test": ["test", model, file],
        "test --report": ["test", model, file, "--report", "{new}.html"],
        "walk-forward": ["walk-forward", "mlp", file, *advisor, *folds, *money],
        "compare": ["compare", "mlp", "classifier", file, *advisor, "--epochs", 3, *folds, *money],
        "sweep": ["sweep", "mlp", file, *grid, *folds, *money, *out],
        "audit": ["audit", scene.deals, file],
        "collect": ["collect", file, "--passes", 5, *money, *out],
    }


def commands_without_bars(scene: Scene) -> dict[str, list[object]]:
    return {
        "--help": ["--help"],
        "devices": ["devices"],
        "demo": ["demo"],
        "transfer": ["transfer", scene.saved_donor(), "--out", "{new}"],
        "trade --paper --once": [
            "trade",
            with_package(scene),
            "--paper",
            "--once",
            "--folder",
            "{new}",
        ],
        "review": ["review", scene.paper],
        "export": ["export", scene.saved("MLPAdvisor"), "--out", "{new}.onnx"],
    }
