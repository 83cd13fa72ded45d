"""Files that are replaced whole or not at all, and that only their owner can open."""

import fcntl
import glob
import os
import stat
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


def make_state_dir(folder: Path) -> None:
    """Create the state folder, or close one that others can open.

    A folder that also holds other things, such as a home folder or /tmp, is left as it is.
    """
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    mode = stat.S_IMODE(folder.stat().st_mode)
    if mode == 0o700 or mode & stat.S_ISVTX:
        return
    if all(entry.name.startswith(("gallery.db", "log.db")) for entry in folder.iterdir()):
        with suppress(OSError):  # read-only, or somebody else's
            folder.chmod(0o700 if mode & stat.S_IRWXU != 0o500 else 0o500)


def keep_private(file: Path) -> None:
    """Close a file to others. Root hands it to the folder's owner, who must be able to open it."""
    status, folder = file.lstat(), file.parent.stat()
    if not stat.S_ISREG(status.st_mode):
        return
    with suppress(OSError):  # read-only, or somebody else's
        if status.st_mode & 0o077:
            file.chmod(status.st_mode & 0o600)
        # Not only root may: an installed `sudo edgeface` is the service's user with CAP_CHOWN.
        is_ours = os.geteuid() == status.st_uid and status.st_nlink == 1
        if is_ours and folder.st_uid not in (0, status.st_uid):
            os.chown(file, folder.st_uid, folder.st_gid, follow_symlinks=False)
