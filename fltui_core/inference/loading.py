"""Finds the model that a user asks of a run."""

from dataclasses import dataclass
from pathlib import Path

from fltui_core.common.errors import InputError
from fltui_core.common.user_errors import reporting_user_errors
from fltui_core.data.stored import StoredData
from fltui_core.inference.trained_model import TrainedModel
from fltui_core.launch.final_models import FinalModels
from fltui_core.scenario.schema import Scenario
from fltui_core.store.reader import Run, open_run

DEPENDS_ON_BATCH = "The model's answer for a sample depends on the other samples in its batch, or on chance."


@dataclass(frozen=True)
class LoadedModel:
    model: TrainedModel
    scenario: Scenario
    data: StoredData
    origin: dict[str, str | int | float]  # the `run` and the `round`, and any `client` or `size`
    warnings: list[str]
    predictions_per_sample: int
    depends_on_batch: bool


def load_model(run: Run | str | Path, client: int | None, size: float | str | None, best: bool) -> LoadedModel:
    run = run if isinstance(run, Run) else open_run(str(run))
    final = FinalModels(run, client, size, best, on_cpu=True)
    scenario = final.plan.scenario
    with reporting_user_errors(*scenario.custom_code):
        model = TrainedModel(final.chosen_model(), final.data, scenario.data.missing == "fill")
        predictions = model.predict(model.front_end(model.made_up_samples(2)).numpy())
        depends_on_batch = model.depends_on_batch()
    count = _labels_per_sample(final.data)
    if predictions.size != 2 * count:
        raise InputError(f"{model.task.spec.name} must define predictions(), with one for each of a sample's targets.")
    chosen = {"run": run.id, "round": final.round, "client": client, "size": final.size}
    origin = {key: value for key, value in chosen.items() if value is not None}
    warnings = []
    if run.scoring().personal and client is None:
        warnings.append("The clients use personal models, and not this one. Add --client N to get one.")
    return LoadedModel(model, scenario, final.data, origin, warnings, count, depends_on_batch)


def _labels_per_sample(data: StoredData) -> int:
    if data.task.reads == "values":
        return len(data.class_names) * (data.task.spec.horizon or 1)
    return int(data.spec["shape"][0]) if data.task.reads == "words" else 1
