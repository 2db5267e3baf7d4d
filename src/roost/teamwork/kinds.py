"""Operations written as JSON, `{"kind": …, fields…}`, by a model or by a script.

A *shape* is a JSON Schema in the few words that every model's provider takes: one `type` for each
value, `items`, `properties`, `required` and `enum`.
"""

import difflib
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar

import msgspec
from msgspec import Struct, inspect

from roost.core import durations
from roost.core.errors import Code, RoostError
from roost.core.operations import Option

T = TypeVar("T")
Json = dict[str, Any]

_ID = re.compile(r"(?P<work>[0-9a-f]{6})-s?[\d.]+")  # of a task, an attempt or a signal
_JSON_LIST = re.compile(r'\[\s*["{\]]')  # and not text such as "[ok] tests"
_SCALARS: dict[type, str] = {
    inspect.IntType: "integer",
    inspect.FloatType: "number",
    inspect.BoolType: "boolean",
    inspect.DictType: "object",
}


def named(table: Mapping[str, T], name: object, what: str = "kind") -> T:
    if isinstance(name, str) and name in table:
        return table[name]
    why = f"there is no {what} {name!r:.80}" if name else f"the request has no `{what}`"
    near = [one for one in table if one.lower().endswith(f".{name}".lower())]  # `task.` left off
    near = near or difflib.get_close_matches(f"{name!s:.80}", table, 1)
    hint = f"Did you mean {near[0]}?" if name and near else f"Give one of: {', '.join(table)}."
    raise RoostError(Code.INVALID_INPUT, why, hint)


def request(declared: Any, fields: Json) -> Any:
    """The request that these fields mean, however they are spelled."""
    wanted = shape(declared)
    takes = wanted["properties"]
    try:
        return msgspec.convert(_mended(_placed(fields, takes), wanted), declared)
    except msgspec.ValidationError as error:
        why = f"{declared.verb}: {error}"
        raise RoostError(Code.INVALID_INPUT, why, f"It takes: {', '.join(takes)}.") from None


@cache
def shape(declared: type[Struct]) -> Json:
    fields = msgspec.structs.fields(declared)
    properties = {one.name: _shape(inspect.type_info(one.type)) for one in fields}
    for name, option in options(declared).items():
        if option.holds == "duration":
            properties[name] = {"type": "number", "format": "duration"}
    required = [one.name for one in fields if one.required]
    return {"type": "object", "properties": properties, "required": required}


def options(declared: type[Struct]) -> dict[str, Option]:
    return {
        field.name: note
        for field in msgspec.structs.fields(declared)
        for note in getattr(field.type, "__metadata__", ())
        if isinstance(note, Option)
    }


def _shape(kind: inspect.Type) -> Json:
    match kind:
        case inspect.UnionType():
            return _shape(kind.types[0])  # the other is None
        case inspect.LiteralType():
            return _shape(inspect.type_info(type(kind.values[0]))) | {"enum": list(kind.values)}
        case inspect.ListType():
            return {"type": "array", "items": _shape(kind.item_type)}
        case inspect.StructType():
            return shape(kind.cls)
    return {"type": _SCALARS.get(type(kind), "string")}


def _placed(fields: Json, takes: Json) -> Json:
    """An id begins with its work's. So a `work` beside one can be left out, or be one too many."""
    work = fields.get("work")
    id = str(fields.get("attempt") or fields.get("signal") or fields.get("task") or "")
    within = _ID.fullmatch(id)
    if "work" in takes:
        return fields | {"work": within["work"]} if within and not work else fields
    others = {name: one for name, one in fields.items() if name != "work"}
    if within and within["work"] == work:
        return others
    if work and not within and id and "task" in takes:
        return others | {"task": f"{work}/{id}"}  # it is the task's key
    return fields


def _mended(value: Any, wanted: Json) -> Any:
    """Put right the slips that leave no doubt. Any other is refused, here or by msgspec."""
    match value, wanted:
        case str(), {"format": "duration"}:
            return durations.parse(value)
        case str(), {"type": "array"} if not _JSON_LIST.match(value):
            return [value]
        case str(), {"type": kind} if kind != "string":
            with suppress(msgspec.DecodeError, RecursionError):
                return _mended(msgspec.json.decode(value), wanted)
        case str(), {"enum": choices} if value:  # msgspec's refusal would not name them
            return named({one: one for one in choices}, value, "choice")
        case int(), {"type": "string"} if not isinstance(value, bool):
            return str(value)
        case list(), {"items": item}:
            return [_mended(one, item) for one in value]
        case dict(), {"properties": properties, "required": required}:
            given = {_spelled(name, properties): one for name, one in value.items()}
            optional = properties.keys() - required
            return {
                name: _mended(one, named(properties, name, "field"))
                for name, one in given.items()
                if not (name in optional and one in (None, ""))
            }
    return value


def _spelled(name: str, fields: Json) -> str:
    """`notBefore` is `not_before`, and `workId` is `work`."""
    snake = re.sub("(?<=[a-z])(?=[A-Z])", "_", name).lower()
    return next((one for one in (snake, snake.removesuffix("_id")) if one in fields), name)
