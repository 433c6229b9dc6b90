"""The files that commands leave: models, reports, and work that is not finished.

A command prints first, then writes them, and deletes its checkpoint last.
"""

import dataclasses
import errno
import hashlib
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import neurotrade as nt
from neurotrade.cli.options import Given
from neurotrade.cli.printing import say
from neurotrade.live.schedule import is_built_in
from neurotrade.market.names import matching
from neurotrade.runtime import files
from neurotrade.runtime.checkpoint import Checkpoint
from neurotrade.runtime.errors import explain

_STAYS_FLAT = "will not trade, because its training found nothing that is worth trading."
_LONGEST_NAME = 255  # in bytes, on the usual file systems


def deliver(show: Callable[[], object], *writes: Callable[[], object]) -> None:
    """Print the results and write the files. If one step fails, the other steps still run.

    So the user gets the verdict on a full disk, and gets the files after `head` has closed the
    pipe.
    """
    errors: list[BaseException] = []
    for step in (show, *writes):
        try:
            step()
        except BrokenPipeError:
            pass
        except OSError as error:
            if sys.platform == "win32" and step is show and error.errno == errno.EINVAL:
                continue  # this is how Windows reports a closed pipe
            printing = nt.InputError(f"Cannot print the results: {explain(error)}")
            errors.append(printing if step is show else error)
        except BaseException as error:
            errors.append(error)
    for unforeseen in (error for error in errors if not isinstance(error, nt.InputError)):
        raise unforeseen
    if errors:
        raise nt.InputError("\n".join(map(str, errors)))


def check_can_save(model: Any, out: Path, sources: Sequence[Path], settings: Given) -> None:
    if isinstance(model, nt.Models):
        model = next(iter(model.values()))
    elif len(sources) > 1 and not hasattr(model, "to_stored"):
        raise nt.InputError("For a portfolio, --out takes only built-in strategies.")
    if not hasattr(model, "save"):
        raise nt.InputError(f"{type(model).__name__} has no save(path) method, which --out needs.")
    if hasattr(model, "check_storable"):
        model.check_storable()
    files.check_writable(out, *sources, *_files_among(settings))


def save_model(model: Any, out: Path | None, clocks: Mapping[str, str] | None = None) -> None:
    """clocks: for each symbol, the options that moved its times. The model remembers them."""
    if not out:
        return
    clocks = clocks or {"": ""}
    for name, one in model.items() if isinstance(model, dict) else [(None, model)]:
        training = getattr(one, "training", None)
        symbol = matching(name or getattr(training, "symbol", None), clocks)
        clock = clocks[symbol or next(iter(clocks))]
        if clock and training and not training.clock:
            one.training = dataclasses.replace(training, clock=clock)
    model.save(out)
    say(f"Saved the model as {out}.")
    if isinstance(model, dict):
        if flat := [name for name, one in model.items() if getattr(one, "abstains", False)]:
            say(f"For {', '.join(flat)}, the saved model {_STAYS_FLAT}")
    elif getattr(model, "abstains", False):
        say(f"The saved model {_STAYS_FLAT}")


def write_report(
    result: Any, path: Path | None, source: str | None, trials: int | None = None
) -> None:
    if path:
        nt.report(result, path, trials=trials, source=source)
        say(f"Wrote the report to {path}.")


def explain_retraining(result: Any, out: Path | None) -> None:
    """A saved model does not change, so it trades as tested only until the next training."""
    if not out or len(getattr(result, "folds", ())) < 2:
        return
    models = result.model.values() if isinstance(result.model, dict) else [result.model]
    if not all(map(is_built_in, models)):
        return
    say("The test retrained on a schedule, but a saved model does not change. To trade as tested:")
    train = result.train
    if isinstance(train, dict):
        train = min(train.values())
        say(f"- First repeat the test with --train {train}, so that all symbols use that period.")
    trade = _command("trade", out, "--train", train, "--every", result.every)
    export = _command("export", out, "--out", f"{out.stem}.mq5")
    say(f"- Run `{trade}`.")
    say(
        f"- Or run `{export}`. An Expert Advisor does not train, so repeat the test and the export "
        "on that schedule."
    )


def _command(*words: Any) -> str:
    """A command to copy. Double quotes keep a word whole in the shells of all systems."""
    texts = map(str, ("neurotrade", *words))
    return " ".join(f'"{text}"' if re.search(r"[\s&()';,#]", text) else text for text in texts)


def write_deals(result: Any, path: Path | None) -> None:
    if path:
        with files.replacing(path) as partial:
            deals = result.deals
            if "symbol" not in deals:
                deals = deals.assign(symbol=result.broker.symbol.name)
            deals.to_csv(partial, index=False)
        say(f"Wrote the deals to {path}.")


def path_for_unfinished(out: Path) -> Path:
    """Where interrupted work is saved: it must not take the place of a finished file."""
    return _beside(out) if out.exists() else out


@contextmanager
def checkpoint(*inputs: Any, outputs: Iterable[Path | None] = ()) -> Iterator[Checkpoint | None]:
    """A checkpoint in the working folder, or None if that folder is read-only.

    Its name is a hash of `inputs`, so the same command finds it again. When the work is done, the
    checkpoint and its log are deleted. So are the unfinished `outputs` of the earlier run.
    """
    if not files.can_write_in(Path()):
        yield None
        return
    sources = list(_files_among(inputs))
    stamps = [(file.stat().st_size, file.stat().st_mtime_ns) for file in sources]
    name = hashlib.sha256(ascii((inputs, stamps)).encode()).hexdigest()[:12]
    path = Path(f"unfinished-{name}.safetensors")
    outdated = set()
    if path.exists():
        say(f"Going on from {path}.")
        needed = {file.resolve() for file in sources}
        outdated = {_beside(out).resolve() for out in outputs if out and out.exists()} - needed
    kept = Checkpoint(path)
    try:
        yield kept
    except BaseException:
        kept.flush()
        if path.exists():
            say(f"The same command continues from {path}.")
        raise
    for file in (*path.parent.glob(f"{path.stem}.*"), *outdated):
        file.unlink(missing_ok=True)


def _beside(out: Path) -> Path:
    stem, ending = out.stem, f"-unfinished{out.suffix}"
    while stem and len(os.fsencode(stem + ending)) > _LONGEST_NAME:
        stem = stem[:-1]
    return out.with_name(stem + ending)


def _files_among(values: Any) -> Iterator[Path]:
    """The files that the values name, such as bars, a donor or trajectories."""
    for value in values.values() if isinstance(values, dict) else values:
        if isinstance(value, dict | list | tuple):
            yield from _files_among(value)
        elif isinstance(value, str | Path) and os.path.isfile(value):
            yield Path(value)
