"""Commands for before a run: `init` and `plan`."""

from collections.abc import Callable, Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fltui.cli import options
from fltui.cli.data import fetch_progress
from fltui.cli.output import out, print_json, print_table, say
from fltui.text import printable
from fltui_core.errors import InputError
from fltui_core.units import format_duration, format_rate, format_size

if TYPE_CHECKING:
    from fltui_core.engines.forecast import Forecast
    from fltui_core.engines.plan import ClientPlan, Plan
    from fltui_core.fleet.profiles import Profile

MAX_CLIENT_ROWS = 64
MAX_LABEL_CELLS = 50
_MAX_AXES = 5  # Past this, the keys of one table share a column.
_CORE_FLOPS = 30e9


def init(folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to write.")] = Path()) -> None:
    """Write an inventory and the shipped scenarios. Files that exist are kept."""
    from fltui_core.scenario.shipped import copy_shipped

    try:
        written = copy_shipped(folder)
    except OSError as error:
        raise InputError(f"Cannot write {error.filename}: {error.strerror}.") from None
    for path, is_new in written.items():
        out.print(printable(f"{'wrote' if is_new else 'kept '} {path}"), soft_wrap=True)
    say("Next: put your boards in inventory.toml, or try `fltui run demo`.")


def plan(
    scenario: options.ScenarioArgument,
    engine: options.EngineOption = None,
    devices: options.DevicesOption = None,
    overrides: options.SetOption = None,
    inventory: options.InventoryOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show who gets which data and model, and what a run will cost. Touches no device."""
    from fltui_core.runs.experiment import prepare

    experiment = prepare(scenario, overrides or (), engine, devices, inventory)
    from fltui_core.engines import forecast
    from fltui_core.engines.planner import make_plan

    axes = list(dict.fromkeys(axis for point in experiment.points for axis in point.values))
    if len(axes) > _MAX_AXES:
        axes = list(dict.fromkeys(axis.partition(".")[0] for axis in axes))
    constrained = any(point.scenario.limits for point in experiment.points)
    rows, total_s, flops, refused = [], 0.0, 0.0, False
    warned: set[str] = set()
    for point, chosen in zip(experiment.points, experiment.devices, strict=True):
        try:
            with fetch_progress() as progress:
                made = make_plan(point.scenario, chosen, experiment.inventory, progress)
            forecast.require_room(costs := forecast.forecast(made))
        except InputError as error:
            if not experiment.is_sweep:
                raise
            say(f"Error: {point.values}: {error}", "red")
            refused = True
            continue
        warnings = forecast.warnings(made)
        if as_json:
            print_json(_as_json(made, costs) | {"sweep_values": point.values, "warnings": warnings})
        elif experiment.is_sweep:
            figures = format_size(costs.bytes_per_round), *map(format_duration, (costs.round_s, costs.total_s))
            sizes = [_sizes(made)] if constrained else []
            rows.append([*(_swept(point.values, axis) for axis in axes), len(made.clients), *sizes, *figures])
            total_s, flops = total_s + costs.total_s, flops + costs.flops
        elif made.scenario.app:
            _print_app(made)
        else:
            _print_plan(made, costs)
        for warning in (own for own in warnings if own not in warned):
            say(f"Warning: {warning}", "yellow")
        warned.update(warnings)
    if rows:
        headers = ["clients", "bytes a round", "a round", "in all"]
        print_table([*axes, headers[0], *["sizes"] * constrained, *headers[1:]], rows, right=headers)
        out.print(f"\n{len(rows)} runs, {format_duration(total_s)} on the devices (modelled). {_effort(flops)}")
        say("To see one run's clients, give each swept key a value with --set.")
    if refused:
        raise typer.Exit(InputError.exit_status)


def _swept(values: dict[str, Any], axis: str) -> object:
    inner = {key.removeprefix(f"{axis}."): value for key, value in values.items() if key.startswith(f"{axis}.")}
    phrases = [str(value) if key == "name" else f"{key}={value}" for key, value in inner.items()]
    return values.get(axis, " ".join(phrases) or None)


def _sizes(plan: "Plan") -> str:
    return " ".join(f"{size}:{count}" for size, count in plan.size_counts().items())


def _effort(flops: float) -> str:
    teraflop = f"{flops / 1e12:,.0f}" if flops > 1e14 else f"{flops / 1e12:.2f}" if flops > 1e10 else "under 0.01"
    return f"Simulating takes {teraflop} TFLOP: about {format_duration(flops / _CORE_FLOPS)} of one core."


def _as_json(plan: "Plan", costs: "Forecast") -> dict[str, Any]:
    fields = (
        "client",
        "device",
        "device_type",
        "samples",
        "classes",
        "model",
        "parameters",
        "bytes",
        "train_s",
        "labels",
        "size",
        *(("transfer_s", "memory_bytes", "decided_by", "measured") if plan.scenario.limits else ()),
    )
    return {
        "name": plan.scenario.name,
        "engine": plan.scenario.engine,
        "timing": plan.timing,
        "rounds": plan.scenario.rounds,
        "forecast": asdict(costs),
        "clients": [{field: getattr(client, field) for field in fields} for client in plan.clients],
    }


def _print_plan(plan: "Plan", costs: "Forecast") -> None:
    scenario, shown = plan.scenario, plan.clients[:MAX_CLIENT_ROWS]
    task = f"{Path(scenario.algorithm.name).name} on {Path(scenario.data.dataset).name} ({scenario.data.partition})"
    out.print(printable(f"{scenario.name}: {task}, {scenario.rounds} rounds on {scenario.engine}\n"), style="bold")
    headers = ["client", "device", "samples", "classes", "labels", "model", "parameters", "train"]
    rows = [
        (
            c.client,
            c.device,
            c.samples,
            c.classes,
            _draw(c.labels),
            c.model,
            f"{c.parameters:,}",
            format_duration(c.train_s),
        )
        for c in shown
    ]
    print_table(headers, rows, right=["client", "samples", "classes", "parameters", "train"])
    if scenario.limits:
        out.print()
        _print_budgets(plan, shown)
    if hidden := len(plan.clients) - len(shown):
        out.print(f"... and {hidden:,} more; --json lists them all.")

    out.print()
    _print_types(plan)
    out.print(
        f"\nA round: {plan.merged_per_round} of {len(plan.clients)} clients, {format_size(costs.bytes_per_round)} down "
        f"and up, about {format_duration(costs.round_s)}.\n"
        f"In all: about {format_duration(costs.total_s)} on the devices (modelled), {format_size(costs.disk_bytes)} of "
        f"disk, and at least {format_size(costs.memory_bytes)} of memory here.",
        soft_wrap=True,
    )
    if scenario.engine == "sim":
        out.print(_effort(costs.flops), soft_wrap=True)


def _print_app(plan: "Plan") -> None:
    scenario = plan.scenario
    out.print(printable(f"{scenario.name}: a Flower app on {scenario.engine}\n"), style="bold")
    print_table(["partition-id", "device"], [(own.client, own.device) for own in plan.clients[:MAX_CLIENT_ROWS]])
    out.print()
    print_table(["run config", "value"], plan.app["config"].items())
    out.print("\nAn app's data, bytes and times are not known before it runs.")


def _print_budgets(plan: "Plan", shown: Sequence["ClientPlan"]) -> None:
    from fltui_core.engines.placement import equalised
    from fltui_core.pool.assignment import budgets

    scenario, rows = plan.scenario, []
    assert scenario.constraints
    for client in shown:
        costs = {"computation": client.train_s, "communication": client.transfer_s, "memory": client.memory_bytes}
        allowed = budgets(scenario.constraints, plan.device_of(client.client).profile)
        against = [
            " of ".join(map(format_size if limit == "memory" else format_duration, (costs[limit] or 0, budget)))
            for limit, budget in allowed.items()
        ]
        basis = "measured" if client.measured else "estimated"
        rows.append([client.client, client.size, *against, basis, ", ".join(client.decided_by) or "has the largest"])
    print_table(["client", "size", *scenario.limits, "costs", "decided by"], rows, right=["client", *scenario.limits])
    if (equal := equalised(scenario)) and plan.timing != "measured":
        out.print(f"Not under test, and so the median device's on all but real boards: {', '.join(equal)}.")


def _print_types(plan: "Plan") -> None:
    kinds: dict[tuple[str, str], list[Profile]] = {}
    for device in plan.devices.values():
        kinds.setdefault((device.type, device.profile.basis), []).append(device.profile)

    def span(profiles: Sequence["Profile"], term: str, text: Callable[[float], str]) -> str:
        values = [getattr(profile, term) for profile in profiles]
        return " to ".join(dict.fromkeys(map(text, (min(values), max(values)))))

    terms = {"gflops": "{:.3g} GFLOPS".format, "down": format_rate, "up": format_rate, "memory": format_size}
    rows = [
        (kind, len(own), *(span(own, term, text) for term, text in terms.items()), basis)
        for (kind, basis), own in kinds.items()
    ]
    print_table(["type", "devices", "speed", "down", "up", "memory", "profile"], rows, right=["devices"])


def _draw(labels: Sequence[int]) -> str | None:
    """A bar for each class, or for each few when there are many. A dot is a class that the client lacks."""
    width = -(-len(labels) // MAX_LABEL_CELLS) or 1
    cells = [sum(labels[start : start + width]) for start in range(0, len(labels), width)]
    bars = "·▁▂▃▄▅▆▇█" if out.encoding.startswith("utf") else ".12345678"
    return "".join(bars[-(-8 * count // max(cells))] for count in cells) or None
