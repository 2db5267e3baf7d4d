"""Answering a search.

Hits come newest first, in the index's own order, so it stops at the limit however common the words
are. Ranking by relevance would have to read every match.
"""

import shlex

from roost.core.calls import Caller
from roost.core.store import Reader
from roost.history import api, words
from roost.projects import rows as projects
from roost.sessions import authority

_MOVED_IN = """SELECT id FROM sessions WHERE project = ?1
    AND (SELECT filed FROM passages WHERE session = sessions.id LIMIT 1) != ?1"""

# CROSS fixes the order of the joins.
_SELECT = f"""SELECT passages.session, name, turn, seq, at, role, iif(who = '', agent, who),
        highlight(words, 0, '{words.OPEN}', '{words.CLOSE}')
    FROM words
    CROSS JOIN passages ON passages.id = words.rowid
    CROSS JOIN sessions ON sessions.id = passages.session
    WHERE words MATCH ?1 AND NOT hidden
        AND (?2 IS NULL OR sessions.id = ?2) AND (?3 IS NULL OR project = ?3)
    ORDER BY words.rowid DESC"""


def search(store: Reader, request: api.Search, caller: Caller) -> api.Found:
    may_read = authority.readable_by(store, caller)
    named = request.session
    only = None if named is None else authority.readable(store, caller, named).id
    project = None if request.project is None else projects.find(store, request.project).id
    match = f"text : ({words.query(request.words, request.unfinished)})"
    if request.role:
        match += f" AND scope : role0{request.role}"
    if only:
        match += f" AND scope : {only}"
    elif project:
        moved = [id for (id,) in store.run(_MOVED_IN, project)]
        match += f" AND scope : ({' OR '.join([f'project0{project}', *moved])})"
    hits: list[api.Hit] = []
    seen = set()  # a long message is one hit, however many of its parts match
    for session, name, turn, seq, at, role, who, text in store.run(_SELECT, match, only, project):
        if (session, seq) in seen or not may_read(session):
            continue
        if len(hits) == request.limit:
            return _newest_first(hits, more=True)
        seen.add((session, seq))
        opener = f"roost show {shlex.quote(name)} {f'--turn {turn}' if turn else '--all'}"
        hits.append(api.Hit(session, name, turn, seq, at, role, who, *words.snippet(text), opener))
    return _newest_first(hits, more=False)


def _newest_first(hits: list[api.Hit], more: bool) -> api.Found:
    """Sessions are indexed one after another, and an adopted one long after it was written."""
    return api.Found(sorted(hits, key=lambda hit: hit.at, reverse=True), more)
