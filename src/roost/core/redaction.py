"""Taking credentials out of text that is to leave Roost.

This goes by shape, by the name that a value is given, and by values known to be secret, so a
password in plain prose gets through. A secret may straddle two pieces of a text, so give it
whole messages, or ask `across` first.

Every pattern takes linear time. Each begins with a literal or at the start of a word, and whatever
it runs over without matching cannot hold another such beginning.
"""

import bisect
import copy
import itertools
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import lru_cache
from typing import Any, TypeVar, cast

from msgspec import Struct, structs

T = TypeVar("T")
Span = tuple[int, int]

MARK = "[redacted]"
MIN_KNOWN = 6  # a shorter value, such as `true`, would match all over the text
CUT = "…"  # where a summary ends, perhaps inside a secret
# What was cut off may have been any of this, with which the start of each shape is a whole one.
_SEQUEL = "A" * 43 + ".AAAAAAAA" + "A" * 35 + ".A@"
_BEFORE_CUT = 4096  # characters: enough for a private key

_TOKENS = (
    r"(?:sk|xai|gsk)[-_][\w-]{20,}",  # Anthropic, OpenAI, Stripe, xAI, Groq
    r"(?:rk_live|rk_test|whsec|gh[pousr]|github_pat|hf|lin_api|do[opr]_v1|shpat)_\w{20,}",
    r"npm_[A-Za-z0-9]{30,}",
    r"(?:glpat|glrt|xox[abeprs]|xapp|tskey|GOCSPX)-[\w-]{16,}",  # GitLab, Slack, Tailscale, Google
    r"pypi-Ag[\w-]{30,}",
    r"(?:AKIA|ASIA)[A-Z0-9]{16}",  # AWS
    r"(?:AIza|ya29\.|hvs\.|AGE-SECRET-KEY-)[\w-]{30,}",  # Google, Vault, age
    r"SG\.[\w-]{22,}+\.[\w-]{43,}",  # SendGrid
    r"eyJ(?<![_-]eyJ)[\w-]{8,}+\.[\w-]{8,}+\.[\w-]*",  # a JWT
)
_KEY_LINE = r"[A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----"
_URL_PASSWORD = r"://[^\s/:\"'<>]*+:([^\s/\"<>]+)@"
# The group of each is the secret.
_SHAPES = [
    re.compile(pattern, re.ASCII)
    for pattern in (
        rf"(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))({'|'.join(_TOKENS)})",
        # A key that is cut off goes as far as its lines look like base64.
        rf"(-----BEGIN {_KEY_LINE}(?:(?>(?!-----(?:BEGIN|END) )[\s\S])*+-----END {_KEY_LINE}"
        r"|(?>[\s\S]{0,16}?[A-Za-z0-9+/=]{20,}+)*+))",
        _URL_PASSWORD,
        r"(?i)authorization[\\\"'\]]{0,3} {0,3}[:=] {0,3}\\?[\"']?(?>(?:basic|bearer|token|bot|"
        r"apikey|digest|negotiate) +)?+(?![$<{])([^\s\"'\\]{4,})",
        r"Bearer +([\w.~+/=-]{16,})",
        r"Cookie: ?([\w.-]++=[^\n\"']+)",
        r"curl\b[^\n]{0,200}? (?:-u ?|--user[ =])[\"']?[^\s:]{0,64}+:(?!\$)([^\s\"']+)",
        r"(?:(?:mysql|mariadb)[^\n|;&]{0,200}? -p|sshpass -p ?|redis-cli[^\n|;&]{0,200}? -a )"
        r"[\"']?(?![$<])([^\s\"'`]+)",
        r"hooks\.slack\.com/services/([\w/]+)",
    )
]

_NAMED = re.compile(r"(?<![\w-])([\w-]++)(?:[\\\"'\]]{0,3}[ \t]{0,20}(:?=>?|:)(?![=:]))", re.ASCII)
_FLAG = re.compile(r"--(?<![\w-]--)([\w-]++) (?!-)", re.ASCII)
_VALUE = re.compile(
    r"""[ \t]*+(?:
        \\"(?!\$)((?>[^\\\n]|\\(?!"))++)             # in quotes, within JSON
        | "(?!\$[{(A-Z_])((?>[^"\\\n]|\\.)++)
        | '([^'\n]++)
        | (?:\*\*[ ])?`(?![$<])([^`\s]{6,}+)`         # in Markdown
        | (?!\$[{(A-Z_] | [<{\[(] | [A-Za-z_.]++[(\[]    # a variable, a placeholder or a call
            | (?i:str|string|bytes|bool|boolean|true|false|none|null|nil|await|new)\b)
          ((?>[^\s"'`\\&]|&(?![&\s]|\w++=))++)
    )""",
    re.VERBOSE,
)
# Programs colour what they print, as grep does its match. JSON and summaries spell the escape out.
_COLOUR = re.compile(r"(?:\x1b|\\u001b|\\x1b)\[[0-9;:]*+[mK]")
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_SECRET = re.compile(
    r"(?:secret|token|passw(?:or)?d|passphrase|credentials?|\b(?:api|access|private|signing|"
    r"encryption|master|license|account) ?key|. (?:pass|pwd|pat)$)\b"
)
_HEADERS = ("authorization", "proxy-authorization", "cookie", "set-cookie")
# A name that ends so says something about a secret, and holds none.
_ABOUT = re.compile(r" (?:url|uri|file|path|dir|name|type|id|count|limit|length|env|helper|at|in)$")


@lru_cache(4096)
def is_secret(name: str) -> bool:
    """Whether a variable, field or flag of this name looks as if it holds a credential."""
    words = " ".join(_WORD.findall(name)).lower()
    shouted = name.isupper() and name.endswith(("_KEY", "_AUTH"))
    return shouted or bool(_SECRET.search(words) and not _ABOUT.search(words))


class Redactor:
    """`found` counts the redactions so far."""

    def __init__(self, *environments: Mapping[str, str]) -> None:
        variables = [pair for environment in environments for pair in environment.items()]
        known = {
            value.strip()
            for name, value in variables
            if is_secret(name) and not (value.startswith("/") and os.path.exists(value))
        }
        known.update(re.findall(_URL_PASSWORD, "\n".join(value for _, value in variables)))
        self._known = spellings(value for value in known if len(value) >= MIN_KNOWN)
        self.found = 0

    def knowing(self, secrets: Iterable[str]) -> "Redactor":
        """One that takes these out too."""
        other = copy.copy(self)
        other._known = self._known + spellings(one for one in secrets if len(one) >= MIN_KNOWN)
        return other

    def text(self, text: str) -> str:
        self.found += len(spans := self._spans(text))
        return replaced(text, spans)

    def start(self, text: str, most: int) -> str:
        """At most this much of a text. It reads on past that, to the end of any secret."""
        read = text[: most + _BEFORE_CUT]
        return self.text(read + CUT * (len(read) < len(text)))[:most]

    def across(self, pieces: Sequence[str]) -> Iterator[tuple[int, Span]]:
        """Where the secrets of a text are in its pieces, by each piece's index."""
        starts = [0, *itertools.accumulate(map(len, pieces))]
        for start, end in self._spans("".join(pieces)):
            for index in range(bisect.bisect(starts, start) - 1, bisect.bisect_left(starts, end)):
                at = starts[index]
                yield index, (max(start - at, 0), min(end, starts[index + 1]) - at)

    def value(self, value: T) -> T:
        """A copy of a struct or of JSON data, with every string in it redacted."""
        clean: Any = value
        match value:
            case str():
                clean = self.text(value)
            case list() | tuple():
                clean = type(value)(map(self.value, value))
            case dict():
                clean = {self.text(name): self._field(name, one) for name, one in value.items()}
            case Struct():
                fields = structs.asdict(value).items()
                clean = structs.replace(value, **{name: self.value(one) for name, one in fields})
        return cast(T, clean)

    def _field(self, name: str, value: object) -> object:
        if value and isinstance(value, str) and (is_secret(name) or name.lower() in _HEADERS):
            self.found += 1
            return MARK
        return self.value(value)

    def _spans(self, text: str) -> list[Span]:
        """They are looked for in the text without its colours."""
        *pieces, last = _COLOUR.split(text)
        bare, places = "".join([*pieces, last]), list(itertools.accumulate(map(len, pieces)))
        shifts = [0, *itertools.accumulate(map(len, _COLOUR.findall(text) if pieces else ()))]
        spans = [*occurrences(self._known, bare), *_shaped(bare), *_named(bare), *_cut(bare)]
        return [
            (
                start + shifts[bisect.bisect_right(places, start)],
                end + shifts[bisect.bisect_left(places, end)],
            )
            for start, end in merged(spans)
            if bare[start:end] != MARK
        ]


def spellings(secrets: Iterable[str]) -> list[str]:
    """Each as it is, inside JSON, and on one line. Further secrets only add to the end."""
    forms = (
        (
            one,
            json.dumps(one)[1:-1],
            json.dumps(one, ensure_ascii=False)[1:-1],
            " ".join(one.split()),
        )
        for one in secrets
    )
    return list(filter(None, dict.fromkeys(itertools.chain(*forms))))


def occurrences(secrets: Iterable[str], text: str) -> Iterator[Span]:
    cut = text.rfind(CUT)
    for secret in secrets:
        start = text.find(secret)
        while start >= 0:
            yield start, start + len(secret)
            start = text.find(secret, start + len(secret))
        if cut > 0 and (begun := overlap(text[:cut], secret)) >= MIN_KNOWN:
            yield cut - begun, cut


def overlap(text: str, secret: str) -> int:
    """How much of the secret, short of all, the text ends with."""
    start = text.find(secret[0], max(len(text) - len(secret) + 1, 0))
    while start >= 0 and not secret.startswith(text[start:]):
        start = text.find(secret[0], start + 1)
    return len(text) - start if start >= 0 else 0


def merged(spans: Iterable[Span]) -> list[Span]:
    """In order, with those that overlap made one."""
    apart: list[Span] = []
    for start, end in sorted(spans):
        if apart and start < apart[-1][1]:
            apart[-1] = apart[-1][0], max(apart[-1][1], end)
        elif start < end:
            apart.append((start, end))
    return apart


def replaced(text: str, spans: Iterable[Span], mark: str = MARK) -> str:
    edges = [0, *itertools.chain(*merged(spans)), len(text)]
    return mark.join(text[start:end] for start, end in zip(edges[::2], edges[1::2], strict=True))


def _cut(text: str) -> Iterator[Span]:
    """The start of a secret at the end of a summary."""
    if (cut := text.rfind(CUT)) > 0:
        base = max(cut - _BEFORE_CUT, 0)
        for start, end in _shaped(text[base:cut] + _SEQUEL):
            yield base + start, min(base + end, cut)


def _shaped(text: str) -> Iterator[Span]:
    return (found.span(1) for shape in _SHAPES for found in shape.finditer(text))


def _named(text: str) -> Iterator[Span]:
    """The values in `NAME=value`, `"name": "value"` and `--name value`."""
    for pattern in (_NAMED, _FLAG):
        at = 0
        for name in pattern.finditer(text):
            if name.start() < at or not is_secret(name[1]):
                continue
            if value := _VALUE.match(text, name.end()):
                at, (start, end) = value.end(), value.span(value.lastindex or 0)
                # After a space, a short bare word is more likely prose or code.
                spaced = text[start - 1] in " \t" and not name[1].isupper()
                if not spaced or end - start >= MIN_KNOWN:
                    yield start, end
