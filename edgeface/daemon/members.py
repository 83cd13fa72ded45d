"""The door's view of the gallery: two readers of its change log, each on a thread of its own.

Rights are read at once. Templates can take long to derive, and never hold the rights up.
"""

from collections import deque

from edgeface.arrays import Floats
from edgeface.daemon.worker import Worker
from edgeface.gallery.database import BusyError
from edgeface.gallery.people import Roster
from edgeface.gallery.reader import RosterReader
from edgeface.recognizer.matcher import Matcher
from edgeface.recognizer.templates import TemplateReader

EVERY_S = 0.25
MOST_LESSONS_WAITING = 16
STALE = "The gallery could not be checked for changes in the last 2 s, so nobody is accepted."


class LiveGallery:
    def __init__(self, rights: RosterReader, templates: TemplateReader) -> None:
        self._rights, self._templates = rights, templates
        self._enrolled: deque[frozenset[str]] = deque()
        self._lessons: deque[tuple[str, Floats]] = deque(maxlen=MOST_LESSONS_WAITING)
        self._noticed = rights.revision
        self._template_reader = Worker("Reading the gallery's faces", self._read_templates)
        self._readers = Worker("Reading the gallery", self._read_rights), self._template_reader
        self._learner = Worker("Learning a face", self._learn)
        templates.refresh()

    def start(self) -> None:
        self._rights.refresh()
        for worker in (*self._readers, self._learner):
            worker.start()

    def stop(self) -> None:
        for worker in (self._learner, *self._readers):
            worker.stop()

    @property
    def roster(self) -> Roster:
        return self._rights.roster

    @property
    def matcher(self) -> Matcher:
        return self._templates.matcher

    @property
    def problem(self) -> str | None:
        """Why nobody may be accepted: someone could have been removed unnoticed."""
        faults = (worker.fault.problem for worker in self._readers)
        return next(filter(None, faults), STALE if self._rights.stale else None)

    @property
    def faces_problem(self) -> str | None:
        """What keeps some people, and not others, from being matched."""
        return self._templates.problem

    def catch_up(self) -> None:
        """Read a change that has just been made, on the caller's thread."""
        self._rights.refresh()
        self._read_templates()

    def newly_enrolled(self) -> set[str]:
        """Whose enrolled faces have changed since the last call."""
        return {each for _ in range(len(self._enrolled)) for each in self._enrolled.popleft()}

    def learn(self, person_id: str, vector: Floats) -> None:
        self._lessons.append((person_id, vector))
        self._learner.wake()

    def _read_rights(self) -> float:
        self._rights.refresh()
        if self._rights.revision != self._noticed:
            self._noticed = self._rights.revision
            self._template_reader.wake()
        return EVERY_S

    def _read_templates(self) -> float | None:
        try:
            if changed := self._templates.refresh():
                self._enrolled.append(changed)
        except BusyError:  # a lock that lasts makes the rights stale
            return EVERY_S
        return 0 if self._templates.pending else None

    def _learn(self) -> None:
        while self._lessons:
            self._templates.learn(*self._lessons.popleft())
