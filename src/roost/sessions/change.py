"""What a session's next process is to run with, and what that does to its row. Pure."""

from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import asdict

from roost.agents import accounts
from roost.agents.api import Json, Options
from roost.core.config import Approvals
from roost.projects.locating import Location
from roost.sessions.rows import SessionRow


class Native(Struct):
    """The columns by which an agent finds its own conversation again."""

    agent: str
    kind: str
    account: str | None = None
    moved_from: str | None = None
    conversation: str | None = None
    fork_of: str | None = None
    carried: bytes = b"{}"
    clean_exit: bool = False
    settings: bytes = b"{}"


class Change(Struct):
    agent: str
    kind: str
    cwd: str
    options: Options
    approvals: Approvals | None = None  # a preset's, which becomes the session's own
    new_model: bool = False  # then one that was chosen inside the agent no longer counts
    handover: str | None = None  # the summary, if the agent is another
    location: Location | None = None  # set with another `cwd`
    account: str | None = None
    moved_from: str | None = None  # where the transcript is, if only the account is another

    @property
    def login(self) -> str:
        return accounts.label(self.agent, accounts.used(self.kind, self.account))

    @classmethod
    def of(cls, session: SessionRow) -> "Change":
        """The one that waits, or else one that changes nothing."""
        if session.change:
            return msgspec.json.decode(session.change, type=cls)
        same = (session.agent, session.kind, session.cwd, session.chosen())
        return cls(*same, account=session.account)

    def columns(self, session: SessionRow) -> dict[str, Any]:
        columns: dict[str, Any] = {
            "cwd": self.cwd,
            "options": msgspec.json.encode(self.options),
            "change": None,
        }
        if self.approvals:
            columns |= {"approvals": self.approvals, "follows": False}
        if self.handover is not None:
            columns |= self._of_other_agent(session)
        elif self.account != session.account:
            columns |= {"account": self.account, "moved_from": self.moved_from, "ready": False}
        if self.new_model:
            carried: Json = msgspec.json.decode(columns.get("carried", session.carried))
            carried.pop("model", None)
            columns |= {"model": None, "carried": msgspec.json.encode(carried)}
        return columns

    def _of_other_agent(self, session: SessionRow) -> dict[str, Any]:
        """An agent that was left has missed nothing until its successor takes the summary."""
        former = msgspec.convert(session, Native, strict=False, from_attributes=True)
        if session.handover and session.former:
            former = msgspec.json.decode(session.former, type=Native)
        same = (former.agent, former.kind, former.account) == (self.agent, self.kind, self.account)
        back = same and (former.conversation or former.fork_of)
        used = msgspec.json.decode(session.usage) | {"context_used": None, "context_window": None}
        return asdict(former if back else Native(self.agent, self.kind, self.account)) | {
            "handover": "" if back else self.handover,
            "former": msgspec.json.encode(former),
            "ready": False,
            "commands": b"[]",
            "usage": msgspec.json.encode(used),
        }
