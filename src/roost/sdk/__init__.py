"""The Python client, blocking and async.

Its logic is written once, as coroutines over an `io`. `AsyncRoost` gives them asyncio's. `Roost`
gives them one that blocks instead of suspending, so they run to their end without any event loop.
"""

from roost.core.errors import Code, RoostError
from roost.sdk.blocking import Roost, Session
from roost.sdk.handles import AsyncRoost, AsyncSession
from roost.sdk.link import Link

__all__ = ["AsyncRoost", "AsyncSession", "Code", "Link", "Roost", "RoostError", "Session"]
