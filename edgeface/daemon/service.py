"""Starting and stopping the daemon."""

import logging
import signal
from contextlib import ExitStack, suppress

from edgeface.camera.socket import FrameServer, socket_path
from edgeface.daemon.console import Console
from edgeface.daemon.loop import Loop
from edgeface.daemon.parts import Parts
from edgeface.daemon.systemd import Notifier
from edgeface.gallery.database import StorageError
from edgeface.gallery.private import make_state_dir
from edgeface.heap import share_heap, trim_heap
from edgeface.settings import Settings

logger = logging.getLogger(__name__)


def serve(settings: Settings, replay_device: str) -> int:
    """Run until SIGTERM, SIGINT or the end of a replay. Gives the exit status."""
    try:
        share_heap()
        parts = Parts(settings, replay_device)
        trim_heap()  # loading a network leaves a second copy of it behind
    except (StorageError, OSError) as error:
        logger.error("%s", error)
        # The unit stays down after status 2, and a disk's fault may pass.
        return 1 if Notifier().supervised else 2
    loop = Loop(parts)
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda *_: setattr(loop, "stopping", True))
    with suppress(OSError):  # a read-only disk costs the socket and the log, which both say so
        make_state_dir(settings.state_dir)
    socket = socket_path(settings.state_dir, parts.device)
    onlookers = FrameServer(socket, parts.camera.latest, lambda: loop.health.current)
    _introduce(parts)
    with ExitStack() as running:
        running.callback(parts.camera.stop)  # the loop starts it, since a replay has to wait
        for part in (parts.recorder, parts.refresher, onlookers, parts.link, Console(parts)):
            part.start()
            running.callback(part.stop)
        loop.run()
    logger.info("Stopped after %(accepts)d accepts and %(rejects)d rejects.", parts.counts)
    return 1 if loop.needs_restart else 0


def _introduce(parts: Parts) -> None:
    people = len(parts.recognizer.roster)
    logger.info("Device %s, %d enrolled, model %s.", parts.device, people, parts.issuer.model)
    if not people:
        logger.warning("Nobody is enrolled yet, so everyone is rejected. Run: edgeface enroll")
    if parts.settings.allow_unsafe_rates:
        logger.warning("allow_unsafe_rates is set. Do not connect a lock.")
    if parts.camera.is_replay:
        logger.info("The replay starts once the broker at %s is connected.", parts.link.address)
