"""neurotrade collect"""

from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import markets, options, printing, saving, strategies
from neurotrade.cli.options import Given
from neurotrade.runtime import files
from neurotrade.strategies.agents.agent import Agent
from neurotrade.strategies.agents.import_passes import opened
from neurotrade.strategies.agents.market_data import MarketData
from neurotrade.strategies.agents.settings import COLLECTORS, CollectionSettings
from neurotrade.trading.trained_on import broker_as_trained

GROUPS = {"environment": (CollectionSettings, "Environment")}


@click.command()
@options.bars_file
@options.out("Save the trajectories to this file.", "FILE", required=True)
@click.option(
    "--agent",
    default="policies",
    metavar="NAME",
    help="What trades: policies (a random rule for each pass), actions (random actions), "
    "explore, or the file of a CWBC or OPPO model. Default: policies.",
)
@options.like(nt.collect, "passes", "length", "noise", "min_profit", "capacity", "seed")
@options.file(
    "--add",
    "Start from the trajectories in this file, which may be a .bd file or the file of --out. "
    "Repeat the option for more files. With --passes 0, the files are only merged. Default: none.",
    multiple=True,
)
@options.period("to trade")
@options.as_json
def command(
    file: Path,
    environment: Given,
    costs: Given,
    reading: Given,
    out: Path,
    agent: str,
    passes: int,
    add: tuple[Path, ...],
    start: str | None,
    end: str | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Collect only on the training period. Ctrl-C saves the passes that are finished.

    A saved agent uses the account and the costs of its training, unless you give others.
    """
    is_model = agent.lower() not in COLLECTORS and (Path(agent).suffix or Path(agent).exists())
    files.check_writable(out, file, *([agent] if is_model else []))
    player = nt.load(agent) if is_model else agent
    if not isinstance(player, str | Agent):
        raise nt.InputError(f"{agent} holds a {type(player).__name__}. Give a CWBC or an OPPO.")
    bars = markets.read([file], reading, strategies.timeframe_of(player)).bars[start:end]
    broker = broker_as_trained(player, bars, **options.broker_settings(costs))
    broker = broker.for_bars(bars)
    buffer = None
    if add:
        first, *others = (opened(path, bars, broker) for path in add)
        buffer = first.merge(*others)
    if passes == 0 and buffer is not None:
        if environment or given["length"] is not None or given["noise"] is not None:
            raise nt.InputError(
                "--passes 0 only merges files, and their trajectories keep their settings. Leave "
                "out --length, --noise and the options of the environment."
            )
        if start or end:  # refuses passes from outside the period
            buffer = buffer.over(MarketData(bars, buffer.rules))
        capacity = buffer.capacity if given["capacity"] is None else given["capacity"]
        found = buffer.filter(given["min_profit"]).bounded(capacity)
    else:
        try:
            found = nt.collect(
                player, bars, broker, passes, into=buffer, progress=True, **given | environment
            )
        except KeyboardInterrupt as interrupt:
            if finished := getattr(interrupt, "result", None):
                printing.say("Stopped early.")
                _save(finished, saving.path_for_unfinished(out))
            raise
    if not len(found):
        raise nt.InputError(f"No pass earned {given['min_profit']}, so there is nothing to save.")
    saving.deliver(lambda: _print(found.summary(), as_json), lambda: _save(found, out))


def _save(trajectories: nt.Trajectories, out: Path) -> None:
    trajectories.save(out)
    printing.say(f"Saved {len(trajectories):,} trajectories as {out}.")


def _print(summary: dict[str, Any], as_json: bool) -> None:
    if as_json:
        printing.print_json(summary)
        return
    lines = {
        "Market": "{market}, {start} to {end}",
        "Passes": "{trajectories:,} of {shortest:,} to {longest:,} bars, {steps:,} steps in all",
        "Actions": "{actions}",
        "Profit": "{worst:+,.2f} to {best:+,.2f} on {deposit:,.0f}, median {median:+,.2f}; "
        "{positive_pct:.1f}% of the passes won",
        "Held": "long on {long_pct:.1f}% of the bars, short on {short_pct:.1f}%",
        "Costs": "{costs}",
    }
    printing.print_facts({name: line.format(**summary) for name, line in lines.items()})
