"""Files of format 1, in which scalers had other names and a stream's state had no named fields.

The layouts below describe the array `machine` of those streams, so they never change.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

# A layout maps each field, in order, to another layout or to its count of numbers.
Tree = Mapping[str, Any]
_PERIOD = "as many as the last field `period` says"
_REST = "all that the later fields leave"

_WINDOW = {"period": 1, "position": 1, "full": 1, "start": 1, "block": _PERIOD}
_SMA = {"sum": _WINDOW, "divisor": 1}
_EXPONENTIAL = {"seed_bars": 1, "unseen": 1, "forgets_after": 1, "rate": 1, "value": 1}
_RSI = {"started": 1, "previous": 1, "gain": _EXPONENTIAL, "loss": _EXPONENTIAL}
_CCI = {"sum": _WINDOW, "prices": _PERIOD, "previous": 1, "equal_run": 1}
_ATR = {"started": 1, "previous": 1, "mean": _SMA}
_MACD = {"fast": _EXPONENTIAL, "slow": _EXPONENTIAL, "signal": _SMA, "last_signal": 1}
_STOCHASTIC = {
    **dict.fromkeys(("lowest", "highest", "heights", "ranges"), _WINDOW),
    "method": 1,  # always the method of `signal`, so the last two averages were not used
    "signal": _SMA,
    "weighted": {"sum": _WINDOW, "moment": _WINDOW},
    "exponential": _EXPONENTIAL,
    "last_signal": 1,
}
_INDICATORS = {"rsi": _RSI, "cci": _CCI, "atr": _ATR, "macd": _MACD}
_AGENT = {**_INDICATORS, "ready": 1, "before": {"balance": 1, "equity": 1}, "action": 6}
_LAYOUTS: Mapping[str, Tree] = {
    "mlp": {
        "rsi": _RSI,
        "stochastic": _STOCHASTIC,
        "recent": _REST,  # a ring of (window, 6 + features), not yet scaled
        "oldest": 1,  # the index in it at which the oldest bar starts
        "complete_bars": 1,
        "side": 1,
    },
    "classifier": {
        **_INDICATORS,
        "mean_volume": _SMA,
        "window": _REST,  # (window, columns), oldest first and not yet scaled
        "filled": 1,  # how many of its last values are past their warm-up
        "chances": 3,
        "side": 1,
    },
    "cwbc": _AGENT,
    "oppo": _AGENT,
}


# As the formula of a feature spells each applied price.
_PRICES = {
    "median": "divide(add(high, low), constant(2.0))",
    "typical": "divide(add(add(high, low), close), constant(3.0))",
    "weighted": "divide(add(add(high, low), multiply(close, constant(2.0))), constant(4.0))",
}

_NO_CRITIC = "1185be36512bae821d625e6d", "critic=False"  # a checkpoint's mark for this setting


def converted(kind: str, settings: Tree, arrays: Tree, parts: Tree) -> tuple[Tree, Tree]:
    """The settings and the arrays that a file or a part of this kind has today."""
    settings, arrays = dict(settings), dict(arrays)
    if settings.get("marks", {}).get("kind", [None])[0] in ("CWBC", "OPPO"):  # of a checkpoint
        settings["marks"] = {**settings["marks"], "critic": _NO_CRITIC}
    if kind == "stream" and parts["model"].kind in _LAYOUTS:  # not a user's own
        arrays |= _stream_state(parts["model"], arrays.pop("machine").astype(np.float64).ravel())
    elif kind == "mlp":
        mean, deviation = arrays.pop("feature_mean"), arrays.pop("feature_deviation")
        factor = np.divide(0.5, deviation, np.zeros_like(mean), where=deviation > 0)
        arrays |= {"mean": np.r_[50, 50, mean], "factor": np.r_[0.02, 0.02, factor]}
        arrays |= {"size": np.array(6 + len(mean)), "columns": np.arange(4, 6 + len(mean))}
    elif kind in ("classifier", "autoencoder") and "mean" in arrays:
        arrays |= {"size": np.array(arrays["mean"].size), "columns": np.arange(arrays["mean"].size)}
    elif kind in ("cwbc", "oppo"):
        settings["settings"] = {**settings["settings"], "critic": False}
        settings["learned"] = {**settings["learned"], "critic": None}
    elif kind in ("policy", "layout"):
        arrays["factor"] = arrays.pop("scale")
    elif kind in ("offline_cwbc", "offline_oppo"):
        settings["update_range"] = settings.pop("course")
    return settings, arrays


def _stream_state(model: Any, machine: NDArray[np.float64]) -> dict[str, Any]:
    """Each step of a feature has its state under its formula. Loading ignores unused fields."""
    old, settings = _parsed(_LAYOUTS[model.kind], machine), model.settings["settings"]

    def of_price(name: str) -> str:
        price = settings[f"{name}_price"]
        return f"{name}({_PRICES.get(price, price)}, {settings[f'{name}_period']})"

    new = {of_price("rsi"): old.pop("rsi")}
    if model.kind == "mlp":
        new["stochastic(high, low, close, {}, {})".format(*settings["stochastic"])] = old.pop(
            "stochastic"
        )
        rows = np.roll(old.pop("recent"), -int(old.pop("oldest")[0]))
        whole = old.pop("complete_bars")[0] * (len(rows) // settings["window"])
    else:
        fast, slow, signal = settings["macd"]
        fast, slow, macd = f"ema(close, {fast})", f"ema(close, {slow})", old.pop("macd")
        new |= {fast: macd["fast"], slow: macd["slow"], of_price("cci"): old.pop("cci")}
        new[f"sma(subtract({fast}, {slow}), {signal})"] = macd["signal"]
        new[f"atr(high, low, close, {settings['atr_period']})"] = old.pop("atr")
        if model.kind == "classifier":
            volume = f"sma(divide(volume, constant(1000.0)), {settings['atr_period']})"
            new[volume], rows, whole = (
                old.pop("mean_volume"),
                old.pop("window"),
                old.pop("filled")[0],
            )
        else:  # an agent needs no earlier row
            rows = np.zeros(13 + len(settings["features"]))
            whole = old["ready"][0] * len(rows)
    new["window"] = np.where(np.arange(len(rows), 0, -1) <= whole, rows, np.nan)
    return {".".join(path): values for path, values in _leaves(new | old)}


def _parsed(layout: Tree, numbers: NDArray[np.float64]) -> dict[str, Any]:
    """A tree like the layout, with an array for each count."""
    fields = list(_leaves(layout))
    tree: dict[str, Any] = {}
    period = 0
    for index, ((*outer, name), count) in enumerate(fields):
        if count == _PERIOD:
            count = period
        elif count == _REST:
            count = len(numbers) - sum(later for _, later in fields[index + 1 :])
        if not 0 < count <= len(numbers):
            raise ValueError("its state is too short")
        branch = tree
        for key in outer:
            branch = branch.setdefault(key, {})
        branch[name], numbers = numbers[:count], numbers[count:]
        if name == "period":
            period = int(branch[name][0])
    if len(numbers):
        raise ValueError("its state is too long")
    return tree


def _leaves(tree: Tree, path: tuple[str, ...] = ()) -> Iterator[tuple[tuple[str, ...], Any]]:
    for name, value in tree.items():
        if isinstance(value, Mapping):
            yield from _leaves(value, (*path, name))
        else:
            yield (*path, name), value
