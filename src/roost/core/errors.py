"""The one error that users see: a code, what happened, and what to do next."""

from enum import StrEnum
from typing import Any


class Code(StrEnum):
    INVALID_INPUT = "INVALID_INPUT"
    NOT_FOUND = "NOT_FOUND"
    UNAVAILABLE = "UNAVAILABLE"
    INTERACTION_REQUIRED = "INTERACTION_REQUIRED"
    RECOVERY_REQUIRED = "RECOVERY_REQUIRED"
    CONFLICT = "CONFLICT"
    AMBIGUOUS = "AMBIGUOUS"
    FORBIDDEN = "FORBIDDEN"
    TIMEOUT = "TIMEOUT"
    FAILED = "FAILED"
    INTERNAL = "INTERNAL"


EXIT_STATUS = {
    Code.INVALID_INPUT: 2,
    Code.NOT_FOUND: 4,
    Code.UNAVAILABLE: 5,
    Code.INTERACTION_REQUIRED: 6,
    Code.RECOVERY_REQUIRED: 7,
}


class RoostError(Exception):
    """A refusal or failure. `recover` is the next step, and `details` holds facts for programs."""

    def __init__(self, code: Code, message: str, recover: str = "", **details: Any) -> None:
        # It may quote a path or a variable that is not UTF-8, and still has to travel as JSON.
        message = message.encode(errors="backslashreplace").decode()
        super().__init__(message)
        self.code = code
        self.message = message
        self.recover = recover
        self.details = details

    @property
    def exit_status(self) -> int:
        return EXIT_STATUS.get(self.code, 1)

    def to_json(self) -> dict[str, Any]:
        return {
            "code": self.code,
            "message": self.message,
            "recover": self.recover,
            "details": self.details,
        }

    @classmethod
    def from_json(cls, error: dict[str, Any]) -> "RoostError":
        code = Code.__members__.get(error["code"], Code.FAILED)  # a newer daemon may know more
        return cls(code, error["message"], error["recover"], **error["details"])
