"""Waiting for a session or a run, while a callback sees the items that come up."""

import inspect
import time
from collections.abc import Callable
from typing import TypeVar

import msgspec
from msgspec import Struct

from roost.core.errors import Code, RoostError
from roost.inbox.api import Item
from roost.sdk.client import Client
from roost.sessions.api import Awaiting

R = TypeVar("R", bound=Struct)
OnItem = Callable[[Item], object]

FOLLOWING = 3600.0  # seconds for each request of a follower


async def wait(client: Client, request: Awaiting[R], on_item: OnItem | None) -> R:
    began, seen = time.monotonic(), list[str]()
    while True:
        passing = {"past_items": on_item is None, "seen": seen}
        attempt = msgspec.structs.replace(request.waited(time.monotonic() - began), **passing)
        try:
            return await client.call(attempt)
        except RoostError as error:
            if error.code != Code.INTERACTION_REQUIRED or on_item is None:
                raise
            if not error.details["items"]:
                raise  # a prompt on a terminal's screen, which `on_item` cannot answer
            item = msgspec.convert(error.details["items"][0], Item)
        seen.append(item.id)
        if inspect.isawaitable(handled := on_item(item)):
            await handled
