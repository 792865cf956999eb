"""Prints what a plan understood of the data."""

from typing import Any

from fltui.cli.output import out, print_facts, print_text
from fltui_core.common.words import counted, some_of
from fltui_core.device.scoring.metrics import METRICS

_MOST_NAMES = 100
_MOST_CLASSES = 30
_MOST_EXAMPLES = 8
_MOST_REASONS = 20


def print_data(data: dict[str, Any], title: str = "") -> None:
    lines = {
        "samples": _samples(data),
        "tested on": _tested_on(data),
        "pauses": f"{data['pauses']:,} in the recordings, which no window spans" if data["pauses"] else "",
        "inputs": f"{len(data['inputs'])}: {some_of(data['inputs'], _MOST_NAMES)}" if data["inputs"] else "",
        "sounds": _sounds(data["sound"]),
        "classes": _classes(data),
        "targets": _targets(data),
        "to beat": _last_value(data["last_value"]),
        "users": f"{data['users']:,}" if data["users"] else "",
        "left out": "\n".join(map(_left_out, data["left_out"][:_MOST_REASONS])) or "nothing",
    }
    if len(data["left_out"]) > _MOST_REASONS:
        lines["left out"] += "\n... and more; --json lists it all."
    if title:
        print_text(title)
    print_facts({name: text for name, text in lines.items() if text})
    out.print()


def _samples(data: dict[str, Any]) -> str:
    names = {"train": "training", "validation": "validation", "test": "test", "public": "public"}
    sizes = ", ".join(f"{data[split]:,} {name}" for split, name in names.items() if data[split])
    form = "" if data["kind"] == "table" else f"; each is {'x'.join(map(str, data['shape']))} ({data['kind']})"
    split = "; split in time" if data["split_in_time"] else ""
    return sizes + split + form


def _sounds(sound: dict[str, int] | None) -> str:
    if not sound:
        return ""
    return (
        f"the first {sound['samples'] / sound['rate']:.3g} s of each at {sound['rate']:,} Hz, as a log-mel spectrogram"
    )


def _tested_on(data: dict[str, Any]) -> str:
    if data["test_files"]:
        return some_of(data["test_files"], _MOST_EXAMPLES)
    if data["split"] == "users":
        names = f": {some_of(data['test_users'], _MOST_EXAMPLES)}" if data["test_users"] else ""
        return f"whole users that do not train{names}"
    return "the latest part of each class, since the classes come in blocks" if data["split"] == "blocks" else ""


def _targets(data: dict[str, Any]) -> str:
    names = some_of(data["targets"], _MOST_NAMES)
    return f"the next {counted(data['horizon'], 'rows')} of {names}" if data["horizon"] else names


def _last_value(scores: dict[str, float]) -> str:
    texts = [f"{METRICS[name].label} {METRICS[name].text(score)}" for name, score in scores.items()]
    return f"{' and '.join(texts)}, from repeating the last value" if texts else ""


def _classes(data: dict[str, Any]) -> str:
    if not data["classes"]:
        return ""
    counts = zip(data["classes"], data["class_counts"]["train"], data["class_counts"]["test"], strict=True)
    listed = some_of([f"{name} ({train:,}/{test:,})" for name, train, test in counts], _MOST_CLASSES)
    return f"{len(data['classes']):,}, with training/test samples: {listed}"


def _left_out(entry: dict[str, Any]) -> str:
    which = entry["which"][:_MOST_EXAMPLES]
    more = ", ..." if len(entry["which"]) > len(which) else ""
    examples = f" ({', '.join(which)}{more})" if which else ""
    return f"{counted(entry['count'], entry['what'])}: {entry['reason']}{examples}"
