"""Runs an app's ServerApp to its end."""

import logging
import random
import threading
from collections.abc import Callable

import numpy as np
import torch

from fltui_core.algorithms import flower_internals
from fltui_core.apps.grid import AppGrid
from fltui_core.apps.planner import load_component
from fltui_core.apps.rounds import AppRounds
from fltui_core.common.errors import FltuiError
from fltui_core.engines.base import Engine, Stopped
from fltui_core.planning.plan import Plan
from fltui_core.rounds.recorder import Recorder
from fltui_core.store.states import ClientStates


def serve(
    plan: Plan,
    engine: Engine,
    states: ClientStates,
    recorder: Recorder,
    stop: threading.Event,
    on_round: Callable[[int], None],
) -> int:
    """Returns how many rounds it made. `on_round` hears of each before it is recorded."""
    logging.getLogger("flwr").setLevel(logging.INFO)  # What an app logs, it logs through Flower.
    server_app, rounds = load_component(plan, "server"), AppRounds(recorder, on_round)
    grid = AppGrid(engine, plan, states, rounds, recorder)
    engine.start(grid.task, 0.0)
    if not any(map(engine.is_available, range(len(plan.clients)))):
        raise FltuiError("No node started.", "`fltui doctor --app PATH` names the packages that a board lacks.")
    for seed in (random.seed, np.random.seed, torch.manual_seed):
        seed(plan.scenario.seed % 2**32)
    try:
        server_app(grid, flower_internals.server_context(plan.app["config"]))
    finally:
        if stop.is_set():  # Flower's older strategies take it for a client's failure.
            raise Stopped
    rounds.close(engine.now())
    if grid.last_failure and not rounds.any_succeeded:
        raise FltuiError(f"No client trained. {grid.last_failure}")
    return rounds.number - 1
