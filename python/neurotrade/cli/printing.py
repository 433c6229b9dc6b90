"""Results as a table or as JSON. Users' text is never read as markup."""

import json
import math
import sys
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from rich import box
from rich.console import Console
from rich.table import Table

import neurotrade as nt
from neurotrade.evaluate.comparison import ROWS, compare
from neurotrade.market import times


def print_json(content: Any) -> None:
    print(json.dumps(_plain(content), indent=2, allow_nan=False))


def print_lines(*lines: str) -> None:
    _console().print(*lines, sep="\n", soft_wrap=True)


def print_facts(facts: Mapping[str, str]) -> None:
    table = Table(box=None, show_header=False, pad_edge=False)
    table.add_column(style="bold", no_wrap=True)
    table.add_column(overflow="fold")
    for name, fact in facts.items():
        table.add_row(name, fact)
    _console().print(table)


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for position, title in enumerate(header):
        table.add_column(title, justify="right" if position else "left", overflow="fold")
    for row in rows:
        table.add_row(*row)
    _console().print(table)


def print_result(result: nt.Result, as_json: bool, **more: Any) -> None:
    """The figures beside buy-and-hold. `more` adds keys to the JSON."""
    columns, bars = compare(result), result.bars
    first, last = map(times.format_time, bars.seconds[[0, -1]])
    symbol, timeframe = result.broker.symbol.name, times.timeframe_name(bars.timeframe)
    folds = len(result.folds) if isinstance(result, nt.WalkForwardResult) else 0
    if as_json:
        facts = {"symbol": symbol, "timeframe": timeframe, "start": first, "end": last}
        facts |= {"sample": result.sample, "costs": result.costs, "notes": result.notes}
        beside = {column.key: column.figures for column in columns[1:]}
        settings = getattr(result.model, "settings", None)
        counts = {"folds": folds} if folds else {}
        print_json(
            facts | {"settings": settings, "stats": columns[0].figures} | beside | counts | more
        )
        return

    trainings = f", trained {folds:,} times" if folds else ""
    print_lines(
        f"{type(result.model).__name__} on {symbol} {timeframe}, {first} to {last}{trainings}"
    )
    print_table(
        ["", *(column.title for column in columns)],
        (
            [title.format(currency=result.broker.currency), *(c.cell(key) for c in columns)]
            for key, (title, _) in ROWS.items()
        ),
    )
    remarks = (column.remark for column in columns if column.remark)
    print_lines(*remarks, f"Costs: {result.costs}.", *result.notes)


def print_judged(result: nt.Result, as_json: bool, **more: Any) -> None:
    """The figures, and the verdict last."""
    verdict = nt.assess(result)
    print_result(result, as_json, verdict=verdict.to_dict(), **more)
    if not as_json:
        print_verdict(verdict)


def print_verdict(verdict: nt.Verdict) -> None:
    if verdict.evidence:
        print()
        print_facts(verdict.evidence)
    _console().print(f"\n{verdict}", style="bold", soft_wrap=True)


def write_report(result: Any, path: Path | None, source: str | None) -> None:
    if path:
        nt.report(result, path, source=source)
        print(f"Wrote the report to {path}.", file=sys.stderr)


def _console() -> Console:
    return Console(markup=False, highlight=False, emoji=False)


def _plain(value: Any) -> Any:
    """`value` in JSON's types, with null for a figure that is undefined."""
    if isinstance(value, np.generic | np.ndarray):
        value = value.tolist()
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, str | int | None) else str(value)
