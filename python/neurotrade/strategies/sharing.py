"""What must be known of a strategy to train many copies of it at the same time."""

from typing import Any

from neurotrade.strategies.model import Model

# The peak memory of a training. These are a little above what was measured with default settings.
_BYTES_PER_BAR, _BYTES_PER_PASS = 3_000, 300_000


def shared_device(strategy: Any) -> str | None:
    """The strategy's device, or None if its copies must train one after another.

    They must if each copy starts from the last, or if they run a user's code, which may share
    global state.
    """
    if not (isinstance(strategy, Model) and strategy.restorable):
        return None
    settings = strategy.settings
    alone = settings.get("warm_start") or callable(settings.get("prefer"))
    return None if alone else settings["device"]


def training_bytes(strategy: Any, bars: int) -> int:
    passes = strategy.settings.get("passes", 0) if isinstance(strategy, Model) else 0
    return _BYTES_PER_BAR * bars + _BYTES_PER_PASS * passes
