"""Says what a reader must know about the scores that a comparison shows."""

from collections.abc import Iterator, Sequence
from statistics import fmean

from fltui_core.results.experiments import Experiment, shown_series
from fltui_core.results.scoring import explain_best, explain_marks
from fltui_core.results.text import listed
from fltui_core.store.scoring import BASELINE


def mark_notes(experiments: Sequence[Experiment], splits: Sequence[str]) -> list[str]:
    """Returns a sentence for each mark that these experiments' scores carry on these splits."""
    return explain_marks(experiment.view.mark(split) for experiment in experiments for split in splits)


def best_notes(experiments: Sequence[Experiment]) -> list[str]:
    """Returns a warning that a best score is optimistic, if any is shown."""
    return explain_best(each.shown for each in experiments if each.overall[f"best_{each.shown.key}"])


def differences(experiments: Sequence[Experiment], named_by_user: bool) -> Iterator[str]:
    """Yields a sentence for each way in which the shown scores are not what a reader would assume."""
    yield from _last_value_notes(experiments)
    shown = shown_series(experiments)
    for series in shown:
        showing = [experiment for experiment in experiments if experiment.shown == series]
        if series.split == "own" and series.axis in shown:
            yield (
                f"The headlines are on different data: each client's own test data for {_names(showing)}, and the "
                f"shared test set for the rest. Compare them by {series.label}."
            )
        if not series.has_direction:
            yield (
                f"It is not known whether a higher or a lower {series.label} is better, so it has no best value, "
                "convergence or ranking."
            )
        if not named_by_user and (moved := [each for each in showing if each.scoring.headline != series.metric]):
            yield f"All runs are compared by {series.metric.label}, which is not the headline of {_names(moved)}."
        if named_by_user and (lacking := [each for each in showing if not each.has_scores]):
            yield f"There is no {series.label} for {_names(lacking)}."
        if sparse := [each for each in showing if any(run.is_sparse for run in each.runs)]:
            yield (
                f"{series.heading} was not scored at every evaluation of {_names(sparse)}, so it has no best value, "
                "convergence or time to a target there. evaluate.devices_every = 1 scores it in every round."
            )


def _last_value_notes(experiments: Sequence[Experiment]) -> Iterator[str]:
    """Gives the score that forecasts must beat. It differs between experiments only if their test data does."""
    by_score: dict[str, list[Experiment]] = {}
    for experiment in experiments:
        scoring = experiment.scoring
        metric = experiment.shown.metric
        if not scoring.forecasts or experiment.shown.split != scoring.split:
            continue
        scores = [each.run.last_scores(scoring.split).get(BASELINE + metric.name) for each in experiment.runs]
        known = [score for score in scores if score is not None]
        if known:
            by_score.setdefault(f"{metric.label} {metric.text(fmean(known))}", []).append(experiment)
    for score, alike in by_score.items():
        whose = f" on the test data of {_names(alike)}" if len(by_score) > 1 else ""
        yield f"Repeating the last value gives {score}{whose}."


def _names(experiments: Sequence[Experiment]) -> str:
    names = [f"'{experiment.title}'" for experiment in experiments]
    return listed(names if len(names) <= 4 else [*names[:3], f"{len(names) - 3} more"])
