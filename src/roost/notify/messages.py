"""The words of a notification."""

import re
import socket
from contextlib import closing

from msgspec import Struct

from roost.core import websites
from roost.core.errors import RoostError
from roost.core.paths import Home
from roost.core.redaction import Redactor
from roost.core.store import Reader
from roost.core.style import line
from roost.notify import causes
from roost.notify.causes import Cause
from roost.notify.targets import TargetRow
from roost.sessions import origins, rows, secrecy

MOST = 10  # causes that a message spells out
QUOTE = 200  # cells of transcript text for each
# Apprise escapes plain text for each service's markup, but some chats look for these in any text:
# @everyone, <!channel>, <b> and [a link](…). A space of no width after the mark makes it a sign.
_ACTIVE = re.compile(r"[@<](?=\S)|\](?=\()")


class Message(Struct):
    title: str
    body: str


def trial() -> Message:
    return Message("Roost: a test", f"Notifications from {socket.gethostname()} arrive here.")


def compose(home: Home, target: TargetRow) -> Message | None:
    """Of the notices that are being sent, those that still hold; None if none does. This blocks."""
    with closing((store := Reader(home.database)).db):
        store.run("BEGIN")
        sql = (
            "SELECT session, cause FROM notices WHERE target = ? AND state = 'sending' ORDER BY at"
        )
        owed = dict.fromkeys(store.run(sql, target.id))
        found = [
            (session, cause)
            for session in dict.fromkeys(session for session, _ in owed)
            for cause in causes.of(store, session)
            if (session, cause.key) in owed
        ]
        found.sort(key=lambda one: one[1].topic != "needs")
        site = websites.address(home)
        told = [_told(home, store, target, site, *one) for one in found[:MOST]]
    if not found:
        return None
    needs = sum(cause.topic == "needs" for _, cause in found)
    title = f"{needs} things need you" if needs > 1 else told[0][0]
    title += f", and {len(found) - max(needs, 1)} more" * (len(found) > max(needs, 1))
    # A link is of ids and the owner's own settings, so it stays as it is, to be followed.
    lines = ["\n".join(filter(None, [_inert(words), link])) for _, words, link in told]
    lines += [f"and {len(found) - MOST} more"] * (len(found) > MOST)
    lines.append(f"Run roost {'inbox' if needs else 'status'} on {socket.gethostname()}.")
    return Message(_inert(f"Roost: {title}"), "\n".join(lines))


def _told(
    home: Home, store: Reader, target: TargetRow, site: str | None, session: str, cause: Cause
) -> tuple[str, str, str]:
    """A headline, a line for the body, and the address of its place in the page, if any."""
    row = rows.session(store, session)
    try:
        redactor, quoting = Redactor(*origins.environments(home, session)), target.text
    except RoostError:  # config.toml is broken, so the secrets in it are not known
        redactor, quoting = Redactor(), False
    # A name that nobody chose is made of a prompt's first words.
    who = row.name if row.named or row.run or quoting else f"{row.agent} {row.id}"
    who = f"run {row.name}" if row.is_flow else who
    project = store.value("SELECT name FROM projects WHERE id = ?", row.project)
    facts = ", ".join(filter(None, [project, cause.item and f"item {cause.item}"]))
    headline = f"{who} {cause.what}"
    words = line(f"{headline} ({facts})" if facts else headline, QUOTE)
    if quoting and (quote := causes.wording(store, cause)):
        redactor = secrecy.for_session(store, row, redactor)
        words += f": {line(redactor.start(quote, 4 * QUOTE), QUOTE)}"
    view = "run" if row.is_flow else "terminal" if row.mode == "terminal" else "session"
    place = f"item/{cause.item}" if cause.item else f"{view}/{row.id}"
    return headline, words, f"{site}/{place}" if site else ""


def _inert(text: str) -> str:
    return _ACTIVE.sub("\\g<0>\u200b", text)
