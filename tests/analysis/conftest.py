import sqlite3
from contextlib import closing

import pytest

from fltui_core.store.reader import DATABASE


@pytest.fixture
def edit():
    """Runs SQL on a finished run, to give it readings that the writer does not."""

    def apply(run, script):
        with closing(sqlite3.connect(run.path / DATABASE)) as connection:
            connection.executescript(script)
        return run

    return apply
