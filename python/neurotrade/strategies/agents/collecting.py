"""`nt.collect`: run many passes over bars and keep them."""

import dataclasses
from collections.abc import Mapping
from typing import Any

from neurotrade.market.bars import Bars
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.limits import MAX_PASSES
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.agents.agent import Agent
from neurotrade.strategies.agents.env_spec import EnvSpec
from neurotrade.strategies.agents.environment import Environment
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.passes import Trajectories
from neurotrade.strategies.agents.settings import COLLECTORS, CollectionSettings
from neurotrade.trading.broker import Broker, as_broker, require_bars
from neurotrade.trading.trained_on import broker_as_trained

_USUAL_STEPS, _USUAL_LENGTH = 10_000_000, 5_000  # the steps take 600 MB


def collect(
    agent: Any,
    bars: Bars,
    broker: Broker | None = None,
    passes: int = 500,
    seed: int = 0,
    *,
    length: int | None = None,
    noise: float | None = None,
    min_profit: float | None = None,
    capacity: int | None = None,
    into: Trajectories | None = None,
    progress: bool | None = None,
    **settings: Any,
) -> Trajectories:
    """Run many passes over `bars`, and return what each account saw, did and earned.

    After Ctrl-C, the exception's `result` has the finished passes.

    agent: what trades. "policies" or None gives each pass a random rule, "actions" draws random
        actions, and "explore" is Go-Explore. You can also give a CWBC, an OPPO, or a function from
        a batch of observations to actions. An untrained agent uses its `collector`.
    broker: the account and the costs. By default, a trained agent uses those of its training.
    passes: how many passes to run.
    seed: the seed of the random starts and the random actions.
    length: how many bars each pass has, from a random start. By default a pass covers all the bars.
        On a long history, the passes are shortened to 10 million steps in total, but not below
        5,000 bars each.
    noise: the largest random change to each value of a trained agent's action. By default it is the
        agent's own setting.
    min_profit: drop the passes that earn less money than this amount.
    capacity: keep only this many passes. The passes with the highest profit stay. By default all
        passes are kept, or 500 with "explore".
    into: earlier trajectories to add the new passes to. The result is a new object.
    settings: the environment's settings, as CWBC takes them: `lot`, the stops, `features`, the
        indicators' periods and `preset`. Leave them out if you give an agent or `into`.
    """
    require_bars(bars)
    if broker is None and isinstance(agent, Agent):
        broker = broker_as_trained(agent, bars)
    broker = as_broker(broker).for_bars(bars)
    passes, seed = checks.whole_number("passes", passes, 1, MAX_PASSES), checks.seed(seed)
    usual = max(_USUAL_STEPS // passes, _USUAL_LENGTH)
    length = usual if length is None else checks.whole_number("length", length, 1)
    min_profit = None if min_profit is None else checks.number("min_profit", min_profit)
    if not isinstance(into, Trajectories | None):
        raise InputError(f"into must be trajectories that nt.collect made, not {into!r:.60}.")
    if agent is None or isinstance(agent, str):
        agent = checks.choice("collector", "policies" if agent is None else agent, COLLECTORS)
    elif not isinstance(agent, Agent) and (isinstance(agent, type) or not callable(agent)):
        raise InputError(
            f"agent must be one of {', '.join(COLLECTORS)}, a CWBC or an OPPO, or a function "
            f"from observations to actions, not {agent!r:.60}."
        )
    if noise is not None and not (isinstance(agent, Agent) and agent.fitted):
        raise InputError("noise works only with a trained agent. Leave it out.")

    history = MarketData(bars, rules := _rules(agent, into, bars, broker, settings))
    with Progress("Collecting", passes, progress) as bar:
        environment = Environment(history, broker, bar.update)
        buffer = environment.empty()
        if into is not None:
            rules.check_trajectories(into.rules)
            into[:0].merge(buffer)  # refuses a buffer of other settings before any work
            buffer = into
        capacity = buffer.capacity if capacity is None else capacity
        buffer = buffer.bounded(capacity)
        if agent == "explore":
            return environment.explore(passes, seed, buffer.over(history), length, min_profit)

        def kept(found: Trajectories) -> Trajectories:
            found = found.filter(min_profit).made_by(agent)
            return buffer.merge(found) if len(buffer) else found.bounded(buffer.capacity)

        try:
            if isinstance(agent, str):
                found = environment.random(agent, environment.stretches(passes, length, seed), seed)
            elif isinstance(agent, Agent) and not agent.fitted:
                found = agent.replace(passes=passes, length=length).first_passes(environment, seed)
            elif isinstance(agent, Agent):
                noise = agent.noise if noise is None else checks.number("noise", noise, 0, 1)
                found = agent.play(environment, passes, length, seed, noise)
            else:
                found = environment.function(agent, environment.stretches(passes, length, seed))
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["result"] = kept(getattr(interrupt, "result", environment.empty()))
            raise
    return kept(found)


def _rules(
    agent: Any, into: Trajectories | None, bars: Bars, broker: Broker, settings: Mapping[str, Any]
) -> EnvSpec:
    if isinstance(agent, Agent):
        rules = agent.rules_for(bars, broker) if agent.fitted else agent.config.settle(bars, broker)
    elif into is not None:
        rules = dataclasses.replace(into.rules.moved_to(bars, broker), terms=())
    else:
        return CollectionSettings(**settings).settle(bars, broker)
    if settings:
        raise InputError(
            "An agent brings its own settings, and so do earlier trajectories. Leave out "
            f"{', '.join(settings)}."
        )
    return rules
