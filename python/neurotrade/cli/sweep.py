"""neurotrade sweep"""

import inspect
import sys
from pathlib import Path
from typing import Annotated, Any

import cloudpickle
import typer

import neurotrade as nt
from neurotrade.cli import options, printing
from neurotrade.cli.options import AsJson, Given, ReportFile
from neurotrade.evaluate.report.tables import number
from neurotrade.evaluate.sweeps.ranking import describe
from neurotrade.runtime import files
from neurotrade.strategies.model import KINDS

_SHOWN = 10
_FLAGS = {"true": True, "false": False}
_COLUMNS = {
    "median_sharpe": ("Sharpe", ".2f"),
    "worst_sharpe": ("worst", ".2f"),
    "best_sharpe": ("best", ".2f"),
    "net_profit": ("Profit", "+,.2f"),
    "total_trades": ("Trades", ",.0f"),
}


def _length(text: str) -> Any:
    return typer.Option(metavar="N", help=f"Bars, or a duration like 90d, {text}")


def command(
    strategies: Annotated[
        str,
        typer.Argument(
            metavar="STRATEGIES",
            help="With commas between them, like mlp,cwbc. Your own is FILE.py:CLASS.",
        ),
    ],
    markets: Annotated[list[Path], typer.Argument(metavar="BARS...", help="A file per market.")],
    costs: Given,
    reading: Given,
    grid: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=A,B", help="A setting's values to try. Repeat it for others."),
    ] = None,
    seeds: Annotated[
        int, typer.Option(metavar="N", min=1, help="Seeds to try, for strategies that have one.")
    ] = 5,
    holdout: Annotated[str | None, _length("that no trial sees. Default: the last fifth.")] = None,
    train: Annotated[str | None, _length("to learn from each time.")] = None,
    every: Annotated[str | None, _length("between trainings. Default: the strategy's own.")] = None,
    out: Annotated[Path, typer.Option(metavar="FOLDER", help="Keeps every trial.")] = Path("runs"),
    jobs: Annotated[int | None, typer.Option(metavar="N", help="Cores. Default: all.")] = None,
    scheduler: Annotated[
        str | None, typer.Option(metavar="ADDRESS", help="Run on this Dask scheduler's workers.")
    ] = None,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """Each finished trial is kept, so after Ctrl-C the same command goes on where it stopped."""
    values = _parse_grid(grid or [])
    models = [_strategy(name.strip(), values) for name in strategies.split(",")]
    if any("seed" in getattr(model, "settings", ()) for model in models):
        values.setdefault("seed", range(seeds))
    if report and (report.parent != out or out.is_dir()):  # the sweep makes that folder
        files.check_writable(report, *markets)
    result = nt.sweep(
        models,
        values,
        _read_markets(markets, reading),
        options.broker_from(costs),
        holdout=options.literal(holdout),
        train=options.literal(train),
        every=options.literal(every),
        out=out,
        jobs=jobs,
        scheduler=scheduler,
        progress=True,
    )
    _print_sweep(result, as_json)
    printing.write_report(result, report, ", ".join(path.name for path in markets))


def _parse_grid(entries: list[str]) -> dict[str, Any]:
    grid: dict[str, list[Any]] = {}
    for entry in entries:
        name, _, text = (part.strip() for part in entry.partition("="))
        if not (name and text):
            raise nt.InputError(f"--grid takes a setting and its values, like window=3,5: {entry}")
        if not isinstance(values := options.literal(f"[{text}]"), list):
            words = (value.strip() for value in text.split(","))
            values = [_FLAGS.get(word.lower(), options.literal(word)) for word in words]
        grid.setdefault(name.replace("-", "_"), []).extend(values)
    return grid


def _strategy(name: str, grid: dict[str, Any]) -> Any:
    cls = options.strategy_class(name)
    if name.lower() not in KINDS:  # a cluster's workers do not have the user's file
        cloudpickle.register_pickle_by_value(sys.modules[cls.__module__])
    needed = {}
    for setting in inspect.signature(cls.__init__).parameters.values():
        variadic = setting.kind in (setting.VAR_POSITIONAL, setting.VAR_KEYWORD)
        if setting.default is setting.empty and not variadic and setting.name != "self":
            if setting.name not in grid:
                raise nt.InputError(f"{cls.__name__} needs --grid {setting.name}=VALUES.")
            needed[setting.name] = grid[setting.name][0]
    return cls(**needed)


def _read_markets(paths: list[Path], reading: Given) -> nt.Bars | dict[str, nt.Bars]:
    """Named by their symbols, or by their files where those do not tell them apart."""
    read = [nt.read_bars(path, **reading) for path in paths]
    if len(read) == 1:
        return read[0]
    for path, bars in zip(paths, read, strict=True):
        if bars.symbol is None:
            raise nt.InputError(f"{path} does not tell its symbol. Put that in the file's name.")
    by_symbol = {str(bars.symbol): bars for bars in read}
    return (
        by_symbol if len(by_symbol) == len(read) else dict(zip(map(str, paths), read, strict=True))
    )


def _print_sweep(result: nt.SweepResult, as_json: bool) -> None:
    if as_json:
        printing.print_json(
            {
                "verdict": result.verdict.to_dict(),
                "winner": result.ranking_rows[0]
                | {"settings": getattr(result.winner, "settings", None)},
                "model": result.model_file,
                "holdout": result.holdout.stats,
                "overfitting": result.overfitting,
                "looks": result.looks,
                "reused": result.reused,
                "ranking": result.ranking_rows,
                "trials": result.trial_rows,
            }
        )
        return
    printing.print_table(
        ["Medians over seeds", *(title for title, _ in _COLUMNS.values())],
        (
            [describe(row), *(number(row[name], form) for name, (_, form) in _COLUMNS.items())]
            for row in result.ranking_rows[:_SHOWN]
        ),
    )
    model = {"Model": str(result.model_file)} if result.model_file else {}
    printing.print_facts(result.facts | model | {"Costs": result.holdout.costs})
    if remarks := [
        *result.failure_summary[:_SHOWN],
        *result.holdout.notes,
    ]:
        printing.print_lines(*remarks)
    printing.print_verdict(result.verdict)
