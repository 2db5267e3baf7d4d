"""Which parts of a Markdown plan are its tasks. Agents are paid for each, so a doubt is a Fault."""

import re
from collections import defaultdict
from itertools import pairwise

from roost.core.style import line
from roost.teamwork.work.outline import PHASE, PHASE_LINE, STEP, Fault, Outline, Part

_MAX_NAME = 100  # characters of a heading that are looked at, once for each item under it
# The names of headings. Every list under the first kind is of tasks, however deep it is.
_TASKS = re.compile(r"(implementation |next )?(tasks|task list|steps|to ?dos?|action items)")
_PLAN = re.compile(r"(implementation |the )?plan|implementation")
_SEQUENCE = re.compile(rf"(\w+ )?steps|action items|{_PLAN.pattern}")
_ASIDE = re.compile(
    r"(key |open |known |critical |relevant |design |implementation |manual )?"
    r"(context|background|overview|summary|problem|root cause|current state|(non )?goals?"
    r"|requirements|assumptions|constraints|decisions|options|alternatives( considered)?"
    r"|risks?|questions|notes?|references|files( to \w+| changed)?"
    r"|verification( \w+)?|validation checklist|test(ing)? (plan|strategy)"
    r"|(acceptance|success) criteria|definition of done|done|completed"
    r"|independent test( criteria)?|checkpoint|deliverables|implementation strategy"
    r"|parallel (execution|examples?|opportunities).*"
    r"|(in |out of |not in )?scope|(what we re )?not doing|not now|later|future( work)?)"
)
_SAY_WHICH = (
    "Put the tasks, in one form, under one `## Tasks` heading, and the rest under `## Notes`; "
    "or give each task a heading such as `## Step 1: TITLE`."
)


def tasks(plan: Outline) -> list[Part]:
    """Those that are done as well."""
    top = plan.title or plan.root
    candidates, headings = _survey(top, top)
    picked = _marked(candidates) or _only_list(candidates, headings, top)
    _require_no_empty_heading(picked, headings, top)
    for before, task in pairwise(picked):
        if before.parent is task.parent and (before.number is None) != (task.number is None):
            why = "bullets and numbers are mixed here, so a bullet may be a task or a detail"
            raise Fault(task.at, why, "Indent the details, and number all the tasks or none.")
    return picked


def is_in_order(task: Part) -> bool:
    """Whether it is numbered, or under a heading that speaks of a sequence."""
    return task.number is not None or any(
        PHASE.match(heading.text) or _SEQUENCE.fullmatch(_name(heading.text))
        for heading in task.above
    )


def _survey(heading: Part, top: Part) -> tuple[list[Part], list[Part]]:
    """The items and steps under a heading, and the other headings. Asides are left out."""
    # Beside `1. Context`, `2. Design` is a chapter of a document and not a step.
    has_chapters = heading is top and any(_is_chapter(part) for part in heading.parts)
    candidates, headings = [], []
    for part in heading.parts:
        if part.is_item or STEP.match(part.text) or (part.number and not has_chapters):
            candidates.append(part)
        elif not _is_aside(part):
            inner_candidates, inner_headings = _survey(part, top)
            candidates += inner_candidates
            headings += [part, *inner_headings]
    return candidates, headings


def _marked(candidates: list[Part]) -> list[Part]:
    """Steps, checklists, and lists under Tasks or a phase. All must be marked in the same way."""
    # Ticking off an item under Tasks does not make a checklist of its neighbours.
    ticked = {part for part in candidates if part.is_done and _section_of_tasks(part)}
    others = [part for part in candidates if part not in ticked]
    checklists = {part.parent for part in others if part.box is not None}
    marks: dict[tuple[str, str], list[Part]] = defaultdict(list)  # by their form and their section
    unmarked = []
    for part in others:
        section = _section_of_tasks(part)
        if not part.is_item and STEP.match(part.text):
            marks["steps", ""].append(part)
        elif not part.is_item:
            marks["headings", section or part.parent.text].append(part)
        elif part.parent in checklists:
            marks["boxes", section].append(part)
        elif section:
            marks["list", section].append(part)
        else:
            unmarked.append(part)
    groups = list(marks.values())
    if ("boxes", "") in marks:  # which may be no more than what to check after a list of steps
        groups += [[part] for part in unmarked if is_in_order(part)]
    if len(groups) > 1:
        raise _ambiguous(groups[0][0], groups[1][0])
    return sorted(ticked.union(*groups), key=lambda part: part.at)


def _only_list(items: list[Part], headings: list[Part], top: Part) -> list[Part]:
    """The list under Plan, or else one that no other list or heading competes with."""
    under_plan = [item for item in items if _is_under_plan(item, top)]
    picked = under_plan or items
    if not picked:
        return []
    first = picked[0]
    rivals = [item for item in picked if item.parent is not first.parent]
    if not under_plan:
        rivals += [heading for heading in headings if heading not in first.above]
    if rivals:
        raise _ambiguous(first, rivals[0])
    return picked


def _require_no_empty_heading(picked: list[Part], headings: list[Part], top: Part) -> None:
    """Where tasks are expected, a heading with none may itself be one, which would be lost."""
    with_tasks = {heading for task in picked for heading in task.above}
    with_steps = {task.parent for task in picked if not task.is_item}
    for heading in headings:
        is_caption = heading.level > PHASE_LINE
        if is_caption or heading in with_tasks:
            continue
        # The top level has other headings too, before the steps and after them.
        among_steps = heading.parent in with_steps and (
            heading.parent is not top or picked[0].at < heading.at < picked[-1].at
        )
        if among_steps or _section_of_tasks(heading):
            how = "List its tasks under it, name it `Step N: TITLE`, or move it under `## Notes`."
            raise Fault(heading.at, f"{_quoted(heading)} has no task under it", how)


def _ambiguous(one: Part, other: Part) -> Fault:
    def described(part: Part) -> str:
        if not part.is_item:
            return _quoted(part)
        return f"the list under {_quoted(part.parent)}" if part.parent.text else "the first list"

    why = f"the tasks could be {described(one)} (line {one.at}), {described(other)}, or both"
    return Fault(other.at, why, _SAY_WHICH)


def _quoted(heading: Part) -> str:
    return f'"{line(heading.text, 40)}"'


def _name(text: str) -> str:
    """A heading's words in lower case, with no number, emoji or remark in parentheses."""
    return " ".join(re.findall(r"[^\W\d_]+", text[:_MAX_NAME].partition("(")[0].lower()))


def _is_aside(heading: Part) -> bool:
    """`Risks and mitigations` is one, and `Context menu` is not."""
    first = re.split(r"[&/,]| and ", heading.text)[0]
    return bool(_ASIDE.fullmatch(_name(first)))


def _is_chapter(part: Part) -> bool:
    if part.is_item or part.number is None:
        return False
    name = _name(part.text)
    return _is_aside(part) or bool(_TASKS.fullmatch(name) or _PLAN.fullmatch(name))


def _is_under_plan(item: Part, top: Part) -> bool:
    heading = next(part for part in reversed(item.above) if part.level < PHASE_LINE)
    return heading is not top and bool(_PLAN.fullmatch(_name(heading.text)))


def _section_of_tasks(part: Part) -> str:
    """The name of the outermost Tasks heading that it is or is under, or "phases", or nothing."""
    for heading in [*part.above, part]:
        if not heading.is_item and PHASE.match(heading.text):
            return "phases"
        if heading.level < PHASE_LINE and _TASKS.fullmatch(name := _name(heading.text)):
            return name
    return ""
