"""The TUI's permission prompts and questions as items, which are answered by pressing keys.

Codex hides its dialog for as long as a hook waits, and only a daemon could end that wait for a
person who attaches. So no hook waits: the dialog always shows, and an item is open for as long as
it does. Before each key Roost *looks* at the screen, and the keeper presses the key only if the
dialog is still that one and no hook has run since.
"""

from msgspec import Struct

from roost.agents.adapter import Reply
from roost.agents.api import Json, Notice, Subagent
from roost.agents.codex import asks, dialogs
from roost.agents.codex.dialogs import Dialog, Press, Wanted
from roost.agents.codex.state import Tokens
from roost.agents.signals import Activity, Ask, Withdraw
from roost.agents.terminal import records
from roost.agents.terminal.hooked import DIALOGS, RESTING, Hooked, HookedState

# Seconds from one look to the next. One dialog can follow another with nothing to tell of it.
LOOKS = (0.0, 0.05, 0.1, 0.2, 0.4, 0.8, 1.5, 3.0, 6.0)
# No hook tells that a subagent failed or was refused. One that goes on is heard of in this time.
SUBAGENT_SILENCE = 30.0


class Pending(Struct, omit_defaults=True):
    wanted: Wanted
    subagent: str | None
    asked: bool = False  # whether its item is open
    seen: bool = False  # whether its dialog has been up
    presses: list[Press] = []  # what is left to do of its answer
    remark: str = ""  # the part of the answer that no key gives


class TuiState(HookedState, kw_only=True):
    pending: dict[str, Pending] = {}  # by the id of their hook
    last_hook: int = 0
    last_at: int = 0
    looks: int = 0
    pressing: str | None = None
    doubts: dict[str, Subagent] = {}  # how each of these has ended, unless it is heard of again
    remark: str = ""  # to tell the model once it has stopped, as part of the same turn
    remarking: bool = False  # whether that has been typed

    composed: str = ""  # the last message as the composer shows it, squeezed
    aborted: str = ""  # the last of Codex's turns that was interrupted
    error: str = ""  # of the last request to the model
    model: str | None = None
    tokens: Tokens | None = None  # the conversation's total, if it is known
    planning: bool | None = None  # as the footer last showed
    to_plan: bool = False  # whether plan mode is still to be turned on


class Answering(Hooked[TuiState]):
    State = TuiState

    def expect(self, hook: Json, id: int) -> None:
        """A dialog may follow this hook."""
        state, subagent = self.state, hook.get("agent_id")
        if wanted := dialogs.wanted(hook):
            state.pending[str(id)] = Pending(wanted, subagent)
            self._look(afresh=True)

    def went_ahead(self, hook: Json) -> None:
        """A tool has its result, and so waits for nobody."""
        wanted = dialogs.wanted(hook)
        for key, one in self.state.pending.items():
            same = wanted and wanted.request.text == one.wanted.request.text
            if same and one.subagent == hook.get("agent_id"):
                self._drop(key)
                return self._look(afresh=True)

    def drop_all(self, subagent: str | None) -> None:
        for key in [key for key, one in self.state.pending.items() if one.subagent == subagent]:
            self._drop(key)

    def doubt(self, end: Subagent) -> None:
        self.state.doubts[end.id] = end
        self.order(records.SetTimer(f"subagent {end.id}", SUBAGENT_SILENCE))

    def announce(self, change: Subagent) -> None:
        if change.status != "running":
            self.drop_all(change.id)
            self.state.doubts.pop(change.id, None)
        super().announce(change)

    def reply(self, reply: Reply) -> None:
        if one := self.state.pending.get(reply.key):
            answer = reply.answer
            one.asked, one.presses = False, dialogs.presses(one.wanted.request, answer)
            # Esc ends Codex's turn, except at an MCP tool's dialog. A refusal is not meant to.
            if answer.decision == "deny" and (answer.reason or one.wanted.kind != "tool"):
                one.remark = asks.declined(answer.reason)
            self._look(afresh=True)

    def on_record(self, record: records.AnyRecord) -> None:
        state = self.state
        match record:
            case records.Timeout("look"):
                self._review(record.text)
            case records.Typed("answer") | records.Untyped("answer"):
                key, state.pressing = state.pressing or "", None
                if pressed := isinstance(record, records.Typed) and record.whole:
                    self._pressed(key)
                self._look(afresh=pressed)
            case records.Timeout() if record.id.startswith("subagent "):
                if end := state.doubts.pop(record.id.removeprefix("subagent "), None):
                    self.note(end, state.last_at + 1)
            case records.Hook():
                state.last_hook, state.last_at = record.id, max(record.at, state.last_at)
                super().on_record(record)
                if any(one.presses for one in state.pending.values()):
                    self._look(afresh=True)
            case records.Screen():
                super().on_record(record)
                state.looks = 1
                self._review(record.text)
            case _:
                super().on_record(record)

    def activity(self) -> Activity:
        """An item speaks for its dialog, until its answer has been given."""
        if any(one.asked or one.presses for one in self.state.pending.values()):
            return Activity("working", "", False)
        return super().activity()

    def _look(self, afresh: bool = False) -> None:
        state = self.state
        state.looks = 0 if afresh else state.looks
        if state.pending and state.looks < len(LOOKS):
            self.order(records.SetTimer("look", LOOKS[state.looks]))
            state.looks += 1
        elif not state.pressing:
            for one in state.pending.values():
                if one.presses:
                    one.presses, one.remark = [], ""
                    self.report(Notice("Roost could not enter your answer. Give it in the TUI."))

    def _review(self, screen: str) -> None:
        """Make the inbox agree with the screen, and go on with an answer."""
        state = self.state
        if state.screen not in (*DIALOGS, *RESTING, "working"):
            return  # something covers the dialog, such as the whole of a long command
        dialog = dialogs.read(screen) if state.screen in DIALOGS else None
        fitting = [
            k for k, v in state.pending.items() if dialog and dialogs.shows(dialog, v.wanted)
        ]
        for key in [key for key, one in state.pending.items() if one.seen and key not in fitting]:
            self._lose(key)
        if not dialog:
            return
        if any(state.pending[key].wanted != state.pending[fitting[0]].wanted for key in fitting):
            for key in fitting:  # rather no item than one that could approve something else
                self._retract(key)
        elif fitting:
            self._offer(fitting[0], dialog)
        if len(state.pending) > 1 and not state.pressing:
            self._look()

    def _offer(self, key: str, dialog: Dialog) -> None:
        state, one = self.state, self.state.pending[key]
        if not one.seen:
            one.seen = one.asked = True
            self.report(Ask(key, dialogs.completed(one.wanted.request, dialog)))
        elif one.presses and not state.pressing:
            if not (keys := one.presses[0].keys_in(dialog)):
                return self._look()
            state.pressing = key
            order = records.Type("answer", one.presses[0].text, keys, showing=dialog.text)
            order.when = ["needs_approval", "needs_answer"]
            order.last_hook, order.pause = state.last_hook, state.input.pause
            self.order(order)

    def _pressed(self, key: str) -> None:
        state = self.state
        if not (one := state.pending.get(key)) or not one.presses:
            return
        last = one.presses.pop(0)
        if one.presses:
            return
        del state.pending[key]
        self.stir()
        if not one.subagent:
            state.remark = one.remark
        elif last.choice == "deny" and one.wanted.kind != "tool":
            self.note(Subagent(one.subagent, "interrupted", text=one.remark), state.last_at + 1)

    def _lose(self, key: str) -> None:
        """Its dialog has gone, and it is not known with which answer."""
        if subagent := self.state.pending[key].subagent:
            self.doubt(Subagent(subagent, "interrupted"))
        self._drop(key)

    def _drop(self, key: str) -> None:
        self._retract(key)
        del self.state.pending[key]

    def _retract(self, key: str) -> None:
        one = self.state.pending[key]
        if one.asked:
            self.report(Withdraw(key))
        elif one.presses:
            self.report(Notice("Your answer was not entered: the TUI's dialog had changed."))
        one.asked, one.seen, one.presses = False, False, []
