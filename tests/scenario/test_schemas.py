"""The JSON Schemas accept what fltui accepts, and catch the usual mistakes."""

import json
from pathlib import Path

import pytest
import tomli
from jsonschema import Draft7Validator

from fltui_core.reports.schemas import inventory_schema, scenario_schema

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def scenarios():
    Draft7Validator.check_schema(schema := scenario_schema())
    return Draft7Validator(schema)


def test_init_links_each_file_to_a_schema_that_accepts_it(fltui):
    fltui("init", "lab")
    files = list(Path("lab").rglob("*.toml"))
    assert len(files) > 30
    for file in files:
        schema = json.loads((file.parent / file.read_text().split("\n")[0].removeprefix("#:schema ")).read_text())
        Draft7Validator(schema).validate(tomli.loads(file.read_text()))
    assert json.loads(fltui("schema", "inventory").stdout) == inventory_schema()


def test_the_examples_and_every_released_key_are_accepted(scenarios):
    files = [*(ROOT / "examples").rglob("*.toml"), ROOT / "tests/released/every-key.toml"]
    for file in (file for file in files if file.stem not in ("pyproject", "inventory")):
        document = tomli.loads(file.read_text())
        inventory = {key: document.pop(key) for key in ("defaults", "devices", "types") if key in document}
        Draft7Validator(inventory_schema()).validate(inventory)
        assert not [error.message for error in scenarios.iter_errors(document)], file


@pytest.mark.parametrize(
    "mistake",
    [
        "round = 5",
        "train.learning_rate = 0.1",
        "train.lr = '0.1'",
        "network.bandwidth = 20",
        "round.deadline = '30'",
        "data.partition = 'noniid'",
        "algorithm = { name = 'fedavg', mu = 0.1 }",
        "algorithm = { name = 'fjord', levels = [2] }",
        "sweep = { 'train.lr' = 0.1 }",
        "sweep = [{ seed = ['a'] }]",
    ],
)
def test_a_mistake_is_caught(scenarios, mistake):
    assert not scenarios.is_valid(tomli.loads(mistake))


def test_an_inventory_is_checked():
    inventories = Draft7Validator(inventory_schema())
    hub = {"memory": "1GB", "power": {"idle": "1W", "train": "2.5 W"}}
    assert inventories.is_valid({"defaults": {"env": {"A": 1}}, "devices": [{"name": "a"}], "types": {"hub": hub}})
    for mistake in ({"devices": [{"host": "a"}]}, {"defaults": {"name": "a"}}, {"types": {"hub": {"ram": "1GB"}}}):
        assert not inventories.is_valid(mistake)
