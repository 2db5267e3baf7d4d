"""Filling in an entry's variables and paths, and finding its secrets."""

import os
import re
import shlex
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from functools import partial
from itertools import pairwise
from urllib.parse import unquote

from msgspec.structs import replace

from roost.core import redaction
from roost.core.errors import Code, RoostError
from roost.services.entries import Service

# `$${` is a literal `${`, and `{env:NAME}` is opencode's. A default may hold another reference.
_REFERENCE = re.compile(r"\$(\$\{)|(?:\$\{|\{(?=env:))((?>[^{}]|\{[^{}]*+\})*+)\}")
_VARIABLE = re.compile(r"(?:env:)?([A-Za-z_]\w*)(?::-(.*))?", re.DOTALL)
_EDITORS = re.compile(r"(?:input|config|command):|workspace(?:Folder|Root)")
# Gemini's, as all of a value. It is narrow, so as not to take a password for one.
_BARE = re.compile(r"\A((?:\w+ )?)\$([A-Z]+|[A-Z0-9]+(?:_[A-Z0-9]+)+)\Z")
_KNOWN = {"userHome": "HOME", "/": "pathSeparator"}
_SETTING = re.compile(r"(?<![\w-])([\w-]++)(?:=|: ?)([^&]*)")
_KEY = re.compile(r"(?:^|[-_])(?:key|auth|authorization|cookie|sig|signature)$", re.IGNORECASE)
_RANDOM = re.compile(r"(?<![A-Za-z0-9])(?=[A-Za-z]*+\d)(?=\d*+[A-Za-z])[A-Za-z0-9]{20,}|"
                     r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")  # fmt: skip
# No agent could work without these, wherever an entry puts them.
_EVERYDAY = {"HOME", "PATH", "USER", "LOGNAME", "PWD", "SHELL", "TMPDIR", "SSH_AUTH_SOCK"}


def resolved(service: Service, environment: Mapping[str, str]) -> tuple[Service, set[str]]:
    """With its variables filled in and its paths whole; and the secrets that it then holds."""
    if service.unusable:
        raise _unusable(service, service.unusable, "Change its entry")
    secrets: set[str] = set()
    home = environment.get("HOME", "~")

    def fill(reference: str) -> str:
        value = _value(service, reference, environment)
        if redaction.is_secret(_name(reference)) and not _is_path(value):
            secrets.add(value)
        return value

    def path(given: str, start: str) -> str:
        return os.path.join(start, _at_home(given, home))

    found = _filled(service, fill)
    if found.openapi and "://" not in found.openapi:
        found = replace(found, openapi=path(found.openapi, found.directory))
    if found.command:
        cwd = path(found.cwd, found.directory) if found.cwd else found.directory
        words = [found.command]
        if " " in found.command and not os.path.isfile(path(found.command, cwd)):
            with suppress(ValueError):  # an open quote: starting it says that it is not found
                split = _filled(replace(service, args=(*shlex.split(service.command or ""),)), fill)
                words = list(split.args) or words
        program, *args = (_at_home(word, home) for word in (*words, *found.args))
        env = _env_file(service, path(found.env_file, found.directory)) if found.env_file else {}
        env |= {name: _at_home(value, home) for name, value in found.env.items()}
        program = path(program, cwd) if "/" in program else program
        runs_there = found.cwd or names_a_file(cwd, (*args, *env.values()))
        cwd = cwd if runs_there else ""  # a server that needs no file stays out of Roost's own
        found = replace(found, command=program, args=tuple(args), env=env, cwd=cwd or None)
    secrets.update(_secrets(found))
    return found, {one for one in secrets if len(one) >= redaction.MIN_KNOWN}


def names_a_file(directory: str, words: Iterable[str]) -> bool:
    """Whether any is a relative path to something there."""
    paths = (word.rpartition("=")[2] for word in words)
    return any(
        path.startswith(("./", "../")) or (path[0] != "/" and os.path.exists(f"{directory}/{path}"))
        for path in paths
        if path and directory
    )


def secret_names(service: Service) -> set[str]:
    """The variables that its secrets come from: a stand-in for each shows where that ends up."""
    names: dict[str, str] = {}

    def stand_in(reference: str) -> str:
        names[mark := f"standsfor{len(names)}x"] = _name(reference)
        return mark

    held = " ".join(_secrets(_filled(service, stand_in)))
    found = {
        name
        for mark, name in names.items()
        if redaction.is_secret(name) or re.search(f"{mark}(?!/)", held)
    }
    return (found | {service.token_env or ""}) - _EVERYDAY - {""}


def source(service: Service) -> str:
    """Its spec, URL or command line as written, less whatever could be a secret."""
    text = service.openapi or service.url or " ".join([service.command or "", *service.args])
    return masked(text, service)


def is_variable(name: str) -> bool:
    """Whether it could name one, and is not the token itself."""
    shaped = _RANDOM.search(name) or redaction.Redactor().text(name) != name
    return bool(re.fullmatch(r"[A-Za-z_]\w*", name)) and not shaped


def masked(text: str, service: Service) -> str:
    """A short secret counts only if it is in such a text: one in `env` may well be `1`."""
    found = [one for one in _secrets(service) if len(one) >= redaction.MIN_KNOWN]
    found += _secrets(replace(service, env={}, headers={}))
    secrets = {one for one in found if one and not _REFERENCE.fullmatch(one)}
    spans = [*redaction.occurrences(secrets, text), *(one.span() for one in _RANDOM.finditer(text))]
    spans += (one.span(1) for one in re.finditer(r"\$\{\w+:-([^{}]+)\}", text))
    return redaction.replaced(text, spans)


def _text(given: str, fill: Callable[[str], str]) -> str:
    return _REFERENCE.sub(lambda found: found[1] or fill(found[2]), given)


def _filled(service: Service, fill: Callable[[str], str]) -> Service:
    text = partial(_text, fill=fill)

    def table(given: dict[str, str]) -> dict[str, str]:
        """What comes out empty is left out, which is how `${NAME:-}` passes one on if it is set."""
        pairs = ((name, text(_BARE.sub(r"\1${\2}", value))) for name, value in given.items())
        return {name: value for name, value in pairs if value or not given[name]}

    plain = ("openapi", "base_url", "url", "command", "cwd", "env_file")
    return replace(
        service,
        args=tuple(map(text, service.args)),
        env=table(service.env),
        headers=table(service.headers),
        oauth=service.oauth and replace(service.oauth, client_id=text(service.oauth.client_id)),
        **{name: text(given) for name in plain if (given := getattr(service, name))},
    )


def _name(reference: str) -> str:
    return found[1] if (found := _VARIABLE.fullmatch(_KNOWN.get(reference, reference))) else ""


def _value(service: Service, reference: str, environment: Mapping[str, str]) -> str:
    if editors := _EDITORS.match(reference):
        shown = editors[0].replace(":", ":…")
        why = f"it has ${{{shown}}}, which only an editor can fill in"
        raise _unusable(service, why, "Put the value, or a ${VARIABLE}, in its place")
    if not (found := _VARIABLE.fullmatch(_KNOWN.get(reference, reference))):
        return f"${{{reference}}}"  # a shell's, such as ${1} or ${name%.*}
    name, default = found.groups()
    value = "/" if name == "pathSeparator" else environment.get(name)
    if not value and default is not None:
        return _text(default, lambda inner: _value(service, inner, environment))
    has_its_own = service.command and name in service.env and "$" not in service.env[name]
    if value is None and has_its_own:
        return f"${{{name}}}"  # which a server such as mcp-remote fills in by itself
    if value is None:
        advice = f"Export it where you run `roost`, or write ${{{name}:-DEFAULT}}"
        raise _unusable(service, f"it needs the variable {name}, which is not set", advice)
    return value


def _env_file(service: Service, path: str) -> dict[str, str]:
    from dotenv import dotenv_values

    with suppress(OSError, ValueError):
        if os.path.isfile(path):
            found = dotenv_values(path, interpolate=False, encoding="utf-8-sig")
            return {name: value for name, value in found.items() if value is not None}
    raise _unusable(service, f"its `envFile`, {path}, cannot be read", "Make it, or correct it")


def _secrets(service: Service) -> Iterator[str]:
    words = (*(service.command or "").split(), *service.args)
    urls = (service.openapi or "", service.url or "", service.base_url or "")
    named = [*service.headers.items(), *service.env.items()]
    named += ((flag, word) for flag, word in pairwise(words) if re.fullmatch(r"-[\w-]+", flag))
    for text in (*urls, *words, *service.headers.values(), *service.env.values()):
        named += _SETTING.findall(text) + _SETTING.findall(text.partition("?")[2])
        named += (("key", user) for user in re.findall(r"https?://([^/:@\s]+):?@", text))
        for _, (start, end) in redaction.Redactor().across([text]):
            yield from (text[start:end], unquote(text[start:end]))
    for name, value in named:
        looks = redaction.is_secret(name) or _KEY.search(name)
        if looks and not value.startswith("--") and not _is_path(value):
            yield from (value.strip(), unquote(value), re.sub(r"^\w+ +", "", value.strip()))


def _is_path(value: str) -> bool:
    return value.startswith("/") and os.path.exists(value)


def _at_home(text: str, home: str) -> str:
    return home + text[1:] if text.partition("/")[0] == "~" else text


def _unusable(service: Service, why: str, advice: str) -> RoostError:
    why = f"{service.name} cannot be used: {why}"
    return RoostError(Code.INVALID_INPUT, why, f"{advice} in services.json.")
