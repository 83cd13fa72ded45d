"""Replacing a file so that a failure never leaves half of one, or loses the old one."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def replacing(file: Path, mode: int = 0o600) -> Iterator[Path]:
    """An empty file to fill, which then takes the place of `file` whole, or never."""
    handle, name = tempfile.mkstemp(dir=file.parent, prefix=f"{file.name[:100]}.", suffix=".part")
    draft = Path(name)
    try:
        os.fchmod(handle, mode)
        yield draft
        os.fsync(handle)
        draft.replace(file)
        with opened_folder(file.parent) as folder:
            os.fsync(folder)
    finally:
        os.close(handle)
        draft.unlink(missing_ok=True)


@contextmanager
def opened_folder(folder: Path) -> Iterator[int]:
    handle = os.open(folder, os.O_RDONLY)
    try:
        yield handle
    finally:
        os.close(handle)
