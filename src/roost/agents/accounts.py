"""Accounts as an agent meets them: a directory for its files, and nothing that outranks its login.

An account exists while its directory does. The store holds only its name, with each session.
"""

import json
import re
import shutil
from collections.abc import Iterator, Mapping
from contextlib import suppress
from itertools import chain
from pathlib import Path

from roost.core.errors import Code, RoostError
from roost.core.paths import Home

OWN = "default"  # the name of the user's own login, which a session stores as None
NAME = re.compile(r"[a-z0-9][a-z0-9._-]{0,31}")
HOMES = {"claude": ("CLAUDE_CONFIG_DIR", ".claude"), "codex": ("CODEX_HOME", ".codex")}

CREDENTIALS = {"claude": ".credentials.json", "codex": "auth.json"}  # which Roost never opens
SIGNED_IN = ".roost-login"  # for a login that is in a keychain, or has been logged out

# How the variables begin that an agent would use instead of the login in its directory. Codex
# prefers its login to OPENAI_API_KEY, which the project's own tests may need.
OUTRANKING = {
    "claude": (
        *("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_PROFILE", "CLAUDE_CODE_OAUTH_"),
        *("CLAUDE_CODE_API_KEY_FILE", "CLAUDE_CODE_USE_GATEWAY", "CLAUDE_CODE_USE_ANTHROPIC"),
        *(f"CLAUDE_CODE_USE_{cloud}" for cloud in ("BEDROCK", "VERTEX", "FOUNDRY", "MANTLE")),
    ),
    "codex": ("CODEX_API_KEY", "CODEX_ACCESS_TOKEN"),
}
ELSEWHERE = ("CLAUDE_SECURESTORAGE_CONFIG_DIR", "CODEX_SQLITE_HOME")  # they move its files
# What belongs to one conversation, within an agent's directory.
CONVERSATION = {
    "claude": ("projects/*/{}.jsonl", "projects/*/{}/**/*", "file-history/{}/*", "tasks/{}/*"),
    "codex": ("sessions/*/*/*/rollout-*{}*", "archived_sessions/rollout-*{}*"),
}


def root(home: Home) -> Path:
    return Path(home.state, "accounts")


def names(home: Home) -> list[str]:
    return sorted(path.name for path in root(home).glob("*/") if NAME.fullmatch(path.name))


def label(agent: str, account: str | None) -> str:
    return f"{agent}@{account}" if account else agent


def used(kind: str, account: str | None) -> str | None:
    """A session of an agent without accounts has one only for the agents that come after it."""
    return account if kind in HOMES else None


def stored(given: str | None) -> str | None:
    """A name as it was typed, in the form that a session has."""
    return None if given is None or given.lower() == OWN else given.lower()


def directory(home: Home, account: str) -> Path:
    if not NAME.fullmatch(account) or not (found := root(home) / account).is_dir():
        raise RoostError(
            Code.NOT_FOUND,
            f"there is no account {account}",
            f"Choose one of {', '.join([OWN, *names(home)])}, or make it with `roost account add`.",
        )
    return found


def require_support(agent: str, kind: str) -> None:
    if kind not in HOMES:
        raise RoostError(
            Code.INVALID_INPUT,
            f"{agent} has no accounts: only {' and '.join(HOMES)} keep a login in one directory",
            f"Write {agent} without @ACCOUNT.",
            agent=agent,
        )


def environment(
    home: Home, kind: str, account: str | None, given: Mapping[str, str]
) -> dict[str, str]:
    """`given`, changed so that an agent of this kind uses that account, and its login alone."""
    if account is None or kind not in HOMES:
        return dict(given)
    own = directory(home, account) / kind
    withheld = ELSEWHERE + (OUTRANKING[kind] if _has_had_login(own, kind) else ())
    kept = {name: value for name, value in given.items() if not name.startswith(withheld)}
    if kind == "claude":  # it also reads the Console's logins, which are otherwise in ~/.config
        kept["ANTHROPIC_CONFIG_DIR"] = str(own / "anthropic")
    return kept | {HOMES[kind][0]: str(own)}


def note_login(files: Path) -> None:
    """From now on the account never falls back on a key in the environment, even if logged out."""
    with suppress(OSError):
        (files / SIGNED_IN).touch()


def _has_had_login(files: Path, kind: str) -> bool:
    if (files / SIGNED_IN).exists():
        return True
    if found := (files / CREDENTIALS[kind]).exists():  # as after logging in from inside the agent
        note_login(files)
    return found


def key_in_use(home: Home, kind: str, account: str, given: Mapping[str, str]) -> str | None:
    """The variable that an account which never had a login runs on."""
    names = environment(home, kind, account, given)
    return next((name for name in names if name.startswith(OUTRANKING[kind])), None)


def files(kind: str, environment: Mapping[str, str], cwd: str = "") -> Path:
    """Where an agent with this environment keeps its files."""
    variable, name = HOMES[kind]
    user = environment.get("HOME") or Path.home()
    return Path(cwd, environment.get(variable) or Path(user, name))


def transcripts(kind: str, files: Path, conversation: str = "?*-*?") -> Iterator[Path]:
    """The files of one conversation, or by default of all."""
    found = (files.glob(pattern.format(conversation)) for pattern in CONVERSATION[kind])
    return filter(Path.is_file, chain.from_iterable(found))


def carry(kind: str, conversation: str, source: Path, target: Path) -> None:
    """Copy a conversation to another directory, where the agent can resume it. This blocks."""
    wanted = [conversation] if source != target else []
    for id in wanted:
        for path in transcripts(kind, source, id):
            copy = target / path.relative_to(source)
            try:
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy2(path, draft := copy.with_name(f".{copy.name}"))
                draft.replace(copy)
            except OSError as error:
                raise RoostError(Code.FAILED, f"cannot copy {path}: {error}") from None
            if kind == "codex" and (base := _continued(path)) and base not in wanted:
                wanted.append(base)


def _continued(transcript: Path) -> str | None:
    """A fork of Codex's names its source's transcript, and does not repeat it."""
    with suppress(OSError, ValueError, LookupError, TypeError), transcript.open("rb") as lines:
        return str(json.loads(lines.readline())["payload"]["history_base"]["thread_id"])
    return None
