"""The sessions that could serve as an aside, and what each is told first. For a thread."""

from collections.abc import Iterator
from contextlib import closing

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from roost.agents import catalog, choice
from roost.core import config
from roost.core.calls import Origin
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.store import Reader
from roost.core.style import Style, indent
from roost.sessions import api, drafts, launches, rows
from roost.sessions.launches import Plan
from roost.sessions.rows import SessionRow
from roost.sessions.transcript import Transcript

EXCERPT = 24_000  # characters: some 6,000 tokens, which any model has room for
EXCERPT_BYTES = 4 << 20  # of events, read to make it

FORKED = """\
This is a side question about the conversation so far. You are a read-only copy: the original goes \
on without you and will not see this. Do not carry on with its work. Only answer."""
FRESH = """\
This is a side question. You are read-only, and nobody can approve anything or answer a question \
of yours. Only answer."""
UNDER_WAY = "The original is in the middle of a turn, which has gone like this so far:"
ELSEWHERE = "It is about another agent's session in this directory, whose transcript ends so:"


class Subject(Struct, kw_only=True):
    """A session's id; or an agent, perhaps with the conversation of its own to `recall`."""

    session: str | None = None
    agent: str | None = None
    recall: str | None = None
    cwd: str | None = None


class Draft(Struct):
    row: SessionRow
    plan: Plan
    preamble: str


def draft(home: Home, origin: Origin, subject: Subject, fork: bool) -> Draft:
    """A fork if that is wanted and its conversation is there to be had; else a fresh copy."""
    settings = config.load(home.config)
    with closing((store := Reader(home.database)).db):
        if subject.session:
            source = rows.session(store, subject.session)
            row = _like(settings, origin, source)
            conversation = source.conversation or source.fork_of
        else:
            sql = "SELECT * FROM sessions WHERE conversation = ? AND NOT hidden"
            known = store.first(SessionRow, sql, subject.recall)
            row, conversation = _of_agent(settings, origin, subject), subject.recall or None
            source = known or row
        if fork and conversation:
            # What is carried pins a fork to its source's last finished turn, which is right only
            # for a subject that is itself such a fork, with no transcript of its own yet.
            carried = b"{}" if source.conversation else source.carried
            forked = replace(row, fork_of=conversation, carried=carried)
            try:
                plan = launches.plan(home, settings, forked, origin)
            except RoostError:
                pass  # if the cause is not the conversation, it comes up again below
            else:
                return Draft(forked, plan, _told(FORKED, UNDER_WAY, _turn_so_far(store, source)))
        plan = launches.plan(home, settings, row, origin)
        return Draft(row, plan, _told(FRESH, ELSEWHERE, excerpt(store, source.id)))


def _like(settings: config.Config, origin: Origin, source: SessionRow) -> SessionRow:
    """Of all that the source was started with, only its program, model and effort are kept."""
    if source.is_program:
        raise RoostError(
            Code.INVALID_INPUT,
            f"{source.name} has no conversation to ask",
            "It is a plain program. `roost session read` shows what it has written.",
        )
    chosen, native = source.chosen(), source.kind in catalog.BOTH_MODES
    wanted = api.New(
        agent=source.login,
        cwd=source.cwd,
        model=(source.model if native else None) or chosen.model,
        effort=chosen.effort,
    )
    launches.agent_of(settings, source)
    return _row(settings, origin, wanted, chosen.command * (native and len(chosen.command) == 1))


def _of_agent(settings: config.Config, origin: Origin, subject: Subject) -> SessionRow:
    if not subject.agent:
        raise RoostError(Code.INVALID_INPUT, "an aside is about a conversation, or asks an agent")
    try:
        agent = choice.resolve(settings, subject.agent)[0]
        _require_read_only(agent.name, agent.kind)
        agent.locate(origin.variables())
    except RoostError as error:
        if "harness" in error.details:
            raise
        why = f"{subject.agent} is not an agent that can be made here"
        raise RoostError(error.code, why, f"{error.message}. {error.recover}") from None
    return _row(settings, origin, api.New(agent=subject.agent, cwd=subject.cwd or None))


def _row(
    settings: config.Config, origin: Origin, wanted: api.New, command: tuple[str, ...] = ()
) -> SessionRow:
    row = drafts.new(settings, replace(wanted, read_only=True, approvals="ask"), origin, None)
    _require_read_only(row.agent, row.kind)
    options = msgspec.json.encode(
        replace(row.chosen(), command=command, plan=False, ephemeral=True)
    )
    return replace(row, name="aside", folded=row.id, hidden=True, options=options)


def _require_read_only(name: str, kind: str) -> None:
    from roost.agents.acp import dialects

    if catalog.profile(kind).protocol == "acp" and not dialects.of(kind).read_only:
        raise RoostError(
            Code.INVALID_INPUT,
            f"{name} cannot answer a side question: it has no read-only rung",
            "Roost can hold claude, codex and opencode to reading.",
            harness=name,
        )


def _told(opening: str, lead: str, transcript: str) -> str:
    return f"{opening}\n\n{lead}\n\n{indent(transcript, '| ')}" if transcript else opening


def _turn_so_far(store: Reader, source: SessionRow) -> str:
    """An agent saves neither the words that it is writing nor the approval that it waits for."""
    running = [turn for turn in rows.open_turns(store, source.id) if turn.state == "running"]
    return excerpt(store, source.id, running[0].first_seq or 0) if running else ""


def excerpt(store: Reader, session: str, after: int = 0) -> str:
    """The end of what `roost show` would show."""
    transcript = Transcript(Style(width=200))
    text = transcript.page(reversed(list(_latest(store, session, after)))) + transcript.flushed()
    return text.strip() if len(text) <= EXCERPT else f"…{text[-EXCERPT:].rstrip()}"


def _latest(store: Reader, session: str, after: int) -> Iterator[msgspec.Raw]:
    sql = """SELECT body FROM events WHERE session = ? AND seq > ?
        AND kind NOT IN ('reasoning', 'usage', 'raw') ORDER BY seq DESC"""
    size = 0
    for (body,) in store.run(sql, session, after):
        yield msgspec.Raw(body)
        if (size := size + len(body)) > EXCERPT_BYTES:
            return
