"""`nt.Trajectories`: passes of trading accounts over one history of bars."""

import copy
import dataclasses
from collections.abc import Iterator, Sequence
from typing import Any, Self, overload

import numpy as np
from numpy.typing import NDArray

from neurotrade._core import rollout as core
from neurotrade.market import times
from neurotrade.market.bars import Bars
from neurotrade.nn.memory import Floats
from neurotrade.offline import trajectories
from neurotrade.offline.trajectories import Columns, Rows
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.agents.env_spec import ACTIONS, REWARDS, EnvSpec
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.replay import Pass
from neurotrade.trading.broker import Broker
from neurotrade.trading.trained_on import known_until

TESTER_COSTS = "those of MetaTrader's tester"
# Each array's type and row length, in the order of the core's `Record`.
EPISODE_COLUMNS = {"first": np.int64, "lengths": np.int64, "final_equity": np.float64}
STEP_COLUMNS = {"money": (np.float64, 2), "holdings": (np.float32, 5), "actions": (np.float32, 6)}


class Trajectories(trajectories.Trajectories):
    """The records of trading passes: what each account saw, did and earned on each bar.

    A step stores its account and its action in 60 bytes. Observations and rewards are computed from
    these values and the bars. The return of a pass is its net profit.

    costs: the costs that the passes paid, in words.
    """

    kind = "passes"

    def __init__(self, steps: Columns, episodes: Columns, history: MarketData, costs: str) -> None:
        low, high = np.zeros(ACTIONS, np.float32), np.ones(ACTIONS, np.float32)
        super().__init__(steps, episodes, low, high)
        self.history = history
        self.costs = costs
        self.reward = "equity"
        # The last bar that any model behind these passes was trained on, in seconds since 1970.
        self.known_until: int | None = None

    @classmethod
    def blank(
        cls, history: MarketData, costs: str, first: Rows, lengths: Rows, contexts: int
    ) -> Self:
        """Internal: room for passes of these lengths, for a collection to fill."""
        rows = int(lengths.sum())
        columns = STEP_COLUMNS | {"contexts": (np.float32, contexts)}
        trajectories.check_size(rows * sum(np.dtype(t).itemsize * n for t, n in columns.values()))
        steps: Columns = {name: np.empty((rows, n), kind) for name, (kind, n) in columns.items()}
        episodes = {"first": first, "lengths": lengths.copy(), "final_equity": np.zeros(len(first))}
        return cls(steps, episodes, history, costs)

    def closed_up(self, starts: Rows, skipped: int) -> Self:
        """Internal: the finished passes of a filled `blank`, from pass number `skipped` on.

        A ruined pass ends early. The rows that it did not use are removed.
        """
        if self.lengths.sum() == self.steps:
            return self
        finished = slice(skipped, skipped + int(np.append(self.lengths[skipped:], 0).argmin()))
        rows = trajectories.step_rows(starts[finished], self.lengths[finished])
        steps = {name: array.take(rows, axis=0) for name, array in self._steps.items()}
        episodes = {name: array[finished] for name, array in self._episodes.items()}
        return type(self)(steps, episodes, self.history, self.costs)

    @staticmethod
    def read_bd(
        path: files.PathLike, bars: Bars, broker: Broker | None = None, **settings: Any
    ) -> "Trajectories":
        """Import the articles' CWBC.bd or OPPO.bd. Give the bars that the file was recorded on.

        settings: the environment's settings. By default they have the articles' 1 lot and 1,000
            points.
        """
        from neurotrade.strategies.agents import bd_files

        def made(steps: Columns, episodes: Columns, history: MarketData) -> Trajectories:
            return Trajectories(steps, episodes, history, TESTER_COSTS).checked()

        return bd_files.read(made, path, bars, broker, settings)

    @staticmethod
    def from_results(
        results: Any, bars: Bars | None = None, broker: Broker | None = None, **settings: Any
    ) -> "Trajectories":
        """Trajectories that repeat the trading of these back-test results.

        bars: the bars to trade on. By default they are the bars of the longest result.
        settings: the environment's settings, as `collect` takes them.
        """
        from neurotrade.strategies.agents import recorded

        return recorded.from_results(results, bars, broker, **settings)

    @staticmethod
    def from_deals(
        deals: Any, bars: Bars, broker: Broker | None = None, **settings: Any
    ) -> "Trajectories":
        """Trajectories that repeat the trading in these tables of deals.

        deals: a table as `nt.statistics` takes it, with volumes, or a list of such tables.
        settings: the environment's settings, as `collect` takes them.
        """
        from neurotrade.strategies.agents import recorded

        return recorded.from_deals(deals, bars, broker, **settings)

    @property
    def bars(self) -> Bars:
        """The bars that the passes ran over."""
        return self.history.bars

    @property
    def rules(self) -> EnvSpec:
        """What the passes observed, and what their actions mean."""
        return self.history.rules

    @property
    def first(self) -> Rows:
        """Internal: the row in `bars` at which each pass sent its first orders."""
        return self._episodes["first"].copy()

    @property
    def bar_rows(self) -> Rows:
        """Internal: the row in `bars` at which each step sent its orders."""
        return trajectories.step_rows(self._episodes["first"], self.lengths)

    @property
    def wanted(self) -> Floats:
        """Internal: the signed share of the lot that each step asked for."""
        return self.actions[:, 0] - self.actions[:, 3]

    @property
    def held(self) -> Floats:
        """Internal: the signed share of the lot that each step held before its orders."""
        holdings = self._steps["holdings"]
        return (holdings[:, 0] - holdings[:, 1]) / self.rules.sizing.lot

    @property
    def judged(self) -> bool:
        """Internal: whether its rewards and returns are a critic's."""
        return "rewards" in self._steps

    @property
    def returns(self) -> NDArray[np.float64]:
        """Each pass's net profit."""
        if self.judged:
            return super().returns
        return (self._episodes["final_equity"] - self._steps["money"][self.starts, 1]).round(2)

    @property
    def rewards(self) -> Floats:
        """(steps, 1): the relative change of the equity. The article's rewards have 3 columns."""
        if self.judged:
            return super().rewards
        return self.record().rewards(self.history.features, self.reward == "article")

    @property
    def nbytes(self) -> int:
        return super().nbytes + sum(array.nbytes for array in self.history.arrays().values())

    def with_reward(self, reward: str) -> Self:
        """The same passes with the reward "equity", or with the three "article" rewards."""
        changed = copy.copy(self)
        changed.reward = checks.choice("reward", reward, REWARDS)
        return changed

    def judged_as(self, rewards: NDArray[Any]) -> Self:
        """Internal: the same passes with a critic's reward for each step."""
        changed = copy.copy(self)
        changed._steps = self._steps | {"rewards": rewards.astype(np.float32)[:, None]}
        return changed

    def made_by(self, *models: Any) -> Self:
        """Internal: the same passes, marked with the last bar that these models were trained on."""
        marked = copy.copy(self)
        ends = (known_until(model, self.bars.timeframe) for model in models)
        marked.known_until = _latest(self.known_until, *ends)
        return marked

    def as_replayed(self, replayed: "Trajectories") -> Self:
        """Internal: these passes with the accounts that their actions led to at other costs."""
        shift = np.repeat(self.starts - replayed.starts, replayed.lengths)  # ruin ends one early
        contexts = self._steps["contexts"][np.arange(replayed.steps) + shift]
        changed = copy.copy(self)
        changed._steps, changed._episodes = (
            replayed._steps | {"contexts": contexts},
            replayed._episodes,
        )
        changed.costs = replayed.costs
        return changed

    def observe(self, rows: Rows) -> Floats:
        return self.record().observe(self.history.features, rows)

    def record(self) -> core.Record:
        """Internal: its arrays as the core takes them."""
        arrays = self._episodes | self._steps
        return core.Record([arrays[name] for name in (*EPISODE_COLUMNS, *STEP_COLUMNS)])

    @overload
    def __getitem__(self, key: int) -> Pass: ...
    @overload
    def __getitem__(self, key: slice | Sequence[int] | NDArray[Any]) -> Self: ...
    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key)

    def __iter__(self) -> Iterator[Pass]:
        return (self[number] for number in range(len(self)))

    def over(self, history: MarketData) -> Self:
        """Internal: the same passes as seen in another history, which must hold their bars."""
        moved = copy.copy(self)
        first = history.locate(self.history, self._episodes["first"], self.lengths)
        moved.history, moved._episodes = history, self._episodes | {"first": first}
        return moved

    def before(self, bar: int) -> Self:
        """Internal: the steps before this row of `bars`. A pass that is cut ends on its equity."""
        lengths = np.minimum(self.lengths, bar - self._episodes["first"])
        if (lengths == self.lengths).all():
            return self
        numbers = np.flatnonzero(lengths > 0)
        kept = self._taken(numbers, lengths[numbers])
        cut = kept.lengths < self.lengths[numbers]
        rows = (self.starts[numbers] + kept.lengths)[cut]
        kept._episodes["final_equity"][cut] = self._steps["money"][rows, 1]
        return kept

    def summary(self) -> dict[str, Any]:
        rules = self.rules
        facts: dict[str, Any] = {"market": rules.market, "actions": str(rules.sizing)}
        facts |= {"deposit": rules.deposit, "costs": self.costs}
        if len(self):
            first, held = self._episodes["first"], self._steps["holdings"]
            edges = self.bars.seconds[[first.min(), (first + self.lengths).max() - 1]]
            facts |= dict(zip(("start", "end"), map(times.format_time, edges), strict=True))
            facts["long_pct"], facts["short_pct"] = (100 * (held[:, :2] > 0).mean(axis=0)).tolist()
        return facts | super().summary()

    def to_stored(self) -> files.Stored:
        facts: dict[str, Any] = {"rules": self.rules.to_json(), "costs": self.costs}
        facts |= {"reward": self.reward, "known_until": self.known_until}
        bars = {"bars": files.Stored("bars", {}, self.history.arrays())}
        arrays = self._steps | self._episodes
        return files.Stored(self.kind, facts | {"capacity": self.capacity}, arrays, bars)

    @classmethod
    def from_stored(cls, stored: files.Stored) -> trajectories.Trajectories:
        if stored.kind != cls.kind:
            return super().from_stored(stored)
        facts, arrays = stored.settings, stored.arrays
        rules = EnvSpec.from_json(facts["rules"])
        history = MarketData.from_arrays(stored.parts["bars"].arrays, rules)
        steps = {name: arrays[name] for name in (*STEP_COLUMNS, "contexts")}
        episodes = {name: arrays[name] for name in EPISODE_COLUMNS}
        loaded = cls(steps, episodes, history, str(facts["costs"])).checked()
        if (until := facts.get("known_until")) is not None:
            loaded.known_until = times.to_seconds(until)
        return loaded.with_reward(facts["reward"]).bounded(facts["capacity"])

    def checked(self) -> Self:
        """Internal: refuse arrays that no collection could have made."""
        steps, episodes = self._steps, self._episodes
        trajectories.check_lengths(episodes["lengths"], steps)
        contexts = np.float32, steps["contexts"].shape[-1]
        shapes: dict[str, Any] = {
            name: (kind, (len(self),)) for name, kind in EPISODE_COLUMNS.items()
        }
        for name, (kind, size) in (STEP_COLUMNS | {"contexts": contexts}).items():
            shapes[name] = kind, (self.steps, size)
        for name, array in (steps | episodes).items():
            if (array.dtype, array.shape) != shapes[name] or not np.isfinite(array).all():
                raise InputError(f"its {name} are not finite numbers of the right shape.")
        if not ((self.actions >= 0) & (self.actions <= 1)).all():
            raise InputError("an action lies outside 0 to 1.")
        first = episodes["first"]
        if ((first < self.history.first_bar) | (first > len(self.bars) - self.lengths)).any():
            raise InputError("a pass lies outside its bars.")
        return self

    def _only(self) -> Pass:
        first, steps = int(self._episodes["first"][0]), super()._only()
        balance, equity = self._steps["money"].T
        return Pass(
            **vars(steps),
            time=self.bars.time[first : first + self.steps],
            balance=balance,
            equity=equity,
            profit=float(self.returns[0]),
            rules=self.rules,
            decided_on=self.bars.seconds[first - 1 : first - 1 + self.steps],
        )

    def _on_common_ground(self, others: Sequence[Self]) -> list[Self]:
        history, own = self.history, self.rules
        for other in others:
            self.rules.check_trajectories(other.rules)
            alike = dataclasses.replace(other.rules, symbol=own.symbol, terms=own.terms)
            if alike != own:
                raise InputError(
                    f"These trajectories do not merge, because their settings differ: {self.rules} "
                    f"and {other.rules}. Collect with into= (--add) to keep the same settings."
                )
            history = history.joined(other.history)
        moved = [part.over(history) for part in (self, *others)]
        moved[0].costs = "; ".join(dict.fromkeys(c for p in moved for c in p.costs.split("; ")))
        moved[0].known_until = _latest(*(part.known_until for part in moved))
        if any(part.contexts.shape[1] != self.contexts.shape[1] for part in others):
            for part in moved:  # contexts of different sizes have nothing in common
                part._steps = part._steps | {"contexts": part.contexts[:, :0]}
        return moved


def _latest(*seconds: int | None) -> int | None:
    return max((time for time in seconds if time is not None), default=None)
