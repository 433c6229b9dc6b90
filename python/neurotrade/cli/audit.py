"""neurotrade audit"""

from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import markets, options, printing, saving
from neurotrade.cli.options import Given
from neurotrade.evaluate import text
from neurotrade.evaluate.report import tables
from neurotrade.market import times
from neurotrade.runtime import files


@click.command()
@options.argument(
    "file",
    "REPORT",
    "A MetaTrader 4 or 5 report of the Strategy Tester or of an account, as HTML or xlsx. A CSV "
    "file of deals also works.",
)
@options.argument(
    "prices",
    "[BARS]...",
    "Files with the bars or ticks of the traded symbols, in the time of the broker's server. "
    "Default: none.",
    nargs=-1,
)
@click.option(
    "--unseen-from",
    metavar="DATE",
    help="The date from which a run of the Strategy Tester is out-of-sample. Give it only if the "
    "settings were chosen on prices before that date. Default: none.",
)
@options.like(nt.audit, "trials")
@options.like(nt.risk, "within")
@options.report
@options.as_json
def command(
    file: Path,
    prices: tuple[Path, ...],
    costs: Given,
    reading: Given,
    unseen_from: str | None,
    trials: int | None,
    within: int,
    report: Path | None,
    as_json: bool,
) -> None:
    """With bars or ticks, the audit replays the deals. It can then show the equity between the
    deals, the timing test, and the result at the costs that you give. --deposit and --currency
    replace the values in the MetaTrader report.
    """
    if report:
        files.check_writable(report, file, *prices)
    account = {name: costs[name] for name in ("deposit", "currency") if name in costs}
    forms = {name: reading[name] for name in ("date_order", "decimal") if name in reading}
    history = nt.read_report(file, unseen_from=unseen_from, **account, **forms)
    read = markets.read(prices, reading, times.MINUTE)
    given = [*(read.by_name | read.ticks).values()]
    found = nt.audit(history, given, options.broker_from(costs), trials=trials)
    risk = nt.risk(found, within=within)
    saving.deliver(
        lambda: printing.print_json(_as_json(found, risk)) if as_json else _print(found, risk),
        lambda: saving.write_report(found, report, None),
    )


def _as_json(found: nt.Audit, risk: nt.Risk) -> dict[str, Any]:
    history = found.history
    start, end = map(times.format_time, history.period)
    return {
        "kind": history.kind,
        "name": history.name,
        "symbols": sorted(found.track.gains),
        "start": start,
        "end": end,
        "currency": history.currency,
        "deposit": history.deposit,
        "stats": found.stats,
        "reported": history.reported,
        "discrepancies": history.discrepancies,
        "notes": found.notes,
        "flatteries": found.flatteries,
        "on_bars": found.on_bars,
        "real_cost_profit": found.real_cost_profit,
        "risk": risk.to_dict(),
        "verdict": found.verdict.to_dict(),
    }


def _print(found: nt.Audit, risk: nt.Risk) -> None:
    history = found.history
    period = " to ".join(map(times.format_time, history.period))
    figures = text.table(tables.beside_report(found))
    printing.print_lines(f"{history.title}, {period}, {history.kind}", "", figures)
    if found.notes:
        printing.print_lines("", *found.notes)
    if found.flatteries:
        printing.print_lines("", "Warning signs:")
        printing.print_facts(found.named)
    printing.print_lines("")
    printing.print_facts(risk.facts)
    if risk.notes:
        printing.print_lines(*risk.notes)
    printing.print_verdict(found.verdict)
