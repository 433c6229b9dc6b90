"""The finished trials in order, and the tables that name them."""

import math
import statistics
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurotrade.evaluate import naming
from neurotrade.evaluate.baselines import median
from neurotrade.evaluate.sweeps.overfitting import cross_validate
from neurotrade.evaluate.sweeps.plan import FIGURES, Trial
from neurotrade.market.validation import Floats
from neurotrade.runtime.files import Stored

Outcomes = Mapping[str, Stored | str]  # by key: a trial's figures, or why it failed
Row = dict[str, Any]


@dataclass(frozen=True, eq=False)
class Candidate:
    """One strategy, setting and market, with its seeds from the worst to the best."""

    trials: list[Trial]
    stored: list[Stored]

    @property
    def middle(self) -> int:
        """The place of the median seed, which stands for the candidate."""
        return (len(self.trials) - 1) // 2

    @property
    def scores(self) -> list[float]:
        return [_score(stored) for stored in self.stored]

    def median(self, figure: str) -> float:
        return median(stored.settings["figures"][figure] for stored in self.stored)


def rank(trials: list[Trial], outcomes: Outcomes) -> list[Candidate]:
    """Orders by the median Sharpe ratio over seeds. Candidates that never traded come last."""
    finished = [(t, stored) for t in trials if isinstance(stored := outcomes[t.key], Stored)]
    groups: dict[str, Candidate] = {trial.candidate: Candidate([], []) for trial, _ in finished}
    for trial, stored in sorted(finished, key=lambda pair: _score(pair[1])):
        groups[trial.candidate].trials.append(trial)
        groups[trial.candidate].stored.append(stored)
    return sorted(
        groups.values(), key=lambda c: (not c.median("total_trades"), -statistics.median(c.scores))
    )


def overfitting(candidates: list[Candidate]) -> tuple[float, Floats]:
    """Cross-validates the choice among the candidates, or among the seeds of a single one."""
    sums = [np.stack([stored.arrays["slices"] for stored in c.stored]) for c in candidates]
    return cross_validate(sums if len(sums) > 1 else list(sums[0][:, None]))


def tables(
    trials: list[Trial], outcomes: Outcomes, candidates: list[Candidate]
) -> tuple[list[Row], list[Row]]:
    """A row for each candidate, and one for each trial."""
    names = _names(trials)
    ranking = [
        {
            "rank": place,
            **names[candidate.trials[0].candidate],
            "seeds": len(candidate.trials),
            "median_sharpe": statistics.median(candidate.scores),
            "worst_sharpe": candidate.scores[0],
            "best_sharpe": candidate.scores[-1],
            **{name: candidate.median(name) for name in (*FIGURES[1:], "training_sharpe")},
        }
        for place, candidate in enumerate(candidates, 1)
    ]
    places = {c.trials[0].candidate: place for place, c in enumerate(candidates, 1)}
    rows = []
    for trial in trials:
        row = {"rank": places.get(trial.candidate), **names[trial.candidate], "seed": trial.seed}
        if isinstance(outcome := outcomes[trial.key], Stored):
            row |= outcome.settings["figures"] | {"notes": outcome.settings["notes"], "error": None}
        else:
            row |= dict.fromkeys((*FIGURES, "training_sharpe"), math.nan)
            row |= {"notes": "", "error": outcome}
        rows.append(row)
    return ranking, rows


def describe(row: Row) -> str:
    """A candidate, or a trial with its seed, in a few words."""
    seed = f", seed {row['seed']}" if row.get("seed") is not None else ""
    settings = f" ({row['settings']})" if row["settings"] else ""
    return f"{row['strategy']}{settings} on {row['market']}{seed}"


def _score(stored: Stored) -> float:
    """The Sharpe ratio; 0 for a flat account, and the worst for a ruined one."""
    figures = stored.settings["figures"]
    if math.isnan(figures["sharpe_ratio"]):
        return -math.inf if figures["net_profit"] < 0 else 0.0
    return figures["sharpe_ratio"]


def _names(trials: list[Trial]) -> dict[str, Row]:
    """Names each candidate by the settings in which it differs from others of its strategy."""
    firsts = {trial.candidate: trial for trial in trials}
    settings = naming.differences([(trial.name, trial.settings) for trial in firsts.values()])
    return {
        candidate: {"strategy": trial.name, "settings": own, "market": trial.market.name}
        for (candidate, trial), own in zip(firsts.items(), settings, strict=True)
    }
