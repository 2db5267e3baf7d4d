"""Checking values against users' JSON Schemas. Slow to import, so imported where it is needed."""

from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry
from referencing.exceptions import Unresolvable

from roost.core.errors import Code, RoostError


def check(schema: dict[str, Any]) -> None:
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise RoostError(
            Code.INVALID_INPUT, f"that is not a JSON Schema: {error.message} at {error.json_path}"
        ) from error


def misfit(schema: dict[str, Any], value: Any) -> str | None:
    """Why the value does not fit, or None when it does."""
    kind = validator_for(schema, Draft202012Validator)
    # With a registry of its own, a validator never fetches a $ref from the network.
    validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
    try:
        error = best_match(validator.iter_errors(value))
    except (Unresolvable, RecursionError) as unusable:
        return f"the schema has a $ref that leads nowhere: {unusable}"
    if error is None:
        return None
    return f"{error.message} at {error.json_path}" if error.path else str(error.message)
