"""The roster, kept current by following the gallery's change log."""

import threading
import time

from edgeface.gallery.database import BusyError, StorageError
from edgeface.gallery.people import Roster
from edgeface.gallery.store import Gallery, Revision

STALE_AFTER_S = 2.0
_PATIENCE_S = 0.25


class StaleError(StorageError):
    """Someone may have been revoked without the reader knowing."""


class RosterReader:
    """Any thread may read `roster` and `stale` while another refreshes."""

    def __init__(self, gallery: Gallery) -> None:
        self.roster = Roster()
        self.revision: Revision | None = None
        self._gallery = gallery
        self._refreshing = threading.Lock()
        self._current_at = 0.0
        self._read(patience_s=None)

    @property
    def age_s(self) -> float:
        """How long ago the roster was last known to be current."""
        return time.monotonic() - self._current_at

    @property
    def stale(self) -> bool:
        return self.age_s > STALE_AFTER_S

    def refresh(self) -> bool:
        """Whether anyone changed. A lock is no fault until the roster is stale."""
        try:
            return self._read(_PATIENCE_S)
        except BusyError as error:
            if self.stale:
                raise StaleError(
                    f"Another program is holding {self._gallery.database.path}, so changes cannot "
                    "be seen and nobody is accepted. End that program."
                ) from error
            return False

    def _read(self, patience_s: float | None) -> bool:
        with self._refreshing:
            asked_at = time.monotonic()
            update = self._gallery.changes_since(self.revision, patience_s)
            changed = update.whole or any(
                self.roster.by_id(person_id) != person
                for person_id, person in update.people.items()
            )
            if changed:
                kept = {} if update.whole else {person.id: person for person in self.roster}
                self.roster = Roster(filter(None, (kept | update.people).values()))
            self.revision, self._current_at = update.revision, asked_at
            return changed
