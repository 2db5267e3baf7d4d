"""A question's or a form's fields, as controls.

Keys and options travel quoted, so that each arrives as it was, whatever a widget or a page would
make of its text.
"""

from typing import Literal

from msgspec import Struct

from roost.agents.api import Field, Value
from roost.inbox.api import AnswerItem, Item
from roost.inbox.render import spelled
from roost.ui.actions import Action, Control, Entry, Option

Kind = Literal["line", "text", "secret", "number", "one", "many"]

MOST_PICKS = 9  # one for each digit
_YES_OR_NO = (Option("yes", "Yes"), Option("no", "No"))
_LIMITS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "minLength": "{} characters or more",
    "maxLength": "up to {} characters",
    "minItems": "choose {} or more",
    "maxItems": "choose up to {}",
}
_TYPES = {"integer": "a whole number", "number": "a number", "array": "separated by commas"}


class Pick(Struct, frozen=True):
    """An option that answers at one press."""

    action: Action
    about: str = ""


def picks(item: Item) -> list[Pick]:
    if len(item.fields) != 1 or (item.kind == "form" and not item.fields[0].required):
        return []
    control = _control(item, field := item.fields[0])
    if control.kind != "one" or len(control.options) > MOST_PICKS:
        return []
    return [
        Pick(
            Action(one.label, _answer(item, {ascii(field.key): one.value}), str(number)),
            " · ".join(filter(None, [one.about, "the default" * (one.value == control.default)])),
        )
        for number, one in enumerate(control.options, 1)
    ]


def others(item: Item) -> list[Action]:
    """The ways to answer that are neither a pick nor its form."""
    if not item.fields:
        return [Action("Done", _answer(item, {}), "y", tone="primary")]
    if not (picks(item) and (field := item.fields[0]).other):
        return []
    own = Control(f"fields.{field.key!a}", "Answer", _typed_as(field, True), required=True)
    return [Action("Something else", _answer(item, {}), "0", (own,))]


def form(item: Item) -> Action | None:
    if not item.fields or picks(item):
        return None
    # With none of its options ticked, a field must not fall back to its default.
    none: dict[str, Value] = {
        ascii(field.key): [] for field in item.fields if field.type == "array" and field.default
    }
    controls = tuple(_control(item, field) for field in item.fields)
    return Action("Send", _answer(item, none), controls=controls, tone="primary")


def labels_say_it(item: Item) -> bool:
    """Whether its text is only the questions that its controls put again."""
    return len(item.fields) > 1 and item.text == "\n".join(field.label for field in item.fields)


def _answer(item: Item, fields: dict[str, Value]) -> AnswerItem:
    return AnswerItem(item.id, fields=fields, quoted=True)


def _control(item: Item, field: Field) -> Control:
    alone = item.kind == "question" and len(item.fields) == 1
    name = f"fields.{field.key!a}"
    label = "Answer" if alone and field.label == item.text else spelled(field.label)
    hints = [
        words.format(field.schema[key]) for key, words in _LIMITS.items() if key in field.schema
    ]
    options = tuple(
        Option(
            ascii(one.value),
            spelled(one.value) if one.value.strip() else ascii(one.value),
            spelled(one.description) * (one.description != one.value),
        )
        for one in field.choices
    )
    given = [] if field.default is None or field.secret else [field.default]
    given = list(field.default) if isinstance(field.default, list) and given else given
    default: Entry
    kind: Kind
    if field.type == "boolean" and not options:
        if given and not alone:
            return Control(name, label, "switch", default=bool(field.default))
        kind, options, default = "one", _YES_OR_NO, ("yes" if field.default else "no") * len(given)
    elif options and field.type == "array":
        kind, default = "many", [ascii(str(one)) for one in given]
    elif options:
        kind, default = "one", "".join(ascii(str(one)) for one in given)
    else:
        kind, default = _typed_as(field, alone), ", ".join(map(str, given))
        shape = "" if field.secret else field.schema.get("format", "")
        hints.insert(0, _TYPES.get(field.type, shape))
        if not default.isprintable():  # no field could hold it, and a blank stands for it
            hints.append(f"by default {default!a}")
            default = ""
    required = field.required and field.default is None
    hint = spelled(", ".join(filter(None, hints)))
    return Control(name, label, kind, options, field.other, required, default, hint)


def _typed_as(field: Field, alone: bool) -> Kind:
    if field.secret:
        return "secret"
    if field.type in ("integer", "number"):
        return "number"
    return "text" if alone else "line"
