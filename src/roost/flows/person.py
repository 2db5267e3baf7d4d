"""The person as an agent: a question, or for a schema a questionnaire."""

import sys
import types
import typing
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum
from functools import partial
from typing import Annotated, Any, Literal

import msgspec

from roost.agents.api import Choice, Field, Request, Value
from roost.core.style import line, safe
from roost.flows import values
from roost.flows.agents import Speaker
from roost.flows.errors import TurnFailed, failing
from roost.flows.scheduler import ABOUT, Branch, current, here
from roost.runs.protocol import Ask

DEFAULT = "-"  # takes a field's default, for frontends that cannot send an empty answer
REFUSAL = "That will not do. {}\n\n"
_TYPES: dict[Any, Literal["integer", "number"]] = {int: "integer", float: "number"}
_UNSET: Any = object()  # a field that is left to its default

# Puts a question of one field, after why the last answer was refused, and returns its value.
# Raises TurnFailed when nobody answers.
Put = Callable[[Request, str], Value]


class HumanAgent(Speaker):
    """You. A call asks in the inbox, and returns "" when nobody is there.

    Outside a flow it asks at the terminal.
    """

    def __init__(self, name: str = "human") -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"HumanAgent({self.name!r})"

    def _answer(self, text: str, schema: Any) -> Any:
        if here.branch is None and not here.flows:  # a flow's stray thread is refused below
            return _interview(_at_terminal, text, schema)
        branch = current(self.name)
        with branch.inside(branch.draw()):
            return _interview(partial(self._put, branch), text, schema)

    def _put(self, branch: Branch, request: Request, refusal: str) -> Value:
        """A refusal is in pydantic's words, which an upgrade may change, so it is not compared."""
        key, about = branch.draw(), f"{self.name}: {request.text}"
        wanted = Ask(self.name, msgspec.structs.replace(request, text=refusal + request.text))
        answer = branch.scheduler.take(branch, key, wanted, about, Ask(self.name, request)).value
        if answer is None:
            raise failing(_unanswered(request), key)
        return typing.cast(Value, answer.get(request.fields[0].key, ""))


def _at_terminal(request: Request, refusal: str) -> Value:
    options = "/".join(choice.value for choice in request.fields[0].choices)
    with suppress(EOFError):
        if sys.stdin and sys.stdin.isatty():
            return input(safe(f"{refusal}{request.text}\n{options}> "))
    raise _unanswered(request)


def _unanswered(request: Request) -> TurnFailed:
    return TurnFailed(f"nobody answered: {line(request.text, ABOUT)}")


def _interview(put: Put, text: str, schema: Any) -> Any:
    if schema is None:
        with suppress(TurnFailed):
            return str(put(_question(text, Field(key="answer", label="Answer")), ""))
        return ""
    if model := _model(values.schema(schema)):
        return Questionnaire(put, text).fill_model(model)[0]
    return Questionnaire(put, "").fill(Blank("", text, schema))[0]


def _question(text: str, field: Field) -> Request:
    return Request(kind="question", title="Question", text=text, format="markdown", fields=[field])


@dataclass
class Blank:
    """Something to fill in. A nested field's key is dotted, and a lone value's empty."""

    key: str
    label: str
    kind: Any
    required: bool = True
    default: Any = _UNSET  # where it is known before the model is built


class Questionnaire:
    """Filling in gives a value, and what it was made from.

    A model is built from the latter, or its validators would work on their own results.
    """

    def __init__(self, put: Put, preface: str) -> None:
        self._put = put
        self._preface = preface  # of the first question
        self._refusal = ""

    def fill(self, blank: Blank) -> tuple[Any, Any]:
        if model := _model(blank.kind):
            wanted = Blank(blank.key, f"Fill in {blank.label}?", bool, False, False)
            if blank.required or self.fill(wanted)[0] is True:
                return self.fill_model(model, f"{blank.key}.")
            return _UNSET, _UNSET
        options, field = _options(blank.kind), _field(blank)
        folded = {name.casefold(): value for name, value in options.items()}
        while True:
            text = "\n\n".join(filter(None, [self._preface, blank.label + _hint(blank)]))
            given = self._put(_question(text, field), self._refusal)
            self._preface = self._refusal = ""
            typed = str(given).strip()
            if not blank.required and (typed in ("", DEFAULT) or given == field.default):
                return _UNSET, _UNSET
            if options:
                given = options.get(typed, folded.get(typed.casefold(), typed))
            try:
                return values.read(blank.kind, given)
            except ValueError as error:
                self._refusal = REFUSAL.format(error)

    def fill_model(self, model: Any, prefix: str = "") -> tuple[Any, Any]:
        """A field that the model's own validators refuse is asked for again."""
        from pydantic import ValidationError

        blanks = {name: _blank(prefix + name, info) for name, info in model.model_fields.items()}
        names = {info.alias: name for name, info in model.model_fields.items()}
        filled: dict[str, Any] = {}
        wanted = list(blanks)
        while True:
            for name in wanted:
                filled[name] = self.fill(blanks[name])[1]
            given = {name: one for name, one in filled.items() if one is not _UNSET}
            given = {
                n: None for n, info in model.model_fields.items() if info.is_required()
            } | given
            try:
                return model.model_validate(
                    given, strict=False, by_name=True, by_alias=False
                ), given
            except ValidationError as error:
                if not blanks:
                    raise
                places = [one["loc"][0] for one in error.errors() if one["loc"]]
                refused = {names.get(place, place) for place in places}
                wanted = [name for name in blanks if name in refused] or list(blanks)
                self._refusal = REFUSAL.format(values.misfit(error))


def _blank(key: str, info: Any) -> Blank:
    """A field that may be None and has no default can be left out all the same."""
    kind = Annotated[(info.annotation, *info.metadata)] if info.metadata else info.annotation
    label = info.description or info.title or key.replace("_", " ").replace(".", ": ")
    if not info.is_required():
        return Blank(key, label, kind, False, _UNSET if info.default_factory else info.default)
    nullable = _bare(kind) != info.annotation and type(None) in typing.get_args(info.annotation)
    return Blank(key, label, kind, False, None) if nullable else Blank(key, label, kind)


def _hint(blank: Blank) -> str:
    if blank.required:
        return ""
    shown = "" if blank.default is _UNSET else word(blank.default)
    return f" ({DEFAULT} for the default{shown and ', '}{shown})"


def _model(kind: Any) -> Any:
    """The pydantic model that a type is, if it is one with fields to ask for."""
    kind = _bare(kind)
    return kind if getattr(kind, "__pydantic_root_model__", None) is False else None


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
        return {word(one): one for one in typing.get_args(kind)}
    enumerated = isinstance(kind, type) and issubclass(kind, Enum)
    return {word(one): one for one in kind} if enumerated else {}


def word(value: object) -> str:
    """As a person would say it."""
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, Enum):
        return value.value if isinstance(value.value, str) else value.name
    return "none" if value is None else str(value)


def _field(blank: Blank) -> Field:
    kind, key = _bare(blank.kind), blank.key or "answer"
    if getattr(kind, "get_secret_value", None):
        raise TypeError(f"{key} is a secret, and a flow's answers are recorded")
    field = Field(key=key, label=blank.label if blank.key else "Answer", required=blank.required)
    field.choices = [Choice(option) for option in _options(kind)]
    field.other = kind is bool  # which has many spellings
    field.type = _TYPES.get(kind, "string")
    if blank.default is not _UNSET and blank.default is not None:
        field.default = blank.default if kind in _TYPES else word(blank.default)
    return field
