"""How often each trajectory is drawn, by its return."""

import numpy as np
from numpy.typing import NDArray

Doubles = NDArray[np.float64]


def level(values: NDArray[np.floating], quantile: float) -> float:
    """The value of rank floor(quantile * count), counted from 0."""
    rank = min(int(quantile * len(values)), len(values) - 1)
    return float(np.partition(values, rank)[rank])


def binned(
    returns: Doubles, bins: int = 20, smoothing: float = 0.01, quantile: float = 0.9
) -> Doubles:
    """The paper's chances. A bin with the share f of the returns and the centre c weighs
    f / (f + smoothing) * exp(-|c - best| / k), where k is how far the best lies above `quantile`.
    """
    worst, best = returns.min(), returns.max()
    if worst == best:
        return np.full(len(returns), 1 / len(returns))
    width = (best - worst) / bins
    place = np.clip(np.ceil((returns - worst) / width).astype(np.int64) - 1, 0, bins - 1)
    share = np.bincount(place)[place] / len(returns)
    # Counted from the top bin, so that a small k cannot turn every weight into 0.
    below = (bins - 1 - place) * width
    weights = np.exp(-below / (best - level(returns, quantile) or width)) / (share + smoothing)
    return weights / weights.sum()


def scaled(returns: Doubles) -> Doubles:
    """The articles' chances: x / (x + 0.1) * exp((return - best) / k), where x is the return
    scaled to about 0..1 and k is how far the best lies above the 90th percentile.
    """
    worst, best = returns.min(), returns.max()
    if worst == best:
        return np.full(len(returns), 1 / len(returns))
    floor = worst - 0.1 * returns.std()
    x = (returns - floor) / (best - floor)
    reach = best - np.percentile(returns, 90) or (best - worst) / 20
    weights = x / (x + 0.1) * np.exp((returns - best) / reach)
    return weights / weights.sum()
