"""neurotrade trade"""

import importlib
import logging
from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import options, strategies
from neurotrade.cli.options import Given
from neurotrade.live import terms
from neurotrade.live.trader import LOGGER
from neurotrade.market.names import same_market
from neurotrade.runtime.errors import warn


@click.command()
@click.argument(
    "model",
    metavar="MODEL",
    help="The file of a model, as --out wrote it. Or a strategy with its settings, as in "
    "walk-forward.",
)
@click.option(
    "--symbol",
    "symbols",
    metavar="NAME",
    multiple=True,
    help="The name of a symbol to trade, as the terminal writes it. Repeat the option for a "
    "portfolio. Default: the model's symbol.",
)
@options.file(
    "--folder",
    "The folder for the trader's journal and log. Default: live.",
    "FOLDER",
    default="live",
)
@click.option("--paper", is_flag=True, help="Send no orders, and trade in the simulator.")
@click.option("--real", is_flag=True, help="Allow an account with real money.")
@options.like(nt.Trader, "timeframe", "train", "every", "max_lot", "max_spread", "stale_after")
@options.like(nt.Trader, "deviation", "magic")
@options.file(
    "--terminal",
    "The terminal64.exe to use, if you have several. Default: the MetaTrader5 package finds "
    "the terminal.",
)
@click.option(
    "--once", is_flag=True, help="Check the account once, send the orders that are due, and end."
)
def command(
    model: str,
    symbols: tuple[str, ...],
    terminal: Path | None,
    once: bool,
    settings: Given,
    costs: Given,
    **arguments: Any,
) -> None:
    """The trader uses the account that the terminal is logged in to, and never takes a password.
    Without --real, the account must be a demo account.

    A saved model is not trained again, unless you give --train or --every. To trade as a
    walk-forward test did, give the values of that test.

    To close the positions and end, create a file named STOP in the folder. Ctrl-C leaves the
    positions open, and the same command continues where it stopped.
    """
    if strategies.is_name(model) and not Path(model).exists():
        (strategy,) = strategies.make([model], settings)
    else:
        strategies.make([], settings)  # which refuses any
        strategy = _loaded(Path(model))
    named = terms.strategies_by_symbol(strategy, symbols or None)
    changes = options.broker_settings(costs)
    broker = {name: _broker(one, name, changes) for name, one in named.items()} if costs else None
    log, handler = logging.getLogger(LOGGER), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("%(asctime)s %(message)s", "%Y-%m-%d %H:%M:%S"))
    handler.addFilter(lambda record: record.levelno < logging.ERROR)  # those end the command
    log.addHandler(handler)
    try:
        with nt.Trader(named, _package(), broker=broker, path=terminal, **arguments) as trader:
            trader.step() if once else trader.run()
    finally:
        log.removeHandler(handler)


def _loaded(path: Path) -> Any:
    for one in strategies.models_in(loaded := nt.load(path)):
        if clock := terms.trained(one, "clock"):
            warn(
                f"{path} was trained on bars read with {clock}. The model gets the right hours "
                "only if this terminal's server is on that clock."
            )
    return loaded


def _broker(strategy: Any, name: str, changes: Given) -> nt.Broker:
    if same_market(terms.trained(strategy, "symbol"), name):
        return strategy.training.broker.replace(**changes)
    return nt.Broker(**changes)


def _package() -> Any:
    try:
        return importlib.import_module("MetaTrader5")
    except ImportError as error:
        raise nt.InputError(
            "Trading needs Windows, the MetaTrader 5 terminal, and its package: "
            "pip install MetaTrader5."
        ) from error
