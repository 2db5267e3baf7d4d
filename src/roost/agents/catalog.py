"""The agents that Roost knows out of the box."""

import importlib
import sys
from functools import cache
from typing import Any

from msgspec import Struct

from roost.agents.adapter import Adapter

ADAPTERS = {"claude": "Claude", "codex": "Codex", "acp": "Acp"}
PLAIN_ACP = "acp"


class Profile(Struct, kw_only=True):
    protocol: str
    command: list[str]
    install: str = ""
    login: str = ""
    login_check: tuple[str, ...] = ()  # arguments that make it exit non-zero when logged out
    tested: str = ""  # the version that the tests drive


# In order of preference, for a user who has not chosen.
BUILT_IN = {
    "claude": Profile(
        protocol="claude",
        command=["claude"],
        install="npm install -g @anthropic-ai/claude-code",
        login="claude auth login",
        login_check=("auth", "status"),
        tested="2.1.358",
    ),
    "codex": Profile(
        protocol="codex",
        command=["codex"],
        install="npm install -g @openai/codex",
        login="codex login",
        tested="0.177.4",
    ),
    "opencode": Profile(
        protocol="acp",
        command=["opencode", "acp"],
        install="npm install -g opencode-ai",
        login="opencode auth login",
        tested="1.19.5",
    ),
    "gemini": Profile(
        protocol="acp",
        command=["gemini", "--acp"],
        install="npm install -g @google/gemini-cli",
        login="gemini",
    ),
    "qwen": Profile(
        protocol="acp",
        command=["qwen", "--acp"],
        install="npm install -g @qwen-code/qwen-code",
        login="qwen",
    ),
    "demo": Profile(protocol="acp", command=[sys.executable, "-P", "-m", "roost.agents.demo"]),
}


def profile(kind: str) -> Profile:
    """A *kind* of agent is a built-in name, or PLAIN_ACP for any other."""
    return BUILT_IN.get(kind) or Profile(protocol="acp", command=[])


@cache
def adapter(kind: str) -> type[Adapter[Any]]:
    """The adapter for a kind of agent, imported when the first session needs it."""
    protocol = profile(kind).protocol
    module = importlib.import_module(f"roost.agents.{protocol}")
    found: type[Adapter[Any]] = getattr(module, ADAPTERS[protocol])
    return found
