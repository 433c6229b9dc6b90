"""A sweep's folder: every trial and every look at a held-out period that was ever made in it."""

import csv
import dataclasses
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from numbers import Real
from pathlib import Path
from typing import Any

import numpy as np

from neurotrade.evaluate.portfolio_walking import ModelsResult
from neurotrade.evaluate.sweeps.plan import Period
from neurotrade.evaluate.walking import Walk
from neurotrade.live.schedule import is_built_in
from neurotrade.runtime import checks, files
from neurotrade.runtime.errors import InputError
from neurotrade.strategies.model import load
from neurotrade.trading.ledger import Ledger
from neurotrade.trading.portfolio_result import Curve, PortfolioResult
from neurotrade.trading.result import Record, Result

_SUFFIX = ".safetensors"
_NAME = re.compile(r"[0-9a-f]+_(-?\d+)_(-?\d+)" + re.escape(_SUFFIX))


class Folder:
    def __init__(self, path: files.PathLike) -> None:
        self.path = checks.path("out", path)
        try:
            for part in ("trials", "holdouts", "models"):
                (self.path / part).mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(
                f"Cannot keep a sweep in {path}: {error.strerror}. Give another folder as out "
                "(--out)."
            ) from error
        files.check_writable(self.path / "trials" / "any")

    def read(self, part: str, key: str, period: Period) -> files.Stored | None:
        """None if the file is missing or damaged. The caller then repeats the test."""
        with suppress(InputError):
            return files.read(self._file(part, key, period), "sweep")
        return None

    def write(self, part: str, key: str, period: Period, stored: files.Stored) -> None:
        files.write(self._file(part, key, period), stored)

    def count_trials(self) -> int:
        return len(self._dates("trials"))

    def count_looks(self, period: Period) -> int:
        """How many stored holdouts and trials cover any of the period's dates."""
        seen = self._dates("holdouts") + self._dates("trials")
        return sum(start < period.stop and period.start < stop for start, stop in seen)

    def write_holdout(self, key: str, period: Period, result: Result) -> Result:
        """Returns the result as a later sweep would read it, which is without its folds."""
        if is_built_in(result.model):
            result.model.save(self.model_file(key))
        parts = result.by_symbol
        if isinstance(result, PortfolioResult):
            *series, level = result.curve
            arrays = dict(zip(Curve._fields, series, strict=False))
            inner = {str(place): _stored(part) for place, part in enumerate(parts.values())}
            stored = files.Stored("holdout", {"margin level": level}, arrays, inner)
        else:
            stored = _stored(result)
        self.write("holdouts", key, period, stored)
        return _whole({name: Result(p.record, p.ledger) for name, p in parts.items()}, stored)

    def read_holdout(self, key: str, period: Period, strategy: Any) -> Result | None:
        """For a user's own strategy, the result's model is the untrained `strategy`."""
        if not (stored := self.read("holdouts", key, period)):
            return None
        walk = period.walk(strategy)
        if is_built_in(model := walk.strategy):
            if not self.model_file(key).is_file():
                return None  # it was moved away, and the same test makes it again
            model = load(self.model_file(key))
        if isinstance(walk, Walk):
            return _restored(stored, walk, model)
        pairs = zip(walk.parts.items(), stored.parts.values(), strict=True)
        return _whole({n: _restored(part, own, model[n]) for (n, own), part in pairs}, stored)

    def model_file(self, key: str) -> Path:
        return self.path / "models" / f"{key}{_SUFFIX}"

    def write_table(self, name: str, rows: Sequence[Mapping[str, Any]]) -> None:
        with (
            files.replacing(self.path / name) as partial,
            partial.open("w", encoding="utf-8-sig", errors="replace", newline="") as file,
        ):
            writer = csv.writer(file, quoting=csv.QUOTE_NONNUMERIC)
            writer.writerows([list(rows[0]), *(map(_cell, row.values()) for row in rows)])

    def _file(self, part: str, key: str, period: Period) -> Path:
        # The dates are in the name, so that counting opens nothing and a damaged file still counts.
        return self.path / part / f"{key}_{period.start}_{period.stop}{_SUFFIX}"

    def _dates(self, part: str) -> list[tuple[int, int]]:
        names = (_NAME.fullmatch(file.name) for file in (self.path / part).iterdir())
        return [(int(name[1]), int(name[2])) for name in names if name]


def _stored(result: Result) -> files.Stored:
    """The result of one symbol, without its bars, its broker and its model."""
    ledger = {f.name: getattr(result.ledger, f.name) for f in dataclasses.fields(Ledger)}
    deals, _, record = ledger.pop("deals"), ledger.pop("symbol"), result.record
    arrays = {n: ledger.pop(n) for n in list(ledger) if isinstance(ledger[n], np.ndarray)}
    arrays |= {f"deals.{name}": deals[name] for name in deals.dtype.names}
    facts = {"ledger": ledger, "deals": deals.dtype.names, "spread": record.mean_spread}
    facts["record"] = {
        name: getattr(record, name) for name in ("unproven", "abstained", "on_ticks")
    }
    facts["columns"] = sorted(record.columns)
    return files.Stored("holdout", facts, arrays | {"in_sample": result.in_sample})


def _restored(stored: files.Stored, walk: Walk, model: Any) -> Result:
    facts, arrays = stored.settings, dict(stored.arrays)
    columns = [arrays.pop(f"deals.{name}") for name in facts["deals"]]
    deals = np.asarray(np.rec.fromarrays(columns, names=facts["deals"]))
    known = walk.bars[walk.first :], walk.broker, facts["spread"], arrays.pop("in_sample")
    more = facts["record"] | {"columns": frozenset(facts["columns"])}
    return Result(
        Record(*known, model, walk.bars, **more),
        Ledger(walk.broker.symbol, deals, **facts["ledger"] | arrays),
    )


def _whole(parts: dict[str, Result], stored: files.Stored) -> Result:
    if not stored.parts:
        return next(iter(parts.values()))
    curve = Curve(**stored.arrays, min_margin_level_pct=stored.settings["margin level"])
    return ModelsResult(parts, curve)


def _cell(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula, also after another separator."""
    if isinstance(value, Real):
        return value if value == value else ""
    return re.sub(r"(^|[;\t\r\n])(?=[\s\"]*[=+\-@])", r"\1'", "" if value is None else str(value))
