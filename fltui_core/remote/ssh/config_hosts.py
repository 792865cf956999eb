"""Lists the `Host` lines of an SSH configuration, which `ssh` has no way to print. Their settings are left to `ssh`."""

import glob
import os
import pwd
import re
import shlex
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path

from fltui_core.common.errors import InputError

_MAX_DEPTH = 16  # of Include, as in OpenSSH
_KEYWORD = re.compile(r"\s*(host|match|include)(?:\s*=\s*|\s+)(.*)", re.IGNORECASE)

Patterns = Sequence[str]


@dataclass(frozen=True)
class HostLine:
    patterns: Patterns
    within: tuple[Patterns, ...]  # The Host blocks in which its file is included. It applies only where they all do.

    @property
    def aliases(self) -> list[str]:
        """The patterns that name one host each."""
        return [pattern for pattern in self.patterns if not has_wildcard(pattern) and not pattern.startswith("!")]

    def applies_to(self, alias: str) -> bool:
        return all(matches(alias, patterns) for patterns in (self.patterns, *self.within))


def usual_config() -> Path:
    """Returns ~/.ssh/config. Like `ssh`, it asks the system for the home folder, and ignores $HOME."""
    return Path(pwd.getpwuid(os.getuid()).pw_dir, ".ssh/config")


def has_wildcard(pattern: str) -> bool:
    return "*" in pattern or "?" in pattern


def matches(alias: str, patterns: Patterns) -> bool:
    """Whether a pattern matches, and none that begins with `!` does."""
    matching = [pattern for pattern in patterns if fnmatchcase(alias, pattern.removeprefix("!").replace("[", "[[]"))]
    return bool(matching) and not any(pattern.startswith("!") for pattern in matching)


def host_lines(file: Path, within: tuple[Patterns, ...] = (), depth: int = 0) -> Iterator[HostLine]:
    """Yields the Host lines of `file` and of the files that it includes, in order."""
    if depth > _MAX_DEPTH:
        raise InputError(f"{file}: its Include lines go round in a loop.")
    block: tuple[Patterns, ...] = ()
    for number, line in enumerate(file.read_bytes().decode(errors="replace").split("\n"), 1):
        if not (setting := _KEYWORD.match(line)):
            continue
        keyword = setting[1].lower()
        if keyword == "match":  # Only ssh can tell where a Match applies.
            block = ()
            continue
        try:
            words = shlex.split(re.sub(r"(^|\s)#.*", "", setting[2]))
        except ValueError:
            raise InputError(f"{file}: line {number}: a quote is not closed.") from None
        if keyword == "host":
            block = (words,)
            yield HostLine(words, within)
        else:
            for included in _included_files(words):
                yield from host_lines(included, within + block, depth + 1)


def _included_files(patterns: Patterns) -> Iterator[Path]:
    folder = glob.escape(str(usual_config().parent))  # A relative path starts here, whichever file has it.
    for pattern in patterns:
        found = map(Path, sorted(glob.glob(os.path.join(folder, os.path.expanduser(pattern)))))
        yield from (path for path in found if path.is_file())
