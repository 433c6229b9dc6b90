"""A few timed steps of an agent's training, to tell how long the whole will take."""

import time
from typing import Any

from neurotrade.runtime.cpu import get_threads
from neurotrade.strategies.agents.environment import LANES, Environment

_PASSES, _LONGEST_PASS = 8, 20_000  # to take updates on
_LEAST_SECONDS = 0.05  # a shorter run would time little but its own start
_NEGLIGIBLE_SECONDS = 0.5  # a smaller estimate is not worth a longer trial


class TimeEstimate:
    def __init__(self, agent: Any, environment: Environment) -> None:
        self._environment = environment
        length = min(agent.length or _LONGEST_PASS, _LONGEST_PASS)
        self._agent = agent = agent.small_copy(passes=_PASSES, length=length)
        rules = environment.history.rules
        learner, passes = agent.learner(rules), agent.first_passes(environment, 0)
        self.seconds_per_update = learner.seconds_per_update(agent.prepared(passes, None))
        agent.adopt(learner.policy, rules)

    def seconds_to_play(self, passes: int, length: int, noise: float) -> float:
        """For its networks to trade `passes` accounts over `length` bars each."""
        if not passes * length:
            return 0.0
        # The first window of steps is quick, as there is little to attend to yet.
        agent = self._agent
        together, bars = min(passes, LANES * get_threads()), 3 * agent.window
        while True:
            start = time.perf_counter()
            played = agent.play(self._environment, together, min(bars, length), 0, noise)
            seconds = time.perf_counter() - start
            whole = seconds / played.steps * passes * length
            if seconds > _LEAST_SECONDS or bars >= length or whole < _NEGLIGIBLE_SECONDS:
                return whole
            bars *= 8
