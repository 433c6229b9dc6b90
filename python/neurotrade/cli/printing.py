"""Results as text or as JSON, on standard output."""

from __future__ import annotations  # so that `inspect` and `devices` do not import the verdict

import json
import math
import shutil
import sys
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import click
import numpy as np

import neurotrade as nt
from neurotrade.evaluate import text
from neurotrade.market import times


def say(line: str) -> None:
    """Print to standard error. If that is closed, the command must still save its files."""
    with suppress(OSError):
        print(line, file=sys.stderr)


def print_json(content: Any) -> None:
    written = json.dumps(_plain(content), indent=2, allow_nan=False)
    print(written, file=click.get_current_context().obj, flush=True)


def print_lines(*lines: str) -> None:
    """A character that the output's encoding lacks is printed as "?"."""
    encoding = sys.stdout.encoding or "utf-8"
    click.echo("\n".join(lines).encode(encoding, "replace").decode(encoding))


def print_facts(facts: Mapping[str, str]) -> None:
    print_lines(text.facts(facts, shutil.get_terminal_size((100, 24)).columns))


def print_result(result: nt.Result, as_json: bool, **more: Any) -> None:
    """The figures beside buy-and-hold. `more` adds keys to the JSON."""
    from neurotrade.evaluate import by_symbol, naming
    from neurotrade.evaluate.baselines import cells_of, columns_of

    columns, parts = columns_of(result), result.by_symbol
    first, last = map(times.format_time, result.seconds[[0, -1]])
    folds = len(result.folds) if isinstance(result, nt.WalkForwardResult) else 0
    if as_json:
        lengths = dict.fromkeys(times.timeframe_name(one.bars.timeframe) for one in parts.values())
        facts: dict[str, Any] = {"symbol": ",".join(parts), "timeframe": ",".join(lengths)}
        facts |= {"start": first, "end": last, **further_facts(result)}
        facts |= {"sample": result.sample, "costs": result.costs, "notes": result.notes}
        beside = {column.key: column.figures for column in columns[1:]}
        settings = getattr(result.model, "settings", None)
        settings = naming.settings_of(result.model) if isinstance(result.model, dict) else settings
        counts = {"folds": folds} if folds else {}
        print_json(
            facts | {"settings": settings, "stats": columns[0].figures} | beside | counts | more
        )
        return

    trainings = f", trained {text.counted(folds, 'time')}" if folds else ""
    strategy = naming.name_of(result.model)
    print_lines(
        f"{strategy} on {by_symbol.market_of(result)}, {first} to {last}{trainings}",
        "",
        text.table(cells_of(columns, result.broker.currency)),
        "",
        *(f"{table}\n" for table in by_symbol.tables_of(result)),
        *(column.remark for column in columns if column.remark),
        f"Costs: {by_symbol.costs_of(result)}.",
        *result.notes,
    )


def further_facts(result: nt.Result) -> dict[str, Any]:
    """For the JSON: how a firm's rules ended, and a portfolio's symbols."""
    facts: dict[str, Any] = {}
    if result.broker.has_rules:
        facts["breach"] = result.breach and result.breach._asdict()
        facts["target_reached"] = result.target_reached
    if isinstance(result, nt.PortfolioResult):
        facts["by_symbol"] = {name: part.stats for name, part in result.by_symbol.items()}
        facts["correlations"] = result.correlations.to_dict()
    return facts


def print_judged(result: nt.Result, verdict: nt.Verdict, as_json: bool, **more: Any) -> None:
    """The figures, and the verdict last."""
    print_result(result, as_json, verdict=verdict.to_dict(), **more)
    if not as_json:
        print_verdict(verdict)


def print_verdict(verdict: nt.Verdict) -> None:
    if verdict.evidence:
        print_lines("")
        print_facts(verdict.evidence)
    print_sentence(verdict)


def print_sentence(verdict: nt.Verdict | str) -> None:
    """A script that reads the output gets the whole verdict as the last line."""
    if not sys.stdout.isatty():
        print_lines("", str(verdict))
        return
    width = min(shutil.get_terminal_size().columns - 1, 100)
    paragraphs = [verdict] if isinstance(verdict, str) else verdict.paragraphs
    found, *advice = (text.wrapped(paragraph, width) for paragraph in paragraphs)
    print_lines("", "\n\n".join([click.style(found, bold=True), *advice]))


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
