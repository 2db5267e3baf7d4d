"""Run as `python -m roost.notify.sender RECEIPT`: sends one message, as `sending.py` describes.

RECEIPT is a locked descriptor, and stdin has the order. No other process loads Apprise.
"""

import errno
import html
import json
import logging
import os
import re
import shutil
import signal
import smtplib
import socket
import ssl
import subprocess
import sys
from contextlib import suppress
from urllib.parse import unquote

import msgspec

from roost.core.redaction import MARK
from roost.core.style import line
from roost.notify.api import DESKTOP
from roost.notify.sending import Order, Report

PATIENCE = 45  # seconds for all of it. Apprise's own limits are for each read, which can trickle.
WHY = 200
_UNREACHED = (errno.ECONNREFUSED, errno.ENETUNREACH, errno.EHOSTUNREACH, errno.EADDRNOTAVAIL)
_REFUSALS = (smtplib.SMTPResponseException, smtplib.SMTPRecipientsRefused)
_UNCONNECTED = (socket.gaierror, ssl.SSLCertVerificationError, smtplib.SMTPNotSupportedError)
_BUS_NAME = "org.freedesktop.Notifications"
_APPLESCRIPT = "on run {t, b}\ndisplay notification b with title t\nend run"


class Complaints(logging.Handler):
    """Apprise tells only its log why it failed, from inside the `except` that caught the cause."""

    def __init__(self) -> None:
        super().__init__(logging.WARNING)
        self.said: list[str] = []
        self.errors: list[BaseException] = []  # each with its causes after it

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno in (logging.WARNING, logging.ERROR):  # a deprecation is above these
            self.said.append(record.getMessage())
            error = sys.exception()
            while error and error not in self.errors:
                self.errors.append(error)
                error = error.__cause__ or error.__context__

    def report(self) -> Report:
        """A connection that broke or fell silent may have carried the message first."""
        from urllib3.exceptions import ConnectTimeoutError, LocationValueError

        broken = [error for error in self.errors if isinstance(error, OSError)]
        certain = not broken or any(
            isinstance(error, (*_REFUSALS, *_UNCONNECTED, ConnectTimeoutError, LocationValueError))
            or getattr(error, "reason", None) == "WRONG_VERSION_NUMBER"  # it speaks no TLS
            or getattr(error, "errno", None) in _UNREACHED
            for error in self.errors
        )
        why = (broken[-1].strerror or str(broken[-1])) if broken else " ".join(self.said)
        return Report("failed" if certain else "unknown", why or "the service refused it")


def through_apprise(order: Order) -> Report:
    import apprise

    logging.getLogger("apprise").addHandler(complaints := Complaints())
    scheme, found, _ = order.url.partition("://")
    if not found:
        return Report("failed", "it has no scheme, such as ntfy://")
    # Without its images, which each device would fetch from GitHub.
    asset = apprise.AppriseAsset(
        app_id="Roost", app_desc="Roost", app_url="", image_url_mask="", image_url_logo=""
    )
    asset.async_mode = False
    try:
        service = apprise.Apprise.instantiate(order.url, asset, suppress_exceptions=False)
    except Exception as error:
        return Report("failed", str(error))
    if not service and scheme.isalnum() and scheme.lower() not in apprise.plugins.N_MGR:
        return Report("failed", f"Apprise knows no service by {scheme}://")
    if not service or (complaints.said and not order.title):
        return Report("failed", " ".join(complaints.said) or "Apprise cannot read it")
    if getattr(service, "topics", None) == [] and scheme.lower().startswith("ntfy"):
        return Report("failed", "it names no topic")
    if order.title:
        if service.overflow_mode == apprise.OverflowMode.UPSTREAM:  # it would be refused whole
            service.overflow_mode = apprise.OverflowMode.TRUNCATE
        (client := apprise.Apprise(asset=asset)).add(service)
        if not client.notify(order.body, order.title, body_format=apprise.NotifyFormat.TEXT):
            return complaints.report()
    return Report("sent", service=str(service.service_name))


def to_desktop(order: Order) -> Report:
    """Apprise's own ways need Python bindings that a virtual environment lacks."""
    body = html.escape(order.body, quote=False)  # the body of a notification is markup
    texts = (json.dumps(text, ensure_ascii=False) for text in (order.title, body))
    ways = [
        ["osascript", "-e", _APPLESCRIPT, "--", order.title, order.body],
        ["notify-send", "--app-name=Roost", "--", order.title, body.replace("\\", "\\\\")],
        [
            *("gdbus", "call", "--session", f"--dest={_BUS_NAME}"),
            *("--object-path=/org/freedesktop/Notifications", f"--method={_BUS_NAME}.Notify"),
            *("--", '"Roost"', "uint32 0", '""', *texts, "@as []", "@a{sv} {}", "int32 -1"),
        ],
    ]
    if not (argv := next((way for way in ways if shutil.which(way[0])), None)):
        return Report("failed", "neither notify-send nor gdbus is on PATH")
    bus = f"{os.environ.get('XDG_RUNTIME_DIR', os.devnull)}/bus"
    if argv is not ways[0] and not (os.getenv("DBUS_SESSION_BUS_ADDRESS") or os.path.exists(bus)):
        return Report("failed", "there is no desktop here: DBUS_SESSION_BUS_ADDRESS is not set")
    if order.title:
        done = subprocess.run(argv, capture_output=True, errors="replace", timeout=PATIENCE - 5)
        if done.returncode:
            silent = re.search("timeout|NoReply", done.stderr, re.IGNORECASE)
            return Report("unknown" if silent else "failed", f"{argv[0]}: {done.stderr}")
    return Report("sent", service=DESKTOP)


def without(url: str, text: str) -> str:
    """Any word of a URL after its scheme may be the secret, as an ntfy topic is."""
    values = re.sub(r"[?&]\w+=", " ", url.partition("://")[2])
    if not (words := set(re.findall(r"[^\W_]+", f"{values} {unquote(values)}".casefold()))):
        return text
    text = re.sub(r"[^\W_]+", lambda word: "\0" if word[0].casefold() in words else word[0], text)
    return re.sub(r"\0(?:\S*\0)?", MARK, text)


def main(receipt: int) -> None:
    def report(report: Report) -> None:
        report.why = line(without(order.url, report.why), WHY)
        os.write(receipt, b"\n" + msgspec.json.encode(report))
        os.fsync(receipt)

    try:
        order = msgspec.json.decode(sys.stdin.buffer.read(), type=Order)
    except msgspec.DecodeError:
        return  # the daemon died as it wrote, and the next starts another sender
    os.set_inheritable(receipt, False)
    if os.fork():  # so that the daemon is not its parent
        os._exit(0)
    os.setsid()
    signal.alarm(PATIENCE)
    os.environ.pop("XDG_RUNTIME_DIR", None)
    os.environ.update(order.environment)
    os.dup2(sys.stdout.fileno(), sys.stderr.fileno())  # a library's warning may quote the URL
    report(Report("unknown", "the sender got no answer, or was killed"))
    try:
        report(to_desktop(order) if order.url == DESKTOP else through_apprise(order))
    except Exception as error:
        with suppress(OSError):
            report(Report("unknown", f"the sender failed with {type(error).__name__}"))
    os._exit(0)


if __name__ == "__main__":
    main(int(sys.argv[1]))
