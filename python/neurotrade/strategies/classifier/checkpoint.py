"""A training run on disk: a model file that can be resumed, and a CSV row for each epoch."""

import csv
import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from neurotrade.nn.sequential import Sequential
from neurotrade.runtime import files
from neurotrade.runtime.errors import InputError

_MAY_CHANGE = ("epochs", "patience", "device")


def nested(prefix: str, arrays: files.Arrays) -> files.Arrays:
    return {f"{prefix}.{name}": values for name, values in arrays.items()}


def unnested(prefix: str, arrays: files.Arrays) -> files.Arrays:
    start = f"{prefix}."
    return {k.removeprefix(start): values for k, values in arrays.items() if k.startswith(start)}


class Checkpoint:
    """`saved` is what an earlier run has left at `path`. Any other file there is refused.

    `source` is a checksum of the bars and the donor.
    """

    def __init__(self, path: files.PathLike, settings: Mapping[str, Any], source: int) -> None:
        self._path = Path(path).expanduser()
        files.check_writable(self._path)
        # Not plain ".csv", which could be the file of the bars.
        self._log = self._path.with_suffix(".epochs.csv")
        files.check_writable(self._log)
        fixed = {name: value for name, value in settings.items() if name not in _MAY_CHANGE}
        self._run: dict[str, Any] = {"settings": json.loads(json.dumps(fixed)), "source": source}
        self.saved = files.read(self._path, "checkpoint") if self._path.exists() else None
        if self.saved and (reason := self._mismatch(self.saved.settings.get("run"))):
            raise InputError(f"Cannot resume from {path}: {reason}. Give another file name.")

    def _mismatch(self, run: Mapping[str, Any] | None) -> str | None:
        if not run:
            return "it is no checkpoint"
        for name, value in self._run["settings"].items():
            if (earlier := run["settings"].get(name)) != value:
                return f"that run had {name}={earlier!r}, and this one has {value!r}"
        if run["source"] != self._run["source"]:
            return "that run had other bars or another donor"
        return None

    def learning_layers(self, device: str) -> Sequential | None:
        """As the last epoch left them, with the optimizer's state."""
        if not self.saved:
            return None
        settings, arrays = self.saved.settings["run"]["network"], unnested("run", self.saved.arrays)
        return Sequential.from_stored(files.Stored("sequential", settings, arrays), device)

    def write(
        self, best: files.Stored, learning: Sequential, history: Sequence[Mapping[str, float]]
    ) -> None:
        latest = learning.to_stored()
        settings = {**best.settings, "run": self._run | {"network": latest.settings}}
        arrays = {**best.arrays, **nested("run", latest.arrays)}
        # The log first, so that it never lacks an epoch that a resumed run would skip.
        with files.replacing(self._log) as partial, partial.open("w", newline="") as file:
            rows = ([f"{value:.7g}" for value in row.values()] for row in history)
            csv.writer(file).writerows([list(history[0]), *rows])
        files.write(self._path, files.Stored(best.kind, settings, arrays))
