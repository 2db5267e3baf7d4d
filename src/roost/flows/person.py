"""The person as an agent: a question, or for a schema a questionnaire."""

import sys
import types
import typing
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Annotated, Any, Literal

from roost.agents.api import Choice, Field, Request, Value
from roost.core.style import safe
from roost.flows import values
from roost.flows.agents import Speaker
from roost.flows.errors import TurnFailed, taking
from roost.flows.scheduler import Branch, current, here
from roost.runs.protocol import Ask

DEFAULT = "-"  # takes a field's default, for frontends that cannot send an empty answer
_TYPES: dict[Any, Literal["integer", "number"]] = {int: "integer", float: "number"}
_REQUIRED: Any = object()

# Puts a question of one field, and returns the values by key. None is no answer.
Put = Callable[[Request], dict[str, Value] | None]


class HumanAgent(Speaker):
    """You. A call asks in the inbox, and returns "" when nobody is there.

    Outside a flow it asks at the terminal.
    """

    def __init__(self, name: str = "human") -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"HumanAgent({self.name!r})"

    def _answer(self, text: str, schema: Any) -> Any:
        if here.branch is None and sys.stdin.isatty():
            return _interview(_at_terminal, text, schema)
        if here.branch is None and not _in_flow():
            return _interview(lambda _: None, text, schema)
        branch = current(self.name)
        with taking(key := branch.draw(), TurnFailed), branch.inside(key):
            return _interview(partial(self._put, branch), text, schema)

    def _put(self, branch: Branch, request: Request) -> dict[str, Value] | None:
        wanted, about = Ask(self.name, request), f"{self.name}: {request.text}"
        outcome = branch.scheduler.take(branch, branch.draw(), wanted, about)
        return typing.cast(dict[str, Value] | None, outcome.value)


def _in_flow() -> bool:
    """Whether this process is a flow's, in which a stray thread must not pass for nobody."""
    spec = getattr(sys.modules["__main__"], "__spec__", None)
    return bool(spec and spec.name == "roost.flows.runner")


def _at_terminal(request: Request) -> dict[str, Value] | None:
    field = request.fields[0]
    options = "/".join(choice.value for choice in field.choices)
    try:
        typed = input(safe(f"{request.text}\n{options}> "))
    except EOFError:
        return None
    return {field.key: typed} if typed else {}


def _interview(put: Put, text: str, schema: Any) -> Any:
    if schema is not None:
        return Questionnaire(put, text).fill(Blank("answer", "", schema))
    answer = put(_question(text, Field(key="answer", label="Answer")))
    return str((answer or {}).get("answer", ""))


def _question(text: str, field: Field) -> Request:
    return Request(kind="question", title="Question", text=text, format="markdown", fields=[field])


@dataclass
class Blank:
    """Something to fill in."""

    key: str
    label: str
    kind: Any
    default: Any = _REQUIRED


class Questionnaire:
    def __init__(self, put: Put, preface: str) -> None:
        self._put = put
        self._preface = preface  # what stands before the next question

    def fill(self, blank: Blank) -> Any:
        """Raises TurnFailed as soon as a question goes unanswered."""
        if hasattr(model := _bare(blank.kind), "model_fields") and blank.default is _REQUIRED:
            return self._fill_model(model)
        options, field = _options(blank.kind), _field(blank)
        while True:
            shown = "none" if field.default is None else field.default
            hint = "" if field.required else f"({DEFAULT} for the default, {shown})"
            label = " ".join(filter(None, [blank.label, hint]))
            text = "\n\n".join(filter(None, [self._preface, label]))
            if (answer := self._put(_question(text, field))) is None:
                raise TurnFailed(f"nobody answered: {blank.label or self._preface}")
            self._preface = self._preface if not blank.label else ""
            given = answer.get(field.key, "")
            word = str(given).strip()
            if not field.required and (word in ("", DEFAULT) or given == field.default):
                return blank.default
            spelt = [value for name, value in options.items() if name.casefold() == word.casefold()]
            try:
                typed = options.get(word, spelt[0] if spelt else word if options else given)
                return values.read(blank.kind, typed)
            except ValueError as error:
                asked = self._preface.rpartition("\n\n")[2] if not blank.label else ""
                self._preface = f"That will not do. {error}\n\n{asked}".rstrip()

    def _fill_model(self, model: Any) -> Any:
        """A field that the model's own validators refuse is asked for again."""
        from pydantic import ValidationError

        blanks = {name: _blank(name, info) for name, info in model.model_fields.items()}
        names = {info.alias: name for name, info in model.model_fields.items()}
        filled: dict[str, Any] = {}
        wanted = list(blanks)
        while True:
            for name in wanted:
                filled[name] = self.fill(blanks[name])
            given = {name: one for name, one in filled.items() if one is not blanks[name].default}
            try:
                return model.model_validate(given, by_name=True, by_alias=False)
            except ValidationError as error:
                if not blanks:
                    raise
                at = {
                    names.get(one["loc"][0], one["loc"][0]) for one in error.errors() if one["loc"]
                }
                wanted = [name for name in blanks if name in at] or list(blanks)
                self._preface = f"That will not do. {values.misfit(error)}"


def _blank(name: str, info: Any) -> Blank:
    kind = Annotated[(info.annotation, *info.metadata)] if info.metadata else info.annotation
    default = _REQUIRED if info.is_required() else None if info.default_factory else info.default
    return Blank(name, info.description or info.title or name.replace("_", " "), kind, default)


def _bare(kind: Any) -> Any:
    """Without its constraints, or the None that it may also be."""
    origin, inner = typing.get_origin(kind), typing.get_args(kind)
    if origin is Annotated:
        return _bare(inner[0])
    others = [one for one in inner if one is not type(None)]
    optional = origin in (typing.Union, types.UnionType) and len(others) == 1
    return _bare(others[0]) if optional else kind


def _options(kind: Any) -> dict[str, Any]:
    """The values of a type that has few, by the words for them."""
    if (kind := _bare(kind)) is bool:
        return {"yes": True, "no": False}
    if typing.get_origin(kind) is Literal:
        return {_word(one): one for one in typing.get_args(kind)}
    enumerated = isinstance(kind, type) and issubclass(kind, Enum)
    return {_word(one): one for one in kind} if enumerated else {}


def _word(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value.value if isinstance(value, Enum) else value)


def _field(blank: Blank) -> Field:
    kind, options = _bare(blank.kind), _options(blank.kind)
    if getattr(kind, "get_secret_value", None):
        raise TypeError(f"{blank.key} is a secret, and a flow's answers are recorded")
    field = Field(key=blank.key, label=blank.label or "Answer", required=blank.default is _REQUIRED)
    field.choices = [Choice(word) for word in options]
    field.other = kind is bool  # which has many spellings
    field.type = _TYPES.get(kind, "string")
    if not field.required and blank.default is not None:
        field.default = blank.default if kind in _TYPES else _word(blank.default)
    return field
