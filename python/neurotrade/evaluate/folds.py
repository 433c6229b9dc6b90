"""The trained models of walk-forward tests, kept in a checkpoint until the tests are finished."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from neurotrade.live.schedule import is_built_in
from neurotrade.runtime import files
from neurotrade.runtime.checkpoint import Checkpoint, Marks, Snapshot
from neurotrade.strategies.fingerprint import fingerprint, release


@contextmanager
def kept_folds(
    path: files.PathLike | None, walks: Sequence[Any]
) -> Iterator[tuple[list[list[Any]], Callable[[], None]]]:
    """Gives the stored models of each of `walks`, and a function to call after adding a model.

    The file is deleted at the end, unless `path` is the caller's own `Checkpoint`.
    """
    checkpoint = path if isinstance(path, Checkpoint) else Checkpoint(path)
    models: list[list[Any]] = [[] for _ in walks]

    def marks() -> Marks:
        # A user's own strategy is left out, because its code may be fixed in the meantime.
        tests = fingerprint([is_built_in(walk.strategy) and walk for walk in walks], release())
        return {"tests": (tests, "other settings, bars, costs or dates")}

    def restore(_: object, state: files.Stored) -> None:
        for place, count in enumerate(state.settings["folds"]):
            parts = (state.parts[f"{place}.{fold}"] for fold in range(count))
            models[place] += (walks[place].strategy.restored(part) for part in parts)

    def snapshot() -> Snapshot | None:
        kept = [folds if folds and is_built_in(folds[0]) else [] for folds in models]
        parts = {
            f"{place}.{fold}": model.to_stored()
            for place, folds in enumerate(kept)
            for fold, model in enumerate(folds)
        }
        state = files.Stored("run", {"folds": list(map(len, kept))}, {}, parts)
        return (None, state) if parts else None

    checkpoint.resume(marks, restore)
    try:
        yield models, lambda: checkpoint.note(snapshot)
    except BaseException:
        checkpoint.flush()
        raise
    if checkpoint.path and checkpoint is not path:
        checkpoint.path.unlink(missing_ok=True)
