"""A whole lane at once: export, import and clearing. Each can be run again after a crash."""

import itertools
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import msgspec

from roost.core import clock
from roost.core.calls import Call
from roost.core.errors import Code, RoostError
from roost.core.files import sync
from roost.core.store import Reader, Store
from roost.core.style import count, some
from roost.projects import rows as projects
from roost.projects.rows import ProjectRow
from roost.teamwork.memory import api, lanes, markdown
from roost.teamwork.memory.lanes import LaneRow
from roost.teamwork.memory.pages import PageRow

NAMED = 20  # files or pages in a refusal
SYNCERS = 16  # threads: a file system commits together the syncs that wait together
DRAFT = ".roost-export"  # how a file's name begins until it is on the disk


def export(store: Reader, project: ProjectRow, directory: str) -> api.Tally:
    def is_own(file: markdown.File) -> bool:
        """Whether it is just as it would be exported, and says what this lane once did."""
        exported = markdown.written(file.page, file.base)
        return file.page.digest() in held and exported == markdown.text_of(root / file.name)

    lane, root, tally = lanes.shared(store, project.id), Path(directory), api.Tally()
    if root.is_file():
        raise RoostError(Code.INVALID_INPUT, f"{root} is not a directory")
    held = {one for (one,) in store.run("SELECT digest FROM page_digests WHERE lane = ?", lane.id)}
    files, _ = markdown.read(root)
    writes, blocked = {}, []
    for page in itertools.starmap(PageRow, store.run(lanes.CURRENT, lane.id)):
        if not (file := files.pop(page.key, None)):
            tally.added += 1
            name = markdown.name_for(page.key)
            in_the_way = os.path.lexists(root / name)
        elif file.page.texts() == page.texts() and (file.base == page.digest() or not is_own(file)):
            tally.unchanged += 1
            continue
        else:
            tally.replaced += 1
            name, in_the_way = file.name, not is_own(file)
        writes[name] = page
        if in_the_way:
            blocked.append(name)
    if blocked:
        why = f"the export would overwrite what is not in memory: {some(blocked, NAMED)}"
        raise RoostError(Code.CONFLICT, why, "Import those files first, or move them away.")
    try:
        _write(root, writes)
        for file in filter(is_own, files.values()):
            (root / file.name).unlink()
            tally.removed += 1
    except OSError as error:
        raise RoostError(Code.FAILED, f"cannot write to {root}: {error.strerror}") from None
    return tally


def _write(root: Path, pages: dict[str, PageRow]) -> None:
    """Each file is whole and on the disk at the end, since its page may be forgotten next."""
    root.mkdir(parents=True, exist_ok=True)
    for left_over in root.glob(f"{DRAFT}*"):
        left_over.unlink()
    drafts = {name: root / f"{DRAFT}{number}" for number, name in enumerate(pages)}
    for name, page in pages.items():
        drafts[name].write_bytes(markdown.written(page, page.digest()).encode())
    paths = list(drafts.values())
    with ThreadPoolExecutor(SYNCERS) as pool:  # a future for each file would stall the loop
        list(pool.map(lambda first: list(map(sync, paths[first::SYNCERS])), range(SYNCERS)))
    for name, draft in drafts.items():
        draft.replace(root / name)
    for directory in {root.parent, *((root / name).parent for name in pages)}:
        sync(directory)


async def take_in(store: Store, call: Call, project: ProjectRow, request: api.Import) -> api.Tally:
    root = Path(call.origin.directory(request.path))
    changed, seen, planned = await store.read(lambda at: _plan(at, project, root, request.replace))
    tally = call.commit(lambda: planned)  # so that a retry reports what the first attempt would
    who, now = call.caller.name, clock.now()
    record = msgspec.json.encode(api.Record(who, now, who, now, f"imported from {root}"))
    for batch in lanes.slices(changed):
        with store.transaction("memory.import.slice"):
            lane = lanes.shared(store, projects.add(store, project.root).id)
            for page in batch:
                page.record, current = record, lane.page(store, page.key)
                if current and current.version != seen.get(page.key):
                    why = f"{page.key!r} was shared during the import, which stopped there"
                    raise RoostError(Code.CONFLICT, why, "Run the import again.")
            lanes.put(store, lane, batch)
        await store.synced()
    return tally


def _plan(
    store: Reader, project: ProjectRow, root: Path, replace: bool
) -> tuple[list[PageRow], dict[str, int | None], api.Tally]:
    """The pages to write, and the versions that they replace."""
    if not os.path.exists(root):
        raise RoostError(Code.INVALID_INPUT, f"there is no file or directory {root}")
    files, faults = markdown.read(root)
    if faults or not files:
        why = "\n  ".join(["", *faults[:NAMED]]) or " it has no Markdown files"
        raise RoostError(Code.INVALID_INPUT, f"cannot import {root}:{why}", "Nothing was changed.")
    lane = lanes.shared(store, project.id)
    changed, replaced = [], []
    for key, file in files.items():
        current = lane.page(store, key)
        if current and current.texts() == file.page.texts():
            continue
        changed.append(file.page)
        if current:
            replaced.append(current)
    unseen = [old.key for old in replaced if files[old.key].base != old.digest()]
    if unseen and not replace:
        raise RoostError(
            Code.CONFLICT,
            f"{count(len(unseen), 'shared page')} would be overwritten: {some(unseen, NAMED)}",
            "Nothing was changed. Compare with `roost memory get . KEY`, then give --replace.",
            keys=unseen[:NAMED],
        )
    added = len(changed) - len(replaced)
    lane.require_room(added, sum(map(PageRow.size, changed)) - sum(map(PageRow.size, replaced)))
    tally = api.Tally(added, len(replaced), unchanged=len(files) - len(changed))
    return changed, {old.key: old.version for old in replaced}, tally


async def clear(store: Store, call: Call, lane: LaneRow) -> api.Tally:
    tally = call.commit(lambda: api.Tally(removed=lane.pages))
    sql = "SELECT * FROM lanes WHERE session = ? OR project = ?"
    while left := store.first(LaneRow, sql, lane.session, lane.project):
        with store.transaction("memory.forget.slice"):
            if found := store.all(PageRow, f"{lanes.CURRENT} LIMIT {lanes.AT_ONCE}", left.id):
                lanes.drop(store, left, next(lanes.slices(found)))
            else:
                store.run("DELETE FROM lanes WHERE id = ?", left.id)
        await store.synced()
    return tally
