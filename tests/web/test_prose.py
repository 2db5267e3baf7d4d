from html.parser import HTMLParser

from hypothesis import given
from hypothesis import strategies as st

from roost.web import prose

TAGS = "div p br em strong s code pre span a ul ol li blockquote hr table thead tbody tr th td"
PIECES = [
    *("<script>alert(1)</script>", "<img src=x onerror=alert(1)>", "![a](http://h.test/i.png)"),
    *("[a](javascript:alert(1))", '[a](http://h.test "t\\" onclick=\\"x")', "<http://h.test/a>"),
    *("[![a](http://h.test/i)](//h.test)", "```", '```"><b>\n', "```python\n", "|a|b|\n|:-:|-:|\n"),
    *(
        "&#x202e;",
        "\x1b[2J",
        "\u202e",
        "\n",
        "\n\n",
        "    ",
        "# ",
        "> ",
        "7. ",
        "*",
        "`",
        "[",
        "](",
    ),
]


class Parts(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attrs}

    def handle_data(self, data):
        self.text += data


@given(st.lists(st.sampled_from(PIECES), max_size=12).map("".join))
def test_no_markdown_loads_runs_styles_or_leads_anywhere(text):
    for html in (prose.markdown(text), prose.code(text, "html"), prose.code(text, text)):
        parts = Parts(html)
        assert parts.tags <= {*TAGS.split(), *(f"h{level}" for level in range(1, 7))}
        assert parts.attributes <= {"class", "tabindex", "target", "rel", "start"}
        assert not {"\x1b", "\u202e"} & set(parts.text)


def test_a_link_shows_its_real_address_and_only_a_plain_web_address_can_be_opened():
    disguised = Parts(prose.markdown("[https://bank.test](https://evil.test/x) <https://a.test>"))
    assert disguised.text.strip() == "https://bank.test (https://evil.test/x) https://a.test"
    assert "a" in disguised.tags
    for address in ("/api/held/stop", "//a.test", "mailto:a@a.test", "https://bank.test@evil.test"):
        parts = Parts(prose.markdown(f"[here]({address})"))
        assert address in parts.text and "a" not in parts.tags


def test_code_is_highlighted_and_a_huge_text_is_shown_as_it_was_written():
    assert '<span class="k">def</span>' in prose.markdown("```python\ndef f(): ...\n```")
    assert '<td class="right">' in prose.markdown("|a|\n|-:|\n|1|")
    assert Parts(prose.markdown("**<b>** " * 10_000)).tags == {"div", "p"}
