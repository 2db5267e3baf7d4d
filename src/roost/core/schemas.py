"""Checking values against users' JSON Schemas. Slow to import, so imported where it is needed."""

from typing import Any

from jsonschema import Draft202012Validator, SchemaError
from jsonschema.exceptions import best_match
from jsonschema.validators import validator_for
from referencing import Registry

from roost.core.deadline import CpuLimit
from roost.core.errors import Code, RoostError

CPU_SECONDS = 2


def check(schema: dict[str, Any]) -> None:
    try:
        validator_for(schema, Draft202012Validator).check_schema(schema)
    except SchemaError as error:
        raise RoostError(
            Code.INVALID_INPUT, f"that is not a JSON Schema: {error.message} at {error.json_path}"
        ) from error


def misfit(schema: dict[str, Any], value: Any) -> str | None:
    """Why the value does not fit, or None when it does. Only for the main thread."""
    kind = validator_for(schema, Draft202012Validator)
    try:
        # With a registry of its own, a validator never fetches a $ref from the network.
        validator = kind(schema, registry=Registry(), format_checker=kind.FORMAT_CHECKER)
        with CpuLimit(CPU_SECONDS):
            error = best_match(validator.iter_errors(value))
    except Exception as unusable:  # a valid schema can still hold a $ref that leads nowhere
        return f"it could not be checked: {unusable}"
    if error is None:
        return None
    return f"{error.message} at {error.json_path}" if error.path else str(error.message)
