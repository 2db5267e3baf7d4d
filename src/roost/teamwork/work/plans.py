"""Reading a plan from a TOML file or Markdown. docs/work.md says what each form means."""

import difflib
import re
import textwrap
import tomllib
from collections.abc import Collection, Iterable
from itertools import groupby
from pathlib import Path
from typing import Any

import msgspec

from roost.core.errors import Code, RoostError
from roost.core.style import line
from roost.teamwork.work import ordering, outline, picking
from roost.teamwork.work.api import MAX_BATCH, MAX_BATCH_BYTES, MAX_TEXT, MAX_TITLE, NewTask
from roost.teamwork.work.outline import Fault, Outline, Part

MAX_LINES = 50_000  # which are parsed within a second
_MARKDOWN = (".md", ".markdown", ".txt", "")
_SETTINGS = [name for name in NewTask.__struct_fields__ if name not in ("title", "body")]
_TRAILING = re.compile(r"\(([\w\s-]+):((?:[^()]|\([^()]*\))*)\)\.?\s*$")
_NEXT_SETTING = re.compile(r"[;,]\s*([a-z][a-z_\s-]*):(?!:)", re.IGNORECASE)


class Plan(msgspec.Struct):
    title: str
    tasks: list[NewTask]
    check: str | None = None


def load(path: str) -> Plan:
    """This reads the disk. A plan with no title has its file's name."""
    file = Path(path)
    try:
        plan = _read(file)
    except OSError as error:
        code = Code.NOT_FOUND if isinstance(error, FileNotFoundError) else Code.INVALID_INPUT
        raise RoostError(code, f"cannot read {path}: {error.strerror}") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise RoostError(Code.INVALID_INPUT, f"cannot read {path}: {error}") from None
    except Fault as fault:
        at, why, *recover = fault.args
        raise RoostError(Code.INVALID_INPUT, f"{path}, line {at}: {why}", *recover) from None
    if not plan.tasks:
        how = (
            "Write each as an unticked list item under `## Tasks`, as a heading such as "
            "`## Step 1: TITLE`, or in a .toml file as a [[task]] table."
        )
        raise RoostError(Code.INVALID_INPUT, f"{path} has no task to do", how)
    return Plan(plan.title or file.stem, plan.tasks, plan.check)


def _read(file: Path) -> Plan:
    suffix = file.suffix.lower()
    if file.stat().st_size > MAX_BATCH_BYTES or not file.is_file():
        why = f"cannot read {file}: a plan is a file of at most {MAX_BATCH_BYTES >> 20} MiB"
        raise RoostError(Code.INVALID_INPUT, why)
    if suffix != ".toml" and suffix not in _MARKDOWN:
        how = "Write it as TOML in a .toml file, or as Markdown in a .md or .txt file."
        raise RoostError(Code.INVALID_INPUT, f"{file}: a plan cannot be a {suffix} file", how)
    text = file.read_text("utf-8-sig")
    if text.count("\n") > MAX_LINES:
        raise Fault(MAX_LINES + 1, f"a plan can have {MAX_LINES:,} lines", "Split it.")
    return _toml(text) if suffix == ".toml" else _markdown(text)


def _toml(text: str) -> Plan:
    written, rows = tomllib.loads(text), text.split("\n")

    def line_of(name: str, start: int = 1) -> int:
        setting = re.compile(rf"[\s\[\"']*{re.escape(name)}[\s\"']*[=\].]")
        later = range(start, len(rows) + 1)
        return next((at for at in later if setting.match(rows[at - 1])), start)

    for name, value in written.items():
        _require_known(name, ("title", "check", "task"), line_of(name))
        are_tables = isinstance(value, list) and all(isinstance(one, dict) for one in value)
        if name == "task" and not are_tables:
            raise Fault(line_of(name), "a task is a [[task]] table")
        if name != "task" and not isinstance(value, str):
            raise Fault(line_of(name), f"the {name} must be text")
    tasks, at = [], 0
    for table in msgspec.to_builtins(written.get("task", [])):  # which makes text of times
        at = line_of("task", at + 1)
        for name in table.keys() - NewTask.__struct_fields__:
            _require_known(name, NewTask.__struct_fields__, line_of(name, at))
        after = table.get("after", [])
        names = map(str, after if isinstance(after, list) else [after])
        table["after"] = [f"#{name}" if name.isdecimal() else name for name in names]
        tasks.append(_task(table, at))
    return Plan(written.get("title", ""), tasks, written.get("check"))


def _markdown(text: str) -> Plan:
    plan = outline.read(text)
    parts = picking.tasks(plan)
    todo = [part for part in parts if not part.is_done]
    if len(todo) > MAX_BATCH:
        raise Fault(todo[MAX_BATCH].at, f"a plan can have {MAX_BATCH:,} tasks", "Split it.")
    settings = {part: _take_settings(part, plan) for part in parts}
    after = ordering.dependencies(plan, settings)
    prose = _prose(plan, todo)
    tasks = []
    for part in todo:
        if part.box and part.box.strip():
            why = f"[{part.box}] could mean begun or dropped"
            raise Fault(part.at, why, "Write [ ] to have it done, or [x] to leave it out.")
        title = re.sub(r"^\d+[.)] ", "", part.text)
        fields = {"title": line(title, MAX_TITLE), "body": _body(part, plan, prose)}
        tasks.append(_task(settings[part] | fields | {"after": after[part]}, part.at))
    heading = plan.title or plan.root
    title, of_plan = _settings(heading.text, heading.at, ["check"])
    return Plan(line(title, MAX_TITLE), tasks, of_plan.get("check"))


def _prose(plan: Outline, todo: list[Part]) -> list[tuple[Part, str]]:
    """The passages outside the tasks, each with the heading whose tasks it bears on."""
    bears_on: dict[int, Part | None] = {}
    with_tasks = {heading for task in todo for heading in task.above}
    for heading in sorted(with_tasks, key=lambda heading: heading.level):
        bears_on |= dict.fromkeys([heading.at, *heading.lines], heading)
    for task in todo:
        bears_on |= dict.fromkeys([task.at, *task.lines])
    if plan.title:
        bears_on[plan.title.at] = None
    passages = []
    for owner, lines in groupby(plan.rows, bears_on.get):
        if owner and (text := _text(plan, lines)):
            passages.append((owner, text))
    return passages


def _body(task: Part, plan: Outline, prose: list[tuple[Part, str]]) -> str:
    paragraphs = []
    if line(task.text, MAX_TITLE).endswith("…"):
        paragraphs.append(task.text)
    if own := _text(plan, task.lines):
        paragraphs.append(own)
    if shared := [text for heading, text in prose if heading in task.above]:
        paragraphs += ["From the plan that this task is part of:", *shared]
    return "\n\n".join(paragraphs)


def _text(plan: Outline, lines: Iterable[int]) -> str:
    return textwrap.dedent("\n".join(plan.rows[at] for at in lines)).strip("\n")


def _take_settings(task: Part, plan: Outline) -> dict[str, str]:
    """Removes them from its text. They may end any of its lines, since one may be wrapped."""
    task.text, settings = _settings(task.text, task.at)
    nested = False
    for at in task.lines:
        if at in plan.verbatim:
            continue
        nested = nested or bool(outline.ITEM.match(plan.rows[at]))
        plan.rows[at], more = _settings(plan.rows[at], at)
        if more and nested:
            how = f"Move them to line {task.at}, or make a task of this item."
            raise Fault(at, "a nested item takes no settings", how)
        settings |= more
    return settings


def _settings(text: str, at: int, known: list[str] = _SETTINGS) -> tuple[str, dict[str, str]]:
    """The text, and the `(name: value; name: value)` that ended it."""
    settings: dict[str, str] = {}
    while found := _TRAILING.search(text):
        # A slip such as `(afer: 1)` is refused below, and does not pass for a remark.
        if not difflib.get_close_matches(_name(found[1]), known, 1, 0.8):
            break
        parts = [found[1], *_NEXT_SETTING.split(found[2])]
        for name, value in zip(map(_name, parts[::2]), parts[1::2], strict=True):
            _require_known(name, known, at)
            if name in settings:
                raise Fault(at, f"{name} is given twice")
            settings[name] = value.strip(" \t;").strip("`")
        text = text[: found.start()].rstrip()
    return text, settings


def _name(written: str) -> str:
    return re.sub(r"[\s-]", "_", written.strip().lower()).replace("depends_on", "after")


def _require_known(name: str, known: Collection[str], at: int) -> None:
    if name not in known:
        close = difflib.get_close_matches(_name(name), known, 1)
        hint = f"Did you mean {close[0]}?" if close else f"There are: {', '.join(known)}."
        raise Fault(at, f"there is no setting {name}", hint)


def _task(fields: dict[str, Any], at: int) -> NewTask:
    if fields.get("title", "") == "":
        raise Fault(at, "this task has no title")
    if len(str(fields.get("body"))) > MAX_TEXT:
        raise Fault(at, f"this task's text, with the plan's prose, is over {MAX_TEXT >> 10} KiB")
    try:
        return msgspec.convert(fields, NewTask, strict=False)
    except msgspec.ValidationError as error:
        why, _, name = str(error).rstrip("`").partition(" - at `$.")
        raise Fault(at, f"this task's {name}: {why.lower()}") from None
