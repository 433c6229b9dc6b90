"""`Comparison`: results side by side, each judged as one of that many tries."""

import dataclasses
import math
from collections.abc import Mapping
from functools import cached_property
from typing import TYPE_CHECKING, Any

from neurotrade.evaluate import by_symbol, text
from neurotrade.evaluate.assessing import assess
from neurotrade.evaluate.baselines import (
    NOT_OF_HELD,
    figures_of,
    held_beside,
    largest_lot,
    years_in,
)
from neurotrade.evaluate.verdict import LEAST_TRADES, Verdict, p_text, said_of
from neurotrade.market import times
from neurotrade.runtime import notebook
from neurotrade.trading.result import Result

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = by_symbol.FIGURES | {"largest_lots": ("Lots", "g")}


class Comparison:
    """What `nt.compare` found. All its dicts are in the order of the ranking, with the best first.

    winner: The name of the best entry. The best entry does not always have an edge.
    verdict: The winner's verdict, which allows for all the tries.
    results: The `Result` of each entry by name. A result's `model` is the model to save.
    verdicts: The `Verdict` of each entry by name.
    failures: For each entry that could not be tested, the reason.
    """

    def __init__(
        self, results: Mapping[str, Result], failures: Mapping[str, str], trials: int
    ) -> None:
        verdicts = {name: assess(result, trials) for name, result in results.items()}
        names = sorted(results, key=lambda name: _merit(verdicts[name]), reverse=True)
        self.results = {name: results[name] for name in names}
        self.verdicts = {name: verdicts[name] for name in names}
        self.failures = dict(failures)
        self.winner = names[0]
        subject = f"the best of {trials:,}, {self.winner}," if trials > 1 else self.winner
        best = verdicts[self.winner]
        self.verdict = dataclasses.replace(best, reason=said_of(subject, best.reason))

    @cached_property
    def ranking(self) -> "pd.DataFrame":
        """A row for each entry, with its figures, its p-value and its outcome."""
        import pandas as pd

        return pd.DataFrame(self.rows).set_index("name")

    @cached_property
    def rows(self) -> list[dict[str, Any]]:
        """Internal: the ranking without pandas."""
        return [
            {"name": name}
            | _figures(self.results[name])
            | {"p_value": verdict.p_value, "outcome": verdict.outcome}
            for name, verdict in self.verdicts.items()
        ]

    @cached_property
    def held(self) -> Result:
        """Internal: buy-and-hold beside the winner."""
        return held_beside(self.results[self.winner])[0]

    @property
    def cells(self) -> text.Cells:
        """Internal: the ranking as text, and buy-and-hold under it."""

        def shown(figures: Mapping[str, Any]) -> list[str]:
            return [text.number(figures[key], form) for key, (_, form) in _COLUMNS.items()]

        return [
            ["Out of sample", "Verdict", "p", *(title for title, _ in _COLUMNS.values())],
            *([r["name"], r["outcome"], p_text(r["p_value"]), *shown(r)] for r in self.rows),
            ["Buy and hold", "", "", *shown(_figures(self.held) | NOT_OF_HELD)],
        ]

    @property
    def tables(self) -> list[str]:
        """Internal: the ranking, and the symbols of a winning portfolio."""
        return [
            text.table(self.cells),
            *by_symbol.tables_of(self.results[self.winner], self.winner),
        ]

    @property
    def remarks(self) -> list[str]:
        """Internal: how to read the ranking."""
        best, trials = self.results[self.winner], self.verdict.trials
        years = years_in(best)
        remarks = [
            "Lots is the largest position. If the lots differ, compare the ratios and not the "
            "money.",
            f"In {text.counted(math.ceil(years * 365.25), 'day')}, luck alone can move a Sharpe "
            f"ratio by {2 / math.sqrt(years or math.nan):.1f}. Each p allows for "
            f"{trials:,} {'try' if trials == 1 else 'tries'}. An edge needs a p of 0.05 or less.",
        ]
        terms = {name: _terms(result) for name, result in self.results.items()}
        if len(set(terms.values())) == 1:
            return [f"{terms[self.winner]}.", *remarks]
        unequal = (f"{name}: {line}." for name, line in terms.items())
        return [
            "The entries were not tested on the same bars at the same costs.",
            *unequal,
            *remarks,
        ]

    @property
    def notes(self) -> list[str]:
        """Notes on single entries, such as a failure, no trades, rejected orders or ruin."""
        return [
            *(f"{name} failed: {reason}" for name, reason in self.failures.items()),
            *(
                f"{name}: {verdict}"
                for name, verdict in self.verdicts.items()
                if verdict.outcome == "suspect" and name != self.winner
            ),
            *(f"{name}: {note}" for name, result in self.results.items() for note in result.notes),
        ]

    def __repr__(self) -> str:
        remarks = "\n".join(self.remarks + self.notes)
        return "\n\n".join([*self.tables, remarks, str(self.verdict)])

    def _repr_html_(self) -> str:
        remarks = notebook.remarks(self.remarks + self.notes)
        return notebook.block(self.verdict._repr_html_(), notebook.table(self.cells), remarks)


def _merit(verdict: Verdict) -> tuple[bool, bool, bool, bool, float]:
    """An edge ranks first and a suspect result last. An entry with few trades ranks late."""
    ratio = -math.inf if math.isnan(verdict.sharpe_ratio) else verdict.sharpe_ratio
    trusted = verdict.outcome != "suspect"
    return verdict.edge, trusted, verdict.trades >= LEAST_TRADES, verdict.trades > 0, ratio


def _figures(result: Result) -> dict[str, float]:
    largest = max(map(largest_lot, result.by_symbol.values()))
    figures = figures_of(result) | {"largest_lots": largest}
    return {key: figures[key] for key in _COLUMNS}


def _terms(result: Result) -> str:
    period = " to ".join(map(times.format_time, result.seconds[[0, -1]]))
    market, costs = by_symbol.market_of(result), by_symbol.costs_of(result)
    return f"{market}, {period}, in {result.broker.currency}. Costs: {costs}"
