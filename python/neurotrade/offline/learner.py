"""`Learner`: what the offline methods share, from the training loop to the file."""

import time
from collections.abc import Callable
from typing import Any, ClassVar, Self

import numpy as np
from numpy.typing import ArrayLike

from neurotrade import nn
from neurotrade.nn.data import finite
from neurotrade.nn.memory import Floats
from neurotrade.offline import networks
from neurotrade.offline.layout import PolicyLayout
from neurotrade.offline.policy import Policy
from neurotrade.offline.settings import OfflineSettings
from neurotrade.offline.train_step import TrainStep
from neurotrade.offline.trajectories import Trajectories, require_episodes
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.runtime.progress import Progress
from neurotrade.runtime.settings import Configured

Report = Callable[[int, str], None]


class Learner(Configured, files.Storable):
    """A method that learns a `Policy`. A subclass supplies `_build`, `_train_step` and `_policy`.

    history: a row for each finished `train`. The row has the updates so far, and the mean losses in
        the last tenth of that call.
    losses: each loss by its name, with a value for every update.
    """

    kind: ClassVar[str]
    config: OfflineSettings

    def _forget(self) -> None:
        self.networks: networks.Networks = {}
        self.learned: dict[str, Floats] = {}
        self.history: list[dict[str, Any]] = []
        self.losses: dict[str, list[float]] = {}
        self._update_range = range(0)  # the numbers of an unfinished `train`'s updates
        self._frozen: Policy | None = None
        self._stepper: nn.Inference | None = None  # once an episode has begun

    def fit(self, trajectories: Trajectories, progress: bool | None = None) -> Self:
        """Train from new weights. After Ctrl-C the policy can act, and `train` does the rest."""
        require_episodes(trajectories)
        with Progress("Training", self.updates, progress) as bar:
            self._forget()
            self.train(trajectories, self.updates, bar.update)
        return self

    def train(
        self, trajectories: Trajectories, updates: int | None = None, report: Report | None = None
    ) -> dict[str, Any]:
        """Take more updates on these trajectories, and return the new row of `history`.

        updates: how many updates to take. By default it finishes an interrupted call, or else it
            takes the setting `updates`.
        report: a function that is called from time to time, with the number of finished updates and
            the loss as text. It may save the learner: training on from that file gives exactly the
            same weights.
        """
        report = None if report is None else checks.function("report", report)
        if updates is None and self._update_range:
            update_range = self._update_range
        else:
            count = checks.whole_number("updates", self.updates if updates is None else updates, 1)
            update_range = range(self.updates_done, self.updates_done + count)
        step = self._prepared(trajectories, update_range)
        self._update_range, at_once = update_range, step.at_once
        while (done := self.updates_done) < update_range.stop:
            self._frozen = self._stepper = None
            with networks.paced(self.networks.values(), self.position_pace):
                rng = np.random.default_rng([self.seed, 2, done])
                losses = step.run(rng, min(at_once, update_range.stop - done))
            for name, values in losses.items():
                self.losses.setdefault(name, []).extend(values.tolist())
            if report:
                report(self.updates_done - update_range.start, f"loss {losses['loss'].mean():.4g}")
        tenth = -(-len(update_range) // 10)
        recent = {name: float(np.mean(values[-tenth:])) for name, values in self.losses.items()}
        self.history.append({"updates": self.updates_done} | recent | step.diagnose())
        self._update_range = range(0)
        return self.history[-1]

    @property
    def updates_done(self) -> int:
        """How many updates the networks have had in total."""
        return len(self.losses.get("loss", ()))

    @property
    def fitted(self) -> bool:
        """Whether it has networks to act with, from training or from a file."""
        return bool(self.networks)

    @property
    def interrupted(self) -> bool:
        """Whether the last `fit` or `train` stopped before its end."""
        return bool(self._update_range)

    @property
    def policy(self) -> Policy:
        """Internal: the networks as they are now, on the CPU."""
        self._require_networks()
        self._frozen = self._frozen or self._policy()
        return self._frozen

    def reset(self) -> None:
        """Start a new pass."""
        self._begin(self.policy.condition)

    def act(self, observation: ArrayLike, reward: ArrayLike = 0.0) -> Floats:
        """The next action of the pass.

        observation: what the environment shows now.
        reward: what the previous action earned.
        """
        stepper = self._stepper or self._begin(self.policy.condition)
        seen, layout = finite("observation", observation).reshape(-1), self.layout
        if len(seen) != (size := layout.observation_size):
            raise InputError(
                f"The observation has {len(seen)} values, but the policy was trained on {size}."
            )
        self._condition: Floats = self._after(self._condition, finite("reward", reward).reshape(-1))
        if layout.previous_action:
            seen = np.concatenate([seen, self._action])
        step = layout.scaler.apply(seen, len(self._condition))
        step[0, -len(self._condition) :] = self._condition
        self._action: Floats = layout.action(stepper(step[None])[0, 0])
        return self._action.copy()

    @classmethod
    def load(cls, path: files.PathLike, device: str = "cpu") -> Self:
        """Open a saved learner, as `nt.load` does, and use `device` for further training."""
        stored, device = files.read(path), checks.device(device)
        with files.understanding(path, f"nt.offline.{cls.__name__} file"):
            return cls.from_stored(stored, device)

    def to_stored(self) -> files.Stored:
        self._require_networks()
        parts = {name: network.to_stored() for name, network in self.networks.items()}
        losses = {name: np.array(values, np.float32) for name, values in self.losses.items()}
        parts["losses"] = files.Stored("losses", {"names": list(losses)}, losses)
        parts["layout"] = self.layout.to_stored()
        state: dict[str, Any] = {"settings": self.config.to_json(), "history": [*self.history]}
        state["update_range"] = [self._update_range.start, self._update_range.stop]
        return files.Stored(self.kind, state, {**self.learned}, parts)

    @classmethod
    def from_stored(cls, stored: files.Stored, device: str = "cpu") -> Self:
        if stored.kind != cls.kind:
            raise InputError(f"its kind is {stored.kind!r}.")
        learner = cls(**{**stored.settings["settings"], "device": device})
        learner.restore(stored)
        learner.reset()  # refuses parts that do not fit each other
        return learner

    def restore(self, stored: files.Stored) -> None:
        """Internal: take over what a learner of the same settings had learned."""
        self._forget()
        parts = dict(stored.parts)
        self.layout, losses = PolicyLayout.from_stored(parts.pop("layout")), parts.pop("losses")
        self.losses = {k: finite(k, losses.arrays[k]).tolist() for k in losses.settings["names"]}
        self.learned = {name: finite(name, values) for name, values in stored.arrays.items()}
        for role, part in parts.items():
            kind = nn.Vector if part.kind == "vector" else nn.Sequential
            self.networks[role] = kind.from_stored(part, self.device)
        self.history = list(stored.settings["history"])
        self._update_range = range(*stored.settings["update_range"])

    def seconds_per_update(self, trajectories: Trajectories) -> float:
        """Internal: times a few updates, which leaves this learner of no further use."""
        step, rng = self._prepared(trajectories, range(self.updates)), np.random.default_rng(0)
        step.run(rng, 1)  # which also records the step
        count, start = -(-step.at_once // 2), time.perf_counter()
        step.run(rng, count)
        return (time.perf_counter() - start) / count

    def _build(self, trajectories: Trajectories) -> None:
        """Fill `networks`, and `learned` with whatever else the method needs."""
        raise NotImplementedError

    def _train_step(self, trajectories: Trajectories, done: int, updates: int) -> TrainStep:
        raise NotImplementedError

    def _policy(self) -> Policy:
        raise NotImplementedError

    def _after(self, condition: Floats, reward: Floats) -> Floats:
        """What the condition becomes once a step has earned `reward`."""
        return condition

    def _prepared(self, trajectories: Trajectories, update_range: range) -> TrainStep:
        require_episodes(trajectories)
        try:
            if not self.fitted:
                self.layout = PolicyLayout.of(
                    trajectories, self.groups, self.previous_action, self.seed
                )
                self._build(trajectories)
            self.layout.check_fits(trajectories)
            return self._train_step(
                trajectories, self.updates_done - update_range.start, len(update_range)
            )
        except BaseException:
            if not self.updates_done:  # or untrained networks would pass for trained ones
                self._forget()
            raise

    def _begin(self, condition: Floats) -> nn.Inference:
        """Start an episode. `condition` is a wanted return or a style, and may change with it."""
        stepper = self._stepper or self.policy.stepper()
        if stepper.output_shape[-1:] != self.layout.low.shape or condition.ndim != 1:
            raise InputError("what it has learned does not fit its network.")
        stepper.reset()
        self._stepper, self._condition = stepper, condition
        self._action = np.zeros_like(self.layout.low)
        return stepper

    def _require_networks(self) -> None:
        if not self.fitted:
            raise InputError(
                f"This {type(self).__name__} is not trained yet. Call fit(trajectories) first."
            )
