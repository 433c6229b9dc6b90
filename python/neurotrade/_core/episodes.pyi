"""cpp/rollout/episodes.hpp describes it."""

from typing import Any

from numpy.typing import ArrayLike

from neurotrade._core.rollout import Market

class Episodes:
    def __init__(self, market: Market, count: int, steps: int, /) -> None: ...
    def abandon(self) -> None: ...
    def step(self, actions: ArrayLike, firsts: ArrayLike, /) -> tuple[Any, Any, Any, Any, Any, int]:
        """Observations, rewards, ruined, ended, equity, and how many episodes are waiting."""

    def save(self) -> bytes: ...
    def load(self, state: bytes, /) -> None: ...
