"""Operations on the daemon itself."""

from msgspec import Struct

from roost.core.operations import Access, Done, Operation


class Daemon(Struct):
    pid: int
    supervisor_pid: int
    socket: str
    version: str
    started: str
    log: str


class Welcome(Struct):
    """`session` is set when the daemon takes the caller for that session's agent."""

    daemon: Daemon
    name: str
    session: str | None


class Introduce(Operation[Welcome]):
    """Name this connection for the record of who sent and answered what."""

    verb = "client.introduce"
    access = Access.ANYONE

    name: str = ""
    kind: str = "sdk"
    user: str = ""  # without a name, it is USER@KIND


class Describe(Operation[Daemon]):
    """Show the daemon's process ids and socket. Starts none, and exits 5 when none runs.

    Example: roost daemon status --json
    """

    verb = "daemon.status"
    names = ("daemon status",)
    access = Access.ANYONE


class Replace(Operation[Daemon]):
    """Run the supervisor and the daemon afresh, on `python`, if the daemon is still `pid`.

    That daemon exits without a reply. The retry reaches its successor, which only describes itself,
    so a restart happens once however often it is asked for.
    """

    verb = "daemon.restart"
    access = Access.ANYONE

    pid: int
    python: str | None = None


class Halt(Operation[Done]):
    """End the daemon and its supervisor. Every client gets a GONE frame, in place of a reply."""

    verb = "daemon.stop"


class Vouch(Operation[Done]):
    """Refuse unless the caller, and the process `pid` that it would act for, are the owner's own.

    A relay asks this, so that neither an agent nor a flow gains anything by going through it.
    """

    verb = "client.vouch"

    pid: int
