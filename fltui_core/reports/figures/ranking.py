"""Draws PracMHBench's figures: one metric against another for each algorithm, and the cost of each model variant."""

from collections.abc import Iterator, Sequence

from matplotlib.lines import Line2D

from fltui_core.reports.figures.canvas import Drawing, add_legend, canvas, current_style, name_of
from fltui_core.reports.figures.looks import looks_of
from fltui_core.results.comparison import Comparison
from fltui_core.results.convergence import describe_target
from fltui_core.results.ranked_method import RankedMethod
from fltui_core.results.ranking import Ranking
from fltui_core.results.spread import spread_row

_SIZE_COSTS = {
    "flops_per_sample": ("Training MFLOPs a sample", 1e6),
    "bytes": ("MB each way", 1e6),
    "memory_bytes": ("Training memory (MB)", 1e6),
}


def score_against_time(rankings: Sequence[Ranking]) -> Iterator[Drawing]:
    for ranking in rankings:
        if ranking.target is not None:
            series = ranking.series
            final = f"Final {series.label}"
            if series.metric.sign < 0:
                final += " (lower is better)"
            axes = {"target_net_s": f"Time to {describe_target(ranking.target, series.metric)} (s)", "score": final}
            yield _scatter(ranking, f"{series.heading} against time to target", axes, "never reached it")


def stability_against_effectiveness(comparison: Comparison) -> Iterator[Drawing]:
    for ranking in comparison.rankings:
        axes = {
            "effectiveness": f"Improvement in {ranking.series.label} over the smallest model",
            "stability": f"Variance of the devices' {ranking.series.metric.label}",
        }
        if any(method.metrics["effectiveness"] and method.metrics["stability"] for method in ranking.methods):
            yield _scatter(ranking, "Stability against effectiveness", axes, "has no baseline")


def size_costs(comparison: Comparison) -> Iterator[Drawing]:
    drawn = set()
    for ranking in sorted(comparison.rankings, key=lambda ranking: "memory" not in ranking.title):
        methods = _by_name(ranking)
        offered = [method.experiment.first.record.pool for method in methods]
        models = str([(row["model"], row["flops_per_sample"]) for sizes in offered for row in sizes])
        if models in drawn:
            continue
        drawn.add(models)
        costs = {key: scale for key, scale in _SIZE_COSTS.items() if offered[0][0][key] is not None}
        shown = [method.experiment for method in methods]
        title = f"The model pool: {shown[0].name_of('data.dataset')}"
        looks = looks_of(shown)
        figure, panels = canvas(title, shown, 0.8 * current_style().height, len(costs), share_y=False)
        for axes, (cost, (heading, unit)) in zip(panels, costs.items(), strict=True):
            for sizes, look in zip(offered, looks, strict=True):
                xs = [row["parameters"] / 1e6 for row in sizes]
                ys = [row[cost] / unit for row in sizes]
                axes.plot(xs, ys, linewidth=1, **look)
            axes.set(xlabel="Parameters (millions)", ylabel=heading, xlim=0, ylim=0)
            axes.grid()
        add_legend(figure, [(Line2D([], [], **look), each.title) for each, look in zip(methods, looks, strict=True)])
        columns = ("model", "parameters", *costs)
        data = []
        for method, sizes in zip(methods, offered, strict=True):
            data += [{"method": method.name} | {key: row[key] for key in columns} for row in sizes]
        yield Drawing(figure, "Each point is one size, as its algorithm trains it. Memory is estimated.", data)


def _scatter(ranking: Ranking, title: str, titles: dict[str, str], absent: str) -> Drawing:
    methods = _by_name(ranking)
    entries = []
    data = []
    shown = [method.experiment for method in methods]
    figure, [axes] = canvas(f"{title}: {ranking.title}", shown)
    for method, look in zip(methods, looks_of(shown), strict=True):
        x, y = (method.metrics[key] for key in titles)
        look |= {"linestyle": "", "markersize": 5}
        remark = " (has no time to a target)" if "target_net_s" in titles and not method.is_timed else f" ({absent})"
        if x and y:
            axes.errorbar(x.mean, y.mean, y.std, x.std, elinewidth=0.8, **look)
            remark = f" ({x.runs} of {x.of} seeds)" if x.runs < x.of else ""
            if method.one_model and "stability" in titles:
                remark += " (0 by construction)"
        entries.append((Line2D([], [], **look), name_of(method.experiment, shown, method.marked_title) + remark))
        data += [{"method": method.name, "metric": key, **spread_row(method.metrics[key])} for key in titles]
    axes.set(**dict(zip(("xlabel", "ylabel"), titles.values(), strict=True)))
    axes.grid()
    add_legend(figure, entries)
    return Drawing(figure, "Bars are the standard deviation over seeds.", data)


def _by_name(ranking: Ranking) -> list[RankedMethod]:
    """Sorts by level and name, so that every ranking's legend has the same order."""
    return sorted(ranking.methods, key=lambda method: (method.level, method.title))
