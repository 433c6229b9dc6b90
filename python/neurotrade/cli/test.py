"""neurotrade test"""

import neurotrade as nt
from neurotrade.cli import options, printing
from neurotrade.cli.options import AsJson, BarsFile, End, Given, ModelFile, ReportFile, Start
from neurotrade.market import times
from neurotrade.runtime import files


def command(
    saved: ModelFile,
    file: BarsFile,
    costs: Given,
    reading: Given,
    start: Start = None,
    end: End = None,
    report: ReportFile = None,
    as_json: AsJson = False,
) -> None:
    """Earlier bars only warm up. Any that --start takes from the training period are in-sample."""
    if report:
        files.check_writable(report, saved, file)
    model, broker = nt.load(saved), options.broker_from(costs)
    if not isinstance(model, nt.Strategy):
        raise nt.InputError(f"{saved} holds a {type(model).__name__}, which does not trade.")
    bars = nt.read_bars(file, **reading)
    first: int | str | None = start
    if start is None and model.training:
        first = int(bars.seconds.searchsorted(model.training.end, "right"))
        if first >= bars.index_range(None, end)[1]:
            raise nt.InputError(
                f"The model was trained up to {times.format_time(model.training.end)}, and there "
                "are no later bars to test. Give newer bars, or train with an earlier --end. "
                "--start shows in-sample figures."
            )
    result = nt.backtest(model, bars, broker, first, end)
    printing.print_judged(result, as_json)
    printing.write_report(result, report, file.name)
