"""neurotrade demo"""

import importlib.util
from contextlib import suppress
from pathlib import Path

import click

import neurotrade as nt
from neurotrade.cli import options, printing, saving
from neurotrade.cli.printing import say
from neurotrade.market.validation import PRICES
from neurotrade.runtime import files

_BARS = 6_225  # as many as the real bars
_MADE_UP = "made-up bars in which each move tends to follow the last move"
_NEXT_STEP = """
Next, test your own bars. In MetaTrader 5, open View > Symbols > Bars, request several years of one
symbol, and click Export Bars. Then give that file to this command:

    neurotrade compare EURUSD_H1.csv --report report.html"""


@click.command()
@click.option("--synthetic", is_flag=True, help="Test only the made-up bars, with all figures.")
@options.report
@options.as_json
def command(synthetic: bool, report: Path | None, as_json: bool) -> None:
    """The demo runs two walk-forward tests of the forecaster. The first test uses made-up bars, and
    shows that the verdict finds an edge where there is one. The second test uses real EURUSD bars,
    which come with the extra "demo". Each week the model is trained again on a third of the bars.
    """
    if report:
        files.check_writable(report)
    real = None if synthetic else _real_bars()
    say(f"{'Test 1 of 2' if real else 'This test'} uses {_MADE_UP}.")
    say("These bars have an edge, so the verdict should find it.")
    result = _walked(nt.synthetic.planted(_BARS))
    verdict, more = nt.assess(result), {}
    if real:
        more["control"] = verdict.to_dict()
        if not as_json:
            with suppress(OSError):  # the report must still be written
                printing.print_sentence(verdict)
        say("\nTest 2 of 2 uses real EURUSD H1 bars of 2017, from the package gym-anytrading.")
        say("Real bars seldom have an edge that is larger than the costs.\n")
        result = _walked(_bids(nt.read_bars(real, symbol="EURUSD")))
        verdict = nt.assess(result)
    market = "real" if real else "made up"
    saving.deliver(
        lambda: printing.print_judged(result, verdict, as_json, market=market, **more),
        lambda: saving.write_report(result, report, real.name if real else _MADE_UP),
    )
    if not (real or synthetic):
        say('\nThese bars were made up. To test real bars too: pip install "neurotrade[demo]"')
    say(_NEXT_STEP)


def _walked(bars: nt.Bars) -> nt.Result:
    return nt.walk_forward(nt.Forecaster(), bars, train=len(bars) // 3, progress=True)


def _bids(asks: nt.Bars) -> nt.Bars:
    """The file has only ask prices, but bars are bid prices.

    So each bar is lowered by the default spread at its open. A buy then fills at the file's price.
    """
    broker = nt.Broker().for_bars(asks)
    symbol = broker.symbol_for(asks)
    spread = broker.quotes(asks).open_spreads() * symbol.point
    bids = ((price - spread).round(symbol.digits or 0) for price in asks.prices)
    return asks.with_columns(dict(zip(PRICES, bids, strict=True)))


def _real_bars() -> Path | None:
    package = importlib.util.find_spec("gym_anytrading")  # the demo needs only its data
    if package is None or package.origin is None:
        return None
    return Path(package.origin).parent / "datasets" / "data" / "FOREX_EURUSD_1H_ASK.csv"
