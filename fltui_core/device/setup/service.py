"""Answers the server's requests, a line of JSON each, until it hangs up or asks for the agent."""

from __future__ import annotations

import importlib
import json
import sys
from pathlib import Path

from ..bootstrap import PACKAGE, tell


def serve(workdir: Path, code: Path) -> None:
    tell(result={"workdir": str(workdir)})
    request = json.loads(sys.stdin.buffer.readline())
    tell(result={})
    importlib.import_module(f"{PACKAGE}.agent").main(str(workdir) if request["cache"] else None)
