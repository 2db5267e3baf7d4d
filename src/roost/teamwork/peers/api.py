"""The operations on peers."""

from typing import Any

from roost.core.operations import Operation

# What agents get as one tool, by the word that they give as `kind`.
FOR_AGENTS: dict[str, type[Operation[Any]]] = {}
