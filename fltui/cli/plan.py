"""Implements `fltui plan`. It draws a preview, which may have been kept, so nothing here may import torch."""

import typer

from fltui.cli import options
from fltui.cli.activity import doing
from fltui.cli.data import fetch_progress
from fltui.cli.output import print_json, say, warn
from fltui_core.common.errors import InputError


@doing("Reading the data and planning")
def plan(
    scenario: options.ScenarioArgument,
    engine: options.EngineOption = None,
    devices: options.DevicesOption = None,
    overrides: options.SetOption = None,
    inventory: options.InventoryOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Show who gets which data and model, and what a run will cost.

    It touches no device.
    """
    from fltui.cli.plan_sweep import print_sweep, print_tuning
    from fltui.cli.plan_tables import print_run
    from fltui_core.studies.kept_previews import preview

    study = preview(scenario, overrides or (), engine, devices, inventory, fetch_progress)
    for refusal in study["refusals"]:
        say(f"Error: {refusal['values']}: {refusal['error']}", "red")
    if as_json:
        for run in study["runs"]:
            print_json(run["row"])
    elif study["is_sweep"]:
        print_sweep(study)
    else:
        print_run(study["runs"][0])
    if study["tuning"] and not as_json:
        print_tuning(study["tuning"])
    for warning in dict.fromkeys(warning for run in study["runs"] for warning in run["row"]["warnings"]):
        warn(warning)
    if study["refusals"]:
        raise typer.Exit(InputError.exit_status)
