"""Words what a mean score hides: seeds that failed, runs without a round, and models that only guess."""

from collections.abc import Iterator, Mapping
from statistics import fmean

from fltui_core.common.words import some_of
from fltui_core.results.experiments import Experiment
from fltui_core.results.metrics import RunMetrics, grouped
from fltui_core.results.text import listed
from fltui_core.store.sweeps import has_diverged

_MOST_DETAILED = 2  # Of more experiments that only guess, one sentence gives just the names.
_MOST_NAMED = 8
_GUESS = "little or no better than a guess"


def failings(named: Mapping[str, Experiment]) -> list[str]:
    """Returns sentences about these experiments, each of which stands for all the seeds of its settings."""
    by_fate = grouped(named, lambda name: fate(named[name]))
    sentences = [f"{some_of(names, _MOST_NAMED)} {words}." for words, names in by_fate.items() if words]
    return [*sentences, *_guesses({name: each for name, each in named.items() if each.guesses})]


def fate(experiment: Experiment) -> str:
    """Returns what became of the seeds that have no score, or nothing if there are none."""
    if not experiment.finished and len(experiment.failed) < 2:
        return _fate_of_run(experiment.first)
    total = len(experiment.failed) + (len(experiment.runs) if experiment.finished else 0)
    diverged = sum(has_diverged(run.summary) for run in experiment.failed)
    counts = {"diverged": diverged, "failed": len(experiment.failed) - diverged}
    counts["gave no score"] = len(experiment.unscored_seeds)
    parts = [f"{verb} under {count}" for verb, count in counts.items() if count]
    return f"{listed(parts)} of its {total} seeds" if parts else ""


def _fate_of_run(run: RunMetrics) -> str:
    status = run.summary["status"]
    done = run.summary["rounds_completed"]
    reason = " because its model diverged" if has_diverged(run.summary) else ""
    if status == "failed":
        return f"failed{reason}, " + (f"after round {done}" if done else "and has no finished round")
    if done:
        return ""
    return (
        "is running, and has no finished round yet"
        if status == "running"
        else f"was {status} and has no finished round"
    )


def _guesses(named: Mapping[str, Experiment]) -> Iterator[str]:
    if len(named) > _MOST_DETAILED:
        yield f"The weakest devices' model is {_GUESS} for {some_of(list(named), _MOST_NAMED)}."
        return
    for name, experiment in named.items():
        guesses = experiment.guesses
        metric = guesses[0].metric
        models = list(dict.fromkeys(guess.model for guess in guesses if guess.model))
        subject = f"the weakest devices' model, {listed(models)}," if models else "the model"
        total = len(experiment.runs)
        seeds = f" under {len(guesses)} of its {total} seeds" if len(guesses) < total else ""
        score = metric.text(fmean(guess.score for guess in guesses))
        trivial = metric.text(fmean(guess.trivial for guess in guesses))
        yield (
            f"For {name}, {subject} is {_GUESS}{seeds}: its {metric.label} is {score}, "
            f"and {experiment.scoring.baseline} gives {trivial}."
        )
