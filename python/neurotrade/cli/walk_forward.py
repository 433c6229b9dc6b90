"""neurotrade walk-forward"""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import neurotrade as nt
from neurotrade.cli import options, printing
from neurotrade.cli.options import AsJson, BarsFile, End, Given, ReportFile, Start, StrategyName
from neurotrade.cli.train import check_can_save, save
from neurotrade.runtime import files


def command(
    strategy: StrategyName,
    file: BarsFile,
    settings: Given,
    costs: Given,
    reading: Given,
    train: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Bars, or a duration like 6mo, to learn from each time. Default: 10000 bars, or "
            "two thirds of a shorter file.",
        ),
    ] = None,
    every: Annotated[
        str | None,
        typer.Option(
            metavar="N",
            help="Bars, or a duration like 12h, between trainings. Default: the strategy's own.",
        ),
    ] = None,
    start: Start = None,
    end: End = None,
    out: Annotated[
        Path | None, typer.Option(metavar="MODEL", help="Save the newest model.")
    ] = None,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """Ctrl-C stops it and reports the folds that are finished."""
    model = options.strategy_class(strategy)(**settings)
    if out:
        check_can_save(model, out, file, settings)
    if report:
        files.check_writable(report, file, out or file)
    broker, bars = options.broker_from(costs), nt.read_bars(file, **reading)
    schedule = {"train": options.literal(train), "every": options.literal(every)}
    walk_and_print(
        model,
        bars,
        broker,
        out,
        report,
        file.name,
        as_json,
        reading,
        start=start,
        end=end,
        **schedule,
    )


def walk_and_print(
    model: Any,
    bars: nt.Bars,
    broker: nt.Broker,
    out: Path | None,
    report: Path | None,
    source: str | None,
    as_json: bool,
    reading: Given | None = None,
    **schedule: Any,
) -> None:
    try:
        result, interrupted = nt.walk_forward(model, bars, broker, progress=True, **schedule), False
    except KeyboardInterrupt as interrupt:
        if not hasattr(interrupt, "result"):
            raise
        result, interrupted = interrupt.result, True
        print("Stopped early. These are the folds that were finished.", file=sys.stderr)
    printing.print_judged(result, as_json, interrupted=interrupted)
    if out:
        save(result.model, out, reading)
    printing.write_report(result, report, source)
    if interrupted:
        raise KeyboardInterrupt
