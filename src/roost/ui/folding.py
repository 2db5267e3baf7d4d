"""Events into blocks. Pure, and it can begin at any event."""

import re
import shlex

import msgspec
from msgspec.structs import replace

from roost.agents import api as agent
from roost.core.events import Event
from roost.core.style import Style, count, dollars, line, span
from roost.inbox import render as inbox
from roost.inbox.api import Answered, Asked, Withdrawn
from roost.sessions import api
from roost.sessions.transcript import Paragraphs, remark
from roost.ui.blocks import Block, Kind
from roost.ui.triage import Tone

# In characters. Prose is drawn in pieces, so that one more word costs the same however many
# went before.
PIECE, MOST_SAID, MOST_OUTPUT, MOST_DIFF, MOST_LINE = 6000, 100_000, 8000, 20_000, 2000
SHORT_LINE = 30  # what a shorter line counts as, since each costs a row
MOST_INSIDE = 100  # blocks
ROOM = 300  # cells for a remark
_OWNER = re.compile(r"[^:]+@(cli|tui|web)")  # whose messages need no name
_TONES: dict[str, Tone] = {"running": "working", "done": "done", "failed": "failed"}


class Fold:
    """`blocks` are by id and in order, and `weight` is theirs together."""

    def __init__(self, session: api.Session, style: Style) -> None:
        self.blocks: dict[str, Block] = {}
        self.weight = 0.0
        self.trimmed = False
        self._style, self._cwd = style, f"{session.cwd}/"
        self._whole = f"roost session events {shlex.quote(session.name)} --json --limit 1 --cursor"
        self._calls: dict[str, tuple[str, str]] = {}  # the ids of its parent, and of its block
        self._subagents: dict[str, str] = {}
        self._asked: dict[str, Asked] = {}
        self._plan = ""
        self._turn: str | None = None  # the last that was seen at work
        self._began, self._cost, self._tokens = 0.0, 0.0, 0
        self._message: tuple[str, str] | None = None
        self._prose, self._piece, self._thought = Paragraphs(), (0, 0), ""

    def feed(self, event: Event) -> None:
        if event.turn and not isinstance(event, api.Queued | api.TurnEnded):
            self._turn = event.turn
        match event:
            case agent.Text() | agent.Reasoning():
                self._write(event)
            case api.User():
                self._said(event)
            case agent.ToolCall():
                self._call(event)
            case agent.ToolResult():
                self._result(event)
            case agent.Subagent():
                self._subagent(event)
            case agent.Plan():
                self._planned(event)
            case Asked():
                self._asked[event.item] = event
            case Answered() | Withdrawn():
                self._closed(event)
            case api.TurnStarted():
                self._began, self._cost, self._tokens, self._plan = event.at, 0, 0, ""
            case agent.Spent():
                self._cost += event.cost or 0
                self._tokens += event.input_tokens + event.output_tokens
            case api.TurnEnded():
                self._ended(event)
            case _ if words := remark(event, self._style, ROOM):
                calm = isinstance(event, agent.Compacted | agent.Unread | api.RuntimeChanged)
                self._notice(event, words, "quiet" if calm else "needs")

    def trim(self, weight: float) -> None:
        """Forget the oldest blocks, down to this weight."""
        for id in list(self.blocks)[:-1]:
            if self.weight > weight:
                self.weight -= self.blocks.pop(id).weight
                self.trimmed = True
        self._subagents = {key: id for key, id in self._subagents.items() if id in self.blocks}
        self._calls = {key: at for key, at in self._calls.items() if self._get(*at)}

    def _get(self, parent: str, id: str) -> Block | None:
        if outer := self.blocks.get(parent):
            return next((one for one in outer.inside if one.id == id), None)
        return self.blocks.get(id)

    def _put(self, block: Block, parent: str = "") -> None:
        """In place of the one with its id, or else at the end."""
        if outer := self.blocks.get(parent):
            inside = tuple(({one.id: one for one in outer.inside} | {block.id: block}).values())
            cut = f"Only the last {MOST_INSIDE} are shown." * (len(inside) > MOST_INSIDE)
            block = replace(outer, inside=inside[-MOST_INSIDE:], cut=outer.cut or cut)
        old = self.blocks.get(block.id)
        self.weight += block.weight - (old.weight if old else 0)
        self.blocks[block.id] = block

    def _add(self, event: Event, kind: Kind, parent: str = "", **fields: object) -> Block:
        if not parent:
            self._end_message()
        block = replace(Block(id=f"b{event.seq}", seq=event.seq, kind=kind), **fields)
        self._put(block, parent)
        return block

    def _cut(self, event: Event, text: str, most: int) -> tuple[str, str]:
        """The text's start, and how to see the rest."""
        shown = "\n".join(text[:most].split("\n")[: most // SHORT_LINE])
        if len(shown) == len(text):
            return text, ""
        rest = count(len(text) - len(shown), "more character")
        return shown, f"… {rest}: {self._whole} {event.seq - 1}"

    def _notice(self, event: Event, words: str, tone: Tone = "quiet") -> None:
        text, cut = self._cut(event, words, MOST_LINE)
        self._add(event, "notice", tone=tone, text=text[:1].upper() + text[1:], cut=cut)

    def _said(self, event: api.User) -> None:
        text, cut = self._cut(event, event.text.rstrip(), MOST_OUTPUT)
        files = tuple(
            Block(id=f"b{event.seq}-{number}", seq=event.seq, kind="file", title=file.name)
            for number, file in enumerate(event.attachments)
        )
        note = "steered" * event.steered
        by = "" if _OWNER.fullmatch(event.by) else event.by
        self._add(event, "user", title=by, note=note, text=text, cut=cut, inside=files)

    def _write(self, event: agent.Text | agent.Reasoning) -> None:
        if self._message != (event.kind, event.message):
            self._end_message()
            if isinstance(event, agent.Reasoning):
                self._thought = self._add(event, "reasoning", title="Thinking", tone="working").id
            self._message, self._piece = (event.kind, event.message), (event.seq, 0)
        text, cut = self._cut(event, event.text, MOST_SAID)
        for at in range(0, len(text), PIECE):
            complete = self._prose.feed(text[at : at + PIECE])
            while sum(map(len, self._prose.tail)) + len(self._prose.tail) > PIECE:
                complete.append(self._prose.cut())
            for piece in complete:
                self._put_piece(piece)
                seq, number = self._piece
                self._piece = event.seq, number + 1 if seq == event.seq else 0
        self._put_piece("\n".join(self._prose.tail))
        if cut:
            self._add(event, "notice", id=f"b{event.seq}-cut", cut=cut)

    def _put_piece(self, text: str) -> None:
        seq, number = self._piece
        if not text.strip() and not self._get(self._thought, f"b{seq}-{number}"):
            return
        self._put(Block(id=f"b{seq}-{number}", seq=seq, kind="prose", text=text), self._thought)
        if thought := self.blocks.get(self._thought):
            self._put(replace(thought, note=line(thought.inside[0].text.replace("**", ""), ROOM)))

    def _end_message(self) -> None:
        if thought := self.blocks.get(self._thought):
            self._put(replace(thought, title="Thought", tone="quiet"))
        self._message, self._prose, self._thought = None, Paragraphs(), ""

    def _call(self, event: agent.ToolCall) -> None:
        parent = self._of_subagent(event, event.subagent).id if event.subagent else ""
        about = event.summary or (event.arguments and msgspec.json.encode(event.arguments).decode())
        about = about or ""
        about = about.replace(self._cwd, "") if about.startswith(self._cwd) else about
        about, cut = self._cut(event, about, MOST_LINE)
        diff, diff_cut = self._cut(event, event.diff, MOST_DIFF)
        signs = re.findall(r"^(?!\+\+\+ |--- )([+-])", event.diff, re.M)
        note = f"+{signs.count('+')} −{signs.count('-')}" if signs else ""
        fields = {"title": line(event.name, 60), "about": about, "note": note, "diff": diff}
        block = self._add(event, "call", parent, tone="working", cut=cut or diff_cut, **fields)
        self._calls[event.call] = parent, block.id

    def _result(self, event: agent.ToolResult) -> None:
        parent, id = self._calls.pop(event.call, ("", ""))
        if not (call := self._get(parent, id)) or call.kind == "subagent":
            return
        text, cut = self._cut(event, event.text.strip("\n"), MOST_OUTPUT)
        if event.failed:
            call = replace(call, tone="failed", note=line(event.text, 60) or "failed")
        else:
            lines = count(event.text.strip("\n").count("\n") + 1, "line") if text else ""
            call = replace(call, tone="done", note=call.note or lines)
            text, cut = ("", "") if call.diff else (text, cut)  # "the file was updated"
        self._put(replace(call, text=text, cut=cut or call.cut), parent)

    def _of_subagent(self, event: Event, id: str, title: str | None = None) -> Block:
        """It takes the place of the call that began it, by whose id Claude's calls know it."""
        if block := self.blocks.get(self._subagents.get(id, "")):
            return block
        waiting = {key: at[1] for key, at in self._calls.items()}
        for key, place in (*waiting.items(), (id, next(reversed(self.blocks), ""))):
            call = self.blocks.get(place)
            if call and call.kind == "call" and (waiting.get(id) == place or call.about == title):
                block = replace(call, kind="subagent", title="Subagent", text="")
                self._subagents[key] = place
                self._put(block)
                break
        else:
            named = f"b{event.seq}-subagent"
            block = self._add(event, "subagent", id=named, title="Subagent", tone="working")
        self._subagents[id] = block.id
        return block

    def _subagent(self, event: agent.Subagent) -> None:
        block = self._of_subagent(event, event.id, event.title or None)
        about = event.title[:MOST_LINE] or block.about
        calls = sum(one.kind == "call" for one in block.inside)
        note = count(calls, "tool call") if event.status == "done" and calls else event.status
        self._put(replace(block, about=about, note=note, tone=_TONES.get(event.status, "quiet")))
        if event.status != "running":
            self._settle(block.id)
        if event.text:
            text, cut = self._cut(event, event.text, MOST_OUTPUT)
            self._add(event, "prose", block.id, id=f"b{event.seq}-0", text=text, cut=cut)

    def _settle(self, parent: str) -> None:
        """Its calls that have no result are no longer running."""
        for at in self._calls.values():
            if at[0] == parent and (call := self._get(*at)) and call.kind == "call":
                self._put(replace(call, tone="quiet"), parent)

    def _planned(self, event: agent.Plan) -> None:
        """A turn shows its plan once, as it last stood."""
        if earlier := self.blocks.pop(self._plan, None):
            self.weight -= earlier.weight
        steps = tuple(
            Block(
                id=f"b{event.seq}-{number}",
                seq=event.seq,
                kind="step",
                text=line(step.text, ROOM),
                tone=_TONES.get(step.status, "quiet"),
            )
            for number, step in enumerate(event.steps[:MOST_INSIDE])
        )
        note = f"{sum(one.status == 'done' for one in event.steps)} of {len(event.steps)} done"
        if steps:
            self._plan = self._add(event, "plan", title="Plan", note=note, inside=steps).id

    def _closed(self, event: Answered | Withdrawn) -> None:
        tone: Tone = "quiet"
        title, why = "withdrawn", event.why
        if isinstance(event, Answered):
            tone = "failed" if event.answer.decision == "deny" else "done"
            title, _, words = inbox.verdict(event.answer, event.by, self._style).partition(": ")
            why = words or why
        title, note = title[0].upper() + title[1:], line(why, ROOM)
        asked = self._asked.pop(event.item, None)
        about = inbox.summary(asked.request).replace(self._cwd, "") if asked else ""
        if tone == "done" and title.partition(" by ")[2].startswith("policy"):
            # What nobody had to look at is told inside its call.
            words = f"{title}: {note}".removesuffix(": ")
            told = Block(id=f"b{event.seq}", seq=event.seq, kind="notice", text=words)
            for parent, id in self._calls.values():
                call = self._get(parent, id)
                if call and call.kind == "call" and about.endswith(f" {call.about}"):
                    return self._put(replace(call, inside=(told,)), parent)
        block = self._add(event, "item", title=title, about=about, tone=tone, note=note)
        if not asked:
            return
        request = asked.request
        if request.format == "diff":
            diff, cut = self._cut(asked, request.text, MOST_DIFF)
            self._put(replace(block, diff=diff, cut=cut))
        elif request.format == "markdown":
            text, cut = self._cut(asked, request.text, MOST_DIFF)
            self._put(block)
            self._add(event, "prose", block.id, id=f"{block.id}-0", text=text, cut=cut)
        else:
            text, cut = self._cut(asked, request.wording, MOST_OUTPUT)
            self._put(replace(block, text=text, cut=cut))

    def _ended(self, event: api.TurnEnded) -> None:
        if event.status == "interrupted" and self._turn not in (None, event.turn):
            if not event.error.startswith("withdrawn"):  # which whoever did it has been told
                self._notice(event, f"a queued message was dropped: {event.error}")
            return
        own, note = self._turn == event.turn, ""
        if own and self._began:
            spent = dollars(self._cost) if self._cost else count(self._tokens, "token")
            note = span(event.at - self._began) + f" · {spent}" * bool(self._cost or self._tokens)
        text, cut = self._cut(event, event.error, MOST_LINE)
        tone = _TONES.get(event.status, "needs")
        title = event.status.capitalize()
        self._add(event, "end", title=title, tone=tone, note=note, text=text, cut=cut)
        if own:
            self._settle("")
