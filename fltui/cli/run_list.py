"""Implements `fltui runs`."""

from enum import StrEnum
from itertools import islice
from typing import TYPE_CHECKING, Annotated

import typer
from rich.text import Text

from fltui.cli import completion, options, references
from fltui.cli.activity import doing
from fltui.cli.output import out, print_json, print_table, say, warn
from fltui.cli.run_cells import rounds_cell, score_cell, score_heading, time_cell, time_heading
from fltui_core.common.errors import InputError
from fltui_core.store.reader import list_runs
from fltui_core.store.sweeps import Sweep, list_sweeps
from fltui_core.watch.run_list import swept

if TYPE_CHECKING:
    from fltui_core.store.listing import ListedRun

_WIDTH_FOR_ENGINE = 100


class Status(StrEnum):
    RUNNING = "running"
    COMPLETED = "completed"
    STOPPED = "stopped"
    INTERRUPTED = "interrupted"
    FAILED = "failed"
    DAMAGED = "damaged"


@doing("Reading the runs")
def runs(
    words: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[WORD]...",
            help="Keep the runs that have every word in their id, name, method, data or sweep keys.",
        ),
    ] = None,
    names: Annotated[
        list[str] | None, typer.Option("--name", metavar="NAME", help="Keep the runs with this name.")
    ] = None,
    statuses: Annotated[
        list[Status] | None,
        typer.Option("--status", metavar="STATUS", help=f"Keep the runs with this status: {', '.join(Status)}."),
    ] = None,
    algorithms: Annotated[
        list[str] | None, typer.Option("--algorithm", metavar="NAME", help="Keep the runs of this algorithm.")
    ] = None,
    datasets: Annotated[
        list[str] | None, typer.Option("--dataset", metavar="NAME", help="Keep the runs on this dataset.")
    ] = None,
    sweep: Annotated[
        str | None,
        typer.Option("--sweep", metavar="SWEEP", help="Keep the runs of this sweep.", autocompletion=completion.runs),
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="Keep the runs that began since then: 12h, 7d or 2026-03-01.")
    ] = None,
    before: Annotated[str | None, typer.Option(metavar="WHEN", help="Keep the runs that began before then.")] = None,
    last: Annotated[
        int | None, typer.Option(min=1, max=10**6, metavar="N", help="Keep only the newest N runs.")
    ] = None,
    as_json: options.JsonOption = False,
) -> None:
    """List the runs, oldest first, and the sweeps.

    A run whose files are missing or corrupt is marked as damaged.

    A NAME may have wildcards, as in 'fed*'. Repeat an option that takes a NAME or a STATUS to allow several.
    """
    from fltui_core.store.listing import RunFilter, parse_moment

    wanted = RunFilter(
        words=words or (),
        names=names or (),
        statuses=statuses or (),
        algorithms=algorithms or (),
        datasets=datasets or (),
        sweep=None if sweep is None else references.sweep(sweep),
        since=parse_moment("--since", since),
        before=parse_moment("--before", before),
    )
    listed = list(islice(wanted.newest_first(), last))[::-1]
    if as_json:
        _print_as_json(listed, with_unreadable=Status.DAMAGED in wanted.statuses)
    else:
        if listed:
            _print_runs(listed)
        elif list_runs():
            say("No run matches. `fltui runs` lists them all.")
        else:
            say("There are no runs yet. Start one with `fltui demo` or `fltui run`.")
        is_filtered = last or wanted != RunFilter()
        _print_sweeps(_sweeps_of(listed, wanted.sweep) if is_filtered else list_sweeps())
    for each in listed:
        if each.problem:
            warn(f"{each.run.id} is damaged: {each.problem}." if each.summary else each.problem)


def _print_as_json(listed: list["ListedRun"], with_unreadable: bool) -> None:
    """A run without a summary lacks the usual fields, so only a program that asks for damaged runs gets its row."""
    for each in listed:
        if each.summary:
            print_json(each.summary | {"damage": each.problem})
        elif with_unreadable:
            print_json({"run_id": each.run.id, "name": each.name, "status": each.status, "damage": each.problem})


def _print_runs(listed: list["ListedRun"]) -> None:
    summaries = [each.summary for each in listed if each.summary]
    figures = ["rounds", score_heading(summaries), time_heading(summaries)]
    has_engine = out.width >= _WIDTH_FOR_ENGINE
    rows = []
    for each in listed:
        summary = each.summary
        row: list[object] = [each.run.id, _name(each), Text(each.status, "red") if each.problem else each.status]
        if has_engine:
            row.append(summary and summary["engine"])
        if summary:
            row += [rounds_cell(summary), score_cell(summary, figures[1]), time_cell(summary, figures[2])]
        rows.append(row)
    print_table(["run", "name", "status", *(["engine"] if has_engine else []), *figures], rows, right=figures)


def _name(listed: "ListedRun") -> str | None:
    record = listed.record
    if not (record and record.sweep_id):
        return listed.name
    parts = [record.name, "trial" if record.is_trial else "", swept(record.sweep_values)]
    if record.may_go_on and listed.status == "completed":
        parts.append("(stopped early)")
    return " ".join(filter(None, parts))


def _sweeps_of(listed: list["ListedRun"], chosen: Sweep | None) -> list[Sweep]:
    if chosen:
        return [chosen]
    ids = {each.record.sweep_id for each in listed if each.record}
    return [sweep for sweep in list_sweeps() if sweep.id in ids]


def _print_sweeps(sweeps: list[Sweep]) -> None:
    rows: list[list[object]] = []
    with doing("Reading the sweeps"):
        for sweep in sweeps:
            try:
                summary = sweep.summary()
            except InputError as error:
                warn(error)
                rows.append([sweep.id, None, Text("unreadable", "red")])
            else:
                counts = f"{summary['runs_completed']}/{summary['runs']}"
                rows.append([sweep.id, summary["name"], summary["status"], counts])
    if rows:
        out.print()
        print_table(["sweep", "name", "status", "runs"], rows, right=["runs"])
