"""Draws a sweep's verdict, its mean curves, and the table of its experiments, which is also the curves' legend."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from fltui.dashboard.drawing import words
from fltui.dashboard.drawing.lines import Line, named, say, widest, wrap
from fltui.dashboard.drawing.plot import NO_ENERGY, Plot, PlotLine, PlotOptions, series_role, series_tag
from fltui.dashboard.drawing.table import ListColumn, Shape, table
from fltui_core.device.scoring.metrics import Metric
from fltui_core.watch.plotting import value_at
from fltui_core.watch.sweep_watcher import SweepResult

if TYPE_CHECKING:
    from fltui_core.results.sweep_review import SweepChart, SweepReview

_AXIS_WORDS = {"time": "time without scoring", "energy": "energy without scoring"}


class SweepRow(NamedTuple):
    title: str
    line: PlotLine | None


def sweep_rows(
    results: Sequence[SweepResult], review: "SweepReview | None", chart: "SweepChart | None"
) -> dict[str, SweepRow]:
    """Gives each experiment its title and its line. A line has its method's colour, unless two would share that."""
    titles = review.titles if review else {}
    colours = review.colours if review else {}
    are_distinct = len(set(colours.values())) == len(colours)
    rows = {}
    for index, result in enumerate(results):
        title = titles.get(result.name, result.name)
        mean = chart.lines.get(result.name) if chart else None
        if mean and mean.points:
            role = colours.get(result.name) if are_distinct else None
            line = PlotLine(mean.points, role or series_role(index), series_tag(index), mean.deviations)
            rows[result.name] = SweepRow(f"{title} ({mean.mark})" if mean.mark else title, line)
        else:
            rows[result.name] = SweepRow(title, None)
    return rows


def mean_curves(rows: Sequence[SweepRow], chart: "SweepChart") -> Plot:
    lines = [row.line for row in rows if row.line]
    empty = NO_ENERGY if chart.axis == "energy" else "Nothing has been recorded."
    against = _AXIS_WORDS.get(chart.axis, chart.axis)
    return Plot(chart.title, against, chart.place, chart.metric, lines, chart.targets, empty)


def verdict_lines(verdicts: Sequence[str], key: str, width: int, height: int) -> list[Line]:
    lines = [line for verdict in verdicts for line in wrap(verdict, width - 2, "accent")]
    if len(lines) > height:
        lines[height - 1 :] = [say(f"There is more. Press {key} for the whole verdict.", "muted")]
    return lines


def whole_verdict(paragraphs: Sequence[str], width: int, height: int) -> list[Line]:
    return [line for paragraph in paragraphs for line in (*wrap(paragraph, width), [])]


def results_table(
    results: Sequence[SweepResult],
    rows: Mapping[str, SweepRow],
    chart: "SweepChart | None",
    options: PlotOptions,
    width: int,
    height: int,
) -> Shape[SweepResult]:
    names = max(10, widest(rows[result.name].title for result in results))
    titles = {_metric(result) for result in results} - {""}
    title = next(iter(titles)) if len(titles) == 1 else "score"
    scores = max(len(title), widest(map(_score, results)))
    columns: list[ListColumn[SweepResult]] = [
        ListColumn("", 4, lambda r, _: _key(rows[r.name].line)),
        ListColumn(
            "experiment", min(names, width * 2 // 5), lambda r, _: named(rows[r.name].title, "bold"), 0, 3, names + 1
        ),
        ListColumn("seeds", 5, lambda r, _: say(f"{len(r.completed)}/{len(r.runs)}"), 1, numeric=True),
        ListColumn(title, scores + 1, lambda r, _: say(_score(r)), numeric=True),
    ]
    if len(titles) > 1:
        columns.append(ListColumn("", widest(titles), lambda r, _: say(_metric(r), "muted"), 1))
    if chart and options.cursor is not None:
        readings = {r.name: _reading(rows[r.name].line, chart.metric, options.cursor) for r in results}
        room = widest([options.cursor_text, *readings.values()]) + 1
        columns.append(
            ListColumn(options.cursor_text, room, lambda r, _: say(readings[r.name], "accent"), numeric=True)
        )
    columns += [
        ListColumn("time", 18, _time, 3, numeric=True),
        ListColumn("now", max(13, widest(_state(r)[0][0] for r in results)), lambda r, _: _state(r), 2),
    ]
    return table(columns, width)


def _key(line: PlotLine | None) -> Line:
    return [(f"━━ {line.tag}", f"{line.role} bold")] if line else []


def _reading(line: PlotLine | None, metric: Metric, x: float) -> str:
    if not line:
        return words.MISSING
    return _with_deviation(metric, value_at(line.points, x), value_at(line.deviations, x))


def _with_deviation(metric: Metric, mean: float | None, deviation: float | None) -> str:
    spread = "" if deviation is None else f" ± {words.score(metric, deviation)}"
    return words.score(metric, mean) + spread


def _time(result: SweepResult, _: int) -> Line:
    if not result.completed:
        return say(words.MISSING)
    timing = result.completed[0].timing
    return [(f"{words.duration(result.time_s)} ", ""), *say(timing, timing)]


def _metric(result: SweepResult) -> str:
    return result.scoring.label_of(result.scoring.headline) if result.scoring else ""


def _score(result: SweepResult) -> str:
    return _with_deviation(result.scoring.headline, result.score, result.score_std) if result.scoring else words.MISSING


def _state(result: SweepResult) -> Line:
    run = result.current
    if run.status != "running" or not run.scoring:
        return words.status(run.status)
    score = "" if run.score is None else f", {words.score(run.scoring.headline, run.score)}"
    return say(f"● {run.done}/{run.planned}{score}", "good")
