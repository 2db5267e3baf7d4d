"""Commands that are not one request to the daemon. `roost.cli` carries them out."""

from typing import Annotated, Literal

from roost.core.operations import Argument, Command, Option
from roost.sessions.api import Cursor, S


class Watch(Command):
    """Follow a session as it works.

    It begins at the last turn, and goes on until the session is stopped or you press Ctrl-C.

    Example: roost watch fix --jsonl
    """

    names = ("watch", "session watch")

    session: S
    cursor: Cursor = None
    jsonl: Annotated[bool, Option("Print events and checkpoints as JSON lines.")] = False


class Exec(Command):
    """Run a command in a session's directory, or with none a shell.

    Example: roost exec fix -- make test
    """

    names = ("exec", "session exec")

    session: S
    command: Annotated[list[str], Argument("COMMAND", "command")] = []


class Status(Command):
    """Sum up the daemon, the sessions and the inbox. Reads the store, and starts no daemon.

    Example: roost status
    """

    names = ("status",)

    since: Annotated[
        str | None,
        Option("A duration, a date, `today`, `yesterday` or `all`. By default, 24 hours.", "WHEN"),
    ] = None


class Init(Command):
    """Set up autostart, desktop notifications and shell completion.

    At a terminal it asks about each that is not set up yet. With a flag it asks nothing, and does
    only what the flags say. Running it again is harmless.

    Example: roost init --desktop --completion
    """

    names = ("init",)

    yes: Annotated[bool, Option("All that this machine allows.", flags=("-y", "--yes"))] = False
    autostart: Annotated[bool, Option("Start the daemon at login.")] = False
    desktop: Annotated[bool, Option("Notify on this desktop.")] = False
    completion: Annotated[bool, Option("Complete commands in the shell that $SHELL names.")] = False


class Doctor(Command):
    """Check Roost's files, its settings and the agents.

    Example: roost doctor
    """

    names = ("doctor",)


class Demo(Command):
    """See a session survive its daemon. Uses a scratch home, and no model.

    Example: roost demo
    """

    names = ("demo",)


class Web(Command):
    """Serve mission control to your browser, and the operations over HTTP.

    The first line that it prints is the address, with the token that signs a browser in.
    With neither --port nor --no-open, it opens the page of a server that is running already.

    Example: roost web --port 0 --no-open
    """

    names = ("web",)

    port: Annotated[
        int | None, Option("On 127.0.0.1; 0 takes a free one. By default 7667, if free.", "N")
    ] = None
    no_open: Annotated[bool, Option("Do not open a browser.")] = False
    sign_out: Annotated[bool, Option("Sign every browser out, and end every token.")] = False


class Completion(Command):
    """Print a shell's completion script.

    Example: eval "$(roost completion bash)"
    """

    names = ("completion",)

    shell: Annotated[Literal["bash", "zsh", "fish"], Argument("SHELL")]


class EditConfig(Command):
    """Open config.toml in your editor, and check it.

    Example: roost config edit
    """

    names = ("config edit",)


class StartDaemon(Command):
    """Start the daemon. Any command that needs it does so too.

    Example: roost daemon start
    """

    names = ("daemon start",)


class StopDaemon(Command):
    """Stop the daemon. Agents keep running, and the next daemon catches up with them.

    Example: roost daemon stop
    """

    names = ("daemon stop",)


class RestartDaemon(Command):
    """Restart the daemon from what is installed now. Sessions do not notice.

    Example: roost daemon restart
    """

    names = ("daemon restart",)


class RunDaemon(Command):
    """Run the daemon in the foreground.

    Example: roost daemon run
    """

    names = ("daemon run",)


class InstallService(Command):
    """Run the daemon as a systemd user service or a launchd agent. Sessions do not notice.

    Example: roost daemon install --print
    """

    names = ("daemon install",)

    print: Annotated[bool, Option("Show the service's file, and install nothing.")] = False
    force: Annotated[bool, Option("Even if sessions would then end at logout.")] = False


class UninstallService(Command):
    """Remove the service. Sessions keep running, and commands start the daemon as they need it.

    Example: roost daemon uninstall
    """

    names = ("daemon uninstall",)


class DaemonLogs(Command):
    """Print the end of the daemon's log. Starts no daemon.

    Example: roost daemon logs -n 200 --session fix
    """

    names = ("daemon logs",)

    lines: Annotated[int, Option("How many entries.", "N", flags=("-n", "--lines"))] = 50
    session: Annotated[str | None, Option("Only those about this session.", "S", "session")] = None
    hooks: Annotated[bool, Option("Show the failures of agents' hooks instead.")] = False
