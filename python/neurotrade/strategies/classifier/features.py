"""The inputs of the classifier and the autoencoder, and the labels of the classifier."""

from typing import Any

import numpy as np

from neurotrade.features import presets
from neurotrade.features.pipeline import FeatureTable
from neurotrade.features.presets import FeatureSettings, Periods
from neurotrade.market.bars import Bars
from neurotrade.nn.memory import Floats
from neurotrade.runtime.settings import setting
from neurotrade.trading.broker import require_bars

CLASSES = ("neither", "buy", "sell")
LABEL_LAG = 2  # a sample's label is known this many bars after its newest one
SCALED_LIMIT = 5  # standard deviations

_PRESETS = {"relative": presets.relative, "raw": presets.raw}


class WindowLayout(FeatureSettings, Periods):
    """A sample has `window` rows, oldest first. Each row has the values that `columns` names.

    window: how many closed bars the network sees.
    units: "relative" measures prices in ATRs, and gives the hour as sines and cosines. "raw" uses
        the plain values, as the article does.
    """

    window: int = setting(2, 1, 10_000)
    units: str = setting("relative", choices=_PRESETS)

    @property
    def first_inputs(self) -> presets.Preset:
        return _PRESETS[self.units](self.periods)

    @property
    def columns(self) -> tuple[str, ...]:
        return self.pipeline.names

    @property
    def shape(self) -> tuple[int, int]:
        return self.window, len(self.columns)

    @property
    def settings(self) -> dict[str, Any]:
        """Under the names that the models' constructors use."""
        return self.values(WindowLayout)

    def rows(self, bars: Bars) -> FeatureTable:
        """(bars, columns) before scaling, and how many of them are still warming up."""
        require_bars(bars)
        return self.pipeline.table(bars)


def bar_features(bars: Bars, **settings: Any) -> Floats:
    """(bars, 12): the classifier's twelve features in raw units.

    The columns are close - open, high - open, low - open, volume / 1000, hour, weekday (Sunday is
    0), month, RSI, CCI, ATR, MACD and its signal line. An indicator is NaN during its warm-up.

    settings: the settings of the indicators, such as `rsi_period=7`, and further `features`.
    """
    return WindowLayout(**settings).replace(units="raw").rows(bars).rows


def fractal_labels(bars: Bars) -> Floats:
    """(bars, 3): 0 or 1 for [neither, buy, sell]. The first and the last row are NaN.

    A bar is a buy if its low is below the previous low and not above the next low. A bar is a sell
    if its high is above the previous high and not below the next high. A bar can be both. Row t
    needs bar t + 1, so never use the labels as a feature.
    """
    require_bars(bars)
    low, high = bars.low, bars.high
    buy = (low[1:-1] < low[:-2]) & (low[1:-1] <= low[2:])
    sell = (high[1:-1] > high[:-2]) & (high[1:-1] >= high[2:])
    labels = np.full((len(bars), len(CLASSES)), np.nan, np.float32)
    labels[1:-1] = np.stack([~(buy | sell), buy, sell], axis=1)
    return labels
