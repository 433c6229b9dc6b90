"""The arguments and options that several commands share, and the values that they spell."""

import ast
import inspect
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.runtime import checks
from neurotrade.runtime.settings import DESCRIPTION
from neurotrade.strategies.model import KINDS

Given = dict[str, Any]  # the options of a group that were typed

CLOCK_OPTIONS = "source_timezone", "timezone", "shift"

_WORDS = {"true": True, "false": False}
_TABLES = "csv|tsv|txt|xlsx?|ods|parquet|feather|arrow|gz|zip|bz2|xz"
TABLE_FILES = re.compile(rf"\.({_TABLES})", re.IGNORECASE)
_OTHER_FILES = re.compile(rf"\.({_TABLES}|bd|py|html?|onnx|mq[h5])", re.IGNORECASE)


class _Path(click.Path):
    """The library checks everything else about a path."""

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        if str(value).startswith("--"):
            self.fail(f"give a file name before {value}.", param, ctx)
        return checks.path("A path", value)


PATH = _Path()


def argument(name: str, metavar: str, text: str, **settings: Any) -> Callable[[Any], Any]:
    """A path that is typed without an option."""
    return click.argument(name, type=PATH, metavar=metavar, help=text, **settings)


def file(name: str, text: str, metavar: str = "FILE", **settings: Any) -> Callable[[Any], Any]:
    return click.option(name, type=PATH, metavar=metavar, help=text, **settings)


def page(name: str, text: str) -> Callable[[Any], Any]:
    """An HTML file. If the user forgets its name, it must not overwrite the file typed next."""

    return file(name, text, callback=lambda _, __, path: path and checks.page(name, path))


def out(text: str, metavar: str = "MODEL", **settings: Any) -> Callable[[Any], Any]:
    """A file for `nt.load`. Its name must not be that of a table of bars or of an export."""

    def checked(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
        if path and _OTHER_FILES.fullmatch(path.suffix):
            raise nt.InputError(
                f"--out writes no {path.suffix} file. Give a name like {path.stem}.safetensors. "
                "For figures, use --json or --report. For ONNX and MQL5, use `neurotrade export`."
            )
        return path

    return file("--out", text, metavar, callback=checked, **settings)


def _csv_file(_: click.Context, __: click.Parameter, path: Path | None) -> Path | None:
    if path and path.suffix.lower() != ".csv":
        raise nt.InputError(f"The name after --deals must end in .csv, such as {path.stem}.csv.")
    if path and path.is_file():  # with the name forgotten, this is a file of bars
        with path.open("rb") as present:
            if not present.read(20).startswith(b"time,deal,"):
                raise nt.InputError(f"{path} exists and has no deals. Give --deals another name.")
    return path


def like(function: Callable[..., Any], *names: str) -> Callable[[Any], Any]:
    """Options for these parameters of a library function, each one number or a duration."""

    def add(command: Any) -> Any:
        for setting in map(inspect.signature(function).parameters.__getitem__, names[::-1]):
            name = f"--{setting.name.replace('_', '-')}"
            command = number(name, help_of(function, setting), setting.default)(command)
        return command

    return add


def number(name: str, text: str, default: Any = None) -> Callable[[Any], Any]:
    """One number, or a duration."""

    def value(_: click.Context, __: click.Parameter, typed: str | None) -> Any:
        return default if typed is None else single(name, typed)

    return click.option(name, metavar="VALUE", callback=value, help=text)


def help_of(source: Any, setting: inspect.Parameter) -> str:
    """The parameter's line in the docstring of a function or a class, with its default."""
    lines = DESCRIPTION.findall(inspect.getdoc(source) or "")
    line = next((text for names, text in lines if setting.name in names.split(", ")), "")
    text, default = " ".join(line.split()), setting.default
    if isinstance(default, bool):
        default = "on" if default else "off"
    elif isinstance(default, tuple):
        default = ",".join(map(str, default)) or None
    if default is None:  # the line may have explained what that means
        default = setting.empty if re.search("default|unless", text, re.I) else "none"
    if default is not setting.empty:
        text = f"{text} Default: {default}.".lstrip()
    return text[:1].upper() + text[1:]


def period(what: str, start: str = "the file's first bar") -> Callable[[Any], Any]:
    """--start and --end."""
    first = (
        f"The first bar {what}. Give a month, a day or a time, such as 2023-01. Default: {start}."
    )
    last = f"The last bar {what}. The whole month or day is included. Default: the file's last bar."
    earlier = click.option("--start", metavar="DATE", help=first)
    later = click.option("--end", metavar="DATE", help=last)
    return lambda command: earlier(later(command))


BARS = "A CSV, Excel or other file of bars or ticks."
PORTFOLIO = f"{BARS} Several files are one portfolio."

bars_file = argument("file", "BARS", BARS)
bars_files = argument("paths", "BARS...", PORTFOLIO, nargs=-1, required=True)
model_file = argument("saved", "MODEL", "The file of a model, as --out wrote it.")
strategy = click.argument(
    "strategy",
    metavar="STRATEGY",
    help=f"One of {', '.join(KINDS)}, or your own strategy as FILE.py:CLASS. To see the settings "
    "of a strategy, type --help after its name.",
)
every = number(
    "--every",
    "How often to train again: a number of bars, or a duration such as 2w. Default: 1w for the "
    "forecaster, 12h for the MLP advisor, and 3mo for other strategies.",
)
report = page("--report", "Write the report to this HTML file. Default: none.")
trials = click.option(
    "--trials",
    type=click.IntRange(1),
    metavar="N",
    help="How many strategies and settings you have tried on these bars, including this one. The "
    "verdict then asks for stronger evidence. Default: 1.",
)
deals = file(
    "--deals",
    "Write the deals to this CSV file, which `neurotrade review --tested` can read. Default: none.",
    callback=_csv_file,
)
as_json = click.option("--json", "as_json", is_flag=True, help="Print JSON in place of the tables.")


def broker_settings(costs: Given) -> Given:
    """The typed costs, with the bars of a conversion file in place of its name."""
    if isinstance(rate := costs.get("conversion"), str):
        return costs | {"conversion": nt.read_bars(rate)}
    return costs


def broker_from(costs: Given) -> nt.Broker:
    return nt.Broker(**broker_settings(costs))


def clock_options(reading: Given) -> str:
    """The options that move the bars' times, as they were typed."""
    names = (name for name in CLOCK_OPTIONS if name in reading)
    return " ".join(f"--{name.replace('_', '-')} {reading[name]}" for name in names)


def single(option: str, text: str | None, advice: str = "") -> Any:
    """As `literal`, for an option that takes no pair."""
    if text and re.fullmatch(r"[-+]?\d[\d.]*,[\d,.]+", text):
        raise nt.InputError(
            f"{option} takes one number, not {text}. Write it without a comma, like 0.5 or 10000."
            + advice
        )
    return literal(text)


def literal(text: str | None) -> Any:
    """The number, pair or other Python value that `text` spells, else the text itself."""
    try:
        return text and ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError):
        return _WORDS.get(str(text).lower(), text)
