"""Plans each run of a study, and sums the plans up as a preview."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Any

from fltui_core.common.errors import InputError
from fltui_core.common.stamps import digest
from fltui_core.inventory.profiles import Profile
from fltui_core.launch.programs import program_for
from fltui_core.planning.forecast import Forecast, forecast, require_room
from fltui_core.planning.placement import equalised_resources
from fltui_core.planning.plan import Plan
from fltui_core.planning.plan_warnings import plan_warnings
from fltui_core.planning.size_assignment import budgets
from fltui_core.studies.plans import Downloading, from_each_plan
from fltui_core.studies.preview import (
    ConditionsPreview,
    Refusal,
    RunPreview,
    ScoringPreview,
    StudyPreview,
    TuningPreview,
    TypePreview,
)
from fltui_core.studies.sharing import training_key
from fltui_core.studies.study import Study

_CLIENT_FIELDS = (
    "client",
    "device",
    "device_type",
    "samples",
    "classes",
    "model",
    "parameters",
    "bytes",
    "bytes_up",
    "train_s",
    "infer_s",
    "energy_j",
    "labels",
    "size",
    "attack",
)
_CONSTRAINED_FIELDS = ("transfer_s", "memory_bytes", "decided_by", "measured", "sits_out")
_PROFILE_NUMBERS = ("gflops", "down", "up", "memory", "train_w", "error")


def preview_study(study: Study, downloading: Downloading) -> StudyPreview:
    """A sweep's preview lists the runs that were refused. For a single run, the refusal is raised."""
    is_sweep = len(study.points) > 1
    runs: dict[int, RunPreview] = {}  # by the place of their points
    refusals = []
    trainings: dict[str | int, int] = {}  # The first run that does each training, by the training's key.
    flops = 0.0
    results = from_each_plan(study, lambda plan: (_preview_run(plan), training_key(plan)), downloading)
    for place, (point, result) in enumerate(zip(study.points, results, strict=True)):
        if isinstance(result, InputError):
            if not is_sweep:
                raise result
            refusals.append(Refusal(values=point.values, error=str(result)))
            continue
        run, key = result
        number = place + 1
        training = trainings.setdefault(key or number, number)
        if training == number:
            flops += run["row"]["forecast"]["flops"]
        run["row"] |= {"sweep_values": point.values, "training": training, "tune": point.tuning.grid or None}
        runs[place] = run
    return StudyPreview(
        is_sweep=is_sweep,
        swept_keys=list(dict.fromkeys(key for point in study.points for key in point.values)),
        runs=list(runs.values()),
        refusals=refusals,
        total_s=sum(run["row"]["forecast"]["total_s"] for run in runs.values()),
        trainings=len(trainings),
        flops=flops,
        tuning=_preview_tuning(study, runs),
    )


def _preview_tuning(study: Study, runs: dict[int, RunPreview]) -> TuningPreview | None:
    trials = study.tuning.trials
    if not trials:
        return None
    flops = 0.0
    for search in study.tuning.each:
        planned = [runs[place]["row"] for place in search.points if place in runs]
        if planned:
            flops += planned[-1]["forecast"]["flops"] * search.rounds / planned[-1]["rounds"]
    return TuningPreview(
        trials=len(trials),
        keys=list(dict.fromkeys(key for trial in trials for key in trial.values)),
        rounds=sorted({trial.scenario.rounds for trial in trials}),
        validation=sorted({trial.scenario.data.validation for trial in trials}),
        grid_rounds=sum(trial.scenario.rounds for trial in trials),
        trained_rounds=sum(search.rounds for search in study.tuning.each),
        flops=flops,
    )


def _preview_run(plan: Plan) -> RunPreview:
    costs = forecast(plan)
    require_room(costs)
    scenario = plan.scenario
    scoring = plan.scoring
    constraints = plan.constraints if scenario.limits else None
    profiles = {name: device.profile for name, device in plan.devices.items()}
    return RunPreview(
        row=_row(plan, costs),
        algorithm=Path(scenario.algorithm.name).name,
        dataset=Path(scenario.data.dataset).name,
        partition=scenario.data.partition,
        selection=Path(scenario.clients.selection).name,
        reading=digest([repr(scenario.data.reading_keys())]),
        scoring=ScoringPreview(
            label=scoring.headline.label,
            higher_is_better=scoring.headline.higher_is_better,
            qualifier=scoring.qualifier,
            target=None if scenario.evaluate.target is None else scoring.headline.text(scenario.evaluate.target),
            validation=scenario.data.validation,
        ),
        merged_per_round=plan.merged_per_round,
        size_counts=list(plan.size_counts().items()),
        limits=scenario.limits,
        allowed={name: budgets(constraints, profile) for name, profile in profiles.items()} if constraints else {},
        equalised=list(equalised_resources(constraints)) if constraints and plan.timing != "measured" else [],
        types=_preview_types(plan),
        conditions=_preview_conditions(plan),
        features_s=max(client.features_s for client in plan.clients),
        frozen_s=8 * plan.frozen_bytes / min(profile.down for profile in profiles.values()),
        pooled_clients=plan.pooled_clients,
        app_config=None if program_for(scenario.to_document()).has_forecast else plan.app["config"],
    )


def _row(plan: Plan, costs: Forecast) -> dict[str, Any]:
    fields = _CLIENT_FIELDS + _CONSTRAINED_FIELDS if plan.scenario.limits else _CLIENT_FIELDS
    # Measured boards of one type differ, so the first is described.
    profiles = {device.type: device.profile for device in reversed(plan.devices.values())}
    return {
        "name": plan.scenario.name,
        "engine": plan.scenario.engine,
        "timing": plan.timing,
        "rounds": plan.scenario.rounds,
        "task": plan.scoring.task,
        "metric": plan.scoring.headline.name,
        "data": plan.data or None,
        "budgets": plan.budgets,
        "frozen_bytes": plan.frozen_bytes,
        "server_data": plan.server_data,
        "privacy": plan.privacy or None,
        "forecast": asdict(costs),
        "types": {
            name: {term: getattr(profile, term) for term in ("basis", "source", "error", "origins")}
            for name, profile in sorted(profiles.items())
        },
        "clients": [
            {field: getattr(client, field) for field in fields} | {"train_range_s": plan.train_range_s(client.client)}
            for client in plan.clients
        ],
        "warnings": plan_warnings(plan),
    }


def _preview_types(plan: Plan) -> list[TypePreview]:
    groups = defaultdict[tuple[str, str], list[Profile]](list)
    for device in plan.devices.values():
        groups[device.type, device.profile.basis].append(device.profile)
    return [
        TypePreview(
            type=name,
            basis=basis,
            devices=len(profiles),
            spans=_spans(profiles),
            source=profiles[0].source,
            power_source=profiles[0].power_source,
            origins=profiles[0].origins,
        )
        for (name, basis), profiles in groups.items()
    ]


def _spans(profiles: list[Profile]) -> dict[str, list[float]]:
    spans = {}
    for term in _PROFILE_NUMBERS:
        values = [getattr(profile, term) for profile in profiles if getattr(profile, term) is not None]
        if values:
            spans[term] = [min(values), max(values)]
    return spans


def _preview_conditions(plan: Plan) -> ConditionsPreview | None:
    if not plan.timetable:
        return None
    return ConditionsPreview(
        trace_rates=sorted(trace.mean_rate() for trace in plan.timetable.traces),
        allows_absences=bool(plan.timetable.settings.allows_absences),
        has_batteries=bool(plan.timetable.settings.battery),
        knows_power=plan.idle_w is not None,
    )
