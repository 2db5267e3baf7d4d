"""An agent's Markdown as tokens, in which nothing is left that could steer a terminal."""

from markdown_it import MarkdownIt
from markdown_it.token import Token

from roost.core.style import safe

# With HTML on, text such as `Vec<T>` would vanish from a terminal, and be obeyed by a browser.
_parser = MarkdownIt("commonmark", {"html": False}).enable(["strikethrough", "table"])


def parse(text: str) -> list[Token]:
    blocks = _parser.parse(safe(text.replace("\r\n", "\n")))
    for token in (child for block in blocks for child in block.children or []):
        token.content = safe(token.content)  # an entity may have spelled a control character
        if token.type == "softbreak":
            token.type = "hardbreak"  # in a chat, a new line is meant
    return blocks
