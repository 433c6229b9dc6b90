"""Opens and checks the trajectories that a user gives to a training."""

import dataclasses
import os
from pathlib import Path
from typing import Any

import numpy as np

from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.offline.trajectories import require_episodes
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.agents.environment import Environment
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.passes import TESTER_COSTS, Trajectories
from neurotrade.strategies.agents.settings import EnvironmentSettings
from neurotrade.trading.broker import Broker
from neurotrade.trading.result import Result


def opened(source: Any, bars: Bars, broker: Broker) -> Trajectories:
    """Trajectories from an object, a file, a .bd file or back-test results on `bars`."""
    if isinstance(source, list | tuple | Result):
        return Trajectories.from_results(source, bars, broker)
    if isinstance(source, str | os.PathLike):
        is_bd = Path(source).suffix.lower() == ".bd"
        source = Trajectories.read_bd(source, bars, broker) if is_bd else Trajectories.load(source)
    if not isinstance(source, Trajectories):
        raise InputError(
            f"Give trajectories that nt.collect made, or their file, not {source!r:.80}. For "
            "trajectories of another environment, use nt.offline."
        )
    return source


def adopted(source: Any, settings: EnvironmentSettings, bars: Bars, broker: Broker) -> Trajectories:
    """The passes as seen with these settings on these bars. Their actions keep their meaning."""
    require_episodes(given := opened(source, bars, broker))
    rules, theirs = settings.settle(bars, broker), given.rules
    rules.check_trajectories(theirs)
    for name in ("lot", "stop_points"):
        if getattr(settings, name) not in (None, getattr(theirs.sizing, name)):
            raise InputError(
                f"The trajectories traded {theirs.sizing}. {name}={getattr(settings, name):g} "
                "would change the meaning of their actions. Leave it out."
            )
    rules = dataclasses.replace(rules, sizing=theirs.sizing, deposit=theirs.deposit)
    given = given.over(MarketData(bars, rules))
    if given.known_until is not None and given.known_until > bars.seconds[-1]:
        raise InputError(
            "The trajectories were traded by a model that was trained up to "
            f"{times.format_time(given.known_until)}, past the end of the training bars. They may "
            "reveal the test bars to the new model. Train both models up to the same bar."
        )
    if {*given.costs.split("; ")} <= {broker.costs, TESTER_COSTS}:
        return given
    # The agent must learn from the costs that it will pay, so the same actions are traded again.
    environment = Environment(given.history, broker.replace(deposit=theirs.deposit))
    spans = np.column_stack([given.starts, given.starts + given.lengths])
    return given.as_replayed(
        environment.scripted((given.first, given.lengths), given.actions, spans, 0)
    )
