"""Holds the passwords, passphrases and host keys that the user has entered or confirmed, in memory only."""

import json
from dataclasses import asdict, dataclass, field
from typing import Self


@dataclass(repr=False, eq=False)
class Access:
    """The credentials that a process without a terminal needs to log in again.

    It holds secrets, so pass it to another process only through a pipe.
    """

    passwords: dict[str, str] = field(default_factory=dict)  # by account
    passphrases: dict[str, str] = field(default_factory=dict)  # by key file
    host_keys: dict[str, str] = field(default_factory=dict)  # by route; known_hosts may be read-only or /dev/null
    openssh_accounts: list[str] = field(default_factory=list)  # where `ssh` may take the place of paramiko

    def dumps(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def loads(cls, text: str) -> Self:
        return cls(**json.loads(text))
