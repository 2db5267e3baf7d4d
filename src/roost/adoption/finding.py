"""Looking through the agents' directories, by the caller's environment. Everything here blocks."""

import os
from collections.abc import Container, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from msgspec import Struct

from roost.adoption import api
from roost.adoption.claude import ClaudeTranscript
from roost.adoption.codex import CodexTranscript
from roost.adoption.transcripts import Transcript, modified
from roost.agents import accounts, choice, holders
from roost.core.calls import Origin
from roost.core.config import Config
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.style import line
from roost.projects.locating import locate

FORMATS: dict[str, type[Transcript]] = {"claude": ClaudeTranscript, "codex": CodexTranscript}
TITLE = 200  # cells
CANDIDATES = 10  # that an error lists


class Source(Struct, frozen=True):
    """An agent, perhaps with an account, and the directory where it keeps its files."""

    agent: str
    kind: str
    home: Path


class Found(Struct):
    source: Source
    transcript: Transcript
    modified: float

    def require_free(self) -> None:
        holders.require_free(self.source.kind, self.source.home, self.transcript.id)


def discover(
    home: Home, settings: Config, request: api.Discover, origin: Origin, known: Container[str]
) -> api.Discovered:
    """Only the start of each file is read, newest first, and only until there are enough."""
    within = None if request.all else locate(origin.directory(None)).root

    @cache
    def is_wanted(cwd: str) -> bool:
        return within is None or Path(cwd).is_relative_to(within) or locate(cwd).root == within

    sources = _sources(home, settings, origin)
    held = [one for source in sources for one in holders.of(source.kind, source.home)]
    pids = {id: process.pid for id, process in reversed(held)}
    listed: list[api.Conversation] = []
    for found in _everything(sources):
        it = found.transcript
        with suppress(OSError, ValueError, RoostError):  # `adopt` says what is wrong with it
            if it.id in known or not is_wanted(cwd := it.directory()):
                continue
            if title := line(it.title(), TITLE):
                agent, pid = found.source.agent, pids.get(it.id)
                path = os.fsencode(it.path).decode(errors="replace")
                listed.append(api.Conversation(it.id, agent, cwd, found.modified, title, pid, path))
        if len(listed) > request.limit:
            break
    return api.Discovered(listed[: request.limit], len(listed) > request.limit, within)


def one(home: Home, settings: Config, given: str, origin: Origin) -> Found:
    """The conversation whose id begins so."""
    sources = _sources(home, settings, origin)
    matches = list(_everything(sources, given.lower())) if given else []
    if len(matches) > 1:  # a subagent's id begins as its parent's does
        matches = list(filter(_is_conversation, matches)) or matches
    if not matches:
        raise RoostError(
            Code.NOT_FOUND,
            f"there is no conversation {given} in {' or '.join(str(s.home) for s in sources)}",
            "Run `roost session discover --all`, in the shell that you run the agent from.",
        )
    if len(matches) > 1:
        ids = [found.transcript.id for found in matches[:CANDIDATES]]
        more = ", …" if len(matches) > CANDIDATES else ""
        message = f"{given} could be {', '.join(ids)}{more}"
        raise RoostError(Code.AMBIGUOUS, message, "Give more of the id.", candidates=ids)
    return matches[0]


def _is_conversation(found: Found) -> bool:
    with suppress(OSError, RoostError):
        return bool(found.transcript.directory())
    return False


def _sources(home: Home, settings: Config, origin: Origin) -> list[Source]:
    """A configured agent may have a directory of its own. A shared one goes to the built-in."""
    found: dict[tuple[str, Path], Source] = {}
    for agent in (choice.named(settings, name) for name in choice.names(settings)):
        if agent.kind in FORMATS:
            environment = agent.environment(origin.variables())
            for account in (*accounts.names(home), None):
                theirs = accounts.environment(home, agent.kind, account, environment)
                files = accounts.files(agent.kind, theirs, os.fsdecode(origin.cwd))
                source = Source(accounts.label(agent.name, account), agent.kind, files)
                found.setdefault((agent.kind, files), source)
    return list(found.values())


def _everything(sources: list[Source], prefix: str = "") -> Iterator[Found]:
    """Newest first. Of several files of one conversation, only the newest."""
    found = [
        Found(source, transcript, modified(transcript.path))
        for source in sources
        for transcript in FORMATS[source.kind].within(source.home)
        if transcript.id.startswith(prefix) and os.path.isfile(transcript.path)
    ]
    seen = set()
    for each in sorted(found, key=lambda each: -each.modified):
        if each.transcript.id not in seen:
            seen.add(each.transcript.id)
            yield each
