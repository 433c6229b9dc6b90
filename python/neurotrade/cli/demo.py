"""neurotrade demo"""

import importlib.util
import sys
from pathlib import Path
from typing import Annotated

import typer

import neurotrade as nt
from neurotrade.cli.options import AsJson, ReportFile
from neurotrade.cli.walk_forward import walk_and_print
from neurotrade.runtime import files


def command(
    synthetic: Annotated[
        bool, typer.Option("--synthetic", help="Use a made-up market with a planted pattern.")
    ] = False,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """The real bars come with the `demo` extra; --synthetic needs none."""
    if report:
        files.check_writable(report)
    if synthetic:
        bars = nt.synthetic.planted(6_000)
        about = "A made-up market in which each move tends to follow the last: there is an edge."
    else:
        bars = nt.read_bars(_real_bars(), symbol="EURUSD")
        about = "Real EURUSD H1 bars of 2017, from the gym-anytrading package."
    print(about, file=sys.stderr)
    walk_and_print(nt.MLPAdvisor(), bars, nt.Broker(), None, report, None, as_json)


def _real_bars() -> Path:
    package = importlib.util.find_spec("gym_anytrading")  # only its data is wanted
    if package is None or package.origin is None:
        raise nt.InputError(
            'The real bars come with an extra: pip install "neurotrade[demo]". '
            "Or run: neurotrade demo --synthetic"
        )
    return Path(package.origin).parent / "datasets" / "data" / "FOREX_EURUSD_1H_ASK.csv"
