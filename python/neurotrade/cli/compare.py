"""neurotrade compare"""

import itertools
from pathlib import Path
from typing import Any

import click

import neurotrade as nt
from neurotrade.cli import markets, options, printing, saving, strategies
from neurotrade.cli.options import Given
from neurotrade.evaluate import naming
from neurotrade.evaluate.entries import shared_broker
from neurotrade.runtime import files

STRATEGIES = ["forecaster", "mlp", "classifier", "cwbc", "oppo"]


@click.command()
@click.argument(
    "entries",
    metavar="[ENTRY]...",
    help="A strategy such as mlp or FILE.py:CLASS, or the file of a model. A strategy gets a "
    f"walk-forward test. A saved model is not trained again. Default: {','.join(STRATEGIES)}.",
    nargs=-1,
)
@options.argument("file", "BARS...", options.PORTFOLIO)
@options.like(nt.compare, "train", "trials")
@options.every
@options.period(
    "to trade", "the first bar that no model has seen and that has a training period before it"
)
@options.out("Save the newest model of the best entry to this file. Default: none.")
@options.report
@options.as_json
def command(
    entries: tuple[str, ...],
    file: Path,
    settings: Given,
    costs: Given,
    reading: Given,
    out: Path | None,
    report: Path | None,
    as_json: bool,
    trials: int | None,
    **schedule: Any,
) -> None:
    """All entries trade the same dates at the same costs. Each verdict counts the other entries as
    tries. A setting such as --features goes to every strategy that has it.

    After Ctrl-C, the command ranks the finished entries. The same command then continues where it
    stopped.
    """
    if strategies.is_name(str(file)):
        raise nt.InputError(f"Give the file of bars last, after {file}.")
    more = list(itertools.takewhile(_is_market, entries[::-1]))[::-1]
    paths = [*map(Path, more), file]
    words = strategies.split(entries[: len(entries) - len(more)]) or STRATEGIES
    models = _entries(words, settings, reading)
    if out:
        for model in models.values():
            saving.check_can_save(model, out, paths, settings | {"entries": words})
    if report:
        files.check_writable(report, *filter(None, [out, *paths]))
    read = markets.read(paths, reading, strategies.timeframe_of(*models.values())).on_one_clock()
    models = {name: strategies.for_markets(model, read) for name, model in models.items()}
    broker = shared_broker(models, read.bars, **options.broker_settings(costs))
    with saving.checkpoint("compare", words, paths, settings, costs, reading, schedule) as kept:
        try:
            found = nt.compare(
                models,
                read.bars,
                broker,
                finer=read.finer,
                trials=trials,
                checkpoint=kept,
                progress=True,
                **schedule,
            )
        except KeyboardInterrupt as interrupt:
            if finished := getattr(interrupt, "result", None):
                printing.say("Stopped early. These are the entries that were finished.")
                _print(finished, as_json, interrupted=True)
            raise
        saving.deliver(
            lambda: _print(found, as_json, interrupted=False),
            lambda: saving.save_model(found.results[found.winner].model, out, read.clocks),
            lambda: saving.write_report(found, report, read.source),
        )
    saving.explain_retraining(found.results[found.winner], out)


def _is_market(word: str) -> bool:
    """A model's file may have any name, but `--out` refuses those of tables."""
    if word.endswith(".safetensors") or not Path(word).is_file():
        return bool(options.TABLE_FILES.fullmatch(Path(word).suffix))
    with Path(word).open("rb") as file:
        return file.read(10)[6:] != b'\0\0{"'  # a safetensors header, after its length


def _entries(words: list[str], settings: Given, reading: Given) -> dict[str, Any]:
    """The entries under their typed names. A word with no dot or slash means a strategy."""
    saved = {
        word
        for word in words
        if not strategies.is_name(word) and (Path(word).exists() or not word.isalnum())
    }
    made = iter(strategies.make([word for word in words if word not in saved], settings))
    models = (strategies.load(Path(w), reading) if w in saved else next(made) for w in words)
    names = naming.numbered([word.removesuffix(".safetensors") for word in words])
    return dict(zip(names, models, strict=True))


def _print(found: nt.Comparison, as_json: bool, interrupted: bool) -> None:
    if as_json:
        ranking = [
            row | {"verdict": found.verdicts[name].to_dict()} | printing.further_facts(result)
            for row, (name, result) in zip(found.rows, found.results.items(), strict=True)
        ]
        printing.print_json(
            {"winner": found.winner, "verdict": found.verdict.to_dict(), "ranking": ranking}
            | {"failures": found.failures, "notes": found.remarks + found.notes}
            | {"interrupted": interrupted}
        )
        return
    printing.print_lines("\n\n".join(found.tables), "", *found.remarks, *found.notes)
    printing.print_sentence(found.verdict)
