"""The operations that change a session's files or branches: undo, merge, rebase and pr.

Each works out a job, commits to it, and waits. What follows from the job commits with its end.
"""

import asyncio
import shlex
from collections.abc import Awaitable, Callable
from contextlib import closing
from typing import Any

import msgspec

from roost.agents.api import Notice
from roost.core import clock
from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.operations import offer
from roost.core.redaction import Redactor
from roost.core.store import Reader
from roost.core.style import line
from roost.projects import bases, settings
from roost.projects import rows as projects
from roost.projects.git import HEADS, REMOTES, Git, short
from roost.projects.rows import CheckoutRow
from roost.projects.work.base import Work
from roost.projects.work.landing import Merge
from roost.projects.work.pending import Landing
from roost.projects.work.proposing import Propose
from roost.projects.work.rebasing import Rebase
from roost.projects.work.undoing import Undo
from roost.review import api, undoing
from roost.review.conflicts import Conflicts
from roost.review.looking import checkpointed, require_own_work
from roost.sessions import origins, rows, secrecy, views
from roost.sessions.conversation import Conversation
from roost.sessions.engine import Engine
from roost.sessions.jobs import Ended, key_of
from roost.sessions.removing import Removing, require_over
from roost.sessions.rows import SessionRow

SUBJECT = 72
MAX_BODY = 20_000  # characters; GitHub takes 65,536, and one argument 128 KiB
SENDER = "roost"
RESOLVE = """\
{base} has moved on, and conflicts with your work. A merge of {base} into your branch has been begun
in your working directory, and has left conflicts in:

{files}

Resolve each one by editing the file, so that the intent of both sides is kept and no conflict
marker is left. A binary file has no markers, nor has one that a side deleted: replace or delete
it, or `touch` it to keep it. Then check that everything works. Do not commit or abort the merge."""


class Landings:
    def __init__(self, engine: Engine, removing: Removing, conflicts: Conflicts) -> None:
        self._engine = engine
        self._store = engine.store
        self._removing = removing
        self._conflicts = conflicts
        engine.jobs.endings |= dict.fromkeys((Merge, Rebase, Propose), self._landed)
        engine.jobs.endings[Undo] = self._undone

    @handles(api.Undo)
    async def undo(self, request: api.Undo, call: Call) -> api.Worked:
        return await self._do(request, call, lambda row: undoing.plan(self._engine, row, request))

    @handles(api.Merge)
    async def merge(self, request: api.Merge, call: Call) -> api.Worked:
        async def plan(row: SessionRow) -> Work:
            common = await self._common(row, request, call)
            project = projects.project(self._store, row.project or "")
            found = await asyncio.to_thread(settings.load, self._engine.home, project)
            if request.remove and row.is_flow:
                require_over(self._store, row.id)
            if not request.no_check:
                settings.require_trust(self._store, project, found, "check")
            if common["base"].startswith(REMOTES):  # which only a fetch moves
                common["base"] = HEADS + short(common["base"]).partition("/")[2]
            return Merge(
                **common,
                resolve=request.resolve,
                check=None if request.no_check else found.values.check,
                squash=request.squash or bool(found.values.squash),
                title=request.message,
                remove=request.remove,
                tell=request.tell,
            )

        return await self._do(request, call, plan)

    @handles(api.Rebase)
    async def rebase(self, request: api.Rebase, call: Call) -> api.Worked:
        async def plan(row: SessionRow) -> Work:
            common, checkout = await self._common(row, request, call), self._worktree(row)
            start = checkout.start or ""
            return Rebase(**common, resolve=request.resolve, former=checkout.base, start=start)

        return await self._do(request, call, plan)

    @handles(api.Propose)
    async def propose(self, request: api.Propose, call: Call) -> api.Worked:
        async def plan(row: SessionRow) -> Work:
            common = await self._common(row, request, call)
            answer = rows.turn(self._store, row.last_turn).text if row.last_turn else ""
            sql = "SELECT CAST(result AS TEXT) ->> '$' FROM runs WHERE id = ?"
            answer = answer or str(self._store.value(sql, row.id) or "")
            redactor = await asyncio.to_thread(self._redactor, row, call)
            # What a caller gives may be an agent's words too, as when a flow passes them on.
            body = (
                _public(answer, redactor) if request.body is None else redactor.text(request.body)
            )
            common["message"] = redactor.text(common["message"])
            title = redactor.text(request.title or "") or common["message"].partition("\n")[0]
            return Propose(**common, title=title, body=body, draft=request.draft)

        return await self._do(request, call, plan)

    async def _do(
        self, request: api.Working, call: Call, plan: Callable[[SessionRow], Awaitable[Work]]
    ) -> api.Worked:
        def begin() -> api.Worked:
            if (now := rows.session(self._store, row.id)).last_turn != row.last_turn:
                raise RoostError(Code.CONFLICT, f"{row.name} has begun another turn", "Try later.")
            self._require_idle(now, call)
            session = views.session(self._store, now, brief=True)
            with self._engine.conversation(now) as conversation:
                self._engine.jobs.begin(conversation, work, key_of(call), call.origin)
            return api.Worked(session=session)

        begun: api.Worked | None = call.earlier()
        if begun is None:
            self._require_idle(row := await checkpointed(self._engine, request.session), call)
            work = await plan(row)
            begun = call.commit(begin)
        first, *later = await self._engine.jobs.outcomes(key_of(call), begun.session.id)
        await self._conflicts.refresh(
            projects.taken(self._store, begun.session.project or ""), None
        )
        if first.error and first.error["details"].get("conflicts"):
            again = msgspec.structs.replace(request, resolve=True)
            first.error["details"] |= offer("Hand the conflict to the agent?", again)
        outcome = first.unwrap()
        for removal in later:
            outcome.notes += [removal.error["message"]] if removal.error else removal.outcome.notes
        if (held := rows.generation(self._store, begun.session.id)) and held.ending == "remove":
            await self._engine.outlive(begun.session)
        if now := rows.get(self._store, begun.session.id):
            begun.session = views.session(self._store, now, brief=True)
        else:
            begun.session.runtime.state, begun.session.runtime.reason = "ended", "removed"
        handed = bool(outcome.conflicts and now and now.writes)
        return api.Worked(session=begun.session, handed=handed, **msgspec.structs.asdict(outcome))

    def _require_idle(self, row: SessionRow, call: Call) -> None:
        """In a worktree that goes for all who share it. A flow may land its own run's."""
        checkout = projects.checkout(self._store, row.checkout)
        for one in [row, *(rows.sharing(self._store, row) if checkout and checkout.own else [])]:
            it = Conversation(self._engine, one)
            running = one.is_flow and it.going and call.caller.run != one.id
            queued = it.going and it.turns.where("queued")
            if it.busy or queued or running or one.hold or one.activity == "working":
                name, verb = shlex.quote(one.name), "runs stop" if one.is_flow else "interrupt"
                raise RoostError(
                    Code.CONFLICT,
                    f"{one.name} is busy: it is {one.hold or 'working'}",
                    f"Wait for it, or `roost {verb} {name}`.",
                )

    def _worktree(self, row: SessionRow) -> CheckoutRow:
        if (checkout := projects.checkout(self._store, row.checkout)) and checkout.own:
            return checkout
        require_own_work(self._store, row)
        raise RoostError(
            Code.INVALID_INPUT,
            f"{row.name} has no worktree: it changes {row.cwd} itself",
            f"`roost fork {shlex.quote(row.name)} --worktree` takes its files to one.",
        )

    async def _common(
        self, row: SessionRow, request: api.Merge | api.Rebase | api.Propose, call: Call
    ) -> dict[str, Any]:
        """The fields that every `Landing` has."""
        checkout = self._worktree(row)
        if request.message is not None and not request.message.strip():
            raise RoostError(Code.INVALID_INPUT, "the commit's message is empty")
        root, base = projects.project(self._store, checkout.project).root, checkout.base
        if request.into is not None:
            git = Git(root, call.origin.variables())
            base = await asyncio.to_thread(bases.named, git, request.into) or HEADS + request.into
        if not base:
            raise RoostError(
                Code.INVALID_INPUT, f"{row.name} began on no branch", "Name one with --into."
            )
        task = self._store.value(
            """SELECT substr(messages.text, 1, ?2) FROM turns JOIN messages ON turn = id
            WHERE session = ?1 AND number = 1 UNION ALL SELECT task FROM runs WHERE id = ?1""",
            *(row.id, MAX_BODY),
        )
        redactor = await asyncio.to_thread(self._redactor, row, call)
        subject = line(_public(task or "", redactor).strip().partition("\n")[0], SUBJECT)
        return {
            "name": row.name,
            "path": checkout.path,
            "root": root,
            "branch": request.branch or checkout.own,
            "base": base,
            "message": request.message or subject or row.name,
        }

    def _redactor(self, row: SessionRow, call: Call) -> Redactor:
        """This blocks."""
        home = self._engine.home
        redactor = Redactor(*origins.environments(home, row.id), call.origin.variables())
        with closing((store := Reader(home.database)).db):
            return secrecy.for_session(store, row, redactor)

    def _landed(self, work: Landing, ended: Ended) -> None:
        conversation, outcome = ended.conversation, ended.finished.outcome
        if ended.finished.error:
            return
        row = conversation.session
        self._note(ended)
        if (checkout := projects.checkout(self._store, row.checkout)) and checkout.own:
            self._store.update("checkouts", checkout, base=work.base)
        if outcome.conflicts:
            if row.writes and (not isinstance(work, Merge) or work.tell):
                files = "\n".join(f"- {file}" for file in outcome.conflicts[:200])
                conversation.turns.add(RESOLVE.format(base=outcome.into, files=files), SENDER)
        elif isinstance(work, Merge) and work.remove:
            if conversation.busy or conversation.turns.open or conversation.leftovers():
                return  # it has been given more to do meanwhile
            self._removing.take_out(conversation, SENDER, ended.job.key, ended.origin)

    def _undone(self, work: Undo, ended: Ended) -> None:
        if not ended.finished.error:
            undone = None if work.redo else msgspec.json.encode(work.files)
            self._store.run("UPDATE checkpoints SET undone = ? WHERE id = ?", undone, work.turn)
            self._note(ended)

    def _note(self, ended: Ended) -> None:
        row = ended.conversation.session
        self._store.update("sessions", row, updated=clock.now())
        self._engine.log.append(row.id, None, Notice(ended.finished.outcome.summary))


def _public(text: str, redactor: Redactor) -> str:
    """Words from a conversation that are to go into a commit, or to a server."""
    return redactor.start(text, MAX_BODY).replace("\0", "")
