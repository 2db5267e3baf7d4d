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

HOLE = "${_}"  # in a word's text, for what an expansion gives; it reads as an expansion again

# Each may come before a command, and is none itself.
_RESERVED = ("!", "{", "}", "if", "then", "elif", "else", "fi", "while", "until", "do", "done")
_GAP = re.compile(r"(?>[ \t]|\\\n)*+(?:#[^\n]*)?")
_HARMLESS = re.compile(r"(?:[12]?>&[12]|(?:[12]?>>?|&>|<)[ \t]*/dev/null)(?=[ \t\n;&|)]|\Z)")
_REDIRECTION = re.compile(r"\d{0,4}(<<<|<<-?|[<>]&|>>|>\||<>|[<>](?!\())|&>>?")
_OPERATOR = re.compile(r"&&|;;&?|;&|\|[|&]?|[;&\n()]")
_BARE = re.compile(r"""[^ \t\n;&|()<>'"\\$`]+""")
_QUOTED = re.compile(r'[^"\\$`]+')
_PATTERN = re.compile(r"[*?\[{]|\A=.")  # the last is zsh's
_DOLLAR_QUOTE = re.compile(r"""\$(?:'(?>[^'\\]|\\.)*+'|(?="))""", re.DOTALL)
_BACKTICKS = re.compile(r"`((?>[^`\\]|\\.)*+)`", re.DOTALL)
_NAME = re.compile(r"\w+|\{\w+\}|[@*#!-]")
_NO_NAME = re.compile(r'\?|(?=[" |)/]|\\\||\Z)')  # the last status, or a pattern's end
_ALL = re.compile(r"@|\{(?:@|\w+\[@\])")  # several words, even in quotes
# How agents write a commit message. Old versions of bash would end it at an unpaired bracket.
_MESSAGE = re.compile(r"\$\(cat <<'(\w+)'\n((?>(?!\1)(?>[^()\n]|\([^()\n]*+\))*+\n)*+)\1\n[ \t]*\)")
# These four hold words that are no commands. The bounds keep a failed search short.
_ARITHMETIC = re.compile(r"""\(\((?>[^()'"`\\#]|(?<=[{$])#|\([^()'"`\\#]*+\)){0,500}+\)\)""")
_ARRAY = re.compile(r"""(?<==)\((?>[^()'"\\#]|"[^"\\]*+"|'[^']*+'|\$\([^()]*+\)){0,2000}+\)""")
_TEST = re.compile(r"\[\[ (?:(?![<>]\()[^\n;]){0,500}? \]\]")
_CASE = re.compile(r"(?>\s|#[^\n]*)*+(?:(?=esac\b)|\(?[^()\n;]*+\))")


class Unreadable(Exception):
    """A quote or bracket is left open, or the line is past a limit."""


class Word(Struct):
    """Without its quotes. It is `fixed` unless the shell may make something else of it."""

    text: str = ""
    fixed: bool = True
    splits: bool = False  # it has an expansion that may make several words
    fed: "Word | None" = None  # the here-document that follows it


class Line(Struct):
    commands: list[list[Word]] = []
    plain: bool = True
    steps: int = 0


class _Document(Struct):
    """A here-document, whose text begins after the line that names it."""

    end: str
    indented: bool
    expanded: bool
    text: Word


def read(text: str, depth: int = 0) -> Line:
    if len(text) > MAX_LENGTH:
        raise Unreadable
    _Reader(text, line := Line(), depth).commands()
    return line


def _opens_case(words: list[Word]) -> bool:
    opening = len(words) > 2 and words[-3].text == "case"
    return opening and all(word.text in _RESERVED for word in words[:-3])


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
            opening = not words or words[-1].text in _RESERVED
            if self._take(_HARMLESS):
                continue
            if redirection := self._take(_REDIRECTION):
                self._redirect(redirection[1] or "", words[-1] if words else Word())
            elif any(map(self._inert, [_ARITHMETIC, _ARRAY] + [_TEST] * opening)):
                continue
            elif operator := self._take(_OPERATOR):
                self._end(words)
                words = []
                if operator[0] == ")" and nested:
                    self._depth -= 1
                    return
                self._follow(operator[0])
            else:
                words.append(self._word())
                if words[-1].text == "in" and _opens_case(words):
                    words = []
                    self._follow(";;")
        if nested:
            raise Unreadable
        self._end(words)

    def _inert(self, pattern: re.Pattern[str]) -> bool:
        """Pass over text in which only a substitution runs anything."""
        if found := pattern.match(self._text, self._at):
            self._line.plain, self._at = False, found.end()
            self._expand(found[0], Word())
        return bool(found)

    def _expand(self, text: str, word: Word) -> None:
        _Reader(text, self._line, self._depth)._quoted(word, "")

    def _end(self, words: list[Word]) -> None:
        first = next((at for at, word in enumerate(words) if word.text not in _RESERVED), None)
        if words and first != 0:
            self._line.plain = False
        if first is not None:
            self._line.commands.append(words[first:])

    def _follow(self, operator: str) -> None:
        if operator in ("(", ")", "&"):
            self._line.plain = False
        if operator == "(":
            self.commands(nested=True)
        if operator in (";;", ";;&", ";&") and not self._inert(_CASE):
            raise Unreadable
        while operator == "\n" and self._documents:
            self._read_document(self._documents.pop(0))

    def _redirect(self, operator: str, after: Word) -> None:
        self._line.plain = False
        self._take(_GAP)
        start, target = self._at, self._word()
        if operator in ("<<", "<<-"):
            unquoted = self._text[start : self._at] == target.text
            after.fed = Word()
            self._documents.append(_Document(target.text, operator == "<<-", unquoted, after.fed))

    def _read_document(self, document: _Document) -> None:
        last = re.compile("^" + "\t*" * document.indented + f"{re.escape(document.end)}$", re.M)
        if not (end := last.search(self._text, self._at)):
            raise Unreadable  # or it was no document, but a shift in arithmetic
        if document.expanded:
            self._expand(self._text[self._at : end.start()], document.text)
        else:
            document.text.text = self._text[self._at : end.start()]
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
                self._unknown(word, splits=False)
            elif self._skip("<(") or self._skip(">("):
                self.commands(nested=True)
                self._unknown(word, splits=True)
            elif not self._expansion(word, splits=True):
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
            elif message := self._take(_MESSAGE):
                word.text += message[2].rstrip("\n")
            elif not self._expansion(word, splits=False):
                if (found := self._next()) == end:
                    return
                if not found:
                    raise Unreadable

    def _expansion(self, word: Word, splits: bool) -> bool:
        """Read what begins with `$` or a backtick, if anything does."""
        if quoted := self._take(_BACKTICKS):
            _Reader(re.sub(r"\\([$`\\])", r"\1", quoted[1]), self._line, self._depth).commands()
        elif self._skip("`"):
            raise Unreadable
        elif not self._skip("$"):
            return False
        elif literal := self._take(_NO_NAME):
            word.text += f"${literal[0]}"
            return True
        elif self._inert(_ARITHMETIC):
            splits = False
        elif self._skip("("):
            self.commands(nested=True)
        else:
            splits |= bool(_ALL.match(self._text, self._at))
            self._take(_NAME)
        self._unknown(word, splits)
        return True

    def _unknown(self, word: Word, splits: bool) -> None:
        word.text += HOLE
        word.splits |= splits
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
