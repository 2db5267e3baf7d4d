"""Run as `python -m roost.projects.work.worker DIRECTORY LOCK`: does one piece of work.

LOCK is a descriptor that holds DIRECTORY's lock. Stdin has the client's origin, if that is known.
"""

import os
import sys
import traceback

import msgspec

from roost.core.calls import Origin
from roost.core.errors import Code, RoostError
from roost.projects.work.base import Files, Worker
from roost.projects.work.kinds import Finished, decode


def perform(files: Files, origin: Origin | None) -> Finished:
    work, fresh = decode(files.work.read_bytes()), origin and not files.started.exists()
    files.started.touch(0o600)
    os.umask(origin.umask if origin else 0o022)
    worker = Worker(files, origin.variables() if origin else dict(os.environ))
    try:
        if not fresh:
            worker.end_command()
        return Finished(work.run(worker) if fresh else work.recover(worker))
    except RoostError as error:
        error.details |= {} if fresh else {"cut_off": True}
        return Finished(error=error.to_json())
    except Exception as error:
        if not isinstance(error, OSError):
            traceback.print_exc()
        return Finished(error=RoostError(Code.FAILED, f"{work.doing} failed: {error}").to_json())


def main(directory: str, lock: str) -> None:
    origin = msgspec.json.decode(sys.stdin.buffer.read(), type=Origin | None)
    os.set_inheritable(int(lock), False)
    if os.fork():  # so that the daemon is not its parent
        os._exit(0)
    os.setsid()
    files = Files(directory)
    finished = perform(files, origin)
    os.umask(0o077)
    (whole := files.finished.with_suffix(".new")).write_bytes(msgspec.json.encode(finished))
    whole.replace(files.finished)
    os._exit(0)  # the daemon waits for the lock, and so would wait for the interpreter's teardown


if __name__ == "__main__":
    main(*sys.argv[1:])
