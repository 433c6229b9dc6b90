"""Returns-to-go: what the steps from each one on have earned."""

import numpy as np
from numpy.typing import NDArray

from neurotrade.offline.trajectories import Rows


def to_go(
    rewards: NDArray[np.floating], lengths: Rows, horizon: int | None, discount: float
) -> NDArray[np.floating]:
    """For each step t and component, the sum of discount^k * rewards[t + k] over k < horizon.

    `rewards` is (steps, components). No sum runs past its episode's end.
    """
    if horizon == 1:
        return rewards
    sums = rewards.astype(np.float64)
    left = np.repeat(np.cumsum(lengths), lengths) - np.arange(len(sums))  # its own step included

    def later(by: int) -> NDArray[np.float64]:
        return sums[by:] * (discount**by * (left[:-by, None] > by))

    reach, longest = 1, lengths.max()
    while reach < longest:  # each turn doubles how far the sums reach
        sums[:-reach] += later(reach)
        reach *= 2
    if horizon and horizon < longest:
        sums[:-horizon] -= later(horizon)
    return sums
