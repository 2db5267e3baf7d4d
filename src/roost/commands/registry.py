"""Every command in the order that help lists them, with how its reply is shown to a person.

The commands come in *sections*, each imported when one of its commands is first named.
"""

from collections.abc import Callable, Iterator, Mapping
from functools import cache
from importlib import import_module
from typing import Any

import msgspec

from roost.core import api as daemon
from roost.core.operations import Command, Operation
from roost.core.style import Style

Render = Callable[[Any, Style], str | tuple[str, str]]  # a text, or exactly its stdout and stderr
Section = Mapping[type[Command], Render | None]  # None: only the full client carries it out


def show_daemon(reply: daemon.Daemon, style: Style) -> str:
    return style.facts(
        {
            "daemon": f"{reply.pid}, version {reply.version}, since {reply.started}",
            "supervisor": reply.supervisor_pid,
            "socket": reply.socket,
            "log": style.path(reply.log),
        }
    )


def _daily() -> Section:
    from roost.asides import api as asides
    from roost.asides import render as show_aside
    from roost.commands import local
    from roost.inbox import api as inbox
    from roost.inbox import render as show_inbox
    from roost.sessions import api as sessions
    from roost.sessions import lists
    from roost.sessions import render as show
    from roost.terminals import api as terminals

    return {
        sessions.New: show.started,
        sessions.Send: show.sent,
        sessions.List: lists.listed,
        sessions.Show: show.shown,
        sessions.Wait: show.waited,
        local.Watch: None,
        terminals.Attach: None,
        sessions.ListInbox: lists.waiting,
        inbox.Approve: show_inbox.answered,
        inbox.Deny: show_inbox.answered,
        inbox.AnswerItem: show_inbox.answered,
        inbox.Dismiss: show_inbox.dismissed,
        sessions.Interrupt: show.interrupted,
        sessions.Stop: show.changed,
        sessions.Resume: show.resumed,
        sessions.Fork: show.started,
        asides.Aside: show_aside.answered,
        sessions.Remove: show.removed,
    }


def _review() -> Section:
    from roost.commands import local
    from roost.review import api, render

    return {
        api.Diff: render.diffed,
        api.Undo: render.undone,
        api.Merge: render.worked,
        api.Rebase: render.worked,
        api.Propose: render.worked,
        api.Locate: render.located,
        local.Exec: None,
    }


def _runs() -> Section:
    from roost.runs import api, render

    return {
        api.Start: render.launched,
        api.SetAway: render.absence,
        api.ListRuns: render.listed,
        api.Show: render.shown,
        api.Watch: None,
        api.Say: render.spoken,
        api.UseBoard: render.board,
        api.Claim: render.claims,
        api.Release: render.claims,
        api.Stop: render.stopped,
        api.Resume: render.launched,
        api.Trace: None,
        api.Remove: render.removed,
        api.ListFlows: render.flows,
        api.ShowFlow: render.flow,
        api.NewFlow: render.written,
    }


def _sessions() -> Section:
    from roost.sessions import api as sessions
    from roost.sessions import render as show
    from roost.terminals import api as terminals
    from roost.terminals import render as show_terminal

    return {
        sessions.Inspect: show.inspected,
        sessions.Events: show.page,
        sessions.Withdraw: show.taken_back,
        sessions.Recover: show.changed,
        sessions.Rename: show.renamed,
        sessions.Note: show.note,
        sessions.Archive: show.changed,
        sessions.Unarchive: show.changed,
        sessions.Set: show.set_up,
        sessions.Switch: show.set_up,
        sessions.SetMode: show.moved,
        terminals.ShowScreen: show_terminal.lines,
        terminals.Read: show_terminal.lines,
        terminals.ReadOutput: show_terminal.output,
        terminals.Input: show_terminal.nothing,
        terminals.Resize: show_terminal.size,
        terminals.Detect: show_terminal.detection,
        sessions.Inventory: show.keepers,
        sessions.Sweep: show.swept,
    }


def _projects() -> Section:
    from roost.projects import api, render

    return {
        api.Add: render.added,
        api.List: render.listed,
        api.Use: render.chosen,
        api.Trust: render.trusted,
        api.Remove: render.removed,
    }


def _upkeep() -> Section:
    from roost.commands import local
    from roost.settings import api as settings
    from roost.settings import render as show_settings

    return {
        local.Web: None,
        local.Status: None,
        local.Init: None,
        local.Doctor: None,
        settings.ListAgents: show_settings.agents,
        local.Demo: None,
        local.Completion: None,
        settings.Get: show_settings.value,
        settings.Set: show_settings.changed,
        settings.Unset: show_settings.removed,
        local.EditConfig: None,
        local.StartDaemon: None,
        local.StopDaemon: None,
        local.RestartDaemon: None,
        daemon.Describe: show_daemon,
        local.RunDaemon: None,
        local.InstallService: None,
        local.UninstallService: None,
        local.DaemonLogs: None,
    }


def _of(package: str) -> Callable[[], Section]:
    return lambda: import_module(f"roost.{package}.render").COMMANDS


# With the words that their commands begin with. Those only say where to look first.
SECTIONS = [
    (cache(load), words.split())
    for load, words in (
        (_daily, "session"),
        (_review, "diff undo merge rebase pr path exec"),
        (_runs, "run away runs flows"),
        (_of("history"), "search prune"),
        (_of("adoption"), ""),
        (_sessions, "session"),
        (_projects, "project"),
        (_of("approvals"), "approvals"),
        (_of("notify"), "notify"),
        (_of("schedules"), "schedule"),
        (_of("accounts"), "account"),
        (_of("usage"), "usage"),
        (_of("gateway"), "api"),
        (_of("services"), "services"),
        (_of("gateway.signing"), "services"),
        (_of("tools"), "mcp"),
        (_of("teamwork.memory"), "memory"),
        (_of("teamwork.peers"), "peers"),
        (_of("teamwork.work"), "work"),
        (_upkeep, "web status init doctor agents demo completion config daemon"),
    )
]


class Commands(Section):
    """All the sections as one. Going through it imports them all."""

    def __iter__(self) -> Iterator[type[Command]]:
        return (declared for load, _ in SECTIONS for declared in load())

    def __len__(self) -> int:
        return sum(len(load()) for load, _ in SECTIONS)

    def __getitem__(self, declared: type[Command]) -> Render | None:
        for section in _likeliest_first("".join(declared.names[:1])):
            if declared in section:
                return section[declared]
        raise KeyError(declared)

    def request(self, verb: str, fields: object) -> Operation[Any]:
        """As an error's offer spells it."""
        kinds = (one for one in self if issubclass(one, Operation) and one.verb == verb)
        return msgspec.convert(fields, next(kinds))

    def named(self, name: str, everywhere: bool = True) -> type[Command] | None:
        candidates = (one for section in _likeliest_first(name, everywhere) for one in section)
        return next((declared for declared in candidates if name in declared.names), None)


def _likeliest_first(name: str, everywhere: bool = True) -> Iterator[Section]:
    word = name.partition(" ")[0]
    yield from (load() for load, words in SECTIONS if word in words)
    yield from (load() for load, words in SECTIONS if everywhere and word not in words)


COMMANDS = Commands()

FAMILIES = {
    "session": "Inspect, change and recover sessions; read and drive their terminals.",
    "project": "Add, choose and trust projects.",
    "runs": "Follow, steer, stop and resume the runs of flows.",
    "flows": "Find flows, and begin your own.",
    "approvals": "Choose what is approved, or denied, without you.",
    "notify": "Be told when something needs you.",
    "schedule": "Give a session a prompt that recurs.",
    "account": "Keep several logins, and see their limits.",
    "services": "Add OpenAPI and MCP services, sign in, and choose what they may do.",
    "memory": "Keep notes for a session, and share them with its project.",
    "peers": "Choose whether agents may look at and message one another.",
    "work": "Plan tasks as a graph, and have agents claim, submit and review them.",
    "config": "Read and change config.toml.",
    "daemon": "Start, stop, install and look at the daemon.",
}
