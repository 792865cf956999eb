"""Writes a run's database. Only the holder of the run's lock may do so."""

import json
import sqlite3
import threading
import time
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from fltui_core.store.migrations import FORMAT_VERSION, current_schema, migrate, stored_version
from fltui_core.store.reader import BEFORE_RESUME, DATABASE, Row, Run
from fltui_core.store.totals import save_totals


class Store:
    """A thread-safe writer of a run's database.

    Samples and device states arrive often, so they wait in memory until `flush` is called.
    """

    def __init__(self, folder: Path) -> None:
        self._connection = sqlite3.connect(folder / DATABASE, timeout=30, check_same_thread=False)
        self._folder = folder
        self._before_resume = folder / BEFORE_RESUME
        self._lock = threading.RLock()
        self._pending_lock = threading.Lock()  # It is separate, so that a slow disk never delays a timed transfer.
        self._pending_rows: list[tuple[str, Row]] = []
        self._pending_devices: dict[str, Row] = {}
        self._connection.execute("PRAGMA journal_mode = WAL")
        if stored_version(self._connection):
            migrate(self._connection)
        else:
            schema = current_schema()
            self._connection.executescript(f"BEGIN; {schema} PRAGMA user_version = {FORMAT_VERSION}; COMMIT;")

    def set_meta(self, **values: Any) -> None:
        """Writes keys of the run's record, which `RunRecord` lists."""
        with self._transaction(durable=True):
            self._insert("meta", [{"key": key, "value": json.dumps(value)} for key, value in values.items()])

    def insert(self, tables: Mapping[str, Iterable[Row]]) -> None:
        """Commits rows to several tables at once, durably. Lists and dictionaries are stored as JSON."""
        with self._lock:
            with self._transaction(durable=True):
                self._write_pending()
                for table, rows in tables.items():
                    self._insert(table, rows)
            if "rounds" in tables:  # A resume that has finished a round can no longer be undone.
                self._before_resume.unlink(missing_ok=True)

    def set_data_sizes(self, by_client: Mapping[int, int]) -> None:
        with self._transaction(durable=False):
            pairs = [(samples, client) for client, samples in by_client.items()]
            self._connection.executemany("UPDATE assignments SET samples = ? WHERE client = ?", pairs)

    def add_sample(self, sample: Row) -> None:
        self.add_row("samples", sample)

    def add_row(self, table: str, row: Row) -> None:
        with self._pending_lock:
            self._pending_rows.append((table, row))

    def add_event(self, round_: int, level: str, message: str, device: str | None, detail: str | None) -> None:
        at = datetime.now(UTC).isoformat(timespec="seconds")
        event = {"at": at, "round": round_, "level": level, "device": device, "message": message, "detail": detail}
        self.add_row("events", event)

    def update_device(self, device: str, **columns: Any) -> None:
        with self._pending_lock:
            self._pending_devices.setdefault(device, {}).update(columns)

    def flush(self) -> None:
        with self._transaction(durable=False):
            self._write_pending()

    def discard_after(self, round_: int, ended_at: float) -> None:
        """Deletes what followed the round that a resume continues from. Events are kept, since they did happen."""
        with self._transaction(durable=True):
            for table in ("rounds", "tasks", "device_rounds", "scores", "metrics", "confusion"):
                self._connection.execute(f"DELETE FROM {table} WHERE round > ?", [round_])
            self._connection.execute(
                "DELETE FROM samples WHERE device IN (SELECT device FROM devices) AND time > ?", [ended_at]
            )
            self._discard_presence_after(ended_at)
            self._connection.execute("UPDATE devices SET first_flat_at = NULL WHERE first_flat_at > ?", [ended_at])
            self._connection.execute("DELETE FROM losses WHERE time > ?", [ended_at])

    def _discard_presence_after(self, time: float) -> None:
        """On a real clock, one row can hold changes from both sides of a round's end."""
        from fltui_core.store import presence  # It loads NumPy, which commands that only read must not wait for.

        rows = self._connection.execute("SELECT id, changes FROM presence WHERE latest > ?", [time]).fetchall()
        self._connection.execute("DELETE FROM presence WHERE latest > ?", [time])
        for row_id, packed in rows:
            changes = presence.unpacked(packed)
            earlier = changes[changes["time"] <= time]
            if len(earlier):
                row = {"id": row_id} | presence.row_of(earlier)
                self._connection.execute("INSERT INTO presence VALUES (:id, :latest, :changes)", row)

    def close(self, at_rest: bool = True) -> None:
        """Writes what is pending, and closes the database."""
        with self._lock:
            self.flush()
            if at_rest:
                leave_at_rest(self._connection)
            self._connection.close()
            if at_rest:
                save_totals(self._folder / DATABASE, Run(self._folder).query)

    @contextmanager
    def _transaction(self, durable: bool) -> Iterator[None]:
        with self._lock:
            self._connection.execute(f"PRAGMA synchronous = {'FULL' if durable else 'NORMAL'}")
            with self._connection:
                yield

    def _write_pending(self) -> None:
        with self._pending_lock:
            rows = self._pending_rows
            self._pending_rows = []
            devices = self._pending_devices
            self._pending_devices = {}
        for table, row in rows:
            self._insert(table, [row])
        for device, columns in devices.items():
            assignments = ", ".join(f"{column} = ?" for column in columns)
            self._connection.execute(f"UPDATE devices SET {assignments} WHERE device = ?", [*_values(columns), device])

    def _insert(self, table: str, rows: Iterable[Row]) -> None:
        for row in rows:
            marks = ", ".join("?" * len(row))
            self._connection.execute(
                f"INSERT OR REPLACE INTO {table} ({', '.join(row)}) VALUES ({marks})", _values(row)
            )


def leave_at_rest(connection: sqlite3.Connection) -> None:
    """Makes a database one plain file, which also opens on read-only and network filesystems."""
    for _ in range(200):
        with suppress(sqlite3.OperationalError):  # A reader has it open for an instant.
            connection.execute("PRAGMA busy_timeout = 10")
            connection.execute("PRAGMA journal_mode = DELETE")
            return
        time.sleep(0.01)


def _values(row: Row) -> list[Any]:
    return [json.dumps(value) if isinstance(value, dict | list) else value for value in row.values()]
