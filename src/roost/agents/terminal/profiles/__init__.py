"""The built-in terminal profiles, one TOML file each, and the user's laid over them."""

import tomllib
from functools import cache
from pathlib import Path

import msgspec

from roost.agents.api import Json
from roost.core.profiles import TerminalProfile


@cache
def _built_in(kind: str) -> Json:
    path = Path(__file__).with_name(f"{kind}.toml")
    return tomllib.loads(path.read_text("utf-8")) if path.exists() else {}


def profile(kind: str, own: TerminalProfile | None = None) -> TerminalProfile:
    """Each of the user's keys replaces the built-in one, but their rules go in front."""
    base, over = _built_in(kind), msgspec.to_builtins(own) if own else {}
    merged = {
        "input": base.get("input", {}) | over.get("input", {}),
        "rules": over.get("rules", []) + base.get("rules", []),
    }
    return msgspec.convert(base | over | merged, TerminalProfile)
