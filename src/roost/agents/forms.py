"""MCP elicitation, which every agent passes on in the same shape: a flat JSON Schema."""

from roost.agents.api import Answer, Choice, Field, Json, Request
from roost.core.redaction import is_secret

CONSTRAINTS = ("minimum", "maximum", "minLength", "maxLength", "format", "minItems", "maxItems")


def form(server: str, message: str, schema: Json | None, url: str | None = None) -> Request:
    """The request for a form, or for a visit to `url`, which has nothing to fill in."""
    schema = schema or {}
    required = schema.get("required") or []
    properties = schema.get("properties") or {}
    return Request(
        kind="form",
        title=f"Form from {server}" if server else "Form",
        text=f"{message}\n{url}" if url else message,
        fields=[_field(key, spec, key in required) for key, spec in properties.items()],
    )


def outcome(answer: Answer) -> Json:
    """MCP's result for a form that was filled in or declined."""
    if answer.decision == "deny":
        return {"action": "decline"}
    return {"action": "accept", "content": answer.values}


def _field(key: str, spec: Json, required: bool) -> Field:
    label = ": ".join(filter(None, (spec.get("title"), spec.get("description"))))
    choices, kind = _choices(spec.get("items") or spec), spec.get("type", "string")
    marked = spec.get("format") == "password" or spec.get("writeOnly") is True
    # Claude and Codex drop such marks from the forms that they pass on, so the name counts too.
    named = kind == "string" and not choices and is_secret(key)
    return Field(
        key=key,
        label=label or key,
        type=kind,
        choices=choices,
        required=required,
        secret=marked or named,
        default=spec.get("default"),
        schema={name: spec[name] for name in CONSTRAINTS if spec.get(name) is not None},
    )


def _choices(spec: Json) -> list[Choice]:
    if titled := spec.get("oneOf") or spec.get("anyOf"):
        return [Choice(option["const"], option.get("title") or "") for option in titled]
    values = spec.get("enum") or []
    names = dict(zip(values, spec.get("enumNames") or [], strict=False))
    return [Choice(str(value), names.get(value, "")) for value in values]
