"""Pages as Markdown files, with front matter. All of this blocks."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from msgspec import Struct

from roost.core.errors import RoostError
from roost.teamwork.memory import pages
from roost.teamwork.memory.pages import PageRow

MAX_FRONT = 12_000  # characters: room for a key, a title and a summary that are all escapes
MAX_FILE = 2 * pages.MAX_BODY + MAX_FRONT  # bytes, if every line break has become two

_FRONT = re.compile(r"---[ \t]*\n((?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_NAME = re.compile(r"(?is)[^.].*\.(md|markdown)")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # to which `title: 1.10` is text
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class File(Struct, gc=False):
    path: Path
    page: PageRow
    base: str  # the digest of the page that it was exported from, if it was


def name_for(key: str) -> str:
    """No two keys get the same, even where letter case and accents count for nothing."""
    slug = re.sub(r"[^a-z0-9_]+", "-", key.lower()).strip("-")[:80]
    return (
        f"{key}.md" if slug == key else f"{slug}+{hashlib.sha256(key.encode()).hexdigest()[:12]}.md"
    )


def written(page: PageRow, base: str) -> str:
    front = {"key": page.key, "title": page.title, "summary": page.summary, "digest": base}
    head = yaml.dump(front, Dumper=_DUMPER, allow_unicode=True, sort_keys=False, width=MAX_FRONT)
    return f"---\n{head}---\n{page.body}\n"


def text_of(path: Path) -> str:
    """An export's first line ends in LF, and its body is then exact, whatever that holds."""
    if not path.is_file() or path.stat().st_size > MAX_FILE:
        raise ValueError(f"it is not a file of at most {pages.MAX_BODY >> 10} KiB")
    text = path.read_bytes().decode("utf-8-sig")
    return text if text.startswith("---\n") else re.sub(r"\r\n?", "\n", text)


def read(root: Path) -> tuple[dict[str, File], list[str]]:
    """The files there by key, but for hidden ones; and what is wrong with the others."""
    files: dict[str, File] = {}
    faults: list[str] = []
    for path in [root] if root.is_file() else _walk(root, faults):
        name = str(path).removeprefix(f"{root}/") if path != root else path.name
        try:
            file = _parsed(path, name.rpartition(".")[0] or name)
            if (first := files.setdefault(file.page.key, file)) is not file:
                raise ValueError(f"it has the same key as {first.path.name}")
        except UnicodeError:
            faults.append(f"{name}: it is not UTF-8 text")
        except (OSError, ValueError, RoostError) as error:
            faults.append(f"{name}: {error}")
    return files, faults


def _walk(root: Path, faults: list[str]) -> Iterator[Path]:
    for top, inner, names in os.walk(root, onerror=lambda error: faults.append(str(error))):
        inner[:] = sorted(name for name in inner if name[0] != ".")
        yield from (Path(top, name) for name in sorted(filter(_NAME.fullmatch, names)))


def _parsed(path: Path, key: str) -> File:
    body, front = text_of(path), {}
    if found := _FRONT.match(body, endpos=MAX_FRONT):
        try:
            loaded = yaml.load(found[1], _LOADER)
        except (yaml.YAMLError, RecursionError) as error:
            raise ValueError(
                f"its front matter is not YAML: {' '.join(str(error).split())}"
            ) from None
        if isinstance(loaded, dict):  # or else those were rules across the page
            body, front = body[found.end() :], loaded
    given = [
        front.get("key", key),
        *(front.get(name, "") for name in ("title", "summary", "digest")),
    ]
    if not all(isinstance(one, str) for one in given):
        raise ValueError("its key, title and summary must be text: put them in quotes")
    key, title, summary, base = given
    return File(path, pages.drafted(key, title, summary, body.removesuffix("\n")), base)
