"""neurotrade train"""

import inspect
from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import markets, options, printing, saving, strategies
from neurotrade.cli.options import Given
from neurotrade.live.schedule import is_built_in


@click.command()
@options.strategy
@options.bars_files
@options.out("Save the model to this file.", required=True)
@options.period("to train on")
@options.as_json
def command(
    strategy: str,
    paths: tuple[Path, ...],
    settings: Given,
    fitting: Given,
    costs: Given,
    reading: Given,
    out: Path,
    start: str | None,
    end: str | None,
    as_json: bool,
) -> None:
    """Give --end to keep the later bars for `neurotrade test`.

    Ctrl-C saves the best model so far. The same command then continues from the last finished epoch
    or round. The MLP advisor starts again from the beginning.

    A portfolio gets one model for each symbol, all in one file. That file is saved only after all
    the models are trained.
    """
    (model,) = strategies.make([strategy], settings)
    # A checkpoint is no input: the finished model may take its place.
    saving.check_can_save(model, out, paths, settings | fitting | {"checkpoint": None})
    read, broker = markets.read(paths, reading).on_one_clock(), options.broker_from(costs)
    read.require_bars(start, end)
    if read.several:
        for name in fitting:
            raise nt.InputError(f"--{name} is for one symbol. Leave it out, or give one file.")
        each = {name: bars[start:end] for name, bars in read.by_name.items()}
        models = nt.train(model, each, broker, progress=True)
        saving.deliver(
            lambda: _print(models, each, broker, read.finer, out, as_json),
            lambda: saving.save_model(models, out, read.clocks),
        )
        return
    chosen = read.bars[start:end]
    if getattr(model, "trades", True):
        broker = broker.for_bars(chosen)
    accepted = inspect.signature(model.fit).parameters
    for name in fitting.keys() - accepted:
        raise nt.InputError(f"--{name} is for a single model. Leave out --{name} or --members.")
    inputs = strategy, paths, start, end, settings, fitting, costs, reading
    with saving.checkpoint(*inputs, outputs=[out]) as kept:
        usual = {"progress": True, "checkpoint": kept.path if kept and is_built_in(model) else None}
        usual = {name: value for name, value in usual.items() if name in accepted and value}
        try:
            model.fit(chosen, broker, **usual | fitting)
        except KeyboardInterrupt as interrupt:
            if hasattr(interrupt, "model"):
                printing.say("Stopped early.")
                saving.save_model(interrupt.model, saving.path_for_unfinished(out), read.clocks)
            raise
        saving.deliver(
            lambda: _print(model, chosen, broker, read.finer, out, as_json),
            lambda: saving.save_model(model, out, read.clocks),
        )


def _print(model: Any, bars: Any, broker: nt.Broker, finer: Any, out: Path, as_json: bool) -> None:
    more = {"model": str(out)}
    if hasattr(model, "summary") and not as_json:
        printing.print_lines(model.summary(), "")
    if getattr(first := strategies.models_in(model)[0], "trades", True):
        printing.print_result(nt.backtest(model, bars, broker, finer=finer), as_json, **more)
    elif as_json:
        printing.print_json(more | {"settings": first.settings, **first.training_curves()})
