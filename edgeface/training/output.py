"""Writing a result so that a failure never leaves half a file or loses the old one."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from edgeface.errors import EdgefaceError


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path`, which takes its place if the block succeeds.

    Enter it before long work, so that a path that cannot be written fails at once.
    """
    try:
        target = path.resolve()
        if target.exists() and not target.is_file():
            raise EdgefaceError(f"Cannot write {path}: it is not a file. Give a file name.")
        draft = target.with_name(f".{target.name[:100]}.{os.getpid()}.part")
        draft.parent.mkdir(parents=True, exist_ok=True)
        draft.touch()
        try:
            yield draft
            with draft.open("rb") as written:
                os.fsync(written.fileno())
            draft.replace(target)
        finally:
            draft.unlink(missing_ok=True)
    except OSError as error:
        raise EdgefaceError(f"Cannot write {path}: {error.strerror}.") from error
