"""Roost runs coding agents as sessions that outlive your terminal, with one inbox.

    from roost import Roost

    with Roost() as roost:
        session = roost.new(agent="claude", cwd=".")
        print(session.ask("What does this repository do?").text)

The names here load when they are first used, because the thin client and every keeper import this
package too.
"""

__version__ = "0.1.0"
__all__ = ["AsyncRoost", "AsyncSession", "Code", "Link", "Roost", "RoostError", "Session"]

TYPE_CHECKING = False
if TYPE_CHECKING:
    from roost.sdk import AsyncRoost, AsyncSession, Code, Link, Roost, RoostError, Session
else:

    def __getattr__(name):
        if name not in __all__:
            raise AttributeError(f"module 'roost' has no attribute {name!r}")
        import roost.sdk

        return getattr(roost.sdk, name)
