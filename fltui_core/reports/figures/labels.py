"""Heat maps of how many samples of each class each client holds."""

from collections.abc import Iterator

import numpy as np
from matplotlib.ticker import MaxNLocator

from fltui_core.reports.figures.canvas import Drawing, add_heat_map, canvas, current_style, shorten
from fltui_core.results.breakdowns import label_counts, partition_key
from fltui_core.results.comparison import Comparison
from fltui_core.results.metrics import grouped

MAX_CLIENTS = 64
_MAX_NAMED_CLASSES = 20


def distributions(comparison: Comparison) -> Iterator[Drawing]:
    """Yields one figure for each way of partitioning the data, from the experiment with the most clients."""
    for alike in grouped(comparison.experiments, partition_key).values():
        experiment = max(alike, key=lambda candidate: candidate.first.clients)
        run = experiment.first
        counts = np.array(label_counts(run, MAX_CLIENTS)).T
        if not counts.size:
            continue
        classes, clients = counts.shape
        data = f"{experiment.name_of('data.dataset')}, {experiment.name_of('data.partition')}"
        if experiment.settings["data.partition"] == "dirichlet":
            data += f" {experiment.settings['data.alpha']:g}"
        note = f"Seed {experiment.seeds[0]}; {'the first' if clients < run.clients else 'all'} {clients} clients."
        figure, [axes] = canvas(f"Labels by client: {data}", [experiment], 0.9 * current_style().height, note=note)
        add_heat_map(figure, axes, counts, None, label="Samples", ticks=MaxNLocator(5, integer=True))
        axes.set(xlabel="Client", ylabel="Class")
        axes.locator_params(integer=True)
        names = run.record.class_names
        if len(names) == classes <= _MAX_NAMED_CLASSES:
            axes.set_yticks(range(classes), [shorten(name, 24) for name in names], fontsize=8)
        labels = names if len(names) == classes else range(classes)
        cells = [{"client": j, "class": labels[i], "samples": counts[i, j]} for j, i in np.ndindex(clients, classes)]
        yield Drawing(figure, f"From {experiment.title}.", cells)
