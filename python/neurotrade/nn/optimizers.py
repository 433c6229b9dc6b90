"""Gradient optimizers. They hold settings only: their state is kept, and saved, with the model."""

from collections.abc import Mapping
from dataclasses import KW_ONLY, asdict, dataclass
from typing import Any, ClassVar

import numpy as np

from neurotrade.nn.memory import Floats
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.settings import bounded, check_fields

_UNDER_1 = 0.9999999


@dataclass(frozen=True)
class Optimizer:
    """The settings that `SGD`, `Adam` and `AdamW` share.

    learning_rate: the size of a step.
    clip: the largest norm of a network's gradient. A larger gradient is scaled down.
    warmup: the learning rate rises linearly over this many first steps.
    l1: after clipping, `l1 * sign(w)` is added to the gradient of each weight w.
    l2: after clipping, `l2 * w` is added to the gradient of each weight w.
    """

    moments: ClassVar[int]

    learning_rate: float = bounded(3e-4, check=checks.positive)
    _: KW_ONLY
    clip: float | None = bounded(None, check=checks.positive)
    warmup: int = bounded(0, 0)
    l1: float = bounded(0.0, 0)
    l2: float = bounded(0.0, 0)

    def __post_init__(self) -> None:
        check_fields(self)

    def constants(self) -> Floats:
        """Internal: `ops.Update.constants`."""
        beta1, beta2, epsilon, decay = self._own_constants()
        betas = beta1, 1 - beta1, beta2, 1 - beta2
        with np.errstate(over="ignore", under="ignore"):
            return np.array([self.clip or np.inf, *betas, epsilon, self.l1, self.l2, decay], "f4")

    def _own_constants(self) -> tuple[float, float, float, float]:
        """beta1, beta2, epsilon and decay."""
        raise NotImplementedError

    def rates(self, done: int, count: int) -> Floats:
        """Internal: (count, 3): `ops.Update.rates` for the steps after the first `done`."""
        steps = np.arange(done + 1.0, done + count + 1)
        beta1, beta2, *_ = self._own_constants()
        rates = np.empty((count, 3), np.float32)
        with np.errstate(under="ignore", over="ignore"):
            rates[:, 0] = self.learning_rate * np.minimum(steps / (self.warmup or 1), 1)
            rates[:, 1] = 1 / (1 - beta1**steps)
            rates[:, 2] = 1 / np.sqrt(1 - beta2**steps)
        return rates

    def settings(self) -> dict[str, Any]:
        """The kind and every setting, by name."""
        return {"kind": type(self).__name__, **asdict(self)}


@dataclass(frozen=True)
class SGD(Optimizer):
    """Gradient descent with momentum: m = momentum * m + gradient; w -= learning_rate * m.

    momentum: the share of m that each step keeps. It must be below 1.
    """

    moments = 1
    momentum: float = bounded(0.9, 0, _UNDER_1)

    def _own_constants(self) -> tuple[float, float, float, float]:
        return self.momentum, 0, 0, 0


@dataclass(frozen=True)
class Adam(Optimizer):
    """Adam (Kingma and Ba, 2015).

    beta1: the share of the gradient's running mean that each step keeps.
    beta2: the share of the squared gradient's running mean that each step keeps.
    epsilon: a small number that keeps the step's divisor above 0.
    """

    moments = 2
    beta1: float = bounded(0.9, 0, _UNDER_1)
    beta2: float = bounded(0.999, 0, _UNDER_1)
    epsilon: float = bounded(1e-8, check=checks.positive)

    def _own_constants(self) -> tuple[float, float, float, float]:
        return self.beta1, self.beta2, self.epsilon, 0


@dataclass(frozen=True, kw_only=True)
class AdamW(Adam):
    """Adam with weight decay.

    weight_decay: each step shrinks the weights by the share learning_rate * weight_decay.
    """

    weight_decay: float = bounded(0.01, 0)

    def _own_constants(self) -> tuple[float, float, float, float]:
        return self.beta1, self.beta2, self.epsilon, self.weight_decay


def checked_optimizer(value: Optimizer) -> Optimizer:
    if type(value) is Optimizer or not isinstance(value, Optimizer):
        raise InputError(f"optimizer must be Adam(), AdamW() or SGD(), not {value!r:.80}.")
    return value


def optimizer_from(settings: Mapping[str, Any]) -> Optimizer:
    kind, fields = settings["kind"], {k: v for k, v in settings.items() if k != "kind"}
    return {"SGD": SGD, "Adam": Adam, "AdamW": AdamW}[kind](**fields)
