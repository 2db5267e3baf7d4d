"""The envelope that every event shares. Features declare the kinds in their `api.py`."""

from typing import Literal

from msgspec import Struct


class Event(Struct, kw_only=True, tag_field="kind"):
    """One thing that happened in a session. The log fills in these fields as it appends."""

    type: Literal["event"] = "event"
    seq: int = 0
    session: str = ""
    turn: str | None = None
    at: float = 0.0

    @property
    def kind(self) -> str:
        return str(self.__struct_config__.tag)
