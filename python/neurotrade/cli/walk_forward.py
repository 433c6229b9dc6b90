"""neurotrade walk-forward"""

from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import markets, options, printing, saving, strategies
from neurotrade.cli.options import Given
from neurotrade.live.schedule import is_built_in
from neurotrade.runtime import files


@click.command()
@options.strategy
@options.bars_files
@options.like(nt.walk_forward, "train")
@options.every
@options.period("to trade", "the first bar that has a whole training period before it")
@options.out(
    "Save the newest model to this file. For a portfolio, the file holds one model for each "
    "symbol. Default: none."
)
@options.trials
@options.report
@options.deals
@options.as_json
def command(
    strategy: str,
    paths: tuple[Path, ...],
    settings: Given,
    costs: Given,
    reading: Given,
    out: Path | None,
    report: Path | None,
    deals: Path | None,
    trials: int | None,
    as_json: bool,
    **schedule: Any,
) -> None:
    """The strategy is trained on past bars, trades the next bars, and is then trained again. The
    verdict counts only bars that the model had not seen.

    After Ctrl-C or an error, the command reports the finished folds. For a built-in strategy, the
    same command then continues where it stopped.
    """
    (model,) = strategies.make([strategy], settings)
    if out:
        saving.check_can_save(model, out, paths, settings)
    for output in filter(None, (report, deals)):
        files.check_writable(output, *filter(None, [out, *paths]))
    broker, read = options.broker_from(costs), markets.read(paths, reading).on_one_clock()

    def show(result: nt.WalkForwardResult, interrupted: bool) -> None:
        verdict = nt.assess(result, trials)
        if not (interrupted or as_json or read.several or schedule["start"] or schedule["train"]):
            _suggest_longer_test(result, verdict)
        printing.print_judged(result, verdict, as_json, interrupted=interrupted)

    def deliver(result: nt.WalkForwardResult, interrupted: bool) -> None:
        place = saving.path_for_unfinished if interrupted else Path
        saving.deliver(
            lambda: show(result, interrupted),
            lambda: saving.save_model(result.model, out and place(out), read.clocks),
            lambda: saving.write_deals(result, deals and place(deals)),
            lambda: saving.write_report(result, report and place(report), read.source, trials),
        )

    inputs = "walk-forward", strategy, paths, settings, costs, reading, schedule
    with saving.checkpoint(*inputs, outputs=[out, report, deals]) as kept:
        try:
            kept = kept if is_built_in(model) else None
            result = nt.walk_forward(
                model,
                read.bars,
                broker,
                finer=read.finer,
                checkpoint=kept,
                progress=True,
                **schedule,
            )
        except BaseException as error:
            if finished := getattr(error, "result", None):
                printing.say("Stopped early. These are the folds that were finished.")
                deliver(finished, interrupted=True)
            raise
        deliver(result, interrupted=False)
    saving.explain_retraining(result, out)


def _suggest_longer_test(result: nt.WalkForwardResult, verdict: nt.Verdict) -> None:
    half = len(result.history) // 2
    if verdict.outcome == "too little data" and verdict.bars < half:
        printing.say(
            f"Only {verdict.bars:,} bars were left to trade. --train {half} would leave {half:,}."
        )
