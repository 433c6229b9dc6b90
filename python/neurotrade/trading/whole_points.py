"""Detects a model of format 1 that was trained on prices written as whole points."""

import math
from typing import Any

from neurotrade.market.symbols import asset_of
from neurotrade.market.times import HOUR
from neurotrade.runtime.errors import InputError
from neurotrade.trading.trained_on import Training

# An hour's mean range is below this as a price, and above it in points. For coins the two overlap.
_LARGEST_HOURLY_RANGE = {"fx": 10, "silver": 10, "gold": 100}


def require_known_scale(model: Any) -> None:
    """Such a file does not store the scale of its prices.

    Only a classifier in raw units depends on that scale. Its scaler has the mean ATR, which shows
    the scale.
    """
    seen = getattr(model, "training", None)
    if not isinstance(seen, Training) or seen.week_ends or seen.price_scale != 1:
        return  # only later formats have those two
    if getattr(model, "kind", None) != "classifier" or model.units != "raw":
        return
    atr = model.scaling.mean[model.pipeline.names.index("atr")]
    largest = _LARGEST_HOURLY_RANGE.get(asset_of(seen.symbol or "") or "", math.inf)
    if atr > largest * math.sqrt(seen.timeframe / HOUR):
        raise InputError(
            f"The model's mean ATR of {atr:,.0f} shows that it was trained on prices that are "
            "written as whole points. The prices of a terminal have decimals. Train the model "
            "again."
        )
