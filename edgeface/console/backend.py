"""What the pages read and change: the state folder, and the daemon behind its socket."""

from functools import cached_property
from typing import Any

from edgeface.camera.socket import read_health, socket_path
from edgeface.gallery.log import DecisionLog
from edgeface.gallery.people import Roster
from edgeface.gallery.reader import RosterReader
from edgeface.gallery.store import Gallery
from edgeface.gallery.visits import VisitLog
from edgeface.recognizer.engine import Engine, open_engine
from edgeface.settings import Settings

NO_DAEMON = "The daemon does not answer."


class Backend:
    """Each thing is opened when a page first needs it, so that its fault costs that page alone."""

    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.device = settings.device
        self.socket = socket_path(settings.state_dir, settings.device)
        self.log = DecisionLog(settings.state_dir, settings)
        self.visits = VisitLog(settings.state_dir, settings)

    @cached_property
    def gallery(self) -> Gallery:
        return Gallery(self.settings.state_dir, origin="console")

    @cached_property
    def engine(self) -> Engine:
        return open_engine(self.settings, download=False, origin="console")

    @cached_property
    def _reader(self) -> RosterReader:
        return RosterReader(self.gallery)

    def roster(self) -> Roster:
        if self.gallery.revision() != self._reader.revision:  # this waits for a writer
            self._reader.refresh()
        return self._reader.roster

    def health(self) -> dict[str, Any] | None:
        return read_health(self.socket)

    def problems(self) -> dict[str, str]:
        health = self.health()
        return health["problems"] if health else {"daemon": NO_DAEMON}
