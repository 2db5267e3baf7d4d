"""Reading a command line as a POSIX shell would, far enough to name the commands in it. Pure.

A line is *plain* when its words are all that it does: simple commands, joined by `;`, `&&`, `||`,
`|` or new lines, with nothing expanded but patterns and no file redirected. Any other line is read
as well as can be, so that a command is still found in a substitution, a loop or a subshell.
"""

import re

from msgspec import Struct

MAX_LENGTH = 200_000  # characters; Linux passes no argument over 128 KiB, so no shell gets more
MAX_STEPS = 50_000  # of the reader: some 6,000 words, here-documents and quoted text aside
MAX_DEPTH = 20  # of substitutions and shells within one another

# Each may come before a command, and is none itself.
_RESERVED = ("!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done")
_GAP = re.compile(r"(?:[ \t]|\\\n)*+(?:#[^\n]*)?")
_HARMLESS = re.compile(r"(?:[12]?>&[12]|(?:[12]?>>?|&>|<)[ \t]*/dev/null)(?=[ \t\n;&|)]|\Z)")
_REDIRECTION = re.compile(r"\d{0,4}(<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\())|&>>?")
_OPERATOR = re.compile(r"&&|\|[|&]?|[;&\n()]")
_BARE = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_QUOTED = re.compile(r'[^"\\$`]+')
_PATTERN = re.compile(r"[*?\[{]|\A=.")  # the last is zsh's
_DOLLAR_QUOTE = re.compile(r"""\$(?:'(?:[^'\\]|\\.)*+'|(?="))""", re.DOTALL)
_BACKTICKS = re.compile(r"`((?:[^`\\]|\\.)*+)`", re.DOTALL)


class Unreadable(Exception):
    """A quote or bracket is left open, or the line is past a limit."""


class Word(Struct):
    """Without its quotes. It is `fixed` unless the shell may make something else of it."""

    text: str = ""
    fixed: bool = True


class Line(Struct):
    commands: list[list[Word]] = []
    plain: bool = True
    steps: int = 0


class _Document(Struct):
    """A here-document, whose text begins after the line that names it."""

    end: str
    indented: bool
    expanded: bool


def read(text: str, depth: int = 0) -> Line:
    if len(text) > MAX_LENGTH:
        raise Unreadable
    _Reader(text, line := Line(), depth).commands()
    return line


class _Reader:
    def __init__(self, text: str, line: Line, depth: int) -> None:
        self._text = text
        self._line = line
        self._depth = depth
        self._at = 0
        self._documents: list[_Document] = []

    def commands(self, nested: bool = False) -> None:
        """Read to the end, or when `nested` to the bracket that closes this list."""
        self._depth += 1
        if self._depth > MAX_DEPTH:
            raise Unreadable
        words: list[Word] = []
        while self._take(_GAP) and self._at < len(self._text):
            if self._take(_HARMLESS):
                continue
            if redirection := self._take(_REDIRECTION):
                self._redirect(redirection[1] or "")
            elif operator := self._take(_OPERATOR):
                self._end(words, nested)
                words = []
                if operator[0] == ")" and nested:
                    self._depth -= 1
                    return
                self._follow(operator[0])
            else:
                words.append(self._word())
        if nested:
            raise Unreadable
        self._end(words, nested)

    def _end(self, words: list[Word], nested: bool) -> None:
        first = next((at for at, word in enumerate(words) if word.text not in _RESERVED), None)
        if words and first != 0:
            self._line.plain = False
        if first is not None:
            if nested and words[first].text == "case":  # its patterns end in unmatched brackets
                raise Unreadable
            self._line.commands.append(words[first:])

    def _follow(self, operator: str) -> None:
        if operator in ("(", ")", "&"):
            self._line.plain = False
        if operator == "(":
            self.commands(nested=True)
        while operator == "\n" and self._documents:
            self._read_document(self._documents.pop(0))

    def _redirect(self, operator: str) -> None:
        self._line.plain = False
        self._take(_GAP)
        start, target = self._at, self._word()
        if operator in ("<<", "<<-"):
            unquoted = self._text[start : self._at] == target.text
            self._documents.append(_Document(target.text, operator == "<<-", unquoted))

    def _read_document(self, document: _Document) -> None:
        last = re.compile("^" + "\t*" * document.indented + f"{re.escape(document.end)}$", re.M)
        if not (end := last.search(self._text, self._at)):
            raise Unreadable  # or it was no document, but a shift in arithmetic
        if document.expanded:
            _Reader(self._text[self._at : end.start()], self._line, self._depth)._quoted(Word(), "")
        self._at = end.end()

    def _word(self) -> Word:
        word, start = Word(), self._at
        while True:
            if bare := self._take(_BARE):
                word.text += bare[0]
                word.fixed &= not _PATTERN.search(bare[0])
            elif self._skip("'"):
                if (end := self._text.find("'", self._at)) < 0:
                    raise Unreadable
                word.text += self._text[self._at : end]
                self._at = end + 1
            elif self._skip('"'):
                self._quoted(word, '"')
            elif self._skip("\\"):
                word.text += (self._next() or "\\").strip("\n")
            elif self._take(_DOLLAR_QUOTE):
                self._unknown(word)
            elif self._skip("<(") or self._skip(">("):
                self.commands(nested=True)
                self._unknown(word)
            elif not self._expansion(word):
                word.fixed |= self._text[start : self._at] in ("[", "[[", "{}")
                return word

    def _quoted(self, word: Word, end: str) -> None:
        """Read on to `end`, which is a double quote, or empty for the end of the text."""
        while True:
            if run := self._take(_QUOTED):
                word.text += run[0]
            elif self._skip("\\"):
                escaped = self._next()
                word.text += escaped.strip("\n") if escaped in '$`"\\\n' else f"\\{escaped}"
            elif not self._expansion(word):
                if (found := self._next()) == end:
                    return
                if not found:
                    raise Unreadable

    def _expansion(self, word: Word) -> bool:
        """Read what begins with `$` or a backtick, if anything does."""
        if self._skip("$("):
            self.commands(nested=True)
        elif quoted := self._take(_BACKTICKS):
            _Reader(re.sub(r"\\([$`\\])", r"\1", quoted[1]), self._line, self._depth).commands()
        elif self._skip("`"):
            raise Unreadable
        elif not self._skip("$"):
            return False
        elif self._text[self._at : self._at + 1] in ("", '"', " "):  # as at a pattern's end
            word.text += "$"
            return True
        self._unknown(word)
        return True

    def _unknown(self, word: Word) -> None:
        word.text += "$"
        word.fixed = self._line.plain = False

    def _take(self, pattern: re.Pattern[str]) -> re.Match[str] | None:
        self._line.steps += 1
        if self._line.steps > MAX_STEPS:
            raise Unreadable
        if found := pattern.match(self._text, self._at):
            self._at = found.end()
        return found

    def _skip(self, text: str) -> bool:
        found = self._text.startswith(text, self._at)
        self._at += len(text) * found
        return found

    def _next(self) -> str:
        character = self._text[self._at : self._at + 1]
        self._at += len(character)
        return character
