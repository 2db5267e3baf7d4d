"""A run's records as a transcript for people. Pure, so `run` and `runs watch` read alike."""

import re
from typing import Any

from roost.core.style import Style, indent, line, safe
from roost.runs import api

_MARKS = {"tool": "●", "subagent": "◆"}
_STYLING = re.compile(r"\x1b\[[0-9;?]*[mKhl]")  # colours, erasing a line, hiding the cursor


class Transcript:
    """Give it each record, and print what comes back."""

    def __init__(self, style: Style, asking: bool = False) -> None:
        self._style = style
        self._asking = asking  # whether someone else shows agents' items, in order to ask them
        self._speaker = ""
        self._said: dict[str, str] = {}  # the last message in each open turn
        self.latest = ""  # the last message of any agent
        self.working: list[str] = []
        self.waiting: dict[str, api.Asked] = {}  # the questions that are open

    def block(self, record: Any) -> str:
        style, room = self._style, max(self._style.columns - 6, 20)
        match record:
            case api.Printed():
                self._speaker = ""
                return f"{safe(_as_drawn(record.text))}\n"
            case api.Heard():
                text = self._heard(record, room)
                return text and f"{self._heading(record)}{text}\n"
            case api.Asked():
                self.waiting[record.question] = record
                text = self._asked(record)
            case api.Answered():
                self.waiting.pop(record.question, None)
                text = self._words(record.text or "(nothing)", record.by)
            case api.Withdrawn():
                self.waiting.pop(record.question, None)
                text = style.dim("  nobody is there to answer" if record.why == "away" else "")
            case api.Said():
                text = self._words(record.text, f"{record.by}, to {record.key}")
            case api.Refused():
                text = self._warning(f"{record.agent} cannot take a line now: {record.because}")
            case api.Unheld():
                text = self._warning(f"{record.agent} may not have got: {' '.join(record.texts)}")
            case api.Dropped():
                texts = [one.text for one in record.given] + [one.text for one in record.queued]
                text = "\n".join(self._warning(f"never taken: {line(one, room)}") for one in texts)
            case api.Notice():
                text = self._warning(record.text)
            case api.Stopping():
                text = self._warning(f"{record.by} is stopping the run")
            case api.Ended():
                self.working, text = [], ""
            case _:
                text = ""
        return text and f"{text}\n"

    def _heading(self, heard: api.Heard) -> str:
        if self._speaker == heard.key:
            return ""
        self._speaker = heard.key
        agent = safe("/".join(filter(None, (heard.cli, heard.model))))
        return f"{self._style.bold(heard.key)}  {self._style.dim(agent)}\n"

    def _heard(self, heard: api.Heard, room: int) -> str:
        style = self._style
        match heard.kind:
            case "begins":
                self.working.append(heard.key)
            case "ends":
                self.working = [key for key in self.working if key != heard.key]
                self._said.pop(heard.key, None)
            case "text" | "result" if heard.text.strip() not in ("", self._said.get(heard.key)):
                self.latest = self._said[heard.key] = heard.text.strip()
                return f"{style.markdown(heard.text)}\n"
            case "tool" | "subagent":
                return f"{style.paint('green', _MARKS[heard.kind])} {line(heard.text, room)}"
            case "notice":
                return self._warning(heard.text)
            case "failed":
                return style.paint("red", f"✗ {safe(heard.text)}")
        return ""

    def _asked(self, asked: api.Asked) -> str:
        if self._asking and asked.role == api.ANYONE:
            return ""
        self._speaker, style = "", self._style
        whose = f"from {asked.key}" if asked.role == api.ANYONE else f"for {asked.role}"
        head = (
            f"{style.paint('yellow', f'? {asked.item}  {safe(whose)}')}  {style.dim('roost inbox')}"
        )
        rows = [] if asked.text.strip() in ("", self.latest) else [safe(asked.text)]
        rows += (f"{number}. {safe(one)}" for number, one in enumerate(asked.options, 1))
        if self._asking:  # the prompt that follows says that this is a question
            return "\n".join(rows)
        return "\n".join([head, *(indent(row, "    ") for row in rows)])

    def _words(self, text: str, by: str) -> str:
        self._speaker = ""
        said = self._style.paint("cyan", indent(safe(text.rstrip()), "> "))
        return f"{said}  {self._style.dim(f'({safe(by)})')}\n"

    def _warning(self, text: str) -> str:
        return self._style.paint("yellow", f"! {safe(text)}")


def _as_drawn(printed: str) -> str:
    """What is left of a line once its progress bar has been through it, without colours."""
    return _STYLING.sub("", printed).rstrip("\r").rpartition("\r")[2]
