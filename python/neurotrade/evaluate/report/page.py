"""`report`: fills the page's template."""

import functools
import html
from dataclasses import dataclass
from importlib import resources
from pathlib import Path
from typing import Any

from neurotrade.evaluate import text
from neurotrade.evaluate.assessing import assess
from neurotrade.evaluate.auditing import Audit, as_audit
from neurotrade.evaluate.baselines import cells_of, columns_of
from neurotrade.evaluate.comparison import Comparison
from neurotrade.evaluate.naming import name_of
from neurotrade.evaluate.report import charts, tables, trades
from neurotrade.evaluate.reviewing import Review
from neurotrade.evaluate.risk import USUAL_DAYS, estimate
from neurotrade.evaluate.significance import RESAMPLES
from neurotrade.evaluate.sweeps.result import SweepResult
from neurotrade.evaluate.track import Track
from neurotrade.evaluate.verdict import HEADLINES, Verdict
from neurotrade.market import times
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.trading.reports.history import History
from neurotrade.trading.result import Result

Reported = Result | Comparison | SweepResult | History | Audit | Review

_SAMPLES = "In-sample", "Out-of-sample"


@dataclass(frozen=True, repr=False)
class Report:
    """An HTML report. A notebook shows it inline.

    html: The text of the whole page.
    path: The file that was written, or None.
    """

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
    result: Reported,
    path: files.PathLike | None = None,
    *,
    trials: int | None = None,
    source: str | None = None,
) -> Report:
    """Make the HTML report of a test, a comparison, a sweep, an audit or a review.

    The report is one file, and it needs no network.

    path: The .html file to write. Without a path, the report is only returned.
    trials: As in `nt.assess`. A comparison and a sweep count their own tries.
    source: The name of the bar file or of the MetaTrader report. It is shown with the settings.
    """
    if not isinstance(result, Reported):
        raise InputError(
            "report takes one result of nt.backtest, nt.walk_forward, nt.compare, nt.sweep, "
            f"nt.read_report, nt.audit or nt.review, not {result!r:.60}. For several results, pass "
            "nt.compare(results)."
        )
    if trials not in (None, 1) and isinstance(result, Comparison | SweepResult):
        raise InputError("A comparison and a sweep count their own tries. Leave out trials=.")
    file = None if path is None else checks.page("path", path)
    if file:
        files.check_writable(file)
    found = as_audit(result)
    of_others = _of_review if isinstance(result, Review) else _of_test
    content = _of_audit(found, trials, source) if found else of_others(result, trials, source)
    page = _template().render(content)
    if file:
        with files.replacing(file) as partial:
            partial.write_bytes(page.encode(errors="replace"))
    return Report(page, file)


@functools.cache
def _template() -> Any:
    import jinja2
    from plotly.offline import get_plotlyjs

    own = resources.files(__package__)
    texts = {
        name: (own / name).read_text("utf-8")
        for name in ("page.html", "page.js", "trades.js", "page.css")
    }
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, optimized=False
    )
    included = {
        "plotly": get_plotlyjs(),
        "scripts": (texts["page.js"], texts["trades.js"]),
        "style": texts["page.css"],
    }
    return environment.from_string(texts["page.html"], included)


def _of_test(given: Any, trials: int | None, source: str | None) -> dict[str, Any]:
    sweep = given if isinstance(given, SweepResult) else None
    comparison = given if isinstance(given, Comparison) else None
    schedule: dict[str, Any] = {}
    result: Any
    if sweep:
        result, verdict, schedule = sweep.holdout, sweep.verdict, sweep.schedule
        kind = f"Sweep of {text.counted(len(sweep.trial_rows), 'trial')}, with the winner's holdout"
    elif comparison:
        result, verdict = comparison.results[comparison.winner], comparison.verdict
        kind = f"Comparison of {len(comparison.results):,} strategies on out-of-sample bars"
    else:
        result, verdict, kind = given, assess(given, trials), f"Back-test, {given.sample}"
    (symbol, first), *others = result.by_symbol.items()
    if walked := hasattr(first, "folds"):
        schedule = {"train": first.train, "every": first.every}
        if result is given:
            kind = f"Walk-forward test, trained {text.counted(len(result.folds), 'time')}"
    name = "Strategies" if comparison else name_of(first.model)
    traded = (
        f"{len(others) + 1} symbols"
        if others
        else f"{symbol} {times.timeframe_name(first.bars.timeframe)}"
    )
    track, columns = Track.of_result(result), columns_of(result)
    unseen, trained = (
        track.first_unseen,
        first.in_sample_results[0] if walked and not others else None,
    )
    content = _common(result, track, verdict, unseen)
    content["data"] |= {
        "equity": charts.equity(track, unseen, _SAMPLES, trained),
        "training": charts.training(first.model),
        "sweep": sweep and charts.sweep(sweep),
        "rivals": comparison and charts.rivals(comparison),
    }
    remark = [f"{columns[0].remark} The verdict leaves out the in-sample bars."] * (
        result.sample != "out-of-sample"
    )
    return content | {
        "title": f"{name} on {traded}",
        "kind": kind,
        "notes": ([] if comparison else result.notes) + remark,
        "walked": walked,
        "beside_title": f"Compared with {'training and ' * walked}buy-and-hold",
        "beside": cells_of(columns, track.currency),
        "beside_remark": " ".join(column.remark for column in columns),
        "contributions": tables.contributions(result),
        "learned": _learned(result),
        "learner": symbol if others else "",
        "costs_line": result.costs,
        "reproduction": tables.reproduction(result, source, schedule),
        "sweep": sweep,
        "comparison": comparison,
        "most_candidates": charts.MOST_CANDIDATES,
    }


def _of_audit(found: Audit, trials: int | None, source: str | None) -> dict[str, Any]:
    history, track = found.history, found.track
    verdict = found.verdict if trials is None else found.judged(trials)
    unseen, names = (
        (0, ("", "Equity")) if history.unseen_from is None else (track.first_unseen, _SAMPLES)
    )
    content = _common(found, track, verdict, unseen)
    content["data"] |= {
        "equity": charts.equity(track, unseen, names, None),
        "balance": charts.balance(track),
    }
    sound = (
        "The report's figures agree with its deals."
        if history.reported and not history.discrepancies
        else ""
    )
    costs = {prices.stated.costs for prices in found.replay.prices.values()}
    return content | {
        "title": history.title,
        "kind": "Audit of a list of deals"
        if history.kind == "deals"
        else f"Audit of an {history.kind} report",
        "notes": found.notes,
        "flatteries": found.named,
        "beside_title": "Check of the figures",
        "beside": tables.beside_report(found),
        "beside_remark": " ".join(history.discrepancies) or sound,
        "costs_line": f"as in the MetaTrader report. Real costs: {'; '.join(sorted(costs))}"
        if costs and not history.is_live
        else "as in the MetaTrader report",
        "reproduction": tables.origin(found, verdict.trials, source),
    }


def _of_review(review: Any, trials: int | None, source: str | None) -> dict[str, Any]:
    if review.live is None:
        raise InputError("The trader has made no deal in a closed bar yet, so there is no report.")
    is_live = isinstance(review.live, Audit)
    content = (_of_audit if is_live else _of_test)(review.live, trials, source)
    content["data"]["tested"] = charts.closes(review.test_track) if is_live else None
    return content | {
        "title": ", ".join(review.backtest.by_symbol),
        "kind": "Live against tested" if is_live else "Paper trading",
        "review": review,
        "pairs_of_trades": tables.live_against_tested(review.trades),
    }


def _common(result: Any, track: Track, verdict: Verdict, unseen: int) -> dict[str, Any]:
    """The parts of every page. A part that only some pages have starts empty."""
    risk = estimate(result, track, None, USUAL_DAYS, verdict.trials, RESAMPLES, 0)
    empty = "flatteries", "walked", "contributions", "learned", "sweep", "comparison", "review"
    return dict.fromkeys(empty) | {
        "dates": " to ".join(times.format_time(time)[:10] for time in track.period),
        "verdict": verdict,
        "headline": HEADLINES[verdict.outcome],
        "currency": track.currency,
        "traded": len(track.trades) > 0,
        "partly_seen": unseen > 0,
        "tiles": tables.tiles(result.stats),
        "tester": tables.tester(result.stats),
        "risk": risk,
        "drawdowns": tables.drawdowns(risk),
        "costs": tables.costs(risk),
        "by_symbol": tables.by_symbol(track),
        "data": {
            "currency": track.currency,
            "deposit": track.deposit,
            "trades": trades.packed(track),
            "periods": charts.periods(track, unseen),
            "symbols": charts.symbols(track, result),
            "risk": charts.risk(risk),
            "training": [],
        },
    }


def _learned(result: Result) -> list[str]:
    """What each symbol's model says that it has learned."""
    said = {
        name: part.model._outcome()
        for name, part in list(result.by_symbol.items())[: charts.MOST_SYMBOLS]
        if hasattr(part.model, "_outcome") and part.model.fitted
    }
    if len(result.by_symbol) == 1:
        return "".join(said.values()).splitlines()
    return [f"{name}: {outcome}" for name, outcome in said.items()]
