"""Settings, for people and scripts."""

from typing import Any

from roost.core.style import Style, safe
from roost.settings.api import Agents, Setting


def agents(reply: Agents, style: Style) -> str:
    rows = [
        (
            style.bold(safe(one.name)),
            "default" if one.name == reply.default else "" if one.installed else "not installed",
            one.about if one.installed else one.install or one.about,
        )
        for one in reply.agents
    ]
    return style.table(("NAME", "STATE", "ABOUT"), rows)


def value(setting: Setting, style: Style) -> str:
    import tomlkit

    if isinstance(setting.value, dict):
        known = _known(setting.value)
        return f"{style.dim(f'# {style.path(setting.path)}')}\n{safe(tomlkit.dumps(known))}".strip()
    if isinstance(setting.value, list | int | float):
        return safe(tomlkit.item(setting.value).as_string())
    return safe(setting.value or "")


def _known(table: dict[str, Any]) -> dict[str, Any]:
    """TOML has no null."""
    return {
        name: _known(value) if isinstance(value, dict) else value
        for name, value in table.items()
        if value is not None
    }


def changed(setting: Setting, style: Style) -> str:
    return f"Saved {safe(setting.key or '')} in {style.path(setting.path)}"


def removed(setting: Setting, style: Style) -> str:
    return f"{style.path(setting.path)} does not set {safe(setting.key or '')} now"
