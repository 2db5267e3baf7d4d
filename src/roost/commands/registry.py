"""Every command in the order that help lists them, with how its reply is shown to a person."""

from collections.abc import Callable
from typing import Any

from roost.accounts import render as show_accounts
from roost.adoption import render as show_adoption
from roost.approvals import render as show_approvals
from roost.asides import api as asides
from roost.asides import render as show_aside
from roost.commands import local
from roost.core import api as daemon
from roost.core.operations import Command
from roost.core.style import Style
from roost.history import render as show_history
from roost.inbox import api as inbox
from roost.inbox import render as show_inbox
from roost.notify import render as show_notify
from roost.projects import api as projects
from roost.projects import render as show_project
from roost.review import api as review
from roost.review import render as show_review
from roost.runs import api as runs
from roost.runs import render as show_run
from roost.schedules import render as show_schedules
from roost.sessions import api as sessions
from roost.sessions import render as show
from roost.settings import api as settings
from roost.settings import render as show_settings
from roost.terminals import api as terminals
from roost.terminals import render as show_terminal
from roost.usage import render as show_usage

Render = Callable[[Any, Style], str | tuple[str, str]]  # a text, or exactly its stdout and stderr


def show_daemon(reply: daemon.Daemon, style: Style) -> str:
    return style.facts(
        {
            "daemon": f"{reply.pid}, version {reply.version}, since {reply.started}",
            "supervisor": reply.supervisor_pid,
            "socket": reply.socket,
            "log": style.path(reply.log),
        }
    )


# None: only the full client carries it out.
COMMANDS: dict[type[Command], Render | None] = {
    sessions.New: show.started,
    sessions.Send: show.sent,
    sessions.List: show.listed,
    sessions.Show: show.shown,
    sessions.Wait: show.waited,
    local.Watch: None,
    terminals.Attach: None,
    sessions.ListInbox: show.waiting,
    inbox.Approve: show_inbox.answered,
    inbox.Deny: show_inbox.answered,
    inbox.AnswerItem: show_inbox.answered,
    sessions.Interrupt: show.interrupted,
    sessions.Stop: show.changed,
    sessions.Resume: show.resumed,
    sessions.Fork: show.started,
    asides.Aside: show_aside.answered,
    sessions.Remove: show.removed,
    review.Diff: show_review.diffed,
    review.Undo: show_review.undone,
    review.Merge: show_review.worked,
    review.Rebase: show_review.worked,
    review.Propose: show_review.worked,
    review.Locate: show_review.located,
    local.Exec: None,
    runs.Start: show_run.launched,
    runs.SetAway: show_run.absence,
    runs.ListRuns: show_run.listed,
    runs.Show: show_run.shown,
    runs.Watch: None,
    runs.Say: show_run.spoken,
    runs.UseBoard: show_run.board,
    runs.Claim: show_run.claims,
    runs.Release: show_run.claims,
    runs.Stop: show_run.stopped,
    runs.Resume: show_run.launched,
    runs.Trace: None,
    runs.Remove: show_run.removed,
    runs.ListFlows: show_run.flows,
    runs.ShowFlow: show_run.flow,
    runs.NewFlow: show_run.written,
    **show_history.COMMANDS,
    **show_adoption.COMMANDS,
    sessions.Inspect: show.inspected,
    sessions.Events: show.page,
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
    projects.Add: show_project.added,
    projects.List: show_project.listed,
    projects.Use: show_project.chosen,
    projects.Trust: show_project.trusted,
    projects.Remove: show_project.removed,
    **show_approvals.COMMANDS,
    **show_notify.COMMANDS,
    **show_schedules.COMMANDS,
    **show_accounts.COMMANDS,
    **show_usage.COMMANDS,
    local.Status: None,
    local.Doctor: None,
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

FAMILIES = {
    "session": "Inspect, change and recover sessions; read and drive their terminals.",
    "project": "Add, choose and trust projects.",
    "runs": "Follow, steer, stop and resume the runs of flows.",
    "flows": "Find flows, and begin your own.",
    "approvals": "Choose what is approved, or denied, without you.",
    "notify": "Be told when something needs you.",
    "schedule": "Give a session a prompt that recurs.",
    "account": "Keep several logins, and see their limits.",
    "config": "Read and change config.toml.",
    "daemon": "Start, stop, install and look at the daemon.",
}

# Only the full client can put these on a terminal: it draws their Markdown, or pages them.
DRAWN = (sessions.Show, sessions.Wait, review.Diff)
