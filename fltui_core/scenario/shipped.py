"""The scenarios and the inventory that come with fltui."""

import shutil
from pathlib import Path

from fltui_core.common.errors import InputError, suggest
from fltui_core.common.paths import SHIPPED

SHIPPED_INVENTORY = SHIPPED / "inventory.toml"
_SCENARIOS = SHIPPED / "scenarios"


def shipped_scenarios() -> dict[str, Path]:
    """Returns the path of each shipped scenario by its name, such as `demo` or `iot-edge/rq1`."""
    return {
        file.relative_to(_SCENARIOS).with_suffix("").as_posix(): file for file in sorted(_SCENARIOS.rglob("*.toml"))
    }


def find_scenario(source: str, beside: Path | None = None) -> Path:
    """Returns a scenario's file. It tries a path first, then the copy that `init` wrote, then the shipped scenario."""
    folder, name = beside.parent if beside else Path(), source.removesuffix(".toml")
    candidates = [folder / Path(source).expanduser(), folder / f"{name}.toml", folder / "scenarios" / f"{name}.toml"]
    for candidate in candidates:
        if candidate.exists() and not candidate.is_dir() and (candidate != beside or candidate.name == source):
            return candidate
    if name in shipped_scenarios():
        return shipped_scenarios()[name]
    nearby = [str(file) for file in (folder / source).parent.glob("*.toml") if file.name != "inventory.toml"]
    raise InputError(f"There is no scenario '{source}'.", suggest(source, [*shipped_scenarios(), *nearby]))


def copy_shipped(folder: Path) -> dict[Path, bool]:
    """Copies the inventory and the scenarios into `folder`, and returns whether each file was written.

    A file that already exists is never overwritten.
    """
    sources = {folder / "inventory.toml": SHIPPED_INVENTORY}
    sources |= {folder / "scenarios" / f"{name}.toml": file for name, file in shipped_scenarios().items()}
    written = {target: not target.exists() for target in sources}
    for target in filter(written.__getitem__, sources):
        target.parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(sources[target], target)
    return written
