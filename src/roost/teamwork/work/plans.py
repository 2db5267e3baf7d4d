"""Reading a plan from a TOML file or a Markdown list. docs/work.md says what each form means."""

import difflib
import re
import textwrap
import tomllib
from collections.abc import Collection
from pathlib import Path
from typing import Any

import msgspec

from roost.core.errors import Code, RoostError
from roost.core.style import line
from roost.teamwork.work import outline
from roost.teamwork.work.api import MAX_BATCH, MAX_BATCH_BYTES, MAX_TEXT, MAX_TITLE, NewTask
from roost.teamwork.work.outline import Fault, Item

MAX_LINES = 50_000  # which are parsed within a second
_SETTINGS = [name for name in NewTask.__struct_fields__ if name not in ("title", "body")]
_TRAILING = re.compile(r"\(([\w\s-]+):((?:[^()]|\([^()]*\))*)\)\.?\s*$")
_NEXT_SETTING = re.compile(r"[;,]\s*([a-z][a-z_\s-]*):(?!:)", re.IGNORECASE)
_NUMBER = re.compile(r"#?([0-9]{1,9})")


class Plan(msgspec.Struct):
    title: str
    tasks: list[NewTask]
    check: str | None = None


def load(path: str) -> Plan:
    """This reads the disk. A plan with no title has its file's name."""
    file = Path(path)
    try:
        if file.stat().st_size > MAX_BATCH_BYTES or not file.is_file():
            raise OSError(0, f"a plan is a file of at most {MAX_BATCH_BYTES >> 20} MiB")
        if (text := file.read_text("utf-8-sig")).count("\n") > MAX_LINES:
            raise Fault(MAX_LINES + 1, f"a plan can have {MAX_LINES:,} lines", "Split it.")
        plan = _toml(text) if file.suffix.lower() == ".toml" else _markdown(text)
    except OSError as error:
        code = Code.NOT_FOUND if isinstance(error, FileNotFoundError) else Code.INVALID_INPUT
        raise RoostError(code, f"cannot read {path}: {error.strerror}") from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise RoostError(Code.INVALID_INPUT, f"cannot read {path}: {error}") from None
    except Fault as fault:
        at, why, *recover = fault.args
        raise RoostError(Code.INVALID_INPUT, f"{path}, line {at}: {why}", *recover) from None
    if not plan.tasks:
        how = "Write each as an unticked list item, or in a .toml file as a [[task]] table."
        raise RoostError(Code.INVALID_INPUT, f"{path} has no task to do", how)
    return Plan(plan.title or file.stem, plan.tasks, plan.check)


def _toml(text: str) -> Plan:
    written, rows = tomllib.loads(text), text.split("\n")

    def line_of(name: str, start: int = 1) -> int:
        setting = re.compile(rf"[\s\[\"']*{re.escape(name)}[\s\"']*[=\].]")
        later = range(start, len(rows) + 1)
        return next((at for at in later if setting.match(rows[at - 1])), start)

    for name, value in written.items():
        _require_known(name, ("title", "check", "task"), line_of(name))
        tables = isinstance(value, list) and all(isinstance(one, dict) for one in value)
        if not (tables if name == "task" else isinstance(value, str)):
            raise Fault(line_of(name), "title and check are text, and a task is a [[task]] table")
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
    found = outline.read(text)
    todo = [item for item in found.items if not item.ticked]
    if len(todo) > MAX_BATCH:
        raise Fault(todo[MAX_BATCH].at, f"a plan can have {MAX_BATCH:,} tasks", "Split it.")
    for item in found.items:
        _take_settings(item, found.verbatim)
    places = {item.at: place for place, item in enumerate(todo, 1)}
    in_order = not any("after" in item.settings for item in found.items)
    tasks, previous = [], list[str]()
    for item in todo:
        after = _after(item, found.items, places)
        if in_order and item.numbered:
            after, previous = previous, [f"#{places[item.at]}"]
        title = line(head := re.sub(r"^\*\*(.+?)\*\*", r"\1", item.head), MAX_TITLE)
        body = textwrap.dedent("\n".join(item.rest.values())).strip("\n")
        parts = (head * title.endswith("…"), body, found.about(item))
        fields = {"title": title, "body": "\n\n".join(filter(None, parts)), "after": after}
        tasks.append(_task(item.settings | fields, item.at))
    title, settings = _settings(found.title, found.title_at, ["check"])
    return Plan(line(title, MAX_TITLE), tasks, settings.get("check"))


def _take_settings(item: Item, verbatim: set[int]) -> None:
    """They may end any of its lines, since its first sentence may be wrapped."""
    item.head, item.settings = _settings(item.head, item.at)
    nested = False
    for at in sorted(item.rest.keys() - verbatim):
        nested = nested or bool(outline.ITEM.match(item.rest[at]))
        item.rest[at], more = _settings(item.rest[at], at)
        if more and nested:
            raise Fault(at, "a nested item takes no settings", "Unindent it to make it a task.")
        item.settings |= more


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


def _after(item: Item, items: list[Item], places: dict[int, int]) -> list[str]:
    """A number becomes a place in the batch. What is ticked is no longer waited for."""
    after = []
    for name in re.findall(r"[^\s,;&`]+", item.settings.get("after", "")):
        if number := _NUMBER.fullmatch(name):
            meant = [one for one in items if one.number == int(number[1])]
            meant = [one for one in meant if one.section == item.section] or meant
            if len(meant) != 1:
                why = f"the plan has {'more than one' if meant else 'no'} task {number[1]}"
                raise Fault(item.at, why, "Give that task a (key: NAME), and use the name.")
        else:
            meant = [one for one in items if one.settings.get("key") == name]
        if meant:
            after += [f"#{places[one.at]}" for one in meant if not one.ticked]
        elif name.lower() not in ("and", "none"):
            after.append(name)
    return after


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
