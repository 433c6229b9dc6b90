"""`Environment`: runs passes over one market, with any of the collectors."""

import copy
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

from neurotrade._core import rollout as core
from neurotrade.features.scaler import Scaler
from neurotrade.nn.data import finite
from neurotrade.nn.memory import Floats
from neurotrade.offline.policy import Policy
from neurotrade.offline.settings import SAMPLE_ROWS, SCALED_LIMIT
from neurotrade.offline.trajectories import Rows
from neurotrade.runtime.cpu import get_threads
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.agents.env_spec import ACTIONS, COLUMNS, TABLE_EXTRAS
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.passes import Trajectories
from neurotrade.trading.broker import Broker

_SLICE_SECONDS = 0.05  # between looks at Ctrl-C and at the progress bar
LANES = 32  # passes that go through a network together; their rings should stay in cache
_FUNCTION_LANES = 4096
_EXPLORED_STEPS = 48
_EXPLORED_CAPACITY = 500  # without a limit, runs would rarely build on each other

Stretches = tuple[Rows, Rows]  # each pass's first bar, and its length
Report = Callable[[int, str], None]


class Environment:
    """`report` is told how many passes' worth of steps are done.

    On Ctrl-C, every collector puts the passes before the first unfinished one on the exception,
    as `result`. With those as `finished`, the same call runs only the rest.
    """

    def __init__(self, history: MarketData, broker: Broker, report: Report | None = None) -> None:
        self.history, self.broker, self.report = history, broker, report
        self.market = history.market(broker)
        self.finished: Trajectories | None = None

    @contextmanager
    def aside(self) -> Iterator["Environment"]:
        """For passes that are no part of the result: they are not reported, kept or resumed."""
        other = copy.copy(self)
        other.report = other.finished = None
        try:
            yield other
        except KeyboardInterrupt as interrupt:
            vars(interrupt).pop("result", None)
            raise

    def stretches(self, passes: int, length: int | None, seed: int) -> Stretches:
        """Passes of `length` bars from random starts, or over all the bars."""
        earliest, count = self.history.first_bar, len(self.history.bars)
        length = min(length or count, count - earliest)
        first = np.random.default_rng([seed, 4]).integers(earliest, count - length + 1, passes)
        return first, np.full(passes, length, np.int64)

    def random(
        self, collector: str, stretches: Stretches, seed: int, contexts: bool = False
    ) -> Trajectories:
        """Passes of random "policies", or of "actions" whose every value is drawn afresh."""
        if collector == "policies":
            return self._random_policies(stretches, seed, contexts)
        no_script = np.zeros((0, ACTIONS), np.float32), np.zeros((0, 2), np.int64)
        return self.scripted(stretches, *no_script, seed)

    def scripted(
        self, stretches: Stretches, script: Floats, spans: Rows, seed: int, closing: bool = False
    ) -> Trajectories:
        """Pass p plays the actions script[spans[p, 0] : spans[p, 1]], and random ones after them.

        With `closing`, each one's last action is all zeros.
        """
        bare = bool(self.history.rules.terms)  # a critic judges positions, and no stops
        actors = [core.random_actions(script, spans, closing, bare) for _ in range(get_threads())]
        return self._run(self._blank(stretches), actors, seed)

    def _random_policies(self, stretches: Stretches, seed: int, contexts: bool) -> Trajectories:
        """Each pass follows a random rule of its own, on one to three of the bar's features.

        With `contexts` the rule is recorded: [a weight for each feature that varies | bias | take
        profit | stop loss]. Rules on a critic's terms use them all, and have a slack in place of
        the stops.
        """
        table = self.history.table[self.history.first_bar - 1 :]
        columns = np.r_[COLUMNS["bar"], TABLE_EXTRAS : table.shape[1]]
        if terms := len(self.history.rules.terms):
            columns = columns[-terms:-1]
        table = table[:: len(table) // SAMPLE_ROWS | 1]
        varying = columns[Scaler.of(table, SCALED_LIMIT, columns).factor > 0]
        scaler = Scaler.of(table, SCALED_LIMIT, varying if len(varying) else columns)
        blank = self._blank(stretches, (len(scaler.columns) + (2 if terms else 3)) * contexts)
        rules = core.patient_policies if terms else core.random_policies
        actors = [rules(blank.contexts, scaler.native) for _ in range(get_threads())]
        return self._run(blank, actors, seed)

    def explore(
        self,
        runs: int,
        seed: int,
        buffer: Trajectories,
        length: int | None = None,
        min_profit: float | None = None,
    ) -> Trajectories:
        """Go-Explore: each run replays a pass of `buffer` nearly to its end, goes on at random for
        48 steps, closes its positions and joins the buffer, which is returned.
        """
        rng, done = np.random.default_rng([seed, 5]), 0
        buffer = buffer.bounded(buffer.capacity or _EXPLORED_CAPACITY)
        try:
            while done < runs:
                # Runs that start together cannot build on each other, so few do.
                count = min(runs - done, 1 + len(buffer) // 8)
                found = self._explored(count, buffer, length, rng)
                buffer, done = buffer.merge(found.filter(min_profit)), done + count
                if self.report:
                    self.report(done, "")
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["result"] = buffer
            raise
        return buffer

    def _explored(
        self, runs: int, buffer: Trajectories, length: int | None, rng: "np.random.Generator"
    ) -> Trajectories:
        first, spans = np.full(runs, self.history.first_bar), np.zeros((runs, 2), np.int64)
        if len(buffer):
            parents = rng.integers(len(buffer), size=runs)
            back = _EXPLORED_STEPS * np.maximum(rng.normal(0.5, 0.5, runs), 0)
            replayed = np.maximum(buffer.lengths[parents] - back.astype(np.int64), 0)
            first, begin = buffer.first[parents], buffer.starts[parents]
            spans = np.stack([begin, begin + replayed], axis=1)
        room = np.minimum(len(self.history.bars) - first, length or len(self.history.bars))
        lengths = np.minimum(spans[:, 1] - spans[:, 0] + _EXPLORED_STEPS, room)
        with self.aside() as aside:
            seed = int(rng.integers(2**63))
            return aside.scripted((first, lengths), buffer.actions, spans, seed, closing=True)

    def policy(
        self,
        policy: Policy,
        stretches: Stretches,
        seed: int,
        noise: float = 0.0,
        noisy_share: float = 1.0,
        conditions: Floats | None = None,
        contexts: bool = False,
    ) -> Trajectories:
        """Passes of a network. On `noisy_share` of the steps its actions move by up to `noise`.

        `conditions` has a row for each pass, to use in place of the policy's own. With `contexts`,
        each step's context is recorded.
        """
        policy = policy.for_exploring() if noise else policy
        passes, size = len(stretches[0]), len(policy.condition)
        given = policy.condition if conditions is None else conditions
        rows = np.array(np.broadcast_to(given, (passes, size)), np.float32, order="C")
        blank = self._blank(stretches, size * contexts)
        # Lanes are spread evenly over the turns that it takes, so that few are ever idle.
        threads = min(get_threads(), passes)
        turns = -(-passes // (threads * LANES))
        lanes, scaler = -(-passes // (threads * turns)), policy.scaler.native
        runners = (
            core.PolicyRunner(policy.stepper(lanes, contexts).forward, scaler)
            for _ in range(threads)
        )
        actors = [core.network_actor(rows, blank.contexts, p, noise, noisy_share) for p in runners]
        return self._run(blank, actors, seed)

    def function(self, function: Callable[[Floats], Any], stretches: Stretches) -> Trajectories:
        """Passes of a function from (passes, observation) to (passes, 6), held to 0..1."""
        lanes = min(len(stretches[0]), _FUNCTION_LANES)

        def checked(observations: Floats) -> Floats:
            actions = finite("The agent's actions", function(observations))
            if actions.shape != (lanes, ACTIONS):
                raise InputError(
                    f"The agent must return actions of shape {(lanes, ACTIONS)} for observations "
                    f"of shape {observations.shape}, not {actions.shape}."
                )
            return actions.clip(0, 1)

        size = self.history.rules.size
        return self._run(self._blank(stretches), [core.function_actor(checked, lanes, size)], 0)

    def empty(self) -> Trajectories:
        return self._blank((np.zeros(0, np.int64), np.zeros(0, np.int64)))

    def _blank(self, stretches: Stretches, contexts: int = 0) -> Trajectories:
        return Trajectories.blank(self.history, self.broker.costs, *stretches, contexts)

    def _run(self, blank: Trajectories, actors: list[core.Actor], seed: int) -> Trajectories:
        starts, skipped = blank.starts, len(self.finished or ())
        collection = core.Collection(blank.record(), actors, self.market, seed, skipped)

        def result() -> Trajectories:
            found = blank.closed_up(starts, skipped)
            return self.finished.merge(found) if self.finished else found

        try:
            while collection.advance(_SLICE_SECONDS):
                if self.report:
                    self.report(skipped + len(blank) * collection.steps_taken // blank.steps, "")
        except KeyboardInterrupt as interrupt:
            vars(interrupt)["result"] = result()
            raise
        return result()
