"""`report`: fills the page's template."""

import html
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from neurotrade.evaluate.comparison import ROWS, compare
from neurotrade.evaluate.report import charts, tables
from neurotrade.evaluate.sweeps.ranking import describe
from neurotrade.evaluate.sweeps.result import SweepResult
from neurotrade.evaluate.verdict import HEADLINES, assess
from neurotrade.evaluate.walking import WalkForwardResult
from neurotrade.market import times
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.result import Result


@dataclass(frozen=True, repr=False)
class Report:
    """A notebook shows it inline."""

    html: str
    path: Path | None

    def _repr_html_(self) -> str:
        return (
            f'<iframe sandbox="allow-scripts" srcdoc="{html.escape(self.html)}" '
            'title="neurotrade report" style="width: 100%; height: 900px; border: 0"></iframe>'
        )

    def __repr__(self) -> str:
        return f"<Report, {len(self.html) / 1e6:.1f} MB{f', in {self.path}' if self.path else ''}>"


def report(
    result: Result | SweepResult,
    path: files.PathLike | None = None,
    *,
    trials: int = 1,
    source: str | None = None,
) -> Report:
    """One HTML file that needs no network, of a back-test, a walk-forward test or a sweep.

    path: where to write it; without one it is only returned.
    trials: as in `nt.assess`. A sweep counts its own.
    source: the name of the bar file, to be shown with the settings.
    """
    import jinja2
    from plotly.offline import get_plotlyjs

    if not isinstance(result, Result | SweepResult):
        raise InputError(
            "report takes one result of nt.backtest, nt.walk_forward or nt.sweep, not "
            f"{result!r:.60}."
        )
    if path is not None:
        files.check_writable(path)
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    environment.filters["number"] = tables.number
    own = resources.files(__package__)
    text = environment.get_template("page.html").render(
        _content(result, trials, source),
        plotly=get_plotlyjs(),
        script=(own / "page.js").read_text("utf-8"),
        style=(own / "page.css").read_text("utf-8"),
    )
    if path is not None:
        with files.replacing(path) as partial:
            partial.write_bytes(text.encode(errors="replace"))
    return Report(text, None if path is None else Path(path))


def _content(given: Result | SweepResult, trials: int, source: str | None) -> dict[str, Any]:
    if isinstance(given, SweepResult):
        sweep, result, verdict, schedule = given, given.holdout, given.verdict, given.schedule
        kind = f"Sweep of {len(sweep.trial_rows):,} trials; the winner on the held-out period"
    else:
        sweep, result, verdict, schedule = None, given, assess(given, trials), {}
        kind = f"Back-test, {result.sample}"
    if isinstance(result, WalkForwardResult):
        schedule = {"train": result.train, "every": result.every}
        kind = f"Walk-forward test, trained {len(result.folds):,} times"
    bars = result.bars
    name = "Target lots" if result.model is None else type(result.model).__name__
    return {
        "title": f"{name} on {result.broker.symbol.name} {times.timeframe_name(bars.timeframe)}",
        "kind": kind,
        "dates": " to ".join(times.format_time(time)[:10] for time in bars.seconds[[0, -1]]),
        "verdict": verdict,
        "headline": HEADLINES[verdict.outcome],
        "result": result,
        "walked": isinstance(result, WalkForwardResult),
        "currency": result.broker.currency,
        "tiles": tables.tiles(result),
        "columns": compare(result),
        "rows": ROWS,
        "tester": tables.tester(result),
        "reproduction": tables.reproduction(result, source, schedule),
        "sweep": sweep,
        "describe": describe,
        "most_candidates": charts.MOST_CANDIDATES,
        "data": {
            "currency": result.broker.currency,
            "deposit": result.broker.deposit,
            "equity": charts.equity(result),
            "candles": charts.candles(result),
            "periods": charts.periods(result),
            "training": charts.training(result.model),
            "sweep": sweep and charts.sweep(sweep),
        },
    }
