"""What the declarations of memory, peers and work share."""

from typing import Any, Literal, TypeVar

import msgspec

from roost.core.errors import Code, RoostError
from roost.core.operations import Operation

O = TypeVar("O", bound=Operation[Any])  # noqa: E741

# Whether an agent has taken a message, as its own protocol shows.
Delivery = Literal["pending", "accepted", "failed", "unknown"]


def filled(operation: type[O], fields: dict[str, Any]) -> O:
    """A request from JSON that a model or a person wrote, where a stray field is a mistake."""
    takes = f"It takes: {', '.join(operation.__struct_fields__)}."
    if stray := [name for name in fields if name not in operation.__struct_fields__]:
        raise RoostError(Code.INVALID_INPUT, f"{operation.verb} has no field {stray[0]}", takes)
    try:
        request: O = msgspec.convert(fields, operation)
    except msgspec.ValidationError as error:
        raise RoostError(Code.INVALID_INPUT, f"{operation.verb}: {error}", takes) from None
    return request
