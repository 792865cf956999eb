"""Shell completion for scenarios, runs and device selectors. Each function is fast and never fails."""

from contextlib import suppress
from pathlib import Path

import typer

from fltui_core.common.errors import FltuiError


def scenarios(incomplete: str) -> list[str]:
    from fltui_core.scenario.shipped import shipped_scenarios

    folder = incomplete[: incomplete.rfind("/") + 1]
    files = [path for path in Path(folder).glob("[!.]*") if path.is_dir() or path.suffix == ".toml"]
    nearby = [folder + path.name + ("/" if path.is_dir() else "") for path in files if path.name != "inventory.toml"]
    return [name for name in [*shipped_scenarios(), *sorted(nearby)] if name.startswith(incomplete)]


def runs(incomplete: str) -> list[str]:
    from fltui_core.store.reader import Run, list_runs
    from fltui_core.store.sweeps import Sweep, list_sweeps

    targets: list[Run | Sweep] = [*list_runs()[::-1], *list_sweeps()]
    words = ["latest", *(target.id for target in targets)]
    if not incomplete[:1].isdigit():  # Names take longer to read, and ids begin with a digit.
        words += filter(None, (target.name() for target in targets))
    return [name for name in dict.fromkeys(words) if name.startswith(incomplete)]


def devices(context: typer.Context, incomplete: str) -> list[str]:
    from fltui_core.inventory.devices import load_inventory

    words = ["all"]
    given = context.params.get("inventory")
    with suppress(FltuiError):
        inventory = load_inventory(given and Path(given), required=False)
        words += [word for device in inventory.devices for word in (device.type, *device.tags, device.name)]
    before = incomplete[: incomplete.rfind(",") + 1]
    return [before + word for word in dict.fromkeys(words) if (before + word).startswith(incomplete)]
