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
        features = state.settings["features"]
        for place, count in enumerate(state.settings["folds"]):
            for fold in range(count):
                part = _replaced(
                    state.parts[f"{place}.{fold}"],
                    "features_at",
                    lambda n: features[n["features_at"]],
                )
                models[place].append(walks[place].strategy.restored(part))

    # A list of features can be ten times as long as the rest of a model's settings. Written for
    # each of some thousand folds, it would overflow the file's header.
    lists: list[Any] = []
    parts: dict[str, files.Stored] = {}

    def numbered(features: Any) -> Any:
        if features not in lists:
            lists.append(features)
        return {"features_at": lists.index(features)}

    def snapshot() -> Snapshot | None:
        kept = [folds if folds and is_built_in(folds[0]) else [] for folds in models]
        for place, folds in enumerate(kept):
            for fold, model in enumerate(folds):
                if (name := f"{place}.{fold}") not in parts:
                    parts[name] = _replaced(model.to_stored(), "listed", numbered)
        state = files.Stored("run", {"folds": list(map(len, kept)), "features": lists}, {}, parts)
        return (None, state) if parts else None

    checkpoint.resume(marks, restore)
    try:
        yield models, lambda: checkpoint.note(snapshot)
    except BaseException:
        checkpoint.flush()
        raise
    if checkpoint.path and checkpoint is not path:
        checkpoint.path.unlink(missing_ok=True)


def _replaced(stored: files.Stored, key: str, change: Callable[[Any], Any]) -> files.Stored:
    """Applies `change` to each dict with this key in the settings, and in those of the parts."""

    def changed(value: Any) -> Any:
        if not isinstance(value, dict):
            return value
        return change(value) if key in value else {name: changed(v) for name, v in value.items()}

    parts = {name: _replaced(part, key, change) for name, part in stored.parts.items()}
    return files.Stored(stored.kind, changed(stored.settings), stored.arrays, parts)
