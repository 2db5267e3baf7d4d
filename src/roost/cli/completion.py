"""Shell completion. Sessions and items are read from the store, so a Tab starts no daemon."""

import os

from click import shell_completion

from roost.commands import status
from roost.commands.tree import Branch
from roost.core.paths import Home

VARIABLE = "_ROOST_COMPLETE"


def script(shell: str) -> str:
    kind = shell_completion.get_completion_class(shell)
    assert kind
    return kind(Branch(), {}, "roost", VARIABLE).source()


def complete() -> int:
    tree = Branch(completer=lambda holds: status.candidates(Home(), holds))
    return shell_completion.shell_complete(tree, {}, "roost", VARIABLE, os.environ[VARIABLE])
