"""What a strategy may know of its account."""

from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True, slots=True)
class Position:
    """One open position. Its stops are prices, and its profit is without swap."""

    lots: float  # negative for a short
    price: float
    time: np.datetime64
    profit: float = 0
    swap: float = 0
    stop_loss: float | None = None
    take_profit: float | None = None
    ticket: int = 0


@dataclass(frozen=True, slots=True)
class Account:
    """An account at one moment, with its positions in the symbol, oldest first."""

    balance: float
    equity: float | Any = None  # the balance and the positions' results, unless given
    margin: float = 0
    positions: tuple[Position, ...] = ()

    def __post_init__(self) -> None:
        if self.equity is None:
            floating = sum(position.profit + position.swap for position in self.positions)
            object.__setattr__(self, "equity", self.balance + floating)

    @property
    def lots(self) -> float:
        """Long lots less short lots."""
        return round(sum(position.lots for position in self.positions), 8)
