"""Names of sessions: one word that is safe to type, and unique in any letter case."""

import re

from roost.core import naming
from roost.core.errors import Code, RoostError
from roost.core.redaction import MARK, Redactor
from roost.core.store import Reader

SLUG_WORDS, SLUG_LENGTH = 3, 24
READ = 2000  # characters: enough to know any secret that begins among the first words
_FILLER = {"a", "an", "the", "please", "can", "could", "you", "i", "to", "of", "in", "this", "my"}


def chosen(store: Reader, name: str, own: str = "") -> str:
    """A name that the user gave, if it can be used. The session with the id `own` may have it."""
    name = naming.checked(name, "session")
    if _taken(store, name, own):
        raise RoostError(
            Code.CONFLICT,
            f"there is already a session named {name}",
            "Choose another name, or `roost resume` or `roost rm` that session.",
        )
    return name


def made_from(store: Reader, text: str, fallback: str, environment: dict[str, str]) -> str:
    """A free name from the first words of a prompt. It gets into branches, so it has no secret."""
    text = Redactor(environment).text(text[:READ]).replace(MARK, " ")
    words = [word for word in re.findall(r"\w+", text[:200].lower()) if word not in _FILLER]
    stem = "-".join(words[:SLUG_WORDS])[:SLUG_LENGTH].rstrip("-") or fallback[:SLUG_LENGTH]
    return free(store, stem)


def free(store: Reader, stem: str) -> str:
    return naming.free(stem, lambda name: _taken(store, name))


def _taken(store: Reader, name: str, own: str = "") -> bool:
    sql = "SELECT 1 FROM sessions WHERE (id = ?1 OR folded = ?1) AND id != ?2"
    return bool(store.value(sql, naming.fold(name), own))


def ambiguous(given: str, names: dict[str, str]) -> RoostError:
    """`names` are those of the candidates, by id."""
    return RoostError(
        Code.AMBIGUOUS,
        f"{given} could be {', '.join(f'{id} ({name})' for id, name in names.items())}",
        "Give more of the id, or the name.",
        candidates=list(names),
    )
