"""From declarations to click commands, and from arguments to an invocation."""

import inspect
import re
from collections.abc import Callable, Sequence
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin, get_type_hints

import click
import msgspec
from msgspec import Struct

from roost import __version__
from roost.commands import values
from roost.commands.registry import COMMANDS, FAMILIES
from roost.core import durations
from roost.core.errors import Code, RoostError
from roost.core.operations import Argument, Command, Holds, Operation, Option

ABOUT = """Run coding agents as sessions that outlive your terminal, with one inbox.

By itself, `roost` opens mission control in this terminal; `roost web` serves it as a page.

S is a session's name, its id, or the start of its id. Every command takes --json.

Example: roost new -a claude "fix the failing test"
"""
# A dash and then white space before any `=` is no option: it is text, such as a Markdown list.
_PROSE = re.compile(r"-[^=]*?\s")
_ESCAPE = "\0"  # hides that dash from click; no real argument can hold it

# Lists the candidates of one kind of value, for shell completion.
Completer = Callable[[Holds], list[str]]


class Invocation(Struct):
    command: Command
    switches: frozenset[str]
    json: bool
    key: str | None
    piped: bool = False  # whether a TEXT came from stdin, and not from the command line


class Leaf(click.Command):
    def __init__(self, name: str, declared: type[Command], completer: Completer | None) -> None:
        self.declared = declared
        self.markers: dict[str, Argument | Option] = {}
        self.rest: str | None = None  # the field that takes all words after `--`
        self.verbatim: str | None = None  # or that takes every word, flags too
        hints = get_type_hints(declared, include_extras=True)
        params = []
        for field in msgspec.structs.fields(declared):
            kind, *notes = get_args(hints[field.name]) or (None,)
            if marker := next(
                (note for note in notes if isinstance(note, Argument | Option)), None
            ):
                self.markers[field.name] = marker
                if marker.holds == "command":
                    self.rest = field.name
                    continue
                self.verbatim = field.name if marker.holds == "words" else self.verbatim
                params.append(_parameter(field.name, kind, marker, field.required, completer))
        params += (_parameter(name, bool, option) for name, option in declared.switches.items())
        if issubclass(declared, Operation) and declared.mutates:
            key = Option("Do it only once, however often this key is given.", "KEY")
            params.append(_parameter("idempotency_key", str, key))
        if not self.verbatim:
            params.append(_parameter("json", bool, Option("Print one JSON object.")))
        super().__init__(name, params=params, help=inspect.getdoc(declared))

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return super().collect_usage_pieces(ctx) + ["[-- COMMAND...]"] * bool(self.rest)

    def invocation(self, given: dict[str, Any], in_client: bool) -> Invocation:
        fields = {}
        for name, marker in self.markers.items():
            if given[name] not in (None, ()):
                fields[name] = _value(given[name], marker, in_client)
        try:
            command = msgspec.convert(fields, self.declared)
        except msgspec.ValidationError as error:
            why, _, name = str(error).rstrip("`").partition(" - at `$.")
            raise RoostError(
                Code.INVALID_INPUT,
                f"--{name.replace('_', '-')}: {why.lower().replace('`int`', 'a number')}",
            ) from None
        switches = frozenset(name for name in self.declared.switches if given[name])
        key, piped = given.get("idempotency_key"), given.get("text") == "-"
        return Invocation(command, switches, given["json"], key, piped)


class Branch(click.Group):
    """A group whose commands are built when they are first named, since most runs name one."""

    def __init__(self, name: str | None = None, completer: Completer | None = None) -> None:
        super().__init__(name or "roost", help=FAMILIES[name] if name else ABOUT)
        self._completer = completer
        self._families = [] if name else list(FAMILIES)
        self._prefix = f"{name} " if name else ""
        if name is None:
            click.version_option(__version__, prog_name="roost", message="%(prog)s %(version)s")(
                self
            )

    def list_commands(self, ctx: click.Context) -> list[str]:
        names = (full.rpartition(" ") for declared in COMMANDS for full in declared.names)
        own = [last for family, space, last in names if family + space == self._prefix]
        return own + self._families

    def get_command(self, ctx: click.Context | None, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.commands and " " not in cmd_name:
            if cmd_name not in self._families and (
                declared := COMMANDS.named(self._prefix + cmd_name)
            ):
                self.commands[cmd_name] = Leaf(cmd_name, declared, self._completer)
            elif family := _singular_and_plural(cmd_name).intersection(self._families):
                self.commands[cmd_name] = Branch(family.pop(), self._completer)
        return self.commands.get(cmd_name)


def _singular_and_plural(word: str) -> set[str]:
    return {word, f"{word}s", word.removesuffix("s"), re.sub("ies$", "y", word)}


def parse(root: Branch, argv: Sequence[str], in_client: bool) -> Invocation | str:
    """An invocation, or the help that was asked for. Prints nothing, and has no effect."""
    words = [_ESCAPE + word if _PROSE.match(word) else word for word in argv]
    helping = words[:1] == ["help"]
    words = words[helping:]
    node: click.Command = root
    context = click.Context(root, info_name="roost", max_content_width=100)
    early = []
    while isinstance(node, Branch):
        while words[:1] == ["--json"]:
            early.append(words.pop(0))
        if not words or words[0] in ("-h", "--help"):
            return node.get_help(context)
        name = words.pop(0)
        if node is root and words and _is_member(f"{name}s", words[0]):
            name += "s"  # `run list` is `runs list`, though `run` is a command too
        name = "list" if name == "ls" and node is not root else name
        if name == "--version" and node is root:
            return f"roost {__version__}"
        if (child := node.get_command(context, name)) is None:
            from roost.commands import hints

            path = context.command_path
            why = f"`{path}` has no command {name.lstrip(_ESCAPE)}"
            hint = hints.for_command(name, node.list_commands(context), path)
            raise RoostError(Code.INVALID_INPUT, why, hint)
        node, context = child, click.Context(child, context, name)
    assert isinstance(node, Leaf)
    options = words[: words.index("--")] if "--" in words else words
    if helping or {"--help", "-h"} & {*(words[:1] if node.verbatim else options)}:
        return node.get_help(context)
    if node.verbatim:
        given = values.words([word.lstrip(_ESCAPE) for word in words], in_client)
        return Invocation(node.declared(**{node.verbatim: given}), frozenset(), bool(early), None)
    rest = {node.rest: tuple(words[len(options) + 1 :])} if node.rest else {}
    if rest and words[len(options) :] == ["--"]:
        raise RoostError(Code.INVALID_INPUT, "there is no command after --")
    try:
        node.parse_args(context, early + (options if rest else words))
    except click.UsageError as error:
        from roost.commands import hints

        message = error.format_message().replace(_ESCAPE, "")
        if "extra argument" in message and "token_stdin" in node.declared.switches:
            why = "a token or secret is not taken as an argument, which `ps` would show"
            raise RoostError(Code.INVALID_INPUT, why, "Pipe it to --token-stdin.") from None
        option = error.option_name if isinstance(error, click.NoSuchOption) else ""
        taken = [name for name, one in node.markers.items() if isinstance(one, Argument)]
        hint = hints.for_arguments(message, option, context.command_path, taken, bool(rest))
        raise RoostError(Code.INVALID_INPUT, message, hint) from None
    return node.invocation(context.params | rest, in_client)


def _is_member(family: str, name: str) -> bool:
    return family in FAMILIES and COMMANDS.named(f"{family} {name}", everywhere=False) is not None


def _parameter(
    name: str,
    kind: Any,
    marker: Argument | Option,
    required: bool = False,
    completer: Completer | None = None,
) -> click.Parameter:
    unset = None if kind == bool | None else False
    if get_origin(kind) in (Union, UnionType):
        kind = get_args(kind)[0]  # the other is None
        kind = get_args(kind)[0] if get_origin(kind) is Annotated else kind
    many = get_origin(kind) in (list, dict) and marker.holds != "json"
    settings: dict[str, Any] = {"type": int if kind is int else str}
    if get_origin(kind) is Literal:
        settings["type"] = click.Choice(get_args(kind))
    elif marker.holds in ("directory", "file", "output", "json"):
        settings["shell_complete"] = click.Path(
            file_okay=marker.holds != "directory"
        ).shell_complete
    elif completer:
        settings["shell_complete"] = lambda _context, _parameter, typed: [
            word for word in completer(marker.holds) if word.startswith(typed)
        ]
    if isinstance(marker, Argument):
        shown = f"{marker.metavar}..." if many else marker.metavar
        settings |= {"metavar": shown if required else f"[{shown}]", "nargs": -1 if many else 1}
        return click.Argument([name], required=required, **settings)
    flags = [*(marker.flags or [f"--{name.replace('_', '-')}"]), name]
    if kind is bool:
        return click.Option(flags, is_flag=True, default=unset, help=marker.help)
    return click.Option(flags, metavar=marker.metavar, multiple=many, help=marker.help, **settings)


def _value(given: Any, marker: Argument | Option, in_client: bool) -> Any:
    if isinstance(given, tuple):
        words = tuple(word.lstrip(_ESCAPE) for word in given)
        if marker.holds == "file":
            return [values.path(word, in_client) for word in words]
        return values.pairs(words) if marker.metavar == "K=V" else words
    if not isinstance(given, str):
        return given
    word = given.lstrip(_ESCAPE)
    match marker.holds:
        case "text":
            return values.text(word, in_client)
        case "secret":
            return values.secret(word, in_client, marker.metavar or "it")
        case "json":
            return values.json_object(word, in_client)
        case "duration":
            return durations.parse(word)
    return word
