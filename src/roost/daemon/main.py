"""The daemon's life: open the store, join the features, take over the keepers, serve."""

import asyncio
import gc
import logging
import os
import resource
import signal
import socket
import sqlite3
import sys
from contextlib import suppress
from functools import partial

from roost import __version__
from roost.accounts.handlers import Accounts
from roost.adoption.handlers import Adoption
from roost.approvals.handlers import Approvals
from roost.asides.handlers import AsideHandlers
from roost.asides.service import Asides
from roost.core.alarms import Alarm
from roost.core.errors import RoostError
from roost.core.log import Log
from roost.core.paths import Home
from roost.core.store import Store
from roost.daemon import UP, logs
from roost.daemon.control import Control
from roost.daemon.dispatch import Dispatcher
from roost.daemon.server import Server
from roost.daemon.supervisor import LISTENER, LOCK
from roost.frontends.service import Frontends
from roost.history.handlers import History
from roost.inbox.handlers import InboxHandlers
from roost.notify.handlers import Notify
from roost.projects.handlers import ProjectHandlers
from roost.review.checkpoints import Checkpoints
from roost.review.conflicts import Conflicts
from roost.review.landing import Landings
from roost.review.looking import Looking
from roost.runs import trusting
from roost.runs.driving import RunDriving
from roost.runs.engine import Runs
from roost.runs.library import Library
from roost.runs.reading import RunReading
from roost.runs.starting import RunStarting
from roost.runs.views import interrupted
from roost.runs.worktrees import RunWorktrees
from roost.schedules.handlers import Schedules
from roost.sessions import rows
from roost.sessions.changing import Changing
from roost.sessions.driving import Driving
from roost.sessions.engine import Engine
from roost.sessions.inventory import Inventory
from roost.sessions.labels import Labels
from roost.sessions.reading import Reading
from roost.sessions.removing import Removing
from roost.sessions.starting import Starting
from roost.sessions.waiting import Waiting
from roost.settings.handlers import Settings
from roost.terminals.handlers import Terminals
from roost.usage.handlers import Usage

logger = logging.getLogger(__name__)

DESCRIPTORS = 8192  # one for each session and client; many systems start at 256 or 1024
# Callers wait this long at most for the keepers to be heard from, so that the first answer after a
# restart is already true.
CATCH_UP = 0.6


async def serve(home: Home, store: Store, generations: list[rows.GenerationRow]) -> None:
    async with asyncio.TaskGroup() as tasks:
        log = Log(store)
        engine = Engine(home, store, log, tasks)
        control = Control(home)
        terminals = Terminals(engine)
        runs = Runs(engine, tasks)
        conflicts, removing = Conflicts(engine, tasks), Removing(engine)
        run_starting, run_driving = RunStarting(runs), RunDriving(runs, removing)
        asides = Asides(engine)
        aside_handlers = AsideHandlers(engine, asides, tasks)
        starting = Starting(engine, run_starting.resume_all)
        checkpoints = Checkpoints(engine, conflicts, tasks)
        features = [
            removing,
            ProjectHandlers(home, store, partial(trusting.foreign, home)),
            Looking(engine),
            Landings(engine, removing, conflicts),
            aside_handlers,
            terminals,
            Inventory(engine),
            control,
            starting,
            Changing(engine, starting),
            Labels(engine),
            Driving(engine),
            Reading(store, log, lambda: interrupted(store), conflicts.listed),
            Waiting(store, log, terminals.until_shown, checkpoints.under_way),
            InboxHandlers(store, log, engine.inbox, run_driving.pending_of, run_driving.guard),
            run_starting,
            run_driving,
            RunReading(runs),
            Library(home, store),
            RunWorktrees(runs, removing),
            History(engine, tasks),
            Adoption(engine, tasks),
            Accounts(engine, tasks),
            Notify(engine, tasks),
            Schedules(engine, tasks),
            Usage(engine, tasks),
            Approvals(engine, tasks),
            Settings(home.config, engine.parking.reconsider),
        ]
        dispatcher = Dispatcher(store, features)
        frontends = Frontends(runs, asides, dispatcher.perform, control.daemon, tasks)
        server = Server(dispatcher, control, frontends, tasks)
        asyncio.get_running_loop().add_reader(sys.stdin, control.heed_supervisor)
        asyncio.get_running_loop().add_signal_handler(signal.SIGALRM, Alarm.reset_all)
        engine.take_over(generations)
        checkpoints.take_over()
        runs.take_over()
        aside_handlers.take_over()
        frontends.take_over()
        tasks.create_task(log.shred())
        log_file = logs.start(home)
        print(UP, flush=True)
        logger.info("daemon %s started, version %s", os.getpid(), __version__)
        await engine.settled(None, CATCH_UP)
        await server.start(socket.socket(fileno=LISTENER))
        await control.make_rounds(log_file)


def main() -> None:
    for inherited in (LOCK, LISTENER):
        os.set_inheritable(inherited, False)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, DESCRIPTORS)), hard))
    home = Home()
    try:
        store = Store(home.database)
        generations = rows.generations(store)
    except RoostError as error:
        sys.exit(f"{error.message}. {error.recover}")
    except sqlite3.Error as error:
        sys.exit(f"cannot open {home.database}: {error}")
    gc.freeze()  # what was imported is never garbage, and looking through it would stall the loop
    asyncio.run(serve(home, store, generations))


if __name__ == "__main__":
    main()
