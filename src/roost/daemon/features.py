"""The features, joined. One that listens or has something to recover is built as the daemon starts.

One that only answers requests is imported and built when it is first asked for.
"""

import asyncio
from collections.abc import Callable
from functools import cached_property, partial
from typing import TYPE_CHECKING

from roost.accounts.handlers import Accounts
from roost.adoption.handlers import Adoption
from roost.approvals.service import Policies
from roost.asides.handlers import AsideHandlers
from roost.asides.service import Asides
from roost.core.schema.work import ANY_OPEN
from roost.daemon.control import Control
from roost.daemon.dispatch import Dispatcher, Features
from roost.daemon.vouching import Vouching
from roost.frontends.service import Frontends
from roost.gateway.daemon import link
from roost.gateway.daemon.proposals import Proposals
from roost.history.handlers import History
from roost.notify.handlers import Notify
from roost.review.checkpoints import Checkpoints
from roost.review.conflicts import Conflicts
from roost.review.landing import Landings
from roost.runs.engine import Runs
from roost.schedules.handlers import Schedules
from roost.sessions import authority
from roost.sessions.api import WorkNote
from roost.sessions.engine import Engine
from roost.sessions.removing import Removing
from roost.sessions.rows import GenerationRow, SessionRow
from roost.teamwork.memory import shredding
from roost.usage.handlers import Usage

if TYPE_CHECKING:
    from roost.gateway.daemon.relay import Relay
    from roost.runs.starting import RunStarting
    from roost.terminals.handlers import Terminals

# Teamwork has to listen only while one of these is there, and it makes them all itself.
TEAMWORK_UNDER_WAY = """SELECT 1 FROM works WHERE state IN ('open', 'released')
    UNION ALL SELECT 1 FROM attempts WHERE turn NOT NULL
    UNION ALL SELECT 1 FROM signals WHERE turn NOT NULL
    UNION ALL SELECT 1 FROM peer_messages WHERE state = 'held'
    UNION ALL SELECT 1 FROM turns
        WHERE state IN ('queued', 'sent', 'running', 'unknown') AND sender GLOB 'peer:*'"""


class Joined:
    def __init__(self, engine: Engine, control: Control, tasks: asyncio.TaskGroup) -> None:
        self._engine, self._store, self._home = engine, engine.store, engine.home
        self._tasks = tasks
        self._runs = Runs(engine, tasks)
        self._conflicts, self._removing = Conflicts(engine, tasks), Removing(engine)
        asides = Asides(engine)
        self._aside_handlers = AsideHandlers(engine, asides, tasks)
        self._checkpoints = Checkpoints(engine, self._conflicts, tasks)
        self._policies = Policies(engine, tasks)
        self._proposals = Proposals(engine, tasks, lambda: self._relay)
        engine.log.shredders.append(partial(shredding.shred, self._store))
        engine.forgetting.append(self._settle_peer_messages)
        control.before_stop.append(partial(link.stop, self._home))
        at_start: list[object] = [
            control,
            Vouching(self._store),
            self._removing,
            self._aside_handlers,
            Landings(engine, self._removing, self._conflicts),
            History(engine, tasks),
            Usage(engine, tasks),  # before Adoption, which forgets sessions as it starts
            Adoption(engine, tasks),
            Accounts(engine, tasks),
            Notify(engine, tasks),
            Schedules(engine, tasks),
        ]
        later: list[Callable[[], Features]] = [
            self._daily,
            self._overview,
            self._of_tools,
            lambda: [self._terminals],
            self._of_runs,
            self._teamwork,
            self._rare,
        ]
        if self._store.value(TEAMWORK_UNDER_WAY):
            later.remove(self._teamwork)
            at_start += self._teamwork()
        self.dispatcher = Dispatcher(self._store, at_start, later)
        self.frontends = Frontends(
            self._runs, asides, self.dispatcher.perform, control.daemon, tasks
        )

    def take_over(self, generations: list[GenerationRow]) -> None:
        self._engine.take_over(generations)
        self._checkpoints.take_over()
        self._runs.take_over()
        self._aside_handlers.take_over()
        self.frontends.take_over()

    def _daily(self) -> Features:
        from roost.inbox.handlers import InboxHandlers
        from roost.runs.driving import RunDriving
        from roost.runs.views import interrupted
        from roost.sessions.changing import Changing
        from roost.sessions.driving import Driving
        from roost.sessions.reading import Reading
        from roost.sessions.replies import Replies
        from roost.sessions.starting import Starting
        from roost.sessions.waiting import Waiting

        engine, store, log = self._engine, self._store, self._engine.log
        starting = Starting(engine, lambda call: self._run_starting.resume_all(call))
        replies = Replies(engine)
        run_driving = RunDriving(self._runs, self._removing)
        return [
            starting,
            replies,
            run_driving,
            Changing(engine, starting),
            Driving(engine),
            Reading(store, log, lambda: interrupted(store), self._stalled, self._conflicts.listed),
            Waiting(
                store,
                log,
                lambda *what: self._terminals.until_shown(*what),
                lambda id: self._checkpoints.under_way(id) or self._policies.deciding(id),
            ),
            InboxHandlers(
                store,
                log,
                engine.inbox,
                pending_of=run_driving.pending_of,
                guard=run_driving.guard,
                reply=replies.reply,
                require_reading=partial(authority.require_reading, store),
            ),
        ]

    def _overview(self) -> Features:
        from roost.overview.digest import Digests
        from roost.overview.following import Following

        return [
            Following(self._engine, self._tasks, self._stalled, self._conflicts.listed),
            Digests(self._engine),
        ]

    def _of_tools(self) -> Features:
        from roost.tools.handlers import Tools
        from roost.tools.offered import Means

        means = Means(self._engine, self._relay, self.dispatcher.perform)
        return [*self._relay.handlers, Tools(means)]

    def _of_runs(self) -> Features:
        from roost.runs.library import Library
        from roost.runs.reading import RunReading
        from roost.runs.worktrees import RunWorktrees

        return [
            self._run_starting,
            RunReading(self._runs),
            Library(self._home, self._store),
            RunWorktrees(self._runs, self._removing),
        ]

    def _teamwork(self) -> Features:
        from roost.teamwork.memory.handlers import Memory
        from roost.teamwork.peers.handlers import Peers
        from roost.teamwork.work import handlers as work

        engine, tasks = self._engine, self._tasks
        return [Memory(engine), Peers(engine, tasks), *work.features(engine, tasks)]

    def _stalled(self) -> list[WorkNote]:
        if not self._store.value(ANY_OPEN):
            return []
        from roost.teamwork.work import stalls

        return stalls.notes(self._store)

    def _settle_peer_messages(self, removed: SessionRow) -> None:
        if self._store.value("SELECT 1 FROM peer_messages WHERE target = ?", removed.id):
            from roost.teamwork.peers import rows

            rows.settle(self._store, removed.id)

    def _rare(self) -> Features:
        from roost.approvals.handlers import Approvals
        from roost.projects.handlers import ProjectHandlers
        from roost.review.commenting import Commenting
        from roost.review.looking import Looking
        from roost.runs import trusting
        from roost.sessions.inventory import Inventory
        from roost.sessions.labels import Labels
        from roost.settings.agents import Roster
        from roost.settings.handlers import Settings

        return [
            ProjectHandlers(self._home, self._store, partial(trusting.foreign, self._home)),
            Looking(self._engine),
            Commenting(self._engine),
            Inventory(self._engine),
            Labels(self._engine),
            Approvals(self._policies),
            Roster(self._home),
            Settings(self._home.config, self._engine.parking.reconsider),
        ]

    @cached_property
    def _relay(self) -> "Relay":
        from roost.gateway.daemon.relay import Relay

        return Relay(self._engine, self._proposals)

    @cached_property
    def _terminals(self) -> "Terminals":
        from roost.terminals.handlers import Terminals

        return Terminals(self._engine)

    @cached_property
    def _run_starting(self) -> "RunStarting":
        from roost.runs.starting import RunStarting

        return RunStarting(self._runs)
