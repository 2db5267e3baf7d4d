"""The operations on accounts."""

from typing import Annotated

from msgspec import Struct

from roost.core.operations import Argument, Operation, Option, R

ACCOUNT = Annotated[str, Argument("ACCOUNT", "account")]
AnyAccount = Annotated[str | None, Argument("ACCOUNT", "account")]
Agent = Annotated[
    str | None, Option("claude, codex or an agent like them.", "AGENT", "agent", ("-a", "--agent"))
]


class SignIn(Struct):
    """What an agent's own status command says. `signed_in` is None when it could not be asked."""

    agent: str
    signed_in: bool | None
    detail: str
    directory: str
    shared: list[str] = []


class Account(Struct):
    """`directory` is None for the user's own login, and `sessions` names those that use it."""

    name: str
    directory: str | None
    logins: list[SignIn] = []
    sessions: list[str] = []


class Reading(Struct):
    """How full a window was from `since` until `at`, as far as `source` told."""

    account: str
    agent: str
    window: str
    used_percent: int
    resets_at: float | None
    source: str
    since: float
    at: float
    age: float = 0


class Plugin(Struct):
    agent: str
    name: str
    version: str
    enabled: bool


class One(Struct):
    account: Account
    limits: list[Reading] = []
    notes: list[str] = []


class Many(Struct):
    accounts: list[Account]


class Limits(Struct):
    """`limits` has each window's latest reading, and `history` all of them, oldest first."""

    limits: list[Reading]
    history: list[Reading] = []
    notes: list[str] = []


class Plugins(Struct):
    plugins: list[Plugin]
    notes: list[str] = []


class Program(Struct):
    """For the client to run in its own place."""

    argv: list[str]
    environment: dict[str, str]


class Asking(Operation[R]):
    """What runs the agents' own commands, with the client's environment."""

    launches = waits = True


class Add(Operation[One]):
    """Make an account: a private home for Claude Code and for Codex, with no login yet.

    It shares your settings, instructions, skills, commands and plugins, by links. It never shares
    credentials or conversations. Sign in with `account login`, and use it as `-a claude@NAME`.

    Example: roost account add work
    """

    verb = "account.add"
    names = ("account add",)
    mutates = launches = True

    name: Annotated[str, Argument("NAME")]
    share: Annotated[
        bool | None, Option("Share them, as by default, or not.", flags=("--share/--no-share",))
    ] = None


class Signing(Operation[Program]):
    launches = True

    account: ACCOUNT
    agent: Agent = None
    arguments: Annotated[list[str], Argument("ARGUMENTS", "command")] = []


class Login(Signing):
    """Hand this terminal to an agent's own sign-in, for an account.

    Name the agent with -a or as AGENT@ACCOUNT; otherwise it is your usual one. What follows `--` is
    for that agent's command. `default` is your own login.

    Example: roost account login codex@work -- --device-auth
    """

    verb = "account.login"
    names = ("account login",)


class Logout(Signing):
    """Have an agent sign out of an account, by its own command.

    Example: roost account logout claude@work
    """

    verb = "account.logout"
    names = ("account logout",)


class List(Asking[Many]):
    """List the accounts, with what each agent says of its login. `default` is your own.

    Example: roost account list
    """

    verb = "account.list"
    names = ("account list",)


class Show(Asking[One]):
    """Show an account's logins, directories, sessions and limits.

    Example: roost account show work
    """

    verb = "account.show"
    names = ("account show",)

    account: AnyAccount = None


class Usage(Asking[Limits]):
    """Show how much of each usage limit is used, when it resets, and who said so when.

    Sessions report this as they work. With no ACCOUNT, all are shown.

    Example: roost account usage work --refresh
    """

    verb = "account.usage"
    names = ("account usage",)

    account: AnyAccount = None
    refresh: Annotated[bool, Option("Ask the agents now. That takes no turn.")] = False
    history: Annotated[bool, Option("Show the earlier readings too.")] = False


class ListPlugins(Asking[Plugins]):
    """List the plugins that an account's agents have in this directory. It changes nothing.

    Example: roost account plugins work
    """

    verb = "account.plugins"
    names = ("account plugins",)

    account: AnyAccount = None


class Remove(Operation[One]):
    """Delete an account that no session uses. What it shares with you stays.

    Example: roost account rm work
    """

    verb = "account.remove"
    names = ("account rm",)
    mutates = True

    account: ACCOUNT
    force: Annotated[bool, Option("Delete the conversations that it holds, too.")] = False
