"""ConserWeightive Behavioral Cloning (Nguyen, Zheng and Grover, arXiv 2210.05158).

A policy copies recorded actions, given the observations and a wanted return. Good trajectories are
drawn more often, and a second loss teaches it to act like the best ones when it is asked for more
than any of them reached.
"""

import math
from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from neurotrade import nn
from neurotrade.nn.memory import Floats
from neurotrade.offline import returns, weighting
from neurotrade.offline.learner import (
    DECISION_TRANSFORMER,
    Learner,
    LearnerSettings,
    Lesson,
    windows,
)
from neurotrade.offline.policy import Policy, frozen
from neurotrade.offline.trajectories import Rows, Trajectories, step_rows
from neurotrade.runtime import checks
from neurotrade.runtime.errors import InputError

_FORECAST_WINDOW = 10


class CWBCSettings(LearnerSettings):
    """The settings of the method itself.

    horizon: how many steps' rewards a wanted return covers; None for the rest of the episode.
    discount: of each later reward.
    weighting: how good trajectories are drawn more often: bins (the paper's), scaled (the
        article's) or none.
    conservative: the weight of the second loss; 0 switches it off.
    select: what the second loss imitates: the best episodes, or the best steps.
    quantile: from which they count as the best.
    overshoot: the standard deviation of how far past the best return it asks; by default that of
        the returns.
    target: the return to ask for when acting: max (the best seen), a number, or forecast for
        what a second network expects.
    """

    horizon: int | None = None
    discount: float = 1.0
    weighting: str = "bins"
    conservative: float = 1.0
    select: str = "episodes"
    quantile: float = 0.95
    overshoot: float | None = None
    target: float | str = "max"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.horizon is not None:
            self.horizon = checks.whole_number("horizon", self.horizon, 1, 2**31)
        self.discount = checks.number("discount", self.discount, 0, 1)
        kind = {True: "bins", False: "none", None: "none"}.get  # so that it works as a switch
        named = self.weighting if isinstance(self.weighting, str) else kind(self.weighting)
        self.weighting = checks.choice("weighting", named, ("bins", "scaled", "none"))
        self.conservative = checks.number("conservative", self.conservative, 0)
        self.select = checks.choice("select", self.select, ("episodes", "steps"))
        self.quantile = checks.number("quantile", self.quantile, 0, 1)
        if self.overshoot is not None:
            self.overshoot = checks.number("overshoot", self.overshoot, 0)
        if isinstance(self.target, str):
            self.target = checks.choice("target", self.target, ("max", "forecast"))
        else:
            self.target = checks.number("target", self.target)


class CWBC(CWBCSettings, Learner):
    """Learns a policy for any environment from trajectories with rewards.

    preset: paper, for the paper's Decision Transformer.
    """

    kind = "offline_cwbc"
    PRESETS: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": DECISION_TRANSFORMER | {"overshoot": 1000.0}
    }

    preset: str | None = None

    def _build(self, trajectories: Trajectories) -> None:
        earned = Teacher(self, trajectories).earned()
        mean, deviation = (
            earned.mean(axis=0, dtype=np.float64),
            earned.std(axis=0, dtype=np.float64),
        )
        best = earned.max(axis=0)
        if self.target != "forecast":  # a target many deviations out would drown the observation
            deviation = np.maximum(deviation, (best - mean) / 2)
        learned = {
            "mean": mean,
            "deviation": np.where(deviation > 1e-30, deviation, 1),
            "best": best,
        }
        self.learned |= {name: values.astype(np.float32) for name, values in learned.items()}
        components, groups = earned.shape[1], self._group_sizes
        self._network("actor", [*groups, components], [nn.Dense(len(trajectories.low), "sigmoid")])
        if self.target == "forecast":
            last = [nn.Dense(2 * components), nn.VAE()]
            self._network("guide", groups[:1], last, _FORECAST_WINDOW)

    def _lesson(self, trajectories: Trajectories, updates: int) -> Lesson:
        teacher, span = Teacher(self, trajectories), self._span(trajectories)
        components = len(self.learned["mean"])
        if teacher.to_go.shape[1] != components:
            raise InputError(f"The policy was trained on rewards of {components} components.")
        self.learned["best"] = teacher.best.astype(np.float32)
        clean, shifted = self.batch_size, teacher.shifted_windows(self.batch_size)
        cloning = self._cloning_step(clean + shifted, span, updates)
        guide = self.networks.get("guide")
        forecasting = guide and self._forecasting_step(guide, span, updates)

        def lesson(rng: "np.random.Generator", count: int) -> Mapping[str, Floats]:
            rows, wanted, taught = teacher.draw(rng, count, clean, shifted, span)
            x = self._inputs(trajectories, rows, components)
            x[..., -components:] = wanted = self._standardized(wanted)
            is_clean = (np.arange(clean + shifted) < clean)[:, None]
            feeds = {"x": x, "y": self._targets(trajectories, rows), "clean": taught & is_clean}
            losses = cloning.run(**feeds, **({"shifted": taught & ~is_clean} if shifted else {}))
            if guide and forecasting:
                primed = np.arange(span) >= min(_FORECAST_WINDOW, teacher.usable.max(), span) - 1
                seen, weights = x[:, :clean, :, : guide.shapes[0][-1]], taught[:, :clean] & primed
                forecast = forecasting.run(x=seen, y=wanted[:, :clean], weights=weights)
                losses["forecast_loss"] = forecast["loss"]
            return losses

        return lesson

    def _cloning_step(self, batch: int, span: int, updates: int) -> nn.Graph:
        actor = self.networks["actor"]
        graph = nn.Graph(batch, self.device, seed=self.seed)
        # The weights come first, since the whole batch's sum of them is needed before any loss.
        clean = graph.input("clean", span)
        shifted = graph.input("shifted", span) if batch > self.batch_size else None
        actions = actor(graph.input("x", span, actor.shapes[0][-1]))
        recorded = graph.input("y", *actions.shape)
        loss = nn.mse(actions, recorded, clean)
        if shifted:
            graph.track("conservative_loss", second := nn.mse(actions, recorded, shifted))
            loss = loss + second * self.conservative
        graph.backward(loss, actor)
        graph.step(actor, self._optimizer(actor, updates))
        return graph

    def _forecasting_step(self, guide: nn.Sequential, span: int, updates: int) -> nn.Graph:
        graph = nn.Graph(self.batch_size, self.device, seed=guide.seed)
        weights = graph.input("weights", span)
        forecast = guide(graph.input("x", span, guide.shapes[0][-1]))
        loss = nn.mse(forecast, graph.input("y", *forecast.shape), weights)
        graph.backward(loss + graph.penalty / forecast.size, guide)
        graph.step(guide, self._optimizer(guide, updates))
        return graph

    def _policy(self) -> Policy:
        actor, best = frozen(self.networks["actor"]), self.learned["best"]
        if self.target == "forecast":
            return Policy(self.scaling, actor, np.zeros_like(best), frozen(self.networks["guide"]))
        return Policy(self.scaling, actor, self._wanting(self.target))

    def reset(self, target: float | None = None) -> None:
        """Start an episode, asking for the return `target` if not for that of the settings."""
        if target is not None and self.target == "forecast":
            raise InputError('With target="forecast" the policy sets its own target.')
        super().reset()
        if target is not None and self._acting:
            self._acting.condition = self._wanting(checks.number("target", target))

    def _wanting(self, target: float | str) -> Floats:
        best = self.learned["best"]
        return self._standardized(best if target == "max" else np.full_like(best, target))

    def _standardized(self, values: NDArray[Any]) -> Floats:
        return ((values - self.learned["mean"]) / self.learned["deviation"]).astype(np.float32)

    def _after(self, condition: Floats, reward: Floats) -> Floats:
        if len(reward) not in (1, len(condition)):
            raise InputError(f"The reward must have {len(condition)} components.")
        if self.horizon or self.target == "forecast":
            return condition
        return condition - reward / self.learned["deviation"]


class Teacher:
    """Draws the windows that CWBC learns from, with the return to ask for at each step."""

    def __init__(self, settings: CWBCSettings, trajectories: Trajectories) -> None:
        if not (rewards := trajectories.rewards).shape[1]:
            raise InputError("CWBC needs rewards, and these trajectories have none.")
        self._settings, self._starts = settings, trajectories.starts
        self.to_go = returns.to_go(
            rewards, trajectories.lengths, settings.horizon, settings.discount
        )
        # The steps of each episode that have a whole horizon before them.
        self.usable = np.maximum(trajectories.lengths - (settings.horizon or 1) + 1, 0)
        if not (known := self.usable > 0).any():
            raise InputError(
                f"No trajectory is as long as the horizon of {settings.horizon:,} steps. Collect "
                "longer ones or shorten the horizon."
            )
        totals = trajectories.returns[known]
        self._chances = np.zeros(len(trajectories))
        if settings.weighting == "none":
            self._chances = self.usable / self.usable.sum()
        else:
            weigh = weighting.binned if settings.weighting == "bins" else weighting.scaled
            self._chances[known] = weigh(totals)

        # What a wanted return is measured against: any step's, or a whole episode's.
        reached = self.earned() if settings.horizon else self.to_go[self._starts]
        self.best = reached.max(axis=0)
        self._overshoot = settings.overshoot
        if self._overshoot is None:
            self._overshoot = reached.std(axis=0, dtype=np.float64)
        self._best_chances, self._best_step = self._chances.copy(), -math.inf
        if settings.select == "steps":
            self._best_step = weighting.level(self.earned().sum(axis=1), settings.quantile)
        else:
            self._best_chances[known] *= totals >= weighting.level(totals, settings.quantile)

    def earned(self) -> NDArray[np.floating]:
        """The returns-to-go of the usable steps."""
        if self.usable.sum() == len(self.to_go):
            return self.to_go
        return self.to_go[step_rows(self._starts, self.usable)]

    def shifted_windows(self, batch: int) -> int:
        """How many of a batch's windows qualify for the second loss, on average."""
        return math.ceil(batch * self._best_chances.sum() - 1e-9) * bool(
            self._settings.conservative
        )

    def draw(
        self, rng: "np.random.Generator", count: int, clean: int, shifted: int, span: int
    ) -> tuple[Rows, NDArray[np.floating], NDArray[np.bool_]]:
        """For `count` batches: the steps, the returns to ask for, and which steps to learn from.

        In each batch, `clean` windows with their own returns come before `shifted` ones.
        """
        episodes = rng.choice(len(self._chances), (count, clean), p=self._chances)
        if shifted:
            chances = self._best_chances / self._best_chances.sum()
            episodes = np.hstack([episodes, rng.choice(len(chances), (count, shifted), p=chances)])
        rows, taught = windows(rng, self._starts[episodes], self.usable[episodes], span)
        wanted = self.to_go.take(rows, axis=0)
        if shifted:
            own = wanted[:, clean:]
            taught[:, clean:] &= own.sum(axis=-1) >= self._best_step
            own[...] = self.shift(own, episodes[:, clean:], rng.random((count, shifted)))
        return rows, wanted, taught

    def shift(self, to_go: NDArray[Any], episodes: Rows, draws: NDArray[Any]) -> NDArray[Any]:
        """Lifts windows' returns-to-go past the best, given a uniform draw for each window."""
        beyond = self.best + draws[..., None] * math.sqrt(12) * self._overshoot
        if self._settings.horizon:
            return beyond[..., None, :]
        return to_go + (beyond - self.to_go[self._starts[episodes]])[..., None, :]
