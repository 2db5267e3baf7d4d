"""How peers is shown to a person."""

from typing import Any

COMMANDS: dict[Any, Any] = {}
