"""Results by content, and what jobs have cost, kept across runs. It is disposable, so no fault in it stops a run."""

from __future__ import annotations

import contextlib
import json
import sqlite3
import time
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from hyperagents.spec.scores import Outcome

FILE = "cache-1.sqlite"  # another format would have another name
KEPT_DAYS = 30  # a hosted model can change under its name
_SCHEMA = """
    pragma journal_mode = wal; pragma synchronous = off;
    create table if not exists outcomes (key text, run text, at real, outcome text, sound int, primary key (key, run));
    create table if not exists rates (role text primary key, usd real, seconds real);
"""


class Cache:
    """The SQLite database of results and rates. Reading it creates nothing."""

    def __init__(self, folder: Path) -> None:
        self._path = folder / FILE
        self._connection: sqlite3.Connection | None = None

    def outcomes(self, keys: Sequence[str], except_run: str) -> dict[str, Outcome]:
        """The latest sound result for each key that has one."""
        query = "select key, outcome from outcomes where sound and run != ? and at > ? and key in"
        placeholders = ",".join("?" for _ in keys)
        query += f" ({placeholders}) order by at"
        with contextlib.suppress(ValueError):
            rows = self._read(query, [except_run, _oldest(), *keys])
            return {key: Outcome.model_validate(json.loads(text)) for key, text in rows}
        return {}

    def keep(self, run: str, outcomes: Mapping[str, Outcome]) -> None:
        """Store a run's results. They are not served until `settle` calls them sound."""
        rows = [(key, run, time.time(), json.dumps(outcome.model_dump())) for key, outcome in outcomes.items()]
        self._write("insert or replace into outcomes values (?, ?, ?, ?, 0)", rows)

    def settle(self, run: str, sound: bool) -> None:
        """Start serving a run's results if they are known to be sound, and otherwise delete them. Old ones go too."""
        self._write("update outcomes set sound = 1 where run = ? and not sound", [(run,)] if sound else [])
        self._write("delete from outcomes where (run = ? and not sound) or at < ?", [(run, _oldest())])

    def rate(self, role: str) -> tuple[float | None, float] | None:
        """Dollars and seconds for one task run or proposal, when last measured."""
        return next(iter(self._read("select usd, seconds from rates where role = ?", [role])), None)

    def keep_rate(self, role: str, usd: float | None, seconds: float) -> None:
        self._write("insert or replace into rates values (?, ?, ?)", [(role, usd, seconds)])

    def close(self) -> None:
        if self._connection:
            self._connection.close()
        self._connection = None

    def _read(self, query: str, values: Sequence[object]) -> list[Any]:
        try:
            if not self._connection and not self._path.exists():
                return []
            return self._open().execute(query, values).fetchall()
        except (sqlite3.Error, OSError) as error:
            self._recover(error)
            return []

    def _write(self, query: str, rows: Iterable[Sequence[object]]) -> None:
        try:
            with self._open() as connection:
                connection.executemany(query, rows)
        except (sqlite3.Error, OSError) as error:
            self._recover(error)

    def _open(self) -> sqlite3.Connection:
        if not self._connection:
            self._path.parent.mkdir(exist_ok=True)
            self._connection = sqlite3.connect(self._path, timeout=1, check_same_thread=False)
            self._connection.executescript(_SCHEMA)
        return self._connection

    def _recover(self, error: Exception) -> None:
        """After an error, close the database, and delete it if it is corrupt."""
        self.close()
        if getattr(error, "sqlite_errorname", "").startswith(("SQLITE_CORRUPT", "SQLITE_NOTADB")):
            for path in self._path.parent.glob(f"{FILE}*"):
                with contextlib.suppress(OSError):
                    path.unlink()


def _oldest() -> float:
    """The time of the oldest result that may still be served."""
    return time.time() - KEPT_DAYS * 86_400
