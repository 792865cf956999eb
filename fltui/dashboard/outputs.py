"""The files that the dashboard can write about runs and sweeps. `fltui report` and `fltui export` write them."""

import subprocess
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

from fltui.dashboard.commands import FLTUI, child_environment
from fltui_core.common.errors import FltuiError, InputError
from fltui_core.common.files import replacing
from fltui_core.common.words import file_name
from fltui_core.store.reader import Run
from fltui_core.store.sweeps import Sweep

_COLUMNS = 75  # of the form that shows what a command has said
_TABLES = {
    "rounds": "A row for each round",
    "clients": "A row for each client's task",
    "metrics": "Every metric in every round",
    "samples": "The sensors' readings",
}


class Output(NamedTuple):
    about: str
    path: str  # the usual one
    write: Callable[[Path, Sequence[str]], str]  # It takes the user's options too, and returns what to tell them.
    replaces: bool = True  # a file that is already there


def reports(targets: Sequence[Run | Sweep]) -> list[Output]:
    return [
        Output("A page with every table and figure", "report", partial(_write, targets, "report --out")),
        Output(
            "The same, with PDF figures for a paper", "paper", partial(_write, targets, "report --style=paper --out")
        ),
    ]


def exports(target: Run | Sweep) -> list[Output]:
    """Returns what can be exported. It reads the store."""

    def export(about: str, path: str, option: str) -> Output:
        return Output(about, path, partial(_write, [target], f"export {option}"))

    if isinstance(target, Sweep):
        manifest = target.manifest()
        stem = file_name(manifest.name) or "sweep"
        outputs = []
        if manifest.race and not target.is_bundle:
            advice = partial(_write_advice, target)
            outputs.append(Output("The advised method, as a scenario to run", f"{stem}-advised.toml", advice, False))
    else:
        stem = file_name(target.record().name) or "run"
        outputs = [
            export("The model as ONNX, ready to use elsewhere", f"{stem}.onnx", "--model"),
            export("The model's weights, for PyTorch", f"{stem}.pt", "--model"),
            export("Its predictions on the test set, as CSV", f"{stem}-predictions.csv", "--predictions"),
            *(
                Output(f"{about}, as CSV", f"{stem}-{table}.csv", partial(_write_table, target, table))
                for table, about in _TABLES.items()
            ),
            export("What the devices did, as a conditions file", f"{stem}-conditions.csv", "--conditions"),
        ]
    return [
        *outputs,
        export("A bundle, to hand it on", f"{stem}.zip", "--bundle"),
        export("Event files for TensorBoard", "tensorboard", "--format=tensorboard --out"),
    ]


def _write(targets: Sequence[Run | Sweep], command: str, path: Path, options: Sequence[str]) -> str:
    """`command` ends with the option that takes the path."""
    *words, option = command.split()
    done = _run([*words, f"{option}={path}", *options], targets, subprocess.PIPE)
    written = f"Wrote {done.stdout}" if done.stdout else ""  # `report` prints only its page's path.
    return f"{written}{done.stderr}".strip()


def _write_table(run: Run, table: str, path: Path, options: Sequence[str]) -> str:
    with replacing(path) as file:
        _run(["export", f"--table={table}", *options], [run], file)
    return f"Wrote {path}."


def _write_advice(sweep: Sweep, path: Path, options: Sequence[str]) -> str:
    from fltui_core.reports.winner import write_winner
    from fltui_core.results.advice import Advice
    from fltui_core.results.race import race_of

    if options:
        raise InputError("The advised scenario takes no options.")
    race = race_of(sweep)
    if not (race and race.suggestion):
        raise InputError("No method has a score yet, so there is nothing to advise.")
    written = write_winner(Advice(race).scenario, sweep.id, path)
    return f"Wrote {written}. To train it, choose it as the scenario of a new run.\n{race.verdict}"


def _run(
    arguments: Sequence[str], targets: Sequence[Run | Sweep], stdout: int | IO[bytes]
) -> subprocess.CompletedProcess[str]:
    references = [each.id if isinstance(each, Sweep) and not each.is_bundle else str(each.path) for each in targets]
    done = subprocess.run(
        [*FLTUI, *arguments, "--", *references],
        stdin=subprocess.DEVNULL,
        stdout=stdout,
        stderr=subprocess.PIPE,
        env=child_environment(_COLUMNS),
        encoding="utf-8",
        errors="replace",
    )
    if done.returncode:
        raise FltuiError(done.stderr.strip() or f"`fltui {arguments[0]}` failed, and did not say why.")
    return done
