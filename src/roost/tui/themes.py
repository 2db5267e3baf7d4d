"""The two themes: one accent, a colour for each tone, and quiet borders."""

import os

from rich.terminal_theme import TerminalTheme
from textual.color import Color
from textual.theme import Theme

# Each in the dark, and in the light. They stay apart when reduced to 256 colours.
_COLOURS = {
    "background": ("#15171c", "#fdfdfc"),
    "surface": ("#1e2128", "#f1f1ee"),
    "panel": ("#2b2f39", "#e3e4e2"),
    "foreground": ("#dcdfe5", "#22252b"),
    "muted": ("#8f96a3", "#666c77"),
    "line": ("#383d49", "#d0d2d2"),
    "selected": ("#252e4a", "#dbe5fa"),
    "primary": ("#8aadf8", "#2857c5"),
    "tone-needs": ("#f0b65a", "#a35c00"),
    "tone-working": ("#62c4d8", "#0b7089"),
    "tone-done": ("#82c98c", "#22772e"),
    "tone-failed": ("#f08383", "#c02f2c"),
    "magenta": ("#c9a0f0", "#8a3fb8"),
    "added-background": ("#1a3122", "#e2f5e5"),
    "removed-background": ("#382024", "#fce7e6"),
}
_ALIASES = {
    "muted": "tone-quiet text-muted foreground-muted input-placeholder",
    "tone-done": "added text-success",
    "tone-failed": "removed text-error",
    "tone-needs": "text-warning",
    "primary": "border text-primary text-accent",
    "line": "border-blurred scrollbar",
    "background": "scrollbar-background scrollbar-background-hover scrollbar-background-active "
    "scrollbar-corner-color button-color-foreground",
    "selected": "block-cursor-background input-selection-background",
    "panel": "block-cursor-blurred-background",
    "foreground": "block-cursor-foreground text",
}
# What stands for a program's black, red, green, yellow, blue, magenta, cyan and white.
_ANSI = "line tone-failed tone-done tone-needs primary magenta tone-working foreground"


def _colours(dark: bool) -> dict[str, str]:
    return {role: pair[not dark] for role, pair in _COLOURS.items()}


def _theme(name: str, dark: bool) -> Theme:
    colours = _colours(dark)
    aliases = {one: colours[role] for role, names in _ALIASES.items() for one in names.split()}
    return Theme(
        name,
        dark=dark,
        primary=colours["primary"],
        warning=colours["tone-needs"],
        error=colours["tone-failed"],
        success=colours["tone-done"],
        foreground=colours["foreground"],
        background=colours["background"],
        surface=colours["surface"],
        panel=colours["panel"],
        variables=colours | aliases | {"button-focus-text-style": "bold underline"},
    )


DARK, LIGHT = _theme("dark", True), _theme("light", False)


def for_ansi(theme: Theme) -> TerminalTheme:
    """For the screens of terminals."""
    rgb = {role: Color.parse(colour).rgb for role, colour in _colours(theme.dark).items()}
    normal = [rgb[role] for role in _ANSI.split()]
    if not theme.dark:
        normal[0], normal[-1] = rgb["foreground"], rgb["muted"]
    return TerminalTheme(rgb["surface"], rgb["foreground"], normal, [rgb["muted"], *normal[1:]])


def chosen(remembered: str) -> str:
    """Until a person has chosen, as the terminal is, if it tells."""
    if remembered in (DARK.name, LIGHT.name):
        return remembered
    return (LIGHT if os.environ.get("COLORFGBG", "").endswith((";7", ";15")) else DARK).name
