"""Writes a comparison's tables and figures into one HTML page, and also as separate files."""

import base64
import itertools
import re
from collections.abc import Container, Iterator, Sequence
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path

import jinja2

from fltui_core.common.errors import InputError, suggest
from fltui_core.reports.figures import bars, clients, conditions, confusion, curves, labels, ranking, timeline, trends
from fltui_core.reports.figures.ablation import drawings as ablation_drawings
from fltui_core.reports.figures.canvas import PAPER, SCREEN, Drawing, current_style, styled
from fltui_core.reports.output_folder import write_files
from fltui_core.reports.setup import setup_paragraph
from fltui_core.reports.tables import ablation, classes, hardware, latex, protocol, results
from fltui_core.reports.tables.formats import FORMATS, markdown_text
from fltui_core.reports.tables.model import Table, numbered
from fltui_core.reports.tables.ranking import tables as ranking_tables
from fltui_core.results.comparison import Comparison
from fltui_core.results.labels import setting_text
from fltui_core.results.series import LOSS, Series
from fltui_core.results.text import one_line, timing_sentence

PAGE = "report.html"
MAX_FIGURES_OF_A_KIND = 12

_STYLES = {"screen": SCREEN, "paper": PAPER}
_ROUND = "a finished round"
_SCORE = "a value for that metric"
_BANDWIDTH = "finished runs that differ only in bandwidth"
_CLIENTS = "finished runs that differ only in their number of clients"

_Kind = tuple[str, Iterator[Drawing], str]  # a file name, its figures, and the data that they need


@dataclass(frozen=True)
class _Picture:
    file: str
    uri: str
    title: str
    caption: str


def write_report(
    comparison: Comparison, folder: Path, figure_format: str = "svg", style: str = "screen", by: Sequence[str] = ()
) -> Path:
    """Writes the report and returns the page's path.

    `style` is screen or paper. `figure_format`, svg or pdf, is for the separate figure files. A paper always gets PDF
    files as well. `by` has one or two keys, and adds the table and the figure of the score over them.
    """
    if style not in _STYLES:
        raise InputError(f"There is no style {style!r:.80}.", suggest(str(style), _STYLES))
    chosen = _STYLES[style]
    comparison = comparison.to_publish(chosen.for_paper)
    setup = setup_paragraph(comparison.experiments, comparison.race is not None)
    tables = _tables(comparison)
    figures = _figures(comparison)
    if by:
        found = comparison.by(*by)
        tables["Results"].insert(0, ablation.table(found))
        figures["Results"] = [(ablation.NAME, ablation_drawings(found), "")]
    files = _text_files(setup, tables)
    pictures: dict[str, list[_Picture]] = {section: [] for section in figures}
    left_out: dict[str, list[str]] = {section: [] for section in figures}
    with styled(chosen):
        for section, kinds in figures.items():
            for name, drawings, needs in kinds:
                number = 0
                for number, drawing in enumerate(drawings, 1):
                    if number > MAX_FIGURES_OF_A_KIND:
                        left_out[section].append(f"{name}, past the first {number - 1}: report on fewer runs for more")
                        break
                    pictures[section].append(_add_figure(files, drawing, name, figure_format))
                if not number:
                    left_out[section].append(f"{name}, which needs {needs}")
    if chosen.for_paper:
        main_tables = [
            name for name in files if re.fullmatch(r"tables/(ablation|results|ranking|differences)(-\d+)?\.tex", name)
        ]
        floats = [name for name in files if name.startswith("figures/") and name.endswith(".tex")]
        files["paper.tex"] = latex.document(["setup.tex", *main_tables, *floats]).encode()
    files[PAGE] = _page(comparison, setup, tables, pictures, left_out).encode()
    write_files(folder, files)
    return folder / PAGE


def write_ablation(comparison: Comparison, keys: Sequence[str], folder: Path) -> list[Path]:
    """Writes only the table and the figure of the score over `keys`, as for a paper, and returns their files."""
    found = comparison.to_publish(for_paper=True).by(*keys)
    files = _table_files([ablation.table(found)])
    with styled(PAPER):
        for drawing in ablation_drawings(found):
            _add_figure(files, drawing, ablation.NAME, "svg")
    write_files(folder, files, keep_others=True)
    return [folder / name for name in files]


def table_files(comparison: Comparison) -> dict[str, bytes]:
    """Returns the setup paragraph and the tables in each format, by their paths within a report."""
    return _text_files(setup_paragraph(comparison.experiments, comparison.race is not None), _tables(comparison))


def _text_files(setup: str, sections: dict[str, list[Table]]) -> dict[str, bytes]:
    texts = {"setup.md": f"{markdown_text(setup)}\n", "setup.tex": f"{latex.latex_text(setup)}\n"}
    return _encoded(texts) | _table_files([table for section in sections.values() for table in section if table.rows])


def _table_files(tables: Sequence[Table]) -> dict[str, bytes]:
    return _encoded(
        {f"tables/{each.name}.{suffix}": write(each) for each in tables for suffix, write in FORMATS.items()}
    )


def _encoded(texts: dict[str, str]) -> dict[str, bytes]:
    return {name: text.encode(errors="backslashreplace") for name, text in texts.items()}


def _add_figure(files: dict[str, bytes], drawing: Drawing, name: str, figure_format: str) -> _Picture:
    """Adds a figure to `files`. For a paper it also adds its data, a PDF and a float for LaTeX."""
    file = _unused_name(name, figure_format, files)
    svg = drawing.render("svg")
    files[file] = svg if figure_format == "svg" else drawing.render(figure_format)
    stem = file.rpartition(".")[0]
    if current_style().for_paper:
        files[f"{stem}.csv"] = drawing.to_csv()
        files[f"{stem}.pdf"] = files.get(f"{stem}.pdf") or drawing.render("pdf")
        files[f"{stem}.tex"] = latex.figure_float(f"{stem}.pdf", drawing.caption).encode(errors="backslashreplace")
    return _Picture(file, f"data:image/svg+xml;base64,{base64.b64encode(svg).decode()}", drawing.title, drawing.caption)


def _figures(comparison: Comparison) -> dict[str, list[_Kind]]:
    """Returns each section's kinds of figure. Each shown metric has figures of its own, named after it."""
    parts = comparison.by_axis()
    against_time: list[_Kind] = []
    learning: list[_Kind] = []
    against_clients: list[_Kind] = []
    for axis, part in parts.items():
        name = _file_name(axis)
        rankings = [each for each in comparison.rankings if each.series.axis == axis]
        if rankings:
            against_time += [
                (f"{name}-against-time", ranking.score_against_time(rankings), "evaluate.target or --target")
            ]
        scored = _SCORE if any(experiment.first.rounds for experiment in part.experiments) else _ROUND
        learning += [(name, curves.by_round(part), scored), (f"{name}-over-time", curves.over_time(part), scored)]
        learning += [(f"{name}-against-traffic", curves.by_traffic(part), scored)]
        learning += [(f"{name}-against-energy", curves.by_energy(part), "the power of every device")]
        learning += [(f"{name}-over-clients", clients.spreads(part), "clients whose scores differ")]
        against_clients += [(f"{name}-against-clients", trends.score_by_clients(part), _CLIENTS)]
    if list(parts) != [LOSS]:
        learning += [("loss", curves.loss(comparison), "a test loss")]
    return {
        "Ranking": [
            *against_time,
            (
                "stability-against-effectiveness",
                ranking.stability_against_effectiveness(comparison),
                "the sweep's baseline runs",
            ),
            ("pool", ranking.size_costs(comparison), "constraints"),
        ],
        "Learning": [
            *learning,
            ("time-to-converge", bars.convergence(comparison), "a score at every evaluation, and its direction"),
            ("time-to-target", bars.target(comparison), "evaluate.target or --target"),
            *against_clients,
            ("confusion", confusion.matrices(comparison), "a global model's stored predictions of classes"),
        ],
        "Communication": [
            ("exchange-against-clients", trends.exchange_by_clients(comparison), _CLIENTS),
            ("exchange-against-bandwidth", trends.exchange_by_bandwidth(comparison), _BANDWIDTH),
            ("exchange-by-device-type", bars.by_device_type(comparison), _ROUND),
            ("timeline", timeline.timelines(comparison), _ROUND),
        ],
        "Devices": [
            ("presence", conditions.presence(comparison), "[conditions] under which devices come and go"),
            ("charge", conditions.charge(comparison), "conditions.battery"),
        ],
        "Data": [("labels", labels.distributions(comparison), "a classification task of at most 1,000 classes")],
    }


def _file_name(series: Series) -> str:
    """Returns a name that is safe in any file system, whatever the user called the metric."""
    name = re.sub(r"[^a-z0-9_]+", "-", series.metric.name.lower())[:60].strip("-") or "metric"
    return name if series.split == "test" else f"{series.split}-{name}"


def _unused_name(name: str, suffix: str, taken: Container[str]) -> str:
    files = (f"figures/{numbered(name, number)}.{suffix}" for number in itertools.count(1))
    return next(file for file in files if file not in taken)


def _tables(comparison: Comparison) -> dict[str, list[Table]]:
    return {
        "Ranking": list(ranking_tables(comparison.rankings)),
        "Results": [
            results.experiments(comparison),
            *results.overall(comparison),
            *protocol.tables(comparison),
            results.device_models(comparison),
            *classes.tables(comparison),
            results.published(comparison),
        ],
        "Devices": [
            results.device_types(comparison),
            results.batteries(comparison),
            results.outliers(comparison),
            results.boards(comparison),
        ],
        "Setup": [hardware.hardware(comparison), hardware.power_and_storage(comparison), results.runs(comparison)],
    }


def _page(
    comparison: Comparison,
    setup: str,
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
        descriptions=list(filter(None, dict.fromkeys(e.first.record.scenario.get("description") for e in experiments))),
        comparison=comparison,
        run_count=sum(len(experiment.runs) for experiment in experiments),
        timing=timing_sentence(experiment.timing for experiment in experiments),
        setup=setup,
        tables=tables,
        pictures=pictures,
        left_out=left_out,
        shared={key: setting_text(value) for key, value in shared.items()},
        version=version("fltui"),
    )
