"""neurotrade test"""

from pathlib import Path
from typing import Any

import click
import numpy as np

import neurotrade as nt
from neurotrade.cli import markets, options, printing, saving, strategies
from neurotrade.cli.options import Given
from neurotrade.evaluate.entries import shared_broker
from neurotrade.market import times
from neurotrade.runtime import files

_DISTANCE = "in points, or as a multiple of the ATR such as 2atr. Default: that of the model."


@click.command()
@options.model_file
@options.bars_files
@options.period("to trade", "the first bar after the training period")
@click.option(
    "--lot", type=float, metavar="LOTS", help="The volume to trade. Default: that of the model."
)
@options.number(
    "--risk",
    "Choose the volume so that the stop loss costs this share of the equity, such as 0.01. "
    "Default: that of the model.",
)
@options.number("--stop-loss", f"The stop loss {_DISTANCE}")
@options.number("--take-profit", f"The take profit {_DISTANCE}")
@options.trials
@options.report
@options.deals
@options.page(
    "--chart", "Write a classifier's signals and learning curves to this HTML file. Default: none."
)
@options.as_json
def command(
    saved: Path,
    paths: tuple[Path, ...],
    costs: Given,
    reading: Given,
    start: str | None,
    end: str | None,
    report: Path | None,
    deals: Path | None,
    trials: int | None,
    chart: Path | None,
    as_json: bool,
    **trading: Any,
) -> None:
    """The earlier bars only warm the model up. If --start lies in the training period, those bars
    are labelled in-sample.

    The model remembers its settings and its features. On its own symbol, it also uses the account
    and the costs of its training, unless you give others.

    Each model of a portfolio trades the file of its symbol. A single model trades every file. To
    test several models, use `neurotrade compare`.
    """
    if report and report == chart:
        raise nt.InputError(f"--report and --chart would both write {report}. Give two names.")
    for output in filter(None, (report, deals, chart)):
        files.check_writable(output, saved, *paths)
    model = strategies.load(saved, reading)
    for one in strategies.models_in(model):
        _adjust(one, {name: value for name, value in trading.items() if value is not None})
    read = markets.read(paths, reading, strategies.timeframe_of(model)).on_one_clock()
    model, bars = strategies.for_markets(model, read), read.bars
    if not (scored := hasattr(model, "evaluate") and not read.several) and chart:
        raise nt.InputError(
            "Only a classifier on one symbol has a --chart. For other tests, use --report."
        )
    broker = shared_broker({"": model}, bars, **options.broker_settings(costs))
    if start:
        read.require_bars(start, end)
    first = start or _after_training(model, read, end)
    result = nt.backtest(model, bars, broker, first, end, finer=read.finer)
    scores = model.evaluate(bars, first, end) if scored else None
    saving.deliver(
        lambda: _print(result, scores, trials, as_json),
        lambda: saving.write_report(result, report, read.source, trials),
        lambda: saving.write_deals(result, deals),
        lambda: scores.plot(chart) if chart and scores else None,
    )


def _adjust(model: Any, trading: Given) -> None:
    """A new lot replaces the model's risk, and a new risk replaces the model's lot."""
    if {"lot", "risk"} <= trading.keys():
        raise nt.InputError("--lot and --risk both set the volume. Give one.")
    for name in sorted(trading, key=["stop_loss", "take_profit", "lot", "risk"].index):
        if not hasattr(model, name):
            raise nt.InputError(f"A {type(model).__name__} has no --{name.replace('_', '-')}.")
        other = {"lot": "risk", "risk": "lot"}.get(name, "")
        if (
            getattr(model, other, None)
            and other in getattr(model, "strategy", model).config.ADJUSTABLE
        ):
            setattr(model, other, None)
        setattr(model, name, trading[name])


def _after_training(model: Any, read: markets.Markets, end: str | None) -> np.datetime64 | None:
    if not (ends := [one.training.end for one in strategies.models_in(model) if one.training]):
        return None
    first = np.datetime64(max(ends) + 1, "s")
    if not any(len(bars[first:end]) for bars in read.by_name.values()):
        raise nt.InputError(
            f"The model was trained up to {times.format_time(max(ends))}, and there are no later "
            "bars to test. Give newer bars, or train with an earlier --end. --start shows "
            "in-sample figures."
        )
    return first


def _print(result: nt.Result, scores: Any, trials: int | None, as_json: bool) -> None:
    if scores and not as_json:
        printing.print_lines(str(scores), "")
    more = {"forecasts": scores.to_dict()} if scores else {}
    printing.print_judged(result, nt.assess(result, trials), as_json, **more)
