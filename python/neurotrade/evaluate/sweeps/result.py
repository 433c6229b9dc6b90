"""`SweepResult`: what users get from a sweep."""

import math
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any

from neurotrade.evaluate import by_symbol, text
from neurotrade.evaluate.sweeps.ranking import Row, describe
from neurotrade.evaluate.verdict import Verdict
from neurotrade.market import times
from neurotrade.market.validation import Floats
from neurotrade.trading.result import Result

if TYPE_CHECKING:
    import pandas as pd

SHOWN = 10  # candidates and failures, in a terminal
_COLUMNS = {
    "median_sharpe": ("Sharpe", ".2f"),
    "worst_sharpe": ("worst", ".2f"),
    "best_sharpe": ("best", ".2f"),
    "seeds": ("Seeds", ","),
    "net_profit": ("Net profit", "+,.2f"),
    "total_trades": ("Trades", ",.0f"),
}


@dataclass(frozen=True, eq=False, repr=False)
class SweepResult:
    """What `nt.sweep` found.

    verdict: The winner's verdict in the holdout. It allows for all the trials in the folder.
    winner: The untrained strategy of the best candidate, with its median seed.
    holdout: The winner's walk-forward test in the holdout. Its `model` is the newest model.
    model_file: The file of that model, for `nt.load`. It is None for your own strategy.
    overfitting: The probability of back-test overfitting, from 0 to 1.
    looks: How many results in the folder cover dates of the holdout, including this result.
    reused: How many of the trials the folder already had.
    folder: The folder that keeps the trials.
    """

    verdict: Verdict
    winner: Any
    holdout: Result
    model_file: Path | None
    overfitting: float
    looks: int
    reused: int
    folder: Path
    selection: tuple[int, int]  # the dates on which the trials were ranked, in seconds
    schedule: Row  # `train` and `every` of all the tests
    ranking_rows: list[Row]
    trial_rows: list[Row]
    later_ranks: Floats  # the mean rank on the other half, of the first, second, ... on one half

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """A row for each candidate, with the winner first. The figures are medians over seeds."""
        import pandas as pd

        return pd.DataFrame(self.ranking_rows).set_index("rank")

    @cached_property
    def trials(self) -> "pd.DataFrame":
        """One row for each trial of this sweep."""
        import pandas as pd

        return pd.DataFrame(self.trial_rows)

    @property
    def failures(self) -> list[str]:
        """A line for each failed trial."""
        return [f"{describe(row)}: {row['error']}" for row in self.trial_rows if row["error"]]

    @property
    def failure_summary(self) -> list[str]:
        """Internal: one line for each distinct error."""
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
        """Internal: what was done, in words."""
        seed = getattr(self.winner, "settings", {}).get("seed")
        held = " to ".join(map(times.format_time, self.holdout.seconds[[0, -1]]))
        chance = f"{self.overfitting:.0%} probability that the best turns out below the median"
        return {
            "Winner": describe(self.ranking_rows[0] | {"seed": seed}),
            "Trials": f"{len(self.trial_rows):,} ({self.reused:,} reused, {len(self.failures):,} "
            f"failed); {self.verdict.trials:,} ever made in the folder {self.folder}",
            "Ranked on": " to ".join(map(times.format_time, self.selection)),
            "Held out": held + f"; looked at {self.looks:,} times" * (self.looks > 1),
            "Overfitting": "n/a: there was no choice" if math.isnan(self.overfitting) else chance,
        }

    def cells(self, most: int) -> text.Cells:
        """Internal: the top of the ranking as text."""
        rows = (
            [
                f"#{row['rank']} {describe(row)}",
                *(text.number(row[key], form) for key, (_, form) in _COLUMNS.items()),
            ]
            for row in self.ranking_rows[:most]
        )
        return [["Medians over seeds", *(title for title, _ in _COLUMNS.values())], *rows]

    @property
    def tables(self) -> list[str]:
        """Internal: the top of the ranking, and a portfolio's symbols."""
        return [text.table(self.cells(SHOWN)), *by_symbol.tables_of(self.holdout, "Held out,")]

    def __repr__(self) -> str:
        return "\n\n".join([*self.tables, text.facts(self.facts), self.verdict.sentence])
