"""The console's process. `edgeface.daemon.console` starts it, and says how the two talk."""

import json
import logging
import os
import pickle
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, suppress
from pathlib import Path

from edgeface.console import SETUP_FILE
from edgeface.console.certificate import renew_own_certificate
from edgeface.console.setup import read_setup
from edgeface.errors import EdgefaceError, needs_extra
from edgeface.settings import Settings

EVERY_S = 0.5
RETRY_S = 5
NICENESS = 10

logger = logging.getLogger("edgeface.console")


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGINT):  # systemd and Ctrl-C signal both processes
        signal.signal(number, lambda *_: os._exit(0))
    logging.basicConfig(level=logging.INFO, format="%(message)s")
    settings = pickle.load(sys.stdin.buffer)
    threading.Thread(target=_end_with_the_daemon, daemon=True).start()
    os.nice(NICENESS)
    with suppress(OSError):  # when memory runs out, Linux is to end this process and not the door
        Path("/proc/self/oom_score_adj").write_text("1000")
    with suppress(BrokenPipeError):
        for problem in _serve(settings):
            os.write(sys.stdout.fileno(), f"{json.dumps(problem)}\n".encode())
            time.sleep(EVERY_S)


def _end_with_the_daemon() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(0)


def _serve(settings: Settings) -> Iterator[str | None]:
    """Gives the current problem for ever, and starts afresh when a file that it read changes."""
    while True:
        files, problem = [settings.state_dir / SETUP_FILE], None
        seen, retry = _stamps(files), time.monotonic() + RETRY_S
        with ExitStack() as serving:
            try:
                with needs_extra("console"):
                    from edgeface.console.server import Server
                if setup := read_setup(settings.state_dir):
                    renew_own_certificate(settings.state_dir, setup)
                    files += filter(None, (setup.certificate, setup.key))
                    seen += _stamps(files[1:])
                    serving.enter_context(closing(Server(setup, settings)))
                    logger.info("The console is at %s", setup.address)
            except (EdgefaceError, OSError) as error:
                problem = str(error)
            while _stamps(files) == seen and not (problem and time.monotonic() > retry):
                yield problem


def _stamps(files: list[Path]) -> list[tuple[int, int]]:
    """These differ once a file is written, replaced or removed."""
    stamps = []
    for file in files:
        with suppress(OSError):
            status = file.stat()
            stamps.append((status.st_ino, status.st_ctime_ns))
    return stamps


if __name__ == "__main__":
    main()
