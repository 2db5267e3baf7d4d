"""Ending a chat that has waited for its next line with nobody there. It can be carried on."""

import asyncio
import logging

from roost.core import config
from roost.core.errors import RoostError
from roost.runs import hosts, rows
from roost.runs.engine import Runs
from roost.runs.hosts import HostRow
from roost.runs.rows import RunRow

logger = logging.getLogger(__name__)

CHAT = "chat"


def foldable(runs: Runs, host: HostRow) -> RunRow | None:
    """A chat from `roost run` never folds: its question is in the inbox, to wait for days."""
    run = hosts.occupant(runs.store, host.id) if host.slot else None
    return run if run and run.flow == CHAT and run.agreed().client else None


async def fold_unattended(runs: Runs, host: HostRow) -> None:
    """For a host that has no frontends. It is cancelled when one comes."""
    try:
        settings = await asyncio.to_thread(config.load, runs.home.config)
    except RoostError:
        settings = config.Config()  # whoever next needs the file is told that it is broken
    while run := foldable(runs, host):
        question = _listening(runs, run)
        try:
            async with asyncio.timeout(settings.fold_chats_after if question else None):
                await runs.log.changed([host.standing])
                while question and _listening(runs, run) == question:
                    await runs.log.changed([host.standing])
        except TimeoutError:
            if _listening(runs, run) == question:
                try:
                    return runs.fold(run.id)
                except RoostError as error:
                    return logger.warning("could not fold %s away: %s", run.name, error)


def _listening(runs: Runs, run: RunRow) -> str | None:
    asked = rows.open_questions(runs.store, run.id)
    return next((question.name for question in asked if question.mode == "listen"), None)
