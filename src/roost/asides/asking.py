"""How an aside asks another conversation: by a command line that no program stands behind.

A read-only Claude has no shell, and Codex's sandbox reaches no socket. So the agent is told to end
its turn with the line, and gets the output as its next message.
"""

import re
import shlex
from collections.abc import Iterable

from msgspec import Struct

MOST = 16  # questions put to the frontend for one prompt, and also turns that it is sent on with

INSTRUCTIONS = """\
You can put questions to the other conversations of this run. To do so, end your reply with one or \
more of these command lines, each on a line of its own. Do not run them in a shell: their output \
comes as your next message, and then you go on.

    roost-ask list
    roost-ask ask --to KEY --question 'QUESTION'

The first lists the conversations by KEY. Your final answer must hold no such line."""
NO_MORE = "You can ask no more. Give your final answer now."

_LINE = re.compile(r"^[ \t]*(?:\$ )?`?roost-ask[ \t]+((?:ask|list)\b.*?)`?[ \t]*$", re.M)


class Ask(Struct, frozen=True):
    """With no `to`, it asks which conversations there are."""

    to: str = ""
    question: str = ""

    def __str__(self) -> str:
        words = ["ask", "--to", self.to, "--question", self.question] if self.to else ["list"]
        return shlex.join(["roost-ask", *words])


class Round(Struct):
    """What an aside has asked in answering one prompt."""

    answers: dict[Ask, str] = {}
    wanted: list[Ask] = []  # by its latest turn
    turns: int = 0

    @property
    def waiting(self) -> Ask | None:
        """The next question for the frontend."""
        unanswered = (ask for ask in self.wanted if ask not in self.answers)
        return next(unanswered, None) if len(self.answers) < MOST else None

    @property
    def spent(self) -> bool:
        return self.turns >= MOST or len(self.answers) >= MOST

    def output(self) -> str:
        """The message that sends the agent on, once nothing is `waiting`."""
        self.turns += 1
        told = [f"$ {ask}\n{self.answers[ask]}" for ask in self.wanted if ask in self.answers]
        self.wanted = []
        return "\n\n".join([*told, NO_MORE if self.spent else "Go on."])


def asks(texts: Iterable[str]) -> list[Ask]:
    """Those in an answer or a shell command, in order and once each."""
    found = (_parse(line) for text in texts for line in _LINE.findall(text))
    return list(dict.fromkeys(ask for ask in found if ask))


def without_asks(answer: str) -> str:
    return _LINE.sub("", answer).strip()


def _parse(line: str) -> Ask | None:
    try:
        verb, *words = shlex.split(line)
    except ValueError:  # a model may leave an apostrophe bare
        verb, *words = (word.strip("'\"") for word in line.split())
    if verb == "list":
        return None if words else Ask()
    values: dict[str, list[str]] = {"--to": [], "--question": []}
    into: list[str] = []
    for word in words:
        flag, _, value = word.partition("=")
        if flag in values and not values[flag]:
            (into := values[flag]).append(value)
        else:
            into.append(word)
    to, question = (" ".join(given).strip() for given in values.values())
    return Ask(to, question) if to and question else None
