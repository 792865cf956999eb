"""Prints one run's plan as tables of its clients, their budgets, the device types and the costs."""

from collections.abc import Callable, Iterator, Sequence

from fltui.cli.output import out, print_table, print_text
from fltui.cli.plan_conditions import conditions_sentences
from fltui.cli.plan_data import print_data
from fltui_core.common.units import format_duration, format_energy, format_rate, format_size
from fltui_core.inventory.profiles import CORE_GFLOPS
from fltui_core.studies.preview import RunPreview, TypePreview

MAX_CLIENT_ROWS = 64
MAX_LABEL_CELLS = 50
# For each limit, the client's field that counts against it, and its format.
_LIMITED = {
    "computation": ("train_s", format_duration),
    "communication": ("transfer_s", format_duration),
    "memory": ("memory_bytes", format_size),
    "energy": ("energy_j", format_energy),
}


def effort(flops: float) -> str:
    """Returns a sentence that says how much computation a simulation takes."""
    teraflop = f"{flops / 1e12:,.0f}" if flops > 1e14 else f"{flops / 1e12:.2f}" if flops > 1e10 else "under 0.01"
    return f"Simulating takes {teraflop} TFLOP: about {format_duration(flops / 1e9 / CORE_GFLOPS)} of one core."


def print_run(run: RunPreview) -> None:
    if run["app_config"] is not None:
        _print_nodes(run)
        return
    row = run["row"]
    task = f"{run['algorithm']} on {run['dataset']} ({run['partition']})"
    print_text(f"{row['name']}: {task}, {row['rounds']} rounds on {row['engine']}\n", "bold")
    print_text(_scoring_sentence(run) + "\n")
    print_data(row["data"])
    _print_clients(run)
    if run["limits"]:
        out.print()
        _print_budgets(run)
    if len(row["clients"]) > MAX_CLIENT_ROWS:
        out.print(f"... and {len(row['clients']) - MAX_CLIENT_ROWS:,} more; --json lists them all.")
    out.print()
    _print_types(run["types"])
    out.print()
    for sentence in (*_cost_sentences(run), *_server_sentences(run)):
        print_text(sentence)


def _print_clients(run: RunPreview) -> None:
    shown = run["row"]["clients"][:MAX_CLIENT_ROWS]
    users = run["row"]["data"]["client_users"]
    has_range = any(client["train_range_s"] for client in shown)
    headers = [
        "client",
        *(["user"] if users else []),
        "device",
        "samples",
        "classes",
        "labels",
        "model",
        "parameters",
        "train",
        *(["likely range"] if has_range else []),
        "energy",
    ]
    rows = [
        (
            client["client"],
            *([users[client["client"]]] if users else []),
            client["device"],
            client["samples"],
            client["classes"] or None,
            _label_histogram(client["labels"]),
            "sits out" if client.get("sits_out") else client["model"],
            f"{client['parameters']:,}",
            format_duration(client["train_s"]),
            *([_range(client["train_range_s"])] if has_range else []),
            client["energy_j"] and format_energy(client["energy_j"]),
        )
        for client in shown
    ]
    print_table(headers, rows, right=["client", "samples", "classes", "parameters", "train", "likely range", "energy"])


def _cost_sentences(run: RunPreview) -> Iterator[str]:
    row = run["row"]
    costs = row["forecast"]
    likely = f", and likely {_range(costs['round_range_s'])}" if costs["round_range_s"] else ""
    merged = f"about {costs['conditions']['clients_merged']:,.1f}" if costs["conditions"] else run["merged_per_round"]
    yield (
        f"A round: {merged} of {len(row['clients'])} clients, {format_size(costs['bytes_per_round'])} down and up, "
        f"about {format_duration(costs['round_s'])}{likely}."
    )
    yield (
        f"In all: about {format_duration(costs['total_s'])} on the devices (modelled), "
        f"{format_size(costs['disk_bytes'])} of disk, and at least {format_size(costs['memory_bytes'])} of memory here."
    )
    yield from conditions_sentences(run)
    if costs["selection_range_s"]:
        yield _selection_sentence(run["selection"], costs["selection_range_s"])
    if row["engine"] == "sim":
        yield effort(costs["flops"])


def _selection_sentence(name: str, range_s: Sequence[float]) -> str:
    sentence = f"These figures are for clients drawn at random, since the picks of {name} cannot be foreseen."
    quickest, slowest = map(format_duration, range_s)
    if quickest == slowest:
        return sentence
    return f"{sentence} A round takes about {quickest} with the quickest clients, and {slowest} with the slowest."


def _server_sentences(run: RunPreview) -> Iterator[str]:
    row = run["row"]
    if row["frozen_bytes"]:
        yield (
            f"{format_size(row['frozen_bytes'])} of frozen weights go to each device once, before the clock starts. "
            f"That takes about {format_duration(run['frozen_s'])} on the slowest link, and is in none of the figures "
            "above."
        )
    if run["features_s"]:
        yield f"Each client's first round also computes its features, in up to {format_duration(run['features_s'])}."
    if run["pooled_clients"]:
        yield f"The one client holds the data of all {run['pooled_clients']:,}, and is timed as the first device."
    if count := row["server_data"].get("calibration"):
        yield f"Before each test, up to {count:,} training samples set the statistics of BatchNorm."
    if count := row["server_data"].get("public"):
        yield f"The server also trains on {count:,} unlabelled samples."
    if row["privacy"]:
        yield "The whole run will spend an epsilon of {epsilon:.3g} at a delta of {delta:g}.".format_map(row["privacy"])


def _range(seconds: Sequence[float] | None) -> str | None:
    return " to ".join(map(format_duration, seconds)) if seconds else None


def _scoring_sentence(run: RunPreview) -> str:
    scoring = run["scoring"]
    direction = "higher" if scoring["higher_is_better"] else "lower"
    sentence = f"The task is {run['row']['task']}, scored by {scoring['label']} ({direction} is better)"
    sentence += f": the {scoring['qualifier']}." if scoring["qualifier"] else "."
    if scoring["target"]:
        sentence += f" The target is {scoring['target']}."
    if scoring["validation"]:
        sentence += f" Each client holds out {scoring['validation'] * 100:g}% of its data for validation."
    return sentence


def _print_nodes(run: RunPreview) -> None:
    """Prints a plan that has no forecast. It shows only which device is which node, and the run config."""
    row = run["row"]
    print_text(f"{row['name']}: a Flower app on {row['engine']}\n", "bold")
    nodes = [(client["client"], client["device"]) for client in row["clients"][:MAX_CLIENT_ROWS]]
    print_table(["partition-id", "device"], nodes)
    out.print()
    print_table(["run config", "value"], (run["app_config"] or {}).items())
    out.print("\nAn app's data, bytes and times are not known before it runs.")


def _print_budgets(run: RunPreview) -> None:
    rows = []
    for client in run["row"]["clients"][:MAX_CLIENT_ROWS]:
        against = []
        for limit, budget in run["allowed"][client["device"]].items():
            field, text = _LIMITED[limit]
            against.append(f"{text(client[field] or 0)} of {text(budget)}")
        basis = "measured" if client["measured"] else "estimated"
        decided_by = ", ".join(client["decided_by"]) or "has the largest"
        rows.append([client["client"], client["size"], *against, basis, decided_by])
    print_table(["client", "size", *run["limits"], "costs", "decided by"], rows, right=["client", *run["limits"]])
    if run["equalised"]:
        print_text(f"Not under test, and so the median device's on all but real boards: {', '.join(run['equalised'])}.")


def _print_types(types: Sequence[TypePreview]) -> None:
    def span(kind: TypePreview, term: str, text: Callable[[float], str]) -> str | None:
        return " to ".join(dict.fromkeys(map(text, kind["spans"].get(term, ())))) or None

    terms = {"gflops": "{:.3g} GFLOPS".format, "down": format_rate, "up": format_rate, "memory": format_size}
    terms["train_w"] = "{:.3g} W".format
    rows = [
        (
            kind["type"],
            kind["devices"],
            *(span(kind, term, text) for term, text in terms.items()),
            kind["basis"],
            span(kind, "error", "{:.0%}".format) or "unknown",
        )
        for kind in types
    ]
    headers = ["type", "devices", "speed on CNN3", "down", "up", "memory", "training power", "profile", "error"]
    print_table(headers, rows, right=["devices"])
    for kind in types:
        power = f" Power: {kind['power_source']}" if kind["power_source"] else ""
        print_text(f"{kind['type']}: {kind['source']}{power}", "dim")
        origins = [f"{numbers.capitalize()}: {origin}." for numbers, origin in kind["origins"].items() if origin]
        if origins:
            print_text(f"  {' '.join(origins)}")


def _label_histogram(labels: Sequence[int]) -> str | None:
    """Draws a bar for each class, or for each group of classes if there are many.

    A dot marks a class that the client lacks.
    """
    width = -(-len(labels) // MAX_LABEL_CELLS) or 1
    cells = [sum(labels[start : start + width]) for start in range(0, len(labels), width)]
    bars = "·▁▂▃▄▅▆▇█" if out.encoding.startswith("utf") else ".12345678"
    return "".join(bars[-(-8 * count // max(cells))] for count in cells) or None
