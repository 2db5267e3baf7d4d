"""How work is shown to a person."""

from typing import Any

import msgspec

from roost.core.style import Style
from roost.teamwork.work import api


def plain(reply: Any, style: Style) -> str:
    return msgspec.json.format(msgspec.json.encode(reply)).decode()


_ALL: list[Any] = [api.Load, api.Add, *api.FOR_AGENTS.values()]
COMMANDS: dict[Any, Any] = {one: plain for one in _ALL if one.names}
