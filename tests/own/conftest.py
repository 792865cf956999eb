import shutil
from pathlib import Path

import pytest


@pytest.fixture
def examples(tmp_path):
    """A copy of them in the test's own folder."""
    shutil.copytree(Path(__file__).parents[2] / "examples", tmp_path, dirs_exist_ok=True)
