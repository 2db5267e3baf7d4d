"""What can be done from any place."""

from roost.core.api import Describe
from roost.inbox.api import Dismiss
from roost.runs.api import SetAway
from roost.sessions.api import Resume
from roost.ui.actions import Action
from roost.ui.desk import Desk


def banner(desk: Desk) -> tuple[str, Action] | None:
    """What must not be overlooked, with the way to end it."""
    if desk.trouble:
        return f"Out of date: {desk.trouble}.", Action("Start the daemon", Describe(), "B")
    if desk.away:
        return "Flows' questions go unanswered.", Action("I am back", SetAway("off"), "B")
    return None


def actions(desk: Desk) -> list[Action]:
    warning = "Until you are back, the questions of flows are answered with nothing."
    found = [] if desk.away else [Action("I am away", SetAway("on"), warning=warning)]
    if any(one.unseen for one in desk.sessions.values()):
        found.append(Action("Mark all that finished as seen", Dismiss(finished=True)))
    lost = any(one.runtime.state == "lost" for one in desk.sessions.values())
    if lost or any(run.state == "interrupted" for run in desk.runs.values()):
        found.append(Action("Resume all that were lost", Resume(all=True), done="Resumed"))
    return found
