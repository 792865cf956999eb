"""Follows a run or a sweep to its end. It shows progress bars on a terminal, and plain lines elsewhere."""

import re
import time
from collections.abc import Callable
from contextlib import suppress

from rich import progress

from fltui.cli.activity import doing
from fltui.cli.output import err, say, warn
from fltui.cli.trial_progress import follow_trials
from fltui.text import printable
from fltui_core.common.errors import FltuiError
from fltui_core.common.units import format_duration
from fltui_core.device.reading.phrases import some_of
from fltui_core.store.folder import DamagedFile
from fltui_core.store.manifest import SweepEntry
from fltui_core.store.reader import Row, Run, runs_folder
from fltui_core.store.scoring import Scoring
from fltui_core.store.sweeps import Sweep
from fltui_core.store.undo import UNDONE, was_undone

POLL_S = 0.25
SIGN_OF_LIFE_S = 30
_ADMISSION_S = 20
_STYLES = {"warning": "yellow", "error": "red"}


def follow_run(run: Run, after_event: int = 0) -> None:
    columns = [
        progress.TextColumn("{task.description}", markup=False),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[note]}", markup=False),
    ]
    with progress.Progress(*columns, console=err, transient=True, disable=not err.is_terminal) as bars:
        summary = run.summary()
        scoring = run.scoring()
        is_private = bool(run.record().privacy)
        rounds = bars.add_task("rounds", total=summary["rounds"], note="")
        devices = bars.add_task("devices", total=1, note="")
        shown = summary["rounds_completed"] if after_event else 0
        alive = True
        began = time.monotonic()
        spoke_at = time.monotonic()
        while alive:
            alive = run.is_alive()
            events = run.events(after_event)
            after_event = events[-1]["id"] if events else after_event
            news = _merged(events) + run.query("SELECT * FROM rounds_table WHERE round > ?", [shown])
            for row in sorted(news, key=lambda row: row["round"]):
                if "message" in row:
                    _say_event(row)
                else:
                    shown = row["round"]
                    summary = run.summary()  # An app or early stopping may change the total.
                    say(_round_line(run, row, summary, scoring, is_private))
            if err.is_terminal:
                bars.update(rounds, completed=shown, total=summary["rounds"], note=f"{shown}/{summary['rounds']}")
                bars.update(devices, **_activity(run.devices()))
            elif news or not alive:
                began = spoke_at = time.monotonic()
            elif time.monotonic() - spoke_at > SIGN_OF_LIFE_S:
                spoke_at = time.monotonic()
                say(_sign_of_life(run.devices(), shown + 1, spoke_at - began))
            _pause_while_alive(run)


def follow_sweep(sweep: Sweep, on_run_end: Callable[[Run], None]) -> None:
    total = len(sweep.entries())
    trials = sweep.summary()["trials"]
    if trials:
        follow_trials(sweep, SIGN_OF_LIFE_S)
    for index in range(trials, total):
        with doing(f"Waiting for run {index + 1 - trials} of {total - trials}"):
            entry, run = _await_turn(sweep, index)
        values = ", ".join(f"{key} = {value}" for key, value in entry.values.items())
        if run or entry.error:
            heading = f"Run {index + 1 - trials} of {total - trials}"
            say(f"{heading}: {values}" if values else heading, "bold")
        tuning = run.record().tuning if run and not entry.error else None
        if tuning:
            say(f"Tuned to {', '.join(f'{key} = {value}' for key, value in tuning.winner.items())}.")
            for warning in tuning.warnings:
                warn(warning)
        if entry.error:
            say(f"Error: {entry.error}", "red")
        elif run:
            if run.is_alive():
                follow_run(run, after_event=last_event(run) if run.summary()["resumes"] else 0)
            elif was_undone(run) and run.summary()["status"] != "completed":
                say(f"{UNDONE} See why: fltui logs {run.id}", "yellow")
            on_run_end(run)
    sweep.wait()


def _await_turn(sweep: Sweep, index: int) -> tuple[SweepEntry, Run | None]:
    while True:
        alive = sweep.is_alive()
        entry = sweep.entries()[index]
        run = Run(runs_folder() / entry.run_id) if entry.run_id else None
        if entry.error or not alive or (run and _has_had_its_turn(sweep, run, index)):
            return entry, run
        _pause_while_alive(sweep)


def await_admission(run: Run, after_event: int) -> None:
    """Waits briefly before detaching, so that the boards can report that another run is using them."""
    began = time.monotonic()
    unanswered = "SELECT 1 FROM devices WHERE host IS NOT NULL AND state = 'starting' AND progress IS NULL LIMIT 1"
    while run.is_alive() and run.query(unanswered) and time.monotonic() - began < _ADMISSION_S:
        time.sleep(POLL_S)
    if run.query("SELECT 1 FROM devices WHERE state = 'lost' LIMIT 1"):
        with suppress(FltuiError):
            run.wait(timeout=2)
    for event in _merged(run.events(after_event)):
        if event["level"] != "info":
            _say_event(event)


def await_first_run(sweep: Sweep) -> None:
    """Waits, before detaching, until one of the sweep's runs has started. It says why if none can start."""
    while sweep.is_alive() and not any(entry.run_id or entry.job for entry in sweep.entries()):
        time.sleep(POLL_S)
    for error in dict.fromkeys(entry.error for entry in sweep.entries() if entry.error):
        say(f"Error: {error}", "red")


def _pause_while_alive(target: Run | Sweep) -> None:
    with suppress(FltuiError):
        target.wait(POLL_S)


def last_event(run: Run) -> int:
    return int(run.query("SELECT coalesce(max(id), 0) AS id FROM events")[0]["id"])


def _has_had_its_turn(sweep: Sweep, run: Run, index: int) -> bool:
    with suppress(DamagedFile):  # Its entry is about to get the error.
        return run.summary()["status"] in ("running", "completed") or sweep.manifest().position > index
    return False


def _merged(events: list[Row]) -> list[Row]:
    """Joins the events that say the same thing of several devices into one, which names them all."""
    groups: dict[tuple[object, ...], list[Row]] = {}
    for event in events:
        subject = event["device"] and re.match(rf"{re.escape(event['device'])}( \(client \d+\))? ", event["message"])
        rest = event["message"][subject.end() :] if subject else event["message"]
        groups.setdefault((event["round"], event["level"], bool(subject), rest, event["detail"]), []).append(event)
    merged = []
    for first, *others in groups.values():
        names = list(
            dict.fromkeys(event["device"] for event in others if event["device"] not in (None, first["device"]))
        )
        also = f" (Also {some_of(names, 8)}.)" if names else ""
        merged.append(first | {"message": first["message"] + also})
    return merged


def _sign_of_life(devices: list[Row], round_: int, seconds: float) -> str:
    is_starting = any(device["state"] == "starting" for device in devices)
    doing = "starting" if is_starting else f"in round {round_}"
    return f"Still {doing} after {format_duration(seconds)}: {_activity(devices)['note']}."


def _say_event(event: Row) -> None:
    detail = event["detail"] or ""
    advice = detail
    if detail.startswith("Traceback"):  # The user's own files are the only ones named without a folder.
        user_frames = re.findall(r'^  File "[^/<].*\n(?:    .*\n)*', detail, re.MULTILINE)
        advice = "".join(user_frames) + "See the whole traceback with `fltui logs`."
    say(f"{event['message']}\n{advice}" if advice else event["message"], _STYLES.get(event["level"], ""))


def _round_line(run: Run, row: Row, summary: Row, scoring: Scoring, is_private: bool) -> str:
    """Returns a round's progress line.

    It shows the headline metric, the loss, and the headline metric on validation data, where the round has them.
    """
    parts = [f"round {row['round']}/{summary['rounds']}"]
    headline = scoring.headline
    shown = [(scoring.label_of(m), scoring.split, m) for m in dict.fromkeys([headline, scoring.metric("loss")])]
    shown.append((f"validation {headline.label}", "validation", headline))
    for label, split, metric in shown:
        if (value := run.score_in(row["round"], metric.name, split)) is not None:
            parts.append(f"{label} {metric.text(value)}")
    if is_private and (epsilon := run.score_in(row["round"], "epsilon", "train")) is not None:
        parts.append(f"epsilon {epsilon:.3g} at delta {run.score_in(row['round'], 'delta', 'train'):g}")
    parts += [f"clients {row['clients_ok']}/{row['clients_ok'] + row['clients_failed']}"]
    return "  ".join([*parts, f"{format_duration(row['round_s'])} {summary['timing']}"])


def _activity(devices: list[Row]) -> Row:
    """Returns the devices' mean progress, and a note of how many devices are in each state."""
    states = [
        device["detail"] or "starting" if device["state"] == "starting" else device["state"] for device in devices
    ]
    shares = [_share_done(device) for device in devices]
    note = ", ".join(f"{states.count(state)} {state:.40}" for state in list(dict.fromkeys(states))[:4])
    return {"completed": sum(shares) / len(shares), "note": printable(note)}


def _share_done(device: Row) -> float:
    if device["state"] in ("starting", "train"):
        return device["progress"] or 0
    return device["state"] != "download"
