"""Every kind of work, and how a piece of it ended."""

from typing import Any

import msgspec
from msgspec import Struct

from roost.core.errors import RoostError
from roost.projects.api import Outcome
from roost.projects.work.base import Work
from roost.projects.work.checking import Check
from roost.projects.work.creating import Create
from roost.projects.work.landing import Merge
from roost.projects.work.proposing import Propose
from roost.projects.work.rebasing import Rebase
from roost.projects.work.removing import Remove
from roost.projects.work.undoing import Undo

_KINDS = msgspec.json.Decoder(Create | Remove | Merge | Rebase | Propose | Undo | Check)


def decode(encoded: bytes) -> Work:
    work: Work = _KINDS.decode(encoded)
    return work


class Finished(Struct):
    outcome: Outcome = msgspec.field(default_factory=Outcome)
    error: dict[str, Any] | None = None

    def unwrap(self) -> Outcome:
        if self.error:
            raise RoostError.from_json(self.error)
        return self.outcome
