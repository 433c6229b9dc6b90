"""neurotrade review"""

from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import options, printing, saving
from neurotrade.runtime import files


@click.command()
@options.argument("folder", "FOLDER", "The folder that `neurotrade trade` writes to.")
@options.file(
    "--tested",
    "The test to compare the live result with. Give its deals, as --deals wrote them or as a "
    "MetaTrader report. Or give a saved model, which is then tested on the bars between its "
    "training and its first trade. Default: none.",
)
@options.report
@options.as_json
def command(folder: Path, tested: Path | None, report: Path | None, as_json: bool) -> None:
    """The review needs no terminal, and the trader may keep running."""
    if report:
        files.check_writable(report, *filter(None, [tested]))
    found = nt.review(folder, tested and _opened(tested))
    saving.deliver(
        lambda: printing.print_json(_as_json(found)) if as_json else _print(found),
        lambda: saving.write_report(found, report, None),
    )


def _opened(path: Path) -> Any:
    is_report = path.suffix.lower() in (".csv", ".txt", ".htm", ".html", ".xlsx")
    return nt.read_report(path) if is_report else nt.load(path)


def _as_json(found: nt.Review) -> dict[str, Any]:
    return found.figures | {
        "outcome": found.outcome,
        "expected_profit": found.expected_profit,
        "expected_drawdown": found.expected_drawdown,
        "verdict": found.verdict and found.verdict.to_dict(),
        "by_trade": found.trades.to_dict("records"),
    }


def _print(found: nt.Review) -> None:
    printing.print_lines(found.title, "")
    printing.print_facts(found.facts)
    if found.verdict:
        printing.print_lines(
            "", f"The verdict on the live trades alone: {found.verdict.paragraphs[0]}"
        )
    printing.print_sentence(found.sentence)
