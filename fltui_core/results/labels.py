"""Names experiments, and groups of them, after the settings in which they differ."""

import json
import os
from collections.abc import Callable, Mapping, Sequence

from fltui_core.common.local_paths import ShortPaths, paths_in
from fltui_core.results.names import setting_phrase, value_text
from fltui_core.scenario.constraints import LIMITS
from fltui_core.store.reader import Row

Parts = tuple[str, ...]  # of a name, one for each setting that it gives

LIMIT_KEYS = tuple(f"constraints.{limit}" for limit in LIMITS)
# A label always names these settings where they differ, because they shape the score most.
_LEARNING_KEYS = ("data.dataset", "data.partition", "algorithm.name", "model.name", "model.train")
# A label uses these settings before any others, and gives their values without their keys.
_TELLING_KEYS = ("name", "devices", *_LEARNING_KEYS, "network.bandwidth", "timing")
# A title gives the values of these settings without their names.
SELF_EXPLAINING = (*_TELLING_KEYS, "train.optimizer", "clients.selection", "network.compression")


def differing(settings: Sequence[Row]) -> list[str]:
    keys = dict.fromkeys(key for one in settings for key in one)
    return [key for key in keys if any(one.get(key) != settings[0].get(key) for one in settings)]


def setting_text(value: object) -> str | None:
    return value if value is None or isinstance(value, str) else json.dumps(value)


def name_parts(traits: Sequence[Row]) -> list[Parts]:
    """Returns names made of the values that differ. A value is left out if it tells no more experiments apart."""
    return _parts(traits, _phrase)


def title_parts(traits: Sequence[Row]) -> list[Parts]:
    """Returns such names in words, for legends and headings. The values should be named as they are shown."""
    return _parts(traits, _words)


def value_titles(values: Sequence[object]) -> list[str]:
    """Returns the values of one setting in words, with no more of a path than tells it from the others."""
    short_paths = ShortPaths(paths_in(list(values))).short
    return [short_paths.get(text, text) for text in map(value_text, values)]


def _parts(traits: Sequence[Row], phrase: Callable[[str, object, Mapping[str, str]], str]) -> list[Parts]:
    varied = differing(traits)
    short_paths = ShortPaths(paths_in([one.get(key) for one in traits for key in varied])).short
    names: list[Parts] = [()] * len(traits)
    for key in dict.fromkeys([key for key in _TELLING_KEYS if key in varied] + varied):
        longer = [(*name, phrase(key, one.get(key), short_paths)) for name, one in zip(names, traits, strict=True)]
        if key in (*_LEARNING_KEYS, *LIMIT_KEYS) or len(set(longer)) > len(set(names)):
            names = longer
    return [tuple(part for part in name if part) for name in names]


def joined(parts: Sequence[str]) -> str:
    return ", ".join(parts)


def short_names(traits: Sequence[Row]) -> list[str]:
    return [joined(parts) for parts in name_parts(traits)]


def short_titles(traits: Sequence[Row]) -> list[str]:
    return [joined(parts) for parts in title_parts(traits)]


def with_remark(parts: Parts, remark: str) -> Parts:
    return (*parts[:-1], f"{parts[-1]} {remark}")


def shared_parts(names: Sequence[Parts]) -> list[str]:
    """Returns the parts that all the names have, unless leaving those out would leave some name empty."""
    if len(names) < 2:
        return []
    shared = [part for part in names[0] if all(part in other for other in names)]
    return shared if all(len(parts) > len(shared) for parts in names) else []


def _words(key: str, value: object, short_paths: Mapping[str, str]) -> str:
    if value is None:
        return ""
    shown = short_paths.get(value, value) if isinstance(value, str) else value
    return value_text(shown) if key in SELF_EXPLAINING else setting_phrase(key, shown)


def _phrase(key: str, value: object, short_paths: Mapping[str, str]) -> str:
    text = setting_text(value)
    if text is None:
        return ""
    if key in _TELLING_KEYS:
        return os.path.basename(text) if os.path.isabs(text) else text
    if key == "clients.count":
        return f"{text} clients"
    return f"{key.rpartition('.')[2]}={short_paths.get(text, text)}"
