"""Has a board import the packages and the user's files that a run will need there."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass

from fltui_core.deploy.board_facts import Ran, TrainingCheck, ask
from fltui_core.remote.board import Board
from fltui_core.remote.device_commands import Problem


@dataclass(frozen=True)
class BoardCode:
    """A class or a function of the user's that runs on the boards, with the text of the files that it needs."""

    reference: str  # such as net.py:build
    files: dict[str, str]


class _Imported(Ran):
    last: str  # the package or the file that it came to last


def package_problems(board: Board, trial: TrainingCheck, packages: Sequence[str]) -> list[Problem]:
    """Returns a problem if one of these installed packages cannot be imported."""
    fix = f"It must suit torch {trial.torch} and the NumPy there. Remove or replace it, and deploy again."
    return _problems(board, trial, packages, [], fix)


def code_problems(board: Board, trial: TrainingCheck, code: Sequence[BoardCode]) -> list[Problem]:
    """Returns a problem if one of the user's files cannot be loaded."""
    fix = f"Write it for that Python, and install what it imports for {trial.python}."
    return _problems(board, trial, [], code, fix)


def _problems(
    board: Board, trial: TrainingCheck, packages: Sequence[str], code: Sequence[BoardCode], fix: str
) -> list[Problem]:
    if not (trial.passed and trial.platform and (packages or code)):
        return []
    board.progress(f"importing {', '.join([*packages, *(part.reference for part in code)])}")
    ran = ask(board, _Imported, "imports", python=trial.python, packages=list(packages), code=list(map(asdict, code)))
    if not ran.status:
        return []
    message = f"{ran.last:.100} cannot be imported in Python {trial.platform.python}. {ran.ending}"
    if "libsndfile" in ran.output:  # The wheels of soundfile for older boards do not bring it.
        return [Problem(f"{message} It needs: sudo apt install libsndfile1", "Install that, and deploy again.")]
    return [Problem(message, fix)]
