"""Files and folders that only their owner can open."""

import os
import stat
from contextlib import suppress
from pathlib import Path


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
