"""`Regressors`: a user's scikit-learn regressor as the forecaster's learner."""

import inspect
import math
from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurotrade.market.validation import Floats
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.forecaster.targets import Targets

LEAST_CHANCE = 0.977  # corresponds to a t-statistic of 2 for the out-of-fold forecasts

_FOLDS = 4
_PURGED = 0.01  # the share of rows left out on each side of a fold, whose inputs overlap it
_LARGEST_MOVE = 4.0


def checked_learner(name: str, learner: Any) -> Any:
    methods = all(hasattr(learner, method) for method in ("fit", "predict", "get_params"))
    if isinstance(learner, type) or not methods:
        raise InputError(
            f"{name} must be a scikit-learn regressor, such as lightgbm.LGBMRegressor(), not "
            f"{learner!r:.60}."
        )
    return learner


@dataclass(frozen=True, eq=False)
class Regressors:
    """The mean forecast of one copy for each fold, times the best factor out of fold."""

    copies: tuple[Any, ...]
    factor: float
    inputs_used: list[int]
    switched_off: tuple[int, ...] = ()

    def predict(self, inputs: NDArray[np.float32]) -> NDArray[np.float32]:
        if self.switched_off:
            inputs = np.where(np.isin(np.arange(inputs.shape[1]), self.switched_off), 0, inputs)
        mean = np.mean([np.ravel(one.predict(inputs)) for one in self.copies], axis=0)
        return (self.factor * mean).astype(np.float32)

    def without(self, place: int) -> Self:
        return replace(self, switched_off=(*self.switched_off, place))


def cross_fit(
    learner: Any, inputs: NDArray[np.float32], targets: Targets, seed: int, show: bool | None
) -> tuple[Regressors, float, Floats]:
    """The regressors, the t-statistic of their out-of-fold forecasts, and the forecasts."""
    from sklearn.base import clone

    rows, moves = np.arange(len(inputs)), targets.moves.clip(-_LARGEST_MOVE, _LARGEST_MOVE)
    weights = targets.noise**-2 / np.mean(targets.noise[targets.usable] ** -2)
    seeds = {
        k: seed % 2**31
        for k, v in learner.get_params().items()
        if k.endswith("random_state") and v is None
    }
    weighted = "sample_weight" in inspect.signature(learner.fit).parameters
    copies, forecasts, gap = [], np.zeros(len(rows)), math.ceil(_PURGED * len(rows))
    with Progress("Training", _FOLDS, show) as progress:
        for fold in np.array_split(rows, _FOLDS):
            taught = targets.usable & ((rows < fold[0] - gap) | (rows > fold[-1] + gap))
            more = {"sample_weight": weights[taught]} if weighted else {}
            copies.append(one := clone(learner).set_params(**seeds))
            one.fit(inputs[taught], moves[taught], **more)
            forecasts[fold] = np.ravel(one.predict(inputs[fold]))
            progress.update(len(copies))
    if not np.isfinite(forecasts).all():
        raise InputError(f"The forecasts of {learner!r:.60} are not finite numbers.")
    score, weight = targets.scores()
    fit, total = np.sum(forecasts * score), max(np.sum(forecasts**2 * weight), 1e-300)
    t = float(fit / math.sqrt(max(total, np.sum((forecasts * score) ** 2))))
    factor = float(fit / total * (1 - 1 / t**2)) if t > 1 else 0.0  # less what luck adds
    shown = np.abs(((inputs - inputs.mean(axis=0)) * forecasts[:, None].astype("f4")).mean(axis=0))
    used = np.argsort(-shown, kind="stable")[: np.count_nonzero(shown)].tolist()
    return Regressors(tuple(copies), factor, used), t, factor * forecasts
