"""What each task of a Markdown plan waits for: what it says, or else what its place implies."""

import re

from roost.teamwork.work.outline import ITEM, NUMBER, Fault, Outline, Part, without_zeros
from roost.teamwork.work.picking import is_in_order

_WAITS = r"depends on|dependencies|blocked by|after|needs|requires"
# A whole line, as in `Depends on: 1, 2`; and the end of one, as in `Deploy (after step 2)`.
_STATEMENT = re.compile(rf"(?:{_WAITS})\b:?([^()]{{1,500}}?)\.?$", re.IGNORECASE)
_CLAUSE = re.compile(
    rf"(?:\(| [-–—] |[.,;] )(?:{_WAITS})\b:?([^()]{{1,500}}?)\)?\.?$", re.IGNORECASE
)
# Talk of order that is in neither form: of a task that is waited for, or anything vaguer.
_A_TASK = r"(?:steps? |tasks? |#|T)"
_MENTION = re.compile(
    rf"\b(?:(?:depends on|blocked by):? {_A_TASK}?|(?:{_WAITS}):? {_A_TASK})(?P<number>{NUMBER})"
    rf"|\b(?:before|blocks|once) {_A_TASK}\d+"
    rf"|(?:^|\()(?:{_WAITS}):? \d+"
    r"|\b(?:depends on|blocked by|after \d+$)|\((?:after|before)\b|^after:",
    re.IGNORECASE,
)
_REFERENCE = re.compile(rf"[#T]?({NUMBER})")
_FILLER = ("and", "step", "steps", "task", "tasks")
_NOTHING = ("none", "nothing")

Needed = list[Part | str]  # text names a task that is already in the work


def dependencies(plan: Outline, settings: dict[Part, dict[str, str]]) -> dict[Part, list[str]]:
    """The `after` of each task that is not done, with #2 for the second of those."""
    names = _Names(settings)
    todo = [task for task in settings if not task.is_done]
    stated: dict[Part, Needed] = {}
    for task in todo:
        written = settings[task].get("after", "")
        if words := _words(written) + _take_phrases(task, plan, names):
            stated[task] = [names.find(word, task) for word in words if word not in _NOTHING]
        else:
            _require_no_mention(task, plan, names)
    if not all(map(is_in_order, todo)):
        _require_no_order_in_prose(plan, list(settings))
    places = {task: f"#{place}" for place, task in enumerate(todo, 1)}
    after = {}
    for task, needed in _with_implied(todo, stated).items():
        waited_for = [one for one in needed if isinstance(one, str) or not one.is_done]
        after[task] = [one if isinstance(one, str) else places[one] for one in waited_for]
    return after


def _with_implied(todo: list[Part], stated: dict[Part, Needed]) -> dict[Part, Needed]:
    """A task in a sequence that states nothing waits for all that is above it."""
    needs: dict[Part, Needed] = {}
    loose_ends: Needed = []  # the tasks so far that no other waits for
    implied: Needed = []
    previous = None
    for task in todo:
        if not (previous and _are_parallel(previous, task)):
            implied = loose_ends
        needs[task] = stated.get(task, implied if is_in_order(task) else [])
        for one in stated.get(task, []):
            if isinstance(one, Part) and one.at > task.at and not one.is_done:
                _require_free(one, task, stated)
        waited_for = set(needs[task])
        loose_ends = [one for one in loose_ends if one not in waited_for] + [task]
        previous = task
    return needs


def _are_parallel(one: Part, other: Part) -> bool:
    return "[P]" in one.text and "[P]" in other.text and one.parent is other.parent


def _require_free(later: Part, task: Part, stated: dict[Part, Needed]) -> None:
    if is_in_order(later) and later not in stated:
        why = f"this task waits for the one on line {later.at}, which follows it"
        raise Fault(task.at, why, "Move it, or give that one an (after: …) of its own.")


class _Names:
    """Finds tasks by key or by number. A bullet's number is its place in the plan."""

    def __init__(self, settings: dict[Part, dict[str, str]]) -> None:
        self.keys = {own["key"]: task for task, own in settings.items() if "key" in own}
        self.numbers: dict[str, list[Part]] = {}
        for place, task in enumerate(settings, 1):
            self.numbers.setdefault(task.number or str(place), []).append(task)

    def are_all_names(self, words: list[str]) -> bool:
        return bool(words) and all(
            word in self.keys or word in _NOTHING or _REFERENCE.fullmatch(word) for word in words
        )

    def find(self, word: str, asker: Part) -> Part | str:
        reference = _REFERENCE.fullmatch(word)
        if word in self.keys or not reference:
            return self.keys.get(word, word)
        meant = self.numbers.get(without_zeros(reference[1]), [])
        meant = [task for task in meant if task.parent is asker.parent] or meant
        if len(meant) != 1:
            why = f"the plan has {'more than one' if meant else 'no'} task {word.lstrip('#')}"
            raise Fault(asker.at, why, "Give that task a (key: NAME), and use the name.")
        return meant[0]


def _words(written: str) -> list[str]:
    words = [word for word in re.findall(r"[^\s,;&`]+", written) if word.lower() not in _FILLER]
    return [word.lower() if word.lower() in _NOTHING else word for word in words]


def _take_phrases(task: Part, plan: Outline, names: _Names) -> list[str]:
    """The tasks that it names in phrases such as `depends on 2`. Its title loses the phrase."""
    words = []
    clause = _CLAUSE.search(task.text)
    if clause and names.are_all_names(_words(clause[1])):
        words += _words(clause[1])
        task.text = task.text[: clause.start()].rstrip()
    for row in (plan.rows[at] for at in task.lines if at not in plan.verbatim):
        phrase = _STATEMENT.match(_plain(row))
        if phrase and names.are_all_names(_words(phrase[1])):
            words += _words(phrase[1])
    return words


def _require_no_mention(task: Part, plan: Outline, names: _Names) -> None:
    """Talk of order that was not read is harmless only where the task's place satisfies it."""
    waits_for_all_above = is_in_order(task) and "[P]" not in task.text
    rows = {task.at: task.text} | {at: plan.rows[at] for at in task.lines}
    for at in sorted(rows.keys() - plan.verbatim):
        for mention in _mentions(rows[at]):
            meant = mention["number"] and names.numbers.get(without_zeros(mention["number"]))
            waits_for_later = meant and meant[0].at > task.at
            if waits_for_later or not waits_for_all_above:
                raise _unread(at, mention)


def _require_no_order_in_prose(plan: Outline, tasks: list[Part]) -> None:
    passed_over = plan.verbatim | {at for task in tasks for at in (task.at, *task.lines)}
    for at in sorted(plan.rows.keys() - passed_over):
        for mention in _mentions(plan.rows[at]):
            if any(map(str.isdigit, mention[0])):
                raise _unread(at, mention)


def _mentions(row: str) -> list[re.Match[str]]:
    without_code = re.sub(r"`[^`]*`", "", row)
    return list(_MENTION.finditer(_plain(without_code)))


def _unread(at: int, mention: re.Match[str]) -> Fault:
    why = f'"{mention[0].lstrip("(")}" speaks of order, but not in a form that can be read'
    how = (
        "In its place, end the first line of the task that waits with (after: NUMBERS). "
        "If it is only text, put it in backticks."
    )
    return Fault(at, why, how)


def _plain(row: str) -> str:
    """Without its bullet and emphasis."""
    item = ITEM.match(row)
    return (item["text"] if item else row).replace("*", "").strip(" \t_")
