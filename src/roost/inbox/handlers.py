"""The daemon's side of approve, deny and answer."""

from collections.abc import Callable

from roost.agents.api import Answer
from roost.core.calls import Call, Caller, handles
from roost.core.errors import Code, RoostError
from roost.core.log import Log
from roost.core.store import Store
from roost.inbox import answers, api, items
from roost.inbox.items import Inbox, ItemRow


class InboxHandlers:
    def __init__(
        self,
        store: Store,
        log: Log,
        inbox: Inbox,
        pending_of: Callable[[str], list[ItemRow]],
        guard: Callable[[ItemRow, Caller], None],
        reply: Callable[[str, Answer, Call, str | None], api.Item | None],
        require_reading: Callable[[Caller, str], None],
    ) -> None:
        """`pending_of` takes a session's or a run's name. `guard` refuses who may not answer.

        `reply` gives an answer to a session that has no item, if it waits for one like that.
        """
        self._reply = reply
        self._store = store
        self._log = log
        self._inbox = inbox
        self._pending_of = pending_of
        self._guard = guard
        self._require_reading = require_reading

    @handles(api.Approve)
    def approve(self, request: api.Approve, call: Call) -> api.Items:
        answer = Answer("always" if request.always else "allow")
        rows, replied = self._pending(request.items, answer, call, request.turn)
        for row in rows:
            if row.kind != "approval":
                raise RoostError(
                    Code.INVALID_INPUT,
                    f"{row.id} is a {row.kind}, not an approval",
                    f"Run `roost answer {row.id}` with your answer, or `roost deny {row.id}`.",
                )
            if request.always and not row.asks().always:
                raise RoostError(
                    Code.INVALID_INPUT,
                    f"the agent does not offer to allow {row.id} always",
                    f"Run `roost approve {row.id}` to allow it once."
                    + " `roost services allow` turns a command on for good." * row.forwarded,
                )
        return api.Items(replied + self._answer(rows, answer, call))

    @handles(api.Deny)
    def deny(self, request: api.Deny, call: Call) -> api.Items:
        answer = Answer("deny", request.reason)
        rows, replied = self._pending(request.items, answer, call, request.turn)
        return api.Items(replied + self._answer(rows, answer, call))

    @handles(api.AnswerItem)
    def answer(self, request: api.AnswerItem, call: Call) -> api.Items:
        message = None if request.fields else Answer("answer", values={"text": request.text or ""})
        rows, replied = self._pending([request.item], message, call)
        if replied:
            return api.Items(replied)
        [row] = rows
        if row.kind == "approval":
            raise RoostError(
                Code.INVALID_INPUT,
                f"{row.id} is an approval, not a question",
                f"Run `roost approve {row.id}` or `roost deny {row.id}`.",
            )
        call.secret = any(field.secret for field in row.asks().fields)
        asked, given = row.asks(), request.fields
        if request.quoted:
            asked, given = answers.unquoted(asked, given)
        values = answers.values(asked, request.text, given)
        return api.Items(self._answer([row], Answer("answer", values=values), call))

    @handles(api.AwaitItem)
    async def await_item(self, request: api.AwaitItem, call: Call) -> api.Items:
        while (row := self._find(request.item)).state == "pending" and not request.now:
            await self._log.changed([row.session])
        self._require_reading(call.caller, row.session)
        return api.Items([items.view(self._store, row)])

    def _answer(self, rows: list[ItemRow], answer: Answer, call: Call) -> list[api.Item]:
        for row in rows:
            self._guard(row, call.caller)
            # Looked up again, because an agent may withdraw one item on getting another's answer.
            if self._find(row.id).state == "pending":
                self._inbox.answer(row, answer, call.caller.name, call)
        return [items.view(self._store, self._find(row.id)) for row in rows]

    def _pending(
        self, names: list[str], answer: Answer | None, call: Call, turn: str | None = None
    ) -> tuple[list[ItemRow], list[api.Item]]:
        """The items that the names stand for. Sessions that have none get `answer` in prose."""
        if turn and answer:
            exchanges = [self._reply(name, answer, call, turn) for name in names]
            if not all(exchanges):
                raise RoostError(Code.CONFLICT, "that is no longer asked, so nothing was sent")
            return [], list(filter(None, exchanges))
        rows: dict[str, ItemRow] = {}
        replied = []
        for name in dict.fromkeys(names):
            try:
                items.require_pending(row := self._find(name))
                rows[row.id] = row
            except RoostError as error:
                itemless = answer if error.code == Code.NOT_FOUND else None
                if not (exchange := itemless and self._reply(name, itemless, call, None)):
                    raise
                replied.append(exchange)
        return list(rows.values()), replied

    def _find(self, name: str) -> ItemRow:
        if row := items.get(self._store, name.lower()):
            return row
        look = "Run `roost inbox` to see what is waiting."
        try:
            waiting = self._pending_of(name)
        except RoostError as error:
            if error.code != Code.NOT_FOUND:
                raise
            raise RoostError(Code.NOT_FOUND, f"there is no item or session {name}", look) from None
        if not waiting:
            send = f"{look} `roost send` gives a session a message at any time."
            raise RoostError(Code.NOT_FOUND, f"{name} has no item waiting", send)
        if len(waiting) > 1:
            ids = [row.id for row in waiting]
            raise RoostError(
                Code.AMBIGUOUS,
                f"{name} has {len(ids)} items waiting: {', '.join(ids)}",
                "Name one by its id.",
                candidates=ids,
            )
        return waiting[0]
