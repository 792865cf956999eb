"""`fltui data`: list datasets and fetch them."""

import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Annotated

import typer

from fltui.cli.activity import doing, hidden
from fltui.cli.output import err, print_table, print_text, say
from fltui.text import printable
from fltui_core.common.errors import FltuiError
from fltui_core.common.paths import data_home
from fltui_core.common.units import format_size
from fltui_core.scenario.datasets import DATASETS, dataset_info

_PLAIN_LINE_EVERY_S = 10

app = typer.Typer(no_args_is_help=True, help="List datasets and fetch them.")


@doing("Looking for the datasets")
def list_datasets() -> None:
    """Show the datasets, and which of them are on this machine."""
    from fltui_core.data.fetch import state_of

    rows = [
        (i.name, state_of(i), i.kind, "x".join(map(str, i.shape)), f"{i.classes:,}", i.credit, i.terms or None)
        for i in DATASETS.values()
    ]
    print_table(["dataset", "state", "kind", "shape", "classes", "credit", "terms"], rows, right=["classes"])
    say(f"Datasets are kept in {data_home()} (set FLTUI_DATA to change that).")


@doing("Loading the readers")
def fetch_datasets(
    names: Annotated[list[str], typer.Argument(metavar="DATASET...", help=f"Any of {', '.join(DATASETS)}.")],
) -> None:
    """Download or unpack datasets, and check that they can be read.

    A run fetches what it needs by itself.
    """
    from fltui_core.data.fetch import fetch
    from fltui_core.data.readers import read_corpus

    status = 0
    for info in [dataset_info(name) for name in dict.fromkeys(names)]:
        try:
            with doing(f"Fetching {info.name}"), fetch_progress() as progress:
                fetch(info, progress)
            with doing(f"Reading {info.name}"):
                corpus = read_corpus(info)
        except FltuiError as error:
            say(f"Error: {error}", "red")
            status = max(status, error.exit_status)
            continue
        training = "" if info.kind == "next-word" else f"{len(corpus.train):,} training and "
        terms = f"; {info.terms}" if info.terms else ""
        ready = f"{info.name} is ready: {training}{len(corpus.test):,} test samples ({info.credit}{terms})"
        print_text(ready)
    raise typer.Exit(status)


@contextmanager
def fetch_progress() -> Iterator[Callable[[str, int, int | None], None]]:
    """Yields a progress callback that shows a bar for each file, or occasional plain lines without a terminal."""
    if not err.is_terminal:
        yield _PlainProgress()
        return
    from rich import progress

    label = progress.TextColumn("{task.description}", markup=False)
    bars = progress.Progress(
        label, progress.BarColumn(), progress.DownloadColumn(), progress.TimeRemainingColumn(), console=err
    )
    tasks: dict[str, progress.TaskID] = {}
    shown = ExitStack()

    def show(name: str, done: int, total: int | None) -> None:
        if name not in tasks:
            if not tasks:
                shown.enter_context(hidden())
                shown.enter_context(bars)
            tasks[name] = bars.add_task(printable(name), total=total)
        bars.update(tasks[name], completed=done, total=total)

    with shown:
        yield show


class _PlainProgress:
    def __init__(self) -> None:
        self._printed_at: dict[str, float] = {}

    def __call__(self, name: str, done: int, total: int | None) -> None:
        now = time.monotonic()
        if name not in self._printed_at or done == total or now - self._printed_at[name] > _PLAIN_LINE_EVERY_S:
            self._printed_at[name] = now
            amounts = f"{format_size(done)} of {format_size(total)}" if total else format_size(done)
            say(f"{name}: {amounts}" if done or total else name)
