"""Wraps fltui's built-in round loop as a program that a run executes."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from fltui_core.rounds.program import Program

if TYPE_CHECKING:
    from fltui_core.data.fetch import Progress
    from fltui_core.inventory.devices import Device, Inventory
    from fltui_core.planning.fingerprint import Fingerprint, Fingerprinter
    from fltui_core.planning.plan import Plan
    from fltui_core.rounds.context import RunContext
    from fltui_core.scenario.schema import Scenario


class RoundLoopProgram(Program):
    def describe(self, scenario: dict[str, Any]) -> str:
        return f"{scenario['algorithm']['name']} on {scenario['data']['dataset']}, {scenario['data']['partition']}"

    def make_plan(
        self, scenario: Scenario, devices: Sequence[Device], inventory: Inventory, on_download: Progress | None
    ) -> Plan:
        from fltui_core.planning.planner import plan_rounds

        return plan_rounds(scenario, devices, inventory, on_download)

    def fingerprint(self, scenario: Scenario, devices: Sequence[Device], reader: Fingerprinter) -> Fingerprint:
        return reader.of(scenario, devices)

    def run(self, context: RunContext) -> None:
        from fltui_core.rounds.serving import serve_rounds

        serve_rounds(context)
