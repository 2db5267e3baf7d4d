"""Who must act next, judged from the last thing that an agent wrote. Pure: no store, no clock.

A *cue* is a named set of patterns, looked for in one *part* of the text. A *rule* gives a state
when its cues are there, and the first rule that applies is the *verdict*.

    prose        from Markdown to sentences, without code and quotations
    rules        reads rules.toml, on first use, and applies it
"""

from roost.attention.rules import Verdict, classify

__all__ = ["Verdict", "classify"]
