"""Defines the dark and light themes, and the colour of each role in them."""

import colorsys
from functools import cache

from rich.style import Style
from textual.color import Color
from textual.theme import Theme

_HUES = {  # dark, light
    "text": ("#d5dae3", "#22272e"),
    "muted": ("#8892a4", "#5f6877"),
    "faint": ("#5b6476", "#8f97a3"),
    "line": ("#3a4252", "#c2c8d1"),
    "blue": ("#6cb2ff", "#0b62c4"),
    "cyan": ("#4fd1d9", "#08808c"),
    "green": ("#6fd08c", "#1a7f3c"),
    "yellow": ("#e8c062", "#946800"),
    "orange": ("#ff9a57", "#c2500a"),
    "red": ("#ff6b73", "#cf222e"),
    "violet": ("#bd98ff", "#7b3fd4"),
    "pink": ("#f48fcf", "#b8308a"),
    "background": ("#11151c", "#fbfbfc"),
    "panel": ("#1c222d", "#e9ecf1"),
    "cursor": ("#273246", "#d9e6f8"),
}
_ROLES = {
    "text": "",
    "muted": "waiting offline stopped starting info",
    "faint": "",
    "line": "border track grid",
    "blue": "accent brand cpu_pct server series0",
    "cyan": "download down clock_mhz emulated series4",
    "green": "train good done battery headline gpu_pct measured series2",
    "yellow": "warning left late wait slowest behind-pace power_w series5",
    "orange": "throttled hot flat temp_c loss series1",
    "red": "error lost failed under-voltage series7",
    "violet": "upload up mem_pct modelled series3",
    "pink": "series6",
}
_HUE_OF = {role: hue for hue, roles in _ROLES.items() for role in (hue, *roles.split())}
SERIES_COLOURS = 8
# How far these fade the colour that stands before them. A tint is a background.
_FADINGS = {"soft": 0.4, "shade": 0.65, "tint": 0.85}


def _theme(name: str) -> Theme:
    hue = {key: pair[name == "light"] for key, pair in _HUES.items()}
    return Theme(
        name=name,
        dark=name == "dark",
        primary=hue["blue"],
        accent=hue["blue"],
        success=hue["green"],
        warning=hue["yellow"],
        error=hue["red"],
        foreground=hue["text"],
        background=hue["background"],
        surface=hue["panel"],
        panel=hue["panel"],
        variables={"footer-description-foreground": hue["muted"], "scrollbar": hue["line"]},
    )


THEMES = [_theme("dark"), _theme("light")]


def _on_dark(colour: str) -> str:
    """Lightens a colour that was chosen for paper, and keeps its hue. Black becomes white."""
    hue, lightness, saturation = colorsys.rgb_to_hls(*Color.parse(colour).normalized)
    # Two methods may differ only in their lightness, so the lighter colour stays the lighter.
    lightness = min(0.2 + 0.9 * lightness, 0.85) if saturation else 1 - 0.7 * lightness
    lighter = colorsys.hls_to_rgb(hue, lightness, saturation)
    return "#" + "".join(f"{round(255 * part):02X}" for part in lighter)


@cache
def style(role: str, base: Style, dark: bool, colour: bool) -> Style:
    """Returns `base` with the role's style added. A word of a role may also be a colour, as #RRGGBB.

    Without `colour`, coloured roles use the normal text colour, because they would be hard to read as greys.
    """
    for word in role.split():
        if word in ("bold", "reverse"):
            base += Style.parse(word)
        elif word in _FADINGS and base.color:
            ground = Color.parse(_HUES["background"][not dark])
            faded = Color.from_rich_color(base.color).blend(ground, _FADINGS[word]).rich_color
            base += Style(bgcolor=faded) if word == "tint" else Style(color=faded)
        elif word.startswith("#") and colour:
            base += Style(color=_on_dark(word) if dark else word)
        elif word == "tab":
            base += Style(color=_HUES["blue" if colour else "text"][not dark], reverse=True)
        elif word in ("bar", "selected"):
            base += Style(bgcolor=_HUES["panel" if word == "bar" else "cursor"][not dark])
        elif (hue := _HUE_OF.get(word)) and (colour or hue in ("muted", "faint", "line")):
            base += Style(color=_HUES[hue][not dark])
    return base
