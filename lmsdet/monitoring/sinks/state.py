"""What must outlast a kill: the events that the broker has not taken, and the alarms and visits that are open."""

import json
import logging
import sqlite3
import threading
import time
from itertools import count
from pathlib import Path

from lmsdet.monitoring.events import Event, is_live, new_id, to_json

log = logging.getLogger("lmsdet")

OUTBOX, OPEN = "outbox", "open"


class State:
    """An SQLite file whose name starts with `stem`. It is deleted when it is closed with nothing in it.

    Each process takes the first such file that no other holds. A disk that fails stops no alarm, and is reported.
    """

    def __init__(self, stem: Path) -> None:
        self._lock, self._failed = threading.Lock(), False
        try:
            stem.parent.mkdir(parents=True, exist_ok=True)
            self._path, self._database = _first_free(stem)
        except (OSError, sqlite3.Error) as error:
            log.warning("%s can't be used (%s), so nothing is kept through a kill.", stem, error)
            self._path, self._database = None, _connect(":memory:")

    def load(self, shelf: str) -> list[Event]:
        """In the order that they were put."""
        rows = self._execute("SELECT event FROM kept WHERE shelf = ? ORDER BY rowid", shelf)
        return [json.loads(text) for (text,) in rows]

    def put(self, shelf: str, key: str, event: Event) -> None:
        self._execute("INSERT OR REPLACE INTO kept VALUES (?, ?, ?)", shelf, key, to_json(event))

    def delete(self, shelf: str, key: str) -> None:
        self._execute("DELETE FROM kept WHERE shelf = ? AND key = ?", shelf, key)

    def close(self) -> None:
        empty = self._execute("SELECT count(*) FROM kept") == [(0,)]
        with self._lock:
            self._database.close()
        if empty and self._path:
            self._path.unlink(missing_ok=True)

    def _execute(self, statement: str, *values: str) -> list[tuple[str]]:
        with self._lock:
            try:
                return self._database.execute(statement, values).fetchall()
            except sqlite3.Error as error:
                if not self._failed:
                    log.error("%s can't be written (%s), so events may not outlast a kill.", self._path, error)
                self._failed = True
                return []


class OpenAlarms:
    """A sink that keeps each `start` and `enter` until its `end` or `leave`."""

    def __init__(self, state: State) -> None:
        self._state = state

    def write(self, event: Event) -> None:
        key = f"{event.get('alarm')} {event.get('track')}"
        if event["type"] in ("start", "enter"):
            self._state.put(OPEN, key, event)
        elif event["type"] in ("end", "leave"):
            self._state.delete(OPEN, key)

    def left_by_a_kill(self) -> list[Event]:
        """The events that close them, each `leave` before its `end`. How long they lasted after opening is unknown."""
        closing = []
        for opened in reversed(self._state.load(OPEN)):
            kind = "end" if opened["type"] == "start" else "leave"
            event = {"type": kind, "time": round(time.time(), 3) if is_live(opened) else opened["time"]}
            event |= {key: opened[key] for key in ("camera", "zone", "name", "track", "alarm") if key in opened}
            event |= {"count": 0} if kind == "leave" else {}
            duration = round(opened["time"] - opened["since"], 3)
            closing.append(event | {"reason": "killed", "duration": duration, "id": new_id()})
        return closing


def _first_free(stem: Path) -> tuple[Path | None, sqlite3.Connection]:
    numbers = count(1)
    while True:
        path = stem.with_name(f"{stem.name}-{next(numbers)}.sqlite")
        try:
            return path, _connect(str(path))
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise


def _connect(path: str) -> sqlite3.Connection:
    database = sqlite3.connect(path, timeout=0, autocommit=True, check_same_thread=False)
    try:
        database.executescript(
            "PRAGMA locking_mode = EXCLUSIVE; PRAGMA journal_mode = WAL; PRAGMA user_version = 1;"
            "CREATE TABLE IF NOT EXISTS kept (shelf TEXT, key TEXT, event TEXT, UNIQUE (shelf, key));"
        )
    except sqlite3.Error:
        database.close()
        raise
    return database
