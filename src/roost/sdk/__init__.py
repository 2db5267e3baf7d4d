"""The Python client, blocking and async.

Its logic is written once, as coroutines over an `io`. `AsyncRoost` gives them asyncio's. `Roost`
gives them one that blocks instead of suspending, so they run to their end without any event loop.
"""

from roost.core.errors import Code, RoostError
from roost.sdk.blocking import Roost, Run, Session
from roost.sdk.handles import AsyncRoost, AsyncSession
from roost.sdk.link import Link
from roost.sdk.runs import AsyncRun

__all__ = [
    "AsyncRoost",
    "AsyncRun",
    "AsyncSession",
    "Code",
    "Link",
    "Roost",
    "RoostError",
    "Run",
    "Session",
]
