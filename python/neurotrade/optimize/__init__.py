"""Population optimizers behind one ask/tell interface. All of them maximize."""

from neurotrade._core.optimize import Objective
from neurotrade.optimize.functions import TestFunction
from neurotrade.optimize.optimizer import METHODS, Best, Optimizer, maximize

__all__ = ["METHODS", "Best", "Objective", "Optimizer", "TestFunction", "maximize"]
