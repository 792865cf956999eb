"""Implements `fltui advise`, which tunes and races a scenario's methods and says which one to use."""

from pathlib import Path
from typing import Annotated

import typer

from fltui.cli import options, run
from fltui.cli.activity import doing
from fltui.cli.output import print_json, say
from fltui_core.store.sweeps import Sweep

WithinOption = Annotated[
    str | None, typer.Option(metavar="TIME", help="Stop after this long, such as 10min, and say what is known.")
]
SeedsOption = Annotated[
    int | None, typer.Option(metavar="N", help="The most seeds for a method. By default the scenario's list, or 10.")
]
OutOption = Annotated[
    Path | None, typer.Option("--out", metavar="FILE", help="The winner's scenario. By default NAME-advised.toml.")
]


@doing("Loading PyTorch and choosing the methods")
def advise(
    scenario: options.ScenarioArgument,
    within: WithinOption = None,
    seeds: SeedsOption = None,
    file: OutOption = None,
    engine: options.EngineOption = None,
    devices: options.DevicesOption = None,
    overrides: options.SetOption = None,
    inventory: options.InventoryOption = None,
    detach: run.DetachOption = False,
    wait: run.WaitOption = False,
    accept_new: options.AcceptNewOption = False,
    slurm: run.SlurmOption = False,
    sbatch: run.SbatchOption = None,
    as_json: options.JsonOption = False,
) -> None:
    """Find out which method to use on your data and devices.

    If it stops early, give the same command again to continue it.
    """
    import psutil

    from fltui_core.launch.forking import allow_forking

    allow_forking()
    from fltui.cli.race_progress import follow_race
    from fltui_core.reports.advising import deadline_after, load_race
    from fltui_core.studies.slurm import slurm_cluster

    deadline = deadline_after(within, psutil.Process().create_time())
    study, race = load_race(scenario, overrides or (), engine, devices, inventory, seeds, deadline)
    cluster = slurm_cluster(study, sbatch or ()) if slurm or sbatch else None
    sweep = run.start_study(study, accept_new, wait, cluster, race)
    assert isinstance(sweep, Sweep)
    if not detach:
        follow_race(sweep, as_json, deadline, file)
    elif as_json:
        print_json(sweep.summary())
    else:
        say(f"{sweep.id} {sweep.summary()['status']}.\nNext: the same command without --detach gives the advice.")
