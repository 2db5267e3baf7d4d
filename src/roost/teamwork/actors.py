"""Who acts, for which session and in which project."""

import asyncio
from typing import TypeVar

from roost.core.calls import Call, Caller
from roost.core.errors import Code, RoostError
from roost.core.store import Reader
from roost.projects import rows as projects
from roost.projects.locating import locate
from roost.projects.rows import ProjectRow
from roost.sessions import origins
from roost.sessions import rows as sessions
from roost.sessions.engine import Engine
from roost.sessions.rows import SessionRow
from roost.sessions.secrecy import Echoes

T = TypeVar("T")


def session_for(store: Reader, caller: Caller, given: str | None) -> SessionRow:
    """The session that the owner named, or the calling agent's own."""
    if given is None and caller.session is None:
        raise RoostError(Code.INVALID_INPUT, "name the session to do this for", "Give --session S.")
    row = sessions.session(store, caller.session or "") if given is None else None
    row = row or sessions.find(store, given or "")
    if caller.session not in (None, row.id):
        raise forbidden(f"act for {row.name}")
    return row


def named_or_own(store: Reader, caller: Caller, given: str | None) -> SessionRow:
    """The same, where an agent may name another. Whether it may is for the caller to decide."""
    return session_for(store, caller, None) if given is None else sessions.find(store, given)


def name_of(store: Reader, caller: Caller) -> str:
    """What an act is recorded under. It stays readable after its session has been removed."""
    if caller.session is None:
        return caller.name
    return f"agent:{sessions.session(store, caller.session).name}"


async def project_of(store: Reader, call: Call, given: str | None) -> ProjectRow:
    """An agent's own. For the owner: the one named, or else the one that the client is in.

    That may not be in the store yet; `projects.add` puts it there.
    """
    named = None if given is None else projects.find(store, given)
    if call.caller.session:
        own = projects.project(store, sessions.session(store, call.caller.session).project or "")
        if named and named.id != own.id:
            raise forbidden(f"work in {named.name}, which is not its project")
        return own
    if named:
        return named
    here = await asyncio.to_thread(lambda: locate(call.origin.directory(None)))
    known = projects.known(store, here)
    placed = here.top or (known and (known.added or known.chosen))
    return (not placed and projects.chosen(store)) or known or projects.at(store, here.root)


def masked(engine: Engine, caller: Caller, words: T) -> T:
    """Text, or lists and dicts of it, less the secret answers that the calling agent was given."""
    if caller.session is None:
        return words
    return Echoes(origins.answers(engine.home, caller.session), None).masked(words)


def forbidden(what: str, recover: str = "Ask the person you work for.") -> RoostError:
    return RoostError(Code.FORBIDDEN, f"an agent cannot {what}", recover)
