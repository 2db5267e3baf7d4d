"""Asking an agent for an answer of a given shape: in its own way if it has one, else in words."""

from typing import Any

import msgspec

from roost.agents.api import Json
from roost.sessions.rows import SessionRow

# OpenAI refuses a whole request over any keyword that its strict mode lacks.
_STRICT_KEYWORDS = {
    *("type", "title", "description", "enum", "anyOf", "items"),
    *("properties", "required", "$defs", "$ref"),
}


class _NotStrict(Exception):
    pass


def at_launch(kind: str, schema: Json | None) -> Json | None:
    """Claude takes a schema for its whole process, and only that of an object."""
    return schema if kind == "claude" and schema and schema.get("type") == "object" else None


def native(session: SessionRow, schema: Json | None) -> Json | None:
    """The schema as the agent's protocol takes it, if it does."""
    if schema is None or session.mode == "terminal":
        return None
    if session.kind == "codex" and schema.get("type") == "object":
        try:
            return _strict(schema)
        except _NotStrict:
            return None
    return schema if schema == session.chosen().schema else None


def in_words(schema: Json) -> str:
    return (
        "End with your answer as JSON that fits this JSON Schema, and write nothing after it.\n"
        + msgspec.json.encode(schema).decode()
    )


def _strict(schema: Any) -> Json:
    """Every property is required and no other is allowed, which leaves no room for a default."""
    if not isinstance(schema, dict) or not schema.keys() <= _STRICT_KEYWORDS:
        raise _NotStrict
    typed = schema.keys() & {"type", "anyOf"} or schema.keys() == {"$ref"}
    if not typed or (schema.get("type") == "object" and "properties" not in schema):
        raise _NotStrict
    strict = dict(schema)
    for keyword in schema.keys() & {"properties", "$defs"}:
        strict[keyword] = {name: _strict(inner) for name, inner in schema[keyword].items()}
    if "anyOf" in schema:
        strict["anyOf"] = list(map(_strict, schema["anyOf"]))
    if "items" in schema:
        strict["items"] = _strict(schema["items"])
    if "properties" in schema:
        strict |= {"required": list(schema["properties"]), "additionalProperties": False}
    return strict
