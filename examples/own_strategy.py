"""Give your own strategy and features a walk-forward test and a verdict.

python examples/own_strategy.py EURUSD_H1.csv
"""

import sys
from typing import Self

import numpy as np

import neurotrade as nt

FEATURES = ["body", "stretch"]


def with_features(bars: nt.Bars) -> nt.Bars:
    """Each value may use its own bar and earlier ones."""
    atr = nt.indicators.atr(bars.high, bars.low, bars.close, 24)
    stretch = bars.close - nt.indicators.ema(bars.close, 24)
    return bars.assign(body=(bars.close - bars.open) / atr, stretch=stretch / atr)


class Regression(nt.Strategy):
    """Forecasts the next bar's body, and trades if the forecast is at least `edge` ATRs."""

    retrain_every = "1mo"
    warmup = 0

    def __init__(self, edge: float = 0.03, lot: float = 0.1) -> None:
        self.edge, self.lot = edge, lot

    def fit(self, bars: nt.Bars, broker: nt.Broker | None = None) -> Self:
        inputs, targets = bars.features(FEATURES)[:-1], bars.extra["body"][1:]
        known = ~np.isnan(inputs).any(axis=1)
        self.slopes = np.linalg.lstsq(inputs[known], targets[known])[0]
        return self

    def stream(self) -> Self:
        return self  # it has no changing state

    def update(self, extra: dict[str, float]) -> float:
        forecast = self.slopes @ [extra[name] for name in FEATURES]
        return self.lot * np.sign(forecast) if abs(forecast) >= self.edge else 0


bars = with_features(nt.read_bars(sys.argv[1]))
for strategy in (Regression(), nt.MLPAdvisor(features=FEATURES)):
    result = nt.walk_forward(strategy, bars, every="1mo")
    print(result, nt.assess(result), sep="\n", end="\n\n")
