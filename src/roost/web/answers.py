"""Answers over HTTP, in the envelope that `--json` prints."""

from html import escape

import msgspec
from starlette.exceptions import HTTPException
from starlette.requests import HTTPConnection
from starlette.responses import HTMLResponse, Response

from roost.commands.execute import JSON_VERSION
from roost.core.errors import Code, RoostError
from roost.core.style import safe

HELD = "/api/held/"
STATUS = {
    Code.INVALID_INPUT: 400,
    Code.FORBIDDEN: 403,
    Code.NOT_FOUND: 404,
    Code.CONFLICT: 409,
    Code.AMBIGUOUS: 409,
    Code.INTERACTION_REQUIRED: 409,
    Code.RECOVERY_REQUIRED: 409,
    Code.FAILED: 422,
    Code.INTERNAL: 500,
    Code.UNAVAILABLE: 503,
    Code.TIMEOUT: 504,
}
# Whoever is turned away cannot load the page's styles either.
TURNED_AWAY = """<!doctype html>
<html lang="en"><meta charset="utf-8"><title>Roost</title>
<meta name="viewport" content="width=device-width, initial-scale=1">
<style>
:root {{ color-scheme: light dark; font: 1rem/1.6 system-ui, sans-serif }}
main {{ max-width: 28rem; margin: 28vh auto 0; padding: 0 1.5rem; overflow-wrap: anywhere }}
h1 {{ font-size: 1.35rem; line-height: 1.3; margin: 0 0 .6rem }}
h1::first-letter {{ text-transform: uppercase }}
p {{ margin: 0; color: color-mix(in srgb, CanvasText 72%, Canvas) }}
code {{ padding: .15em .4em; border-radius: .3em; background: #8882; color: CanvasText;
  font: .9em ui-monospace, monospace; white-space: nowrap }}
</style>
<main><h1>{}</h1><p>{}</p></main></html>"""


class Refusal(RoostError):
    """One for which HTTP has a more exact status than its code gives."""

    def __init__(self, status: int, code: Code, message: str, recover: str = "") -> None:
        super().__init__(code, message, recover)
        self.status = status


def json(value: object, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


def success(data: object) -> Response:
    return json({"ok": True, "version": JSON_VERSION, "data": data})


def refusal(asking: HTTPConnection, error: RoostError) -> Response:
    """In the form that whoever asked can read: a person, a frontend or another program."""
    status = error.status if isinstance(error, Refusal) else STATUS[error.code]
    if is_visit(asking):
        words = _marked(error.message), _marked(error.recover)
        response: Response = HTMLResponse(TURNED_AWAY.format(*words), status)
    elif asking.scope["path"].startswith(HELD):
        response = json({"ok": False, "why": error.message}, status)
    else:
        response = json({"ok": False, "version": JSON_VERSION, "error": error.to_json()}, status)
    if status == 401:
        response.headers["www-authenticate"] = "Bearer"
    return response


async def failed(asking: HTTPConnection, error: Exception) -> Response:
    """What a route raised, or what the router did for want of one."""
    if isinstance(error, RoostError):
        return refusal(asking, error)
    assert isinstance(error, HTTPException)
    code = Code.NOT_FOUND if error.status_code == 404 else Code.INVALID_INPUT
    why = f"there is no {asking.scope['method']} {asking.scope['path']}"
    cure = "An operation is asked for with POST. GET /api/openapi.json describes them all."
    response = refusal(asking, Refusal(error.status_code, code, why, cure * (not is_visit(asking))))
    response.headers.update(error.headers or {})
    return response


def is_visit(asking: HTTPConnection) -> bool:
    looks = asking.scope.get("method") in ("GET", "HEAD")
    return looks and not asking.scope["path"].startswith("/api/")


def _marked(text: str) -> str:
    parts = enumerate(escape(safe(text)).split("`"))
    return "".join(f"<code>{part}</code>" if number % 2 else part for number, part in parts)
