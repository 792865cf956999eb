"""Reads the runs that the user named and groups them into experiments."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict, dataclass
from functools import cached_property

from fltui_core.analysis.experiments import Averages, Experiment, differing, gather, setting_text
from fltui_core.analysis.metrics import measure
from fltui_core.analysis.outliers import Outlier, find_outliers
from fltui_core.analysis.published import Published, published_for
from fltui_core.analysis.ranking import Ranking, Standing, rank
from fltui_core.common.errors import InputError
from fltui_core.store.reader import Row, Run
from fltui_core.store.sweeps import Sweep, open_run_or_sweep


@dataclass(frozen=True)
class Comparison:
    """A set of experiments to compare, with their differing settings, outlier boards and rankings."""

    experiments: list[Experiment]
    target: float | None
    missing: list[str]  # messages about the runs that each sweep lacks

    @cached_property
    def differing(self) -> list[str]:
        """The keys of the settings that are not the same in all experiments."""
        return differing([experiment.settings for experiment in self.experiments])

    @cached_property
    def published(self) -> dict[Experiment, Published]:
        """The published results for each experiment that matches one of the paper's setups."""
        return {experiment: found for experiment in self.experiments if (found := published_for(experiment))}

    @cached_property
    def oddities(self) -> dict[Experiment, list[Outlier]]:
        """The outlier boards in each experiment's runs."""
        return {
            experiment: [outlier for run in experiment.runs for outlier in find_outliers(run)]
            for experiment in self.experiments
        }

    @cached_property
    def rankings(self) -> list[Ranking]:
        return rank(self.experiments, self.target)

    def to_json(self) -> Iterator[Row]:
        """Yields one object for each experiment, as `fltui compare --json` prints them."""
        standings = {
            standing.experiment: _standing_json(ranking, standing)
            for ranking in self.rankings
            for standing in ranking.standings
        }
        for experiment in self.experiments:
            summary, published = experiment.first.summary, self.published.get(experiment)
            yield {
                "experiment": experiment.label,
                "run_ids": [run.run.id for run in experiment.runs],
                "seeds": experiment.seeds,
                **{key: summary[key] for key in ("status", "timing", "rounds", "rounds_completed")},
                "settings": {key: experiment.settings.get(key) for key in self.differing},
                "devices": experiment.first.mix,
                "target": self.target,
                "metrics": _json(experiment.overall),
                "device_types": {name: _json(metrics) for name, metrics in experiment.device_types.items()},
                "boards": {name: _json(metrics) for name, metrics in experiment.boards.items()},
                "unlike_twins": [asdict(outlier) for outlier in self.oddities[experiment]],
                "published": published
                and {
                    "setup": published.setup,
                    "metrics": published.figures.get(None, {}),
                    "device_types": {name: figures for name, figures in published.figures.items() if name},
                    "notes": published.notes,
                },
                "ranking": standings.get(experiment),
                "caveats": experiment.caveats,
            }


def compare(references: Sequence[str], target: float | None = None) -> Comparison:
    """Reads runs and groups them into experiments.

    `references` name runs or sweeps, as on the command line. `target` is an accuracy from 0 to 1.
    """
    runs: dict[object, Run] = {}
    missing: list[str] = []
    for reference in references:
        opened = open_run_or_sweep(reference)
        for run in opened.runs() if isinstance(opened, Sweep) else [opened]:
            runs.setdefault(run.path.resolve(), run)
        missing += _missing_from(opened) if isinstance(opened, Sweep) else []
    if not runs:
        raise InputError("There are no runs to compare.", "\n".join(missing))
    with ThreadPoolExecutor(4) as pool:  # Threads help because SQLite does the work and releases the GIL.
        measured = list(pool.map(lambda run: measure(run, target), runs.values()))
    return Comparison(gather(measured), target, list(dict.fromkeys(missing)))


def _missing_from(sweep: Sweep) -> Iterator[str]:
    entries = sweep.entries()
    absent = [entry for entry in entries if not entry["run_id"]]
    if absent:
        yield f"{sweep.id} lacks {len(absent)} of its {len(entries)} runs: they have not started or were removed."
    for entry in [entry for entry in absent if entry["error"]][:10]:
        values = ", ".join(f"{key}={setting_text(value)}" for key, value in entry["values"].items())
        yield f"The run with {values} could not start: {entry['error']:.500}"


def _standing_json(ranking: Ranking, standing: Standing) -> Row:
    return {
        "title": ranking.title,
        "algorithm": standing.name,
        "level": standing.level,
        "place": ranking.standings.index(standing) + 1,
        "leads": standing in ranking.leaders,
        "target": ranking.target,
        "metrics": _json(standing.metrics),
        "stability_by_construction": standing.one_model,
        "sizes": standing.sizes,
        "recommendation": ranking.recommendation(),
    }


def _json(averages: Averages) -> Row:
    return {
        key: found and {"mean": found.mean, "std": found.std, "runs": found.runs} for key, found in averages.items()
    }
