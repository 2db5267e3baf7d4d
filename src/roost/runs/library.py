"""`flows list`, `show` and `new`. A flow's file is parsed here, and never run."""

import ast
import asyncio
import os
import re
from pathlib import Path

from roost.core.calls import Call, handles
from roost.core.errors import Code, RoostError
from roost.core.paths import Home
from roost.core.store import Reader
from roost.projects.locating import require_directory
from roost.runs import api, finding, trusting

MAX_SOURCE = 1 << 20
TEMPLATE = Path(finding.BUILT_IN, "_template.py")
_NAME = re.compile(r"[^\W_][\w-]{0,63}")


class Library:
    def __init__(self, home: Home, store: Reader) -> None:
        self._store = store
        self._home = home

    @handles(api.ListFlows)
    async def list_flows(self, request: api.ListFlows, call: Call) -> api.Flows:
        def every() -> api.Flows:
            require_directory(directory)
            places = self._places(directory)
            return api.Flows([describe(path, places) for path in finding.named(places).values()])

        directory = call.origin.directory(request.workspace)
        found = await asyncio.to_thread(every)
        await self._mark(found.flows, directory)
        return found

    @handles(api.ShowFlow)
    async def show(self, request: api.ShowFlow, call: Call) -> api.OneFlow:
        directory = call.origin.directory(request.workspace)
        flow = await asyncio.to_thread(
            lambda: describe(self._find(request.flow, directory), self._places(directory))
        )
        await self._mark([flow], directory)
        return api.OneFlow(flow)

    async def _mark(self, flows: list[api.Flow], directory: str) -> None:
        for flow in (one for one in flows if one.source == "project" and not one.error):
            flow.untrusted = bool(
                await trusting.doubt(self._home, self._store, directory, flow.path)
            )

    @handles(api.NewFlow)
    async def new(self, request: api.NewFlow, call: Call) -> api.OneFlow:
        if request.source and finding.is_name(request.source) and not call.earlier():
            directory = call.origin.directory(None)
            source = await asyncio.to_thread(self._find, request.source, directory)
            await trusting.require(self._home, self._store, directory, str(source))
        return call.commit(lambda: self._new(request, call), finished=True)

    def _new(self, request: api.NewFlow, call: Call) -> api.OneFlow:
        directory = call.origin.directory(None)
        name, places = request.name.removesuffix(".py"), self._places(directory)
        if not _NAME.fullmatch(name):
            hint = "Use letters, digits, - and _, with a letter or digit first."
            raise RoostError(Code.INVALID_INPUT, f"{name!r} cannot name a flow", hint)
        source = self._find(request.source, directory) if request.source else TEMPLATE
        path = Path(places[1 if request.user else 0], f"{name}.py")
        try:
            _create(path, source.read_bytes(), call.origin.umask)
        except FileExistsError:
            raise RoostError(Code.CONFLICT, f"{path} exists", "Choose another name.") from None
        except OSError as error:
            raise RoostError(Code.FAILED, f"cannot write {path}: {error.strerror}") from None
        return api.OneFlow(describe(path, places))

    def _places(self, directory: str) -> list[str]:
        return finding.places(directory, self._home.config)

    def _find(self, given: str, directory: str) -> Path:
        return Path(finding.find(given, self._places(directory), directory))


def _create(path: Path, text: bytes, umask: int) -> None:
    """With the user's permissions, not the daemon's."""
    for directory in [one for one in path.parents if not one.exists()][::-1]:
        directory.mkdir()
        directory.chmod(0o777 & ~umask)
    with open(path, "xb") as file:
        os.fchmod(file.fileno(), 0o666 & ~umask)
        file.write(text)


def describe(path: Path, places: list[str]) -> api.Flow:
    flow = api.Flow(name=_text(path.stem), path=_text(str(path)), source="file")
    for place, source in zip(places, ("project", "user", "built-in"), strict=True):
        if path.parent == Path(place):
            flow.source = source  # type: ignore[assignment]
    try:
        if not path.is_file() or path.stat().st_size > MAX_SOURCE:
            raise ValueError(f"it is not a file of {MAX_SOURCE >> 20} MiB or less")
        _read(flow, ast.parse(path.read_bytes()))
    except SyntaxError as error:
        flow.error = f"line {error.lineno}: {error.msg}" if error.lineno else error.msg
    except MemoryError:  # how the parser says that its stack is full
        flow.error = "it is nested too deeply"
    except (OSError, ValueError, RecursionError) as error:
        flow.error = _text(str(error))
    return flow


def _read(flow: api.Flow, module: ast.Module) -> None:
    flows = [
        node
        for node in module.body
        if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)
        and any(_last_word(one) == "flow" for one in node.decorator_list)
    ]
    if not flows:
        raise ValueError("it has no function under @flow")
    function = next((one for one in flows if one.name == "run"), flows[0])
    flow.about = _text(ast.get_docstring(function) or ast.get_docstring(module) or "")
    given = function.args
    placed = given.posonlyargs + given.args
    if isinstance(function, ast.AsyncFunctionDef) or len(placed) < 2:
        raise ValueError(f"{function.name} is not a plain function of agents and a task")
    team = placed[0].annotation and _last_word(placed[0].annotation)
    for node in module.body:
        if isinstance(node, ast.ClassDef) and node.name == team:
            fields = (field for field in node.body if isinstance(field, ast.AnnAssign))
            flow.roles = {ast.unparse(one.target): _last_word(one.annotation) for one in fields}
    defaults = [None] * (len(placed) - len(given.defaults)) + given.defaults + given.kw_defaults
    flow.params = [
        api.Param(
            one.arg,
            ast.unparse(one.annotation) if one.annotation else "",
            ast.unparse(default) if default else None,
        )
        for one, default in list(zip(placed + given.kwonlyargs, defaults, strict=True))[2:]
    ]


def _last_word(node: ast.expr) -> str:
    return re.sub(r"\w+\.", "", ast.unparse(node).strip("'"))


def _text(text: str) -> str:
    """A file's name or a docstring need not be the UTF-8 that JSON demands."""
    return text.encode(errors="backslashreplace").decode()
