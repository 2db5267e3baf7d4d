"""Settings, for people and scripts."""

from roost.core.style import Style, safe
from roost.settings.api import Setting


def value(setting: Setting, style: Style) -> str:
    import tomlkit

    if isinstance(setting.value, dict):
        known = {name: value for name, value in setting.value.items() if value is not None}
        return f"{style.dim(f'# {style.path(setting.path)}')}\n{safe(tomlkit.dumps(known))}".strip()
    if isinstance(setting.value, list):
        return safe(tomlkit.item(setting.value).as_string())
    return safe(setting.value or "")


def changed(setting: Setting, style: Style) -> str:
    return f"Saved {safe(setting.key or '')} in {style.path(setting.path)}"


def removed(setting: Setting, style: Style) -> str:
    return f"{style.path(setting.path)} does not set {safe(setting.key or '')} now"
