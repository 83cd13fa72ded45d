"""Replacing a file so that a failure never leaves half of one, or loses the old one."""

import fcntl
import glob
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path


@contextmanager
def replacing(file: Path, mode: int = 0o600) -> Iterator[Path]:
    """An empty file to fill, which then takes the place of `file` whole, or never."""
    handle, name = tempfile.mkstemp(dir=file.parent, prefix=f"{file.name[:100]}.", suffix=".part")
    draft = Path(name)
    try:
        fcntl.flock(handle, fcntl.LOCK_EX)
        os.fchmod(handle, mode)
        yield draft
        os.fsync(handle)
        draft.replace(file)
        with opened_folder(file.parent) as folder:
            os.fsync(folder)
    finally:
        os.close(handle)
        draft.unlink(missing_ok=True)


def remove_drafts(file: Path) -> None:
    """Remove what a process that was killed left of `replacing` this file."""
    for draft in file.parent.glob(f"{glob.escape(file.name[:100])}.{'[a-z0-9_]' * 8}.part"):
        if draft.is_file() and not draft.is_symlink():
            with suppress(OSError), draft.open("rb") as opened:  # unless it is still being written
                fcntl.flock(opened, fcntl.LOCK_EX | fcntl.LOCK_NB)
                if opened.read(1):
                    draft.unlink()


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)
