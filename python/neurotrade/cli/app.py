"""The list of commands, and what happens around each."""

import importlib
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated

import typer

from neurotrade.runtime.errors import InputError, NeurotradeWarning

# Each is the function `command` of the module of that name. Only the one that runs is imported.
COMMANDS = {
    "demo": "Walk the MLP advisor forward on sample bars.",
    "inspect": "Show what was understood of a bar file, and the costs that will apply.",
    "train": "Train a model and save it.",
    "collect": "Record trading passes for CWBC and OPPO to learn from.",
    "transfer": "List a donor's layers, or start a new classifier from its first ones.",
    "test": "Trade a saved model on the bars after its training period.",
    "walk-forward": "Retrain on a schedule and trade only unseen bars.",
    "sweep": "Rank strategies, settings, seeds and symbols; score the winner on held-out bars.",
    "export": "Write a saved model as ONNX or as an MQL5 include file.",
    "devices": "List the instruction set, the threads and the OpenCL devices.",
}


def main(arguments: Sequence[str] | None = None) -> None:
    words = list(sys.argv[1:] if arguments is None else arguments)
    shown: set[str] = set()

    def show_once(message: Warning | str, *_: object) -> None:
        if str(message) not in shown:
            shown.add(str(message))
            print(f"Warning: {message}", file=sys.stderr)

    try:
        with warnings.catch_warnings(action="always", category=NeurotradeWarning):
            warnings.showwarning = show_once  # type: ignore[assignment]
            _application(words)(words, prog_name="neurotrade")
    except InputError as error:
        print(error, file=sys.stderr)
        sys.exit(2)


def _application(words: list[str]) -> typer.Typer:
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback()(_root)
    for name, summary in COMMANDS.items():
        if words[:1] == [name]:
            from neurotrade.cli.options import with_options

            module = importlib.import_module(f"neurotrade.cli.{name.replace('-', '_')}")
            text = f"{summary}\n\n{module.command.__doc__ or ''}"
            app.command(name, help=text)(with_options(module, words[1:]))
        else:
            app.command(name, help=summary)(lambda: None)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"neurotrade {version('neurotrade')}")
        raise typer.Exit


def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Show the version.")
    ] = False,
) -> None:
    """From a MetaTrader export to an honest verdict on a neural trading model."""
