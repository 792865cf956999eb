"""Defines the interface of what a run executes, which is fltui's built-in round loop or a Flower app's ServerApp.

Commands that only read runs import this and its implementations, so those load torch inside their methods.
"""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from fltui_core.data.fetch import Progress
    from fltui_core.inventory.devices import Device, Inventory
    from fltui_core.planning.fingerprint import Fingerprint, Fingerprinter
    from fltui_core.planning.plan import Plan
    from fltui_core.rounds.context import RunContext
    from fltui_core.scenario.schema import Scenario


class Program(ABC):
    why_not_resumable: str | None = None  # If runs cannot be resumed, this follows the run's id in the error message.
    has_forecast = True  # whether a plan knows the clients' data, bytes and times

    @abstractmethod
    def describe(self, scenario: dict[str, Any]) -> str:
        """Says in a phrase what a stored scenario trains."""

    @abstractmethod
    def make_plan(
        self, scenario: Scenario, devices: Sequence[Device], inventory: Inventory, on_download: Progress | None
    ) -> Plan:
        """Makes the plan without touching a device, and raises InputError if the scenario cannot work."""

    @abstractmethod
    def fingerprint(self, scenario: Scenario, devices: Sequence[Device], reader: Fingerprinter) -> Fingerprint:
        """Returns the fingerprint that the scenario's plan would have, without making the plan."""

    @abstractmethod
    def run(self, context: RunContext) -> None:
        """Executes the run in its own process, from the point that it has reached until its end."""
