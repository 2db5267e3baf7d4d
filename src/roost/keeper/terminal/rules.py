"""Reading a program's state off its screen, by the rules of its profile. The first match wins."""

from __future__ import annotations

import re

from roost.core.deadline import CpuLimit
from roost.keeper.terminal.emulator import Emulator

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

PATIENCE = 0.25  # seconds of CPU for one rule: some patterns never finish, and the program waits


class Rules:
    def __init__(self, emulator: Emulator, rules: list[dict[str, Any]]) -> None:
        self.rules = rules
        self._emulator = emulator
        sources = {rule.get(key) for rule in rules for key in ("pattern", "unless")}
        self._patterns = {one: re.compile(one, re.MULTILINE) for one in sources if one}

    def verdict(self) -> tuple[str | None, str]:
        """The state, and the name of the rule that says so."""
        lines: dict[bool, list[str]] = {}
        for rule in self.rules:
            if self._match(rule, self._region(rule, lines)) is not None:
                return rule["state"], rule["name"]
        return None, ""

    def explain(self) -> list[dict[str, Any]]:
        """Each rule with the text of its region, and what it matched there."""
        lines: dict[bool, list[str]] = {}
        texts = [(rule, self._region(rule, lines)) for rule in self.rules]
        return [
            {"rule": rule, "text": text, "match": self._match(rule, text)} for rule, text in texts
        ]

    def _match(self, rule: dict[str, Any], text: str) -> str | None:
        pattern, unless = (self._patterns.get(rule.get(key)) for key in ("pattern", "unless"))
        try:
            with CpuLimit(PATIENCE):
                found = pattern.search(text) if pattern else None
                return found[0] if found and not (unless and unless.search(text)) else None
        except TimeoutError:
            rule["name"], rule["pattern"] = f"{rule['name']} (dropped: too slow)", ""
            return None

    def _region(self, rule: dict[str, Any], lines: dict[bool, list[str]]) -> str:
        """`lines` keeps the screen, with and without colours, from one rule to the next."""
        emulator, region, ansi = self._emulator, rule.get("region"), rule.get("ansi", False)
        y, x = emulator.cursor
        if region == "title":
            return emulator.title
        if region == "before_cursor":
            return emulator.row(y, x, ansi).decode(errors="replace")
        for wanted in {False, ansi} - lines.keys():
            lines[wanted] = emulator.lines(wanted)
        if region == "cursor_line":
            return lines[ansi][y]
        if not region or region == "screen":
            return "\n".join(lines[ansi]).rstrip("\n")
        filled = [line for line, plain in zip(lines[ansi], lines[False], strict=True) if plain]
        return "\n".join(filled[-int(region.removeprefix("last:")) :])
