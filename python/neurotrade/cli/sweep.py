"""neurotrade sweep"""

import itertools
import sys
from pathlib import Path
from typing import Any

import click
import cloudpickle

import neurotrade as nt
from neurotrade.cli import markets, options, printing, saving, strategies
from neurotrade.cli.options import Given
from neurotrade.evaluate import by_symbol, naming
from neurotrade.evaluate.sweeps.result import SHOWN
from neurotrade.features.listing import from_text
from neurotrade.live.schedule import is_built_in
from neurotrade.runtime import files

_SEEDS = 5


@click.command()
@click.argument(
    "names",
    metavar="STRATEGIES",
    help="One or more strategies with commas between them, such as mlp,cwbc. Your own strategy "
    "is FILE.py:CLASS. To see their settings, type --help after their names.",
)
@options.argument(
    "paths", "BARS...", "A file of bars or ticks for each symbol.", nargs=-1, required=True
)
@click.option(
    "--grid",
    "entries",
    multiple=True,
    metavar="NAME=A,B",
    help="A setting and the values to try, such as window=3,5. Repeat it for other settings. "
    "Default: none.",
)
@click.option(
    "--seeds",
    type=click.IntRange(1),
    metavar="N",
    help=f"How many seeds to try, for strategies that have one. Default: {_SEEDS}.",
)
@click.option(
    "--portfolio",
    is_flag=True,
    help="Trade all the symbols on one account in each trial. Default: each symbol has its own "
    "trials.",
)
@options.like(nt.sweep, "holdout", "train")
@options.every
@options.file(
    "--out",
    "The folder that keeps and counts every trial. Default: runs.",
    "FOLDER",
    default="runs",
)
@click.option("--jobs", type=int, metavar="N", help="How many CPU cores to use. Default: all.")
@click.option(
    "--scheduler",
    metavar="ADDRESS",
    help="Run the trials on this Dask scheduler's workers. Default: on this machine.",
)
@options.report
@options.as_json
def command(
    names: str,
    paths: tuple[Path, ...],
    settings: Given,
    costs: Given,
    reading: Given,
    entries: tuple[str, ...],
    seeds: int | None,
    out: Path,
    report: Path | None,
    as_json: bool,
    **running: Any,
) -> None:
    """The trials are ranked on the earlier bars. The verdict comes from the last bars, which
    are the holdout. A setting such as --features applies to all trials of every strategy that has
    it.

    Each finished trial is kept. After Ctrl-C, the same command continues where it stopped.
    """
    grid = _parse_grid(entries)
    for name in settings.keys() & grid.keys():
        raise nt.InputError(f"{name} has both one value and several to try. Give it only once.")
    further = list(itertools.takewhile(strategies.is_name, map(str, paths[:-1])))
    paths = paths[len(further) :]  # strategies with spaces between them, as in `compare`
    models = strategies.make(strategies.split([names, *further]), settings, grid)
    if "seed" in settings | grid:
        if seeds:
            raise nt.InputError(
                "Give either the seeds themselves, or their number with --seeds, but not both."
            )
    elif any("seed" in naming.settings_of(model) for model in models):
        grid["seed"] = range(seeds or _SEEDS)
    for model in models:
        if not is_built_in(model):  # a cluster's workers do not have the user's file
            own = model.strategy if isinstance(model, nt.Ensemble) else model
            cloudpickle.register_pickle_by_value(sys.modules[type(own).__module__])
    if report and (report.parent != out or out.is_dir()):  # the sweep makes that folder
        files.check_writable(report)
    if running["portfolio"] and len(paths) < 2:
        raise nt.InputError("--portfolio takes the files of two or more symbols.")
    read, broker = markets.read(paths, reading), options.broker_from(costs)
    if running["portfolio"]:
        read.on_one_clock()
    try:
        result = nt.sweep(
            models, grid, read.bars, broker, finer=read.finer, out=out, progress=True, **running
        )
    except BaseException as error:
        if isinstance(error, KeyboardInterrupt) or hasattr(error, "__notes__"):  # on kept trials
            printing.say(f"Stopped. The same command continues from the trials in {out}.")
        raise
    with_clock = result.model_file if any(read.clocks.values()) else None
    saving.deliver(
        lambda: _print_sweep(result, as_json),
        lambda: saving.save_model(result.holdout.model, with_clock, read.clocks),
        lambda: saving.write_report(result, report, read.source),
    )


def _parse_grid(entries: tuple[str, ...]) -> dict[str, Any]:
    grid: dict[str, Any] = {}
    for entry in entries:
        name, _, listed = (part.strip() for part in entry.partition("="))
        if not (name and listed):
            raise nt.InputError(f"--grid takes a setting and its values, like window=3,5: {entry}")
        if not isinstance(values := options.literal(f"[{listed}]"), list):
            values = [options.literal(value.strip()) for value in _split(listed)]
        if name == "features":
            values = [from_text(v.strip("[]")) if isinstance(v, str) else v for v in values]
        grid.setdefault(name.replace("-", "_"), []).extend(values)
    return grid


def _split(listed: str) -> list[str]:
    """Split at commas, but not at those inside "macd(5,9)" or "[rsi(7),atr()]"."""
    depths = itertools.accumulate((letter in "([") - (letter in ")]") for letter in listed)
    cuts = [place for place, depth in enumerate(depths) if listed[place] == "," and not depth]
    return [listed[a + 1 : b] for a, b in itertools.pairwise([-1, *cuts, len(listed)])]


def _print_sweep(result: nt.SweepResult, as_json: bool) -> None:
    if as_json:
        printing.print_json(
            {
                "verdict": result.verdict.to_dict(),
                "winner": result.ranking_rows[0]
                | {"settings": getattr(result.winner, "settings", None)},
                "model": result.model_file,
                "holdout": result.holdout.stats,
                **printing.further_facts(result.holdout),
                "overfitting": result.overfitting,
                "looks": result.looks,
                "reused": result.reused,
                "ranking": result.ranking_rows,
                "trials": result.trial_rows,
            }
        )
        return
    printing.print_lines("\n\n".join(result.tables), "")
    model = {"Model": str(result.model_file)} if result.model_file else {}
    printing.print_facts(result.facts | model | {"Costs": by_symbol.costs_of(result.holdout)})
    if remarks := result.failure_summary[:SHOWN] + result.holdout.notes:
        printing.print_lines(*remarks)
    printing.print_verdict(result.verdict)
