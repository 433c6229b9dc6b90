"""CWBC's own settings, in any environment and in trading."""

from typing import Any

from neurotrade.offline.settings import LearnerSettings
from neurotrade.runtime import checks
from neurotrade.runtime.settings import setting


def _weighting(name: str, given: Any) -> Any:
    """It also works as a switch."""
    return ("bins" if given else "none") if isinstance(given, bool | None) else given


def _target(name: str, given: Any) -> float | str:
    if isinstance(given, str):
        return checks.choice(name, given, ("max", "forecast"))
    return checks.number(name, given)


class CWBCSettings(LearnerSettings):
    """The settings of the CWBC method.

    horizon: how many steps of rewards a wanted return adds up. None means the rest of the
        trajectory.
    discount: a reward is multiplied by this factor for each step that it lies ahead.
    weighting: how good trajectories are drawn more often: bins (as in the paper), scaled (as in the
        article) or none.
    conservative: the weight of the conservative loss. This loss teaches the policy to copy the best
        actions when it is asked for a very high return. 0 switches it off.
    select: what the conservative loss copies: episodes (the best whole trajectories) or steps (the
        best single steps).
    quantile: the share of the trajectories or steps that the conservative loss leaves out. With
        0.9, it copies the best tenth.
    overshoot: the conservative loss asks for the best return plus a random amount. This is the
        standard deviation of that amount. By default it is the standard deviation of the returns.
    target: the return that the policy is asked for when it acts: max (the best recorded return), a
        number, or forecast (the return that a second network expects).
    """

    discount: float = setting(1.0, 0, 1)
    weighting: str = setting("bins", choices=("bins", "scaled", "none"), check=_weighting)
    conservative: float = setting(1.0, 0)
    select: str = setting("episodes", choices=("episodes", "steps"))
    quantile: float = setting(0.95, 0, 1)
    overshoot: float | None = setting(None, 0)
    target: float | str = setting("max", check=_target)
