"""One run: its heading, what can be done to it, and the sheet of each of its tabs."""

import time
from collections.abc import AsyncIterator, Callable

import msgspec
from msgspec.structs import replace

from roost.core.style import age, count, dollars, line, some, span
from roost.runs import api, render
from roost.runs.api import Run, Shown
from roost.ui import happenings, triage
from roost.ui.actions import Action, Control, Option
from roost.ui.desk import Desk
from roost.ui.places import Link, Place
from roost.ui.sessions import Heading
from roost.ui.sheets import Graph, Line, Node, Section, aging, cut, joined, paced

TABS = {"timeline": "t", "output": "l", "board": "b"}  # with their keys
GOING = ("running", "stopping")
SHORT = 2000  # characters of a task, or of one line of the board
NEARLY = 0.8  # of a limit
CLAIMS = "Only its holder may answer for a role. A claim ends with the run, or with the daemon."
VALUE = Control("value", "Text", "text", required=True)
LIMITS = {"cost": "Cost in dollars", "duration": "Time", "output_tokens": "Tokens out"}


async def followed(desk: Desk, place: Place) -> AsyncIterator[tuple[Heading, list[Section]]]:
    """Only what the place's tab shows is read. Raises once the run has been removed."""
    async for (shown, extra), late in aging(_read(desk, place.id, place.tab)):
        going = shown.run.state in GOING
        late = late if going else 0
        if isinstance(extra, api.Lanes):
            sections = [
                happenings.timeline(extra, late, going),
                _steps(shown.steps if going else []),
            ]
        elif extra:
            sections = [extra, _said(shown)]
        else:
            sections = _shared(desk, shown) if place.tab == "board" else _overview(shown, late)
        yield heading(desk, shown), [one for one in sections if one.body or one.note]


async def _read(
    desk: Desk, given: str, tab: str
) -> AsyncIterator[tuple[Shown, api.Lanes | Section | None]]:
    id = given if given in desk.runs else (await desk.call(api.Show(given))).run.id
    async for _ in paced(desk, id):
        shown = await desk.call(api.Show(id))
        if tab == "output":
            yield shown, happenings.output(await desk.call(api.Tail(id)), shown.run)
        else:
            yield shown, await desk.call(api.ShowLanes(id)) if tab == "timeline" else None


def heading(desk: Desk, shown: Shown) -> Heading:
    run, row = shown.run, triage.of_run(desk, shown.run)
    facts = [row.what, row.branch or desk.style.path(run.workspace), row.cost]
    tabs = [Link("Overview", here := Place("run", run.id), "g")]
    tabs += (Link(name.title(), here.having(tab=name), key) for name, key in TABS.items())
    tabs += [Link("Changes", Place("changes", run.id), "v")] * bool(run.worktree)
    return Heading(row, list(filter(None, facts)), tabs, _for_now(shown), _more(shown))


def _for_now(shown: Shown) -> list[Action]:
    run = shown.run
    if run.state == "running":
        warning = f"Interrupt the turns of {run.name}? You can resume it."
        stop = Action("Stop", api.Stop(run.id, linger=False), "S", warning=warning)
        return [_saying(shown), stop]
    if run.state == "stopping":
        return [_forcing(run, "S")]
    if not run.next:
        return []
    limits = _limits(run) if run.how == "budget" else ()
    if shown.undecided:
        doubt = f"This may have had its effect already: {line(some(shown.undecided), SHORT)}"
        return [
            Action("Retry", api.Resume(run.id, retry=True), "o", limits, doubt, "primary"),
            Action("Abandon the step", api.Resume(run.id, abandon=True), "A", limits, doubt),
        ]
    label = "Raise the budget" if limits else "Resume"
    return [Action(label, api.Resume(run.id), "o", limits, tone="primary")]


def _more(shown: Shown) -> list[Action]:
    run, found = shown.run, []
    if run.state in GOING:
        return [_forcing(run, "")] if run.state == "running" else []
    if run.next:
        params = (
            Control(f"params.{name}", name, hint=line(f"Now {value}", 60))
            for name, value in run.params.items()
        )
        edited = Control("accept_changes", "The flow was edited: go on from there", "switch")
        controls = (*params, *_limits(run), edited)
        request = api.Resume(run.id, retry=bool(shown.undecided))
        warning = _for_now(shown)[0].warning
        found.append(Action("Resume with changes", request, "", controls, warning))
    if run.state == "interrupted":
        return [*found, _forcing(run, "")]
    force = Control("force", "Even with unmerged work, which is saved to refs", "switch")
    warning = f"Remove {run.name}, with its stopped sessions and their worktrees?"
    removal = Action("Remove", api.Remove(run.id), "", (force,), warning, "danger", "Removed")
    return [*found, removal]


def _forcing(run: Run, key: str) -> Action:
    warning = f"End the flow and the agents of {run.name} at once?"
    request = api.Stop(run.id, force=True, linger=False)
    return Action("Force it to stop", request, key, warning=warning, tone="danger")


def _saying(shown: Shown) -> Action:
    roles = [Option("", "Whoever can take it"), *(Option(one.role) for one in shown.roles)]
    to = Control("to", "To", "menu", tuple(roles))
    controls = Control("text", "Line", "text", required=True), to
    return Action("Say", api.Say(shown.run.id, ""), "r", controls, done="Said")


def _limits(run: Run) -> tuple[Control, ...]:
    return tuple(
        Control(
            f"budget.{name}",
            LIMITS[name],
            hint=f"Now {limit}. Write none to lift it." if limit else "Now without a limit",
        )
        for name, _, limit, _ in _spending(run, 0)
    )


def _spending(run: Run, late: float) -> list[tuple[str, str, str, float | None]]:
    """For each kind: its name, what is spent, the limit, and the share of that."""
    used, budget = run.usage, run.budget
    seconds = used.duration.total_seconds() + late
    allowed = None if budget.duration is None else budget.duration.total_seconds()
    kinds: tuple[tuple[str, float, float | None, Callable[[float], str]], ...] = (
        (render.cost(used) or "$0.00", used.cost, budget.cost, dollars),
        (_time(seconds), seconds, allowed, span),
        (f"{used.output_tokens:,}", used.output_tokens, budget.output_tokens, "{:,}".format),
    )
    return [
        (name, words, "", None)
        if limit is None
        else (name, words, written(limit), min(spent / limit, 1) if limit else 1)
        for name, (words, spent, limit, written) in zip(LIMITS, kinds, strict=True)
    ]


def _time(seconds: float) -> str:
    """Tenths would only flicker, except in what is short."""
    return span(seconds if seconds < 10 else round(seconds))


def _overview(shown: Shown, late: float) -> list[Section]:
    run = shown.run
    why = Line("", text=cut(run.why))
    undecided = shown.undecided[: render.SHOWN_SESSIONS] if run.next else []
    doubted = [Line(line(about, 200), tone="needs") for about in undecided]
    return [
        Section("Why it stopped", [why] if run.why and run.how != "done" else []),
        Section("May have had its effect already", doubted),
        Section("Result", _result(run.result)),
        Section("Task", cut(run.task, SHORT)),
        _budget(run, late),
        _said(shown),
        _calls(run, shown.calls, late),
        Section("Handovers", _handovers(shown) if shown.roles else [], aside=True),
        _sessions(shown.sessions),
    ]


def _result(value: object) -> str | list[Line]:
    if value is None or isinstance(value, str):
        return cut(value or "")
    return [Line("", text=cut(msgspec.json.format(msgspec.json.encode(value)).decode()))]


def _budget(run: Run, late: float) -> Section:
    lines, unpriced = [], some(run.usage.unpriced)
    for name, spent, limit, share in _spending(run, late):
        label = LIMITS[name].removesuffix(" in dollars")
        if share is None:
            lines.append(Line(label, f"{spent}, with no limit"))
        else:
            tone: triage.Tone = "failed" if share == 1 else "needs" if share > NEARLY else "working"
            lines.append(Line(label, f"{spent} of {limit}", tone=tone, share=share))
    return Section("Budget", lines, unpriced and f"No price is known for {unpriced}.")


def _handovers(shown: Shown) -> Graph:
    """Roles come in the order of their first turns. Each leads to its latest session."""
    working = {one.role for one in shown.sessions if one.working}
    latest = {one.role: Place("session", one.id) for one in shown.sessions if one.name}
    roles = {one.role: one for one in shown.roles}
    nodes = {}
    for name in dict.fromkeys([*(one for one in latest if one in roles), *roles]):
        role, busy = roles[name], name in working
        head = f"● {name} is working" if busy else f"○ {name}"
        text = joined(count(role.turns, "turn"), render.cost(role.usage), role.agent)
        tone: triage.Tone = "working" if busy else "quiet"
        nodes[name] = Node(head, text, tone, not role.turns, latest.get(name))
    among = (one for one in shown.handovers if one.taker in nodes)
    return Graph(nodes, {(one.giver, one.taker): f"×{one.times}" for one in among})


def _calls(run: Run, calls: list[api.FlowCall], late: float) -> Section:
    """Which of them were cut short, in a run that was, is not known."""
    over: triage.Tone = "done" if run.state == "running" or run.how == "done" else "quiet"
    lines = []
    for call, depth in render.call_tree(calls):
        seconds = call.usage.duration.total_seconds() + (late if call.running else 0)
        note = joined(count(call.turns, "turn"), _time(seconds), render.cost(call.usage))
        lines.append(Line(call.name, note, tone="working" if call.running else over, depth=depth))
    more = len(calls) - len(lines)
    return Section("Calls", lines, f"And {count(more, 'more call')}." * bool(more))


def _sessions(members: list[api.Member]) -> Section:
    lines = [
        Line(
            one.name or one.key,
            joined("working" * one.working, one.branch, "removed" * (not one.name)),
            tone="working" if one.working else "quiet",
            place=Place("session", one.id) if one.name else None,
        )
        for one in members[-render.SHOWN_SESSIONS :]
    ]
    earlier = len(members) - len(lines)
    return Section("Sessions", lines, f"And {earlier:,} earlier." * bool(earlier), aside=True)


def _steps(steps: list[api.OpenStep]) -> Section:
    lines = [
        Line(line(one.about, 80), f"began {age(time.time() - one.began_at)} ago", tone="working")
        for one in steps[: render.SHOWN_SESSIONS]
    ]
    return Section("Under way", lines)


def _said(shown: Shown) -> Section:
    lines = [Line(line(one.text, 200), one.to and f"for {one.to}") for one in shown.lines]
    return Section("Said, and not yet taken", lines)


def _shared(desk: Desk, shown: Shown) -> list[Section]:
    id = shown.run.id
    controls = Control("key", "Name", required=True), VALUE
    adding = Action("Add a line", api.UseBoard(id), "+", controls)
    lines = [_on_board(id, one) for one in shown.board]
    empty = "Nothing is on it. The flow can read what you put here." * (not lines)
    people = [_person(id, one, shown.claims.get(one.role)) for one in shown.people]
    presence = Action("I am back", api.SetAway("off"))
    if not desk.away:
        warning = "Until you are back, the questions of all flows are answered with nothing."
        presence = Action("I am away", api.SetAway("on"), warning=warning)
    lasting = CLAIMS if people else ""
    return [
        Section("Board", lines, empty, (adding,)),
        Section("People", people, lasting, (presence,)),
    ]


def _on_board(run: str, one: api.BoardLine) -> Line:
    value = replace(VALUE, default=one.value)
    erasing = api.UseBoard(run, one.key, "")
    offers = (
        Action("Edit", api.UseBoard(run, one.key), controls=(value,)),
        Action("Erase", erasing, warning=f"Take {line(one.key, 60)} off the board?"),
    )
    text = cut(one.value, SHORT)
    return Line(line(one.key, 60), render.whose(one), text, offers=offers * (one.whose != "flow"))


def _person(run: str, person: api.Person, holder: str | None) -> Line:
    role, state = person.role, "anyone may answer"
    action = Action("Claim", api.Claim(run, role))
    if person.yours:
        state, action = "yours", Action("Release", api.Release(run, role))
    elif holder:
        state, warning = f"{holder}'s", f"Take {role} from {holder}?"
        action = Action("Take", api.Claim(run, role, take=True), warning=warning)
    about = "gets the agents' own questions" * (role == api.ANYONE)
    return Line(role, joined(state, "away" * person.away, about), offers=(action,))
