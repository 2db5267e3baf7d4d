"""From what a person typed to the values that a request wants. Pure."""

import math
from collections.abc import Iterable

import msgspec
from msgspec.structs import replace

from roost.agents.api import Choice, Field, Request, Value
from roost.core.errors import Code, RoostError

_TRUTH = dict.fromkeys(("y", "yes", "true", "on", "1"), True)
_TRUTH |= dict.fromkeys(("n", "no", "false", "off", "0"), False)


def values(request: Request, text: str | None, given: dict[str, Value]) -> dict[str, Value]:
    """Every field's value by key. Raises INVALID_INPUT, naming the field, when one does not fit."""
    fields = request.fields
    typed = {_field(fields, name).key: value for name, value in given.items()}
    if dashed := [field for field in fields if field.secret and typed.get(field.key) == "-"]:
        how = "Leave out its --field, and give `-` as TEXT; several secrets go one to a line."
        raise RoostError(Code.INVALID_INPUT, f"{dashed[0].label}: --field reads no stdin", how)
    if text is not None:
        open_fields = [field for field in fields if field.key not in typed]
        if len(open_fields) > 1:
            open_fields = [field for field in open_fields if field.required]
        # Several secrets can all come through stdin, one to a line.
        lined = len(open_fields) > 1 and any(field.secret for field in open_fields)
        if len(parts := text.splitlines() if lined else [text]) != len(open_fields):
            raise _refusal(f"a single TEXT cannot answer this {request.kind}", fields)
        typed |= {field.key: part for field, part in zip(open_fields, parts, strict=True)}
    found = {}
    for field in fields:
        if (word := typed.get(field.key)) in ("", "-") and not (
            field.required or _takes(field, word)
        ):
            del typed[field.key]  # both stand for the default
        if (value := typed.get(field.key, field.default)) is not None:
            found[field.key] = convert(field, value)
        elif field.required:
            raise _refusal(f"no answer was given for {field.label}", fields)
    return found


def unquoted(request: Request, given: dict[str, Value]) -> tuple[Request, dict[str, Value]]:
    """What controls gave, and a request whose options cannot be mistaken for words of your own."""
    keys = {ascii(field.key): field.key for field in request.fields}
    plain = {keys.get(name, name): value for name, value in given.items()}
    fields = []
    for field in request.fields:
        options = {ascii(choice.value): choice.value for choice in field.choices}
        if options and isinstance(entry := plain.get(field.key), str | list):
            words = [entry] if isinstance(entry, str) else entry
            meant = [options.get(word, word) for word in words]
            plain[field.key] = meant[0] if isinstance(entry, str) else meant
            if field.other and all(map(str.strip, words)):
                field = replace(field, choices=list(map(Choice, meant)))
        fields.append(field)
    return replace(request, fields=fields), plain


def exposes(request: Request, text: bool, given: Iterable[str]) -> bool:
    """Whether a secret is among the fields that were `given` by name, or is left to a `text`."""
    named = {_field(request.fields, name).key for name in given}
    return any(field.secret and (text or field.key in named) for field in request.fields)


def _takes(field: Field, word: object) -> bool:
    listed = any(choice.value == word for choice in field.choices)
    return listed or (field.type == "string" and (field.other or not field.choices))


def convert(field: Field, value: Value) -> Value:
    try:
        converted = _typed(field, value)
    except ValueError as error:
        raise RoostError(Code.INVALID_INPUT, f"{field.label}: {error}") from None
    if field.schema:
        from roost.core import schemas

        if why := schemas.misfit(field.schema, converted):
            why = why.replace(repr(converted), "the answer") if field.secret else why
            raise RoostError(Code.INVALID_INPUT, f"{field.label}: {why}")
    return converted


def _typed(field: Field, value: Value) -> Value:
    if field.type == "array":
        if isinstance(value, str):
            whole = any(choice.value == value for choice in field.choices)
            value = [value] if whole else [part.strip() for part in value.split(",")]
        if not isinstance(value, list):
            raise ValueError("give a list of choices")
        return list(dict.fromkeys(_word(field, part) for part in value))
    if isinstance(value, list):
        raise ValueError("give one value, not a list")
    if field.type == "string":
        return _word(field, str(value))
    word = str(value).strip().lower()
    if field.type == "boolean":
        if word not in _TRUTH:
            raise ValueError("answer yes or no")
        return _TRUTH[word]
    number: int | float
    try:
        number = msgspec.convert(word, int if field.type == "integer" else float, strict=False)
    except msgspec.ValidationError:
        number = math.nan
    if not -math.inf < number < math.inf:
        raise ValueError(f"give a {'whole ' if field.type == 'integer' else ''}number")
    return number


def _word(field: Field, text: str) -> str:
    """An option as it is written wins over the same text read as an option's number."""
    options, word = [choice.value for choice in field.choices], text.strip()
    if text in options:
        return text
    if len(alike := [option for option in options if option.casefold() == word.casefold()]) == 1:
        return alike[0]
    if word in (numbers := [str(number) for number in range(1, len(options) + 1)]):
        return options[numbers.index(word)]
    if options and not field.other:
        raise ValueError(f"choose from {', '.join(options)}")
    if not word and field.required:
        raise ValueError("the answer is empty")
    return text


def _field(fields: list[Field], name: str) -> Field:
    known = {str(number): field for number, field in enumerate(fields, 1)}
    known |= {field.key: field for field in fields}
    if name not in known:
        raise _refusal(f"there is no field {name}", fields)
    return known[name]


def _refusal(why: str, fields: list[Field]) -> RoostError:
    keys = ", ".join(f"{number} ({field.key})" for number, field in enumerate(fields, 1))
    how = f"Give each with --field K=V, where K is a number or key: {keys}."
    return RoostError(Code.INVALID_INPUT, why, how if fields else "It has nothing to fill in.")
