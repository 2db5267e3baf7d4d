"""Reading a plan from a TOML file or a Markdown list."""

from msgspec import Struct

from roost.teamwork.work.api import NewTask


class Plan(Struct):
    title: str
    tasks: list[NewTask]
    check: str | None = None


def load(path: str) -> Plan:
    """This reads the disk. A plan with no title has its file's name."""
    raise NotImplementedError
