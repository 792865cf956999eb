"""Makes the JSON Schemas with which editors complete and check scenarios and inventories."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomli
from pydantic import BaseModel

from fltui_core.algorithms.registry import ALGORITHMS
from fltui_core.inventory.devices import SHIPPED_TYPES, Device, InventoryFile
from fltui_core.scenario.datasets import DATASETS, ON_DEVICE
from fltui_core.scenario.models import MODELS
from fltui_core.scenario.schema import COMPRESSIONS, SELECTIONS, Scenario

Schema = dict[str, Any]

_DIALECT = "http://json-schema.org/draft-07/schema#"  # the newest that the usual TOML editors read
_ONE_OR_SEVERAL = ("columns", "inputs", "drop", "categories", "time", "normal", "missing_values", "real_values")
_SCALAR = {"type": ["string", "number"]}


def scenario_schema() -> Schema:
    schema = _schema_of(Scenario)
    texts = _texts("scenario")
    keys = schema["properties"]
    data = schema["properties"]["data"]["properties"]
    for key in _ONE_OR_SEVERAL:
        data[key] = {"type": ["array", "string", "number"], "items": _SCALAR}
    data["test"] = {"type": ["number", "string"], "exclusiveMinimum": 0, "exclusiveMaximum": 1}
    data["dataset"] = _suggesting([*DATASETS, ON_DEVICE])
    keys["model"]["properties"]["name"] = _suggesting(list(MODELS))
    keys["clients"]["properties"]["selection"] = _suggesting(list(SELECTIONS)) | {"default": "random"}
    keys["selection"] = {"type": "object", "properties": {"candidates": {"type": "integer", "minimum": 1}}}
    keys["network"]["properties"]["compression"] = _suggesting(list(COMPRESSIONS)) | {"default": "none"}
    ratio = {"type": "number", "exclusiveMinimum": 0, "maximum": 1}
    keys["compression"] = {"type": "object", "properties": {"ratio": ratio}}
    keys["train"]["properties"]["schedule"]["enum"].append("source")
    keys["algorithm"] = {
        "type": "object",
        "properties": {"name": _suggesting(list(ALGORITHMS)) | {"default": "fedavg"}},
    }
    whole = {"type": "integer"}
    keys["extends"] = {"type": "string"}
    keys["sweep"] = {"type": ["object", "array"]}
    keys["tune"] = {"type": "object", "properties": {"rounds": whole | {"minimum": 1}, "seed": whole | {"minimum": 0}}}
    keys["tune"]["properties"]["halving"] = {"type": "boolean", "default": True}
    _describe(schema, texts)
    _add_algorithms(keys["algorithm"], texts)

    settings = {
        key: value for key, value in _leaves(schema) if key.partition(".")[0] not in ("extends", "sweep", "tune")
    }
    lists = {
        key: {"type": "array", "items": value, "description": value["description"]} for key, value in settings.items()
    }
    keys["sweep"] |= {"properties": lists, "items": {"$ref": "#/properties/sweep"}}
    keys["tune"]["properties"] |= {k: v for k, v in lists.items() if k.startswith(("train.", "algorithm.", "model."))}
    # TOML also lets a key be written with its table's name, as in "train.lr" = 0.1.
    return {"$schema": _DIALECT, "title": "An fltui scenario", **schema, "patternProperties": {r"\.": {}}}


def inventory_schema() -> Schema:
    schema = _schema_of(InventoryFile)
    device = _schema_of(Device)
    device["properties"]["type"] |= _suggesting(list(SHIPPED_TYPES))
    device["properties"]["env"]["additionalProperties"] = {"type": ["string", "integer"]}
    keys = schema["properties"]
    keys["devices"]["items"] = device | {"required": ["name"]}
    keys["defaults"] = {}
    _describe(schema, _texts("inventory"))
    keys["defaults"] |= device | {"properties": {k: v for k, v in device["properties"].items() if k != "name"}}
    return {"$schema": _DIALECT, "title": "An fltui inventory", **schema}


def keys_within(schema: Schema) -> dict[str, Schema]:
    """Returns the keys of a table, or those of each table in a list or under names of the user's choice."""
    holders = (schema, schema.get("items"), schema.get("additionalProperties"))
    return next((each["properties"] for each in holders if isinstance(each, dict) and "properties" in each), {})


def _texts(file: str) -> dict[str, Any]:
    return dict(tomli.loads(Path(__file__).with_name("keys.toml").read_text(encoding="utf-8"))[file])


def _suggesting(names: list[str]) -> Schema:
    return {"anyOf": [{"enum": names}, {"type": "string"}]}


def _schema_of(table: type[BaseModel]) -> Schema:
    """Returns a table's schema without references or nulls. No key is required, as `extends` may bring it."""
    whole = table.model_json_schema()

    def plain(part: Schema) -> Schema:
        if "$ref" in part:
            return plain(whole["$defs"][part["$ref"].rpartition("/")[2]])
        found = {
            k: v for k, v in part.items() if k not in ("title", "description", "required", "$defs", "gt", "le", "ge")
        }
        if choices := [plain(choice) for choice in found.pop("anyOf", ()) if choice != {"type": "null"}]:
            found |= choices[0] if len(choices) == 1 else {"anyOf": choices}
        if "properties" in found:
            found |= {
                "properties": {k: plain(v) for k, v in found["properties"].items()},
                "additionalProperties": False,
            }
        found |= {
            key: plain(found[key]) for key in ("items", "additionalProperties") if isinstance(found.get(key), dict)
        }
        return {key: value for key, value in found.items() if value is not None}

    return plain(whole)


def _describe(schema: Schema, texts: dict[str, Any], prefix: str = "", owner: str = "") -> None:
    """Adds each key's description, and as `x-default` a default that needs words. Every key must have a text."""
    for key, value in keys_within(schema).items():
        text = texts.get(f"{prefix}{key} of {owner}") or texts[prefix + key]
        if isinstance(text, list):
            value.pop("default", None)
            value["x-default"], text = text
        value["description"] = text
        _describe(value, texts, f"{prefix}{key}.")


def _add_algorithms(table: Schema, texts: dict[str, Any]) -> None:
    """Offers the settings of all the algorithms, and allows only its own to one that is named."""
    table["allOf"] = []
    for name, entry in ALGORITHMS.items():
        own = _schema_of(entry.settings)
        own["properties"]["name"] = {}
        fields = entry.settings.model_fields.items()
        described = {f"algorithm.{key} of {name}": field.description for key, field in fields if field.description}
        _describe(own, texts | described, "algorithm.", name)
        table["allOf"].append({"if": {"properties": {"name": {"const": name}}, "required": ["name"]}, "then": own})
        for key, value in own["properties"].items():
            known = table["properties"].setdefault(key, {"description": value["description"]})
            if key != "name" and value["description"] not in known["description"]:
                known["description"] += f" For {name}: {value['description']}"


def _leaves(schema: Schema, prefix: str = "") -> Iterator[tuple[str, Schema]]:
    for key, value in schema["properties"].items():
        yield from _leaves(value, f"{prefix}{key}.") if "properties" in value else [(prefix + key, value)]
