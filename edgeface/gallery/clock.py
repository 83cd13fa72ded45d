"""Whether the wall clock can be believed."""

import time
from pathlib import Path

_EARLIEST = 1_767_225_600  # 2026-01-01, before this software existed


def clock_is_set(root: Path = Path("/")) -> bool:
    """False only when the clock is known to be wrong or a guess.

    A Pi without a battery boots with the time of its last shutdown, which looks plausible.
    """
    if time.time() < _EARLIEST:
        return False
    timesyncd = root / "run/systemd/timesync"
    if not timesyncd.is_dir() or (timesyncd / "synchronized").exists():
        return True
    try:
        return int((root / "sys/class/rtc/rtc0/since_epoch").read_text()) >= _EARLIEST
    except (OSError, ValueError):
        return False
