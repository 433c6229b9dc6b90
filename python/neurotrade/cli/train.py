"""neurotrade train"""

import dataclasses
import inspect
import sys
from pathlib import Path
from typing import Annotated, Any

import typer

import neurotrade as nt
from neurotrade.cli import options, printing
from neurotrade.cli.options import AsJson, BarsFile, End, Given, Start, StrategyName
from neurotrade.runtime import files


def command(
    strategy: StrategyName,
    file: BarsFile,
    settings: Given,
    fitting: Given,
    costs: Given,
    reading: Given,
    out: Annotated[Path, typer.Option(metavar="MODEL", help="Where to save the model.")],
    start: Start = None,
    end: End = None,
    as_json: AsJson = False,
) -> None:
    """Leave bars after --end for `neurotrade test`. Ctrl-C saves the best model so far."""
    model = options.strategy_class(strategy)(**settings)
    # A checkpoint is no input: the finished model may take its place.
    check_can_save(model, out, file, settings | fitting | {"checkpoint": None})
    bars = nt.read_bars(file, **reading)
    if not len(chosen := bars[start:end]):
        raise nt.InputError(f"There are no bars from --start {start} to --end {end} in {bars!r}.")
    broker, trades = options.broker_from(costs), getattr(model, "trades", True)
    if trades:
        broker = broker.for_bars(chosen)
    if "progress" in inspect.signature(model.fit).parameters:
        fitting["progress"] = True
    try:
        model.fit(chosen, broker, **fitting)
    except KeyboardInterrupt as interrupt:
        if hasattr(interrupt, "model"):
            print("Stopped early.", file=sys.stderr)
            save(interrupt.model, options.path_for_unfinished(out), reading)
        raise
    save(model, out, reading)
    more = {"model": str(out)}
    if hasattr(model, "summary") and not as_json:
        printing.print_lines(model.summary(), "")
    if trades:
        printing.print_result(nt.backtest(model, chosen, broker), as_json, **more)
    elif as_json:
        printing.print_json(more | {"settings": model.settings, **model.training_curves()})


def check_can_save(model: Any, out: Path, source: Path, settings: Given) -> None:
    if not hasattr(model, "save"):
        raise nt.InputError(f"{type(model).__name__} has no save(path) method, which --out needs.")
    named = (value for value in settings.values() if isinstance(value, str))  # such as a donor
    files.check_writable(out, source, *named)


def save(model: Any, out: Path, reading: Given | None = None) -> None:
    if (clock := options.clock_options(reading or {})) and getattr(model, "training", None):
        model.training = dataclasses.replace(model.training, clock=clock)
    model.save(out)
    print(f"Saved the model as {out}.", file=sys.stderr)
