"""Write files whole, and keep two runs out of one folder.

Nothing is staged through ``tempfile``. On Windows its folders are for their owner alone, and a
file keeps those rights when it is moved, so colleagues could not open it on a shared drive.
"""

import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from hdfda.errors import HdfdaWarning

_LOCK = ".hdfda-lock"
_SILENT_SECONDS = 5.0  # of waiting for another run


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Give a file to write, which takes the place of `path` if the block ends without an error."""
    if path.exists() and not path.is_file():
        raise OSError("it is a folder or a device, not a file")
    staged = path.with_name(f".hdfda-{uuid.uuid4().hex}")
    try:
        yield staged
        staged.replace(path)
    finally:
        staged.unlink(missing_ok=True)


@contextmanager
def locked(folder: Path) -> Iterator[None]:
    """Wait until no other run works in `folder`, and keep the others out.

    The system frees the lock of a process that dies. The folder is made if need be, and removed
    again if it stays empty.
    """
    from filelock import FileLock, Timeout

    made = [path for path in [folder, *folder.parents] if not path.exists()]
    lock = FileLock(folder / _LOCK, mode=0o666)  # so that another user's run can wait for it
    try:
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire(_SILENT_SECONDS)
        except Timeout:
            message = f"Waiting for another run that writes to {folder}."
            warnings.warn(message, HdfdaWarning, stacklevel=3)
            lock.acquire()
        yield
    finally:
        if lock.is_locked:
            # Before the release, so that no run holds the file that goes. On Windows the release
            # removes it.
            with suppress(OSError):
                (folder / _LOCK).unlink()
            lock.release()
        with suppress(OSError):
            for path in made:
                path.rmdir()
