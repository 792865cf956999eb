"""Writes a comparison's tables and figures into one HTML page, and also as separate files."""

import base64
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jinja2

from fltui_core.analysis.comparison import Comparison
from fltui_core.analysis.experiments import setting_text
from fltui_core.analysis.figures import bars, curves, labels, ranking, timeline, trends
from fltui_core.analysis.figures.canvas import Drawing, styled
from fltui_core.analysis.output_folder import write_files
from fltui_core.analysis.tables import hardware, results
from fltui_core.analysis.tables.formats import FORMATS
from fltui_core.analysis.tables.model import Table
from fltui_core.analysis.tables.ranking import tables as ranking_tables
from fltui_core.analysis.text import one_line, timing_sentence

PAGE = "report.html"
MAX_FIGURES_OF_A_KIND = 12

_ROUND = "a finished round"
_CLIENTS = "finished runs that differ only in their number of clients"
# By section: each kind of figure's file name, the function that draws it, and the data that it needs.
_FIGURES: dict[str, list[tuple[str, Callable[[Comparison], Iterator[Drawing]], str]]] = {
    "Ranking": [
        ("accuracy-against-time", ranking.accuracy_against_time, "evaluate.target or --target"),
        ("stability-against-effectiveness", ranking.stability_against_effectiveness, "the sweep's baseline runs"),
        ("pool", ranking.pool_costs, "constraints"),
    ],
    "Learning": [
        ("accuracy", curves.accuracy, _ROUND),
        ("loss", curves.loss, "a test loss"),
        ("accuracy-over-time", curves.accuracy_over_time, _ROUND),
        ("time-to-converge", bars.convergence, _ROUND),
        ("time-to-target", bars.target, "--target"),
        ("accuracy-against-clients", trends.accuracy_by_clients, _CLIENTS),
    ],
    "Communication": [
        ("exchange-against-clients", trends.exchange_by_clients, _CLIENTS),
        ("exchange-against-bandwidth", trends.exchange_by_bandwidth, "finished runs that differ only in bandwidth"),
        ("exchange-by-device-type", bars.by_device_type, _ROUND),
        ("timeline", timeline.timelines, _ROUND),
    ],
    "Data": [("labels", labels.distributions, "a dataset of at most 1,000 classes")],
}


@dataclass(frozen=True)
class _Picture:
    file: str
    uri: str
    title: str
    caption: str


def write_report(comparison: Comparison, folder: Path, figure_format: str = "svg") -> Path:
    """Writes the report and returns the page's path. `figure_format`, svg or pdf, is for the separate figure files."""
    tables = _tables(comparison)
    files = {
        f"tables/{table.name}.{suffix}": write(table).encode(errors="backslashreplace")
        for section in tables.values()
        for table in section
        if table.rows
        for suffix, write in FORMATS.items()
    }
    pictures: dict[str, list[_Picture]] = {section: [] for section in _FIGURES}
    left_out: dict[str, list[str]] = {section: [] for section in _FIGURES}
    with styled():
        for section, kinds in _FIGURES.items():
            for name, draw, needs in kinds:
                number = 0
                for number, drawing in enumerate(draw(comparison), 1):
                    if number > MAX_FIGURES_OF_A_KIND:
                        left_out[section].append(f"{name}, past the first {number - 1}: report on fewer runs for more")
                        break
                    file, svg = f"figures/{name}{f'-{number}' * (number > 1)}.{figure_format}", drawing.render("svg")
                    files[file] = svg if figure_format == "svg" else drawing.render(figure_format)
                    uri = f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}"
                    pictures[section].append(_Picture(file, uri, drawing.title, drawing.caption))
                if not number:
                    left_out[section].append(f"{name}, which needs {needs}")
    files[PAGE] = _page(comparison, tables, pictures, left_out).encode()
    write_files(folder, files)
    return folder / PAGE


def _tables(comparison: Comparison) -> dict[str, list[Table]]:
    return {
        "Ranking": list(ranking_tables(comparison.rankings)),
        "Results": [results.experiments(comparison), *results.overall(comparison), results.published(comparison)],
        "Devices": [results.device_types(comparison), results.outliers(comparison), results.boards(comparison)],
        "Setup": [hardware.hardware(comparison), hardware.power_and_storage(comparison), results.runs(comparison)],
    }


def _page(
    comparison: Comparison,
    tables: dict[str, list[Table]],
    pictures: dict[str, list[_Picture]],
    left_out: dict[str, list[str]],
) -> str:
    experiments = comparison.experiments
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, "."),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["line"] = one_line
    shared = {key: value for key, value in experiments[0].settings.items() if key not in comparison.differing}
    return environment.get_template("page.html").render(
        names=list(dict.fromkeys(experiment.settings["name"] for experiment in experiments)),
        descriptions=list(
            filter(None, dict.fromkeys(e.first.meta["scenario"].get("description") for e in experiments))
        ),
        comparison=comparison,
        run_count=sum(len(experiment.runs) for experiment in experiments),
        timing=timing_sentence(experiment.timing for experiment in experiments),
        tables=tables,
        pictures=pictures,
        left_out=left_out,
        shared={key: setting_text(value) for key, value in shared.items()},
        version=version("fltui"),
    )
