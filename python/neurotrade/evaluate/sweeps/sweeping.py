"""`sweep`: rank many walk-forward tests, then score the winner once on held-out bars."""

import dataclasses
from collections.abc import Mapping
from contextlib import closing
from typing import Any

from neurotrade.evaluate.assessing import assess
from neurotrade.evaluate.baselines import YEAR
from neurotrade.evaluate.reasons import TRY_OTHERS, made
from neurotrade.evaluate.significance import Moments, deflated_sharpe
from neurotrade.evaluate.sweeps import ranking, workers
from neurotrade.evaluate.sweeps.folder import Folder
from neurotrade.evaluate.sweeps.plan import Trial, plan_markets, plan_trials
from neurotrade.evaluate.sweeps.ranking import Outcomes
from neurotrade.evaluate.sweeps.result import SweepResult
from neurotrade.evaluate.verdict import LEAST_YEARS, Verdict, said_of
from neurotrade.market.bars import Bars
from neurotrade.market.times import Duration
from neurotrade.runtime import checks, files
from neurotrade.runtime.cpu import get_threads
from neurotrade.runtime.errors import InputError, warn
from neurotrade.runtime.progress import Progress
from neurotrade.strategies.fingerprint import fingerprint
from neurotrade.trading.broker import Broker, Finer
from neurotrade.trading.result import Result


def sweep(
    strategies: Any,
    grid: Mapping[str, Any] | None,
    markets: Bars | Mapping[str, Bars],
    broker: Broker | Mapping[str, Broker] | None = None,
    *,
    portfolio: bool = False,
    finer: Finer | Mapping[str, Finer] = None,
    holdout: int | Duration | None = None,
    out: files.PathLike = "runs",
    train: int | Duration | None = None,
    every: int | Duration | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
    progress: bool | None = None,
) -> SweepResult:
    """Rank many strategies, settings, seeds and symbols, and test the winner once on a holdout.

    Each trial is a walk-forward test, and is saved when it finishes. After Ctrl-C or a crash, the
    same call continues where it stopped.

    strategies: One strategy, or a list.
    grid: The values to try for each setting, such as {"seed": range(10), "window": [3, 5]}. Each
        strategy gets every combination of the settings that it has.
    markets: The bars of one symbol, or a dict with the bars of each symbol.
    broker: One broker for all the symbols, or a dict with a broker for each.
    portfolio: Trade all the symbols on one account in each trial. By default each symbol has its
        own trials.
    finer: Ticks or shorter bars, as in `nt.backtest`.
    holdout: The length of the last period, which no trial may see. Give a number of bars, or a
        duration such as 1y. By default the last fifth of the bars.
    out: The folder that keeps every trial. A later sweep skips these trials, and its verdict counts
        them.
    train: How many bars, or how long a period, each training uses. By default 10,000 bars, or half
        of the bars before the holdout if that is less.
    every: How many bars, or how much time, lie between two trainings. By default each strategy's
        `retrain_every`.
    jobs: How many of this machine's cores to use. By default `nt.get_threads()`.
    scheduler: The address of a Dask scheduler. Its workers then run the trials.
    progress: Whether to show progress. By default it shows in a terminal or a notebook.
    """
    cores = get_threads() if jobs in (None, -1) else checks.whole_number("jobs", jobs, 1, 4_096)
    given = holdout, train, every, finer, checks.flag("portfolio", portfolio)
    trials = plan_trials(strategies, grid, plan_markets(markets, broker, *given))
    folder = Folder(out)
    try:
        outcomes, reused = _finish_trials(trials, folder, cores, scheduler, progress)
        return _conclude(trials, outcomes, reused, folder, progress)
    except BaseException as error:
        vars(error).pop("result", None)  # part of a trial, or an uncounted look at the holdout
        if folder.count_trials():
            error.add_note(
                f"The finished trials are kept in {folder.path}. The same call continues."
            )
        raise


def _finish_trials(
    trials: list[Trial], folder: Folder, cores: int, scheduler: str | None, progress: bool | None
) -> tuple[Outcomes, int]:
    """The outcomes, and how many of them the folder already had."""
    outcomes = {
        trial.key: known
        for trial in trials
        if (known := trial.refusal or folder.read("trials", trial.key, trial.market.selection))
    }
    reused = sum(isinstance(outcome, files.Stored) for outcome in outcomes.values())
    if waiting := {trial.key: trial for trial in trials if trial.key not in outcomes}:
        with (
            Progress("Sweep", len(waiting), progress) as bar,
            closing(workers.run_trials(list(waiting.values()), cores, scheduler)) as finished,
        ):
            for done, (key, outcome) in enumerate(finished, 1):
                if isinstance(outcome, files.Stored):
                    folder.write("trials", key, waiting[key].market.selection, outcome)
                outcomes[key] = outcome
                bar.update(done)
    return outcomes, reused


def _conclude(
    trials: list[Trial], outcomes: Outcomes, reused: int, folder: Folder, progress: bool | None
) -> SweepResult:
    if not (candidates := ranking.rank(trials, outcomes)):
        raise InputError(f"Every trial failed. The first error: {outcomes[trials[0].key]}")
    ranking_rows, trial_rows = ranking.tables(trials, outcomes, candidates)
    try:
        folder.write_table("ranking.csv", ranking_rows)
        folder.write_table("trials.csv", trial_rows)
    except InputError as error:  # the result holds the tables too
        warn(f"The sweep's tables are not up to date. {error}")

    best = candidates[0]
    winner, stored = best.trials[best.middle], best.stored[best.middle]
    selection, period = winner.market.selection, winner.market.holdout
    key = fingerprint(winner.key, period)
    if not (held_out := folder.read_holdout(key, period, winner.strategy)):
        walked = period.walk(winner.strategy).run([], "Holdout", progress)
        held_out = folder.write_holdout(key, period, walked)

    looks, moments = folder.count_looks(period), Moments(**stored.settings["moments"])
    last, seconds = selection.span
    years = seconds / YEAR
    verdict = _verdict(held_out, looks, moments, years, folder.count_trials())
    alone = _verdict(held_out, 1, moments, years, sum(len(each.trials) for each in candidates))
    if verdict.outcome != alone.outcome:
        reason = (
            f"{verdict.reason}. The earlier sweeps in {folder.path} count too. Without them, the "
            f'verdict would be "{alone.outcome}". Give an unrelated sweep its own folder as out '
            "(--out)"
        )
        verdict = dataclasses.replace(verdict, reason=reason)
    probability, later_ranks = ranking.overfitting(candidates)
    result = SweepResult(
        verdict=verdict,
        winner=winner.strategy,
        holdout=held_out,
        overfitting=probability,
        looks=looks,
        selection=(selection.start, last),
        schedule={"train": period.train, "every": period.every},
        reused=reused,
        folder=folder.path,
        model_file=folder.model_file(key) if folder.model_file(key).is_file() else None,
        ranking_rows=ranking_rows,
        trial_rows=trial_rows,
        later_ranks=later_ranks,
    )
    if failures := result.failures:
        warn(f"{len(failures):,} of the {len(trials):,} trials failed. The first: {failures[0]}")
    return result


def _verdict(held_out: Result, looks: int, selected: Moments, years: float, trials: int) -> Verdict:
    """The winner must show an edge in the holdout. In the `years` before the holdout, it must also
    have done better than the luckiest of all the trials could expect.
    """
    verdict, confidence = assess(held_out, looks), deflated_sharpe(selected, trials)
    subject = f"the winner of {trials:,} trials" if trials > 1 else "the one trial"
    outcome, reason = verdict.outcome, said_of(subject, verdict.reason)
    # Then no holdout could give it an edge, however long.
    settled = outcome == "too little data" and years >= LEAST_YEARS and selected.sharpe_ratio != 0
    if confidence < 0.5 and (verdict.edge or settled):
        outcome, verdict = "no evidence", dataclasses.replace(verdict, advice=TRY_OTHERS)
        reason = (
            f"{subject} did no better than luck in the ranking period. It "
            f"{made(verdict.net_profit, verdict.currency)} in the holdout"
            + ", which is not enough to show an edge"
            * (verdict.net_profit >= 0)
        )
    return dataclasses.replace(
        verdict, outcome=outcome, reason=reason, trials=trials, deflated_sharpe=confidence
    )
