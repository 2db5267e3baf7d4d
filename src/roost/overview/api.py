"""Following everything with one request at a time, and looking back on it."""

from msgspec import Struct

from roost.approvals.api import Evidence
from roost.core.operations import Operation
from roost.inbox.api import Item
from roost.projects.api import Change
from roost.runs.api import Run
from roost.sessions.api import Session, WorkNote
from roost.usage.api import Amount

SINCE = "24h"  # a digest's default, which takes in an evening, the night and a late morning
BAD = ("failed", "rejected", "crashed", "budget", "refused")  # ways for a turn or a run to end


class Size(Struct):
    """Of a session's diff. `tree` changes with its files, even if the counts do not."""

    files: int
    added: int
    removed: int
    tree: str = ""

    @classmethod
    def of(cls, files: list[Change], tree: str = "") -> "Size":
        added = sum(one.added or 0 for one in files)
        return cls(len(files), added, sum(one.removed or 0 for one in files), tree)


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

    It tells of all that are not over, and the latest that are: at once, without a cursor or with
    an earlier daemon's. Text that is streaming in is no change.
    """

    verb = "overview.follow"
    waits = True

    cursor: str = ""


class Outcome(Struct):
    """How a run ended, or the latest of a session's turns to fail, or to end otherwise."""

    id: str
    name: str
    kind: str
    state: str
    at: float
    text: str


class Digest(Struct, kw_only=True):
    """`outcomes` has the failures, then the newest; `more` were left out."""

    since: float
    turns: int
    failed_turns: int
    outcomes: list[Outcome]
    more: int
    allowed: int  # these three, by a policy
    denied: int
    consents: int
    schedules_fired: int
    usage: Amount


class Decided(Struct):
    """A session's approvals for one reason, or its denials of one thing."""

    latest: Evidence
    times: int


class Digested(Struct):
    """`decisions` has the denials, then the newest."""

    digest: Digest
    decisions: list[Decided]


class ShowDigest(Operation[Digested]):
    """Say what has ended, and what policies decided, since a duration ago or a date."""

    verb = "overview.digest"
    launches = True  # for the client's time zone

    since: str = SINCE
