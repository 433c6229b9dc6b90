"""The agents' trading environment for Gymnasium, which is imported only when one is made."""

from typing import TYPE_CHECKING, Any

from neurotrade.market.bars import Bars
from neurotrade.trading.broker import Broker

if TYPE_CHECKING:
    from neurotrade.strategies.gym.envs import TradingEnv, TradingVectorEnv


def make_env(
    bars: Bars, broker: Broker | None = None, length: int | None = None, **settings: Any
) -> "TradingEnv":
    """The agents' trading environment as a `gymnasium.Env`.

    length: how many bars an episode has, from a random start. By default it has all the bars.
    settings: the environment's settings, as `collect` takes them, such as `lot` and `features`.
    """
    from neurotrade.strategies.gym.envs import Accounts, TradingEnv

    return TradingEnv(Accounts(1, bars, broker, length, settings))


def make_vector_env(
    num_envs: int,
    bars: Bars,
    broker: Broker | None = None,
    length: int | None = None,
    **settings: Any,
) -> "TradingVectorEnv":
    """`num_envs` environments like that of `make_env`, which take their steps together."""
    from neurotrade.strategies.gym.envs import Accounts, TradingVectorEnv

    return TradingVectorEnv(Accounts(num_envs, bars, broker, length, settings))
