"""Gives the score over one or two settings, with its confidence intervals. It averages over nothing but seeds."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from fltui_core.common.errors import InputError, suggest
from fltui_core.common.intervals import ERROR, estimate, sampling_std
from fltui_core.common.words import counted, some_of
from fltui_core.results.experiments import Experiment, common_series, without_result
from fltui_core.results.failings import fate
from fltui_core.results.identity import role_of
from fltui_core.results.labels import SELF_EXPLAINING, differing, joined, title_parts, value_titles
from fltui_core.results.metrics import grouped
from fltui_core.results.names import setting_name, setting_phrase
from fltui_core.results.series import Series
from fltui_core.results.spread import Spread, spread_row
from fltui_core.results.text import listed
from fltui_core.scenario.references import CODE_KEYS, is_code
from fltui_core.scenario.roles import Role
from fltui_core.store.reader import Row

_MOST_KEYS = 2
_MOST_NAMED = 6


@dataclass(frozen=True)
class Cell:
    """One experiment's result. If it lost a seed it has no score, since the surviving seeds would flatter it."""

    experiment: Experiment
    values: Row  # by the keys that were asked for
    titles: tuple[str, ...]  # of those values
    others: Row  # the other settings that tell it from experiments with the same values
    group: str  # those other settings in words
    series: Series
    score: Spread | None
    low: float | None  # The interval needs three seeds.
    high: float | None
    failure: str  # why it has no score

    def to_json(self) -> Row:
        experiment = self.experiment
        return {
            "by": self.values,
            "others": self.others,
            "experiment": experiment.label,
            "run_ids": [run.run.id for run in experiment.runs],
            "seeds": experiment.seeds if experiment.finished else [],
            "failed_seeds": experiment.failed_seeds,
            "metric": self.series.metric.name,
            "split": self.series.split,
            **spread_row(self.score),
            "low": self.low,
            "high": self.high,
            "failure": self.failure or None,
            "timing": experiment.timing,
            "caveats": experiment.caveats,
        }


@dataclass(frozen=True)
class Ablation:
    keys: tuple[str, ...]
    series: Series
    levels: list[list[str]]  # for each key, the titles of its values in order
    cells: list[Cell]
    notes: list[str]

    def phrase(self, place: int, level: str) -> str:
        """Returns a value of the key at this place, with the key's name unless the value explains itself."""
        key = self.keys[place]
        is_table = any(isinstance(cell.values[key], dict) for cell in self.cells)
        return level if is_table or key in SELF_EXPLAINING else setting_phrase(key, level)

    def to_json(self) -> Iterator[Row]:
        """Yields one object for each cell, as `fltui compare --by KEY --json` prints them."""
        return (cell.to_json() for cell in self.cells)


def ablate(everything: Sequence[Experiment], keys: Sequence[str]) -> Ablation:
    """Sorts the experiments by the values of `keys`. A key may be that of a whole table, such as `constraints`."""
    lacking = without_result(everything)
    usable = [each for each in everything if (each.finished or each in lacking) and not each.first.record.is_trial]
    experiments = [each for each in usable if not each.is_smallest_model]
    _check(keys, experiments)
    series = common_series(experiments)
    values = [{key: _value(each, key) for key in keys} for each in experiments]
    titles = [_titles(experiments, key) for key in keys]
    levels = [_in_order(of_key, [one[key] for one in values]) for key, of_key in zip(keys, titles, strict=True)]
    others = _other_settings(experiments, keys, values)
    groups = [joined(parts) for parts in title_parts(list(map(Experiment.named, experiments, others)))]
    cells = []
    seen = Counter[tuple[str, ...]]()
    for experiment, own_values, own_others, group, *own_titles in zip(
        experiments, values, others, groups, *titles, strict=True
    ):
        seen[group, *own_titles] += 1
        if (repeat := seen[group, *own_titles]) > 1:
            group = f"{group} (repeat {repeat})".strip()
        cells.append(_cell(experiment, own_values, tuple(own_titles), own_others, group, series))
    order = list(dict.fromkeys(cell.group for cell in cells))
    cells.sort(key=lambda cell: (order.index(cell.group), *map(list.index, levels, cell.titles)))
    notes = list(_changed_alongside(cells, keys))
    if len(experiments) < len(usable):
        notes.append("The runs of the smallest model are left out.")
    if unfinished := [each for each in everything if not each.finished and each.first not in each.failed]:
        notes.append(f"{counted(len(unfinished), 'runs')} did not finish, and no score includes them.")
    return Ablation(tuple(keys), series, levels, cells, notes)


def _check(keys: Sequence[str], experiments: Sequence[Experiment]) -> None:
    if not 1 <= len(set(keys)) == len(keys) <= _MOST_KEYS:
        raise InputError("--by takes one key, or two different ones.", "Any other swept key gets rows of its own.")
    varied = differing([each.given_settings for each in experiments])
    choices = [key for key in varied if any(key in each.swept_keys for each in experiments)] or varied
    fix = f"These runs differ in {some_of(choices, 2 * _MOST_NAMED)}." if choices else "These runs differ in no key."
    known = {key for each in experiments for key in each.settings}
    for key in keys:
        option = f"--by {key:.80}"
        if key == "seed":
            raise InputError(f"{option}: the seeds are what the intervals come from.", fix)
        if len({_identity(_value(each, key)) for each in experiments}) > 1:
            continue
        if any(key in each.chosen_keys for each in experiments):
            raise InputError(f"{option}: tuning chose it. The report's table `tuning` has its trials.", fix)
        if any(_is_within(other, key) for other in known):
            raise InputError(f"{option}: all these runs have the same value.", fix)
        meant = [other for other in choices if other.endswith(f".{key}")]
        raise InputError(f"{option}: these runs have no such key.", suggest(key, meant or choices) if choices else fix)
    if len(keys) > 1 and (_is_within(keys[0], keys[1]) or _is_within(keys[1], keys[0])):
        raise InputError(f"--by: one of {listed(keys)} is part of the other.")
    if len(axes := list(dict.fromkeys(each.shown.axis for each in experiments))) > 1:
        names = listed([axis.label for axis in axes])
        raise InputError(f"--by: one table cannot hold {names}.", "Choose one of them with --metric.")


def _is_within(key: str, table: str) -> bool:
    return key == table or key.startswith(f"{table}.")


def _settings_within(experiment: Experiment, table: str) -> Row:
    return {key: value for key, value in experiment.telling.items() if _is_within(key, table) and value is not None}


def _value(experiment: Experiment, key: str) -> object:
    """Returns a setting's value, or a table's settings by the rest of their keys."""
    found = _settings_within(experiment, key)
    if key in found:
        return found[key]
    return {inner.removeprefix(f"{key}."): value for inner, value in found.items()} or None


def _identity(value: object) -> str:
    return json.dumps(value, sort_keys=True)


def _titles(experiments: Sequence[Experiment], key: str) -> list[str]:
    named = [each.named(_settings_within(each, key)) for each in experiments]
    if any(key in one for one in named):
        return value_titles([one.get(key) for one in named])
    return [joined(parts) or "none" for parts in title_parts(named)]


def _in_order(titles: Sequence[str], values: Sequence[object]) -> list[str]:
    """Returns each title once. Numbers are sorted, and other values keep the order of the sweep."""
    by_title = dict(zip(titles, values, strict=True))
    numbers = {title: value for title, value in by_title.items() if isinstance(value, int | float)}
    return [*(title for title in by_title if title not in numbers), *sorted(numbers, key=numbers.__getitem__)]


def _other_settings(experiments: Sequence[Experiment], keys: Sequence[str], values: Sequence[Row]) -> list[Row]:
    """Returns each experiment's other swept settings, and any more that are needed to tell the experiments apart."""
    traits = [each.telling for each in experiments]
    varied = [other for other in differing(traits) if not any(_is_within(other, key) for key in keys)]
    swept = [key for key in varied if any(key in each.swept_keys for each in experiments)]
    # A method's own settings belong to its name, unless it ran with several.
    kept = [key for key in swept if key == "algorithm.name" or not _is_within(key, "algorithm")]

    def count_cells(others: Sequence[str]) -> int:
        return len(
            {_identity([own, [one.get(key) for key in others]]) for own, one in zip(values, traits, strict=True)}
        )

    # A scenario's name, and a default that follows the method, would tell them apart without saying why they differ.
    first = ("data.dataset", "algorithm.name", *swept)
    for key in sorted(varied, key=lambda key: (key == "name", key not in first)):
        if count_cells([*kept, key]) > count_cells(kept):
            kept.append(key)
    return [{key: one.get(key) for key in kept} for one in traits]


def _cell(
    experiment: Experiment, values: Row, titles: tuple[str, ...], others: Row, group: str, common: Series
) -> Cell:
    series = experiment.view.ranked_series(common)
    score = experiment.overall.get(series.key)
    failure = fate(experiment)
    if not failure and not experiment.finished:
        failure = "unfinished"
    if not failure and (not score or score.runs < score.of):
        failure = "no score"
    if failure:
        return Cell(experiment, values, titles, others, group, series, None, None, None, failure)
    scores = list(experiment.scores_by_seed(common).values())
    mean = estimate(scores, sampling_std(scores, series.metric, experiment.scored_samples(series)))
    if mean is None:
        return Cell(experiment, values, titles, others, group, series, score, None, None, "")
    low = mean.mean - mean.half_width(ERROR / 2)
    high = mean.mean + mean.half_width(ERROR / 2)
    if series.metric.share:
        low = max(low, 0.0)
        high = min(high, 1.0)
    return Cell(experiment, values, titles, others, group, series, score, low, high, "")


def _changed_alongside(cells: Sequence[Cell], keys: Sequence[str]) -> Iterator[str]:
    """Yields a warning if settings that were not asked for change with those that were."""
    found: dict[str, None] = {}
    for alike in grouped(cells, lambda cell: cell.group).values():
        for key in differing([cell.experiment.given_settings for cell in alike]):
            is_asked = any(_is_within(key, asked) for asked in keys)
            follows_method = role_of(key) == Role.METHOD and any(asked.startswith("algorithm") for asked in keys)
            follows_files = key == "versions.code" and not _has_edited_code(alike)
            if not (is_asked or follows_method or follows_files) and role_of(key) != Role.LABEL:
                found[setting_name(key)] = None
    if found:
        yield f"These settings differ too, and may explain a gap: {some_of(list(found), _MOST_NAMED)}."


def _has_edited_code(cells: Sequence[Cell]) -> bool:
    """Returns whether two experiments name the same files of the user's, and yet ran different code."""

    def files(settings: Row) -> str:
        return _identity([settings[key] for key in CODE_KEYS if is_code(settings.get(key))])

    by_files = grouped((cell.experiment.settings for cell in cells), files)
    return any("versions.code" in differing(alike) for alike in by_files.values())
