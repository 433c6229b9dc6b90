"""`Journal`: all that a trader keeps in its folder, in one SQLite file that survives a crash."""

import dataclasses
import json
import sqlite3
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import date, timedelta
from pathlib import Path
from typing import Any

import numpy as np

from neurotrade.market import times
from neurotrade.runtime.errors import InputError, explain
from neurotrade.trading.account import Account, Position, WaitingOrder
from neurotrade.trading.decision import Decision
from neurotrade.trading.pending import PendingOrder

_FILE, _LOCK = "journal.sqlite", "lock"
_VERSION = 1
_TABLES = f"""
    CREATE TABLE IF NOT EXISTS states (kind, symbol, content, PRIMARY KEY (kind, symbol));
    CREATE TABLE IF NOT EXISTS records (kind, symbol, content);
    PRAGMA user_version = {_VERSION};
"""
DURABILITY = "FULL"  # a request's record must be on the disk before the request is sent


class Journal:
    """The journal has states and records. A new state replaces the old one, and records only grow.

    A writer takes a lock, which the system frees when the process ends in any way.
    """

    def __init__(self, folder: Path, writes: bool) -> None:
        self.folder, self._open = folder, list[sqlite3.Connection]()
        self._written: dict[tuple[str, str], str] = {}
        if not (writes or (folder / _FILE).is_file()):
            raise InputError(f"{folder} is not the folder of a trader, because it has no {_FILE}.")
        try:
            with self._explained():
                if writes:
                    folder.mkdir(parents=True, exist_ok=True)
                    self._lock()
                self._database = self._connect(_FILE, 60)
                if self._database.execute("PRAGMA user_version").fetchone()[0] > _VERSION:
                    raise InputError(f"A newer neurotrade wrote {folder}. Upgrade to use it.")
                if writes:
                    self._database.executescript(f"PRAGMA synchronous = {DURABILITY}; {_TABLES}")
        except BaseException:
            self.close()
            raise

    def state(self, kind: str, symbol: str = "") -> Any:
        return next(self._select("states", kind, symbol), None)

    def keep(self, kind: str, symbol: str, content: Any) -> None:
        if (text := to_json(content)) != self._written.get((kind, symbol)):
            with self._explained(), self._database as database:
                database.execute("REPLACE INTO states VALUES (?, ?, ?)", (kind, symbol, text))
            self._written[kind, symbol] = text

    def records(self, kind: str, symbol: str) -> Iterator[Any]:
        return self._select("records", kind, symbol)

    def append(self, kind: str, symbol: str, contents: Iterable[Any]) -> None:
        """Writes all the records, or none after a failure."""
        if rows := [(kind, symbol, to_json(content)) for content in contents]:
            with self._explained(), self._database as database:
                database.executemany("INSERT INTO records VALUES (?, ?, ?)", rows)

    def clear_unless(self, kind: str) -> None:
        """Forget everything, unless there is a record of this kind."""
        with self._explained(), self._database as database:
            if not database.execute("SELECT 1 FROM records WHERE kind = ?", (kind,)).fetchone():
                database.execute("DELETE FROM records")
                database.execute("DELETE FROM states")

    def close(self) -> None:
        while self._open:
            self._open.pop().close()

    __del__ = close

    def _select(self, table: str, kind: str, symbol: str) -> Iterator[Any]:
        """The rows are read at once, so that no lock is held. They are decoded one at a time."""
        query = f"SELECT content FROM {table} WHERE kind = ? AND symbol = ? ORDER BY rowid"
        with self._explained():
            rows = self._database.execute(query, (kind, symbol)).fetchall()
            for (text,) in rows:
                yield json.loads(text)

    def _connect(self, name: str, patience: float) -> sqlite3.Connection:
        self._open.append(sqlite3.connect(self.folder / name, patience, check_same_thread=False))
        return self._open[-1]

    def _lock(self) -> None:
        """SQLite has the file locks of every system, and they also hold within one process."""
        try:
            self._connect(_LOCK, 0).execute("BEGIN EXCLUSIVE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(
                f"Another trader is using the folder {self.folder}. Stop that trader, or give "
                "this trader another folder."
            ) from error

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error, json.JSONDecodeError) as error:
            cause = explain(error) if isinstance(error, OSError) else f"{error}."
            raise InputError(f"Cannot use the trader's folder {self.folder}: {cause}") from error


def to_json(content: Any) -> str:
    return json.dumps(content, default=_plain)


def decision_from(stored: dict[str, Any]) -> Decision:
    pending: dict[str, Any] = {"pending": [PendingOrder(**one) for one in stored["pending"]]}
    return Decision(**stored | pending)


def account_from(stored: dict[str, Any]) -> Account:
    positions = (Position(*one) for one in stored["positions"])
    orders = (WaitingOrder(*one) for one in stored["orders"])
    timed: dict[str, Any] = {
        "positions": tuple(one._replace(time=np.datetime64(one.time)) for one in positions),
        "orders": tuple(
            one._replace(expires=one.expires and np.datetime64(one.expires)) for one in orders
        ),
    }
    return Account(**stored | timed)


def _plain(value: Any) -> Any:
    if isinstance(value, np.datetime64 | date):
        return str(value)
    if isinstance(value, np.timedelta64 | timedelta):
        return f"{times.parse_duration(value)}s"
    if isinstance(value, np.generic | np.ndarray):
        return value.tolist()
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    raise InputError(f"A trader keeps numbers, text and times, but it was given {value!r:.60}.")
