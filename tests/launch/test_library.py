"""`run_scenario` and `load_scenario` take a scenario in every form that a program would give."""

from pathlib import Path

import numpy as np
import pytest

from fltui_core import InputError, load_scenario, run_scenario
from tests.support.runs import SMALL, write_scenario


def test_a_dictionary_is_read_as_a_file_would_be():
    from_file = load_scenario(write_scenario("scenario.toml", seed=3, clients={"count": 2}))
    assert load_scenario(SMALL | {"seed": np.int64(3), "clients.count": 2}) == from_file
    assert load_scenario({"extends": Path("scenario.toml")}) == from_file


def test_a_dictionary_runs_with_tables_and_lists_as_settings():
    outages = [{"devices": "pi4-01", "first_round": 1}]
    [run] = run_scenario(SMALL, {"rounds": 1, "clients": {"count": 2}, "faults.outages": outages})
    assert run.summary()["status"] == "completed"
    assert [row["status"] for row in run.table("clients")] == ["dropped", "ok"]


def test_a_file_that_the_users_code_lacks_is_not_taken_for_a_full_disk():
    source = "from fltui_core import FedAvg\nclass Mine(FedAvg):\n    def merge(self, number, *given):\n"
    Path("mine.py").write_text(
        source + "        return open('absent') if number > 1 else super().merge(number, *given)"
    )
    [run] = run_scenario(SMALL, {"algorithm.name": "mine.py:Mine", "clients.count": 1, "data.partitions": 32})
    assert run.summary()["error"].startswith("Your code failed on the server")


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ([42], "a path, a shipped name or a dictionary"),
        ([SMALL, ["rounds=1"]], "settings must be a dictionary"),
        ([SMALL | {"sead": 1}], "Did you mean 'seed'"),
    ],
)
def test_anything_else_is_an_input_error(arguments, message):
    with pytest.raises(InputError, match=message):
        run_scenario(*arguments)
