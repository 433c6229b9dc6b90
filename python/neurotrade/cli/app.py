"""The list of commands, and what happens around each."""

import importlib
import os
import signal
import sys
import threading
import traceback
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress

import click

from neurotrade.runtime.errors import InputError, NeurotradeWarning, explain

# Each is `command` in the module of that name. Only the one that runs is imported.
COMMANDS = {
    "demo": "Test the forecaster on made-up bars with an edge, and on real bars.",
    "inspect": "Show how files of bars are read, or what a saved model holds.",
    "compare": "Rank strategies or saved models on the same unseen bars.",
    "walk-forward": "Test a strategy on unseen bars, and give the verdict.",
    "train": "Train a model and save it.",
    "test": "Test a saved model on the bars after its training period.",
    "sweep": "Try many settings, seeds and symbols, and test the best one.",
    "audit": "Check the MetaTrader report of any Expert Advisor or account.",
    "collect": "Record trajectories for CWBC and OPPO to learn from.",
    "transfer": "Start a new classifier from the first layers of a trained model.",
    "trade": "Trade a model in MetaTrader 5: on paper, or on a demo or real account.",
    "review": "Compare the trader's deals with a back-test of the same bars.",
    "export": "Write a saved model as an Expert Advisor or as an ONNX file.",
    "devices": "List the CPU and the GPUs that can train a model.",
}

# Click does not wrap a paragraph that starts with \b.
_FIRST_STEPS = """\b
From a file of bars to an Expert Advisor:
  neurotrade inspect EURUSD_H1.csv
  neurotrade compare EURUSD_H1.csv --report report.html --out best.safetensors
  neurotrade export best.safetensors --out best.mq5

To see the options of a command, type --help after it."""


def main(arguments: Sequence[str] | None = None) -> None:
    status = _run(arguments)
    for stream in filter(None, (sys.stdout, sys.stderr)):
        try:
            stream.flush()
        except OSError:  # or Python would try again as it exits, and complain
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    sys.exit(status)


def _run(arguments: Sequence[str] | None) -> int:
    """Returns the exit status."""
    shown: set[str] = set()

    def say_once(message: str) -> None:
        if message not in shown:
            shown.add(message)
            with suppress(OSError):
                print(message, file=sys.stderr)

    with (
        _stopping_as_by_ctrl_c() as signals,
        warnings.catch_warnings(action="always", category=NeurotradeWarning),
    ):
        warnings.showwarning = lambda message, *_, **__: say_once(f"Warning: {message}")
        try:
            _program.main(arguments, prog_name="neurotrade", standalone_mode=False)
        except click.ClickException as error:
            error.show()
        except InputError as error:
            say_once(str(error))
        except MemoryError as error:
            say_once(explain(error))
        except ImportError as error:
            if "failed to map segment" not in str(error):  # no room for a library
                raise
            say_once(f"{explain(MemoryError())} ({error})")
        except OSError as error:
            if _from_own_strategy(error, arguments or sys.argv[1:]):
                raise
            say_once(f"Cannot use {error.filename or 'a file or the system'}: {explain(error)}")
        except (click.Abort, KeyboardInterrupt):
            return 128 + (signals[0] if signals else signal.SIGINT)
        else:
            return 0
    return 2


@contextmanager
def _stopping_as_by_ctrl_c() -> Iterator[list[int]]:
    """Treat `kill`, a job's time limit and a closed terminal as Ctrl-C, to keep finished work.

    It yields the list of the signals that arrived.
    """
    received: list[int] = []

    def stop(number: int, _: object) -> None:
        received.append(number)
        if len(received) == 1:  # `timeout` sends two, and the second would break off the saving
            raise KeyboardInterrupt

    in_main_thread = threading.current_thread() is threading.main_thread()
    names = ("SIGTERM", "SIGHUP", "SIGBREAK") if in_main_thread else ()  # the last is Ctrl-Break
    known = (getattr(signal, name) for name in names if hasattr(signal, name))
    taken = [number for number in known if signal.getsignal(number) == signal.SIG_DFL]  # not nohup
    for number in taken:
        signal.signal(number, stop)
    try:
        yield received
    finally:
        for number in taken:
            signal.signal(number, signal.SIG_DFL)


def _from_own_strategy(error: Exception, words: Sequence[str]) -> bool:
    """An error in the user's own strategy must show its traceback."""
    from neurotrade.cli.strategies import named_in

    own = {os.path.realpath(name.rpartition(":")[0]) for name in named_in(words) if ":" in name}
    places = traceback.extract_tb(error.__traceback__)
    return any(os.path.realpath(place.filename) in own for place in places)


def command_for(words: Sequence[str]) -> click.Command:
    """The command `words[0]`, with the options of the strategies that the other words name."""
    from neurotrade.cli.groups import GroupedCommand

    name, *rest = words
    module = importlib.import_module(f"neurotrade.cli.{name.replace('-', '_')}")
    return GroupedCommand(name, COMMANDS[name], module, rest)


class _Program(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, _, rest = super().resolve_command(ctx, args)
        return name, command_for([str(name), *rest]), rest


def _show_version(ctx: click.Context, _: click.Parameter, asked: bool) -> None:
    if asked:
        from neurotrade.strategies.fingerprint import release

        print(f"neurotrade {release()}")
        ctx.exit()


_program = _Program(
    params=[
        click.Option(
            ["--version"], is_flag=True, callback=_show_version, help="Show the version and exit."
        )
    ],
    help="From a MetaTrader export to an honest verdict on a neural trading model.",
    epilog=_FIRST_STEPS,
    commands=[click.Command(name, short_help=summary) for name, summary in COMMANDS.items()],
    context_settings={
        "help_option_names": ["-h", "--help"],
        "max_content_width": 100,
        "token_normalize_func": lambda word: word.lower().replace("_", "-"),
    },
)
