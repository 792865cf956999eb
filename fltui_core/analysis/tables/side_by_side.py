"""A comparison for the terminal: a line for each setting and metric, with a cell for each experiment."""

from collections.abc import Iterator

from fltui_core.analysis.comparison import Comparison
from fltui_core.analysis.experiments import Experiment, setting_text
from fltui_core.analysis.published import as_printed
from fltui_core.analysis.tables.model import METRICS, caveat_note, marked
from fltui_core.analysis.text import one_line


def lines(comparison: Comparison) -> list[list[str]]:
    """The heading comes first, and each line begins with its title. Lines that nobody fills are left out."""
    experiments = comparison.experiments
    table: list[list[str | None]] = [["", *(marked(each.label, each) for each in experiments)]]
    table += [[key, *(setting_text(each.settings.get(key)) for each in experiments)] for key in comparison.differing]
    table += [
        ["Devices", *(each.traits["devices"] for each in experiments)],
        ["Seeds", *(", ".join(map(str, each.seeds)) for each in experiments)],
        ["Status", *(each.first.summary["status"] for each in experiments)],
        ["Rounds", *(str(len(each.first.rounds)) for each in experiments)],
        ["Times", *(each.timing for each in experiments)],
    ]
    types = list(dict.fromkeys(name for each in experiments if len(each.first.mix) > 1 for name in each.first.mix))
    for key, column in METRICS.items():
        if key in experiments[0].overall:
            table.append([column.title, *(_cell(comparison, each, None, key) for each in experiments)])
        if key in ("train_s", "exchange_s"):
            table += [[f"  {name}", *(_cell(comparison, each, name, key) for each in experiments)] for name in types]
    return [[line[0] or "", *(one_line(cell or "") for cell in line[1:])] for line in table if any(line[1:])]


def notes(comparison: Comparison) -> Iterator[str]:
    if comparison.target is not None:
        yield f"The target is an accuracy of {comparison.target:g}."
    if any(len(each.runs) > 1 for each in comparison.experiments):
        yield "± is the sample standard deviation over seeds."
    yield from map(one_line, comparison.missing)
    for each in comparison.experiments:
        if each.caveats:
            yield caveat_note(each)
        if paper := comparison.published.get(each):
            yield one_line(f"{each.label} is set beside the paper's '{paper.setup}'. {' '.join(paper.notes)}")
        yield from (one_line(f"Unlike its twins in {odd.run_id}: {odd}") for odd in comparison.outliers[each])


def _cell(comparison: Comparison, experiment: Experiment, device_type: str | None, key: str) -> str:
    if device_type and len(experiment.device_types) == 1:
        return ""
    metrics = experiment.device_types.get(device_type, {}) if device_type else experiment.overall
    ours, paper = METRICS[key].text(metrics.get(key)), comparison.published.get(experiment)
    theirs = paper.figures.get(device_type, {}).get(key) if paper else None
    return ours if theirs is None or not ours else f"{ours} (paper {as_printed(theirs)})"
