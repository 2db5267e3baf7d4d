"""The operations that a person may ask for from afar, by verb."""

from collections.abc import Iterator
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any

from roost.core.errors import Code, RoostError
from roost.core.operations import Operation

LOCAL = (
    *("client.", "daemon.stop", "daemon.restart"),  # about the server's own connection
    *("session.attach", "account.login", "account.logout", "api.complete"),  # for a terminal here
    "tools.",  # for agents
    *("run.enrol", "run.plant", "run.uproot", "run.role", "run.check"),  # for flows
)


def named(verb: str) -> type[Operation[Any]]:
    if verb not in offered():
        why = f"there is no operation {verb} here"
        raise RoostError(Code.NOT_FOUND, why, "GET /api/openapi.json describes them all.")
    return offered()[verb]


@cache
def offered() -> dict[str, type[Operation[Any]]]:
    """Every feature declares its operations in an `api`, whether or not they have a command."""
    root = Path(__file__).parents[1]
    for path in (*root.rglob("api.py"), *root.rglob("api/[!_]*.py")):
        import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
    declared = {one.verb: one for one in _kinds(Operation) if "verb" in vars(one)}
    return {verb: declared[verb] for verb in sorted(declared) if not verb.startswith(LOCAL)}


def _kinds(base: type[Operation[Any]]) -> Iterator[type[Operation[Any]]]:
    for kind in base.__subclasses__():
        yield kind
        yield from _kinds(kind)
