"""Pages as Markdown files, with front matter. All of this blocks."""

import hashlib
import os
import re
from collections.abc import Iterator
from pathlib import Path

import yaml
from msgspec import Struct

from roost.core.errors import RoostError
from roost.core.style import line
from roost.teamwork.memory import pages
from roost.teamwork.memory.pages import PageRow

MAX_FRONT = 12_000  # characters: room for a key, a title and a summary that are all escapes
MAX_FILE = 2 * pages.MAX_BODY + MAX_FRONT  # bytes, if every line break has become two

_FRONT = re.compile(r"(---[ \t]*\n(?:.*\n)*?)---[ \t]*(?:\n|\Z)")
_NAME = re.compile(r"(?is)[^.].*\.(md|markdown)")
_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)  # to which `title: 1.10` is text
_DUMPER = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class File(Struct, gc=False):
    name: str  # its path within the directory
    page: PageRow
    base: str  # the digest of the page that it was exported from, if it was


def name_for(key: str) -> str:
    """No two keys get the same, even where letter case and accents count for nothing."""
    slug = re.sub(r"[^a-z0-9_.]+", "-", key.lower()).strip("-.")[:80]
    mark = "" if slug == key else f"+{hashlib.sha256(key.encode()).hexdigest()[:12]}"
    return f"{slug}{mark}.md"


def written(page: PageRow, base: str) -> str:
    """A default title or summary is left out, so that it follows an edit of the body."""
    plain = pages.drafted(page.key, "", "", page.body)
    front = {"key": page.key}
    if page.title != plain.title:
        front["title"] = page.title
    if page.summary != plain.summary:
        front["summary"] = page.summary
    front["digest"] = base
    head = yaml.dump(front, Dumper=_DUMPER, allow_unicode=True, sort_keys=False, width=MAX_FRONT)
    return f"---\n{head}---\n{page.body}\n"


def text_of(path: Path) -> str:
    """An export's first line ends in LF, and its body is then exact, whatever that holds."""
    if not path.is_file() or path.stat().st_size > MAX_FILE:
        raise ValueError(f"it is not a file of at most {pages.MAX_BODY >> 10} KiB")
    text = path.read_bytes().decode("utf-8-sig")
    return text if text.startswith("---\n") else re.sub(r"\r\n?", "\n", text)


def read(root: Path) -> tuple[dict[str, File], list[str]]:
    """The files there by key, and what is wrong with the others."""
    files: dict[str, File] = {}
    faults: list[str] = []
    for path in [root] if root.is_file() else _walk(root, faults):
        name = str(path).removeprefix(f"{root}/") if path != root else path.name
        try:
            file = _parsed(name, text_of(path))
            if (first := files.setdefault(file.page.key, file)) is not file:
                raise ValueError(f"it has the same key as {first.name}")
        except UnicodeError:
            faults.append(f"{name}: it is not UTF-8 text")
        except (yaml.YAMLError, RecursionError) as error:
            faults.append(f"{name}: its front matter is not YAML: {line(str(error), 200)}")
        except (OSError, ValueError, RoostError) as error:
            faults.append(f"{name}: {error}")
    return files, faults


def _walk(root: Path, faults: list[str]) -> Iterator[Path]:
    """Without hidden files or links. A link in a cloned repository could lead to a secret."""
    for top, inner, names in os.walk(root, onerror=lambda error: faults.append(str(error))):
        inner[:] = sorted(name for name in inner if name[0] != ".")
        paths = (Path(top, name) for name in names if _NAME.fullmatch(name))
        yield from (path for path in paths if not path.is_symlink())


def _parsed(name: str, body: str) -> File:
    front = {"key": name.rpartition(".")[0] or name, "title": "", "summary": "", "digest": ""}
    found = _FRONT.match(body, endpos=MAX_FRONT)
    # What is no mapping is text between two horizontal rules.
    if found and isinstance(given := yaml.load(found[1], _LOADER), dict):
        body, front = body[found.end() :], {one: given.get(one, front[one]) for one in front}
    if not all(isinstance(one, str) for one in front.values()):
        raise ValueError("its key, title and summary must be text: put them in quotes")
    key, title, summary, base = front.values()
    return File(name, pages.drafted(key, title, summary, body.removesuffix("\n")), base)
