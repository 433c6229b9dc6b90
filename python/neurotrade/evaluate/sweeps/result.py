"""`SweepResult`: what users get from a sweep."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurotrade.evaluate.sweeps.ranking import Row, describe
from neurotrade.evaluate.verdict import Verdict
from neurotrade.market import times
from neurotrade.market.validation import Floats
from neurotrade.trading.result import Result

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    verdict: Verdict  # of the winner on the held-out period
    winner: Any  # the best candidate's strategy, with its median seed, as given: not trained
    holdout: Result  # its walk-forward test; `holdout.model` is the newest model
    overfitting: float  # the probability of back-test overfitting
    looks: int  # the results in the folder that show held-out dates, this one included
    selection: tuple[int, int]  # the dates on which the trials were ranked, in seconds
    schedule: Row  # `train` and `every` of all the tests
    reused: int  # the trials that the folder already had
    folder: Path | None  # None if nothing was kept
    model_file: Path | None
    ranking_rows: list[Row]
    trial_rows: list[Row]
    later_ranks: Floats  # the mean rank on the other half, of the first, second, ... on one half

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """One row for each candidate, the winner first. Its figures are medians over seeds."""
        import pandas as pd

        return pd.DataFrame(self.ranking_rows).set_index("rank")

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """One row for each trial of this sweep."""
        import pandas as pd

        return pd.DataFrame(self.trial_rows)

    @property
    def failures(self) -> list[str]:
        return [f"{describe(row)}: {row['error']}" for row in self.trial_rows if row["error"]]

    @property
    def failure_summary(self) -> list[str]:
        """One line for each distinct error."""
        groups: dict[str, list[Row]] = {}
        for row in self.trial_rows:
            groups.setdefault(row["error"], []).append(row)
        return [
            f"Failed: {describe(first)}{f' and {len(more):,} more' * bool(more)}: {error}"
            for error, (first, *more) in groups.items()
            if error
        ]

    @property
    def facts(self) -> dict[str, str]:
        """What was done, in words."""
        seed = getattr(self.winner, "settings", {}).get("seed")
        held = " to ".join(map(times.format_time, self.holdout.bars.seconds[[0, -1]]))
        chance = f"{self.overfitting:.0%} probability that the best turns out below the median"
        counted = f"{self.verdict.trials:,} ever made in the folder"
        if self.folder is None:
            counted = "without out=, earlier sweeps and their looks are not counted"
        return {
            "Winner": describe(self.ranking_rows[0] | {"seed": seed}),
            "Trials": f"{len(self.trial_rows):,} ({self.reused:,} reused, {len(self.failures):,} "
            f"failed); {counted}",
            "Ranked on": " to ".join(map(times.format_time, self.selection)),
            "Held out": held + f"; looked at {self.looks:,} times" * (self.looks > 1),
            "Overfitting": "n/a: there was no choice" if math.isnan(self.overfitting) else chance,
        }

    def __repr__(self) -> str:
        rows = (f"{name:<12} {text}" for name, text in self.facts.items())
        return "\n  ".join([self.verdict.sentence, *rows])
