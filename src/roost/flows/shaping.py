"""From what an agent answered to a value of the type that the flow asked for. Pure."""

import json
import re
from contextlib import suppress
from typing import Any

from roost.flows import values
from roost.runs.protocol import Turned

SEARCHED = 1 << 16  # characters at the end of an answer in which JSON is looked for amid prose
_FENCED = re.compile(r"^[ \t]*```(\w*)[ \t]*\r?\n(.*?)^[ \t]*```", re.M | re.S)
_OPENERS = {"object": "{", "array": "["}


class Shape:
    def __init__(self, kind: Any) -> None:
        self._adapter = values.adapter(values.schema(kind))
        self.schema = self._adapter.json_schema()

    def read(self, turned: Turned) -> Any:
        """Raises ValueError, in words for the agent."""
        from pydantic import ValidationError

        found = json.dumps(turned.output) if turned.output is not None else self._find(turned.text)
        try:
            return self._adapter.validate_json(found)
        except ValidationError as error:
            raise ValueError(values.misfit(error)) from None

    def _find(self, text: str) -> str:
        """The last JSON in it, never an earlier draft that happens to fit."""
        text = text.strip()
        if _is_json(text):
            return text
        fenced = [body for tag, body in _FENCED.findall(text) if "json" in tag.lower() or not tag][
            -1:
        ]
        if fenced and text.removesuffix("```").rstrip(" \t").endswith(fenced[0]):
            return str(fenced[0])
        opener = "{" if "$ref" in self.schema else _OPENERS.get(self.schema.get("type", ""))
        if (last := text.rpartition("\n")[2].strip("` ")) and not opener and _is_json(last):
            return last
        if found := _last(text[-SEARCHED:], opener or "{[") or next(iter(fenced), ""):
            return found
        raise ValueError("it holds no JSON")


def _is_json(text: str) -> bool:
    with suppress(ValueError, RecursionError):
        json.loads(text)
        return True
    return False


def _last(text: str, openers: str) -> str:
    """Broken JSON is returned too, so that the agent is told what is wrong with it."""
    found, at, start = "", 0, re.compile(r'\{\s*["}]|\[')
    while opening := start.search(text, at):
        try:
            at = end = json.JSONDecoder().raw_decode(text, opening.start())[1]
        except json.JSONDecodeError as error:
            at, end = max(error.pos, opening.start() + 1), len(text) if opening[0] != "[" else 0
        except (ValueError, RecursionError):
            break
        if end and opening[0][0] in openers:
            found = text[opening.start() : end]
    return found
