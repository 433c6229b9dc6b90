"""neurotrade inspect"""

from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from types import SimpleNamespace
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import markets, options, printing
from neurotrade.cli.options import Given
from neurotrade.evaluate import text
from neurotrade.market import times
from neurotrade.market.inspection import inspect_file, inspect_ticks
from neurotrade.trading.markets import brokers_for


@click.command()
@options.argument(
    "paths",
    "FILE...",
    "A file of bars or ticks, or the .safetensors file of a model. Several files of bars are "
    "checked as one portfolio.",
    nargs=-1,
    required=True,
)
@options.as_json
def command(paths: tuple[Path, ...], costs: Given, reading: Given, as_json: bool) -> None:
    """For bars, it shows the symbol, the period, the columns, the gaps and the costs."""
    if any(path.suffix.lower() == ".safetensors" for path in paths):
        if len(paths) > 1:
            raise nt.InputError("A model is shown alone. Give only its file.")
        if costs or reading:
            raise nt.InputError("A model is shown as it was trained. Leave out the options.")
        _show_model(paths[0], as_json)
    elif len(paths) > 1:
        _show_portfolio(paths, options.broker_from(costs), reading, as_json)
    else:
        (own,) = markets.options_by_file(paths, reading).values()
        content, facts = _described(paths[0], options.broker_from(costs), own)
        printing.print_json(content) if as_json else printing.print_facts(facts)


def _show_portfolio(
    paths: Sequence[Path], broker: nt.Broker, reading: Given, as_json: bool
) -> None:
    read, brokers, needs = markets.read(paths, reading), {}, None
    try:
        brokers = brokers_for(read.on_one_clock().by_name, broker)
    except nt.InputError as error:
        needs = str(error)
    for name in read.ticks:  # so that the note about their timeframe is not repeated
        read.reading[name].setdefault("timeframe", markets.USUAL_TIMEFRAME)
    files = {
        path: _described(path, brokers.get(name, broker), own)
        for path, (name, own) in zip(paths, read.reading.items(), strict=True)
    }
    first = max(bars.seconds[0] for bars in read.by_name.values())
    last = min(bars.seconds[-1] for bars in read.by_name.values())
    shared = [times.format_time(first), times.format_time(last)] if first <= last else None
    if as_json:
        contents = {str(path): content for path, (content, _) in files.items()}
        printing.print_json({"files": contents, "shared_period": shared, "needs": needs})
        return
    for path, (_, facts) in files.items():
        printing.print_facts({"File": path.name} | facts)
        printing.print_lines("")
    period = " to ".join(shared) if shared else "none"
    whole = {"Portfolio": ", ".join(read.by_name), "Shared period": period}
    printing.print_facts(whole | ({"To trade": needs} if needs else {}))


def _show_model(file: Path, as_json: bool) -> None:
    from neurotrade.strategies.model import Model

    model = nt.load(file)
    if isinstance(model, nt.Models):
        if as_json:
            printing.print_json({"by_symbol": {name: _facts(one) for name, one in model.items()}})
        else:
            printing.print_lines(model.summary())
        return
    if not isinstance(model, Model):
        raise nt.InputError(f"{file} holds no strategy, but a {type(model).__name__}.")
    facts = _facts(model)
    if as_json:
        printing.print_json(facts)
    else:
        costs = [f"Costs: {facts['costs']}."] if facts["costs"] else []
        printing.print_lines(facts["summary"], *costs)


def _facts(model: Any) -> dict[str, Any]:
    costs = model.training.broker.costs if model.training and model.trades else None
    facts = {"strategy": model.kind, "summary": model.summary(), "costs": costs}
    return facts | {"settings": model.settings}


def _described(file: Path, broker: nt.Broker, reading: Given) -> tuple[Given, dict[str, str]]:
    """The content for the JSON, and the same facts in words."""
    if markets.is_of_ticks(file, reading):
        read = markets.read([file], reading)
        terms = _terms(read.bars, broker, read.finer)
        found = inspect_ticks(read.finer, read.bars, terms["digits"])
        crossed = f"; the ask is under the bid in {found.crossed:,}" * bool(found.crossed)
        spreads = f"the spread is {found.least_spread:g} to {found.widest_spread:g} points"
        more = {"Ticks": f"{found.ticks:,}; {spreads}{crossed}", "Gaps": _gaps(found)}
    else:
        bars, found = inspect_file(file, **reading)
        terms = _terms(bars, broker)
        terms["needs"] = found.refusal or terms["needs"]
        columns = ", ".join(f"{name} -> {role}" for name, role in found.columns)
        more = {"Columns": columns, "Gaps": _gaps(found), "Remarks": "\n".join(_remarks(found))}
    moved = options.clock_options(reading)
    clock = "UTC" if found.utc else f"after {moved}" if moved else "as written"
    facts = {
        "Symbol": found.symbol or "not named",
        "Timeframe": found.timeframe,
        "Period": f"{found.first} to {found.last}, {clock}",
        "Bars": f"{found.bars:,}",
        **more,
        "Digits": str(terms["digits"]),
        "Contract": terms["contract"],
        "Costs": terms["costs"],
        "Rollover": terms["rollover"],
        "To trade": terms["needs"],
    }
    return vars(found) | terms, {name: fact for name, fact in facts.items() if fact}


def _terms(bars: nt.Bars, broker: nt.Broker, ticks: nt.Ticks | None = None) -> dict[str, Any]:
    """What trading these bars would cost or, under "needs", what is still missing for that."""
    terms: dict[str, Any] = dict.fromkeys(
        ("digits", "contract", "costs", "mean_spread", "rollover", "needs")
    )
    try:
        broker = broker.for_bars(bars)
        symbol = broker.symbol
        terms["digits"], terms["costs"] = symbol.digits, broker.costs
        terms["contract"] = (
            f"{symbol.contract:,g} units a lot, from {symbol.min_lot:g} lots, leverage "
            f"1:{broker.leverage or symbol.leverage:g}"
        )
        terms["mean_spread"] = spread = broker.quotes(bars, ticks).mean_spread(len(bars))
        terms["costs"] = broker.costs_on(bars, spread, ticks is not None)
        if broker.rolls_over and bars.timeframe < times.DAY:
            terms["rollover"] = _rollover(bars)
    except nt.InputError as error:
        terms["needs"] = str(error)
        if terms["digits"] is None:
            terms["digits"] = nt.Symbol("unknown").for_bars(bars, broker.digits).digits
    return terms


def _rollover(bars: nt.Bars) -> str:
    weeks = Counter(times.format_time(offset)[11:] for offset in bars.rollovers.offsets)
    usual = [f"{hour} in {count:,} weeks" for hour, count in weeks.most_common(3)]
    guess = ", which is a guess, since the bars have no weekend" * bars.rollovers.guessed
    return f"at {', '.join(usual if len(weeks) > 1 else weeks)}{guess}"


def _gaps(found: SimpleNamespace) -> str:
    line = "{missing_bars:,} bars missing between {after} and {before}"
    longest = map(line.format_map, found.longest_gaps)
    daily = f" and {found.daily_breaks:,} daily breaks" if found.daily_breaks else ""
    weekends = text.counted(found.weekends, "weekend")
    return "\n".join([f"{found.gaps:,}, besides {weekends}{daily}", *longest])


def _remarks(found: SimpleNamespace) -> list[str]:
    remarks = {
        "The newest bar comes first in the file.": found.newest_first,
        f"{found.repeats_dropped:,} exact repeats were dropped.": found.repeats_dropped,
        f"{found.filler:,} bars are flat with volume 0; --drop-filler drops them.": found.filler,
        f"{found.outside_range:,} bars open or close outside their range, first at "
        f"{', '.join(found.outside_range_at)}.": found.outside_range,
        f"Bad lines were left out, {found.skipped:,} in all, first "
        f"{', '.join(found.skipped_at)}.": found.skipped,
        str(found.unread): found.unread,
    }
    return [remark for remark, applies in remarks.items() if applies]
