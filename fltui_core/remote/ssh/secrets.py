"""What the user has told us, kept in memory only."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self


@dataclass(repr=False, eq=False)
class Access:
    """What a process with no terminal needs to log in again. It holds secrets: pass it on through a pipe only."""

    passwords: dict[str, str] = field(default_factory=dict)  # by account
    passphrases: dict[str, str] = field(default_factory=dict)  # by key file
    host_keys: dict[str, str] = field(default_factory=dict)  # by route; known_hosts may be read-only or /dev/null

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> Self:
        return cls(**json.loads(text))
