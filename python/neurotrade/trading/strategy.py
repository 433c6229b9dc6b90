"""The one interface of everything that trades: built-in models and users' own rules."""

import copy
import functools
import inspect
from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any, Self

from neurotrade.market.bars import Bars
from neurotrade.market.times import Duration, Time
from neurotrade.runtime.errors import InputError, unknown
from neurotrade.trading import usage
from neurotrade.trading.account import Account
from neurotrade.trading.broker import Broker
from neurotrade.trading.decision import Decision
from neurotrade.trading.held_models import is_ours
from neurotrade.trading.simulation import Simulation
from neurotrade.trading.streaming import run_stream
from neurotrade.trading.trained_on import Training

_DRIVES = "has its own run method, which can see later bars"


class Stream:
    """A running strategy, which receives one closed bar at a time.

    Your own stream does not have to derive from this class. It only needs an `update` method.
    """

    def update(
        self,
        *,
        time: Time,
        open: float,
        high: float,
        low: float,
        close: float,
        volume: float | None = None,
        extra: Mapping[str, float] | None = None,
        account: Account | None = None,
        next_time: Time | None = None,
    ) -> Decision:
        """Decide on a closed bar. `account` is valued at the next open, at `next_time`."""
        raise NotImplementedError


def _recording_training(fit: Callable[..., Any], in_place: bool = True) -> Callable[..., Any]:
    @functools.wraps(fit)
    def recording(self: "Strategy", bars: Bars, *args: Any, **kwargs: Any) -> Any:
        given = (*args, *kwargs.values())
        broker = next((value for value in given if isinstance(value, Broker)), None)
        seen, before = Training.of(bars, _for_training(broker)), self.training
        used: dict[int, Training] = {}
        with usage.watching(lambda training: used.update({id(training): training})):
            named = {name: _for_training(value) for name, value in kwargs.items()}
            fitted = fit(self, bars, *map(_for_training, args), **named)
        used.pop(id(before), None)
        if not is_ours(type(self)):  # which answer for their donors themselves
            seen = seen.including(*used.values())
        fitted = fitted if isinstance(fitted, Strategy) else self
        for model in (self, fitted) if in_place else (fitted,):
            own = model.training  # stands if `fit` set it, and admits to all of these bars
            if own is before or not isinstance(own, Training) or own.end < seen.end:
                vars(model)["training"] = seen
        return fitted

    return recording


def _for_training(argument: Any) -> Any:
    """A breach would hide the rest of the bars from a model that is learning."""
    return argument.without_rules() if isinstance(argument, Broker) else argument


def _announcing_model(run: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(run)
    def announcing(self: "Strategy", simulation: Simulation, *args: Any, **kwargs: Any) -> Any:
        simulation.hand_to(self)
        if not is_ours(run):
            simulation.note_unproven(self, _DRIVES)
        usage.note_use(self)
        with usage.watching(simulation.note_seen):
            return run(self, simulation, *args, **kwargs)

    return announcing


def _noting_use(method: Callable[..., Any]) -> Callable[..., Any]:
    @functools.wraps(method)
    def noting(self: "Strategy", *args: Any, **kwargs: Any) -> Any:
        usage.note_use(self)
        outputs = method(self, *args, **kwargs)
        if args and isinstance(args[0], Bars):
            usage.note_outputs(self, args[0], outputs)
        return outputs

    vars(noting)["without_noting"] = method
    return noting


_WRAPPERS: dict[str, Callable[..., Any]] = {
    "fit": _recording_training,
    "retrained": functools.partial(_recording_training, in_place=False),
    "run": _announcing_model,
}
_NO_USE = {*_WRAPPERS, "replace"}


class Strategy:
    """The base class of every strategy. Add a `stream` method, and `fit` if the strategy learns.

    The arguments of the constructor are the settings of the strategy.

    training: What `fit` was given: `symbol`, `timeframe`, `start`, `end` and `broker`. A result on
        bars up to `end` is marked as in-sample.
    retrain_every: How often a walk-forward test trains the strategy again, as a duration or a
        number of bars. By default "3mo".
    warmup: The number of bars that the stream needs before its first decision. The default, None,
        means all earlier bars. After a retraining, None means the training bars.
    abstains: An optional attribute. True means that the training found no evidence, so the model
        does not trade. A test of such models gives "no evidence", and not "too little data".
    causal: Set this to True after you have checked that your own `run` uses no later bars. A very
        good result is then not called "suspect".
    """

    training: Training | None = None
    retrain_every: Duration | int = "3mo"
    causal: bool = False
    _arguments: tuple[tuple[Any, ...], dict[str, Any]]

    if TYPE_CHECKING:  # so that a subclass may use either an attribute or a property

        @property
        def warmup(self) -> int | None: ...
    else:
        warmup = None

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        strategy = super().__new__(cls)
        vars(strategy)["_arguments"] = args, kwargs
        return strategy

    def __init__(self) -> None:
        pass  # makes a subclass without settings refuse arguments

    def __init_subclass__(cls, **options: Any) -> None:
        super().__init_subclass__(**options)
        for name, wrap in _WRAPPERS.items():
            if not getattr(method := getattr(cls, name), "_keeps_record", False):
                setattr(cls, name, wrapped := wrap(method))
                vars(wrapped)["_keeps_record"] = True
        for name, method in list(vars(cls).items()):
            if inspect.isfunction(method) and name[0] != "_" and name not in _NO_USE:
                setattr(cls, name, _noting_use(method))

    def fit(self, bars: Bars, broker: Broker | None = None) -> Self:
        """Train on all of `bars`, and return the strategy. A fixed rule does nothing here."""
        return self

    def retrained(self, bars: Bars, broker: Broker | None = None) -> Self:
        """The model for the next fold of a walk-forward test. Override it to reuse weights."""
        return self.replace().fit(bars, broker)

    def stream(self) -> Stream:
        """A new stream that has seen no bars."""
        raise InputError(
            f"{type(self).__name__} needs a stream() method that returns an object with "
            "update(time, open, high, low, close, ...)."
        )

    def run(self, simulation: Simulation, stop: int) -> None:
        """Trade the bars from `simulation.cursor` up to `stop`. Each order uses earlier bars."""
        run_stream(self, simulation, stop)

    def why_no_trades(self, bars: Bars) -> str | None:
        """A sentence on why the strategy never traded `bars`, which include the warm-up."""
        return None

    @property
    def settings(self) -> dict[str, Any]:
        """The arguments of the constructor. An attribute of the same name overrides one."""
        signature = _signature(type(self).__init__)
        given = signature.bind_partial(*self._arguments[0], **self._arguments[1])
        given.apply_defaults()
        settings: dict[str, Any] = {}
        for name, parameter in signature.parameters.items():
            if parameter.kind is parameter.VAR_KEYWORD:
                settings |= given.arguments[name]
            elif parameter.kind is not parameter.VAR_POSITIONAL:
                value = getattr(self, name, given.arguments.get(name))
                settings[name] = given.arguments.get(name) if inspect.ismethod(value) else value
        return settings

    def replace(self, **settings: Any) -> Self:
        """An untrained copy with these settings changed."""
        own, parameters = self.settings, _signature(type(self).__init__).parameters.values()
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters):
            for name in settings.keys() - own.keys():
                raise unknown(f"{type(self).__name__} setting", name, own)
        return type(self)(**copy.deepcopy(own | settings))

    def __repr__(self) -> str:
        settings = ", ".join(f"{name}={value!r}" for name, value in self.settings.items())
        return f"{type(self).__name__}({settings})"


@functools.lru_cache(maxsize=64)
def _signature(constructor: Callable[..., None]) -> inspect.Signature:
    own = inspect.signature(constructor)
    return own.replace(parameters=list(own.parameters.values())[1:])


def run_strategy(strategy: Any, simulation: Simulation, stop: int) -> None:
    """`strategy.run`, also for an object that is no `Strategy` and may have only a `stream`."""
    simulation.hand_to(strategy)
    with usage.watching(simulation.note_seen):
        if not hasattr(strategy, "run"):
            run_stream(strategy, simulation, stop)
        else:
            if not isinstance(strategy, Strategy):
                simulation.note_unproven(strategy, _DRIVES)
            strategy.run(simulation, stop)
    simulation.advance(max(0, stop - simulation.cursor))  # if it had nothing more to order
    simulation.model = strategy  # and not a model inside it


def learns(strategy: Any) -> bool:
    """Whether a new training can change the strategy."""
    methods = (getattr(type(strategy), name, None) for name in ("fit", "retrained"))
    return any(m and inspect.unwrap(m) not in (Strategy.fit, Strategy.retrained) for m in methods)
