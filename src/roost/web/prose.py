"""Markdown and code as HTML that loads nothing and leads nowhere by itself.

An image is only named. A link shows its address and has no `href`: static/prose.js gives it one
when a person reaches for it, since only the browser knows by what name it reached this page.
"""

import re
from collections.abc import Sequence
from functools import lru_cache

from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from markdown_it.utils import EnvType, OptionsDict
from markupsafe import Markup, escape
from pygments import highlight
from pygments.formatters.html import HtmlFormatter
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.util import ClassNotFound

from roost.core.style import safe
from roost.ui.markdown import parse

MAX_DRAWN = 60_000  # characters; more would hold up the loop, and is shown as it was written
_OPENABLE = re.compile(r"https?://[^/?#@\\]+([/?#].*)?", re.I)  # user@ would disguise the host
_LINK = Markup('<a class="address" tabindex="0" target="_blank" rel="noopener noreferrer">{}</a>')
_OPTIONS = OptionsDict({"xhtmlOut": False, "breaks": True})  # type: ignore[typeddict-item]
_formatter: "HtmlFormatter[str]" = HtmlFormatter(nowrap=True)

Tokens = Sequence[Token]


def markdown(text: str) -> Markup:
    if len(text) > MAX_DRAWN:
        return Markup('<div class="prose"><p class="written">{}</p></div>').format(safe(text))
    return Markup(f'<div class="prose">{_Inert().render(parse(text), _OPTIONS, {})}</div>')


def code(text: str, language: str = "") -> Markup:
    """A block of code. `language` is one of Pygments' names, such as python, bash or diff."""
    text = safe(text).removesuffix("\n")
    lexer = _lexer(language.lower()) if len(text) <= MAX_DRAWN else None
    drawn = highlight(text, lexer, _formatter).removesuffix("\n") if lexer else escape(text)
    return Markup(f'<pre class="code"><code>{drawn}</code></pre>')


@lru_cache(64)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False)
    except ClassNotFound:
        return None


def _address(url: object) -> Markup:
    shown = _LINK if _OPENABLE.fullmatch(str(url)) else Markup('<span class="address">{}</span>')
    return shown.format(url)


class _Inert(RendererHTML):
    """Each method draws the tokens whose type it is named after."""

    def fence(self, tokens: Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        return str(code(tokens[idx].content, tokens[idx].info.strip().partition(" ")[0]))

    code_block = fence

    def image(self, tokens: Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        image = Markup('<span class="image">[image: {}]</span> ({})')
        return str(image.format(tokens[idx].content, _address(tokens[idx].attrs["src"])))

    def link_open(self, tokens: Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        env["address"] = tokens[idx].attrs["href"]
        if bare := tokens[idx + 1].content == env["address"]:
            tokens[idx + 1].content = ""
        env["bare"] = bare
        return ""

    def link_close(self, tokens: Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        address = _address(env["address"])
        return str(address) if env["bare"] else f" ({address})"

    def td_open(self, tokens: Tokens, idx: int, options: OptionsDict, env: EnvType) -> str:
        side = str(tokens[idx].attrs.get("style", "left")).removeprefix("text-align:")
        return f'<{tokens[idx].tag} class="{side}">'

    th_open = td_open
