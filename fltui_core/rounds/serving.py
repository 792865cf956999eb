"""Sets up fltui's round loop in a run's process, and runs it as a Flower ServerApp."""

import time
from contextlib import closing

from flwr.app import Context
from flwr.serverapp import Grid, ServerApp

from fltui_core.algorithms import flower_internals
from fltui_core.algorithms.base import Algorithm
from fltui_core.algorithms.frozen_tensors import frozen_arrays, frozen_values
from fltui_core.algorithms.records import to_record
from fltui_core.algorithms.stored_arrays import resumable
from fltui_core.common.files import write_json
from fltui_core.data.federated import FederatedData
from fltui_core.data.hub import hub_model
from fltui_core.data.stored import READING_FILE, stored_reading
from fltui_core.device.tasks.regression import Regression
from fltui_core.engines.base import Engine
from fltui_core.engines.grid import EngineGrid
from fltui_core.engines.sim import SimEngine
from fltui_core.planning.fingerprint import require_planned_inputs
from fltui_core.planning.plan import Plan
from fltui_core.planning.planner import planned_data, planned_strategy
from fltui_core.planning.task_costs import TaskCosts
from fltui_core.rounds.context import RunContext
from fltui_core.rounds.loop import RoundLoop
from fltui_core.scenario.references import short_name
from fltui_core.store.checkpoints import Checkpoint, Checkpoints
from fltui_core.store.states import ClientStates


def serve_rounds(context: RunContext) -> None:
    plan = context.plan
    checkpoints = Checkpoints(context.run.path)
    checkpoint, clock = _resume_point(context, checkpoints)
    data = planned_data(plan)
    needs_weights = checkpoint is None or 0 in checkpoint.schedule["bases"]
    if packages := require_planned_inputs(plan, data, needs_weights):
        context.recorder.event("warning", f"These packages have changed since the run began: {', '.join(packages)}.")
    context.store.set_meta(inputs=_model_interface(plan, data))
    write_json(context.run.path / READING_FILE, stored_reading(data))
    with closing(context.create_engine(lambda client: data.shard(client).packed(), SimEngine)) as engine:
        strategy = planned_strategy(plan, data)
        if checkpoint:
            checkpoint = resumable(strategy, checkpoint, ClientStates(checkpoints.states_folder, checkpoint.states))
        began = time.monotonic()
        loop = _round_loop(context, strategy, engine, checkpoints, checkpoint)
        app = ServerApp()

        @app.main()
        def main(_grid: Grid, _context: Context) -> None:
            loop.start(checkpoint, clock, began)
            loop.run_until(context.run.record().rounds)

        app(loop.grid, flower_internals.server_context())
    for caveat in context.run.score_caveats():
        context.recorder.event("warning", caveat)


def _round_loop(
    context: RunContext, strategy: Algorithm, engine: Engine, checkpoints: Checkpoints, checkpoint: Checkpoint | None
) -> RoundLoop:
    plan = context.plan
    if checkpoint:
        arrays = to_record(checkpoint.arrays)
    else:
        start = strategy.start_arrays()
        if plan.frozen_names:
            checkpoints.keep_frozen(frozen_values(strategy, start, plan.frozen_names))
        elif plan.frozen_bytes:  # A plan that an earlier release stored does not name them.
            checkpoints.keep_frozen(frozen_arrays(strategy))
        arrays = to_record(start)
    costs = TaskCosts(plan, strategy, context.recorder.caveat, checkpoints.frozen)
    grid = EngineGrid(engine, plan, ClientStates(checkpoints.states_folder, {}), costs)
    return RoundLoop(context, strategy, grid, checkpoints, arrays)


def _model_interface(plan: Plan, data: FederatedData) -> dict[str, object]:
    """Returns a description of how to prepare an exported model's inputs, and how to read its outputs."""
    inputs = data.preparation()
    task = data.task
    if published := hub_model(plan.scenario.model):
        inputs |= {"pretrained": short_name(published.name), "revision": published.revision}
    if published and published.kind == "image":  # Its pixels are from 0 to 1 before they are normalised.
        size = plan.scenario.model.input_size or published.image_input["size"]
        inputs |= {key: published.image_input[key] for key in ("mean", "std")} | {"pixel_range": [0, 1]}
        inputs["shape"] = [len(inputs["mean"]), size, size]
    if task.has_classes:
        return inputs | {"classes": data.class_names if task.reads == "classes" else plan.class_names}
    inputs |= {"task": task.spec.name} | ({"targets": plan.class_names} if task.reads == "values" else {})
    if isinstance(task, Regression):
        return inputs | {"target_mean": task.spec.mean, "target_std": task.spec.std}
    return inputs


def _resume_point(context: RunContext, checkpoints: Checkpoints) -> tuple[Checkpoint | None, float]:
    """Returns the checkpoint to continue from and the run's clock at that moment, and discards later rows."""
    completed = context.run.summary()["rounds_completed"]
    checkpoint = checkpoints.to_resume_from(completed)
    context.recorder.round = kept = checkpoint.round if checkpoint else 0
    if kept < completed:
        context.recorder.event("warning", f"The checkpoint of round {completed} is damaged: repeating that round.")
    rows = context.run.query("SELECT ended_at FROM rounds WHERE round = ?", [kept])
    context.store.discard_after(kept, rows[0]["ended_at"] if rows else float("-inf"))
    context.recorder.announce_start()
    return checkpoint, rows[0]["ended_at"] if rows else 0.0
