"""Codex's command line: the words that the user gave, and the hooks that Roost adds to them."""

import contextlib
import hashlib
import json
import re
import shlex
import sys
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import msgspec

from roost.agents.adapter import SERVER, TOOL_TIMEOUT, ToolServer, unsupported
from roost.agents.api import Json, Mode
from roost.agents.terminal.records import HOOK

# What `codex` and `codex app-server` both take.
SHARED = {"-c", "--config", "--enable", "--disable", "--strict-config"}
TUI_VALUED = {
    *("-m", "--model", "--local-provider", "-p", "--profile", "-i", "--image", "-C", "--cd"),
    *("-s", "--sandbox", "-a", "--ask-for-approval", "--add-dir"),
    *("--remote", "--remote-auth-token-env", "--env"),
}
VALUED = TUI_VALUED | SHARED - {"--strict-config"}
ONLY: dict[Mode, set[str]] = {
    "terminal": TUI_VALUED | {
        *("--oss", "--search", "--worktree", "--cloud", "--no-alt-screen", "--no-daemon"),
        *("--approve-for-me", "--yolo", "--dangerously-bypass-approvals-and-sandbox"),
        "--dangerously-bypass-hook-trust",
    },
    "structured": {
        *("--listen", "--stdio", "--analytics-default-enabled", "--code-mode-host"),
        *("--cloud-skills-snapshot", "--startup-client-info"),
    },
}  # fmt: skip
SETTINGS = {
    **dict.fromkeys(("-m", "--model"), "model"),
    **dict.fromkeys(("-s", "--sandbox"), "sandbox_mode"),
    **dict.fromkeys(("-a", "--ask-for-approval"), "approval_policy"),
}

OPENERS = ("resume", "fork")  # the subcommands that lead to the same TUI as no subcommand
OTHER_COMMANDS = re.compile(
    "agents|app|app-server|apply|archive|cloud|completion|debug|delete|doctor|e|exec|exec-server"
    "|features|help|login|logout|mcp|mcp-server|migrate-[a-z-]+|plugin|queue|remote-control|review"
    "|sandbox|unarchive|update"
)
# With these, the conversation runs in some other process, or there is none.
ELSEWHERE = {"--remote", "--cloud", "-h", "--help", "-V", "--version"}

# Seconds for each hook. Codex holds Interrupt to 3, and trusts by the number that it will use.
HOOKS = {
    **dict.fromkeys(("SessionStart", "UserPromptSubmit", "Stop", "PostModelRequest"), 30),
    **dict.fromkeys(("PreToolUse", "PermissionRequest", "PostToolUse"), 30),
    **dict.fromkeys(("SubagentStart", "SubagentStop", "PostCompact"), 30),
    "Interrupt": 3,
}
# Codex reads rules only from files, which are the user's. A hook can refuse a command too.
GUARD = (sys.executable, "-P", "-m", "roost.approvals.guard")
# Some models' stars are drawn over the empty composer, which then passes for a draft.
PLAIN = ("-c", "tui.effects.starfield=false")
# These tools keep their replies short themselves. With a model that it does not know, Codex would
# cut the middle out of one over 12 KB. Its own models get this many tokens.
UNCUT, REPLY_TOKENS = ("memory", "peers", "work"), 10_000
SERVER_START = 120  # seconds. A busy machine is no reason to lose a session.
FLAGS_LAYER = "/<session-flags>/config.toml"  # where Codex says that a hook from -c is defined


def _split(words: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each option with its value, and each other word as the value of "" (or of "--", after it)."""
    rest = iter(words)
    for word in rest:
        if word == "--":
            yield from (("--", plain) for plain in rest)
        elif word.startswith("--"):
            option, equals, value = word.partition("=")
            yield option, next(rest, "") if option in VALUED and not equals else value
        elif word.startswith("-") and word != "-":
            option, value = word[:2], word[2:].removeprefix("=")
            yield option, next(rest, "") if word in VALUED else value
        else:
            yield "", word


def _options(words: Sequence[str]) -> set[str]:
    return {option for option, _ in _split(words)}


def _plain(words: Sequence[str]) -> list[str]:
    return [value for option, value in _split(words) if not option]


def require_fit(agent: str, words: Sequence[str], mode: Mode) -> None:
    """Refuse an option of the other mode, at which Codex would exit."""
    other: Mode = "structured" if mode == "terminal" else "terminal"
    if foreign := sorted(_options(words) & ONLY[other]):
        instead = f"Only a {other} session takes that. Both kinds take --model, and -c KEY=VALUE."
        raise unsupported(agent, f"{', '.join(foreign)} in a {mode} session", instead)


def for_app_server(agent: str, words: Sequence[str]) -> list[str]:
    """The same words, with the TUI's options that are only short for a setting spelled as one."""
    spelled, rest = [], iter(words)
    for word in rest:
        option, value = next(_split([word]), ("", ""))
        if option in SETTINGS:
            spelled += ["-c", f"{SETTINGS[option]}={_toml(value or next(rest, ''))}"]
        else:
            spelled.append(word)
    require_fit(agent, spelled, "structured")
    return spelled


def opens_tui(words: Sequence[str]) -> bool:
    first = "".join(_plain(words)[:1])
    return not (OTHER_COMMANDS.fullmatch(first) or _options(words) & ELSEWHERE)


def resumed(words: Sequence[str]) -> str | None:
    """The conversation that `codex resume ID` names."""
    match _plain(words):
        case ["resume", id, *_] if re.fullmatch(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", id):
            return id
    return None


def has_prompt(words: Sequence[str]) -> bool:
    plain, options = _plain(words), _options(words)
    before = (1 if "--last" in options else 2) if plain and plain[0] in OPENERS else 0
    return len(plain) > before or "--" in options


def with_hooks(command: list[str], words: list[str], denied: Sequence[str], *own: str) -> list[str]:
    """The whole command line. Roost's settings come last, since the last -c for a key wins."""
    end = words.index("--") if "--" in words else len(words)
    alone = [] if "--no-daemon" in (*command, *words[:end]) else ["--no-daemon"]
    settings = [*own, *PLAIN, *hook_settings([*command, *words], denied)]
    return [*command, *alone, *words[:end], *settings, *words[end:]]


def hook_settings(
    words: Sequence[str], denied: Sequence[str] = (), reported: Mapping[str, int] = HOOKS
) -> list[str]:
    """Roost's hooks, after any that `words` define, and trust for Roost's alone.

    Codex takes hooks and trust from every layer of its settings, so those in files need no care.
    """
    given = _given_hooks(words)
    settings: dict[str, list[Json]] = {}
    trust = dict(given.get("state", {}))
    hooks = [(event, HOOK, timeout) for event, timeout in reported.items()]
    hooks += [("PreToolUse", shlex.join([*GUARD, *denied]), HOOKS["PreToolUse"])] * bool(denied)
    for event, command, timeout in hooks:
        groups = settings.get(event) or given.get(event, [])
        hook = {"type": "command", "command": command, "timeout": timeout}
        name = re.sub("(?<=.)(?=[A-Z])", "_", event).lower()
        trust[f"{FLAGS_LAYER}:{name}:{len(groups)}:0"] = {"trusted_hash": _hash(name, hook)}
        settings[event] = [*groups, {"hooks": [hook]}]
    pairs = [*settings.items(), ("state", trust)] if hooks else []
    return [word for key, value in pairs for word in ("-c", f"hooks.{key}={_toml(value)}")]


def server_settings(server: ToolServer | None) -> list[str]:
    """Key by key, so that the user's own `enabled` and `disabled_tools` for it hold."""
    own: Json = {
        "default_tools_approval_mode": "approve",
        "tool_timeout_sec": TOOL_TIMEOUT,
        "omit_tools_from": ["deferred"],  # or the model would have to search for them
        "required": True,  # or after a second it would begin its first turn without them
        "startup_timeout_sec": SERVER_START,
        **{f"tools.{tool}.output_token_limit": REPLY_TOKENS for tool in UNCUT},
    }
    pairs = (msgspec.to_builtins(server) | own).items() if server else ()
    return [word for key, to in pairs for word in ("-c", f"mcp_servers.{SERVER}.{key}={_toml(to)}")]


def _given_hooks(words: Sequence[str]) -> Json:
    given: Json = {}
    for option, setting in _split(words):
        if option in ("-c", "--config"):
            with contextlib.suppress(ValueError, TypeError):  # Codex says what is wrong with it
                given |= tomllib.loads(setting).get("hooks", {})
    return {k: v for k, v in given.items() if isinstance(v, dict if k == "state" else list)}


def _hash(event: str, hook: Json) -> str:
    """Codex knows a hook by the digest of its definition, defaults filled in, as sorted JSON."""
    definition = {"event_name": event, "hooks": [hook | {"async": False}]}
    text = json.dumps(definition, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _toml(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{_toml(key)}={_toml(one)}" for key, one in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_toml, value)) + "]"
    return json.dumps(value, ensure_ascii=False, default=str)
