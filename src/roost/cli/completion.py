"""Shell completion. Sessions and items are read from the store, so a Tab starts no daemon."""

import os
import shlex
from pathlib import Path

from click import shell_completion

from roost.commands import status
from roost.commands.tree import Branch
from roost.core.paths import Home

VARIABLE = "_ROOST_COMPLETE"
SHELLS = ("bash", "zsh", "fish")
_COMPINIT = "(( $+functions[compdef] )) || { autoload -Uz compinit && compinit }\n"


def script(shell: str) -> str:
    kind = shell_completion.get_completion_class(shell)
    assert kind
    return kind(Branch(), {}, "roost", VARIABLE).source()


def files(shell: str) -> tuple[Path, Path | None]:
    """Where its script goes, and the start-up file that has to read that."""
    home, variable = Path.home(), os.environ.get
    if shell == "fish":
        return Path(
            variable("XDG_CONFIG_HOME") or home / ".config", "fish/completions/roost.fish"
        ), None
    saved = Path(variable("XDG_DATA_HOME") or home / ".local/share", f"roost/completion.{shell}")
    return saved, Path((shell == "zsh" and variable("ZDOTDIR")) or home, f".{shell}rc")


def installed(shell: str) -> bool:
    saved, start_up = files(shell)
    return _holds(saved, script(shell)) and (not start_up or _holds(start_up, _reading(saved)))


def install(shell: str) -> list[Path]:
    """Returns the files that it changed. The script is saved, so that no shell waits for Python."""
    saved, start_up = files(shell)
    changed = []
    if not _holds(saved, source := script(shell)):
        saved.parent.mkdir(parents=True, exist_ok=True)
        saved.write_text(f"{_COMPINIT * (shell == 'zsh')}{source}\n")
        changed.append(saved)
    if start_up and not _holds(start_up, _reading(saved)):
        with start_up.open("ab") as file:
            file.write(os.fsencode(f"\n{_reading(saved)}\n"))
        changed.append(start_up)
    return changed


def _reading(saved: Path) -> str:
    quoted = shlex.quote(str(saved))
    return f"if [ -f {quoted} ]; then . {quoted}; fi  # added by roost init"


def _holds(file: Path, text: str) -> bool:
    return file.is_file() and os.fsencode(text) in file.read_bytes()


def complete() -> int:
    tree = Branch(completer=lambda holds: status.candidates(Home(), holds))
    return shell_completion.shell_complete(tree, {}, "roost", VARIABLE, os.environ[VARIABLE])
