"""neurotrade export"""

from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import options, printing, saving
from neurotrade.live.deciding import in_file_name
from neurotrade.market.names import matching
from neurotrade.runtime import files
from neurotrade.runtime.errors import held_warnings, warn
from neurotrade.trading.markets import naming

_METHODS = {".onnx": "to_onnx", ".mq5": "to_mql5", ".mqh": "to_mql5"}


@click.command()
@options.model_file
@options.file(
    "--out",
    "The file to write. NAME.mq5 is a whole Expert Advisor, NAME.onnx is an ONNX file, and "
    "NAME.mqh is an include file of the MLP advisor. Default: the model's name with .onnx.",
)
@click.option(
    "--symbol", metavar="NAME", help="Write only this symbol of a portfolio. Default: all symbols."
)
def command(saved: Path, out: Path | None, symbol: str | None) -> None:
    """A portfolio gets one file for each symbol. With --out my.mq5, the files are my-EURUSD.mq5,
    my-GBPUSD.mq5 and so on.

    No exported file has been run in a MetaTrader terminal yet. Try your Expert Advisor in the
    Strategy Tester and on a demo account first.
    """
    loaded, path = nt.load(saved), out or saved.with_suffix(".onnx")
    files.check_writable(path, saved)
    if (suffix := path.suffix.lower()) not in _METHODS:
        raise nt.InputError(f"The name {path} must end in .mq5, .onnx or .mqh.")
    if not isinstance(loaded, nt.Models):
        if symbol:
            raise nt.InputError(f"{saved} has one model. Leave out --symbol.")
        _write(getattr(loaded, "model", loaded), path, saved)  # a saved stream has a model
    elif symbol:
        _write(loaded[_name_of(symbol, loaded, saved)], path, saved)
    else:
        saving.deliver(*(_writer(name, one, path, saved) for name, one in loaded.items()))
    if suffix == ".mq5":
        printing.say(
            "Next, copy each .mq5 file to the folder MQL5\\Experts of your terminal. Compile it in "
            "MetaEditor, and run it in the Strategy Tester on its symbol and timeframe."
        )


def _name_of(symbol: str, models: nt.Models, saved: Path) -> str:
    if not (name := matching(symbol, models)):
        raise nt.InputError(
            f"{saved} has no model for {symbol}. Choose a --symbol: {', '.join(models)}."
        )
    return name


def _writer(name: str, model: Any, out: Path, saved: Path) -> Any:
    """Its warnings and errors name the symbol."""

    def write() -> None:
        with naming(name), held_warnings() as warnings:
            _write(model, out.with_stem(f"{out.stem}-{in_file_name(name)}"), saved)
        for message in warnings:
            warn(f"{name}: {message}")

    return write


def _write(model: Any, path: Path, saved: Path) -> None:
    files.check_writable(path, saved)
    if not hasattr(model, method := _METHODS[path.suffix.lower()]):
        raise nt.InputError(f"{saved} holds no model that can be written as {path.suffix}.")
    getattr(model, method)(path)
    printing.say(f"Wrote {path}.")
