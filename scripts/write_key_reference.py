"""Writes docs/reference/keys.md from the JSON Schemas. A test checks that the page is current."""

import json
from collections.abc import Iterator
from pathlib import Path

from fltui_core.reports.schemas import Schema, inventory_schema, keys_within, scenario_schema

PAGE = Path(__file__).parents[1] / "docs/reference/keys.md"
_WORDS = {"integer": "whole number", "string": "text", "boolean": "true or false", "object": "table", "array": "list"}
_BOUNDS = {"minimum": "at least", "exclusiveMinimum": "above", "maximum": "at most", "exclusiveMaximum": "below"}
_OPENING = """\
# Keys of scenarios and inventories

This page lists every key. [Scenarios](scenario.md) explains the file, its units and sweeps, and
[the inventory](inventory.md) explains selectors. A key with no default is off until you set it.

<!-- Do not edit this page. Edit fltui_core/reports/keys.toml, and run scripts/write_key_reference.py. -->
"""


def takes(value: Schema) -> str:
    if unit := value.get("x-unit"):
        return str(unit)
    if len(choices := value.get("enum", ())) in range(1, 9):
        return ", ".join(f"`{choice}`" for choice in choices)
    kinds = value.get("type") or [choice["type"] for choice in value.get("anyOf", ()) if "type" in choice]
    words = " or ".join(_WORDS.get(kind, kind) for kind in ([kinds] if isinstance(kinds, str) else kinds[:2]))
    bounds = [f"{word} {value[key]:,g}" for key, word in _BOUNDS.items() if abs(value.get(key, 1e6)) < 1e6]
    return ", ".join([words, *bounds])


def row(key: str, value: Schema, *more: str) -> str:
    given = value.get("default", "")
    shown = "" if given in ("", [], {}) else f"`{given}`" if isinstance(given, str) else json.dumps(given)
    return f"| {' | '.join([f'`{key}`', *more, takes(value), value.get('x-default', shown), value['description']])} |"


def rows(table: Schema, prefix: str = "") -> Iterator[str]:
    for key, value in keys_within(table).items():
        if "." not in key:
            yield row(prefix + key, value)
            yield from rows(value, f"{prefix}{key}.")


def algorithm_rows(table: Schema) -> Iterator[str]:
    yield row("name", table["properties"]["name"], "all")
    owners: dict[str, list[str]] = {}
    for case in table["allOf"]:
        for key, value in case["then"]["properties"].items():
            if key != "name":
                owners.setdefault(row(key, value, "OWNERS"), []).append(case["if"]["properties"]["name"]["const"])
    yield from (line.replace("OWNERS", ", ".join(f"`{name}`" for name in names)) for line, names in owners.items())


def section(title: str, about: str, lines: list[str], *more: str) -> list[str]:
    headings = ["Key", *more, "Takes", "Default", "Meaning"]
    return ["", f"## {title}", "", about, "", f"| {' | '.join(headings)} |", "|---" * len(headings) + "|", *lines]


def page() -> str:
    scenario, inventory = scenario_schema()["properties"], inventory_schema()["properties"]
    tables = {key: value for key, value in scenario.items() if keys_within(value) and key != "sweep"}
    plain = [row(key, value) for key, value in scenario.items() if key not in tables]
    lines = section("Scenario", "These keys come before any table.", plain)
    for name, table in tables.items():
        if name == "algorithm":
            lines += section("[algorithm]", table["description"], list(algorithm_rows(table)), "Of")
        else:
            lines += section(f"[{name}]", table["description"], list(rows(table)))
    about = f"{inventory['devices']['description']} [defaults] takes the same keys but `name`, for every device."
    lines += section("Inventory: [[devices]]", about, list(rows(inventory["devices"])))
    lines += section("Inventory: [types]", inventory["types"]["description"], list(rows(inventory["types"])))
    return _OPENING + "\n".join(lines) + "\n"


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
