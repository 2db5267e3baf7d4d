"""Making and removing an account's directory. Each appears or goes by one rename. This blocks."""

import re
import shutil
from pathlib import Path

from roost.agents import accounts, choice
from roost.core import config
from roost.core.calls import Origin
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import count

# Only these are ever linked. Claude's .claude.json is not: beside MCP servers, it holds a login.
SHARED = {
    "claude": (
        *("settings.json", "keybindings.json", "CLAUDE.md", "rules", "skills", "commands"),
        *("agents", "output-styles", "hooks", "plugins"),
    ),
    "codex": (
        *("config.toml", "hooks.json", "AGENTS.md", "AGENTS.override.md", "rules", "skills"),
        *("prompts", "agents", "plugins"),
    ),
}
SETTINGS = ("settings.json", "config.toml")
# Through these, a settings file would bring the user's own credential or state along.
_PERSONAL = ("apiKeyHelper", "experimental_bearer_token", "forced_chatgpt_workspace", "sqlite_home")


def checked(given: str) -> str:
    if not accounts.NAME.fullmatch(name := given.lower()) or name == accounts.OWN:
        raise RoostError(
            Code.INVALID_INPUT,
            f"{given[:40]!r} cannot name an account",
            "Use up to 32 letters and digits, with . _ or - after the first. "
            f"`{accounts.OWN}` is your own login.",
        )
    return name


def make(home: Home, name: str, share: bool, origin: Origin) -> list[str]:
    """Returns notes on what was not shared. Does nothing if the account is there."""
    settings, notes = config.load(home.config), []
    (root := accounts.root(home)).mkdir(0o700, exist_ok=True)
    shutil.rmtree(draft := root / f".new-{name}", ignore_errors=True)
    draft.mkdir(0o700)
    for kind, entries in SHARED.items():
        (draft / kind).mkdir(0o700)
        environment = choice.named(settings, kind).environment(origin.variables())
        own = accounts.files(kind, environment, origin.directory(None))
        for path in (own / entry for entry in entries if share and (own / entry).exists()):
            if key := _personal_key(kind, path):
                notes.append(f"{path} is not shared, because it sets {key}")
            else:
                (draft / kind / path.name).symlink_to(path)
    if (root / name).exists():
        shutil.rmtree(draft)
    else:
        draft.rename(root / name)
    return notes


def _personal_key(kind: str, path: Path) -> str | None:
    if path.name not in SETTINGS:
        return None
    keys = "|".join((*_PERSONAL, *accounts.OUTRANKING[kind]))
    found = re.search(rf'^[^#\n]*?\b((?:{keys})\w*)"?\s*[:=]', path.read_text("latin-1"), re.M)
    return found[1] if found else None


def shared(files: Path, kind: str) -> list[str]:
    return [entry for entry in SHARED[kind] if (files / entry).is_symlink()]


def require_no_conversations(directory: Path) -> None:
    found = (path for kind in SHARED for path in accounts.transcripts(kind, directory / kind))
    if number := sum(".jsonl" in path.suffixes for path in found):
        raise RoostError(
            Code.CONFLICT,
            f"{directory} holds {count(number, 'transcript')}",
            "Copy those that you want, and add --force to delete them with the account.",
        )


def discarded(home: Home, name: str) -> Path:
    """Where an account is from its removal's commit until it has been deleted."""
    return accounts.root(home) / f".removed-{name}"
