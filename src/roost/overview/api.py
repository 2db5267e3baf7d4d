"""Following everything with one request at a time."""

from msgspec import Struct

from roost.core.operations import Operation
from roost.inbox.api import Item
from roost.runs.api import Run
from roost.sessions.api import Session, WorkNote


class Size(Struct):
    """Of a session's diff."""

    files: int
    added: int
    removed: int


class Changes(Struct, kw_only=True):
    """Forget what you had of the ids in `touched`, or with `whole` of all, and take these instead.

    An item goes by its session's id. `prompts` has how the messages begin that sessions are working
    on. `stalled` is null while it is as it was.
    """

    cursor: str
    whole: bool
    touched: list[str]
    sessions: list[Session]
    runs: list[Run]
    items: list[Item]
    prompts: dict[str, str]
    sizes: dict[str, Size] = {}
    stalled: list[WorkNote] | None
    away: bool


class Follow(Operation[Changes]):
    """Wait until a session, an item, a run or a work has changed since `cursor`, and say how.

    Without a cursor, or with an earlier daemon's, it answers at once with all that are not over
    and the latest that are. Text that is streaming in is no change.
    """

    verb = "overview.follow"
    waits = True

    cursor: str = ""
