"""Sums over all of a run's tasks. A large run saves them when it ends, so that comparing many such runs is quick.

The file only saves time. It is ignored once the database has changed, and a run without it gives the same answers.
"""

import json
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from fltui_core.common.errors import InputError
from fltui_core.common.files import write_json

Rows = list[dict[str, Any]]

_FILE = "totals.json"
_LEAST_BYTES = 1_000_000  # A smaller database is summed in a few milliseconds.

CLIENT_MEANS = ("train_s", "mem_pct", "gpu_pct", "cpu_pct", "exchange_s", "wait_s", "transfer_s")
_SUMMED = (*CLIENT_MEANS, "samples", "steps", "train_s_squared", "transfer_s_squared")

# The OFFSET keeps SQLite from working out exchange_s once for each aggregate.
WORK = f"""
SELECT device, device_type, model, count(*) AS client_rounds,
    {", ".join(f"total({column}) AS {column}, count({column}) AS {column}_count" for column in _SUMMED)}
FROM (
    SELECT device, device_type, model, samples, steps, train_s, mem_pct, gpu_pct, cpu_pct, exchange_s, wait_s,
        download_s + upload_s AS transfer_s, train_s * train_s AS train_s_squared,
        (download_s + upload_s) * (download_s + upload_s) AS transfer_s_squared
    FROM clients_table WHERE status = 'ok' AND round <= ? LIMIT -1 OFFSET 0
) GROUP BY device, model"""
READINGS = """
SELECT device, avg(power_w) AS power_w, avg(temp_c) AS temp_c, max(temp_c) AS peak_temp_c
FROM device_rounds WHERE round <= ? GROUP BY device"""
NOT_MERGED = "SELECT status, count(*) AS n FROM tasks WHERE status != 'ok' GROUP BY status"
FLAGS = """
SELECT device, flags FROM tasks JOIN assignments USING (client) WHERE flags != ''
UNION SELECT device, flags FROM device_rounds WHERE flags != ''"""
FAILING_CLIENTS = """
SELECT client, device, error, max(round) FROM tasks JOIN assignments USING (client)
WHERE status IN ('failed', 'lost', 'rejected')
AND client NOT IN (SELECT client FROM tasks WHERE status = 'ok') GROUP BY client"""


def save_totals(database: Path, query: Callable[[str, Sequence[object]], Rows]) -> None:
    """Saves the sums of a database that has just been closed. A failure costs nothing but time later."""
    with suppress(OSError, InputError):
        stamp = _stamp(database)
        if stamp is None:
            return
        [last] = query("SELECT count(*) AS rounds FROM rounds", [])
        asked: list[tuple[str, list[int]]] = [(sql, [last["rounds"]]) for sql in (WORK, READINGS)]
        asked += [(sql, []) for sql in (NOT_MERGED, FLAGS, FAILING_CLIENTS)]
        answers = {_key(sql, parameters): json.dumps(query(sql, parameters)) for sql, parameters in asked}
        write_json(database.with_name(_FILE), {"database": stamp, "answers": answers})


def saved_totals(database: Path, sql: str, parameters: Sequence[object]) -> Rows | None:
    """Returns the saved answer to a query, or None if there is none for the database as it is now."""
    with suppress(OSError, ValueError, LookupError, TypeError):
        saved = json.loads(database.with_name(_FILE).read_bytes())
        if saved["database"] == _stamp(database):
            return list(json.loads(saved["answers"][_key(sql, parameters)]))
    return None


def _key(sql: str, parameters: Sequence[object]) -> str:
    return f"{sql} {list(parameters)}"


def _stamp(database: Path) -> list[int] | None:
    """Returns what changes with any write. It is None for a small database, and for one that is open for writing."""
    status = database.stat()
    if status.st_size < _LEAST_BYTES or Path(f"{database}-wal").exists():
        return None
    return [status.st_size, status.st_mtime_ns]
